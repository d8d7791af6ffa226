"""A history's state: what an entity remembers, and the features that follow from it.

Fitting goes along the real histories, and drawing along the new ones, with this same code.

A remembered value is an *entry*, and its *source* says how it would be taken again, such as the latest or the
favourite. A row's *reference* is the entity's last row in the same series, or its most alike with the same payee. A
number's *score* is its rank on a normal scale.
"""

import math

import numpy as np

from ...compiled import helper
from ..codecs.numbers import NULL_CODE
from . import features as feature
from .arrays import Memory, Model, Rows
from .columns import (
    AS_OTHER_ROW,
    AS_REFERENCE,
    EARLIER,
    EARLIER_RANGES,
    FAVOURITE,
    KIND_STATE,
    LATEST,
    OF_OTHER_ROWS,
    OWN_CODE,
    SORT_STATE,
    Treatment,
)
from .features import MISSING
from .likeness import differ, unlikeness
from .trees import NONE

LEVEL, NUMBER, WORLD = int(Treatment.LEVEL), int(Treatment.NUMBER), int(Treatment.WORLD)
_UNLIKE_APPEAL = 0.2
"""A number is this much less likely to be repeated for each cell in which its row was unlike this one."""
_LARGEST_SCORE = 4.0
_RECENT_TRAFFIC = 0.01
"""A row is recent for about this share of the table's traffic: a few days of a year."""


@helper
def begin_entity(model: Model, memory: Memory) -> None:
    for column in range(len(model.columns)):
        about, history = model.columns[column], memory.histories[column]
        history.values = history.singles = history.sum = history.repeats = history.round = history.recent = 0
        history.extent = MISSING if about.treatment == NUMBER else 0
        history.remembered = 0
        if about.treatment != NUMBER:
            memory.code_counts[about.first_code : about.first_code + about.codes] = 0


@helper
def begin_row(model: Model, memory: Memory, rows: Rows, row: int, first_row: int, end: int) -> None:
    """Set the features and states that do not depend on any column of this row."""
    for position in range(rows.context.shape[1]):
        memory.features[position] = rows.context[row, position]
    for position in range(rows.states.shape[1]):
        memory.states[position] = rows.states[row, position]
    memory.states[SORT_STATE] = 1 + (rows.states[row, KIND_STATE] if rows.in_series[row] else 0)
    memory.features[rows.context.shape[1] + feature.IN_SERIES] = rows.in_series[row]
    memory.unlike[0], memory.unlike[1] = 0 if row > first_row else MISSING, 0
    if model.balance[0].amount != NONE:
        _describe_balance(model, memory, rows, row, first_row, end)

    fading = math.exp(-max(rows.traffic[row] - rows.traffic[row - 1], 0.0) / _RECENT_TRAFFIC)
    for column in range(len(model.columns)):
        about = model.columns[column]
        if not about.is_constant:
            block = memory.features[about.first_feature :]
            memory.histories[column].recent *= fading
            block[feature.RECENT] = memory.histories[column].recent
            block[feature.PREVIOUS] = block[feature.CURRENT] if row > first_row else MISSING
            block[feature.PREVIOUS_SOURCE] = rows.cells[row - 1, column].source if row > first_row else MISSING
            for position in range(about.shared_codes):
                count = memory.code_counts[about.first_code + 1 + position]
                block[feature.LEVEL_SHARES + position] = count / (row - first_row) if row > first_row else MISSING
                days = rows.day[row] - memory.last_used[about.first_code + 1 + position]
                block[feature.LEVEL_SHARES + about.shared_codes + position] = days if count else MISSING


@helper
def _describe_balance(model: Model, memory: Memory, rows: Rows, row: int, first_row: int, end: int) -> None:
    """Set its features, and the reserve. A series is expected to change it as it did the last time."""
    balance = rows.balance[row, 0] if row > first_row else 0.0  # On the first row, the opening balance is a column.
    change = lowest = lowest_soon = 0.0
    is_soon = True
    for later in range(row + 1, min(row + 1 + feature.LOOK_AHEAD, end)):
        before = rows.predecessor[later]
        is_soon &= before != NONE
        if NONE < before < row:
            change += rows.balance[before, 1] - rows.balance[before, 0]
            lowest = min(lowest, change)
            lowest_soon = lowest if is_soon else lowest_soon
    memory.reserve[0] = -lowest_soon
    features = memory.features[rows.context.shape[1] :]
    for position, value in enumerate((balance, balance + lowest_soon, balance + lowest)):
        features[feature.BALANCE + position] = math.copysign(math.log1p(abs(value)), value)
    is_known = row > first_row and model.balance[0].usual != NONE
    usual = rows.cells[first_row, model.balance[0].usual].value if is_known else np.nan
    features[feature.ABOVE_USUAL] = MISSING if math.isnan(usual) else (balance + lowest_soon) / max(abs(usual), 1e-9)


