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
from .values import sample_rows, special_rows, successive_rows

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
    """Each unclaimed number that enough people have: its name, and (rows,) its values with NaN for markers."""
    for name in plan.free("number"):
        usual = np.where(special_rows(plan, name), np.nan, plan.real.columns[name].values)
        if plan.has_enough_people(np.isfinite(usual), name):
            yield name, usual


def _span(plan: Plan, name: str, usual: Floats) -> Proposal | None:
    """Propose the column as the time between two others, such as an age from a date of birth, if any pair fits.

    Args:
        usual: (rows,), its values, with NaN for nulls and special ones.
    """
    rounding = Rounding.of(usual)
    tolerance = rounding.spacing / 2 + 1e-6
    sample = sample_rows(np.isfinite(usual))
    if np.ptp(usual[sample]) == 0:
        return None

    def agrees(span: Span, starts: Floats, ends: Floats, values: Floats) -> np.ndarray:
        return np.abs(span.between(starts, ends) - values) < tolerance

    # None is the row's own time.
    for start, end in permutations([None, *plan.columns("time")], 2):
        starts, ends = numbers_of(plan.real, start), numbers_of(plan.real, end)
        spans = [
            Span(column=name, start=start, end=end, unit=unit, counting=counting, rounding=rounding)
            for unit, counting in _ways_of_counting(ends[sample] - starts[sample], usual[sample])
        ]
        hit_rates = [agrees(span, starts[sample], ends[sample], usual[sample]).mean() for span in spans]
        if max(hit_rates, default=0) < 0.5 or not plan.can_make(name, [start, end]):
            continue
        # Ways of counting differ on few rows, so all rows decide between the best.
        likeliest = [span for span, rate in zip(spans, hit_rates, strict=True) if rate >= NEARLY_ALL * max(hit_rates)]
        span = max(likeliest, key=lambda span: agrees(span, starts, ends, usual).sum())
        if cases := cases_beside(plan, name, span.between(starts, ends), tolerance):
            return cases.proposal(span, [start, end])
    return None


def _ways_of_counting(seconds: Floats, values: Floats) -> Iterator[tuple[float, Counting]]:
    """Each unit, in seconds, and way of rounding that might turn spans of these `seconds` into these `values`."""
    is_telling = np.isfinite(seconds) & (values != 0)
    if not is_telling.any():
        return
    measured_unit = np.median(seconds[is_telling] / values[is_telling])
    if measured_unit > 0:
        # Rounding can halve or double a small count, so the two nearest units are both tried.
        nearest_first = np.argsort(np.abs(np.log(_UNITS / measured_unit)))
        for unit in _UNITS[nearest_first[:2]].tolist():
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
    # A value that changes with the date keeps step exactly. One that changes at a moment of the entity's own, as an
    # age does on a birthday, may lag by a little over one step of its rounding.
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
    """The seconds in which a number grows by one, if that is one of `_UNITS`. They are negative for a countdown.

    Args:
        usual: (rows,), the column's values, with NaN for nulls and special ones.

    Returns:
        None also if the number changes for too few people.
    """
    earlier, later = successive_rows(plan, np.isfinite(usual))
    growth = usual[later] - usual[earlier]
    seconds = numbers_of(plan.real, None)
    total_growth, total_seconds = growth.sum(), np.sum(seconds[later] - seconds[earlier])
    if not plan.has_enough_people(later[growth != 0], name, "changes") or total_growth == 0 or total_seconds == 0:
        return None

    # How far each unit is from the measured one, as the logarithm of their ratio.
    misfit = np.abs(np.log(_UNITS * abs(total_growth) / total_seconds))
    if misfit.min() < _NEAR_UNIT:
        return float(np.sign(total_growth) * _UNITS[np.argmin(misfit)])
    return None
