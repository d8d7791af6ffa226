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
_CORRELATIONS = 1e-4, 0.99
"""The least and the most between two trials of one value. At 0 and 1 the beta distribution is not defined."""


def likely_rates(counts: Longs, random: np.random.Generator) -> Floats:
    """(values,): a Poisson rate for each count above 0, from a mixture of rates that is fitted to them all by EM."""
    is_uncertain = (counts > 0) & (counts <= _MOST_UNCERTAIN)
    rates = counts.astype(float)
    line = counts[is_uncertain] - 1  # The tables by count start at 1.
    values_by_count = np.bincount(line, minlength=_MOST_UNCERTAIN)
    if not values_by_count[1:].any():  # No value was seen twice.
        return np.where(is_uncertain, 0, rates)

    likelihood = _likelihood_of_counts()
    prior = np.full(len(_RATES), 1 / len(_RATES))
    for _ in range(_ROUNDS):
        chance_of_count = likelihood @ prior + 1e-300
        prior *= (values_by_count / chance_of_count) @ likelihood / values_by_count.sum()

    # Each value draws a rate from its posterior, by inverting the cumulative sums of (values, rates).
    cumulative = np.cumsum(likelihood * prior, axis=1)[line]
    drawn = np.sum(cumulative < random.random((len(cumulative), 1)) * cumulative[:, -1:], axis=1)
    rates[is_uncertain] = _RATES[drawn]
    return rates


def _likelihood_of_counts() -> np.ndarray:
    """(counts from 1, `_RATES`): the Poisson chance of each count, given that a value was seen at all."""
    count, positive_rates = np.arange(1, _MOST_UNCERTAIN + 1)[:, None], _RATES[1:]
    if_seen = poisson.pmf(count, positive_rates) / poisson.sf(0, positive_rates)
    return np.hstack([count == 1, if_seen])  # A value with the rate 0 is seen just once.


def likely_means(value: Ints, scores: Floats, values: int, random: np.random.Generator) -> Floats:
    """(values,): a draw of each one's true mean score. `value` and `scores` are (adoptions,).

    Means vary normally between values, and scores normally within each. All are 0 unless the values surely differ.
    """
    counts = np.bincount(value, minlength=values)
    freedom = len(value) - np.count_nonzero(counts)
    if freedom == 0 or np.ptp(scores) == 0:
        return np.zeros(values)
    between = _variance_between(value, scores, counts)
    if between == 0:
        return np.zeros(values)
    sums = np.bincount(value, scores, values)
    seen_means = sums / np.maximum(counts, 1)
    within = max(float(np.sum((scores - seen_means[value]) ** 2)) / freedom, 1e-6)

    # The normal posterior weighs the overall mean and a value's own scores by their precisions.
    variance = 1 / (1 / between + counts / within)
    mean = variance * (scores.mean() / between + sums / within)
    return np.asarray(random.normal(mean, np.sqrt(variance)))


def _variance_between(value: Ints, scores: Floats, counts: Longs) -> float:
    """The variance of the values' true means, or 0 if chance may explain it. `counts` is (values,).

    It is the covariance of two scores of one value. Each value that has two counts alike.
    """
    centred = scores - scores.mean()
    # The square of a sum, less the sum of squares, is the sum of the products of all pairs.
    products = np.bincount(value, centred, len(counts)) ** 2 - np.bincount(value, centred**2, len(counts))
    pairs = counts * (counts - 1)
    covariances = products[pairs > 0] / pairs[pairs > 0]
    between = covariances.mean()
    by_chance = _EVIDENCE * covariances.std() / np.sqrt(len(covariances))
    return 0.0 if between <= by_chance else float(between)


def likely_shares(hits: Floats, trials: Longs, random: np.random.Generator) -> Floats:
    """(values,): a draw of each one's chance of a hit, where those chances have a beta distribution."""
    overall = hits.sum() / trials.sum()
    if not 0 < overall < 1 or not np.any(trials > 1):
        return np.full(len(hits), float(overall >= 1))
    # The beta prior counts as so many trials: the more alike one value's trials are, the fewer.
    prior_trials = 1 / _correlation_of_trials(hits, trials, overall) - 1
    with_prior_hits = overall * prior_trials + hits
    with_prior_misses = (1 - overall) * prior_trials + trials - hits
    return np.asarray(random.beta(with_prior_hits, with_prior_misses).round(3))


def _correlation_of_trials(hits: Floats, trials: Longs, overall: float) -> float:
    """That between two trials of one value, by the method of moments. `overall` is the share of hits in all."""
    # Of each value's centred trials: the square of their sum, less their squares, leaves the products of all pairs.
    products = (hits - overall * trials) ** 2 - hits * (1 - overall) ** 2 - (trials - hits) * overall**2
    has_pairs = trials > 1
    covariance = np.sum(products[has_pairs] / (trials[has_pairs] - 1)) / trials[has_pairs].sum()
    return float(np.clip(covariance / (overall * (1 - overall)), *_CORRELATIONS))
