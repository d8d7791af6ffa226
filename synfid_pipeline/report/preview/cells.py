"""A few synthetic rows as text, without anything that could be a real person's.

The table may come from any generator, and even one that is clear may reuse a real merchant or end at the real maximum.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Floats, Ints, Longs
from ...engine.calendar import local_time
from ...schema.table import schema_of
from ...tables.events import Events
from ...tables.times import DAY, SECOND
from . import crowds, values

_RARE = "(a rare value)"
_FREE_TEXT = "(text)"
_UNBOUNDED = "(not shown)"
"""Too few real people have a value to say which ones are ordinary."""


@dataclass(frozen=True, eq=False)
class Cells:
    """Turns rows of `synthetic` into text."""

    real_tables: Sequence[Events]
    """The real table, and then any holdout."""
    synthetic: Events
    listed: Collection[str]
    """The columns that rules look up in lists."""

    @property
    def real(self) -> Events:
        return self.real_tables[0]

    @cached_property
    def stand_ins(self) -> list[str]:
        """The identifiers that share a value with a real one. Hiding only those values would show which they are.

        Lists and structs are among them too, as a real value may lie inside a cell that is new as a whole.
        """
        schema = schema_of(self.real)
        identifiers = schema.identifiers
        real_ids = pa.chunked_array(
            [table.column(name).categories.text for table in self.real_tables if table.ids for name in identifiers]
        )
        return [
            name
            for name in identifiers
            if schema.columns[name].leaves
            or pc.any(pc.is_in(real_ids, value_set=self.synthetic.column(name).categories.text)).as_py()
        ]

    def of(self, rows: Longs) -> dict[str, list[str]]:
        """By column, the text of these rows."""
        return {name: self.column(name, rows) for name in schema_of(self.real).columns}

    def column(self, name: str, rows: Longs) -> list[str]:
        """These synthetic rows' cells in one column, as text. Whatever could be someone's own has a placeholder."""
        schema = schema_of(self.real)
        kind = schema.columns[name].kind
        if name == self.real.schema.roles["time"]:
            return self._times(rows)
        if kind in ("number", "time"):
            return self._numbers(name, rows, are_dates=kind == "time")

        column = self.synthetic.column(name).categories
        codes = column.codes[rows]
        cells = column.text.take(pa.array(codes, mask=codes < 0)).to_pylist()
        distinct = list(dict.fromkeys(cell for cell in cells if cell is not None))
        if kind == "category":
            public = values.category_names(schema, name, self.listed)
            names = {cell: public.get(cell, _RARE) for cell in distinct}
        elif kind == "text":
            names = dict.fromkeys(distinct, _FREE_TEXT)
        elif name in self.stand_ins:
            names = {cell: f"#{position}" for position, cell in enumerate(distinct, start=1)}
        else:
            names = {cell: values.text(cell) for cell in distinct}
        return [values.EMPTY if cell is None else names[cell] for cell in cells]

    def clipped(self, name: str, rows: Longs) -> Floats:
        """These rows' numbers, brought within the range that ten real people reach. NaN if there is no such range."""
        low, high = crowds.bounds(self.real.columns[name].values, self._person) or (np.nan, np.nan)
        return np.clip(self.synthetic.columns[name].values[rows], low, high)

    @cached_property
    def _person(self) -> Ints:
        return schema_of(self.real).person_of_rows(self.real)

    def _times(self, rows: Longs) -> list[str]:
        """These rows' times as text: local, and as plain dates if all are at midnight. Without dates, in seconds."""
        if not self.synthetic.schema.dated:
            return [f"{values.number(time / SECOND)} s" for time in self.synthetic.time[rows]]
        local = local_time(self.synthetic)[rows]
        unit = "s" if np.any(local % DAY) else "D"
        stamps = local.astype("datetime64[us]").astype(f"datetime64[{unit}]")
        return [str(stamp).replace("T", " ") for stamp in stamps]

    def _numbers(self, name: str, rows: Longs, *, are_dates: bool) -> list[str]:
        """A number beyond what ten real people reach is only said to be so, as it may be the real extreme."""
        show, below, above = (_date, "before", "after") if are_dates else (values.number, "under", "over")
        cells = []
        for value, clipped in zip(self.synthetic.columns[name].values[rows], self.clipped(name, rows), strict=True):
            if np.isnan(clipped):
                cells.append(values.EMPTY if np.isnan(value) else _UNBOUNDED)
            elif value == clipped:
                cells.append(show(value))
            else:
                cells.append(f"{below if value < clipped else above} {show(clipped)}")
        return cells


def _date(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s").astype("M8[D]"))
