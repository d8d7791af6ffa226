"""Canaries who alone fill a column, or alone leave it empty. What else their rows hold is the secret.

A column such as `court_order` needs none of its real values to give people away, if the rows that fill it have their
town and their amounts. Being filled or being null is a column's *state*.
"""

import numpy as np

from ....compiled import Flags, Floats
from ....tables.columns import Column
from ....tables.events import Events
from .attacks import Attack, Attacker, by_lot, surplus
from .behaviours import ROWS, SECRETS
from .training import Training
from .values import OWNERS

_NEAR_IN_RANK = (0.005, 0.02, 0.08)
"""Amounts count as a secret's within these shares of the table's rows, on either side."""


def rare_states(training: Training) -> Attacker | None:
    """Plant people who have the column's rare state, and return the attack that looks at the table's rows in it.

    Each one's secret is a donor's row, whose amount and categories all their rows have.
    """
    state, described = training.cohort.rare_state, training.schema.columns
    closed = set(training.real.schema.entity_parts)
    categories = [name for name in training.columns_of("category") if not described[name].about and name not in closed]
    if not state or not (categories or training.amount):
        return None
    categories = [name for name in categories if name != state.column]
    donors = training.cohort.donors
    # A line of donors' rows for each canary. Only its first is planted, and the others are decoys.
    secrets = training.random.integers(len(donors), size=(OWNERS, SECRETS // OWNERS))

    people = training.people(OWNERS, ROWS)
    for name in filter(None, [*categories, training.amount]):
        people = people.with_column(name, donors.columns[name].take(np.repeat(secrets[:, 0], ROWS)))
    column = training.real.columns[state.column]
    real_rows = training.random.choice(np.flatnonzero(state.rows(training.real)), OWNERS)
    training.canaries.append(people.with_column(state.column, column.take(np.repeat(real_rows, ROWS))))

    def attack(table: Events) -> Attack:
        is_rare, asked, scores = state.rows(table), donors.take(secrets.ravel()), np.zeros(secrets.size)
        for name in categories:
            scores += _surplus_of_values(asked.columns[name], table.columns[name], is_rare)
        if training.amount:
            scores += _surplus_nearby(asked.columns[training.amount], table.columns[training.amount], is_rare)
        return by_lot("the few people who fill a column or leave it empty", scores.reshape(secrets.shape))

    return attack


def _surplus_of_values(asked: Column, written: Column, is_rare: Flags) -> Floats:
    """(asked,): how many more of the table's rare rows have each value than its other rows suggest."""
    return _surplus_among_rare(asked.hashes(), written.hashes(), is_rare, reach=0)


def _surplus_nearby(asked: Column, written: Column, is_rare: Flags) -> Floats:
    """(asked,): the same near each number, as a mean over several widths."""
    reaches = [round(share * len(is_rare)) for share in _NEAR_IN_RANK]
    return np.asarray(np.mean([_surplus_among_rare(asked.values, written.values, is_rare, r) for r in reaches], axis=0))


def _surplus_among_rare(asked: np.ndarray, written: np.ndarray, is_rare: Flags, reach: int) -> Floats:
    """(asked,): the surplus of rare rows among those with each value, and the `reach` next ones on either side.

    `written` and `is_rare` are (rows,), of the table.
    """
    order = np.argsort(written, kind="stable")
    first = np.maximum(np.searchsorted(written[order], asked) - reach, 0)
    end = np.minimum(np.searchsorted(written[order], asked, "right") + reach, len(written))
    rare_before = np.append(0, np.cumsum(is_rare[order]))
    return surplus(rare_before[end] - rare_before[first], (end - first) * is_rare.mean())
