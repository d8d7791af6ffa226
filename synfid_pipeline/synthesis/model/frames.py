"""What the columns' trees know of a row from its history's times and classes, which are drawn first."""

import numpy as np

from ...compiled import Floats
from ...tables.units import DAY, HOUR, SECOND
from ..rows import Rows, value_changes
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
"""The fractions of its multiples cover the range from 0 to 1 evenly, however many are taken."""
_NO_SERIES, _OPENS_SERIES = 0, 1
"""The feature `in series` of a row outside any, and of the first row of one. A later row has 2."""
_NO_ROW = -1
"""A feature of the row before an entity's first, or after its last."""
_NO_TIE_POSSIBLE = 2
"""A row's state is 1 if it has the time of the row before, 0 if it has not, and this if it is its entity's first."""


def frame_of(moments: Moments, clock: Clock) -> Frame:
    """What the trees of the columns know of rows with these times and classes. All arrays here are (rows,)."""
    rows, klass = moments.rows, moments.klass
    is_first, is_last = rows.is_first, np.roll(rows.is_first, -1)
    gap = np.where(is_first, _NO_ROW, np.diff(rows.time, prepend=0) / SECOND)
    predecessor = predecessors(moments.series)
    in_series = (moments.series >= 0).astype(int) + (predecessor >= 0)  # Outside one, its first row, or a later one.

    named = _of_calendar(rows, clock, in_series) | _of_neighbours(moments, gap, is_last)
    named |= _of_history(moments, gap, in_series, named["hour"])
    named |= {"class": klass, "period": moments.period, "in series": in_series, "kind of series": moments.kind}
    assert len(named) == len(CONTEXT), "list each feature"
    features = np.empty((len(rows), len(CONTEXT)), np.float32)
    for position, name in enumerate(CONTEXT):
        features[:, position] = named[name]

    # Small codes, with some of which a column may never have certain values.
    ends = is_first + 2 * is_last  # Neither end of its history, the first row, the last, or both.
    tie = np.where(is_first, _NO_TIE_POSSIBLE, gap == 0)
    states = np.column_stack([ends, tie, klass, in_series, named["weekday"], moments.kind]).astype(np.int16)
    return Frame(
        starts=rows.starts,
        context=features,
        states=states,
        predecessor=predecessor,
        in_series=in_series != _NO_SERIES,
        is_rare=klass > 0,
        traffic=_spread_over_ticks(rows, clock),
        day=rows.time / DAY,
    )


def _of_calendar(rows: Rows, clock: Clock, in_series: np.ndarray) -> dict[str, np.ndarray]:
    """The features of when each row falls, as (rows,). Traffic is the share of the table's rows that have passed."""
    day, traffic = rows.time // DAY, clock.traffic(rows.time + clock.tick // 2)
    return {
        "hour": rows.time % DAY / HOUR,
        "weekday": weekday_of(day),
        "day of the month": day_of_month(day),
        "month": np.where(in_series, month_of(day) % 12, -1),  # Bonuses and yearly fees fall in certain months.
        "traffic": traffic,
        "first traffic": rows.at_first_row(traffic),
        "peak": clock.is_peak(traffic),
    }


def _of_neighbours(moments: Moments, gap: Floats, is_last: np.ndarray) -> dict[str, np.ndarray]:
    """The features of the entity's rows before and after each one, as (rows,). `gap` is in seconds since the last."""
    rows, klass = moments.rows, moments.klass
    moment = np.cumsum(value_changes(rows.time) | rows.is_first) - 1  # Equal for one entity's rows at one time.
    return {
        "previous class": np.where(rows.is_first, _NO_ROW, np.roll(klass, 1)),
        "next class": np.where(is_last, _NO_ROW, np.roll(klass, -1)),
        "gap": gap,
        "next gap": np.roll(gap, -1),
        "rows at the moment": np.bincount(moment)[moment],
    }


def _of_history(moments: Moments, gap: Floats, in_series: np.ndarray, hour: Floats) -> dict[str, np.ndarray]:
    """The features of each row's whole history, and of its place in that. All arrays are (rows,)."""
    rows = moments.rows

    def entity_sum(values: np.ndarray) -> np.ndarray:
        return np.asarray(np.add.reduceat(values, rows.starts[:-1], dtype=float)[rows.entity])

    size = np.diff(rows.starts)[rows.entity]
    place = np.arange(len(rows)) - rows.starts[rows.entity]
    seconds = gap.clip(min=0)  # A first row has no gap.
    lifetime = entity_sum(seconds)
    days = lifetime / (DAY / SECOND)
    named = {
        "size": size,
        "place": place,
        "rows left": size - place,
        "lifetime": lifetime,
        "rare rows": entity_sum(moments.klass > 0),
        "series": entity_sum(in_series == _OPENS_SERIES),
        "days for each single row": days / np.maximum(entity_sum(in_series == _NO_SERIES), 1),
        "usual gap": entity_sum(np.log1p(seconds)) / np.maximum(size - 1, 1),
        "usual hour": entity_sum(hour) / size,
    }
    present = np.flatnonzero(np.bincount(moments.kind))
    for kind in _KINDS_COUNTED:
        turns_a_day = entity_sum(moments.kind == kind) / (days + 1) if kind in present else np.zeros(len(rows))
        named[f"turns of kind {kind} a day"] = turns_a_day
    return named


def _spread_over_ticks(rows: Rows, clock: Clock) -> Floats:
    """(rows,): each one's traffic, somewhere within its tick, which may be a day.

    A row takes up a shared value by the nearest ticket, so rows of one tick would otherwise all find the same.
    """
    opens, closes = clock.traffic(rows.time), clock.traffic(rows.time + clock.tick)
    within = np.arange(len(rows)) * _GOLDEN_RATIO % 1
    return np.asarray(opens + (closes - opens) * within)
