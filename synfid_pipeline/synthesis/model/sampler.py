"""Goes along histories cell by cell, to draw new ones or to note the features and sources of real ones.

A cell's *source* is where its value comes from: null, a fresh draw, or a value that the entity remembers, which is
an *entry*. A row's *reference* is the entity's last row in the same series, or its most alike with the same
payee. A column's *parent* is one that it is a function of.
"""

from typing import Annotated

import numpy as np

from ...compiled import Ints, array_type, helper, kernel
from ..codecs.numbers import NULL_CODE
from .amounts import (
    describe_amounts,
    has_multiples,
    is_near,
    near_row,
    note_price,
    place_on_list,
    price_list_of,
    ratio_to_series,
    take_listed,
    take_multiple,
    take_near,
)
from .arrays import AFTER, BEFORE, Memory, Model, Rows
from .columns import (
    AS_REFERENCE,
    CODE_TREE,
    FRESH,
    KIND_STATE,
    LISTED,
    MULTIPLE,
    NEARLY,
    NULL,
    NUMBER,
    OVERDRAWING,
    RATIOS,
    SOURCE_TREE,
    SOURCES,
    STEP_TREE,
    TREES_PER_COLUMN,
)
from .fresh import draw_fresh, is_covered
from .interest import take_interest
from .likeness import reference_row
from .restrictions import restrict_outcomes, settled_place, suits_children
from .state import (
    begin_entity,
    begin_row,
    change_of_balance,
    describe_history,
    describe_offers,
    expect_score,
    find_entry,
    label_entries,
    note_cell,
    note_likeness,
)
from .trees import NONE, chances_for, draw_outcome, uniform

_TRIES = 20
"""So often a cell is drawn at most, until the cells that its value brings along suit the row."""

Matrix = Annotated[np.ndarray, array_type("f4", 2)]


@kernel
def walk(model: Model, memory: Memory, rows: Rows, is_drawing: bool, example: Ints, features: Matrix) -> None:
    """Fill in all of `rows.cells` if `is_drawing`, and otherwise only their sources.

    Args:
        example: (rows,) unless drawing: each row's place in `features`, or NONE.
        features: (features, examples), which is filled in.
    """
    for entity in range(len(rows.starts) - 1):
        first_row, end = rows.starts[entity], rows.starts[entity + 1]
        singles = end - first_row - np.count_nonzero(rows.in_series[first_row:end])
        begin_entity(model, memory)
        for row in range(first_row, end):
            if is_drawing and row > first_row:
                rows.balance[row, BEFORE] = rows.balance[row, AFTER] = rows.balance[row - 1, AFTER]
            begin_row(model, memory, rows, row, first_row, end)
            for column in range(len(model.columns)):
                if model.columns[column].is_constant and row > first_row:
                    rows.cells[row, column] = rows.cells[row - 1, column]
                    rows.cells[row, column].source = NONE
                    continue
                _visit_cell(model, memory, rows, column, row, first_row, singles, is_drawing)
                if is_drawing:
                    _update_balance(model, rows, column, row)
            if not is_drawing and example[row] != NONE:
                for position in range(len(memory.features)):
                    features[position, example[row]] = memory.features[position]


@helper
def _visit_cell(
    model: Model, memory: Memory, rows: Rows, column: int, row: int, first_row: int, size: int, is_drawing: bool
) -> None:
    """Set a cell's features, draw it or find its source, and remember it. `size` counts the rows outside series.

    A cell that its series or its parent decides is copied, and has no source.
    """
    about, cell = model.columns[column], rows.cells[row, column]
    reference = NONE
    if not about.is_constant:
        reference = reference_row(model, rows, column, row, first_row)
        describe_history(model, memory, rows, column, row, size, reference)
    if about.treatment == NUMBER:
        expect_score(model, memory, column)

    if _is_kept_by_series(model, rows, column, row):
        if is_drawing:
            rows.cells[row, column] = rows.cells[reference, column]
        cell.source = NONE
    elif _follows_parent(model, memory, rows, column, row, is_drawing):
        cell.source = NONE
    else:
        _visit_free_cell(model, memory, rows, column, row, first_row, reference, is_drawing)

    note_cell(model, memory, rows, column, row)
    if not about.is_constant and row > first_row:
        note_likeness(memory, rows, column, row, reference)


@helper
def _is_kept_by_series(model: Model, rows: Rows, column: int, row: int) -> bool:
    """Whether the row continues a series of a kind that never changes this column. Each such kind has a bit."""
    if rows.predecessor[row] == NONE:
        return False
    return bool((model.columns[column].keeping_kinds >> rows.states[row, KIND_STATE]) & 1)


