"""All that synfid uses of Dagster's private parts."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage
from sqlalchemy.engine import Connection, Engine
from sqlalchemy.pool import QueuePool

_MOST_OPEN = 4
"""Each run has a file of its own."""


def enqueue_again(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Put a run whose process is gone back in the queue, under its own id, so that its backfill still waits for it."""
    instance.report_engine_event("Dagster was stopped during this run, which now starts again.", run)
    instance.report_dagster_event(dg.DagsterEvent.job_enqueue(run), run.run_id)


def _open(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
    connection.execute("PRAGMA synchronous=NORMAL")  # In WAL mode, a power cut then costs the last events at most.
    return connection


@contextmanager
def keeping_connections(instance: dg.DagsterInstance) -> Iterator[dg.DagsterInstance]:
    """Within the block, the instance's SQLite event log keeps its connections open. Closes the instance.

    It otherwise makes a new engine for every statement: it compiles the SQL again, opens the file, and syncs and
    checkpoints it on closing. No setting changes that. Users would miss this patch: on the four small tables of
    benchmarks/pipeline.py, `synfid run` takes 19.7 processor-seconds without it, and 15.6 with it.
    """
    storage, engines = instance.event_log_storage, dict[str, Engine]()

    @contextmanager
    def connect(shard: str) -> Iterator[Connection]:
        """A transaction on one file of the event log, through an engine that is kept for the next."""
        assert isinstance(storage, SqliteEventLogStorage)
        with storage._db_lock:
            engine = engines.pop(shard, None)
            if not engine:
                creator = partial(_open, storage.path_for_shard(shard))
                engine = sqlalchemy.create_engine("sqlite://", creator=creator, poolclass=QueuePool)
            engines[shard] = engine  # Last, as the latest used.
            if len(engines) > _MOST_OPEN:
                engines.pop(next(iter(engines))).dispose()
            if shard not in storage._initialized_dbs:
                storage._initdb(engine)
                storage._initialized_dbs.add(shard)
            with engine.begin() as connection:
                yield connection

    if type(storage) is SqliteEventLogStorage:  # A cluster's is in Postgres.
        storage._connect = connect  # type: ignore[method-assign]
    try:
        with instance:
            yield instance
    finally:
        for engine in engines.values():
            engine.dispose()
