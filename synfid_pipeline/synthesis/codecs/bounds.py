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
"""The least index that a Pareto tail is given. A smaller index makes a heavier tail."""
_LAST_RANK = 1.5
"""A heavy tail is carried on to where Pareto's law expects this many people beyond it."""


class Bound(NamedTuple):
    value: float
    """Ten people or more reach it."""
    tail_end: float
    """Where a heavy tail ends. It equals `value` if the tail is light."""
    tail_index: float = 0
    """The index of the heavy tail's Pareto law, or 0 if the tail is light."""

    @classmethod
    def light(cls, value: float) -> "Bound":
        """A bound with no tail beyond it."""
        return cls(value, tail_end=value)


def upper_bound(values: Floats, person: Ints, random: np.random.Generator) -> Bound:
    """A high value that ten people or more reach, and any heavy tail beyond it. Both arrays are (rows,).

    People are ranked by their largest value. The bound is the value at a noisy rank, rounded down to hide whose it is.
    How far it lies above the value at an inner rank says how heavy the tail is.
    """
    largest_of_person = np.full(person.max() + 1, -np.inf)
    np.maximum.at(largest_of_person, person, values)
    descending = np.sort(largest_of_person[np.isfinite(largest_of_person)])[::-1]
    rank = min(FEWEST_PEOPLE + int(random.integers(4)), len(descending))  # The 10th to the 13th.
    inner_rank = min(_FURTHER_IN * rank, len(descending))
    bound, inner = descending[rank - 1], descending[inner_rank - 1]

    # Round both down to a multiple of a power of two, which is coarse enough to span several people's values.
    # If few people lie between the two ranks, the spread is taken from the third largest value instead.
    has_people_between = inner_rank - rank >= FEWEST_PEOPLE
    widest_spacing = (bound - inner) / 4 if has_people_between else (descending[2] - inner) / 2
    if widest_spacing <= 0:  # Many people have this very value.
        return Bound.light(bound)
    spacing = 2.0 ** math.floor(math.log2(widest_spacing))
    bound, inner = (math.floor(value / spacing) * spacing for value in (bound, inner))

    is_heavy = inner > 0 and bound >= _HEAVY * inner and inner_rank >= 2 * rank
    if not is_heavy:
        return Bound.light(bound)
    # By Pareto's law, the number of people who reach a value is proportional to value ** -index.
    index = max(math.log(inner_rank / rank) / math.log(bound / inner), _HEAVIEST_INDEX)
    end_by_pareto = bound * (rank / _LAST_RANK) ** (1 / index)
    # Nor does the tail go far beyond what the top few people have. A random factor of 0.8 to 1.2 hides that value.
    end_by_top_people = weight_bound(descending) * 2 ** random.uniform(-0.3, 0.3)
    tail_end = min(end_by_pareto, end_by_top_people)
    return Bound(bound, max(tail_end, bound), index)


def lower_bound(values: Floats, person: Ints, random: np.random.Generator) -> Bound:
    """The mirror image of `upper_bound`: a low value that ten people or more reach, and any heavy tail below it."""
    mirrored = upper_bound(-values, person, random)
    return Bound(-mirrored.value, -mirrored.tail_end, mirrored.tail_index)
