"""Corrects a tree's chances with further small trees (gradient boosting).

One tree runs out of rows before it has asked about everything that matters a little, such as the time since the last
row. Each correction asks again of all rows, and multiplies each class's chance by about its observed count over its
expected one.
"""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from scipy import sparse

from ...compiled import Floats, Ints, array_type, at, helper, kernel
from ...schema.holders import HEADROOM, NEXT_FEW
from ..model.trees import NODE
from .examples import Outcomes, Sample
from .leaves import end_of_person, insert, weigh_rows
from .splits import Residuals, grow_nodes, leaves_of

_MOST_CORRECTIONS, _MOST_NODES = 20, 23
_PENALTY = 1.5
"""In nats, as for the first tree. The corrections end when no split gains this."""
ROWS_FOR_SPLITS = 20_000
"""Each correction takes its shape from another part of a larger sample, and its factors from all of it."""
_LEAST_EVIDENCE = 1.0
"""They then also end when the other rows do not bear a shape out by so many standard errors."""
_LEARNING_RATE = 0.9
_PRIOR_ROWS = 4.0
"""So many rows that are just as expected join each count, so that a few people move no factor far."""
_LARGEST_TILT = 1.5
"""In nats for each unit of the score."""
_LEAST_VARIANCE = 0.05
"""As a share of a class's variance over all rows. It limits the weight of a row that the model thought impossible."""
_TINY = 1e-9

Chances = Annotated[np.ndarray, array_type("f4", 2)]
Sums = Annotated[np.ndarray, array_type("f8", 2)]


