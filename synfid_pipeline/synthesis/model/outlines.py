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
    """The inverse of `stretched`. A null becomes a half."""
    return np.asarray(expit(np.nan_to_num(stretched, nan=_SHIFT) - _SHIFT))


def outline_frame(sizes: Longs) -> Frame:
    """The frame of the model `outlines`, which knows only each entity's size."""
    return Frame.plain([sizes, np.log1p(sizes)])


def habits_frame(clock: Clock, sizes: Longs, outlines: np.ndarray) -> Frame:
    """The frame of the model `habits`."""
    start_time = outlines["start_time"]
    of_start = [weekday_of(start_time // DAY), hour_ranks(clock, start_time), outlines["start"]]
    quick_share = outlines["quick_rows"] / np.maximum(sizes - 1, 1)
    return Frame.plain([sizes, *of_start, outlines["horizon"] - outlines["start"], quick_share])


def hour_ranks(clock: Clock, time: Longs) -> Floats:
    """The share of its day's traffic that has passed, in the middle of each time's tick."""
    midnight = time - time % DAY
    opens, closes = clock.traffic(midnight), clock.traffic(midnight + DAY)
    return (clock.traffic(time + clock.tick // 2) - opens) / np.maximum(closes - opens, 1e-12)


def outline_records(clock: Clock, sizes: Longs, start: Floats, end: Floats) -> np.ndarray:
    """`OUTLINE` for entities whose first and last rows lie at this traffic. The other fields are left at 0."""
    outlines = np.zeros(len(sizes), OUTLINE)
    outlines["start"], outlines["start_time"] = start, clock.times(start)
    outlines["end"] = end
    mean_gap = (end - start) / np.maximum(sizes - 1, 1)
    outlines["horizon"] = np.minimum(end + mean_gap, 1)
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
    """The times and classes of the rows of new entities. `sizes` is (entities,): their rows outside series."""
    outlines = _draw_outlines(model, sizes, random)
    lifetimes = Lifetimes(
        first_day=outlines["start_time"] // DAY,
        last_day=model.clock.times(outlines["end"]) // DAY,
        opens_with_series=outlines["opens_with_series"],
        series=outlines["series"].astype(np.int64),
        other_rows=sizes,
    )
    recurring = no_series()
    if model.series:
        recurring = draw_series(model.series, lifetimes, model.clock, random)
        recurring = _after_the_opening(recurring, model.series, outlines)

    # An entity that no series opens needs another row to do so.
    has_series = np.bincount(recurring.entity, minlength=len(sizes)) > 0
    outlines["opens_with_series"] &= has_series
    sizes = np.where(outlines["opens_with_series"], sizes, np.maximum(sizes, 1))
    timeline = _draw_timeline(model, outlines, sizes, random)

    # Series stop with the lifetime. Other rows that ran past it would leave months without their rent or interest.
    entity = np.repeat(np.arange(len(sizes)), sizes)
    is_late = has_series[entity] & (timeline.time // DAY > lifetimes.last_day[entity])
    is_late[value_changes(entity)] = False  # Each entity keeps its first.
    is_kept = ~is_late
    return _merged(entity[is_kept], timeline.time[is_kept], timeline.outcomes[is_kept, CLASS_TREE], recurring)


def _draw_outlines(model: TimesModel, sizes: Longs, random: np.random.Generator) -> np.ndarray:
    """(entities,) of `OUTLINE`: the lifetimes and counts of entities of these sizes, and then their habits."""
    drawn = draw_numbers(model.outlines, outline_frame(sizes), random)
    start = _as_share(drawn["start"])
    end = start + (1 - start) * _as_share(drawn["life"])  # A life is a share of the traffic after its start.
    outlines = outline_records(model.clock, sizes, start, end)
    outlines["series"] = np.nan_to_num(drawn["series"])
    outlines["opens_with_series"] = (drawn["opens_with_series"] > 0) & (outlines["series"] > 0)
    _fill(outlines, drawn, sizes, model.exponents)
    if model.habits:
        habits = draw_numbers(model.habits, habits_frame(model.clock, sizes, outlines), random)
        _fill(outlines, habits, sizes, model.exponents)
    return outlines


def _draw_timeline(model: TimesModel, outlines: np.ndarray, sizes: Longs, random: np.random.Generator) -> Timeline:
    """The times and classes of the rows outside series, for entities with these outlines and so many such rows."""
    rows = sizes.sum()
    timeline = Timeline(
        starts=np.append(0, np.cumsum(sizes)),
        outlines=outlines,
        time=np.zeros(rows, np.int64),
        outcomes=np.full((rows, CLASS_TREE + 1), NONE, np.int32),
    )
    is_drawing, no_examples = True, (np.zeros(0, np.int32), np.zeros((0, 0), np.float32))
    forest, state = Forest.of(model.trees), new_random_state(random)
    walk_timeline(forest, model.clock.arrays(), model.fixed_gaps, timeline, is_drawing, *no_examples, state)
    return timeline


def _merged(entity: Longs, time: Longs, klass: Ints, recurring: SeriesRows) -> Moments:
    """The rows outside series, of which the first three arguments tell, and those of series, by entity and time."""
    single_rows, recurring_rows = len(time), len(recurring.time)
    all_entities = np.append(entity, recurring.entity).astype(np.int32)
    all_times = np.append(time, recurring.time)
    order = np.lexsort((all_times, all_entities)) if recurring_rows else np.arange(single_rows)

    def merged(of_singles: np.ndarray | int, of_series: np.ndarray | int) -> Ints:
        parts = np.broadcast_to(of_singles, single_rows), np.broadcast_to(of_series, recurring_rows)
        return np.concatenate(parts, dtype=np.int32)[order]

    return Moments(
        Rows(all_times[order], all_entities[order], {}),
        klass=merged(klass, 0),
        series=merged(NONE, recurring.series),
        period=merged(0, recurring.period),
        kind=merged(0, recurring.kind),
    )
