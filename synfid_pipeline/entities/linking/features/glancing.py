"""The few cheap features of a row as an entity's next row, which spare most candidates the full look.

In order, they are:

- The gap by the rows left: an entity that still lacks many rows gets its next one sooner.
- For each key, the value's bin by whether the entity seems to hold it: a match counts for more on a rare value.
- The first measure against both ends of the profile's range: an amount outside it is unlikely.

Each is written to `cells` as a pair of bins, for which the shortlisting logit, the *glance*, has a weight. A *key* is a
column whose values recur within an entity, a *measure* a numeric one, and the *profile* the entity's planned outline.
"""

import numpy as np

from ....compiled import at, helper
from ..arrays import Cells, EncodedRows, EntityHistories
from ..bins import count_bin, excess_bin, gap_bin, score_level
from ..histories import may_hold
from .cells import put, put_nulls

GAP_BY_ROWS_LEFT, FIRST_KEY_MATCH = 0, 1
MATCHED = 8
"""A key's second bin is this or more where the entity seems to hold the value."""


def feature_count(keys: int) -> int:
    """How many features a glance has."""
    return 2 + keys


@helper
def put_glance(table: EncodedRows, histories: EntityHistories, row: int, entity: int, cells: Cells, start: int) -> int:
    """Write the glance's cells from `start`, for `row` as the next row of `entity`. Returns the position after them."""
    latest = histories.latest[at(entity)]
    keys = table.keys.shape[1]
    rows_left = count_bin(latest.rows_left)
    put(cells, start + GAP_BY_ROWS_LEFT, gap_bin(table.facts[at(row)].time - latest.time), rows_left)

    for key in range(keys):
        occurrence = table.keys[at(row), key]
        match = may_hold(histories, entity, key, occurrence.value) * MATCHED + rows_left // 2
        put(cells, start + FIRST_KEY_MATCH + key, occurrence.value_bin, match)

    within_range = start + FIRST_KEY_MATCH + keys
    if table.scores.shape[1] == 0 or np.isnan(table.scores[row, 0]):
        put_nulls(cells, within_range, 1)
    else:
        level = score_level(table.scores[row, 0])
        put(cells, within_range, excess_bin(level, latest.highest_level), excess_bin(latest.lowest_level, level))
    return within_range + 1
