"""Makes drawn rows keep the declared invariants, before calibration chooses among them."""

from contextlib import suppress

import numpy as np
import pyarrow as pa

from ...compiled import Flags, Floats
from ...schema.invariants import facts
from ...tables.columns import Categories, Column, Numbers, null_column
from ..rewrites.base import Rewrite
from ..rewrites.computed import either, numbers_of, positions_among, rows_of
from ..rewrites.readings import PARTS
from ..rows import Rows

_PASSES = 3
"""One invariant may read what another sets, and the config may list them in any order."""
_DECIMALS = 9
"""Enough for any grid, and few enough to undo the errors of adding floats."""
_TINY = 1e-6
_HALVES_UP = 1 + 1e-14
"""NumPy rounds halves to even, and an invoice away from zero."""


class Keeping(Rewrite):
    known: tuple[facts.Fact, ...]
    time: str
    """The name of the rows' own time."""
    times: list[str]
    fixed: list[str]
    """The columns that are not moved to keep an order."""
    steps: dict[str, float]
    """Of each column of numbers or times."""

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        for fact in self.known * _PASSES:
            with suppress(KeyError):  # It reads a derived column or the entity, which are not among the drawn ones.
                changed = self._kept(fact, rows, random)
                rows = rows.with_columns({name: _like(rows.columns[name], new) for name, new in changed.items()})
        return rows

    def _kept(self, fact: facts.Fact, rows: Rows, random: np.random.Generator) -> dict[str, Column]:
        """The columns that must change. There are none for a fact that this cannot keep."""

        def numbers(name: str) -> Floats:
            return numbers_of(rows, None if name == self.time else name)

        def where_filled(name: str, values: Floats, digits: int | None = None) -> dict[str, Column]:
            is_known = ~np.isnan(values) & ~rows.columns[name].nulls()
            rounded = values.round(_DECIMALS if digits is None else digits)
            return {name: Numbers(np.where(is_known, rounded, numbers(name)))}

        def in_case(case: facts.Case | None) -> Flags:
            return rows_of(case, rows) if case else np.ones(len(rows), bool)

        match fact:
            case facts.Equal(result=name, source=source) if isinstance(rows.columns[name], Categories):
                is_filled = ~rows.columns[name].nulls() & ~rows.columns[source].nulls()
                return {name: either(is_filled, rows.columns[source], rows.columns[name])}
            case facts.Equal():
                return where_filled(fact.result, numbers(fact.source))
            case facts.Sum():
                total = sum(map(numbers, fact.added)) - sum(map(numbers, fact.subtracted))
                return where_filled(fact.result, np.asarray(total), fact.digits)
            case facts.Product():
                product = fact.rate * np.prod([numbers(name) for name in fact.factors], axis=0)
                return where_filled(fact.result, product * _HALVES_UP, fact.digits)
            case facts.TimePart():
                return where_filled(fact.result, PARTS[fact.part](numbers(self.time)) + fact.offset)
            case facts.Counter():
                place = np.arange(len(rows)) - rows.starts[rows.entity]
                return where_filled(fact.column, rows.at_first_row(numbers(fact.column)) + place)
            case facts.Balance():
                changes = np.cumsum(fact.sign * np.nan_to_num(numbers(fact.amount)))
                balance = rows.at_first_row(numbers(fact.column)) + changes - rows.at_first_row(changes)
                return where_filled(fact.column, balance, 4)
            case facts.Order():
                return where_filled(*self._ordered(fact, numbers(fact.low), numbers(fact.high)))
            case facts.Range():
                values = numbers(fact.column)
                return where_filled(
                    fact.column, np.where(in_case(fact.case), np.clip(values, fact.low, fact.high), values)
                )
            case facts.Grid():
                values = numbers(fact.column)
                on_grid = np.sign(values) * np.maximum(np.rint(np.abs(values) / fact.step), 1) * fact.step
                return where_filled(fact.column, np.where(in_case(fact.case), on_grid, values))
            case facts.Nulls(filled=False):
                column = rows.columns[fact.column]
                return {fact.column: either(in_case(fact.case), null_column(len(rows), numeric=False), column)}
            case facts.Nulls():
                column = rows.columns[fact.column]
                return {fact.column: _borrowed(column, in_case(fact.case) & column.nulls(), ~column.nulls(), random)}
            case facts.Combinations():
                return {fact.column: _combined(fact, rows, random)}
            case facts.OneFlag():
                flags = np.nan_to_num([numbers(name) for name in fact.flags])
                chosen = np.argmax(flags + flags.mean(axis=1, keepdims=True) * random.random(flags.shape), axis=0)
                is_set = flags.any(axis=0) | (not fact.or_none)
                return {name: Numbers(1.0 * (is_set & (chosen == place))) for place, name in enumerate(fact.flags)}
        return {}

    def _ordered(self, fact: facts.Order, low: Floats, high: Floats) -> tuple[str, Floats]:
        """The column that gives way, and its values. A time is mirrored at its limit, and a number stops there."""
        name, own, limit, sign = (fact.low, low, high, -1) if fact.high in self.fixed else (fact.high, high, low, 1)
        step = self.steps.get(name) or _TINY
        nearest = np.floor(sign * limit / step + _TINY) + 1 if fact.strict else np.ceil(sign * limit / step - _TINY)
        shortfall = nearest * step - sign * own
        return name, np.where(shortfall > 0, sign * (nearest * step + shortfall * (name in self.times)), own)


def _like(old: Column, new: Column) -> Column:
    return new.categories if isinstance(old, Categories) else Numbers(new.values)


def _borrowed(column: Column, needs: Flags, lends: Flags, random: np.random.Generator) -> Column:
    """The column, where each row that `needs` a value has that of a random row that `lends` one."""
    if not lends.any():
        return column
    source = np.arange(len(needs))
    source[needs] = random.choice(np.flatnonzero(lends), needs.sum())
    return column.take(source)


def _combined(fact: facts.Combinations, rows: Rows, random: np.random.Generator) -> Column:
    """The column, where each value that may not go with its row's given one is replaced by one that may."""
    column = rows.columns[fact.column]
    for given, allowed in fact.allowed.items():
        is_allowed = positions_among(column, list(allowed)) >= 0
        breaks = (positions_among(rows.columns[fact.given], [given]) == 0) & ~is_allowed & ~column.nulls()
        if is_allowed.any():
            column = _borrowed(column, breaks, is_allowed, random)
        else:
            first = Categories(np.zeros(len(rows), np.int32), pa.array(allowed[:1], pa.large_string()))
            column = either(breaks, first, column)
    return column
