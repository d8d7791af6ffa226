"""The features of a row as the next row of an entity that has begun.

`put(cells, position, a, b)` records one feature as a *cell*: a pair of bins, `a` under 32 and `b` under 16. The
linker's logit has a learned weight for each cell, and their sum scores the *option* that the row joins this entity.
Each `_put_` function writes its group's cells from `cells[start]` on.

An option's cells are those of the *glance*, the cheap model that shortlists entities; then `Timing` and `Conduct`;
`PerKey` for each *key*, a column whose values recur within an entity, such as a device; and `PerMeasure` for each
*measure*, a numeric column such as the amount. A row is *rare* if its class is any but the commonest.

`latest` is the entity's state at its last row, `so_far` its totals, and `plan` the same totals of its *profile*: the
real entity whose whole life it is to imitate. Many features are crossed with the rows left, since what the plan still
lacks grows urgent as they run out.
"""

from enum import IntEnum

import numpy as np

from ....compiled import at, helper
from ..arrays import Cells, EncodedRows, EntityHistories, Profiles
from ..bins import (
    DAY,
    HOUR,
    centred_bin,
    clipped_bin,
    count_bin,
    excess_bin,
    faded,
    gap_bin,
    log_bin,
    progress_bin,
    score_level,
    share_bin,
    spend_level,
)
from ..histories import holding_of
from ..records import EntitySummary, Latest, RowFacts
from . import glancing
from .cells import put, put_nulls


class Timing(IntEnum):
    """Whether the entity is due for a row. The gap is the time since its latest."""

    PROGRESS_BY_ROWS_LEFT = 0
    """Near the table's end, an entity that lacks many rows must take them."""
    GAP_BY_PLANNED_SIZE = 1
    """Large entities have short gaps."""
    GAP_BY_PREVIOUS_GAP = 2
    """Short gaps come in runs, and habits repeat."""
    LIFETIME_BY_ROWS_SO_FAR = 3
    """How long an entity takes to reach so many rows."""
    GAP_BY_ROWS_IN_DAY = 4
    """Whether a busy day goes on."""
    GAP_BY_ROWS_IN_HOUR = 5
    """Whether a burst goes on."""
    GAP_AGAINST_TABLE_END = 6
    """Whether the gap is longer or shorter than one that spreads the rows left over the rest of the table."""
    GAP_AGAINST_PLANNED_END = 7
    """The same, over the rest of the planned lifetime."""
    SHORT_GAPS_OWED = 8
    """Whether the plan still lacks gaps of under an hour or a day, and this is one."""
    GAP_AGAINST_LONGEST = 9
    """The planned longest gap should be reached once, and not passed."""
    GAP_AGAINST_SHORTEST = 10
    """The same for the shortest."""
    BURST_AGAINST_PEAK = 11
    """The same for the planned most rows in an hour."""


class Conduct(IntEnum):
    """Whether the row's class, amount and place suit the entity."""

    RARE_ROWS_OWED = 0
    """Whether the plan still lacks rare rows, and whether this row and the last are rare: fraud comes in runs."""
    SPEND_AGAINST_PEAK = 1
    """The planned highest spend in a day should be reached once, and not passed."""
    AMOUNT_BY_RECENT_SPEND = 2
    """What size of payment follows a day of little or much spending."""
    DISTANCE_BY_GAP = 3
    """How far an entity travels in so much time."""


class PerKey(IntEnum):
    """Whether the row's value in a key suits the entity.

    The first three cross something with the entity's *familiarity* with the value: 0 if it is new to all, 1 if only
    others hold it, and from 2 up by the share of the entity's rows that had it, and whether the latest did.
    """

    FAMILIARITY_BY_VALUE = 0
    """A match on a rare value says more than one on a common value."""
    FAMILIARITY_BY_GAP = 1
    """Rows of one session share their values more than distant rows do."""
    FAMILIARITY_BY_LOYALTY = 2
    """With the rows so far: how much of a held value is this entity's, or else whether it has ever changed values."""
    NEW_VALUES_OWED = 3
    """Whether the plan still lacks different values, and this is a new one."""
    SHARING_BY_RECENCY = 4
    """How many entities hold the value, whether this one had it last, and how long ago anyone did."""
    LATER_ROWS_BY_ROWS_LEFT = 5
    """Whether the entity has room for the later rows with this value or, if that is new to it, with its last one."""
    RECENT_VARIETY_BY_GAP = 6
    """How many different values it has had in the last day, and whether this is one of them."""


