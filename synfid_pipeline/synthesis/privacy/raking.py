"""Weighs the entities of a pool so that their totals are near the noisy ones, and no nearer than the noise warrants."""

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logit

from ...compiled import Floats

_STEPS, _HALVINGS, _CLOSE_ENOUGH = 25, 12, 0.5
_MOST_FOR_CURVATURE = 6_000
"""Of a larger pool, a sample gives the curvature. That slows Newton's method a little, and does not move its end."""
_LEAST_IMPORTANCE = 1e-12
_DAMPING = 1e-5
"""It keeps the equations solvable where two totals are nearly the same."""


def raked(parts: sparse.csr_array, prior: Floats, targets: Floats, ridge: Floats) -> Floats:
    """(entities,): the chance with which each is kept. Their sum stays that of `prior`.

    This is Deville and Särndal's calibration (1992) with the logistic distance, and with a ridge for each target.

    Args:
        parts: (entities, totals).
        prior: (entities,), the chances that give a table as the model draws it.
        ridge: (totals,), the variance of each one's noise, over how much the model is distrusted.
    """
    squared_lengths = parts.power(2).sum(axis=1)
    # One more total, with next to no noise, holds the number of entities.
    parts = sparse.hstack([parts, np.ones((len(prior), 1))], "csr")
    targets, ridge, offsets = np.append(targets, prior.sum()), np.append(ridge, 1e-6), logit(prior)

    def dual(multipliers: Floats) -> float:
        penalty = ridge @ multipliers**2 / 2
        return float(np.logaddexp(0, offsets + parts @ multipliers).sum() - targets @ multipliers + penalty)

    # Newton's method finds a multiplier for each total. Each entity's log odds move by its parts times those.
    multipliers = np.zeros(len(targets))
    for _ in range(_STEPS):
        chances = expit(offsets + parts @ multipliers)
        slope = chances @ parts - targets + ridge * multipliers
        curvature = _curvature(parts, chances * (1 - chances), squared_lengths)
        step = linalg.solve(curvature + np.diag(ridge + _DAMPING * curvature.diagonal()), slope, assume_a="sym")
        if step @ slope < _CLOSE_ENOUGH:
            break
        before = dual(multipliers)
        for _ in range(_HALVINGS):  # The step is shortened until it helps.
            if dual(multipliers - step) < before:
                multipliers -= step
                break
            step /= 2
    return np.asarray(expit(offsets + parts @ multipliers))


def _curvature(parts: sparse.csr_array, weights: Floats, squared_lengths: Floats) -> np.ndarray:
    """(totals, totals): about the weighted sum of each line's outer product.

    It is estimated from a systematic sample, in which an entity is the likelier the more it adds.
    """
    importance = weights * squared_lengths
    importance += importance.mean() / 2 + _LEAST_IMPORTANCE  # Many that add little still add up.
    inclusion = np.minimum(_MOST_FOR_CURVATURE * importance / importance.sum(), 1)
    inclusion = np.minimum(_MOST_FOR_CURVATURE * inclusion / inclusion.sum(), 1)  # Uses the room that was cut off.
    sample = np.flatnonzero(np.diff(np.floor(np.cumsum(inclusion)), prepend=0))
    lines = parts[sample].astype(np.float32).toarray()
    lines *= np.sqrt(weights[sample] / inclusion[sample])[:, None]
    return np.asarray(lines.T @ lines, float)
