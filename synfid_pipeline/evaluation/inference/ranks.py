"""Two-sample statistics that depend only on ranks: the AUC, the average precision and the KS distance."""

import numpy as np

from ...compiled import Flags, Floats


def ranking_scores(is_positive: Flags, scores: Floats) -> tuple[float, float]:
    """The AUC and the average precision, as scikit-learn defines them. Both are NaN without both classes.

    The AUC is how often a positive case scores above a negative one, with a tie as half: Mann and Whitney's U over the
    number of such pairs. The average precision is the mean, over positive cases, of the precision at their score.

    scikit-learn's two functions take over ten times as long on 30,000 cases. The downstream layer calls this twice for
    each model that it fits, and they would then take longer than the fit.

    Args:
        is_positive, scores: (case,).
    """
    if is_positive.all() or not is_positive.any():
        return np.nan, np.nan
    thresholds = np.unique(scores)

    def cases_at_each_threshold(class_scores: Floats) -> np.ndarray:
        at_or_below = np.searchsorted(np.sort(class_scores), thresholds, "right")
        return np.diff(at_or_below, prepend=0)[::-1]  # From the highest.

    positives = cases_at_each_threshold(scores[is_positive])
    negatives = cases_at_each_threshold(scores[~is_positive])
    caught = positives.cumsum()
    alerts = (positives + negatives).cumsum()
    auc = negatives @ (caught - positives / 2) / (caught[-1] * negatives.sum())
    average_precision = positives @ (caught / alerts) / caught[-1]
    return float(auc), float(average_precision)


def ks_statistic(one: np.ndarray, other: np.ndarray, points: np.ndarray | None = None) -> float:
    """Kolmogorov and Smirnov's distance between two samples' distribution functions, at `points` or else anywhere."""
    # Importing scipy.stats for this would cost every run most of a second.
    if points is None:
        points = np.union1d(one, other)
    first, second = (np.searchsorted(np.sort(sample), points, "right") / len(sample) for sample in (one, other))
    return float(np.abs(first - second).max())
