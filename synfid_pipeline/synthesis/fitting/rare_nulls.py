"""Treats being filled, and being null, as values of a column: too few people's do not show."""

import numpy as np

from ...compiled import Flags
from ...tables.columns import Column, Numbers, null_column
from ..real import RealRows


def with_rare_nulls_settled(real: RealRows) -> RealRows:
    """The rows, where a column that few people fill is empty, and one that few leave empty is filled.

    Otherwise the table would show those few by what goes with it, such as their town. All columns share one noisy
    threshold, so that those which are null together stay so.
    """

    def are_enough(rows: Flags) -> bool:
        return bool(real.noise.are_enough(np.array([len(np.unique(real.person[rows]))]), "nulls")[0])

    settled = {}
    for name, column in real.columns.items():
        is_null = column.nulls()
        if is_null.all() or not is_null.any():
            continue
        if not are_enough(~is_null):
            settled[name] = null_column(len(real), numeric=isinstance(column, Numbers))
        elif not are_enough(is_null):
            settled[name] = _filled(column, is_null)
    return real.with_columns(settled)


def _filled(column: Column, is_null: Flags) -> Column:
    """With the last value before each null, which is mostly the entity's own. The first nulls get the first value."""
    filled_row = np.where(is_null, np.argmin(is_null), np.arange(len(is_null)))
    return column.take(np.maximum.accumulate(filled_row))
