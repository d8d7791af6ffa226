"""Finds that latitudes and longitudes go together: the places lie in a small part of the map."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...compiled import Floats, Longs
from ...tables.values import words_of
from ..holders import holders
from .chance import CLEAR_CHANCE, by_chance
from .facts import Place
from .survey import Survey

SQUARES_PER_ROW = 10_000
"""A square is numbered `row * SQUARES_PER_ROW + column`. The finest grid has fewer columns than that."""
_DEGREES = (0.25, 1.0, 4.0)
"""The grids that are tried, the finest first: a town, a county, a region."""
_MOST_SQUARES = 2_000
_LATITUDE_WORDS, _LONGITUDE_WORDS = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}
_AROUND = np.array([row * SQUARES_PER_ROW + column for row in (-1, 0, 1) for column in (-1, 0, 1)])


def find_places(survey: Survey) -> Iterator[Place]:
    """The squares that enough people hold, and their neighbours, on the finest grid where they cover the rows."""
    for latitude, longitude in _coordinates(survey):
        asked = (np.abs(survey.values(latitude)) <= 90) & (np.abs(survey.values(longitude)) <= 360)
        north, east = survey.values(latitude)[asked], survey.values(longitude)[asked]
        for degrees in _DEGREES:
            square = _square(north, east, degrees)
            codes, held = pd.factorize(square, sort=True)
            people = holders(codes.astype(np.int32), survey.person[asked], len(held))
            common = held[survey.schema.noise.are_enough(people, latitude, degrees)]
            allowed = np.unique(common[:, None] + _AROUND)  # With the eight squares around each.

            # Chance pairs each latitude with another row's longitude.
            broken = ~np.isin(square, allowed)
            broken_by_chance = ~np.isin(_square(north, by_chance(east), degrees), allowed)
            if len(allowed) <= _MOST_SQUARES and survey.shows(asked, broken, broken_by_chance, CLEAR_CHANCE):
                grid_rows = np.rint(allowed / SQUARES_PER_ROW).astype(int)  # The nearest, as a column may be negative.
                grid_columns = allowed - grid_rows * SQUARES_PER_ROW
                squares = tuple(zip(grid_rows.tolist(), grid_columns.tolist(), strict=True))
                yield Place(latitude=latitude, longitude=longitude, degrees=degrees, squares=squares)
                break


def _square(north: Floats, east: Floats, degrees: float) -> Longs:
    """The number of each place's square, on a grid whose sides are so many `degrees`."""
    return np.asarray(np.floor(north / degrees) * SQUARES_PER_ROW + np.floor(east / degrees), np.int64)


def _coordinates(survey: Survey) -> list[tuple[str, str]]:
    """The pair with the roles, and pairs whose names differ only in saying so, as `shop_lat` and `shop_lon` do."""

    def by_other_words(words: set[str]) -> dict[frozenset[str], str]:
        named = (name for name in survey.named("number") if words.intersection(words_of(name)))
        return {frozenset(words_of(name)) - words: name for name in named}

    latitudes, longitudes = by_other_words(_LATITUDE_WORDS), by_other_words(_LONGITUDE_WORDS)
    pairs = [(latitudes[rest], longitudes[rest]) for rest in latitudes if rest in longitudes]
    roles = survey.real.schema.roles
    if roles.get("latitude") in survey.kinds and roles.get("longitude") in survey.kinds:
        pairs.insert(0, (roles["latitude"], roles["longitude"]))
    return list(dict.fromkeys(pairs))
