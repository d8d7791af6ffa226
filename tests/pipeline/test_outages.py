"""What stops a run from outside is no generator's failure, and leaves the published results alone."""

import resource
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from synfid_pipeline.config.method import Partition
from tests.servers import postgres, running
from tests.support import SYNFID, cards, publish, until


@pytest.fixture
def project(project):
    project.set(generators={"b": "b.parquet"}, layers=dict.fromkeys(project.get("layers"), False), probes=False)
    publish(project.config)
    return project


@pytest.mark.cluster
def test_ctrl_c_during_a_query_ends_the_run(project):
    from adbc_driver_postgresql import dbapi

    before = project.summary_bytes
    with postgres() as port:
        url = f"postgresql://synfid@127.0.0.1:{port}/postgres"

        def sleeping():
            with closing(dbapi.connect(url)) as connection, connection.cursor() as cursor:
                cursor.execute("select 1 from pg_stat_activity where wait_event = 'PgSleep'")
                return cursor.fetchall()

        project.set(generators={"b": {"url": url, "query": "select pg_sleep(200) as time"}})
        with running([*SYNFID, "run"], cwd=project.path, stderr=subprocess.PIPE, text=True) as run:
            until(sleeping)
            run.send_signal(signal.SIGINT)
            assert (run.wait(60), run.stderr.read()) == (130, "Interrupted. What was finished is kept.\n")
    assert (project.summary_bytes, project.study().failure(Partition("b", 42))) == (before, None)


def test_a_limit_on_the_size_of_files_is_blamed_on_the_store(project):
    with closing(sqlite3.connect(project.path / "rows.db")) as database:
        cards(3000).to_sql("rows", database, index=False)
    project.set(generators={"b": "rows.db"})
    before = project.summary_bytes
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))}
    run = subprocess.run([*SYNFID, "run"], cwd=project.path, capture_output=True, text=True, **limited)
    assert (run.returncode, run.stderr) == (2, "Error: cannot write to the store: File too large\n")
    assert project.summary_bytes == before
