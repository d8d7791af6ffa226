"""The search that most kinds share: which values of a category leave only some outcomes open.

An *outcome* is anything about another column that can be coded: its value, whether it is null, its size, its weekday.
Both are counted in one table, whose *cell* is the rows with one value and one outcome.
"""

from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ...compiled import Flags, Floats, Longs
from ..holders import FEWEST_PEOPLE, holders
from .chance import CONTRAST, MOST_BROKEN, is_beyond_chance
from .survey import Coded, Survey


class Cells(NamedTuple):
    """A table of values by outcomes."""

    rows: Longs
    """(values, outcomes)."""
    usual: Flags
    """(values, outcomes): enough people hold the cell, and it is no mere slip."""
    shares: Floats
    """(outcomes,): each one's share of all rows, which is what chance would give every value."""


Proposal = Callable[[Cells], Flags]
"""Gives (values, outcomes): which cells an invariant would allow. A value with all of them allowed claims nothing."""


def usual_cells(cells: Cells) -> Flags:
    """The plainest proposal."""
    return cells.usual


class Restriction(NamedTuple):
    """Some values that allow the same outcomes."""

    values: Longs
    """Their codes."""
    allowed: Flags
    """(outcomes,)."""


def restrictions(survey: Survey, given: Coded, outcome: Coded, propose: Proposal = usual_cells) -> list[Restriction]:
    """The values of `given` whose rows keep to the outcomes that `propose` allows, beyond chance. Commonest first."""
    # The tables are (values, outcomes). Each side has one further code, for the rows that are left out.
    shape = given.size + 1, outcome.size + 1
    cell, cells = given.codes * shape[1] + outcome.codes, shape[0] * shape[1]

    def as_table(counts: Longs) -> Longs:
        return counts.reshape(shape)[:-1, :-1]

    rows = as_table(np.bincount(cell, minlength=cells))
    shares = rows.sum(axis=0) / max(rows.sum(), 1)
    totals = rows.sum(axis=1)
    # A cell holds mere slips if it has next to none of its value's rows, and far fewer than chance would give it.
    is_slip = rows <= totals[:, None] * np.minimum(MOST_BROKEN, shares / CONTRAST)
    usual = (rows >= FEWEST_PEOPLE) & ~is_slip
    if outcome.values:  # The codes after a category's named values stand for those that may not be named.
        usual[:, len(outcome.values) :] = False

    # Counting people is slow. Most pairs of columns fail even if each row is taken for a person.
    forbidden = ~propose(Cells(rows, usual, shares))
    broken = (rows * forbidden).sum(axis=1) / np.maximum(totals, 1)
    if not is_beyond_chance(totals, broken, forbidden @ shares, needed=survey.needed).any():
        return []

    people = as_table(holders(cell, survey.person, cells))
    usual &= survey.schema.noise.are_enough(people.ravel(), given.column, outcome.column).reshape(people.shape)
    allowed = propose(Cells(rows, usual, shares))
    # (values,): how often chance would break it, by rows or by people, whichever is less.
    chance = np.minimum(~allowed @ shares, ~allowed @ _shares_of_people(survey, outcome))
    values = _values_that_keep(survey, given, outcome, allowed, chance)

    alike: dict[bytes, list[int]] = {}  # Values that allow the same outcomes share one restriction.
    for value in values[np.argsort(-totals[values], kind="stable")]:
        alike.setdefault(allowed[value].tobytes(), []).append(value)
    return [Restriction(np.array(group), allowed[group[0]]) for group in alike.values()]


def _shares_of_people(survey: Survey, outcome: Coded) -> Floats:
    """(outcomes,): each one's share if every person weighs the same, so that one long history makes nothing common."""
    weights = np.bincount(outcome.codes, survey.weights, outcome.size + 1)[:-1]
    return np.asarray(weights / weights.sum())


def _values_that_keep(survey: Survey, given: Coded, outcome: Coded, allowed: Flags, chance: Floats) -> Longs:
    """The codes of the values whose people keep to the `allowed` (values, outcomes), against a `chance` (values,)."""
    # A holding is one person's rows with one value. `asked` and `broken` count each holding's rows.
    holding, value = _holdings(survey, given)
    is_asked = outcome.codes < outcome.size
    with_left_out = np.pad(allowed, (0, 1), constant_values=True)  # A row that is left out breaks nothing.
    is_broken = ~with_left_out[given.codes, outcome.codes]
    asked, broken = np.bincount(holding, is_asked), np.bincount(holding, is_broken)

    def per_value(of_holdings: np.ndarray) -> Floats:
        """The sum over the holdings of each value that may be named."""
        return np.asarray(np.bincount(value, of_holdings, given.size + 1)[: len(given.values)], float)

    people, rows, broken_rows = per_value(asked > 0), per_value(asked), per_value(broken)
    mean_broken = per_value(broken / np.maximum(asked, 1)) / np.maximum(people, 1)
    chance = chance[: len(given.values)]
    keeps = is_beyond_chance(people, mean_broken, chance, needed=survey.needed) & (broken_rows <= MOST_BROKEN * rows)

    # Of many small values, some keep it by luck, and other people would not. Leaving one person out shows how often:
    # a value that a single person breaks would then have passed, and been broken by that person.
    is_near_miss = (per_value(broken > 0) == 1) & is_beyond_chance(people, 0, chance, needed=survey.needed)
    # So values are taken from the most people down, as far as the breaches to be expected stay within the limit.
    largest_first = np.argsort(-people, kind="stable")
    expected_broken = np.cumsum((mean_broken * people * (keeps | is_near_miss))[largest_first])
    people_so_far = np.cumsum((people * keeps)[largest_first])
    last_safe = np.flatnonzero(expected_broken <= MOST_BROKEN * people_so_far).max(initial=-1)
    safe = largest_first[: last_safe + 1]
    return np.asarray(safe[keeps[safe]])


_HOLDINGS: WeakKeyDictionary[Coded, tuple[Longs, Longs]] = WeakKeyDictionary()


def _holdings(survey: Survey, given: Coded) -> tuple[Longs, Longs]:
    """A *holding* is one person's rows with one value. Returns (rows,) each row's, and (holdings,) each one's value."""
    if given not in _HOLDINGS:
        holding, pairs = pd.factorize(survey.person.astype(np.int64) * (given.size + 1) + given.codes)
        _HOLDINGS[given] = holding, pairs % (given.size + 1)
    return _HOLDINGS[given]
