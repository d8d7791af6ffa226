"""The sensor that refreshes the leaderboard and the report when a batch of runs ends, even if some failed.

A *publication* is the run that does so. A file's *stamp* is its name, size and time of change. A `Study` is the loaded
project, and its `Graph` names its assets.
"""

from collections.abc import Sequence
from typing import Literal, Self

import dagster as dg
from pydantic import BaseModel, ValidationError

from ..config.project import Project
from ..errors import InputError
from ..store.entries import Store, digest
from ..study.inputs import input_paths, stamp
from ..study.study import Study
from .graph import HANDOVER, Graph, partition_in
from .ownership import DIED, busy, forget_unreached, not_shared, reap, recent
from .resources import INVOCATION, PUBLISHES, REGENERATE, invocation_of, publishes_for_itself

_INPUTS = "synfid/inputs"
"""Tags a publication with the stamps of the files as they were when it was asked for."""


def stamps(project: Project) -> str:
    """A hash of the input files' stamps, which tells that one was edited without reading any."""
    return digest([stamp(path) for path in input_paths(project)])


def publication(graph: Graph, study: Study, attempt: int = 1) -> list[dg.RunRequest]:
    """The run that brings the leaderboard and the output folder up to date, as a list; empty if they are."""
    steps = study.ledger.stale(study.final_steps())
    if not steps and not study.published():  # The store is up to date, but the files are not.
        steps = study.final_steps()[1:]  # The first is the leaderboard. The report's step writes the files.
    tags = {PUBLISHES: str(attempt), INVOCATION: study.invocation, _INPUTS: stamps(study.project)}
    return [dg.RunRequest(asset_selection=graph.selection(steps), tags=tags)] if steps else []


def _settle(graph: Graph, study: Study, instance: dg.DagsterInstance, runs: Sequence[dg.DagsterRun]) -> None:
    """Record the failures that these runs, newest first, could not record themselves, as a killed one cannot."""
    # A handover that is refused fails its run, and says nothing of the partition's evaluation.
    evaluations = [run for run in runs if run.asset_selection != {graph.site.key(HANDOVER)}]
    latest = {partition_in(run.tags): run for run in reversed(evaluations)}
    for partition in study.config.partitions:
        run = latest.get(partition)
        if run is None or run.is_success:
            continue
        if REGENERATE in run.tags:
            # It may have ended before its first step, and the table that it was to replace must not pass for new.
            study.files.regenerate(partition, unless_made_by=invocation_of(run))
        if run.is_failure and not study.finished(partition) and not study.failure(partition):
            study.record_failure(partition, DIED)
    for run in runs:
        if not run.is_success:
            forget_unreached(graph, study, instance, run)


class _Cursor(BaseModel):
    """What the sensor remembers between looks."""

    after: int = 0
    """The storage id of the newest run that it has seen."""
    open: list[int] = []
    """Those of the runs that had not ended."""
    failed_on: str | Literal[False] = False
    """The stamps of the inputs with which publishing failed for the last time."""

    @classmethod
    def read(cls, text: str | None) -> Self:
        """The cursor in this JSON. An unreadable one starts afresh, which costs a second look at the last runs."""
        try:
            return cls.model_validate_json(text or "")
        except ValidationError:
            return cls()


def _next_attempt(runs: Sequence[dg.DagsterRun], project: Project) -> int | None:
    """Which attempt at publishing is due, 1 or 2, or None if none is.

    Args:
        runs: The runs since the last look, newest first. One whose tag is "0" or absent was no publication.
    """
    if not runs or any(run.tags.get(PUBLISHES, "0") == "0" for run in runs):
        return 1
    last, now = runs[0], stamps(project)
    if not last.is_failure:
        return None
    if last.tags.get(_INPUTS, now) != now:  # The edit may be the very cure, made before this look.
        return 1
    return 2 if last.tags[PUBLISHES] == "1" else None


def _look(graph: Graph, context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
    """One tick of the sensor: once no run is under way, settle those that ended, and ask for a publication if due."""
    project, instance = Project.load(graph.site.file), context.instance
    store = Store.of(project)
    untraced = reap(graph, instance, store)
    if busy(graph, instance):
        return dg.SkipReason(not_shared(untraced[0], store) if untraced else "Waiting for the runs under way.")

    # The cursor has the last run that a tick saw, those that were still open, and the inputs of a failed publication.
    seen = _Cursor.read(context.cursor)
    records = [
        record for record in recent(graph, instance) if record.storage_id > seen.after or record.storage_id in seen.open
    ]
    ended = [record.dagster_run for record in records if record.dagster_run.is_finished]
    runs = [run for run in ended if not publishes_for_itself(run)]  # The newest first.
    cursor = _Cursor(
        after=max([seen.after, *(record.storage_id for record in records)]),
        open=[record.storage_id for record in records if not record.dagster_run.is_finished],
    )
    edited_since_failure = seen.failed_on and seen.failed_on != stamps(project)
    if not runs and not edited_since_failure:
        cursor.failed_on = seen.failed_on
        context.update_cursor(cursor.model_dump_json())
        return dg.SkipReason("No run has ended since the last look.")
    if runs and runs[0].is_success and not store.signed_in(runs[0].run_id):
        context.log.warning(not_shared(runs[0], store))

    study = graph.site.study(invocation_of(runs[0]) if runs else None)
    _settle(graph, study, instance, runs)
    attempt = _next_attempt(runs, project)
    if attempt is None:
        # A publication that keeps failing waits for an edit, or for the next batch.
        cursor.failed_on = stamps(project) if runs[0].is_failure else False
        return dg.SensorResult(cursor=cursor.model_dump_json())
    return dg.SensorResult(run_requests=publication(graph, study, attempt), cursor=cursor.model_dump_json())


def publish_results(graph: Graph) -> dg.SensorDefinition:
    """The sensor that publishes after each batch of runs. A mistake in the project is its reason to skip."""
    site = graph.site

    @dg.sensor(
        name=site.name("publish_results"),
        job_name=site.job,
        minimum_interval_seconds=5,
        description="Refreshes the leaderboard and the report when a batch of runs ends, even if some failed.",
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def look(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        try:
            return _look(graph, context)
        except InputError as error:
            return dg.SkipReason(str(error))

    return look
