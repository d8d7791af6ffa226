"""A project's Dagster instance: its settings and its creation."""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from filelock import FileLock

from ..bundle import DAGSTER_YAML
from ..config.project import Cluster, Project
from ..errors import InputError
from ..store.entries import write_atomically, writing
from ..store.folders import make_private
from .internals import keeping_connections

CONFIG_VARIABLE = "SYNFID_CONFIG"
QUEUE = "dagster"
_UNLESS_SET = {
    "python_logs": {"python_log_level": "INFO"},
    "telemetry": {"enabled": False},  # `dg` reads this setting from the file alone.
    "backfills": {"use_threads": False},  # A thread outlives the code location at a stop, and fails its backfill.
}


def environment(project: Project) -> dict[str, str]:
    """This process's environment, with what another needs in order to load the project's definitions."""
    project_variables = {"DAGSTER_HOME": str(project.dagster_home), CONFIG_VARIABLE: str(project.file)}
    return {**os.environ, **project_variables, "DAGSTER_DISABLE_TELEMETRY": "1"}


def _cluster_settings(cluster: Cluster) -> dict[str, Any]:
    """The part of dagster.yaml that puts the history in Postgres, and launches runs through Celery."""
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
    """Create the project's dagster.yaml, or bring it in line with the config. The user's other settings stay."""
    file, cluster = project.dagster_home / "dagster.yaml", project.config.cluster
    limit = project.config.max_concurrent_runs
    # If the user has just edited this file, they are told of a change that will not last.
    is_edited_last = file.exists() and file.stat().st_mtime > project.file.stat().st_mtime
    if not file.exists():
        write_atomically(file, DAGSTER_YAML.read_bytes())
    try:
        text = file.read_bytes()
        settings = yaml.safe_load(text)
        lacking = {key: value for key, value in _UNLESS_SET.items() if key not in settings}
        if lacking and re.search(rb"^\w+:", text, re.MULTILINE):  # Added as text, to keep the comments.
            text = text.rstrip() + b"\n" + yaml.safe_dump(lacking).encode()
            settings = yaml.safe_load(text)
            write_atomically(file, text)

        # A cluster's storage and the limit on runs always follow the config.
        wanted = lacking | settings | (_cluster_settings(cluster) if cluster else {})
        concurrency = settings.get("concurrency", {})
        its_limit = concurrency.get("runs", {}).get("max_concurrent_runs", limit)
        runs = concurrency.get("runs", {}) | {"max_concurrent_runs": limit}
    except (yaml.YAMLError, TypeError, AttributeError):
        raise InputError(f"{file} does not hold Dagster settings. Correct it, or delete it for the defaults.") from None
    if is_edited_last and its_limit != limit:
        logging.getLogger("synfid").warning(
            f"`max_concurrent_runs: {its_limit}` in {file.name} has no effect, and is set back to {limit}. "
            f"Set it in {project.file.name}."
        )
    wanted["concurrency"] = concurrency | {"runs": runs}
    if wanted != settings:
        write_atomically(file, yaml.safe_dump(wanted, sort_keys=False).encode())


def _open(home: Path) -> dg.DagsterInstance:
    """The instance in a Dagster home, after one query, which makes Dagster create or open its databases now."""
    instance = dg.DagsterInstance.from_config(str(home))
    instance.get_runs(limit=1)
    return instance


def _create_databases(home: Path) -> None:
    """Create a home's databases aside, and move them in: Dagster cannot open those whose creation was cut short."""
    draft = home / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    shutil.copy(home / "dagster.yaml", draft)
    _open(draft).dispose()
    for name in ("schedules", "history"):
        if (draft / name).exists() and not (home / name).exists():
            (draft / name).rename(home / name)
    shutil.rmtree(draft)


def _verifying(url: str) -> str:
    """A Redis URL that both Celery and redis-py accept, and that checks a TLS certificate unless it says otherwise.

    Celery refuses a TLS address that does not say how to check it, and redis-py refuses Celery's CERT_REQUIRED.
    """
    if not url.startswith("rediss://") or "ssl_cert_reqs=" in url:
        return re.sub(r"(?<=ssl_cert_reqs=)CERT_(\w+)", lambda match: match[1].lower(), url)
    return f"{url}{'&' if '?' in url else '?'}ssl_cert_reqs=required"


def _reach(cluster: Cluster) -> None:
    """Raise an InputError unless Postgres and Redis answer. Their libraries would retry for minutes instead."""
    import psycopg2
    import redis

    variable = cluster.postgres_env  # That of the server being tried, for the message.
    try:
        psycopg2.connect(os.environ[variable], connect_timeout=10).close()
        variable = cluster.redis_env
        os.environ[variable] = _verifying(os.environ[variable])  # The launcher and the workers read it from there.
        redis.Redis.from_url(os.environ[variable], socket_connect_timeout=10).ping()
    except (psycopg2.OperationalError, redis.RedisError) as error:
        raise InputError(f"cannot reach the server in {variable}: {str(error).splitlines()[0]}") from None
    except (psycopg2.ProgrammingError, ValueError):
        raise InputError(f"{variable} does not hold a valid URL") from None


@contextmanager
def opened(project: Project) -> Iterator[dg.DagsterInstance]:
    """The project's Dagster instance, which is created if need be, and closed after the block."""
    home = project.dagster_home
    with writing(home.name):
        make_private(home, for_group=bool(project.config.cluster))  # Its logs hold what commands print.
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
    with keeping_connections(instance):
        yield instance
