"""A folder for a receiver: a table that may leave the building, its rules, and the alerts that they must give.

A *partition* is one generator with one seed, and so one table. A `Study` is the loaded project, and `Work` the same for
one partition. `dialect` is the SQL that is written: duckdb, postgres or spark.
"""

import json
import logging
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import yaml

from ...config.method import Partition
from ...config.reading import Reading
from ...config.sources import Reference
from ...engine.derived import parse_derived
from ...engine.language.binding import Meaning
from ...engine.rules import Rule, columns_of, load_rules
from ...engine.sql import query
from ...engine.sql.dialects import Inexpressible, dialect_named
from ...engine.triggers import run_rules
from ...entities.kinds import NATIVE
from ...results.decision import Decision
from ...results.handover import Manifest, Receipt, TableSettings
from ...tables.events import Events
from .. import receipts
from ..export import Refused, parquet_bytes, refusal_to_leak, with_named_entities
from ..overwriting import refuse_overwriting_project
from ..provenance import VERSION
from ..step import Work
from ..steps.real import assignment_of, checked_rules, real_events
from ..steps.results import scorecard
from ..steps.synthetic import kind_of, synthetic_events
from ..study import Study
from .folder import MANIFEST, check_replaceable, sha256, write_whole
from .readme import readme
from .rule_file import rewritten, rule_file
from .table import ReceiversTable, receivers_table
from .withheld import Screen

_log = logging.getLogger("synfid")
_FILES = ("table.parquet", "alerts.parquet", "rules.yaml", "rules.sql", "README.md", MANIFEST)


def check_request(study: Study, partition: Partition, folder: Path) -> None:
    """Raise if the handover can be refused without evaluating: a reference, no search for leaks, or a bad folder."""
    if isinstance(study.config.generators[partition.generator], Reference):
        raise Refused(f"{partition.generator} is a reference, which is made of real values. It is not handed over.")
    if "copying" not in study.config.active_layers:
        raise Refused("disclosure is not checked while the layer `copying` is off. Turn it on under `layers`.")
    refuse_overwriting_project([folder / name for name in _FILES], study.project)
    check_replaceable(folder)


def hand_over(study: Study, partition: Partition, folder: Path, dialect: str) -> Manifest:
    """Write the folder, computing whatever the store lacks, and name its hashes in the team's report.

    Raises:
        Refused: The table is not clear of real data, or is fit for no rule. Nothing is then written.
    """
    dialect_named(dialect)
    check_request(study, partition, folder)
    work = study.on(partition)
    result = scorecard.get(work)
    decision = result.decision
    _check_decision(partition, decision)
    for problem in result.failed_gates:
        _log.warning(f"The table fails a gate of the config: {problem}")
    manifest, files = _contents(work, decision, dialect)
    write_whole(folder, files)
    receipt = Receipt(
        **partition._asdict(),
        written=datetime.now(UTC).isoformat(timespec="seconds"),
        verdict=decision.verdict,
        evidence=receipts.evidence_key(work),
        files=_hashes(files),
    )
    receipts.keep(study.store, receipt)
    study.publish()
    return manifest


def _check_decision(partition: Partition, decision: Decision) -> None:
    """Raise `Refused` unless the table is clear of real data and fit for at least one rule."""
    disclosure = decision.disclosure
    if disclosure.verdict == "leaks":
        raise refusal_to_leak(partition, disclosure)
    if disclosure.verdict != "clear":
        raise Refused("\n".join([f"{partition} is not known to be clear of real data.", *disclosure.cautions]))
    if not decision.named("fit"):
        gaps = [f"  {name} is {status}: {decision.gaps[name].text}" for name, status in decision.rules.items()]
        raise Refused("\n".join([f"{partition} is fit for no rule. {decision.text}", *gaps]))


