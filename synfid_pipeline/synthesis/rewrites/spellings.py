"""Columns that the model sees in another shape than the table has them: nested cells, times of day and offsets."""

import json
from collections.abc import Callable
from typing import Literal

import numpy as np
import pyarrow as pa

from ...compiled import Floats, Longs
from ...schema.cells import Node
from ...tables.columns import Numbers
from ...tables.encoding import distinct
from ...tables.events import OFFSETS, Form
from ...tables.layout import type_of
from ...tables.partial_times import as_text, is_clock
from ...tables.units import DAY, MINUTE, SECOND
from ...tables.values import plain
from ...tables.zones import from_local, to_local
from ..rows import Rows
from .base import Rewrite
from .computed import numbers_of, stand_in

SECONDS = "seconds"


class Nested(Rewrite):
    """A column of lists or structs. The model draws its leaves."""

    kind: Literal["nested"] = "nested"
    root: Node
    is_compact: bool
    """Whether its JSON has no spaces."""

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        """The rows with the columns of the leaves put back together, as one column of JSON."""
        encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":") if self.is_compact else None)
        cells = [
            None if cell is None else encoder.encode(cell) for cell in self.root.assembled(rows.columns, len(rows))
        ]
        column = distinct(pa.array(cells, pa.large_string()))
        return rows.without(*self.root.leaves()).with_columns({self.root.name: column})


class PartialTime(Rewrite):
    """Times of day, months, or days in digits. The model draws them as seconds, unless they are the row's own."""

    kind: Literal["partial time"] = "partial time"
    column: str
    pattern: str
    is_own: bool
    """Whether it is a part of the row's time, and so not drawn."""
    is_number: bool
    """Whether synfid reads its digits as a number."""

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        """The rows with the column written in its pattern, from the row's own time or from the drawn seconds."""
        drawn = stand_in(self.column, SECONDS)
        seconds = numbers_of(rows, None if self.is_own else drawn)
        if is_clock(self.pattern) and not self.is_own:
            seconds = seconds.clip(0, DAY // SECOND - 1)
        column = distinct(as_text(seconds, self.pattern).cast(pa.large_string()))
        return rows.without(drawn).with_columns({self.column: Numbers(column.values) if self.is_number else column})


class OwnClocks(Rewrite):
    """Times whose rows have offsets of their own. The model draws the offset, and the time on the entity's own clock.

    So a card in Tokyo pays by day in Tokyo. Undone, the rows keep the column `OFFSETS`, for `Events.offsets`.
    """

    kind: Literal["own clocks"] = "own clocks"
    common: tuple[float, ...]
    """The offsets that may be written, in minutes, the commonest first."""
    timezone: str
    """The project's, on whose clock the rows otherwise are."""
    times: tuple[str, ...]
    """The further columns of times, which move with the row's."""

    def offsets(self, rows: Rows) -> Floats:
        """(rows,), with the commonest in place of a rare one."""
        offsets = rows.columns[OFFSETS].values
        return np.where(np.isin(offsets, self.common), offsets, self.common[0])

    def on_own_clocks(self, rows: Rows) -> tuple[Longs, dict[str, Numbers]]:
        """The time and the further times at each entity's first offset. Its rows all move alike, so its gaps stay."""
        offsets = self._of_entities(rows)
        return self._moved(rows, lambda local: from_local(local, self.timezone).values + offsets)

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        """The rows with their times moved from each entity's own clock to the project's, and with their offsets."""
        offsets = self._of_entities(rows)
        time, further = self._moved(rows, lambda own: to_local(own - offsets, self.timezone))
        return Rows(time, rows.entity, rows.columns | further | {OFFSETS: Numbers(self.offsets(rows))})

    def _of_entities(self, rows: Rows) -> Longs:
        """(rows,): the offset on each entity's first row, in microseconds."""
        return rows.at_first_row(self.offsets(rows)).astype(np.int64) * MINUTE

    def _moved(self, rows: Rows, move: Callable[[Longs], Longs]) -> tuple[Longs, dict[str, Numbers]]:
        """The row's time and the further times, by name, after `move`, which maps microseconds to microseconds."""
        further = {}
        for name in self.times:
            seconds = rows.columns[name].values
            whole = np.nan_to_num(seconds).astype(np.int64) * SECOND
            further[name] = Numbers(seconds + (move(whole) - whole) / SECOND)
        return move(rows.time), further


class NarrowType(Rewrite):
    """Numbers of a type that holds fewer than a float does: a small integer, a decimal or a float of 32 bits."""

    kind: Literal["narrow type"] = "narrow type"
    column: str
    type: str
    """As a `Form` has it."""

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        """The rows with the column's numbers rounded and clipped to what its real type can hold."""
        kind, values = type_of(Form(type=self.type)), rows.columns[self.column].values
        if pa.types.is_integer(kind):
            limits = np.iinfo(kind.to_pandas_dtype())
            values = np.rint(values).clip(limits.min, limits.max)
        elif pa.types.is_decimal(kind):
            largest = 10.0 ** (kind.precision - kind.scale) - 10.0**-kind.scale
            values = values.clip(-largest, largest).round(kind.scale)
        else:
            values = np.asarray(plain(pa.chunked_array([values.astype(kind.to_pandas_dtype())])))
        return rows.with_columns({self.column: Numbers(values)})
