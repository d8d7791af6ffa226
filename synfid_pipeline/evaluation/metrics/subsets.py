"""A subset of a table's rows. The decision judges such subsets, and calibration matches their totals."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...compiled import Flags
from ...tables.events import Events
from .sharing import thirds


class Subset(NamedTuple):
    """The rows that have one value in a column, or all rows."""

    column: str | None = None
    value: str | None = None
    third: int | None = None
    """Of an identifier, in place of a value: a third of the rows, by how busy their values are."""

    def rows(self, events: Events) -> Flags:
        """(row,): whether it is in the subset."""
        if self.column is None:
            return np.ones(len(events), bool)
        if self.third is not None:
            return np.asarray(thirds(events.columns[self.column].categories) == self.third)
        return np.asarray(events.columns[self.column].categories.positions_in(pa.array([self.value])) == 0)
