"""A project's Dagster instance: its settings, its creation, and the runs that died without a word."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from filelock import FileLock, Timeout

from ..bundle import DAGSTER_YAML
from ..config.project import Cluster, Project
from ..errors import InputError
from ..study.store import Store, digest, write_atomically, writing

CONFIG_VARIABLE = "SYNFID_CONFIG"
QUEUE = "dagster"
UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED", "CANCELING")]
DIED = "the run's process ended without a result: it was killed, or ran out of memory"
_SILENCE = 15
_START_UP = 300


def environment(project: Project) -> dict[str, str]:
    """For a process that loads the definitions."""
    own = {"DAGSTER_HOME": str(project.dagster_home), CONFIG_VARIABLE: str(project.file)}
    return {**os.environ, **own, "DAGSTER_DISABLE_TELEMETRY": "1"}


def _cluster_settings(cluster: Cluster) -> dict[str, Any]:
    if not (find_spec("dagster_celery") and find_spec("dagster_postgres")):
        raise InputError("`cluster` needs synfid's extra of that name. Install it with: pip install '.[cluster]'")
    for variable in (cluster.postgres_env, cluster.redis_env):
        if not os.environ.get(variable):
            raise InputError(f"`cluster` needs a URL in the environment variable {variable}")
    redis = {"env": cluster.redis_env}  # By name, as the URLs hold passwords.
    launcher = {"broker": redis, "backend": redis, "default_queue": QUEUE}
    return {
        "storage": {"postgres": {"postgres_url": {"env": cluster.postgres_env}}},
        "run_launcher": {"module": "dagster_celery.launcher", "class": "CeleryRunLauncher", "config": launcher},
    }


def _write_settings(project: Project) -> None:
    file, cluster = project.dagster_home / "dagster.yaml", project.config.cluster
    if not file.exists():
        write_atomically(file, DAGSTER_YAML.read_bytes())
    try:
        settings = yaml.safe_load(file.read_bytes())
        wanted = settings | (_cluster_settings(cluster) if cluster else {})
        concurrency = settings.get("concurrency", {})
        runs = concurrency.get("runs", {}) | {"max_concurrent_runs": project.config.max_concurrent_runs}
    except (yaml.YAMLError, TypeError, AttributeError):
        raise InputError(f"{file} does not hold Dagster settings. Correct it, or delete it for the defaults.") from None
    if (wanted := wanted | {"concurrency": concurrency | {"runs": runs}}) != settings:
        write_atomically(file, yaml.safe_dump(wanted, sort_keys=False).encode())


def _open(home: Path) -> dg.DagsterInstance:
    instance = dg.DagsterInstance.from_config(str(home))
    instance.get_runs(limit=1)
    return instance


def _create_databases(home: Path) -> None:
    """Aside and then moved in, as Dagster cannot open databases whose creation was cut short."""
    shutil.rmtree(draft := home / ".draft", ignore_errors=True)
    draft.mkdir()
    shutil.copy(home / "dagster.yaml", draft)
    _open(draft).dispose()
    for name in ("schedules", "history"):
        if (draft / name).exists() and not (home / name).exists():
            (draft / name).rename(home / name)
    shutil.rmtree(draft)


def _reach(cluster: Cluster) -> None:
    """Both libraries would otherwise retry for minutes, and then give a traceback."""
    import psycopg2
    import redis

    try:
        psycopg2.connect(os.environ[variable := cluster.postgres_env], connect_timeout=10).close()
        redis.Redis.from_url(os.environ[variable := cluster.redis_env], socket_connect_timeout=10).ping()
    except (psycopg2.OperationalError, redis.RedisError) as error:
        raise InputError(f"cannot reach the server in {variable}: {str(error).splitlines()[0]}") from None
    except (psycopg2.ProgrammingError, ValueError):
        raise InputError(f"{variable} does not hold a valid URL") from None


@contextmanager
def opened(project: Project) -> Iterator[dg.DagsterInstance]:
    home = project.dagster_home
    with writing(home):
        home.mkdir(exist_ok=True)
        with FileLock(home / ".lock"):
            _write_settings(project)
            try:
                if project.config.cluster:
                    _reach(project.config.cluster)
                elif not (home / "history").exists():
                    _create_databases(home)
                instance = _open(home)
            except (dg.DagsterInvalidConfigError, dg.DagsterInvariantViolationError) as error:
                raise InputError(f"{home / 'dagster.yaml'}: {error}") from None
    with instance:
        yield instance


def reap(instance: dg.DagsterInstance, store: Store, *, queued_elsewhere: bool) -> None:
    """Fail the runs whose process is gone, which would otherwise hold their place in the queue for ever.

    A live run holds a lock from its first event on. `queued_elsewhere` runs may wait long for a worker.
    """
    for run in instance.get_runs(dg.RunsFilter(statuses=UNFINISHED[1:])):
        starting = run.status == dg.DagsterRunStatus.STARTING
        last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        silence = time.time() - max((record.timestamp for record in last), default=0)
        if silence < (_START_UP if starting else _SILENCE) or (starting and queued_elsewhere):
            continue
        with suppress(Timeout), store.lock(digest(run.run_id), wait=False):
            if (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
                instance.report_run_failed(now, DIED)
