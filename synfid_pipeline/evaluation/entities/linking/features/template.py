"""The features of the option that a new entity takes a given template, the totals of a real entity, as its targets.

They are `Overall`; then `PerKey` for each match key; and `PerQuantity` for each quantity. Most are crossed with the
template's size, its number of rows.
"""

from enum import IntEnum

import numpy as np

from .....compiled import helper
from ..arrays import Cells, EncodedRows, SamplerState, Templates
from ..bins import (
    centred_bin,
    count_bin,
    excess_bin,
    fine_score_bin,
    mean_score_bin,
    progress_bin,
    rough_log2,
    score_bin,
    share_bin,
    spend_bin,
)
from ..records import EntitySummary
from .layout import set_cell, set_null_cells


class Overall(IntEnum):
    """Whether the template suits the row's time, class and amount."""

    PROGRESS_BY_SIZE = 0
    """Large entities begin early."""
    START_AGAINST_TARGET = 1
    """Whether the template's real entity began about as far through its table."""
    LIFETIME_AGAINST_TIME_LEFT = 2
    """Whether the target lifetime fits into the rest of the table."""
    CLASS_BY_RARE_SHARE = 3
    """A rare first row needs a template with rare rows."""
    SPEND_AGAINST_PEAK = 4
    """The first amount should not pass the template's highest spend in a day."""


class PerKey(IntEnum):
    """What the row's value in a key says of the entity to come."""

    VALUE_BY_SIZE = 0
    """Some values, such as a country, go with large entities."""
    LATER_ROWS_BY_SIZE = 1
    """A value that no one holds, with many rows to come, needs a template with room for them."""
    NEXT_GAP_BY_SHORTEST = 2
    """If such a value soon returns, the template should have a gap that short."""
    VALUE_BY_VARIETY = 3
    """Some values go with entities that keep to one, and others with those that change."""


class PerQuantity(IntEnum):
    """Whether the row's normal score in a quantity suits the template."""

    SCORE_BY_TARGET_MEAN = 0
    """Big spenders start with large amounts."""
    SCORE_AGAINST_HIGHEST = 1
    """The score should not lie above the target range."""
    SCORE_AGAINST_LOWEST = 2
    """Nor below it."""


_OVERALL, _PER_KEY, _PER_QUANTITY = len(Overall), len(PerKey), len(PerQuantity)


@helper
def write_template_cells(
    table: EncodedRows, state: SamplerState, templates: Templates, row: int, template: int, cells: Cells, start: int
) -> int:
    """Write the features of `template` for the entity that `row` begins, from `cells[start]` on.

    Returns:
        The position after the last.
    """
    target = templates.summary[template]
    size = count_bin(target.rows)
    _write_overall(table, row, target, cells, start)
    position = start + _OVERALL

    for key in range(table.keys.shape[1]):
        occurrence = table.keys[row, key]
        is_new = state.values[occurrence.value].holders == 0
        shortest = int(target.shortest_gap) // 2
        variety = share_bin(templates.distinct[template, key] - 1, target.rows - 1)
        set_cell(cells, position + PerKey.VALUE_BY_SIZE, occurrence.value_bin, size)
        set_cell(cells, position + PerKey.LATER_ROWS_BY_SIZE, occurrence.later_rows * 2 + is_new, size)
        set_cell(cells, position + PerKey.NEXT_GAP_BY_SHORTEST, occurrence.next_gap * 2 + is_new, shortest)
        set_cell(cells, position + PerKey.VALUE_BY_VARIETY, occurrence.value_bin, variety)
        position += _PER_KEY

    for quantity in range(table.scores.shape[1]):
        score, target_range = table.scores[row, quantity], templates.ranges[template, quantity]
        if np.isnan(score) or target_range.count == 0:
            set_null_cells(cells, position, _PER_QUANTITY)
        else:
            binned, target_mean = score_bin(score), mean_score_bin(target_range.mean)
            set_cell(cells, position + PerQuantity.SCORE_BY_TARGET_MEAN, fine_score_bin(score), target_mean)
            against_highest = excess_bin(binned, score_bin(target_range.high))
            set_cell(cells, position + PerQuantity.SCORE_AGAINST_HIGHEST, against_highest, size)
            against_lowest = excess_bin(score_bin(target_range.low), binned)
            set_cell(cells, position + PerQuantity.SCORE_AGAINST_LOWEST, against_lowest, size)
        position += _PER_QUANTITY
    return position


@helper
def _write_overall(table: EncodedRows, row: int, target: EntitySummary, cells: Cells, start: int) -> None:
    """Write, from `cells[start]` on, how a template's totals, `target`, suit the row's time, class and amount."""
    this_row, size = table.rows[row], count_bin(target.rows)
    set_cell(cells, start + Overall.PROGRESS_BY_SIZE, progress_bin(row, len(table.rows)), size)

    # The cube root stretches the table's start, where most entities begin.
    lateness = np.cbrt(row / len(table.rows)) - np.cbrt(target.start)
    set_cell(cells, start + Overall.START_AGAINST_TARGET, centred_bin(lateness, 6.0, 12), size)

    overrun = rough_log2(1 + target.lifetime) - rough_log2(1 + max(0.0, table.end - this_row.time))
    set_cell(cells, start + Overall.LIFETIME_AGAINST_TIME_LEFT, centred_bin(overrun, 2.0, 32), size)

    set_cell(
        cells, start + Overall.CLASS_BY_RARE_SHARE, share_bin(target.rare_rows, target.rows) * 2 + this_row.rare, size
    )
    excess = excess_bin(spend_bin(this_row.spend), spend_bin(target.peak_spend))
    set_cell(cells, start + Overall.SPEND_AGAINST_PEAK, excess, size)
