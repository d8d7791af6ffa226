"""Evaluates the nodes that need no other row, on some of a table's rows or on all.

A `Node` is one step of a rule's expression: an operation `op` on its `args`. One with a `span` is a window function,
which does read other rows. In the values NaN is null, and a condition is 1, 0 or null.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Floats, Hashes, Ints, Longs
from ...tables.columns import Categories, Column, per_row
from ...tables.events import Events
from ...tables.ordering import sort_ties
from ..calendar import ZoneOffsets, clock_for
from ..nodes import Node, Span
from . import arithmetic, text
from .equality import Members, as_number, equal
from .functions import ROW_FUNCTIONS, Function, as_column
from .grouping import gather, gather_times, inverse

_ON_NUMBERS: dict[str, Callable[..., np.ndarray]] = {
    "+": lambda left, right: arithmetic.add(left, right, 1.0),
    "-": lambda left, right: arithmetic.add(left, right, -1.0),
    "*": np.multiply,
    "%": arithmetic.remainder,
    "not": arithmetic.negate,
    "only_where": arithmetic.only_where,
    "rule": lambda condition: np.abs(condition) > 0,
}
"""The operators that take each of their arguments as an array of numbers."""
_LOGIC = {"and": arithmetic.both, "or": arithmetic.either}


@dataclass
class TableCache:
    """A table's events, and what has been worked out for all their rows."""

    events: Events
    columns: dict[Node, Column] = field(default_factory=dict)
    """The value of these nodes at every row."""
    row_ranks: dict[tuple[str, ...], Ints] = field(default_factory=dict)
    """Each row's place in time order, with ties ordered by these columns."""
    _level_ranks: dict[str, Ints] = field(default_factory=dict, init=False)

    @cached_property
    def clock(self) -> ZoneOffsets:
        """The offsets of the table's zone."""
        return clock_for(self.events.time, self.events.schema.timezone)

    def level_ranks(self, name: str) -> Ints:
        """Each level's place in the named column of categories: numbers by size, and then words by code point."""
        if name not in self._level_ranks:
            column = self.events.column(name).categories
            levels = pa.table({"number": column.level_numbers, "text": column.text})
            order = pc.sort_indices(levels, [("number", "ascending"), ("text", "ascending")])
            self._level_ranks[name] = inverse(np.asarray(order).astype(np.int32))
        return self._level_ranks[name]


@dataclass(eq=False)
class RowEvaluator:
    """Gives the values of nodes at chosen rows. It can read a window function only from the table's cache."""

    table: TableCache
    rows: Ints | None = None
    """Positions in the table. None is all of them, in their order."""
    reused: set[Node] = field(default_factory=set)
    """The nodes whose values are worth keeping."""
    _kept: dict[Node, Column] = field(default_factory=dict, init=False)
    _table_columns: dict[str, Column] = field(default_factory=dict, init=False)

    @cached_property
    def time(self) -> Longs:
        """The time of each row, in microseconds."""
        time = self.table.events.time
        return time if self.rows is None else gather_times(time, self.rows)

    def column(self, node: Node) -> Column:
        """The node's value at each row."""
        column = self._kept.get(node)
        if column is None:
            if node in self.table.columns:
                column = self._at_rows(self.table.columns[node])
            else:
                column = as_column(self._compute(node))
            if node in self.reused:
                self._kept[node] = column
        return column

    def numbers(self, node: Node) -> Floats:
        """The node's value at each row, as a number. A word is null."""
        if node.op == "text":
            return np.full(len(self.time), as_number(node.value))
        return self.column(node).values

    def forget(self, nodes: Iterable[Node]) -> None:
        """Free the kept values of these nodes."""
        for node in nodes:
            self._kept.pop(node, None)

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
        """For each row, an unsigned integer that sorts as its value in the named column does, nulls last."""
        column = self._table_column(name)
        if isinstance(column, Categories):
            return per_row(self.table.level_ranks(name), column.codes, len(column.levels)).astype(np.uint64)
        # A float's bits sort as the float does, once the sign bit is flipped, and all bits of a negative one.
        bits = (column.values + 0.0).view(np.uint64)  # Adding 0 turns -0 into 0.
        keys = np.where(column.values < 0, ~bits, bits | np.uint64(1 << 63))
        keys[column.nulls()] = np.iinfo(np.uint64).max
        return keys

    def _table_column(self, name: str) -> Column:
        """The table's column of this name, at these rows."""
        if name not in self._table_columns:
            self._table_columns[name] = self._at_rows(self.table.events.column(name))
        return self._table_columns[name]

    def _at_rows(self, column: Column) -> Column:
        """A column of the whole table, cut down to these rows."""
        return column if self.rows is None else gather(column, self.rows)

    def _window_function(self, node: Node, span: Span) -> Column:
        """The value of a window function at each row, which only the subclass `Block` can compute."""
        raise AssertionError("a window needs whole groups, which only a block has")

    def _compute(self, node: Node) -> np.ndarray | Column:
        """The node's value at each row, from the values of its arguments."""
        op, args = node.op, node.args
        if node.span:
            return self._window_function(node, node.span)
        if op == "column":
            return self._table_column(node.value)
        if op == "number":
            return np.full(len(self.time), float(node.value))
        if op == "text":
            return text.constant(node.value, len(self.time))
        if op == "in":
            return node.value.contain(self.column(args[0]))
        if op == "==":
            return self._equal(*args)
        if op == "!=":
            return arithmetic.negate(self._equal(*args))
        if op == "if":
            value, condition, otherwise = args
            return text.select([np.abs(self.numbers(condition)) > 0], [self.column(value), self.column(otherwise)])
        if op in ROW_FUNCTIONS:
            return self._row_function(ROW_FUNCTIONS[op], node)
        if op == "/":
            return arithmetic.divide(self.numbers(args[0]), self._right_operand(args[1]))
        if op in arithmetic.COMPARISONS:
            return arithmetic.compare(arithmetic.COMPARISONS[op], self.numbers(args[0]), self._right_operand(args[1]))
        if op in _LOGIC:
            return reduce(_LOGIC[op], map(self.numbers, args))
        return _ON_NUMBERS[op](*map(self.numbers, args))

    def _row_function(self, function: Function, call: Node) -> np.ndarray | Column:
        """The function's value at each row, for the arguments of this call."""
        if not function.parameters:
            return function.compute(self.table.clock.local(self.time))
        columns = [self.column(argument) for argument in call.args]
        if function.setting:
            return function.compute(*columns, call.value)
        return function.compute(*columns)

    def _right_operand(self, node: Node) -> Floats:
        """The node's numbers, but a constant only once: the kernels that compare and divide spread it themselves."""
        return np.array([float(node.value)]) if node.op == "number" else self.numbers(node)

    def _equal(self, left: Node, right: Node) -> Floats:
        """The condition `left == right` at each row. `x == "a"` means what `x in ["a"]` does."""
        if left.op == right.op == "text":
            return np.full(len(self.time), float(left.value == right.value))
        for side, constant in ((left, right), (right, left)):
            if constant.op in ("number", "text"):
                return _list_of(constant).contain(self.column(side))
        return equal(self.column(left), self.column(right))


@lru_cache(maxsize=1024)
def _list_of(constant: Node) -> Members:
    """The list whose only member is this number or text."""
    return Members.written((constant.value,))
