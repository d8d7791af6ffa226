"""How an identifier's values are shared, which does not depend on what they are called."""

import numpy as np

from ...compiled import Floats, Ints
from ...tables.columns import Categories, per_row

THIRDS = ("busiest third", "middle third", "quietest third")


def rows_with_same_value(column: Categories) -> Floats:
    """(row,): how many rows have its value, or NaN for a null."""
    return np.asarray(per_row(column.counts().astype(float), column.codes, np.nan))


def users_of_value(column: Categories, entity: Categories) -> Floats:
    """(row,): how many entities have its value, or NaN for a null."""
    pairs = np.unique(column.codes.astype(np.int64) * len(entity.levels) + entity.codes)  # Negative for a null.
    users = np.bincount(pairs[pairs >= 0] // len(entity.levels), minlength=len(column.levels))
    return np.asarray(per_row(users.astype(float), column.codes, np.nan))


def thirds(column: Categories) -> Ints:
    """(row,): its position in `THIRDS`, or -1 for a null. The values with most rows make the first third of them."""
    ranks = column.frequency_ranks()
    rows_per_value = np.bincount(ranks[ranks >= 0])
    # With the rows laid out from the commonest value on, a value is in the third that holds its middle row.
    middle_row = np.cumsum(rows_per_value) - rows_per_value / 2
    third_of_value = len(THIRDS) * middle_row / max(1, rows_per_value.sum())
    return np.asarray(per_row(third_of_value.astype(np.int32), ranks, -1))
