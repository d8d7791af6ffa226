"""Finds numbers that never exceed others, and times that never follow others."""

from collections.abc import Collection, Iterator

import numpy as np

from ...compiled import Flags
from ..holders import FEWEST_PEOPLE
from .chance import CLEAR_CHANCE, LEAST_CHANCE, MOST_BROKEN, by_chance
from .facts import Order
from .survey import Survey

_SCREENED_ROWS, _MOST_BROKEN_OF_THOSE = 200, 8
"""A pair that is broken more often in the first rows is not looked at again. At a rate of 1%, 1 in 5,000 is."""
_NEAR = 0.25
"""Two times come near each other where their gap is under this share of its median."""
_MANY_PEOPLE = 100


def find_orders(survey: Survey, settled: Collection[frozenset[str]], skipped: Collection[str]) -> Iterator[Order]:
    """Pairs of numbers, or of times, of which one never exceeds the other.

    Of a chain such as paid, shipped, delivered, only the links are given.

    Args:
        settled: Sets of columns within which no order is sought.
        skipped: Columns with which none is.
    """
    for kind in ("time", "number"):
        names = [name for name in survey.named(kind) if name not in skipped and not _is_flag(survey, name)]
        is_below = _screened(survey, names)  # (low, high): at first by a few rows, and then by all.
        for low, high in np.argwhere(is_below):
            is_below[low, high] = _holds(survey, names[low], names[high])
        is_below &= ~is_below.T  # Those are equal.
        for low, high in np.argwhere(is_below):
            between = [names[middle] for middle in np.flatnonzero(is_below[low] & is_below[:, high])]
            is_settled = any({names[low], names[high]} <= columns for columns in settled)
            if not is_settled and not _is_implied(survey, names[low], names[high], between):
                yield Order(low=names[low], high=names[high])


def _is_flag(survey: Survey, name: str) -> bool:
    return name in survey.categories and len(survey.categories[name].values) <= len(("0", "1", None))


def _screened(survey: Survey, names: list[str]) -> Flags:
    """(names, names): whether the first may never exceed the second, by the first rows."""
    first_rows = np.array([survey.values(name)[:_SCREENED_ROWS] for name in names])
    rows_above = [(values > first_rows).sum(axis=1) for values in first_rows]
    is_seldom_above = np.array(rows_above).reshape(len(names), len(names)) <= _MOST_BROKEN_OF_THOSE
    is_itself = np.eye(len(names), dtype=bool)
    is_category = np.array([name in survey.categories for name in names], bool)
    both_are_categories = np.outer(is_category, is_category)  # The search for combinations covers those.
    return is_seldom_above & ~is_itself & ~both_are_categories


def _holds(survey: Survey, low_name: str, high_name: str) -> bool:
    """Whether one column is nearly never above another, where rows paired by chance often would be."""
    low, high = survey.values(low_name), survey.values(high_name)
    asked = ~np.isnan(low + high)
    if not asked.all():
        low, high = low[asked], high[asked]
    broken = low > high
    if survey.kinds[low_name] != "time":
        return survey.shows(asked, broken, low > by_chance(high), CLEAR_CHANCE)
    if survey.shows(asked, broken, low > by_chance(high), LEAST_CHANCE):
        return True

    # Accounts opened over many years seldom follow a stranger's payment, so chance says little. But they are opened
    # right up to their own payments, and into the period. Dates of birth are not.
    if broken.any() and broken.mean() > min(MOST_BROKEN, (low > by_chance(high)).mean() / FEWEST_PEOPLE):
        return False
    person = survey.person[asked]
    if len(np.unique(person)) < _MANY_PEOPLE or low.max() <= high.min():
        return False
    gap = high - low
    comes_near = gap < _NEAR * np.median(gap)
    return len(np.unique(person[comes_near])) >= FEWEST_PEOPLE


def _is_implied(survey: Survey, low: str, high: str, between: list[str]) -> bool:
    """Whether one of the columns `between` the two is filled wherever they both are."""
    both = ~survey.column(low).nulls() & ~survey.column(high).nulls()
    return any(not np.any(survey.column(middle).nulls() & both) for middle in between)
