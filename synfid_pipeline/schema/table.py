"""The schema of a real table: each column's kind, the values that may be written, and the person."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from ..compiled import Ints
from ..config.fields import NAMING_KINDS, Kind
from ..tables.columns import Column
from ..tables.events import Events
from .cells import unfold
from .holders import Noise, holders
from .kinds import Inferred, as_alias, infer_kind, infer_leaf_kind, is_vouched_for, name_someone
from .people import person_column, person_of_entities
from .personal import quoting_ids
from .subjects import subject_of_rows, subjects_of
from .ties import Tie, joined, telling_columns


@dataclass(frozen=True)
class ColumnSchema:
    kind: Kind
    why: str
    """A clause on how the kind was found. It quotes no value."""
    public: dict[str, int] = field(default_factory=dict)
    """Of a category: each real value that may be written, with its number of people, the commonest first."""
    leaves: "dict[str, ColumnSchema] | None" = None
    """Of a column of lists or structs: the plain values inside it, by such names as `details.channel`."""
    about: str | None = None
    """The identifier whose values it describes, if that is not the row's person: a payee, for the payee's town."""


@dataclass(frozen=True, eq=False)
class TableSchema:
    person: str
    """The column that names the person. It may be the entity's."""
    columns: dict[str, ColumnSchema]
    """Every column, with the entity and the time."""
    noise: Noise
    ties: tuple[Tie, ...] = ()

    @property
    def identifiers(self) -> list[str]:
        """The columns of which no real value may be written, the entity first."""
        return [name for name, column in self.columns.items() if column.kind == "identifier"]

    @property
    def plain_columns(self) -> dict[str, ColumnSchema]:
        """The columns, with its leaves in place of each one of lists or structs."""
        nested = (
            column.leaves if column.leaves is not None else {name: column} for name, column in self.columns.items()
        )
        return {name: column for of_column in nested for name, column in of_column.items()}

    def person_of_entities(self, events: Events) -> Ints:
        """(entities,): each one's person, numbered from 0, in any table with ids that has the real columns."""
        return joined(person_of_entities(events, self.person), events, self.ties)

    def person_of_rows(self, events: Events) -> Ints:
        """(rows,): the same for each row."""
        return self.person_of_entities(events)[events.entity.codes]


_INFERRED: WeakKeyDictionary[Events, TableSchema] = WeakKeyDictionary()


def schema_of(real: Events) -> TableSchema:
    """The schema of this real table. It is inferred once, with the user's corrections under `kinds` and `person`."""
    if real not in _INFERRED:
        _INFERRED[real] = _inferred(real)
    return _INFERRED[real]


def holder_of_rows(real: Events, name: str) -> Ints:
    """(rows,): a number for whomever each row's value of this column belongs to. That is mostly the row's person.

    A detail belongs to the party that it describes, and a value of a category that may not be written to one holder.
    """
    schema = schema_of(real)
    person, described = schema.person_of_rows(real), schema.columns[name]
    if described.kind == "category":
        column = real.columns[name].categories
        is_public = column.positions_in(pa.array(list(described.public), pa.large_string())) < len(described.public)
        return np.where(is_public, person, -1 - column.codes)
    if described.about in real.columns:
        identifier = real.columns[described.about]
        return subject_of_rows(name, described.kind, real.columns[name], identifier, person)
    return person


def _inferred(real: Events) -> TableSchema:
    """Infer who the person is, and then each column's kind and the values of it that may be written."""
    # The person is one of the identifiers, and what is an identifier depends on how many people hold its values.
    kinds = {name: infer_kind(real, name, real.entity.codes) for name in real.columns}
    person = person_column(real, [name for name, inferred in kinds.items() if inferred.kind == "identifier"])
    ties = telling_columns(real, {name: inferred.kind for name, inferred in kinds.items()})
    person_of_row = joined(person_of_entities(real, person), real, ties)[real.entity.codes]
    if person in real.columns or ties:
        kinds |= {name: infer_kind(real, name, person_of_row) for name in real.columns if name != person}

    # A seeming category that only renames an identifier, as a shop's name does its id, is an identifier too.
    identifiers = [name for name, inferred in kinds.items() if inferred.kind == "identifier"]
    for name, inferred in kinds.items():
        if inferred.kind == "category":
            kinds[name] = as_alias(real, name, identifiers) or inferred

    noise, roles = Noise.of(real), real.schema.roles
    # A value inside a list or a struct is protected as a column is.
    leaves = {name: _leaves(real, name, person_of_row, noise) for name in kinds}
    plain = {name: _Plain(real.columns[name], kinds[name]) for name in kinds if leaves[name] is None}
    for its_leaves in leaves.values():
        plain |= its_leaves or {}
    described = _described(real, plain, person_of_row, noise)

    columns = {
        roles["entity"]: ColumnSchema("identifier", "it is the entity"),
        roles["time"]: ColumnSchema("time", "it is the time"),
    }
    for name, its_leaves in leaves.items():
        if its_leaves is None:
            columns[name] = described[name]
        else:
            columns[name] = _nested(real, name, {leaf: described[leaf] for leaf in its_leaves}, person_of_row, noise)
    return TableSchema(person, columns, noise, ties)


