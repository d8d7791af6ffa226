"""The sources that only an amount has: nearly an earlier one, a multiple of it, and a price point of the payee.

A cell's *source* is where its value comes from. A row's *reference* is the entity's last row in the same series, or
its most alike with the same payee. The amount's *anchor* is the payee's column.
"""

import numpy as np

from ...compiled import helper
from ..codecs.numbers import NULL_CODE
from . import features as feature
from .arrays import Memory, Model, Rows
from .columns import AS_REFERENCE, CODE_TREE, LISTED, NEAR, OWN_CODE, PRICE_POINTS, RATIOS, STEP_TREE
from .features import MISSING
from .fresh import draw_step, is_covered, is_on_step, on_step
from .state import find_entry
from .trees import NONE, uniform

_TRIES = 4
_PRIOR_AMOUNTS = 4
"""So many amounts that are on no list join a payee's count, so that its first few say little."""


@helper
def near_row(model: Model, rows: Rows, column: int, row: int, first_row: int, reference: int) -> int:
    """The row whose amount `NEARLY` starts from, or NONE."""
    earlier = reference if reference != NONE else row - 1
    is_usable = model.columns[column].is_amount and earlier >= first_row
    return earlier if is_usable and rows.cells[earlier, column].code != NULL_CODE else NONE


@helper
def price_list_of(model: Model, memory: Memory, rows: Rows, column: int, row: int) -> int:
    """The position of the price list of the row's payee, or NONE."""
    about = model.columns[column]
    if not about.is_amount or about.anchor == NONE:
        return NONE
    payee = rows.cells[row, about.anchor]
    # A leader's price points are the trees' to know, as it has a code of its own.
    is_listed = (
        payee.code != OWN_CODE and not model.codes[model.columns[about.anchor].first_code + payee.code].is_one_value
    )
    return int(payee.value) if is_listed and 0 <= payee.value < len(memory.price_lists) else NONE


@helper
def describe_amounts(model: Model, memory: Memory, rows: Rows, column: int, near: int, price_list: int) -> None:
    """Tell the trees what the amount of the row `near` and the payee's price list offer. Either may be NONE."""
    about = model.columns[column]
    block = memory.features[about.first_feature :]
    block[feature.NEAR_SCORE] = block[feature.LISTED_SHARE] = MISSING
    if near != NONE:
        score = model.bins[about.first_code + rows.cells[near, column].code].score
        block[feature.NEAR_SCORE] = score - block[feature.LEVEL]
    if price_list != NONE and memory.price_lists[price_list].length:
        prices = memory.price_lists[price_list]
        block[feature.LISTED_SHARE] = prices.listed / (prices.amounts + _PRIOR_AMOUNTS)


@helper
def is_near(value: float, earlier: float) -> bool:
    return abs(value - earlier) <= NEAR * abs(earlier)


@helper
def place_on_list(memory: Memory, price_list: int, value: float) -> int:
    """The position of an amount on a payee's price list. NONE if it is not there, or there is no list."""
    for place in range(memory.price_lists[price_list].length if price_list != NONE else 0):
        if memory.price_lists[price_list].value[place] == value:
            return place
    return NONE


@helper
def note_price(memory: Memory, rows: Rows, column: int, row: int, price_list: int) -> None:
    """Count an amount that is new to its entity, and list it if there is room."""
    cell, prices = rows.cells[row, column], memory.price_lists[price_list]
    if cell.code == NULL_CODE or cell.source >= AS_REFERENCE:
        return
    prices.amounts += 1
    prices.listed += cell.source == LISTED
    place = place_on_list(memory, price_list, cell.value)
    if place == NONE and prices.length < PRICE_POINTS:
        place, prices.length = prices.length, prices.length + 1
        prices.value[place], prices.code[place], prices.step[place] = cell.value, cell.code, cell.step
    if place != NONE:
        prices.uses[place] += 1


