"""Finds what a category's value says of a number or a time: its grid, its range and its days of the week."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from ...compiled import Flags, Floats, Longs
from ...engine.calendar import PERIODS, clock_for, weekday
from ...tables.units import LATEST, SECOND
from .chance import CLEAR_CHANCE, LEAST_CHANCE, MOST_BROKEN, is_beyond_chance
from .crosstab import Cells, restrictions
from .facts import BusinessDays, Case, Grid, Range
from .survey import Coded, Survey

_Fact = TypeVar("_Fact", Grid, Range, BusinessDays)

_STEPS = np.array([1000, 500, 100, 50, 20, 10, 5, 1, 0.5, 0.25, 0.1, 0.05, 0.01])
"""Notes and coins, the coarsest first."""
_ROUND_SIZES = np.array([float(f"{digit}e{power}") for power in range(-3, 16) for digit in (1, 2, 5)])
_ENDS = np.concatenate([-_ROUND_SIZES[::-1], [0.0], _ROUND_SIZES])
"""A range ends at one of these. Each is at least twice the one before, so one step outward is a wide margin."""
_ZERO = len(_ROUND_SIZES)
_MOST_IN_MARGIN, _MOST_JUST_BEYOND = 0.02, 0.001
"""The share of a value's rows that may lie in its range's margin, and in the next step out if those are most of the
rows that break it. More is a tail that goes on, whereas slips land anywhere."""
_FEWEST_ON_A_GRID = 4
"""Distinct numbers. A fixed price of 7.50 is no grid of 0.50."""
_KEPT_CHANCE = 0.8
"""A range's end moves outward for as long as chance would still break it this share as often."""
_WEEKDAYS = 7
_WORKING_WEEKS = np.array([[1, 1, 1, 1, 1, 0, 0], [1, 1, 1, 1, 0, 0, 1], [1, 1, 1, 1, 1, 1, 0]], bool)
"""(weeks, weekdays): Monday to Friday, Sunday to Thursday, and Monday to Saturday."""


def find_grids(survey: Survey, skipped: Collection[str]) -> Iterator[Grid]:
    """The steps that a number keeps to where a category has some values, as amounts in yen are whole.

    A grid that all of a column's rows keep is its form, and no invariant.
    """
    for name in survey.quantities:
        if name in skipped:
            continue
        outcome, is_multiple = _multiples(name, survey.values(name))
        found = []
        for given in survey.categories.values():
            for values, allowed in restrictions(survey, given, outcome, partial(_first_that_holds, is_multiple)):
                is_allowed_step = (is_multiple == allowed).all(axis=1)  # `allowed` is one row of `is_multiple`.
                step = _STEPS[is_allowed_step.argmax()]
                distinct = [len(np.unique(survey.values(name)[given.codes == value])) for value in values]
                varied = values[np.array(distinct) >= _FEWEST_ON_A_GRID]
                if len(varied):
                    found.append(Grid(column=name, step=step, case=given.case(varied)))
        yield from _without_repeats(survey, found, lambda tight, loose: round(tight.step / loose.step, 9) % 1 == 0)


def _multiples(name: str, values: Floats) -> tuple[Coded, Flags]:
    """Code each number by which of `_STEPS` it is a multiple of. Nulls and 0 are left out.

    Returns:
        The coded column, and (steps, codes) whether the numbers with that code are multiples of that step.
    """
    is_asked = np.isfinite(values) & (values != 0)
    bits = np.zeros(len(values), np.int32)  # A bit for each step.
    for position, step in enumerate(_STEPS):
        quotients = values / step
        is_whole = np.abs(quotients - np.rint(quotients)) <= 1e-12 * np.abs(quotients)
        bits |= is_whole.astype(np.int32) << position

    patterns = np.flatnonzero(np.bincount(bits[is_asked]))  # Each pattern of bits that occurs gets a code.
    codes = np.where(is_asked, np.searchsorted(patterns, bits), len(patterns))
    is_multiple = (patterns >> np.arange(len(_STEPS))[:, None]) & 1 == 1
    return Coded(name, codes.astype(np.int32), len(patterns)), is_multiple


