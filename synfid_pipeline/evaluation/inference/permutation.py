"""A two-sample permutation test of many statistics at once: Westfall and Young's max-T.

If two samples come from one population, it is chance which unit fell into which. So the units are pooled and regrouped
at random, and the differences between the groups show what chance alone does. Holding every statistic against each
permutation's *largest* standardised difference keeps the chance of any false alarm, however the statistics correlate.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Longs
from .resampling import null_standard_error

_ENOUGH_BUNDLES = 2048
"""Members are bundled only as far as the smaller sample keeps this many units."""
_MOST_BUNDLES = 32_768
"""Per sample. It bounds the memory."""


class Bundles(NamedTuple):
    """A sample's members in random groups of equal size, which are far cheaper to permute than the members."""

    of_member: Longs
    """Each member's bundle. Those left over have the number `full`, and are not permuted."""
    full: int
    """How many bundles there are."""


class MaxT(NamedTuple):
    """The null distribution of a family of differences."""

    standard_error: Floats
    """Of each difference, in the shape of the statistic."""
    largest_t: Floats
    """(permutation,): the largest difference of all, in standard errors."""

    def critical_value(self, false_alarms: float) -> float:
        """How many standard errors all differences stay within, but for a chance of `false_alarms`."""
        return float(np.quantile(self.largest_t, 1 - false_alarms, method="higher"))


def bundled(sizes: Sequence[int], rng: np.random.Generator) -> list[Bundles]:
    """Bundles for samples with these numbers of members. In small samples each member is its own."""
    members_each = max(1, min(sizes) // _ENOUGH_BUNDLES)
    samples = []
    for size in sizes:
        count = min(size // members_each, _MOST_BUNDLES)
        samples.append(Bundles(np.minimum(rng.permutation(size) // members_each, count), count))
    return samples


def permutation_null(
    first: Sequence[Floats], second: Sequence[Floats], *, statistic: Callable[..., Floats], in_second: Floats
) -> MaxT:
    """The null distribution of `statistic(second) - statistic(first)`.

    Args:
        first, second: Each sample's quantities, as arrays of (unit, ...).
        statistic: Takes each quantity's sum over a group, as (permutation, ...). Where it gives NaN for either
            group, the difference counts as 0.
        in_second: From `resampling.regroupings`. Families that share it can be joined with `joined`.
    """
    pooled = [np.concatenate(quantity) for quantity in zip(first, second, strict=True)]
    second_sums = [np.tensordot(in_second, quantity, axes=1) for quantity in pooled]
    first_sums = [quantity.sum(axis=0) - part for quantity, part in zip(pooled, second_sums, strict=True)]
    differences = np.nan_to_num(statistic(*second_sums) - statistic(*first_sums))

    standard_error = null_standard_error(differences)
    t = np.abs(differences) / np.where(standard_error > 0, standard_error, np.inf)
    return MaxT(standard_error, t.reshape(len(t), -1).max(axis=1))


def joined(families: Sequence[MaxT], *, axis: int) -> MaxT:
    """Several families of statistics on the same samples as one, laid side by side along `axis`."""
    return MaxT(
        standard_error=np.concatenate([family.standard_error for family in families], axis=axis),
        largest_t=np.max([family.largest_t for family in families], axis=0),
    )


def typical(repeats: Sequence[MaxT]) -> MaxT:
    """The null distribution of one draw, from that of several draws of the same statistics."""
    return MaxT(
        standard_error=np.sqrt(np.mean([repeat.standard_error**2 for repeat in repeats], axis=0)),
        largest_t=np.concatenate([repeat.largest_t for repeat in repeats]),
    )


def of_mean(one_draw: MaxT, draws: Floats, *, variance_share: Floats) -> MaxT:
    """The null distribution when the second sample is drawn several times, and its statistics are averaged.

    Only the second sample's part of the variance shrinks, and only as far as the draws differ as independent ones
    would. Draws that repeat each other would otherwise count one chance difference many times.

    Args:
        draws: (draw, ...), the statistic of each.
        variance_share: The second sample's share of each difference's variance, or an array that broadcasts to it.
    """
    if len(draws) == 1:
        return one_draw
    if_independent = variance_share * one_draw.standard_error**2
    observed = np.var(draws, axis=0, ddof=1)
    usable = (if_independent > 0) & ~np.isnan(observed)
    independence = min(1, np.mean(observed[usable] / if_independent[usable])) if usable.any() else 0
    variance_left = 1 - variance_share * independence * (1 - 1 / len(draws))
    return one_draw._replace(standard_error=one_draw.standard_error * np.sqrt(variance_left))
