"""How a text file separates and quotes its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from .base import Source, named
from .files import MAX_LINE
from .grid import TOP, Row, time_names

_SEPARATORS = (";", "\t", "|", ",")
"""The comma is last, since it also stands in numbers and in text."""
_UNUSED = "\x1f"
"""A separator that no text holds."""


@dataclass(frozen=True)
class TextDialect:
    """How one file writes its cells."""

    separator: str
    quote: str
    """Empty where no cell is quoted."""
    escape: str
    """What stands before a quote inside a quoted cell."""

    def rows(self, lines: Sequence[str]) -> Iterator[tuple[Row, int]]:
        """Each row that is not blank, with the number of lines up to its end. It is for a file's two ends."""
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE + 2))
        is_doubled = self.escape == self.quote
        reader = csv.reader(
            (f"{line}\n".replace(self.separator, _UNUSED) for line in lines),  # It may be several characters.
            delimiter=_UNUSED,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=None if is_doubled or not self.quote else self.escape,
            skipinitialspace=True,
        )
        for cells in reader:
            row = [cell.replace(_UNUSED, self.separator).strip() for cell in cells]
            if any(row):
                yield row, reader.line_num

    def is_whole(self, line: str) -> bool:
        """Whether every quoted cell of this line ends on it, just before a separator."""
        return self.split(line) is not None

    def split(self, line: str) -> list[str] | None:
        """The cells of one line, without their quotes. None unless it `is_whole`."""
        if not self.quote or self.quote not in line:
            return line.split(self.separator)
        cells, start = [], 0
        while found := self._cell.match(line, start):
            quoted, bare, separator = found.groups()
            cells.append(bare if quoted is None else self._escaped.sub(r"\1", quoted))
            if not separator:
                return cells
            start = found.end()
        return None

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        """Matches a cell and its end. Its groups are the text in quotes, the text without, and any separator."""
        separator, quote, escape = map(re.escape, (self.separator, self.quote, self.escape))
        inside = f"[^{quote}]|{quote}{quote}" if escape == quote else f"[^{quote}{escape}]|{escape}."
        spaces = "" if " " in self.separator else " *"
        quoted, bare = f"{spaces}{quote}((?:{inside})*){quote}{spaces}", f"(?!{spaces}{quote})((?:(?!{separator}).)*)"
        return re.compile(rf"(?s)(?:{quoted}|{bare})({separator}|\Z)")

    @cached_property
    def _escaped(self) -> re.Pattern[str]:
        return re.compile(f"{re.escape(self.escape)}([{re.escape(self.quote + self.escape)}])")

    def with_escape_for(self, lines: Sequence[str]) -> "TextDialect":
        """This dialect, or the one that escapes a quote by a backslash, as Spark does: whichever fits the lines."""
        lines = [line for line in lines if self.quote and f"\\{self.quote}" in line]
        for dialect in (self, replace(self, escape="\\")):
            if all(map(dialect.is_whole, lines)):
                return dialect
        raise ValueError(
            "it has a backslash before a quote, which may or may not escape it. "
            f"Set `escape` to '\\' for Spark's files, or else to {self.quote!r}."
        )


def dialect_of(lines: Sequence[str], source: Source) -> TextDialect:
    """A text file's dialect, from the source's options and its first lines.

    The escape is the usual one until `with_escape_for` has seen the file.
    """
    options = source.options
    quote = '"' if options.quote is None else options.quote
    escape = options.escape or quote
    if options.separator:
        return TextDialect(options.separator.replace("\\t", "\t"), quote, escape)

    def merit(dialect: TextDialect) -> tuple[bool, float, int]:
        """Whether a header names the time, the share of rows that are equally wide, and that width."""
        rows = [row for row, _ in islice(dialect.rows(lines), TOP)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return False, 0, 1
        width, count = widths.most_common(1)[0]
        has_header = any(len(row) > 1 and named(name, unquoted(row)) for row in rows for name in time_names(source))
        return has_header, count / len(rows), width

    dialects = [TextDialect(separator, quote, escape) for separator in _SEPARATORS]
    merits = {dialect: merit(dialect) for dialect in dialects}
    best = max(merits, key=merits.__getitem__)
    has_header, share, _ = merits[best]
    if not has_header and share <= 0.2:  # One column, in which a few cells may have a comma.
        return TextDialect(_UNUSED, quote, escape)
    return best


def unquoted(row: Row) -> Row:
    """The row without single quotes around whole cells."""
    return [cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == "'" else cell for cell in row]
