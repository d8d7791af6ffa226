"""Decides the order in which columns are drawn, and ties each to the earlier ones that it leans on.

A column of many values, such as the merchant, has a *world*: the values that entities share. The few commonest are
its *leaders*, which have codes of their own.
A column's *parent* is one that it is a function of, and its *guard* a constant that is a function of it.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ...compiled import Flags, Floats, Ints, Longs
from ...schema.holders import holders
from ...schema.invariants import facts
from ..codecs.numbers import NULL_CODE
from ..fitted import HIDDEN
from ..model.arrays import CELL
from ..model.columns import MOST_REMEMBERED, OWN_CODE, Design, Treatment
from ..model.features import SHARED_LEVELS
from ..model.trees import NONE
from ..real import RealRows
from ..rows import value_changes
from .columns import Encoded
from .dependencies import Functions, ancestors, chance_of_differing, find_functions, parents_first
from .encoding import Encoder, treatment_of
from .tables import encode_numbers, is_habitual, size_exponent

_SELDOM = 0.03
"""A column seldom changes if it has less than this share of the changes that chance would give."""
_ROWS_FOR_A_HABIT = 3
_LEADERS_AS_HABITS = 3
_THIRD_LEVEL = 3
"""Its code, as the null has 0. The shares of the two commonest levels follow from the total and the others' shares."""
_MOST_TOTALS = 16
"""So many columns have a total for each entity. In a wide table the others go by their history alone."""


class _Stage(IntEnum):
    """Columns are drawn in this order."""

    SELDOM_CHANGED = -1
    GROUP = 0
    """Such as the order, within which products do not repeat."""
    SMALL_CATEGORY = 1
    PAYEE = 2
    OTHER_WORLD = 3
    NUMBER = 4
    AMOUNT = 5


class _Total(NamedTuple):
    column: Encoded
    """A hidden constant: each entity's total, over its size to the power `exponent`."""
    exponent: float


def planned_columns(
    encoder: Encoder, names: Sequence[str], first: list[Encoded], known: Sequence[facts.Fact | None]
) -> list[Encoded]:
    """The encoded columns in their drawing order: the constants, the entities' totals, and then those that vary.

    Args:
        first: Hidden constants, which go before all others.
        known: What the invariants say.
    """
    real = encoder.real
    treatments = {name: treatment_of(real, name) for name in names}
    once_per = _groups_without_repeats(known, treatments)
    order, functions = _order_and_functions(real, treatments, once_per)

    columns = list(first)
    for name in order:
        column, *styles = encoder.encode(name, treatments[name], functions.parents.get(name))
        columns += [column, *styles]
        functions.parents.update({style.design.name: name for style in styles})  # An id has one style.
    constants = [column for column in columns if column.design.is_constant]
    varying = [column for column in columns if not column.design.is_constant]
    free = [column for column in varying if column.design.name not in functions.parents]

    # Hidden constants sum up how each entity uses the columns, outside its series.
    summed_up, is_single = _with_totals(free, real, known), ~encoder.frame.in_series
    totals = {column.design.name: _total_of(column, real, is_single) for column in summed_up}
    habits = [habit for column in summed_up for habit in _habits_of(column, real, is_single)]
    columns = [*constants, *(total.column for total in totals.values()), *habits, *varying]

    position = {column.design.name: place for place, column in enumerate(columns)}
    anchor = _anchor(free, real, once_per)
    for place, column in enumerate(columns):
        name = column.design.name
        links = _links_to_functions(column, columns, position, functions, encoder)
        links["once"] = _codes_held_once(name, encoder, known)
        if name == real.roles.get("amount") and column.design.numbers and not column.design.is_constant:
            links["is_amount"] = True
        if name in totals:
            links |= {"total": position[totals[name].column.design.name], "total_exponent": totals[name].exponent}
        if name in once_per and position[once_per[name]] < place:
            links |= {"once_per": position[once_per[name]], "remembered": MOST_REMEMBERED}
        if anchor and position[anchor] < place:
            links["anchor"] = position[anchor]
        columns[place] = column._replace(design=column.design.model_copy(update=links))
    return columns


