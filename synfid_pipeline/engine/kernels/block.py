"""Evaluates window functions on one block of whole groups, small enough to stay in the processor's cache.

"Our" rows are those that look back, and "their" rows those that are looked at. They are the same, unless the key
crosses: under `by: {payee: entity}` ours are grouped by entity, and theirs are a partner block, grouped by payee.

A `Node` is an expression. A window function's `Span` says which rows it sees: their key, how far back, and any filter.
A `Grouping` is the rows sorted by group and time, and a *position* is a place in that order.
"""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from ...compiled import Floats, Ints, Longs
from ...tables.columns import Column, Numbers
from ..nodes import NEIGHBOURS, Node, Span
from .edges import Grouping, first_reaching, last_few, split_groups
from .functions import WINDOW_FUNCTIONS, WindowCall, as_column
from .grouping import dense_codes, inverse, joint_codes
from .rows import RowEvaluator

GroupKey = tuple[Node, ...]
"""The expressions whose values a group's rows share."""


@dataclass(eq=False, kw_only=True)
class Block(RowEvaluator):
    """Gives the values of nodes on some whole groups, with the window functions whose groups lie within those."""

    rows: Ints
    """Positions in the table, sorted by `key` and time."""
    key: GroupKey
    starts: Longs
    """(groups + 1,), where each group starts in `rows`, and where the last one ends."""
    null_keys: int = 0
    """So many rows, the first, have a null key."""
    partners: dict[GroupKey, "Block"] = field(default_factory=dict)
    """For another key, the rows on which it has the values of this block's groups, in the same groups."""
    _groupings: dict[object, Grouping] = field(default_factory=dict, init=False)
    _shared: dict[object, dict[str, Any]] = field(default_factory=dict, init=False)

    def _window_function(self, node: Node, span: Span) -> Column:
        """The value of a window function at each of the block's rows."""
        ours = self.grouping(span.ours, span.ties)
        if span.crosses:
            seen = self.partners[span.theirs]
            theirs = seen.grouping(self.key, span.ties)
        else:
            seen, theirs = self, ours
        where = theirs.arrange(Numbers(seen.numbers(span.where))).values if span.where else None
        lower, upper = _EdgeFinder(span, self, ours, seen, theirs).edges(node.op, where)
        call = WindowCall(
            time=ours.time,
            lower=lower,
            upper=upper,
            grouping=theirs,
            arguments=[theirs.arrange(seen.column(argument)) for argument in node.args],
            where=where,
            level=node.value,
            shared=self._shared.setdefault((theirs, node.args, span.where), {}),
        )
        return ours.restore(as_column(WINDOW_FUNCTIONS[node.op].compute(call)))

    def grouping(self, by: GroupKey, ties: tuple[str, ...] = ()) -> Grouping:
        """The rows grouped by `by`, which holds the block's key, with equal times sorted by the columns `ties`."""
        if (by, ties) not in self._groupings:
            self._groupings[by, ties] = self._order_ties(self.grouping(by), ties) if ties else self._group(by)
        return self._groupings[by, ties]

    def row_ranks(self, grouping: Grouping, ties: tuple[str, ...]) -> Longs:
        """For each position of a grouping, its row's place in the whole table's order by time and `ties`."""
        rows = self.rows if grouping.order is None else self.rows.take(grouping.order)
        return self.table.row_ranks[ties].take(rows).astype(np.int64)

    def _group(self, by: GroupKey) -> Grouping:
        """The rows in the groups of `by`: the block's own groups, split by whatever else it holds."""
        # The block's first `null_keys` rows have a null key. They are in no group, which the position -1 says.
        if by == self.key:
            opens_group = np.zeros(len(self.rows) + 1, bool)
            opens_group[self.starts] = True
            grouping = Grouping(self.time, opens_group[:-1])
            if self.null_keys:
                grouping.positions = np.arange(len(self.rows), dtype=np.int32)
                grouping.positions[: self.null_keys] = -1
            return grouping

        further_keys = [dense_codes(self.column(node)) for node in by if node not in self.key]
        codes, levels = reduce(joint_codes, further_keys)
        time, opens_group, order, positions = split_groups(self.time, self.starts, codes, levels)
        positions[: self.null_keys] = -1
        return Grouping(time, opens_group, order, positions)

    def _order_ties(self, grouping: Grouping, ties: tuple[str, ...]) -> Grouping:
        """The same grouping, with rows of equal time sorted by the columns `ties`."""
        if not grouping.has_ties:
            return grouping
        order = np.arange(len(self.rows), dtype=np.int32) if grouping.order is None else grouping.order.copy()
        tie_starts = grouping.upper(past=True).astype(np.int64)
        self.sort_ties(order, tie_starts, ties)
        positions = inverse(order)
        if grouping.positions is not None:
            positions = np.where(grouping.positions < 0, -1, positions)
        return grouping.reordered(order, positions)


