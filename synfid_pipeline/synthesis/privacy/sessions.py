"""How much histories differ in their share of intervals *within a session*: ties, and those coded in seconds.

The shares that are counted differ by chance too, and noise adds some of every size. Four rows in a burst take three
such intervals, so twice the share gives eight times the bursts, and drawing from those counts would give far too many.
The true shares are therefore taken to follow a beta distribution, and the counts only settle its width.
"""

from functools import cache

import numpy as np
from scipy.special import betainc, betaincinv

from ...compiled import Floats
from ..model import gaps
from . import grids
from .answers import Answer, Axis
from .estimates import normalised, relative_likelihoods, scaled_to_fit
from .trees import Column, Table, exact_codec

_CORRELATIONS = np.geomspace(0.001, 0.6, 14)
"""Between two intervals of one history, in whether they lie within a session. Near 0, all histories are alike."""
_MEANS = np.concatenate([[1e-6], np.geomspace(0.002, 0.5, 45), 1 - np.geomspace(0.45, 0.02, 12), [1 - 1e-6]])
_MISFIT = 0.25
"""By this share a count is expected to differ from the beta-binomial distribution's."""
_SIZES_PER_CLASS, _MOST_INTERVALS = 6, 300
_RANKS = np.array([0, 0.15, 0.35, 0.55, 0.72, 0.85, 0.94, 0.985, 1])
"""Histories are drawn from the ranges between these quantiles. The top ones raise most alerts, and so are narrow."""
_RANK = Axis("IRREGULARITY", tuple(np.arange(len(_RANKS) - 2) + 0.5))
RANK_COLUMN = Column.of_bins("irregularity", exact_codec(np.arange(len(_RANKS) - 1)), Table([], np.diff(_RANKS)))
"""The range that a history is from. It takes the outline's field `irregularity`, which is otherwise unused here."""


def by_rank(table: Table, answer: Answer) -> Table:
    """The intervals' table with one more axis, along which sessions become likelier. Their mean chance stays.

    Args:
        answer: The histories' shares of intervals within sessions, by their number of intervals.
    """
    is_in_session = np.arange(gaps.CODES) < gaps.IN_TRAFFIC
    mean = (table.chances @ is_in_session).clip(1e-6, 1 - 1e-6)[..., None]  # (classes of each axis..., 1)
    correlation = _correlation(answer)
    # Floats cannot tell quantiles near 1 apart, so a likely session is worked out from the chance of none.
    of_none = _means_of_ranges(1 - mean, correlation, 1 - _RANKS)
    of_ranks = np.where(mean < 0.5, _means_of_ranges(mean, correlation, _RANKS), 1 - of_none)

    own = np.moveaxis(of_ranks, -1, 0)[..., None].clip(0, 1)  # (ranks, classes of each axis..., 1)
    factors = np.where(is_in_session, own / mean, (1 - own) / (1 - mean))
    return Table([_RANK, *table.axes], table.chances * factors)


def _means_of_ranges(mean: np.ndarray, correlation: float, ranks: Floats) -> np.ndarray:
    """(..., ranges): the means of beta distributions between their quantiles of these ranks. `mean` is (..., 1)."""
    first, second = _beta_parameters(mean, correlation)
    # What lies below a point adds the whole mean, times the chance of lying there if the first parameter were one more.
    below = mean * betainc(first + 1, second, betaincinv(first, second, ranks))
    return np.asarray(np.diff(below) / np.diff(ranks))


def _beta_parameters(mean: np.ndarray, correlation: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    concentration = 1 / correlation - 1
    return mean * concentration, (1 - mean) * concentration


def _correlation(answer: Answer) -> float:
    """The posterior mean over `_CORRELATIONS`. Each class of sizes has a mean share of its own."""
    (axis,) = answer.axes
    # The first class is left out, as a single interval shows no difference between histories. The last has no end.
    lowest, highest = np.array(axis.edges) + 1, np.append(axis.edges[1:], 2 * axis.edges[-1])
    misfit = np.zeros(len(_CORRELATIONS))
    for low, high, noisy in zip(lowest, highest, answer.counts[1:], strict=True):
        shapes = _expected_shares(low, high)
        precision = 1 / (answer.deviation**2 + noisy.clip(min=0) + (_MISFIT * noisy.clip(min=0)) ** 2)
        _, of_candidates = scaled_to_fit(shapes.reshape(-1, len(noisy)), noisy, precision)
        misfit += of_candidates.reshape(len(_CORRELATIONS), len(_MEANS)).min(axis=1)
    return float(normalised(relative_likelihoods(misfit)) @ _CORRELATIONS)


@cache  # It depends on no count, and a fit's model is built several times.
def _expected_shares(fewest: float, most: float) -> np.ndarray:
    """(correlations, means, bins of `grids.SESSION_SHARES`): the chances, for histories with so many intervals."""
    from scipy.stats import betabinom  # Slow to import.

    first, second = _beta_parameters(_MEANS[:, None], _CORRELATIONS[:, None, None])
    sizes = np.geomspace(fewest, most, _SIZES_PER_CLASS).clip(max=_MOST_INTERVALS).round()
    bins = np.eye(len(grids.SESSION_SHARES) - 1)
    total: Floats = np.zeros(1)
    for size in np.unique(sizes):
        in_sessions = np.arange(size + 1)
        bin_of_count = bins[grids.bin_of(in_sessions / size, grids.SESSION_SHARES)]
        total = total + betabinom.pmf(in_sessions, size, first, second) @ bin_of_count / size  # Long ones are rarer.
    return normalised(total)
