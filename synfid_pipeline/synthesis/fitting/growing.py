"""Grows a classification tree in which every leaf has ten people or more."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from ...compiled import Flags, Floats, Ints, OutFloats, OutInts, array_type, at, helper, kernel
from ...schema.holders import FEWEST_PEOPLE, NEXT_FEW
from ..model.trees import NODE, NONE, Tree
from .leaves import Tally, count_outcomes, set_chances, weigh_rows
from .splits import best_cut

_MOST_BINS = 72
_QUANTILES = np.concatenate([[0.002, 0.01, 0.025], np.linspace(0.05, 0.95, 17), [0.975, 0.99, 0.998]])
_ROWS_FOR_EDGES = 8_000
_MOST_NODES = 2_000
_RAKING_ROUNDS, _MOST_RAKING = 4, 3
_SPLITS_TRIED = 6
"""The best splits are tried in turn, until one leaves enough people on each side."""
_CLASS_EDGES = np.array([0.01, 0.05, 0.15, 0.3, 0.45, 0.6, 0.75, 0.87, 0.95, 0.985, 0.997])
_MOST_NOMINAL_CLASSES = 16

BinnedRows = Annotated[np.ndarray, array_type("u1", 2)]
Nodes = Annotated[np.ndarray, array_type(NODE)]
Chances = Annotated[np.ndarray, array_type("f4", 2)]


@dataclass(frozen=True)
class Examples:
    """The features of real rows, in bins. Each person's rows are together."""

    binned: np.ndarray
    """(features, rows)."""
    edges: list[np.ndarray]
    """For each feature, the largest value of each bin."""
    is_nominal: Flags
    """(features,): whether its values are codes with no order."""
    person: Ints

    @classmethod
    def of(cls, features: np.ndarray, nominal: Sequence[int], person: Ints) -> Self:
        """`features` is (features, rows), with no NaN."""
        edges = [_edges(values) for values in features]
        binned = np.empty(features.shape, np.uint8)
        for feature, values in enumerate(features):
            _bin(np.ascontiguousarray(values), edges[feature], binned[feature])
        is_nominal = np.isin(np.arange(len(features)), nominal)
        return cls(binned, edges, is_nominal, person)


class Outcomes(NamedTuple):
    """A tree is split by a few classes of outcomes, and its leaves then count every outcome. Arrays are (outcomes,)."""

    klass: Ints
    score: Floats
    """Each one's place if they have an order, and otherwise 0."""
    smoothing: np.ndarray | float = 1.0
    """What each one's overall chance is multiplied by."""

    @classmethod
    def nominal(cls, counts: np.ndarray) -> Self:
        """Outcomes with no order and these numbers of rows. The commonest are classes of their own."""
        rank = np.argsort(np.argsort(-counts, kind="stable"))
        return cls(np.minimum(rank, _MOST_NOMINAL_CLASSES - 1).astype(np.int32), np.zeros(len(counts)))

    @classmethod
    def ordered(cls, counts: np.ndarray, apart: Flags | None = None) -> Self:
        """Ascending outcomes, in classes by quantile. Those that are `apart` are classes of their own."""
        middle_rank = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)
        by_quantile = np.searchsorted(_CLASS_EDGES, middle_rank)
        own = np.arange(len(counts)) + len(_CLASS_EDGES) + 1
        klass = np.unique(by_quantile if apart is None else np.where(apart, own, by_quantile), return_inverse=True)[1]
        return cls(klass.astype(np.int32), by_quantile.astype(float))


