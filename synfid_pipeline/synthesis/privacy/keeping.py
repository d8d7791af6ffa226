"""Makes drawn rows keep the declared invariants, before calibration chooses among them."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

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
_BALANCE_DECIMALS = 4
"""Fewer, as a running sum gathers the errors of a whole table."""
_TINY = 1e-6
"""The step of a column that has none. As a share of a step, it is what rounding may be off by."""
_HALVES_UP = 1 + 1e-14
"""NumPy rounds halves to even, and an invoice away from zero."""


class _Wanted(NamedTuple):
    """The numbers that a column should have, and to how many decimals they are rounded."""

    column: str
    values: Floats
    digits: int | None = None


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
        match fact:
            case facts.Equal(result=name, source=source) if isinstance(rows.columns[name], Categories):
                is_filled = ~rows.columns[name].nulls() & ~rows.columns[source].nulls()
                return {name: either(is_filled, rows.columns[source], rows.columns[name])}
            case facts.Nulls():
                return {fact.column: _emptied_or_filled(fact, rows, random)}
            case facts.Combinations():
                return {fact.column: _combined(fact, rows, random)}
            case facts.OneFlag():
                return _one_flag(fact, np.nan_to_num([self._numbers(rows, name) for name in fact.flags]), random)

        wanted = self._computed(fact, rows) or self._limited(fact, rows)
        if wanted is None:
            return {}
        # A null stays a null, and a value whose formula reads a null stays as it was drawn.
        is_known = ~np.isnan(wanted.values) & ~rows.columns[wanted.column].nulls()
        rounded = wanted.values.round(_DECIMALS if wanted.digits is None else wanted.digits)
        return {wanted.column: Numbers(np.where(is_known, rounded, self._numbers(rows, wanted.column)))}

    def _numbers(self, rows: Rows, name: str) -> Floats:
        """(rows,): a column's numbers, or the rows' own times in seconds."""
        return numbers_of(rows, None if name == self.time else name)

    def _computed(self, fact: facts.Fact, rows: Rows) -> _Wanted | None:
        """What a column must hold, if the fact gives a formula for it."""
        numbers = partial(self._numbers, rows)
        match fact:
            case facts.Equal():
                return _Wanted(fact.result, numbers(fact.source))
            case facts.Sum():
                total = sum(map(numbers, fact.added)) - sum(map(numbers, fact.subtracted))
                return _Wanted(fact.result, np.asarray(total), fact.digits)
            case facts.Product():
                product = fact.rate * np.prod([numbers(name) for name in fact.factors], axis=0)
                return _Wanted(fact.result, product * _HALVES_UP, fact.digits)
            case facts.TimePart():
                return _Wanted(fact.result, PARTS[fact.part](numbers(self.time)) + fact.offset)
            # A counter and a balance go on from what was drawn for the entity's first row.
            case facts.Counter():
                place = np.arange(len(rows)) - rows.starts[rows.entity]
                return _Wanted(fact.column, rows.at_first_row(numbers(fact.column)) + place)
            case facts.Balance():
                changes = np.cumsum(fact.sign * np.nan_to_num(numbers(fact.amount)))
                balance = rows.at_first_row(numbers(fact.column)) + changes - rows.at_first_row(changes)
                return _Wanted(fact.column, balance, _BALANCE_DECIMALS)
        return None

    def _limited(self, fact: facts.Fact, rows: Rows) -> _Wanted | None:
        """What a column must hold, if the fact limits its values: by another column, to a range or to a grid."""
        match fact:
            case facts.Order():
                return self._ordered(fact, self._numbers(rows, fact.low), self._numbers(rows, fact.high))
            case facts.Range():
                values = self._numbers(rows, fact.column)
                allowed = np.clip(values, fact.low, fact.high)
            case facts.Grid():
                values = self._numbers(rows, fact.column)
                whole_steps = np.maximum(np.rint(np.abs(values) / fact.step), 1)  # Nothing is rounded down to zero.
                allowed = np.sign(values) * whole_steps * fact.step
            case _:
                return None
        return _Wanted(fact.column, np.where(_in_case(fact.case, rows), allowed, values))

    def _ordered(self, fact: facts.Order, low: Floats, high: Floats) -> _Wanted:
        """The column that gives way, and its values. A time is mirrored at its limit, and a number stops there."""
        if fact.high in self.fixed:  # Lowering a value to its limit is raising its negative.
            return _Wanted(fact.low, -self._raised(fact.low, -low, -high, is_strict=fact.strict))
        return _Wanted(fact.high, self._raised(fact.high, high, low, is_strict=fact.strict))

    def _raised(self, name: str, values: Floats, limit: Floats, *, is_strict: bool) -> Floats:
        """The column's values, where those below the limit are moved above it, or onto it unless `is_strict`."""
        step = self.steps.get(name) or _TINY
        fewest_steps = np.floor(limit / step + _TINY) + 1 if is_strict else np.ceil(limit / step - _TINY)
        lowest = fewest_steps * step
        shortfall = lowest - values
        return np.where(shortfall > 0, lowest + shortfall * (name in self.times), values)


def _in_case(case: facts.Case | None, rows: Rows) -> Flags:
    """(rows,): those that a fact is about. Without a case, all are."""
    return rows_of(case, rows) if case else np.ones(len(rows), bool)


def _emptied_or_filled(fact: facts.Nulls, rows: Rows, random: np.random.Generator) -> Column:
    """The column, which on the rows of the fact's case is now always null, or never."""
    column, in_case = rows.columns[fact.column], _in_case(fact.case, rows)
    if fact.filled:
        return _borrowed(column, needs=in_case & column.nulls(), lends=~column.nulls(), random=random)
    return either(in_case, null_column(len(rows), numeric=False), column)


def _one_flag(fact: facts.OneFlag, flags: np.ndarray, random: np.random.Generator) -> dict[str, Column]:
    """The flags, which are drawn as (flags, rows), with just one set on each row, or none if the fact allows that."""
    # A flag that is set wins. Between several, or without any, chance decides, and favours the commoner ones.
    luck = flags.mean(axis=1, keepdims=True) * random.random(flags.shape)
    chosen = np.argmax(flags + luck, axis=0)
    has_one = flags.any(axis=0) | (not fact.or_none)
    return {name: Numbers((has_one & (chosen == place)).astype(float)) for place, name in enumerate(fact.flags)}


def _like(old: Column, new: Column) -> Column:
    """The new column, as categories or as numbers, whichever the old one was."""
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
