"""Tables as CSV files, in which a spreadsheet finds no formula."""

from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .columns import matches
from .nested import cell_as_text
from .values import is_text

_FORMULA = r"^ *[=+\-@\t\r]"
_SIGNED_NUMBER = r"^\s*[+-]\p{Sc}?([\d.,' ]+([eE][+-]?\d+)?|inf)? ?\p{Sc}?$"
"""With or without a currency's sign, as in -$1,200.50."""


def csv_bytes(table: pa.Table, separator: str = ",", encoding: str = "utf-8", numbers: Collection[int] = ()) -> bytes:
    """The table as a CSV file. `numbers` are the positions of the text columns that synfid spelt from numbers."""
    # By position, as two columns can have one name.
    frame = pd.DataFrame({i: _cells(column, are_numbers=i in numbers) for i, column in enumerate(table.columns)})
    names = pa.array(table.column_names, pa.string())
    header = _marked(names, matches(names, _FORMULA)).to_pylist()
    return str(frame.to_csv(index=False, header=header, sep=separator)).encode(encoding, errors="replace")


def _cells(column: pa.ChunkedArray, *, are_numbers: bool) -> pd.Series:
    """A column's cells. Text that a spreadsheet would run is marked, unless it is a signed number."""
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return pd.Series(column, dtype=pd.ArrowDtype(column.type))
    if is_text(column.type):
        text = column.cast(pa.large_string())
    else:
        text = pa.array(map(cell_as_text, column.to_pylist()), pa.large_string())
    if not are_numbers:
        text = _marked(text, matches(text, _FORMULA) & ~matches(text, _SIGNED_NUMBER))
    return pd.Series(text.to_pylist(), dtype=object)


def _marked(text: pa.Array, is_formula: object) -> pa.Array:
    """The texts, with the leading quote by which a spreadsheet knows text wherever `is_formula`."""
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)
