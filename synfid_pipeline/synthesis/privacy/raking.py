"""Weighs the entities of a pool so that their totals are near the noisy ones, and no nearer than the noise warrants."""

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logit

from ...compiled import Floats

_STEPS, _HALVINGS, _CLOSE_ENOUGH = 25, 12, 1e-2
_ENTITIES_AT_ONCE = 10_000
_MOST_FOR_CURVATURE = 40_000
"""Of a larger pool, a sample gives the curvature. That slows Newton's method a little, and does not move its end."""


def raked(parts: sparse.csr_array, prior: Floats, targets: Floats, ridge: Floats) -> Floats:
    """(entities,): the chance with which each is kept. Their sum stays that of `prior`.

    This is Deville and Särndal's calibration (1992) with the logistic distance, and with a ridge for each target.

    Args:
        parts: (entities, totals).
        prior: (entities,), the chances that give a table as the model draws it.
        ridge: (totals,), the variance of each one's noise, over how much the model is distrusted.
    """
    parts = sparse.hstack([parts, np.ones((len(prior), 1))], "csr")
    targets, ridge, offsets = np.append(targets, prior.sum()), np.append(ridge, 1e-6), logit(prior)
    every = 1 + len(prior) // _MOST_FOR_CURVATURE
    sample = parts[::every].astype(np.float32)

    def dual(multipliers: Floats) -> float:
        penalty = ridge @ multipliers**2 / 2
        return float(np.logaddexp(0, offsets + parts @ multipliers).sum() - targets @ multipliers + penalty)

    multipliers = np.zeros(len(targets))
    for _ in range(_STEPS):
        chances = expit(offsets + parts @ multipliers)
        slope = chances @ parts - targets + ridge * multipliers
        curvature = every * _gram(sample, (chances * (1 - chances))[::every])
        step = linalg.solve(curvature + np.diag(ridge + 1e-5 * curvature.diagonal()), slope, assume_a="sym")
        if step @ slope < _CLOSE_ENOUGH:
            break
        before = dual(multipliers)
        for _ in range(_HALVINGS):
            if dual(multipliers - step) < before:
                multipliers -= step
                break
            step /= 2
    return np.asarray(expit(offsets + parts @ multipliers))


def _gram(parts: sparse.csr_array, weights: Floats) -> np.ndarray:
    """(totals, totals): the weighted sum of each line's outer product."""
    gram = np.zeros((parts.shape[1],) * 2)
    for first in range(0, len(weights), _ENTITIES_AT_ONCE):
        chunk = slice(first, first + _ENTITIES_AT_ONCE)
        lines = parts[chunk].toarray() * np.sqrt(weights[chunk, None], dtype=np.float32)
        gram += lines.T @ lines
    return gram
