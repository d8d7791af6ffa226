"""A study's own runs. An instance may hold other studies' and other teams' runs, which are never touched.

A `Study` is one loaded project. Its `Graph` knows its asset keys and its job, and its `Store` holds its runs' locks.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

import dagster as dg
from filelock import Timeout

from ..store.entries import Store, digest
from ..study.study import Study
from .graph import Graph, partition_in
from .internals import enqueue_again

STUDY = "synfid/study"
"""Tags the runs that a study took part in, with the name of its job."""
BACKFILL = "dagster/backfill"
"""Dagster tags the runs of a backfill with its id."""
DIED = "the run's process ended without a result: it was killed, or ran out of memory"
_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED", "CANCELING")]
_SILENCE = 15
"""Seconds without an event, after which a run's lock is tried to see whether it is alive."""
_START_UP = 300
"""The same for a run that is still starting, and so may not have taken its lock yet."""


def is_ours(graph: Graph, run: dg.DagsterRun) -> bool:
    """Whether a run is of this study's assets alone. One that mixes them with others is not."""
    if run.asset_selection:
        return all(map(graph.owns, run.asset_selection))
    return run.job_name == run.tags.get(STUDY) == graph.site.job


def in_one_process(graph: Graph, run: dg.DagsterRun) -> bool:
    """Whether all of a run's steps share one process.

    A team's own jobs, and Dagster's job for loose assets, have the team's executor, which may use several.
    """
    return graph.site.alone or run.job_name == graph.site.job


def unfinished(graph: Graph, instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    """The study's runs that are queued or under way."""
    return [run for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)) if is_ours(graph, run)]


def recent(graph: Graph, instance: dg.DagsterInstance) -> Sequence[dg.RunRecord]:
    """The runs of the study's last batch or two, newest first. One that died untagged is known by its assets."""
    limit = 2 * len(graph.generators) * len(graph.seeds) + 10
    records = [*instance.get_run_records(dg.RunsFilter(tags={STUDY: graph.site.job}), limit)]
    records += [record for record in instance.get_run_records(limit=limit) if is_ours(graph, record.dagster_run)]
    return sorted({record.storage_id: record for record in records}.values(), key=lambda record: -record.storage_id)


def busy(graph: Graph, instance: dg.DagsterInstance) -> bool:
    """Whether a run is under way, or a backfill has more to launch."""
    if unfinished(graph, instance):
        return True
    last = instance.get_runs(dg.RunsFilter(tags={STUDY: graph.site.job}), limit=10)
    for backfill_id in {run.tags.get(BACKFILL, "") for run in last} - {""}:
        backfill = instance.get_backfill(backfill_id)
        if backfill and backfill.status.name == "REQUESTED" and all(map(graph.owns, backfill.asset_selection or [])):
            return True
    return False


def _runs_are_local(graph: Graph, instance: dg.DagsterInstance) -> bool:
    """Whether every run starts on this machine, and so sees the same folders."""
    return graph.site.alone and isinstance(instance.run_launcher, dg.DefaultRunLauncher)


def reap(graph: Graph, instance: dg.DagsterInstance, store: Store) -> list[dg.DagsterRun]:
    """Fail our runs whose process is gone, which would otherwise hold their place in the queue for ever.

    A live run holds a lock in the store. A free lock says nothing unless the run provably uses this very store: on
    Kubernetes, say, each container may have a copy of the project.

    Returns:
        The silent runs that left no trace in this store, and so were left alone.
    """
    local, untraced = _runs_are_local(graph, instance), []
    for run in unfinished(graph, instance):
        starting = run.status == dg.DagsterRunStatus.STARTING
        waiting = run.status == dg.DagsterRunStatus.QUEUED or (starting and not local)
        if waiting or not in_one_process(graph, run):
            continue
        last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        if time.time() - max((record.timestamp for record in last), default=0) < (_START_UP if starting else _SILENCE):
            continue
        if not local and not store.signed_in(run.run_id):
            untraced.append(run)
            continue
        with suppress(Timeout), store.lock(digest(run.run_id), wait=False):
            fail_unless_finished(instance, run.run_id)
    return untraced


def resume_backfills(graph: Graph, instance: dg.DagsterInstance, store: Store) -> None:
    """Put back in the queue the runs of a backfill that ended with `synfid ui`. Call it while no daemon runs.

    They would otherwise count as dead, and fail their backfill. The store has what they had finished.
    """
    if not _runs_are_local(graph, instance):  # A cluster's workers go on by themselves.
        return
    cut_short = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED")]
    for run in instance.get_runs(dg.RunsFilter(statuses=cut_short)):
        if BACKFILL in run.tags and is_ours(graph, run):
            with suppress(Timeout), store.lock(digest(run.run_id), wait=False):
                enqueue_again(instance, run)


def fail_unless_finished(instance: dg.DagsterInstance, run_id: str) -> None:
    """Mark a run whose process is gone as failed. It is looked up afresh, as it may have ended properly just now."""
    run = instance.get_run_by_id(run_id)
    if run and not run.is_finished:
        instance.report_run_failed(run, DIED)


def not_shared(run: dg.DagsterRun, store: Store) -> str:
    """The message for a run that left no trace in the store, as happens when machines do not share it."""
    message = (
        f"The run {run.run_id[:8]} has left no trace in {store.folder}. All machines must share that folder: "
        "put the project, or its `store`, on a shared file system."
    )
    return message if run.is_finished else f"{message} If they do, the run died as it started: terminate it."


def forget_unreached(graph: Graph, study: Study, instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Make due again the tasks that a failed run selected and did not materialize.

    Dagster shows those as failed, so they need another run even if the store has their results.
    """
    records = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION).records
    reached, partition = {record.asset_key for record in records}, partition_in(run.tags)
    tasks = study.of_partition(partition) if partition and partition in study.config.partitions else []
    for task in [*study.of_real(), *tasks, *study.final_steps()]:
        key = graph.key_of(task)
        was_selected = not run.asset_selection or key in run.asset_selection
        if was_selected and key not in reached:
            study.ledger.forget(task)
