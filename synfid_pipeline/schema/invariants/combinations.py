"""Finds which values of two categories go together, and flags of which only one is set."""

from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np

from ...compiled import Flags
from .chance import LEAST_CHANCE, MOST_BROKEN
from .crosstab import restrictions
from .facts import Combinations, OneFlag
from .survey import Coded, Survey

_MOST_CLAUSES = 50
"""Values that allow the same others share a clause, and each clause costs a pass over every table that is judged."""
_FEWEST_FLAGS = 3
"""Two flags are a combination."""


def find_combinations(
    survey: Survey, settled: Collection[frozenset[str]], skipped: Collection[str]
) -> Iterator[Combinations]:
    """Each pair of categories is tried both ways, but for the `skipped`, and pairs within one of the `settled` sets."""
    categories = [coded for coded in survey.categories.values() if coded.column not in skipped]
    for first, second in combinations(categories, 2):
        if any({first.column, second.column} <= columns for columns in settled):
            continue
        one, other = first.filled, second.filled
        # The pairs of values that never occur: (one's values, other's values), and the other way round.
        forward, backward = _forbidden(survey, one, other), _forbidden(survey, other, one)
        if not forward.any() and not backward.any():
            continue
        # Both ways mostly forbid the same cells. The one that says more comes first, and the other must add to it.
        expected = np.outer(_shares(one), _shares(other))  # Each pair's share of the rows by chance.
        if expected[backward.T].sum() > expected[forward].sum():
            one, other, forward, backward, expected = other, one, backward, forward, expected.T
        if forward.any():
            yield _fact(one, other, forward)
        if expected[backward.T & ~forward].sum() >= LEAST_CHANCE:
            yield _fact(other, one, backward)


def _forbidden(survey: Survey, given: Coded, outcome: Coded) -> Flags:
    """(values of `given`, values of `outcome`): the pairs that do not occur."""
    forbidden = np.zeros((given.size, outcome.size), bool)
    for restriction in restrictions(survey, given, outcome)[:_MOST_CLAUSES]:
        forbidden[restriction.values] = ~restriction.allowed
    return forbidden


def _shares(coded: Coded) -> np.ndarray:
    """(codes,): each one's share of the rows that are not left out."""
    rows = np.bincount(coded.codes, minlength=coded.size + 1)[:-1]
    return np.asarray(rows / rows.sum())


def _fact(given: Coded, outcome: Coded, forbidden: Flags) -> Combinations:
    """The fact that rules out the `forbidden` (given's values, outcome's values), by listing what is allowed."""
    allowed = {}
    for value in np.flatnonzero(forbidden.any(axis=1)):
        open_codes = np.flatnonzero(~forbidden[value])
        allowed[str(given.values[value])] = tuple(str(outcome.values[code]) for code in open_codes)
    return Combinations(given=given.column, column=outcome.column, allowed=allowed)


def find_one_flags(survey: Survey) -> Iterator[OneFlag]:
    """Sets of flags that exclude each other. Each grows from one flag, by the columns nearest to it in the table."""
    names = [name for name in survey.categories if _is_flag(survey.values(name), survey.column(name).nulls())]
    if len(names) < _FEWEST_FLAGS:
        return
    flags = np.array([survey.values(name) for name in names], np.float32)  # (flags, rows)
    is_set = np.nan_to_num(flags)
    # (flags, flags): the rows on which both are set, and whether those are next to none of the rarer flag's.
    together = is_set @ is_set.T
    rows_set = together.diagonal()
    excludes = together <= MOST_BROKEN * np.minimum.outer(rows_set, rows_set)

    free = list(range(len(names)))
    for start in range(len(names)):
        if start not in free:
            continue
        group = [start]
        for other in sorted(free, key=lambda position: abs(position - start)):
            if excludes[other, group].all():
                group.append(other)
        fact = _one_flag(survey, [names[position] for position in sorted(group)], flags[sorted(group)])
        if fact:
            free = [position for position in free if position not in group]
            yield fact


def _is_flag(values: np.ndarray, nulls: Flags) -> bool:
    ones, zeros = values == 1, values == 0
    return bool(ones.any() and zeros.any() and (ones | zeros | nulls).all())


def _one_flag(survey: Survey, names: list[str], flags: np.ndarray) -> OneFlag | None:
    """The fact about these flags, which are (flags, rows), if the rows show one."""
    if len(names) < _FEWEST_FLAGS:
        return None
    asked = ~np.isnan(flags).any(axis=0)
    total = flags[:, asked].sum(axis=0)
    # How many would be set if the flags were unrelated: each is shifted along the rows by another distance.
    step = len(total) // len(names)
    by_chance = sum(np.roll(flag[asked], position * step) for position, flag in enumerate(flags))
    if survey.shows(asked, total != 1, np.asarray(by_chance != 1)):
        return OneFlag(flags=tuple(names))
    if survey.shows(asked, total > 1, np.asarray(by_chance > 1)):
        return OneFlag(flags=tuple(names), or_none=True)
    return None
