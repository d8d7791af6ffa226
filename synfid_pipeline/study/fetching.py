"""Databases' rows in the store, fetched once for all the processes of a run."""

import os
import shutil
import tempfile
import time
from collections.abc import Collection
from dataclasses import dataclass
from json import dumps
from pathlib import Path

from ..errors import InputError
from ..tables.sources.database import Database
from .store import Store, digest, read_json, write_atomically, writing

_KEPT = 2
"""Of a statement's fetches with different rows, so that a run which is under way keeps its own."""
_A_WEEK = 7 * 86400


@dataclass(frozen=True)
class Fetches:
    """Under `fetched/<statement>/`: a folder of rows named by their hash, and a file per run that names its folder."""

    store: Store
    run: str
    place: int = 0
    """Among the config's URLs. Two may differ only in their secrets, which no name here may depend on."""

    def __call__(self, source: Database) -> Path:
        name = digest([source.identity(), self.place])
        home = self.store.subfolder("fetched") / name
        with self.store.lock(name):
            if not isinstance(outcome := read_json(note := home / f"{digest(self.run)}.json"), dict):
                # A failure holds for the run too: a later success would be stored under the key of no content.
                write_atomically(note, dumps(outcome := _fetch(source, home)).encode())
        if "error" in outcome:
            raise InputError(outcome["error"])
        return home / str(outcome["rows"])

    def clean(self, current: Collection[str]) -> tuple[int, int]:
        """Remove all rows but those with these hashes. Returns the number of files, and their bytes."""
        old = [own for own in self.store.folder.glob("fetched/*/*") if own.is_dir() and own.name not in current]
        sizes = [file.stat().st_size for folder in old for file in folder.iterdir()]
        for folder in old:
            shutil.rmtree(folder, ignore_errors=True)
        return len(sizes), sum(sizes)


def _fetch(source: Database, home: Path) -> dict[str, str]:
    with writing(home.parent):
        home.mkdir(exist_ok=True)
        for left in home.glob("partial*"):  # By a run that was killed. The lock shows that none is at work.
            shutil.rmtree(left, ignore_errors=True)
        partial = Path(tempfile.mkdtemp(prefix="partial", dir=home))
        try:
            rows = source.fetch(partial)
            if not (home / rows).exists():
                partial.rename(home / rows)
        except InputError as error:
            return {"error": str(error)}
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        os.utime(home / rows)
        for folder in sorted(filter(Path.is_dir, home.iterdir()), key=lambda own: own.stat().st_mtime_ns)[:-_KEPT]:
            shutil.rmtree(folder, ignore_errors=True)
        for note in home.glob("*.json"):
            if time.time() - note.stat().st_mtime > _A_WEEK:
                note.unlink(missing_ok=True)
    return {"rows": rows}
