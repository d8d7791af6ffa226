"""Draws when each entity's rows fall: its size and lifetime, then its series and the rows between them.

An *outline* is an entity's lifetime, totals and habits. *Traffic* is time, as the share of all rows that have passed.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ...compiled import Floats, Ints, Longs
from ...tables.units import DAY
from ..codecs.numbers import NumberCodec
from ..rows import Rows, value_changes
from ..stored import Array, Stored
from .clock import Clock, weekday_of
from .columns import ColumnsModel, Frame
from .series import Lifetimes, SeriesModel, SeriesRows, draw_series, no_series
from .tables import draw_numbers
from .timeline import CLASS_TREE, HABITS, OUTLINE, Timeline, walk_timeline
from .trees import NONE, Forest, Tree, new_random_state

_SHIFT = 48.0
"""The codec of numbers has a logarithmic grid. This far from zero, that is an even one."""
_FINEST_SHARE = 1e-6
LOG_SIZE = 1
"""Its position among the features of `outline_frame`."""


class TimesModel(Stored):
    clock: Clock
    sizes: NumberCodec
    """Of an entity's rows outside its series."""
    outlines: ColumnsModel
    """Given its size, an entity's `series`, `opens_with_series`, `start`, `life` and counts of rare and quick rows."""
    habits: ColumnsModel | None = None
    """Given that and its first row's time, its count of weekend rows and its `timeline.HABITS`."""
    exponents: dict[str, float]
    """The counts are divided by the size to this power."""
    trees: list[Tree]
    """Of the timeline."""
    fixed_gaps: Array
    series: SeriesModel | None


class Moments(NamedTuple):
    """Rows of which only the time and the class are known."""

    rows: Rows
    klass: Ints
    """(rows,), where 0 is the commonest."""
    series: Ints
    """(rows,): the number of its series, or NONE."""
    period: Ints
    """(rows,): that of its series, or 0."""
    kind: Ints
    """(rows,): that of its series, or 0."""


def stretched(share: Floats) -> Floats:
    """A share on a scale that has room near both 0 and 1."""
    return np.asarray(_SHIFT + logit(np.clip(share, _FINEST_SHARE, 1 - _FINEST_SHARE)))


def _as_share(stretched: Floats) -> Floats:
    return np.asarray(expit(np.nan_to_num(stretched, nan=_SHIFT) - _SHIFT))


def outline_frame(sizes: Longs) -> Frame:
    return Frame.plain([sizes, np.log1p(sizes)])


