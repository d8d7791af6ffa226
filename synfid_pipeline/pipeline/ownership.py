"""A study's own runs. An instance may hold other studies' and other teams' runs, which are never touched."""

import time
from collections.abc import Sequence
from contextlib import suppress

import dagster as dg
from filelock import Timeout

from ..study.store import Store, digest
from ..study.study import Study
from .graph import Graph, partition_in

STUDY = "synfid/study"
"""Tags the runs that a study took part in, with the name of its job."""
DIED = "the run's process ended without a result: it was killed, or ran out of memory"
_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED", "CANCELING")]
_SILENCE = 15
_START_UP = 300


def is_ours(graph: Graph, run: dg.DagsterRun) -> bool:
    """Not so a run that mixes our assets with others."""
    if run.asset_selection:
        return all(map(graph.owns, run.asset_selection))
    return run.job_name == run.tags.get(STUDY) == graph.site.job


def in_one_process(graph: Graph, run: dg.DagsterRun) -> bool:
    """A team's own jobs, and Dagster's job for loose assets, have the team's executor."""
    return graph.site.alone or run.job_name == graph.site.job


def unfinished(graph: Graph, instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    return [run for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)) if is_ours(graph, run)]


def recent(graph: Graph, instance: dg.DagsterInstance) -> Sequence[dg.RunRecord]:
    """The last batch or two, newest first. A run that died before it could be tagged is found by its assets."""
    limit = 2 * len(graph.generators) * len(graph.seeds) + 10
    records = [*instance.get_run_records(dg.RunsFilter(tags={STUDY: graph.site.job}), limit)]
    records += [own for own in instance.get_run_records(limit=limit) if is_ours(graph, own.dagster_run)]
    return sorted({own.storage_id: own for own in records}.values(), key=lambda own: -own.storage_id)


def busy(graph: Graph, instance: dg.DagsterInstance) -> bool:
    """Whether a run is under way, or a backfill has more to launch."""
    if unfinished(graph, instance):
        return True
    last = instance.get_runs(dg.RunsFilter(tags={STUDY: graph.site.job}), limit=10)
    backfills = map(instance.get_backfill, {run.tags.get("dagster/backfill", "") for run in last} - {""})
    return any(
        own and own.status.name == "REQUESTED" and all(map(graph.owns, own.asset_selection or [])) for own in backfills
    )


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
            if (now := instance.get_run_by_id(run.run_id)) and not now.is_finished:
                instance.report_run_failed(now, DIED)
    return untraced


def not_shared(run: dg.DagsterRun, store: Store) -> str:
    """For a run that left no trace in the store."""
    message = (
        f"The run {run.run_id[:8]} has left no trace in {store.folder}. All machines must share that folder: "
        "put the project, or its `store`, on a shared file system."
    )
    return message if run.is_finished else f"{message} If they do, the run died as it started: terminate it."


def forget_unreached(graph: Graph, study: Study, instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Dagster shows what a failed run did not reach as failed, so that is due again even if the store has it."""
    records = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION).records
    reached, partition = {record.asset_key for record in records}, partition_in(run.tags)
    tasks = study.of_partition(partition) if partition and partition in study.config.partitions else []
    for task in [*study.of_real(), *tasks, *study.final_steps()]:
        if (key := graph.key_of(task)) not in reached and key in (run.asset_selection or [key]):
            study.ledger.forget(task)
