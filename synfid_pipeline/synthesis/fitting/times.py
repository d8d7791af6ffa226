"""Fits the model of when rows fall: the clock, entities' outlines, their series, and the timeline.

An *outline* is an entity's lifetime and totals. The *timeline* has its *single* rows, which are in no recurring series.
A row's *class* is its label. *Traffic* is time, as the share of all rows that have passed.
"""

import numpy as np

from ...compiled import Flags, Floats, Ints, Longs
from ...schema.holders import holders
from ...tables.units import DAY
from ..codecs.number_fitting import fit_numbers
from ..model import gaps, timeline
from ..model.clock import SATURDAY, Clock, weekday_of
from ..model.outlines import (
    LOG_SIZE,
    Moments,
    TimesModel,
    habits_frame,
    hour_ranks,
    outline_frame,
    outline_records,
    stretched,
)
from ..model.series import Lifetimes
from ..model.timeline import CLASS_TREE, GAP_TREE, HOUR_RANKS, HOUR_TREE, WEEKDAY_TREE, Timeline, walk_timeline
from ..model.trees import NONE, Forest, Tree, new_random_state
from ..real import RealRows
from ..rows import value_changes
from .clock import fit_clock
from .columns import places_of, sample_rows
from .examples import Examples, Outcomes
from .growing import grow
from .recurring import FoundSeries, find_series
from .series import fit_series, kinds_of_series, without_stray_kinds
from .tables import fit_number_table, size_exponent

_MOST_EXAMPLES = 400_000
_FIXED_SHARE, _FIXED_OVER_USUAL = 0.001, 3
"""A fixed interval has this share of the rows, and so many times the rows that the intervals around it have."""
_AROUND = 4
"""The intervals around one are those that differ from it by at most its length over this."""
_FEWEST_SINGLES = 0.01
"""As a share of the rows. With fewer outside series, the clock is fitted to all."""


def fit_times(real: RealRows, klass: Ints) -> tuple[TimesModel, Moments]:
    """The model, and the real rows as it sees them. `klass` is (rows,), with 0 for the commonest class."""
    random, noise = real.noise.stream("times"), real.noise

    # Recurring series, such as salaries, have a model of their own. All else is fitted to the other, single rows.
    found = find_series(real, klass == 0)
    is_single, kind = found.series == NONE, kinds_of_series(real, found)
    modelled = without_stray_kinds(found, kind)
    clock = _clock_of_singles(real, is_single)

    # What each entity is like as a whole. These arrays are (entities,).
    person = real.person[real.starts[:-1]]
    sizes = np.bincount(real.entity[is_single], minlength=len(person))
    outlines = _lifetime_outlines(real, clock, sizes, random)
    _count_rows(outlines, real, klass, is_single, modelled)
    habits = _habits(clock, real.entity[is_single], real.time[is_single], len(person))
    for name, values in habits.items():
        outlines[name] = np.nan_to_num(values, nan=-1)
    exponents = {name: size_exponent(outlines[name], sizes) for name in timeline.COUNTS}
    of_outlines, of_habits = _columns_to_model(outlines, habits, sizes, exponents)

    # How one single row follows another.
    fixed_gaps = _fixed_gaps(real, is_single, clock.tick)
    outcomes = np.full((sizes.sum(), CLASS_TREE + 1), NONE, np.int32)
    outcomes[:, CLASS_TREE] = klass[is_single]
    rows = Timeline(np.append(0, np.cumsum(sizes)), outlines, real.time[is_single], outcomes)

    model = TimesModel(
        clock=clock,
        sizes=fit_numbers(sizes.astype(float), person, noise, "sizes"),
        outlines=fit_number_table(of_outlines, outline_frame(sizes), person, noise, "outlines", [LOG_SIZE]),
        habits=fit_number_table(of_habits, habits_frame(clock, sizes, outlines), person, noise, "habits"),
        exponents=exponents,
        trees=_timeline_trees(rows, real.person[is_single], clock, fixed_gaps, random),
        fixed_gaps=fixed_gaps,
        series=None if is_single.all() else fit_series(real, modelled, kind, _lifetimes(real, outlines, sizes), clock),
    )
    series, period = found.series.astype(np.int32), found.period.clip(min=0).astype(np.int32)
    return model, Moments(real, klass, series, period, kind)


