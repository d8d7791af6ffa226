"""Against a real server on loopback."""

import json
import signal
import subprocess
import sys
import uuid
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import quote

import pyarrow as pa
import pytest
from adbc_driver_postgresql import dbapi

from synfid_pipeline import InputError
from synfid_pipeline.api.arguments import source_of
from tests.servers import postgres, running
from tests.support import SYNFID, cards, free_port, needs_shared, until
from tests.synthesis.test_private_reading import by_id, people_of
from tests.tables import kinds
from tests.tables.test_reading import EXPECTED, FRAME, read

pytestmark = pytest.mark.cluster
PASSWORD = "sesame7 @:/'%\\"
DRIVERS = ["postgresql", "postgresql+psycopg2"]


class Server:
    def __init__(self, port):
        self.port = port

    def url(self, driver="postgresql", password=PASSWORD):
        return f"{driver}://synfid:{quote(password, safe='')}@127.0.0.1:{self.port}/postgres"

    def cursor(self, act):
        with closing(dbapi.connect(self.url(), autocommit=True)) as connection, connection.cursor() as cursor:
            return act(cursor)

    def execute(self, statement):
        self.cursor(lambda cursor: cursor.execute(statement))

    def store(self, frame, name="payments", driver="postgresql"):
        rows = pa.Table.from_pandas(frame, preserve_index=False)
        self.cursor(lambda cursor: cursor.adbc_ingest(name, rows, "replace"))
        return {"url": self.url(driver), "table": name}


@pytest.fixture(scope="module")
def server():
    with postgres(PASSWORD) as port:
        yield Server(port)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_table_and_a_query_read_as_a_file_does(server, driver):
    table = server.store(FRAME, "Pay ments", driver)
    query = """select * from "Pay ments" where country not like '%;:x' order by amount; -- all"""
    for given in (table, table | {"table": "public.Pay ments"}, {"url": table["url"], "query": query}):
        assert read(given).to_arrow().to_pydict() == EXPECTED


@needs_shared
@pytest.mark.parametrize("driver", DRIVERS)
def test_the_retail_counts(server, driver):
    kinds.gives_the_retail_counts(lambda orders: server.store(orders, driver=driver))


def test_postgres_types_keep_their_values(server):
    token = str(uuid.UUID(int=7))
    expected = {
        "12.345::numeric": Decimal("12.345"),
        "12.5::money": Decimal("12.50"),
        "12345678901234567890123::numeric": Decimal(12345678901234567890123),
        f"'{token}'::uuid": token,
        "'10.0.0.1'::inet": "10.0.0.1",
        "'2024-07-01 10:00+02'::timestamptz": datetime(2024, 7, 1, 8, tzinfo=UTC),
        "'2024-07-01'::date": date(2024, 7, 1),
        "'2 days'::interval": 172800,
        "array[1, 2]": "{1,2}",
        "null::uuid": None,
    }
    query = "select " + ", ".join(f"{own} as c{i}" for i, own in enumerate(expected))
    source = source_of({"url": server.url(), "query": query}, "table", None)
    assert [source.column(name)[0].as_py() for name in source.names] == list(expected.values())


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize(
    "query",
    [
        "with gone as (delete from payments returning *) select * from gone",
        "select *, nextval('counter') from payments",
        "select * into copied from payments",
        "select 1; commit; delete from payments",
    ],
)
def test_a_database_is_only_read(server, driver, query):
    table = server.store(FRAME)
    server.execute("create sequence if not exists counter")
    with pytest.raises(InputError, match=r"read-only|only reads|data-modifying|INTO"):
        read({"url": server.url(driver), "query": query})
    assert len(read(table)) == len(FRAME)


@pytest.mark.parametrize("driver", DRIVERS)
def test_infinity_is_null_and_an_ignored_column_is_not_computed(server, driver):
    query = """select 'infinity'::date as a, '-infinity'::timestamp as b, 'infinity'::timestamptz as c,
        '2024-07-01'::date as "D%", 1 / (n - 1) as broken from generate_series(1, 1) n"""
    source = source_of({"url": server.url(driver), "query": query}, "table", None, ["broken"])
    assert [source.column(name)[0].as_py() for name in source.names] == [None, None, None, date(2024, 7, 1), None]


def test_libpqs_forms_of_url(server):
    server.store(FRAME)
    asking = "select current_setting('unix_socket_directories')"
    [folder] = server.cursor(lambda cursor: (cursor.execute(asking), cursor.fetchone())[1])
    login, password = server.url().partition("@")[0], quote(PASSWORD, safe="")
    for url in (
        f"{login}@127.0.0.1:{free_port()},127.0.0.1:{server.port}/postgres?target_session_attrs=any",
        f"{login}@{quote(folder, safe='')}:{server.port}/postgres",
        f"postgres:///postgres?host={folder}&port={server.port}&user=synfid&password={password}",
        f"postgresql://127.0.0.1:{server.port}/postgres?user=synfid&password={password}&application_name=a@b",
    ):
        assert len(read({"url": url, "table": "payments"})) == len(FRAME)


