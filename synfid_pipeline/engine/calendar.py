"""Wall-clock time in a zone, and the hours, days, weeks and months that it falls in.

Times and offsets are in microseconds, and times count from 1970, unless a name says seconds.
"""

from bisect import bisect_left
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from ..compiled import Longs, at, kernel
from ..tables.events import Events
from ..tables.units import DAY, HOUR, LATEST, SECOND, YEAR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_WEEKDAY = 3
"""1 January 1970 was a Thursday, and Monday is 0."""
_FIRST_DATED_SECOND, _LAST_DATED_SECOND = -1968 * YEAR // SECOND, 8033 * YEAR // SECOND
"""The seconds that Python can hold as dates. Beyond them the nearest offset holds."""
_MOST_YEARS_UNSEARCHED = 20
"""Up to so many years are all looked up. Beyond that, it is worth a sort to find those that have rows."""


class ZoneOffsets(NamedTuple):
    """A zone's offsets from UTC: `offsets[i]` holds from `changes[i]` until `changes[i + 1]`."""

    changes: Longs
    """(offsets + 1,) times in UTC."""
    offsets: Longs

    @property
    def repeats_a_date(self) -> bool:
        """Whether the clocks ever go back across midnight."""
        moments = self.changes[1:-1]  # The first and the last only mark where the offsets begin and end.
        date_before = (moments - 1 + self.offsets[:-1]) // DAY
        date_after = (moments + self.offsets[1:]) // DAY
        return bool(np.any(date_before > date_after))

    def local(self, time: Longs) -> Longs:
        """These UTC times on the wall clock."""
        if not self.offsets.any():
            return time
        return _add_offsets(np.ascontiguousarray(time), self.changes, self.offsets)


def clock_for(time: Longs, timezone: str) -> ZoneOffsets:
    """A zone's offsets from UTC in the years of these times."""
    never = 2 * LATEST  # Beyond any time that a table can hold.
    if timezone == "UTC" or not len(time):
        return ZoneOffsets(np.array([-never, never]), np.zeros(1, np.int64))

    # All years of the span, unless a stray date makes it so long that finding those with rows is quicker.
    first, last = int(time.min()) // YEAR, int(time.max()) // YEAR
    years = range(first, last + 1) if last - first < _MOST_YEARS_UNSEARCHED else np.unique(time // YEAR).tolist()
    # (change, [when it happens, the offset from then on])
    in_seconds = np.array([change for year in years for change in _offset_changes(timezone, year)])
    changes, offsets = in_seconds.T * SECOND
    return ZoneOffsets(np.append(changes, never), offsets.copy())  # A kernel needs a contiguous array.


def local_time(events: Events) -> Longs:
    """Each row's time on the wall clock of the table's zone, in microseconds."""
    return clock_for(events.time, events.schema.timezone).local(events.time)


@lru_cache(maxsize=4096)
def _offset_changes(timezone: str, year: int) -> list[tuple[int, int]]:
    """Pairs (time, offset from then on), in seconds: one for the start of the year, and one for each change in it.

    Args:
        year: Counted from 1970, in spans of 365 days.
    """
    zone, day = ZoneInfo(timezone), DAY // SECOND

    def offset_at(second: int) -> int:
        moment = _EPOCH + timedelta(seconds=min(max(second, _FIRST_DATED_SECOND), _LAST_DATED_SECOND))
        return int((moment.astimezone(zone).utcoffset() or timedelta()).total_seconds())

    def first_second_with(offset: int, midnight: int) -> int:
        seconds = range(midnight, midnight + day)
        return midnight + bisect_left(seconds, True, key=lambda second: offset_at(second) == offset)

    # ZoneInfo does not list its changes, so each day is asked, and a day with a change is bisected.
    start = year * YEAR // SECOND
    offset = offset_at(start)
    changes = [(start, offset)]
    for midnight in range(start, start + YEAR // SECOND, day):
        offset_before, offset = offset, offset_at(midnight + day)
        if offset != offset_before:
            changes.append((first_second_with(offset, midnight), offset))
    return changes


@kernel
def _add_offsets(time: Longs, changes: Longs, offsets: Longs) -> Longs:
    """Each time plus the offset that holds then. `changes` and `offsets` are a `ZoneOffsets`'s."""
    local = np.empty(len(time), np.int64)
    current = 0  # Neighbouring rows mostly share an offset, so the search starts from the last one.
    for i in range(len(time)):
        while time[i] < changes[at(current)]:
            current -= 1
        while time[i] >= changes[at(current + 1)]:
            current += 1
        local[i] = time[i] + offsets[at(current)]
    return local


def hour(time: Longs) -> Longs:
    """The hour of each wall-clock time, from 0 to 23."""
    hours = time // HOUR
    return hours - hours // 24 * 24  # NumPy vectorises // by a constant, but not %.


def weekday(time: Longs) -> Longs:
    """The weekday of each wall-clock time, from 0 for Monday to 6."""
    days = time // DAY + _EPOCH_WEEKDAY
    return days - days // 7 * 7


def day_of_month(time: Longs) -> Longs:
    """The day of each wall-clock time, from 1 to 31."""
    return _per_date(time, lambda dates: dates - dates.astype("datetime64[M]") + 1)


def _per_date(time: Longs, function: Callable[[np.ndarray], np.ndarray]) -> Longs:
    """`function` of each time's `datetime64[D]`, as integers.

    NumPy's calendar is slow, so where there are fewer dates than rows, it is asked once for each date.
    """
    days = time // DAY
    if len(days):
        first, last = days.min(), days.max()
        if last - first <= len(days):
            by_date = function(np.arange(first, last + 1).view("datetime64[D]")).view(np.int64)
            return np.asarray(by_date.take(days - first))
    return np.asarray(function(days.view("datetime64[D]")).view(np.int64))


PERIODS: dict[str, Callable[[Longs], Longs]] = {
    "day": lambda time: time // DAY,
    "week": lambda time: (time + _EPOCH_WEEKDAY * DAY) // (7 * DAY),
    "month": lambda time: _per_date(time, lambda dates: dates.astype("datetime64[M]")),
}
"""Each numbers the periods in which wall-clock times lie. A week starts on Monday."""
