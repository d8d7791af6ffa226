"""The store's record of each folder that was handed over. Unlike a result, it cannot be computed again.

`Work` is the project's settings and cached results, for one partition (a generator and a seed) or for all.
"""

from contextlib import suppress

from pydantic import ValidationError

from ...config.method import Partition
from ...results.handover import Receipt
from ...store.entries import Store, digest, read_json, write_atomically
from ..step import Work
from ..steps.decision import decision

FOLDER = "handovers"


def evidence_key(work: Work) -> str:
    """A hash that changes with anything that the partition's decision depends on."""
    return decision.tasks(work)[0].key


def keep(store: Store, receipt: Receipt) -> None:
    """Store a receipt. The same folder, made again from the same evidence, keeps its first one."""
    path = store.subfolder(FOLDER) / f"{digest([receipt.files, receipt.evidence])}.json"
    if read_json(path) is None:
        write_atomically(path, receipt.model_dump_json(indent=1).encode())


def handed_over(store: Store, work: Work) -> list[tuple[Receipt, bool]]:
    """The receipts, newest first, each with whether it rests on today's evidence.

    Args:
        work: With the partitions that are finished, as `Study.final` gives it.
    """
    receipts = []
    for path in (store.folder / FOLDER).glob("*.json"):
        with suppress(ValidationError):  # A damaged receipt must not keep the report from being written.
            receipts.append(Receipt.model_validate(read_json(path)))

    def is_current(receipt: Receipt) -> bool:
        partition = Partition(receipt.generator, receipt.seed)
        return partition in work.outcomes.finished and evidence_key(work.on(partition)) == receipt.evidence

    receipts.sort(key=lambda receipt: (receipt.written, receipt.files["manifest.json"]), reverse=True)
    return [(receipt, is_current(receipt)) for receipt in receipts]
