"""Decides the order in which columns are drawn, and ties each to the earlier ones that it leans on.

A column of many values, such as the merchant, has a *world*: the values that entities share. The few commonest are
its *leaders*, which have codes of their own.
A column's *parent* is one that it is a function of, and its *guard* a constant that is a function of it.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...compiled import Flags, Floats, Ints, Longs
from ...schema.holders import holders
from ...schema.invariants import facts
from ..codecs.numbers import NULL_CODE
from ..fitted import HIDDEN
from ..model.arrays import CELL
from ..model.columns import MOST_REMEMBERED, OWN_CODE, Treatment
from ..model.features import SHARED_LEVELS
from ..model.trees import NONE
from ..real import RealRows
from ..rows import value_changes
from .columns import Encoded
from .dependencies import ancestors, find_functions, parents_first
from .encoding import Encoder, treatment_of
from .tables import encode_numbers, is_habitual, size_exponent

_SELDOM = 0.03
_ROWS_FOR_A_HABIT = 3
_LEADERS_AS_HABITS = 3
_MOST_TOTALS = 16
"""So many columns have a total for each entity. In a wide table the others go by their history alone."""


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
    preferred = sorted(names, key=lambda name: _rank(real, name, treatments[name], once_per))
    may_be_parent = [name for name in preferred if _may_be_parent(real, name, treatments[name])]
    may_be_parent.sort(key=lambda name: real.kinds[name] != "category")  # A public value then keeps its children.
    parents, guards = find_functions(real, names, may_be_parent)
    for child, parent in list(parents.items()):
        # A small category that is often null settles too few rows to lead. What it rules out is kept all the same.
        is_partial = treatments[child] == treatments[parent] == Treatment.LEVEL and real.columns[parent].nulls().any()
        if is_partial or child in once_per.values():
            del parents[child]

    # What a world's value settles is known only once that is drawn, so nothing should have to agree with it before.
    settling = {root for child in parents for root in ancestors(parents, child) if treatments[root] == Treatment.WORLD}
    preferred.sort(key=lambda name: name not in settling and _rank(real, name, treatments[name], once_per)[0] > 0)

    columns = list(first)
    for name in parents_first(preferred, parents):
        column, *styles = encoder.encode(name, treatments[name], parents.get(name))
        columns += [column, *styles]
        parents |= {style.design.name: name for style in styles}
    varying = [column for column in columns if not column.design.is_constant]
    free = [column for column in varying if column.design.name not in parents]
    # A running balance steers its own columns, and their totals would pull against it.
    balances = [fact for fact in known if isinstance(fact, facts.Balance)]
    steered = {name for fact in balances for name in (fact.amount, fact.debit, fact.signed_by)}
    summed_up = [column for column in _with_totals(free, real) if column.design.name not in steered]
    summed_up = [column for column in summed_up if not _is_seldom_changed(real, column.design.name)]
    is_single = ~encoder.frame.in_series
    totals = {column.design.name: _total_of(column, real, is_single) for column in summed_up}
    columns = [column for column in columns if column.design.is_constant]
    columns += [total for total, _ in totals.values()]
    columns += [habit for column in summed_up for habit in _habits_of(column, real, is_single)] + varying

    position = {column.design.name: place for place, column in enumerate(columns)}
    anchor = _anchor(free, real, once_per)
    for place, column in enumerate(columns):
        name = column.design.name
        links: dict[str, Any] = {"once": _codes_held_once(name, encoder, known)}
        if name == real.roles.get("amount") and column.design.numbers and not column.design.is_constant:
            links["is_amount"] = True
        if name in parents:
            of_parent = columns[position[parents[name]]]
            links |= {"parent": position[parents[name]], "by_parent": _public_cells(of_parent, column, encoder)}
        if name in guards and column.design.treatment == Treatment.WORLD:
            guard = columns[position[guards[name]]]
            links |= {"guard": position[guards[name]], "of_guard": _public_cells(column, guard, encoder)}
        if name in totals:
            links |= {"total": position[totals[name][0].design.name], "total_exponent": totals[name][1]}
        if name in once_per and position[once_per[name]] < place:
            links |= {"once_per": position[once_per[name]], "remembered": MOST_REMEMBERED}
        if anchor and position[anchor] < place:
            links["anchor"] = position[anchor]
        columns[place] = column._replace(design=column.design.model_copy(update=links))
    return columns


def _rank(real: RealRows, name: str, treatment: Treatment, once_per: dict[str, str]) -> tuple[int, int]:
    """What seldom changes, groups such as orders, small categories, the payee, other worlds, numbers, the amount."""
    if name in once_per.values():
        stage = 0
    elif treatment != Treatment.NUMBER and _is_seldom_changed(real, name):
        stage = -1
    elif treatment == Treatment.WORLD:
        stage = 2 if _is_payee(real, name) else 3
    elif treatment == Treatment.LEVEL:
        stage = 1
    else:
        stage = 5 if name == real.roles.get("amount") else 4
    return stage, len(real.columns[name].categories.levels)


def _is_payee(real: RealRows, name: str) -> bool:
    return name in (real.roles.get("merchant"), real.roles.get("counterparty"))


def _is_seldom_changed(real: RealRows, name: str) -> bool:
    """Whether entities differ in the column, but nearly always keep their own value, as they do their country."""
    codes = real.columns[name].categories.codes
    changes = np.sum(value_changes(codes) & ~real.is_first)
    by_chance = np.sum(~real.is_first) * (1 - np.sum((np.bincount(codes + 1) / len(codes)) ** 2))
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


def _with_totals(free: list[Encoded], real: RealRows) -> list[Encoded]:
    with_roles_first = sorted(free, key=lambda column: column.design.name not in real.roles.values())
    return with_roles_first[:_MOST_TOTALS]


def _total_of(column: Encoded, real: RealRows, is_single: Flags) -> tuple[Encoded, float]:
    """The hidden constant with each entity's total, as `state.contribution` counts it, and its exponent."""
    design, cells = column.design, column.cells
    if design.usual_code != NONE:
        contribution = cells["code"] != design.usual_code
    elif design.numbers:
        contribution = design.numbers.bins["score"][cells["code"]]
    else:
        contribution = np.zeros(len(real), bool)
        contribution[np.unique(_holdings(real.entity, cells), return_index=True)[1]] = True
        contribution &= cells["code"] != NULL_CODE
    total = np.bincount(real.entity, contribution * is_single).astype(float)
    sizes = np.bincount(real.entity, is_single).astype(int).clip(min=1)
    exponent = 1.0 if design.numbers and design.usual_code == NONE else size_exponent(total, sizes)
    return _summary(f"total of {design.name}", total / sizes**exponent, real), exponent


