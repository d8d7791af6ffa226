"""A partition's tables as files that other tools read.

A *partition* is one generator with one seed. A `Study` is the loaded project, and `Work` the same for one partition,
from which its cached results are read. A `Source` is a table as it was given, and `Events` its typed rows in time
order. A *reference* is a built-in generator made from real rows.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..compiled import Ints
from ..config.method import Partition
from ..config.reading import Reading
from ..config.sources import Reference
from ..engine.rules import Rule
from ..engine.triggers import run_rules, trigger_frame
from ..errors import InputError
from ..evaluation.entities.assigners import FITTED_ON_REAL_DATA
from ..evaluation.entities.kinds import Assigned, Linked
from ..results.disclosure import Disclosure
from ..study.overwriting import refuse_overwriting_project
from ..study.shards.budget import is_large, not_in_shards
from ..study.step import Work
from ..study.steps.disclosure import disclosure_of
from ..study.steps.real import checked_rules, real_events
from ..study.steps.synthetic import kind_of, read_synthetic_events, synthetic_events, synthetic_source, with_entities
from ..study.study import Study
from ..tables.columns import Categories
from ..tables.delimited import csv_bytes
from ..tables.events import Events
from ..tables.exporting import as_given, as_read, given_rows, with_column, with_types
from ..tables.sources import Source
from ..tables.sources.base import named

REAL_FILES = ("real_alerts", "real_triggers")
"""The stems of the files that hold real ids."""

_log = logging.getLogger("synfid")


class Refused(InputError):
    """A table may not be written, since it is unsafe or unfit. The message says why."""


def export(study: Study, partition: Partition, folder: Path, form: str, *, with_real: bool = False) -> list[Path]:
    """Write a generator's table as it came, with its entities, its alerts and its trigger table.

    Args:
        form: A key of `FORMATS`.
        with_real: The files may hold real data. The real table's alerts and triggers are then written too.

    Returns:
        The files that were written.

    Raises:
        Refused: Without `with_real`, for a table that leaks and for a reference.
    """
    work, stem = study.on(partition), f"{partition.generator}_{partition.seed}"
    names = [f"{stem}_{part}" for part in ("assigned", "alerts", "triggers")]
    if with_real:
        names += REAL_FILES
    paths = [folder / f"{name}.{form}" for name in names]
    refuse_overwriting_project(paths, study.project)
    written = [synthetic_events, real_events] if with_real else [synthetic_events]
    if any(is_large(step.get(work), work.method) for step in written):
        raise not_in_shards("`export`", "Use `synfid handover`, or raise `memory`.")
    if not with_real:
        _refuse_real_data(study, work)
    typed = form == "parquet"
    tables = _synthetic_tables(work, typed=typed, with_ignored=with_real)
    if with_real:
        tables += _real_tables(work, typed=typed)
    study.write({path: FORMATS[form](table) for path, table in zip(paths, tables, strict=True)})
    return paths


def refuse_reference(study: Study, partition: Partition, advice: str) -> None:
    """Raise `Refused`, ending in the `advice`, if the partition's generator is a reference."""
    if isinstance(study.config.generators[partition.generator], Reference):
        raise Refused(f"{partition.generator} is a reference, which is made of real values. {advice}")


def check_disclosure(partition: Partition, disclosure: Disclosure, *advice: str) -> list[str]:
    """Decide whether a table's disclosure lets it be written.

    Returns:
        Nothing for a table that is clear. For one that could not be checked, sentences that say so and why.

    Raises:
        Refused: It leaks. The message has a line for each finding, and then the lines of `advice`.
    """
    if disclosure.verdict == "leaks":
        findings = [f"  {finding.text}" for finding in disclosure.findings]
        raise Refused("\n".join([f"{partition} leaks real data, so nothing was written.", *findings, *advice]))
    if disclosure.verdict == "clear":
        return []
    return [f"{partition} is not known to be clear of real data.", *disclosure.cautions]


def with_named_entities(work: Work, events: Events) -> Events:
    """The partition's events, in which assigned entities have the ids that users get."""
    kind = kind_of(work)
    if not isinstance(kind, Assigned | Linked):
        return events
    assigned = with_entities(work)
    return events.with_ids(Categories(assigned.entity.codes, kind.assigner.names(assigned)))


def _refuse_real_data(study: Study, work: Work) -> None:
    """Raise `Refused` for a reference and for a table that leaks, and warn of one that could not be checked."""
    partition, advice = work.partition, "For use where the real table may be seen, add --with-real."
    refuse_reference(study, partition, advice)
    # Turning the layer off saves time in an evaluation. It is no consent to write real rows.
    searching = work.method.model_copy(update={"layers": work.method.layers | {"copying": True}})
    disclosure = disclosure_of(replace(work, method=searching))
    if doubts := check_disclosure(partition, disclosure, advice):
        _log.warning(" ".join(doubts))


