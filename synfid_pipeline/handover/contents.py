"""What goes into a receiver's folder: the table, the rules and the invariants that may leave, and their results.

`Work` is the loaded project for one generator and seed. `dialect` is the SQL: duckdb, postgres or spark.
"""

import json
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import yaml

from ..config.reading import Reading
from ..engine.derived import parse_derived
from ..engine.rules import Rule, load_rules
from ..engine.sql.dialects import dialect_named
from ..engine.triggers import run_rules
from ..results.decision import Decision
from ..results.handover import Manifest, TableSettings
from ..schema.invariants.checking import as_rule
from ..study.records.provenance import VERSION
from ..study.shards.budget import is_large, not_in_shards
from ..study.step import Work
from ..study.steps.real import checked_rules
from ..study.steps.sharded import real_is_large, real_shards
from ..study.steps.whole import synthetic_shards
from ..tables.events import Events, Notes
from ..tables.exporting import as_source_csv
from ..tables.formats import parquet_bytes
from .alerts import alerts_table
from .basis import Basis, basis_of
from .export import Refused
from .folder import MANIFEST, TABLE_FILE, Content, sha256
from .parts import write_parts
from .queries import Queries, columns_read, expressible
from .readme import readme
from .rule_file import rewritten, rule_file
from .table import ReceiversTable, receivers_table
from .withheld import Screen, neutral_names

Format = Literal["parquet", "csv"]
_log = logging.getLogger("synfid")


class Contents(NamedTuple):
    """A folder's files, and what only its sender is told."""

    manifest: Manifest
    files: dict[str, Content]
    privacy: str
    """What may be said of the table's privacy."""
    aliases: dict[str, str]
    """For each withheld rule's name in the manifest, its own."""
    constants: dict[str, list[str]]
    """For each rule, and for the invariants together, the numbers and texts that leave with it."""


class _Chosen(NamedTuple):
    """What may leave, and what may not."""

    queries: Queries
    rules: list[Rule]
    invariants: list[Rule]
    """Each as the rule that alerts where it is broken."""
    left_out: dict[str, str]
    """The other rules, by their own names, each with a reason that quotes nothing of it."""
    neutral_names: dict[str, str]
    """What the folder calls those that could name someone."""
    constants: dict[str, list[str]]
    as_table: Callable[[Events], ReceiversTable]


class _Rows(NamedTuple):
    """The files that hold the table and its alerts, and what they come to."""

    files: dict[str, Content]
    total: int
    broken: dict[str, int]
    """By invariant."""


def contents(work: Work, decision: Decision, dialect: str, form: Format, scratch: Path) -> Contents:
    """The folder for this decision's table. Raises `Refused` if no rule may be handed over.

    Args:
        form: With `csv`, the table is also there in the real file's format.
        scratch: A folder in which a large table's parts wait.
    """
    basis = basis_of(work, decision)
    events = basis.events
    in_parts = is_large(events, work.method)
    if in_parts and (form == "csv" or dialect == "postgres"):
        raise not_in_shards("A handover as CSV or for PostgreSQL", "Hand it over as Parquet, for DuckDB or Spark.")
    if in_parts:
        _warn_of_missing_rows(Notes(dropped_rows=synthetic_shards(work).dropped_rows))
    else:
        _warn_of_missing_rows(events.notes)

    # A withheld rule's own name may tell too much, so the manifest gives it a neutral one.
    chosen = _choose(work, basis, dialect)
    queries, table, neutral = chosen.queries, chosen.queries.table, chosen.neutral_names
    rule_texts, rules = _as_one_file(chosen.rules, queries)
    rows = _in_parts(work, events, chosen, rules, scratch) if in_parts else _whole(events, chosen, rules, form)
    files = rows.files | {
        "rules.yaml": yaml.safe_dump(rule_texts, sort_keys=False, allow_unicode=True, width=120).encode(),
        "load.sql": queries.load(),
        "rules.sql": queries.alerts(rules),
        "invariants.sql": queries.breaches(chosen.invariants),
    }
    manifest = Manifest(
        synfid=VERSION,
        **work.partition._asdict(),
        rows=rows.total,
        verdict=basis.verdict,
        rules={rule.name: basis.statuses[rule.name] for rule in rules},
        left_out={neutral.get(name, name): why for name, why in chosen.left_out.items()},
        calibrated_on=[neutral.get(name, name) for name in basis.calibrated_on],
        invariants=rows.broken,
        unreliable=list(basis.unreliable),
        searches=basis.searches or {},
        privacy=basis.privacy,
        dialect=dialect,
        row_number=table.row_number,
        settings=_settings(queries.reading(rules), table, events),
        files={},
    )
    privacy = basis.statement
    files["README.md"] = readme(
        manifest,
        files=files,
        twins=table.twins,
        broken=basis.broken,
        privacy=privacy,
        tolerance=work.method.tolerance,
        entities=basis.entities,
    ).encode()
    # The README is written from the manifest, which then gains every file's checksum, the README's too.
    manifest = manifest.model_copy(update={"files": {name: sha256(content) for name, content in files.items()}})
    files[MANIFEST] = f"{json.dumps(manifest.to_json(), indent=1)}\n".encode()
    return Contents(manifest, files, privacy, {alias: name for name, alias in neutral.items()}, chosen.constants)


