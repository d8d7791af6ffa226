"""Finds what identifiers keep apart: keys that are unique, and a payee who is not the payer."""

from collections.abc import Collection, Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from ...compiled import Hashes
from ...tables.ordering import row_hashes
from ..holders import FEWEST_PEOPLE
from .chance import CONTRAST, LEAST_CHANCE, MOST_BROKEN
from .facts import Different, UniqueKey
from .survey import Survey

_KEY_ROWS = 10_000
"""About so many rows, in whole groups, are searched for a key's second column."""
_MOST_IDENTIFIERS = 20
"""Only the first ones are tried as a key's group, or against each other."""
_FEWEST_ROWS = 100
"""In fewer, any column can differ on each by chance."""
_FEWEST_REPEATS, _FEWEST_MEETINGS = 20, 7
"""How many rows chance must break. Luck gives none of 20 once in 500 million tries, and none of 7 once in 1,000. Few
pairs of columns draw on the same ids, so few are tried for the second."""


def find_keys(survey: Survey, skipped: Collection[str]) -> Iterator[UniqueKey]:
    """Identifiers that never repeat, and columns that never repeat within an identifier's group of rows."""
    identifiers = [name for name in survey.named("identifier") if name not in skipped]
    unique = [name for name in identifiers if name != survey.entity_name and _is_unique(survey, name)]
    yield from (UniqueKey(key=(name,)) for name in unique)

    # A key of two columns is a group, such as an order, and a column that never repeats in it, such as a product.
    groups = [name for name in identifiers if name not in unique]
    groups += [name for name in survey.quantities if name not in skipped and _numbers_groups(survey, name)]
    groups = groups[:_MOST_IDENTIFIERS]
    found = set()
    for group in sorted(groups, key=lambda name: -len(survey.real.column(name).categories.levels)):
        rows = _whole_groups(survey, group)
        of_group = survey.real.column(group).take(rows).hashes()
        shuffled = survey.schema.noise.stream("keys").permutation(len(rows))
        times = [survey.time_name] if group == survey.entity_name else []
        for name in [*groups, *survey.categories, *times]:
            if name == group or name in skipped or frozenset((group, name)) in found:
                continue
            if _is_unique_within(of_group, survey.real.column(name).take(rows).hashes(), shuffled):
                found.add(frozenset((group, name)))
                yield UniqueKey(key=(group, name))


def _is_unique(survey: Survey, name: str) -> bool:
    """Whether next to no value of the column repeats, nulls aside: first in the sample, and then in all rows."""
    hashes = survey.column(name).hashes()
    hashes = hashes[hashes != 0]
    if len(hashes) < _FEWEST_ROWS or _repeats(hashes) > MOST_BROKEN * len(hashes):
        return False
    counts = survey.real.column(name).categories.counts()  # A sample of rows hides most repeats.
    return bool(counts[counts > 1].sum() <= MOST_BROKEN * counts.sum())


def _numbers_groups(survey: Survey, name: str) -> bool:
    """Whether a column holds whole numbers that recur, but only within an entity, as those of orders do."""
    values = survey.values(name)
    is_filled = ~np.isnan(values)
    if np.any(values[is_filled] % 1):
        return False
    hashes, entities = survey.column(name).hashes()[is_filled], survey.column(survey.entity_name).hashes()[is_filled]
    repeats = _repeats(hashes)
    within_entities = _repeats(row_hashes([hashes, entities], len(hashes)))
    return repeats >= _FEWEST_REPEATS and within_entities >= (1 - MOST_BROKEN) * repeats


def _whole_groups(survey: Survey, name: str) -> np.ndarray:
    """The positions in the real table of all rows with some of an identifier's values."""
    hashes = survey.real.column(name).hashes()
    rows = np.flatnonzero(hashes)  # A null has the hash 0.
    if len(rows) > _KEY_ROWS:  # The values with the lowest hashes are a random sample.
        highest_kept = np.partition(hashes[rows], _KEY_ROWS)[_KEY_ROWS]
        rows = rows[hashes[rows] <= highest_kept]
    return rows[: 2 * _KEY_ROWS]  # In case the last group is huge.


def _is_unique_within(group: Hashes, values: Hashes, shuffled: np.ndarray) -> bool:
    """Whether the values hardly repeat within a group, though they would in the `shuffled` order."""

    def repeats(values: Hashes) -> int:
        filled = values != 0
        return _repeats(row_hashes([group[filled], values[filled]], int(filled.sum())))

    asked, real = np.count_nonzero(values), repeats(values)
    if real > MOST_BROKEN * asked:
        return False
    # A repeat breaks the key on two rows.
    return repeats(values[shuffled]) >= max(_FEWEST_REPEATS, CONTRAST * real, LEAST_CHANCE * asked / 2)


def _repeats(hashes: Hashes) -> int:
    return len(hashes) - len(pd.unique(hashes))


def find_different(survey: Survey) -> Iterator[Different]:
    """Pairs of identifiers with the same ids that never meet on a row. Chance is rare here, so all rows are read."""
    real = survey.real
    names = [name for name in survey.named("identifier") if name not in real.row_keys][:_MOST_IDENTIFIERS]
    held = {name: pd.unique(survey.column(name).hashes()) for name in names}
    for first, second in combinations(names, 2):
        if pd.Index(held[first]).isin(held[second]).sum() < FEWEST_PEOPLE:
            continue
        ours, theirs = real.column(first).hashes(), real.column(second).hashes()
        asked = (ours != 0) & (theirs != 0)  # A null has the hash 0.
        ours, theirs = ours[asked], theirs[asked]
        meetings = np.count_nonzero(ours == theirs)
        if meetings > MOST_BROKEN * len(ours) or not len(ours):
            continue
        # By chance an id meets itself as often as its rows on one side, times its share of the other.
        rows_per_id, their_rows_per_id = pd.Series(ours).value_counts(), pd.Series(theirs).value_counts()
        expected = rows_per_id.mul(their_rows_per_id).sum() / len(ours)
        if expected >= max(_FEWEST_MEETINGS, 2 * CONTRAST * meetings):
            yield Different(first=first, second=second)
