"""A partition's tables as files that other tools read."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..assignment import entity_names, label_of
from ..compiled import Ints
from ..config.method import Partition
from ..engine.rules import Rule
from ..engine.triggers import run_rules, trigger_frame
from ..report.tables import as_cell
from ..tables.columns import Categories, matches
from ..tables.events import Events
from ..tables.exporting import as_given, as_read, given_rows, with_column, with_types
from ..tables.sources import Source
from ..tables.sources.base import named
from .steps.real import checked_rules, real_events
from .steps.synthetic import with_entities
from .study import Study


def export(study: Study, partition: Partition, folder: Path, form: str) -> list[Path]:
    """Write the synthetic table as it came, with its entities, and both sides' alerts and trigger tables."""
    work, files, stem = study.on(partition), study.files, f"{partition.generator}_{partition.seed}"
    rules, codes = checked_rules(work), with_entities(work).entity.codes
    # Read again, as the store does not keep each row's place in the input.
    real, events = files.real(), files.synthetic(partition, real_events.get(work), work.cache)
    source, real_source = files.synthetic_source(partition, work.cache), files.source(study.config.real)
    entity, time = study.config.columns["entity"], study.config.columns["time"]
    if assigned := not events.ids:
        events = events.with_ids(Categories(codes, entity_names(codes, label_of(events))))
    if source:
        rows, places = given_rows(events)
        table = as_given(source, rows)
        table = with_types(table, source, events.schema) if form == "parquet" else table
        if assigned:
            ids = _spread(events.entity.text.take(codes), places, len(table))
            table = with_column(table, _own_name(source, entity), ids)
    else:
        table = as_read(events, [*study.config.derive, *study.config.entity_columns])
        places = np.arange(len(events), dtype=np.int32)
    ids_of = [entity, *study.config.entity_columns]
    keys = [name for own in (*ids_of, time) for name in named(_own_name(source, own), table.column_names)]
    real_rows, real_places = given_rows(real)
    real_keys = as_given(real_source, real_rows, [name for name in (*ids_of, time) if real_source.find(name)])
    real_keys = with_types(real_keys, real_source, real.schema) if form == "parquet" else real_keys
    tables = {f"{stem}_assigned": table}
    tables |= _outcomes(stem, events, rules, table.select(keys), places)
    tables |= _outcomes("real", real, rules, real_keys, real_places)
    written = {folder / f"{name}.{form}": (_csv if form == "csv" else _parquet)(own) for name, own in tables.items()}
    study.write(written)
    return list(written)


def _own_name(source: Source | None, name: str) -> str:
    """What the table itself calls a column of the project."""
    return source.content.names[source.names.index(found)] if source and (found := source.find(name)) else name


def _spread(values: pa.Array, places: Ints, rows: int) -> pa.Array:
    """Each value at its place, and null in the rows that were dropped."""
    taken = np.full(rows, -1)
    taken[places] = np.arange(len(places))
    return values.take(pa.array(taken, mask=taken < 0))


def _outcomes(stem: str, events: Events, rules: Sequence[Rule], keys: pa.Table, places: Ints) -> dict[str, pa.Table]:
    """The alerts have a row for each of `keys`, which are the input's entity and time."""
    outcomes, alerts = run_rules(events, rules, alerts=True), keys.replace_schema_metadata()
    for rule, outcome in zip(rules, outcomes, strict=True):
        alerts = alerts.append_column(rule.name, pa.array(np.bincount(places[outcome.alerts], minlength=len(keys)) > 0))
    frame = trigger_frame(events, rules, outcomes)
    triggers = pa.table([frame.index.to_numpy(), *frame.to_numpy().T], [frame.index.name, *frame.columns])
    return {f"{stem}_alerts": alerts, f"{stem}_triggers": triggers}


def _parquet(table: pa.Table) -> bytes:
    pq.write_table(table, sink := pa.BufferOutputStream())
    return bytes(sink.getvalue())


def _csv(table: pa.Table) -> bytes:
    def cells(values: pa.ChunkedArray) -> pd.Series:
        if pa.types.is_primitive(values.type) or pa.types.is_decimal(values.type):
            return pd.Series(values, dtype=pd.ArrowDtype(values.type))
        text = [own.hex() if isinstance(own, bytes) else own if own is None else str(own) for own in values.to_pylist()]
        # A signed number is no formula, and must stay a number.
        numbers = matches(
            pa.array(text, pa.large_string()), r"^\s*[+-]\p{Sc}?([\d.,' ]+([eE][+-]?\d+)?|inf)? ?\p{Sc}?$"
        )
        return pd.Series([own if keep else as_cell(own) for own, keep in zip(text, numbers, strict=True)], dtype=object)

    frame = pd.DataFrame(dict(enumerate(map(cells, table.columns))))
    return str(frame.to_csv(index=False, header=[as_cell(name) for name in table.column_names])).encode()
