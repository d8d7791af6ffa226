"""What the columns' trees know of a row from its history's times and classes, which are drawn first."""

import numpy as np

from ...tables.units import DAY, HOUR, SECOND
from ..rows import value_changes
from .clock import Clock, day_of_month, month_of, weekday_of
from .columns import Frame
from .outlines import Moments
from .series import predecessors

_KINDS_COUNTED = range(1, 11)
"""A row's trees know how many rows its entity has in series of these kinds, and so whether it draws a salary."""
CONTEXT = (
    "class", "previous class", "weekday", "period", "in series", "next class", "kind of series", "month", "size",
    "place", "rows left", "gap", "next gap", "rows at the moment", "hour", "day of the month", "traffic",
    "first traffic", "lifetime", "rare rows", "series", "peak", "days for each single row", "usual gap", "usual hour",
    *(f"turns of kind {kind} a day" for kind in _KINDS_COUNTED),
)  # fmt: skip
"""The names of the features, in their order. Stored private fits refer to them."""
NOMINAL_CONTEXT = range(8)
"""The first features are codes with no order."""
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def frame_of(moments: Moments, clock: Clock) -> Frame:
    rows, klass = moments.rows, moments.klass
    is_first, is_last = rows.is_first, np.roll(rows.is_first, -1)
    sizes = np.diff(rows.starts)
    place = np.arange(len(rows)) - rows.starts[rows.entity]
    gap = np.where(is_first, -1, np.diff(rows.time, prepend=0) / SECOND)
    day, traffic = rows.time // DAY, clock.traffic(rows.time + clock.tick // 2)
    weekday, hour = weekday_of(day), rows.time % DAY / HOUR
    moment = np.cumsum(value_changes(rows.time) | is_first) - 1

    predecessor = predecessors(moments.series)
    in_series = (moments.series >= 0).astype(int) + (predecessor >= 0)  # Outside one, its first row, or a later one.

    def of_entity(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.add.reduceat(values, rows.starts[:-1], dtype=float)[rows.entity])

    lifetime = of_entity(gap.clip(min=0))
    days, kinds = lifetime / (DAY / SECOND), np.flatnonzero(np.bincount(moments.kind))
    context = [
        klass,
        np.where(is_first, -1, np.roll(klass, 1)),
        weekday,
        moments.period,
        in_series,
        np.where(is_last, -1, np.roll(klass, -1)),
        moments.kind,
        np.where(in_series, month_of(day) % 12, -1),  # Bonuses and yearly fees fall in certain months.
        sizes[rows.entity],
        place,
        sizes[rows.entity] - place,
        gap,
        np.roll(gap, -1),
        np.bincount(moment)[moment],
        hour,
        day_of_month(day),
        traffic,
        rows.at_first_row(traffic),
        lifetime,
        of_entity(klass > 0),
        of_entity(in_series == 1),
        clock.is_peak(traffic),
        days / np.maximum(of_entity(in_series == 0), 1),
        of_entity(np.log1p(gap.clip(min=0))) / np.maximum(sizes - 1, 1)[rows.entity],
        of_entity(hour) / sizes[rows.entity],
        *(of_entity(moments.kind == kind) / (days + 1) if kind in kinds else 0 for kind in _KINDS_COUNTED),
    ]
    assert len(context) == len(CONTEXT), "name each feature"
    features = np.empty((len(rows), len(context)), np.float32)
    for position, values in enumerate(context):
        features[:, position] = values
    is_tie = np.where(is_first, 2, gap == 0)
    states = np.column_stack([is_first + 2 * is_last, is_tie, klass, in_series, weekday, moments.kind]).astype(np.int16)

    # Rows of one tick, which may be a day, are spread evenly over it, so that they find different tickets.
    opens, closes = clock.traffic(rows.time), clock.traffic(rows.time + clock.tick)
    spread = opens + (closes - opens) * (np.arange(len(rows)) * _GOLDEN_RATIO % 1)
    return Frame(rows.starts, features, states, predecessor, in_series > 0, klass > 0, spread, rows.time / DAY)
