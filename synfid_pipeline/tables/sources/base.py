"""What every source is: named Arrow columns, read whole or in batches, and only when asked for."""

import errno
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa

from ...config.sources import ReadOptions
from ...errors import InputError, WriteError, suggest
from ..values import is_text
from .files import content_hash
from .parts import OpenedTable

RAGGED = (
    "Look for a stray separator or quote, or for a second table, or set `separator`, `quote`, `escape` or `header_row`."
)
"""Advice for a text file whose lines have different numbers of cells."""
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
_ONLY_FOR = {"names": "text files and workbooks", "table": "databases", "query": "databases"}


@dataclass(eq=False)
class Source:
    """A kind of source says what it `takes` and how to `read` it. Making one reads nothing."""

    given: Any = field(repr=False)
    """What holds the table: a path, a URL, a pattern or a table in memory."""
    shown: str
    """What messages call this table."""
    options: ReadOptions
    time_column: str | None = None
    """Marks the header among title rows."""
    ignore: Sequence[str] = ()
    """Columns that will not be asked for, by the project's names. A database does not fetch them."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    """The endings of the files that this kind takes."""
    accepts: ClassVar[tuple[str, ...]] = ()
    """Which of `names`, `table` and `query` apply."""

    @classmethod
    def takes(cls, given: Any) -> bool:
        """Whether this kind of source reads what is given. By default, a file with one of its `suffixes`."""
        return isinstance(given, Path) and re.sub(r"\.(gz|zst)$", "", given.name.lower()).endswith(cls.suffixes)

    def read(self) -> OpenedTable:
        """Open the table. Others use `content`, which calls this once and turns its errors into messages."""
        raise NotImplementedError

    def fingerprint(self) -> str:
        """A hash of the content, so that touching a file changes nothing."""
        return content_hash(self.given)

    def describe(self) -> object:
        """All but the content that decides what is read: the kind of source and its options, to be hashed.

        A statement is left out, since two that give the same rows give the same results. The store keeps what users'
        commands wrote under a hash of this, so changing it, or renaming a source's class, loses those tables.
        """
        options = ReadOptions.model_fields.keys() - {"table", "query"}
        return type(self).__name__, self.options.model_dump(include=options)

    def paths(self) -> list[Path]:
        """The files and folders that hold the table."""
        return [self.given] if isinstance(self.given, Path) else []

    @cached_property
    def content(self) -> OpenedTable:
        """The columns under the table's own names."""
        with self.reading():
            if isinstance(self.given, Path) and not self.given.exists():
                raise InputError(f"{self.shown} does not exist")
            if isinstance(self.given, Path) and self.given.is_file() and self.given.stat().st_size == 0:
                raise InputError(f"{self.shown} is empty")
            for option, kinds in _ONLY_FOR.items():
                if getattr(self.options, option) and option not in self.accepts:
                    raise InputError(f"{self.shown}: `{option}` applies only to {kinds}")
            return self.read()

    @cached_property
    def names(self) -> list[str]:
        """The project's name for each column: its header, or what `rename` makes of that."""
        headers = self.content.names
        renamed = {}
        for theirs, ours in self.options.rename.items():
            matches = named(theirs, headers)
            if not matches:
                raise InputError(f"{self.shown} has no column {theirs!r} to rename. {suggest(theirs, headers)}")
            if len(set(matches)) > 1:
                raise InputError(f"{self.shown} has several columns like {theirs!r}. In `rename`, spell one exactly.")
            renamed[matches[0]] = ours
        return [renamed.get(header, header) for header in headers]

    def warnings(self) -> list[str]:
        """The warnings about the file as a whole, such as of lines that are not read as rows."""
        content = self.content
        lines = {"title line(s) above the header": content.titles, "closing line(s) at the end": content.closing}
        skipped = " and ".join(f"{count:,} {what}" for what, count in lines.items() if count)
        return [f"{skipped} are not read as rows.", *content.warnings] if skipped else list(content.warnings)

    def find(self, name: str) -> str | None:
        """The one of `names` that is this name, perhaps in another letter case; None if there is none."""
        matches = named(name, self.names)
        if len(matches) > 1:
            raise InputError(f"{self.shown} has {len(matches)} columns named {name!r}. Rename all but one.")
        return matches[0] if matches else None

    def require(self, name: str) -> str:
        """As `find`, but a missing column is an InputError that suggests a cure."""
        match = self.find(name)
        if match is not None:
            return match
        if self.content.headless:  # Its names are a row of data, which must not reach the summary.
            raise InputError(f"{self.shown} has no column {name!r}: it seems to have no header. Set `names`.")
        hint = f" Its lines do not split into the same cells. {RAGGED}" if len(self.names) == 1 else ""
        raise InputError(
            f"{self.shown} has no column {name!r}. {suggest(name, self.names)}{hint}{self.unnamed_hint(name)}"
        )

    def unnamed_hint(self, name: str) -> str:
        """For a table that lacks this column, a sentence on a column with no name that may be it."""
        unnamed = self.content.unnamed
        if not unnamed:
            return ""
        return (
            f" A column or index with no name is not read. If it is {name!r}, set `rename: {{{unnamed[0]}: {name}}}`."
        )

    def position(self, name: str) -> int:
        """The position among `names` of a column that must exist, by the project's name for it."""
        return self.names.index(self.require(name))

    def column(self, name: str) -> pa.ChunkedArray:
        """A whole column that must exist, by the project's name for it."""
        return self.column_at(self.position(name))

    def column_at(self, position: int) -> pa.ChunkedArray:
        """The whole column at a position among `names`."""
        with self.reading():
            values = self.content.fetch(position)
        return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])

    def ignored_among(self, headers: Sequence[str]) -> set[str]:
        """Which of the table's own column names `ignore` means."""
        theirs = {ours: theirs for theirs, ours in self.options.rename.items()}
        return {header for name in self.ignore for header in named(theirs.get(name, name), headers)}

    def text_columns(self) -> Iterator[pa.ChunkedArray]:
        """The columns that hold text and are not ignored. Each is read only when its turn comes."""
        ignored = self.ignored_among(self.content.names)
        for position, header in enumerate(self.content.names):
            if header in ignored:
                continue
            values = self.column_at(position)
            if is_text(values.type):
                yield values

    def batches(self, positions: Sequence[int]) -> Iterator[list[pa.ChunkedArray]]:
        """These columns, some rows at a time. A column's type can differ between batches."""
        with self.reading():
            if self.content.batches:
                yield from self.content.batches(positions)
            else:
                yield [self.column_at(position) for position in positions]

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Around all reading, so that a failure is an InputError which names this table."""
        try:
            with _interruptible():
                yield
        except InputError:
            raise
        except UnicodeError:
            cause = "it is not in the expected encoding. Set `encoding`, such as cp1252 or utf-16."
            raise InputError(f"cannot read {self.shown}: {cause}") from None
        except (OSError, ValueError, pa.ArrowException) as error:
            if getattr(error, "errno", None) in _NO_ROOM:
                cause = f"{self.cause(error)}. Make room, or set TMPDIR to another folder."
                raise WriteError(f"cannot write a temporary copy of {self.shown}: {cause}") from None
            raise InputError(f"cannot read {self.shown}: {self.cause(error)}") from None

    @contextmanager
    def converting(self, name: str) -> Iterator[None]:
        """Around work on one column, so that a failure names it."""
        try:
            yield
        except (pa.ArrowException, OverflowError, UnicodeError):  # Their messages can quote a cell.
            raise InputError(
                f"{self.shown}: the column {name!r} has a type or a value that cannot be read. "
                "Convert it to text or numbers, or list it under `ignore`."
            ) from None

    def cause(self, error: Exception) -> str:
        """What a message says of an error in reading. The summary repeats it, so absolute paths are taken out."""
        return re.sub(r"""(['"])(/|[A-Z]:\\).*?\1""", "the file", getattr(error, "strerror", None) or str(error))


@contextmanager
def _interruptible() -> Iterator[None]:
    """Turns an error that Ctrl-C led to back into KeyboardInterrupt. A driver may raise its own for it."""
    try:
        yield
    except Exception as error:
        earlier: list[BaseException] = [error]
        for link in earlier:
            if isinstance(link, KeyboardInterrupt):
                raise link from None
            earlier += [other for other in (link.__cause__, link.__context__) if other and other not in earlier]
        raise


def named(name: str, names: Sequence[str]) -> list[str]:
    """Those of `names` that equal `name` or else, as spreadsheets retype headers, differ only in case and spaces."""
    exact = [other for other in names if other == name]
    folded = name.strip().casefold()
    return exact or [other for other in names if other.strip().casefold() == folded]


def missing_package(what: str, package: str) -> ValueError:
    """The error to raise where reading `what`, such as "a Delta table", needs an optional package."""
    return ValueError(f"{what} needs a package that is not installed. Run: pip install '{package}'")
