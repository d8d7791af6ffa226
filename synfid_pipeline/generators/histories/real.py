"""The real table as the model reads it: entity by entity, on the local clock, with each column coded."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from ...compiled import Flags, Floats, Ints, Longs
from ...tables.columns import Categories, Column
from ...tables.events import Events
from ...tables.units import SECOND
from ...tables.zones import to_local
from .pooling import holders, value_changes


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as positions among its distinct values."""

    levels: Ints
    """(rows,), and -1 for a null."""
    numbers: Floats | None = None
    """The distinct values of a number or a time, ascending."""
    text: pa.Array | None = None
    """Those of a category."""

    @classmethod
    def of_numbers(cls, values: Floats) -> Self:
        present = np.isfinite(values)
        numbers, positions = np.unique(values[present], return_inverse=True)
        levels = np.full(len(values), -1, np.int32)
        levels[present] = positions
        return cls(levels, numbers=numbers)

    @property
    def count(self) -> int:
        return len(self.text if self.numbers is None else self.numbers)  # type: ignore[arg-type]

    @property
    def values(self) -> Floats:
        """(rows,), of a number."""
        assert self.numbers is not None
        return np.asarray(np.append(self.numbers, np.nan)[self.levels])

    @cached_property
    def row_counts(self) -> Longs:
        return np.bincount(self.levels[self.levels >= 0], minlength=self.count)


class RealRows:
    """All arrays are per row, with each entity's rows together and in time order."""

    def __init__(self, events: Events) -> None:
        self.events = events
        local = to_local(events.time, events.schema.timezone)
        self._order = np.lexsort((local, events.entity.codes))
        self.time: Longs = local[self._order]
        self.entity: Ints = events.entity.codes[self._order].astype(np.int32)
        self.is_first: Flags = value_changes(self.entity)
        self.starts: Longs = np.append(np.flatnonzero(self.is_first), len(self.time))
        self._coded: dict[str, Coded] = {}

    def __len__(self) -> int:
        return len(self.time)

    def coded(self, name: str) -> Coded:
        """The column `name`, in this order of rows. One of times is in seconds on the local clock."""
        if name not in self._coded:
            self._coded[name] = self._code(name, self.events.columns[name])
        return self._coded[name]

    def _code(self, name: str, column: Column) -> Coded:
        if isinstance(column, Categories):
            return Coded(column.codes[self._order].astype(np.int32), text=column.text)
        values = column.values[self._order]
        if self.events.schema.kinds[name] == "time":
            present = np.isfinite(values)
            instants = np.rint(values[present] * SECOND).astype(np.int64)
            values[present] = to_local(instants, self.events.schema.timezone) / SECOND
        return Coded.of_numbers(values)

    def holders(self, column: Coded) -> Longs:
        """(levels,): how many entities hold each."""
        return holders(column.levels, self.entity, column.count)

    def is_constant(self, column: Coded) -> bool:
        """Whether each entity keeps one value. A null counts as one."""
        return not np.any(value_changes(column.levels) & ~self.is_first)


def at_first_row(values: np.ndarray, starts: Longs) -> np.ndarray:
    """(rows,): the value on the first row of each row's entity. `starts` ends with the number of rows."""
    return np.repeat(values[starts[:-1]], np.diff(starts))
