"""Files that a real, local Spark writes, in a session whose zone is not UTC."""

import shutil
from datetime import datetime

import pytest

from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.tables.loading import load_real

pytestmark = pytest.mark.spark
READING = Reading(columns={"entity": "card", "time": "time", "amount": "amount"}, timezone="America/New_York")
ROWS = r"""select * from values
    ('a', timestamp '2024-06-01 07:00:00Z', 1.50, '12"', 'U/S', timestamp '9999-12-31 00:00:00Z'),
    ('b', timestamp '2024-06-01 16:00:00Z', 2.25, 'say "hi", \\ there', '007', null),
    ('c', timestamp '2024-12-01 16:00:00Z', null, 'C:\\dir', null, null)
    as given (card, time, amount, note, region, valid_to)"""
EXPECTED = {
    "card": ["a", "b", "c"],
    "time": [datetime(2024, 6, 1, 7), datetime(2024, 6, 1, 16), datetime(2024, 12, 1, 16)],
    "amount": [1.5, 2.25, None],
    "note": ['12"', 'say "hi", \\ there', "C:\\dir"],
    "region": ["U/S", "007", None],
    "valid_to": [253402214400, None, None],
}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    yield session
    session.stop()


def read(path):
    return load_real(source_of(path, "table", "time"), READING).to_arrow().to_pydict()


@pytest.mark.parametrize(
    ("form", "patterns"), [("parquet", ["", "**/*.parquet", "*"]), ("csv", ["**/*.csv"]), ("json", ["**/*.json"])]
)
def test_a_partitioned_job_with_a_failed_attempt(spark, tmp_path, form, patterns):
    spark.sql(ROWS).write.partitionBy("region").save(str(folder := tmp_path / "out"), form, header=True)
    shutil.copytree(folder / "region=007", folder / "_temporary/0/region=007")
    for pattern in patterns:
        assert read(folder / pattern) == EXPECTED


def test_one_csv_file_with_escaped_quotes(spark, tmp_path):
    spark.sql(ROWS).coalesce(1).write.csv(str(tmp_path / "out"), header=True, compression="gzip")
    assert read(tmp_path / "out/*.csv.gz") == EXPECTED


def test_a_streaming_sink_with_a_file_that_was_never_committed(spark, tmp_path):
    (rows := spark.sql(ROWS)).write.parquet(str(tmp_path / "in"))
    stream = spark.readStream.schema(rows.schema).parquet(str(tmp_path / "in")).writeStream.trigger(availableNow=True)
    stream.start(str(sink := tmp_path / "sink"), "parquet", checkpointLocation=str(tmp_path / "log")).awaitTermination()
    shutil.copy(next(sink.glob("*.parquet")), sink / "part-00000-failed.parquet")
    assert read(sink) == read(sink / "*.parquet") == EXPECTED