def corrections_of(
    sample: Sample, outcomes: Outcomes, chances: np.ndarray, leaf: Ints
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each correction's nodes, and their factors as (nodes, outcomes).

    Args:
        chances: (nodes, outcomes), of the first tree.
        leaf: (rows,): each one's node in that tree.
    """
    klass = outcomes.klass[sample.outcome]
    rows = np.bincount(klass, minlength=outcomes.classes)
    scores = np.bincount(klass, outcomes.score[sample.outcome], outcomes.classes) / np.maximum(rows, 1)
    is_of_class = outcomes.klass[:, None] == np.arange(outcomes.classes)
    expected = (chances @ is_of_class).astype(np.float32)[leaf]
    residuals = np.ones((len(klass), outcomes.classes + 2), np.float32)
    shares = _correct(expected, np.ones((1, outcomes.classes), np.float32), np.zeros_like(leaf))
    usual_variance = shares * (1 - shares) + _TINY

    parts = math.ceil(len(klass) / ROWS_FOR_SPLITS)
    for done in range(_MOST_CORRECTIONS):
        _set_residuals(expected, klass, scores, usual_variance, residuals)
        order = np.arange(done % parts, len(klass), parts, dtype=np.int32)
        nodes, spans = np.zeros(_MOST_NODES, NODE), np.zeros((_MOST_NODES, 2), np.int64)
        nodes = nodes[: grow_nodes(sample, residuals, _PENALTY, order, nodes, spans)]
        if len(nodes) == 1:
            return
        leaf = leaves_of(sample, nodes)
        if parts > 1 and _evidence_in_other_rows(leaf, order, residuals) < _LEAST_EVIDENCE:
            return
        by_leaf = np.argsort(leaf.astype(np.uint8), kind="stable").astype(np.int32)
        ends = np.cumsum(np.bincount(leaf, minlength=len(nodes))).astype(np.int32)
        factors = _factors(*_sums(sample, klass, expected, residuals, by_leaf, ends), scores)
        reached = _correct(expected, factors, leaf)

        # The shares over all rows stay the first tree's, which smoothed them.
        back = ((shares + _TINY) / (reached + _TINY)).astype(np.float32)
        _correct(expected, back[None], np.zeros_like(leaf))
        yield nodes, (factors * back)[:, outcomes.klass]


def _evidence_in_other_rows(leaf: Ints, part: Ints, residuals: np.ndarray) -> float:
    """In standard errors, how well the leaves' mean residuals in the `part` foretell those of the other rows.

    `leaf` is (rows,), and `residuals` is as in `splits.grow_nodes`.
    """
    group = 2 * leaf
    group[part] += 1
    members = sparse.csc_array(
        (np.ones(len(leaf), np.float32), group, np.arange(len(leaf) + 1)), (2 * _MOST_NODES, len(leaf))
    )
    sums, squares = members @ residuals, members @ residuals**2
    outside, inside = sums[0::2, :-1], sums[1::2, :-1]
    guess = inside / (squares[1::2, :-1] + _PRIOR_ROWS)
    return float(np.sum(guess * outside) / np.sqrt(np.sum(guess**2 * squares[0::2, :-1]) + _TINY))


def _factors(expected: np.ndarray, surplus: np.ndarray, spread: Floats, scores: Floats) -> np.ndarray:
    """(nodes, classes), from `_sums`. They tell only how the leaves differ from one another.

    Ordered classes are first tilted together, which moves their mean. So a thin tail follows its neighbours.
    """

    def with_sums_of(counts: np.ndarray, other: np.ndarray, axis: int) -> np.ndarray:
        ratio = (other.sum(axis, keepdims=True) + _TINY) / (counts.sum(axis, keepdims=True) + _TINY)
        return np.asarray(counts * ratio)

    def tilt_for(variance: Floats) -> np.ndarray:
        slope = (shift / (variance + _PRIOR_ROWS)).clip(-_LARGEST_TILT, _LARGEST_TILT)
        return np.asarray(np.exp(slope[:, None] * scores))

    observed = with_sums_of(with_sums_of(np.maximum(expected + surplus, 0), expected, 0), expected, 1)
    shift = (observed - expected) @ scores
    mean_score = expected @ scores / (expected.sum(axis=1) + _TINY)
    # Each row is tilted by the variance that it has left. The leaf's counts move as by the variance among all its rows.
    of_leaf = np.sum(expected * (scores - mean_score[:, None]) ** 2, axis=1)
    tilted = with_sums_of(expected * tilt_for(of_leaf), expected, 1)
    factors = tilt_for(spread) * (observed + _PRIOR_ROWS) / (tilted + _PRIOR_ROWS)
    return np.asarray(factors**_LEARNING_RATE, np.float32)


@kernel
def _sums(
    sample: Sample, class_of_row: Ints, expected: Chances, residuals: Residuals, by_leaf: Ints, ends: Ints
) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Sums over each node's rows, in which no person counts for much more than the next few.

    Args:
        class_of_row: (rows,).
        by_leaf: The rows of one node after another, each one's ascending.
        ends: (nodes,): where each one's end. Only leaves have any.

    Returns:
        (nodes, classes) twice: the expected counts, and the real ones' surplus over them.
        (nodes,): the squared residuals of the score.
    """
    classes = expected.shape[1]
    counts, surplus, spread = np.zeros((len(ends), classes)), np.zeros((len(ends), classes)), np.zeros(len(ends))
    weight, largest = np.empty(len(expected)), np.empty(NEXT_FEW)
    of_person, extremes = np.empty(classes), np.empty((classes, 2, NEXT_FEW))
    for node in range(len(ends)):
        rows = by_leaf[ends[node - 1] if node else 0 : ends[node]]
        weigh_rows(rows, sample.person, weight, largest)
        extremes[:] = 0
        first = 0
        while first < len(rows):
            end = end_of_person(rows, sample.person, first)
            of_person[:] = 0
            for row in rows[first:end]:
                spread[node] += weight[row] * residuals[row, classes] ** 2
                for klass in range(classes):
                    counts[node, at(klass)] += weight[at(row)] * expected[at(row), at(klass)]
                    of_person[at(klass)] -= weight[at(row)] * expected[at(row), at(klass)]
                of_person[class_of_row[row]] += weight[row]
            for klass in range(classes):
                surplus[node, klass] += of_person[klass]
                if abs(of_person[klass]) > 1:
                    insert(extremes[klass, int(of_person[klass] < 0)], abs(of_person[klass]))
            first = end
        for klass in range(classes):
            surplus[node, klass] -= _beyond_bound(extremes[klass, 0]) - _beyond_bound(extremes[klass, 1])
    return counts, surplus, spread


@helper
def _beyond_bound(descending: Floats) -> float:
    """What the few largest amounts have beyond `holders.weight_bound`, or beyond one row."""
    bound, beyond = max(HEADROOM * descending[-1], 1.0), 0.0
    for amount in descending:
        beyond += max(amount - bound, 0.0)
    return beyond


@kernel
def _correct(expected: Chances, factors: Chances, leaf: Ints) -> Floats:
    """Multiply each row's `expected` chances by its leaf's `factors`. Returns their means, as (classes,)."""
    classes = expected.shape[1]
    sums = np.zeros(classes)
    for row in range(len(leaf)):
        total = np.float32(1e-30)
        for each in range(classes):
            expected[at(row), at(each)] *= factors[at(leaf[row]), at(each)]
            total += expected[at(row), at(each)]
        for each in range(classes):
            expected[at(row), at(each)] /= total
            sums[at(each)] += expected[at(row), at(each)]
    return sums / len(leaf)


@kernel
def _set_residuals(
    expected: Chances, klass: Ints, scores: Floats, usual_variance: Floats, residuals: Residuals
) -> None:
    """Set each row's `residuals`. Those of the classes are Pearson's, in units of each class's `usual_variance`.

    So 3% where it should be 0.5% counts as the large error that it is. Rules look for just such rare rows.
    """
    classes = len(scores)
    for row in range(len(klass)):
        expected_score = 0.0
        for each in range(classes):
            chance = expected[at(row), at(each)]
            relative_variance = chance * (1 - chance) / usual_variance[at(each)]
            surplus = (each == klass[row]) - chance
            residuals[at(row), at(each)] = surplus / math.sqrt(relative_variance + _LEAST_VARIANCE)
            expected_score += chance * scores[at(each)]
        residuals[row, classes] = scores[klass[row]] - expected_score
