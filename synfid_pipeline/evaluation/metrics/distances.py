"""Profiles, which are short vectors that describe a table, and the distances between them.

A profile of NaN means that the table has nothing to measure. Distances work along the last axis.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import rel_entr

from ...compiled import Floats

SLICES = 128
"""More come closer to the Wasserstein distance, and make every stored profile longer."""


def slices(values: Any, count: int = SLICES) -> Floats:
    """(count,): the mean of each of `count` equally likely slices of the values that are not NaN, from the lowest."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values):
        return np.full(count, np.nan)
    # A cut may fall inside a value, which is then shared between the slices on its two sides.
    cuts = np.linspace(0, len(values), count + 1)
    cut_value = np.minimum(cuts.astype(np.int64), len(values) - 1)
    shifted = values - values[0]  # So that a constant comes back exactly.
    sum_before = np.concatenate([[0], np.cumsum(shifted)])
    sum_below_cut = sum_before[cut_value] + (cuts - cut_value) * shifted[cut_value]
    return np.asarray(values[0] + np.diff(sum_below_cut) * count / len(values))


def signed_log(values: Any) -> Any:
    """sign(x) ln(1 + |x|), on which one huge entity does not decide a distance."""
    return np.sign(values) * np.log1p(np.abs(values))


def signed_exp(values: Any) -> Any:
    """Undoes `signed_log`."""
    return np.sign(values) * np.expm1(np.abs(values))


def log_slices(values: Any) -> Floats:
    """The `slices` of the values' `signed_log`."""
    return slices(signed_log(values))


def shares(codes: Any, count: int) -> Floats:
    """(count,): the share of each code from 0 to count - 1, leaving out the null code -1."""
    counts = np.bincount(codes + 1, minlength=count + 1)[1:]
    return counts / counts.sum() if counts.any() else np.full(count, np.nan)


def scalar(value: Any) -> Floats:
    """(1,): the profile that is a single number."""
    return np.array([value], float)


def mean_difference(one: Any, other: Any) -> Any:
    """mean |one - other|.

    Between `slices` this is the Wasserstein distance, but for crossings inside a slice. Between
    trigger rates it is B_VR.
    """
    return np.abs(one - other).mean(axis=-1)


def jensen_shannon(one: Any, other: Any) -> Any:
    """The Jensen-Shannon distance between `shares`, in bits: 0 for equal, 1 for disjoint."""
    one, other = np.maximum(one, 0), np.maximum(other, 0)  # Rescaling a split's noise can make a share negative.
    mixture = (one + other) / 2
    terms = (rel_entr(one, mixture) + rel_entr(other, mixture)) / np.log(2)
    return np.sqrt(np.maximum(np.sum(terms, axis=-1) / 2, 0))


def known_mean(values: Any, axis: int | None = None) -> Any:
    """The mean of what is not NaN, and NaN if nothing is."""
    known = ~np.isnan(values)
    mean = ratio_of(np.where(known, values, 0).sum(axis=axis), known.sum(axis=axis))
    return mean[()]  # A number, if no axis is left.


def ratio_of(numerator: Any, denominator: Any) -> Any:
    """Elementwise, with NaN where the denominator is not above 0."""
    return np.divide(
        numerator, denominator, out=np.full(np.shape(numerator), np.nan), where=np.asarray(denominator) > 0
    )


def mean_of(figures: Iterable[float | None]) -> float:
    """The mean of the figures that are neither None nor NaN, and NaN if there are none."""
    return float(known_mean(np.array(list(figures), float)))
