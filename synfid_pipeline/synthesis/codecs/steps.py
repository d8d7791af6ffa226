"""Finds the grids that a column's values lie on, such as cents, whole euros, notes of 20 and whole days."""

import numpy as np

from ...compiled import Floats, Ints
from ...schema.holders import FEWEST_PEOPLE
from .numbers import are_multiples

_DECIMAL_STEPS = [float(f"{digit}e{power}") for power in range(-6, 7) for digit in (1, 2, 5)]
_TIME_STEPS = [60.0, 900.0, 3600.0, 86400.0]
_CANDIDATES = sorted([*_DECIMAL_STEPS, 0.25, *_TIME_STEPS], reverse=True)
_LEAST_SHARE = 0.004
_MOST_VALUES = 50_000
_GLANCE = 200


def find_steps(values: Floats, person: Ints) -> Floats:
    """The steps that have more multiples among the values than a finer grid explains, the coarsest first.

    The last one has all values as multiples, but for those of a few people. It is 0 if no step does.
    """
    every_few = slice(None, None, 1 + len(values) // _MOST_VALUES)
    values, person = values[every_few], person[every_few]
    finest = next((step for step in _CANDIDATES if _holds_for_all(step, values, person)), 0.0)
    candidates = [
        step for step in _CANDIDATES if not finest or (step >= finest and are_multiples(np.array(step), finest))
    ]
    least_excess = max(FEWEST_PEOPLE, _LEAST_SHARE * len(values))
    steps = []
    for step in candidates:
        is_multiple = are_multiples(values, step)
        count = np.count_nonzero(is_multiple)
        if step == finest or count < least_excess:
            continue
        finer = next((finer for finer in candidates if finer < step and are_multiples(np.array(step), finer)), 0.0)
        expected = np.count_nonzero(are_multiples(values, finer)) * finer / step if finer else 0
        if count - expected > max(least_excess, 4 * np.sqrt(expected)) and _are_many_people(person[is_multiple]):
            steps.append(step)
            values, person = values[~is_multiple], person[~is_multiple]
    return np.array([*steps, finest])


def _holds_for_all(step: float, values: Floats, person: Ints) -> bool:
    if are_multiples(values[:: 1 + len(values) // _GLANCE], step).mean() <= 0.5:
        return False
    return not _are_many_people(person[~are_multiples(values, step)])


def _are_many_people(person: Ints) -> bool:
    return bool(np.count_nonzero(np.bincount(person)) >= FEWEST_PEOPLE)
