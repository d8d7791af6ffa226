"""Regression trees whose leaves hold donors: the real rows that a drawn row may follow.

scikit-learn finds the splits on a sample, and all donors then fill the leaves. Every split may use every feature. A
random forest's weaker splits would blur what a row depends on, and nothing here averages that away.
"""

from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from ...compiled import Floats, Ints, OutInts, helper, kernel
from .pooling import FEWEST_ENTITIES, is_pool
from .records import NODE, NONE, Matrix, Nodes

# Tuned on the simulator and the retail orders. benchmarks/histories.py checks them.
_GROWTH_ROWS = 20_000
_FEWEST_DONORS = 12
_MAJORITY = 0.5


class Question(NamedTuple):
    """What one tree is to learn."""

    donors: Ints
    """The donors that answer it."""
    features: list[int]
    """Those that are known when it is asked."""
    targets: np.ndarray
    """(its donors, targets). A good split parts donors whose targets differ."""
    key: int
    """The feature by which large leaves are cut further, so that donors match closely in it."""
    largest_share: float = _MAJORITY
    """No split may leave one entity with more of a side's donors. A drawn entity keeps coming back to the leaves that
    suit it, and would otherwise repeat that entity's history."""
    fewest_donors: int = _FEWEST_DONORS
    """In a leaf."""
    strata: tuple[int, ...] = ()
    """Features, such as the label, by whose being above zero the donors are parted before any other split."""


class Tree(NamedTuple):
    nodes: np.ndarray
    """`records.NODE`, with the root first."""
    members: Ints


def grow(question: Question, features: np.ndarray, entity: Ints, weight: Floats, random: np.random.Generator) -> Tree:
    """One tree, each of whose leaves has donors from enough entities.

    Args:
        features: (features, all donors).
        entity, weight: (all donors,). Donors with more weight are likelier to be among those that shape the splits.
    """
    for position, feature in enumerate(question.strata):
        is_above, further = features[feature, question.donors] > 0, question.strata[position + 1 :]
        sides = [
            question._replace(donors=question.donors[rows], targets=question.targets[rows], strata=further)
            for rows in (~is_above, is_above)
        ]
        if all(is_pool(entity[side.donors]) for side in sides):
            root = Tree(np.zeros(1, NODE), np.zeros(0, np.int32))
            roots, tree = joined([root, *(grow(side, features, entity, weight, random) for side in sides)])
            tree.nodes[0] = feature, 0, roots[1], roots[2]
            return tree

    donors = question.donors
    race = random.exponential(size=len(donors)) / weight[donors]  # The first to finish are a weighted sample.
    sample = np.sort(np.argsort(race)[:_GROWTH_ROWS])
    regressor = DecisionTreeRegressor(min_samples_leaf=question.fewest_donors, random_state=int(random.integers(2**31)))
    grown = regressor.fit(
        features[np.ix_(np.array(question.features), donors[sample])].T, question.targets[sample]
    ).tree_

    proposed = np.zeros(grown.node_count, NODE)
    is_split = grown.children_left >= 0
    proposed["feature"] = np.where(is_split, np.take(question.features, grown.feature, mode="clip"), NONE)
    proposed["threshold"] = grown.threshold
    proposed["left"], proposed["right"] = grown.children_left, grown.children_right

    nodes, members = np.zeros(2 * len(donors) // _FEWEST_DONORS + 1, NODE), donors.copy()
    count = _fill(
        proposed, features, entity, question.key, question.largest_share, question.fewest_donors, nodes, members
    )
    return Tree(nodes[:count].copy(), members)


@kernel
def _fill(
    proposed: Nodes,
    features: Matrix,
    entity: Ints,
    key: int,
    largest_share: float,
    fewest: int,
    nodes: Nodes,
    members: OutInts,
) -> int:
    """Send the `members` down the proposed tree, and write the tree that they allow into `nodes`.

    A split that would leave one side with too few donors or entities, or mostly one entity's, is passed over, and all
    go the way of the majority.
    Below the proposed leaves, the members are halved by the feature `key` for as long as they allow.

    Returns:
        The number of nodes.
    """
    tally = np.zeros(entity.max() + 1, np.int32)
    if largest_share >= _MAJORITY and _top_share(members, 0, len(members), entity, tally) > _MAJORITY:
        largest_share = 1.0  # One entity has most rows, so no split could pass. A stricter limit is never lifted.
    count = 1
    waiting = [(0, 0, 0, len(members))]  # A node to write, its proposed node, and its stretch of the members.
    while waiting:
        position, source, first, end = waiting.pop()
        feature, threshold = proposed[source].feature, proposed[source].threshold
        left_source, right_source = int(proposed[source].left), int(proposed[source].right)
        is_proposed = feature != NONE
        if not is_proposed:
            feature, left_source, right_source = key, source, source
            threshold = np.float32(np.median(features[key][members[first:end]]))

        middle = _partition(members, first, end, features[feature], threshold)
        node = nodes[position]
        is_large_enough = min(middle - first, end - middle) >= fewest
        left_share = _top_share(members, first, middle, entity, tally)
        right_share = _top_share(members, middle, end, entity, tally)
        if is_large_enough and max(left_share, right_share) <= largest_share:
            node.feature, node.threshold, node.left, node.right = feature, threshold, count, count + 1
            waiting.append((count, left_source, first, middle))
            waiting.append((count + 1, right_source, middle, end))
            count += 2
        elif is_proposed:
            goes_left = middle - first >= end - middle
            waiting.append((position, left_source if goes_left else right_source, first, end))
        else:
            node.feature, node.left, node.right = NONE, first, end
    return count


@helper
def _partition(members: OutInts, first: int, end: int, values: Floats, threshold: float) -> int:
    """Move the members at or under the threshold to the front. Returns where the others start."""
    middle = first
    for position in range(first, end):
        if values[members[position]] <= threshold:
            members[middle], members[position] = members[position], members[middle]
            middle += 1
    return middle


@helper
def _top_share(members: Ints, first: int, end: int, entity: Ints, tally: OutInts) -> float:
    """The largest share of these members that one entity has, or infinity if they are of too few entities.

    `tally` has a zero for each entity, and is left so.
    """
    entities = most = 0
    for position in range(first, end):
        tally[entity[members[position]]] += 1
    for position in range(first, end):
        count = tally[entity[members[position]]]
        entities, most = entities + (count > 0), max(most, count)
        tally[entity[members[position]]] = 0
    return most / (end - first) if entities >= FEWEST_ENTITIES else np.inf


def joined(trees: list[Tree]) -> tuple[Ints, Tree]:
    """The position of each tree's root, and one `Tree` that holds all their nodes and members."""
    roots = np.cumsum([0, *(len(tree.nodes) for tree in trees)])[:-1]
    first_members = np.cumsum([0, *(len(tree.members) for tree in trees)])[:-1]
    nodes = np.empty(sum(len(tree.nodes) for tree in trees), NODE)
    for tree, root, first_member in zip(trees, roots, first_members, strict=True):
        moved = nodes[root : root + len(tree.nodes)]
        moved[:] = tree.nodes
        shift = np.where(moved["feature"] == NONE, first_member, root)
        moved["left"] += shift
        moved["right"] += shift
    return roots.astype(np.int32), Tree(nodes, np.concatenate([tree.members for tree in trees]))
