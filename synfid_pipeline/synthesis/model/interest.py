"""Interest: the amount of a series that is a share of the account's mean balance, and which no tree need guess."""

import numpy as np

from ...compiled import Floats, helper
from .arrays import AFTER, Memory, Model, Rows
from .columns import CODE_TREE, FRESH, KIND_STATE
from .fresh import on_step
from .trees import uniform

_DAYS = 30


@helper
def mean_balance(day: Floats, balance: np.ndarray, row: int, first_row: int) -> float:
    """The mean over the month before the row. Before the entity's first row the balance is 0.

    `day` is (rows,), and `balance` is (rows, 2): before each row, and after it.
    """
    since, total = day[row] - _DAYS, 0.0
    for later in range(row, first_row, -1):
        total += balance[later - 1, AFTER] * (day[later] - max(day[later - 1], since))
        if day[later - 1] <= since:
            break
    return total / _DAYS


@helper
def take_interest(model: Model, memory: Memory, rows: Rows, column: int, row: int, first_row: int) -> bool:
    """Set the cell if it is the amount of a row of interest, unless that would be more than any such real one."""
    if column != model.balance[0].amount or not rows.in_series[row]:
        return False
    least, most = model.rates[rows.states[row, KIND_STATE]]
    if most == 0:  # This kind of series is no interest.
        return False
    about, cell = model.columns[column], rows.cells[row, column]
    rate = least + (most - least) * uniform(memory.random)
    value = mean_balance(rows.day, rows.balance, row, first_row) * rate
    finest = model.steps[about.first_step + about.steps - 1]
    value = on_step(max(np.rint(value / finest), 1), finest) if finest else max(value, 0.0)  # At least a cent.
    for code in range(1, about.codes):  # It gets the first allowed bin that reaches so high.
        if memory.allowed[CODE_TREE, code] and value <= model.bins[about.first_code + code].high:
            cell.value, cell.code, cell.step, cell.source = value, code, about.steps - 1, FRESH
            return True
    return False
