"""The features of the prefilter: a small logit that shortlists candidates, and so spares most of them the full one.

In order, they are:

- The gap by the rows left: an entity whose template has many rows left gets its next one sooner.
- For each key, the value's bin by whether the entity seems to hold it: a match counts for more on a rare value.
- The first quantity against both ends of the template's range: an amount outside it is unlikely.
"""

import numpy as np

from .....compiled import at, helper
from ..arrays import Cells, EncodedRows, SamplerState
from ..bins import count_bin, excess_bin, gap_bin, score_bin
from ..state import may_hold
from .layout import set_cell, set_null_cells

GAP_BY_ROWS_LEFT, FIRST_KEY_MATCH = 0, 1
MATCHED = 8
"""A key's second bin is this or more where the entity seems to hold the value."""


def feature_count(keys: int) -> int:
    """How many features a prefilter has."""
    return 2 + keys


@helper
def write_prefilter_cells(
    table: EncodedRows, state: SamplerState, row: int, entity: int, cells: Cells, start: int
) -> int:
    """Write the prefilter's features of the option that `row` joins `entity`, from `cells[start]` on.

    Returns:
        The position after the last.
    """
    latest = state.latest[at(entity)]
    keys = table.keys.shape[1]
    rows_left = count_bin(latest.rows_left)
    set_cell(cells, start + GAP_BY_ROWS_LEFT, gap_bin(table.rows[at(row)].time - latest.time), rows_left)

    # For each key, such as a device: whether the entity may have the row's value, packed with a coarser `rows_left`.
    for key in range(keys):
        occurrence = table.keys[at(row), key]
        match = may_hold(state, entity, key, occurrence.value) * MATCHED + rows_left // 2
        set_cell(cells, start + FIRST_KEY_MATCH + key, occurrence.value_bin, match)

    # For the first quantity alone: how far the row's score lies beyond the entity's highest and lowest bin.
    within_range = start + FIRST_KEY_MATCH + keys
    if table.scores.shape[1] == 0 or np.isnan(table.scores[row, 0]):
        set_null_cells(cells, within_range, 1)
    else:
        binned = score_bin(table.scores[row, 0])
        set_cell(cells, within_range, excess_bin(binned, latest.highest_bin), excess_bin(latest.lowest_bin, binned))
    return within_range + 1
