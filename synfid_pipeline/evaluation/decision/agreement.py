"""Whether two tables' measures agree within the tolerance.

A team uses this table, and back-tests on this real history. So agreement is a plain fact about the two, and needs no
test: it depends neither on noise nor on which other rules there are.

A *measure* is a ratio of `Counts` that says what a rule does, such as its alerts per 1,000 rows. A *scope* is the rows
that it is taken over: all, one class or one segment.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...compiled import Flags, Floats
from .counts import ALERTS_PER_ROW, ALL_ROWS, ENTITY_SHARE, Counts

SOLID_ENTITIES = 20
"""A measure is solid if at least so many real entities contribute to its numerator."""
FAR_APART_RATIO, FAR_APART_ALERTS = 2, 20
"""A measure is far apart if one side has over twice the other's figure, on at least 20 alerts."""
ROUNDING = 1 + 1e-9
"""Ratios of counts often meet a limit exactly, and floating point must not push them over it."""


@dataclass(frozen=True)
class Agreement:
    """Arrays are (scope, rule, measure), unless they say otherwise."""

    real_counts: Counts
    synthetic_counts: Counts
    tolerance: Floats | float
    """One for all rules, or (rule,)."""

    @cached_property
    def real(self) -> Floats:
        return self.real_counts.measures()

    @cached_property
    def synthetic(self) -> Floats:
        return self.synthetic_counts.measures()

    @cached_property
    def difference(self) -> Floats:
        return np.abs(self.synthetic - self.real)

    @cached_property
    def gap(self) -> Floats:
        """(synthetic - real) / real. It is 0 where both are 0, and infinite where only the real figure is."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.difference == 0, 0, (self.synthetic - self.real) / self.real)

    @cached_property
    def allowance(self) -> Floats:
        """The largest difference that is within tolerance."""
        return np.asarray(self.tolerance)[..., None] * self.real

    @cached_property
    def within_tolerance(self) -> Flags:
        return self.difference <= ROUNDING * self.allowance

    @cached_property
    def solid(self) -> Flags:
        """Whether enough real entities, `SOLID_ENTITIES`, contribute to each measure for the tolerance to apply."""
        return self.real_counts.contributors() >= SOLID_ENTITIES

    @cached_property
    def far_apart(self) -> Flags:
        """Whether one table has over twice the other's figure, on at least 20 alerts.

        This catches what is too rare on the real side to be solid, such as 128 alerts against 6.
        """

        def far_above(larger: Floats, smaller: Floats, counts: Counts) -> Flags:
            return (larger > ROUNDING * FAR_APART_RATIO * smaller) & (counts.supporting_alerts() >= FAR_APART_ALERTS)

        too_many = far_above(self.synthetic, self.real, self.synthetic_counts)
        too_few = far_above(self.real, self.synthetic, self.real_counts)
        return too_many | too_few

    @cached_property
    def disagrees(self) -> Flags:
        """The measures that keep their rule from being fit."""
        return (self.solid & ~self.within_tolerance) | self.far_apart

    @cached_property
    def too_rare(self) -> Flags:
        """(rule,): it flags too few real entities to be judged."""
        return ~self.solid[ALL_ROWS, :, ENTITY_SHARE]

    @cached_property
    def agrees(self) -> Flags:
        """(rule,): it is fit, unless the permutation test finds it off."""
        return ~self.too_rare & ~self.disagrees.any(axis=(0, 2))

    def tolerance_needed(self) -> Floats:
        """(rule,): the least tolerance at which it would agree. Infinite where none would do."""
        # (scope, rule, measure). Only solid measures, which rest on enough entities, are held to the tolerance.
        solid_gaps = np.where(self.solid, np.abs(self.gap), 0)
        largest = np.nan_to_num(solid_gaps, nan=np.inf, posinf=np.inf).max(axis=(0, 2))
        return np.where(self.too_rare | self.far_apart.any(axis=(0, 2)), np.inf, largest)

    def worst_measures(self, rule: int, off: Flags | None = None) -> list[tuple[int, int]]:
        """The scope and measure of a rule's largest gap in each direction, the larger first.

        Solid measures count. So do those over all rows that are far apart or `off`, which is (scope, measure), and the
        entities flagged and alerts of a rule that is too rare. A class or segment with few real alerts gives wild
        ratios, so it counts only for a rule that has no other fault.
        """
        is_off = np.zeros_like(self.solid[:, rule]) if off is None else off
        faults = self.disagrees[:, rule] | is_off

        # (scope, measure): those among which the worst are sought.
        eligible = self.solid[:, rule].copy()
        eligible[ALL_ROWS] |= faults[ALL_ROWS]
        gravest = is_off if is_off.any() else faults
        if not (eligible & gravest).any():
            eligible |= faults
        if self.too_rare[rule]:
            eligible[ALL_ROWS, [ENTITY_SHARE, ALERTS_PER_ROW]] = True

        gaps = self.gap[:, rule]
        above, below = eligible & (gaps > 0), eligible & (gaps < 0)
        worst = [self._largest(rule, among) for among in (above, below) if among.any()]
        return sorted(worst, key=lambda cell: -abs(gaps[cell].round(9)))

    def plainest_measure(self, rule: int, among: Flags) -> tuple[int, int]:
        """Of a rule's faults, (scope, measure), the easiest to picture: the largest over all rows, if one is there."""
        candidates = among.copy()
        if candidates[ALL_ROWS].any():
            candidates[ALL_ROWS + 1 :] = False
        return self._largest(rule, candidates)

    def _largest(self, rule: int, among: Flags) -> tuple[int, int]:
        """The scope and measure of a rule's largest gap, among those that are flagged in (scope, measure)."""
        # Rounded, so that of measures with one gap the first and plainest wins.
        sizes = np.nan_to_num(np.abs(self.gap[:, rule]).round(9))
        scope, measure = np.unravel_index(np.where(among, sizes, -1).argmax(), sizes.shape)
        return int(scope), int(measure)
