"""Draws a value that the entity has not had: a level, a number within a bin, or one of the world's values.

A number's *step* is how round it is, such as cents or tens. The *world* has the values that entities share, such as
merchants, and its *leaders* are the commonest. Any other has *tickets*, in proportion to its popularity. Each is for
about one *traffic*, which is time as the share of all rows that have passed, give or take its *leeway*.
"""

import math

import numpy as np

from ...compiled import Floats, OutHashes, helper, mix
from ..codecs.numbers import NULL_CODE
from . import features as feature
from .arrays import BEFORE, Memory, Model, Rows
from .columns import CODE_TREE, LEVEL, NUMBER, OWN_CODE, STEP_TREE, TREES_PER_COLUMN
from .state import change_of_balance, find_entry
from .trees import NONE, chances_for, draw_outcome, uniform

_SPARE = TREES_PER_COLUMN
"""The line of `Memory.allowed` that belongs to no tree."""
_TRIES = 8
_TICKETS_TRIED = 300
_NEAR_TICKETS = 4.0
"""A row first looks among so many tickets on each side of its time, and then further."""
_WIDENING = 1.5
"""By this factor it looks further with each try."""
_ROUNDING = 1e-9
"""As a share of a step: how far a multiple of it may be off, as floats are binary fractions."""


@helper
def draw_fresh(model: Model, memory: Memory, rows: Rows, column: int, row: int, may_overdraw: bool) -> None:
    """Fill in the cell, with a code that `memory.allowed` allows if there is one."""
    about, cell = model.columns[column], rows.cells[row, column]
    is_possible = False
    for attempt in range(_TRIES):
        # The trees know only values that were new. So a known one is drawn again within its code and step, if it can.
        if not is_possible:
            cell.step = draw_step(model, memory, column)
        if not is_possible or attempt % 2 == 0:
            is_possible = _draw_code(model, memory, rows, column, row, may_overdraw)

        if cell.code == NULL_CODE:
            cell.value = np.nan
        elif about.treatment == LEVEL:
            cell.value = cell.code
        elif about.treatment == NUMBER:
            steps = model.steps[about.first_step : about.first_step + about.steps]
            its_bin = model.bins[about.first_code + cell.code]
            cell.value = number_in_bin(its_bin, steps, cell.step, model.popular, memory.random)
        else:
            cell.value = _world_value(model, memory, rows, column, row)
        is_affordable = (
            may_overdraw
            or cell.code == NULL_CODE
            or is_covered(model, rows, column, row, cell.value, memory.reserve[0])
        )
        if is_possible and is_affordable and find_entry(memory, column, cell.value) == NONE:
            return


@helper
def _draw_code(model: Model, memory: Memory, rows: Rows, column: int, row: int, may_overdraw: bool) -> bool:
    """Set the cell's code. Returns whether one met all conditions.

    The conditions are the supports, the cell's step, and a balance that covers the value. If no code meets them all,
    a debit is the smallest. Otherwise they are dropped: first the step and the balance, and then the supports.
    """
    about, cell = model.columns[column], rows.cells[row, column]
    tree, allowed = TREES_PER_COLUMN * column + CODE_TREE, memory.allowed[_SPARE]
    if about.treatment == NUMBER:
        memory.features[about.first_feature + feature.DETAIL] = cell.step
    chances = chances_for(model.forest, tree, memory.features)
    must_be_covered = not may_overdraw and model.balance[0].amount != NONE
    smallest = _allow_codes(model, memory, rows, column, row, must_be_covered)
    if about.guard != NONE and about.leaders:
        _prefer_leaders_that_suit(model, memory, rows, column, row, chances)
    cell.code = draw_outcome(model.forest, tree, chances, allowed, memory.random)
    if cell.code != NONE:
        return True

    if smallest != NONE and change_of_balance(model, rows, column, row, 1.0) < 0:  # The row is a debit.
        cell.code = smallest
        return False
    for code in range(about.codes):
        allowed[code] = memory.allowed[CODE_TREE, code]
    cell.code = draw_outcome(model.forest, tree, chances, allowed, memory.random)
    if cell.code != NONE:
        return False
    allowed[:] = True
    cell.code = max(draw_outcome(model.forest, tree, chances, allowed, memory.random), NULL_CODE)
    return False


