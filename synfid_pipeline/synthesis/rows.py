"""A table as the generator handles it: entity by entity, on the local clock."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..compiled import Flags, Ints, Longs
from ..tables.columns import Column


@dataclass(frozen=True, eq=False)
class Rows:
    """Real or drawn rows. Each entity's are together, and in time order."""

    time: Longs
    """(rows,), in microseconds on the local clock."""
    entity: Ints
    """(rows,), ascending from 0, with none left out."""
    columns: dict[str, Column]
    """A column of times is `Numbers`, in seconds on the local clock."""

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def is_first(self) -> Flags:
        """(rows,): whether it is its entity's first."""
        return value_changes(self.entity)

    @cached_property
    def starts(self) -> Longs:
        """(entities + 1,): each entity's first row, and then the number of rows."""
        return np.append(np.flatnonzero(self.is_first), len(self))

    def at_first_row(self, values: np.ndarray) -> np.ndarray:
        """(rows,): the value on the first row of each row's entity."""
        return values[self.starts[:-1]][self.entity]

    def with_columns(self, columns: Mapping[str, Column]) -> Self:
        """With these columns added, or in place of their namesakes."""
        return replace(self, columns={**self.columns, **columns})

    def without(self, *names: str) -> Self:
        return replace(self, columns={name: column for name, column in self.columns.items() if name not in names})


def value_changes(values: np.ndarray) -> Flags:
    """Whether each value differs from the one before it. The first does."""
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes
