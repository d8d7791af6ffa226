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


def grow(examples: Examples, features: Sequence[int], outcome: np.ndarray, outcomes: Outcomes) -> Tree:
    """The model that predicts `outcome`, which is (rows,), from these features. Rows where it is NONE are left out."""
    is_certain = np.count_nonzero(np.bincount(outcome[outcome != NONE])) < 2
    used = np.array([] if is_certain else [f for f in features if len(examples.edges[f]) > 1], np.int32)
    sample = examples.sample(used, outcome)
    nodes, chances = _first_tree(sample, outcomes)
    corrections = corrections_of(sample, outcomes, chances, leaves_of(sample, nodes)) if len(used) else []

    def as_tree(nodes: np.ndarray, lines: np.ndarray) -> Tree:
        """`lines` is (nodes, outcomes). Only the root's and the leaves' are kept."""
        nodes = examples.in_values(nodes, used)
        is_leaf = nodes["feature"] == NONE
        nodes["left"][is_leaf] = 1 + np.arange(is_leaf.sum())
        return Tree(nodes=nodes, chances=np.concatenate([lines[:1], lines[is_leaf]], dtype=np.float32))

    return as_tree(nodes, chances).model_copy(update={"corrections": [as_tree(*each) for each in corrections]})


def either(feature: int, if_zero: Tree, otherwise: Tree) -> Tree:
    """One model from two, with a root that asks whether this feature is 0."""
    parts, lines = [], 0
    for tree, nodes_before in (if_zero, 2), (otherwise, 1 + len(if_zero.nodes)):
        nodes = tree.nodes.copy()
        nodes["left"] += np.where(nodes["feature"] == NONE, lines, nodes_before)
        parts.append(nodes)
        lines += len(tree.chances) - 1
    root = np.array([(feature, 0, False, 1)], NODE)
    overall = (if_zero.chances[:1] + otherwise.chances[:1]) / 2
    no_correction = Tree(nodes=np.array([(NONE, 0, False, 1)], NODE), chances=np.ones((2, overall.size), np.float32))
    pairs = zip_longest(if_zero.corrections, otherwise.corrections, fillvalue=no_correction)
    return Tree(
        nodes=np.concatenate([root, parts[0][:1], parts[1][:1], parts[0][1:], parts[1][1:]], dtype=NODE),
        chances=np.concatenate([overall, if_zero.chances[1:], otherwise.chances[1:]]),
        corrections=[either(feature, *pair) for pair in pairs],
    )


def _first_tree(sample: Sample, outcomes: Outcomes) -> tuple[np.ndarray, np.ndarray]:
    """Its nodes, and their chances as (nodes, outcomes). The root has those of all rows."""
    is_of_class = outcomes.klass[:, None] == np.arange(outcomes.classes)
    residuals = np.column_stack([is_of_class, outcomes.score, np.ones(len(outcomes.score))]).astype(np.float32)
    penalty = _PENALTY_IF_LARGE if len(sample.outcome) > ROWS_FOR_SPLITS else _PENALTY
    order = np.arange(len(sample.outcome), dtype=np.int32)
    nodes, spans = np.zeros(_MOST_NODES if len(sample.bins) else 1, NODE), np.zeros((_MOST_NODES, 2), np.int64)
    nodes = nodes[: grow_nodes(sample, residuals[sample.outcome], penalty, order, nodes, spans)]

    chances = chances_of_nodes(sample, outcomes.klass, nodes, _rows_by_node(order, spans[: len(nodes)]), spans)
    overall = chances[0] * np.asarray(outcomes.smoothing, np.float32)
    overall /= max(overall.sum(), 1e-30)
    is_leaf = nodes["feature"] == NONE
    chances[is_leaf] = _raked(chances[is_leaf], np.diff(spans[: len(nodes)][is_leaf]).ravel().astype(float), overall)
    chances[0] = overall
    return nodes, chances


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
