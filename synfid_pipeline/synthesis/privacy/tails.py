"""Estimates how many people have the longest histories, where each bin holds fewer than the noise adds to it.

Those few raise most of the alerts. To leave them out is no neutral choice: every rule then alerts too seldom. So the
tail is continued as the bins before it fall, by the posterior median over a family of curves.
"""

import numpy as np

from ...compiled import Floats
from .estimates import near_curve, relative_likelihoods, scaled_to_fit, variance_around_a_curve

_PEOPLE_PER_DEVIATION = 40
"""The tail is the last so many people for each one that the noise may add. They settle its slope."""
_SLOPES = np.geomspace(0.05, 12, 48)
"""How fast the logarithm of the density falls with that of the size, where the tail begins. It is Pareto's index."""
_BENDS = np.append(0, np.geomspace(0.03, 8, 14))
"""How fast that slope steepens. At 0 the tail is Pareto's, and otherwise log-normal."""
_CHANCE_OF_PARETO = 0.35
"""Tables of payments often have such a tail, as firms are among their customers."""
_CHANCE_OF_A_LIMIT = 0.3
"""That an export has cut all histories off at one length, so that they pile up there."""
_NEGLIGIBLE = 1e-4
"""A curve that is so much less likely than the best is left out, to save time."""
_LAST_PEOPLE_PER_DEVIATION = 0.25
"""No history is longer than that of the person with this rank, so a larger table or budget reaches further."""


def with_tail(counts: Floats, noisy: Floats, deviation: float, edges: Floats) -> Floats:
    """(bins,): `counts`, with the last people spread as the `noisy` counts make likely.

    Args:
        counts: (bins,), an estimate that is good where the people outweigh the noise.
        edges: (bins + 1,), as the logarithms of sizes.
    """
    # The tail is the bins of the last few people, and begins no earlier than where the density is highest.
    peak = int(np.argmax(counts / np.diff(edges)))
    first = max(_last_bin_with(counts, _PEOPLE_PER_DEVIATION * deviation), peak)
    observed, seen = noisy[first:], counts[first:]

    shapes, prior = _shapes(edges[first:] - edges[first])
    curves, misfit = scaled_to_fit(shapes, observed, precision=1 / (deviation**2 + variance_around_a_curve(seen)))
    curve = _median_curve(curves, prior * relative_likelihoods(misfit))
    tail = near_curve(curve, observed, deviation, seen)

    # The very last people are gathered into one bin, so that no history is longer than theirs.
    last = max(_last_bin_with(tail, _LAST_PEOPLE_PER_DEVIATION * deviation), 0)
    tail[last] = _from_here_on(tail)[last]
    tail[last + 1 :] = 0
    return np.append(counts[:first], tail)


def _last_bin_with(counts: Floats, people: float) -> int:
    """The last bin that has so many people in it and beyond it, or -1."""
    return int(np.sum(_from_here_on(counts) >= people)) - 1


def _from_here_on(counts: np.ndarray) -> np.ndarray:
    """The people in each bin and all later ones, along the last axis."""
    return np.cumsum(counts[..., ::-1], axis=-1)[..., ::-1]


def _median_curve(curves: np.ndarray, weights: Floats) -> Floats:
    """(bins,): it has the median number of people beyond each size. A mean would follow the few heaviest tails."""
    is_likely = weights > _NEGLIGIBLE * weights.max()
    beyond = _from_here_on(curves[is_likely])
    median = np.quantile(beyond, 0.5, axis=0, weights=weights[is_likely], method="inverted_cdf")
    return -np.diff(median, append=0)


def _shapes(edges: Floats) -> tuple[np.ndarray, Floats]:
    """(curves, bins): the shares of each curve in bins whose edges start at 0; and (curves,): each one's prior."""
    middles, bins = (edges[:-1] + edges[1:]) / 2, len(edges) - 1
    falls = _SLOPES[:, None, None] * middles + _BENDS[:, None] * middles**2  # (slopes, bends, bins), of log densities.
    free = np.diff(edges) * np.exp(-falls.reshape(-1, bins))
    free /= free.sum(axis=1, keepdims=True)

    # Each curve again with a limit in each bin. The last bin is the grid's end, and so stands for no limit.
    limit, position = np.arange(bins)[:, None, None], np.arange(bins)
    limited = np.where(position < limit, free, (position == limit) * _from_here_on(free))  # (limits, curves, bins)

    of_limit = np.append(np.full(bins - 1, _CHANCE_OF_A_LIMIT / bins), 1 - _CHANCE_OF_A_LIMIT)
    of_bend = np.where(_BENDS == 0, _CHANCE_OF_PARETO, (1 - _CHANCE_OF_PARETO) / (len(_BENDS) - 1))
    of_curve = np.tile(of_bend, len(_SLOPES))  # All slopes are as likely.
    return limited.reshape(-1, bins), np.outer(of_limit, of_curve).ravel()
