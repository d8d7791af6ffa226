"""Smooths a histogram wherever chance explains its bumps.

A table that follows each of K counts of N people tells members from others with an AUC of about 0.5 + 0.28 √(K / N).
So only the counts that plainly differ from their neighbours' are followed, such as those of price points.
"""

from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Longs

_BANDWIDTH = 0.3
"""In normal scores."""
EVIDENCE = 3.0
"""In standard errors."""
_FEWEST_BINS = 8


class Smoothed(NamedTuple):
    """Arrays of (bins,)."""

    counts: Floats
    tilts: Floats
    """Those that the line gives the bins, as in `BIN`. NaN for a bin that is not on it."""


def smoothed(bins: np.ndarray, counts: Floats, people: Longs, step: float) -> Smoothed:
    """The counts, where those that are within chance of a local line through the log densities lie on it.

    Args:
        bins: Of `BIN`, with their scores.
        step: The width of an exact value.
    """
    width = bins["high"] - bins["low"] + step
    is_smooth = (width > 0) & (bins["tail_index"] == 0)
    log_density = np.log(counts / np.where(is_smooth, width, 1))
    apart = (bins["score"][None, :] - bins["score"][:, None]).astype(float)
    nearness = np.exp(-0.5 * (apart / _BANDWIDTH) ** 2) * np.sqrt(people)
    error = 1 / np.sqrt(people.clip(min=1))

    # The bin that is furthest off the line is set aside, until all others are near it.
    while is_smooth.sum() >= _FEWEST_BINS:
        line, slope = _local_line(apart, nearness * is_smooth, log_density)
        misfit = np.where(is_smooth, np.abs(log_density - line), 0)
        is_off = misfit > EVIDENCE * error
        if not is_off.any():
            expected = np.where(is_smooth, np.exp(line - log_density) * counts, 0)
            expected *= counts[is_smooth].sum() / expected.sum()
            width_in_scores = expected / counts.sum() * np.sqrt(2 * np.pi) * np.exp(bins["score"] ** 2 / 2)
            tilts = np.tanh(slope * width_in_scores / 2)
            return Smoothed(np.where(is_smooth, expected, counts), np.where(is_smooth, tilts, np.nan))
        is_smooth &= ~(is_off & (misfit >= 0.7 * misfit[is_off].max()))
    return Smoothed(counts, np.full(len(bins), np.nan))


def _local_line(apart: np.ndarray, weight: np.ndarray, values: Floats) -> tuple[Floats, Floats]:
    """(bins,) twice: the value and the slope of a line that is fitted at each. Both matrices are (bins, bins)."""
    total, first, second = ((weight * apart**power).sum(axis=1) for power in range(3))
    second += 1e-3 * total  # Keeps the slope finite where a bin has no near neighbours.
    level, moment = weight @ values, (weight * apart) @ values
    determinant = np.maximum(total * second - first**2, 1e-300)
    return (second * level - first * moment) / determinant, (total * moment - first * level) / determinant
