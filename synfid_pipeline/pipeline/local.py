"""Runs side by side on this machine, in worker processes, so that a crash costs one partition only.

A `Request` names the assets of one run. Its `Outcome` is the request with its error, or with None on success.
"""

import multiprocessing
import os
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import Future, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path

import dagster as dg
from pebble import ProcessExpired, ProcessPool

from ..config.project import Project
from ..study.study import Study
from .definitions import build
from .history import CONFIG_VARIABLE, environment
from .internals import keeping_connections
from .ownership import DIED
from .runs import Outcome, Request, execute


def _start_worker(variables: dict[str, str]) -> None:
    """Give a new worker exactly this environment, and make it end when its parent does."""

    def die_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    os.setsid()  # Ctrl-C goes to the parent alone, which then stops the pool.
    os.environ.clear()
    os.environ.update(variables)
    threading.Thread(target=die_with_parent, daemon=True).start()


@cache
def _definitions() -> dg.Definitions:
    return build(Study.load(Path(os.environ[CONFIG_VARIABLE])))


def _execute(request: Request) -> str | None:
    """Execute one run in this worker. Returns its error, if it has one."""
    try:
        with keeping_connections(dg.DagsterInstance.get()) as instance:
            return execute(_definitions(), instance, request)
    except Exception as failure:  # Dagster's own, as on a full disk.
        return f"{type(failure).__name__}: {failure}".partition("\n")[0]


def run(project: Project, requests: Sequence[Request]) -> Generator[Outcome, None, None]:
    """Run the requests in up to `max_concurrent_runs` workers, and yield each outcome as it comes."""
    workers = min(len(requests), project.config.max_concurrent_runs)
    context = multiprocessing.get_context("forkserver")
    pool = ProcessPool(workers, initializer=_start_worker, initargs=[environment(project)], context=context)
    try:
        runs: dict[Future[str | None], Request] = {pool.schedule(_execute, [request]): request for request in requests}
        for ended in as_completed(runs):
            died = isinstance(ended.exception(), ProcessExpired | BrokenProcessPool)
            yield runs[ended], DIED if died else ended.result()
    finally:
        pool.stop()
        pool.join()
