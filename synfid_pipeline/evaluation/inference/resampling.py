"""What the permutation test and the split-half test share: random regroupings, and the noise that those show.

Both deal units into two groups at random, and take the groups' differences as what chance alone does. The permutation
test deals both samples' units, which suits statistics of sums. The split-half test deals only the real ones, so that a
statistic that is dear to compute gets one null distribution for all generators.
"""

import numpy as np

from ...compiled import Floats


def regroupings(first: int, second: int, *, permutations: int, rng: np.random.Generator) -> Floats:
    """Random splits of two samples' units into groups of the same two sizes.

    Returns:
        (permutation, unit): 1 for a unit in the second group, else 0. The first sample's units come first.
    """
    as_observed = np.repeat([0.0, 1.0], [first, second])
    groups = np.tile(as_observed, (permutations, 1))
    return rng.permuted(groups, axis=1, out=groups)


def null_standard_error(differences: Floats) -> Floats:
    """The standard error of a difference whose mean is 0 by chance alone: its root mean square over the resamples.

    Args:
        differences: (resample, ...). The result lacks the first axis.
    """
    return np.asarray(np.sqrt(np.mean(differences**2, axis=0)))
