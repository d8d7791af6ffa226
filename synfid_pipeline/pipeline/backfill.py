"""`synfid run`: the real side, then each stale partition in a run of its own, then the leaderboard.

A `Study` is the loaded project, and a *partition* one generator with one seed. The plan lists the results to compute.
"""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import closing

import dagster as dg
from sqlalchemy.exc import SQLAlchemyError

from ..errors import InputError
from ..study.plan import RunPlan
from ..study.step import Task
from ..study.study import Study
from . import cluster, local
from .definitions import build
from .graph import Graph, partition_in
from .history import opened
from .ownership import forget_unreached, reap
from .resources import INVOCATION
from .runs import Request, execute

_log = logging.getLogger("synfid")


def carry_out(study: Study, plan: RunPlan, progress: Callable[[str], object]) -> Study:
    """Run a plan through Dagster. A partition's failure is recorded, and any other is an InputError.

    `progress` gets a line as each partition ends.

    Returns:
        The study as it stands afterwards.
    """
    try:
        return _carry_out(study, plan, progress)
    except (SQLAlchemyError, sqlite3.Error) as error:
        raise InputError(
            f"Dagster's history in {study.project.dagster_home} cannot be used: {getattr(error, 'orig', error)}"
        ) from None


def _carry_out(study: Study, plan: RunPlan, progress: Callable[[str], object]) -> Study:
    """`carry_out`, without its message for a history that cannot be used."""
    project, graph, definitions = study.project, Graph.of(study), build(study)
    requests = [
        Request(partition, graph.selection(tasks), study.invocation) for partition, tasks in plan.partitions.items()
    ]
    with opened(project) as instance, study.store.lock(study.invocation):  # The lock keeps `clean` away.

        def forget_failed(request: Request) -> None:
            """Make due again what the latest run for this request did not reach."""
            for run in instance.get_runs(dg.RunsFilter(tags={INVOCATION: study.invocation})):
                if partition_in(run.tags) == request.partition:
                    forget_unreached(graph, study, instance, run)
                    return

        def run_shared(tasks: list[Task], doing: str) -> None:
            """Run tasks that belong to no partition, here. `doing` is shown meanwhile."""
            if not tasks:
                return
            _log.info(doing)
            request = Request(None, graph.selection(tasks), study.invocation)
            error = execute(definitions, instance, request)
            if error:
                forget_failed(request)
                raise InputError(error)

        # First the real table, then the partitions, and last the report on all of them.
        reap(graph, instance, study.store)  # Closes the runs whose process has died.
        run_shared(plan.real, "Preparing the real table")
        for partition in plan.partitions:
            study.forget_failure(partition)
        if project.config.cluster:
            outcomes = cluster.run(study, definitions, instance, requests)
        elif len(requests) > 1:
            outcomes = local.run(project, requests)
        else:
            outcomes = ((request, execute(definitions, instance, request)) for request in requests)
        _log.info(f"Evaluating {len(requests)} partition(s)")
        with closing(outcomes):
            for position, (request, error) in enumerate(outcomes, 1):
                progress(f"[{position}/{len(requests)}] {request.partition}: {'failed' if error else 'done'}")
                if error and request.partition:
                    if not study.failure(request.partition):
                        study.record_failure(request.partition, error)
                    forget_failed(request)
        after = Study(project, study.invocation)
        run_shared(after.ledger.stale(after.final_steps()), "Writing the report")
    return after
