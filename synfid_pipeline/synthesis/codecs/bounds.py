"""The outer bounds of a column of numbers. They rest on ten people or more, so a lone outlier lies beyond them."""

import math
from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Ints
from ...schema.holders import FEWEST_PEOPLE, weight_bound

_FURTHER_IN = 4
"""The tail's weight is judged from the bound, and from the value that this many times as many people reach."""
_HEAVY = 1.2
"""A tail is heavy if the first of those is this many times the second."""
_HEAVIEST_INDEX = 0.8
_LAST_RANK = 1.5
"""A heavy tail is carried on to where Pareto's law expects this many people beyond it."""


class Bound(NamedTuple):
    value: float
    """Ten people or more reach it."""
    tail_end: float
    """Where a heavy tail ends. It equals `value` if the tail is light."""
    tail_index: float = 0


def upper_bound(values: Floats, person: Ints, random: np.random.Generator) -> Bound:
    """From each person's largest value, at a noisy rank and on a grid of powers of two. Both arguments are (rows,)."""
    largest = np.full(person.max() + 1, -np.inf)
    np.maximum.at(largest, person, values)
    descending = np.sort(largest[np.isfinite(largest)])[::-1]
    rank = min(FEWEST_PEOPLE + int(random.integers(4)), len(descending))
    inner_rank = min(_FURTHER_IN * rank, len(descending))
    bound, inner = descending[rank - 1], descending[inner_rank - 1]
    if bound == inner and inner_rank - rank >= FEWEST_PEOPLE:
        return Bound(bound, bound)

    # The grid is coarse enough to hide the value of the person at that rank, even where there are few people.
    reach = (bound - inner) / 4 if inner_rank - rank >= FEWEST_PEOPLE else (descending[2] - inner) / 2
    if reach <= 0:
        return Bound(bound, bound)
    spacing = 2.0 ** math.floor(math.log2(reach))
    bound, inner = (math.floor(value / spacing) * spacing for value in (bound, inner))
    if inner <= 0 or bound < _HEAVY * inner or inner_rank < 2 * rank:
        return Bound(bound, bound)

    index = max(math.log(inner_rank / rank) / math.log(bound / inner), _HEAVIEST_INDEX)
    by_pareto = bound * (rank / _LAST_RANK) ** (1 / index)
    by_next_few = weight_bound(descending) * 2 ** random.uniform(-0.3, 0.3)
    return Bound(bound, max(min(by_pareto, by_next_few), bound), index)


def lower_bound(values: Floats, person: Ints, random: np.random.Generator) -> Bound:
    mirrored = upper_bound(-values, person, random)
    return Bound(-mirrored.value, -mirrored.tail_end, mirrored.tail_index)
