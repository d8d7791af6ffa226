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
_MOST_ON_A_QUIET_DAY = NEXT_FEW - 1
"""People. If one could open a holiday, a table with rows on that day would show them."""


def calendar_of(plan: Plan, name: str, is_usual: Flags) -> Calendar:
    """The sparsest calendar that has nearly all of the column's times on these rows."""
    seconds, person = plan.real.columns[name].values[is_usual], plan.real.person[is_usual]
    step = next((step for step in _STEPS if _are_multiples(seconds % DAY_SECONDS, step)), _MICROSECOND)
    days = np.unique(seconds // DAY_SECONDS)
    commonest_day = int(np.bincount(month_and_day(seconds)[1].astype(int)).argmax())
    for day in (LAST_DAY, commonest_day) if len(days) > 1 else ():
        monthly = Calendar(DAY_SECONDS, day_of_month=day)
        if np.mean(monthly.times(monthly.down(seconds)) == seconds // DAY_SECONDS * DAY_SECONDS) >= NEARLY_ALL:
            return monthly._replace(step=step)

    weekdays = _open_weekdays(plan, name, seconds, person)
    return Calendar(step, weekdays, _holidays(seconds, person, weekdays) if weekdays != EVERY_DAY else ())


def _are_multiples(seconds: Floats, step: float) -> bool:
    return bool(np.mean(np.abs(seconds - np.rint(seconds / step) * step) < _MICROSECOND / 2) >= NEARLY_ALL)


def _open_weekdays(plan: Plan, name: str, seconds: Floats, person: np.ndarray) -> tuple[int, ...]:
    """A weekday is closed if too few people have it, where many have another. So a rare break is not lost."""
    people = holders(weekday_of(seconds).astype(np.int32), person, len(EVERY_DAY))
    is_open = plan.real.noise.are_enough(people, "rewrites", name, "weekdays") | (people > people.max() / _BUSY_DAY)
    for fact in plan.facts(BusinessDays):
        if fact.column == name and fact.case is None:
            return fact.weekdays
    is_evident = people.max() >= _BUSY_DAY and np.ptp(seconds) >= 14 * DAY_SECONDS
    return tuple(np.flatnonzero(is_open).tolist()) if is_evident else EVERY_DAY


def _holidays(seconds: Floats, person: np.ndarray, weekdays: tuple[int, ...]) -> tuple[int, ...]:
    """The days, counted from 1970, of short closures: one of the open `weekdays` is quiet between two busy ones."""
    calendar = Calendar(DAY_SECONDS, weekdays)
    positions, codes = np.unique(calendar.down(seconds), return_inverse=True)
    people = holders(codes.astype(np.int32), person, len(positions))
    positions, is_busy = positions[people > _MOST_ON_A_QUIET_DAY], people[people > _MOST_ON_A_QUIET_DAY] >= _BUSY_DAY
    longest = 4  # Open days in a row, as around Christmas.
    is_gap = is_busy[:-1] & is_busy[1:] & (np.diff(positions) > 1) & (np.diff(positions) <= longest + 1)
    closed = [day for gap in np.flatnonzero(is_gap) for day in range(int(positions[gap]) + 1, int(positions[gap + 1]))]
    return tuple((calendar.times(np.array(closed, float)) // DAY_SECONDS).astype(int).tolist())