@helper
def describe_history(
    model: Model, memory: Memory, rows: Rows, column: int, row: int, size: int, reference: int
) -> None:
    """Set a column's features of the entity's earlier rows. `size` counts its rows outside series."""
    about, history = model.columns[column], memory.histories[column]
    block = memory.features[about.first_feature :]
    block[feature.MEAN] = history.sum / history.singles if history.singles else MISSING
    block[feature.EXTENT] = history.extent
    block[feature.UNLIKE_PREVIOUS], block[feature.UNLIKE_REFERENCE] = memory.unlike[0], memory.unlike[1]
    block[feature.REPEATS] = history.repeats / history.values if history.values else MISSING
    block[feature.REFERENCE] = block[feature.REFERENCE_SOURCE] = block[feature.NEEDED] = MISSING
    if reference != NONE:
        block[feature.REFERENCE] = _as_feature(model, column, rows.cells[reference, column].code)
        block[feature.REFERENCE_SOURCE] = rows.cells[reference, column].source

    if about.total != NONE and rows.cells[row, about.total].code != NULL_CODE and not rows.in_series[row]:
        total = rows.cells[row, about.total].value * size**about.total_exponent
        total = total if about.treatment == NUMBER and about.usual_code == NONE else np.rint(total)
        needed = (total - history.sum) / (size - history.singles)
        block[feature.NEEDED] = min(max(needed, -_LARGEST_SCORE), _LARGEST_SCORE)

    block[feature.ROUND] = history.round / history.values if history.values else MISSING


@helper
def expect_score(model: Model, memory: Memory, column: int) -> None:
    """Set the linear guess at a number's score. It gives the trees one feature for many small effects."""
    about = model.columns[column]
    expected = 0.0
    for position in range(about.first_term, about.end_term):
        value = memory.features[model.terms[position].feature]
        if value != MISSING:
            expected += value * model.terms[position].weight
    memory.features[about.first_feature + feature.LEVEL] = expected


@helper
def label_entries(model: Model, memory: Memory, rows: Rows, column: int, row: int, reference: int) -> None:
    """Note the source by which each remembered value would be taken, and how well it fits this row."""
    entries, kind = memory.entries[column], _kind_of_row(model, rows, column, row)
    remembered = memory.histories[column].remembered
    favourite, most = NONE, 1
    for position in range(remembered):
        if entries[position].count > most and entries[position].kind_of_row == kind:
            favourite, most = position, entries[position].count

    as_reference = rows.cells[reference, column].value if reference != NONE else np.nan
    rank = earlier_range = 0
    for position in range(remembered):
        entry = entries[position]
        if entry.kind_of_row != kind:
            entry.source = AS_OTHER_ROW if position == 0 else OF_OTHER_ROWS
        else:
            if rank >= 2 << earlier_range and earlier_range < EARLIER_RANGES - 1:
                earlier_range += 1
            entry.source = LATEST if rank == 0 else FAVOURITE if position == favourite else EARLIER + earlier_range
            rank += 1
        if entry.value == as_reference:
            entry.source = AS_REFERENCE
        entry.fit = 1
        if model.columns[column].treatment == NUMBER and model.columns[column].anchor != NONE:
            entry.fit = _UNLIKE_APPEAL ** unlikeness(model, rows, column, row, entry.row)


@helper
def describe_offers(model: Model, memory: Memory, column: int) -> None:
    """Set the features of what the sources offer. A tree must know which are closed, or it would underrate them."""
    history, offers = memory.histories[column], memory.features[model.columns[column].first_offer :]
    offers[: feature.OFFERS] = 0
    for position in range(history.remembered):
        entry = memory.entries[column, position]
        if entry.source < EARLIER:
            offers[entry.source - AS_REFERENCE] += entry.count * entry.appeal * entry.fit / (history.values + 1)
        else:
            offers[EARLIER - AS_REFERENCE] += entry.fit


@helper
def find_entry(memory: Memory, column: int, value: float) -> int:
    """The position of a value among those that the entity remembers, or NONE."""
    for position in range(memory.histories[column].remembered):
        if memory.entries[column, position].value == value:
            return position
    return NONE


@helper
def change_of_balance(model: Model, rows: Rows, column: int, row: int, value: float) -> float:
    """What this value of the column adds to the running balance, given the row's type."""
    balance = model.balance[0]
    if math.isnan(value) or (column != balance.amount and column != balance.debit):
        return 0.0
    if column == balance.debit:
        return -value
    return float(value * model.signs[0 if balance.signed_by == NONE else rows.cells[row, balance.signed_by].code])


