"""Rows arranged group by group in time order, and the edges of the windows over them.

A window is a range `[lower[i], upper[i])` of positions. Neither edge ever moves back, not even
from one group to the next, so the aggregates slide along without knowing about groups.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...compiled import Flags, Floats, Ints, Longs, at, kernel
from ..calendar import PERIODS, ZoneOffsets
from .grouping import SameColumn, changes, gather

_FEWEST_ROWS_PER_TIE = 4
"""Above this mean, edges are found once per time and repeated. It trades that copy against the search per row."""


class _Ties(NamedTuple):
    """The stretches of rows that share a group and a time."""

    grouping: "Grouping"
    """Of one row for each tie."""
    starts: Ints
    lengths: Longs


@dataclass(eq=False)
class Grouping:
    """A block's rows, sorted by group and time. A row's place in that order is its position."""

    time: Longs
    """(positions,), in microseconds."""
    opens_group: Flags
    """(positions,), marks the first of each group."""
    order: Ints | None = None
    """(positions,), the block's row at each. None if they are the same."""
    positions: Ints | None = None
    """(rows,), the position of each of the block's rows, or -1 where its key is null. None if they are the same."""
    _edges: dict[object, Ints] = field(default_factory=dict)
    """Those found so far, which all rules share."""

    def reordered(self, order: Ints, positions: Ints) -> "Grouping":
        """The same groups and windows, with rows of equal time in another order."""
        return Grouping(self.time, self.opens_group, order, positions, self._edges)

    def arrange(self, column: SameColumn) -> SameColumn:
        """Values by the block's row, put in the order of the positions."""
        return column if self.order is None else gather(column, self.order)

    def restore(self, column: SameColumn) -> SameColumn:
        """Values by position, put back in the order of the block's rows. A row with a null key gets null."""
        return column if self.positions is None else gather(column, self.positions)

    def lower(self, window: int | None) -> Ints:
        """Each position's lower edge, for a window of so many microseconds. For None it is its group's start."""
        if window not in self._edges:
            self._edges[window] = _run_starts(self.opens_group) if window is None else self._window_starts(window)
        return self._edges[window]

    def upper(self, past: bool) -> Ints:
        """Each position's upper edge: after all rows at its own time or, for the `past`, before them."""
        name = "past" if past else "present"
        if name not in self._edges:
            self._edges[name] = _run_starts(self._opens_time) if past else _run_ends(self._opens_time)
        return self._edges[name]

    def periods(self, calendar: str, clock: ZoneOffsets) -> Longs:
        """The number of each position's day, week or month, as `calendar` says."""
        return PERIODS[calendar](clock.local(self.time))

    def period_starts(self, calendar: str, clock: ZoneOffsets) -> Ints:
        """Each position's lower edge, for a window that starts with its day, week or month."""
        if calendar not in self._edges:
            self._edges[calendar] = _run_starts(self.opens_group | changes(self.periods(calendar, clock)))
        return self._edges[calendar]

    @property
    def has_ties(self) -> bool:
        """Whether two rows of a group have the same time."""
        return not self._opens_time.all()

    def _window_starts(self, window: int) -> Ints:
        """For each position, the first in its group that is at most `window` microseconds older."""
        ties = self._long_ties
        if ties is None:
            return _lower_edges(self.time, self.lower(None), window)
        first_tie = _lower_edges(ties.grouping.time, ties.grouping.lower(None), window)
        return np.repeat(ties.starts[first_tie], ties.lengths)

    @cached_property
    def _opens_time(self) -> Flags:
        """Marks the first position of each time within a group."""
        return self.opens_group | changes(self.time)

    @cached_property
    def _long_ties(self) -> _Ties | None:
        """The ties, if several rows share each time on average, as an order's lines do. Otherwise None."""
        if _FEWEST_ROWS_PER_TIE * np.count_nonzero(self._opens_time) >= len(self.time):
            return None
        starts = np.flatnonzero(self._opens_time)
        one_row_each = Grouping(self.time[starts], self.opens_group[starts])
        return _Ties(one_row_each, starts.astype(np.int32), np.diff(starts, append=len(self.time)))