@helper
def _visit_free_cell(
    model: Model, memory: Memory, rows: Rows, column: int, row: int, first_row: int, reference: int, is_drawing: bool
) -> None:
    """Draw a cell that nothing else decides or, for a real one, find the source by which it would have been drawn."""
    about, cell = model.columns[column], rows.cells[row, column]

    # The trees are told what each source offers: an earlier amount, the payee's prices, and the remembered values.
    near = near_row(model, rows, column, row, first_row, reference)
    price_list = price_list_of(model, memory, rows, column, row)
    if about.is_amount:
        describe_amounts(model, memory, rows, column, near, price_list)
    if about.remembered:
        label_entries(model, memory, rows, column, row, reference)
        describe_offers(model, memory, column)
    elif rows.predecessor[row] == NONE:
        reference = NONE  # Without habits, an equal value on the reference row is chance, unless a series keeps it.

    if is_drawing:
        restrict_outcomes(model, memory, column)
        if not take_interest(model, memory, rows, column, row, first_row):
            for _ in range(_TRIES):
                _draw_cell(model, memory, rows, column, row, reference, near, price_list)
                if suits_children(model, memory, rows, column, row):
                    break
                restrict_outcomes(model, memory, column)  # Drawing has narrowed them.
    else:
        cell.source = _real_source(model, memory, rows, column, row, reference, near, price_list)

    # What later entities share: the payee's prices, and the cell that goes with the parent's value.
    if price_list != NONE:
        note_price(memory, rows, column, row, price_list)
    settled = settled_place(model, rows, column, row)
    if settled != NONE:
        memory.settled[settled] = cell


@helper
def _update_balance(model: Model, rows: Rows, column: int, row: int) -> None:
    """Let a drawn cell open the running balance or move it, if its column is one that does."""
    cell = rows.cells[row, column]
    if column == model.balance[0].opening and cell.code != NULL_CODE:
        rows.balance[row, BEFORE] = rows.balance[row, AFTER] = cell.value
    rows.balance[row, AFTER] += change_of_balance(model, rows, column, row, cell.value)


@helper
def _follows_parent(model: Model, memory: Memory, rows: Rows, column: int, row: int, is_drawing: bool) -> bool:
    """Whether the parent's value has been used before, which decides this cell. If drawing, the cell is set."""
    parent, settled = model.columns[column].parent, settled_place(model, rows, column, row)
    if settled != NONE and memory.settled[settled].code != NONE:
        if is_drawing:
            rows.cells[row, column] = memory.settled[settled]
        return True
    if parent != NONE and memory.histories[parent].origin != NONE:
        if is_drawing:
            rows.cells[row, column] = rows.cells[memory.histories[parent].origin, column]
        return True
    return False


@helper
def _real_source(
    model: Model, memory: Memory, rows: Rows, column: int, row: int, reference: int, near: int, price_list: int
) -> int:
    """The first source that could have given a real cell its value. `_draw_cell` explains the last three arguments."""
    cell = rows.cells[row, column]
    if cell.code == NULL_CODE:
        return NULL
    if reference != NONE and cell.value == rows.cells[reference, column].value:
        return AS_REFERENCE
    position = find_entry(memory, column, cell.value)
    if position != NONE:
        return int(memory.entries[column, position].source)
    if not is_covered(model, rows, column, row, cell.value, 0.0):
        return OVERDRAWING
    ratio = ratio_to_series(model, rows, column, row)
    if ratio != NONE:
        return MULTIPLE + ratio
    if place_on_list(memory, price_list, cell.value) != NONE:
        return LISTED
    return NEARLY if near != NONE and is_near(cell.value, rows.cells[near, column].value) else FRESH


@helper
def _draw_cell(
    model: Model, memory: Memory, rows: Rows, column: int, row: int, reference: int, near: int, price_list: int
) -> None:
    """Draw a source from those that are open to this row, and then a value from that source.

    Args:
        reference: The earlier row that `AS_REFERENCE` copies, or NONE.
        near: The earlier row whose amount `NEARLY` starts from, or NONE.
        price_list: The position of the payee's prices, from which `LISTED` takes one, or NONE.
    """
    cell = rows.cells[row, column]
    _weigh_sources(model, memory, rows, column, row, reference)
    source = _draw_source(model, memory, rows, column, row, near, price_list)

    # The sources that only an amount has set the cell themselves. If they find no value that suits, another steps in.
    if source == NEARLY and not take_near(model, memory, rows, column, row, near):
        source = FRESH
    if source == LISTED and not take_listed(model, memory, rows, column, row, price_list):
        source = FRESH
    is_multiple = MULTIPLE <= source < AS_REFERENCE
    if is_multiple and not take_multiple(model, memory, rows, column, row, RATIOS[source - MULTIPLE]):
        source = AS_REFERENCE

    if source == NULL:
        cell.value, cell.code, cell.step = np.nan, NULL_CODE, 0
    elif source == AS_REFERENCE:
        rows.cells[row, column] = rows.cells[reference, column]
    elif source <= OVERDRAWING:  # That one, or `FRESH`.
        _forbid_remembered_codes(model, memory, rows, column)
        draw_fresh(model, memory, rows, column, row, source == OVERDRAWING)
    elif source > AS_REFERENCE:
        _take_remembered(memory, rows, column, row, source)
    cell.source = source
    if model.columns[column].treatment != NUMBER:
        cell.step = 0


