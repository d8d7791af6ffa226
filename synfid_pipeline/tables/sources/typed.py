"""Sources whose columns have types."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.json

from .base import Columns, Source


class InMemory(Source):
    @classmethod
    def takes(cls, given: Any) -> bool:
        return isinstance(given, pd.DataFrame) or hasattr(given, "__arrow_c_stream__")

    def read(self) -> Columns:
        if not isinstance(table := self.given, pd.DataFrame):
            return (arrow := pa.table(table)).column_names, arrow.column
        in_index = [name for name in table.index.names if name is not None and name not in table.columns]
        frame = table.reset_index(in_index) if in_index else table
        return [str(name) for name in frame.columns], lambda i: _from_pandas(frame.iloc[:, i])


def _from_pandas(series: pd.Series) -> Any:
    try:
        # Arrow's search for NaN is much slower than NumPy's.
        return pa.array(series, from_pandas=series.dtype != "float64" or series.hasnans)
    except (pa.ArrowException, OverflowError):  # Values of mixed types meet as text.
        return pa.array(series.astype("string"), from_pandas=True)


class Parquet(Source):
    suffixes = (".parquet", ".pq", ".feather", ".arrow")

    @classmethod
    def takes(cls, given: Any) -> bool:
        return super().takes(given) or (isinstance(given, Path) and given.is_dir())

    def read(self) -> Columns:
        form = "feather" if self.given.suffix.lower() in (".feather", ".arrow") else "parquet"
        dataset = pyarrow.dataset.dataset(self.given, format=form, partitioning="hive" if self.given.is_dir() else None)
        # pandas saves the row numbers of a filtered or shuffled frame under such a name.
        names = [name for name in dataset.schema.names if not re.fullmatch(r"__index_level_\d+__", name)]
        return names, lambda i: dataset.to_table(columns=[names[i]]).column(0)


class JsonLines(Source):
    suffixes = (".jsonl", ".ndjson", ".json")

    def read(self) -> Columns:
        return (table := pyarrow.json.read_json(pa.input_stream(self.given))).column_names, table.column
