"""A large table and its alerts as Parquet parts, made shard by shard.

The rows are numbered part after part. Those that a rule cannot tell apart are one entity's, so they lie in one part,
in the engine's order.
"""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..engine.rules import Rule
from ..engine.triggers import run_rules
from ..study.shards import files
from ..study.shards.table import Shards
from ..study.shards.windows import Known, on_each_shard
from ..tables.events import Events
from .alerts import alerts_table
from .export import Refused
from .table import ReceiversTable


class Written(NamedTuple):
    table: list[Path]
    alerts: list[Path]
    broken_rows: dict[str, int]
    """By invariant."""


def write_parts(
    shards: Shards,
    like: ReceiversTable,
    as_table: Callable[[Events], ReceiversTable],
    *,
    keys: Sequence[str],
    rules: Sequence[Rule],
    invariants: Sequence[Rule],
    folder: Path,
) -> Written:
    """Write both files' parts into the folder.

    Args:
        like: The sample's table, for which the SQL was written. Each part gets its columns and types.
        as_table: Gives a shard's table.
        keys: The table's columns that the alerts repeat.
        invariants: Each as the rule that alerts where it is broken.
    """
    checked, schema = [*rules, *invariants], like.rows.schema
    work = partial(_with_alerts, as_table, schema, like.time_unit, checked)
    nodes = [rule.when for rule in checked]
    # A shard's result has its table's columns, and then a column of flags for each rule and each invariant.
    results = on_each_shard(shards, nodes, work, stage="Writing the table", label=uuid.uuid4().hex)

    written, rows_before = Written([], [], {invariant.name: 0 for invariant in invariants}), 0
    for number, path in enumerate(results):
        result = files.read_table(path)
        table, flags = pa.table(result.columns[: len(schema)], schema=schema), result.columns[len(schema) :]
        numbers = pc.add(table[like.row_number], rows_before)  # Each shard counted its own rows from 1.
        table = table.set_column(schema.get_field_index(like.row_number), like.row_number, numbers)
        alerts = alerts_table(table.select(keys), rules, map(np.asarray, flags[: len(rules)]))
        for invariant, breaking in zip(invariants, flags[len(rules) :], strict=True):
            written.broken_rows[invariant.name] += int(np.count_nonzero(breaking))
        written.table.append(_write_part(folder / "table", number, table))
        written.alerts.append(_write_part(folder / "alerts", number, alerts))
        rows_before += len(table)
        path.unlink()
    return written


def _write_part(folder: Path, number: int, rows: pa.Table) -> Path:
    path = folder / f"part-{number:05}.parquet"
    with files.whole_file(path) as file:
        pq.write_table(rows, file)
    return path


def _with_alerts(
    as_table: Callable[[Events], ReceiversTable],
    schema: pa.Schema,
    time_unit: str | None,
    rules: Sequence[Rule],
    events: Events,
    known: Known,
) -> pa.Table:
    """A shard's columns, and then for each rule whether it alerts on the row."""
    table = as_table(events)
    if table.rows.column_names != schema.names or table.time_unit != time_unit:
        raise _uneven("the columns")

    # Each column takes the type that the SQL was written for, unless a cast there and back would change it.
    columns = []
    for field, column in zip(schema, table.rows.columns, strict=True):
        try:
            columns.append(column.cast(field.type))
            is_exact = column.type == field.type or columns[-1].cast(column.type).equals(column)
        except pa.ArrowException:
            is_exact = False
        if not is_exact:
            raise _uneven(f"the type of {field.name!r}")
    columns += [outcome.flags(len(events)) for outcome in run_rules(events, rules, alerts=True, known=known)]
    return pa.table(columns, [str(position) for position in range(len(columns))])


def _uneven(what: str) -> Refused:
    return Refused(
        f"some rows do not fit {what} of the others, so the table cannot be written in parts. Raise `memory`."
    )