@helper
def take_listed(model: Model, memory: Memory, rows: Rows, column: int, row: int, price_list: int) -> bool:
    """Set the cell to a price point, by how often each was paid. Returns whether one suits the row."""
    cell, prices = rows.cells[row, column], memory.price_lists[price_list]
    total = 0.0
    for place in range(prices.length):
        cell_value, code, step = prices.value[place], prices.code[place], prices.step[place]
        if _suits(model, memory, rows, column, row, cell_value, code, step):
            total += prices.uses[place]  # Each replaces the choice so far with its share (reservoir sampling).
            if uniform(memory.random) * total < prices.uses[place]:
                cell.value, cell.code, cell.step = cell_value, code, step
    return total > 0


@helper
def take_near(model: Model, memory: Memory, rows: Rows, column: int, row: int, near: int) -> bool:
    """Set the cell to nearly the amount of the row `near`, within the codec's ranges. Returns whether that worked."""
    about, earlier = model.columns[column], rows.cells[near, column].value
    for _ in range(_TRIES):
        step = draw_step(model, memory, column)
        value = earlier * (1 + NEAR * (2 * uniform(memory.random) - 1))
        size = model.steps[about.first_step + step]
        value = on_step(np.rint(value / size), size) if size else value
        if is_near(value, earlier) and value != earlier and _take_value(model, memory, rows, column, row, value, step):
            return True
    return False


@helper
def ratio_to_series(model: Model, rows: Rows, column: int, row: int) -> int:
    """Which of `RATIOS` a real amount has to the last of its series, but for rounding. NONE if it has none."""
    if not has_multiples(model, rows, column, row):
        return NONE
    earlier = rows.cells[rows.predecessor[row], column]
    for position, ratio in enumerate(RATIOS):
        if abs(rows.cells[row, column].value - ratio * earlier.value) <= _rounding_of(model, column, earlier.step):
            return position
    return NONE


@helper
def has_multiples(model: Model, rows: Rows, column: int, row: int) -> bool:
    """Whether the cell is an amount that follows another in its series."""
    before = rows.predecessor[row]
    return bool(model.columns[column].is_amount and before != NONE and rows.cells[before, column].code != NULL_CODE)


@helper
def take_multiple(model: Model, memory: Memory, rows: Rows, column: int, row: int, ratio: float) -> bool:
    """Set the cell to so many times the last amount of its series. Returns whether that suits the row."""
    about, earlier = model.columns[column], rows.cells[rows.predecessor[row], column]
    size = _rounding_of(model, column, earlier.step)
    value = on_step(np.rint(ratio * earlier.value / size), size) if size else ratio * earlier.value
    for step in range(about.steps):  # The cell gets the coarsest step that its value lies on.
        size = model.steps[about.first_step + step]
        if step == about.steps - 1 or is_on_step(value, size):
            return _take_value(model, memory, rows, column, row, value, step)
    return False


@helper
def _rounding_of(model: Model, column: int, step: int) -> float:
    """What a multiple of an amount with this step is rounded to: whole units if it is whole, and else the finest."""
    about = model.columns[column]
    finest = model.steps[about.first_step + about.steps - 1]
    return float(max(finest, 1.0) if model.steps[about.first_step + step] >= 1 else finest)


@helper
def _take_value(model: Model, memory: Memory, rows: Rows, column: int, row: int, value: float, step: int) -> bool:
    """Set the cell to this value, if it lies in one of the codec's bins and suits the row. Returns whether it does."""
    about, cell = model.columns[column], rows.cells[row, column]
    for code in range(1, about.codes):
        its_bin = model.bins[about.first_code + code]
        if its_bin.low <= value <= its_bin.high and _suits(model, memory, rows, column, row, value, code, step):
            cell.value, cell.code, cell.step = value, code, step
            return True
    return False


@helper
def _suits(model: Model, memory: Memory, rows: Rows, column: int, row: int, value: float, code: int, step: int) -> bool:
    """Whether the row may have this amount: its code and step are allowed, it is new, and the balance covers it."""
    is_allowed = memory.allowed[CODE_TREE, code] and memory.allowed[STEP_TREE, step]
    is_new = find_entry(memory, column, value) == NONE
    return bool(is_allowed and is_new and is_covered(model, rows, column, row, value, memory.reserve[0]))
