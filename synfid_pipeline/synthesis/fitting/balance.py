"""A running balance of the real table, as the model's state."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Longs
from ...schema.holders import FEWEST_PEOPLE
from ...schema.invariants import facts
from ...tables.columns import per_row
from ..fitted import HIDDEN
from ..model.columns import KIND_STATE, OWN_CODE, Balance, Design, Frame
from ..model.interest import mean_balance
from ..model.trees import NONE
from ..real import RealRows
from ..rows import value_changes
from .columns import Encoded
from .encoding import Encoder
from .tables import encode_numbers

_OPENING, _USUAL, _OVERDRAWN = (f"{HIDDEN}{which} balance" for which in ("opening", "usual", "overdrawn"))
_TURNOVER = f"{HIDDEN}turnover"
_PEOPLE_ASKED = 1_000
_FEWEST_FOR_QUARTILES = 4 * FEWEST_PEOPLE
_QUARTILES = (0.25, 0.75)
_CLOSELY = 0.3
"""Interest's ratio to the balance has under this share of its amounts' spread, both as logarithms."""
_DECIMALS = 6
"""Enough for any currency, and few enough to undo the errors of adding floats."""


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
        signs = _signs_by_code(fact, encoder.codecs[fact.signed_by].public, columns[position[fact.signed_by]].design)
    return Balance(
        amount=position[fact.amount],
        opening=position[_OPENING],
        usual=position[_USUAL],
        small_debit=max(_about_the_median(columns[position[fact.amount]].design), 0),
        debit=position.get(fact.debit or "", NONE),
        signed_by=position.get(fact.signed_by or "", NONE),
        signs=signs,
        rates=_rates(balance, encoder.real, encoder.frame),
    )


def _signs_by_code(fact: facts.Balance, values: Sequence[str | None], design: Design) -> list[float]:
    """For each code of the column that tells credits from debits, its sign or 0. `values` are its public ones."""
    of_values = [float(fact.signs.get(value or "", 0)) for value in values]
    if not design.leaders:  # A small category's codes are its values' positions.
        return of_values
    # Of a column with many values, only the leaders have codes of their own. Those follow `OWN_CODE`.
    signs = [0.0] * design.codes
    for code, sign in enumerate(of_values[: design.leaders], start=OWN_CODE + 1):
        signs[code] = sign
    return signs


def _about_the_median(design: Design) -> float:
    """The lower end of the bin that holds a column's median. It is 0 if that is a null, or the column no number."""
    if not design.numbers:
        return 0
    bins = design.numbers.bins
    middle = np.searchsorted(np.cumsum(bins["share"]), 0.5)
    return float(np.nan_to_num(bins["low"][middle]))


def _rates(balance: RealBalance, real: RealRows, frame: Frame) -> dict[int, tuple[float, float]]:
    """The kinds of series whose amounts follow the mean balance closely, with the quartiles of that ratio.

    They follow it if the ratio varies far less than the amounts do. Each person counts by one row, at random.
    """
    amounts, kind = real.columns[balance.fact.amount].values, frame.states[:, KIND_STATE]
    random, rates = real.noise.stream("interest"), {}
    for its_kind in range(1, kind.max() + 1):  # The kind 0 is of the rows outside series.
        rows = _one_row_of_each_person(real, np.flatnonzero((kind == its_kind) & (amounts > 0)), random)
        first_rows = real.starts[real.entity[rows]]
        pairs = zip(rows.tolist(), first_rows.tolist(), strict=True)
        means = np.array([mean_balance(frame.day, balance.around, row, first_row) for row, first_row in pairs])
        in_credit = means > 0
        if np.count_nonzero(in_credit) < _FEWEST_FOR_QUARTILES:
            continue
        low_rate, high_rate = np.quantile(amounts[rows][in_credit] / means[in_credit], _QUARTILES)
        low_amount, high_amount = np.quantile(amounts[rows], _QUARTILES)
        if np.log(high_rate / low_rate) < _CLOSELY * np.log(high_amount / low_amount):
            rates[its_kind] = float(f"{low_rate:.3g}"), float(f"{high_rate:.3g}")  # Rounded, to be nobody's own.
    return rates


def _one_row_of_each_person(real: RealRows, rows: Longs, random: np.random.Generator) -> Longs:
    """One of these rows at random for each person, or for `_PEOPLE_ASKED` of them."""
    shuffled = random.permutation(rows)
    _, first_of_person = np.unique(real.person[shuffled], return_index=True)
    return shuffled[np.sort(first_of_person)][:_PEOPLE_ASKED]


def _measured(real: RealRows, fact: facts.Balance) -> RealBalance:
    """The balance before and after each row. The table shows one of those, and the other follows from the amount."""
    change, shown = _changes(real, fact), real.columns[fact.column].values
    before = (shown if fact.before else shown - change).round(_DECIMALS)
    after = (before + change).round(_DECIMALS)
    opening = before[_opening_rows(real, before, after)]
    return RealBalance(fact, np.nan_to_num(np.column_stack([before, after])), opening[real.entity])


def _changes(real: RealRows, fact: facts.Balance) -> Floats:
    """(rows,): what each adds to the balance. A null adds nothing."""
    sign = np.full(len(real), float(fact.sign))
    if fact.signed_by:
        types = real.columns[fact.signed_by].categories
        sign_of_type = np.array([fact.signs.get(text, 0) for text in types.text.to_pylist()], float)
        sign = per_row(sign_of_type, types.codes, 0.0)
    change = sign * np.nan_to_num(real.columns[fact.amount].values)
    if fact.debit:
        change -= np.nan_to_num(real.columns[fact.debit].values)
    return np.asarray(change)


def _opening_rows(real: RealRows, before: Floats, after: Floats) -> Longs:
    """(entities,): each one's truly first row, given the balance before and after all rows.

    Rows of one moment may be out of order. The first of them is the one that starts where no other ends.
    """
    rows = np.flatnonzero(real.time == real.at_first_row(real.time))
    entity = real.entity[rows]
    # A complex number holds a pair of an entity and a balance, so that `isin` compares both.
    follows_another = np.isin(entity + 1j * before[rows].round(), entity + 1j * after[rows].round())
    order = np.lexsort((follows_another, entity))
    return rows[order][value_changes(entity[order])]
