"""What each asset's last materialization was made from.

With that, an edit which is undone still gets a run in Dagster's history, and a dry run can say why.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .steps import Step
from .store import Store, digest, read_json, write_atomically


@dataclass(frozen=True)
class Ledger:
    folder: Path
    store: Store

    def _record(self, step: Step) -> Path:
        return self.folder / f"{digest([step.asset, step.partition])}.json"

    def mark_materialized(self, step: Step) -> None:
        write_atomically(self._record(step), json.dumps(step.ingredients).encode())

    def stale(self, steps: Iterable[Step]) -> list[Step]:
        return [s for s in steps if read_json(self._record(s)) != s.ingredients or not self.store.verified(s.key)]

    def why(self, step: Step) -> str:
        if not isinstance(before := read_json(self._record(step)), dict):
            return "it has not been computed yet"
        changed = [name for name in step.ingredients | before if before.get(name) != step.ingredients.get(name)]
        return f"{', '.join(changed)} changed" if changed else "the stored result is missing or damaged"
