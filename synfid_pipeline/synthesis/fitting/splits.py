"""Finds a node's best split, by the likelihood that it gains beyond what chance would."""

import math

import numpy as np

from ...compiled import Floats, helper
from ...schema.holders import FEWEST_PEOPLE

_LEAST_WEIGHT = 1.5 * FEWEST_PEOPLE
"""Of each side, in rows."""


@helper
def best_cut(
    histogram: np.ndarray, bins: int, is_nominal: bool, totals: Floats, scores: Floats, left: np.ndarray
) -> tuple[float, int, bool]:
    """One feature's best split: its gain in nats, its bin, and whether only that bin goes left.

    Args:
        histogram: (bins, classes), the weight of the node's rows.
        totals: (classes,), its sum.
        scores: (classes,), each one's place if they have an order, and otherwise zeros.
        left: (classes,), to work in.
    """
    best_gain, best_bin, best_is_equality = 0.0, 0, False
    for is_equality in (False, True):
        if is_equality and not is_nominal:
            break
        left[:] = 0
        for position in range(bins):
            added = 0.0
            for klass in range(len(totals)):
                added += histogram[position, klass]
                left[klass] = histogram[position, klass] + (0.0 if is_equality else left[klass])
            if added > 0:
                gain = _gain(left, totals, scores)
                if gain > best_gain:
                    best_gain, best_bin, best_is_equality = gain, position, is_equality
    return best_gain, best_bin, best_is_equality


@helper
def _gain(left: Floats, totals: Floats, scores: Floats) -> float:
    """The better of two likelihood ratios, each less its chance level: of the classes' shares, and of their mean."""
    weight = left_weight = score = left_score = squares = 0.0
    for klass in range(len(totals)):
        weight += totals[klass]
        left_weight += left[klass]
        score += totals[klass] * scores[klass]
        left_score += left[klass] * scores[klass]
        squares += totals[klass] * scores[klass] ** 2
    right_weight = weight - left_weight
    if min(left_weight, right_weight) < _LEAST_WEIGHT:
        return 0.0

    of_shares = _x_log_x(weight) - _x_log_x(left_weight) - _x_log_x(right_weight)
    freedom = -1
    for klass in range(len(totals)):
        if totals[klass] > 0:
            freedom += 1
            if 0 < left[klass] < totals[klass]:
                of_shares += _x_log_x(left[klass]) + _x_log_x(totals[klass] - left[klass]) - _x_log_x(totals[klass])

    spread = squares - score**2 / weight
    explained = left_score**2 / left_weight + (score - left_score) ** 2 / right_weight - score**2 / weight
    of_mean = 0.5 * weight * explained / spread if spread > 1e-6 else 0.0
    return max(of_shares - _by_chance(freedom), of_mean - _by_chance(1))


@helper
def _by_chance(freedom: int) -> float:
    """A gain that a useless split, being half a chi-squared variable, has about one time in forty."""
    return freedom / 2 + 1.2 * math.sqrt(max(freedom, 0) / 2) + 1.5


@helper
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 1e-9 else 0.0
