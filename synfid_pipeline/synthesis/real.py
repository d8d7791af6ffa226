"""The real table as fitting reads it. Nothing that draws or decodes may import this module."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..compiled import Ints
from ..config.fields import Kind
from ..schema.holders import Noise, holders
from ..schema.table import schema_of
from ..tables.columns import Column, Numbers
from ..tables.events import Events
from ..tables.units import SECOND
from ..tables.zones import to_local
from .rows import Rows, value_changes


@dataclass(frozen=True, eq=False)
class RealRows(Rows):
    person: Ints
    """(rows,), ascending from 0: a person's entities are together."""
    kinds: dict[str, Kind]
    """Of each column."""
    public: dict[str, list[str]]
    """Of each category: the values that may be written."""
    roles: dict[str, str]
    noise: Noise
    source_row: Ints
    """(rows,): each one's position in the event table."""
    timezone: str

    @classmethod
    def of(cls, events: Events, derived: Collection[str] = ()) -> Self:
        """The rows of a real table, without its `derived` columns, which follow from the others."""
        schema, zone = schema_of(events), events.schema.timezone
        time, person = to_local(events.time, zone), schema.person_of_rows(events)
        order = np.lexsort((time, events.entity.codes, person)).astype(np.int32)
        names = [name for name in events.columns if name not in derived]
        return cls(
            time=time[order],
            entity=np.cumsum(value_changes(events.entity.codes[order]), dtype=np.int32) - 1,
            columns={name: _on_the_local_clock(events, name).take(order) for name in names},
            person=person[order],
            kinds={name: schema.columns[name].kind for name in names},
            public={name: list(schema.columns[name].public) for name in names},
            roles=events.schema.roles,
            noise=schema.noise,
            source_row=order,
            timezone=zone,
        )

    def with_column(self, name: str, column: Column, kind: Kind) -> Self:
        """With a column that a rewrite has made. Of a category, the values that enough people hold may be written."""
        public = []
        if kind == "category":
            column = column.categories.canonical()
            people = holders(column.codes, self.person, len(column.levels))
            public = column.text.filter(self.noise.are_enough(people, name)).to_pylist()
        rows = self.with_columns({name: column})
        return replace(rows, kinds=self.kinds | {name: kind}, public=self.public | {name: public})

    def is_constant(self, name: str) -> bool:
        """Whether each entity keeps one value of the column. A null counts as a value."""
        return not np.any(value_changes(self.columns[name].categories.codes) & ~self.is_first)


def _on_the_local_clock(events: Events, name: str) -> Column:
    """A column of times as seconds on the clock of the project's zone. Any other column stays as it is."""
    column = events.columns[name]
    if events.schema.kinds[name] != "time":
        return column
    seconds = column.values.copy()
    is_present = np.isfinite(seconds)
    instants = np.rint(seconds[is_present] * SECOND).astype(np.int64)
    seconds[is_present] = to_local(instants, events.schema.timezone) / SECOND
    return Numbers(seconds)