def habits_frame(clock: Clock, sizes: Longs, outlines: np.ndarray) -> Frame:
    """The frame of the model `habits`."""
    start_time = outlines["start_time"]
    of_start = [weekday_of(start_time // DAY), hour_ranks(clock, start_time), outlines["start"]]
    quick_share = outlines["quick_rows"] / np.maximum(sizes - 1, 1)
    return Frame.plain([sizes, *of_start, outlines["horizon"] - outlines["start"], quick_share])


def hour_ranks(clock: Clock, time: Longs) -> Floats:
    """The share of its day's traffic that has passed, in the middle of each time's tick."""
    opens, closes = clock.traffic(time - time % DAY), clock.traffic(time - time % DAY + DAY)
    return (clock.traffic(time + clock.tick // 2) - opens) / np.maximum(closes - opens, 1e-12)


def outline_records(clock: Clock, sizes: Longs, start: Floats, end: Floats) -> np.ndarray:
    """`OUTLINE` for entities whose first and last rows lie at this traffic. The other fields are left at 0."""
    outlines = np.zeros(len(sizes), OUTLINE)
    outlines["start"], outlines["start_time"] = start, clock.times(start)
    outlines["end"] = end
    outlines["horizon"] = np.minimum(end + (end - start) / np.maximum(sizes - 1, 1), 1)
    return outlines


def _fill(outlines: np.ndarray, drawn: dict[str, Floats], sizes: Longs, exponents: dict[str, float]) -> None:
    """Copy the drawn counts and habits into the outlines."""
    for name, values in drawn.items():
        if name in exponents:
            outlines[name] = np.rint(np.nan_to_num(values) * sizes ** exponents[name])
        elif name in HABITS:
            outlines[name] = np.nan_to_num(values, nan=-1)


def _after_the_opening(recurring: SeriesRows, model: SeriesModel, outlines: np.ndarray) -> SeriesRows:
    """The rows that do not come before the one that opens their entity's history, as a slip might put them.

    An outline no longer `opens_with_series` if its earliest series is of a kind that opens no history.
    """
    by_time = np.lexsort((recurring.time, recurring.entity))
    earliest = by_time[value_changes(recurring.entity[by_time])]
    cannot_open = earliest[np.isin(recurring.kind[earliest], model.later_kinds)]
    outlines["opens_with_series"][recurring.entity[cannot_open]] = False
    is_early = recurring.time < outlines["start_time"][recurring.entity]
    is_early &= ~outlines["opens_with_series"][recurring.entity]
    return SeriesRows(*(field[~is_early] for field in recurring))


def draw_moments(model: TimesModel, sizes: Longs, random: np.random.Generator) -> Moments:
    """The rows of entities that have so many outside their series."""
    clock, drawn = model.clock, draw_numbers(model.outlines, outline_frame(sizes), random)
    start = _as_share(drawn["start"])
    end = start + (1 - start) * _as_share(drawn["life"])
    outlines = outline_records(clock, sizes, start, end)
    outlines["series"] = np.nan_to_num(drawn["series"])
    outlines["opens_with_series"] = (drawn["opens_with_series"] > 0) & (outlines["series"] > 0)
    _fill(outlines, drawn, sizes, model.exponents)
    if model.habits:
        _fill(
            outlines, draw_numbers(model.habits, habits_frame(clock, sizes, outlines), random), sizes, model.exponents
        )

    days = outlines["start_time"] // DAY, clock.times(end) // DAY
    lifetimes = Lifetimes(*days, outlines["opens_with_series"], outlines["series"].astype(np.int64), sizes)
    recurring = no_series()
    if model.series:
        recurring = _after_the_opening(draw_series(model.series, lifetimes, clock, random), model.series, outlines)
    has_series = np.bincount(recurring.entity, minlength=len(sizes)) > 0
    outlines["opens_with_series"] &= has_series
    sizes = np.where(outlines["opens_with_series"], sizes, np.maximum(sizes, 1))

    starts = np.append(0, np.cumsum(sizes))
    outcomes = np.full((starts[-1], CLASS_TREE + 1), NONE, np.int32)
    timeline = Timeline(starts, outlines, np.zeros(starts[-1], np.int64), outcomes)
    no_examples = np.zeros(0, np.int32), np.zeros((0, 0), np.float32)
    forest, state = Forest.of(model.trees), new_random_state(random)
    walk_timeline(forest, clock.arrays(), model.fixed_gaps, timeline, True, *no_examples, state)

    entity = np.append(np.repeat(np.arange(len(sizes)), sizes), recurring.entity).astype(np.int32)
    time = np.append(timeline.time, recurring.time)
    order = np.lexsort((time, entity)) if len(recurring.time) else np.arange(len(time))
    # Series stop with the lifetime. Other rows that ran past it would leave months without their rent or interest.
    is_late = has_series[entity] & (time // DAY > lifetimes.last_day[entity])
    is_late[len(timeline.time) :] = False
    is_late[starts[:-1][sizes > 0]] = False
    order = order[~is_late[order]]

    def merged(of_timeline: np.ndarray | int, of_series: np.ndarray | int) -> Ints:
        parts = np.broadcast_to(of_timeline, len(timeline.time)), np.broadcast_to(of_series, len(recurring.time))
        return np.concatenate(parts, dtype=np.int32)[order]

    rows = Rows(time[order], entity[order], {})
    return Moments(
        rows,
        klass=merged(outcomes[:, CLASS_TREE], 0),
        series=merged(NONE, recurring.series),
        period=merged(0, recurring.period),
        kind=merged(0, recurring.kind),
    )
