"""What each asset's last materialization was made from.

With that, an edit which is undone still gets a run in Dagster's history, and a dry run can say why.

A `Task` is one result of a step, with its *ingredients*: a hash of each thing that it depends on.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...store.entries import Store, digest, read_json, write_atomically
from ..step import Task


@dataclass(frozen=True)
class Ledger:
    """A file in `folder` for each asset and partition, with the ingredients of its last materialization."""

    folder: Path
    store: Store

    def _record(self, task: Task) -> Path:
        """The file that notes what the task's asset and partition were last made from."""
        return self.folder / f"{digest([task.asset, task.partition])}.json"

    def mark_materialized(self, task: Task) -> None:
        write_atomically(self._record(task), json.dumps(task.ingredients).encode())

    def forget(self, task: Task) -> None:
        self._record(task).unlink(missing_ok=True)

    def stale(self, tasks: Iterable[Task]) -> list[Task]:
        """Those that need a run: they were last materialized from other ingredients, or the store lacks them."""
        return [
            task
            for task in tasks
            if read_json(self._record(task)) != task.ingredients or not self.store.verified(task.key)
        ]

    def why(self, task: Task) -> str:
        """Why a stale task needs a run, as a clause for the user."""
        before = read_json(self._record(task))
        if not isinstance(before, dict):
            return "it has not been computed yet"
        changed = [name for name in task.ingredients | before if before.get(name) != task.ingredients.get(name)]
        return f"{', '.join(changed)} changed" if changed else "the stored result is missing or damaged"