def grow(examples: Examples, features: Sequence[int], outcome: np.ndarray, outcomes: Outcomes) -> Tree:
    """The tree that predicts `outcome`, which is (rows,), from these features. Rows where it is NONE are left out."""
    rows = np.flatnonzero(outcome != NONE)
    outcome = outcome[rows].astype(np.int32)
    is_certain = len(rows) == 0 or outcome.min() == outcome.max()
    used = np.array([] if is_certain else [f for f in features if len(examples.edges[f]) > 1], np.int32)
    class_scores = np.zeros(outcomes.klass.max() + 1)
    class_scores[outcomes.klass] = outcomes.score

    most_nodes = 1 if is_certain else _MOST_NODES
    nodes, chances = np.zeros(most_nodes, NODE), np.zeros((most_nodes, len(outcomes.klass)), np.float32)
    row_counts = np.zeros(most_nodes)
    count = _grow(
        np.ascontiguousarray(examples.binned[used][:, rows].T),
        np.array([len(examples.edges[feature]) for feature in used], np.int32),
        examples.is_nominal[used],
        outcome,
        outcomes.klass,
        class_scores,
        examples.person[rows].astype(np.int32),
        nodes,
        chances,
        row_counts,
    )

    nodes = nodes[:count].copy()
    is_leaf = nodes["feature"] == NONE
    for node in np.flatnonzero(~is_leaf):  # From positions among the used features and their bins, to values.
        feature = nodes["feature"][node] = used[nodes["feature"][node]]
        nodes["threshold"][node] = examples.edges[feature][int(nodes["threshold"][node])]
    nodes["left"][is_leaf] = 1 + np.arange(is_leaf.sum())
    overall = chances[0] * np.asarray(outcomes.smoothing, np.float32)
    overall /= max(overall.sum(), 1e-30)
    of_leaves = _raked(chances[:count][is_leaf], row_counts[:count][is_leaf], overall)
    return Tree(nodes=nodes, chances=np.concatenate([overall[None], of_leaves]))


def either(feature: int, if_zero: Tree, otherwise: Tree) -> Tree:
    """One tree from two, with a root that asks whether this feature is 0."""
    parts, lines = [], 0
    for tree, nodes_before in (if_zero, 2), (otherwise, 1 + len(if_zero.nodes)):
        nodes = tree.nodes.copy()
        nodes["left"] += np.where(nodes["feature"] == NONE, lines, nodes_before)
        parts.append(nodes)
        lines += len(tree.chances) - 1
    root = np.array([(feature, 0, False, 1)], NODE)
    nodes = np.concatenate([root, parts[0][:1], parts[1][:1], parts[0][1:], parts[1][1:]], dtype=NODE)
    overall = (if_zero.chances[:1] + otherwise.chances[:1]) / 2
    return Tree(nodes=nodes, chances=np.concatenate([overall, if_zero.chances[1:], otherwise.chances[1:]]))


def _raked(chances: np.ndarray, rows: Floats, overall: np.ndarray) -> np.ndarray:
    """The (leaves, outcomes) chances, scaled so that all leaves together give the `overall` ones.

    Without this, bounding and backing off in each small leaf would wear rare outcomes away, and the leaves
    would follow the chance in the real counts, by which members can be told.
    """
    raked, factors = chances, np.ones(len(overall), np.float32)
    for _ in range(_RAKING_ROUNDS):
        together = (rows @ raked / max(rows.sum(), 1)).astype(np.float32)
        factors *= np.divide(overall, together, out=np.ones_like(overall), where=(together > 0) & (overall > 0))
        raked = chances * factors.clip(1 / _MOST_RAKING, _MOST_RAKING)
        raked /= np.maximum(raked.sum(axis=1, keepdims=True), 1e-30)
    return raked


