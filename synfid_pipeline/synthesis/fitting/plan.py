"""Decides the order in which columns are drawn, and ties each to the earlier ones that it leans on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...schema.invariants import facts
from ..codecs.numbers import NULL_CODE
from ..fitted import HIDDEN
from ..model.arrays import CELL
from ..model.columns import MOST_REMEMBERED, Treatment
from ..model.trees import NONE
from ..real import RealRows
from .columns import Encoded
from .dependencies import find_functions, parents_first
from .encoding import Encoder, treatment_of
from .tables import encode_numbers, is_habitual, size_exponent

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
    parents = {child: parent for child, parent in parents.items() if child not in once_per.values()}

    columns = list(first)
    for name in parents_first(preferred, parents):
        column, *styles = encoder.encode(name, treatments[name], parents.get(name))
        columns += [column, *styles]
        parents |= {style.design.name: name for style in styles}
    varying = [column for column in columns if not column.design.is_constant]
    free = [column for column in varying if column.design.name not in parents]
    totals = {column.design.name: _total_of(column, real) for column in _with_totals(free, real)}
    columns = [column for column in columns if column.design.is_constant]
    columns += [total for total, _ in totals.values()] + varying

    position = {column.design.name: place for place, column in enumerate(columns)}
    anchor = _anchor(free, real, once_per)
    for place, column in enumerate(columns):
        name = column.design.name
        links: dict[str, Any] = {"once": _codes_held_once(name, encoder, known)}
        if name in parents:
            parent = columns[position[parents[name]]]
            links |= {"parent": position[parents[name]], "by_parent": _public_cells(parent, column, encoder)}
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
    """Groups such as orders, then the payee, small categories, other worlds, other numbers, and the amount."""
    if name in once_per.values():
        stage = 0
    elif treatment == Treatment.WORLD:
        stage = 1 if name in (real.roles.get("merchant"), real.roles.get("counterparty")) else 3
    elif treatment == Treatment.LEVEL:
        stage = 2
    else:
        stage = 5 if name == real.roles.get("amount") else 4
    return stage, len(real.columns[name].categories.levels)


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
    """The column that best tells an entity's habits apart: the first one that varies and is no number."""
    names = (column.design.name for column in free if column.design.treatment != Treatment.NUMBER)
    return next((name for name in names if name not in once_per.values()), None)


def _with_totals(free: list[Encoded], real: RealRows) -> list[Encoded]:
    with_roles_first = sorted(free, key=lambda column: column.design.name not in real.roles.values())
    return with_roles_first[:_MOST_TOTALS]


def _total_of(column: Encoded, real: RealRows) -> tuple[Encoded, float]:
    """The hidden constant with each entity's total, as `state.contribution` counts it, and its exponent."""
    design, cells = column.design, column.cells
    sizes = np.diff(real.starts)
    if design.numbers:
        total = np.bincount(real.entity, design.numbers.bins["score"][cells["code"]])
    elif design.treatment == Treatment.LEVEL:
        total = np.bincount(real.entity, cells["code"] != design.usual_code)
    else:
        is_present = cells["code"] != NULL_CODE
        holdings = np.unique(cells["value"][is_present].astype(np.int64) * len(sizes) + real.entity[is_present])
        total = np.bincount(holdings % len(sizes), minlength=len(sizes))
    exponent = 1.0 if design.numbers else size_exponent(total, sizes)
    values = (total / sizes**exponent)[real.entity]
    name = f"{HIDDEN}total of {design.name}"
    return encode_numbers(name, values, real.starts, real.person, real.noise, is_constant=True), exponent


def _public_cells(parent: Encoded, child: Encoded, encoder: Encoder) -> np.ndarray | None:
    """The child's cell for each public value of the parent. Its code is NONE where the child's may not be written."""
    codec = encoder.codecs.get(parent.design.name)
    if not codec or not codec.public:
        return None
    rows = np.flatnonzero(parent.cells["value"] < len(codec.public))
    value = parent.cells["value"][rows].astype(np.int64)
    # The median is the value that nearly all of them have, so that no stray row is taken.
    order = np.lexsort((child.cells["value"][rows], value))
    present, first, count = np.unique(value[order], return_index=True, return_counts=True)
    cells = np.zeros(len(codec.public), CELL)
    cells["code"] = NONE
    cells[present] = child.cells[rows[order[first + count // 2]]]
    if child.design.treatment == Treatment.WORLD:
        is_private = cells["value"] >= len(encoder.codecs[child.design.name].public)
        cells["code"][is_private], cells["value"][is_private] = NONE, np.nan
    return cells
