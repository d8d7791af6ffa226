"""All that synfid uses of Dagster's private parts."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import SqlEventLogStorageMetadata, SqliteEventLogStorage
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.sql import get_alembic_config, stamp_alembic_rev
from sqlalchemy.engine import Connection, Engine
from sqlalchemy.pool import QueuePool

_MOST_OPEN = 4
"""Each run has a file of its own."""
_IMPORTED_LATE = (
    "dagster._core.storage.sqlite_storage",
    "dagster._core.storage.defs_state.blob_storage_state_storage",
    "upath.implementations.local",
)
"""What Dagster imports only when it opens an instance."""


def enqueue_again(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Put a run whose process is gone back in the queue, under its own id, so that its backfill still waits for it."""
    instance.report_engine_event("Dagster was stopped during this run, which now starts again.", run)
    instance.report_dagster_event(dg.DagsterEvent.job_enqueue(run), run.run_id)


def _open(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
    connection.execute("PRAGMA synchronous=NORMAL")  # In WAL mode, a power cut then costs the last events at most.
    return connection


@cache
def _empty_log() -> str:
    """The SQL that makes a run's event log, as Dagster would make it."""
    with closing(sqlite3.connect(":memory:")) as database:
        with sqlalchemy.create_engine("sqlite://", creator=lambda: database).begin() as connection:
            SqlEventLogStorageMetadata.create_all(connection)
            stamp_alembic_rev(get_alembic_config(sqlite_event_log.__file__), connection)
        return "\n".join(database.iterdump())


def _create_log(path: str) -> bool:
    """Create a run's event log in one transaction, where Dagster takes one for each table and index.

    Returns whether it did. If not, Dagster is left to check the file, or to wait for whoever is creating it.
    """
    if Path(path).exists():
        return False
    with suppress(sqlite3.OperationalError), closing(_open(path)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
        connection.executescript(_empty_log())
        return True
    return False


def preload() -> None:
    """Do now what a process would otherwise do for its first run."""
    for module in _IMPORTED_LATE:
        with suppress(ImportError):  # It only saves time.
            import_module(module)
    _empty_log()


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
                if not _create_log(storage.path_for_shard(shard)):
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
