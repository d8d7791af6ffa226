"""Conditional models: classification trees whose leaves hold the chances of a few outcomes, and no rows."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np

from ...compiled import Flags, OutHashes, array_type, at, helper, mix, record
from ..stored import Array, Stored

NONE = -1
NODE = record(
    feature="i4",  # NONE in a leaf.
    threshold="f4",
    tests_equality="?",  # A row goes left if its feature equals the threshold; otherwise, if it is at most that.
    left="i4",  # The right child follows it. In a leaf, this is its line of chances.
)
TREE = record(root="i4", first_chance="i4", outcomes="i4")


class Tree(Stored):
    nodes: Array
    """Of `NODE`. The first is the root."""
    chances: Array
    """(1 + leaves, outcomes). The first line holds for all rows together."""


class Forest(NamedTuple):
    """Several trees in flat arrays, for the kernels."""

    trees: Annotated[np.ndarray, array_type(TREE)]
    nodes: Annotated[np.ndarray, array_type(NODE)]
    chances: Annotated[np.ndarray, array_type("f4")]

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> Self:
        index = np.zeros(len(trees), TREE)
        index["root"] = first_positions([len(tree.nodes) for tree in trees])
        index["first_chance"] = first_positions([tree.chances.size for tree in trees])
        index["outcomes"] = [tree.chances.shape[1] for tree in trees]
        nodes = np.concatenate([np.zeros(0, NODE), *(tree.nodes for tree in trees)], dtype=NODE)
        return cls(index, nodes, np.concatenate([np.zeros(0, "f4"), *(tree.chances.ravel() for tree in trees)]))


def first_positions(lengths: Sequence[int]) -> np.ndarray:
    """Where each of several arrays starts, once they are joined."""
    return np.cumsum([0, *lengths], dtype=np.int64)[:-1]


def new_random_state(random: np.random.Generator) -> OutHashes:
    """The state of `uniform`."""
    return random.integers(2**64, size=1, dtype=np.uint64)


@helper
def uniform(random: OutHashes) -> float:
    """The next number in [0, 1) from SplitMix64."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    return float((mix(random[0]) >> np.uint64(11)) * 2.0**-53)


@helper
def leaf_of(forest: Forest, tree: int, features: np.ndarray) -> int:
    """Where in `forest.chances` the chances for these features start."""
    about = forest.trees[tree]
    node = forest.nodes[about.root]
    while node.feature != NONE:
        value = features[at(node.feature)]
        goes_left = value == node.threshold if node.tests_equality else value <= node.threshold
        node = forest.nodes[at(about.root + node.left + (0 if goes_left else 1))]
    return int(about.first_chance + node.left * about.outcomes)


@helper
def draw_outcome(forest: Forest, tree: int, leaf: int, is_allowed: Flags, random: OutHashes) -> int:
    """An allowed outcome by the leaf's chances or, if it has none, by those of all rows. NONE if they have none."""
    about = forest.trees[tree]
    for first in (np.int64(leaf), np.int64(about.first_chance)):
        total = 0.0
        for outcome in range(about.outcomes):
            total += forest.chances[at(first + outcome)] * is_allowed[at(outcome)]
        if total > 0:
            left = total * uniform(random)
            for outcome in range(about.outcomes):
                left -= forest.chances[at(first + outcome)] * is_allowed[at(outcome)]
                if left < 0:
                    return outcome
    return NONE
