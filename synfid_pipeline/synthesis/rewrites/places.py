"""A latitude with its longitude, drawn as a square of the map and a position within it."""

from typing import Literal, NamedTuple

import numpy as np

from ...compiled import Floats
from ...tables.columns import Numbers
from ..rows import Rows
from .base import Rewrite
from .computed import positions_among, stand_in, without_stand_ins
from .rounding import Rounding

HOME, PLACE, NEARBY = "home", "place", "nearby"
AXES = ("north", "east")
_EDGE_OF_THE_MAP = np.array([90, 360])
"""Longitudes run from -180 or from 0."""


class Square(NamedTuple):
    """In degrees. Its side is a power of two and its corner a multiple of half that, so neither is a real value."""

    south: float
    west: float
    side: float

    @property
    def name(self) -> str:
        return f"{self.south} {self.west} {self.side}"


class Places(Rewrite):
    """A row is near its entity's home, if entities have one, or else at a place of its own.

    The stand-ins, each with one for either of the `AXES`: `HOME` and `PLACE` are squares, with positions as shares of
    the side. `NEARBY` is in degrees from home.
    """

    kind: Literal["places"] = "places"
    latitude: str
    longitude: str
    roundings: tuple[Rounding, Rounding]
    squares: tuple[Square, ...]
    """Of rows' own places, the commonest first. Enough people have been in each."""
    homes: tuple[Square, ...] = ()
    home_columns: tuple[str, str] | None = None
    """The latitude and the longitude of each entity's home, where the table has them."""

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        """The rows with a latitude and a longitude: a point in the drawn square, or else the home plus an offset."""
        places = self._in_squares(rows, PLACE, self.squares)
        if self.homes or self.home_columns:
            nearby = self._homes(rows) + self._drawn(rows, NEARBY)
            places = np.where(np.isnan(places), nearby, places)
        places = places.clip(-_EDGE_OF_THE_MAP, _EDGE_OF_THE_MAP)
        places[np.isnan(places).any(axis=1)] = np.nan
        names = self.latitude, self.longitude
        columns = {name: Numbers(self.roundings[axis].nearest(places[:, axis])) for axis, name in enumerate(names)}
        return without_stand_ins(rows, self.latitude).with_columns(columns)

    def _homes(self, rows: Rows) -> Floats:
        """(rows, axes): the degrees of each row's home, from the columns that state it or else as drawn."""
        if self.home_columns:
            return np.column_stack([rows.columns[name].values for name in self.home_columns])
        return self._in_squares(rows, HOME, self.homes)

    def _drawn(self, rows: Rows, what: str) -> Floats:
        """(rows, axes): the numbers drawn for the north and the east stand-in of `what`."""
        return np.column_stack([rows.columns[stand_in(self.latitude, f"{what} {axis}")].values for axis in AXES])

    def _in_squares(self, rows: Rows, what: str, squares: tuple[Square, ...]) -> Floats:
        """(rows, axes): the degrees of the places drawn as `what`, `HOME` or `PLACE`. NaN where no square was drawn."""
        if not squares:
            return np.full((len(rows), len(AXES)), np.nan)
        drawn = rows.columns[stand_in(self.latitude, what)]
        square_of_row = positions_among(drawn, [square.name for square in squares]).clip(min=0)
        corners = np.array([(square.south, square.west) for square in squares])[square_of_row]
        sides = np.array([[square.side] for square in squares])[square_of_row]
        shares_of_side = np.nan_to_num(self._drawn(rows, what), nan=0.5).clip(0, 1)
        return np.where(drawn.nulls()[:, None], np.nan, corners + shares_of_side * sides)
