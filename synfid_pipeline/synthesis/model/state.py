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
from .arrays import AFTER, BEFORE, FROM_PREVIOUS, FROM_REFERENCE, Memory, Model, Rows
from .columns import (
    AS_OTHER_ROW,
    AS_REFERENCE,
    EARLIER,
    EARLIER_RANGES,
    FAVOURITE,
    KIND_STATE,
    LATEST,
    LEVEL,
    NUMBER,
    OF_OTHER_ROWS,
    OWN_CODE,
    SORT_STATE,
    WORLD,
)
from .features import MISSING
from .likeness import differ, unlikeness
from .trees import NONE

_UNLIKE_APPEAL = 0.2
"""A number is this much less likely to be repeated for each cell in which its row was unlike this one."""
_LARGEST_SCORE = 4.0
"""The feature `NEEDED` is kept within this distance of 0."""
_RECENT_TRAFFIC = 0.01
"""A row is recent for about this share of the table's traffic: a few days of a year."""


@helper
def begin_entity(model: Model, memory: Memory) -> None:
    """Forget each column's history, counts and remembered values, which were those of the entity before."""
    for column in range(len(model.columns)):
        about, history = model.columns[column], memory.histories[column]
        history.values = history.singles = history.sum = history.repeats = history.round = history.recent = 0
        history.extent = MISSING if about.treatment == NUMBER else 0
        history.remembered = 0
        if about.treatment != NUMBER:
            memory.code_counts[about.first_code : about.first_code + about.codes] = 0


@helper
def begin_row(model: Model, memory: Memory, rows: Rows, row: int, first_row: int, end: int) -> None:
    """Set the features and states that do not depend on any column of this row.

    The entity has the rows from `first_row` to before `end`.
    """
    context_features = rows.context.shape[1]
    for position in range(context_features):
        memory.features[position] = rows.context[row, position]
    memory.features[context_features + feature.IN_SERIES] = rows.in_series[row]

    for position in range(rows.states.shape[1]):
        memory.states[position] = rows.states[row, position]
    kind_of_series = rows.states[row, KIND_STATE] if rows.in_series[row] else 0
    memory.states[SORT_STATE] = 1 + kind_of_series  # 0 is kept for the rare sorts.

    # No cell differs yet from the row before, if there is one, or from a reference row.
    memory.unlike[FROM_PREVIOUS] = 0 if row > first_row else MISSING
    memory.unlike[FROM_REFERENCE] = 0
    if model.balance[0].amount != NONE:
        _describe_balance(model, memory, rows, row, first_row, end)

    fading = math.exp(-max(rows.traffic[row] - rows.traffic[row - 1], 0.0) / _RECENT_TRAFFIC)
    for column in range(len(model.columns)):
        if not model.columns[column].is_constant:
            memory.histories[column].recent *= fading
            _describe_earlier_rows(model, memory, rows, column, row, row - first_row)


@helper
def _describe_earlier_rows(model: Model, memory: Memory, rows: Rows, column: int, row: int, rows_before: int) -> None:
    """Set a column's features of the row before, and of how often and how lately the entity had its commonest codes."""
    about = model.columns[column]
    block = memory.features[about.first_feature :]
    block[feature.RECENT] = memory.histories[column].recent
    # `CURRENT` still holds the cell of the row before.
    block[feature.PREVIOUS] = block[feature.CURRENT] if rows_before else MISSING
    block[feature.PREVIOUS_SOURCE] = rows.cells[row - 1, column].source if rows_before else MISSING

    first_share, first_pause = feature.LEVEL_SHARES, feature.LEVEL_SHARES + about.shared_codes
    for position in range(about.shared_codes):
        code = about.first_code + 1 + position  # The null comes first, and has no feature.
        count = memory.code_counts[code]
        block[first_share + position] = count / rows_before if rows_before else MISSING
        block[first_pause + position] = rows.day[row] - memory.last_used[code] if count else MISSING


