"""The typed event table."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa

from ..compiled import Flags, Floats, Ints, Longs
from ..config.fields import Kind
from .columns import Categories, Column, Numbers
from .numerals import NumberSpelling
from .times import SECOND

ColumnKind = Literal["number", "category", "time"]
ALL = "all"
"""The name of the scope that holds every entity."""
OFFSETS = "<offset of the time>"
"""The name under which `Events.offsets` travels among columns."""
_FEWEST_FOR_KEYS = 100
"""In fewer rows, a quantity can differ on each by chance."""


class Form(TypedDict):
    """How the real table writes one column. It is stored as JSON, and only `order` holds real values."""

    type: str
    """The Arrow type; see `layout.type_of`."""
    header: NotRequired[str]
    """The table's own name for the column."""
    spellings: NotRequired[dict[str, str]]
    """The words for "0" and "1", such as No and Yes."""
    field: NotRequired[str | None]
    """Which part of a time of several columns this is."""
    pattern: NotRequired[str]
    """The strftime format of times that are text, or packed digits."""
    unit: NotRequired[str]
    """The unit of times that are numbers."""
    zoned: NotRequired[bool]
    """Whether times are written with a zone."""
    offset: NotRequired[str]
    """How text spells its offset from UTC, after the `pattern`; see `offsets.spelling_of`. Absent if that is 0."""
    zone: NotRequired[str | int]
    """The zone of those offsets, or the one offset in minutes. Absent where rows have offsets of their own."""
    number: NotRequired[NumberSpelling]
    """Of numbers that are text."""
    order: NotRequired[list[str]]
    """An ordered category's values. Only those that a table holds are written."""
    null: NotRequired[str]
    """How a text file spells a missing value, if not by an empty cell."""
    in_text_file: NotRequired["Form"]
    """For a text file's column that gets a type: what replaces these entries when a text file is written."""


@dataclass(frozen=True)
class Schema:
    """What the real table decides for both sides."""

    roles: dict[str, str]
    """Each role's column."""
    kinds: dict[str, ColumnKind]
    """Every column but the entity and the time."""
    dated: bool
    """Whether times are dates, rather than counts from an unknown start."""
    timezone: str = "UTC"
    """The zone of the calendar."""
    entity_parts: list[str] = field(default_factory=list)
    """Of an entity of several columns. They stay among the columns, for the rules."""
    time_parts: list[str] = field(default_factory=list)
    """Of a time of several columns. They are not among the columns."""
    layout: dict[str, Form] = field(default_factory=dict, compare=False)
    """The real source's columns that were read, in its order."""
    date_format: str | None = field(default=None, compare=False)
    """The real source's."""
    declared: dict[str, Kind] = field(default_factory=dict, compare=False)
    """The kinds that the user gave to columns."""
    separator: str | None = field(default=None, compare=False)
    encoding: str | None = field(default=None, compare=False)
    """These two are the real source's, if that is a text file."""

    def column_of(self, name: str) -> str:
        """The column that a role, or a column's own name, stands for."""
        return self.roles.get(name, name)

    def roles_of(self, column: str) -> set[str]:
        return {role for role, name in self.roles.items() if name == column}


@dataclass(frozen=True)
class Notes:
    """What was noticed while the table was read."""

    dropped_rows: int = 0
    """How many rows had no time or no entity."""
    absent: list[str] = field(default_factory=list)
    """Columns of the real table that this one lacks, and holds as nulls."""
    warnings: list[str] = field(default_factory=list)
    zoned: bool = False
    """Whether most of the times were written with a zone."""
    sample: float | None = None
    """For a sample, its share of the input's rows."""


