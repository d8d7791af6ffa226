"""A running balance of the real table, as the model's state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...compiled import Floats
from ...schema.holders import FEWEST_PEOPLE
from ...schema.invariants import facts
from ..fitted import HIDDEN
from ..model.columns import KIND_STATE, OWN_CODE, Balance, Frame
from ..model.interest import mean_balance
from ..model.trees import NONE
from ..real import RealRows
from .columns import Encoded
from .encoding import Encoder
from .tables import encode_numbers

_OPENING, _USUAL, _OVERDRAWN = (f"{HIDDEN}{which} balance" for which in ("opening", "usual", "overdrawn"))
_TURNOVER = f"{HIDDEN}turnover"
_PEOPLE_ASKED = 1_000
_FEWEST_FOR_QUARTILES = 4 * FEWEST_PEOPLE
_CLOSELY = 0.3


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


def hidden_columns(balance: RealBalance, real: RealRows) -> list[Encoded]:
    """Constants for each entity's balance: its usual move, its start, its mean, and whether it is ever below zero."""
    before, after = balance.around.T
    constants = {
        _TURNOVER: (np.bincount(real.entity, np.abs(after - before)) / np.diff(real.starts))[real.entity],
        _OPENING: balance.opening,
        _USUAL: (np.bincount(real.entity, after) / np.diff(real.starts))[real.entity],
        _OVERDRAWN: (np.bincount(real.entity, after < 0) > 0)[real.entity].astype(float),
    }
    return [
        encode_numbers(name, values, real.starts, real.person, real.noise, is_constant=True)
        for name, values in constants.items()
    ]


def balance_state(balance: RealBalance, columns: list[Encoded], encoder: Encoder) -> Balance:
    """The balance as the sampler knows it, given all columns in their order."""
    fact, position = balance.fact, {column.design.name: place for place, column in enumerate(columns)}
    signs = [float(fact.sign)]
    if fact.signed_by:
        signs = [float(fact.signs.get(value or "", 0)) for value in encoder.codecs[fact.signed_by].public]
        design = columns[position[fact.signed_by]].design
        if design.leaders:  # A world's values start at 0, and their codes after `OWN_CODE`.
            signs = ([0.0] * (OWN_CODE + 1) + signs[: design.leaders] + [0.0] * design.codes)[: design.codes]
    amounts = columns[position[fact.amount]].design.numbers
    median = amounts.bins["low"][np.searchsorted(np.cumsum(amounts.bins["share"]), 0.5)] if amounts else 0
    return Balance(
        amount=position[fact.amount],
        opening=position[_OPENING],
        usual=position[_USUAL],
        small_debit=max(float(np.nan_to_num(median)), 0),
        debit=position.get(fact.debit or "", NONE),
        signed_by=position.get(fact.signed_by or "", NONE),
        signs=signs,
        rates=_rates(balance, encoder.real, encoder.frame),
    )


def _rates(balance: RealBalance, real: RealRows, frame: Frame) -> dict[int, tuple[float, float]]:
    """The kinds of series whose amounts follow the mean balance closely, with the quartiles of that ratio.

    They follow it if the ratio varies far less than the amounts do. Each person counts by one row, at random.
    """
    amounts, kind = real.columns[balance.fact.amount].values, frame.states[:, KIND_STATE]
    random, rates = real.noise.stream("interest"), {}
    for its_kind in range(1, kind.max() + 1):
        shuffled = random.permutation(np.flatnonzero((kind == its_kind) & (amounts > 0)))
        rows = shuffled[np.sort(np.unique(real.person[shuffled], return_index=True)[1])][:_PEOPLE_ASKED]
        first_rows = real.starts[real.entity[rows]]
        pairs = zip(rows.tolist(), first_rows.tolist(), strict=True)
        means = np.array([mean_balance(frame.day, balance.around, row, first_row) for row, first_row in pairs])
        if np.count_nonzero(means > 0) < _FEWEST_FOR_QUARTILES:
            continue
        least, most = np.quantile(amounts[rows][means > 0] / means[means > 0], [0.25, 0.75])
        low, high = np.quantile(amounts[rows], [0.25, 0.75])
        if np.log(most / least) < _CLOSELY * np.log(high / low):
            rates[its_kind] = float(f"{least:.3g}"), float(f"{most:.3g}")
    return rates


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