@helper
def note_cell(model: Model, memory: Memory, rows: Rows, column: int, row: int) -> None:
    """Make the row's cell known to the later columns, and remember it."""
    about, history, cell = model.columns[column], memory.histories[column], rows.cells[row, column]
    block = memory.features[about.first_feature :]
    memory.states[rows.states.shape[1] + column] = cell.code
    if about.sorts:
        sort = min(memory.states[SORT_STATE], about.sorts - 1)
        memory.states[SORT_STATE] = model.next_sorts[about.first_next_sort + sort * about.codes + cell.code]
    block[feature.CURRENT] = _as_feature(model, column, cell.code)
    block[feature.DETAIL] = cell.step if about.treatment == NUMBER else cell.source
    if about.treatment == WORLD:
        is_shared = cell.value < about.shared_values
        block[feature.LEVEL] = model.price[about.first_shared + int(cell.value)] if is_shared else 0.0
    history.origin = NONE
    if about.is_constant:
        return

    is_new = cell.code != NULL_CODE and _remember(model, memory, rows, column, row)
    if not rows.in_series[row]:
        history.singles += 1
        history.sum += contribution(model, column, cell.code, is_new)
    if about.treatment != NUMBER:
        memory.code_counts[about.first_code + cell.code] += 1
        memory.last_used[about.first_code + cell.code] = rows.day[row]
        history.recent += history.values > 0 and differ(cell, rows.cells[row - 1, column])
    elif cell.code != NULL_CODE:
        history.recent += math.exp(block[feature.CURRENT])  # Sizes are about log-normal.
    if about.treatment == LEVEL:
        history.extent = history.extent + 1 if block[feature.CURRENT] == block[feature.PREVIOUS] else 1
    elif about.treatment == WORLD:
        history.extent += is_new
    else:
        history.extent = max(history.extent, block[feature.CURRENT])
    if cell.code != NULL_CODE:
        history.values += 1
        history.repeats += cell.source >= AS_REFERENCE
        history.round += cell.code == OWN_CODE if about.treatment == WORLD else cell.step < about.steps - 1


@helper
def note_likeness(memory: Memory, rows: Rows, column: int, row: int, reference: int) -> None:
    """Tell the later columns whether the row is still a copy of the one before, or of its reference row."""
    cell = rows.cells[row, column]
    memory.unlike[0] += differ(cell, rows.cells[row - 1, column])
    if reference != NONE:
        memory.unlike[1] += differ(cell, rows.cells[reference, column])


@helper
def contribution(model: Model, column: int, code: int, is_new: bool) -> float:
    """What a cell adds to its entity's total: one for an unusual code, a number's score, or one for a new value."""
    about = model.columns[column]
    if about.usual_code != NONE:
        return 1.0 if code != about.usual_code else 0.0
    if about.treatment == NUMBER:
        return float(model.bins[about.first_code + code].score)
    return 1.0 if is_new else 0.0


@helper
def _remember(model: Model, memory: Memory, rows: Rows, column: int, row: int) -> bool:
    """Move the cell's value to the front of those that are remembered. Returns whether it was not among them."""
    history, entries, value = memory.histories[column], memory.entries[column], rows.cells[row, column].value
    about, cell = model.columns[column], rows.cells[row, column]
    if about.remembered == 0 or (about.remembers_only_series and not rows.in_series[row]):
        return True
    position = find_entry(memory, column, value)
    is_new = position == NONE
    if is_new:
        history.remembered = min(history.remembered + 1, about.remembered)
        position, count, kind = history.remembered - 1, 0, _kind_of_row(model, rows, column, row)
    else:
        history.origin, count, kind = entries[position].row, entries[position].count, entries[position].kind_of_row
    for later in range(position, 0, -1):
        entries[later] = entries[later - 1]
    entries[0].value, entries[0].row, entries[0].count, entries[0].kind_of_row = value, row, count + 1, kind
    appeal_of = min(cell.step, about.codes - 1) if about.treatment == NUMBER else cell.code
    entries[0].appeal = model.codes[about.first_code + appeal_of].appeal
    return is_new


@helper
def _kind_of_row(model: Model, rows: Rows, column: int, row: int) -> int:
    companion = model.columns[column].companion
    sort = 0 if companion == NONE else int(rows.cells[row, companion].code)
    if rows.in_series[row] and rows.states[row, KIND_STATE] > 0:
        sort = int(rows.states[row, KIND_STATE])
    return int(rows.is_rare[row]) + 2 * int(rows.in_series[row]) + 4 * sort


@helper
def _as_feature(model: Model, column: int, code: int) -> float:
    about = model.columns[column]
    if code == NULL_CODE:
        return MISSING
    return float(model.bins[about.first_code + code].score) if about.treatment == NUMBER else float(code)