def _first_that_holds(options: Flags, cells: Cells) -> Flags:
    """Proposes for each value the first of the (options, outcomes) that nearly all of its rows keep, if any."""
    breaking_rows = cells.rows @ ~options.T  # (values, options)
    holds = breaking_rows <= MOST_BROKEN * cells.rows.sum(axis=1, keepdims=True)
    claims_nothing = ~holds.any(axis=1, keepdims=True)  # Such a value allows every outcome.
    return np.asarray(options[holds.argmax(axis=1)] | claims_nothing)


def find_ranges(survey: Survey, skipped: Collection[str]) -> Iterator[Range]:
    """The range that a number keeps to where a category has some values, such as a fee's size or a refund's sign."""
    for name in survey.quantities:
        if name in skipped:
            continue
        # A lower end is sought as the upper end of the column's negative.
        above, below = (_UpperEnds(survey, name, sign * survey.values(name)) for sign in (1, -1))
        found = []
        for given in survey.categories.values():
            highs = above.by_value(given)
            lows = {value: 0.0 - end for value, end in below.by_value(given).items()}  # Unlike -end, never -0.0.
            # Values with the same range share one fact.
            alike: dict[tuple[float | None, float | None], list[int]] = {}
            for value in sorted(highs | lows):
                alike.setdefault((lows.get(value), highs.get(value)), []).append(value)
            for (low, high), values in alike.items():
                found.append(Range(column=name, low=low, high=high, case=given.case(np.array(values))))
        yield from _without_repeats(survey, found, _lies_within)


class _UpperEnds:
    """Finds round numbers that a column stays under. A number's outcome is the first of `_ENDS` not below it."""

    def __init__(self, survey: Survey, name: str, values: Floats) -> None:
        """Code each of the column's (rows,) `values` by the first round end not below it. Nulls are left out."""
        is_asked = ~np.isnan(values)
        end = np.minimum(np.searchsorted(_ENDS, values), len(_ENDS) - 1)
        # The outcomes are counted from the first end that any row has.
        self._survey, self._first = survey, end[is_asked].min()
        size = int(end[is_asked].max() - self._first + 1)
        self._outcome = Coded(name, np.where(is_asked, end - self._first, size).astype(np.int32), size)

    def by_value(self, given: Coded) -> dict[int, float]:
        """The end for each code of the category that has one."""
        found = restrictions(self._survey, given, self._outcome, self._propose)
        ends: dict[int, float] = {}
        for values, allowed in found:
            last_allowed = allowed.sum() - 1  # They run from the first outcome on.
            ends |= dict.fromkeys(values.tolist(), _ENDS[self._first + last_allowed])
        return ends

    def _propose(self, cells: Cells) -> Flags:
        """(values, outcomes): for each value the outcomes up to its end, or all if it has no clear end.

        Outcomes ascend, and `zero` is that of the number 0. The end lies beyond a *margin*, which is the step after
        the highest usual outcome, `top`.
        """
        outcomes, zero = np.arange(self._outcome.size), _ZERO - self._first
        chance_above = np.append(1 - np.cumsum(cells.shares), 0.0)  # For each outcome, the share of all rows above it.
        top: Longs = np.where(cells.usual, outcomes, -1).max(axis=1)  # (values,), as are all that follow.
        end = self._ends(top, chance_above)

        def rows_where(is_counted: Flags) -> Longs:
            return np.asarray((cells.rows * is_counted).sum(axis=1))

        totals, in_margin = cells.rows.sum(axis=1), rows_where(outcomes > top[:, None])
        beyond, just_beyond = rows_where(outcomes > end[:, None]), rows_where(outcomes == end[:, None] + 1)
        # Slips land anywhere. If most rows beyond the end are just beyond it, they are a tail that goes on.
        tail_goes_on = just_beyond > np.maximum(_MOST_JUST_BEYOND * totals, beyond / 2 + 1)
        has_margin = ((in_margin <= _MOST_IN_MARGIN * totals) & ~tail_goes_on) | (end == zero)
        chance_would_break_it = chance_above[end] >= np.where(end == zero, LEAST_CHANCE, CLEAR_CHANCE)
        has_end = (top >= 0) & chance_would_break_it & has_margin
        return np.asarray((outcomes <= end[:, None]) | ~has_end[:, None])

    def _ends(self, top: Longs, chance_above: Floats) -> Longs:
        """(values,): the outcome at which each one's range would end. The arguments are as in `_propose`."""
        zero = _ZERO - self._first
        # Past the margin, go on outward while chance would still break the range nearly as often.
        margin = np.where(top == zero, top, top + 1)
        end = np.count_nonzero(chance_above[:-1] >= _KEPT_CHANCE * chance_above[margin, None], axis=1) - 1

        # A value that is never above 0 stops there at the latest. If its own end would say little, 0 gives its sign.
        is_negative = top <= zero
        end = np.where(is_negative, np.minimum(end, zero), end)
        if 0 <= zero < self._outcome.size:
            end = np.where(is_negative & (chance_above[end] < CLEAR_CHANCE), zero, end)
        return end


