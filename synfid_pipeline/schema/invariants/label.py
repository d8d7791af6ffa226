"""Finds the columns that restate the label, as the kind of a fraud or the date of its chargeback does."""

import numpy as np
import pandas as pd

from ...compiled import Flags
from ...tables.columns import Column, Numbers
from ...tables.events import Events
from ..holders import FEWEST_PEOPLE

_MOST_MISTAKES = 0.02
"""As a share of the smaller side's rows. No honest feature comes near that."""
_MOST_VALUES = 50
"""With more, a column could tell the classes apart by naming their rows."""
_SCREENED_ROWS = 2_000


def restating_columns(real: Events) -> list[str]:
    """The columns that alone tell the rarest class from the rest, or the commonest.

    They do so by their few values, or by being null or 0.
    """
    classes = sorted(real.classes().values(), key=np.count_nonzero)
    if len(classes) < 2:
        return []
    label = real.schema.roles["label"]
    labelled = np.flatnonzero(~real.role("label").nulls())
    most_values = min(_MOST_VALUES, max(2, real.entities // FEWEST_PEOPLE))

    found = set()
    rarest, commonest = classes[0], classes[-1]
    for is_in_class in [rarest] if len(classes) == 2 else [rarest, commonest]:
        sides = [labelled[is_in_class[labelled] == side] for side in (False, True)]
        if min(map(len, sides)) < FEWEST_PEOPLE:
            continue
        # A sample of both sides rules most columns out cheaply.
        screened = np.concatenate([rows[:: 1 + len(rows) // _SCREENED_ROWS] for rows in sides])
        for name, column in real.columns.items():
            tests = (_tells(column.take(rows), is_in_class[rows], most_values) for rows in (screened, labelled))
            if name != label and all(tests):
                found.add(name)
    return [name for name in real.columns if name in found]


def _tells(column: Column, is_in_class: Flags, most_values: int) -> bool:
    """Whether guessing the commoner side for each of the column's values is nearly always right."""
    values, distinct = pd.factorize(column.hashes())
    if len(distinct) > most_values:
        is_zero = column.values == 0 if isinstance(column, Numbers) else False
        values = column.nulls() + 2 * is_zero  # Only whether it is null (1), zero (2) or neither (0) is left.
    # For each value, its rows in the class and out of it. The guess is wrong on the fewer.
    inside, outside = np.bincount(values, is_in_class), np.bincount(values, ~is_in_class)
    mistakes = np.minimum(inside, outside).sum()
    return bool(mistakes <= _MOST_MISTAKES * min(inside.sum(), outside.sum()))
