"""Evaluates the nodes that need no other row, on some of a table's rows or on all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Floats, Hashes, Ints, Longs
from ...tables.columns import Categories, Column, per_row
from ...tables.events import Events
from ...tables.ordering import sort_ties
from ..calendar import Clock, clock_for
from ..nodes import Node, Span
from . import arithmetic, text
from .equality import Members, as_number, equal
from .functions import ROW_FUNCTIONS, as_column
from .grouping import gather, gather_times, inverse

_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "+": lambda a, b: arithmetic.add(a, b, 1.0),
    "-": lambda a, b: arithmetic.add(a, b, -1.0),
    "*": np.multiply,
    "%": arithmetic.remainder,
    "not": arithmetic.negate,
    "only_where": arithmetic.only_where,
    "rule": lambda value: np.abs(value) > 0,
}
_LOGIC = {"and": arithmetic.both, "or": arithmetic.either}


@dataclass
class Table:
    """Events, and what has been worked out for all their rows."""

    events: Events
    known: dict[Node, Column] = field(default_factory=dict)
    ranks: dict[tuple[str, ...], Ints] = field(default_factory=dict)
    """Each row's place in time order, with ties ordered by these columns."""
    _level_ranks: dict[str, Ints] = field(default_factory=dict, init=False)

    @cached_property
    def clock(self) -> Clock:
        return clock_for(self.events.time, self.events.schema.timezone)

    def level_ranks(self, name: str) -> Ints:
        """Each level's place in a column of categories: numbers by size, and then words by code point."""
        if name not in self._level_ranks:
            column = self.events.column(name).categories
            levels = pa.table({"number": column.level_numbers, "text": column.text})
            order = pc.sort_indices(levels, [("number", "ascending"), ("text", "ascending")])
            self._level_ranks[name] = inverse(np.asarray(order).astype(np.int32))
        return self._level_ranks[name]


@dataclass(eq=False)
class Rows:
    table: Table
    rows: Ints | None
    """None is all of them, in their order."""
    reused: set[Node]
    """The nodes whose values are worth keeping."""
    _values: dict[Node, Column] = field(default_factory=dict, init=False)
    _columns: dict[str, Column] = field(default_factory=dict, init=False)

    @cached_property
    def time(self) -> Longs:
        time = self.table.events.time
        return time if self.rows is None else gather_times(time, self.rows)

    def numbers(self, node: Node) -> Floats:
        return np.full(len(self.time), as_number(node.value)) if node.op == "text" else self.column(node).values

    def column(self, node: Node) -> Column:
        if (found := self._values.get(node)) is None:
            found = self._cut(self.table.known[node]) if node in self.table.known else as_column(self._compute(node))
            if node in self.reused:
                self._values[node] = found
        return found

    def named(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._cut(self.table.events.column(name))
        return self._columns[name]

    def sort_ties(self, order: Ints, moments: Longs, ties: tuple[str, ...]) -> None:
        """Sort rows with equal times by their values, nulls last. Any SQL database can follow this order.

        Args:
            order: Positions among these rows. It is sorted in place.
            moments: For each place in `order`, a number that is constant over a stretch of equal times.
            ties: The columns to sort by, the weightiest first.
        """
        for name in reversed(ties):  # Each sort is stable, so the last one weighs most.
            sort_ties(order, moments, self._sort_keys(name))

    def _sort_keys(self, name: str) -> Hashes:
        column = self.named(name)
        if isinstance(column, Categories):
            return per_row(self.table.level_ranks(name), column.codes, len(column.levels)).astype(np.uint64)
        # A float's bits sort as the float does, once the sign bit is flipped, and all bits of a negative one.
        bits = (column.values + 0.0).view(np.uint64)  # Adding 0 turns -0 into 0.
        keys = np.where(column.values < 0, ~bits, bits | np.uint64(1 << 63))
        keys[column.nulls()] = np.iinfo(np.uint64).max
        return keys

    def forget(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._values.pop(node, None)

    def _cut(self, column: Column) -> Column:
        return column if self.rows is None else gather(column, self.rows)

    def _window(self, node: Node, span: Span) -> Column:
        raise AssertionError("a window needs whole groups, which only a block has")

    def _compute(self, node: Node) -> Any:
        op, args = node.op, node.args
        if node.span:
            return self._window(node, node.span)
        if op == "column":
            return self.named(node.value)
        if op == "number":
            return np.full(len(self.time), float(node.value))
        if op == "text":
            return text.constant(node.value, len(self.time))
        if op == "in":
            return node.value.hold(self.column(args[0]))
        if op in ("==", "!="):
            same = self._equal(*args)
            return same if op == "==" else arithmetic.negate(same)
        if op == "if":
            return text.select([np.abs(self.numbers(args[1])) > 0], [self.column(args[0]), self.column(args[2])])
        if function := ROW_FUNCTIONS.get(op):
            if not function.parameters:
                return function.compute(self.table.clock.local(self.time))
            return function.compute(*map(self.column, args), *[node.value] * bool(function.whole))
        if op in arithmetic.COMPARISONS or op == "/":
            left = self.numbers(args[0])
            right = np.array([float(args[1].value)]) if args[1].op == "number" else self.numbers(args[1])
            if op == "/":
                return arithmetic.divide(left, right)
            return arithmetic.compare(arithmetic.COMPARISONS[op], left, right)
        if op in _LOGIC:
            return reduce(_LOGIC[op], map(self.numbers, args))
        return _ON_NUMBERS[op](*map(self.numbers, args))

    def _equal(self, left: Node, right: Node) -> Floats:
        if left.op == right.op == "text":
            return np.full(len(self.time), float(left.value == right.value))
        for one, other in ((left, right), (right, left)):
            if other.op in ("number", "text"):
                return _only(other).hold(self.column(one))
        return equal(self.column(left), self.column(right))


@lru_cache(maxsize=1024)
def _only(constant: Node) -> Members:
    return Members.written((constant.value,))
