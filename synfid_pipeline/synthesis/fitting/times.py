"""Fits the model of when rows fall: the clock, entities' outlines, their series, and the timeline.

An *outline* is an entity's lifetime and totals. The *timeline* has its *single* rows, which are in no recurring series.
A row's *class* is its label. *Traffic* is time, as the share of all rows that have passed.
"""

import numpy as np

from ...compiled import Floats, Ints, Longs
from ...schema.holders import holders
from ...tables.units import DAY
from ..codecs.number_fitting import fit_numbers
from ..model import gaps, timeline
from ..model.clock import Clock, weekday_of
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
from .recurring import find_series
from .series import fit_series, kinds_of_series, without_stray_kinds
from .tables import fit_number_table, size_exponent

_MOST_EXAMPLES = 400_000
_FIXED_SHARE = 0.001


def fit_times(real: RealRows, klass: Ints) -> tuple[TimesModel, Moments]:
    """The model, and the real rows as it sees them. `klass` is (rows,), with 0 for the commonest class."""
    random, noise = real.noise.stream("times"), real.noise
    found = find_series(real, klass == 0)
    is_single, kind = found.series == NONE, kinds_of_series(real, found)
    modelled = without_stray_kinds(found, kind)
    is_modelled = modelled.series != NONE
    merchant = real.columns.get(real.roles.get("merchant", ""))
    is_counted = is_single if is_single.mean() > 0.01 else np.ones(len(real), bool)
    clock = fit_clock(real, real.person, is_counted, noise, merchant.categories.codes if merchant else None)

    entities, first_rows = len(real.starts) - 1, real.starts[:-1]
    person, entity, time = real.person[first_rows], real.entity[is_single], real.time[is_single]
    sizes = np.bincount(entity, minlength=entities)
    is_later = ~value_changes(entity)
    gap = np.diff(time, prepend=0)

    def traffic_within_tick(time: Longs) -> np.ndarray:
        return random.uniform(clock.traffic(time), clock.traffic(time + clock.tick))

    start = traffic_within_tick(real.time[first_rows])
    last_time = real.time[real.starts[1:] - 1]
    end = np.where(last_time == real.time[first_rows], start, traffic_within_tick(last_time))
    outlines = outline_records(clock, sizes, start, end)
    outlines["start_time"], outlines["opens_with_series"] = real.time[first_rows], ~is_single[first_rows]
    outlines["series"] = holders(real.entity[is_modelled], modelled.series[is_modelled], entities)
    outlines["rare_rows"] = np.bincount(entity, klass[is_single] > 0, entities)
    outlines["quick_rows"] = np.bincount(entity, is_later & (gap <= gaps.QUICK), entities)

    outlines["weekend_rows"] = np.bincount(entity, weekday_of(time // DAY) >= 5, entities)
    habits = _habits(clock, entity, time, np.where(is_later, gap, 0), entities)
    for name, values in habits.items():
        outlines[name] = np.nan_to_num(values, nan=-1)

    exponents = {name: size_exponent(outlines[name], sizes) for name in timeline.COUNTS}
    counts = {name: outlines[name] / np.maximum(sizes, 1) ** exponent for name, exponent in exponents.items()}
    habits = {"weekend_rows": counts.pop("weekend_rows")} | habits
    columns = {name: outlines[name].astype(float) for name in ("series", "opens_with_series")} | counts
    columns |= {"start": stretched(start), "life": stretched((end - start) / np.maximum(1 - start, 1e-12))}

    days = real.time[first_rows] // DAY, last_time // DAY
    lifetimes = Lifetimes(*days, outlines["opens_with_series"], outlines["series"].astype(np.int64), sizes)
    fixed_gaps = _fixed_gaps(gap[is_later], real.person[is_single][is_later], clock, real)
    outcomes = np.full((len(time), CLASS_TREE + 1), NONE, np.int32)
    outcomes[:, CLASS_TREE] = klass[is_single]
    rows = Timeline(np.append(0, np.cumsum(sizes)), outlines, time, outcomes)
    model = TimesModel(
        clock=clock,
        sizes=fit_numbers(sizes.astype(float), person, noise, "sizes"),
        outlines=fit_number_table(columns, outline_frame(sizes), person, noise, "outlines", [LOG_SIZE]),
        habits=fit_number_table(habits, habits_frame(clock, sizes, outlines), person, noise, "habits"),
        exponents=exponents,
        trees=_timeline_trees(rows, real.person[is_single], clock, fixed_gaps, random),
        fixed_gaps=fixed_gaps,
        series=None if is_single.all() else fit_series(real, modelled, kind, lifetimes, clock),
    )
    series, period = found.series.astype(np.int32), found.period.clip(min=0).astype(np.int32)
    return model, Moments(real, klass, series, period, kind)


def _habits(clock: Clock, entity: Ints, time: Longs, gap: Longs, entities: int) -> dict[str, Floats]:
    """(entities,) for each of `timeline.HABITS`, with NaN where an entity has too few rows."""

    def mean_and_deviation(entity: Ints, values: Floats) -> tuple[Floats, Floats]:
        rows = np.bincount(entity, minlength=entities)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.bincount(entity, values, entities) / rows
            return mean, np.sqrt(
                np.bincount(entity, (values - mean[entity]) ** 2, entities) / (rows - 1.0 * (rows > 0))
            )

    usual_hour, hour_spread = mean_and_deviation(entity, hour_ranks(clock, time))
    is_slow = gap > gaps.QUICK
    _, irregularity = mean_and_deviation(entity[is_slow], np.log(gap[is_slow]))
    of_hours = {"usual_hour": usual_hour, "hour_spread": hour_spread} if clock.tick < DAY else {}
    return of_hours | {"irregularity": irregularity}


def _fixed_gaps(gap: Longs, person: Ints, clock: Clock, real: RealRows) -> Longs:
    """The intervals that many rows have exactly, and far more than have those that are a little longer or shorter."""
    values, value, rows = np.unique(gap, return_inverse=True, return_counts=True)
    reach = np.maximum(values // 4 // clock.tick, 1) * clock.tick
    around = np.searchsorted(values, values - reach), np.searchsorted(values, values + reach, side="right")
    rows_before = np.append(0, np.cumsum(rows))
    usual_rows = (rows_before[around[1]] - rows_before[around[0]] - rows) / (2 * reach // clock.tick)
    is_fixed = (values > clock.tick) & (rows > _FIXED_SHARE * len(gap)) & (rows > 3 * usual_rows)
    is_fixed &= real.noise.are_enough(holders(value, person, len(values)), "gaps")
    return np.asarray(values[is_fixed][np.argsort(-rows[is_fixed], kind="stable")][: gaps.MOST_FIXED])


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
    kind = np.searchsorted([gaps.IN_SECONDS, gaps.IN_TRAFFIC, gaps.IN_PACE], codes, side="right")
    klass = np.unique(4 * by_quantile.klass + kind, return_inverse=True)[1]
    return Outcomes(klass.astype(np.int32), by_quantile.score)