def _order_and_functions(
    real: RealRows, treatments: dict[str, Treatment], once_per: dict[str, str]
) -> tuple[list[str], Functions]:
    """The order in which to draw the columns, and which of them are drawn as functions of others."""
    stage = {name: _stage_of(real, name, treatment, once_per) for name, treatment in treatments.items()}
    preferred = sorted(treatments, key=lambda name: (stage[name], len(real.columns[name].categories.levels)))
    may_be_parent = [name for name in preferred if _may_be_parent(real, name, treatments[name])]
    may_be_parent.sort(key=lambda name: real.kinds[name] != "category")  # A public value then keeps its children.
    parents, guards = find_functions(real, list(treatments), may_be_parent)
    for child, parent in list(parents.items()):
        # A small category that is often null settles too few rows to lead. What it rules out is kept all the same.
        is_partial = treatments[child] == treatments[parent] == Treatment.LEVEL and real.columns[parent].nulls().any()
        if is_partial or child in once_per.values():
            del parents[child]

    # What a world's value settles is known only once that is drawn, so nothing should have to agree with it before.
    settling = {root for child in parents for root in ancestors(parents, child) if treatments[root] == Treatment.WORLD}
    preferred.sort(key=lambda name: name not in settling and stage[name] > _Stage.GROUP)
    return parents_first(preferred, parents), Functions(parents, guards)


def _links_to_functions(
    column: Encoded, columns: list[Encoded], position: dict[str, int], functions: Functions, encoder: Encoder
) -> dict[str, Any]:
    """The `Design` fields for a column's parent, which settles its value, and its guard, whose value it settles."""
    links: dict[str, Any] = {}
    name = column.design.name
    if name in functions.parents:
        parent = position[functions.parents[name]]
        links |= {"parent": parent, "by_parent": _public_cells(columns[parent], column, encoder)}
    if name in functions.guards and column.design.treatment == Treatment.WORLD:
        guard = position[functions.guards[name]]
        links |= {"guard": guard, "of_guard": _public_cells(column, columns[guard], encoder)}
    return links


def _stage_of(real: RealRows, name: str, treatment: Treatment, once_per: dict[str, str]) -> _Stage:
    if name in once_per.values():
        return _Stage.GROUP
    if treatment == Treatment.NUMBER:
        return _Stage.AMOUNT if name == real.roles.get("amount") else _Stage.NUMBER
    if _is_seldom_changed(real, name):
        return _Stage.SELDOM_CHANGED
    if treatment == Treatment.LEVEL:
        return _Stage.SMALL_CATEGORY
    return _Stage.PAYEE if _is_payee(real, name) else _Stage.OTHER_WORLD


def _is_payee(real: RealRows, name: str) -> bool:
    return name in (real.roles.get("merchant"), real.roles.get("counterparty"))


def _is_seldom_changed(real: RealRows, name: str) -> bool:
    """Whether entities differ in the column, but nearly always keep their own value, as they do their country."""
    codes = real.columns[name].categories.codes
    changes = np.sum(value_changes(codes) & ~real.is_first)
    by_chance = np.sum(~real.is_first) * chance_of_differing(codes)
    return bool(changes < _SELDOM * by_chance)


def _may_be_parent(real: RealRows, name: str, treatment: Treatment) -> bool:
    """A number is a parent only if entities return to it, as to the latitude of their shop."""
    if treatment != Treatment.NUMBER:
        return True
    is_amount = name == real.roles.get("amount")
    return not is_amount and not real.is_constant(name) and is_habitual(real.columns[name].values, real.starts)


def _groups_without_repeats(known: Sequence[facts.Fact | None], treatments: dict[str, Treatment]) -> dict[str, str]:
    """For a column such as the product, the one within whose values it is unique, such as the order."""
    keys = [fact.key for fact in known if isinstance(fact, facts.UniqueKey) and len(fact.key) == 2]
    return {member: group for group, member in keys if member in treatments and group in treatments}


def _codes_held_once(name: str, encoder: Encoder, known: Sequence[facts.Fact | None]) -> list[int]:
    """The codes of the column's values that an entity has at most once, such as the opening of its account."""
    codec = encoder.codecs.get(name)
    if not codec or codec.form:
        return []
    cases = [fact.case for fact in known if isinstance(fact, facts.Milestone) and fact.place == "once"]
    once = {value for case in cases if case.column == name and not case.negated for value in case.values}
    return [code for code, value in enumerate(codec.public) if value in once]


