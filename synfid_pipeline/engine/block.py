"""Evaluates nodes on one block of whole groups, small enough to stay in the processor's cache."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from ..compiled import Floats, Ints, Longs
from ..tables.columns import Column, Numbers
from ..tables.events import Events
from ..tables.ordering import row_hashes, sort_ties
from . import arithmetic
from .equality import as_number, equal, is_member
from .functions import ROW_FUNCTIONS, WINDOW_FUNCTIONS, Windows, as_column
from .grouping import Grouping, changes, dense_codes, gather, gather_times, inverse, sort_by
from .nodes import Node, Span

_ON_NUMBERS: dict[str, Callable[..., Floats]] = {
    "+": lambda a, b: arithmetic.add(a, b, 1.0),
    "-": lambda a, b: arithmetic.add(a, b, -1.0),
    "*": np.multiply,
    "/": arithmetic.divide,
    "%": arithmetic.remainder,
    "not": arithmetic.negate,
    "only_where": arithmetic.only_where,
    "and": lambda *parts: reduce(arithmetic.both, parts),
    "or": lambda *parts: reduce(arithmetic.either, parts),
}


class Block:
    def __init__(self, events: Events, key: str | None, rows: Ints, starts: Longs, known: dict[Node, Column]) -> None:
        """`rows` are sorted by `key` and time, with groups at `starts`. `known` nodes span the whole table."""
        self.events, self.key, self.rows, self.starts, self.known = events, key, rows, starts, known
        self.time = gather_times(events.time, rows)
        self._values: dict[Node, Column] = {}
        self._columns: dict[str, Column] = {}
        self._groupings: dict[object, Grouping] = {}
        self._shared: dict[object, dict[str, Any]] = {}

    def numbers(self, node: Node) -> Floats:
        return self.column(node).values

    def column(self, node: Node) -> Column:
        if (found := self._values.get(node)) is None:
            found = self._values[node] = as_column(self._compute(node))
        return found

    def forget(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._values.pop(node, None)

    def _named(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = gather(self.events.column(name), self.rows)
        return self._columns[name]

    def _compute(self, node: Node) -> Any:
        op, args = node.op, node.args
        if node in self.known:
            return gather(self.known[node], self.rows)
        if node.span:
            return self._window(node, node.span)
        if op == "column":
            return self._named(node.value)
        if op in ("number", "text"):
            return np.full(len(self.rows), as_number(node.value))
        if op == "in":
            return is_member(self.column(args[0]), node.value)
        if op in ("==", "!="):
            same = self._equal(*args)
            return same if op == "==" else arithmetic.negate(same)
        if op in ROW_FUNCTIONS:
            return ROW_FUNCTIONS[op].compute(self.time, *map(self.column, args))
        if op in arithmetic.COMPARISONS:
            return arithmetic.compare(arithmetic.COMPARISONS[op], *map(self.numbers, args))
        return _ON_NUMBERS[op](*map(self.numbers, args))

    def _equal(self, left: Node, right: Node) -> Floats:
        if left.op == right.op == "text":
            return np.full(len(self.rows), float(left.value == right.value))
        for one, other in ((left, right), (right, left)):
            if other.op in ("number", "text"):
                return is_member(self.column(one), (other.value,))
        return equal(self.column(left), self.column(right))

    def _window(self, node: Node, span: Span) -> Column:
        grouping = self._grouping(span.by, span.ties)
        windows = Windows(
            grouping,
            grouping.lower(span.window),
            grouping.upper(span.past),
            [grouping.arrange(self.column(argument)) for argument in node.args],
            grouping.arrange(Numbers(self.numbers(span.where))).values if span.where else None,
            node.value,
            self._shared.setdefault((grouping, node.args, span.where), {}),
        )
        return grouping.restore(as_column(WINDOW_FUNCTIONS[node.op].compute(windows)))

    def _grouping(self, by: tuple[str, ...], ties: tuple[str, ...] = ()) -> Grouping:
        if (by, ties) not in self._groupings:
            self._groupings[by, ties] = self._order_ties(self._grouping(by), ties) if ties else self._group(by)
        return self._groupings[by, ties]

    def _group(self, by: tuple[str, ...]) -> Grouping:
        if by in ((), (self.key,)):
            first = np.zeros(len(self.rows) + 1, bool)
            first[self.starts] = True
            grouping = Grouping(self.time, first[:-1])
            if by and self.events.column(by[0]).categories.codes[self.rows[0]] < 0:  # Null keys sort first.
                grouping.back = np.where(self._named(by[0]).nulls(), -1, np.arange(len(self.rows), dtype=np.int32))
            return grouping
        # A stable sort by each further column keeps the rows of a group together and in time order.
        order = np.arange(len(self.rows), dtype=np.int32)
        keys = {name: dense_codes(self._named(name)) for name in by}
        for name, (codes, levels) in keys.items():
            if name != self.key:
                order = order.take(sort_by(codes.take(order), levels)[0])
        first, back = np.zeros(len(order), bool), inverse(order)
        for codes, _ in keys.values():
            first |= changes(codes.take(order))
            back[codes < 0] = -1
        return Grouping(gather_times(self.time, order), first, order, back)

    def _order_ties(self, grouping: Grouping, ties: tuple[str, ...]) -> Grouping:
        instants = grouping.upper(past=True)
        positions = np.arange(len(instants), dtype=np.int32)
        if np.array_equal(instants, positions):
            return grouping
        order = positions if grouping.order is None else grouping.order.copy()
        sort_ties(order, instants.astype(np.int64), row_hashes((self._named(c).hashes() for c in ties), len(order)))
        back = inverse(order) if grouping.back is None else np.where(grouping.back < 0, -1, inverse(order))
        return grouping.reordered(order, back)
