"""Reads a named list: values in the rule file, a file with one per line, or a table of one column.

The result, `Members`, is what a rule's `x in name` looks values up in.
"""

import codecs
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ...config.sources import ReadOptions
from ...errors import InputError
from ...tables.sources import open_table
from ...tables.values import is_text, to_categories, trimmed
from ..kernels.equality import Members

_TYPED = {".parquet", ".pq", ".feather", ".arrow", ".jsonl", ".ndjson", ".json"}
"""The formats in which a column's name is apart from its values."""
_TABLES = {".csv", ".tsv", ".xlsx", ".xlsm", ".gz", ".zst", *_TYPED}


def read_list(name: str, given: Path | list[str], origin: str, headings: Collection[str]) -> Members:
    """The members of a named list.

    Args:
        given: Its file, or its values.
        origin: Where it is defined, for messages.
        headings: In lower case, the words that on a table's first line can only be the name of its column.
    """
    try:
        parts = _read_file(given, headings) if isinstance(given, Path) else [_texts(given)]
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    # Both as a column spells them, where 7.0 is 7, and as written.
    spellings = [to_categories(part) for part in parts]
    spellings += [trimmed(part) for part in parts if is_text(part.type)]
    return Members.named(name, pc.unique(pa.concat_arrays([column.compact().text for column in spellings])))


def _texts(values: list[str]) -> pa.ChunkedArray:
    return pa.chunked_array([values], pa.large_string())


def _read_file(path: Path, headings: Collection[str]) -> list[pa.ChunkedArray]:
    """A file's values, in parts that may differ in type. A table's header is a value too, unless among `headings`."""
    if not path.exists():
        raise InputError(
            f"the file {path.name} does not exist. Values go in brackets, and a path is from the rule file."
        )
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if path.is_file() and (not suffixes & _TABLES or not path.stat().st_size):
        return [pa.chunked_array([_lines(path)])]
    table = open_table(path, path.name, ReadOptions())
    if len(table.names) != 1:
        raise InputError(f"{path.name} has {len(table.names)} columns, and a list has one")
    [header] = table.names
    # Many such files have no header, and their first value must not be lost.
    header_is_a_value = bool(suffixes - _TYPED) and header.strip().casefold() not in headings
    return [table.column(header), _texts([header] if header_is_a_value else [])]


def _lines(path: Path) -> pa.Array:
    """The lines of a text file, in UTF-8 or with the mark of UTF-16."""
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path.name}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path.name} is not readable text. Save it as UTF-8.") from None
    return pc.split_pattern(pa.array([text.replace("\r", "\n")], pa.large_string()), "\n").flatten()
