"""Finds each row's best matches in another table, by whichever columns agree (Fellegi and Sunter's record linkage).

Each column multiplies a pair's odds by 1 + 1 / p, where p is the share of rows that agree as well. A column that was
made anew multiplies them by about 1, so nobody has to say which columns a copier kept.

A row's *owner* is a hash of its entity, or 0 for none. Rows of one owner never match each other.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Hashes, Ints, Longs, OutFloats, OutLongs, at, helper, kernel
from ...tables.columns import Column, Numbers
from ...tables.events import Events

PLACES = 3
"""The best match is held against the one in this place, so that a real row may have one duplicate."""
_NEAR = 1 / 8
"""Nearness counts for less than equality, as the size of a copier's noise is unknown."""
_LEADING_COLUMNS = 8
"""The most informative ones."""
_CANDIDATES, _FEW_CANDIDATES = 96, 12
"""How many rows around a query are compared: in the order of each leading column, and in that of each other one."""
_STRETCH = 1000
"""So many rows are laid out for comparison at a time. It changes no result."""
_MOST_IN_SCALE = 1_000_000
"""How many values of a column a `SearchScale` keeps. It bounds the memory."""
_MOST_KNOTS, _ROWS_PER_KNOT = 2048, 16
"""Quantiles are interpolated between about so many values at most, which lie at least so many rows apart."""
_EVEN_ODDS = 1e-300
"""Odds are kept in this unit, so that a hundred columns can each multiply them by a million."""
_STEPS = 2**28
"""A quantile is kept as a whole number of these."""
_NULL = 2**30
"""The place of a null, far from every quantile."""


class Queries(NamedTuple):
    """Rows whose best matches are sought."""

    places: Ints
    """(row, column): see `SearchScale.places`."""
    gains: Floats
    """(row, column): what an equal value multiplies the odds by."""
    owners: Hashes
    """Rows of the same owner are no match. 0 is nobody."""

    @classmethod
    def joined(cls, queries: Sequence["Queries"]) -> "Queries":
        """All these rows, end to end."""
        return cls(*(np.concatenate(field) for field in zip(*queries, strict=True)))

    def shuffled(self, random: np.random.Generator) -> "Queries":
        """A copy with each column shuffled on its own, so that its rows match others only by chance."""
        rows = random.permuted(np.indices(self.places.shape)[0], axis=0)
        return Queries(np.take_along_axis(self.places, rows, 0), np.take_along_axis(self.gains, rows, 0), self.owners)


class Matches(NamedTuple):
    """Arrays of (query,)."""

    standing_out: Floats
    """In nats, the best match's lead. For a row that is no copy it is small, whether such rows are common or rare."""
    row: Longs
    """The best match, counting through all parts."""


class SearchScale:
    """Where values stand among those of the table that is searched."""

    def __init__(self, parts: Iterable[Events], names: Sequence[str]) -> None:
        """Keep an even sample of each column's values, sorted. `names` has the most informative column first."""
        self.names = names
        self._sorted: dict[str, np.ndarray] = {name: np.empty(0) for name in names}
        step = 1  # Every so many rows are kept.
        for part in parts:
            self.is_number = np.array([isinstance(part.column(name), Numbers) for name in names])
            for name in names:
                values = _sortable(part.column(name).take(slice(None, None, step)))
                self._sorted[name] = np.sort(np.concatenate([self._sorted[name], values]))
            # A sample that has grown too large is halved, and so is what the later parts add.
            while len(self._sorted[names[0]]) > _MOST_IN_SCALE:
                self._sorted = {name: values[::2].copy() for name, values in self._sorted.items()}
                step *= 2
        self.rows = len(self._sorted[names[0]])

    def places(self, events: Events) -> Ints:
        """(row, column): a number's quantile, in `_STEPS`, or a category's hash."""
        places = np.empty((len(events), len(self.names)), np.int32)
        for position, name in enumerate(self.names):
            values = _sortable(events.column(name))
            if self.is_number[position]:
                values = np.where(np.isnan(values), _NULL, _STEPS * np.interp(values, *_quantiles(self._sorted[name])))
            places[:, position] = values
        return places

    def _count_equal(self, events: Events, name: str) -> Longs:
        """(row,): how many of the scale's values in the column `name` equal that of each row of `events`."""
        values, known = _sortable(events.column(name)), self._sorted[name]
        return np.asarray(np.searchsorted(known, values, "right") - np.searchsorted(known, values, "left"))

    def queries(self, events: Events, owners: Hashes | None = None) -> Queries:
        """These rows, ready for `best_matches`.

        Rows with `owners` are from the searched table itself, and do not count towards their own values' shares.
        """
        equal = np.column_stack([self._count_equal(events, name) for name in self.names])
        if owners is None:
            owners = np.zeros(len(events), np.uint64)
        else:
            equal -= 1
        return Queries(self.places(events), 1 + self.rows / np.maximum(equal, 1), owners)

    def orders(self) -> Iterator[tuple[tuple[int, int], int]]:
        """Pairs of columns to sort by, each with its number of candidates.

        A copy lies near its original in any order whose columns it kept.
        """
        numbers_first = [int(position) for position in np.argsort(~self.is_number, kind="stable")]
        for first, name in enumerate(self.names):
            seconds = [position for position in numbers_first if position != first]
            if first >= _LEADING_COLUMNS:
                yield (first, seconds[0]), _FEW_CANDIDATES
                continue
            yield (first, seconds[0]), _CANDIDATES
            ties_matter = np.count_nonzero(np.diff(self._sorted[name])) < self.rows / 8
            if ties_matter and len(seconds) > 1:
                yield (first, seconds[1]), _CANDIDATES