def _whole(events: Events, chosen: _Chosen, rules: Sequence[Rule], form: Format) -> _Rows:
    """The files with the rows of a table that fits in memory, and with their alerts."""
    table = chosen.queries.table
    files: dict[str, Content] = {
        TABLE_FILE: parquet_bytes(table.rows),
        **({"table.csv": as_source_csv(events)} if form == "csv" else {}),
        "alerts.parquet": parquet_bytes(_alerts(events, table, rules)),
    }
    return _Rows(files, len(events), _broken_rows(events, chosen.invariants))


def _in_parts(work: Work, sample: Events, chosen: _Chosen, rules: Sequence[Rule], scratch: Path) -> _Rows:
    """For a large table, each of the two Parquet files is a folder of parts."""
    shards, like = synthetic_shards(work), chosen.queries.table
    keys = _keys_of_alerts(sample, like, rules)
    written = write_parts(
        shards, like, chosen.as_table, keys=keys, rules=rules, invariants=chosen.invariants, folder=scratch
    )
    parts = {TABLE_FILE: written.table, "alerts.parquet": written.alerts}
    files: dict[str, Content] = {f"{name}/{path.name}": path for name in parts for path in parts[name]}
    return _Rows(files, shards.rows, written.broken_rows)


def _warn_of_missing_rows(notes: Notes) -> None:
    """Warn if the input has rows that were not judged, and so are not handed over."""
    if notes.sample:
        _log.warning("Only the sample was judged, so only its rows are handed over. Remove `sample` for all of them.")
    if notes.dropped_rows:
        _log.warning(f"{notes.dropped_rows:,} row(s) with no entity or no time were not judged, and stay behind.")


def _choose(work: Work, basis: Basis, dialect: str) -> _Chosen:
    """The table, with the rules and invariants that name nothing real and that the dialect can express."""
    derived = parse_derived(work.method.derive, work.method.columns).meanings
    roots = {name: meaning.root for name, meaning in derived.items()}
    screen = Screen(basis.screened_by, roots)  # It holds a rule's text against the table, for what it would give away.
    all_rules = checked_rules(work)
    withheld = _withheld(all_rules, screen)
    invariants = _invariants(basis, screen)

    # A constant may pick out a few people whom a large table's sample lacks.
    if not basis.privacy and real_is_large(work):
        declared = [invariant for invariant in basis.invariants if invariant.kind == "declared"]
        for shard in real_shards(work):
            in_shard = Screen(shard, roots)
            withheld = _withheld(all_rules, in_shard) | withheld
            passed = {rule.name for rule in _invariants(basis._replace(invariants=declared), in_shard)}
            failed = {invariant.name for invariant in declared} - passed
            invariants = [rule for rule in invariants if rule.name not in failed]
    rules = [rule for rule in all_rules if rule.name not in withheld]

    read, names = columns_read([*rules, *invariants], derived), [rule.name for rule in rules]
    as_table = partial(_receivers_table, work.method, dialect, read, names)
    queries = Queries(as_table(basis.events), work.method, derived, dialect)
    kept, invariants = expressible(rules, queries.alerts), expressible(invariants, queries.breaches)
    left_out = withheld | {rule.name: f"{dialect} cannot express it" for rule in rules if rule not in kept}
    if not kept:
        reasons = [f"  {name}: {why}" for name, why in left_out.items()]
        raise Refused("\n".join(["no rule may be handed over. Add some that name nothing real.", *reasons]))

    # The values that the remaining texts spell out, for the sender to look over.
    constants = {rule.name: screen.constants(rule) for rule in kept}
    constants["the invariants"] = list(dict.fromkeys(spelt for rule in invariants for spelt in screen.constants(rule)))
    constants = {name: spelt for name, spelt in constants.items() if spelt}
    return _Chosen(queries, kept, invariants, left_out, neutral_names(withheld, taken=names), constants, as_table)


