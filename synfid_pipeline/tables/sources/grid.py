"""Finds the table in a grid of cells, as text files and workbooks are, between its titles and its closing lines."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import pyarrow as pa

from ...config.reading import parts_of
from ...errors import InputError
from .base import Source, named
from .parts import may_be_ids

Row = list[str]
"""Cells without the spaces around them. A blank one is empty."""
Shape = Literal["blank", "date", "number", "text"]

TOP = 100
"""The header lies within so many rows, and those below it show what the data looks like."""
MOST_CLOSING = 50
_MOST_DATED_NOTES = 5
"""A statement has a few lines such as `From,2024-01-01`. More are rows that lack some columns."""
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = rf"\d{{1,4}}[-/. ](\d\d?|{_MONTH})[-/., ]+\d{{1,4}}|{_MONTH} \d\d?,? \d+"
_DATE = re.compile(rf"(?i)([a-z]{{3,9}},? )?({_DAY}|\d\d?:\d\d)([ T,:].*)?")
_NUMBER = re.compile(r"\W*([A-Z]{3} |[A-Z]{1,2}\$ ?)?[\d.,' ]*\d([eE][+-]?\d+)?\W*([A-Z]{2,3})?")
_TOTAL = r"(grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt"
_SUMS_UP = re.compile(rf"(?i)\b({_TOTAL}|balance|saldo|solde|end of|rows|records|count|generated|exported|printed)\b")
"""Words that mark a line as a total, a balance or a note."""


def shape_of(cell: str) -> Shape:
    """What a cell's text looks like. Times of day count as dates, and amounts with a currency as numbers."""
    if not cell:
        return "blank"
    return "date" if _DATE.fullmatch(cell) else "number" if _NUMBER.fullmatch(cell) else "text"


@dataclass(frozen=True)
class CellGrid:
    """Where the table lies among a file's rows of cells, and what its rows look like."""

    header: Row
    """Empty for a file that has none."""
    names: dict[int, str]
    """By position. A column with a blank header is here only if it is asked for."""
    body: int
    """The position of the first row of data, among the rows that are not blank."""
    width: int
    """The number of cells in a row of data."""
    shapes: list[Shape]
    """What each column usually holds."""
    time: int | None
    """The position of the time, or else of the first column of dates."""
    repeated: set[str]
    """The values that several of the first rows hold. Among them, `Total` is a merchant."""
    titles: int
    """How many lines stand above the header."""
    headless: int
    """Where the header looks like a row of data, the number of columns."""

    def looks_like_data(self, row: Row, fewest_cells: int = 3) -> bool:
        """Whether a line that may have fewer or more cells has the rows' kinds of value in their places."""
        # For each filled cell, its shape, such as "date" or "number", and the one that its column usually has.
        pairs = [(shape_of(cell), usual) for cell, usual in zip(row, self.shapes, strict=False) if cell]
        has_value = any(shape != "text" for shape, _ in pairs)
        is_alike = all(shape == usual or usual in ("text", "blank") for shape, usual in pairs)
        has_time = self.time is None or any(row[self.time : self.time + 1])
        is_long = len(pairs) >= min(fewest_cells, self.width)
        return has_value and is_alike and has_time and is_long and not _SUMS_UP.search(" ".join(row))

    def hold_data(self, lines: Sequence[Row]) -> bool:
        """Whether lines that would be skipped, above or below the rows, seem to be rows themselves."""
        short_rows = sum(self.looks_like_data(line, 2) for line in lines)
        return short_rows > _MOST_DATED_NOTES or any(map(self.looks_like_data, lines))

    def is_closing(self, row: Row) -> bool:
        """Whether a line at the end of the file is no row, but a total, a balance or a note."""
        filled = [(cell, column) for column, cell in enumerate(row) if cell]
        is_another_header = len(filled) > 1 and all(cell in self.header for cell, _ in filled)
        if self.width < 2 or is_another_header:
            return False
        if not any(character.isalnum() for cell in row for character in cell):
            return True  # A rule of dashes.
        sums_up = bool(_SUMS_UP.search(" ".join(row)))
        if len(row) < self.width:
            return not self.looks_like_data(row)
        if len(row) > self.width:  # With a value in it, it may be a row with a stray separator.
            return sums_up or all(shape_of(cell) in ("text", "blank") for cell in row)
        first_cell, first_column = filled[0]
        return self._full_line_is_closing(row, first_cell, first_column, sums_up=sums_up)

    def _full_line_is_closing(self, row: Row, label: str, label_column: int, *, sums_up: bool) -> bool:
        """`is_closing` for a line that is as wide as a row of data.

        Args:
            label: Its first filled cell, which is at `label_column`.
            sums_up: It has a word such as `total` or `balance`.
        """
        time_shape = "text" if self.time is None else self.shapes[self.time]
        if self.time is not None and time_shape != "text" and shape_of(row[self.time]) == time_shape:
            # Its time is like the rows'. But a total can add up a numeric time with the rest.
            is_total = re.fullmatch(f"(?i)({_TOTAL}):?", label) and label not in self.repeated
            return time_shape == "number" and bool(is_total)

        lacks_time = time_shape != "text"
        is_misplaced = shape_of(label) == "text" and self.shapes[label_column] in ("date", "number")
        if sums_up and (lacks_time or is_misplaced):
            return True
        # Otherwise it is a note if a word stands where a value belongs, in a line that is about half blank. A word of
        # up to four letters may only mark a null.
        is_sparse = 2 * sum(map(bool, row)) <= self.width + 1
        return is_misplaced and is_sparse and len(label) > 4

    def closing_lines(self, bottom: Sequence[Row]) -> int:
        """How many of these last rows, none of them blank, close the table."""
        closing = list(takewhile(self.is_closing, bottom[::-1][:MOST_CLOSING]))
        return 0 if self.hold_data(closing) else len(closing)

    def unnamed(self, column_at: Callable[[int], pa.ChunkedArray]) -> list[str]:
        """What to call the columns that are left out for their blank header, and may hold ids.

        `column_at` gives the cells of the column at a position.
        """
        return [_stand_in(i) for i in range(self.width) if i not in self.names and may_be_ids(column_at(i))]