def _clock_of_singles(real: RealRows, is_single: Flags) -> Clock:
    """The clock of the rows outside series or, if there are hardly any, of all."""
    merchant = real.columns.get(real.roles.get("merchant", ""))
    is_counted = is_single if is_single.mean() > _FEWEST_SINGLES else np.ones(len(real), bool)
    return fit_clock(real, real.person, is_counted, real.noise, merchant.categories.codes if merchant else None)


def _lifetime_outlines(real: RealRows, clock: Clock, sizes: Longs, random: np.random.Generator) -> np.ndarray:
    """(entities,) of `OUTLINE`, in which only each one's start and end are filled in."""

    def traffic_within_tick(time: Longs) -> np.ndarray:
        """A time stands for its whole tick, which may be a day."""
        return random.uniform(clock.traffic(time), clock.traffic(time + clock.tick))

    first_time, last_time = real.time[real.starts[:-1]], real.time[real.starts[1:] - 1]
    start = traffic_within_tick(first_time)
    end = np.where(last_time == first_time, start, traffic_within_tick(last_time))
    outlines = outline_records(clock, sizes, start, end)
    outlines["start_time"] = first_time
    return outlines


def _count_rows(outlines: np.ndarray, real: RealRows, klass: Ints, is_single: Flags, series: FoundSeries) -> None:
    """Fill in each entity's number of series, and of the rare, quick and weekend rows outside those."""
    entities, in_series = len(outlines), series.series != NONE
    outlines["series"] = holders(real.entity[in_series], series.series[in_series], entities)
    outlines["opens_with_series"] = ~is_single[real.is_first]

    entity, time = real.entity[is_single], real.time[is_single]
    is_quick = ~value_changes(entity) & (np.diff(time, prepend=0) <= gaps.QUICK)
    outlines["rare_rows"] = np.bincount(entity, klass[is_single] > 0, entities)
    outlines["quick_rows"] = np.bincount(entity, is_quick, entities)
    outlines["weekend_rows"] = np.bincount(entity, weekday_of(time // DAY) >= SATURDAY, entities)


def _columns_to_model(
    outlines: np.ndarray, habits: dict[str, Floats], sizes: Longs, exponents: dict[str, float]
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The columns of `TimesModel.outlines` and of `TimesModel.habits`, in drawing order. Each is (entities,)."""

    def per_size(count: str) -> Floats:
        return np.asarray(outlines[count] / np.maximum(sizes, 1) ** exponents[count])

    start, end = outlines["start"], outlines["end"]
    life = (end - start) / np.maximum(1 - start, 1e-12)  # As a share of the traffic after its start.
    of_outlines = {
        "series": outlines["series"].astype(float),
        "opens_with_series": outlines["opens_with_series"].astype(float),
        "rare_rows": per_size("rare_rows"),
        "quick_rows": per_size("quick_rows"),
        "start": stretched(start),
        "life": stretched(life),
    }
    return of_outlines, {"weekend_rows": per_size("weekend_rows")} | habits


def _lifetimes(real: RealRows, outlines: np.ndarray, sizes: Longs) -> Lifetimes:
    last_rows = real.starts[1:] - 1
    return Lifetimes(
        first_day=outlines["start_time"] // DAY,
        last_day=real.time[last_rows] // DAY,
        opens_with_series=outlines["opens_with_series"],
        series=outlines["series"].astype(np.int64),
        other_rows=sizes,
    )


def _habits(clock: Clock, entity: Ints, time: Longs, entities: int) -> dict[str, Floats]:
    """(entities,) for each of `timeline.HABITS`, with NaN where an entity has too few of these rows."""
    habits = {}
    if clock.tick < DAY:  # A table of dates has no hours.
        habits["usual_hour"], habits["hour_spread"] = _mean_and_deviation(entity, hour_ranks(clock, time), entities)
    gap = np.diff(time, prepend=0)
    is_slow = ~value_changes(entity) & (gap > gaps.QUICK)
    _, habits["irregularity"] = _mean_and_deviation(entity[is_slow], np.log(gap[is_slow]), entities)
    return habits


def _mean_and_deviation(entity: Ints, values: Floats, entities: int) -> tuple[Floats, Floats]:
    """(entities,) twice, of each one's values. The mean of none is NaN, and so is the deviation of fewer than two."""
    rows = np.bincount(entity, minlength=entities)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.bincount(entity, values, entities) / rows
        squares = np.bincount(entity, (values - mean[entity]) ** 2, entities)
        return mean, np.sqrt(squares / np.maximum(rows - 1, 0))


def _fixed_gaps(real: RealRows, is_single: Flags, tick: int) -> Longs:
    """The intervals that many single rows have exactly, such as a retry after 60 seconds. The commonest is first.

    Far more rows must have one than have those that are a little longer or shorter.
    """
    is_later = ~value_changes(real.entity[is_single])
    gap, person = np.diff(real.time[is_single], prepend=0)[is_later], real.person[is_single][is_later]
    lengths, length_of_row, rows = np.unique(gap, return_inverse=True, return_counts=True)

    # The mean number of rows on each tick around a length, without its own.
    reach = np.maximum(lengths // _AROUND // tick, 1) * tick
    first, end = np.searchsorted(lengths, lengths - reach), np.searchsorted(lengths, lengths + reach, side="right")
    rows_before = np.append(0, np.cumsum(rows))
    usual_rows = (rows_before[end] - rows_before[first] - rows) / (2 * reach // tick)

    is_fixed = (lengths > tick) & (rows > _FIXED_SHARE * len(gap)) & (rows > _FIXED_OVER_USUAL * usual_rows)
    is_fixed &= real.noise.are_enough(holders(length_of_row, person, len(lengths)), "gaps")
    commonest_first = np.argsort(-rows[is_fixed], kind="stable")
    return np.asarray(lengths[is_fixed][commonest_first][: gaps.MOST_FIXED])


def _timeline_trees(
    rows: Timeline, person: Ints, clock: Clock, fixed_gaps: Longs, random: np.random.Generator
) -> list[Tree]:
    """The models of a row's interval, kind of day, hour and class.

    They are drawn in that order, and the features are numbered in the order in which they become known. So each model
    sees those before a certain one.
    """
    chosen = sample_rows(np.diff(rows.starts), _MOST_EXAMPLES, random)
    features = np.empty((timeline.FEATURES, len(chosen)), np.float32)
    example, state = places_of(chosen, len(person)), new_random_state(random)
    # Going along the real rows fills in `features` and `rows.outcomes`.
    walk_timeline(Forest.of([]), clock.arrays(), fixed_gaps, rows, False, example, features, state)
    examples, outcomes = Examples.of(features, timeline.NOMINAL, person[chosen]), rows.outcomes[chosen]

    def counts(tree: int, least: int) -> np.ndarray:
        return np.bincount(outcomes[outcomes[:, tree] != NONE, tree], minlength=least)

    codes = np.arange(gaps.CODES)
    gap_counts = counts(GAP_TREE, gaps.CODES)
    by_tree = {
        GAP_TREE: (timeline.DAYS_SKIPPED, _gap_outcomes(gap_counts, codes)),
        WEEKDAY_TREE: (timeline.DAYS_SKIPPED, Outcomes.nominal(counts(WEEKDAY_TREE, timeline.KINDS_OF_DAY))),
        HOUR_TREE: (timeline.GAP, Outcomes.ordered(counts(HOUR_TREE, HOUR_RANKS))),
        CLASS_TREE: (timeline.FEATURES, Outcomes.nominal(counts(CLASS_TREE, 1))),
    }
    return [
        grow(examples, range(first_unknown), outcomes[:, tree], classes)
        for tree, (first_unknown, classes) in by_tree.items()
    ]


def _gap_outcomes(counts: np.ndarray, codes: np.ndarray) -> Outcomes:
    """Classes by quantile, of which none spans two kinds of code."""
    by_quantile = Outcomes.ordered(counts, (codes < gaps.IN_SECONDS) & (counts > 0))
    first_codes = [gaps.IN_SECONDS, gaps.IN_TRAFFIC, gaps.IN_PACE]  # Ties and fixed intervals come before those.
    kind, kinds = np.searchsorted(first_codes, codes, side="right"), len(first_codes) + 1
    _, klass = np.unique(kinds * by_quantile.klass + kind, return_inverse=True)
    return Outcomes(klass.astype(np.int32), by_quantile.score)
