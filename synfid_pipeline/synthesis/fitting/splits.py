"""Grows the shape of a tree: the splits that best explain its rows' residuals, and leave ten people on each side.

A row's *residuals* are, for each class, whether the row has it, less the chance that the model so far gave it; and
then its score, less the expected one. A first tree has no model before it, so those chances are 0.
"""

import math
from typing import Annotated

import numpy as np

from ...compiled import LANES, Floats, Ints, OutInts, add_lanes, array_type, at, helper, kernel
from ...schema.holders import FEWEST_PEOPLE, NEXT_FEW
from ..model.trees import NODE, NONE
from .examples import MOST_BINS, Sample
from .leaves import weigh_rows

_LEAST_WEIGHT = 1.5 * FEWEST_PEOPLE
"""Of each side, in rows."""
_SPLITS_TRIED = 6
"""The best splits are tried in turn, until one leaves enough people on each side."""
_STEADYING_ROWS = 2.0
"""They are added to each variance, so that a few rows of a rare class are no evidence."""
_LEAST_VARIANCE = 1e-6
"""A smaller one is an error of rounding."""

Residuals = Annotated[np.ndarray, array_type("f4", 2)]
Nodes = Annotated[np.ndarray, array_type(NODE)]
Spans = Annotated[np.ndarray, array_type("i8", 2)]