def _anchor(free: list[Encoded], real: RealRows, once_per: dict[str, str]) -> str | None:
    """The column that best tells an entity's habits apart: the payee, or else the first that varies.

    A number is taken only for want of any other.
    """
    names = [column.design.name for column in free if column.design.treatment != Treatment.NUMBER]
    names = [name for name in names if name not in once_per.values() and not _is_seldom_changed(real, name)]
    first_varying = free[0].design.name if free else None
    return min(names, key=lambda name: not _is_payee(real, name), default=first_varying)


def _with_totals(free: list[Encoded], real: RealRows, known: Sequence[facts.Fact | None]) -> list[Encoded]:
    """Those of these columns for which each entity's total is drawn beforehand."""
    with_roles_first = sorted(free, key=lambda column: column.design.name not in real.roles.values())
    # A running balance steers its own columns, and their totals would pull against it.
    balances = [fact for fact in known if isinstance(fact, facts.Balance)]
    steered = {name for fact in balances for name in (fact.amount, fact.debit, fact.signed_by)}
    chosen = [column for column in with_roles_first[:_MOST_TOTALS] if column.design.name not in steered]
    return [column for column in chosen if not _is_seldom_changed(real, column.design.name)]


def _total_of(column: Encoded, real: RealRows, is_single: Flags) -> _Total:
    """Each entity's total over its rows outside series, as `state.contribution` counts it."""
    design, cells = column.design, column.cells
    if design.usual_code != NONE:  # It counts the unusual codes.
        contribution = cells["code"] != design.usual_code
    elif design.numbers:  # It sums the normal scores.
        contribution = design.numbers.bins["score"][cells["code"]]
    else:  # It counts the distinct values.
        _, first_uses = np.unique(_holdings(real.entity, cells), return_index=True)
        contribution = np.zeros(len(real), bool)
        contribution[first_uses] = True
        contribution &= cells["code"] != NULL_CODE
    total = np.bincount(real.entity, contribution * is_single).astype(float)
    sizes = np.bincount(real.entity, is_single).astype(int).clip(min=1)
    exponent = 1.0 if design.numbers and design.usual_code == NONE else size_exponent(total, sizes)
    return _Total(_summary(f"total of {design.name}", total / sizes**exponent, real), exponent)


def _holdings(entity: Ints, cells: np.ndarray) -> Longs:
    """(rows,): a number for each pair of an entity and a world's value."""
    value = np.nan_to_num(cells["value"], nan=-1).astype(np.int64) + 1  # 0 is the null.
    entities = int(entity.max(initial=0)) + 1
    return value * entities + entity


def _summary(name: str, of_entity: Floats, real: RealRows) -> Encoded:
    """A hidden constant that sums up an entity's later rows. It steers their trees, and rules no outcome out."""
    values = of_entity[real.entity]
    encoded = encode_numbers(HIDDEN + name, values, real.starts, real.person, real.noise, is_constant=True)
    return encoded._replace(design=encoded.design.model_copy(update={"is_summary": True}))


def _habits_of(column: Encoded, real: RealRows, is_single: Flags) -> Iterator[Encoded]:
    """Hidden constants that say how an entity uses the column. They keep the rows of a long history alike."""
    design, cells = column.design, column.cells
    is_present = is_single & (cells["code"] != NULL_CODE)
    entity, cells = real.entity[is_present], cells[is_present]
    rows = np.bincount(entity, minlength=len(real.starts) - 1)

    def mean(values: np.ndarray) -> Floats:
        """(entities,): the mean of each one's values, or NaN if they are too few to show a habit."""
        return np.asarray(np.bincount(entity, values, len(rows)) / np.where(rows >= _ROWS_FOR_A_HABIT, rows, np.nan))

    habits = {}
    if design.numbers:
        habits = _habits_of_numbers(design, cells, mean)
    elif design.treatment == Treatment.WORLD:
        loyalty, company = _loyalty_and_company(entity, cells, rows)
        habits = {"loyalty": mean(loyalty), "company": mean(company)}
    for code in _codes_with_shares(design):
        habits[f"share {code}"] = mean(cells["code"] == code)
    for name, values in habits.items():
        yield _summary(f"{name} of {design.name}", values, real)


