"""The package that leaves the building: a table, its rules, and the alerts that they must give.

A *partition* is one generator with one seed, and so one table. A `Study` is the loaded project.
"""

import logging
import tempfile
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ..config.method import Partition
from ..results.decision import Decision
from ..results.handover import Receipt
from ..study.records import private_fits, receipts
from ..study.steps.results import scorecard
from ..study.study import Study
from .export import Audience, Refused, export
from .folder import FILES, MANIFEST, check_replaceable, sha256, write_whole

if TYPE_CHECKING:  # It needs SQLGlot, which is slow to import. Every command and run loads this module.
    from .contents import Contents, Format


def hand_over(study: Study, partition: Partition, folder: Path, dialect: str, form: "Format" = "parquet") -> "Contents":
    """Export a table as a receiver's folder.

    Raises:
        Refused: The table is not clear of real data, or is fit for no rule. Nothing is then written.
    """
    return export(study, partition, folder, ReceiversFolder(dialect, form))


@dataclass(frozen=True)
class ReceiversFolder:
    """The `Package` of `synfid handover`."""

    dialect: str
    """The SQL that is written: duckdb, postgres or spark."""
    form: "Format"
    """With `csv`, the table is also written in the real file's format."""
    audience = Audience.OUTSIDE

    def paths(self, partition: Partition, folder: Path) -> list[Path]:
        return [folder / name for name in FILES]

    def check(self, study: Study, partition: Partition, folder: Path) -> None:
        """Raise `InputError` for an unknown dialect, and for a folder that holds files of the user's."""
        from ..engine.sql.dialects import dialect_named

        dialect_named(self.dialect)
        check_replaceable(folder)

    def write(self, study: Study, partition: Partition, folder: Path) -> "Contents":
        """Write the folder, and name its hashes in the team's report. Raises `Refused` if no rule is fit."""
        from .contents import contents

        work = study.on(partition)
        result = scorecard.get(work)
        _refuse_if_fit_for_no_rule(partition, result.decision)
        for problem in result.failed_gates:
            logging.getLogger("synfid").warning(f"The table fails a gate of the config: {problem}")
        with tempfile.TemporaryDirectory(dir=study.store.subfolder("scratch")) as scratch:
            model = private_fits.private_model(work)
            # Two handovers at once must not each state a total of privacy that leaves the other out.
            with study.store.lock("private-handovers") if model else nullcontext():
                sent = contents(work, result.decision, self.dialect, self.form, Path(scratch))
                if model:  # First, so that no folder exists that the total leaves out.
                    private_fits.note_handover(work, model)
            write_whole(folder, sent.files)
        receipt = Receipt(
            **partition._asdict(),
            written=datetime.now(UTC).isoformat(timespec="seconds"),
            verdict=result.decision.verdict,
            evidence=receipts.evidence_key(work),
            files=sent.manifest.files | {MANIFEST: sha256(sent.files[MANIFEST])},
        )
        receipts.keep(study.store, receipt)
        study.publish()
        return sent


def _refuse_if_fit_for_no_rule(partition: Partition, decision: Decision) -> None:
    if not decision.named("fit"):
        gaps = [f"  {name} is {status}: {decision.gaps[name].text}" for name, status in decision.rules.items()]
        raise Refused("\n".join([f"{partition} is fit for no rule. {decision.text}", *gaps]))
