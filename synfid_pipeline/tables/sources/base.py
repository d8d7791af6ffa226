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
from .parts import Columns

RAGGED = (
    "Look for a stray separator or quote, or for a second table, or set `separator`, `quote`, `escape` or `header_row`."
)
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
_ONLY_FOR = {"names": "text files and workbooks", "table": "databases", "query": "databases"}


@dataclass(eq=False)
class Source:
    """A kind of source says what it `takes` and how to `read` it. Making one reads nothing."""

    given: Any = field(repr=False)
    shown: str
    """What messages call this table."""
    options: ReadOptions
    time_column: str | None = None
    """Marks the header among title rows."""
    ignore: Sequence[str] = ()
    """Columns that will not be asked for, by the project's names. A database does not fetch them."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    accepts: ClassVar[tuple[str, ...]] = ()
    """Which of `names`, `table` and `query` apply."""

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

    def paths(self) -> list[Path]:
        """The files and folders that hold the table."""
        return [self.given] if isinstance(self.given, Path) else []

    @cached_property
    def content(self) -> Columns:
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
        own, renamed = self.content.names, {}
        for theirs, ours in self.options.rename.items():
            if not (matches := named(theirs, own)):
                raise InputError(f"{self.shown} has no column {theirs!r} to rename. {suggest(theirs, own)}")
            renamed[matches[0]] = ours
        return [renamed.get(name, name) for name in own]

    def warnings(self) -> list[str]:
        """About the file as a whole."""
        content = self.content
        lines = {"title line(s) above the header": content.titles, "closing line(s) at the end": content.closing}
        skipped = " and ".join(f"{count:,} {what}" for what, count in lines.items() if count)
        return [f"{skipped} are not read as rows.", *content.warnings] if skipped else list(content.warnings)

    def find(self, name: str) -> str | None:
        if len(matches := named(name, self.names)) > 1:
            raise InputError(f"{self.shown} has {len(matches)} columns named {name!r}. Rename all but one.")
        return matches[0] if matches else None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is not None:
            return found
        if self.content.headless:  # Its names are a row of data, which must not reach the summary.
            raise InputError(f"{self.shown} has no column {name!r}: it seems to have no header. Set `names`.")
        hint = f" Its lines do not split into the same cells. {RAGGED}" if len(self.names) == 1 else ""
        raise InputError(
            f"{self.shown} has no column {name!r}. {suggest(name, self.names)}{hint}{self.unnamed_hint(name)}"
        )

    def unnamed_hint(self, name: str) -> str:
        """For a table that lacks this column, a sentence on a column with no name that may be it."""
        if not (unnamed := self.content.unnamed):
            return ""
        return (
            f" A column or index with no name is not read. If it is {name!r}, set `rename: {{{unnamed[0]}: {name}}}`."
        )

    def column(self, name: str) -> pa.ChunkedArray:
        return self.column_at(self.names.index(self.require(name)))

    def column_at(self, position: int) -> pa.ChunkedArray:
        with self.reading():
            values = self.content.fetch(position)
        return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])

    def ignored_among(self, headers: Sequence[str]) -> set[str]:
        """Which of the table's own column names `ignore` means."""
        theirs = {ours: theirs for theirs, ours in self.options.rename.items()}
        return {header for name in self.ignore for header in named(theirs.get(name, name), headers)}

    def text_columns(self) -> Iterator[pa.ChunkedArray]:
        """One at a time, as they are asked for, but for the ignored ones."""
        ignored = self.ignored_among(self.content.names)
        for position, header in enumerate(self.content.names):
            if header not in ignored and is_text((values := self.column_at(position)).type):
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
        # The summary repeats this message, and holds no absolute path.
        return re.sub(r"""(['"])(/|[A-Z]:\\).*?\1""", "the file", getattr(error, "strerror", None) or str(error))


@contextmanager
def _interruptible() -> Iterator[None]:
    """After Ctrl-C a driver may raise an error of its own, about the query or the closing of its connection."""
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
    """The columns of this name or else, as spreadsheets retype headers, of this name in another letter case."""
    folded = name.strip().casefold()
    return [own for own in names if own == name] or [own for own in names if own.strip().casefold() == folded]


def missing_package(what: str, package: str) -> ValueError:
    return ValueError(f"{what} needs a package that is not installed. Run: pip install '{package}'")
