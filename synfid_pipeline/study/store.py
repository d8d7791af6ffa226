"""Results on disk, under the hash of what they were computed from.

An entry is a Parquet or JSON file and a manifest with its checksum. Each is renamed into place, the
manifest last, so a kill or a full disk leaves a whole entry or none.
"""

import hashlib
import json
import logging
import os
import re
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from ..config.project import Project
from ..errors import InputError, WriteError
from .folders import make_private

FORMAT = 1
A_WEEK = 7 * 86400
_ABANDONED_AFTER = 3600
_CONTENTS = (
    "store.json", "batches.json", "entries", "failures", "fetched", "handovers", "locks", "materialized", "runs",
    "scratch", "summaries",
)  # fmt: skip


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


@contextmanager
def writing(place: str) -> Iterator[None]:
    """Turns a full disk and the like into a message that names the place."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error  # Arrow's own text is a riddle.
        raise WriteError(f"cannot write to {place}: {cause}") from None


def write_atomically(path: Path, content: bytes | pa.Buffer, place: str | None = None) -> None:
    """`place` is what an error calls the folder."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    with writing(place or path.parent.name):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def read_json(path: Path) -> Any:
    """None where the file is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


class Manifest(NamedTuple):
    key: str
    suffix: str
    sha256: str
    by: str
    """The invocation that computed it."""
    uses: list[str]
    """The entries that it was computed from."""


class Store:
    def __init__(self, folder: Path, *, for_group: bool = False) -> None:
        """Nothing is created before the first write. A new folder is its owner's alone, unless it is `for_group`."""
        self.folder, self.entries = folder, folder / "entries"
        self._for_group = for_group
        self._prepared = False
        about = read_json(folder / "store.json")
        if isinstance(about, dict) and about.get("format", FORMAT) != FORMAT:
            raise InputError(
                f"the store in {folder} has format {about['format']}, and this synfid reads format {FORMAT}. "
                "Upgrade synfid, or set `store` to another folder."
            )
        self._marked = about == {"format": FORMAT}

    @classmethod
    def of(cls, project: Project) -> Self:
        return cls(project.store, for_group=bool(project.config.cluster))

    def subfolder(self, name: str) -> Path:
        with writing("the store"):
            if not self._prepared:
                make_private(self.folder, for_group=self._for_group, contents=[f"/{name}" for name in _CONTENTS])
                if not self._marked:
                    write_atomically(self.folder / "store.json", json.dumps({"format": FORMAT}).encode())
                self._prepared = True
            (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def sign_in(self, run: str) -> None:
        """Leave proof that a run uses this very folder, and not another machine's copy of it."""
        write_atomically(self.subfolder("runs") / digest(run), b"")

    def signed_in(self, run: str) -> bool:
        return (self.folder / "runs" / digest(run)).exists()

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[Any]:
        """Held across processes and machines, and freed when its holder dies."""
        return FileLock(self.subfolder("locks") / f"{name}.lock", blocking=wait)

    def _manifest(self, key: str) -> Manifest | None:
        try:
            manifest = Manifest(**read_json(self.entries / f"{key}.manifest"))
        except TypeError:
            return None
        return manifest if manifest.key == key and manifest.suffix in (".parquet", ".json") else None

    def verified(self, key: str) -> Manifest | None:
        """The manifest of an entry that is there and undamaged."""
        if not (manifest := self._manifest(key)):
            return None
        try:
            with (self.entries / f"{key}{manifest.suffix}").open("rb") as file:
                return manifest if hashlib.file_digest(file, "sha256").hexdigest() == manifest.sha256 else None
        except OSError:
            return None

    def get(self, key: str) -> Any:
        """An Arrow table or a JSON value; None where the entry is missing or damaged."""
        if not (manifest := self._manifest(key)):
            return None
        try:
            content = (self.entries / f"{key}{manifest.suffix}").read_bytes()
        except OSError:
            return None
        if hashlib.sha256(content).hexdigest() != manifest.sha256:
            return None
        return pq.ParquetFile(pa.BufferReader(content)).read() if manifest.suffix == ".parquet" else json.loads(content)

    def put(self, key: str, value: Any, by: str, uses: Iterable[str]) -> None:
        if isinstance(value, pa.Table):
            coded = [field.name for field in value.schema if pa.types.is_dictionary(field.type)]
            pq.write_table(value, sink := pa.BufferOutputStream(), use_dictionary=coded, write_statistics=False)
            suffix, content = ".parquet", sink.getvalue()
        else:
            suffix, content = ".json", json.dumps(value, allow_nan=False).encode()
        manifest = Manifest(key, suffix, hashlib.sha256(content).hexdigest(), by, sorted(uses))
        write_atomically(self.subfolder("entries") / f"{key}{suffix}", content, "the store")
        write_atomically(self.entries / f"{key}.manifest", json.dumps(manifest._asdict()).encode(), "the store")

    def drop(self, key: str) -> None:
        (self.entries / f"{key}.manifest").unlink(missing_ok=True)

    def clean(
        self, roots: Iterable[str], protected: Collection[Path], also: Callable[[], tuple[int, int]] = lambda: (0, 0)
    ) -> tuple[int, int]:
        """Remove the store's own files that `roots` do not lead to, and call `also`. Returns the files and bytes."""
        # Listed first, so that nothing is lost to a run that starts meanwhile.
        paths = [path for name in ("entries", "failures", "locks") for path in (self.folder / name).glob("*")]
        try:
            for path in (self.folder / "locks").glob("*.lock"):
                with self.lock(path.stem, wait=False):
                    pass
        except Timeout:  # No manifest leads to a run's work until the run has finished it.
            logging.getLogger("synfid").warning("A run is using the store, so nothing was removed. Clean after it.")
            return 0, 0
        kept, waiting = set(), list(roots)
        while waiting:
            if (key := waiting.pop()) not in kept:
                kept.add(key)
                waiting += manifest.uses if (manifest := self._manifest(key)) else []
        sizes = []
        for path in filter(Path.exists, paths):
            own = re.fullmatch(r"\.?([0-9a-f]{32})\.(parquet|json|manifest|lock)(\.\w+\.partial)?", path.name)
            if not own or path.resolve() in protected:
                continue
            about = os.lstat(path)
            if time.time() - about.st_mtime > _ABANDONED_AFTER if own[3] else own[1] not in kept:
                path.unlink(missing_ok=True)
                sizes.append(about.st_size)
        for proof in (self.folder / "runs").glob("[0-9a-f]" * 32):
            if time.time() - proof.stat().st_mtime > A_WEEK:
                proof.unlink(missing_ok=True)
        files, size = also()
        return files + len(sizes), size + sum(sizes)


class Memory:
    """Stands in for the store in a single comparison."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def lock(self, name: str) -> AbstractContextManager[Any]:
        return nullcontext()

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def put(self, key: str, value: Any, by: str, uses: Iterable[str]) -> None:
        self._values[key] = value
