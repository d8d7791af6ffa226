"""A sheet of a workbook. Its cells keep their types."""

import re
from dataclasses import replace
from datetime import date
from typing import Any

import pyarrow as pa

from ...errors import InputError, suggest
from ..cells import cell_text, from_cells
from .base import Source
from .grid import MOST_CLOSING, TOP, Row, grid_of
from .parts import OpenedTable


class Workbook(Source):
    suffixes = (".xlsx", ".xlsm", ".xls", ".ods")
    accepts = ("names",)

    def read(self) -> OpenedTable:
        """The sheet's columns, without titles, blank rows, repeats of the header and closing lines."""
        skipped = (self.options.header_row or 1) - 1
        sheet = [[_cell(cell) for cell in row] for row in self._rows()]
        titles, rows = _filled(sheet[:skipped]), _filled(sheet[skipped:])
        grid = grid_of(_as_text(rows[:TOP]), self)
        grid = replace(grid, titles=grid.titles + len(titles))
        above, rows = rows[: grid.body], rows[grid.body :]
        closing = grid.closing_lines(_as_text(rows[-MOST_CLOSING:]))
        rows = rows[: len(rows) - closing]
        if above and grid.width != 1 and not grid.headless:
            header = above[-1]
            rows = [row for row in rows if row != header]
        kept, shown, options = list(grid.names.items()), self.shown, self.options

        def fetch(position: int) -> pa.Array:
            at, name = kept[position]
            cells, where = [row[at] for row in rows], f"{shown}, column {name!r}"
            if not options.date_format:
                _refuse_swapped_dates(cells, where)
            return from_cells(cells, options.decimal)

        return OpenedTable(
            list(grid.names.values()),
            fetch,
            titles=grid.titles,
            closing=closing,
            headless=grid.headless,
            unnamed=grid.unnamed(lambda at: from_cells([row[at] for row in rows])),
        )

    def filled_rows(self) -> list[list[Any]]:
        """The rows from `header_row` on that are not wholly blank."""
        return _filled([[_cell(cell) for cell in row] for row in self._rows()[(self.options.header_row or 1) - 1 :]])

    def _rows(self) -> list[list[Any]]:
        """The cells of the sheet that `sheet` names, or else of the only visible one with a table."""
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

        try:
            book = CalamineWorkbook.from_path(self.given)
            name = self.options.sheet
            if name is None:
                visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
                widths = {sheet: book.get_sheet_by_name(sheet).width for sheet in visible}
                # Beside a table, a sheet of one column holds notes.
                filled = [sheet for sheet in visible if widths[sheet] > 1] or list(filter(widths.get, visible))
                if len(filled) != 1:
                    raise InputError(
                        f"{self.shown} has {len(filled)} sheets with data. Set `sheet`. {suggest('', filled)}"
                    )
                name = filled[0]
            if name not in book.sheet_names:
                raise InputError(f"{self.shown} has no sheet {name!r}. {suggest(name, book.sheet_names)}")
            return book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        except CalamineError as error:
            raise InputError(f"cannot read {self.shown} as a workbook: {error}") from None


def _filled(rows: list[list[Any]]) -> list[list[Any]]:
    """The rows that are not wholly blank."""
    return [row for row in rows if any(cell is not None for cell in row)]


def _as_text(rows: list[list[Any]]) -> list[Row]:
    return [[(cell_text(cell) or "").strip() for cell in row] for row in rows]


def _cell(cell: Any) -> Any:
    """A cell with a whole number as an int, and blank text as None. A workbook has one type of number, and no null."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63:
        return int(cell)
    return None if isinstance(cell, str) and not cell.strip() else cell


def _refuse_swapped_dates(cells: list[Any], where: str) -> None:
    """Raise an InputError, which names the column as `where`, if days and months seem to be swapped.

    A spreadsheet that expects the month first turns 03/04 into 4 March, and leaves 13/04 as text.
    """
    dates = {(cell.day, cell.month) for cell in cells if isinstance(cell, date)}
    all_dates_are_early = len(dates) >= 5 and all(day <= 12 for day, _ in dates)  # Fewer could be so by chance.
    # Of a text's first two numbers, as in 13/04/2024, the larger is taken for the day.
    texts = [re.match(r"\s*(\d\d?)[-/.](\d\d?)[-/.]\d", cell) for cell in cells if isinstance(cell, str)]
    days_in_text = [max(map(int, match.groups())) for match in texts if match]
    if all_dates_are_early and days_in_text and min(days_in_text) > 12:
        raise InputError(
            f"{where}: days up to the 12th are dates, and later ones are text, so the spreadsheet has probably "
            "swapped day and month. Import the file again as text or, if the dates are right, set `date_format`."
        )
