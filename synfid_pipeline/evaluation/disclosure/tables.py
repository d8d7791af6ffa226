"""The tables that are searched. Only one part of each need be in memory at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ...compiled import Ints
from ...schema.table import TableSchema
from ...tables.columns import Categories, Column, Numbers
from ...tables.events import Events


@dataclass(frozen=True)
class WholeTable:
    """Every row of a table, whether scoring uses it or not."""

    parts: Sequence[Events]
    """Each holds whole entities, and is a fair sample of them."""
    dropped: Sequence[Events] = ()
    """The rows that lack an entity or a time. They have no ids, and a missing time is made up."""

    def __iter__(self) -> Iterator[Events]:
        yield from self.parts
        yield from self.dropped


@dataclass(frozen=True)
class SearchedTables:
    """All that one search for disclosure reads."""

    schema: TableSchema
    real: WholeTable
    synthetic: WholeTable
    holdout: WholeTable | None = None
    own_columns: Mapping[str, Categories] = field(default_factory=dict)
    """Those of the synthetic table that the real one lacks."""

    def real_parts(self) -> Iterator[Events]:
        """Every real row that was given, the holdout's included."""
        yield from self.real
        yield from self.holdout or ()

    def people(self, part: Events) -> Ints:
        """(rows,): each row's person, numbered from 0 within the part. Without ids, each row is one of its own."""
        return self.schema.person_of_rows(part) if part.ids else np.arange(len(part), dtype=np.int32)


def stacked(tables: Sequence[Events]) -> Events:
    """The rows of tables with the same columns, one table after another, and so not in time order."""
    first = tables[0]
    return replace(
        first,
        time=np.concatenate([table.time for table in tables]),
        ids=first.ids and stacked_columns([table.entity for table in tables]).categories,
        columns={name: stacked_columns([table.columns[name] for table in tables]) for name in first.columns},
        origin=None,
    )


def stacked_columns(columns: Sequence[Column]) -> Column:
    """The rows of these columns, one column after another."""
    if isinstance(columns[0], Numbers):
        return Numbers(np.concatenate([column.values for column in columns]))
    used = [column.categories.compact() for column in columns]
    levels = pa.concat_arrays([column.text for column in used]).unique()
    return Categories(np.concatenate([column.positions_in(levels) for column in used]), levels)