def _habits_of_numbers(design: Design, cells: np.ndarray, mean: Callable[[np.ndarray], Floats]) -> dict[str, Floats]:
    """(entities,) each: how high, how varied and how round its numbers are. `mean` averages over each one's cells."""
    assert design.numbers
    score = design.numbers.bins["score"][cells["code"]].astype(float)
    habits = {}
    if design.usual_code != NONE:  # Otherwise the column's total tells the level already.
        habits["level"] = mean(score)
    variance = mean(score**2) - mean(score) ** 2
    habits["spread"] = np.sqrt(variance.clip(min=0))
    if len(design.numbers.steps) > 1:
        habits["roundness"] = mean(cells["step"])
    return habits


def _loyalty_and_company(entity: Ints, cells: np.ndarray, rows_of_entity: Longs) -> tuple[Floats, Floats]:
    """For each cell of a column such as the merchant: how much its entity keeps to its value, and how many share it.

    Returns:
        The share of the entity's other rows that have the same value.
        The logarithm of the number of entities that have that value.
    """
    _, first_use, holding, uses = np.unique(
        _holdings(entity, cells), return_index=True, return_inverse=True, return_counts=True
    )
    other_uses, other_rows = uses[holding] - 1, rows_of_entity[entity] - 1
    value = cells["value"].astype(int)
    entities_of_value = np.bincount(value[first_use])
    return other_uses / np.maximum(other_rows, 1), np.log(entities_of_value[value])


def _codes_with_shares(design: Design) -> range:
    """The codes whose share of an entity's rows is a habit: a small category's rarer levels, or the first leaders."""
    if design.treatment == Treatment.LEVEL and design.codes <= 1 + SHARED_LEVELS:
        return range(_THIRD_LEVEL, design.codes)
    first_leader = OWN_CODE + 1
    return range(first_leader, first_leader + min(design.leaders, _LEADERS_AS_HABITS))


def _public_cells(parent: Encoded, child: Encoded, encoder: Encoder) -> np.ndarray | None:
    """The child's cell for each public or leading value of the parent. Its code is NONE where that is private."""
    codec = encoder.codecs.get(parent.design.name)
    named = max(len(codec.public), parent.design.leaders) if codec else 0
    if not named:
        return None
    rows = np.flatnonzero(parent.cells["value"] < named)
    value = parent.cells["value"][rows].astype(np.int64)
    present, a_row, people = _commonest_pairs(value, child.cells["value"][rows], encoder.real.person[rows])

    cells = np.zeros(named, CELL)
    cells["code"] = NONE
    are_enough = encoder.real.noise.are_enough(people, "cells", child.design.name)
    # A number's cell holds the real value itself, where any other holds a code that is protected already.
    may_be_written = are_enough | (child.design.treatment != Treatment.NUMBER)
    cells[present[may_be_written]] = child.cells[rows[a_row[may_be_written]]]
    if child.design.treatment == Treatment.WORLD:
        is_private = cells["value"] >= len(encoder.codecs[child.design.name].public)
        cells["code"][is_private], cells["value"][is_private] = NONE, np.nan
    return cells


def _commonest_pairs(value: Longs, other: Floats, person: Ints) -> tuple[Longs, Longs, Longs]:
    """For each distinct `value`, the `other` that most people have with it. The arguments are (rows,).

    People choose, and not rows: a rare value of the parent counts as the commonest, and may bring many rows along.

    Returns:
        The distinct values; for each, a row with the chosen pair; and how many people have that pair.
    """
    _, other_code = np.unique(other, return_inverse=True)
    _, row_of_pair, pair = np.unique(value * len(value) + other_code, return_index=True, return_inverse=True)
    people = holders(pair, person, len(row_of_pair))
    by_people = np.argsort(-people, kind="stable")
    distinct, first = np.unique(value[row_of_pair[by_people]], return_index=True)
    chosen = by_people[first]
    return distinct, row_of_pair[chosen], people[chosen]
