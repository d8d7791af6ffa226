"""Turns drawn columns back into the real table's."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from ..rows import Rows
from .ages import Age, Span
from .arithmetic import Copy, Count, Multiple, Total
from .base import Rewrite
from .bounded import Bounded
from .flags import OneOf
from .functions import Curve, Lines, Spelling, Steps, WithinBand
from .places import Places
from .spellings import NarrowType, Nested, OwnClocks, PartialTime
from .times import Offset

_OfForms = Nested | PartialTime | OwnClocks | NarrowType
_OfTimes = Age | Span | Offset
_OfArithmetic = Copy | Count | Multiple | Total
_OfFunctions = Curve | Lines | Spelling | Steps | WithinBand
AnyRewrite = Annotated[
    _OfForms | _OfTimes | _OfArithmetic | _OfFunctions | Bounded | OneOf | Places, Field(discriminator="kind")
]
"""The type under which pydantic stores a rewrite, and reads it back as its own class."""


def undone(rows: Rows, rewrites: Sequence[Rewrite], random: np.random.Generator) -> Rows:
    """Drawn rows with the real table's columns, in no set order. The last rewrite is undone first."""
    for rewrite in reversed(rewrites):
        rows = rewrite.undo(rows, random)
    return rows