@helper
def _allow_codes(model: Model, memory: Memory, rows: Rows, column: int, row: int, must_be_covered: bool) -> int:
    """Mark, in the spare line of `memory.allowed`, the codes that meet all conditions.

    Returns:
        If the balance must cover the value, the smallest code that meets the other conditions. Otherwise NONE.
    """
    about, allowed, smallest = model.columns[column], memory.allowed[_SPARE], NONE
    step, reserve = rows.cells[row, column].step, memory.reserve[0]
    for code in range(about.codes):
        allowed[code] = memory.allowed[CODE_TREE, code]
        low = high = float(code)
        if about.treatment == NUMBER:
            its_bin = model.bins[about.first_code + code]
            allowed[code] &= (its_bin.steps >> step) & 1  # A bin has a bit for each step that has a multiple in it.
            low, high = its_bin.low, its_bin.high
        if allowed[code] and must_be_covered:
            if smallest == NONE:
                smallest = code
            is_low_covered = is_covered(model, rows, column, row, low, reserve)
            allowed[code] = is_low_covered or is_covered(model, rows, column, row, high, reserve)
    return smallest


@helper
def _prefer_leaders_that_suit(model: Model, memory: Memory, rows: Rows, column: int, row: int, chances: int) -> None:
    """Allow either only the leaders that suit the entity, or no leader, so that leaders keep their share in all.

    Were the others simply ruled out, their chances would go to every other code.
    """
    about, allowed = model.columns[column], memory.allowed[_SPARE]
    first, end = OWN_CODE + 1, OWN_CODE + 1 + about.leaders
    share, has_one = 0.0, False
    for code in range(first, end):
        share += model.forest.chances[chances + code]
        allowed[code] = allowed[code] and _suits_guard(model, memory, rows, column, row, code - first)
        has_one |= allowed[code]
    wants_one = has_one and uniform(memory.random) < share
    for code in range(about.codes):
        allowed[code] &= (first <= code < end) == wants_one


@helper
def is_covered(model: Model, rows: Rows, column: int, row: int, value: float, reserve: float) -> bool:
    """Whether, with this value of the column, a running balance stays at the reserve or above."""
    if column == model.balance[0].signed_by and model.columns[column].treatment == LEVEL:
        # The value is the row's type, and its amount is still to come. A debit needs room for a small one.
        return bool(model.signs[int(value)] >= 0 or rows.balance[row, BEFORE] > reserve + model.balance[0].small_debit)
    change = change_of_balance(model, rows, column, row, value)
    return bool(change == 0 or rows.balance[row, BEFORE] + change >= reserve)


@helper
def draw_step(model: Model, memory: Memory, column: int) -> int:
    """How round a number is to be, as a position among its column's steps. Failing all, it is the last and finest."""
    if model.columns[column].steps <= 1:
        return 0
    tree = TREES_PER_COLUMN * column + STEP_TREE
    chances = chances_for(model.forest, tree, memory.features)
    step = draw_outcome(model.forest, tree, chances, memory.allowed[STEP_TREE], memory.random)
    return step if step != NONE else int(model.columns[column].steps - 1)


@helper
def number_in_bin(its_bin: np.record, steps: Floats, step: int, popular: np.ndarray, random: OutHashes) -> float:
    """A value within a `BIN`: one of its price points, or a multiple of `steps[step]` and of no coarser step."""
    low, high, size = its_bin.low, its_bin.high, steps[step]
    if low == high or math.isnan(low):
        return float(low)
    left = uniform(random)
    for position in range(its_bin.first_popular, its_bin.end_popular):
        if popular[position].step == step:
            left -= popular[position].chance
            if left < 0:
                return float(popular[position].value)

    finest = len(steps) - 1
    if size > 0 and math.ceil(low / size - _ROUNDING) > math.floor(high / size + _ROUNDING):  # It has no multiple.
        step, size = finest, steps[finest]
    if size == 0:  # The column has no step at all.
        return float(low + _place_in_bin(its_bin, random) * (high - low))

    # The luckiest of a few wins, so that some values recur across entities, as price points do.
    value = _multiple_in_bin(its_bin, steps, step, random)
    for _ in range(its_bin.rivals if step == finest else 0):
        rival = _multiple_in_bin(its_bin, steps, step, random)
        if _luck_of(rival, size) > _luck_of(value, size):
            value = rival
    return value


@helper
def _luck_of(value: float, size: float) -> np.uint64:
    """An arbitrary number that is always the same for this multiple of the `size`."""
    return mix(np.uint64(abs(np.rint(value / size)) % 2.0**53))


@helper
def _multiple_in_bin(its_bin: np.record, steps: Floats, step: int, random: OutHashes) -> float:
    """A multiple of `steps[step]` within a `BIN` and, if it can be found, of no coarser step."""
    size = steps[step]
    first, last = np.ceil(its_bin.low / size - _ROUNDING), np.floor(its_bin.high / size + _ROUNDING)  # In steps.
    value = its_bin.low
    for _ in range(_TRIES):
        multiple = min(first + np.floor(_place_in_bin(its_bin, random) * (last - first + 1)), last)
        value = on_step(multiple, size)
        is_rounder = False
        for coarser in range(step):
            is_rounder |= is_on_step(value, steps[coarser])
        if not is_rounder:
            break
    return float(value)


