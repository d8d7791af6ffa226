"""Several files that a pattern names, as one table."""

import glob
import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...config.sources import ReadOptions
from ...errors import InputError
from .base import Source, named
from .parquet import Parquet, refuse_logged
from .parts import Columns, joined, uneven


class Pattern(NamedTuple):
    text: str
    folder: Path
    """Where a relative pattern starts. Its own name is no pattern."""
    open: Callable[[Path, str, ReadOptions, str | None, Sequence[str]], Source]


class Glob(Source):
    accepts = ("names", "table", "query")

    @classmethod
    def takes(cls, given: Any) -> bool:
        return isinstance(given, Pattern)

    def paths(self) -> list[Path]:
        text, folder, _ = self.given
        names = glob.glob(str(Path(text).expanduser()), root_dir=folder, recursive=True)  # noqa: PTH207 - It may be absolute.
        # Writers leave markers such as _SUCCESS, and Excel leaves ~$book.xlsx beside an open book.
        found = {folder / name for name in names if not Path(name).name.startswith(("_", "~$"))}
        return sorted(found - {above for path in found for above in path.parents})

    def _matches(self) -> list[Source]:
        options = self.options.model_copy(update={"rename": {}})
        ours = {ours: theirs for theirs, ours in self.options.rename.items()}
        time = ours.get(self.time_column or "", self.time_column)
        ignore = [ours.get(name, name) for name in self.ignore]
        return [self.given.open(path, f"{path.name} of {self.shown}", options, time, ignore) for path in self.paths()]

    def fingerprint(self) -> str:
        hashes = [source.fingerprint() for source in self._matches()]
        if not hashes or "unreadable" in hashes:
            return "unreadable"
        return hashlib.sha256(json.dumps(sorted(hashes)).encode()).hexdigest()

    def read(self) -> Columns:
        if not (sources := self._matches()):
            raise InputError(f"{self.shown} does not exist, and as a pattern it matches no file")
        refuse_logged(source.given for source in sources if isinstance(source, Parquet))
        known: list[str] = []
        parts = []
        for source in sources:
            names = [(named(name, known) or [name])[0] for name in source.names]
            known += [name for name in names if name not in known]
            # Through the file's own source, so that an error names the file.
            parts.append(source.content._replace(names=names, fetch=source.column_at, batches=source.batches))
        warnings = [warning for part in parts for warning in part.warnings]
        return joined(parts)._replace(warnings=list(dict.fromkeys(warnings + uneven(parts))))