@helper
def _describe_balance(model: Model, memory: Memory, rows: Rows, row: int, first_row: int, end: int) -> None:
    """Set the features of the running balance, and the reserve that this row should leave for standing payments."""
    # On the first row, the opening balance is still to be drawn as a column.
    balance = rows.balance[row, BEFORE] if row > first_row else 0.0
    lowest_soon, lowest = _lowest_changes_ahead(rows, row, end)
    memory.reserve[0] = -lowest_soon

    features = memory.features[rows.context.shape[1] :]
    for position, value in enumerate((balance, balance + lowest_soon, balance + lowest)):
        features[feature.BALANCE + position] = math.copysign(math.log1p(abs(value)), value)  # A signed logarithm.

    usual_column = model.balance[0].usual  # The constant column with the entity's mean balance.
    is_known = row > first_row and usual_column != NONE
    usual = rows.cells[first_row, usual_column].value if is_known else np.nan
    features[feature.ABOVE_USUAL] = MISSING if math.isnan(usual) else (balance + lowest_soon) / max(abs(usual), 1e-9)


@helper
def _lowest_changes_ahead(rows: Rows, row: int, end: int) -> tuple[float, float]:
    """How far recurring series will take the balance down after this row, if each changes it as it did the last time.

    Returns:
        The lowest change, which is at most 0, before the next row that continues no series.
        The lowest in the next `LOOK_AHEAD` rows.
    """
    change = lowest = lowest_soon = 0.0
    is_soon = True
    for later in range(row + 1, min(row + 1 + feature.LOOK_AHEAD, end)):
        last_time = rows.predecessor[later]  # The row before it in its series.
        is_soon &= last_time != NONE
        if NONE < last_time < row:
            change += rows.balance[last_time, AFTER] - rows.balance[last_time, BEFORE]
            lowest = min(lowest, change)
            if is_soon:
                lowest_soon = lowest
    return lowest_soon, lowest


@helper
def describe_history(
    model: Model, memory: Memory, rows: Rows, column: int, row: int, size: int, reference: int
) -> None:
    """Set a column's features of the entity's earlier rows; `features.py` explains each.

    Args:
        size: The number of the entity's rows outside series.
        reference: The earlier row that this one is most likely to copy, or NONE.
    """
    history = memory.histories[column]
    block = memory.features[model.columns[column].first_feature :]
    block[feature.MEAN] = _mean_or_missing(history.sum, history.singles)
    block[feature.REPEATS] = _mean_or_missing(history.repeats, history.values)
    block[feature.ROUND] = _mean_or_missing(history.round, history.values)
    block[feature.EXTENT] = history.extent
    block[feature.NEEDED] = _needed_for_total(model, memory, rows, column, row, size)
    block[feature.UNLIKE_PREVIOUS] = memory.unlike[FROM_PREVIOUS]
    block[feature.UNLIKE_REFERENCE] = memory.unlike[FROM_REFERENCE]

    block[feature.REFERENCE] = block[feature.REFERENCE_SOURCE] = MISSING
    if reference != NONE:
        cell = rows.cells[reference, column]
        block[feature.REFERENCE] = _as_feature(model, column, cell.code)
        block[feature.REFERENCE_SOURCE] = cell.source


@helper
def _mean_or_missing(total: float, count: float) -> float:
    return total / count if count else MISSING


