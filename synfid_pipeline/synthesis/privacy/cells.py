"""Reads a source's columns so that no cell bears on how another is read.

`Verbatim` gives each cell as text. `each_cell` then applies a function of one text, which the declarations choose and
which sees nothing else. A cell that does not fit its declared kind is null, and never an error.
"""

import logging
import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa

from ...compiled import Ints, Longs
from ...tables.columns import Categories, Column, Numbers, per_row
from ...tables.encoding import distinct
from ...tables.reader import columns_behind
from ...tables.sources.verbatim import Verbatim
from ...tables.time_parts import Field, fields_of
from ...tables.times import Written, placed
from ...tables.units import DAY, NO_TIME, SECOND
from ...tables.values import MISSING, WHOLE
from .cell_values import Moment, TimeReader, number_of
from .declared import Declared

T = TypeVar("T")
_MISSING, _WHOLE = re.compile(MISSING), re.compile(WHOLE)
_TRUTHS = {"true": "1", "false": "0"}


def each_cell(source: Verbatim, name: str, read: Callable[[str], T | None]) -> tuple[list[T | None], Ints]:
    """What `read` makes of each distinct text of a column, and each row's position among those, or -1."""
    with source.converting(name):
        cells = distinct(source.column(name))
        texts = cells.levels.to_pylist()
    values = [read(text) if text.strip() else None for text in texts]
    is_unread = [value is None and not _is_missing(text) for text, value in zip(texts, values, strict=True)]
    if any(is_unread):
        logging.getLogger("synfid").warning(
            f"{cells.counts()[is_unread].sum():,} cells of {name!r} do not fit its kind, and count as null. With "
            "`epsilon` nothing is guessed: see to `date_format`, `time_unit` and `decimal`."
        )
    return values, cells.codes


def _is_missing(text: str) -> bool:
    return not text.strip() or bool(_MISSING.match(text.strip()))


def read_column(source: Verbatim, name: str, declared: Declared) -> Column:
    """The column as its declared kind: words, numbers, or times as seconds in UTC."""
    if declared.kinds[name] == "time":
        written = _moments(source, name, TimeReader.of(source.options, declared).further_time)
        times = placed(written._replace(dated=True), declared.method.timezone).values
        return Numbers(np.where(times == NO_TIME, np.nan, times / SECOND))
    if declared.kinds[name] == "number":
        return Numbers(_numbers(source, name, partial(number_of, mark=source.options.decimal or ".")))
    if name == declared.column("person"):
        return read_ids(source, name, declared)
    return _words(source, name, _typed_word if _is_typed(name, declared) else _word)


def read_ids(source: Verbatim, name: str, declared: Declared) -> Categories:
    """A column that says whose a row is. Ids that differ at all are two, unless a declared type makes 7.0 and 7 one."""
    return _words(source, name, _typed_word if _is_typed(name, declared) else str)


def _is_typed(name: str, declared: Declared) -> bool:
    return declared.form(name).type in ("integer", "boolean")


def _word(text: str) -> str:
    """Without spaces around it, and with 7.0 as 7."""
    return _WHOLE.sub(r"\1", text.strip())


def _typed_word(text: str) -> str | None:
    """Under the type `integer` or `boolean`, true is 1 as well, and NA is null."""
    return None if _is_missing(text) else _TRUTHS.get(text.strip().lower(), _word(text))


def _words(source: Verbatim, name: str, read: Callable[[str], str | None]) -> Categories:
    """With sorted levels."""
    words, codes = each_cell(source, name, read)
    merged = distinct(pa.array(words, pa.large_string()))
    return merged.recoded(per_row(merged.codes, codes, -1)).canonical()


def _numbers(source: Verbatim, name: str, read: Callable[[str], float | None]) -> np.ndarray:
    numbers, codes = each_cell(source, name, read)
    return np.asarray(per_row(np.array(numbers, float), codes, np.nan))


def _moments(source: Verbatim, name: str, read: Callable[[str], Moment | None]) -> Written:
    moments, codes = each_cell(source, name, read)
    times = np.array([moment.microseconds if moment else NO_TIME for moment in moments], np.int64)
    is_placed = np.array([bool(moment and moment.is_placed) for moment in moments], bool)
    return Written(per_row(times, codes, NO_TIME), dated=True, zoned=per_row(is_placed, codes, False))


def read_times(source: Verbatim, declared: Declared) -> Longs:
    """(rows,): microseconds in UTC, or `NO_TIME`."""
    names, reader = columns_behind(source, declared.roles["time"]), TimeReader.of(source.options, declared)
    if len(names) == 1:
        written = _moments(source, names[0], reader.time)
    else:
        # Given no cells, it goes by the columns' names and their order.
        fields = fields_of({name: pa.chunked_array([], pa.string()) for name in names}, source.shown)
        written = _joined(source, fields, reader)
    return placed(written._replace(dated=declared.dated), declared.method.timezone).values


def _joined(source: Verbatim, fields: dict[Field, str], reader: TimeReader) -> Written:
    """The sum of a time's parts, each from its own column. It is null where any of them is."""
    parts = {field: _moments(source, name, partial(reader.part, field)) for field, name in fields.items()}
    is_null = np.any([part.values == NO_TIME for part in parts.values()], axis=0)
    counts = {field: np.where(is_null, 0, part.values) for field, part in parts.items()}
    if "year" in counts:
        months = (12 * (counts.pop("year") - 1970) + counts.pop("month") - 1).view("M8[M]")
        days = months.astype("M8[D]") + (counts.pop("day") - 1).view("m8[D]")
        is_null |= days.astype("M8[M]") != months  # Such as 30 February.
        counts["date"] = days.view(np.int64) * DAY
    has_zone = parts["clock"].zoned if "clock" in parts else False
    return Written(np.where(is_null, NO_TIME, sum(counts.values())), dated=True, zoned=has_zone)