@helper
def _draw_source(model: Model, memory: Memory, rows: Rows, column: int, row: int, near: int, price_list: int) -> int:
    """One of the sources that have a value to offer, by the chances of the column's tree."""
    tree, is_open = TREES_PER_COLUMN * column + SOURCE_TREE, memory.allowed[SOURCE_TREE]
    for source in range(SOURCES):
        is_open[source] = memory.source_weights[source] > 0
    is_open[NEARLY] = near != NONE
    is_open[LISTED] = price_list != NONE and memory.price_lists[price_list].length > 0
    is_open[MULTIPLE:AS_REFERENCE] = has_multiples(model, rows, column, row)
    source = draw_outcome(model.forest, tree, chances_for(model.forest, tree, memory.features), is_open, memory.random)
    if source != NONE:
        return source

    # The tree knows none of the open sources. So the last that gives a remembered or a fresh value is taken.
    for source in range(SOURCES - 1, NULL, -1):
        if is_open[source] and (source == FRESH or source >= AS_REFERENCE):
            return source
    has_nulls = model.forest.chances[model.forest.trees[tree].first_chance + NULL] > 0
    return NULL if is_open[NULL] and has_nulls else FRESH


@helper
def _take_remembered(memory: Memory, rows: Rows, column: int, row: int, source: int) -> None:
    """Set the cell to one of the remembered values that this source offers, by their uses, appeal and fit."""
    left = memory.source_weights[source] * uniform(memory.random)
    for position in range(memory.histories[column].remembered):
        entry = memory.entries[column, position]
        # Each is copied in turn, until the weight is used up. So rounding cannot leave the cell empty.
        if entry.source == source and left >= 0:
            rows.cells[row, column] = rows.cells[entry.row, column]
            left -= entry.count * entry.appeal * entry.fit


@helper
def _weigh_sources(model: Model, memory: Memory, rows: Rows, column: int, row: int, reference: int) -> None:
    """Set `memory.source_weights`: for each source, the uses of the values that it offers. 0 closes a source."""
    about, weights, allowed = model.columns[column], memory.source_weights, memory.allowed[CODE_TREE]
    weights[:] = 0
    weights[NULL] = allowed[NULL_CODE]
    # `FRESH` counts the allowed codes. Those whose only value the entity remembers are taken out below.
    for code in range(1, about.codes):
        weights[FRESH] += allowed[code]
    for position in range(memory.histories[column].remembered):
        entry = memory.entries[column, position]
        its_code = rows.cells[entry.row, column].code
        if model.codes[about.first_code + its_code].is_one_value:  # That code has no fresh value left.
            weights[FRESH] -= allowed[its_code]
        is_open = _may_copy(model, memory, rows, column, row, entry.row)
        if is_open and is_covered(model, rows, column, row, entry.value, memory.reserve[0]):
            weights[entry.source] += entry.count * entry.appeal * entry.fit
        else:
            entry.source = NONE  # So that no source takes it.
    weights[OVERDRAWING] = weights[FRESH]

    weights[AS_REFERENCE] = 0
    if reference != NONE and rows.cells[reference, column].code != NULL_CODE:
        # A series may always repeat its own number, such as its rent.
        is_of_series = about.treatment == NUMBER and rows.predecessor[row] != NONE
        weights[AS_REFERENCE] = is_of_series or _may_copy(model, memory, rows, column, row, reference)


@helper
def _may_copy(model: Model, memory: Memory, rows: Rows, column: int, row: int, earlier: int) -> bool:
    """Whether the row may have the value of an earlier one."""
    cell, group = rows.cells[earlier, column], model.columns[column].once_per
    if group != NONE and rows.cells[earlier, group].value == rows.cells[row, group].value:
        return False
    return bool(memory.allowed[CODE_TREE, cell.code] and memory.allowed[STEP_TREE, cell.step])


@helper
def _forbid_remembered_codes(model: Model, memory: Memory, rows: Rows, column: int) -> None:
    """A fresh value is neither null nor one that the entity remembers."""
    about = model.columns[column]
    memory.allowed[CODE_TREE, NULL_CODE] = False
    for position in range(memory.histories[column].remembered):
        code = rows.cells[memory.entries[column, position].row, column].code
        if model.codes[about.first_code + code].is_one_value:
            memory.allowed[CODE_TREE, code] = False
