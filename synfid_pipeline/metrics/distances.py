"""Profiles, which are short vectors that describe a table, and the distances between them.

A profile of NaN means that the table has nothing to measure.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy.special import rel_entr

from ..compiled import Floats

SLICES = 128
Distance = Callable[[Any, Any], Any]
"""Works along the last axis."""


def slices(values: Any, count: int = SLICES) -> Floats:
    """The mean of each of `count` equally likely slices of a distribution, from the lowest."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values):
        return np.full(count, np.nan)
    cuts = np.linspace(0, len(values), count + 1)
    whole = np.minimum(cuts.astype(np.int64), len(values) - 1)
    shifted = values - values[0]  # So that a constant comes back exactly.
    below = np.concatenate([[0], np.cumsum(shifted)])[whole] + (cuts - whole) * shifted[whole]
    return np.asarray(values[0] + np.diff(below) * count / len(values))


def signed_log(values: Any) -> Any:
    """sign(x) ln(1 + |x|), on which one huge entity does not decide a distance."""
    return np.sign(values) * np.log1p(np.abs(values))


def signed_exp(values: Any) -> Any:
    return np.sign(values) * np.expm1(np.abs(values))


def log_slices(values: Any) -> Floats:
    return slices(signed_log(values))


def shares(codes: Any, count: int) -> Floats:
    """The share of each code, leaving out the null code -1."""
    counts = np.bincount(codes + 1, minlength=count + 1)[1:]
    return counts / counts.sum() if counts.any() else np.full(count, np.nan)


def scalar(value: Any) -> Floats:
    return np.array([value], float)


def mean_difference(one: Any, other: Any) -> Any:
    """mean |one - other|.

    Between `slices` this is the Wasserstein distance, but for crossings inside a slice. Between
    trigger rates it is B_VR.
    """
    return np.abs(one - other).mean(axis=-1)


def jensen_shannon(one: Any, other: Any) -> Any:
    """The Jensen-Shannon distance between `shares`, in bits: 0 for equal, 1 for disjoint."""
    one, other = np.maximum(one, 0), np.maximum(other, 0)
    terms = sum(rel_entr(side, (one + other) / 2) for side in (one, other)) / np.log(2)
    return np.sqrt(np.maximum(np.sum(terms, axis=-1) / 2, 0))


def known_mean(values: Any, axis: int | None = None) -> Any:
    """The mean of what is not NaN, and NaN if nothing is."""
    known = ~np.isnan(values)
    return ratio_of(np.where(known, values, 0).sum(axis=axis), known.sum(axis=axis))[()]


def ratio_of(above: Any, below: Any) -> Any:
    """Elementwise, with NaN where `below` is 0."""
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=np.asarray(below) > 0)


def mean_of(figures: Iterable[float | None]) -> float:
    return float(known_mean(np.array(list(figures), float)))
