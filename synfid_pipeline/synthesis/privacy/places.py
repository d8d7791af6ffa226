"""A latitude, a longitude and their country are drawn as one category, so that places do not fall in the sea.

Its values are the exact places that many people share, and then the squares of one degree that many share.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from ...compiled import Ints
from ...tables.columns import Categories, Column, Numbers, null_column, per_row
from ..rewrites.base import Rewrite
from ..rewrites.computed import either
from ..rows import Rows
from .declared import PLACE

_SQUARE = "~"
"""It starts the text of a square."""
_DECIMALS = 4


def places_of(columns: list[Column], exact: list[str] | None) -> Categories:
    """Each row's place as `latitude|longitude|country`: itself if it is among `exact`, and else its square.

    Args:
        columns: The latitude, the longitude and, if there is one, the country.
        exact: None stands for all.
    """
    latitude, longitude, *country = columns
    countries = country[0].categories if country else null_column(len(latitude.values), numeric=False).categories
    is_present = ~latitude.nulls() & ~longitude.nulls()
    # Each distinct place is spelt only once. Adding 0.0 turns -0.0 into 0.0.
    triples = np.column_stack([latitude.values + 0.0, longitude.values + 0.0, countries.codes])[is_present]
    position = pd.DataFrame(triples).groupby([0, 1, 2], sort=False).ngroup().to_numpy()  # Far quicker than sorting.
    distinct = np.empty((position.max(initial=-1) + 1, 3))
    distinct[position] = triples

    names, known, texts = [*countries.text.to_pylist(), ""], set(exact or ()), []
    for north, east, code in distinct.tolist():
        text = f"{north}|{east}|{names[int(code)]}"
        texts.append(
            text if exact is None or text in known else f"{_SQUARE}{north // 1}|{east // 1}|{names[int(code)]}"
        )
    levels = pa.array(texts, pa.large_string()).dictionary_encode()
    codes = np.full(len(is_present), -1, np.int32)
    codes[is_present] = np.asarray(levels.indices)[position]
    return Categories(codes, levels.dictionary).canonical()


class Located(Rewrite):
    """Turns the drawn places into their columns. A rare place becomes one of the common ones."""

    columns: list[str]
    """As in `places_of`."""
    values: list[str]

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        """The rows with a latitude, a longitude and any country in place of the drawn category."""
        drawn, rows = rows.columns[PLACE].categories, rows.without(PLACE)
        latitude, longitude, *country = self.columns
        if not self.values:
            return rows.with_columns(dict.fromkeys((latitude, longitude), null_column(len(rows), numeric=True)))

        # (rows,): each one's position among the values, or -1 for a null.
        place = drawn.positions_in(pa.array(self.values, pa.large_string()))
        is_rare = place == len(self.values)
        place = np.where(is_rare, drawn.codes % len(self.values), place)

        parts = (text.removeprefix(_SQUARE).split("|", maxsplit=2) for text in self.values)
        norths, easts, countries = zip(*parts, strict=True)
        columns = self._coordinates({latitude: norths, longitude: easts}, place, rows.entity, random)
        for name in country:
            levels = pa.array([text or None for text in countries], pa.large_string()).dictionary_encode()
            codes = per_row(np.asarray(levels.indices.fill_null(-1)), place, -1)
            columns[name] = either(place >= 0, Categories(codes, levels.dictionary), rows.columns[name])
        return rows.with_columns(columns)

    def _coordinates(
        self, degrees_of_values: dict[str, tuple[str, ...]], place: Ints, entity: Ints, random: np.random.Generator
    ) -> dict[str, Column]:
        """The latitudes and longitudes of rows at these places. A square is known by its south-western corner."""
        is_square = per_row(np.array([text.startswith(_SQUARE) for text in self.values]), place, False)
        # An entity keeps to one spot in each square.
        _, spot = np.unique(entity.astype(np.int64) * (len(self.values) + 1) + place, return_inverse=True)
        columns: dict[str, Column] = {}
        for name, texts in degrees_of_values.items():
            degrees = per_row(np.array(texts, float), place, np.nan)
            within_square = (degrees + random.random(spot.max() + 1)[spot]).round(_DECIMALS)
            columns[name] = Numbers(np.where(is_square, within_square, degrees))
        return columns
