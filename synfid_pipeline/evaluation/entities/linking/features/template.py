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
    with_flag,
)
from ..records import EntitySummary, Occurrence, Range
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
    _write_overall(table, row, target, cells, start)
    position = start + _OVERALL
    for key in range(table.keys.shape[1]):
        occurrence = table.keys[row, key]
        is_new = state.values[occurrence.value].holders == 0
        _write_key(occurrence, is_new, target, templates.distinct[template, key], cells, position)
        position += _PER_KEY
    size = count_bin(target.rows)
    for quantity in range(table.scores.shape[1]):
        _write_quantity(table.scores[row, quantity], templates.ranges[template, quantity], size, cells, position)
        position += _PER_QUANTITY
    return position


@helper
def _write_key(
    occurrence: Occurrence, is_new: bool, target: EntitySummary, distinct: float, cells: Cells, start: int
) -> None:
    """Write the `PerKey` features of the row's value in one key, from `cells[start]` on.

    Args:
        is_new: Whether no entity has had the value yet.
        target, distinct: The template's totals, and its number of different values in the key.
    """
    size = count_bin(target.rows)
    shortest = int(target.shortest_gap) // 2
    variety = share_bin(distinct - 1, target.rows - 1)
    set_cell(cells, start + PerKey.VALUE_BY_SIZE, occurrence.value_bin, size)
    set_cell(cells, start + PerKey.LATER_ROWS_BY_SIZE, with_flag(occurrence.later_rows, is_new), size)
    set_cell(cells, start + PerKey.NEXT_GAP_BY_SHORTEST, with_flag(occurrence.next_gap, is_new), shortest)
    set_cell(cells, start + PerKey.VALUE_BY_VARIETY, occurrence.value_bin, variety)


@helper
def _write_quantity(score: float, target: Range, size: int, cells: Cells, start: int) -> None:
    """Write, from `cells[start]` on, how the row's normal score suits a template's range. `size` is its rows' bin."""
    if np.isnan(score) or target.count == 0:
        set_null_cells(cells, start, _PER_QUANTITY)
        return
    binned = score_bin(score)
    set_cell(cells, start + PerQuantity.SCORE_BY_TARGET_MEAN, fine_score_bin(score), mean_score_bin(target.mean))
    set_cell(cells, start + PerQuantity.SCORE_AGAINST_HIGHEST, excess_bin(binned, score_bin(target.high)), size)
    set_cell(cells, start + PerQuantity.SCORE_AGAINST_LOWEST, excess_bin(score_bin(target.low), binned), size)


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

    rare_share = share_bin(target.rare_rows, target.rows)
    set_cell(cells, start + Overall.CLASS_BY_RARE_SHARE, with_flag(rare_share, this_row.rare > 0), size)
    excess = excess_bin(spend_bin(this_row.spend), spend_bin(target.peak_spend))
    set_cell(cells, start + Overall.SPEND_AGAINST_PEAK, excess, size)