def _edges(values: np.ndarray) -> np.ndarray:
    """Each distinct value if there are few. Otherwise quantiles of the rows, and of the distinct values."""
    if len(values) == 0:
        return np.zeros(1, np.float32)
    sample = np.sort(values[:: 1 + len(values) // _ROWS_FOR_EDGES])
    distinct = np.unique(np.append(sample, values.max()))
    if len(distinct) <= _MOST_BINS:
        return distinct
    quantiles = [ascending[(_QUANTILES * len(ascending)).astype(int)] for ascending in (sample, distinct)]
    return np.unique(np.concatenate([quantiles[0], quantiles[1][1::2], distinct[-1:]]))


@kernel
def _bin(
    values: Annotated[np.ndarray, array_type("f4")],
    edges: Annotated[np.ndarray, array_type("f4")],
    binned: Annotated[np.ndarray, array_type("u1")],
) -> None:
    """Count the edges below each value. With so few edges that is faster than a binary search."""
    binned[:] = 0
    for edge in edges[:-1]:
        for row in range(len(values)):
            binned[row] += values[row] > edge


@kernel
def _grow(
    binned: BinnedRows,
    bins: Ints,
    is_nominal: Flags,
    outcome: Ints,
    klass: Ints,
    scores: Floats,
    person: Ints,
    nodes: Nodes,
    chances: Chances,
    row_counts: OutFloats,
) -> int:
    """Fill `nodes`, their `chances` and their `row_counts` breadth first, and return their number.

    Args:
        binned: (rows, features). A node's threshold is one of these bins.
        bins, is_nominal: (features,).
        outcome, person: (rows,).
        klass: (outcomes,).
        scores: (classes,).
    """
    features, outcomes, classes = len(bins), len(klass), len(scores)
    order, spare = np.arange(len(outcome), dtype=np.int32), np.empty(len(outcome), np.int32)
    weight, largest = np.empty(len(outcome)), np.empty(NEXT_FEW)
    tally = Tally(
        np.zeros(outcomes),
        np.zeros(outcomes),
        np.zeros((outcomes, NEXT_FEW)),
        np.zeros(classes, np.int64),
        np.zeros(classes, np.int64),
        np.zeros((classes + 1, 2)),
    )
    histogram, totals, left = np.empty((features, _MOST_BINS, classes)), np.empty(classes), np.empty(classes)
    gain, cut, is_equality = np.empty(features), np.empty(features, np.int64), np.empty(features, np.bool_)
    first, end, parent = np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.int64)
    end[0] = len(outcome)
    no_chances = np.zeros(outcomes, np.float32)

    node, count = 0, 1
    while node < count:
        rows = order[first[node] : end[node]]
        people = weigh_rows(rows, person, weight, largest)
        count_outcomes(rows, person, outcome, klass, weight, tally)
        set_chances(tally, klass, chances[parent[node]] if node else no_chances, chances[node])
        nodes[node].feature, row_counts[node] = NONE, len(rows)

        if people >= 2 * FEWEST_PEOPLE and count + 2 <= len(nodes) and np.count_nonzero(tally.holders) > 1:
            _fill_histogram(binned, rows, outcome, klass, weight, histogram, totals)
            for feature in range(features):
                gain[feature], cut[feature], is_equality[feature] = best_cut(
                    histogram[feature], bins[feature], is_nominal[feature], totals, scores, left
                )
            for _ in range(min(_SPLITS_TRIED, features)):
                feature = int(np.argmax(gain))
                if gain[feature] <= 0:
                    break
                gain[feature] = 0
                left_rows = _partition(binned, rows, person, feature, cut[feature], is_equality[feature], spare)
                if left_rows:
                    nodes[node].feature, nodes[node].threshold = feature, cut[feature]
                    nodes[node].tests_equality, nodes[node].left = is_equality[feature], count
                    first[count], end[count] = first[node], first[node] + left_rows
                    first[count + 1], end[count + 1] = end[count], end[node]
                    parent[count] = parent[count + 1] = node
                    count += 2
                    break
        node += 1
    return count


@helper
def _fill_histogram(
    binned: BinnedRows, rows: Ints, outcome: Ints, klass: Ints, weight: Floats, histogram: np.ndarray, totals: Floats
) -> None:
    """The rows' weights by (feature, bin, class), and by class."""
    histogram[:] = 0
    totals[:] = 0
    for row in rows:
        its_class, its_weight = at(klass[outcome[row]]), weight[row]
        totals[its_class] += its_weight
        for feature in range(binned.shape[1]):
            histogram[at(feature), binned[at(row), at(feature)], its_class] += its_weight


@helper
def _partition(
    binned: BinnedRows, rows: OutInts, person: Ints, feature: int, cut: int, is_equality: bool, spare: OutInts
) -> int:
    """Move the rows that go left to the front, and return their number. If a side has too few people, 0 do."""
    left_rows = right_rows = left_people = right_people = 0
    left_person = right_person = NONE
    for row in rows:
        if binned[row, feature] == cut or (binned[row, feature] < cut and not is_equality):
            left_people += person[row] != left_person
            left_person, spare[left_rows] = person[row], row
            left_rows += 1
        else:
            right_people += person[row] != right_person
            right_rows += 1
            right_person, spare[len(rows) - right_rows] = person[row], row
    if min(left_people, right_people) < FEWEST_PEOPLE:
        return 0
    for position in range(left_rows):
        rows[position] = spare[position]
    for position in range(right_rows):
        rows[left_rows + position] = spare[len(rows) - 1 - position]
    return left_rows
