"""Writes a handover into its folder, so that a failure or a kill loses nothing and the next attempt tidies up.

The folder itself is never replaced: it keeps its rights, and may be a mount point. The new files are written in a
hidden folder within it and then renamed into place, the manifest last. So a folder that has a manifest is whole.
"""

import fcntl
import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError
from ..store.entries import read_json, write_atomically, writing

MANIFEST = "manifest.json"
TABLE_FILE = "table.parquet"
FILES = (
    TABLE_FILE, "table.csv", "alerts.parquet", "rules.yaml", "rules.sql", "invariants.sql", "load.sql", "README.md",
    MANIFEST,
)  # fmt: skip
"""All that a folder can hold."""
_STAGE = ".synfid-partial"
_JOURNAL = "journal.json"
"""In the stage, the old and the new files' checksums, which tell them from a user's while there is no manifest."""
_OF_THE_FILE_SYSTEM = "lost+found"
"""An empty mount point may hold it."""
Content = bytes | Path
"""A file's bytes or, for a large one, where they are."""


def sha256(content: Content) -> str:
    if isinstance(content, Path):
        with content.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return hashlib.sha256(content).hexdigest()


def check_replaceable(folder: Path) -> None:
    """Raise `InputError` unless the folder is new, empty, or only an earlier handover: all in it will be sent."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new folder.")
    ours = _checksums_of_ours(folder)
    for name, path in _entries(folder).items():
        if name not in ours or not path.is_file():
            raise InputError(f"{folder} already holds {name}, which is no part of a handover. Name a new folder.")
        if sha256(path) not in ours[name]:
            raise InputError(f"{path} was edited after the handover, and would be lost. Name a new folder.")


def write_whole(folder: Path, files: Mapping[str, Content]) -> None:
    """Make the folder hold these files, by name, and no others. One of them is the manifest."""
    check_replaceable(folder)
    is_new, stage = not folder.exists(), folder / _STAGE
    with writing(str(folder)):
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            check_replaceable(folder)  # Another writer may have come first.
            try:
                _stage(folder, files)
            except BaseException:
                _unstage(folder)
                if is_new:
                    with suppress(OSError):
                        folder.rmdir()
                raise
            (folder / MANIFEST).unlink(missing_ok=True)
            for name, path in _entries(folder).items():
                if name not in files:
                    path.unlink()
            for path in filter(_holds_parts, list(folder.iterdir())):
                if not any(path.iterdir()):
                    path.rmdir()
            _make_folders_of_parts(folder, files)
            for name in sorted(files, key=lambda name: name == MANIFEST):
                (stage / name).replace(folder / name)
            shutil.rmtree(stage)


def _make_folders_of_parts(folder: Path, files: Mapping[str, Content]) -> None:
    """Make, within `folder`, the folders that a large table's parts go in."""
    for parent in {(folder / name).parent for name in files} - {folder}:
        parent.mkdir(exist_ok=True)


def _holds_parts(path: Path) -> bool:
    return path.name in ("table.parquet", "alerts.parquet") and path.is_dir() and not path.is_symlink()


def _entries(folder: Path) -> dict[str, Path]:
    """What the folder holds, by name and with a table's parts, but for the stage and what the file system put there."""

    def is_aside(path: Path) -> bool:
        return path.name in (_STAGE, _OF_THE_FILE_SYSTEM) and path.is_dir() and not path.is_symlink()

    present = [path for path in sorted(folder.iterdir()) if not is_aside(path)]
    paths = [entry for path in present for entry in (sorted(path.iterdir()) if _holds_parts(path) else [path])]
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _checksums_of_ours(folder: Path) -> dict[str, list[str]]:
    """For each file that a handover wrote here, whole or cut short, the checksums that it may have."""
    manifest = read_json(folder / MANIFEST)
    if isinstance(manifest, dict) and "synfid" in manifest and isinstance(manifest.get("files"), dict):
        listed = manifest["files"] | {MANIFEST: sha256((folder / MANIFEST).read_bytes())}
        return {name: [checksum] for name, checksum in listed.items()}
    journal = read_json(folder / _STAGE / _JOURNAL)
    return journal if isinstance(journal, dict) else {}


def _stage(folder: Path, files: Mapping[str, Content]) -> None:
    """Write the files and then the journal in the stage. Each file gets the rights of the one that it will replace."""
    _unstage(folder)
    stage = folder / _STAGE
    stage.mkdir(exist_ok=True)
    # The journal has each file's checksums, old and new, so that after a kill either version is known as synfid's.
    checksums = _checksums_of_ours(folder)
    _make_folders_of_parts(stage, files)
    for name, content in files.items():
        if isinstance(content, Path):
            shutil.copyfile(content, stage / name)
        else:
            (stage / name).write_bytes(content)
        _copy_rights(folder / (name if (folder / name).is_file() else MANIFEST), stage / name)
        checksums.setdefault(name, []).append(sha256(content))
    write_atomically(stage / _JOURNAL, json.dumps(checksums).encode(), str(folder))


def _unstage(folder: Path) -> None:
    """Remove the stage. Only a journal stays, for as long as the folder has files and no manifest."""
    stage = folder / _STAGE
    if (folder / MANIFEST).exists() or not _entries(folder):
        shutil.rmtree(stage, ignore_errors=True)
    for path in list(stage.glob("*")):
        if _holds_parts(path):
            shutil.rmtree(path)
        elif path.name != _JOURNAL:
            path.unlink()


def _copy_rights(earlier: Path, file: Path) -> None:
    """Give a file the group and the mode of an earlier one, if there is one and as far as this user may."""
    with suppress(OSError):
        os.chown(file, -1, earlier.stat().st_gid)
    with suppress(OSError):
        file.chmod(stat.S_IMODE(earlier.stat().st_mode))


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """One writer at a time. The lock is on the folder itself, so that no lock file is sent with it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems lock no folders.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
