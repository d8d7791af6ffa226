"""Finds each column's *supports*: the codes and steps that real rows have together with what is known before it.

Trees keep such rules only roughly, and the sampler keeps these exactly. What is known is a *state*: something of the
row's time, an earlier column's code, or the row's sort. `pairs.py` has the test against chance.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ...compiled import Flags, Ints
from ...schema.holders import Noise
from ..codecs.numbers import NULL_CODE
from ..model.columns import (
    CODE_TREE,
    KIND_STATE,
    OWN_CODE,
    RARE_SORT,
    SORT_STATE,
    STEP_TREE,
    TREES_PER_COLUMN,
    Design,
    Frame,
    Support,
    Treatment,
)
from ..model.trees import NONE
from .pairs import Variable, allowed_in_kinds, allowed_pairs, information, pair_holders
from .row_sorts import refined

NEAR_COLUMNS = 40
"""In a wide table, a column leans on the first columns and those just before it, so many of each."""
_COMPANION_INFORMATION = 0.1
"""In nats."""


def earlier_columns(position: int) -> list[int]:
    """Those that the column at this position may lean on."""
    return [other for other in range(position) if other < NEAR_COLUMNS or other >= position - NEAR_COLUMNS]


def with_supports(
    designs: Sequence[Design], cells: np.ndarray, frame: Frame, person: Ints, noise: Noise, name: str
) -> tuple[list[Design], list[Support]]:
    """The designs, with their companions and the sorts that their codes lead to; and the supports of all of them.

    Args:
        cells: (rows, columns) of `CELL`.
        person: (rows,).
        name: It tells this table's noise from another's.
    """
    random = noise.stream("supports", name)
    # States are numbered: first the frame's, and then each column's code.
    first_column = frame.states.shape[1]
    of_frame = {state: Variable.nominal(codes) for state, codes in enumerate(frame.states.T)}
    of_columns = [_code_of(design, its_cells).as_state() for design, its_cells in zip(designs, cells.T, strict=True)]
    sort, columns_in_sort = 1 + frame.kinds, int(frame.kinds.any())

    linked: list[Design] = []
    supports: list[Support] = []
    for position, (design, its_cells) in enumerate(zip(designs, cells.T, strict=True)):
        if design.is_summary:  # It only steers the trees.
            linked.append(design)
            continue
        earlier = [other for other in earlier_columns(position) if not designs[other].is_summary]
        states = of_frame | {first_column + other: of_columns[other] for other in earlier}
        if columns_in_sort > 1:  # A sort that rests on one thing says no more than that thing's own state.
            states[SORT_STATE] = Variable.nominal(sort)

        people_with_code = {}
        for which, outcome in _outcomes(design, its_cells, frame):
            for state, known in states.items():
                people = pair_holders(known, outcome, person)
                is_allowed = allowed_pairs(people, known, outcome, random)
                if state == SORT_STATE:
                    is_allowed[RARE_SORT] = True  # It is a mixture, and so rules nothing out.
                if which == CODE_TREE:
                    people_with_code[state] = people
                    is_kind_of_series = state == KIND_STATE and state in of_frame
                    if is_kind_of_series and not design.is_constant:
                        is_allowed &= allowed_in_kinds(people, outcome.is_range)
                is_held = people.sum(axis=0) > 0
                supports += _support(design, TREES_PER_COLUMN * position + which, state, is_allowed, is_held)

        # Its companion is the earlier category that says most about it.
        categories = [other for other in earlier if _tells_rows_apart(designs[other])]
        companion = _most_informative({other: people_with_code[first_column + other] for other in categories})
        links: dict[str, object] = {"companion": companion}
        if after := refined(sort, design, its_cells["code"], person, noise):
            sort, links["next_sort"] = after
            columns_in_sort += 1
        linked.append(design.model_copy(update=links))
    return linked, supports


def _code_of(design: Design, cells: np.ndarray) -> Variable:
    """A column's codes, with which of them are ranges of a number."""
    is_range = np.zeros(design.codes, bool)
    if design.numbers:
        is_range = design.numbers.bins["low"] < design.numbers.bins["high"]
    return Variable(cells["code"].astype(np.int32), is_range)


def _outcomes(design: Design, cells: np.ndarray, frame: Frame) -> Iterator[tuple[int, Variable]]:
    """The trees of a column that supports bind, each with its real outcomes. A constant counts on its first row."""
    is_drawn = np.full(len(cells), not design.is_constant)
    is_drawn[frame.starts[:-1]] = True
    code = _code_of(design, cells)
    yield CODE_TREE, code._replace(codes=np.where(is_drawn, code.codes, NONE))
    if design.numbers and len(design.numbers.steps) > 1:
        step = np.where(is_drawn & (code.codes != NULL_CODE), cells["step"], NONE).astype(np.int32)
        yield STEP_TREE, Variable(step, np.zeros(len(design.numbers.steps), bool))


def _support(design: Design, tree: int, state: int, is_allowed: np.ndarray, is_held: Flags) -> Iterator[Support]:
    """The support, unless it rules out nothing that anyone holds. The arrays are (states, outcomes) and (outcomes,)."""
    if is_allowed[:, is_held].all():
        return
    is_allowed = is_allowed & is_held  # So that the sampler can tell when nothing is left.
    if design.treatment == Treatment.WORLD and not is_held[OWN_CODE]:
        is_allowed[:, OWN_CODE] = True  # It is the last resort, and an entity may then keep to it.
    yield Support(tree=tree, state=state, is_allowed=is_allowed)


def _tells_rows_apart(design: Design) -> bool:
    return design.treatment == Treatment.LEVEL and not design.is_constant


def _most_informative(people_by_column: dict[int, np.ndarray]) -> int:
    """The earlier column that says most about this one, or NONE, given `pair_holders` of each with it."""
    nats = {NONE: _COMPANION_INFORMATION} | {other: information(people) for other, people in people_by_column.items()}
    return max(nats, key=nats.__getitem__)
