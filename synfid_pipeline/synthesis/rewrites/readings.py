"""What a column may be a function of: a number, a part of a time, or a figure from several rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...compiled import Floats
from ...tables.units import SECOND
from ...tables.zones import from_local
from ..rows import Rows
from .calendars import DAY_SECONDS, dates_of, month_and_day, weekday_of
from .computed import numbers_of
from .limits import Group

UNIX_TIME = "Unix time"
PREVIOUS, CHANGE, TOTAL, ROWS = "previous", "change", "total", "rows"
"""A number on the entity's row before, its change since then, its sum in the row's group, and that group's size."""


def _year(seconds: Floats) -> Floats:
    months_since_1970, _ = month_and_day(seconds)
    return 1970 + months_since_1970 // 12


def _month(seconds: Floats) -> Floats:
    months_since_1970, _ = month_and_day(seconds)
    return 1 + months_since_1970 % 12


def _day(seconds: Floats) -> Floats:
    return month_and_day(seconds)[1]


def _day_of_the_year(seconds: Floats) -> Floats:
    """From 1, for the first of January."""
    new_year = dates_of(seconds).astype("datetime64[Y]").astype("datetime64[D]").astype(np.int64)
    return np.asarray(seconds // DAY_SECONDS - new_year + 1)


def _week_of_the_year(seconds: Floats) -> Floats:
    """The week's number by ISO 8601, in which a week belongs to the year of its Thursday, the weekday 3."""
    return (_day_of_the_year(seconds + (3 - weekday_of(seconds)) * DAY_SECONDS) - 1) // 7 + 1


def _hhmm(seconds: Floats) -> Floats:
    """The time of day as one number: 1430 for half past two in the afternoon."""
    hour, minute = seconds // 3600 % 24, seconds // 60 % 60
    return hour * 100 + minute


PARTS: dict[str, Callable[[Floats], Floats]] = {
    "weekday": weekday_of,
    "weekday from Sunday": lambda seconds: (weekday_of(seconds) + 1) % 7,
    "hour": lambda seconds: seconds // 3600 % 24,
    "month": _month,
    "year": _year,
    "day": _day,
    "minute": lambda seconds: seconds // 60 % 60,
    "hour of the week": lambda seconds: weekday_of(seconds) * 24 + seconds // 3600 % 24,
    "week of the year": _week_of_the_year,
    "day of the year": _day_of_the_year,
    "YYYYMM": lambda seconds: _year(seconds) * 100 + _month(seconds),
    "date": lambda seconds: seconds // DAY_SECONDS,
    "YYYYMMDD": lambda seconds: _year(seconds) * 10_000 + _month(seconds) * 100 + _day(seconds),
    "hours": lambda seconds: seconds // 3600,
    "HHMM": _hhmm,
    "HHMMSS": lambda seconds: _hhmm(seconds) * 100 + seconds // 1 % 60,
    "time of day": lambda seconds: seconds % DAY_SECONDS,
    "time": lambda seconds: seconds,
}
"""Each from times in seconds on the local clock. The coarser come first."""


class Reading(NamedTuple):
    """The argument of a function: a column of numbers, or a part of it, such as a time's hour."""

    column: str | None
    """None is the row's time."""
    part: str | None = None
    """Of a time: a key of `PARTS`, or `UNIX_TIME`. Of any number: `PREVIOUS`, `CHANGE`, `TOTAL` or `ROWS`."""
    timezone: str = "UTC"
    group: Group = Group()

    @property
    def columns(self) -> list[str | None]:
        return [self.column, self.group.column]

    @property
    def spans_rows(self) -> bool:
        return self.part in (PREVIOUS, CHANGE, TOTAL, ROWS)

    def of(self, rows: Rows) -> Floats:
        """(rows,): the reading's value on each row, with NaN where it has none."""
        numbers = numbers_of(rows, self.column)
        if self.part in (PREVIOUS, CHANGE):
            previous = np.where(rows.is_first, np.nan, np.roll(numbers, 1))
            return previous if self.part == PREVIOUS else (numbers - previous).round(6)
        if self.part in (TOTAL, ROWS):
            codes = self.group.codes(rows)
            summands = np.nan_to_num(numbers) if self.part == TOTAL else np.ones(len(rows))
            return np.bincount(codes, summands)[codes].round(6)
        if self.part == UNIX_TIME:  # Times are held as on the local clock, and Unix time is in UTC.
            local = np.rint(np.nan_to_num(numbers) * SECOND).astype(np.int64)
            utc = from_local(local, self.timezone).values
            return np.where(np.isnan(numbers), np.nan, utc / SECOND)
        return PARTS[self.part](numbers) if self.part else numbers
