"""The nightly schedule, the sensor for changed inputs, and the sensor that publishes when the runs are done."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg
import psutil
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus

from ..config.method import Partition
from ..config.project import Config, Project, Schedule, Sensor
from ..config.sources import Command
from ..errors import InputError
from ..study.inputs import files_in, input_paths, stamp
from ..study.plan import Plan
from ..study.store import Store, digest
from ..study.study import Study
from .graph import Graph, partition_in, partition_key
from .history import DIED, UNFINISHED, reap
from .resources import INVOCATION, REGENERATE, observations

JOB = "evaluate"
_PUBLISHES = "synfid/publishes"


def requests(graph: Graph, study: Study, regenerate: Collection[Partition] = ()) -> list[dg.RunRequest]:
    """A run for the real side and for each partition with something to do. `publish_results` follows them."""
    plan = Plan.of(study, filter(graph.has, study.config.partitions))
    partitions = plan.partitions | {own: study.of_partition(own) for own in regenerate if graph.has(own)}
    runs = [
        dg.RunRequest(
            partition_key=partition_key(partition),
            asset_selection=selection,
            tags={REGENERATE: "true"} if partition in regenerate else {},
        )
        for partition, steps in partitions.items()
        if (selection := graph.selection(steps))
    ]
    if real := graph.selection(plan.real):
        runs.insert(0, dg.RunRequest(asset_selection=real))
    return runs or _publication(graph, study)


def _publication(graph: Graph, study: Study) -> list[dg.RunRequest]:
    steps = study.ledger.stale(study.final_steps()) or ([] if study.published() else study.final_steps()[1:])
    return [dg.RunRequest(asset_selection=graph.selection(steps), tags={_PUBLISHES: "true"})] if steps else []


def _busy(instance: dg.DagsterInstance) -> bool:
    backfills = instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED]), limit=1)
    return bool(backfills or instance.get_runs(dg.RunsFilter(statuses=UNFINISHED), limit=1))


def _being_written(paths: Iterable[Path]) -> bool:
    """Whether a process on this machine has one of the files open for writing."""
    names = {str(file.resolve()) for path in paths for file in files_in(path)}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if any(file.path in names and getattr(file, "mode", "r") != "r" for file in process.open_files()):
                return True
    return False


def nightly(graph: Graph, file: Path, settings: Schedule | None) -> dg.ScheduleDefinition:
    def run_what_changed() -> list[dg.RunRequest] | dg.SkipReason:
        study = Study.load(file)
        always = [name for name, own in study.config.generators.items() if isinstance(own, Command) and own.nightly]
        regenerate = [partition for partition in study.config.partitions if partition.generator in always]
        runs = enumerate(requests(graph, study, regenerate))
        return [run.with_replaced_attrs(run_key=str(position)) for position, run in runs] or dg.SkipReason(
            "Everything is up to date."
        )

    when = settings or Schedule()
    try:
        return dg.schedule(
            when.cron,
            name="nightly",
            job_name=JOB,
            execution_timezone=when.timezone,
            description="Evaluates what changed, retries what failed, and reruns the commands marked `nightly`.",
            default_status=dg.DefaultScheduleStatus.RUNNING if settings else dg.DefaultScheduleStatus.STOPPED,
        )(run_what_changed)
    except dg.DagsterInvalidDefinitionError:
        raise InputError(f"schedule.cron: {when.cron!r} is not a valid cron schedule") from None


def changed_inputs(graph: Graph, file: Path, settings: Sensor | None) -> dg.SensorDefinition:
    @dg.sensor(
        name="changed_inputs",
        job_name=JOB,
        minimum_interval_seconds=(settings or Sensor()).interval,
        description="Evaluates what changed, once the input files are complete.",
        default_status=dg.DefaultSensorStatus.RUNNING if settings else dg.DefaultSensorStatus.STOPPED,
    )
    def look(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        paths = input_paths(project := Project.load(file))
        now, cursor = digest([stamp(path) for path in paths]), json.loads(context.cursor or "{}")
        if now == cursor.get("handled"):
            return dg.SkipReason("No input has changed.")
        if now != cursor.get("seen") or _being_written(paths):
            context.update_cursor(json.dumps({"seen": now}))
            return dg.SkipReason("An input has changed, and may still be being written.")
        if _busy(context.instance):
            return dg.SkipReason("Waiting for the runs under way.")
        if Graph.of(study := Study(project)) != graph:
            return dg.SkipReason("The config or a rule has changed. Waiting for the definitions to reload.")
        return dg.SensorResult(
            run_requests=requests(graph, study),
            asset_events=list(observations(study, study.config.partitions)),
            cursor=json.dumps({"handled": now}),
        )

    return look


def _record_deaths(study: Study, runs: Iterable[dg.DagsterRun]) -> None:
    """A run that was killed could not record its own failure. `runs` come newest first."""
    latest: dict[Any, dg.DagsterRun] = {}
    for run in runs:
        latest.setdefault(partition_in(run.tags), run)
    for partition in study.config.partitions:
        died = partition in latest and latest[partition].status == dg.DagsterRunStatus.FAILURE
        if died and not study.finished(partition) and not study.failure(partition):
            study.record_failure(partition, DIED)


def publish_results(graph: Graph, file: Path) -> dg.SensorDefinition:
    @dg.sensor(
        name="publish_results",
        job_name=JOB,
        minimum_interval_seconds=5,
        description="Refreshes the leaderboard and the report when a batch of runs ends, even if some failed.",
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def look(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        project, instance = Project.load(file), context.instance
        reap(instance, Store(project.store), queued_elsewhere=bool(project.config.cluster))
        if _busy(instance):
            return dg.SkipReason("Waiting for the runs under way.")
        recent = instance.get_run_records(limit=1)
        if not recent or str(recent[0].storage_id) == context.cursor:
            return dg.SkipReason("No run has ended since the last look.")
        records = instance.get_run_records(limit=2 * len(project.config.partitions) + 10)
        runs = [record.dagster_run for record in records if record.storage_id > int(context.cursor or 0)]
        # `synfid run` publishes for itself, and a publication that failed must not set off another.
        publication = []
        if runs := [run for run in runs if INVOCATION not in run.tags and _PUBLISHES not in run.tags]:
            _record_deaths(study := Study(project), runs)
            publication = _publication(graph, study)
        return dg.SensorResult(run_requests=publication, cursor=str(recent[0].storage_id))

    return look


def automation_of(graph: Graph, file: Path, config: Config) -> dict[str, Any]:
    sensors = [changed_inputs(graph, file, config.sensor), publish_results(graph, file)]
    return {"schedules": [nightly(graph, file, config.schedule)], "sensors": sensors}
