"""Tables in hand: pandas, and anything that speaks Arrow."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..cells import from_cells
from .base import Source
from .parts import BATCH_ROWS, OpenedTable

_PLAIN = [np.dtype(name) for name in ("float64", "M8[s]", "M8[ms]", "M8[us]", "M8[ns]")]


class InMemory(Source):
    @classmethod
    def takes(cls, given: Any) -> bool:
        return isinstance(given, pd.DataFrame) or hasattr(given, "__arrow_c_stream__")

    def read(self) -> OpenedTable:
        """A DataFrame's index counts among the columns where it has a name, or `rename` gives it one."""
        table = self.given
        if not isinstance(table, pd.DataFrame):
            arrow = table if isinstance(table, pa.Table) else pa.table(table)
            return OpenedTable(arrow.column_names, arrow.column, metadata=arrow.schema.metadata)
        frame, unnamed = table, list[str]()
        for level, name in reversed(list(enumerate(table.index.names))):
            stand_in = "index" if table.index.nlevels == 1 else f"level_{level}"  # As pandas calls them.
            if name is None and stand_in in self.options.rename:
                name = stand_in
            if name is not None and name not in table.columns:
                frame = frame.copy(deep=False)
                frame.insert(0, name, table.index.get_level_values(level))
            elif name is None and not table.index.get_level_values(level)[:BATCH_ROWS].is_unique:
                unnamed.insert(0, stand_in)
        names, decimal = [str(name) for name in frame.columns], self.options.decimal
        return OpenedTable(names, lambda position: _from_pandas(frame.iloc[:, position], decimal), unnamed=unnamed)


def _from_pandas(series: pd.Series, decimal: str | None) -> pa.Array | pa.ChunkedArray:
    """A pandas column in Arrow, with NaN and NaT as null. `decimal` is the mark by which its text will be read."""
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        return _from_numpy(series.dt.tz_convert(None).to_numpy()).view(pa.array(series.iloc[:0]).type)
    if isinstance(series.dtype, pd.CategoricalDtype) and isinstance(series.cat.categories, pd.IntervalIndex):
        series = series.cat.rename_categories(str)  # The bands of `pandas.cut`.
    if isinstance(series.dtype, np.dtype) and series.dtype in _PLAIN:
        return _from_numpy(series.to_numpy())
    # Arrow gives all such objects the first one's type, and so drops a time of day or invents a zone.
    if series.dtype != object or pd.api.types.infer_dtype(series) not in ("date", "datetime"):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(series, from_pandas=True)
    return from_cells(series.astype(object).where(series.notna(), None).tolist(), decimal)


def _from_numpy(values: np.ndarray) -> pa.Array:
    """Floats or times of 64 bits in Arrow, with NaN and NaT as null. Arrow's own search for those is much slower."""
    nulls, data = np.isnan(values), pa.py_buffer(np.ascontiguousarray(values).view(np.int64))
    present = pa.py_buffer(np.packbits(~nulls, bitorder="little")) if nulls.any() else None
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, data])