@helper
def is_on_step(value: float, size: float) -> bool:
    """Whether the value is a multiple of a step of this size."""
    return bool(abs(value / size - np.rint(value / size)) < _ROUNDING)


@helper
def on_step(multiple: float, size: float) -> float:
    """That multiple of a step. 3 / 10 is 0.3, and 3 * 0.1 is not."""
    return float(multiple * size if size >= 1 else multiple / np.rint(1 / size))


@helper
def _place_in_bin(its_bin: np.record, random: OutHashes) -> float:
    """From 0 to 1, by the bin's density."""
    place = uniform(random)
    if its_bin.tail_index > 0:  # A Pareto tail away from zero, cut off at the bin's ends, by its inverse distribution.
        inner, outer = min(abs(its_bin.low), abs(its_bin.high)), max(abs(its_bin.low), abs(its_bin.high))
        value = inner * (1 - place * (1 - (inner / outer) ** its_bin.tail_index)) ** (-1 / its_bin.tail_index)
        return float((value - inner if its_bin.low > 0 else outer - value) / (outer - inner))
    if uniform(random) < abs(its_bin.tilt):  # The larger of two uniform numbers has a density that rises evenly.
        return max(place, uniform(random)) if its_bin.tilt > 0 else min(place, uniform(random))
    return place


@helper
def _world_value(model: Model, memory: Memory, rows: Rows, column: int, row: int) -> float:
    """A value of the cell's code that is in use at about the row's time, or else one of the entity's own."""
    about, cell = model.columns[column], rows.cells[row, column]
    code = model.codes[about.first_code + cell.code]
    # A code has one run of tickets for rows of the commonest class, and one for the others. Either stands in for both.
    run = int(rows.is_rare[row])
    if code.first_ticket[run] == code.end_ticket[run]:
        run = 1 - run
    first, end = code.first_ticket[run], code.end_ticket[run]

    at_its_time, reach = _first_ticket_from(model, first, end, rows.traffic[row]), _NEAR_TICKETS
    for _ in range(_TICKETS_TRIED if first < end else 0):
        start, stop = max(at_its_time - int(reach), first), min(at_its_time + int(reach), end)
        near = start + int(uniform(memory.random) * (stop - start))
        value = model.tickets[_ticket_like(model, memory, near, first, end, rows.traffic[row])].value
        if _suits_guard(model, memory, rows, column, row, value):
            return float(value)
        reach = min(_WIDENING * reach, end - first)

    cell.code = OWN_CODE
    memory.histories[column].next_own += 1
    return float(memory.histories[column].next_own - 1)


@helper
def _first_ticket_from(model: Model, first: int, end: int, traffic: float) -> int:
    """The first ticket between `first` and `end` that lies at this traffic or later, by binary search."""
    low, high = first, end
    while low < high:
        middle = (low + high) // 2
        if model.tickets[middle].traffic < traffic:
            low = middle + 1
        else:
            high = middle
    return low


@helper
def _ticket_like(model: Model, memory: Memory, near: int, first: int, end: int, traffic: float) -> int:
    """Any ticket between `first` and `end` that has about the leeway of the ticket `near`, and reaches this traffic.

    Rows that took the nearest tickets themselves would bring a small merchant's customers on the same few days.
    """
    leeway = model.tickets[near].leeway
    reach = int(leeway * (end - first))
    start, stop = max(near - reach, first), min(near + reach + 1, end)
    for _ in range(_TRIES):
        other = start + int(uniform(memory.random) * (stop - start))
        ticket = model.tickets[other]
        if leeway / 2 <= ticket.leeway <= 2 * leeway and abs(ticket.traffic - traffic) <= ticket.leeway:
            return other
    return near


@helper
def _suits_guard(model: Model, memory: Memory, rows: Rows, column: int, row: int, value: int) -> bool:
    """Whether the value goes with the entity's constant that is a function of it. Its first user settles that."""
    about = model.columns[column]
    if about.guard == NONE:
        return True
    if memory.settled[about.first_of_guard + value].code == NONE:
        memory.settled[about.first_of_guard + value] = rows.cells[row, about.guard]
    settled, own = memory.settled[about.first_of_guard + value], rows.cells[row, about.guard]
    return bool(settled.value == own.value or settled.code == own.code == NULL_CODE)
