"""Functions on text. They work on a column's distinct values, so they take whole columns, once for a table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Flags, Floats
from ...tables.columns import Categories, Column, Numbers, per_row
from ...tables.encoding import distinct
from ...tables.events import Events
from ..nodes import Node, origins


def gives_text(node: Node, events: Events) -> bool:
    entity = events.schema.roles["entity"]
    return any(
        own.op in ("text", "lower", "left")
        or (own.op == "column" and (own.value == entity or isinstance(events.column(own.value), Categories)))
        for own in origins(node)
    )


def constant(text: str, rows: int) -> Categories:
    return Categories(np.zeros(rows, np.int32), pa.array([text], pa.large_string()))


def as_text(column: Column) -> Categories:
    """A number is spelt as it would be as a category: 7.0 is "7"."""
    found = column.categories
    if isinstance(column, Numbers):
        levels = np.asarray(found.levels)
        if np.all((levels % 1 == 0) & (np.abs(levels) < 2**62)):  # Arrow spells whole numbers much faster.
            return Categories(found.codes, pa.array(levels.astype(np.int64)))
    return found


def _respelt(column: Column, change: Callable[[Any], Any]) -> Categories:
    found = as_text(column)
    merged = distinct(change(found.text))
    return Categories(per_row(merged.codes, found.codes, -1), merged.levels)


def lower(column: Column) -> Categories:
    return _respelt(column, pc.utf8_lower)


def left(column: Column, count: int) -> Categories:
    return _respelt(column, lambda text: pc.utf8_slice_codeunits(text, 0, count))


def length(column: Column) -> Floats:
    found = as_text(column)
    return per_row(np.asarray(pc.utf8_length(found.text), np.float64), found.codes, np.nan)


def _search(arrow: Callable[[Any, str], Any], python: Callable[[str, str], bool]) -> Callable[..., Floats]:
    def search(column: Column, part: Column) -> Floats:
        texts, parts = as_text(column), as_text(part)
        if len(parts.levels) == 1:
            found, codes = np.asarray(arrow(texts.text, parts.text[0].as_py()), np.float64), texts.codes
        else:  # Arrow searches for one text at a time.
            pairs = paired(texts, parts)
            first, second = np.divmod(np.asarray(pairs.levels, np.int64), max(1, len(parts.levels)))
            sides = texts.text.take(first).to_pylist(), parts.text.take(second).to_pylist()
            found, codes = np.fromiter(map(python, *sides), np.float64), pairs.codes
        return np.where(parts.nulls(), np.nan, per_row(found, codes, np.nan))

    return search


startswith = _search(pc.starts_with, str.startswith)
endswith = _search(pc.ends_with, str.endswith)
contains = _search(pc.match_substring, str.__contains__)


def paired(one: Categories, other: Categories) -> Categories:
    """Each pair of codes as one number; null where either is."""
    pairs = one.codes.astype(np.int64) * len(other.levels) + other.codes
    return distinct(pa.array(pairs, mask=one.nulls() | other.nulls()))


def select(conditions: Sequence[Flags], columns: Sequence[Column]) -> Column:
    """At each row, the first column whose condition holds, or else the last. Beside text, numbers become text."""
    if not any(isinstance(column, Categories) for column in columns):
        return Numbers(_first(conditions, [column.values for column in columns]))
    found = [as_text(column) for column in columns]
    levels = pc.unique(pa.concat_arrays([own.text for own in found]))
    return Categories(_first(conditions, [own.positions_in(levels) for own in found]), levels)


def _first(conditions: Sequence[Flags], choices: Sequence[Any]) -> Any:
    chosen = choices[-1]
    for condition, choice in zip(conditions[::-1], choices[-2::-1], strict=True):
        chosen = np.where(condition, choice, chosen)
    return chosen
