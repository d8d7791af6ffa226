"""The decimals of a column of numbers."""

from typing import Literal, NamedTuple, Self

import numpy as np

from ...compiled import Floats
from ...schema.invariants.facts import Case
from ..rows import Rows
from .computed import rows_of

_MOST_DECIMALS = 8
_ROUND_STEPS = 10**6
"""A step divides this, as 5 cents and notes of 20 do. So it is never a value that a few people happen to share."""
_SLACK = 1e-6
"""Of a step. A product such as 0.1 * 3 misses its point by less."""

Direction = Literal["nearest", "down", "up"]


class Rounding(NamedTuple):
    """To multiples of `step` / 10**`decimals`. With a step of 0, numbers keep all their digits."""

    decimals: int
    step: int

    @classmethod
    def of(cls, values: Floats) -> Self:
        """The coarsest rounding that leaves nearly all of these numbers as they are."""
        numbers = np.unique(values[np.isfinite(values)])
        unrounded = cls(0, 0)
        if not len(numbers):
            return unrounded
        for decimals in range(_MOST_DECIMALS + 1):
            scaled = np.abs(numbers) * 10**decimals
            # Single-precision floats are off in their eighth digit, and doubles tell nothing beyond their thirteenth.
            floating_error = np.minimum(2e-7 * scaled, 4e-3)
            is_whole = (np.abs(scaled - np.rint(scaled)) <= floating_error) & (scaled < 1e13)
            if is_whole.mean() >= 0.99:
                # In the last decimal they may share a round step too, as prices in multiples of 0.05 do.
                points = np.rint(scaled[is_whole]).astype(np.int64)
                step = np.gcd.reduce(np.append(points, _ROUND_STEPS))
                return cls(decimals, int(step))
        return unrounded

    @property
    def spacing(self) -> float:
        """The gap between two rounded numbers: 0.05 for a step of 5 in 2 decimals. 0 if numbers are not rounded."""
        return float(self.step / 10**self.decimals)

    def nearest(self, values: Floats) -> Floats:
        """Each value at the nearest multiple. Halves go away from zero, as they do on an invoice."""
        if not self.step:
            return values
        return self._values(np.sign(values) * np.floor(np.abs(values) / self.spacing + 0.5 + _SLACK))

    def down(self, values: Floats) -> Floats:
        """The values rounded down. One that floating point left just under a rounded number goes up to that."""
        return self._values(np.floor(values / self.spacing + _SLACK)) if self.step else values

    def up(self, values: Floats) -> Floats:
        """The values rounded up. One that floating point left just over a rounded number goes down to that."""
        return self._values(np.ceil(values / self.spacing - _SLACK)) if self.step else values

    def rounded(self, values: Floats, direction: Direction) -> Floats:
        return {"nearest": self.nearest, "down": self.down, "up": self.up}[direction](values)

    def _values(self, points: Floats) -> Floats:
        """The numbers that are so many spacings from 0. Dividing last gives the exact decimal, and adding 0 no -0.0."""
        return np.asarray(points * self.step / 10**self.decimals + 0.0)


class Grids(NamedTuple):
    """A column's rounding, which is coarser on the rows of some cases: whole yen, or cash in notes."""

    usual: Rounding
    coarser: tuple[tuple[Case, Rounding], ...] = ()

    @property
    def columns(self) -> list[str]:
        """Those that the cases read."""
        return [case.column for case, _ in self.coarser]

    def rounded(self, values: Floats, rows: Rows, direction: Direction = "nearest") -> Floats:
        rounded = self.usual.rounded(values, direction)
        for case, rounding in self.coarser:
            rounded = np.where(rows_of(case, rows), rounding.rounded(values, direction), rounded)
        return rounded
