"""The schema of a real table: each column's kind, the values that may be written, and the person."""

from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from ..compiled import Ints
from ..config.fields import Kind
from ..tables.columns import Column
from ..tables.events import Events
from .cells import unfold
from .holders import Noise, holders
from .kinds import Inferred, as_alias, infer_kind, infer_leaf_kind, name_someone
from .people import person_column, person_of_entities
from .subjects import subject_of_rows, subjects_of
from .ties import joined, telling_columns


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
    ties: tuple[tuple[str, ...], ...] = ()
    """Columns in which several entities agree only if they are one person's; see `ties.telling_columns`."""

    @property
    def identifiers(self) -> list[str]:
        """The columns of which no real value may be written, the entity first."""
        return [name for name, column in self.columns.items() if column.kind == "identifier"]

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


def _inferred(real: Events) -> TableSchema:
    # The person is one of the identifiers, and what is an identifier depends on how many people hold its values.
    kinds = {name: infer_kind(real, name, real.entity.codes) for name in real.columns}
    person = person_column(real, [name for name, inferred in kinds.items() if inferred.kind == "identifier"])
    ties = telling_columns(real, {name: inferred.kind for name, inferred in kinds.items()})
    person_of_row = joined(person_of_entities(real, person), real, ties)[real.entity.codes]
    if person in real.columns or ties:
        kinds |= {name: infer_kind(real, name, person_of_row) for name in real.columns if name != person}
    identifiers = [name for name, inferred in kinds.items() if inferred.kind == "identifier"]
    for name, inferred in kinds.items():
        if inferred.kind == "category":
            kinds[name] = as_alias(real, name, identifiers) or inferred

    noise, roles = Noise.of(real), real.schema.roles
    columns = {
        roles["entity"]: ColumnSchema("identifier", "it is the entity"),
        roles["time"]: ColumnSchema("time", "it is the time"),
    }
    describing = [name for name, inferred in kinds.items() if inferred.kind in ("category", "number", "time")]
    describing = [name for name in describing if not real.schema.roles_of(name) & {"label", "amount"}]
    subjects = subjects_of(real, identifiers, describing, person_of_row)
    for name, inferred in kinds.items():
        columns[name] = _column(real, name, inferred, person_of_row, noise)
        if name in subjects and real.schema.declared.get(name) != "category":
            columns[name] = _about(real, name, columns[name], subjects[name], person_of_row, noise)
    return TableSchema(person, columns, noise, ties)


def _about(real: Events, name: str, column: ColumnSchema, subject: str, person: Ints, noise: Noise) -> ColumnSchema:
    """The column as one that describes `subject`'s values. A public value then needs enough of those too."""
    inferred = Inferred(column.kind, column.why)
    by_subjects = _with_public_values(
        real, real.columns[name], name, inferred, subject_of_rows(real, subject, person), noise
    )
    public = {value: people for value, people in column.public.items() if value in by_subjects.public}
    return replace(column, why=f"{column.why}; it describes {subject!r}", public=public, about=subject)


def _column(real: Events, name: str, inferred: Inferred, person: Ints, noise: Noise) -> ColumnSchema:
    column = real.columns[name]
    is_settled = name in real.schema.declared or real.schema.roles_of(name) or name in real.schema.entity_parts
    unfolded = None if is_settled else unfold(column, person, noise, name)
    if not unfolded:
        return _with_public_values(real, column, name, inferred, person, noise)
    leaves = {}
    for leaf, holds in unfolded.root.leaves().items():
        values = unfolded.columns[leaf]
        leaves[leaf] = _with_public_values(
            real, values, leaf, infer_leaf_kind(real, leaf, values, holds, person), person, noise
        )
    names_someone = any(leaf.kind in ("identifier", "text") for leaf in leaves.values())
    whole = Inferred("identifier" if names_someone else "category", "it holds lists or structs")
    return replace(_with_public_values(real, column, name, whole, person, noise), leaves=leaves)


def _with_public_values(
    real: Events, values: Column, name: str, inferred: Inferred, person: Ints, noise: Noise
) -> ColumnSchema:
    if inferred.kind != "category":
        return ColumnSchema(*inferred)
    column = values.categories.canonical()
    people = holders(column.codes, person, len(column.levels))
    public = np.flatnonzero(noise.are_enough(people, name) & ~name_someone(real, name, column.text))
    public = public[np.argsort(-people[public], kind="stable")]
    texts = column.text.take(public).to_pylist()
    return ColumnSchema(*inferred, dict(zip(texts, people[public].tolist(), strict=True)))
