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
from .kinds import Inferred, as_alias, infer_kind, infer_leaf_kind
from .people import person_column, person_of_entities


@dataclass(frozen=True)
class ColumnSchema:
    kind: Kind
    why: str
    """A clause on how the kind was found. It quotes no value."""
    public: dict[str, int] = field(default_factory=dict)
    """Of a category: each real value that may be written, with its number of people, the commonest first."""
    leaves: "dict[str, ColumnSchema] | None" = None
    """Of a column of lists or structs: the plain values inside it, by such names as `details.channel`."""


@dataclass(frozen=True, eq=False)
class TableSchema:
    person: str
    """The column that names the person. It may be the entity's."""
    columns: dict[str, ColumnSchema]
    """Every column, with the entity and the time."""
    noise: Noise

    @property
    def identifiers(self) -> list[str]:
        """The columns of which no real value may be written, the entity first."""
        return [name for name, column in self.columns.items() if column.kind == "identifier"]

    def person_of_entities(self, events: Events) -> Ints:
        """(entities,): each one's person, numbered from 0, in any table with ids that has the real columns."""
        return person_of_entities(events, self.person)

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
    person_of_row = person_of_entities(real, person)[real.entity.codes]
    if person in real.columns:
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
    columns |= {name: _column(real, name, inferred, person_of_row, noise) for name, inferred in kinds.items()}
    return TableSchema(person, columns, noise)


def _column(real: Events, name: str, inferred: Inferred, person: Ints, noise: Noise) -> ColumnSchema:
    column = real.columns[name]
    is_settled = name in real.schema.declared or real.schema.roles_of(name) or name in real.schema.entity_parts
    unfolded = None if is_settled else unfold(column, person, noise, name)
    if not unfolded:
        return _with_public_values(column, name, inferred, person, noise)
    leaves = {}
    for leaf, holds in unfolded.root.leaves().items():
        values = unfolded.columns[leaf]
        leaves[leaf] = _with_public_values(
            values, leaf, infer_leaf_kind(real, leaf, values, holds, person), person, noise
        )
    names_someone = any(leaf.kind in ("identifier", "text") for leaf in leaves.values())
    whole = Inferred("identifier" if names_someone else "category", "it holds lists or structs")
    return replace(_with_public_values(column, name, whole, person, noise), leaves=leaves)


def _with_public_values(values: Column, name: str, inferred: Inferred, person: Ints, noise: Noise) -> ColumnSchema:
    if inferred.kind != "category":
        return ColumnSchema(*inferred)
    column = values.categories.canonical()
    people = holders(column.codes, person, len(column.levels))
    public = np.flatnonzero(noise.are_enough(people, name))
    public = public[np.argsort(-people[public], kind="stable")]
    texts = column.text.take(public).to_pylist()
    return ColumnSchema(*inferred, dict(zip(texts, people[public].tolist(), strict=True)))
