"""Tables in hand: pandas, and anything that speaks Arrow."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..cells import from_cells
from .base import Source
from .parts import Columns

_PLAIN = [np.dtype(name) for name in ("float64", "M8[s]", "M8[ms]", "M8[us]", "M8[ns]")]


class InMemory(Source):
    @classmethod
    def takes(cls, given: Any) -> bool:
        return isinstance(given, pd.DataFrame) or hasattr(given, "__arrow_c_stream__")

    def read(self) -> Columns:
        if not isinstance(table := self.given, pd.DataFrame):
            arrow = table if isinstance(table, pa.Table) else pa.table(table)
            return Columns(arrow.column_names, arrow.column, metadata=arrow.schema.metadata)
        in_index = [name for name in table.index.names if name is not None and name not in table.columns]
        frame, decimal = table.reset_index(in_index) if in_index else table, self.options.decimal
        return Columns([str(name) for name in frame.columns], lambda i: _from_pandas(frame.iloc[:, i], decimal))


def _from_pandas(series: pd.Series, decimal: str | None) -> Any:
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        return _from_numpy(series.dt.tz_convert(None).to_numpy()).view(pa.array(series.iloc[:0]).type)
    if isinstance(series.dtype, np.dtype) and series.dtype in _PLAIN:
        return _from_numpy(series.to_numpy())
    # Arrow gives all such objects the first one's type, and so drops a time of day or invents a zone.
    if series.dtype != object or pd.api.types.infer_dtype(series) not in ("date", "datetime"):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(series, from_pandas=True)
    return from_cells(series.astype(object).where(series.notna(), None).tolist(), decimal)


def _from_numpy(values: np.ndarray) -> pa.Array:
    """Arrow's own search for NaN and NaT is much slower than NumPy's."""
    nulls, data = np.isnan(values), pa.py_buffer(np.ascontiguousarray(values).view(np.int64))
    present = pa.py_buffer(np.packbits(~nulls, bitorder="little")) if nulls.any() else None
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [present, data])
