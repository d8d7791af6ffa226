"""Which real values may be named in what gets shared: the summary, the report and Dagster's metadata."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...schema.holders import FEWEST_PEOPLE, holders
from ...schema.table import schema_of
from ...tables.events import Events

_FLAG = re.compile(r"-?\d|true|false|yes|no|[tfyn]|fraud|legit", re.IGNORECASE)
"""These name nobody, however rare they are."""


def labels(events: Events, column: str, values: Sequence[str]) -> list[str]:
    """What to call these values of a column.

    Returns:
        For each, the value itself if it is no identifier and ten people hold it, and otherwise its place in `values`,
        as "#3". In a table without ids, rows count as people.
    """
    if column == events.schema.roles.get("label") and all(map(_FLAG.fullmatch, values)):
        return list(values)  # The usual classes are named without inferring a schema for every table.
    positions = events.column(column).categories.positions_in(pa.array(values, pa.large_string()))
    schema = schema_of(events) if events.ids else None
    person = schema.person_of_rows(events) if schema else np.arange(len(events), dtype=np.int32)
    is_common = holders(positions, person, len(values) + 1) >= FEWEST_PEOPLE
    may_name = not schema or column not in schema.identifiers
    return [
        printable(value) if may_name and (_FLAG.fullmatch(value) or is_common[position]) else f"#{position + 1}"
        for position, value in enumerate(values)
    ]


def class_labels(events: Events) -> dict[str, str]:
    """What to call each class. A cell that was typed over is a class too."""
    classes = list(events.classes())
    return dict(zip(classes, labels(events, events.schema.roles["label"], classes), strict=True)) if classes else {}


def printable(text: str) -> str:
    r"""With control characters spelt out, as `\x1b`, so that they cannot act on a terminal, a page or a CSV file."""
    return "".join(letter if letter.isprintable() or letter == "\xa0" else ascii(letter)[1:-1] for letter in text)
