"""JSON Lines, and JSON files that hold one array of rows."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ...errors import InputError
from ..cells import from_cells
from .base import Source
from .files import Scratch, blocks, opened
from .lakes import refuse_logged
from .parts import OpenedTable, spool, spooled

MAX_ARRAY = 200_000_000
_SHAPE = 'Write an object for each row, as pandas does with orient="records", lines=True.'


class JsonLines(Source):
    suffixes = (".jsonl", ".ndjson", ".json")

    def read(self) -> OpenedTable:
        """Parse the whole file into a temporary folder, from which columns are then read."""
        if ".metadata.json" in self.given.name:
            refuse_logged([self.given])
        # The last line can bring a new column, so the file is parsed before any name is known.
        scratch = Scratch()
        spool((table for table in self._tables() if table.num_columns), scratch.folder)
        columns = spooled(scratch)
        if not columns.names:
            raise InputError(f"{self.shown} has no rows")
        return columns

    def _tables(self) -> Iterator[pa.Table]:
        """The file's rows, a table for each block of lines. Their columns and types may differ."""
        with opened(self.given, self.options.encoding) as text:
            is_array = text.read(1000).lstrip().startswith("[")
        with opened(self.given, self.options.encoding) as text:
            if is_array:
                yield self._table(_array(text))
                return
            line = 1
            for block in blocks(text):
                exact = _by_arrow(block)
                yield self._table(_objects(block, line)) if exact is None else exact
                line += block.count("\n")

    def _table(self, rows: list[dict[str, Any]]) -> pa.Table:
        """JSON objects as a table, with a column for each key that any of them has."""
        if len(rows) == 1 and all(isinstance(cell, list | dict) for cell in rows[0].values()):
            raise ValueError(f"it holds one object, and no rows. {_SHAPE}")
        names = dict.fromkeys(chain.from_iterable(rows))
        return pa.table({name: from_cells([row.get(name) for row in rows], self.options.decimal) for name in names})


def _by_arrow(block: str) -> pa.Table | None:
    """A block of lines as Arrow parses it, or None where that might alter a value.

    Arrow is ten times as fast, but refuses mixed types, rounds long integers and drops the offsets of times.
    """

    def parse(schema: pa.Schema | None) -> pa.Table:
        whole = pyarrow.json.ReadOptions(block_size=len(content) + 1)
        return pyarrow.json.read_json(pa.BufferReader(content), whole, pyarrow.json.ParseOptions(schema))

    content = block.encode()
    with suppress(pa.ArrowException):
        table = parse(None)
        floats = [column for column in table.columns if pa.types.is_floating(column.type)]
        may_be_rounded = any(pc.any(pc.greater_equal(pc.abs(column), 2.0**53)).as_py() for column in floats)
        if may_be_rounded or any(map(pa.types.is_nested, table.schema.types)):
            return None
        as_text = pa.schema(
            [field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field for field in table.schema]
        )
        return table if as_text == table.schema else parse(as_text)
    return None


def _objects(block: str, first_line: int) -> list[dict[str, Any]]:
    """The JSON object on each line of a block. `first_line` is the number of its first line, for messages."""
    rows = []
    for number, line in enumerate(block.split("\n"), first_line):
        if line.strip():
            try:
                rows.append(json.loads(line))
            except (ValueError, RecursionError):
                raise ValueError(f"line {number} is not valid JSON on its own. {_SHAPE}") from None
            if not isinstance(rows[-1], dict):
                raise ValueError(f"line {number} is not an object. {_SHAPE}")
    return rows


def _array(text: io.TextIOWrapper) -> list[dict[str, Any]]:
    """The objects of a file that is one JSON array."""
    content = text.read(MAX_ARRAY + 1)
    if len(content) > MAX_ARRAY:
        raise ValueError(f"it is one array, longer than the limit of {MAX_ARRAY:,} characters. {_SHAPE}")
    with suppress(ValueError, RecursionError):
        rows = json.loads(content)
        if all(isinstance(row, dict) for row in rows):
            return list(rows)
    raise ValueError(f"it starts with '[', but is not one valid array of objects. {_SHAPE}")
