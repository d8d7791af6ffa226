"""Reads a named list: values in the rule file, a file with one per line, or a table of one column."""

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

_CELLS = (".csv", ".tsv", ".xlsx", ".xlsm")
_TYPED = (".parquet", ".pq", ".feather", ".arrow", ".jsonl", ".ndjson", ".json")


def read_list(name: str, given: Path | list[str], origin: str, headings: Collection[str]) -> Members:
    """`headings` are the words that, on a table's first line, can only be the name of its column."""
    try:
        parts = _read(given, headings) if isinstance(given, Path) else [pa.chunked_array([given], pa.large_string())]
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    # Both as written and as a column spells them, where 7.0 is 7.
    found = [to_categories(part) for part in parts] + [trimmed(part) for part in parts if is_text(part.type)]
    return Members.named(name, pc.unique(pa.concat_arrays([column.compact().text for column in found])))


def _read(path: Path, headings: Collection[str]) -> list[pa.ChunkedArray]:
    kinds = {suffix.lower() for suffix in path.suffixes[-2:]}
    if not path.exists():
        raise InputError(
            f"the file {path.name} does not exist. Values go in brackets, and a path is from the rule file."
        )
    if path.is_file() and (not kinds & {*_CELLS, *_TYPED, ".gz", ".zst"} or not path.stat().st_size):
        return [pa.chunked_array([_lines(path)])]
    table = open_table(path, path.name, ReadOptions())
    if len(table.names) != 1:
        raise InputError(f"{path.name} has {len(table.names)} columns, and a list has one")
    # Many such files have no header, and their first value must not be lost.
    first = [name for name in table.names if kinds - {*_TYPED} and name.strip().casefold() not in headings]
    return [table.column(table.names[0]), pa.chunked_array([first], pa.large_string())]


def _lines(path: Path) -> pa.Array:
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path.name}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path.name} is not readable text. Save it as UTF-8.") from None
    return pc.split_pattern(pa.array([text.replace("\r", "\n")], pa.large_string()), "\n").flatten()