@helper
def _needed_for_total(model: Model, memory: Memory, rows: Rows, column: int, row: int, size: int) -> float:
    """What each remaining row must add on average, for the entity to reach the total that was drawn for this column.

    Totals are of the `size` rows outside series. It is MISSING on other rows, and where there is no total.
    """
    about, history = model.columns[column], memory.histories[column]
    if about.total == NONE or rows.cells[row, about.total].code == NULL_CODE or rows.in_series[row]:
        return MISSING
    total = rows.cells[row, about.total].value * size**about.total_exponent
    is_count = about.treatment != NUMBER or about.usual_code != NONE  # Otherwise it is a sum of scores.
    if is_count:
        total = np.rint(total)
    needed = (total - history.sum) / (size - history.singles)
    return float(min(max(needed, -_LARGEST_SCORE), _LARGEST_SCORE))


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
    """Note the source by which each remembered value would be taken, and how well it fits this row.

    The sources, such as the latest value or the favourite, are listed in `columns.py`. Values that the entity first
    used on another kind of row have sources of their own.
    """
    about, entries = model.columns[column], memory.entries[column]
    kind = _kind_of_row(model, rows, column, row)
    favourite = _favourite(memory, column, kind)
    as_reference = rows.cells[reference, column].value if reference != NONE else np.nan

    rank = earlier_range = 0  # The rank counts the values of this kind of row, from the latest.
    for position in range(memory.histories[column].remembered):
        entry = entries[position]
        if entry.kind_of_row != kind:
            entry.source = AS_OTHER_ROW if position == 0 else OF_OTHER_ROWS
        else:
            # The ranges of ranks double in length: 1, 2 to 3, 4 to 7, and so on.
            if rank >= 2 << earlier_range and earlier_range < EARLIER_RANGES - 1:
                earlier_range += 1
            if rank == 0:
                entry.source = LATEST
            else:
                entry.source = FAVOURITE if position == favourite else EARLIER + earlier_range
            rank += 1
        if entry.value == as_reference:
            entry.source = AS_REFERENCE

        entry.fit = 1
        if about.treatment == NUMBER and about.anchor != NONE:
            entry.fit = _UNLIKE_APPEAL ** unlikeness(model, rows, column, row, entry.row)


@helper
def _favourite(memory: Memory, column: int, kind_of_row: int) -> int:
    """The position of the most used of the remembered values of this kind of row. NONE if none was used twice."""
    favourite, most = NONE, 1
    for position in range(memory.histories[column].remembered):
        entry = memory.entries[column, position]
        if entry.count > most and entry.kind_of_row == kind_of_row:
            favourite, most = position, entry.count
    return favourite


@helper
def describe_offers(model: Model, memory: Memory, column: int) -> None:
    """Set the features of what the sources offer. A tree must know which are closed, or it would underrate them."""
    history, offers = memory.histories[column], memory.features[model.columns[column].first_offer :]
    offers[: feature.OFFERS] = 0
    for position in range(history.remembered):
        entry = memory.entries[column, position]
        # Each source from `AS_REFERENCE` on has its share of the entity's uses. The `EARLIER` ones have one count.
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
    """Make the row's cell known to the later columns, and add it to the entity's history."""
    _describe_cell(model, memory, rows, column, row)
    memory.histories[column].origin = NONE
    if not model.columns[column].is_constant:
        is_new = rows.cells[row, column].code != NULL_CODE and _remember(model, memory, rows, column, row)
        _note_trend(model, memory, rows, column, row, is_new)  # It reads the counts of the rows before.
        _count_cell(model, memory, rows, column, row, is_new)


@helper
def _describe_cell(model: Model, memory: Memory, rows: Rows, column: int, row: int) -> None:
    """Set what the row's later columns know of this cell: its features, and the states that rule outcomes out."""
    about, cell = model.columns[column], rows.cells[row, column]
    memory.states[rows.states.shape[1] + column] = cell.code
    if about.sorts:  # The row's sort sums up its small categories so far. The next is in a table of (sorts, codes).
        sort = min(memory.states[SORT_STATE], about.sorts - 1)
        memory.states[SORT_STATE] = model.next_sorts[about.first_next_sort + sort * about.codes + cell.code]

    block = memory.features[about.first_feature :]
    block[feature.CURRENT] = _as_feature(model, column, cell.code)
    block[feature.DETAIL] = cell.step if about.treatment == NUMBER else cell.source
    if about.treatment == WORLD:  # Only a value that entities share, such as a merchant, has a price level.
        is_shared = cell.value < about.shared_values
        block[feature.LEVEL] = model.price[about.first_shared + int(cell.value)] if is_shared else 0.0


