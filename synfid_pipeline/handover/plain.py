"""The package that stays within the team: a table as it came, with its entities, its alerts and its triggers.

A `Source` is a table as it was given, and `Events` its typed rows in time order. `Work` is the loaded project for one
generator and seed.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..compiled import Ints
from ..config.method import Partition
from ..config.reading import Reading
from ..engine.rules import Rule
from ..engine.triggers import run_rules, trigger_frame
from ..evaluation.entities.assigners import FITTED_ON_REAL_DATA
from ..evaluation.entities.kinds import Linked
from ..study.shards.budget import is_large, not_in_shards
from ..study.step import Work
from ..study.steps.real import checked_rules, real_events
from ..study.steps.synthetic import kind_of, read_synthetic_events, synthetic_events, synthetic_source
from ..study.study import Study
from ..tables.events import Events
from ..tables.exporting import as_given, as_read, given_rows, with_types
from ..tables.formats import FORMATS
from ..tables.sources import Source
from ..tables.sources.base import named
from ..tables.with_ids import as_it_came, header_of, with_ids
from .alerts import alerts_table
from .export import Audience, with_named_entities

REAL_FILES = ("real_alerts", "real_triggers")
"""The stems of the files that hold real ids."""

_log = logging.getLogger("synfid")


@dataclass(frozen=True)
class PlainFiles:
    """The `Package` of `synfid export`."""

    form: str
    """A key of `FORMATS`."""
    with_real: bool = False
    """The files may hold real data. The real table's alerts and triggers are then written too."""

    @property
    def audience(self) -> Audience:
        return Audience.SEES_REAL_DATA if self.with_real else Audience.TEAM

    def paths(self, partition: Partition, folder: Path) -> list[Path]:
        """The files that exporting this generator and seed writes: its rows, alerts and triggers, and any real ones."""
        stems = [f"{partition.generator}_{partition.seed}_{part}" for part in ("assigned", "alerts", "triggers")]
        if self.with_real:
            stems += REAL_FILES
        return [folder / f"{stem}.{self.form}" for stem in stems]

    def check(self, study: Study, partition: Partition, folder: Path) -> None:
        """Raise `InputError` if a table that would be written does not fit in memory."""
        work = study.on(partition)
        tables = [synthetic_events, real_events] if self.with_real else [synthetic_events]
        if any(is_large(step.get(work), work.method) for step in tables):
            raise not_in_shards("`export`", "Use `synfid handover`, or raise `memory`.")

    def write(self, study: Study, partition: Partition, folder: Path) -> list[Path]:
        """Returns the files that were written."""
        work, paths, typed = study.on(partition), self.paths(partition, folder), self.form == "parquet"
        tables = _synthetic_tables(work, typed=typed, with_ignored=self.with_real)
        if self.with_real:
            tables += _real_tables(work, typed=typed)
        study.write({path: FORMATS[self.form](table) for path, table in zip(paths, tables, strict=True)})
        return paths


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
        table = with_ids(source, events, typed=typed) if kind.assignment else as_it_came(source, events, typed=typed)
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
    flags = np.zeros((len(rules), len(keys)), bool)
    for of_rule, outcome in zip(flags, outcomes, strict=True):
        of_rule[places[outcome.alerts]] = True
    frame = trigger_frame(events, rules, outcomes)
    triggers = pa.table([frame.index.to_numpy(), *frame.to_numpy().T], [frame.index.name, *frame.columns])
    return [alerts_table(keys, rules, flags), triggers]
