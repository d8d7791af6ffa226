"""The sensor that refreshes the leaderboard and the report when a batch of runs ends, even if some failed."""

import json
from collections.abc import Sequence

import dagster as dg

from ..config.project import Project
from ..errors import InputError
from ..study.inputs import input_paths, stamp
from ..study.store import Store, digest
from ..study.study import Study
from .graph import Graph, partition_in
from .ownership import DIED, busy, forget_unreached, reap, recent
from .resources import INVOCATION, invocation_of

PUBLISHES = "synfid/publishes"
"""Tags a publication with its attempt's number, and the runs of `synfid run`, which publishes for itself, with 0."""
_INPUTS = "synfid/inputs"
"""Tags a publication with the stamps of the files as they were when it was asked for."""
_ATTEMPTS = 2


def stamps(project: Project) -> str:
    return digest([stamp(path) for path in input_paths(project)])


def publication(graph: Graph, study: Study, attempt: int = 1) -> list[dg.RunRequest]:
    steps = study.ledger.stale(study.final_steps()) or ([] if study.published() else study.final_steps()[1:])
    tags = {PUBLISHES: str(attempt), INVOCATION: study.invocation, _INPUTS: stamps(study.project)}
    return [dg.RunRequest(asset_selection=graph.selection(steps), tags=tags)] if steps else []


def _settle(graph: Graph, study: Study, instance: dg.DagsterInstance, runs: Sequence[dg.DagsterRun]) -> None:
    """Record what failed runs, such as a killed one, could not. `runs` come newest first."""
    latest = {partition_in(run.tags): run for run in reversed(runs)}
    for partition in study.config.partitions:
        died = partition in latest and latest[partition].is_failure
        if died and not study.finished(partition) and not study.failure(partition):
            study.record_failure(partition, DIED)
    for run in runs:
        if not run.is_success:
            forget_unreached(graph, study, instance, run)


def publish_results(graph: Graph) -> dg.SensorDefinition:
    site = graph.site

    def due(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        project, instance = Project.load(site.file), context.instance
        reap(graph, instance, Store(project.store), queued_elsewhere=bool(project.config.cluster) or not site.alone)
        if busy(graph, instance):
            return dg.SkipReason("Waiting for the runs under way.")
        cursor = json.loads(context.cursor or "0")
        cursor = cursor if isinstance(cursor, dict) else {"after": cursor}  # Earlier versions kept a number.
        records = [
            r
            for r in recent(graph, instance)
            if r.storage_id > cursor["after"] or r.storage_id in cursor.get("open", [])
        ]
        runs = [
            r.dagster_run for r in records if r.dagster_run.is_finished and r.dagster_run.tags.get(PUBLISHES) != "0"
        ]
        after = {
            "after": max([cursor["after"], *(r.storage_id for r in records)]),
            "open": [r.storage_id for r in records if not r.dagster_run.is_finished],
        }
        if not runs and (not cursor.get("failed_on") or cursor["failed_on"] == stamps(project)):
            context.update_cursor(json.dumps(cursor | after))
            return dg.SkipReason("No run has ended since the last look.")
        study = site.study(invocation_of(runs[0]) if runs else None)
        _settle(graph, study, instance, runs)
        attempt = 1
        if runs and all(PUBLISHES in run.tags for run in runs):
            last, now = runs[0], stamps(project)
            edited = last.tags.get(_INPUTS, now) != now  # Perhaps the very cure, made before this look.
            attempt += 0 if edited else int(last.tags[PUBLISHES].replace("true", "1"))
            if not last.is_failure or attempt > _ATTEMPTS:
                # A publication that keeps failing waits for an edit, or for the next batch.
                after["failed_on"] = last.is_failure and now
                return dg.SensorResult(cursor=json.dumps(after))
        return dg.SensorResult(run_requests=publication(graph, study, attempt), cursor=json.dumps(after))

    @dg.sensor(
        name=site.name("publish_results"),
        job_name=site.job,
        minimum_interval_seconds=5,
        description="Refreshes the leaderboard and the report when a batch of runs ends, even if some failed.",
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def look(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        try:
            return due(context)
        except InputError as error:
            return dg.SkipReason(str(error))

    return look
