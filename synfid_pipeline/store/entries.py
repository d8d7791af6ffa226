"""Results on disk, under the hash of what they were computed from.

An entry is a Parquet or JSON file and a manifest with its checksum. Each is renamed into place, the
manifest last, so a kill or a full disk leaves a whole entry or none.
"""

import hashlib
import json
import logging
import os
import re
import shutil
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
"""Seconds after which a partly written file is taken to have lost its writer."""
SHARDS = "shards"
"""Holds a folder for each table that is larger than `memory`, named by the key of the result that reads it."""
_CONTENTS = (
    "store.json", "batches.json", "entries", "failures", "fetched", "fits", "handovers", "locks", "materialized",
    "runs", "scratch", SHARDS, "summaries",
)  # fmt: skip
"""All that the store puts in its folder, for git to ignore."""

_STORE_FILE = re.compile(r"\.?(?P<key>[0-9a-f]{32})\.(parquet|json|manifest|lock)(?P<partial>\.\w+\.partial)?")
"""The name of a file that the store wrote for a key. `clean` removes no other."""


def digest(value: Any) -> str:
    """A hash of a JSON value, in 32 hexadecimal digits. The order of a dict's keys does not matter."""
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
    """Write a file whole or not at all, making its folder if need be. `place` is what an error calls the folder."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    with writing(place or path.parent.name):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def read_json(path: Path) -> Any:
    """A JSON file's content; None where the file is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


class EntryManifest(NamedTuple):
    """What the store notes beside each entry's file."""

    key: str
    suffix: str
    sha256: str
    by: str
    """The invocation that computed it."""
    uses: list[str]
    """The entries that it was computed from."""


class Store:
    """A folder of results by key, with the locks and notes that runs share."""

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
        """A folder inside the store. It is created if need be, and so is the store."""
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
        """Whether the run with this id has called `sign_in` on this folder."""
        return (self.folder / "runs" / digest(run)).exists()

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[Any]:
        """A lock that holds across processes and machines, and is freed when its holder dies.

        Unless it is to `wait`, entering one that is held raises filelock's Timeout.
        """
        return FileLock(self.subfolder("locks") / f"{name}.lock", blocking=wait)

    def _manifest(self, key: str) -> EntryManifest | None:
        """An entry's manifest, without a look at its file; None if it is missing or damaged."""
        try:
            manifest = EntryManifest(**read_json(self.entries / f"{key}.manifest"))
        except TypeError:
            return None
        return manifest if manifest.key == key and manifest.suffix in (".parquet", ".json") else None

    def verified(self, key: str) -> EntryManifest | None:
        """The manifest of an entry that is there and undamaged."""
        manifest = self._manifest(key)
        if not manifest:
            return None
        try:
            with (self.entries / f"{key}{manifest.suffix}").open("rb") as file:
                return manifest if hashlib.file_digest(file, "sha256").hexdigest() == manifest.sha256 else None
        except OSError:
            return None

    def get(self, key: str) -> Any:
        """An Arrow table or a JSON value; None where the entry is missing or damaged."""
        manifest = self._manifest(key)
        if not manifest:
            return None
        try:
            content = (self.entries / f"{key}{manifest.suffix}").read_bytes()
        except OSError:
            return None
        if hashlib.sha256(content).hexdigest() != manifest.sha256:
            return None
        return pq.ParquetFile(pa.BufferReader(content)).read() if manifest.suffix == ".parquet" else json.loads(content)

    def put(self, key: str, value: Any, by: str, uses: Iterable[str]) -> None:
        """Store an Arrow table or a JSON value. `by` is the invocation that computed it, from the keys in `uses`."""
        if isinstance(value, pa.Table):
            coded = [field.name for field in value.schema if pa.types.is_dictionary(field.type)]
            sink = pa.BufferOutputStream()
            pq.write_table(value, sink, use_dictionary=coded, write_statistics=False)
            suffix, content = ".parquet", sink.getvalue()
        else:
            suffix, content = ".json", json.dumps(value, allow_nan=False).encode()
        manifest = EntryManifest(key, suffix, hashlib.sha256(content).hexdigest(), by, sorted(uses))
        write_atomically(self.subfolder("entries") / f"{key}{suffix}", content, "the store")
        write_atomically(self.entries / f"{key}.manifest", json.dumps(manifest._asdict()).encode(), "the store")

    def drop(self, key: str) -> None:
        """Make an entry count as missing."""
        (self.entries / f"{key}.manifest").unlink(missing_ok=True)

    def clean(
        self, roots: Iterable[str], protected: Collection[Path], also: Callable[[], tuple[int, int]] = lambda: (0, 0)
    ) -> tuple[int, int]:
        """Remove the store's files that are no longer needed, unless a run is using it.

        Args:
            roots: The keys to keep, with all that they were computed from.
            protected: Resolved paths to keep in any case, such as the project's inputs.
            also: A further cleaning, which returns what this does.

        Returns:
            The number of files removed, and their bytes.
        """
        # Listed first, so that nothing is lost to a run that starts meanwhile.
        paths = [path for name in ("entries", "failures", "locks") for path in (self.folder / name).glob("*")]
        if self._is_in_use():  # No manifest leads to a run's work until the run has finished it.
            logging.getLogger("synfid").warning("A run is using the store, so nothing was removed. Clean after it.")
            return 0, 0
        needed = self._reachable(roots)
        sizes = []
        for path in filter(Path.exists, paths):
            name = _STORE_FILE.fullmatch(path.name)
            if not name or path.resolve() in protected:
                continue
            status = os.lstat(path)
            is_abandoned = name["partial"] and time.time() - status.st_mtime > _ABANDONED_AFTER
            is_unneeded = not name["partial"] and name["key"] not in needed
            if is_abandoned or is_unneeded:
                path.unlink(missing_ok=True)
                sizes.append(status.st_size)

        any_key = "[0-9a-f]" * 32  # What synfid names its own folders and files here.
        for folder in (self.folder / SHARDS).glob(any_key):
            if folder.name not in needed:
                sizes += [file.stat().st_size for file in folder.rglob("*") if file.is_file()]
                shutil.rmtree(folder)
        for proof in (self.folder / "runs").glob(any_key):  # Each shows that a run used this store.
            if time.time() - proof.stat().st_mtime > A_WEEK:
                proof.unlink(missing_ok=True)
        other_files, other_bytes = also()
        return len(sizes) + other_files, sum(sizes) + other_bytes

    def _is_in_use(self) -> bool:
        """Whether any process holds one of the store's locks."""
        try:
            for path in (self.folder / "locks").glob("*.lock"):
                with self.lock(path.stem, wait=False):
                    pass
        except Timeout:
            return True
        return False

    def _reachable(self, roots: Iterable[str]) -> set[str]:
        """These keys, and those of all the entries that they were computed from."""
        reached, waiting = set(), list(roots)
        while waiting:
            key = waiting.pop()
            if key not in reached:
                reached.add(key)
                manifest = self._manifest(key)
                if manifest:
                    waiting += manifest.uses
        return reached


class MemoryStore:
    """Stands in for the store in a single comparison."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def lock(self, name: str) -> AbstractContextManager[Any]:
        return nullcontext()

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def put(self, key: str, value: Any, by: str, uses: Iterable[str]) -> None:
        self._values[key] = value