def _lies_within(tight: Range, loose: Range) -> bool:
    """Whether the range `tight` lies within `loose`. An end of None is open."""
    low_holds = loose.low is None or (tight.low is not None and tight.low >= loose.low)
    return low_holds and (loose.high is None or (tight.high is not None and tight.high <= loose.high))


def find_business_days(survey: Survey, skipped: Collection[str]) -> Iterator[BusinessDays]:
    """Times that keep to a working week: on all rows, or else on those of some values of a category."""
    for name in survey.named("time"):
        if name in skipped or (name == survey.time_name and not survey.real.schema.dated):
            continue
        # Each row's weekday and date on the local clock. Nulls, and times too far off to hold, are left out.
        is_asked = np.abs(survey.values(name)) < LATEST / SECOND
        time = np.rint(survey.values(name)[is_asked] * SECOND).astype(np.int64)
        clock = clock_for(time, survey.real.schema.timezone).local(time)
        codes = np.full(len(survey), _WEEKDAYS, np.int32)
        codes[is_asked] = weekday(clock)
        dates = np.zeros(len(survey), np.int64)
        dates[is_asked] = PERIODS["day"](clock)

        whole = _working_week(survey, is_asked, codes, dates)
        if whole:
            yield BusinessDays(column=name, weekdays=whole)
            continue
        found = []
        for given in survey.categories.values():
            if given.column in skipped:
                continue
            weekdays = Coded(name, codes, _WEEKDAYS)
            for values, _ in restrictions(survey, given, weekdays, partial(_first_that_holds, _WORKING_WEEKS)):
                week = _working_week(survey, is_asked & np.isin(given.codes, values), codes, dates)
                if week:
                    found.append(BusinessDays(column=name, weekdays=week, case=given.case(values)))
        yield from _without_repeats(survey, found, lambda tight, loose: set(tight.weekdays) <= set(loose.weekdays))


def _working_week(survey: Survey, asked: Flags, weekdays: np.ndarray, dates: Longs) -> tuple[int, ...]:
    """The working week that the `asked` rows keep, or (). They need many dates, as any few may all be weekdays."""
    days = weekdays[asked]
    for week in _WORKING_WEEKS:
        chance = 1 - week.mean()  # That a day at random is outside it.
        if survey.shows(asked, ~week[days], np.full(len(days), chance)):
            has_many_dates = is_beyond_chance(len(np.unique(dates[asked])), 0, chance, needed=survey.needed)
            return tuple(np.flatnonzero(week).tolist()) if has_many_dates else ()
    return ()


def _without_repeats(survey: Survey, facts: list[_Fact], implies: Callable[[_Fact, _Fact], bool]) -> list[_Fact]:
    """Of one column's facts, the widest first, those that say of some rows what no earlier one `implies`."""

    def rows_of(case: Case | None) -> Flags:
        return survey.rows_of(case) if case else np.ones(len(survey), bool)

    kept: dict[_Fact, Flags] = {}
    for fact in sorted(facts, key=lambda fact: -rows_of(fact.case).sum()):
        rows = rows_of(fact.case)
        new = rows.copy()
        for earlier, earlier_rows in kept.items():
            if implies(earlier, fact):
                new &= ~earlier_rows
        if new.sum() > MOST_BROKEN * rows.sum():
            kept[fact] = rows
    return list(kept)
