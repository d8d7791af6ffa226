"""What the columns' trees know of a row from its history's times and classes, which are drawn first."""

import numpy as np

from ...compiled import Flags, Ints
from ...tables.units import DAY, HOUR, SECOND
from ..rows import value_changes
from .clock import LAST_OF_MONTH, Clock, day_of_month, weekday_of
from .columns import Frame
from .outlines import Moments
from .series import MONTHLY, predecessors

CONTEXT = (
    "class", "previous class", "weekday", "period", "in series", "next class", "size", "place", "rows left", "gap",
    "next gap", "rows at the moment", "hour", "day of the month", "traffic", "first traffic", "lifetime", "rare rows",
    "series", "series so far", "turns", "series on its day", "earlier series on its day", "peak", "rhythm",
)  # fmt: skip
"""The names of the features, in their order. Stored private fits refer to them."""
_GOLDEN_RATIO = (1 + 5**0.5) / 2
NOMINAL_CONTEXT = range(5)
"""The first features are codes with no order."""


def _of_series(moments: Moments, opens_series: Flags) -> np.ndarray:
    """(3, rows): its series' turns; how many of its entity's fall on its day; and how many of those came before."""
    features = np.zeros((3, len(opens_series)))
    openers, members = np.flatnonzero(opens_series), np.flatnonzero(moments.series >= 0)
    if len(openers) == 0:
        return features
    day = day_of_month(moments.rows.time[openers] // DAY)
    _, group, siblings = np.unique(moments.rows.entity[openers] * 32 + day, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(group, kind="stable")) - (np.cumsum(siblings) - siblings)[group]
    of_series = np.zeros((3, moments.series.max() + 1))
    of_series[0] = np.bincount(moments.series[members])
    of_series[1:, moments.series[openers]] = siblings[group], rank
    features[:, members] = of_series[:, moments.series[members]]
    return features


def _rhythms(moments: Moments, predecessor: Ints) -> Ints:
    """(rows,): 0 outside a series. 1 in one that keeps its day of the month, 2 at the month's end, 3 in others."""
    members = np.flatnonzero(moments.series >= 0)
    day, series = day_of_month(moments.rows.time // DAY), moments.series[members]
    moves = (predecessor[members] >= 0) & (day[members] != day[predecessor[members]])
    is_loose = (np.bincount(series, moves)[series] > 0) | (moments.period[members] != MONTHLY)
    rhythm = np.zeros(len(moments.series), np.int32)
    rhythm[members] = np.where(is_loose, 3, 1 + (day[members] == LAST_OF_MONTH))
    return rhythm


def frame_of(moments: Moments, clock: Clock) -> Frame:
    rows, klass = moments.rows, moments.klass
    is_first, is_last = rows.is_first, np.roll(rows.is_first, -1)
    sizes = np.diff(rows.starts)
    place = np.arange(len(rows)) - rows.starts[rows.entity]
    gap = np.where(is_first, -1, np.diff(rows.time, prepend=0) / SECOND)
    day, traffic = rows.time // DAY, clock.traffic(rows.time + clock.tick // 2)
    weekday = weekday_of(day)
    moment = np.cumsum(value_changes(rows.time) | is_first) - 1

    predecessor = predecessors(moments.series)
    in_series = (moments.series >= 0).astype(int) + (predecessor >= 0)  # Outside one, its first row, or a later one.
    rhythm = _rhythms(moments, predecessor)
    series_begun = np.cumsum(in_series == 1)

    def of_entity(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.add.reduceat(values, rows.starts[:-1], dtype=float)[rows.entity])

    context = [
        klass,
        np.where(is_first, -1, np.roll(klass, 1)),
        weekday,
        moments.period,
        in_series,
        np.where(is_last, -1, np.roll(klass, -1)),
        sizes[rows.entity],
        place,
        sizes[rows.entity] - place,
        gap,
        np.roll(gap, -1),
        np.bincount(moment)[moment],
        rows.time % DAY / HOUR,
        day_of_month(day),
        traffic,
        rows.at_first_row(traffic),
        of_entity(gap.clip(min=0)),
        of_entity(klass > 0),
        of_entity(in_series == 1),
        series_begun - rows.at_first_row(series_begun - (in_series == 1)),
        *_of_series(moments, in_series == 1),
        clock.is_peak(traffic),
        rhythm,
    ]
    assert len(context) == len(CONTEXT), "name each feature"
    features = np.empty((len(rows), len(context)), np.float32)
    for position, values in enumerate(context):
        features[:, position] = values
    is_tie = np.where(is_first, 2, gap == 0)
    states = np.column_stack([is_first + 2 * is_last, is_tie, klass, in_series, weekday, rhythm]).astype(np.int16)

    # Rows of one tick, which may be a day, are spread evenly over it, so that they find different tickets.
    opens, closes = clock.traffic(rows.time), clock.traffic(rows.time + clock.tick)
    spread = opens + (closes - opens) * (np.arange(len(rows)) * _GOLDEN_RATIO % 1)
    return Frame(rows.starts, features, states, predecessor, in_series > 0, klass > 0, spread)
