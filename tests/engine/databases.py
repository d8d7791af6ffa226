"""Real databases that hold one table, `payments`, and run a query on it. Their sessions are not in UTC."""

import os
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from tests.servers import postgres

SESSION_ZONE = "America/St_Johns"
"""Its offset is no whole number of hours, and its clocks change."""


class DuckDb:
    dialect = "duckdb"

    def __init__(self, connection):
        self.connection = connection

    def run(self, query, rows, table="payments"):
        self.connection.register(table, rows)
        return pa.table(self.connection.sql(query))


class Postgres(DuckDb):
    dialect = "postgres"

    def run(self, query, rows, table="payments"):
        with self.connection.cursor() as cursor:
            cursor.adbc_ingest(table, rows, "replace")
            cursor.execute(query)
            return cursor.fetch_arrow_table()


class Spark(DuckDb):
    dialect = "spark"

    def run(self, query, rows, table="payments"):
        with tempfile.TemporaryDirectory() as folder:
            pq.write_table(rows, file := Path(folder, "rows.parquet"), coerce_timestamps="us")
            self.connection.read.parquet(str(file)).createOrReplaceTempView(f"`{table.replace('`', '``')}`")
            return self.connection.sql(query).toArrow()


@contextmanager
def duckdb_database():
    with closing(duckdb.connect(config={"threads": 1})) as connection:
        connection.execute(f"SET TimeZone = '{SESSION_ZONE}'")
        yield DuckDb(connection)


@contextmanager
def postgres_database():
    from adbc_driver_postgresql import dbapi

    with postgres() as port:
        url = f"postgresql://synfid@127.0.0.1:{port}/postgres?options=-cTimeZone%3D{SESSION_ZONE}%20-cjit%3Doff"
        with closing(dbapi.connect(url, autocommit=True)) as connection:
            yield Postgres(connection)


@contextmanager
def spark_database():
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "spark.master": "local[1]",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": "2g",
            "spark.sql.shuffle.partitions": "2",
            "spark.sql.adaptive.enabled": "false",  # It plans the whole query anew after every step.
            "spark.sql.session.timeZone": SESSION_ZONE,
            "spark.sql.warehouse.dir": folder,
        }
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            session.sparkContext.setLogLevel("ERROR")
            yield Spark(session)


DATABASES = {"duckdb": duckdb_database, "postgres": postgres_database, "spark": spark_database}
