"""Draws of what shared values are truly like, given the few adoptions that each was seen with (empirical Bayes).

What was seen varies more than the truth, and drawing a table adds chance once more. So a world that was fitted to what
was seen would have values that are shared too widely, and differ too much.
"""

import numpy as np
from scipy.stats import poisson

from ...compiled import Floats, Ints, Longs

_RATES = np.array([0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 22, 30])
"""0 is a value that no second entity can adopt."""
_MOST_UNCERTAIN = 24
"""A larger count is taken for its rate."""
_ROUNDS = 2_000
_EVIDENCE = 3
"""In standard errors. Values differ only if their differences exceed chance by so much."""


def likely_rates(counts: Longs, random: np.random.Generator) -> Floats:
    """(values,): a Poisson rate for each count above 0, from a mixture of rates that is fitted to them all by EM."""
    possible = np.arange(1, _MOST_UNCERTAIN + 1)[:, None]
    likelihood = poisson.pmf(possible, _RATES[1:]) / poisson.sf(0, _RATES[1:])
    likelihood = np.hstack([possible == 1, likelihood])  # (counts, rates)
    is_uncertain = (counts > 0) & (counts <= _MOST_UNCERTAIN)
    rates = counts.astype(float)
    values = np.bincount(counts[is_uncertain] - 1, minlength=_MOST_UNCERTAIN)
    if not values[1:].any():
        return np.where(is_uncertain, 0, rates)

    prior = np.full(len(_RATES), 1 / len(_RATES))
    for _ in range(_ROUNDS):
        prior *= (values / (likelihood @ prior + 1e-300)) @ likelihood / values.sum()
    cumulative = np.cumsum(likelihood * prior, axis=1)[counts[is_uncertain] - 1]
    drawn = np.sum(cumulative < random.random((len(cumulative), 1)) * cumulative[:, -1:], axis=1)
    rates[is_uncertain] = _RATES[drawn]
    return rates


def likely_means(value: Ints, scores: Floats, values: int, random: np.random.Generator) -> Floats:
    """(values,): each one's mean score, where means and scores are normal. `value` and `scores` are (adoptions,)."""
    counts = np.bincount(value, minlength=values)
    freedom = len(value) - np.count_nonzero(counts)
    if freedom == 0 or np.ptp(scores) == 0:
        return np.zeros(values)
    sums = np.bincount(value, scores, values)
    seen = sums / np.maximum(counts, 1)
    within = max(float(np.sum((scores - seen[value]) ** 2)) / freedom, 1e-6)

    # The covariance of two adoptions of one value. Each value that has two counts alike.
    centred = scores - scores.mean()
    has_pairs = counts > 1
    products = np.bincount(value, centred, values) ** 2 - np.bincount(value, centred**2, values)
    covariances = products[has_pairs] / (counts * (counts - 1))[has_pairs]
    between = covariances.mean()
    if between <= _EVIDENCE * covariances.std() / np.sqrt(len(covariances)) or between <= 0:
        return np.zeros(values)
    variance = 1 / (1 / between + counts / within)
    return np.asarray(random.normal(variance * (scores.mean() / between + sums / within), np.sqrt(variance)))


def likely_shares(hits: Floats, trials: Longs, random: np.random.Generator) -> Floats:
    """(values,): each one's chance of a hit, where those chances have a beta distribution."""
    overall = hits.sum() / trials.sum()
    has_pairs = trials > 1
    if not 0 < overall < 1 or not has_pairs.any():
        return np.full(len(hits), float(overall >= 1))
    excess = (hits - overall * trials) ** 2 - hits * (1 - overall) ** 2 - (trials - hits) * overall**2
    correlation = np.sum((excess / np.maximum(trials - 1, 1))[has_pairs]) / trials[has_pairs].sum()
    correlation = np.clip(correlation / (overall * (1 - overall)), 1e-4, 0.99)
    weight = 1 / correlation - 1
    return np.asarray(random.beta(overall * weight + hits, (1 - overall) * weight + trials - hits).round(3))
