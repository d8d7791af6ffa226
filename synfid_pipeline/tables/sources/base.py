"""What every source is: named Arrow columns, read one at a time and only when asked for."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from ...config.sources import ReadOptions
from ...errors import InputError, suggest

RAGGED = "Look for a stray separator or quote, or set `separator` and `header_row`."
Columns = tuple[list[str], Callable[[int], Any]]


@dataclass(eq=False)
class Source:
    """A kind of source says what it `takes` and how to `read` it. Making one reads nothing."""

    given: Any
    shown: str
    """What messages call this table."""
    options: ReadOptions
    time_column: str | None = None
    """Marks the header among title rows."""
    suffixes: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def takes(cls, given: Any) -> bool:
        return isinstance(given, Path) and re.sub(r"\.(gz|zst)$", "", given.name.lower()).endswith(cls.suffixes)

    def read(self) -> Columns:
        raise NotImplementedError

    def fingerprint(self) -> str:
        """A hash of the content, so that touching a file changes nothing."""
        return content_hash(self.given)

    def describe(self) -> object:
        """All but the content that decides what is read."""
        return type(self).__name__, self.options.model_dump(include=set(ReadOptions.model_fields))

    @cached_property
    def _columns(self) -> Columns:
        with self._reading():
            if isinstance(self.given, Path) and not self.given.exists():
                raise InputError(f"{self.shown} does not exist")
            if isinstance(self.given, Path) and self.given.is_file() and self.given.stat().st_size == 0:
                raise InputError(f"{self.shown} is empty")
            return self.read()

    @property
    def names(self) -> list[str]:
        return self._columns[0]

    def find(self, name: str) -> str | None:
        """The column of this name or else, as spreadsheets retype headers, of this name in another letter case."""
        matches = [own for own in self.names if own == name] or [own for own in self.names if same(own, name)]
        if len(matches) > 1:
            raise InputError(f"{self.shown} has {len(matches)} columns named {name!r}. Rename all but one.")
        return matches[0] if matches else None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            hint = f" Its lines do not split into the same cells. {RAGGED}" if len(self.names) == 1 else ""
            raise InputError(f"{self.shown} has no column {name!r}. {suggest(name, self.names)}{hint}")
        return found

    def column(self, name: str) -> pa.ChunkedArray:
        with self._reading():
            values = self._columns[1](self.names.index(self.require(name)))
        return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except UnicodeError:
            cause = "it is not in the expected encoding. Set `encoding`, such as cp1252 or utf-16."
            raise InputError(f"cannot read {self.shown}: {cause}") from None
        except (OSError, ValueError, pa.ArrowException) as error:
            # The summary repeats this message, and holds no absolute path.
            cause = re.sub(r"'(/|[A-Z]:\\)[^']*'", "the file", getattr(error, "strerror", None) or str(error))
            raise InputError(f"cannot read {self.shown}: {cause}") from None


def same(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


def files_in(path: Path) -> list[Path]:
    """Links to folders are followed, as the Parquet reader follows them."""
    if not path.is_dir():
        return [path]
    found = []
    for own in sorted(path.iterdir()):
        leads_back = own.is_symlink() and any(own.resolve() == above.resolve() for above in own.parents)
        if not own.name.startswith((".", "__pycache__")) and (own.is_file() or (own.is_dir() and not leads_back)):
            found += files_in(own)
    return found


def content_hash(path: Path) -> str:
    """Commands' stored outputs are found by this hash, so a change to it calls every command again."""
    hashes = []
    try:
        for file in files_in(path):
            with file.open("rb") as stream:
                hashes.append((str(file.relative_to(path)), hashlib.file_digest(stream, "sha256").hexdigest()))
    except OSError:
        hashes = [(".", "unreadable")]
    return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()[:32] if path.is_dir() else hashes[0][1]
