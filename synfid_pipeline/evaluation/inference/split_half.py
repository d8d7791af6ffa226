"""Split-half resampling: how large a gap chance alone puts between two samples of one population.

The real sample's units are split at random into two parts, many times, and the parts are compared just as the two
samples are. Their gaps are the null distribution, and a one-sided prediction bound on it is the *noise band*.

A *profile* is a short vector that describes a sample. `pairs` always holds both parts' profiles, as an array of
(split, part, element). Each band is one of `tests` that share `error_rates.LAYER` equally (Bonferroni).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from ...compiled import Flags, Floats, Longs
from . import error_rates
from .resampling import null_standard_error, regroupings

Distance = Callable[[Any, Any], Any]
"""The gap between two profiles. It works along the last axis, so it takes whole arrays of them too."""

NEGLIGIBLE = 1e-12
"""A gap this small is rounding error."""
_FEWEST_SPLITS = 5
"""Fewer give no usable standard deviation, and so no band."""
_FEWEST_DEGREES_OF_FREEDOM = 5
"""With fewer, Student's t has such long tails that one huge entity would make a band pass every table."""


def random_split(units: int, *, level: int, rng: np.random.Generator) -> Flags:
    """Splits units into two parts, of which the second is 2**level times the size of the first.

    Returns:
        (unit,): whether it is in the second part. From two units on, neither part is empty.
    """
    second_size = min(units, int(np.clip(round(units / (1 + 2.0**-level)), 1, max(1, units - 1))))
    [in_other_part] = regroupings(second_size, units - second_size, permutations=1, rng=rng)
    return np.asarray(in_other_part == 0)


def noise_scale(real_size: int, other_size: int, *, level: int, equal_size: bool, root_n: bool = True) -> float:
    """The noise between two samples, over that between the two parts of a split, by the square root law.

    For samples of n and m units, and parts of a and b:  sqrt((1/n + 1/m) / (1/a + 1/b)).

    Args:
        real_size, other_size: n and m. It is the real sample that is split.
        level: That of `random_split`, which gives a and b.
        equal_size: The larger of two sides is first thinned to the smaller, which gives sqrt(min(a, b) / min(n, m)).
        root_n: False for a statistic whose noise does not fall with size. The scale is then never under 1.
    """
    first_size = real_size / (1 + 2.0**level)
    second_size = real_size - first_size
    if equal_size:
        variance_ratio = min(first_size, second_size) / min(real_size, other_size)
    else:
        variance_ratio = (1 / real_size + 1 / other_size) / (1 / first_size + 1 / second_size)
    if not root_n:
        variance_ratio = max(1, variance_ratio)
    return float(np.sqrt(variance_ratio))


class BandCorrection(NamedTuple):
    """Allows for what no split can show: another sample may hold more extreme entities than the real one."""

    inflation: float = 1
    """A factor on the gaps between the parts."""
    degrees_of_freedom: float = np.inf
    """The most that the null distribution is granted, however many splits there are."""


NO_CORRECTION = BandCorrection()
# Both inflations were tuned to bring halves of the retail customers to 5% of false alarms.
# `benchmarks/calibration.py` checks them.
OVER_ENTITIES = BandCorrection(inflation=1.1)
"""For a statistic in which every entity counts alike."""
_INFLATION_OVER_ROWS = 1.25


def over_rows(entity_sizes: Longs) -> BandCorrection:
    """The correction for a statistic in which every row counts alike, so that a few large entities decide its noise.

    An entity of n rows adds about n² to the variance. Satterthwaite's degrees of freedom are then (Σn²)² / Σn⁴.

    Args:
        entity_sizes: (entity,), each one's number of rows.
    """
    squares = entity_sizes.astype(float) ** 2
    degrees_of_freedom = squares.sum() ** 2 / (squares @ squares)
    return BandCorrection(_INFLATION_OVER_ROWS, max(_FEWEST_DEGREES_OF_FREEDOM, degrees_of_freedom))


class GapNull(NamedTuple):
    """The null distribution of a gap, as Student's t on its square root, which is close to normal."""

    mean: float
    """Of the roots of the splits' gaps. NaN where there were too few splits."""
    prediction_error: float
    """The standard error of one further root: s sqrt(1 + 1/k), for k roots with the standard deviation s."""
    degrees_of_freedom: float

    def band(self, *, tests: int, floor: float = 0) -> float:
        """The gap that chance stays under: (mean + t prediction_error)², for t's quantile at 1 - alpha / tests.

        It is never under `floor`, and is NaN where there were too few splits.
        """
        critical_value = stdtrit(self.degrees_of_freedom, 1 - error_rates.LAYER / tests)
        bound = (self.mean + critical_value * self.prediction_error) ** 2
        return float(max(bound, floor, NEGLIGIBLE))

    def p_value(self, gap: float, *, tests: int) -> float:
        """At most how often chance gives such a gap in any of the `tests`. It is 0 where no splits differ."""
        if not self.prediction_error > 0 or np.isnan(gap):
            return 0
        t = (np.sqrt(gap) - self.mean) / self.prediction_error
        return float(tests * stdtr(self.degrees_of_freedom, -t))


def gap_null(pairs: Floats, distance: Distance, *, scale: float, correction: BandCorrection = NO_CORRECTION) -> GapNull:
    """The null distribution of `distance` between two samples.

    Args:
        pairs: (split, part, element). Splits with a NaN are left out.
        scale: From `noise_scale`.
    """
    if len(pairs):
        pairs = pairs[~np.isnan(pairs).any(axis=(1, 2))]
    splits = len(pairs)
    if splits < _FEWEST_SPLITS:
        return GapNull(np.nan, np.nan, 1)

    # Only the scatter is rescaled. What the parts differ by on average is a bias, which does not shrink with size.
    centre = pairs.mean(axis=0)
    rescaled = centre + scale * (pairs - centre)
    roots = np.sqrt(correction.inflation * distance(rescaled[:, 0], rescaled[:, 1]))
    return GapNull(
        mean=roots.mean(),
        prediction_error=roots.std(ddof=1) * np.sqrt(1 + 1 / splits),
        degrees_of_freedom=min(splits - 1, correction.degrees_of_freedom),
    )


def element_tests(
    pairs: Floats, gaps: Floats, *, scale: float, correction: BandCorrection, tests: int
) -> tuple[Floats, Floats]:
    """A two-sided t-test of each element of a profile. The elements share the error rate of one of the `tests`.

    An element's standard error is the root mean square of its difference between the parts.

    Args:
        pairs: (split, part, element).
        gaps: (element,), the absolute differences between the two samples.
        scale: From `noise_scale`.

    Returns:
        The bands and the p-values, each (element,).
    """
    differences = pairs[:, 0] - pairs[:, 1]
    standard_error = correction.inflation * scale * null_standard_error(differences)
    degrees_of_freedom = min(correction.degrees_of_freedom, len(pairs))
    tails = 2 * tests * len(gaps)
    bands = -stdtrit(degrees_of_freedom, error_rates.LAYER / tails) * standard_error
    p_values = tails * stdtr(degrees_of_freedom, -gaps / np.maximum(standard_error, NEGLIGIBLE))
    return bands, p_values
