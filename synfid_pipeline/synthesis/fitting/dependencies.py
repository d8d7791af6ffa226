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


class _Pairs(NamedTuple):
    """Pairs of rows. Each is (pairs,)."""

    one: Longs
    other: Longs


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
    """Which of these columns are functions of which: rows that agree in the parent then agree in the child.

    Of two columns that are functions of each other, the earlier in `may_be_parent` is the parent.
    """
    codes = {name: real.columns[name].categories.codes for name in names}
    constants = {name for name in names if real.is_constant(name)}
    differing = {name: chance_of_differing(codes[name]) for name in names}
    distinct = {name: np.count_nonzero(np.bincount(codes[name] + 1)[1:]) for name in names}  # Without the null.
    found = Functions({}, {})
    for parent in sorted(may_be_parent, key=distinct.__getitem__):  # The coarsest first.
        pairs = _pairs_with_one_value(codes[parent])
        is_across = real.entity[pairs.one] != real.entity[pairs.other]
        across = _Pairs(pairs.one[is_across], pairs.other[is_across])
        for child in names:
            if child == parent or (parent in constants and child not in constants):
                continue
            # A constant agrees within an entity anyway, so only pairs of two entities tell of it.
            telling = across if child in constants else pairs
            if len(telling.one) * differing[child] < _EVIDENCE:
                continue
            # A habit, too, agrees within an entity. So only a function that holds across entities may have exceptions.
            is_exact = _agree(codes[child], *telling, real.person)
            if not is_exact and not (_agree(codes[child], *pairs) and _agree(codes[child], *across)):
                continue
            if child in constants and parent not in constants:
                finest_so_far = found.guards.get(parent, child)
                if distinct[child] >= distinct[finest_so_far]:
                    found.guards[parent] = child
            elif child not in found.parents and child not in ancestors(found.parents, parent):
                found.parents[child] = parent
    return found


def chance_of_differing(codes: Ints) -> float:
    """The chance that two rows, picked at random, have other codes. The null, which is -1, counts as one."""
    shares = np.bincount(codes + 1) / len(codes)
    return float(1 - np.sum(shares**2))


def ancestors(parents: Mapping[str, str], name: str) -> list[str]:
    """The column's parent, that one's parent, and so on."""
    return [parents[name], *ancestors(parents, parents[name])] if name in parents else []


def parents_first(preferred: Sequence[str], parents: Mapping[str, str]) -> list[str]:
    """The columns in the preferred order, except that each family is drawn together, from its root down."""

    def family(name: str) -> list[str]:
        return [name, *(member for child in preferred if parents.get(child) == name for member in family(child))]

    roots = dict.fromkeys([name, *ancestors(parents, name)][-1] for name in preferred)
    return [member for root in roots for member in family(root)]


def _pairs_with_one_value(codes: Ints) -> _Pairs:
    """Each row that is not null, with the next row that has the same code."""
    by_code = np.argsort(codes, kind="stable")
    one, other = by_code[:-1], by_code[1:]
    is_pair = (codes[one] == codes[other]) & (codes[other] >= 0)
    return _Pairs(one[is_pair], other[is_pair])


def _agree(codes: Ints, one: Longs, other: Longs, person: Ints | None = None) -> bool:
    """Whether the pairs of rows have equal codes but for a few. Given each row's `person`, but for a few people's."""
    glance = slice(None, None, 1 + len(one) // _GLANCE)
    if len(one) == 0 or np.mean(codes[one[glance]] != codes[other[glance]]) > 2 * _EXCEPTIONS:
        return False
    differs = codes[one] != codes[other]
    by_chance = len(one) * chance_of_differing(codes[one])
    if by_chance < _EVIDENCE or differs.sum() > _EXCEPTIONS * by_chance:
        return False
    return person is None or len(np.unique(person[other[differs]])) < FEWEST_PEOPLE