class _Plain(NamedTuple):
    """A column of plain values, or a leaf."""

    values: Column
    inferred: Inferred


def _leaves(real: Events, name: str, person: Ints, noise: Noise) -> dict[str, _Plain] | None:
    """By name, the plain values inside a column of lists or structs, each with its kind. None for other columns."""
    is_settled = name in real.schema.declared or real.schema.roles_of(name) or name in real.schema.entity_parts
    unfolded = None if is_settled else unfold(real.columns[name], person, noise, name)
    if not unfolded:
        return None
    return {
        leaf: _Plain(unfolded.columns[leaf], infer_leaf_kind(real, leaf, unfolded.columns[leaf], holds, person))
        for leaf, holds in unfolded.root.leaves().items()
    }


def _described(real: Events, plain: dict[str, _Plain], person: Ints, noise: Noise) -> dict[str, ColumnSchema]:
    """The schema of each plain column or leaf, with its public values: those that may be written.

    Enough people must hold such a value, and it must not quote a real id. Where the column describes another party,
    its *subject*, such as the payee, enough of those must have it too.
    """
    values = {name: column.values for name, column in plain.items()}
    kinds = {name: column.inferred.kind for name, column in plain.items()}
    subjects = subjects_of(values, kinds, real.schema.roles, person)
    ids = [real.entity, *(values[name].categories for name in plain if kinds[name] == "identifier")]
    described = {}
    for name, (column, inferred) in plain.items():
        own = _with_public_values(real, column, name, inferred, person, noise)
        if not is_vouched_for(real, name):
            quoting = quoting_ids(list(own.public), ids)
            own = replace(own, public={value: people for value, people in own.public.items() if value not in quoting})
        described[name] = own
        if name not in subjects or real.schema.declared.get(name) == "category":
            continue
        identifier, in_all_values = subjects[name]
        if own.public:
            subject = subject_of_rows(name, own.kind, column, values[identifier], person, in_all_values=in_all_values)
            by_subjects = _with_public_values(real, column, name, inferred, subject, noise).public
            own = replace(own, public={value: people for value, people in own.public.items() if value in by_subjects})
        if in_all_values:
            whom = "another party" if identifier == name else repr(identifier)
            own = replace(own, why=f"{own.why}; it describes {whom}", about=identifier)
        described[name] = own
    return described


def _nested(real: Events, name: str, leaves: dict[str, ColumnSchema], person: Ints, noise: Noise) -> ColumnSchema:
    """The schema of a column of lists or structs. It is an identifier if any of its leaves names someone."""
    names_someone = any(leaf.kind in NAMING_KINDS or leaf.about for leaf in leaves.values())
    whole = Inferred("identifier" if names_someone else "category", "it holds lists or structs")
    return replace(_with_public_values(real, real.columns[name], name, whole, person, noise), leaves=leaves)


def _with_public_values(
    real: Events, values: Column, name: str, inferred: Inferred, person: Ints, noise: Noise
) -> ColumnSchema:
    """A column's schema. A category's has the values that enough people hold and that name nobody, commonest first."""
    if inferred.kind != "category":
        return ColumnSchema(*inferred)
    column = values.categories.canonical()
    people = holders(column.codes, person, len(column.levels))
    public = np.flatnonzero(noise.are_enough(people, name) & ~name_someone(real, name, column.text))
    public = public[np.argsort(-people[public], kind="stable")]
    texts = column.text.take(public).to_pylist()
    return ColumnSchema(*inferred, dict(zip(texts, people[public].tolist(), strict=True)))
