"""The features of a row as the first row of a new entity.

`put(cells, position, a, b)` records one feature as a *cell*, a pair of bins; the linker's logit later sums a learned
weight for each cell. The cells are one for the progress through the table, since most entities begin early; then
`PerKey` for each key, a column whose values recur within an entity; and then one for each measure, a numeric column,
since first rows may have amounts of their own.
"""

from enum import IntEnum

import numpy as np

from ....compiled import helper
from ..arrays import Cells, EncodedRows, EntityHistories
from ..bins import NO_GAP, centred_bin, count_bin, gap_bin, progress_bin
from .cells import put, put_nulls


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
def put_beginning(table: EncodedRows, histories: EntityHistories, row: int, cells: Cells, start: int) -> int:
    """Write the cells from `start`, for `row` as the first row of an entity. Returns the position after them."""
    put(cells, start, progress_bin(row, len(table.facts)), 0)
    position = start + 1

    for key in range(table.keys.shape[1]):
        occurrence = table.keys[row, key]
        value = histories.values[occurrence.value]
        holders = min(count_bin(value.holders), 3)
        idle = gap_bin(max(0.0, table.facts[row].time - value.last_time)) if holders else NO_GAP
        put(cells, position + PerKey.VALUE_BY_HOLDERS, occurrence.value_bin, holders)
        put(cells, position + PerKey.LATER_ROWS_BY_HOLDERS, occurrence.later_rows, holders)
        put(cells, position + PerKey.RECENCY_BY_HOLDERS, idle, holders)
        position += _PER_KEY

    for measure in range(table.scores.shape[1]):
        score = table.scores[row, measure]
        if np.isnan(score):
            put_nulls(cells, position, 1)
        else:
            put(cells, position, centred_bin(score, 4.0, 32), 0)
        position += 1
    return position
