"""The narrowest that a noise band may be.

Splits of the real sample show no noise in what it hardly ever does: if no real card changes its country, no two halves
differ in that. Plain sampling theory still gives a bound. Each is one of `tests` that share `error_rates.LAYER`.
"""

import numpy as np
from scipy.special import ndtri

from ...compiled import Floats
from . import error_rates

RULE_OF_THREE = 3
"""What was seen in none of n cases can have a share of up to 3/n, at 95% confidence."""


def of_means(sample: Floats, other_values: Floats, *, other_size: int, tests: int) -> float:
    """The two-sample z bound on a difference of means: z s sqrt(1/n + 1/m), for the pooled deviation s.

    Args:
        sample: (unit,), one side's n values. NaN is left out, and without any value the bound is 0.
        other_values: The other side's values or equally likely slices of them. Only their variance is used.
        other_size: m, the other side's number of units.
    """
    sample = sample[~np.isnan(sample)]
    size = len(sample)
    if not size:
        return 0
    pooled_variance = np.average([sample.var(), other_values.var()], weights=[size, other_size])
    return float(_critical_value(tests) * np.sqrt(pooled_variance * (1 / size + 1 / other_size)))


def of_shares(first: Floats, second: Floats, *, sizes: tuple[int, int], tests: int) -> float:
    """The bound on the mean absolute difference between two samples' shares.

    For k shares it is the rule of three in one of them, 3 / (k min(n, m)). A single share also gets the two-proportion
    z bound, z sqrt(p (1 - p) (1/n + 1/m)) for the pooled share p, if that is larger.

    Args:
        first, second: (k,), each sample's shares.
        sizes: n and m, their numbers of units.
    """
    units = np.maximum(sizes, 1)
    unseen_share = RULE_OF_THREE / units.min()
    if len(first) > 1:
        return float(unseen_share / len(first))
    pooled = np.average([first[0], second[0]], weights=units)
    standard_error = np.sqrt(pooled * (1 - pooled) * np.sum(1 / units))
    return float(np.fmax(unseen_share, _critical_value(tests) * standard_error))


def _critical_value(tests: int) -> float:
    """The two-sided z, with Bonferroni's correction."""
    return float(ndtri(1 - error_rates.LAYER / tests / 2))