@kernel
def grow_nodes(sample: Sample, residuals: Residuals, penalty: float, order: OutInts, nodes: Nodes, spans: Spans) -> int:
    """Fill `nodes` breadth first, as far as they go, and return their number. A threshold is one of the sample's bins.

    Args:
        residuals: (rows, classes + 2): those of the classes, that of the score, and a 1.
        penalty: What a split must gain, in nats, beyond what a useless one does on average.
        order: The rows to learn from, ascending. They are rearranged, so that each node's are together.
        spans: (nodes, 2), which is filled in: where each one's rows start and end in `order`.
    """
    features, channels = len(sample.bins), residuals.shape[1]
    # Arrays to work in, as helpers cannot allocate any. A channel is a column of the residuals.
    spare, weight, largest = np.empty(len(order), np.int32), np.empty(len(residuals)), np.empty(NEXT_FEW)
    padded = -(-channels // LANES) * LANES  # The further channels stay 0.
    histogram, weighted = np.empty((features, MOST_BINS, padded), np.float32), np.zeros(padded, np.float32)
    means, variances, left = np.empty(channels), np.empty(channels), np.empty(channels)
    gain, cut, is_equality = np.empty(features), np.empty(features, np.int64), np.empty(features, np.bool_)
    _set_span(spans, 0, 0, len(order))  # The root has all rows.

    node, count = 0, 1
    while node < count:
        first, end = spans[node, 0], spans[node, 1]
        rows = order[first:end]
        nodes[node].feature = NONE
        # A split needs room for two more nodes, and enough people for both.
        if count + 2 <= len(nodes) and weigh_rows(rows, sample.person, weight, largest) >= 2 * FEWEST_PEOPLE:
            total = _moments(residuals, rows, weight, means, variances)
            gain[:] = 0  # Each feature's best cut is found, and then the best of those are tried in turn.
            if variances.max() > 0:
                _fill_histogram(sample, residuals, rows, weight, weighted, histogram)
                for feature in range(features):
                    gain[feature], cut[feature], is_equality[feature] = _best_cut(
                        histogram[feature, : sample.bins[feature]],
                        sample.is_nominal[feature],
                        total,
                        means,
                        variances,
                        left,
                    )
            for _ in range(min(_SPLITS_TRIED, features)):
                feature = int(np.argmax(gain))
                if gain[feature] <= penalty:
                    break
                gain[feature] = 0
                left_rows = _partition(sample, rows, feature, cut[feature], is_equality[feature], spare)
                if left_rows:
                    nodes[node].feature, nodes[node].threshold = feature, cut[feature]
                    nodes[node].tests_equality, nodes[node].left = is_equality[feature], count
                    _set_span(spans, count, first, first + left_rows)
                    _set_span(spans, count + 1, first + left_rows, end)
                    count += 2
                    break
        node += 1
    return count


@kernel
def leaves_of(sample: Sample, nodes: Nodes) -> Ints:
    """(rows,): the node at which each row ends."""
    leaves = np.empty(len(sample.outcome), np.int32)
    for row in range(len(leaves)):
        position = 0
        while nodes[position].feature != NONE:
            node = nodes[position]
            goes_left = _goes_left(sample.binned[row, node.feature], node.threshold, node.tests_equality)
            position = node.left + (0 if goes_left else 1)
        leaves[row] = position
    return leaves


@helper
def _set_span(spans: Spans, node: int, first: int, end: int) -> None:
    spans[node, 0], spans[node, 1] = first, end


@helper
def _moments(residuals: Residuals, rows: Ints, weight: Floats, means: np.ndarray, variances: np.ndarray) -> float:
    """Set the weighted mean and variance of each channel, or column, of these rows' residuals. Returns their weight."""
    means[:] = 0
    variances[:] = 0
    for row in rows:
        for channel in range(len(means)):
            residual = residuals[at(row), at(channel)]
            means[at(channel)] += weight[at(row)] * residual
            variances[at(channel)] += weight[at(row)] * residual * residual
    # So far those are sums of values and of squares. The last channel is all ones, so its sum is the weight.
    total = means[-1]
    for channel in range(len(means)):
        means[channel] /= total
        variance = variances[channel] / total - means[channel] ** 2
        variances[channel] = variance if variance > _LEAST_VARIANCE else 0.0
    return float(total)


@helper
def _fill_histogram(
    sample: Sample, residuals: Residuals, rows: Ints, weight: Floats, weighted: np.ndarray, histogram: np.ndarray
) -> None:
    """Sum the weighted residuals by (feature, bin, channel)."""
    for feature in range(len(sample.bins)):
        histogram[feature, : sample.bins[feature]] = 0
    for row in rows:
        for channel in range(residuals.shape[1]):
            weighted[at(channel)] = weight[at(row)] * residuals[at(row), at(channel)]
        for first in range(0, len(weighted), LANES):
            for feature in range(len(sample.bins)):
                its_bin = sample.binned[at(row), at(feature)]
                add_lanes(histogram, (feature * MOST_BINS + its_bin) * len(weighted) + first, weighted, first)


@helper
def _best_cut(
    histogram: np.ndarray, is_nominal: bool, total: float, means: Floats, variances: Floats, left: np.ndarray
) -> tuple[float, int, bool]:
    """One feature's best split: its gain, its bin, and whether only that bin goes left. `histogram` is its part."""
    best_gain, best_bin, best_is_equality = 0.0, 0, False
    for is_equality in (False, True):
        if is_equality and not is_nominal:
            break
        left[:] = 0
        for position in range(len(histogram)):
            if histogram[position, len(left) - 1] > 0:
                for channel in range(len(left)):
                    left[channel] = histogram[position, channel] + (0.0 if is_equality else left[channel])
                gain = _gain(left, total, means, variances)
                if gain > best_gain:
                    best_gain, best_bin, best_is_equality = gain, position, is_equality
    return best_gain, best_bin, best_is_equality


@helper
def _gain(left: Floats, total: float, means: Floats, variances: Floats) -> float:
    """A split's gain in nats: the better of two score tests, each less its chance level.

    One tests the classes' shares, and the other the mean score.

    Args:
        left: The weighted sums of the residuals that go left: one for each class, that of the score, and the weight.
        total, means, variances: The weight of all the node's rows, and the moments of their residuals.
    """
    left_weight, of_score = left[-1], len(left) - 2
    if min(left_weight, total - left_weight) < _LEAST_WEIGHT:
        return 0.0
    # Were the rows split at random, a sum on the left would have this many times the variance of one row.
    balance = left_weight * (total - left_weight) / total
    chi_squared, classes = 0.0, 0
    for klass in range(of_score):
        surplus = left[klass] - left_weight * means[klass]
        chi_squared += surplus**2 / (balance * variances[klass] + _STEADYING_ROWS)
        classes += variances[klass] > 0
    freedom = max(classes - 1, 1)
    of_shares = 0.5 * chi_squared * freedom / max(classes, 1)  # One class's residual follows from the others'.
    surplus = left[of_score] - left_weight * means[of_score]
    of_mean = 0.5 * surplus**2 / (balance * variances[of_score]) if variances[of_score] > 0 else 0.0
    return max(of_shares - _by_chance(freedom), of_mean - _by_chance(1))


@helper
def _by_chance(freedom: int) -> float:
    """The mean gain of a useless split, which is half a chi-squared variable, and a little over its deviation."""
    return freedom / 2 + 1.2 * math.sqrt(freedom / 2)


@helper
def _goes_left(its_bin: int, cut: float, is_equality: bool) -> bool:
    return its_bin == cut or (its_bin < cut and not is_equality)


@helper
def _partition(sample: Sample, rows: OutInts, feature: int, cut: int, is_equality: bool, spare: OutInts) -> int:
    """Move the rows that go left to the front, and return their number. If a side has too few people, 0 do."""
    left_rows = right_rows = left_people = right_people = 0
    left_person = right_person = NONE
    for row in rows:
        person = sample.person[row]
        if _goes_left(sample.binned[row, feature], cut, is_equality):
            left_people += person != left_person
            left_person, spare[left_rows] = person, row
            left_rows += 1
        else:
            right_people += person != right_person
            right_rows += 1
            right_person, spare[len(rows) - right_rows] = person, row
    if min(left_people, right_people) < FEWEST_PEOPLE:
        return 0
    for position in range(left_rows):
        rows[position] = spare[position]
    for position in range(right_rows):
        rows[left_rows + position] = spare[len(rows) - 1 - position]
    return left_rows
