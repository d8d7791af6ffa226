"""The decimals, or the resolution, of a column of numbers."""

from typing import NamedTuple, Self

import numpy as np

from ...compiled import Floats, Longs

_MOST_DECIMALS = 8


class Grid(NamedTuple):
    """The multiples of `step` / 10**`decimals`. A step of 0 is no grid: the numbers have all their digits."""

    decimals: int
    step: int

    @classmethod
    def of(cls, numbers: Floats) -> Self:
        """The coarsest grid on which nearly all of these distinct numbers lie."""
        for decimals in range(_MOST_DECIMALS + 1):
            scaled = numbers * 10**decimals
            on_grid = np.abs(scaled - np.rint(scaled)) < 1e-4
            if len(numbers) and np.abs(scaled).max() < 2**53 and on_grid.mean() >= 0.99:
                return cls(decimals, max(1, int(np.gcd.reduce(np.rint(scaled[on_grid]).astype(np.int64)))))
        return cls(0, 0)

    @property
    def spacing(self) -> float:
        return float(self.step / 10**self.decimals)

    def rounded(self, values: Floats) -> Floats:
        """Each value at the nearest point."""
        return self._values(np.rint(values / self.spacing)) if self.step else values

    def floored(self, values: Floats) -> Floats:
        """Each value at the point at or below it."""
        return self._values(np.floor(values / self.spacing + 1e-9)) if self.step else values

    def avoiding(self, values: Floats, taken: Floats, *, distinct: bool) -> Floats:
        """Each value moved up to the next point that is not taken and, if `distinct`, that no other value gets."""
        if not self.step:
            return values
        points, used = self._points(values), np.unique(self._points(taken))
        among_free = points - np.searchsorted(used, points)  # Its number, were the taken points not there.
        if distinct:
            order, rank = np.argsort(among_free, kind="stable"), np.arange(len(points))
            among_free[order] = np.maximum.accumulate(among_free[order] - rank) + rank
        return self._values(among_free + np.searchsorted(used - np.arange(len(used)), among_free, side="right"))

    def _points(self, values: Floats) -> Longs:
        return np.rint(values / self.spacing).astype(np.int64)

    def _values(self, points: np.ndarray) -> Floats:
        return np.asarray(points * self.step / 10**self.decimals + 0.0)