def _receivers_table(
    reading: Reading, dialect: str, read: Collection[str], taken: Collection[str], events: Events
) -> ReceiversTable:
    return receivers_table(events, reading, dialect_named(dialect), read=read, taken=taken)


def _withheld(rules: Sequence[Rule], screen: Screen) -> dict[str, str]:
    """By name, why each rule that could name something real must stay at home."""
    reasons = {rule.name: screen.why_withheld(rule) for rule in rules}
    return {name: why for name, why in reasons.items() if why}


def _invariants(basis: Basis, screen: Screen) -> list[Rule]:
    """The invariants that may leave, each as the rule that alerts where it is broken."""
    rules, events = [], basis.events
    for invariant in basis.invariants:
        condition = rewritten(invariant.condition, {})
        if why := screen.why_withheld(as_rule(condition, events)):
            _log.warning(f"The invariant {invariant.name} is left out: {why}.")
            continue
        broken = as_rule(f"not ({condition})", events)
        says = condition if invariant.kind == "declared" else invariant.says  # A user's own text may hold a comment.
        rules.append(replace(broken, text=broken.text.model_copy(update={"name": invariant.name, "description": says})))
    return rules


def _as_one_file(rules: Sequence[Rule], queries: Queries) -> tuple[dict[str, Any], list[Rule]]:
    """What rules.yaml holds, and the rules as read back from that, so that nothing else can get into the SQL."""
    reading = queries.reading(rules)
    columns = [*queries.table.rows.column_names, *reading.derive]
    texts = rule_file(rules, reading.columns, columns)
    return texts, load_rules([texts], reading.columns, Path(), lambda: columns).active


def _settings(reading: Reading, table: ReceiversTable, events: Events) -> TableSettings:
    """The keywords with which `alert_table` finds in the table exactly the columns that were judged.

    Any other would bear on the order of rows with equal times.
    """
    time = reading.columns["time"]
    time_column = table.stored[time].column
    judged = {reading.columns["entity"], time_column, *events.columns}
    return TableSettings(
        columns=reading.columns | {"time": time_column},
        timezone=reading.timezone,
        time_unit=reading.time_unit,
        derive=reading.derive,
        ignore=[name for name in table.rows.column_names if name not in judged],
    )


def _alerts(events: Events, table: ReceiversTable, rules: Sequence[Rule]) -> pa.Table:
    """The table's row number, entity and time, and for each rule a column that says whether it alerts on the row."""
    flags = [outcome.flags(len(events)) for outcome in run_rules(events, rules, alerts=True)]
    return alerts_table(table.rows.select(_keys_of_alerts(events, table, rules)), rules, flags)


def _keys_of_alerts(events: Events, table: ReceiversTable, rules: Sequence[Rule]) -> list[str]:
    """The columns that say which row an alert is on. SQL ignores case, so one that a rule is named like is left out."""
    rule_names = {rule.name.lower() for rule in rules}
    keys = [table.row_number, events.schema.roles["entity"], events.schema.roles["time"]]
    return [name for name in keys if name.lower() not in rule_names]


def _broken_rows(events: Events, invariants: Sequence[Rule]) -> dict[str, int]:
    """For each invariant, which is given as the rule that alerts where it is broken, the number of those rows."""
    outcomes = run_rules(events, invariants, alerts=True) if invariants else []
    counts = [int(outcome.flags(len(events)).sum()) for outcome in outcomes]
    return {rule.name: count for rule, count in zip(invariants, counts, strict=True)}
