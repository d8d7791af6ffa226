"""A number that other numbers limit, as a payment limits its refund."""

from typing import Literal, NamedTuple

import numpy as np

from ...compiled import Floats
from ...schema.invariants.facts import Range
from ...tables.columns import Numbers
from ..rows import Rows
from .arithmetic import Terms, sum_of
from .computed import Computed, numbers_of, rows_of
from .limits import TOO_HIGH, TOO_LOW, Group, Limits
from .rounding import Grids

Measure = Literal["share", "excess", "shortfall", "itself"]
"""What the model draws: the share of the way from the low limit to the high one, the distance from one of them, or
the number itself. The last keeps a price list, and moves only the values that were drawn beyond a limit."""
_TINY = 1e-9
"""What sets a number that has no grid strictly apart from its limit."""


class NumberLimit(NamedTuple):
    terms: Terms
    strict: bool = False

    def of(self, rows: Rows) -> Floats:
        """(rows,). A null counts as 0 in a sum, but sets no limit by itself."""
        return sum_of(self.terms, rows, null_is_zero=len(self.terms) > 1)


class Bounded(Computed):
    """A number that lies `above` some sums of columns and `below` others."""

    kind: Literal["bounded"] = "bounded"
    measure: Measure
    above: tuple[NumberLimit, ...]
    below: tuple[NumberLimit, ...]
    is_positive: bool
    """Whether it is also at least 0."""
    group: Group | None
    """The rows that share one value, if any do."""
    grids: Grids
    ranges: tuple[Range, ...] = ()
    """Kept as far as the limits allow."""
    popular: dict[str, float] = {}
    """Cases that stand for one value, as `specials` do, but only within the limits."""
    listed: tuple[float, ...] = ()
    """The values that many people hold, ascending, if most rows have one. A value that must move goes to the next."""

    def compute(self, rows: Rows, random: np.random.Generator) -> Numbers:
        """The drawn numbers, moved within their limits and onto any list of prices.

        Only the rows that were drawn as too low or too high lie beyond a limit, as some real rows do.
        """
        limits = self.limits(rows)
        drawn = self._from_measure(rows, limits)
        for case, value in self.popular.items():
            drawn = np.where(self.is_case(rows, case), value, drawn)
        kept = limits.confined(self._within_ranges(drawn, rows))
        if self.listed:
            kept = self._next_listed(drawn, limits, otherwise=kept)
        too_low, too_high = self.is_case(rows, TOO_LOW), self.is_case(rows, TOO_HIGH)
        return Numbers(self.grids.rounded(limits.broken(drawn, kept, too_low, too_high, self._least_step), rows))

    def limits(self, rows: Rows) -> Limits:
        """Each row's least and greatest allowed value, rounded inwards to the column's decimals."""
        gap = self._least_step / 2  # Rounded inwards, this becomes a whole step from a strict limit.
        lows = [limit.of(rows) + limit.strict * gap for limit in self.above]
        highs = [limit.of(rows) - limit.strict * gap for limit in self.below]
        if self.is_positive:
            lows.append(np.zeros(len(rows)))
        low, high = Limits.of(lows, highs, rows, self.group)
        return Limits(self.grids.rounded(low, rows, "up"), self.grids.rounded(high, rows, "down"))

    def measured(self, values: Floats, limits: Limits) -> Floats:
        """What the model draws in place of these values. It is NaN where the limits give nothing to measure from."""
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.measure == "share":
                room = limits.high - limits.low
                share = (values - limits.low) / np.where(room < np.inf, room, np.nan)
                measured = np.where(room == 0, 0 * values, share)  # Times 0, so that a null stays one.
            else:
                distance = values - limits.low if self.measure == "excess" else limits.high - values
                measured = self.grids.usual.nearest(distance)
        return np.where(np.isfinite(measured), measured, np.nan)

    @property
    def _least_step(self) -> float:
        return self.grids.usual.spacing or _TINY

    def _from_measure(self, rows: Rows, limits: Limits) -> Floats:
        """The numbers from what the model drew: themselves, a share of the way between limits, or a distance."""
        if self.measure == "itself":
            return numbers_of(rows, self.column)
        drawn = self.drawn(rows, self.measure)
        with np.errstate(invalid="ignore"):
            if self.measure == "share":
                values = limits.low + drawn * (limits.high - limits.low)
            else:
                values = limits.low + drawn if self.measure == "excess" else limits.high - drawn
        return np.where(np.isfinite(values), values, np.nan)

    def _within_ranges(self, values: Floats, rows: Rows) -> Floats:
        """The values, clipped to each known range on the rows that it is for."""
        for known in self.ranges:
            low = -np.inf if known.low is None else known.low
            high = np.inf if known.high is None else known.high
            applies = rows_of(known.case, rows) if known.case else True
            values = np.where(applies, values.clip(low, high), values)
        return values

    def _next_listed(self, drawn: Floats, limits: Limits, otherwise: Floats) -> Floats:
        """For a value beyond a limit, the nearest listed one within both limits. Any other row has `otherwise`."""
        listed = np.array(self.listed)
        next_up = listed[np.searchsorted(listed, limits.low).clip(max=len(listed) - 1)]
        next_down = listed[(np.searchsorted(listed, limits.high, side="right") - 1).clip(min=0)]
        moved = np.select([drawn < limits.low, drawn > limits.high], [next_up, next_down], np.nan)
        return np.where((limits.low <= moved) & (moved <= limits.high), moved, otherwise)
