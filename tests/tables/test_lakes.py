"""Folders as Spark and its kin leave them. test_spark.py reads those of a real Spark."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from synfid_pipeline import InputError
from synfid_pipeline.api.arguments import source_of
from tests.tables.test_sources import cells


def write(root, name, number):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    writer = pq.write_table if name.endswith(".parquet") else pyarrow.csv.write_csv
    writer(pa.table({"time": [number], "n": [number]}), root / name)


@pytest.mark.parametrize(
    ("kind", "pattern"), [("parquet", ""), ("parquet", "*"), ("parquet", "**"), ("csv", "**/*.csv")]
)
def test_working_folders_are_skipped_and_hive_columns_kept(tmp_path, kind, pattern):
    root = tmp_path / "_mine"
    folders = ["_k=1/c=007", "_k=2/c=a%2Fb", "_k=3/c=__HIVE_DEFAULT_PARTITION__", "_temporary/0/c=x", ".staging/c=x"]
    for number, folder in enumerate(folders):
        write(root, f"{folder}/part-0.{kind}", number)
    (root / "_SUCCESS").touch()
    (root / "_k=1/c=007/part-1.csv" if kind == "csv" else root / "_k=1/_started").touch()
    source = source_of(root / pattern, "table", "time")
    assert source.column("c").to_pylist() == ["007", "a/b", None]
    assert [key.as_py() for [keys] in source.batches([source.names.index("_k")]) for key in keys] == ["1", "2", "3"]


def test_a_file_that_moves_to_another_partition_changes_the_table(tmp_path):
    write(tmp_path, "year=2024/c=US/a.csv", 1)
    pattern = tmp_path / "year=2024/*/*.csv"
    before = source_of(pattern, "table", None).fingerprint()
    (tmp_path / "year=2024/c=US").rename(tmp_path / "year=2024/c=FR")
    assert source_of(pattern, "table", None).fingerprint() != before
    assert cells(pattern, "year") == ["2024"]


@pytest.mark.parametrize("pattern", ["", "*.parquet"])
def test_a_streaming_sink_is_read_by_its_log(tmp_path, pattern):
    for number in range(3):
        write(tmp_path, f"part-{number}.parquet", number)
    (tmp_path / "_spark_metadata").mkdir()
    for batch, number in [("9.compact", 0), ("10", 2), (".11.tmp", 1)]:
        entry = json.dumps({"path": f"s3a://lake/sink/part-{number}.parquet", "action": "add"})
        (tmp_path / "_spark_metadata" / batch).write_text(f"v1\n{entry}")
    assert cells(tmp_path / pattern, "n") == [0, 2]


@pytest.mark.parametrize("pattern", ["", "data", "**/*.parquet", "metadata/v2.metadata.json"])
def test_an_iceberg_table_is_refused_by_name(tmp_path, pattern):
    write(tmp_path, "data/c=US/0.parquet", 1)
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata/v2.metadata.json").write_text("{}")
    with pytest.raises(InputError, match="an Iceberg table"):
        cells(tmp_path / pattern, "n")


@pytest.mark.parametrize("pattern", ["", "t.parquet"])
@pytest.mark.parametrize("by_arrow", [False, True])
def test_int96_holds_instants_unless_its_writer_notes_otherwise(tmp_path, pattern, by_arrow):
    times = [datetime(2024, 6, 1, 7), datetime(9999, 12, 31)]
    table = pa.table({"time": pa.array(times, pa.timestamp("us"))})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=by_arrow)
    assert cells(tmp_path / pattern, "time") == [time.replace(tzinfo=None if by_arrow else UTC) for time in times]
