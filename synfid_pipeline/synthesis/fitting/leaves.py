"""A node's chances of each outcome, in which no person counts for much more than the next few.

All functions take the node's `rows`, in which each person's rows are together.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ...compiled import Floats, Ints, OutFloats, array_type, helper, kernel
from ...schema.holders import HEADROOM, NEXT_FEW
from ..model.trees import NODE, NONE
from .examples import Sample

_FEWEST_HOLDERS = 3
"""An outcome with fewer holders in a node is no evidence about that node. Its chance follows the parent's."""
_IN_NODE, _IN_PARENT = range(2)
"""The columns of `_Tally.pooled`."""


class _Tally(NamedTuple):
    """Arrays to work in."""

    of_person: OutFloats
    """(outcomes,), all zero between uses."""
    weight: OutFloats
    """(outcomes,)."""
    largest: np.ndarray
    """(outcomes, NEXT_FEW): the largest weights that people have, descending."""
    holders: np.ndarray
    """(classes,)."""
    latest_holder: np.ndarray
    """(classes,)."""
    pooled: np.ndarray
    """(classes + 1, 2): the weight of the outcomes with few holders, and their chance in the parent."""


@kernel
def chances_of_nodes(
    sample: Sample,
    klass: Ints,
    nodes: Annotated[np.ndarray, array_type(NODE)],
    rows_by_node: Ints,
    spans: Annotated[np.ndarray, array_type("i8", 2)],
) -> np.ndarray:
    """(nodes, outcomes): the outcomes' shares of each node's rows. Parents come before their children.

    Args:
        klass: (outcomes,).
        rows_by_node: The rows of one node after another. Each has as many as its line of `spans` spans.
    """
    outcomes, classes = len(klass), klass.max() + 1
    weight, largest = np.empty(len(sample.outcome)), np.empty(NEXT_FEW)
    tally = _Tally(
        of_person=np.zeros(outcomes),
        weight=np.zeros(outcomes),
        largest=np.zeros((outcomes, NEXT_FEW)),
        holders=np.zeros(classes, np.int64),
        latest_holder=np.zeros(classes, np.int64),
        pooled=np.zeros((classes + 1, 2)),
    )
    chances, of_parent = np.zeros((len(nodes), outcomes), np.float32), np.zeros((len(nodes), outcomes), np.float32)
    first = 0
    for node in range(len(nodes)):
        size = spans[node, 1] - spans[node, 0]
        rows = rows_by_node[first : first + size]
        first += size
        weigh_rows(rows, sample.person, weight, largest)
        _count_outcomes(rows, sample.person, sample.outcome, klass, weight, tally)
        _set_chances(tally, klass, of_parent[node], chances[node])
        if nodes[node].feature != NONE:  # Its two children fall back on it.
            left, right = nodes[node].left, nodes[node].left + 1
            for outcome in range(outcomes):
                of_parent[left, outcome] = of_parent[right, outcome] = chances[node, outcome]
    return chances


@helper
def weigh_rows(rows: Ints, person: Ints, weight: OutFloats, largest: OutFloats) -> int:
    """Set each row's `weight`, as `holders.weight_bound` has it, and return the number of people."""
    largest[:] = 0
    people = first = 0
    while first < len(rows):
        end = end_of_person(rows, person, first)
        insert(largest, end - first)
        people += 1
        first = end
    bound = max(HEADROOM * largest[NEXT_FEW - 1], 1.0)
    first = 0
    while first < len(rows):
        end = end_of_person(rows, person, first)
        for position in range(first, end):
            weight[rows[position]] = min(bound / (end - first), 1.0)
        first = end
    return people


@helper
def _count_outcomes(rows: Ints, person: Ints, outcome: Ints, klass: Ints, weight: Floats, tally: _Tally) -> None:
    """Fill the tally, with each person's weight bounded again within each outcome. `klass` is (outcomes,)."""
    tally.weight[:] = 0
    tally.largest[:] = 0
    tally.holders[:] = 0
    tally.latest_holder[:] = -1
    first = 0
    while first < len(rows):  # One person at a time.
        end = end_of_person(rows, person, first)
        for position in range(first, end):
            row = rows[position]
            tally.of_person[outcome[row]] += weight[row]
        for position in range(first, end):
            held = outcome[rows[position]]
            _add_person(tally, held, klass[held], first)
        first = end

    # Take out what the largest holders have beyond the bound, which the next few set.
    for held in range(len(klass)):
        bound = max(HEADROOM * tally.largest[held, NEXT_FEW - 1], 1.0)
        for rank in range(NEXT_FEW - 1):
            tally.weight[held] -= max(tally.largest[held, rank] - bound, 0.0)


@helper
def _add_person(tally: _Tally, outcome: int, klass: int, holder: int) -> None:
    """Move one person's weight for this outcome into the tally, and count them for its class. A repeat does nothing.

    `holder` is any number that differs from person to person.
    """
    own = tally.of_person[outcome]
    if own > 0:
        tally.weight[outcome] += own
        insert(tally.largest[outcome], own)
        tally.of_person[outcome] = 0
    if tally.latest_holder[klass] != holder:
        tally.latest_holder[klass] = holder
        tally.holders[klass] += 1


@helper
def _set_chances(tally: _Tally, klass: Ints, of_parent: np.ndarray, chances: np.ndarray) -> None:
    """The tally's shares, where outcomes with few holders share their weight as in the parent (Katz's back-off).

    They share it within their class if that has enough holders, and otherwise with all other such classes.
    """
    tally.pooled[:] = 0
    for held in range(len(klass)):
        if _has_few_holders(tally, held):
            pool = _pool_of(tally, klass[held])
            tally.pooled[pool, _IN_NODE] += tally.weight[held]
            tally.pooled[pool, _IN_PARENT] += of_parent[held]
    total = 0.0
    for held in range(len(klass)):
        chances[held] = tally.weight[held]
        if _has_few_holders(tally, held):
            pool = _pool_of(tally, klass[held])
            in_node, in_parent = tally.pooled[pool, _IN_NODE], tally.pooled[pool, _IN_PARENT]
            chances[held] = in_node * of_parent[held] / max(in_parent, 1e-30)
        total += chances[held]
    for held in range(len(klass)):
        chances[held] = chances[held] / total if total > 0 else of_parent[held]


@helper
def _has_few_holders(tally: _Tally, outcome: int) -> bool:
    return bool(tally.largest[outcome, _FEWEST_HOLDERS - 1] == 0)


@helper
def _pool_of(tally: _Tally, klass: int) -> int:
    """The line of `tally.pooled` for a class: its own if it has enough holders, and otherwise the last."""
    return klass if tally.holders[klass] >= _FEWEST_HOLDERS else len(tally.holders)


@helper
def end_of_person(rows: Ints, person: Ints, first: int) -> int:
    """The position in `rows` after the last row of the person whose first is at `first`."""
    end = first + 1
    while end < len(rows) and person[rows[end]] == person[rows[first]]:
        end += 1
    return end


@helper
def insert(descending: OutFloats, value: float) -> None:
    """Put the value in its place, and drop the smallest."""
    for rank in range(len(descending)):
        if value > descending[rank]:
            descending[rank], value = value, descending[rank]