def _quantiles(ascending: Floats) -> tuple[Floats, Floats]:
    """Some of these sorted values as knots, and their quantiles, for `np.interp`.

    Between knots, a copy can lie far nearer its original than the next value does.
    """
    known = ascending[: np.searchsorted(ascending, np.nan)]  # Nulls are sorted last.
    if not len(known):
        return np.zeros(1), np.zeros(1)
    step, largest = max(_ROWS_PER_KNOT, len(known) // _MOST_KNOTS), known[-1]
    knots = np.unique(np.append(known[::step], largest))
    # A value that many rows have gets the middle of their ranks.
    rows_below, rows_up_to = np.searchsorted(known, knots, "left"), np.searchsorted(known, knots, "right")
    quantiles = (rows_below + rows_up_to) / (2 * len(known))

    # A value far outside the range must not look like the smallest or the largest one. So both scales go on, by their
    # own length on either side.
    span = largest - knots[0] or 1
    return np.concatenate([[knots[0] - span], knots, [largest + span]]), np.concatenate([[-1], quantiles, [2]])


def _sortable(column: Column) -> Floats:
    """(row,): the numbers themselves, or 30 bits of each category's hash."""
    return column.values if isinstance(column, Numbers) else (column.hashes() >> np.uint64(34)).astype(float)


def best_matches(scale: SearchScale, queries: Queries, parts: Iterable[tuple[Events, Hashes]]) -> Matches:
    """For each query, its best match in the searched table, and how far that stands out.

    Args:
        scale: That of the searched table.
        parts: The searched table's, each with its rows' owners.
    """
    count = len(queries.owners)
    odds, rows = np.full(count * PLACES, _EVEN_ODDS), np.full(count * PLACES, -1, np.int64)
    # A share 2 * distance / _STEPS of the rows lies as near. No nearness counts for more than a unique equal value.
    near = np.where(scale.is_number, _NEAR * _STEPS / 2, 0.0), _NEAR * _STEPS / 2 / scale.rows
    asked, rows_before = (queries.places.ravel(), queries.gains.ravel(), queries.owners), 0
    for part, owners in parts:
        places = scale.places(part)
        for pair, candidates in scale.orders():
            # Only the rows that lie around a query, when sorted by this pair of columns, are compared with it.
            keys = _keys(places, pair)
            order = np.argsort(keys)
            centres = np.searchsorted(keys[order], _keys(queries.places, pair))
            starts = np.clip(centres - candidates // 2, 0, max(0, len(part) - candidates))
            _compare(*asked, starts, candidates, places.ravel(), owners, order, *near, rows_before, odds, rows)
        rows_before += len(part)
    best, *_, runner_up = odds.reshape(count, PLACES).T
    return Matches(np.log(best) - np.log(runner_up), rows[::PLACES])


def _keys(places: Ints, pair: tuple[int, int]) -> Longs:
    """(row,): numbers that sort `places`, (row, column), by the first column of `pair` and then by the second."""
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
    candidates: int,
    places: Ints,
    owners: Hashes,
    order: Longs,
    nearness: Floats,
    least_distance: float,
    rows_before: int,
    best_odds: OutFloats,
    best_rows: OutLongs,
) -> None:
    """Compares each query with its candidates in one part of the searched table, and updates its ranking.

    Args:
        query_places, gains, query_owners: The `Queries`, flattened.
        starts: (query,), where its `candidates` rows begin in `order`.
        places, owners: The same of the part's rows, which `order` sorts.
        nearness: (column,). Unequal values multiply the odds by 1 + nearness / (distance + least_distance).
        rows_before: How many rows the earlier parts have.
        best_odds, best_rows: (query, place), flattened, with the best first.
    """
    width = len(nearness)
    odds = np.empty(min(candidates, len(order)))
    # The rows of order[first:end], column by column, so that the processor compares several candidates at a stroke.
    stretch, first, end = np.empty((width, _STRETCH)), 0, 0
    for query in np.argsort(starts):  # Neighbours share most of their candidates.
        start = starts[query]
        if start > end or start + len(odds) > first + _STRETCH:
            first = end = start
        while end < start + len(odds):
            for column in range(width):
                stretch[column, end - first] = places[order[end] * width + column]
            end += 1

        odds[:] = _EVEN_ODDS
        for column in range(width):
            cell = query * width + column
            theirs = stretch[column, start - first :]
            _multiply_odds(odds, theirs, query_places[cell], gains[cell], nearness[column], least_distance)
        for candidate in range(len(odds)):
            if odds[candidate] > best_odds[at(query * PLACES + PLACES - 1)]:  # Few are, so this is asked first.
                row = order[start + candidate]
                if query_owners[query] == 0 or query_owners[query] != owners[row]:
                    enter(best_odds, best_rows, query * PLACES, odds[candidate], rows_before + row)


@helper
def _multiply_odds(odds: OutFloats, theirs: Floats, ours: int, gain: float, nearness: float, least: float) -> None:
    """Multiply each candidate's odds by what one column says. `theirs` has their places, and `ours` is the query's."""
    if nearness == 0:  # That of a category, which needs no division.
        for candidate in range(len(odds)):
            odds[candidate] *= gain if theirs[candidate] == ours else 1.0
        return
    for candidate in range(len(odds)):
        distance = abs(ours - theirs[candidate])
        odds[candidate] *= gain if distance == 0 else 1 + nearness / (distance + least)