def _stand_in(position: int) -> str:
    """The name of a column whose header is blank."""
    return f"column_{position + 1}"


def time_names(source: Source) -> list[str]:
    """What the table itself calls the time, or its parts."""
    theirs = {ours: theirs for theirs, ours in source.options.rename.items()}
    return [theirs.get(name, name) for name in [*parts_of(source.time_column), source.time_column] if name]


def column_names_of(header: Row, source: Source) -> dict[int, str]:
    """By position: the source's `names`, or else the header's. A blank one is here only if it is asked for."""
    if source.options.names:
        return dict(enumerate(source.options.names))
    asked_for = {*source.options.rename, *time_names(source)}
    return {i: name or _stand_in(i) for i, name in enumerate(header) if name or _stand_in(i) in asked_for}


def grid_of(top: list[Row], source: Source) -> CellGrid:
    """Find the header, the columns' names and the look of a row.

    Args:
        top: The file's first rows that are not blank. Where `header_row` is set, they start there.
        source: For its options, and the name of its time.
    """
    if not top:
        raise InputError(f"{source.shown} is empty")
    filled_width = max(column + 1 for row in top for column, cell in enumerate(row) if cell)
    # The positions of the rows in which a cell has the time's name, as the header has.
    naming_time = [position for position, row in enumerate(top) if any(named(name, row) for name in time_names(source))]

    # The header, and the rows of data below it.
    given_names = source.options.names
    if given_names:
        header_at = 0
        has_header = source.options.header_row or top[0][: len(given_names)] == given_names
        header = top[0] if has_header else []
        if not filled_width <= len(given_names) <= len(top[0]):
            raise InputError(f"{source.shown} has {filled_width} columns, and `names` lists {len(given_names)}")
    else:
        header_at = 0 if source.options.header_row else _header_at(top, naming_time)
        header = top[header_at]
    names = column_names_of(header, source)
    body = header_at + 1 if header else header_at
    rows = top[body:]

    # Either the header or the rows may end in a separator that the other lacks.
    header_width = len(header or top[0])
    widths = Counter(len(row) for row in rows if len(row) > max(names) and not any(row[header_width:]))
    width = widths.most_common(1)[0][0] if widths else header_width
    whole = [row for row in rows if len(row) == width]

    # What each column usually holds, judged without the lines that may be totals, and where the time is.
    typical = whole[:1] + [row for row in whole[1:] if not _SUMS_UP.search(" ".join(row))]
    shapes = [_usual_shape([row[column] for row in typical]) for column in range(width)]
    time_positions = []
    for time_name in time_names(source):
        time_positions += [column for column, name in names.items() if named(time_name, [name])]
    time_positions += [column for column, shape in enumerate(shapes) if shape == "date"]

    is_headless = not given_names and not naming_time and _is_data(header, shapes)
    cell_counts = Counter(cell for row in whole for cell in row)
    grid = CellGrid(
        header=header,
        names=names,
        body=body,
        width=width,
        shapes=shapes,
        time=time_positions[0] if time_positions else None,
        repeated={cell for cell, count in cell_counts.items() if count > 1},
        titles=header_at,
        headless=filled_width if is_headless else 0,
    )
    if grid.hold_data(top[:header_at]):
        raise InputError(
            f"{source.shown}: the lines above the header look like rows of data. If it holds several tables, save "
            "each as a file and name them with a glob. If those lines are titles, set `header_row`."
        )
    return grid


def _header_at(top: list[Row], naming_time: list[int]) -> int:
    """The header's position in `top`.

    It is the first of the rows that name the time, whose positions are `naming_time`; or else the fullest row of words
    that has values below it.
    """
    widths = [sum(map(bool, row)) for row in top]  # In cells that are not blank.
    shapes = [set(map(shape_of, row)) for row in top]
    if naming_time:
        # A title such as `Date,2024-03-31` may name the time too, but has a date beside it.
        likely = [line for line in naming_time if widths[line] > 1 and "date" not in shapes[line]]
        return (likely or naming_time)[0]

    has_values = [bool(row_shapes & {"date", "number"}) for row_shapes in shapes]
    next_has_values = [*has_values[1:], False]
    full = [line for line, width in enumerate(widths) if width > max(widths) / 2]
    above_values = [line for line in full if widths[line] > 1 and not has_values[line] and next_has_values[line]]
    return max(above_values, key=lambda line: (len(top[line]), widths[line]), default=full[0])


def _usual_shape(cells: list[str]) -> Shape:
    """The commonest shape, such as "date" or "number", among the cells that are filled."""
    shapes = Counter(shape_of(cell) for cell in cells if cell)
    return shapes.most_common(1)[0][0] if shapes else "blank"


def _is_data(first: Row, shapes: list[Shape]) -> bool:
    """Whether a supposed header is a row of data: it has no text above any column of numbers or dates."""
    above = [cell for cell, shape in zip(first, shapes, strict=False) if cell and shape in ("date", "number")]
    return bool(above) and all(shape_of(cell) != "text" for cell in above)