def _contents(work: Work, decision: Decision, dialect: str) -> tuple[Manifest, dict[str, bytes]]:
    """The folder's manifest, and each file's bytes by name. Raises `Refused` if no rule may be handed over."""
    events = with_named_entities(work, synthetic_events.get(work))
    _warn_of_missing_rows(events)
    table = receivers_table(events, work.method)
    derived = parse_derived(work.method.derive, work.method.columns).meanings
    left_out = _left_out(work, table, derived, dialect)
    kept = [rule for rule in checked_rules(work) if rule.name not in left_out]
    if not kept:
        reasons = [f"  {name}: {why}" for name, why in left_out.items()]
        raise Refused("\n".join(["no rule may be handed over. Add some that name nothing real.", *reasons]))
    settings = _settings(work.method, table, _derived_for(kept, derived))
    columns = [*table.rows.column_names, *settings.derive]
    content = rule_file(kept, settings.columns, columns)
    # From here on only what is handed over is read, so that nothing else can get into the SQL.
    rules = load_rules([content], settings.columns, Path(), lambda: columns).active
    files = {
        "table.parquet": parquet_bytes(table.rows),
        "alerts.parquet": parquet_bytes(_alerts(events, table, rules)),
        "rules.yaml": yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=120).encode(),
        "rules.sql": f"{_query(rules, settings, table, dialect)}\n".encode(),
    }
    manifest = Manifest(
        synfid=VERSION,
        **work.partition._asdict(),
        rows=len(events),
        verdict=decision.verdict,
        rules={rule.name: decision.rules[rule.name] for rule in rules},
        left_out=left_out,
        calibrated_on=decision.calibrated_on,
        dialect=dialect,
        settings=settings,
        files={},
    )
    entities = "native" if kind_of(work) is NATIVE else assignment_of(work)
    files["README.md"] = readme(manifest, tolerance=work.method.tolerance, entities=entities).encode()
    manifest = manifest.model_copy(update={"files": _hashes(files)})
    return manifest, files | {MANIFEST: f"{json.dumps(manifest.to_json(), indent=1)}\n".encode()}


def _warn_of_missing_rows(events: Events) -> None:
    """Warn if the input has rows that were not judged, and so are not handed over."""
    if events.notes.sample:
        _log.warning("Only the sample was judged, so only its rows are handed over. Remove `sample` for all of them.")
    if events.notes.dropped_rows:
        _log.warning(
            f"{events.notes.dropped_rows:,} row(s) with no entity or no time were not judged, and stay behind."
        )


def _left_out(work: Work, table: ReceiversTable, derived: Mapping[str, Meaning], dialect: str) -> dict[str, str]:
    """The rules that stay behind, by name, each with why. The receiver reads that, so it quotes nothing of the rule."""
    screen = Screen(real_events.get(work), {name: meaning.root for name, meaning in derived.items()})
    settings, reasons = _settings(work.method, table, derived), {}
    for rule in checked_rules(work):
        if why := screen.why_withheld(rule):
            reasons[rule.name] = why
            continue
        try:
            _query([rule], settings, table, dialect)
        except Inexpressible as error:
            _log.warning(str(error))
            reasons[rule.name] = f"{dialect} cannot express it"
    return reasons


def _derived_for(rules: Sequence[Rule], derived: Mapping[str, Meaning]) -> set[str]:
    """The derived columns that these rules read, directly or through another."""
    needed = columns_of(rules)
    for name in reversed(list(derived)):  # Each can read only those before it.
        if name in needed:
            needed |= set(derived[name].columns)
    return needed & derived.keys()


def _settings(reading: Reading, table: ReceiversTable, derived: Collection[str]) -> TableSettings:
    """The settings by which the receiver reads the table, with only these `derived` columns.

    An entity or a time of several columns is one column of the table, under its joint name.
    """
    columns = {*table.rows.column_names, *derived}
    return TableSettings(
        columns={role: str(name) for role, name in reading.columns.items() if name in columns},
        timezone=reading.timezone,
        time_unit=table.time_unit,
        derive={name: rewritten(text, {}) for name, text in reading.derive.items() if name in derived},
    )


def _query(rules: Sequence[Rule], settings: TableSettings, table: ReceiversTable, dialect: str) -> str:
    """The SQL that gives these rules' alerts on the handed-over table."""
    source = '"table.parquet"' if dialect == "duckdb" else "transactions"
    return query(rules, Reading.model_validate(settings.to_json()), source, dialect, table.stored)


def _alerts(events: Events, table: ReceiversTable, rules: Sequence[Rule]) -> pa.Table:
    """The table's entity and time, and for each rule a column that says whether it alerts on the row."""
    alerts = table.rows.select([events.schema.roles["entity"], events.schema.roles["time"]])
    for rule, outcome in zip(rules, run_rules(events, rules, alerts=True), strict=True):
        alerts = alerts.append_column(rule.name, pa.array(outcome.flags(len(events))))
    return alerts


def _hashes(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: sha256(content) for name, content in files.items()}
