"""Finds the columns that are functions of one number, or of a part of a time. No identifier is one, or has one.

A `Reading` is such a function's argument: the amount, say, or the hour of the row's time.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ....compiled import Floats
from ...rows import Rows
from ..limits import Group
from ..readings import CHANGE, PARTS, PREVIOUS, ROWS, TOTAL, UNIX_TIME, Reading
from . import lines, steps
from .plan import Plan, Proposal
from .values import chance_of_change, group_of, is_constant_in, sample_rows

_Fit = Callable[[Plan, str, Reading, Floats], Proposal | None]
_MOSTLY = 0.9
"""The prefilter lets a number through if it moves this much in one direction. Markers account for the rest."""


def find_functions(plan: Plan) -> None:
    """Claim each column that spells a date, or is a line, a step function or a monotone curve of some reading."""
    candidates = plan.free("number", "category")
    if (label := plan.real.roles.get("label")) in plan.real.columns:
        candidates.append(label)
    prefilter = _Prefilter(plan, candidates)

    for source in [None, *plan.columns("time")]:
        for name in plan.free("category"):
            plan.add(steps.spelling(plan, name, source))

    readings = list(_readings(plan))
    # A formula holds at hours and amounts that few real rows have, so it comes before steps and curves.
    for reading in [*readings, *_readings_of_several_rows(plan)]:
        _try(plan, lines.line, reading, prefilter.monotone(reading))
    for reading in readings:
        _try(plan, steps.steps, reading, prefilter.stepping(reading))
    if plan.amount in plan.real.columns:
        # Such as an exchange rate for each currency.
        amount = Reading(plan.amount)
        for category in plan.columns("category"):
            per_value = partial(lines.line_per_value, by=category)
            _try(plan, per_value, amount, prefilter.monotone(amount, within=category))
    for reading in readings:
        _try(plan, lines.curve, reading, prefilter.monotone(reading))


def _try(plan: Plan, fit: _Fit, reading: Reading, names: list[str]) -> None:
    """Fit each of the named columns as a function of the reading, and add those that fit to the plan."""
    for name in names:
        if _may_follow(plan, name, reading):
            plan.add(fit(plan, name, reading, reading.of(plan.real)))


def _readings_of_several_rows(plan: Plan) -> Iterator[Reading]:
    """What tables with features for a model often hold: the time since the last row, an order's total."""
    amounts = [plan.amount] if plan.amount in plan.real.columns else []
    yield Reading(None, CHANGE)
    yield from (Reading(amount, part) for amount in amounts for part in (PREVIOUS, CHANGE))
    for group in [Group(), *map(Group, plan.columns("identifier"))]:
        yield Reading(None, ROWS, group=group)
        yield from (Reading(amount, TOTAL, group=group) for amount in amounts)


def _readings(plan: Plan) -> Iterator[Reading]:
    """The parts of each time, the amount, and the other numbers from the finest."""
    for source in [None, *plan.columns("time")]:
        yield from (Reading(source, part) for part in PARTS)
        if plan.real.timezone != "UTC":
            yield Reading(source, UNIX_TIME, plan.real.timezone)
    distinct = {name: len(plan.real.columns[name].categories.levels) for name in plan.columns("number")}
    yield from map(Reading, sorted(distinct, key=lambda name: (name != plan.amount, -distinct[name])))


def _may_follow(plan: Plan, name: str, reading: Reading) -> bool:
    """Whether the column `name` may be computed from the reading, without losing a link that the model would keep."""
    if name == plan.real.roles.get("label"):  # It is never computed, but a number can be kept within its classes.
        return reading.part is None and reading.column in plan.columns("number")
    if not plan.can_make(name, reading.columns):
        return False
    # What belongs to an entity or a merchant stays theirs only if the reading does too.
    group = group_of(plan, name, by=("identifier",))
    column = plan.real.columns[name]
    if group and not is_constant_in(plan, group, reading.of(plan.real), np.flatnonzero(~column.nulls())):
        return False
    # A number for each value of a category, such as a fee, follows the category. The model keeps that.
    if reading.part is None and reading.column and plan.real.kinds[name] == "category":
        distinct_numbers = len(plan.real.columns[reading.column].categories.levels)
        return distinct_numbers > int(np.count_nonzero(column.categories.counts()))
    return True


class _Prefilter:
    """Rules out most pairs of a column and a reading on a sample of the rows, for all columns at once."""

    def __init__(self, plan: Plan, names: list[str]) -> None:
        """Take a sample of the rows, with the named columns both as codes and as numbers."""
        real = self._real = plan.real
        sample = self._positions = sample_rows(np.ones(len(real), bool))
        sampled = {name: column.take(sample) for name, column in real.columns.items()}
        self._sample = Rows(real.time[sample], real.entity[sample], sampled)

        # Both are (columns, sampled rows).
        shape = len(names), len(sample)
        self._codes = np.array([sampled[name].categories.codes for name in names]).reshape(shape)
        self._numbers = np.array([_without_extremes(sampled[name].values) for name in names]).reshape(shape)
        # These are (columns,).
        self._names = np.array(names, object)
        self._is_number = np.array([real.kinds[name] == "number" for name in names], bool)
        self._chance_of_change = np.array([chance_of_change(codes) for codes in self._codes])

    def stepping(self, reading: Reading) -> list[str]:
        """The columns that may be step functions of the reading.

        Rows with equal readings agree on such a column, and along the readings it changes less often than by chance.
        """
        readings, order = self._sorted_by(reading)
        changes = np.diff(self._codes[:, order]) != 0  # (columns, pairs of neighbouring rows)
        is_contradicted = changes[:, np.diff(readings) == 0].any(axis=1)
        is_steady = changes.sum(axis=1) < _MOSTLY * self._chance_of_change * len(order)
        return self._names[is_steady & ~is_contradicted].tolist()

    def monotone(self, reading: Reading, within: str | None = None) -> list[str]:
        """The numbers that mostly rise, or mostly fall, with the reading, within each value of the column `within`."""
        _, order = self._sorted_by(reading)
        is_compared = np.ones(max(len(order) - 1, 0), bool)  # (pairs of neighbouring rows,)
        if within:
            codes = self._sample.columns[within].categories.codes
            order = order[np.argsort(codes[order], kind="stable")]
            is_compared = np.diff(codes[order]) == 0
        moves = np.diff(self._numbers[:, order])[:, is_compared]  # (columns, pairs)
        rises, falls = np.sum(moves > 0, axis=1), np.sum(moves < 0, axis=1)
        is_monotone = np.maximum(rises, falls) > _MOSTLY * (rises + falls)
        return self._names[self._is_number & is_monotone].tolist()

    def _sorted_by(self, reading: Reading) -> tuple[Floats, np.ndarray]:
        """The sample's readings that are not null, ascending, and their positions in the sample."""
        # A reading such as the previous amount needs rows that the sample lacks.
        readings = reading.of(self._real)[self._positions] if reading.spans_rows else reading.of(self._sample)
        known = np.count_nonzero(~np.isnan(readings))
        order = np.argsort(readings, kind="stable")[:known]  # NaN sorts last.
        return readings[order], order


def _without_extremes(values: Floats) -> Floats:
    """The values with NaN for the least and the greatest. A marker there would look like a fall and a rise."""
    distinct = np.unique(values[np.isfinite(values)])
    return np.where(np.isin(values, [*distinct[:1], *distinct[-1:]]), np.nan, values)
