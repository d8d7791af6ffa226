"""Which real values may be named in what gets shared: the summary, the report and Dagster's metadata."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..tables.events import Events

FEWEST_HOLDERS = 10
"""A value that fewer entities hold could point to one of them."""
_FLAG = re.compile(r"-?\d|true|false|yes|no|[tfyn]|fraud|legit", re.IGNORECASE)
"""These name nobody, however rare they are."""


def labels(events: Events, column: str, values: Sequence[str]) -> list[str]:
    """What to call these values of a column, whatever its role.

    Returns:
        For each, the value itself if many entities hold it, and otherwise its place in `values`, as "#3". In a table
        without ids, rows count as entities.
    """
    positions = events.column(column).categories.positions_in(pa.array(values, pa.large_string()))
    entity = events.ids.codes if events.ids else np.arange(len(events))

    def is_common(position: int) -> bool:
        return bool(np.count_nonzero(np.bincount(entity[positions == position])) >= FEWEST_HOLDERS)

    return [
        printable(value) if _FLAG.fullmatch(value) or is_common(position) else f"#{position + 1}"
        for position, value in enumerate(values)
    ]


def class_labels(events: Events) -> dict[str, str]:
    """What to call each class. A cell that was typed over is a class too."""
    classes = list(events.classes())
    return dict(zip(classes, labels(events, events.schema.roles["label"], classes), strict=True)) if classes else {}


def printable(text: str) -> str:
    r"""With control characters spelt out, as `\x1b`, so that they cannot act on a terminal, a page or a CSV file."""
    return "".join(letter if letter.isprintable() or letter == "\xa0" else ascii(letter)[1:-1] for letter in text)
