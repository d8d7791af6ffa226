"""A partition's tables as files that other tools read."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..compiled import Ints
from ..config.method import Partition
from ..engine.rules import Rule
from ..engine.triggers import run_rules, trigger_frame
from ..entities.assigners import FITTED_ON_REAL_DATA
from ..entities.kinds import Assigned, Linked
from ..report.tables import as_cell
from ..tables.columns import Categories, matches
from ..tables.events import Events
from ..tables.exporting import as_given, as_read, given_rows, with_column, with_types
from ..tables.sources import Source
from ..tables.sources.base import named
from .steps.real import checked_rules, real_events
from .steps.synthetic import kind_of, with_entities
from .study import Study


def export(study: Study, partition: Partition, folder: Path, form: str) -> list[Path]:
    """Write the synthetic table as it came, with its entities, and both sides' alerts and trigger tables."""
    work, files, stem = study.on(partition), study.files, f"{partition.generator}_{partition.seed}"
    rules, codes = checked_rules(work), with_entities(work).entity.codes
    # Read again, as the store does not keep each row's place in the input.
    real, events = files.real(), files.synthetic(partition, real_events.get(work), work.cache)
    source, real_source = files.synthetic_source(partition, work.cache), files.source(study.config.real)
    entity, time = study.config.columns["entity"], study.config.columns["time"]
    if isinstance(kind := kind_of(work), Assigned | Linked):
        events = events.with_ids(Categories(codes, kind.assigner.names(with_entities(work))))
    if source:
        table = (with_ids if kind.assignment else _as_it_came)(source, events, typed=form == "parquet")
        places = given_rows(events)[1]
    else:
        table = as_read(events, [*study.config.derive, *study.config.entity_columns])
        places = np.arange(len(events), dtype=np.int32)
    ids_of = [entity, *study.config.entity_columns]
    keys = [name for own in (*ids_of, time) for name in named(own_name(source, own), table.column_names)]
    real_rows, real_places = given_rows(real)
    real_keys = as_given(real_source, real_rows, [name for name in (*ids_of, time) if real_source.find(name)])
    real_keys = with_types(real_keys, real_source, real.schema) if form == "parquet" else real_keys
    if isinstance(kind, Linked):
        logging.getLogger("synfid").warning(FITTED_ON_REAL_DATA)
    tables = {f"{stem}_assigned": noted_as_linked(table) if isinstance(kind, Linked) else table}
    tables |= _outcomes(stem, events, rules, table.select(keys), places)
    tables |= _outcomes("real", real, rules, real_keys, real_places)
    written = {folder / f"{name}.{form}": FORMATS[form](own) for name, own in tables.items()}
    study.write(written)
    return list(written)


def own_name(source: Source | None, name: str) -> str:
    """What the table itself calls a column of the project."""
    return source.content.names[source.names.index(found)] if source and (found := source.find(name)) else name


def _as_it_came(source: Source, events: Events, *, typed: bool) -> pa.Table:
    table = as_given(source, given_rows(events)[0])
    return with_types(table, source, events.schema) if typed else table


def with_ids(source: Source, events: Events, *, typed: bool) -> pa.Table:
    """The source's table, with the entities that its events were given."""
    table = _as_it_came(source, events, typed=typed)
    return with_column(table, own_name(source, events.schema.roles["entity"]), ids_by_row(events, len(table)))


def ids_by_row(events: Events, rows: int) -> pa.Array:
    """In the input's order, and null in the rows that were dropped."""
    codes = np.full(rows, -1)
    codes[given_rows(events)[1]] = events.entity.codes
    return events.entity.text.take(pa.array(codes, mask=codes < 0))


def noted_as_linked(table: pa.Table) -> pa.Table:
    return table.replace_schema_metadata((table.schema.metadata or {}) | {b"note": FITTED_ON_REAL_DATA})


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


FORMATS = {"parquet": _parquet, "csv": _csv}
