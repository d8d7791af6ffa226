"""A user's folder of Parquet parts. They are made in a hidden folder within it, from which a stopped run resumes."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import InputError
from ...store.entries import writing

MARK = {"made_by": "synfid generate"}
"""In each part's metadata. Only such files are ever replaced."""
_STAGE = ".synfid-partial"


def check_folder(folder: Path) -> None:
    """Raise `InputError` unless the folder is new, empty, or only an earlier table of parts."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new folder.")
    for path in _entries(folder):
        if not _is_part(path):
            raise InputError(f"{folder} already holds {path.name}, which synfid did not generate. Name a new folder.")


def stage_in(folder: Path, key: str) -> Path:
    """Where the table with this key is made. What a stopped run left of another table is removed."""
    with writing(str(folder)):
        for other in (folder / _STAGE).glob("*"):
            if other.name != key:
                shutil.rmtree(other)
    return folder / _STAGE / key


def move_in(folder: Path, parts: Sequence[Path]) -> None:
    """Make the folder hold these finished parts, in place of any earlier ones."""
    check_folder(folder)
    with writing(str(folder)):
        for path in _entries(folder):
            path.unlink()
        for path in parts:
            path.replace(folder / path.name)
        shutil.rmtree(folder / _STAGE)


def _entries(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("*")) if path.name not in (_STAGE, "lost+found")]


def _is_part(path: Path) -> bool:
    """Whether the file is a Parquet part that synfid wrote, by its name and by the `MARK` in its metadata."""
    with suppress(OSError, pa.ArrowException):
        if re.fullmatch(r"part-\d{5,}\.parquet", path.name) and path.is_file():
            metadata = pq.read_schema(path).metadata or {}
            return all(metadata.get(key.encode()) == value.encode() for key, value in MARK.items())
    return False
