"""Finds the calendar of a column of times."""

import numpy as np

from ....compiled import Flags, Floats
from ....schema.holders import FEWEST_PEOPLE, NEXT_FEW, holders
from ....schema.invariants.facts import BusinessDays
from ..calendars import DAY_SECONDS, EVERY_DAY, LAST_DAY, Calendar, month_and_day, weekday_of
from .cases import NEARLY_ALL
from .plan import Plan

_STEPS = (DAY_SECONDS, 3600, 1800, 900, 300, 60, 1, 0.001)
_MICROSECOND = 1e-6
_BUSY_DAY = 2 * FEWEST_PEOPLE
"""A quiet day is a holiday if the open days on both sides have this many people. Chance hardly ever does that."""
_LONGEST_CLOSURE = 4
"""Open weekdays in a row, as around Christmas."""
_MOST_ON_A_QUIET_DAY = NEXT_FEW - 1
"""People. If one could open a holiday, a table with rows on that day would show them."""


def calendar_of(plan: Plan, name: str, is_usual: Flags) -> Calendar:
    """The sparsest calendar that has nearly all of the column's times on the rows that are `is_usual`, (rows,)."""
    seconds, person = plan.real.columns[name].values[is_usual], plan.real.person[is_usual]
    step = next((step for step in _STEPS if _are_multiples(seconds % DAY_SECONDS, step)), _MICROSECOND)
    if day_of_month := _only_day_of_month(seconds):
        return Calendar(step, day_of_month=day_of_month)
    weekdays = _open_weekdays(plan, name, seconds, person)
    holidays = () if weekdays == EVERY_DAY else _holidays(seconds, person, weekdays)
    return Calendar(step, weekdays, holidays)


def _only_day_of_month(seconds: Floats) -> int | None:
    """The day of the month on which nearly all of these times fall, as statements' dates do, or None."""
    midnights = seconds // DAY_SECONDS * DAY_SECONDS
    if len(np.unique(midnights)) < 2:
        return None
    _, days = month_and_day(seconds)
    commonest_day = int(np.bincount(days.astype(int)).argmax())
    for day in (LAST_DAY, commonest_day):
        monthly = Calendar(DAY_SECONDS, day_of_month=day)
        if np.mean(monthly.times(monthly.down(seconds)) == midnights) >= NEARLY_ALL:
            return day
    return None


def _are_multiples(seconds: Floats, step: float) -> bool:
    """Whether nearly all of these times are multiples of the step, to the microsecond."""
    off_step = np.abs(seconds - np.rint(seconds / step) * step)
    return bool(np.mean(off_step < _MICROSECOND / 2) >= NEARLY_ALL)


def _open_weekdays(plan: Plan, name: str, seconds: Floats, person: np.ndarray) -> tuple[int, ...]:
    """The weekdays on which a column of times may fall, with 0 for Monday. `seconds` and `person` are per row."""
    for fact in plan.facts(BusinessDays):
        if fact.column == name and fact.case is None:
            return fact.weekdays
    people = holders(weekday_of(seconds).astype(np.int32), person, len(EVERY_DAY))
    if people.max() < _BUSY_DAY or np.ptp(seconds) < 14 * DAY_SECONDS:
        return EVERY_DAY  # Too few people, or under two weeks, show no closed day.
    # A weekday is closed only if too few people have it, and far fewer than have the busiest.
    is_open = plan.real.noise.are_enough(people, "rewrites", name, "weekdays") | (people > people.max() / _BUSY_DAY)
    return tuple(np.flatnonzero(is_open).tolist())


def _holidays(seconds: Floats, person: np.ndarray, weekdays: tuple[int, ...]) -> tuple[int, ...]:
    """The days, counted from 1970, of short closures: some of the open `weekdays` are quiet between two busy ones."""
    # Days are numbered by their position among the open weekdays, so that a Monday follows a Friday.
    calendar = Calendar(DAY_SECONDS, weekdays)
    days, day_of_row = np.unique(calendar.down(seconds), return_inverse=True)
    people = holders(day_of_row.astype(np.int32), person, len(days))
    is_active = people > _MOST_ON_A_QUIET_DAY
    active_days, is_busy = days[is_active], people[is_active] >= _BUSY_DAY

    # One entry for each active day with the next.
    quiet_between = np.diff(active_days) - 1
    is_closure = is_busy[:-1] & is_busy[1:] & (quiet_between > 0) & (quiet_between <= _LONGEST_CLOSURE)
    closed: list[int] = []
    for before, after in zip(active_days[:-1][is_closure], active_days[1:][is_closure], strict=True):
        closed += range(int(before) + 1, int(after))
    days_since_1970 = calendar.times(np.array(closed, float)) // DAY_SECONDS
    return tuple(days_since_1970.astype(int).tolist())
