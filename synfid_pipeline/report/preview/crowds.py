"""Figures of the real table that a crowd of people stands behind, so that none is one person's."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context

import numpy as np

from ...compiled import Floats, Ints
from ...schema.holders import FEWEST_PEOPLE, holders

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_FEWEST_DIGITS, _MOST_DIGITS = 2, 4
"""Of a bin's edge or a bound. Years and latitudes need four, and more would spell out one row's value."""


def rounded(value: float, digits: int = _FEWEST_DIGITS, direction: str = ROUND_HALF_EVEN) -> float:
    """The value to so many significant digits, in one of the `decimal` module's directions."""
    return float(Context(prec=digits, rounding=direction).create_decimal(f"{value:.12g}"))


def median(values: Floats, person: Ints) -> float | None:
    """The rounded median, or None unless ten people lie at or below it and ten at or above. Both arrays are (n,)."""
    is_known = np.isfinite(values)
    values, person = values[is_known], person[is_known]
    if not len(values):
        return None
    middle = np.median(values)
    people = [len(np.unique(person[side])) for side in (values <= middle, values >= middle)]
    return rounded(middle) if min(people) >= FEWEST_PEOPLE else None


def bounds(values: Floats, person: Ints) -> tuple[float, float] | None:
    """The range whose ends ten people each reach or pass, rounded inwards. None if there is no such range."""
    is_known = np.isfinite(values)
    values, person = values[is_known], person[is_known]

    def tenth_highest(numbers: Floats) -> float:
        """Of the people's own highest numbers."""
        highest = np.full(max(FEWEST_PEOPLE, person.max(initial=0) + 1), -np.inf)
        np.maximum.at(highest, person, numbers)
        return float(np.partition(highest, -FEWEST_PEOPLE)[-FEWEST_PEOPLE])

    low, high = -tenth_highest(-values), tenth_highest(values)
    if low > high:
        return None
    for digits in range(_FEWEST_DIGITS, _MOST_DIGITS + 1):
        inner_low, inner_high = rounded(low, digits, ROUND_CEILING), rounded(high, digits, ROUND_FLOOR)
        if inner_high - inner_low >= 0.9 * (high - low):  # Rounding has cost little of the range.
            break
    return (inner_low, inner_high) if inner_low <= inner_high else None


def edges(values: Floats, person: Ints) -> Floats:
    """Round edges near the quantiles, such that ten people are in every bin. The outer two bins are open."""
    is_known = np.isfinite(values)
    values, person = values[is_known], person[is_known]
    if not len(values):
        return np.empty(0)
    candidates = _round_apart(_telling_quantiles(values))
    while len(candidates):
        bins = np.searchsorted(candidates, values, side="right").astype(np.int32)
        thin = np.flatnonzero(holders(bins, person, len(candidates) + 1) < FEWEST_PEOPLE)
        if not len(thin):
            break
        candidates = np.delete(candidates, min(thin[0], len(candidates) - 1))  # The bin joins its neighbour.
    return candidates


def _telling_quantiles(values: Floats) -> Floats:
    """Distinct quantiles. Where one value takes up most rows, as in a flag, that value and the others' quantiles."""
    middle = np.quantile(values, 0.5, method="lower")
    others = values[values != middle]
    if not 0 < len(others) < len(values) / 2:
        return np.unique(np.quantile(values, _QUANTILES, method="lower"))
    # An edge just above the common value gives it a bin of its own.
    next_above = others[others > middle].min(initial=np.inf)
    quantiles = np.unique([middle, next_above, *np.quantile(others, [0.5, 0.95], method="lower")])
    return quantiles[np.isfinite(quantiles)]


def _round_apart(ascending: Floats) -> Floats:
    """The values to the fewest digits that keep them apart."""
    for digits in range(_FEWEST_DIGITS, _MOST_DIGITS + 1):
        round_values = np.unique([rounded(value, digits) for value in ascending])
        if len(round_values) == len(ascending):
            break
    return round_values