class PerMeasure(IntEnum):
    """Whether the row's normal score in a measure suits the entity."""

    SCORE_BY_PLANNED_MEAN = 0
    """Big spenders pay large amounts."""
    SCORE_AGAINST_HIGHEST = 1
    """The planned highest score should be reached once, and not passed."""
    SCORE_AGAINST_LOWEST = 2
    """The same for the lowest."""
    STEP_BY_GAP = 3
    """The change from the entity's last score: exact repeats, and measures that only drift or only rise."""
    SCORE_AGAINST_MEAN_SO_FAR = 4
    """How closely an entity keeps to its mean, which is better known with more rows."""
    SCORE_AGAINST_HIGHEST_SO_FAR = 5
    """How often an entity sets a new record, and by how much."""


_TIMING, _CONDUCT, _PER_KEY, _PER_MEASURE = len(Timing), len(Conduct), len(PerKey), len(PerMeasure)
_EARTH_RADIUS_KM = 6371.0
_NO_PLACE = 15
HELD = 2
"""The lowest familiarity with a value that the entity holds."""


def first_of_key(key: int, keys: int) -> int:
    """The position of a key's first feature among an option's, where there are `keys` keys."""
    return glancing.feature_count(keys) + _TIMING + _CONDUCT + _PER_KEY * key


def first_of_measures(keys: int) -> int:
    """The position of the measures' features, which come last."""
    return first_of_key(keys, keys)


def feature_count(keys: int, measures: int) -> int:
    """How many features an option of joining has, with the glance's. No other kind of option has more."""
    return first_of_measures(keys) + _PER_MEASURE * measures


@helper
def put_joining(
    table: EncodedRows, histories: EntityHistories, profiles: Profiles, row: int, entity: int, cells: Cells, start: int
) -> int:
    """Write all cells from `start`, for `row` as the next row of `entity`. Returns the position after them."""
    latest, so_far = histories.latest[entity], histories.summary[entity]
    plan = profiles.summary[latest.profile]
    position = glancing.put_glance(table, histories, row, entity, cells, start)
    _put_timing(table, row, latest, so_far, plan, cells, position)
    position += _TIMING
    _put_conduct(table.facts[row], latest, so_far, plan, cells, position)
    position += _CONDUCT
    position = _put_keys(table, histories, profiles, row, entity, cells, position)
    return _put_measures(table, histories, profiles, row, entity, cells, position)


