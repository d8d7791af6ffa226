"""A folder for a receiver: a table that may leave the building, its rules, and the alerts that they must give.

A *partition* is one generator with one seed, and so one table. A `Study` is the loaded project. `dialect` is the SQL
that is written: duckdb, postgres or spark.
"""

import logging
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from ..config.method import Partition
from ..engine.sql.dialects import dialect_named
from ..results.decision import Decision
from ..results.handover import Receipt
from ..study.overwriting import refuse_overwriting_project
from ..study.records import private_fits, receipts
from ..study.steps.results import scorecard
from ..study.study import Study
from .contents import FILES, Contents, Format, contents, hashes
from .export import Refused, check_disclosure, refuse_reference
from .folder import MANIFEST, check_replaceable, write_whole

_log = logging.getLogger("synfid")


def check_request(study: Study, partition: Partition, folder: Path) -> None:
    """Raise if the handover can be refused without evaluating: a reference, no search for leaks, or a bad folder."""
    refuse_reference(study, partition, "It is not handed over.")
    if "copying" not in study.config.active_layers:
        raise Refused("disclosure is not checked while the layer `copying` is off. Turn it on under `layers`.")
    refuse_overwriting_project([folder / name for name in FILES], study.project)
    check_replaceable(folder)


def hand_over(study: Study, partition: Partition, folder: Path, dialect: str, form: Format = "parquet") -> Contents:
    """Write the folder, computing whatever the store lacks, and name its hashes in the team's report.

    Args:
        form: With `csv`, the table is also written in the real file's format.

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
    with tempfile.TemporaryDirectory(dir=study.store.subfolder("scratch")) as scratch:
        sent = contents(work, decision, dialect, form, Path(scratch))
        if model := private_fits.private_model(work):  # First, so that no folder exists that the total leaves out.
            private_fits.note_handover(work, model)
        write_whole(folder, sent.files)
    receipt = Receipt(
        **partition._asdict(),
        written=datetime.now(UTC).isoformat(timespec="seconds"),
        verdict=decision.verdict,
        evidence=receipts.evidence_key(work),
        files=sent.manifest.files | hashes({MANIFEST: sent.files[MANIFEST]}),
    )
    receipts.keep(study.store, receipt)
    study.publish()
    return sent


def _check_decision(partition: Partition, decision: Decision) -> None:
    """Raise `Refused` unless the table is clear of real data and fit for at least one rule."""
    if doubts := check_disclosure(partition, decision.disclosure):
        raise Refused("\n".join(doubts))
    if not decision.named("fit"):
        gaps = [f"  {name} is {status}: {decision.gaps[name].text}" for name, status in decision.rules.items()]
        raise Refused("\n".join([f"{partition} is fit for no rule. {decision.text}", *gaps]))