@kernel
def split_groups(time: Longs, starts: Longs, codes: Ints, levels: int) -> tuple[Longs, Flags, Ints, Ints]:
    """Split groups further, by a code. A stable counting sort by code keeps each part together and in time order.

    Args:
        time: (rows,), sorted by group and time.
        starts: (groups + 1,), where each group starts, and where the last one ends.
        codes: (rows,), below `levels`; -1 is null.

    Returns:
        The fields of a `Grouping`: time, opens_group, order and positions.
    """
    # A code's slot is one above it, so that null has the slot 0. Each slot's rows are counted one place further
    # right, so that the running sum gives the position at which the slot starts.
    next_position = np.zeros(levels + 2, np.int32)
    last_group = np.full(levels + 1, -1, np.int32)
    for i in range(len(codes)):
        next_position[at(codes[i] + 2)] += 1
    for level in range(1, len(next_position)):
        next_position[level] += next_position[level - 1]
    # Deal the rows out to their slots. A slot's first row from each group opens a new part.
    sorted_time, opens_group = np.empty(len(codes), np.int64), np.empty(len(codes), np.bool_)
    order, positions = np.empty(len(codes), np.int32), np.empty(len(codes), np.int32)
    for group in range(len(starts) - 1):
        for i in range(starts[group], starts[group + 1]):
            slot = at(codes[at(i)] + 1)
            position = next_position[slot]
            is_new_part = last_group[slot] != group
            sorted_time[at(position)] = time[at(i)]
            order[at(position)] = i
            opens_group[at(position)] = is_new_part
            positions[at(i)] = position if slot else -1
            next_position[slot] = position + 1
            last_group[slot] = group
    return sorted_time, opens_group, order, positions


@kernel
def _lower_edges(time: Longs, group_start: Ints, window: int) -> Ints:
    """For each position, the first from its `group_start` on that is at most `window` older. All are (positions,)."""
    lower = np.empty(len(time), np.int32)
    half = len(time) // 2
    # Each step moves either the row or its edge, without a branch to mispredict. A step has to wait
    # for the last one, so the two halves of the rows, a and b, take theirs side by side.
    row_a, edge_a = 0, 0
    row_b, edge_b = half, group_start[half]
    while row_a < half and row_b < len(time):
        edge_a = max(edge_a, group_start[at(row_a)])
        edge_b = max(edge_b, group_start[at(row_b)])
        lower[at(row_a)], lower[at(row_b)] = edge_a, edge_b
        too_old_a = time[at(row_a)] - time[at(edge_a)] > window
        too_old_b = time[at(row_b)] - time[at(edge_b)] > window
        row_a, edge_a = row_a + 1 - too_old_a, edge_a + too_old_a
        row_b, edge_b = row_b + 1 - too_old_b, edge_b + too_old_b
    # One half is done. The rest of the other goes the plain way.
    for first, edge, end in ((row_a, edge_a, half), (row_b, edge_b, len(time))):
        for row in range(first, end):
            edge = max(edge, group_start[row])
            while time[row] - time[edge] > window:
                edge += 1
            lower[row] = edge
    return lower


@kernel
def first_reaching(ours: Longs, our_starts: Longs, theirs: Longs, their_starts: Longs, shift: int) -> Ints:
    """For each of our values, the position of the first of theirs in the same group that is at least `ours + shift`.

    Where there is none, it is the end of their group.

    Args:
        ours, theirs: Two sets of rows' times, periods or ranks, ascending within each group.
        our_starts, their_starts: (groups + 1,), where each group starts in them, and where the last one ends.
    """
    edges = np.empty(len(ours), np.int32)
    for group in range(len(our_starts) - 1):
        i, our_end = our_starts[group], our_starts[group + 1]
        j, their_end = their_starts[group], their_starts[group + 1]
        while i < our_end and j < their_end:  # A merge, which moves one of the two without a branch.
            edges[at(i)] = j
            behind = theirs[at(j)] < ours[at(i)] + shift
            i, j = i + 1 - behind, j + behind
        for rest in range(i, our_end):
            edges[at(rest)] = their_end
    return edges


def last_few(lower: Ints, upper: Ints, count: int, where: Floats | None) -> Ints:
    """Lower edges that leave in each window only the last `count` rows, of those at which `where` is true."""
    if where is None:
        return np.maximum(lower, upper - count)
    return _last_passing(lower, upper, count, where)


@kernel
def _last_passing(lower: Ints, upper: Ints, count: int, where: Floats) -> Ints:
    """`last_few` with a condition, which has a value for each position."""
    edges = np.empty(len(lower), np.int32)
    nth_passing = np.zeros(len(where) + 2, np.int32)  # The position of the n-th row that passes, from n = 1.
    reached = passed = 0
    for i in range(len(lower)):
        while reached < upper[i]:
            nth_passing[at(passed + 1)] = reached  # The next row overwrites it, unless it passes.
            passed += abs(where[at(reached)]) > 0
            reached += 1
        edges[i] = max(lower[i], nth_passing[at(max(passed - count + 1, 0))])
    return edges


@kernel
def _run_starts(opens_run: Flags) -> Ints:
    """For each position, the last marked one at or before it."""
    starts, start = np.empty(len(opens_run), np.int32), 0
    for i in range(len(opens_run)):
        start = max(start, i * opens_run[i])  # An `if` would often be mispredicted.
        starts[i] = start
    return starts


@kernel
def _run_ends(opens_run: Flags) -> Ints:
    """For each position, the first marked one after it, or the end."""
    ends, end = np.empty(len(opens_run), np.int32), len(opens_run)
    for i in range(len(opens_run) - 1, -1, -1):
        ends[at(i)] = end
        end = i if opens_run[at(i)] else end
    return ends
