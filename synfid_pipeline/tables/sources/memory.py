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
        frame, index = self.with_named_index(), table.index
        # A level of the index that has no name is not read. If its values repeat it may be the entity, so it is noted.
        left_out = [level for level, name in enumerate(self._index_names()) if name is None]
        may_be_ids = [level for level in left_out if not index.get_level_values(level)[:BATCH_ROWS].is_unique]
        unnamed = [_stand_in(index, level) for level in may_be_ids]
        names, decimal = [str(name) for name in frame.columns], self.options.decimal
        return OpenedTable(names, lambda position: from_pandas(frame.iloc[:, position], decimal), unnamed=unnamed)

    def with_named_index(self) -> pd.DataFrame:
        """The DataFrame, with a column for each level of its index that has a name."""
        frame: pd.DataFrame = self.given.copy(deep=False)
        for level, name in reversed(list(enumerate(self._index_names()))):
            if name is not None and name not in self.given.columns:
                frame.insert(0, name, _level_values(self.given.index, level))
        return frame

    def _index_names(self) -> list[Any]:
        """Each level's own name, or else the one by which `rename` asks for it, or else None."""
        index = self.given.index
        return [
            _stand_in(index, level) if name is None and _stand_in(index, level) in self.options.rename else name
            for level, name in enumerate(index.names)
        ]


def _level_values(index: pd.Index, level: int) -> Any:
    """One level of an index. pandas' own way would round long integers to floats, if any row is null."""
    if isinstance(index, pd.MultiIndex) and index.levels[level].dtype.kind in "iu":
        values = index.levels[level]
        nullable = pd.array(values.to_numpy()) if isinstance(values.dtype, np.dtype) else values.array
        return nullable.take(index.codes[level], allow_fill=True)
    return index.get_level_values(level)


def _stand_in(index: pd.Index, level: int) -> str:
    """What pandas calls a level with no name."""
    return "index" if index.nlevels == 1 else f"level_{level}"


def from_pandas(series: pd.Series, decimal: str | None) -> pa.Array | pa.ChunkedArray:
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
