"""A running balance of the real table, as the model's state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...compiled import Floats
from ...schema.invariants import facts
from ..real import RealRows


class RealBalance(NamedTuple):
    fact: facts.Balance
    around: np.ndarray
    """(rows, 2): the balance before each row, and after it."""
    opening: Floats
    """(rows,): the balance before the first row of each row's entity."""


def real_balance(real: RealRows, known: Sequence[facts.Fact | None]) -> RealBalance | None:
    """The first running balance among the known facts whose columns the model has."""
    for fact in known:
        if isinstance(fact, facts.Balance):
            names = [name for name in (fact.column, fact.amount, fact.debit, fact.signed_by) if name]
            if all(name in real.columns for name in names):
                return _measured(real, fact)
    return None


def _measured(real: RealRows, fact: facts.Balance) -> RealBalance:
    sign = np.full(len(real), float(fact.sign))
    if fact.signed_by:
        kinds = real.columns[fact.signed_by].categories
        sign = np.array([*(fact.signs.get(kind, 0) for kind in kinds.text.to_pylist()), 0.0])[kinds.codes]
    change = sign * np.nan_to_num(real.columns[fact.amount].values)
    if fact.debit:
        change -= np.nan_to_num(real.columns[fact.debit].values)
    shown = real.columns[fact.column].values
    before = (shown if fact.before else shown - change).round(6)
    after = (before + change).round(6)

    # Rows of one moment may be out of order. The first of them is the one that starts where no other ends.
    opening_rows = np.flatnonzero(real.time == real.at_first_row(real.time))
    entity = real.entity[opening_rows]
    follows_another = np.isin(entity + 1j * before[opening_rows].round(), entity + 1j * after[opening_rows].round())
    order = np.lexsort((follows_another, entity))
    first = opening_rows[order][np.unique(entity[order], return_index=True)[1]]
    return RealBalance(fact, np.nan_to_num(np.column_stack([before, after])), before[first][real.entity])
