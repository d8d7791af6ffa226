"""Several files that a pattern names, as one table."""

import glob
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

from ...config.sources import ReadOptions
from ...errors import InputError
from .base import Source, named
from .delta import Delta
from .files import files_in, starts_with
from .lakes import committed, hive_values, is_working, refuse_logged
from .parts import OpenedTable, joined_files, with_constants


class Pattern(NamedTuple):
    """A glob, such as exports/*.csv."""

    text: str
    folder: Path
    """Where a relative pattern starts. Its own name is no pattern."""
    open: Callable[[Path, str, ReadOptions, str | None, Sequence[str]], Source]
    """Makes the source for one matching file: `open_table`, which this module cannot import."""


class Glob(Source):
    accepts = ("names", "table", "query")

    @classmethod
    def takes(cls, given: Any) -> bool:
        return isinstance(given, Pattern)

    def matches(self) -> dict[Path, dict[str, str | None]]:
        """Each file or folder that holds rows, with the Hive columns in its path."""
        return _holding_rows(self._every_match())

    def _every_match(self) -> dict[Path, dict[str, str | None]]:
        pattern = Path(self.given.text).expanduser()
        asked_for = [part for part in pattern.parts if is_working(part)]
        # Folders before the first wildcard only lead to the table, unless they are its partitions.
        start = next((i for i, part in enumerate(pattern.parts) if re.search(r"[*?[]", part)), 0)
        while start and "=" in pattern.parts[start - 1]:
            start -= 1
        matches = {}
        for name in glob.glob(str(pattern), root_dir=self.given.folder, recursive=True):  # noqa: PTH207 - It may be absolute.
            path, below = self.given.folder / name, Path(name).parts[start:]
            # A writer's own files and folders, such as `_temporary`, count only if the pattern spells them so.
            working = [part for part in below if is_working(part)]
            if all(any(fnmatch(part, asked) for asked in asked_for) for part in working):
                folders = below if path.is_dir() else below[:-1]
                matches[path] = hive_values(folders)
        return matches

    def _refuse_half_matched_folders(self, matches: set[Path]) -> None:
        """A matched folder gives way to the matches inside it. Its other Parquet files would be lost unnoticed."""
        replaced = matches & _folders_of(matches)
        innermost = matches - replaced
        for folder in sorted(replaced):
            for file in files_in(folder):
                is_read = not innermost.isdisjoint([file, *file.parents])
                is_data = not any(map(is_working, file.relative_to(folder).parts))
                if is_data and not is_read and starts_with(file, b"PAR1"):
                    raise InputError(
                        f"{self.shown} matches the folder {folder.name} and some files in it, but not {file.name}. "
                        "Use a pattern that matches either the folder or its files."
                    )

    def paths(self) -> list[Path]:
        return list(self.matches())

    def _open(self, path: Path) -> Source:
        return self.given.open(path, f"{path.name} of {self.shown}", self.options, self.time_column, self.ignore)

    def fingerprint(self) -> str:
        """A hash of the matching files' contents and Hive columns, whatever their names; "unreadable" if any is."""
        hashes = []
        for path, constants in self.matches().items():
            content = self._open(path).fingerprint()
            if content == "unreadable":
                return content
            hashes.append(f"{content}{constants or ''}")
        return hashlib.sha256(json.dumps(sorted(hashes)).encode()).hexdigest() if hashes else "unreadable"

    def read(self) -> OpenedTable:
        """The matching files end to end. A header that differs only in letter case takes its first spelling."""
        every_match = self._every_match()
        matches = _holding_rows(every_match)
        if not matches:
            raise InputError(f"{self.shown} does not exist, and as a pattern it matches no file")
        refuse_logged(path for path in matches if not Delta.takes(path))
        self._refuse_half_matched_folders(set(every_match))
        known: list[str] = []
        parts = []
        for path, constants in matches.items():
            source = self._open(path)
            # Through the file's own source, so that an error names the file.
            part = with_constants(source.content._replace(fetch=source.column_at, batches=source.batches), constants)
            names = [(named(name, known) or [name])[0] for name in part.names]
            known += [name for name in names if name not in known]
            parts.append(part._replace(names=names))
        return joined_files(parts)


def _holding_rows(matches: dict[Path, dict[str, str | None]]) -> dict[Path, dict[str, str | None]]:
    """The matches that are read. A folder that holds other matches is not, as it would give their rows twice."""
    innermost = sorted(matches.keys() - _folders_of(matches))
    return {path: matches[path] for path in committed(innermost) if not _is_idle(path)}


def _folders_of(paths: Iterable[Path]) -> set[Path]:
    """Every folder that holds one of these, at any depth."""
    return {above for path in paths for above in path.parents}


def _is_idle(path: Path) -> bool:
    """Whether this is the empty file that Spark writes for a task with no rows."""
    return path.name.startswith("part-") and path.is_file() and not path.stat().st_size
