"""The codec of numbers and times: a code is a bin, which is a range of values or one exact value."""

import numpy as np

from ...compiled import Floats, Ints, record
from ..stored import Array, Stored

NULL_CODE = 0
"""In every codec."""

BIN = record(
    low="f8",
    high="f8",  # Inclusive. It equals `low` for an exact value.
    tilt="f8",  # The density rises across the bin from 1 - tilt to 1 + tilt.
    tail_index="f8",  # Above 0 in a heavy tail, whose density is Pareto's with this index.
    score="f4",  # The normal score of the bin's middle rank.
    share="f4",  # Of the rows: bounded for each person, noisy and smoothed.
    smoothing="f4",  # That share, over the one that was counted.
    steps="i8",  # A bit for each step that has a multiple in the bin.
    rivals="i4",  # Of so many more draws in the finest step the luckiest value wins, which makes up price points.
    first_popular="i4",  # The bin's price points are `popular[first_popular:end_popular]`.
    end_popular="i4",
)
POPULAR = record(value="f8", step="i4", chance="f4")
"""A price point within a bin, and its chance among that bin's values of its step."""


class NumberCodec(Stored):
    bins: Array
    """(codes,) of `BIN`, ascending. The first stands for null."""
    steps: Array
    """The grids that values lie on, such as 100, 1 and 0.01, the coarsest first. 0 is no grid."""
    popular: Array
    """Of `POPULAR`."""

    @property
    def is_exact(self) -> np.ndarray:
        """(codes,): whether the code stands for one value."""
        return np.asarray(self.bins["low"] == self.bins["high"])

    def encode(self, values: Floats) -> Ints:
        """Each value's code: that of the bin that it is in, or else of the nearest one."""
        exact, exact_distance = _nearest(self.bins, np.flatnonzero(self.is_exact), values)
        ranged, ranged_distance = _nearest(self.bins, np.flatnonzero(self.bins["low"] < self.bins["high"]), values)
        codes = np.where(exact_distance <= ranged_distance, exact, ranged)
        return np.where(np.isfinite(values), codes, NULL_CODE).astype(np.int32)


def step_of(values: Floats, steps: Floats) -> Ints:
    """For each value, the position of the coarsest step that it is a multiple of, or else of the finest."""
    positions = np.full(len(values), len(steps) - 1, np.int32)
    for position in reversed(range(len(steps) - 1)):
        positions[are_multiples(values, steps[position])] = position
    return positions


def are_multiples(values: Floats, step: float) -> np.ndarray:
    """Whether each value is a multiple of the step, but for the rounding of floating point."""
    with np.errstate(invalid="ignore", over="ignore"):
        multiples = values / step
        floating_error = 1e-9 + 1e-15 * np.abs(multiples)
        return np.asarray(np.abs(multiples - np.rint(multiples)) <= floating_error)


def _nearest(bins: np.ndarray, codes: np.ndarray, values: Floats) -> tuple[np.ndarray, Floats]:
    """Of these codes, whose bins do not overlap, the nearest to each value, and how far it is."""
    if len(codes) == 0:
        return np.full(len(values), NULL_CODE), np.full(len(values), np.inf)
    low, high = bins["low"][codes], bins["high"][codes]
    halfway_between_bins = high[:-1] / 2 + low[1:] / 2  # Halved first, since the sum could overflow.
    nearest = np.searchsorted(halfway_between_bins, values, side="right")
    distance = np.maximum(low[nearest] - values, values - high[nearest]).clip(min=0)
    return codes[nearest], distance
