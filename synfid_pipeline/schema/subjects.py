"""Finds the columns that describe someone else than the row's person, such as a payee's date of birth.

Many payers have such a value in their rows, but it belongs to one payee. So its holders are the payees.
"""

from collections.abc import Iterable

import numpy as np

from ..compiled import Ints
from ..tables.events import Events

_AGREEMENT = 0.9
_EVIDENCE = 10
"""A column describes an identifier's values if chance would have given two people's rows another value so often."""
_MOST_PAIRS = 20_000


def subjects_of(real: Events, identifiers: Iterable[str], names: Iterable[str], person: Ints) -> dict[str, str]:
    """For those of `names` that are a function of an identifier which people share, the one with the fewest values.

    A merchant is no subject: its trade and its prices are there for all to see. `person` is (rows,).
    """
    subjects: dict[str, str] = {}
    shared = [name for name in identifiers if name != real.schema.roles.get("merchant")]
    for identifier in sorted(shared, key=lambda name: len(real.columns[name].categories.levels)):
        codes = real.columns[identifier].categories.codes
        order = np.argsort(codes, kind="stable")
        one, other = order[:-1], order[1:]
        pairs = np.flatnonzero((codes[one] == codes[other]) & (codes[one] >= 0) & (person[one] != person[other]))
        pairs = pairs[:: 1 + len(pairs) // _MOST_PAIRS]
        for name in names if len(pairs) >= _EVIDENCE else []:
            first, second = (real.columns[name].take(rows[pairs]).hashes() for rows in (one, other))
            is_filled = (first != 0) & (second != 0)
            first, second = first[is_filled], second[is_filled]
            by_chance = np.count_nonzero(first != np.roll(second, len(second) // 2))
            if by_chance >= _EVIDENCE and np.count_nonzero(first != second) <= (1 - _AGREEMENT) * by_chance:
                subjects.setdefault(name, identifier)
    return subjects


def subject_of_rows(real: Events, identifier: str, person: Ints) -> Ints:
    """(rows,): whom each row describes. Where the identifier is null, that is the row's own person."""
    column = real.columns[identifier].categories
    return np.where(column.codes >= 0, column.codes, len(column.levels) + person).astype(np.int32)
