"""Finds the numbers that measure time."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from ....compiled import Floats
from ..ages import AT_FIRST_ROW, Age, Counting, Span, elapsed_since_first_row
from ..calendars import DAY_SECONDS
from ..computed import numbers_of
from ..rounding import Rounding
from .cases import NEARLY_ALL, Cases, cases_beside
from .plan import Plan, Proposal, StandIn
from .values import glance_at, special_rows

_MONTH, _YEAR = 30.4375 * DAY_SECONDS, 365.25 * DAY_SECONDS
_UNITS = np.array([0.001, 1, 60, 3600, DAY_SECONDS, 7 * DAY_SECONDS, _MONTH, _YEAR])
"""In seconds."""
_BY_LENGTH: tuple[Counting, ...] = ("down", "nearest", "up", "midnights")
_ON_THE_CALENDAR: dict[float, list[tuple[float, Counting]]] = {
    _YEAR: [(_YEAR, "anniversaries"), (365 * DAY_SECONDS, "down"), (365 * DAY_SECONDS, "midnights")],
    _MONTH: [(_MONTH, "months"), (30 * DAY_SECONDS, "down"), (30 * DAY_SECONDS, "midnights")],
}
_NEAR_UNIT = 0.3
"""A measured unit is a usual one if their logarithms differ by less."""


def find_spans(plan: Plan) -> None:
    """Claim each number that is the span between two times."""
    for name, usual in _free_numbers(plan) if plan.columns("time") else ():
        plan.add(_span(plan, name, usual))


def find_ages(plan: Plan) -> None:
    """Claim each number that keeps step with the clock."""
    for name, usual in _free_numbers(plan):
        plan.add(_age(plan, name, usual))


def _free_numbers(plan: Plan) -> Iterator[tuple[str, Floats]]:
    """Each with (rows,) its usual values, which are NaN for a marker."""
    for name in plan.free("number"):
        usual = np.where(special_rows(plan, name), np.nan, plan.real.columns[name].values)
        if plan.has_enough_people(np.isfinite(usual), name):
            yield name, usual


def _span(plan: Plan, name: str, usual: Floats) -> Proposal | None:
    """Propose the column as the time between two others, such as an age from a date of birth, if any pair fits.

    Args:
        usual: (row,), its values, with NaN for nulls and special ones.
    """
    rounding = Rounding.of(usual)
    tolerance = rounding.spacing / 2 + 1e-6
    glance = glance_at(np.isfinite(usual))
    if np.ptp(usual[glance]) == 0:
        return None
    for start, end in permutations([None, *plan.columns("time")], 2):
        starts, ends = numbers_of(plan.real, start), numbers_of(plan.real, end)
        spans = [
            Span(column=name, start=start, end=end, unit=unit, counting=counting, rounding=rounding)
            for unit, counting in _ways_of_counting(ends[glance] - starts[glance], usual[glance])
        ]
        hits = [
            np.mean(np.abs(span.between(starts[glance], ends[glance]) - usual[glance]) < tolerance) for span in spans
        ]
        if max(hits, default=0) < 0.5 or not plan.can_make(name, [start, end]):
            continue
        # Ways of counting differ on few rows, so all rows decide between the best.
        likeliest = [span for span, share in zip(spans, hits, strict=True) if share >= NEARLY_ALL * max(hits)]
        span = max(likeliest, key=lambda span: np.sum(np.abs(span.between(starts, ends) - usual) < tolerance))
        if cases := cases_beside(plan, name, span.between(starts, ends), tolerance):
            return cases.proposal(span, [start, end])
    return None


def _ways_of_counting(seconds: Floats, values: Floats) -> Iterator[tuple[float, Counting]]:
    """The units and countings by which these spans might give these values."""
    is_telling = np.isfinite(seconds) & (values != 0)
    if not is_telling.any():
        return
    # Rounding can halve or double a small count, so the two nearest units are both tried.
    ratio = np.median(seconds[is_telling] / values[is_telling])
    for unit in _UNITS[np.argsort(np.abs(np.log(_UNITS / ratio)))[:2]].tolist() if ratio > 0 else []:
        yield from _ON_THE_CALENDAR.get(unit, [])
        yield from ((unit, counting) for counting in _BY_LENGTH)


def _age(plan: Plan, name: str, usual: Floats) -> Proposal | None:
    """Propose the column as a value that grows with time, such as an account's age, if nearly all rows keep step.

    The model then draws only the value at each entity's first row. `usual` is (row,), without the special values.
    """
    real, rounding = plan.real, Rounding.of(usual)
    unit = _unit_of_growth(plan, name, usual)
    if unit is None:
        return None
    for at_midnight, tolerance in ((True, 1e-6), (False, 1.1 * max(rounding.spacing, 0.01))):
        growth = elapsed_since_first_row(real, at_midnight=at_midnight) / unit
        # Each row says what the value was at first, but for what rounding took off. The highest is the nearest.
        at_first = np.fmax.reduceat(usual - growth, real.starts[:-1])[real.entity]
        keeps_step = at_first - (usual - growth) <= tolerance
        if keeps_step[np.isfinite(usual) & ~real.is_first].mean() >= NEARLY_ALL:
            break
    else:
        return None

    values = real.columns[name].values
    is_special = np.isfinite(values) & np.isnan(usual)
    cases = Cases.of(plan, name, special=is_special, null=np.isnan(values) & np.isfinite(at_first))
    age = Age(column=name, unit=unit, rounding=rounding, at_midnight=at_midnight)
    return cases.proposal(age, [], {AT_FIRST_ROW: StandIn.of_numbers(rounding.down(at_first))})


def _unit_of_growth(plan: Plan, name: str, usual: Floats) -> float | None:
    """The usual unit of time in which the number changes by one, if it changes for enough people."""
    rows = np.flatnonzero(np.isfinite(usual))
    follows = plan.real.entity[rows[1:]] == plan.real.entity[rows[:-1]]
    earlier, later = rows[:-1][follows], rows[1:][follows]
    growth = usual[later] - usual[earlier]
    has_changed = np.zeros(len(usual), bool)
    has_changed[later[growth != 0]] = True
    seconds = numbers_of(plan.real, None)
    elapsed = np.sum(seconds[later] - seconds[earlier])
    if not plan.has_enough_people(has_changed, name, "changes") or growth.sum() == 0 or elapsed == 0:
        return None
    misfit = np.abs(np.log(_UNITS * abs(growth.sum()) / elapsed))
    return float(np.sign(growth.sum()) * _UNITS[np.argmin(misfit)]) if misfit.min() < _NEAR_UNIT else None
