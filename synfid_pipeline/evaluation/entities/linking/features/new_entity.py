"""The features of the option that a row begins a new entity.

They are the progress through the table, since most entities begin early; then `PerKey` for each match key; and then
one for each quantity, since first rows may have amounts of their own.
"""

from enum import IntEnum

import numpy as np

from .....compiled import helper
from ..arrays import Cells, EncodedRows, SamplerState
from ..bins import (
    NO_GAP,
    count_bin,
    fine_score_bin,
    gap_bin,
    progress_bin,
)
from .layout import set_cell, set_null_cells


class PerKey(IntEnum):
    """Whether the row's value in a key points to a newcomer. Each is crossed with how many entities hold the value."""

    VALUE_BY_HOLDERS = 0
    """A rare value that no one holds is a newcomer's; one that someone holds is theirs."""
    LATER_ROWS_BY_HOLDERS = 1
    """A new value with many rows to come starts an entity, while one that never returns may be anyone's."""
    RECENCY_BY_HOLDERS = 2
    """A value that was used a moment ago continues a session."""


_PER_KEY = len(PerKey)


@helper
def write_new_entity_cells(table: EncodedRows, state: SamplerState, row: int, cells: Cells, start: int) -> int:
    """Write the features of the option that `row` begins an entity, from `cells[start]` on.

    Returns:
        The position after the last.
    """
    set_cell(cells, start, progress_bin(row, len(table.rows)), 0)
    position = start + 1

    # For each key, such as a device: how many entities have the row's value already, and how long ago one used it.
    for key in range(table.keys.shape[1]):
        occurrence = table.keys[row, key]
        value = state.values[occurrence.value]
        holders = min(count_bin(value.holders), 3)
        idle = gap_bin(max(0.0, table.rows[row].time - value.last_time)) if holders else NO_GAP
        set_cell(cells, position + PerKey.VALUE_BY_HOLDERS, occurrence.value_bin, holders)
        set_cell(cells, position + PerKey.LATER_ROWS_BY_HOLDERS, occurrence.later_rows, holders)
        set_cell(cells, position + PerKey.RECENCY_BY_HOLDERS, idle, holders)
        position += _PER_KEY

    # For each quantity, such as the amount: its normal score. A feature of one variable has 0 as its second bin.
    for quantity in range(table.scores.shape[1]):
        score = table.scores[row, quantity]
        if np.isnan(score):
            set_null_cells(cells, position, 1)
        else:
            set_cell(cells, position, fine_score_bin(score), 0)
        position += 1
    return position