def _synthetic_tables(work: Work, *, typed: bool, with_ignored: bool) -> list[pa.Table]:
    """The partition's table, its alerts and its triggers.

    Args:
        typed: Whether columns that came as text get the types that they were read with.
        with_ignored: Whether the table keeps the columns under `ignore`.
    """
    method, kind = work.method, kind_of(work)
    source = synthetic_source(work)
    # Read again, as the store does not keep each row's place in the input.
    events = with_named_entities(work, read_synthetic_events(work))
    if source:
        table = with_ids(source, events, typed=typed) if kind.assignment else _as_it_came(source, events, typed=typed)
        _, places = given_rows(events)
    else:  # Synfid made the table itself, so there is no input to go back to.
        table = as_read(events, [*method.derive, *method.entity_columns])
        places = np.arange(len(events), dtype=np.int32)

    keys = table.select(_headers(table, source, _key_columns(method)))
    outcomes = _alerts_and_triggers(events, checked_rules(work), keys, places)
    if not with_ignored:
        table = _without_ignored(table, _headers(table, source, method.ignore))
    if isinstance(kind, Linked):
        _log.warning(FITTED_ON_REAL_DATA)
        table = noted_as_linked(table)
    return [table, *outcomes]


def _headers(table: pa.Table, source: Source | None, names: Iterable[str]) -> list[str]:
    """The table's headers for those of the project's columns that it has. `source` is what it was read from."""
    return [header for name in names for header in named(header_of(source, name), table.column_names)]


def _without_ignored(table: pa.Table, ignored: list[str]) -> pa.Table:
    """The table without the columns under these headers, with a warning if there are any."""
    if not ignored:
        return table
    _log.warning(f"Left out {', '.join(map(repr, ignored))}: what is under `ignore` is never searched for real data.")
    kept = [position for position, header in enumerate(table.column_names) if header not in ignored]
    return table.select(kept).replace_schema_metadata()  # The metadata describes the dropped columns too.


def _real_tables(work: Work, *, typed: bool) -> list[pa.Table]:
    """The real table's alerts and triggers. With `typed`, the entity and time have the types they were read with."""
    events, source = work.inputs.real(), work.inputs.real_sources()[0]
    rows, places = given_rows(events)
    keys = as_given(source, rows, [name for name in _key_columns(work.method) if source.find(name)])
    if typed:
        keys = with_types(keys, source, events.schema)
    return _alerts_and_triggers(events, checked_rules(work), keys, places)


def _key_columns(reading: Reading) -> list[str]:
    """The names of the columns that may hold the entity and the time, or parts of them."""
    return [reading.columns["entity"], *reading.entity_columns, reading.columns["time"], *reading.time_columns]


def header_of(source: Source | None, name: str) -> str:
    """What the source itself calls a column of the project, before `rename`. If it lacks the column, the same name."""
    renamed = source.find(name) if source else None
    if not source or not renamed:
        return name
    return source.content.names[source.names.index(renamed)]


def _as_it_came(source: Source, events: Events, *, typed: bool) -> pa.Table:
    """The source's rows that the events were read from. With `typed`, text gets the types that it was read with."""
    rows, _ = given_rows(events)
    table = as_given(source, rows)
    return with_types(table, source, events.schema) if typed else table


def with_ids(source: Source, events: Events, *, typed: bool) -> pa.Table:
    """The source's table, with its events' ids in the entity column. `typed` gives text the types it was read with."""
    table = _as_it_came(source, events, typed=typed)
    return with_column(table, header_of(source, events.schema.roles["entity"]), ids_by_row(events, len(table)))


def ids_by_row(events: Events, rows: int) -> pa.Array:
    """The entity's id for each of the input's so many rows, in its order; null for a row that was dropped."""
    _, places = given_rows(events)
    codes = np.full(rows, -1)
    codes[places] = events.entity.codes
    return events.entity.text.take(pa.array(codes, mask=codes < 0))


def noted_as_linked(table: pa.Table) -> pa.Table:
    """The table, with a note in its metadata that its ids come from a model of real data."""
    return table.replace_schema_metadata((table.schema.metadata or {}) | {b"note": FITTED_ON_REAL_DATA})


def _alerts_and_triggers(events: Events, rules: Sequence[Rule], keys: pa.Table, places: Ints) -> list[pa.Table]:
    """Two tables with a column of flags per rule: the alerts, by row of the input, and the triggers, by entity.

    Args:
        keys: The input's entity and time, which become the alerts' first columns.
        places: (events,), each event's row in `keys`.
    """
    outcomes = run_rules(events, rules, alerts=True)
    alerts = keys.replace_schema_metadata()
    for rule, outcome in zip(rules, outcomes, strict=True):
        is_alert = np.zeros(len(keys), bool)
        is_alert[places[outcome.alerts]] = True
        alerts = alerts.append_column(rule.name, pa.array(is_alert))
    frame = trigger_frame(events, rules, outcomes)
    triggers = pa.table([frame.index.to_numpy(), *frame.to_numpy().T], [frame.index.name, *frame.columns])
    return [alerts, triggers]


def parquet_bytes(table: pa.Table) -> bytes:
    """The table as a Parquet file."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return bytes(sink.getvalue())


FORMATS = {"parquet": parquet_bytes, "csv": csv_bytes}
"""For each file suffix, what turns a table into the file's content."""
