"""Against a real MariaDB on loopback, whose own zone is not UTC."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
import sqlalchemy

from synfid_pipeline import InputError, alert_table
from synfid_pipeline.api.arguments import source_of
from tests.servers import mariadb
from tests.support import needs_shared
from tests.tables import kinds
from tests.tables.test_reading import EXPECTED, FRAME, read

pytestmark = pytest.mark.mysql


@pytest.fixture(scope="module")
def url():
    with mariadb("--default-time-zone=+09:00", "--sql-mode=", "--character-set-server=utf8mb4") as port:
        server = f"mysql+pymysql://synfid@127.0.0.1:{port}"
        execute(server, "create database shop")
        yield f"{server}/shop"


def execute(url, *statements):
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def store(url, frame):
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    frame.to_sql("payments", engine, index=False, if_exists="replace")
    return {"url": url, "table": "payments"}


@pytest.mark.parametrize("scheme", ["mysql+pymysql", "mariadb+pymysql", "mysql"])
def test_a_table_and_a_query_read_as_a_file_does(url, scheme):
    table = store(url, FRAME) | {"url": url.replace("mysql+pymysql", scheme)}
    query = "# all of them\n;with a as (select * from `payments` where country not like '%\\';') select * from a;"
    for given in (table, {"url": table["url"], "query": query}):
        assert read(given).to_arrow().to_pydict() == EXPECTED


@needs_shared
def test_the_retail_counts(url):
    kinds.gives_the_retail_counts(lambda orders: store(url, orders))


def test_mysqls_types_keep_their_values(url):
    expected = {
        ("bit(1)", "1"): 1,
        ("bit(1)", "0"): 0,
        ("bit(12)", "304"): 304,
        ("bit(8)", "49"): 49,
        ("timestamp", "'2024-07-01 10:00'"): datetime(2024, 7, 1, 1, tzinfo=UTC),
        ("datetime", "'2024-07-01 10:00'"): datetime(2024, 7, 1, 10),
        ("datetime", "'0000-00-00'"): None,
        ("date", "'2024-07-01'"): date(2024, 7, 1),
        ("time", "'10:30'"): timedelta(hours=10.5),
        ("decimal(9, 2)", "12.3"): Decimal("12.30"),
        ("bigint unsigned", 2**64 - 1): str(2**64 - 1),
        ("enum('a', 'b')", "'b'"): "b",
    }
    columns = ", ".join(f"c{i} {kind}" for i, (kind, _) in enumerate(expected))
    values = ", ".join(str(value) for _, value in expected)
    execute(url, f"create table kinds ({columns})", f"insert into kinds values ({values})")
    for ignore in ([], ["nothing"]):
        source = source_of({"url": url, "table": "kinds"}, "table", None, ignore)
        assert [source.column(name)[0].as_py() for name in source.names] == list(expected.values())
    query = "select coalesce(c0, c1) as a, c1 as b from kinds union all select max(c1), c0 from kinds"
    source = source_of({"url": url, "query": query}, "table", None)
    assert [source.column(name).to_pylist() for name in "ab"] == [[1, 0], [0, 1]]


def test_rules_see_bits_timestamps_and_a_time_in_two_columns(url):
    execute(
        url,
        "create table swipes (card int, at timestamp, day date, clock time, fraud bit(1), photo blob)",
        "insert into swipes values (1, '2024-06-01 16:00', '2024-06-01', '03:00', 1, x'ff')",
    )
    table, rule = {"url": url, "query": "select * from swipes"}, {"name": "r", "when": "hour() == 3 and label == 1"}
    for time in ("at", ["day", "clock"]):
        columns = {"entity": "card", "time": time, "label": "fraud"}
        alerts = alert_table(table, columns=columns, rules=rule, timezone="America/New_York", ignore=["photo"])
        assert list(alerts["r"]) == [True]


def test_the_database_is_only_read(url):
    table = store(url, FRAME)
    execute(url, "create sequence counter")
    for query in ("select nextval(counter)", "select 1; delete from payments", "select 1 into @x"):
        with pytest.raises(InputError, match=r"READ ONLY|only reads"):
            read({"url": url, "query": query})
    assert len(read(table)) == len(FRAME)
