"""The features of a profile, the outline of a whole real entity, as the plan for the entity that a row begins.

`put(cells, position, a, b)` records one feature as a *cell*, a pair of bins. The linker's logit has a learned weight
for each cell, and their sum scores this profile against the others on offer.

The cells are `Outline`; then `PerKey` for each *key*, a column whose values recur within an entity; and `PerMeasure`
for each *measure*, a numeric column. Most are crossed with the profile's size, its number of rows.
"""

from enum import IntEnum

import numpy as np

from ....compiled import helper
from ..arrays import Cells, EncodedRows, EntityHistories, Profiles
from ..bins import centred_bin, count_bin, excess_bin, progress_bin, rough_log2, score_level, share_bin, spend_level
from ..records import EntitySummary
from .cells import put, put_nulls


class Outline(IntEnum):
    """Whether the profile suits the row's time, class and amount."""

    PROGRESS_BY_SIZE = 0
    """Large entities begin early."""
    START_AGAINST_PLANNED = 1
    """Whether the profile's real entity began about as far through its table."""
    LIFETIME_AGAINST_TIME_LEFT = 2
    """Whether the planned lifetime fits into the rest of the table."""
    CLASS_BY_RARE_SHARE = 3
    """A rare first row needs a profile with rare rows."""
    SPEND_AGAINST_PEAK = 4
    """The first amount should not pass the planned highest spend in a day."""


class PerKey(IntEnum):
    """What the row's value in a key says of the entity to come."""

    VALUE_BY_SIZE = 0
    """Some values, such as a country, go with large entities."""
    LATER_ROWS_BY_SIZE = 1
    """A value that no one holds, with many rows to come, needs a profile with room for them."""
    NEXT_GAP_BY_SHORTEST = 2
    """If such a value soon returns, the profile should have a gap that short."""
    VALUE_BY_VARIETY = 3
    """Some values go with entities that keep to one, and others with those that change."""


class PerMeasure(IntEnum):
    """Whether the row's normal score in a measure suits the profile."""

    SCORE_BY_PLANNED_MEAN = 0
    """Big spenders start with large amounts."""
    SCORE_AGAINST_HIGHEST = 1
    """The score should not lie above the planned range."""
    SCORE_AGAINST_LOWEST = 2
    """Nor below it."""


_OUTLINE, _PER_KEY, _PER_MEASURE = len(Outline), len(PerKey), len(PerMeasure)


@helper
def put_profile(
    table: EncodedRows, histories: EntityHistories, profiles: Profiles, row: int, profile: int, cells: Cells, start: int
) -> int:
    """Write the cells from `start`, for `profile` as the plan of the entity that `row` begins.

    Returns:
        The position after them.
    """
    plan = profiles.summary[profile]
    size = count_bin(plan.rows)
    _put_outline(table, row, plan, cells, start)
    position = start + _OUTLINE

    for key in range(table.keys.shape[1]):
        occurrence = table.keys[row, key]
        is_new = histories.values[occurrence.value].holders == 0
        shortest = int(plan.shortest_gap) // 2
        variety = share_bin(profiles.distinct[profile, key] - 1, plan.rows - 1)
        put(cells, position + PerKey.VALUE_BY_SIZE, occurrence.value_bin, size)
        put(cells, position + PerKey.LATER_ROWS_BY_SIZE, occurrence.later_rows * 2 + is_new, size)
        put(cells, position + PerKey.NEXT_GAP_BY_SHORTEST, occurrence.next_gap * 2 + is_new, shortest)
        put(cells, position + PerKey.VALUE_BY_VARIETY, occurrence.value_bin, variety)
        position += _PER_KEY

    for measure in range(table.scores.shape[1]):
        score, planned = table.scores[row, measure], profiles.ranges[profile, measure]
        if np.isnan(score) or planned.count == 0:
            put_nulls(cells, position, _PER_MEASURE)
        else:
            level, planned_mean = score_level(score), centred_bin(planned.mean, 3.0, 16)
            put(cells, position + PerMeasure.SCORE_BY_PLANNED_MEAN, centred_bin(score, 4.0, 32), planned_mean)
            put(cells, position + PerMeasure.SCORE_AGAINST_HIGHEST, excess_bin(level, score_level(planned.high)), size)
            put(cells, position + PerMeasure.SCORE_AGAINST_LOWEST, excess_bin(score_level(planned.low), level), size)
        position += _PER_MEASURE
    return position


@helper
def _put_outline(table: EncodedRows, row: int, plan: EntitySummary, cells: Cells, start: int) -> None:
    """Write, from `cells[start]` on, how a profile's totals, `plan`, suit the row's time, class and amount."""
    facts, size = table.facts[row], count_bin(plan.rows)
    put(cells, start + Outline.PROGRESS_BY_SIZE, progress_bin(row, len(table.facts)), size)

    # The cube root stretches the table's start, where most entities begin.
    lateness = np.cbrt(row / len(table.facts)) - np.cbrt(plan.start)
    put(cells, start + Outline.START_AGAINST_PLANNED, centred_bin(lateness, 6.0, 12), size)

    overrun = rough_log2(1 + plan.lifetime) - rough_log2(1 + max(0.0, table.end - facts.time))
    put(cells, start + Outline.LIFETIME_AGAINST_TIME_LEFT, centred_bin(overrun, 2.0, 32), size)

    put(cells, start + Outline.CLASS_BY_RARE_SHARE, share_bin(plan.rare_rows, plan.rows) * 2 + facts.rare, size)
    excess = excess_bin(spend_level(facts.spend), spend_level(plan.peak_spend))
    put(cells, start + Outline.SPEND_AGAINST_PEAK, excess, size)
