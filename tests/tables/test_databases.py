"""What needs no server. test_postgres.py and test_mysql.py use real ones."""

import errno
import sqlite3
from contextlib import closing

import duckdb
import pyarrow as pa
import pyarrow.feather
import pytest

from synfid_pipeline import InputError, alert_table
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.tables.sources import database
from synfid_pipeline.tables.sources.queries import one_select
from synfid_pipeline.tables.sources.urls import Url
from tests.tables import kinds
from tests.tables.test_reading import FRAME

COLUMNS = {"entity": "card", "time": "time"}
DIALECTS = ["postgresql", "mysql", "mssql", "bigquery", "databricks", "trino", "snowflake", "one_that_is_unknown"]


def alerts(table, when, **settings):
    return list(alert_table(table, columns=COLUMNS, rules={"name": "r", "when": when}, **settings)["r"])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_guard_accepts_one_select_and_refuses_what_writes(dialect):
    select = "WITH a AS (SELECT 'x; delete' AS updated) SELECT * FROM a"
    for query in (select, f";{select};", f"# monthly\n-- all\n{select}; -- done"):
        assert one_select(query, dialect) == select
    for query in (
        "WITH a AS (SELECT 1) INSERT INTO t SELECT * FROM a",
        "WITH a AS (SELECT 1) DELETE FROM t",
        "WITH a AS (UPDATE t SET x = 1 RETURNING *) SELECT * FROM a",
        "FROM t INSERT OVERWRITE TABLE u SELECT *",
        "SELECT * INTO u FROM t",
        "SELECT 1; DROP TABLE t",
        "CALL tidy()",
        "-- nothing",
    ):
        with pytest.raises(ValueError, match="only read"):
            one_select(query, dialect)


@pytest.mark.parametrize(
    ("dialect", "query"),
    [
        ("mssql", "SELECT 1 DELETE FROM t"),
        ("mysql", "SELECT 1 /*! INTO OUTFILE 'x' */ FROM t"),
        ("trino", "SELECT what FROM FROM the parser does not know"),
    ],
)
def test_the_guard_refuses_what_it_cannot_see_through(dialect, query):
    with pytest.raises(ValueError, match="only read"):
        one_select(query, dialect)


def test_duckdbs_intervals_and_infinite_dates(tmp_path):
    with duckdb.connect(path := tmp_path / "shop.duckdb") as connection:
        rows = connection.sql("""select 'a' as card, timestamp '2024-01-01' as time, interval '1 month 1 hour' as term,
            date 'infinity' as until, '101'::bit as bits, union_value(n := 0) as either, [1, 2] as list""")
        rows.create("t")
        in_memory = rows.select("card, time, term").to_arrow_table()
    assert alerts(path, "term == 2595600 and is_null(until) and bits == 101 and either == 0") == [True]
    assert alerts(in_memory, "term == 2595600") == [True]


@pytest.mark.parametrize("query", [None, "select * from t"])
def test_an_ignored_column_cannot_fail_and_an_unreadable_one_is_named(tmp_path, query):
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as connection:
        connection.execute("create table t as select 'a' card, '2024-01-01' time, cast(x'ff' as text) Memo")
    table = {"path": path, "query": query}
    with pytest.raises(InputError, match="column 'Memo'"):
        alerts(table, "count() > 0")
    assert alerts(table, "count() > 0", ignore=["memo"]) == [True]


def test_an_unreadable_column_in_memory_is_named():
    table = pa.table({"card": ["a"], "time": ["2024-01-01"], "memo": pa.array([b"\xff"]).view(pa.string())})
    with pytest.raises(InputError, match=r"column 'memo' .* `ignore`"):
        alerts(table, 'memo == "x"')


@pytest.mark.parametrize("write", [kinds.sqlite, kinds.sqlite_url, kinds.duck])
def test_an_ignored_column_is_not_fetched(tmp_path, write):
    table = write(FRAME.assign(Email="someone@example.com"), tmp_path) | {"rename": {"Email": "contact"}}
    source_of(table, "table", None, ["contact"]).fetch(folder := tmp_path)
    fetched = pa.concat_tables(map(pa.feather.read_table, folder.glob("*.arrow")), promote_options="permissive")
    assert fetched["Email"].null_count == len(fetched) == len(FRAME)


def test_a_full_disk_is_not_blamed_on_the_source(tmp_path, monkeypatch):
    def full(tables, _):
        next(tables)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(database, "spool", full)
    source = source_of(kinds.sqlite(FRAME, tmp_path), "table", None)
    with pytest.raises(OSError, match="No space"):
        source.fetch(tmp_path)
    with pytest.raises(InputError, match=r"cannot write a temporary copy.*TMPDIR"):
        source.column("amount")


@pytest.mark.parametrize(
    "text",
    [
        "trino://db/a?schema=b&extra_credential=%5B%5B%22k%22%2C%22sesame789%22%5D%5D",
        "bigquery://project?credentials_base64=sesame789",
        "mssql+pyodbc://db?driver=x;PWD=sesame789",
        "postgresql://me:sesame789@db/a?sslmode=require",
        "postgresql://me:a@sesame789@db/a",
        "postgresql://db:5432/a?user=me@corp&password=sesame789",
    ],
)
def test_outputs_hide_all_but_harmless_parameters(text):
    url = Url(text)
    assert "sesame" not in f"{url} {url!r} {url.shown} {url.without_secrets(f'{text} refused sesame789')}"
    assert all(harmless in str(url) for harmless in ("schema=b", "sslmode=require") if harmless in text)
