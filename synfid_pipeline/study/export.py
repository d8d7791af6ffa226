"""A partition's tables as files that other tools read."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..compiled import Ints
from ..config.method import Partition
from ..config.reading import Reading
from ..config.sources import Reference
from ..engine.rules import Rule
from ..engine.triggers import run_rules, trigger_frame
from ..entities.assigners import FITTED_ON_REAL_DATA
from ..entities.kinds import Assigned, Linked
from ..errors import InputError
from ..report.tables import as_cell
from ..results.disclosure import Disclosure
from ..tables.columns import Categories, matches
from ..tables.events import Events
from ..tables.exporting import as_given, as_read, given_rows, with_column, with_types
from ..tables.sources import Source
from ..tables.sources.base import named
from .overwriting import refuse_overwriting_project
from .step import Work
from .steps.disclosure import disclosure_of
from .steps.real import checked_rules
from .steps.synthetic import kind_of, read_synthetic_events, synthetic_source, with_entities
from .study import Study

_log = logging.getLogger("synfid")


class Refused(InputError):
    """A table may not be written, since it is unsafe or unfit. The message says why."""


def export(study: Study, partition: Partition, folder: Path, form: str, *, with_real: bool = False) -> list[Path]:
    """Write a generator's table as it came, with its entities, its alerts and its trigger table.

    Args:
        form: A key of `FORMATS`.
        with_real: The files may hold real data. The real table's alerts and triggers are then written too.

    Raises:
        Refused: Without `with_real`, for a table that leaks and for a reference.
    """
    work, stem = study.on(partition), f"{partition.generator}_{partition.seed}"
    names = [f"{stem}_{part}" for part in ("assigned", "alerts", "triggers")]
    names += ["real_alerts", "real_triggers"] if with_real else []
    paths = [folder / f"{name}.{form}" for name in names]
    refuse_overwriting_project(paths, study.project)
    if not with_real:
        _refuse_real_data(study, work)
    tables = _synthetic_tables(work, typed=form == "parquet", with_ignored=with_real)
    if with_real:
        tables += _real_tables(work, typed=form == "parquet")
    study.write({path: FORMATS[form](table) for path, table in zip(paths, tables, strict=True)})
    return paths


def refusal_to_leak(partition: Partition, disclosure: Disclosure, *advice: str) -> Refused:
    findings = [f"  {finding.text}" for finding in disclosure.findings]
    return Refused("\n".join([f"{partition} leaks real data, so nothing was written.", *findings, *advice]))


def with_named_entities(work: Work, events: Events) -> Events:
    """The partition's events, in which assigned entities have the ids that users get."""
    kind = kind_of(work)
    if not isinstance(kind, Assigned | Linked):
        return events
    assigned = with_entities(work)
    return events.with_ids(Categories(assigned.entity.codes, kind.assigner.names(assigned)))


def _refuse_real_data(study: Study, work: Work) -> None:
    partition, advice = work.partition, "For use where the real table may be seen, add --with-real."
    if isinstance(study.config.generators[partition.generator], Reference):
        raise Refused(f"{partition.generator} is a reference, which is made of real values. {advice}")
    # Turning the layer off saves time in an evaluation. It is no consent to write real rows.
    searching = work.method.model_copy(update={"layers": work.method.layers | {"copying": True}})
    disclosure = disclosure_of(replace(work, method=searching))
    if disclosure.verdict == "leaks":
        raise refusal_to_leak(partition, disclosure, advice)
    if disclosure.verdict == "unchecked":
        _log.warning(" ".join([f"{partition} is not known to be clear of real data.", *disclosure.cautions]))


def _synthetic_tables(work: Work, *, typed: bool, with_ignored: bool) -> list[pa.Table]:
    """The table, its alerts and its triggers."""
    method, kind = work.method, kind_of(work)
    # Read again, as the store does not keep each row's place in the input.
    source, events = synthetic_source(work), with_named_entities(work, read_synthetic_events(work))
    if source:
        table = (with_ids if kind.assignment else _as_it_came)(source, events, typed=typed)
        places = given_rows(events)[1]
    else:
        table = as_read(events, [*method.derive, *method.entity_columns])
        places = np.arange(len(events), dtype=np.int32)

    def present(names: Iterable[str]) -> list[str]:
        return [header for name in names for header in named(own_name(source, name), table.column_names)]

    outcomes = _outcomes(events, checked_rules(work), table.select(present(_key_columns(method))), places)
    if not with_ignored and (ignored := present(method.ignore)):
        _log.warning(
            f"Left out {', '.join(map(repr, ignored))}: what is under `ignore` is never searched for real data."
        )
        kept = [position for position, header in enumerate(table.column_names) if header not in ignored]
        table = table.select(kept).replace_schema_metadata()
    if isinstance(kind, Linked):
        _log.warning(FITTED_ON_REAL_DATA)
        table = noted_as_linked(table)
    return [table, *outcomes]


def _real_tables(work: Work, *, typed: bool) -> list[pa.Table]:
    """The alerts and the triggers."""
    events, source = work.inputs.real(), work.inputs.real_sources()[0]
    rows, places = given_rows(events)
    keys = as_given(source, rows, [name for name in _key_columns(work.method) if source.find(name)])
    return _outcomes(events, checked_rules(work), with_types(keys, source, events.schema) if typed else keys, places)


def _key_columns(reading: Reading) -> list[str]:
    """Those that may hold the entity and the time."""
    return [reading.columns["entity"], *reading.entity_columns, reading.columns["time"], *reading.time_columns]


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


def _outcomes(events: Events, rules: Sequence[Rule], keys: pa.Table, places: Ints) -> list[pa.Table]:
    """The alerts and the triggers. The alerts have a row for each of `keys`, which are the input's entity and time."""
    outcomes, alerts = run_rules(events, rules, alerts=True), keys.replace_schema_metadata()
    for rule, outcome in zip(rules, outcomes, strict=True):
        alerts = alerts.append_column(rule.name, pa.array(np.bincount(places[outcome.alerts], minlength=len(keys)) > 0))
    frame = trigger_frame(events, rules, outcomes)
    triggers = pa.table([frame.index.to_numpy(), *frame.to_numpy().T], [frame.index.name, *frame.columns])
    return [alerts, triggers]


def parquet_bytes(table: pa.Table) -> bytes:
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


FORMATS = {"parquet": parquet_bytes, "csv": _csv}
