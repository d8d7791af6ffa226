"""Runs on other machines, through Dagster's Celery run launcher."""

import os
import time
from collections.abc import Generator, Sequence

import dagster as dg
from dagster._core.definitions.reconstruct import ReconstructableRepository
from dagster._core.launcher import LaunchRunContext, WorkerStatus

from ..config.project import Project
from ..errors import InputError
from ..study.study import Study
from . import definitions as module
from .automation import JOB
from .graph import partition_key
from .history import DIED, QUEUE, environment, opened, reap
from .resources import INVOCATION
from .runs import Outcome, Request


def _launch(definitions: dg.Definitions, instance: dg.DagsterInstance, request: Request) -> str:
    assert request.partition
    job, key = definitions.resolve_job_def(JOB), partition_key(request.partition)
    run = instance.create_run_for_job(
        job.get_subset(asset_selection=set(request.assets)),
        status=dg.DagsterRunStatus.STARTING,
        tags={**job.get_tags_for_partition_key(key, request.assets), INVOCATION: request.invocation},
        asset_selection=frozenset(request.assets),
        job_code_origin=ReconstructableRepository.for_module(module.__name__, "defs")
        .get_reconstructable_job(JOB)
        .get_python_origin(),
    )
    instance.run_launcher.launch_run(LaunchRunContext(run, None))
    return run.run_id


def _fail_if_task_ended(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """As when a worker cannot load the definitions, and so cannot report on the run."""
    ended = instance.run_launcher.check_run_worker_health(run).status in (WorkerStatus.FAILED, WorkerStatus.SUCCESS)
    if ended and (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
        instance.report_run_failed(now, DIED)


def run(
    study: Study, definitions: dg.Definitions, instance: dg.DagsterInstance, requests: Sequence[Request]
) -> Generator[Outcome, None, None]:
    """Keep up to `max_concurrent_runs` with the workers. Those not yet started are withdrawn on leaving."""
    assert study.config.cluster
    waiting, launched, active = list(requests), dict[str, Request](), time.monotonic()
    try:
        while waiting or launched:
            while waiting and len(launched) < study.config.max_concurrent_runs:
                request = waiting.pop(0)
                launched[_launch(definitions, instance, request)] = request
            time.sleep(0.5)
            reap(instance, study.store, queued_elsewhere=True)
            for own in instance.get_runs(dg.RunsFilter(run_ids=list(launched))):
                if own.is_finished:
                    yield launched.pop(own.run_id), None if own.is_success else DIED
                else:
                    _fail_if_task_ended(instance, own)
                if own.status != dg.DagsterRunStatus.STARTING:
                    active = time.monotonic()
            if time.monotonic() - active > (patience := study.config.cluster.patience):
                raise InputError(f"no worker started a run for {patience:g} s. Start `synfid worker`, and run again.")
    finally:
        for run_id in launched:
            if (left := instance.get_run_by_id(run_id)) and left.status == dg.DagsterRunStatus.STARTING:
                instance.report_run_canceled(left)


def work(project: Project, concurrency: int, name: str) -> None:
    """Take runs from the queue until stopped."""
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