def _holdings(entity: Ints, cells: np.ndarray) -> Longs:
    """(rows,): a number for each pair of an entity and a world's value."""
    return (np.nan_to_num(cells["value"], nan=-1).astype(np.int64) + 1) * (int(entity.max(initial=0)) + 1) + entity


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
        return np.asarray(np.bincount(entity, values, len(rows)) / np.where(rows >= _ROWS_FOR_A_HABIT, rows, np.nan))

    habits = {}
    if design.numbers:
        score = design.numbers.bins["score"][cells["code"]].astype(float)
        if design.usual_code != NONE:
            habits["level"] = mean(score)
        habits["spread"] = np.sqrt((mean(score**2) - mean(score) ** 2).clip(min=0))
        if len(design.numbers.steps) > 1:
            habits["roundness"] = mean(cells["step"])
    elif design.treatment == Treatment.WORLD:
        _, first, holding, uses = np.unique(
            _holdings(entity, cells), return_index=True, return_inverse=True, return_counts=True
        )
        value = cells["value"].astype(int)
        habits["loyalty"] = mean((uses[holding] - 1) / np.maximum(rows[entity] - 1, 1))
        habits["company"] = mean(np.log(np.bincount(value[first])[value]))
    if design.treatment == Treatment.LEVEL and 3 < design.codes <= 1 + SHARED_LEVELS:
        habits |= {f"share {code}": mean(cells["code"] == code) for code in range(3, design.codes)}
    for code in range(OWN_CODE + 1, OWN_CODE + 1 + min(design.leaders, _LEADERS_AS_HABITS)):
        habits[f"share {code}"] = mean(cells["code"] == code)
    for name, values in habits.items():
        yield _summary(f"{name} of {design.name}", values, real)


def _public_cells(parent: Encoded, child: Encoded, encoder: Encoder) -> np.ndarray | None:
    """The child's cell for each public or leading value of the parent. Its code is NONE where that is private."""
    codec = encoder.codecs.get(parent.design.name)
    named = max(len(codec.public), parent.design.leaders) if codec else 0
    if not named:
        return None
    rows = np.flatnonzero(parent.cells["value"] < named)
    value = parent.cells["value"][rows].astype(np.int64)
    _, child_value = np.unique(child.cells["value"][rows], return_inverse=True)
    _, a_row, pair = np.unique(value * len(rows) + child_value, return_index=True, return_inverse=True)
    people = holders(pair, encoder.real.person[rows], len(a_row))

    # People choose, and not rows: a rare value of the parent counts as the commonest, and may bring many rows along.
    by_people = np.argsort(-people, kind="stable")
    present, first = np.unique(value[a_row[by_people]], return_index=True)
    chosen = by_people[first]
    cells = np.zeros(named, CELL)
    cells["code"] = NONE
    are_enough = encoder.real.noise.are_enough(people[chosen], "cells", child.design.name)
    # A number's cell holds the real value itself, where any other holds a code that is protected already.
    may_be_written = are_enough | (child.design.treatment != Treatment.NUMBER)
    cells[present[may_be_written]] = child.cells[rows[a_row[chosen[may_be_written]]]]
    if child.design.treatment == Treatment.WORLD:
        is_private = cells["value"] >= len(encoder.codecs[child.design.name].public)
        cells["code"][is_private], cells["value"][is_private] = NONE, np.nan
    return cells