@pytest.mark.parametrize(
    "query", ["select pg_sleep(60) as slow", "select pg_sleep(0.0002) from generate_series(1, 1e6) slow"]
)
def test_ctrl_c_during_a_query_stays_an_interrupt(server, query):
    table = {"url": server.url(), "query": query}
    program = f"from synfid_pipeline.api.arguments import source_of; source_of({table!r}, 'table', None).fingerprint()"
    active = "select 1 from pg_stat_activity where application_name = 'synfid' and wait_event = 'PgSleep'"
    with running([sys.executable, "-c", program], stderr=subprocess.PIPE, text=True) as process:
        until(lambda: server.cursor(lambda cursor: (cursor.execute(active), cursor.fetchall())[1]))
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1].endswith("KeyboardInterrupt\n")


def test_results_are_keyed_by_the_rows_in_any_order(server, project):
    def key(query):
        project.set(real={"url": server.url(), "query": query})
        return project.study().of_real()[0].key

    server.store(cards())
    assert key("select * from payments") == (before := key("select * from payments order by amount"))
    server.execute("update payments set amount = amount + 0.01 where ctid = '(0,1)'")
    assert key("select * from payments") != before


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_connection_that_breaks_midway_stores_nothing(server, project, driver):
    query = """select n as card, now() as time, 0 as is_fraud, 1 as amount, 1 as merchant,
        case when n = 290000 then pg_terminate_backend(pg_backend_pid()) end from generate_series(1, 300000) n"""
    project.set(real={"url": server.url(driver), "query": query})
    with pytest.raises(InputError, match=r"cannot read the query in the postgresql.* database: .*connection"):
        (study := project.study()).check()
    assert [file for file in study.store.folder.rglob("*") if file.suffix in (".arrow", ".parquet", ".manifest")] == []


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_wrong_password_is_named_and_not_shown(server, driver, synfid):
    server.store(cards())
    url, flags = server.url(driver, "sesame8"), ["--entity", "card", "--time", "time", "--table", "payments"]
    outcome = synfid("evaluate", url, url, *flags)
    assert (outcome.status, "password authentication failed" in outcome.err) == (2, True)
    assert "sesame" not in outcome.out + outcome.err


def test_init_and_evaluate_take_a_database_and_keep_its_password_out(server, synfid, tmp_path, monkeypatch):
    server.store(cards())
    url = server.url().removesuffix("/postgres") + "?dbname=postgres"
    tables = ["--table", "payments", "--synthetic-table", "payments"]
    made = synfid("init", tmp_path, "--real", url, "--synthetic", f"mine={url}", *tables)
    scored = synfid("evaluate", url, url, url, *tables, "--entity", "card", "--time", "time", "--layers", "--json")
    assert [own["scopes"]["all"]["b_vr"] for own in scored.json["results"]] == [0, 0]
    assert "sesame" not in str([made, scored, (tmp_path / "synfid.yaml").read_text()])
    assert "SYNFID_DB_PASSWORD is not set" in synfid("triggers", "--config", tmp_path / "synfid.yaml").err
    monkeypatch.setenv("SYNFID_DB_PASSWORD", PASSWORD)
    assert synfid("triggers", "--config", tmp_path / "synfid.yaml", "--json").json["real"]["rows"] == len(cards())


def test_a_run_fetches_each_table_once_and_leaves_no_password_anywhere(server, project, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", server.store(cards(), "once")["url"])
    generators = {
        "mine": server.store(cards(seed=1), "mine"),
        "locked": {"url": server.url(password="sesame8"), "table": "mine"},
    }
    real = {"url": "${WAREHOUSE_URL}", "table": "once"}
    project.set(real=real, holdout=server.store(cards(seed=2), "unseen"), generators=generators, seeds=[1, 2])
    done = subprocess.run([*SYNFID, "run"], cwd=project.path, capture_output=True)
    assert [own["generator"] for own in project.summary["results"]] == ["mine", "mine"], done
    assert "password authentication failed" in json.dumps(project.summary["failed"])
    files = [file for file in project.path.rglob("*") if file.is_file() and file != project.config]
    assert any(file.suffix == ".db" for file in files)
    assert [file for file in files if b"sesame" in file.read_bytes()] == []
    assert b"sesame" not in done.stdout + done.stderr
    scans = "select seq_scan from pg_stat_user_tables where relname in ('once', 'mine', 'unseen')"
    assert server.cursor(lambda cursor: (cursor.execute(scans), cursor.fetchall())[1]) == [(1,)] * 3


@pytest.mark.parametrize("driver", DRIVERS)
def test_under_epsilon_one_persons_odd_cells_change_no_others(server, driver):
    server.execute("drop table if exists odd")
    server.execute("create table odd (c text, t timestamp, v numeric)")
    server.execute(
        "insert into odd values ('a', '2024-01-02 12:00', 7), ('b', '2024-01-03 12:00', 1152921504606846977)"
    )
    table = {"url": server.url(driver), "table": "odd"}
    before = by_id(people_of(table))
    assert [rows[0][-1] for rows in before.values()] == ["7", "1152921504606846977"]

    server.execute("insert into odd values ('c', '2024-01-04', 0.5), ('c', '2024-01-05', 'NaN'), ('c', null, null)")
    after = by_id(people_of(table))
    assert after.pop("c")
    assert after == before
