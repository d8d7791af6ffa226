"""The folders that Spark and its kin write: which of their files hold the table, and what their paths say."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

_BY_LOG = {
    "_delta_log": "a Delta table. Name that table's own folder",
    ".hoodie": "a Hudi table. Export it first",
    "metadata/*.metadata.json*": "an Iceberg table. Export its current snapshot first, as Parquet",
}
"""What a table's folder holds, if only its log says which files still count."""
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_working(name: str) -> bool:
    """Whether a file or folder is a writer's own: `_temporary`, `_SUCCESS`, or Excel's `~$book.xlsx`."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def hive_values(folders: Iterable[str]) -> dict[str, str | None]:
    """The columns that folders such as `country=US` stand for."""
    pairs = [folder.split("=", 1) for folder in folders if "=" in folder]
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def _folders_above(files: Iterable[Path]) -> set[Path]:
    parents = {file.parent.resolve() for file in files}
    return parents | {above for parent in parents for above in parent.parents}


def refuse_logged(files: Iterable[Path]) -> None:
    """Raise a ValueError if a file lies in a Delta, Hudi or Iceberg table, where only a log says which files count."""
    for folder in _folders_above(files):
        for log, kind in _BY_LOG.items():
            if any(folder.glob(log)):
                raise ValueError(f"its files, deleted rows among them, belong to {folder.name}, {kind}.")


def committed(files: Sequence[Path]) -> list[Path]:
    """The files, but for those of a Spark streaming sink that its log does not list, which failed batches left."""
    for folder in _folders_above(files):
        log = folder / "_spark_metadata"
        if log.is_dir():
            listed = _names_in_log(log)
            files = [
                file for file in files if file.name in listed or file.is_dir() or folder not in _folders_above([file])
            ]
    return list(files)


def _names_in_log(log: Path) -> set[str]:
    """The names of the files that a sink's log lists. Its paths are the writing machine's, but each name is unique."""
    batches = [batch for batch in log.iterdir() if re.fullmatch(r"\d+(\.compact)?", batch.name)]
    entries = "".join(batch.read_text("utf-8", "replace") for batch in batches)
    return {unquote(name) for name in re.findall(r'"path": ?"[^"]*/([^"/]+)"', entries)}
