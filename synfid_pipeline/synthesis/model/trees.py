"""Conditional models: classification trees whose leaves hold the chances of a few outcomes, and no rows.

A model is one such tree, and its *corrections*: small trees whose leaves multiply those chances.
"""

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
TREE = record(root="i4", first_chance="i4", outcomes="i4", first_correction="i4", end_correction="i4", spare_line="i4")
"""Its corrections are further trees of the forest. The corrected chances are worked out in its spare line."""


class Tree(Stored):
    nodes: Array
    """Of `NODE`. The first is the root."""
    chances: Array
    """(1 + leaves, outcomes). The first line holds for all rows together."""
    corrections: list["Tree"] = []
    """Small trees whose lines hold factors, by which the chances are multiplied."""


class Forest(NamedTuple):
    """Several trees in flat arrays, for the kernels."""

    trees: Annotated[np.ndarray, array_type(TREE)]
    nodes: Annotated[np.ndarray, array_type(NODE)]
    chances: Annotated[np.ndarray, array_type("f4")]

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> Self:
        """The trees keep their positions, and the corrections of one after another follow them."""
        every = list(trees)
        for tree in trees:
            every += tree.corrections
        index = np.zeros(len(every), TREE)

        index["root"] = first_positions([len(tree.nodes) for tree in every])
        nodes = np.concatenate([np.zeros(0, NODE), *(tree.nodes for tree in every)], dtype=NODE)

        # Each tree's chances are flattened, and get a spare line at their end.
        chances = [np.append(tree.chances, tree.chances[0]) for tree in every]
        index["outcomes"] = [tree.chances.shape[1] for tree in every]
        index["first_chance"] = first_positions([len(lines) for lines in chances])
        index["spare_line"] = index["first_chance"] + [tree.chances.size for tree in every]

        corrections = [len(tree.corrections) for tree in every]
        index["first_correction"] = len(trees) + first_positions(corrections)
        index["end_correction"] = index["first_correction"] + corrections
        return cls(index, nodes, np.concatenate([np.zeros(0, "f4"), *chances]))


def first_positions(lengths: Sequence[int]) -> np.ndarray:
    """Where each of several arrays starts, once they are joined."""
    return np.cumsum([0, *lengths], dtype=np.int64)[:-1]


def new_random_state(random: np.random.Generator) -> OutHashes:
    """The state of `uniform`."""
    return random.integers(2**64, size=1, dtype=np.uint64)


@helper
def uniform(random: OutHashes) -> float:
    """The next number in [0, 1) from SplitMix64."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)  # Its fixed increment.
    # A float has room for the top 53 of the 64 bits.
    return float((mix(random[0]) >> np.uint64(11)) * 2.0**-53)


@helper
def chances_for(forest: Forest, tree: int, features: np.ndarray) -> int:
    """Where in `forest.chances` the chances for these features start. They hold until the tree is asked again."""
    about, line = forest.trees[tree], _line_of(forest, tree, features)
    if about.first_correction == about.end_correction:
        return line
    corrected = forest.chances[about.spare_line : about.spare_line + about.outcomes]
    for outcome in range(len(corrected)):
        corrected[outcome] = forest.chances[at(line + outcome)]
    for correction in range(about.first_correction, about.end_correction):
        factors = forest.chances[_line_of(forest, correction, features) :]
        for outcome in range(len(corrected)):
            corrected[outcome] *= factors[outcome]
    total = 1e-30  # Not 0, as all chances may be.
    for chance in corrected:
        total += chance
    for outcome in range(len(corrected)):
        corrected[outcome] *= np.float32(1 / total)
    return int(about.spare_line)


@helper
def _line_of(forest: Forest, tree: int, features: np.ndarray) -> int:
    """Where in `forest.chances` the line of these features' leaf starts."""
    about = forest.trees[tree]
    node = forest.nodes[about.root]
    while node.feature != NONE:
        value = features[at(node.feature)]
        goes_left = value == node.threshold if node.tests_equality else value <= node.threshold
        node = forest.nodes[at(about.root + node.left + (0 if goes_left else 1))]
    return int(about.first_chance + node.left * about.outcomes)


@helper
def draw_outcome(forest: Forest, tree: int, chances: int, is_allowed: Flags, random: OutHashes) -> int:
    """An allowed outcome by `chances_for` a row or, failing that, by those of all rows. NONE if they have none."""
    about = forest.trees[tree]
    for first in (np.int64(chances), np.int64(about.first_chance)):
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