@dataclass(frozen=True)
class _EdgeFinder:
    """Finds a span's windows: for each position of `ours`, a range of the positions of `theirs`."""

    span: Span
    our_block: Block
    ours: Grouping
    their_block: Block
    theirs: Grouping

    def edges(self, function: str, where: Floats | None) -> tuple[Ints, Ints]:
        """The lower and upper edges for the named function. `where` is the span's filter at each of their positions."""
        lower = self._crossing_lower() if self.span.crosses else self._lower()
        if self.span.last:
            upper = self._upper_by_row(with_itself=True)
            lower = last_few(lower, upper, self.span.last, where)
        if function in NEIGHBOURS:
            upper = self._upper_by_row(with_itself=False)
        elif not self.span.last:
            upper = self._upper_by_time()
        return lower, upper

    def _lower(self) -> Ints:
        """Where each window starts, for a row that sees its own group."""
        if self.span.calendar:
            return self.ours.period_starts(self.span.calendar, self.our_block.table.clock)
        return self.ours.lower(self.span.window)

    def _crossing_lower(self) -> Ints:
        """Where each window starts, for a row that sees its partners' group."""
        calendar, window = self.span.calendar, self.span.window
        if calendar:
            clock = self.our_block.table.clock
            lower = self._first_reaching(self.ours.periods(calendar, clock), self.theirs.periods(calendar, clock))
            if clock.repeats_a_date:  # A later row can then lie in an earlier day.
                return np.minimum(lower, self._first_reaching(self.ours.time, self.theirs.time))
            return lower
        if window is None:
            return np.repeat(self.their_block.starts[:-1].astype(np.int32), np.diff(self.our_block.starts))
        return self._first_reaching(self.ours.time, self.theirs.time, shift=-window)

    def _upper_by_time(self) -> Ints:
        """Where each window ends: after all rows at our row's time or, for the past, before them."""
        if not self.span.crosses:
            return self.ours.upper(self.span.past)
        return self._first_reaching(self.ours.time, self.theirs.time, shift=0 if self.span.past else 1)

    def _upper_by_row(self, *, with_itself: bool) -> Ints:
        """Where each window ends if ties have an order: just before our row, or just after it."""
        if self.span.past:
            return self._upper_by_time()
        shift = 1 if with_itself else 0
        if not self.span.crosses:
            return np.arange(shift, len(self.ours.time) + shift, dtype=np.int32)
        our_ranks = self.our_block.row_ranks(self.ours, self.span.ties)
        their_ranks = self.their_block.row_ranks(self.theirs, self.span.ties)
        return self._first_reaching(our_ranks, their_ranks, shift)

    def _first_reaching(self, our_values: Longs, their_values: Longs, shift: int = 0) -> Ints:
        """For each of our values, their first position in the same group with at least that value plus `shift`."""
        return first_reaching(our_values, self.our_block.starts, their_values, self.their_block.starts, shift)