@dataclass(frozen=True, eq=False)
class Events:
    """Rows in time order. Every entity level has at least one row."""

    schema: Schema
    time: Longs
    """Each row's, in microseconds: since 1970 in UTC, if the schema is `dated`."""
    ids: Categories | None
    """Each row's entity. None for a table whose entities are yet to be assigned."""
    columns: dict[str, Column]
    """The others, by name."""
    notes: Notes = field(default_factory=Notes)
    origin: Ints | None = None
    """Each row's position in the input. It is not stored."""
    offsets: Floats | None = None
    """The minutes ahead of UTC that each row's time is written in, where no one zone gives them. NaN is none."""

    def __post_init__(self) -> None:
        if self.offsets is not None and len(self.offsets) != len(self.time):  # Other rows were put in their place.
            object.__setattr__(self, "offsets", None)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def entity(self) -> Categories:
        """The ids of a table that is known to have them."""
        assert self.ids is not None, "assign entities first"
        return self.ids

    @property
    def entities(self) -> int:
        """How many there are."""
        return len(self.entity.levels)

    @cached_property
    def sizes(self) -> Longs:
        """Each entity's number of rows."""
        return self.entity.counts()

    @cached_property
    def row_keys(self) -> list[str]:
        """Columns without a role that only name the rows, as a transaction id does, or are part of the entity."""

        def are_distinct_integers(values: np.ndarray) -> bool:
            return bool(np.all(values % 1 == 0)) and len(np.unique(values)) == len(values)

        def is_key(column: Column) -> bool:
            if isinstance(column, Categories):
                return np.count_nonzero(column.counts()) == len(self)
            # The first rows rule out most columns cheaply.
            return are_distinct_integers(column.values[:1000]) and are_distinct_integers(column.values)

        free = [name for name in self.columns if not self.schema.roles_of(name) and self.schema.kinds[name] != "time"]
        entity_parts, has_enough_rows = self.schema.entity_parts, len(self) >= _FEWEST_FOR_KEYS
        return [name for name in free if name in entity_parts or (has_enough_rows and is_key(self.columns[name]))]

    def column(self, name: str) -> Column:
        """A column by its own name, the entity and the time (in seconds) included."""
        if name == self.schema.roles["entity"]:
            return self.entity
        return self._seconds if name == self.schema.roles["time"] else self.columns[name]

    @cached_property
    def _seconds(self) -> Numbers:
        return Numbers(self.time / SECOND)

    def role(self, role: str) -> Column:
        """The column that has this role."""
        return self.column(self.schema.roles[role])

    def take(self, rows: Any) -> "Events":
        """The rows at these positions, or under this mask. They must keep the time order."""
        if rows.dtype == bool:
            rows = np.flatnonzero(rows)
        ids = self.ids and self.ids.take(rows).compact()
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        origin = None if self.origin is None else self.origin[rows]
        offsets = None if self.offsets is None else self.offsets[rows]
        return replace(self, time=self.time[rows], ids=ids, columns=columns, origin=origin, offsets=offsets)

    def of_entities(self, chosen: Flags) -> "Events":
        """All rows of some entities. `chosen` has a flag for each entity."""
        return self.take(chosen[self.entity.codes])

    def with_ids(self, ids: Categories | None) -> "Events":
        return replace(self, ids=ids)

    def with_column(self, name: str, column: Column) -> "Events":
        return replace(self, columns={**self.columns, name: column})

    def keeping(self, names: set[str]) -> "Events":
        """With only these of the columns, beside the entity and the time."""
        return replace(self, columns={name: column for name, column in self.columns.items() if name in names})

    def classes(self) -> dict[str, Flags]:
        """For each value of the label, in sorted order, a flag per row. Empty without a label."""
        if "label" not in self.schema.roles:
            return {}
        label = self.role("label").categories
        return dict(sorted((label.text[i].as_py(), label.codes == i) for i in np.flatnonzero(label.counts())))

    def scopes(self) -> dict[str, Flags]:
        """Which entities are in each scope: all, and per class those with a row of it."""
        scopes = {ALL: np.ones(self.entities, bool)}
        for name, rows in self.classes().items():
            members = np.zeros(self.entities, bool)
            members[self.entity.codes[rows]] = True
            scopes[f"{name} (class)" if name == ALL else name] = members
        return scopes

    def to_arrow(self) -> pa.Table:
        """The table as it is stored, with the schema and the notes as metadata. `from_arrow` undoes it."""
        roles = self.schema.roles
        arrays = {roles["entity"]: self.ids.to_arrow()} if self.ids else {}
        arrays[roles["time"]] = pa.array(self.time, pa.timestamp("us"))
        arrays |= {name: column.to_arrow() for name, column in self.columns.items()}
        if self.offsets is not None:
            arrays[OFFSETS] = pa.array(self.offsets)
        about = {"schema": asdict(self.schema), "notes": asdict(self.notes)}
        return pa.table(arrays, metadata={"synfid": json.dumps(about)})

    @classmethod
    def from_arrow(cls, table: pa.Table) -> "Events":
        """The inverse of `to_arrow`. The schema and the notes are in the table's metadata."""
        about = json.loads(table.schema.metadata[b"synfid"])
        schema = Schema(**about["schema"])
        entity, time = schema.roles["entity"], schema.roles["time"]
        ids = _stored_categories(table[entity]) if entity in table.column_names else None
        columns: dict[str, Column] = {}
        for name, kind in schema.kinds.items():
            columns[name] = _stored_categories(table[name]) if kind == "category" else Numbers(np.asarray(table[name]))
        offsets = np.asarray(table[OFFSETS]) if OFFSETS in table.column_names else None
        times = np.asarray(table[time].cast(pa.int64()))
        return cls(schema, times, ids, columns, Notes(**about["notes"]), offsets=offsets)

    def to_frame(self) -> pd.DataFrame:
        """The table as users read it: dates as dates, numeric times in seconds."""
        frame = replace(self, offsets=None).to_arrow().to_pandas()
        if not self.schema.dated:
            frame[self.schema.roles["time"]] = self.time / SECOND
        for name, kind in self.schema.kinds.items():
            if kind == "time":
                frame[name] = pd.to_datetime(frame[name], unit="s", errors="coerce").dt.round("us")
        return frame


def _stored_categories(values: pa.ChunkedArray) -> Categories:
    """A dictionary column, as Parquet gives it back, as categories with sorted levels."""
    encoded = values.unify_dictionaries().combine_chunks()
    return Categories(np.asarray(encoded.indices.fill_null(-1)), encoded.dictionary).canonical()
