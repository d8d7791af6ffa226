"""Columns that the model sees in another shape than the table has them: nested cells, times of day and offsets."""

import json
from typing import Literal

import numpy as np
import pyarrow as pa

from ...compiled import Floats
from ...schema.cells import Node
from ...tables.columns import Numbers
from ...tables.encoding import distinct
from ...tables.events import OFFSETS, Form
from ...tables.layout import type_of
from ...tables.partial_times import as_text, is_clock
from ...tables.units import DAY, MINUTE, SECOND
from ...tables.values import plain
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
    of_project: float
    """The usual offset of the project's zone, on whose clock all other times are."""
    times: tuple[str, ...]
    """The further columns of times, which move with the row's."""

    def offsets(self, rows: Rows) -> Floats:
        """(rows,), with the commonest in place of a rare one."""
        offsets = rows.columns[OFFSETS].values
        return np.where(np.isin(offsets, self.common), offsets, self.common[0])

    def moved(self, rows: Rows, direction: int) -> tuple[np.ndarray, dict[str, Numbers]]:
        """The time and the further times, moved to each entity's first offset (1) or back from it (-1).

        An entity's rows all move alike, so its gaps stay as they are.
        """
        minutes = direction * (rows.at_first_row(self.offsets(rows)) - self.of_project)
        further = {name: Numbers(rows.columns[name].values + 60 * minutes) for name in self.times}
        return rows.time + minutes.astype(np.int64) * MINUTE, further

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        time, further = self.moved(rows, -1)
        return Rows(time, rows.entity, rows.columns | further | {OFFSETS: Numbers(self.offsets(rows))})


class NarrowType(Rewrite):
    """Numbers of a type that holds fewer than a float does: a small integer, a decimal or a float of 32 bits."""

    kind: Literal["narrow type"] = "narrow type"
    column: str
    type: str
    """As a `Form` has it."""

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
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
