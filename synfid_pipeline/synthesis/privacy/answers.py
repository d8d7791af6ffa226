"""A private fit as it is stored: the noisy answers, and what each of their cells means.

It cannot be made again without spending more privacy, so it must outlive upgrades. It therefore holds no model.
Changing a grid in `grids.py`, or what an encoding counts, needs a new `format` that still reads the old one.
"""

from typing import Literal, NamedTuple

import numpy as np

from ...compiled import Floats, Longs
from ..stored import Array, Stored


class Axis(NamedTuple):
    """Splits a histogram by a feature that the sampler knows."""

    feature: str
    edges: tuple[float, ...]
    """Ascending. Each belongs to the class below it."""

    def place_of(self, values: Floats) -> Longs:
        """(rows,): each one's class. The trees compare in single precision, and so does this."""
        return np.searchsorted(np.array(self.edges, np.float32), np.asarray(values, np.float32))


class Answer(Stored):
    share: float
    """Of the budget."""
    deviation: float
    """Of the noise in each count, in people."""
    counts: Array
    """(classes of each axis..., outcomes)."""
    axes: list[Axis] = []
    values: list[str] = []
    """Where the outcomes are a category's values that passed the threshold."""


class Coding(Stored):
    """How one column is encoded. It follows from earlier answers."""

    name: str
    is_constant: bool = False
    values: list[str] = []
    """Of a category: those that may be written, the commonest first."""
    steps: list[float] = []
    """Of a number: the grids that it lies on, the coarsest first."""
    bins: list[tuple[float, float, float]] = []
    """Of a number: each one's lowest and highest value, and its share."""


class Measurement(Stored):
    """What a query of totals counts. It follows from the rules, and from a table that earlier answers gave."""

    conditions: list[str] = []
    """The rules that synfid added. Without any, it is about the team's."""
    scopes: list[tuple[str | None, str | None]]
    """Each as a column and a value. The first is the whole table."""
    totals: Array
    """(measures,): the positions of those that are measured, among all of `totals.counts_of`."""
    caps: Array
    """(measures,): the most that one history adds to each."""
    weights: Array
    """(measures,): what they are then multiplied by."""
    is_summed: bool = False
    """Whether a history's weighted parts are added up, so that the answer is a single count."""


class PrivateFit(Stored):
    format: Literal[1, 2, 3, 4] = 4
    """The first counted a history's rare rows, not their share. The first two had no waits of new accounts. The
    first three counted quick rows, not sessions, and coded and weighed some intervals otherwise: see `intervals.py`."""
    epsilon: float
    delta: float
    answers: dict[str, Answer]
    tick: int
    """The resolution of times, in microseconds."""
    classes: list[str | None]
    """The label's values, the commonest first."""
    codings: list[Coding]
    """In the order of drawing."""
    measurements: dict[str, Measurement] = {}
    """By the name of their answer."""
