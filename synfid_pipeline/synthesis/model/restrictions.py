"""What the sampler may draw for a cell, given what is known of its row.

A *support* lists the outcomes that real rows have with one known thing, which is a *state*. A column's *children* are
functions of it, as a shop's trade is, and the first use of a shared value *settles* their cells for good.
"""

from ...compiled import Flags, at, helper
from .arrays import Memory, Model, Rows
from .columns import CODE_TREE, LEVEL, NUMBER, SORT_STATE, STEP_TREE, TREES_PER_COLUMN
from .state import find_entry
from .trees import NONE


@helper
def restrict_outcomes(model: Model, memory: Memory, column: int) -> None:
    """Allow only the codes, and a number's steps such as whole tens, that real rows have with what is known so far.

    Each *support* lists those for one known thing. If together they would leave none, the row's earlier cells count
    for more than its time and its series. A code that an entity has only once is ruled out after that.
    """
    for which in (STEP_TREE, CODE_TREE):
        tree, allowed = TREES_PER_COLUMN * column + which, memory.allowed[which]
        outcomes = model.forest.trees[tree].outcomes
        for outcome in range(outcomes):
            allowed[at(outcome)] = True
        first_support, end = model.support_starts[tree], model.support_starts[tree + 1]
        for position in range(end - 1, first_support - 1, -1):  # The last ones count most, and so go first.
            support = model.supports[position]
            state = memory.states[support.state]
            if state < support.states:  # A support is a flattened table of (states, outcomes).
                line = support.first_allowed + state * outcomes
                _narrow(allowed, model.allowed[line : line + outcomes])

    about = model.columns[column]
    if about.treatment == LEVEL:
        for code in range(about.codes):
            if model.codes[about.first_code + code].once and memory.code_counts[about.first_code + code]:
                memory.allowed[CODE_TREE, code] = False


@helper
def _narrow(allowed: Flags, also_allowed: Flags) -> None:
    """Keep what both allow, unless that is nothing."""
    leaves_one = False
    for outcome in range(len(also_allowed)):
        leaves_one |= allowed[outcome] & also_allowed[outcome]
    if leaves_one:
        for outcome in range(len(also_allowed)):
            allowed[outcome] &= also_allowed[outcome]


@helper
def settled_place(model: Model, rows: Rows, column: int, row: int) -> int:
    """Where `memory.settled` has the cell for the row's value of the parent. NONE unless that is a shared value."""
    about = model.columns[column]
    if about.parent == NONE or model.columns[about.parent].treatment == NUMBER:
        return NONE
    value = rows.cells[row, about.parent].value
    return about.first_by_parent + int(value) if value < model.columns[about.parent].shared_values else NONE


@helper
def suits_children(model: Model, memory: Memory, rows: Rows, column: int, row: int) -> bool:
    """Whether the cells that this cell's value brings along may stand in the row. A salary's payer takes no rent."""
    for child in range(column + 1, len(model.columns)):
        if model.columns[child].parent != column:
            continue
        code, settled = NONE, settled_place(model, rows, child, row)
        if settled != NONE:
            code = memory.settled[settled].code
        else:
            entry = find_entry(memory, column, rows.cells[row, column].value)
            code = NONE if entry == NONE else rows.cells[memory.entries[column, entry].row, child].code
        if code != NONE and not _is_supported(model, memory, child, code, rows.states.shape[1] + column):
            return False
    return True


@helper
def _is_supported(model: Model, memory: Memory, column: int, code: int, known_states: int) -> bool:
    """Whether a code of a later column goes with the first so many states."""
    tree = TREES_PER_COLUMN * column + CODE_TREE
    for position in range(model.support_starts[tree], model.support_starts[tree + 1]):
        support = model.supports[position]
        is_known = support.state != SORT_STATE and support.state < known_states
        if is_known and memory.states[support.state] < support.states:
            first = support.first_allowed + memory.states[support.state] * model.forest.trees[tree].outcomes
            if not model.allowed[first + code]:
                return False
    return True
