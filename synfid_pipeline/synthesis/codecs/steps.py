"""Finds the grids that a column's values lie on, such as cents, whole euros, notes of 20 and whole days."""

import numpy as np

from ...compiled import Floats, Ints
from ...schema.holders import FEWEST_PEOPLE
from .numbers import are_multiples

_DECIMAL_STEPS = [float(f"{digit}e{power}") for power in range(-6, 7) for digit in (1, 2, 5)]
_TIME_STEPS = [60.0, 900.0, 3600.0, 86400.0]
_CANDIDATES = sorted([*_DECIMAL_STEPS, 0.25, *_TIME_STEPS], reverse=True)
_NEXT_FINER = {
    step: next((finer for finer in _CANDIDATES if finer < step and are_multiples(np.array(step), finer)), step)
    for step in _CANDIDATES
}
"""For each step, the largest other one that divides it."""
_LEAST_SHARE = 0.004
_MOST_VALUES = 50_000


def find_steps(values: Floats, person: Ints) -> Floats:
    """The steps that have more multiples among the values than a finer grid explains, the coarsest first.

    The last one has all values as multiples, but for those of a few people. It is 0 if no step does.
    """
    every_few = slice(None, None, 1 + len(values) // _MOST_VALUES)
    values, person = values[every_few], person[every_few]
    least_excess = max(FEWEST_PEOPLE, _LEAST_SHARE * len(values))
    steps = []
    for step in _CANDIDATES:
        is_multiple = are_multiples(values, step)
        count = np.count_nonzero(is_multiple)
        if 2 * count > len(values) and not _are_many_people(person[~is_multiple]):
            return np.array([*(coarser for coarser in steps if are_multiples(np.array(coarser), step)), step])
        if count < least_excess:
            continue
        finer = _NEXT_FINER[step]
        expected = np.count_nonzero(are_multiples(values, finer)) * finer / step
        if count - expected > max(least_excess, 4 * np.sqrt(expected)) and _are_many_people(person[is_multiple]):
            steps.append(step)
            values, person = values[~is_multiple], person[~is_multiple]
    return np.array([*steps, 0.0])


def _are_many_people(person: Ints) -> bool:
    return bool(np.count_nonzero(np.bincount(person)) >= FEWEST_PEOPLE)
