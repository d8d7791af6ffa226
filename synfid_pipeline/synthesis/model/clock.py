"""The table's clock. *Traffic* is time, counted as the share of all arrivals that have passed.

Intervals that are drawn in traffic keep nights, weekends and seasons.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ...compiled import Floats, Longs, array_type, helper, kernel, record
from ...tables.units import DAY
from ..stored import Array, Stored

SETTINGS = record(first_day="i8", days="i8", tick="i8", phase="i8")
DAYS_A_WEEK, SATURDAY = 7, 5
FIRST_WEEKDAY = 3
"""1 January 1970 was a Thursday, and Monday is 0."""


class ClockArrays(NamedTuple):
    """`Clock`, for the kernels."""

    settings: Annotated[np.ndarray, array_type(SETTINGS)]
    edges: Annotated[np.ndarray, array_type("i8")]
    passed: Annotated[np.ndarray, array_type("f8")]
    """(cells + 1,): the traffic before each cell."""


class Clock(Stored):
    first_day: int
    tick: int
    """The resolution of times, in microseconds."""
    phase: int
    """Every time lies so far after a multiple of the tick."""
    edges: Array
    """(parts + 1,): the parts of a day, in microseconds."""
    weights: Array
    """(days, parts): each cell's share of the traffic."""
    peaks: Array
    """(peaks, 2): the traffic at which each crowd's rush starts and ends."""

    @property
    def last_day(self) -> int:
        return self.first_day + len(self.weights) - 1

    def arrays(self) -> ClockArrays:
        passed = np.append(0, np.cumsum(self.weights, dtype=float))
        settings = np.array([(self.first_day, len(self.weights), self.tick, self.phase)], SETTINGS)
        return ClockArrays(settings, self.edges.astype(np.int64), passed / passed[-1])

    def traffic(self, time: Longs) -> Floats:
        """The traffic before each time."""
        return _traffic(self.arrays(), np.ascontiguousarray(time))

    def is_peak(self, traffic: Floats) -> np.ndarray:
        """Whether each lies in a rush: after an odd number of the peaks' starts and ends."""
        return np.asarray(np.searchsorted(self.peaks.ravel(), traffic) % 2 == 1)

    def times(self, traffic: Floats) -> Longs:
        """The start of the tick in which so much traffic has passed."""
        return _times(self.arrays(), np.ascontiguousarray(traffic))


@helper
def traffic_before(clock: ClockArrays, time: int) -> float:
    """The share of all arrivals that come before this time. It grows evenly within a cell: one part of one day."""
    settings = clock.settings[0]
    day, of_day = divmod(time - settings.phase, DAY)
    day -= settings.first_day
    if day < 0 or day >= settings.days:
        return 0.0 if day < 0 else 1.0
    part = _last_at_most(clock.edges, of_day)
    opens, closes = clock.edges[part], clock.edges[part + 1]
    parts_a_day = len(clock.edges) - 1
    cell = day * parts_a_day + part
    before, after = clock.passed[cell], clock.passed[cell + 1]
    return float(before + (of_day - opens) / (closes - opens) * (after - before))


@helper
def time_at(clock: ClockArrays, traffic: float) -> int:
    """The start of the tick in which so much traffic has passed."""
    settings = clock.settings[0]
    traffic = min(max(traffic, 0.0), 1 - 1e-12)  # Just short of 1, which lies beyond the last cell.
    cell = _last_at_most(clock.passed, traffic)  # A cell is one part of one day.
    before, after = clock.passed[cell], clock.passed[cell + 1]
    within = (traffic - before) / (after - before)

    parts_a_day = len(clock.edges) - 1
    day, part = divmod(cell, parts_a_day)
    opens, closes = clock.edges[part], clock.edges[part + 1]
    of_day = opens + int(within * (closes - opens - 1))
    return int((settings.first_day + day) * DAY + of_day - of_day % settings.tick + settings.phase)


@helper
def _last_at_most(ascending: np.ndarray, value: float) -> int:
    """The last position, short of the final one, whose element is at most the value."""
    low, high = 0, len(ascending) - 1
    while high - low > 1:
        middle = (low + high) // 2
        if ascending[middle] <= value:
            low = middle
        else:
            high = middle
    return low


@kernel
def _traffic(clock: ClockArrays, time: Longs) -> Floats:
    traffic = np.empty(len(time))
    for row in range(len(time)):
        traffic[row] = traffic_before(clock, time[row])
    return traffic


@kernel
def _times(clock: ClockArrays, traffic: Floats) -> Longs:
    time = np.empty(len(traffic), np.int64)
    for row in range(len(traffic)):
        time[row] = time_at(clock, traffic[row])
    return time


def weekday_of(day: np.ndarray) -> np.ndarray:
    """Monday is 0. `day` counts from 1970."""
    return (day + FIRST_WEEKDAY) % DAYS_A_WEEK


def month_of(day: np.ndarray) -> np.ndarray:
    """Counted from January 1970."""
    return day.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def first_day_of(month: np.ndarray) -> np.ndarray:
    return month.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


LAST_OF_MONTH = 31


def day_of_month(day: np.ndarray) -> np.ndarray:
    """From 1. Every month's last day is `LAST_OF_MONTH`."""
    month = month_of(day)
    return np.where(day + 1 == first_day_of(month + 1), LAST_OF_MONTH, day - first_day_of(month) + 1)
