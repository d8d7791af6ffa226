"""Functions on text. They work on a column's distinct values, so they take whole columns, once for a table.

Those values are its *levels*; each row has a code into them, with -1 for null. A condition is 1, 0 or NaN for null.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Flags, Floats
from ...tables.columns import Categories, Column, Numbers, per_row
from ...tables.encoding import distinct
from ...tables.events import Events
from ..nodes import Node, origins


def gives_text(node: Node, events: Events) -> bool:
    """Whether the node's values on this table are categories, and not numbers."""
    entity = events.schema.roles["entity"]
    for origin in origins(node):
        if origin.op in ("text", "lower", "left"):
            return True
        if origin.op == "column" and (origin.value == entity or isinstance(events.column(origin.value), Categories)):
            return True
    return False


def constant(text: str, rows: int) -> Categories:
    """A column with this text in each of so many rows."""
    return Categories(np.zeros(rows, np.int32), pa.array([text], pa.large_string()))


def _as_text(column: Column) -> Categories:
    """The column as categories. A number is spelt as it would be as a category: 7.0 is "7"."""
    categories = column.categories
    if isinstance(column, Numbers):
        levels = np.asarray(categories.levels)
        if np.all((levels % 1 == 0) & (np.abs(levels) < 2**62)):  # Arrow spells whole numbers much faster.
            return Categories(categories.codes, pa.array(levels.astype(np.int64)))
    return categories


def _respelt(column: Column, respell: Callable[[pa.Array], pa.Array]) -> Categories:
    """The column with `respell` applied to its levels. Levels that become equal are merged."""
    texts = _as_text(column)
    new_levels = distinct(respell(texts.text))
    return Categories(per_row(new_levels.codes, texts.codes, -1), new_levels.levels)


def lower(column: Column) -> Categories:
    """Each value in lower case."""
    return _respelt(column, pc.utf8_lower)


def left(column: Column, count: int) -> Categories:
    """The first `count` characters of each value."""
    return _respelt(column, lambda text: pc.utf8_slice_codeunits(text, 0, count))


def length(column: Column) -> Floats:
    """The number of characters in each value."""
    texts = _as_text(column)
    return per_row(np.asarray(pc.utf8_length(texts.text), np.float64), texts.codes, np.nan)


def startswith(column: Column, part: Column) -> Floats:
    """The condition that a row's value starts with its `part`."""
    return _search(column, part, pc.starts_with, str.startswith)


def endswith(column: Column, part: Column) -> Floats:
    """The condition that a row's value ends with its `part`."""
    return _search(column, part, pc.ends_with, str.endswith)


def contains(column: Column, part: Column) -> Floats:
    """The condition that a row's value contains its `part`."""
    return _search(column, part, pc.match_substring, str.__contains__)


def _search(
    column: Column, part: Column, in_arrow: Callable[[pa.Array, str], pa.Array], in_python: Callable[[str, str], bool]
) -> Floats:
    """At each row, 1 or 0 for a test of (value, part), and null where either is. The test is given in two forms."""
    texts, parts = _as_text(column), _as_text(part)
    if len(parts.levels) == 1:
        by_level = np.asarray(in_arrow(texts.text, parts.text[0].as_py()), np.float64)
        codes = texts.codes
    else:  # Arrow searches for one text at a time, so Python tests each distinct pair.
        pairs = paired(texts, parts)
        text_codes, part_codes = np.divmod(np.asarray(pairs.levels, np.int64), max(1, len(parts.levels)))
        outcomes = map(in_python, texts.text.take(text_codes).to_pylist(), parts.text.take(part_codes).to_pylist())
        by_level = np.fromiter(outcomes, np.float64)
        codes = pairs.codes
    return np.where(parts.nulls(), np.nan, per_row(by_level, codes, np.nan))


def paired(one: Categories, other: Categories) -> Categories:
    """Each row's pair of codes as one category, `code * len(other.levels) + other code`; null where either is."""
    pairs = one.codes.astype(np.int64) * len(other.levels) + other.codes
    return distinct(pa.array(pairs, mask=one.nulls() | other.nulls()))


def select(conditions: Sequence[Flags], columns: Sequence[Column]) -> Column:
    """At each row, the first column whose condition holds, or else the last, which has none.

    Beside text, numbers become text.
    """
    if not any(isinstance(column, Categories) for column in columns):
        return Numbers(_select_arrays(conditions, [column.values for column in columns]))
    texts = [_as_text(column) for column in columns]
    levels = pc.unique(pa.concat_arrays([column.text for column in texts]))
    return Categories(_select_arrays(conditions, [column.positions_in(levels) for column in texts]), levels)


def _select_arrays(conditions: Sequence[Flags], choices: Sequence[np.ndarray]) -> np.ndarray:
    """At each row, the first choice whose condition holds, or else the last, which has none."""
    *conditional, chosen = choices
    for condition, choice in zip(reversed(conditions), reversed(conditional), strict=True):
        chosen = np.where(condition, choice, chosen)
    return chosen
