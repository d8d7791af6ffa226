"""Parquet and Feather files, and Parquet folders."""

import re
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from .base import Source
from .files import files_in, starts_with
from .parts import Columns, joined, of_dataset, uneven

_LOGS = {"_delta_log": "a Delta table. Name that table's own folder", ".hoodie": "a Hudi table. Export it first"}


class Parquet(Source):
    suffixes = (".parquet", ".pq", ".feather", ".arrow")

    @classmethod
    def takes(cls, given: Any) -> bool:
        return super().takes(given) or starts_with(given, b"PAR1\x15") or (isinstance(given, Path) and given.is_dir())

    def read(self) -> Columns:
        if not self.given.is_dir():
            return _columns(ds.dataset(self.given, format=self._form()))
        inside = {file: file.relative_to(self.given) for file in files_in(self.given)}
        if not (files := [file for file, own in inside.items() if not any(p.startswith("_") for p in own.parts)]):
            raise ValueError("the folder holds no Parquet file")
        refuse_logged(files)
        parts = []
        # A dataset gives every file its first file's columns, so each run of like files is one of its own.
        for (schema, keys), alike in groupby(files, lambda file: self._layout(file, inside[file])):
            # As text, since 0742 is not 742. The column's type is inferred later, as for any text.
            folders = pa.schema([(key, pa.string()) for key in keys if key not in schema.names])
            dataset = ds.dataset(
                [str(file) for file in alike],
                pa.unify_schemas([schema, folders]),
                self._form(),
                partitioning=ds.partitioning(folders, flavor="hive"),
                partition_base_dir=str(self.given),
            )
            parts.append(_columns(dataset))
        return joined(parts)._replace(warnings=uneven(parts))

    def _form(self) -> str:
        return "feather" if self.given.suffix.lower() in (".feather", ".arrow") else "parquet"

    def _layout(self, file: Path, relative: Path) -> tuple[pa.Schema, list[str]]:
        try:
            schema = ds.dataset(file, format=self._form()).schema
        except (OSError, pa.ArrowInvalid) as error:
            advice = "A folder is read as Parquet; name other files with a glob, such as folder/*.csv."
            raise ValueError(f"{relative}: {self.cause(error)} {advice}") from None
        return schema, [folder.partition("=")[0] for folder in relative.parts[:-1] if "=" in folder]

    def cause(self, error: Exception) -> str:
        if type(error) is ValueError or getattr(error, "errno", None) or isinstance(error, NotImplementedError):
            return super().cause(error)
        return f"it is damaged, cut short or not {self._form().title()}."  # Arrow's message quotes raw bytes.


def _columns(dataset: ds.Dataset) -> Columns:
    # pandas saves the row numbers of a filtered or shuffled frame under such a name.
    return of_dataset(
        dataset, [name for name in dataset.schema.names if not re.fullmatch(r"__index_level_\d+__", name)]
    )


def refuse_logged(files: Iterable[Path]) -> None:
    """Only its log says which of such a table's files still count."""
    for folder in {above for parent in {file.parent for file in files} for above in (parent.resolve() / "_").parents}:
        for log, kind in _LOGS.items():
            if (folder / log).is_dir():
                raise ValueError(f"its files, deleted rows among them, belong to {folder.name}, {kind}.")
