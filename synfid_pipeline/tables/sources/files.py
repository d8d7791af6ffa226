"""Files as bytes and as lines."""

import hashlib
import io
import json
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import pyarrow as pa

MAX_LINE = 2_000_000
LONG_LINE = f"a line is longer than the limit of {MAX_LINE:,} characters. A table has a row on each line."


def files_in(path: Path) -> list[Path]:
    """The files below a folder, sorted, but for hidden ones; or a path that is no folder, alone.

    Links to folders are followed, as the Parquet reader follows them.
    """
    if not path.is_dir():
        return [path]
    files = []
    for child in sorted(path.iterdir()):
        if child.name.startswith((".", "__pycache__")):
            continue
        leads_back = child.is_symlink() and any(child.resolve() == above.resolve() for above in child.parents)
        if child.is_file() or (child.is_dir() and not leads_back):
            files += files_in(child)
    return files


def content_hash(path: Path) -> str:
    """A hash of a file's bytes, or of the names and bytes in a folder. An unreadable file gives "unreadable".

    Commands' stored outputs are looked up by this hash, so a change to it calls every command again.
    """
    hashes = []
    try:
        for file in files_in(path):
            with file.open("rb") as stream:
                hashes.append((str(file.relative_to(path)), hashlib.file_digest(stream, "sha256").hexdigest()))
    except OSError:
        hashes = [(".", "unreadable")]
    return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()[:32] if path.is_dir() else hashes[0][1]


def starts_with(path: object, mark: bytes, offset: int = 0) -> bool:
    """Whether `path` is that of a readable file which has the bytes `mark` at `offset`."""
    with suppress(OSError):
        if isinstance(path, Path) and path.is_file():
            with path.open("rb") as file:
                return file.read(offset + len(mark))[offset:] == mark
    return False


def opened(path: Path, encoding: str | None) -> io.TextIOWrapper:
    """A file as text, unpacked if its name says so. The default `encoding` is UTF-8, with or without a BOM."""
    return io.TextIOWrapper(pa.input_stream(path), encoding or "utf-8-sig")


def blocks(text: io.TextIOWrapper) -> Iterator[str]:
    """Whole lines, a few megabytes at a time, so that an endless line is refused before it fills the memory."""
    while block := text.read(MAX_LINE):
        block += text.readline(MAX_LINE + 1)
        if len(block) - block.rfind("\n", 0, -1) > MAX_LINE + 2:
            raise ValueError(LONG_LINE)
        yield block


class Scratch:
    """A temporary folder that lasts as long as something refers to this."""

    @cached_property
    def folder(self) -> Path:
        """It is made when first asked for."""
        folder = tempfile.mkdtemp(prefix="synfid-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
