"""A table as it came, with the entities that its rows were given.

A `Source` is a table as it was given, and `Events` its typed rows in time order.
"""

import numpy as np
import pyarrow as pa

from .events import Events
from .exporting import as_given, given_rows, with_column, with_types
from .sources import Source


def header_of(source: Source | None, name: str) -> str:
    """What the source itself calls a column of the project, before `rename`. If it lacks the column, the same name."""
    renamed = source.find(name) if source else None
    if not source or not renamed:
        return name
    return source.content.names[source.names.index(renamed)]


def as_it_came(source: Source, events: Events, *, typed: bool) -> pa.Table:
    """The source's rows that the events were read from. With `typed`, text gets the types that it was read with."""
    rows, _ = given_rows(events)
    table = as_given(source, rows)
    return with_types(table, source, events.schema) if typed else table


def with_ids(source: Source, events: Events, *, typed: bool) -> pa.Table:
    """The source's table, with its events' ids in the entity column. `typed` gives text the types it was read with."""
    table = as_it_came(source, events, typed=typed)
    return with_column(table, header_of(source, events.schema.roles["entity"]), ids_by_row(events, len(table)))


def ids_by_row(events: Events, rows: int) -> pa.Array:
    """The entity's id for each of the input's so many rows, in its order; null for a row that was dropped."""
    _, places = given_rows(events)
    codes = np.full(rows, -1)
    codes[places] = events.entity.codes
    return events.entity.text.take(pa.array(codes, mask=codes < 0))
