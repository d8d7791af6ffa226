"""Runs on other machines, through Dagster's Celery run launcher.

A `Request` names the assets of one run. Its `Outcome` is the request with its error, or with None on success.
"""

import os
import time
import warnings
from collections.abc import Generator, Sequence
from typing import Any

import dagster as dg

from ..config.project import Project
from ..errors import InputError
from ..study.study import Study
from . import definitions as module
from .graph import Graph, partition_key
from .history import QUEUE, environment, opened
from .ownership import DIED, fail_unless_finished, not_shared, reap
from .runs import Outcome, Request
from .site import JOB


def _launch(definitions: dg.Definitions, instance: dg.DagsterInstance, request: Request, origin: Any) -> str:
    """Create a partition's run and put it on the queue. Returns its id. `origin` says how to load the job."""
    assert request.partition
    job, key = definitions.resolve_job_def(JOB), partition_key(request.partition)
    run = instance.create_run_for_job(
        job.get_subset(asset_selection=set(request.assets)),
        tags={**job.run_tags, **job.get_tags_for_partition_key(key, request.assets), **request.tags},
        asset_selection=frozenset(request.assets),
        job_code_origin=origin,
    )
    with warnings.catch_warnings():  # Dagster's launcher registers its task anew for each run.
        warnings.filterwarnings("ignore", "Task name .* is already registered")
        instance.launch_run(run.run_id, None)  # type: ignore[arg-type]  # Celery's launcher needs no workspace.
    return run.run_id


def _fail_if_task_ended(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Fail a run whose Celery task ended without reporting on it, as when a worker cannot load the definitions."""
    if instance.run_launcher.check_run_worker_health(run).status.name in ("FAILED", "SUCCESS"):
        fail_unless_finished(instance, run.run_id)


def run(
    study: Study, definitions: dg.Definitions, instance: dg.DagsterInstance, requests: Sequence[Request]
) -> Generator[Outcome, None, None]:
    """Have workers run the requests, up to `max_concurrent_runs` at a time, and yield each outcome as it comes.

    Runs that have not started are withdrawn on leaving.

    Raises:
        InputError: If no worker shows life for the cluster's `patience`, or the workers use another store.
    """
    assert study.config.cluster
    patience = study.config.cluster.patience
    waiting = list(requests)
    launched: dict[str, Request] = {}  # By run id.
    last_sign_of_life = time.monotonic()
    graph, file = Graph.of(study), str(study.project.file)
    origin = dg.build_reconstructable_job(module.__name__, "job", (file,), None, "/").get_python_origin()
    try:
        while waiting or launched:
            while waiting and len(launched) < study.config.max_concurrent_runs:
                request = waiting.pop(0)
                launched[_launch(definitions, instance, request, origin)] = request
            time.sleep(0.5)

            # A worker signs each run in to the store. A run that left no such trace was given another store.
            untraced = [run for run in reap(graph, instance, study.store) if run.run_id in launched]
            for run in instance.get_runs(dg.RunsFilter(run_ids=list(launched))):
                signed_in = study.store.signed_in(run.run_id)
                if run.is_success and not signed_in:
                    raise InputError(not_shared(run, study.store))
                if run.is_finished:
                    yield launched.pop(run.run_id), None if run.is_success else DIED
                else:
                    _fail_if_task_ended(instance, run)
                if run.is_finished or signed_in:
                    last_sign_of_life = time.monotonic()
            if time.monotonic() - last_sign_of_life > patience:
                if untraced:
                    raise InputError(not_shared(untraced[0], study.store))
                raise InputError(f"no worker started a run for {patience:g} s. Start `synfid worker`, and run again.")
    finally:
        for run_id in launched:
            left = instance.get_run_by_id(run_id)
            if left and left.status == dg.DagsterRunStatus.STARTING:
                instance.report_run_canceled(left)


def work(project: Project, concurrency: int, name: str) -> None:
    """Be a Celery worker of this name, and take up to `concurrency` runs at a time from the queue, until stopped."""
    if not project.config.cluster:
        raise InputError(f"{project.file.name} has no `cluster` section, so its runs do not go to workers")
    with opened(project):
        os.environ.update(environment(project))
    from dagster_celery.make_app import make_app
    from dagster_celery.tasks import create_execute_job_task, create_resume_job_task

    redis = os.environ[project.config.cluster.redis_env]
    app = make_app({"broker": redis, "backend": redis})
    # A process per run, so that each loads the config as it stands. A busy worker leaves runs to the idle.
    app.conf.update(worker_max_tasks_per_child=1, worker_prefetch_multiplier=1, worker_disable_prefetch=True)
    create_execute_job_task(app)
    create_resume_job_task(app)
    app.worker_main(
        ["worker", f"--queues={QUEUE}", f"--concurrency={concurrency}", f"--hostname={name}", "--loglevel=INFO"]
    )
