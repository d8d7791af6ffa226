"""Decides how each real column is made: drawn by the model (a *part*), looked up from another, or numbered anew.

`RealRows` is the real table, entity by entity. It gives a column as `Coded`: each row's `levels`, which are positions
among the distinct values.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from ...compiled import Flags
from ...tables.columns import matches
from .bases import Basis, basis_of_age, basis_of_time
from .dependencies import CALENDAR, Parent, is_habit
from .pooling import FEWEST_ENTITIES
from .real import Coded, RealRows


@dataclass
class Part:
    """A column that is drawn from donors."""

    name: str
    treatment: Literal["class", "number", "category"]
    """A class or a number is the donor's own. For a category, the entity does as the donor did: it keeps its value,
    returns to an earlier one or takes a new one."""
    constant: bool
    basis: Basis | None = None
    children: list[str] = field(default_factory=list)
    """The parts that are functions of it."""


@dataclass
class Lookup:
    """A column that is a function of a number, or of the calendar, and is filled in after the draw."""

    name: str
    parent: str
    of_calendar: bool
    """The parent is a key of `dependencies.CALENDAR`, and no column."""


@dataclass
class Plan:
    parts: list[Part]
    """In the order in which they are drawn."""
    lookups: list[Lookup]
    row_keys: list[str]
    entity_key: str | None
    """For an entity of several columns, the one that gets the new ids."""


def make_plan(real: RealRows, derived: Collection[str]) -> Plan:
    """How each column is to be made. `derived` columns are left out, as they follow from the others."""
    events = real.events
    id_parts = events.schema.entity_parts
    entity_key = max(id_parts, key=lambda name: real.coded(name).count, default=None)
    names = [name for name in events.columns if name not in derived and name != entity_key]
    row_keys = [name for name in events.row_keys if name in names and name not in id_parts]
    row_keys = [name for name in row_keys if not _is_the_time_again(real, name)]
    parts = {name: _part(real, name) for name in names if name not in row_keys}

    lookups = _take_lookups(real, parts, {key: Coded.of_numbers(of(real.time)) for key, of in CALENDAR.items()}, True)
    _link(real, parts)
    children = {child for part in parts.values() for child in part.children}
    numbers = [part for part in _by_role(real, parts) if part.treatment == "number" and part.name not in children]
    lookups += _take_lookups(real, parts, {part.name: real.coded(part.name) for part in numbers}, False)
    for part in parts.values():
        part.children = [child for child in part.children if child in parts]
    return Plan(_in_drawing_order(real, parts), lookups, row_keys, entity_key)


def drawn_column(real: RealRows, part: Part) -> Coded:
    """What the model draws for a part. Classes are numbered from the commonest, which also stands in for rare ones."""
    column = real.coded(part.name)
    if part.basis:
        return Coded.of_numbers(part.basis.offsets(column.values, real.time, real.starts))
    if part.treatment != "class":
        return column
    public = np.flatnonzero(real.holders(column) >= FEWEST_ENTITIES)
    public = public[np.argsort(-column.row_counts[public], kind="stable")]
    renumbered = np.append(np.zeros(column.count, np.int32), np.int32(-1))
    renumbered[public] = np.arange(len(public))
    if column.numbers is None:
        assert column.text is not None
        return Coded(renumbered[column.levels], text=column.text.take(public))
    return Coded(renumbered[column.levels], numbers=column.numbers[public])


def names_entities(real: RealRows, name: str, column: Coded) -> Flags:
    """(levels,): which values of a category are the ids of real entities, as a counterparty's may be."""
    if column.text is None or name in real.events.schema.entity_parts:
        return np.zeros(column.count, bool)
    is_id = np.asarray(pc.is_in(column.text, value_set=real.events.entity.text))
    if "counterparty" in real.events.schema.roles_of(name):
        return is_id
    return np.asarray(is_id & ~matches(column.text, r"^\d+$"))  # Merchant 7 is not card 7.


def _is_the_time_again(real: RealRows, name: str) -> bool:
    """Whether the column is the row's time as a number, such as Unix time. That differs on every row, but is no key."""
    column = real.coded(name)
    return column.numbers is not None and bool(np.corrcoef(column.values, real.time)[0, 1] > 1 - 1e-8)


def _part(real: RealRows, name: str) -> Part:
    """How a column is to be drawn, judged by its type, its role and how entities keep its values."""
    column, schema = real.coded(name), real.events.schema
    roles, constant = schema.roles_of(name), real.is_constant(column)
    is_flag = column.count <= 2 and "amount" not in roles and not names_entities(real, name, column).any()
    if ("label" in roles or is_flag) and np.any(real.holders(column) >= FEWEST_ENTITIES):
        return Part(name, "class", constant)
    if column.numbers is None:
        return Part(name, "category", constant)
    if schema.kinds[name] == "time":
        basis = basis_of_time(column, real)
    elif basis := basis_of_age(column, real):
        constant = True
    is_place = not constant and not basis and "amount" not in roles and is_habit(column, real.is_first)
    return Part(name, "category" if is_place else "number", constant, basis)


def _take_lookups(real: RealRows, parts: dict[str, Part], parents: dict[str, Coded], of_calendar: bool) -> list[Lookup]:
    """Remove from `parts` those that are functions of one of these numbers."""
    lookups: list[Lookup] = []
    for parent_name, column in parents.items():
        if not of_calendar and parent_name not in parts:
            continue
        parent, parent_is_constant = Parent(column, real), real.is_constant(column)
        for name in list(parts):
            is_needed = not of_calendar and name in (parent_name, *(lookup.parent for lookup in lookups))
            child = real.coded(name)
            if is_needed or not parent.steers(child):
                continue
            follows_nulls = np.unique(child.levels[column.levels < 0]).size <= 1
            if follows_nulls and (parent_is_constant or not real.is_constant(child)):
                lookups.append(Lookup(name, parent_name, of_calendar))
                del parts[name]
    return lookups


def _link(real: RealRows, parts: dict[str, Part]) -> None:
    """Note each category's and class's children."""
    for part in parts.values():
        if part.treatment == "number":
            continue
        parent = Parent(real.coded(part.name), real)
        for child in parts.values():
            is_candidate = child is not part and not child.basis
            if is_candidate and parent.determines(real.coded(child.name), across_entities=child.constant):
                part.children.append(child.name)


def _by_role(real: RealRows, parts: dict[str, Part]) -> list[Part]:
    """The label, the other categories and classes, the amount, and the other numbers."""

    def rank(part: Part) -> int:
        roles = real.events.schema.roles_of(part.name)
        return 0 if "label" in roles else 1 if part.treatment != "number" else 2 if "amount" in roles else 3

    return sorted(parts.values(), key=rank)


def _in_drawing_order(real: RealRows, parts: dict[str, Part]) -> list[Part]:
    """What is constant per entity comes first. A part comes before its children, and they follow it at once."""
    label = real.events.schema.roles.get("label")
    waiting = sorted(_by_role(real, parts), key=lambda part: not part.constant)
    ordered: list[Part] = []
    while waiting:
        chosen = waiting[0]
        for other in waiting:
            is_finer = chosen.name in other.children and other.name not in chosen.children
            if is_finer and chosen.name != label and other.constant == chosen.constant:
                chosen = other
        family = [chosen, *(part for part in waiting if part.name in chosen.children)]
        ordered += family
        waiting = [part for part in waiting if part not in family]
    return ordered
