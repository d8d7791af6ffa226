"""Finds the columns that are functions of another column, or of the calendar."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...compiled import Flags, Floats, Ints, Longs
from ...tables.units import DAY, HOUR, SECOND
from .pooling import value_changes
from .real import Coded, RealRows

_FEWEST_TESTS = 10
"""A function is believed where chance would have broken it this many times."""
_PLAINLY_FEWER = 20
"""Or, along a number, where the child changes this many times less often than it would by chance."""
_GLANCE = 500
"""Most pairs of columns are ruled out on this many rows."""


def _day_of_month(time: Longs) -> Longs:
    dates = time.astype("datetime64[us]").astype("datetime64[D]")
    return np.asarray((dates - dates.astype("datetime64[M]")).astype(np.int64))


CALENDAR: dict[str, Callable[[Longs], np.ndarray]] = {
    "weekday": lambda time: time // DAY % 7,
    "hour of the day": lambda time: time // HOUR % 24,
    "month": lambda time: time.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64) % 12,
    "day of the month": _day_of_month,
    "hour of the week": lambda time: time // HOUR % (7 * 24),
    "date": lambda time: time // DAY,
    "hour": lambda time: time // HOUR,
    "time of day": lambda time: time % DAY / SECOND,
    "time": lambda time: time / SECOND,
}
"""What a column may be a function of, given the local time in microseconds. The coarser come first."""


class Parent:
    """A column that others are held against."""

    def __init__(self, column: Coded, real: RealRows) -> None:
        self.column, self.real = column, real

    @cached_property
    def _order(self) -> Longs:
        """The rows that have a value, by value and then by entity."""
        order = np.argsort(self.column.levels, kind="stable")
        return order[self.column.levels[order] >= 0]

    @cached_property
    def _pairs(self) -> tuple[Longs, Longs]:
        """Neighbouring rows with the same value."""
        second = np.flatnonzero(~value_changes(self.column.levels[self._order]))
        return self._order[second - 1], self._order[second]

    def _never_contradicted(self, child: Coded) -> bool:
        first, second = self._pairs
        for stride in (max(1, len(first) // _GLANCE), 1):
            if np.any(child.levels[first[::stride]] != child.levels[second[::stride]]):
                return False
        return True

    def _chance_of_change(self, child: Coded) -> float:
        """That two of these rows differ in the child."""
        shares = np.bincount(child.levels[self._order] + 1) / len(self._order)
        return float(1 - np.sum(shares**2))

    def determines(self, child: Coded, *, across_entities: bool) -> bool:
        """Whether rows with one value here always have one value there, and often enough to be no accident.

        With `across_entities`, rows of one entity are no evidence.
        """
        if not len(self._order) or not self._never_contradicted(child):
            return False
        first, second = self._pairs
        tests = np.sum(self.real.entity[first] != self.real.entity[second]) if across_entities else len(first)
        return bool(tests * self._chance_of_change(child) >= _FEWEST_TESTS)

    def steers(self, child: Coded) -> bool:
        """For a number: whether the child is a function of it, even if hardly any value occurs twice."""
        if self.column.count < 2 or not self._never_contradicted(child):
            return False
        if self.determines(child, across_entities=True):
            return True
        along = self.child_by_level(child)
        if child.numbers is not None and is_monotone(along) and len(np.unique(along)) >= 2 * _FEWEST_TESTS:
            return True
        changes = np.count_nonzero(np.diff(along))
        by_chance = len(along) * (1 - np.sum((np.bincount(along + 1) / len(along)) ** 2))
        return bool(0 < changes * _PLAINLY_FEWER < by_chance)

    def child_by_level(self, child: Coded) -> Ints:
        """(levels,): the child's level for each of the parent's."""
        mapped = np.full(self.column.count, -1, np.int32)
        mapped[self.column.levels[self._order]] = child.levels[self._order]
        return mapped


def is_monotone(levels: Ints) -> bool:
    """Whether levels, none of them null, only rise or only fall."""
    steps = np.diff(levels)
    return bool(levels.min() >= 0 and (steps.min() >= 0 or steps.max() <= 0))


def nearest(numbers: Floats, values: Floats) -> Longs:
    """The position of each value's nearest neighbour among the ascending `numbers`."""
    return np.searchsorted((numbers[1:] + numbers[:-1]) / 2, values)


def is_habit(column: Coded, is_first: Flags) -> bool:
    """Whether entities keep a number from row to row, as they keep a place, far more often than chance would."""
    compared = ~is_first & (column.levels >= 0)
    if not compared.any():
        return False
    kept = np.mean(~value_changes(column.levels)[compared])
    by_chance = np.sum((column.row_counts / column.row_counts.sum()) ** 2)
    return bool(kept - by_chance > 0.2 * (1 - by_chance))