@helper
def _put_timing(
    table: EncodedRows, row: int, latest: Latest, so_far: EntitySummary, plan: EntitySummary, cells: Cells, start: int
) -> None:
    """Write the `Timing` features: how the time since the entity's last row suits its past and its plan."""
    seconds = table.facts[row].time - latest.time
    gap, rows_left = gap_bin(seconds), count_bin(latest.rows_left)
    put(cells, start + Timing.PROGRESS_BY_ROWS_LEFT, progress_bin(row, len(table.facts)), rows_left)
    put(cells, start + Timing.GAP_BY_PLANNED_SIZE, gap, count_bin(plan.rows))
    put(cells, start + Timing.GAP_BY_PREVIOUS_GAP, gap, latest.gap // 2)
    put(cells, start + Timing.LIFETIME_BY_ROWS_SO_FAR, gap_bin(so_far.lifetime + seconds), count_bin(so_far.rows))
    put(cells, start + Timing.GAP_BY_ROWS_IN_DAY, gap, log_bin(latest.day_rows, 3.0, 15))
    put(cells, start + Timing.GAP_BY_ROWS_IN_HOUR, gap, log_bin(latest.hour_rows, 3.0, 15))

    gaps_to_come = max(latest.rows_left, 1)
    even_gap = gap_bin(max(0.0, table.end - latest.time) / gaps_to_come)
    put(cells, start + Timing.GAP_AGAINST_TABLE_END, clipped_bin(gap - even_gap, -24, 7), rows_left)
    even_gap = gap_bin(max(0.0, plan.lifetime - so_far.lifetime) / gaps_to_come)
    put(cells, start + Timing.GAP_AGAINST_PLANNED_END, clipped_bin(gap - even_gap, -24, 7), rows_left)

    owed_to_hour = share_bin(plan.gaps_to_hour - so_far.gaps_to_hour, gaps_to_come)
    owed_to_day = share_bin(plan.gaps_to_day - so_far.gaps_to_day, gaps_to_come)
    length = (seconds > HOUR) + (seconds > DAY)
    is_last_row = latest.rows_left == 1
    put(cells, start + Timing.SHORT_GAPS_OWED, owed_to_hour * 3 + length, owed_to_day * 2 + is_last_row)

    reached = so_far.longest_gap >= plan.longest_gap
    put(cells, start + Timing.GAP_AGAINST_LONGEST, excess_bin(gap, int(plan.longest_gap)) * 2 + reached, rows_left)
    shortest = int(plan.shortest_gap) // 2
    reached = int(so_far.shortest_gap) // 2 <= shortest
    put(cells, start + Timing.GAP_AGAINST_SHORTEST, excess_bin(shortest, gap // 2) * 2 + reached, rows_left)

    # Faded counts are fractions: the halves round them, and the further 1 is this row.
    hour_rows = faded(latest.hour_rows, seconds, HOUR)
    peak = count_bin(plan.peak_burst + 0.5)
    excess = clipped_bin(count_bin(hour_rows + 1.5) - peak, -4, 3)
    reached = count_bin(so_far.peak_burst + 0.5) >= peak
    in_burst = hour_rows > 0.5
    put(cells, start + Timing.BURST_AGAINST_PEAK, (excess * 2 + reached) * 2 + in_burst, peak)


@helper
def _put_conduct(
    facts: RowFacts, latest: Latest, so_far: EntitySummary, plan: EntitySummary, cells: Cells, start: int
) -> None:
    """Write the `Conduct` features: how the row's class, amount and place, its `facts`, suit the entity."""
    seconds, rows_left = facts.time - latest.time, count_bin(latest.rows_left)
    owed = share_bin(plan.rare_rows - so_far.rare_rows, latest.rows_left)
    put(cells, start + Conduct.RARE_ROWS_OWED, (owed * 2 + facts.rare) * 2 + latest.rare, rows_left)

    spent = faded(latest.day_spend, seconds, DAY)
    peak = spend_level(plan.peak_spend)
    excess = excess_bin(spend_level(spent + facts.spend), peak)
    reached = spend_level(so_far.peak_spend) >= peak
    put(cells, start + Conduct.SPEND_AGAINST_PEAK, excess * 2 + reached, rows_left)
    put(cells, start + Conduct.AMOUNT_BY_RECENT_SPEND, spend_level(spent), spend_level(facts.spend) // 2)

    squared_chord = (facts.x - latest.x) ** 2 + (facts.y - latest.y) ** 2 + (facts.z - latest.z) ** 2
    distance = _NO_PLACE if np.isnan(squared_chord) else log_bin(squared_chord * _EARTH_RADIUS_KM**2, 0.5, 14)
    put(cells, start + Conduct.DISTANCE_BY_GAP, gap_bin(seconds), distance)


@helper
def _put_keys(
    table: EncodedRows, histories: EntityHistories, profiles: Profiles, row: int, entity: int, cells: Cells, start: int
) -> int:
    """Write the features in `PerKey`, for each key. Returns the position after them."""
    now, latest, so_far = table.facts[row].time, histories.latest[entity], histories.summary[entity]
    seconds = now - latest.time
    gap, rows_so_far, rows_left = gap_bin(seconds), count_bin(so_far.rows), count_bin(latest.rows_left)
    for key in range(table.keys.shape[1]):
        occurrence, use = table.keys[row, key], histories.uses[entity, key]
        value = histories.values[at(occurrence.value)]
        holding = holding_of(histories, entity, key, occurrence.value)
        held = holding.rows > 0
        if held:
            familiarity = share_bin(holding.rows, so_far.rows) * 2 + (use.value == occurrence.value)
            loyalty = share_bin(holding.rows, value.rows) // 2
            later_rows = occurrence.later_rows
            age = now - holding.last_time
            freshness = 1 + (age <= DAY) + (age <= HOUR)
        else:
            familiarity = int(value.holders > 0)
            loyalty = int(use.distinct > 1)
            later_rows = use.later_rows
            freshness = 0
        put(cells, start + PerKey.FAMILIARITY_BY_VALUE, occurrence.value_bin, familiarity)
        put(cells, start + PerKey.FAMILIARITY_BY_GAP, gap, familiarity)
        put(cells, start + PerKey.FAMILIARITY_BY_LOYALTY, min(rows_so_far, 7) * 4 + loyalty, familiarity)

        lacking = profiles.distinct[latest.profile, key] - use.distinct
        owed = share_bin(lacking, latest.rows_left)
        put(cells, start + PerKey.NEW_VALUES_OWED, (owed * 2 + held) * 2 + (lacking < 0), rows_left)

        holders = min(7, count_bin(value.holders))
        had_it_last = value.last_holder == entity
        idle = gap_bin(max(0.0, now - value.last_time)) // 2
        put(cells, start + PerKey.SHARING_BY_RECENCY, (holders * 2 + held) * 2 + had_it_last, idle)

        put(cells, start + PerKey.LATER_ROWS_BY_ROWS_LEFT, later_rows * 2 + held, rows_left)
        variety = log_bin(faded(use.day_distinct, seconds, DAY), 2.5, 7)
        put(cells, start + PerKey.RECENT_VARIETY_BY_GAP, variety * 4 + freshness, gap // 2)
        start += _PER_KEY
    return start


@helper
def _put_measures(
    table: EncodedRows, histories: EntityHistories, profiles: Profiles, row: int, entity: int, cells: Cells, start: int
) -> int:
    """Write the features in `PerMeasure`, for each measure. Returns the position after them."""
    latest = histories.latest[entity]
    gap = gap_bin(table.facts[row].time - latest.time)
    rows_so_far, rows_left = count_bin(histories.summary[entity].rows), count_bin(latest.rows_left)
    for measure in range(table.scores.shape[1]):
        first = start + measure * _PER_MEASURE
        score = table.scores[row, measure]
        so_far, plan = histories.ranges[entity, measure], profiles.ranges[latest.profile, measure]
        if np.isnan(score) or so_far.count == 0:
            put_nulls(cells, first, _PER_MEASURE)
            continue
        planned_mean = centred_bin(plan.mean, 3.0, 16)
        put(cells, first + PerMeasure.SCORE_BY_PLANNED_MEAN, centred_bin(score, 4.0, 32), planned_mean)

        level, lowest, highest = score_level(score), score_level(plan.low), score_level(plan.high)
        reached = score_level(so_far.high) >= highest
        put(cells, first + PerMeasure.SCORE_AGAINST_HIGHEST, excess_bin(level, highest) * 2 + reached, rows_left)
        reached = score_level(so_far.low) <= lowest
        put(cells, first + PerMeasure.SCORE_AGAINST_LOWEST, excess_bin(lowest, level) * 2 + reached, rows_left)

        put(cells, first + PerMeasure.STEP_BY_GAP, _step_bin(score - so_far.last), gap // 2)
        put(cells, first + PerMeasure.SCORE_AGAINST_MEAN_SO_FAR, centred_bin(score - so_far.mean, 4.0, 32), rows_so_far)

        over_record = centred_bin(score - so_far.high, 6.0, 32)
        experience, height = min(rows_so_far // 2, 3), clipped_bin(level, 8, 14) // 2
        put(cells, first + PerMeasure.SCORE_AGAINST_HIGHEST_SO_FAR, over_record, experience * 4 + height)
    return start + table.scores.shape[1] * _PER_MEASURE


@helper
def _step_bin(step: float) -> int:
    """0 to 30: a change in a normal score, on a log scale to either side of 15, which is no change at all."""
    if step == 0:
        return 15
    size = 1 + log_bin(abs(step) * 512, 1.3, 14)
    return 15 + size if step > 0 else 15 - size
