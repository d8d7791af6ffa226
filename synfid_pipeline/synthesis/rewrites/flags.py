"""Several flags of which one is set, drawn as a single category."""

from typing import Literal

import numpy as np

from ...tables.columns import Numbers
from ..rows import Rows
from .base import Rewrite
from .computed import positions_among, stand_in

PATTERN = "flags"
"""The stand-in: a row's flags as one text, such as `0100`, with `-` for a null."""
SYMBOLS = "01-"
_VALUES = {"0": 0.0, "1": 1.0, "-": np.nan}


class OneOf(Rewrite):
    kind: Literal["one_of"] = "one_of"
    flags: tuple[str, ...]
    patterns: tuple[str, ...]
    """Those that enough people have, the commonest first. It stands in for any other."""
    still_drawn: str | None
    """The label, if it is one of the flags. It is a function of the pattern, which the model keeps."""

    def undo(self, rows: Rows, random: np.random.Generator) -> Rows:
        """The rows with a column for each flag, read from the pattern that the model drew."""
        name = stand_in(self.flags[0], PATTERN)
        pattern_of_row = positions_among(rows.columns[name], list(self.patterns)).clip(min=0)
        by_pattern = np.array([[_VALUES[symbol] for symbol in pattern] for pattern in self.patterns])
        values = by_pattern[pattern_of_row]  # (rows, flags)
        columns = {flag: Numbers(values[:, position].copy()) for position, flag in enumerate(self.flags)}
        columns.pop(self.still_drawn or "", None)
        return rows.without(name).with_columns(columns)
