"""Rows arranged group by group in time order, and the windows over them.

A window is a range `[lower[i], upper[i])` of positions. Neither end ever moves back, not even
from one group to the next, so the aggregates slide along without knowing about groups.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ...compiled import Flags, Floats, Ints, Longs, at, kernel, mix
from ...tables.columns import Categories, Column, Numbers
from ...tables.values import dense
from ..calendar import PERIODS, Clock

C = TypeVar("C", bound=Column)


@kernel
def sort_by(codes: Ints, levels: int) -> tuple[Ints, Longs]:
    """A stable counting sort: the order, and where each code starts in it. Nulls come first."""
    starts = np.zeros(levels + 3, np.int64)
    for i in range(len(codes)):
        starts[at(codes[i] + 3)] += 1
    for level in range(1, len(starts)):
        starts[level] += starts[level - 1]
    order = np.empty(len(codes), np.int32)
    for i in range(len(codes)):
        slot = at(codes[i] + 2)
        order[at(starts[slot])] = i
        starts[slot] += 1
    return order, starts[:-1]


@kernel
def renumber(keys: Longs, null: int) -> tuple[Ints, int]:
    size = 16
    while size < 2 * len(keys):
        size *= 2
    first_row = np.full(size, -1, np.int32)
    codes, levels = np.empty(len(keys), np.int32), 0
    for i in range(len(keys)):
        slot = mix(np.uint64(keys[i])) & np.uint64(size - 1)
        while first_row[slot] >= 0 and keys[at(first_row[slot])] != keys[i]:
            slot = (slot + np.uint64(1)) & np.uint64(size - 1)
        if keys[i] == null:
            codes[i] = -1
        elif first_row[slot] < 0:
            first_row[slot], codes[i] = i, levels
            levels += 1
        else:
            codes[i] = codes[at(first_row[slot])]
    return codes, levels


def dense_codes(column: Column) -> tuple[Ints, int]:
    """Codes and their number, few enough that an array over them is no burden for these rows."""
    if isinstance(column, Numbers):
        if whole := dense(column.values):
            return whole.codes, len(whole.levels)
        return renumber(column.hashes().view(np.int64), 0)
    if len(column.levels) <= 8 * len(column.codes):
        return column.codes, len(column.levels)
    return renumber(column.codes.astype(np.int64), -1)


def joint_codes(one: tuple[Ints, int], other: tuple[Ints, int]) -> tuple[Ints, int]:
    """A code for each pair of codes; null where either is."""
    pairs = one[0].astype(np.int64) * other[1] + other[0]
    return renumber(np.where((one[0] < 0) | (other[0] < 0), -1, pairs), -1)


@kernel
def split_groups(time: Longs, starts: Longs, codes: Ints, levels: int) -> tuple[Longs, Flags, Ints, Ints]:
    """The fields of a `Grouping` by group and code. A stable sort by code keeps each together and in time order."""
    places, last_group = np.zeros(levels + 2, np.int32), np.full(levels + 1, -1, np.int32)
    for i in range(len(codes)):
        places[at(codes[i] + 2)] += 1
    for level in range(1, len(places)):
        places[level] += places[level - 1]
    times, first = np.empty(len(codes), np.int64), np.empty(len(codes), np.bool_)
    order, back = np.empty(len(codes), np.int32), np.empty(len(codes), np.int32)
    for group in range(len(starts) - 1):
        for i in range(starts[group], starts[group + 1]):
            own = at(codes[at(i)] + 1)
            place = places[own]
            times[at(place)], order[at(place)], first[at(place)] = time[at(i)], i, last_group[own] != group
            back[at(i)] = place if own else -1
            places[own], last_group[own] = place + 1, group
    return times, first, order, back


@kernel
def _lower_edges(time: Longs, group_start: Ints, window: int) -> Ints:
    lower = np.empty(len(time), np.int32)
    half = len(time) // 2
    # Each step moves one of two pointers, without a branch to mispredict. A step has to wait
    # for the last one, so the two halves of the rows take theirs side by side.
    i, j, k, m = 0, 0, half, group_start[half]
    while i < half and k < len(time):
        j = max(j, group_start[at(i)])
        m = max(m, group_start[at(k)])
        lower[at(i)], lower[at(k)] = j, m
        left, right = time[at(i)] - time[at(j)] > window, time[at(k)] - time[at(m)] > window
        i, j, k, m = i + 1 - left, j + left, k + 1 - right, m + right
    for first, edge, end in ((i, j, half), (k, m, len(time))):
        for row in range(first, end):
            edge = max(edge, group_start[row])
            while time[row] - time[edge] > window:
                edge += 1
            lower[row] = edge
    return lower


@kernel
def first_reaching(ours: Longs, our_starts: Longs, theirs: Longs, their_starts: Longs, shift: int) -> Ints:
    """For each of our values, the first of theirs in the same group that is at least `shift` above it."""
    found = np.empty(len(ours), np.int32)
    for group in range(len(our_starts) - 1):
        i, our_end = our_starts[group], our_starts[group + 1]
        j, their_end = their_starts[group], their_starts[group + 1]
        while i < our_end and j < their_end:
            found[at(i)] = j
            behind = theirs[at(j)] < ours[at(i)] + shift
            i, j = i + 1 - behind, j + behind
        for rest in range(i, our_end):
            found[at(rest)] = their_end
    return found


def last_few(lower: Ints, upper: Ints, count: int, where: Floats | None) -> Ints:
    """Lower edges that leave in each window only the last `count` rows that pass `where`."""
    return np.maximum(lower, upper - count) if where is None else _last_passing(lower, upper, count, where)


@kernel
def _last_passing(lower: Ints, upper: Ints, count: int, where: Floats) -> Ints:
    edges, passing = np.empty(len(lower), np.int32), np.zeros(len(where) + 2, np.int32)
    reached = seen = 0
    for i in range(len(lower)):
        while reached < upper[i]:
            passing[at(seen + 1)] = reached
            seen += abs(where[at(reached)]) > 0
            reached += 1
        edges[i] = max(lower[i], passing[at(max(seen - count + 1, 0))])
    return edges


@kernel
def _run_starts(first: Flags) -> Ints:
    starts, start = np.empty(len(first), np.int32), 0
    for i in range(len(first)):
        start = max(start, i * first[i])
        starts[i] = start
    return starts


@kernel
def _run_ends(first: Flags) -> Ints:
    ends, end = np.empty(len(first), np.int32), len(first)
    for i in range(len(first) - 1, -1, -1):
        ends[at(i)] = end
        end = i if first[at(i)] else end
    return ends


@kernel
def _gather_floats(values: Floats, rows: Ints) -> Floats:
    result = np.empty(len(rows))
    for i in range(len(rows)):
        result[i] = values[at(rows[i])] if rows[i] >= 0 else np.nan
    return result


@kernel
def _gather_ints(values: Ints, rows: Ints) -> Ints:
    result = np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        result[i] = values[at(rows[i])] if rows[i] >= 0 else -1
    return result


@kernel
def inverse(order: Ints) -> Ints:
    positions = np.empty(len(order), np.int32)
    for i in range(len(order)):
        positions[at(order[i])] = i
    return positions


def gather(column: C, rows: Ints) -> C:
    """`take`, where the row -1 is null."""
    if isinstance(column, Categories):
        return column.recoded(_gather_ints(column.codes, rows))  # type: ignore[return-value]
    return Numbers(_gather_floats(column.values, rows))  # type: ignore[return-value]


def gather_times(time: Longs, rows: Ints) -> Longs:
    return _gather_floats(time.view(np.float64), rows).view(np.int64)


def changes(values: Any) -> Flags:
    first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return first


@dataclass(eq=False)
class Grouping:
    time: Longs
    first: Flags
    """Marks the first row of each group."""
    order: Ints | None = None
    """The block's row at each position, unless they are the same."""
    back: Ints | None = None
    """Each of the block's rows' position; -1 where its key is null."""
    _edges: dict[object, Ints] = field(default_factory=dict)

    def reordered(self, order: Ints, back: Ints) -> "Grouping":
        """The same groups and windows, with rows of equal time in another order."""
        return Grouping(self.time, self.first, order, back, self._edges)

    def arrange(self, column: C) -> C:
        return column if self.order is None else gather(column, self.order)

    def restore(self, column: C) -> C:
        return column if self.back is None else gather(column, self.back)

    def lower(self, window: int | None) -> Ints:
        if window not in self._edges:
            self._edges[window] = _run_starts(self.first) if window is None else self._window_starts(window)
        return self._edges[window]

    def periods(self, calendar: str, clock: Clock) -> Longs:
        return PERIODS[calendar](clock.local(self.time))

    def period_starts(self, calendar: str, clock: Clock) -> Ints:
        if calendar not in self._edges:
            self._edges[calendar] = _run_starts(self.first | changes(self.periods(calendar, clock)))
        return self._edges[calendar]

    @property
    def has_ties(self) -> bool:
        return not self._leads.all()

    def _window_starts(self, window: int) -> Ints:
        if self._moments is None:
            return _lower_edges(self.time, self.lower(None), window)
        moments, rows, lengths = self._moments
        return np.repeat(rows[_lower_edges(moments.time, moments.lower(None), window)], lengths)

    @cached_property
    def _leads(self) -> Flags:
        """Marks the first row of each time within a group."""
        return self.first | changes(self.time)

    @cached_property
    def _moments(self) -> tuple["Grouping", Ints, Longs] | None:
        """Where most rows tie, as an order's lines do: one row for each tie, its position, and the tie's length."""
        leads = self._leads
        if 4 * np.count_nonzero(leads) >= len(leads):
            return None
        rows = np.flatnonzero(leads)
        return Grouping(self.time[rows], self.first[rows]), rows.astype(np.int32), np.diff(rows, append=len(leads))

    def upper(self, past: bool) -> Ints:
        """After all rows at the row's own time or, for the past, before them."""
        if (key := "past" if past else "present") not in self._edges:
            self._edges[key] = (_run_starts if past else _run_ends)(self._leads)
        return self._edges[key]
