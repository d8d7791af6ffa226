"""Finds each row's best matches in another table, by whichever columns agree (Fellegi and Sunter's record linkage).

Each column multiplies a pair's odds by 1 + 1 / p, where p is the share of rows that agree as well. A column that was
made anew multiplies them by about 1, so nobody has to say which columns a copier kept.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..compiled import Floats, Hashes, Ints, Longs, OutFloats, OutLongs, helper, kernel
from ..tables.columns import Column, Numbers
from ..tables.events import Events

PLACES = 3
"""The best match is held against the one in this place, so that a real row may have one duplicate."""
_NEAR = 1 / 8
"""Nearness counts for less than equality, as the size of a copier's noise is unknown."""
_CANDIDATES = 96
"""How many rows around a query are compared, in each order of the table."""
_LEADING_COLUMNS, _MOST_IN_SCALE = 8, 1_000_000
_NULL = 2**30


class Queries(NamedTuple):
    places: Ints
    """(row, column): see `Scale.places`."""
    gains: Floats
    """(row, column): what an equal value multiplies the odds by."""
    owners: Hashes
    """Rows of the same owner are no match. 0 is nobody."""

    @classmethod
    def joined(cls, queries: Sequence["Queries"]) -> "Queries":
        return cls(*(np.concatenate(field) for field in zip(*queries, strict=True)))

    def shuffled(self, random: np.random.Generator) -> "Queries":
        """The same values in new rows."""
        rows = random.permuted(np.indices(self.places.shape)[0], axis=0)
        return Queries(np.take_along_axis(self.places, rows, 0), np.take_along_axis(self.gains, rows, 0), self.owners)


class Matches(NamedTuple):
    standing_out: Floats
    """In nats, the best match's lead. For a row that is no copy it is small, whether such rows are common or rare."""
    row: Longs
    """The best match, counting through all parts."""


class Scale:
    """Where values stand among those of the table that is searched."""

    def __init__(self, parts: Iterable[Events], names: Sequence[str]) -> None:
        """`names` has the most informative column first."""
        self.names = names
        self._sorted: dict[str, np.ndarray] = {name: np.empty(0) for name in names}
        step = 1
        for part in parts:
            self.is_number = np.array([isinstance(part.column(name), Numbers) for name in names])
            for name in names:
                values = _sortable(part.column(name).take(slice(None, None, step)))
                self._sorted[name] = np.sort(np.concatenate([self._sorted[name], values]))
            while len(self._sorted[names[0]]) > _MOST_IN_SCALE:
                self._sorted, step = {name: values[::2].copy() for name, values in self._sorted.items()}, 2 * step
        self.rows = len(self._sorted[names[0]])

    def _bounds(self, name: str, values: Floats) -> tuple[Longs, Longs]:
        """How many values of the scale are below each, and how many are not above it."""
        order = np.argsort(values)  # Sorted keys search several times as fast.
        below, not_above = np.empty((2, len(values)), np.int64)
        below[order] = np.searchsorted(self._sorted[name], values[order], "left")
        not_above[order] = np.searchsorted(self._sorted[name], values[order], "right")
        return below, not_above

    def places(self, events: Events) -> Ints:
        """(row, column): twice a number's rank, or a category's hash."""
        places = np.empty((len(events), len(self.names)), np.int32)
        for position, name in enumerate(self.names):
            values = _sortable(events.column(name))
            if self.is_number[position]:
                below, not_above = self._bounds(name, values)
                values = np.where(np.isnan(values), _NULL, below + not_above)
            places[:, position] = values
        return places

    def queries(self, events: Events, owners: Hashes | None = None) -> Queries:
        """Rows with `owners` are from the searched table itself, and do not count towards their own values' shares."""
        bounds = [self._bounds(name, _sortable(events.column(name))) for name in self.names]
        equal = np.column_stack([not_above - below for below, not_above in bounds])
        if owners is None:
            owners = np.zeros(len(events), np.uint64)
        else:
            equal -= 1
        return Queries(self.places(events), 1 + self.rows / np.maximum(equal, 1), owners)

    def orders(self) -> list[tuple[int, int]]:
        """Pairs of columns to sort by. A copy lies near its original in any order whose columns it kept."""
        numbers = [int(position) for position in np.flatnonzero(self.is_number)]
        others = [position for position in range(len(self.names)) if position not in numbers]
        pairs = []
        for first in range(min(len(self.names), _LEADING_COLUMNS)):
            seconds = [position for position in numbers + others if position != first]
            ties_matter = np.count_nonzero(np.diff(self._sorted[self.names[first]])) < self.rows / 8
            pairs += [(first, second) for second in seconds[: 2 if ties_matter else 1]]
        return pairs


def _sortable(column: Column) -> Floats:
    return column.values if isinstance(column, Numbers) else (column.hashes() >> np.uint64(34)).astype(float)


def best_matches(scale: Scale, queries: Queries, parts: Iterable[tuple[Events, Hashes]]) -> Matches:
    """`parts` are those of the searched table, each with its rows' owners."""
    count = len(queries.owners)
    odds, rows = np.ones(count * PLACES), np.full(count * PLACES, -1, np.int64)
    nearness = np.where(scale.is_number, _NEAR * scale.rows, 0.0)
    asked, orders, rows_before = (queries.places.ravel(), queries.gains.ravel(), queries.owners), scale.orders(), 0
    for part, owners in parts:
        places = scale.places(part)
        for pair in orders:
            keys = _keys(places, pair)
            order = np.argsort(keys)
            centres = np.searchsorted(keys[order], _keys(queries.places, pair))
            starts = np.clip(centres - _CANDIDATES // 2, 0, max(0, len(part) - _CANDIDATES))
            _compare(*asked, starts, places.ravel(), owners, order, nearness, rows_before, odds, rows)
        rows_before += len(part)
    return Matches(np.log(odds[::PLACES] / odds[PLACES - 1 :: PLACES]), rows[::PLACES])


def _keys(places: Ints, pair: tuple[int, int]) -> Longs:
    return places[:, pair[0]].astype(np.int64) << 32 | places[:, pair[1]]


@helper
def enter(scores: OutFloats, holders: OutLongs, first: int, score: float, holder: int) -> None:
    """Enters a score in the ranking of `PLACES` that begins at `first`, unless its holder is there already."""
    place = first + PLACES - 1
    if score <= scores[place]:
        return
    for taken in range(first, first + PLACES):
        if holders[taken] == holder:
            return
    while place > first and scores[place - 1] < score:
        scores[place], holders[place] = scores[place - 1], holders[place - 1]
        place -= 1
    scores[place], holders[place] = score, holder


@kernel
def _compare(
    query_places: Ints,
    gains: Floats,
    query_owners: Hashes,
    starts: Longs,
    places: Ints,
    owners: Hashes,
    order: Longs,
    nearness: Floats,
    rows_before: int,
    best_odds: OutFloats,
    best_rows: OutLongs,
) -> None:
    """Compares each query with the candidates from its start in `order`, and updates its ranking."""
    width = len(nearness)
    for query in np.argsort(starts):  # Neighbours share their candidates, which then stay in the processor's cache.
        query_row, query_gains = query_places[query * width :], gains[query * width :]
        for row in order[starts[query] : starts[query] + _CANDIDATES]:
            if query_owners[query] != 0 and query_owners[query] == owners[row]:
                continue
            candidate, odds = places[row * width :], 1.0
            for column in range(width):
                distance = abs(query_row[column] - candidate[column])
                odds *= query_gains[column] if distance == 0 else 1 + nearness[column] / (distance + 1)
            enter(best_odds, best_rows, query * PLACES, odds, rows_before + row)
