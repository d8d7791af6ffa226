"""The moments on which a column of times may fall. All times here are seconds on the local clock, and NaN is null."""

from typing import NamedTuple

import numpy as np

from ...compiled import Floats
from ...tables.units import DAY, SECOND

DAY_SECONDS = DAY // SECOND
EVERY_DAY = (0, 1, 2, 3, 4, 5, 6)
LAST_DAY = 31
_EPOCH = np.datetime64(0, "D")
_SLACK = 4e-7
"""Half a microsecond, less a little: what floating point loses of a time."""


class Calendar(NamedTuple):
    """Numbers the allowed moments, so that three business days, or a month, are a difference of positions."""

    step: float
    """The seconds from one moment to the next on an open day. It divides a day."""
    weekdays: tuple[int, ...] = EVERY_DAY
    """The open ones. Monday is 0."""
    holidays: tuple[int, ...] = ()
    """Further closed days, counted from 1 January 1970."""
    day_of_month: int | None = None
    """If given, the only open day of each month. A month that is too short has its last."""

    def down(self, seconds: Floats) -> Floats:
        """The position of the latest allowed moment that is not after each time."""
        days, clock = np.divmod(seconds + _SLACK, DAY_SECONDS)
        open_days = self._open_days_until(days)
        is_open = self._day_of(open_days) == days
        return open_days * self._per_day + np.where(is_open, clock // self.step, self._per_day - 1)

    def up(self, seconds: Floats) -> Floats:
        """The position of the earliest allowed moment that is not before each time."""
        positions = self.down(seconds)
        return np.asarray(positions + (self.times(positions) < seconds - _SLACK))

    def times(self, positions: Floats) -> Floats:
        """The moments at these whole positions."""
        open_days, steps = np.divmod(positions, self._per_day)
        return np.asarray(self._day_of(open_days) * DAY_SECONDS + steps * self.step)

    @property
    def _per_day(self) -> int:
        return round(DAY_SECONDS / self.step)

    @property
    def _business_days(self) -> np.busdaycalendar:
        """The open weekdays and the holidays, as NumPy's functions on business days take them."""
        return np.busdaycalendar([day in self.weekdays for day in EVERY_DAY], np.array(self.holidays, "datetime64[D]"))

    def _open_days_until(self, days: Floats) -> Floats:
        """For days since 1970, the number of the latest open day that is not after each. A null stays one."""
        if self.day_of_month:
            months, _ = month_and_day(days * DAY_SECONDS)  # With one open day a month, a month's number is its day's.
            is_before_open_day = days < self._day_of(months)
            return np.asarray(months - is_before_open_day)
        if self.weekdays == EVERY_DAY and not self.holidays:
            return days
        calendar = self._business_days
        first = np.busday_offset(_EPOCH, 0, "forward", busdaycal=calendar)
        latest = np.busday_offset(dates_of(days * DAY_SECONDS), 0, "backward", busdaycal=calendar)
        return np.asarray(np.busday_count(first, latest, busdaycal=calendar) + _nulls(days))

    def _day_of(self, open_days: Floats) -> Floats:
        """The days since 1970 of the open days with these numbers: the inverse of `_open_days_until`."""
        if self.day_of_month:
            months = _whole(open_days).astype("datetime64[M]")
            first, following = (month.astype("datetime64[D]") for month in (months, months + 1))
            dates = np.minimum(first + self.day_of_month, following) - 1  # A shorter month has its last day.
        elif self.weekdays == EVERY_DAY and not self.holidays:
            return open_days
        else:
            dates = np.busday_offset(_EPOCH, _whole(open_days), "forward", busdaycal=self._business_days)
        return np.asarray(dates.astype(np.int64) + _nulls(open_days))


def dates_of(seconds: Floats) -> np.ndarray:
    """Times as NumPy dates. A null becomes 1 January 1970."""
    return _whole(seconds // DAY_SECONDS).astype("datetime64[D]")


def weekday_of(seconds: Floats) -> Floats:
    """Monday is 0."""
    return np.asarray((seconds // DAY_SECONDS + 3) % 7)  # 1970 began on a Thursday.


def month_and_day(seconds: Floats) -> tuple[Floats, Floats]:
    """Of each time: the months since January 1970, and the day of the month, from 1."""
    dates = dates_of(seconds)
    months = dates.astype("datetime64[M]")
    return months.astype(np.int64) + _nulls(seconds), (dates - months).astype(np.int64) + 1 + _nulls(seconds)


def _whole(numbers: Floats) -> np.ndarray:
    """The numbers as integers, with 0 for a null, which integers cannot hold."""
    return np.where(np.isfinite(numbers), numbers, 0).astype(np.int64)


def _nulls(numbers: Floats) -> Floats:
    """NaN where the number is, and 0 elsewhere. Adding it puts the nulls back."""
    return np.where(np.isfinite(numbers), 0, np.nan)
