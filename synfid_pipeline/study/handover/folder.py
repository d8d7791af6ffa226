"""Writes a folder whole or not at all."""

import hashlib
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

from ...errors import InputError
from ..store import read_json, writing

MANIFEST = "manifest.json"


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def check_replaceable(folder: Path) -> None:
    """Raise `InputError` unless the folder is new, empty, or only an earlier handover: all in it will be sent."""
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} is the folder that you are in. Name a new one.")
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new folder.")
    manifest = read_json(folder / MANIFEST)
    is_ours = isinstance(manifest, dict) and "synfid" in manifest and isinstance(manifest.get("files"), dict)
    for path in sorted(folder.iterdir()):
        if not is_ours or not path.is_file() or path.name not in (MANIFEST, *manifest["files"]):
            raise InputError(f"{folder} already holds {path.name}, which is no part of a handover. Name a new folder.")
        if path.name != MANIFEST and sha256(path.read_bytes()) != manifest["files"][path.name]:
            raise InputError(f"{path} was edited after the handover, and would be lost. Name a new folder.")


def write_whole(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace the folder with one of these files, by name. They are written beside it, and then take its place."""
    check_replaceable(folder)
    target = folder.resolve()
    staged, earlier = (target.with_name(f".{target.name}.{uuid.uuid4().hex}.{end}") for end in ("partial", "earlier"))
    with writing(str(folder)):
        try:
            staged.mkdir(parents=True)
            for name, content in files.items():
                (staged / name).write_bytes(content)
            if target.exists():
                target.rename(earlier)
            staged.rename(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)
            for leftover in (staged, earlier):
                shutil.rmtree(leftover, ignore_errors=True)
