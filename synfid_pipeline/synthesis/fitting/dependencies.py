"""Finds the columns that are functions of another, as a merchant's trade is, and the order to draw them all in."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...compiled import Ints, Longs
from ...schema.holders import FEWEST_PEOPLE
from ..real import RealRows

_EVIDENCE = 20
"""A function is believed where chance would have broken it so many times."""
_EXCEPTIONS = 0.04
"""Of the disagreements that chance would give."""
_GLANCE = 400
"""Most pairs of columns are ruled out on so many pairs of rows."""


class Functions(NamedTuple):
    parents: dict[str, str]
    """For a column, the coarsest other one that it is a function of."""
    guards: dict[str, str]
    """For a column that varies, the finest constant one that is a function of it across entities."""


def with_steady_constants(real: RealRows) -> RealRows:
    """The rows, where a column that changes for only a few people keeps each entity's first value.

    A model that learnt those changes would learn them from those few alone.
    """
    steady, first_row = {}, real.at_first_row(np.arange(len(real)))
    could_change = len(np.unique(real.person[~real.is_first]))
    for name, column in real.columns.items():
        codes = column.categories.codes
        changing = np.count_nonzero(np.bincount(real.person[codes != codes[first_row]]))
        if 0 < changing < min(FEWEST_PEOPLE, could_change / FEWEST_PEOPLE) and name != real.roles.get("label"):
            steady[name] = column.take(first_row)
    return real.with_columns(steady)


def find_functions(real: RealRows, names: Sequence[str], may_be_parent: Sequence[str]) -> Functions:
    """Of two columns that are functions of each other, the earlier in `may_be_parent` is the parent."""
    codes = {name: real.columns[name].categories.codes for name in names}
    constants = {name for name in names if real.is_constant(name)}
    differing = {name: 1 - np.sum((np.bincount(codes[name] + 1) / len(real)) ** 2) for name in names}
    distinct = {name: np.count_nonzero(np.bincount(codes[name] + 1)[1:]) for name in names}
    found = Functions({}, {})
    for parent in sorted(may_be_parent, key=distinct.__getitem__):
        one, other = _pairs_with_one_value(codes[parent])
        across = real.entity[one] != real.entity[other]
        pairs = {False: (one, other), True: (one[across], other[across])}
        for child in names:
            if child == parent or (parent in constants and child not in constants):
                continue
            one, other = pairs[child in constants]
            if len(one) * differing[child] < _EVIDENCE:
                continue
            # A habit, too, agrees within an entity. So only a function that holds across entities may have exceptions.
            is_exact = _agree(codes[child], one, other, real.person)
            if not is_exact and not all(_agree(codes[child], *each) for each in pairs.values()):
                continue
            if child in constants and parent not in constants:
                if distinct[child] >= distinct[found.guards.get(parent, child)]:
                    found.guards[parent] = child
            elif child not in found.parents and child not in ancestors(found.parents, parent):
                found.parents[child] = parent
    return found


def ancestors(parents: Mapping[str, str], name: str) -> list[str]:
    return [parents[name], *ancestors(parents, parents[name])] if name in parents else []


def parents_first(preferred: Sequence[str], parents: Mapping[str, str]) -> list[str]:
    """The columns in the preferred order, except that each family is drawn together, from its root down."""

    def family(name: str) -> list[str]:
        return [name, *(member for child in preferred if parents.get(child) == name for member in family(child))]

    roots = dict.fromkeys([name, *ancestors(parents, name)][-1] for name in preferred)
    return [member for root in roots for member in family(root)]


def _pairs_with_one_value(codes: Ints) -> tuple[Longs, Longs]:
    order = np.argsort(codes, kind="stable")
    is_pair = (codes[order[1:]] == codes[order[:-1]]) & (codes[order[1:]] >= 0)
    return order[:-1][is_pair], order[1:][is_pair]


def _agree(codes: Ints, one: Longs, other: Longs, person: Ints | None = None) -> bool:
    """Whether the pairs of rows have equal codes but for a few. Given each row's `person`, but for a few people's."""
    glance = slice(None, None, 1 + len(one) // _GLANCE)
    if len(one) == 0 or np.mean(codes[one[glance]] != codes[other[glance]]) > 2 * _EXCEPTIONS:
        return False
    differs = codes[one] != codes[other]
    by_chance = len(one) * (1 - np.sum((np.bincount(codes[one] + 1) / len(one)) ** 2))
    if by_chance < _EVIDENCE or differs.sum() > _EXCEPTIONS * by_chance:
        return False
    return person is None or len(np.unique(person[other[differs]])) < FEWEST_PEOPLE