@helper
def _count_cell(model: Model, memory: Memory, rows: Rows, column: int, row: int, is_new: bool) -> None:
    """Add the cell to the entity's counts for this column. `is_new` is whether it did not remember the value."""
    about, history, cell = model.columns[column], memory.histories[column], rows.cells[row, column]
    if not rows.in_series[row]:
        history.singles += 1
        history.sum += contribution(model, column, cell.code, is_new)
    if about.treatment != NUMBER:
        memory.code_counts[about.first_code + cell.code] += 1
        memory.last_used[about.first_code + cell.code] = rows.day[row]
    if cell.code != NULL_CODE:
        history.values += 1
        history.repeats += cell.source >= AS_REFERENCE
        # `round` counts a world's values that are the entity's own, or numbers on any step but the finest.
        history.round += cell.code == OWN_CODE if about.treatment == WORLD else cell.step < about.steps - 1


@helper
def _note_trend(model: Model, memory: Memory, rows: Rows, column: int, row: int, is_new: bool) -> None:
    """Update the history's `recent` and `extent`, whose meanings depend on what the column holds."""
    about, history, cell = model.columns[column], memory.histories[column], rows.cells[row, column]
    block = memory.features[about.first_feature :]
    current = block[feature.CURRENT]
    if about.treatment == NUMBER:  # The sum of its latest sizes, which are about log-normal, and its largest score.
        if cell.code != NULL_CODE:
            history.recent += math.exp(current)
        history.extent = max(history.extent, current)
        return

    # How often it has changed lately. The entity's first value is no change.
    history.recent += history.values > 0 and differ(cell, rows.cells[row - 1, column])
    if about.treatment == LEVEL:  # The length of the run of one level.
        history.extent = history.extent + 1 if current == block[feature.PREVIOUS] else 1
    else:  # The number of distinct values.
        history.extent += is_new


@helper
def note_likeness(memory: Memory, rows: Rows, column: int, row: int, reference: int) -> None:
    """Tell the later columns whether the row is still a copy of the one before, or of its reference row."""
    cell = rows.cells[row, column]
    memory.unlike[FROM_PREVIOUS] += differ(cell, rows.cells[row - 1, column])
    if reference != NONE:
        memory.unlike[FROM_REFERENCE] += differ(cell, rows.cells[reference, column])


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
    about, cell = model.columns[column], rows.cells[row, column]
    history, entries = memory.histories[column], memory.entries[column]
    if about.remembered == 0 or (about.remembers_only_series and not rows.in_series[row]):
        return True
    position = find_entry(memory, column, cell.value)
    is_new = position == NONE
    if is_new:  # It takes the last place. Once the memory is full, the value that was there is forgotten.
        history.remembered = min(history.remembered + 1, about.remembered)
        position = history.remembered - 1
        uses, kind = 0, _kind_of_row(model, rows, column, row)
    else:
        history.origin = entries[position].row
        uses, kind = entries[position].count, entries[position].kind_of_row

    for later in range(position, 0, -1):
        entries[later] = entries[later - 1]
    latest = entries[0]
    latest.value, latest.row, latest.count, latest.kind_of_row = cell.value, row, uses + 1, kind
    # How likely a value is to be used again goes by a number's step, and by any other value's code.
    appeal_of = min(cell.step, about.codes - 1) if about.treatment == NUMBER else cell.code
    latest.appeal = model.codes[about.first_code + appeal_of].appeal
    return is_new


@helper
def _kind_of_row(model: Model, rows: Rows, column: int, row: int) -> int:
    """A number that is equal for rows that draw on the same remembered values.

    Its lowest bit is whether the row's class is rare, and the next whether it is in a series. The others hold the kind
    of its series or else its code in the column's companion, such as the type of payment.
    """
    companion = model.columns[column].companion
    sort = 0 if companion == NONE else int(rows.cells[row, companion].code)
    if rows.in_series[row] and rows.states[row, KIND_STATE] > 0:
        sort = int(rows.states[row, KIND_STATE])
    return int(rows.is_rare[row]) + (int(rows.in_series[row]) << 1) + (sort << 2)


@helper
def _as_feature(model: Model, column: int, code: int) -> float:
    """A cell as the trees see it: a number's normal score, or any other value's code."""
    about = model.columns[column]
    if code == NULL_CODE:
        return MISSING
    return float(model.bins[about.first_code + code].score) if about.treatment == NUMBER else float(code)
