"""Fits a conditional model: a classification tree, and its corrections. Every leaf has ten people or more."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from ...compiled import Floats, Ints
from ..model.trees import NODE, NONE, Tree
from .boosting import ROWS_FOR_SPLITS, corrections_of
from .examples import Examples, Outcomes, Sample
from .leaves import chances_of_nodes
from .splits import grow_nodes, leaves_of

_MOST_NODES = 1_000
_PENALTY = 2.0
"""In nats. It is lenient, as a needless split costs a generator little, and a missing one loses a relation."""
_PENALTY_IF_LARGE = 7.0
"""With many rows, corrections find the weak effects more surely than a deep tree does."""
_RAKING_ROUNDS, _MOST_RAKING = 4, 3
"""No chance is scaled by more than the second, either way."""
_FIRST_LEAF = 1
"""The line of a tree's chances that its first leaf has. The line 0 is of all rows."""


def grow(examples: Examples, features: Sequence[int], outcome: np.ndarray, outcomes: Outcomes) -> Tree:
    """The model that predicts `outcome`, which is (rows,), from these features. Rows where it is NONE are left out."""
    is_certain = np.count_nonzero(np.bincount(outcome[outcome != NONE])) < 2
    varying = [feature for feature in features if len(examples.edges[feature]) > 1]
    used = np.array([] if is_certain else varying, np.int32)
    sample = examples.sample(used, outcome)

    nodes, chances = _first_tree(sample, outcomes)
    corrections = []
    if len(used):
        for its_nodes, factors in corrections_of(sample, outcomes, chances, leaves_of(sample, nodes)):
            corrections.append(_as_tree(examples.in_values(its_nodes, used), factors))
    return _as_tree(examples.in_values(nodes, used), chances).model_copy(update={"corrections": corrections})


def _as_tree(nodes: np.ndarray, lines: np.ndarray) -> Tree:
    """A tree that keeps only the root's and the leaves' `lines`, which are (nodes, outcomes). `nodes` is changed."""
    is_leaf = nodes["feature"] == NONE
    nodes["left"][is_leaf] = _FIRST_LEAF + np.arange(is_leaf.sum())  # In a leaf, this field is its line.
    return Tree(nodes=nodes, chances=np.concatenate([lines[:1], lines[is_leaf]], dtype=np.float32))


def either(feature: int, if_zero: Tree, otherwise: Tree) -> Tree:
    """One model from two, with a root that asks whether this feature is 0.

    Siblings must be neighbours. So the new root is followed by both old roots, and then by the rest of each tree.
    """
    left = _moved(if_zero.nodes, by_nodes=2, by_lines=0)  # Past the new root, and the other tree's.
    right = _moved(otherwise.nodes, by_nodes=1 + len(left), by_lines=len(if_zero.chances) - _FIRST_LEAF)
    root = _one_node(feature=feature, left=1)
    nodes = np.concatenate([root, left[:1], right[:1], left[1:], right[1:]], dtype=NODE)

    overall = (if_zero.chances[:_FIRST_LEAF] + otherwise.chances[:_FIRST_LEAF]) / 2
    chances = np.concatenate([overall, if_zero.chances[_FIRST_LEAF:], otherwise.chances[_FIRST_LEAF:]])

    # Their corrections are joined pair by pair. The one with fewer gets single leaves that multiply by 1.
    ones = np.ones((_FIRST_LEAF + 1, overall.size), np.float32)
    no_correction = Tree(nodes=_one_node(feature=NONE, left=_FIRST_LEAF), chances=ones)
    pairs = zip_longest(if_zero.corrections, otherwise.corrections, fillvalue=no_correction)
    return Tree(nodes=nodes, chances=chances, corrections=[either(feature, *pair) for pair in pairs])


def _moved(nodes: np.ndarray, *, by_nodes: int, by_lines: int) -> np.ndarray:
    """The nodes, where each split's children and each leaf's line of chances lie so much further on."""
    moved = nodes.copy()
    moved["left"] += np.where(nodes["feature"] == NONE, by_lines, by_nodes)
    return moved


def _one_node(*, feature: int, left: int) -> np.ndarray:
    """(1,) of `NODE`: a split at the threshold 0 or, with the feature NONE, a leaf."""
    node = np.zeros(1, NODE)
    node["feature"], node["left"] = feature, left
    return node


def _first_tree(sample: Sample, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """Its nodes, and their chances as (nodes, outcomes). The root has those of all rows."""
    nodes, order, spans = _first_splits(sample, outcomes)
    chances = chances_of_nodes(sample, outcomes.klass, nodes, _rows_by_node(order, spans), spans)

    overall = chances[0] * np.asarray(outcomes.smoothing, np.float32)
    overall /= max(overall.sum(), 1e-30)
    is_leaf = nodes["feature"] == NONE
    first, end = spans[is_leaf].T
    chances[is_leaf] = _raked(chances[is_leaf], (end - first).astype(float), overall)
    chances[0] = overall
    return nodes, chances


def _first_splits(sample: Sample, outcomes: Outcomes) -> tuple[np.ndarray, Ints, np.ndarray]:
    """The shape of the first tree.

    Returns:
        Its nodes.
        (rows,): the sample's rows, in an order in which each node's are together.
        (nodes, 2): where each one's start and end in that order.
    """
    # With no model before it, a row's residuals are just its class, one-hot, and its score. A 1 counts the row.
    is_of_class = outcomes.klass[:, None] == np.arange(outcomes.classes)
    of_outcome = np.column_stack([is_of_class, outcomes.score, np.ones(len(outcomes.score))]).astype(np.float32)

    penalty = _PENALTY_IF_LARGE if len(sample.outcome) > ROWS_FOR_SPLITS else _PENALTY
    most_nodes = _MOST_NODES if len(sample.bins) else 1  # Without features there is only a root.
    nodes, spans = np.zeros(most_nodes, NODE), np.zeros((most_nodes, 2), np.int64)
    order = np.arange(len(sample.outcome), dtype=np.int32)
    grown = grow_nodes(sample, of_outcome[sample.outcome], penalty, order, nodes, spans)
    return nodes[:grown], order, spans[:grown]


def _rows_by_node(order: Ints, spans: np.ndarray) -> Ints:
    """The rows of one node after another, each one's ascending, so that every person's are together."""
    return np.concatenate([np.sort(order[first:end]) for first, end in spans])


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
