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
_SURPLUS, _SHORTFALL = range(2)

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
    klass = outcomes.klass[sample.outcome]  # (rows,)
    rows = np.bincount(klass, minlength=outcomes.classes)
    scores = np.bincount(klass, outcomes.score[sample.outcome], outcomes.classes) / np.maximum(rows, 1)  # (classes,)

    # (rows, classes): the chances that the model so far gives each row.
    is_of_class = outcomes.klass[:, None] == np.arange(outcomes.classes)
    expected = (chances @ is_of_class).astype(np.float32)[leaf]
    shares = _correct_all(expected, np.ones(outcomes.classes, np.float32))
    usual_variance = shares * (1 - shares) + _TINY
    residuals = np.ones((len(klass), outcomes.classes + 2), np.float32)  # As `grow_nodes` takes them.

    parts = math.ceil(len(klass) / ROWS_FOR_SPLITS)
    for done in range(_MOST_CORRECTIONS):
        _set_residuals(expected, klass, scores, usual_variance, residuals)
        part = np.arange(done % parts, len(klass), parts, dtype=np.int32)
        nodes = _small_tree(sample, residuals, part)
        if len(nodes) == 1:  # No split is worth its penalty.
            return
        leaf = leaves_of(sample, nodes)
        if parts > 1 and _evidence_in_other_rows(leaf, part, residuals) < _LEAST_EVIDENCE:
            return
        factors = _factors(*_sums(sample, klass, expected, residuals, *_rows_by_leaf(leaf, len(nodes))), scores)
        reached = _correct(expected, factors, leaf)

        # The shares over all rows stay the first tree's, which smoothed them.
        back = ((shares + _TINY) / (reached + _TINY)).astype(np.float32)
        _correct_all(expected, back)
        yield nodes, (factors * back)[:, outcomes.klass]


def _small_tree(sample: Sample, residuals: np.ndarray, rows: Ints) -> np.ndarray:
    """The nodes of a correction's tree, grown on these rows, which are rearranged."""
    nodes, spans = np.zeros(_MOST_NODES, NODE), np.zeros((_MOST_NODES, 2), np.int64)
    return nodes[: grow_nodes(sample, residuals, _PENALTY, rows, nodes, spans)]


def _rows_by_leaf(leaf: Ints, nodes: int) -> tuple[Ints, Ints]:
    """The rows of one node after another, each one's ascending, and (nodes,) where each one's end."""
    by_leaf = np.argsort(leaf.astype(np.uint8), kind="stable")  # Bytes are sorted fastest, and there are few nodes.
    return by_leaf.astype(np.int32), np.cumsum(np.bincount(leaf, minlength=nodes)).astype(np.int32)


def _correct_all(expected: np.ndarray, factors: np.ndarray) -> Floats:
    """Multiply all rows' `expected` chances by the same (classes,) factors. Returns their new means."""
    return _correct(expected, factors[None], np.zeros(len(expected), np.int32))


def _evidence_in_other_rows(leaf: Ints, part: Ints, residuals: np.ndarray) -> float:
    """In standard errors, how well the leaves' mean residuals in the `part` foretell those of the other rows.

    `leaf` is (rows,), and `residuals` is as in `splits.grow_nodes`.
    """
    # Each leaf has two groups: its rows outside the part, and those inside. A sparse product sums over each.
    group = 2 * leaf
    group[part] += 1
    ones, each_row = np.ones(len(leaf), np.float32), np.arange(len(leaf) + 1)
    members = sparse.csc_array((ones, group, each_row), shape=(2 * _MOST_NODES, len(leaf)))

    def by_side(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(nodes, channels) twice: the sums outside and inside. The last channel only counts rows, and is dropped."""
        sums = (members @ values)[:, :-1]
        return sums[0::2], sums[1::2]

    sum_outside, sum_inside = by_side(residuals)
    squares_outside, squares_inside = by_side(residuals**2)
    guess = sum_inside / (squares_inside + _PRIOR_ROWS)
    standard_error = np.sqrt(np.sum(guess**2 * squares_outside) + _TINY)
    return float(np.sum(guess * sum_outside) / standard_error)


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
    of_person = np.empty(classes)  # One person's surplus.
    extremes = np.empty((classes, 2, NEXT_FEW))  # The largest surpluses and shortfalls of any people, descending.
    for node in range(len(ends)):
        rows = by_leaf[ends[node - 1] if node else 0 : ends[node]]
        weigh_rows(rows, sample.person, weight, largest)
        extremes[:] = 0
        first = 0
        while first < len(rows):  # One person at a time.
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
                if abs(of_person[klass]) > 1:  # Less than one row is never beyond the bound.
                    insert(extremes[klass, _SHORTFALL if of_person[klass] < 0 else _SURPLUS], abs(of_person[klass]))
            first = end

        # What the most extreme people have beyond the bound is taken out again.
        for klass in range(classes):
            too_high, too_low = _beyond_bound(extremes[klass, _SURPLUS]), _beyond_bound(extremes[klass, _SHORTFALL])
            surplus[node, klass] -= too_high - too_low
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
