"""Evaluates windows on one block of whole groups, small enough to stay in the processor's cache."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from ...compiled import Ints, Longs
from ...tables.columns import Column, Numbers
from ..nodes import NEIGHBOURS, Node, Span
from .functions import WINDOW_FUNCTIONS, Windows, as_column
from .grouping import Grouping, dense_codes, first_reaching, inverse, joint_codes, last_few, split_groups
from .rows import Rows

Key = tuple[Node, ...]


@dataclass(eq=False)
class Block(Rows):
    rows: Ints
    """Sorted by `key` and time."""
    key: Key
    starts: Longs
    """Of the groups, and one past the last."""
    unkeyed: int = 0
    """So many rows, the first, have a null key."""
    partners: dict[Key, "Block"] = field(default_factory=dict)
    """For another key, the rows on which it has the values of this block's groups, in the same groups."""
    _groupings: dict[object, Grouping] = field(default_factory=dict, init=False)
    _shared: dict[object, dict[str, Any]] = field(default_factory=dict, init=False)

    def _window(self, node: Node, span: Span) -> Column:
        ours = self._grouping(span.ours, span.ties)
        return ours.restore(self._arranged(node, span, ours))

    def _arranged(self, node: Node, span: Span, ours: Grouping) -> Column:
        """The node's values in the order of `ours`."""
        other = self.partners[span.theirs] if span.crosses else self
        theirs = other._grouping(self.key, span.ties) if span.crosses else ours
        where = theirs.arrange(Numbers(other.numbers(span.where))).values if span.where else None
        lower = self._lower(span, other, ours, theirs)
        if span.last:
            upper = self._upper(span, other, ours, theirs, itself=True)
            lower = last_few(lower, upper, span.last, where)
        if node.op in NEIGHBOURS:
            upper = self._upper(span, other, ours, theirs, itself=False)
        elif not span.last:
            upper = self._upper(span, other, ours, theirs, itself=None)
        arguments = [theirs.arrange(other.column(argument)) for argument in node.args]
        shared = self._shared.setdefault((theirs, node.args, span.where), {})
        windows = Windows(ours.time, lower, upper, theirs, arguments, where, node.value, shared)
        return as_column(WINDOW_FUNCTIONS[node.op].compute(windows))

    def _lower(self, span: Span, other: "Block", ours: Grouping, theirs: Grouping) -> Ints:
        if other is self:
            return ours.period_starts(span.calendar, self.table.clock) if span.calendar else ours.lower(span.window)
        if span.calendar:
            periods = [side.periods(span.calendar, self.table.clock) for side in (ours, theirs)]
            lower = first_reaching(periods[0], self.starts, periods[1], other.starts, 0)
            if not self.table.clock.repeats_a_date:
                return lower
            # A later row can then lie in an earlier day.
            return np.minimum(lower, first_reaching(ours.time, self.starts, theirs.time, other.starts, 0))
        if span.window is None:
            return np.repeat(other.starts[:-1].astype(np.int32), np.diff(self.starts))
        return first_reaching(ours.time, self.starts, theirs.time, other.starts, -span.window)

    def _upper(self, span: Span, other: "Block", ours: Grouping, theirs: Grouping, *, itself: bool | None) -> Ints:
        """Past all rows at the row's time or, if `itself` is given, past those before it and perhaps itself."""
        if span.past or itself is None:
            if other is self:
                return ours.upper(span.past)
            return first_reaching(ours.time, self.starts, theirs.time, other.starts, int(not span.past))
        if other is self:
            return np.arange(int(itself), len(self.rows) + itself, dtype=np.int32)
        ranks = self._ranks(ours, span.ties), other._ranks(theirs, span.ties)
        return first_reaching(ranks[0], self.starts, ranks[1], other.starts, int(itself))

    def _ranks(self, grouping: Grouping, ties: tuple[str, ...]) -> Longs:
        rows = self.rows if grouping.order is None else self.rows.take(grouping.order)
        return self.table.ranks[ties].take(rows).astype(np.int64)

    def _grouping(self, by: Key, ties: tuple[str, ...] = ()) -> Grouping:
        if (by, ties) not in self._groupings:
            self._groupings[by, ties] = self._order_ties(self._grouping(by), ties) if ties else self._group(by)
        return self._groupings[by, ties]

    def _group(self, by: Key) -> Grouping:
        if by == self.key:
            first = np.zeros(len(self.rows) + 1, bool)
            first[self.starts] = True
            grouping = Grouping(self.time, first[:-1])
            if self.unkeyed:
                grouping.back = np.arange(len(self.rows), dtype=np.int32)
                grouping.back[: self.unkeyed] = -1
            return grouping
        codes, levels = reduce(joint_codes, [dense_codes(self.column(node)) for node in by if node not in self.key])
        time, first, order, back = split_groups(self.time, self.starts, codes, levels)
        back[: self.unkeyed] = -1
        return Grouping(time, first, order, back)

    def _order_ties(self, grouping: Grouping, ties: tuple[str, ...]) -> Grouping:
        if not grouping.has_ties:
            return grouping
        order = np.arange(len(self.rows), dtype=np.int32) if grouping.order is None else grouping.order.copy()
        self.sort_ties(order, grouping.upper(past=True).astype(np.int64), ties)
        back = inverse(order) if grouping.back is None else np.where(grouping.back < 0, -1, inverse(order))
        return grouping.reordered(order, back)
