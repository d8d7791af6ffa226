"""Smooths a histogram wherever chance explains its bumps.

A table that follows each of K counts of N people tells members from others with an AUC of about 0.5 + 0.28 √(K / N).
So only the counts that plainly differ from their neighbours' are followed, such as those of price points.
"""

from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Longs

_BANDWIDTH = 0.3
"""The standard deviation, in normal scores, of the weights with which a bin's neighbours make its line."""
EVIDENCE = 3.0
"""A figure plainly differs from the smooth one if it is this many standard errors away."""
_FEWEST_BINS = 8
_NEARLY_WORST = 0.7
"""Bins whose misfit is this share of the worst are set aside with it, which saves rounds."""
_RIDGE = 1e-3
"""Keeps a line's slope finite where a bin has no near neighbours."""


class Smoothed(NamedTuple):
    """Arrays of (bins,)."""

    counts: Floats
    tilts: Floats
    """Those that the line gives the bins, as in `BIN`. NaN for a bin that is not on it."""


def smoothed(bins: np.ndarray, counts: Floats, people: Longs, step: float) -> Smoothed:
    """The bins' counts, moved onto a smooth density wherever they are within chance of it.

    That density is a local linear regression of the log densities on the bins' normal scores.

    Args:
        bins: Of `BIN`, with their scores.
        counts, people: (bins,), each bin's rows and how many people have them.
        step: The width of an exact value.
    """
    width = bins["high"] - bins["low"] + step
    is_smooth = (width > 0) & (bins["tail_index"] == 0)
    log_density = np.log(counts / np.where(is_smooth, width, 1))
    standard_error = 1 / np.sqrt(people.clip(min=1))  # Of a count's logarithm.
    # (bin, neighbour): how far the neighbour's score is above the bin's, and its weight in the bin's line.
    apart = (bins["score"][None, :] - bins["score"][:, None]).astype(float)
    weight = np.exp(-0.5 * (apart / _BANDWIDTH) ** 2) * np.sqrt(people)

    # The bins that are furthest off the line are set aside, until all others are near it.
    while is_smooth.sum() >= _FEWEST_BINS:
        line, slope = _local_line(apart, weight * is_smooth, log_density)
        misfit = np.where(is_smooth, np.abs(log_density - line), 0)
        is_off = misfit > EVIDENCE * standard_error
        if not is_off.any():
            expected = np.where(is_smooth, np.exp(line - log_density) * counts, 0)
            expected *= counts[is_smooth].sum() / expected.sum()  # The smooth bins keep their total.
            tilts = _tilts(slope, expected / counts.sum(), bins["score"])
            return Smoothed(np.where(is_smooth, expected, counts), np.where(is_smooth, tilts, np.nan))
        is_among_worst = is_off & (misfit >= _NEARLY_WORST * misfit[is_off].max())
        is_smooth &= ~is_among_worst
    return Smoothed(counts, np.full(len(bins), np.nan))


def _tilts(slope: Floats, share: Floats, score: Floats) -> Floats:
    """Each bin's tilt, from the `slope` of the log density per normal score, and the bin's `share` of the rows."""
    width_in_scores = share * np.sqrt(2 * np.pi) * np.exp(score**2 / 2)  # The share, over the normal density there.
    # The densities at the bin's ends have the ratio exp(slope * width), which is to be (1 + tilt) / (1 - tilt).
    return np.tanh(slope * width_in_scores / 2)


def _local_line(x: np.ndarray, weight: np.ndarray, y: Floats) -> tuple[Floats, Floats]:
    """For each bin, the height and the slope at that bin of a line through its neighbours, by weighted least squares.

    Args:
        x, weight: (bin, neighbour), the neighbour's place relative to the bin, and its weight.
        y: (neighbour,).
    """
    sum_weights, sum_x, sum_xx = ((weight * x**power).sum(axis=1) for power in range(3))
    sum_xx += _RIDGE * sum_weights
    sum_y, sum_xy = weight @ y, (weight * x) @ y

    # Cramer's rule solves the two normal equations.
    determinant = np.maximum(sum_weights * sum_xx - sum_x**2, 1e-300)  # Never 0.
    height = (sum_xx * sum_y - sum_x * sum_xy) / determinant
    slope = (sum_weights * sum_xy - sum_x * sum_y) / determinant
    return height, slope
