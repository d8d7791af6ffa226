"""Databases' rows in the store, fetched once for all the processes of a run."""

import json
import os
import shutil
import time
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError, WriteError
from ..tables.sources.database import Database
from .entries import A_WEEK, Store, digest, read_json, write_atomically, writing

_KEPT = 2
"""Of a statement's fetches with different rows, so that a run which is under way keeps its own."""


@dataclass(frozen=True)
class Fetches:
    """Under `fetched/<statement>/`: folders of rows named by their hash, and a note per batch of runs.

    The note names the batch's folder, or holds the error that its fetch gave.
    """

    store: Store
    batch: str
    """The invocation whose runs share each fetch."""
    place: int = 0
    """Among the config's URLs. Two may differ only in their secrets, which no name here may depend on."""
    errors: dict[str, str] = field(default_factory=dict)
    """Those that this reader has met. They hold for it, or it would store rows under the key of no content."""

    def __call__(self, source: Database) -> Path:
        """The folder with the source's rows, which are fetched if no run of the batch has done so."""
        name = digest([source.identity(), self.place])
        if name not in self.errors:
            try:
                return self._rows(source, name)
            except WriteError:
                raise
            except InputError as error:
                self.errors[name] = str(error)
        raise InputError(self.errors[name])

    @property
    def _note(self) -> str:
        """The name of this batch's note in each statement's folder."""
        return f"{digest(self.batch)}.json"

    def _rows(self, source: Database, name: str) -> Path:
        """The folder of rows that the batch's note names, after a fetch if need be. `name` is the statement's."""
        home = self.store.subfolder("fetched") / name
        with self.store.lock(name):
            outcome = read_json(home / self._note)
            if not isinstance(outcome, dict):
                outcome = _fetch(source, home)
                write_atomically(home / self._note, json.dumps(outcome).encode(), "the store")
        if "error" in outcome:
            raise InputError(outcome["error"])
        return home / str(outcome["rows"])

    def forget_errors(self) -> None:
        """Let a retry fetch what its batch could not. The rows that the batch did fetch stay, so all runs agree."""
        for note in self.store.folder.glob(f"fetched/*/{self._note}"):
            with self.store.lock(note.parent.name):
                if "error" in (read_json(note) or {}):
                    note.unlink()

    def clean(self, current: Collection[str]) -> tuple[int, int]:
        """Remove all rows but those with these hashes. Returns the number of files, and their bytes."""
        old = [
            folder for folder in self.store.folder.glob("fetched/*/*") if folder.is_dir() and folder.name not in current
        ]
        sizes = [file.stat().st_size for folder in old for file in folder.iterdir()]
        for folder in old:
            shutil.rmtree(folder, ignore_errors=True)
        return len(sizes), sum(sizes)


def _fetch(source: Database, home: Path) -> dict[str, str]:
    """Fetch a source's rows into its statement's folder, `home`, and remove old fetches and notes there.

    Returns:
        The batch's note: "rows" with the name of their folder, or "error" with the message.
    """
    with writing("the store"):
        home.mkdir(exist_ok=True)
        for left in home.glob("partial*"):  # By a run that was killed. The lock shows that none is at work.
            shutil.rmtree(left, ignore_errors=True)
        partial = home / f"partial{uuid.uuid4().hex}"
        partial.mkdir()  # Not by tempfile, whose folders are closed to a cluster's other users.
        try:
            rows = source.fetch(partial)
            if not (home / rows).exists():
                partial.rename(home / rows)
        except InputError as error:
            return {"error": str(error)}
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        os.utime(home / rows)
        for folder in sorted(filter(Path.is_dir, home.iterdir()), key=lambda path: path.stat().st_mtime_ns)[:-_KEPT]:
            shutil.rmtree(folder, ignore_errors=True)
        for note in home.glob("*.json"):
            if time.time() - note.stat().st_mtime > A_WEEK:
                note.unlink(missing_ok=True)
    return {"rows": rows}
