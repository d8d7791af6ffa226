"""Draws the columns of a table from their model.

A *frame* is what is known of the rows before their columns are drawn. A number's *code* is its bin.
"""

from collections.abc import Mapping
from typing import Annotated

import numpy as np

from ...compiled import Floats, Ints, OutHashes, array_type, kernel
from ..codecs.numbers import BIN, POPULAR, NumberCodec
from .arrays import CELL, Memory, Model, Rows, Shared
from .columns import ColumnsModel, Frame
from .fresh import number_in_bin
from .sampler import walk
from .trees import new_random_state


class Sampler:
    """Draws frame after frame. Their entities share one world."""

    def __init__(
        self, model: ColumnsModel, like: Frame, shared: Mapping[int, Shared], random: np.random.Generator
    ) -> None:
        self._model = Model.of(model, like.context.shape[1], shared)
        self._memory = Memory.of(self._model, model.designs, like, random)
        self._memory.settle(self._model, model.designs)

    @property
    def memory(self) -> Memory:
        """All that drawing changes."""
        return self._memory

    def draw(self, frame: Frame) -> Rows:
        rows = Rows.of(frame, np.zeros((len(frame.context), len(self._model.columns)), CELL))
        walk(self._model, self._memory, rows, True, np.zeros(0, np.int32), np.zeros((0, 0), np.float32))
        return rows


def draw_numbers(model: ColumnsModel, frame: Frame, random: np.random.Generator) -> dict[str, Floats]:
    """Each column of a model that has only numbers, by its name."""
    cells = Sampler(model, frame, {}, random).draw(frame).cells
    return {design.name: cells["value"][:, position].copy() for position, design in enumerate(model.designs)}


def draw_evenly(codec: NumberCodec, count: int, random: np.random.Generator) -> Floats:
    """So many values in random order, one from each equal slice of their distribution. That keeps their sum steady."""
    shares = codec.bins["share"].astype(float)
    ranks = (random.permutation(count) + random.random(count)) / max(count, 1)
    codes = np.searchsorted(np.cumsum(shares)[:-1] / shares.sum(), ranks, side="right").astype(np.int32)
    return draw_in_bins(codec, codes, random)


def draw_in_bins(codec: NumberCodec, codes: Ints, random: np.random.Generator) -> Floats:
    """A value in each code's bin, with as many decimals as the real values have."""
    # A stored record array has lost its dtype's mark of alignment, without which Numba takes it for another type.
    bins, popular = codec.bins.astype(BIN), codec.popular.astype(POPULAR)
    return _numbers_in_bins(codes, bins, codec.steps, popular, new_random_state(random))


@kernel
def _numbers_in_bins(
    codes: Ints,
    bins: Annotated[np.ndarray, array_type(BIN)],
    steps: Floats,
    popular: Annotated[np.ndarray, array_type(POPULAR)],
    random: OutHashes,
) -> Floats:
    values = np.empty(len(codes))
    for position in range(len(codes)):
        values[position] = number_in_bin(bins[codes[position]], steps[-1:], 0, popular, random)
    return values
