"""Finds the columns that are functions of one number, or of a part of a time. No identifier is one, or has one."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ....compiled import Floats
from ...rows import Rows
from ..limits import Group
from ..readings import CHANGE, PARTS, PREVIOUS, ROWS, TOTAL, UNIX_TIME, Reading
from . import lines, steps
from .plan import Plan, Proposal
from .values import glance_at, group_of, is_constant_in

_Fit = Callable[[Plan, str, Reading, Floats], Proposal | None]
_MOSTLY = 0.9
"""A glance lets a number through if it moves this much in one direction. Markers account for the rest."""


def find_functions(plan: Plan) -> None:
    """Claim each such column. All are first held against each reading on a few rows, at once."""
    label = plan.real.roles.get("label")
    glance = _Glance(plan, [*plan.free("number", "category"), *([label] if label in plan.real.columns else [])])
    for source in [None, *plan.columns("time")]:
        for name in plan.free("category"):
            plan.add(steps.spelling(plan, name, source))
    readings = list(_readings(plan))

    # A formula holds at hours and amounts that few real rows have, so it comes before steps and curves.
    for reading in [*readings, *_readings_of_several_rows(plan)]:
        _try(plan, lines.line, reading, glance.monotone(reading))
    for reading in readings:
        _try(plan, steps.steps, reading, glance.stepping(reading))
    for by in plan.columns("category") if plan.amount in plan.real.columns else ():
        per_value = partial(lines.line_per_value, by=by)
        _try(plan, per_value, Reading(plan.amount), glance.monotone(Reading(plan.amount), within=by))
    for reading in readings:
        _try(plan, lines.curve, reading, glance.monotone(reading))


def _try(plan: Plan, fit: _Fit, reading: Reading, names: list[str]) -> None:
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
    if group and not is_constant_in(
        plan, group, reading.of(plan.real), np.flatnonzero(~plan.real.columns[name].nulls())
    ):
        return False
    # A number for each value of a category, such as a fee, follows the category. The model keeps that.
    if reading.part is None and reading.column and plan.real.kinds[name] == "category":
        columns = plan.real.columns[name], plan.real.columns[reading.column]
        return len(columns[1].categories.levels) > int(np.count_nonzero(columns[0].categories.counts()))
    return True


class _Glance:
    """A few of the rows, on which most pairs of a column and a reading are ruled out."""

    def __init__(self, plan: Plan, names: list[str]) -> None:
        real, self._names = plan.real, np.array(names, object)
        rows = glance_at(np.ones(len(real), bool))
        self._real, self._positions = real, rows
        self._is_number = np.array([real.kinds[name] == "number" for name in names], bool)
        self._rows = Rows(
            real.time[rows], real.entity[rows], {name: one.take(rows) for name, one in real.columns.items()}
        )
        columns = [self._rows.columns[name] for name in names]
        self._codes = np.array([column.categories.codes for column in columns]).reshape(len(names), len(rows))
        self._chance_of_change = np.array(
            [1 - np.sum((np.bincount(codes + 1) / len(rows)) ** 2) for codes in self._codes]
        )
        self._numbers = np.array([_without_spikes(column.values) for column in columns]).reshape(len(names), len(rows))

    def stepping(self, reading: Reading) -> list[str]:
        """The columns that equal readings agree on, and that change less often along them than by chance."""
        readings, order = self._along(reading)
        changes = np.diff(self._codes[:, order]) != 0
        is_contradicted = changes[:, np.diff(readings) == 0].any(axis=1)
        is_steady = changes.sum(axis=1) < _MOSTLY * self._chance_of_change * len(order)
        return self._names[is_steady & ~is_contradicted].tolist()

    def monotone(self, reading: Reading, within: str | None = None) -> list[str]:
        """The numbers that mostly rise, or mostly fall, along the readings of each value of `within`."""
        readings, order = self._along(reading)
        is_asked = np.ones(max(len(order) - 1, 0), bool)
        if within:
            codes = self._rows.columns[within].categories.codes[order]
            by_code = np.argsort(codes, kind="stable")
            readings, order, is_asked = readings[by_code], order[by_code], np.diff(codes[by_code]) == 0
        moves = np.diff(self._numbers[:, order])[:, is_asked]
        rises, falls = np.sum(moves > 0, axis=1), np.sum(moves < 0, axis=1)
        return self._names[self._is_number & (np.maximum(rises, falls) > _MOSTLY * (rises + falls))].tolist()

    def _along(self, reading: Reading) -> tuple[Floats, np.ndarray]:
        """The readings that are not null, ascending, and their rows."""
        readings = reading.of(self._real)[self._positions] if reading.spans_rows else reading.of(self._rows)
        order = np.argsort(readings, kind="stable")[: np.count_nonzero(~np.isnan(readings))]
        return readings[order], order


def _without_spikes(values: Floats) -> Floats:
    """With NaN for a marker at either end, which would look like a fall and a rise wherever it stands."""
    distinct = np.unique(values[np.isfinite(values)])
    return np.where(np.isin(values, [*distinct[:1], *distinct[-1:]]), np.nan, values)
