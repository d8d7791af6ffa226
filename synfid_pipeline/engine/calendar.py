"""Wall-clock time in a zone, and the hours, days, weeks and months that it falls in."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from ..compiled import Longs, at, kernel
from ..tables.events import Events
from ..tables.times import DAY, HOUR, LATEST, SECOND, YEAR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DATED = (-1968 * YEAR // SECOND, 8033 * YEAR // SECOND)
"""The seconds that Python can hold as dates. Beyond them the nearest offset holds."""


class Clock(NamedTuple):
    changes: Longs
    """The times from which each offset holds, and one past the last."""
    offsets: Longs

    @property
    def repeats_a_date(self) -> bool:
        """Whether the clocks ever go back across midnight."""
        when = self.changes[1:-1]
        return bool(np.any((when - 1 + self.offsets[:-1]) // DAY > (when + self.offsets[1:]) // DAY))

    def local(self, time: Longs) -> Longs:
        return _shifted(np.ascontiguousarray(time), self.changes, self.offsets) if self.offsets.any() else time


def clock_for(time: Longs, timezone: str) -> Clock:
    """A zone's offsets from UTC in the years of these times."""
    if timezone == "UTC" or not len(time):
        return Clock(np.array([-2 * LATEST, 2 * LATEST]), np.zeros(1, np.int64))
    first, last = int(time.min()) // YEAR, int(time.max()) // YEAR
    years = range(first, last + 1) if last - first < 20 else np.unique(time // YEAR).tolist()
    changes, offsets = np.array([change for year in years for change in _changes(timezone, year)]).T * SECOND
    return Clock(np.append(changes, 2 * LATEST), offsets.copy())


def local_time(events: Events) -> Longs:
    """Microseconds on the wall clock of the table's zone."""
    return clock_for(events.time, events.schema.timezone).local(events.time)


@lru_cache(maxsize=4096)
def _changes(timezone: str, year: int) -> list[tuple[int, int]]:
    """In seconds: the offset at the start of the year'th 365 days since 1970, and each later one with its time."""
    zone, day = ZoneInfo(timezone), DAY // SECOND

    def offset(second: int) -> int:
        moment = _EPOCH + timedelta(seconds=min(max(second, _DATED[0]), _DATED[1]))
        return int((moment.astimezone(zone).utcoffset() or timedelta()).total_seconds())

    start = year * YEAR // SECOND
    found = [(start, offset(start))]
    for morning in range(start, start + YEAR // SECOND, day):
        if (new := offset(morning + day)) != found[-1][1]:
            found.append((morning + bisect_left(range(morning, morning + day), True, key=_is(offset, new)), new))
    return found


def _is(offset: Callable[[int], int], wanted: int) -> Callable[[int], bool]:
    return lambda second: offset(second) == wanted


@kernel
def _shifted(time: Longs, changes: Longs, offsets: Longs) -> Longs:
    local, spell = np.empty(len(time), np.int64), 0
    for i in range(len(time)):
        while time[i] < changes[at(spell)]:
            spell -= 1
        while time[i] >= changes[at(spell + 1)]:
            spell += 1
        local[i] = time[i] + offsets[at(spell)]
    return local


def hour(time: Longs) -> Longs:
    hours = time // HOUR
    return hours - hours // 24 * 24  # NumPy vectorises // by a constant, but not %.


def weekday(time: Longs) -> Longs:
    days = time // DAY + 3  # 1 January 1970 was a Thursday.
    return days - days // 7 * 7


def day_of_month(time: Longs) -> Longs:
    return _per_date(time, lambda dates: dates - dates.astype("datetime64[M]") + 1)


def _per_date(time: Longs, function: Callable[[Any], Any]) -> Longs:
    """NumPy's calendar is slow, and there are few dates."""
    days = time // DAY
    if not len(days) or days.max() - (first := days.min()) > len(days):
        return np.asarray(function(days.view("datetime64[D]")).view(np.int64))
    table = function(np.arange(first, days.max() + 1).view("datetime64[D]")).view(np.int64)
    return np.asarray(table.take(days - first))


PERIODS: dict[str, Callable[[Longs], Longs]] = {
    "day": lambda time: time // DAY,
    "week": lambda time: (time + 3 * DAY) // (7 * DAY),
    "month": lambda time: _per_date(time, lambda dates: dates.astype("datetime64[M]")),
}
"""Each numbers the periods in which wall-clock times lie."""
