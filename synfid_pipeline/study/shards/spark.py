"""Runs the shards' work on the Spark that the environment configures, which also retries what a lost executor had.

Spark reads and shuffles a Parquet table itself. All else goes through the shards' folder, so every executor must see
that, under the same path.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import InputError
from ...tables.sources import Source
from ...tables.sources.files import files_in
from ...tables.sources.lakes import committed, is_working
from ...tables.sources.parquet import Parquet
from .progress import Progress, unfinished
from .splitting import Split

_SECONDS_BETWEEN_LOOKS = 2
_NOT_SHARED = "Spark's executors do not see the shards' folder. Put `store`, or else TMPDIR, on a shared disk."


class Spark:
    def __init__(self) -> None:
        try:
            from pyspark.sql import SparkSession
        except ImportError:
            raise InputError(
                "`executor: spark` needs a package that is not installed. Run: pip install 'synfid[spark]'"
            ) from None
        try:
            self._session = SparkSession.builder.getOrCreate()
        except Exception as error:  # Spark's errors have no common base.
            raise InputError(f"Spark did not start: {str(error).splitlines()[0]} It needs Java.") from None

    def each(self, stage: str, work: Callable[[int], None], outputs: Sequence[Path]) -> None:
        """Call `work`, as a Spark task, with the number of each of the `outputs` that is still missing."""
        waiting = unfinished(outputs)
        if waiting:
            numbers = self._session.sparkContext.parallelize(waiting, len(waiting))
            self._follow(stage, outputs, numbers.map(lambda number: _refusal(work, number)).collect)

    def split(self, source: Source, split: Split) -> None:
        """Split a table into shards. Spark reads Parquet files itself; other sources are first cut up here."""
        headers = [source.content.names[source.position(name)] for name in split.names]
        files = _files_for_spark(source, headers)
        if not files:
            split.cut(source)
            self.each("Reading the table", split.read_from_pieces, split.outputs)
            return

        frame = self._session.read.parquet(*(file.absolute().as_uri() for file in files))
        # Quoted and then renamed, since Spark would read a dot in a name as a path into a struct.
        frame = frame.select(*(f"`{header.replace('`', '``')}`" for header in headers))
        frame = frame.toDF(*(f"column{position}" for position in range(len(headers))))
        self._shuffle_into_shards(frame, split)

    def _shuffle_into_shards(self, frame: Any, split: Split) -> None:
        """Have Spark group a DataFrame's rows by shard, and read each group. Its columns are `split.names` in order."""

        def with_shards(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                shard = split.shard_of_rows(pa.table(batch).rename_columns(split.names))
                yield batch.append_column("shard", pa.array(shard, pa.int64()))

        def read(key, rows):  # type: ignore[no-untyped-def]  # Spark chooses its protocol by the annotations.
            columns = dict(zip(split.names, rows.drop_columns("shard").columns, strict=True))
            refusal = _refusal(lambda number: split.read_shard(number, columns), key[0].as_py())
            return pa.table({"refusal": [refusal]})

        keyed = frame.mapInArrow(with_shards, f"{frame.schema.toDDL()}, shard long")
        # A fixed number of tasks, as Spark would else merge small ones, and run them one after another.
        shards = keyed.repartition(split.count, "shard").groupBy("shard").applyInArrow(read, "refusal string")
        self._follow("Reading the table", split.outputs, lambda: [row.refusal for row in shards.collect()], every=False)

        # Spark has no group for a shard without rows. Any other that is missing was written to a disk of its own.
        with_rows = {row.shard for row in keyed.select("shard").distinct().collect()} if split.waiting() else set()
        for number in split.waiting():
            if number in with_rows:
                raise InputError(_NOT_SHARED)
            split.read_shard(number, {})

    def _follow(self, stage: str, outputs: Sequence[Path], job: Callable[[], list[str]], *, every: bool = True) -> None:
        """Run a job that gives each task's `_refusal`, and log its progress. With `every`, it writes all outputs."""
        progress = Progress(stage, len(outputs), len(outputs) - len(unfinished(outputs)))
        pool = ThreadPoolExecutor(1)
        running = pool.submit(job)
        pool.shutdown(wait=False)
        while not running.done():
            wait([running], _SECONDS_BETWEEN_LOOKS)
            progress.reached(len(outputs) - len(unfinished(outputs)))
        try:
            refusals = running.result()
        except Exception as error:  # Its text may quote rows, so it stays in Spark's log.
            raise InputError(
                f"a Spark job failed, and Spark's log says why. Each executor needs this version of synfid, and must "
                f"see the table and the shards' folder. ({stage}: {type(error).__name__})"
            ) from error
        for refusal in filter(None, refusals):
            raise InputError(refusal)
        if every and unfinished(outputs):
            raise InputError(_NOT_SHARED)


def _refusal(work: Callable[[int], None], number: int) -> str:
    """Do a shard's work. Bad input gives its message, as Spark would try again and then bury it in a trace."""
    try:
        work(number)
    except InputError as error:
        return str(error)
    return ""


def _files_for_spark(source: Source, headers: list[str]) -> list[Path]:
    """A Parquet table's files, if Spark reads these columns of them as synfid does. Else none."""
    if type(source) is not Parquet or source.given.suffix.lower() in (".feather", ".arrow"):
        return []
    folder = source.given if source.given.is_dir() else source.given.parent

    def is_writers_own(file: Path) -> bool:
        return any(is_working(part) for part in file.relative_to(folder).parts)

    files = committed([file for file in files_in(source.given) if not is_writers_own(file)])
    if not files or any(re.search(r"[^\w./=-]", str(file.absolute()), re.ASCII) for file in files):
        return []  # Spark takes some characters as patterns.

    schema = pq.read_schema(files[0])
    if len({name.lower() for name in schema.names}) < len(schema.names):
        return []  # Spark cannot tell names apart by their case.
    if not all(header in schema.names and _is_plain(schema.field(header).type) for header in headers):
        return []
    is_uniform = all(pq.read_schema(file).equals(schema) for file in files[1:])
    return files if is_uniform else []


def _is_plain(kind: Any) -> bool:
    """Whether values of this Arrow type come back from Spark as they are."""
    types = pa.types
    if types.is_dictionary(kind):
        return _is_plain(kind.value_type)
    if types.is_timestamp(kind):
        return bool(kind.unit != "ns")
    is_number = types.is_signed_integer(kind) or kind in (pa.float32(), pa.float64()) or types.is_decimal128(kind)
    return bool(is_number or kind in (pa.string(), pa.large_string(), pa.bool_(), pa.date32()))
