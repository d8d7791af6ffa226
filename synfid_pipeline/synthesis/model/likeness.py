"""How alike two rows of one entity are, in the cells that have been drawn so far.

An earlier row says most about the next cell if it is like this one: the amount of an order of two discs follows the
last order of two discs. A column's *anchor* is an earlier column, such as the payee, and a number's *score* is its rank
on a normal scale.
"""

import numpy as np

from ...compiled import helper
from ..codecs.numbers import NULL_CODE
from .arrays import Model, Rows
from .columns import NUMBER
from .trees import NONE

_REFERENCE_REACH = 48
"""How many rows back the same payee is looked for."""
_COLUMNS_COMPARED = 6
_UNLIKE_SCORES = 0.7
"""Two numbers whose scores are this far apart are as unlike as two categories."""


@helper
def reference_row(model: Model, rows: Rows, column: int, row: int, first_row: int) -> int:
    """The row before in the same series, or else the most alike with the same value of the anchor, or else NONE."""
    anchor = model.columns[column].anchor
    if rows.predecessor[row] != NONE or anchor == NONE:
        return int(rows.predecessor[row])
    nearest, least = NONE, np.inf
    for earlier in range(row - 1, max(row - _REFERENCE_REACH, first_row) - 1, -1):
        if not differ(rows.cells[earlier, anchor], rows.cells[row, anchor]):
            distance = unlikeness(model, rows, column, row, earlier)
            if distance == 0:
                return earlier
            if distance < least:
                nearest, least = earlier, distance
    return nearest


@helper
def unlikeness(model: Model, rows: Rows, column: int, row: int, earlier: int) -> float:
    """About how many of the few cells before this column differ between the two rows. The anchor's does not count."""
    distance = 0.0
    distance += rows.in_series[row] != rows.in_series[earlier]
    distance += rows.is_rare[row] != rows.is_rare[earlier]
    for other in range(max(column - _COLUMNS_COMPARED, 0), column):
        about, own, earlier_cell = model.columns[other], rows.cells[row, other], rows.cells[earlier, other]
        if other == model.columns[column].anchor or about.parent != NONE or not differ(own, earlier_cell):
            continue
        if about.treatment == NUMBER and own.code != NULL_CODE and earlier_cell.code != NULL_CODE:
            bins = model.bins[about.first_code :]
            distance += abs(bins[own.code].score - bins[earlier_cell.code].score) / _UNLIKE_SCORES
        else:
            distance += 1
    return distance


@helper
def differ(one: np.record, other: np.record) -> bool:
    """Whether two cells have other values. Two nulls do not."""
    return bool(one.value != other.value and (one.code != NULL_CODE or other.code != NULL_CODE))
