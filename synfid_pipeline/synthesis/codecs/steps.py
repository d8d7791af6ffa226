"""Finds the grids that a column's values lie on, such as cents, whole euros, notes of 20 and whole days."""

import numpy as np

from ...compiled import Floats, Ints
from ...schema.holders import FEWEST_PEOPLE
from .numbers import are_multiples

_DECIMAL_STEPS = [float(f"{digit}e{power}") for power in range(-6, 7) for digit in (1, 2, 5)]
_TIME_STEPS = [60.0, 900.0, 3600.0, 86400.0]
_CANDIDATES = sorted([*_DECIMAL_STEPS, 0.25, *_TIME_STEPS], reverse=True)
_LEAST_SHARE = 0.004
"""A step must have this share of the values as multiples, beyond those that chance gives it."""
_EVIDENCE = 4
"""That excess must also be this many standard errors."""
_NEARLY_ALL = 0.9
"""A step gives way to a coarser one that has this share of its multiples."""
_MOST_VALUES = 50_000
_SAMPLE_VALUES = 200
"""Most steps are ruled out on this many values."""


def find_steps(values: Floats, person: Ints) -> Floats:
    """The steps that have more multiples among the values than a finer grid explains, the coarsest first.

    The last one has all values as multiples, but for those of a few people. It is 0 if no step does.
    """
    every_few = slice(None, None, 1 + len(values) // _MOST_VALUES)
    values, person = values[every_few], person[every_few]
    finest = next((step for step in _CANDIDATES if _holds_for_all(step, values, person)), 0.0)
    candidates = _CANDIDATES
    if finest:
        candidates = [step for step in _CANDIDATES if step >= finest and _divides(finest, step)]
    least_excess = max(FEWEST_PEOPLE, _LEAST_SHARE * len(values))

    steps = []
    for step in candidates:
        is_multiple = are_multiples(values, step)
        count = np.count_nonzero(is_multiple)
        if step == finest or count < least_excess:
            continue
        # By chance, half of the multiples of 50 are multiples of 100.
        finer = next((finer for finer in candidates if finer < step and _divides(finer, step)), 0.0)
        by_chance = np.count_nonzero(are_multiples(values, finer)) * finer / step if finer else 0
        is_evident = count - by_chance > max(least_excess, _EVIDENCE * np.sqrt(by_chance))
        if is_evident and count_people(person[is_multiple]) >= FEWEST_PEOPLE:
            steps.append(_coarsest_for_nearly_all(values[is_multiple], step))
            values, person = values[~is_multiple], person[~is_multiple]  # Finer steps must explain the others.
    return np.array([*sorted(steps, reverse=True), finest])


def _coarsest_for_nearly_all(multiples: Floats, step: float) -> float:
    """Twenty multiples of 100 are too few to show that step beside 50, but they do show that it is not 50."""
    coarser = [other for other in _CANDIDATES if other > step and are_multiples(multiples, other).mean() > _NEARLY_ALL]
    return float(max(coarser, default=step))


def _divides(finer: float, step: float) -> bool:
    return bool(are_multiples(np.array(step), finer))


def _holds_for_all(step: float, values: Floats, person: Ints) -> bool:
    """Whether the values are multiples of the step, but for those of a few people. Both arrays are (rows,)."""
    sample = values[:: 1 + len(values) // _SAMPLE_VALUES]
    if are_multiples(sample, step).mean() <= 0.5:
        return False
    return count_people(person[~are_multiples(values, step)]) < FEWEST_PEOPLE


def count_people(person: Ints) -> int:
    """The number of different people, given the person of each row."""
    return int(np.count_nonzero(np.bincount(person)))
