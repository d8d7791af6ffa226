"""What each asset's last materialization was made from.

With that, an edit which is undone still gets a run in Dagster's history, and a dry run can say why.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .step import Task
from .store import Store, digest, read_json, write_atomically


@dataclass(frozen=True)
class Ledger:
    folder: Path
    store: Store

    def _record(self, task: Task) -> Path:
        return self.folder / f"{digest([task.asset, task.partition])}.json"

    def mark_materialized(self, task: Task) -> None:
        write_atomically(self._record(task), json.dumps(task.ingredients).encode())

    def forget(self, task: Task) -> None:
        self._record(task).unlink(missing_ok=True)

    def stale(self, tasks: Iterable[Task]) -> list[Task]:
        return [s for s in tasks if read_json(self._record(s)) != s.ingredients or not self.store.verified(s.key)]

    def why(self, task: Task) -> str:
        if not isinstance(before := read_json(self._record(task)), dict):
            return "it has not been computed yet"
        changed = [name for name in task.ingredients | before if before.get(name) != task.ingredients.get(name)]
        return f"{', '.join(changed)} changed" if changed else "the stored result is missing or damaged"
