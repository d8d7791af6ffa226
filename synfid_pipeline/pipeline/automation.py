"""What starts an evaluation: the nightly schedule, changed files, and a team's own assets.

A `Study` is the loaded project, its `Graph` names its assets, and a `Partition` is one generator with one seed. A
*publication* is the run that refreshes the leaderboard and the report.
"""

import json
import shutil
import uuid
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg
import psutil

from ..config.method import Partition
from ..config.project import Config, Project, Schedule, Sensor
from ..config.sources import Command
from ..errors import InputError
from ..study.graph import PARTITIONED, REAL
from ..study.inputs import files_in, input_paths, named_tables
from ..study.plan import RunPlan
from ..study.study import Study
from .graph import Graph, partition_key
from .ownership import busy
from .publishing import publication, publish_results, stamps
from .resources import INVOCATION, REGENERATE, observations

_Selections = dict[Partition | None, list[dg.AssetKey]]
"""The assets to materialize for each partition, and under None for the real table."""


def _batch(selections: _Selections, regenerate: Collection[Partition], invocation: str) -> list[dg.RunRequest]:
    """A run for each selection that is not empty. `publish_results` follows them.

    Args:
        selections: What each run materializes.
        regenerate: The partitions whose command is called even if nothing changed.
        invocation: Names the batch, in a tag on each run.
    """
    requests = []
    for partition, assets in selections.items():
        if not assets:
            continue
        tags = {INVOCATION: invocation}
        if partition in regenerate:
            tags[REGENERATE] = "true"
        key = partition_key(partition) if partition else None
        requests.append(dg.RunRequest(partition_key=key, asset_selection=assets, tags=tags))
    return requests


def _all_assets(graph: Graph, partitions: Iterable[Partition], *, real: bool) -> _Selections:
    """Every asset of these partitions and, if `real`, of the real table. The runs reuse what they can.

    It is for where a plan would have to read the tables, which a tick's time limit does not allow.
    """
    selections: _Selections = {None: graph.keys(*REAL)} if real else {}
    for partition in partitions:
        selections[partition] = graph.keys(*PARTITIONED)
    return selections


def _reads_a_database(study: Study) -> bool:
    return any(file.url for file in named_tables(study.project))


def _runs_due(
    graph: Graph, study: Study, instance: dg.DagsterInstance, regenerate: Collection[Partition] = ()
) -> list[dg.RunRequest]:
    """A batch of runs for all that is stale and for the partitions to `regenerate`; failing those, a publication."""
    if not graph.site.alone and not instance.get_latest_materialization_event(graph.site.key("real_events")):
        shutil.rmtree(study.ledger.folder, ignore_errors=True)  # It speaks of a history that is gone.
    partitions = list(filter(graph.has, study.config.partitions))
    if _reads_a_database(study):
        return _batch(_all_assets(graph, partitions, real=True), regenerate, study.invocation)
    plan = RunPlan.of(study, partitions)
    selections: _Selections = {None: graph.selection(plan.real)}
    for partition, tasks in plan.partitions.items():
        selections[partition] = graph.selection(tasks)
    for partition in filter(graph.has, regenerate):
        selections[partition] = graph.selection(study.of_partition(partition))
    return _batch(selections, regenerate, study.invocation) or publication(graph, study)


def _being_written(paths: Iterable[Path]) -> bool:
    """Whether a process on this machine has one of the files open for writing."""
    names = {str(file.resolve()) for path in paths for file in files_in(path)}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if any(file.path in names and getattr(file, "mode", "r") != "r" for file in process.open_files()):
                return True
    return False


def nightly(graph: Graph, when: Schedule) -> dg.ScheduleDefinition:
    """The schedule that evaluates what changed. A cron that Dagster refuses is an InputError."""

    def run_what_changed(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Ask for the stale partitions' runs, and for those of the commands that are marked `nightly`."""
        study = graph.site.study()
        generators = study.config.generators.items()
        always = [name for name, generator in generators if isinstance(generator, Command) and generator.nightly]
        regenerate = [partition for partition in study.config.partitions if partition.generator in always]
        runs = _runs_due(graph, study, context.instance, regenerate)
        if not runs:
            return dg.SkipReason("Everything is up to date.")
        # Dagster wants a key on each of a tick's runs, where there are several.
        return [run.with_replaced_attrs(run_key=str(position)) for position, run in enumerate(runs)]

    try:
        return dg.schedule(
            when.cron,
            name=graph.site.name("nightly"),
            job_name=graph.site.job,
            execution_timezone=when.timezone,
            description="Evaluates what changed, retries what failed, and reruns the commands marked `nightly`.",
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )(run_what_changed)
    except dg.DagsterInvalidDefinitionError:
        raise InputError(f"schedule.cron: {when.cron!r} is not a valid cron schedule") from None


def changed_inputs(graph: Graph, settings: Sensor | None) -> dg.SensorDefinition:
    """The sensor for changed input files. Without `settings` it is there, but stopped.

    Its cursor has the files' stamps: as "seen" after a change, and as "handled" once runs were requested for them.
    """
    site = graph.site

    @dg.sensor(
        name=site.name("changed_inputs"),
        job_name=site.job,
        minimum_interval_seconds=(settings or Sensor()).interval,
        description="Evaluates what changed, once the input files are complete.",
        default_status=dg.DefaultSensorStatus.RUNNING if settings else dg.DefaultSensorStatus.STOPPED,
    )
    def look(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        project = Project.load(site.file)
        now = stamps(project)
        cursor = json.loads(context.cursor or "{}")
        if now == cursor.get("handled"):
            return dg.SkipReason("No input has changed.")
        if now != cursor.get("seen") or _being_written(input_paths(project)):
            context.update_cursor(json.dumps({"seen": now}))
            return dg.SkipReason("An input has changed, and may still be being written.")
        if busy(graph, context.instance):
            return dg.SkipReason("Waiting for the runs under way.")
        study = site.study()
        if Graph.of(study, site) != graph:
            return dg.SkipReason("The config or a rule has changed. Waiting for the definitions to reload.")
        return dg.SensorResult(
            run_requests=_runs_due(graph, study, context.instance),
            asset_events=[] if _reads_a_database(study) else [*observations(site, study, study.config.partitions)],
            cursor=json.dumps({"handled": now}),
        )

    return look


def upstream_assets(graph: Graph, settings: Sensor | None) -> dg.SensorDefinition:
    """The sensor for a team's own assets that produce the tables. `settings` gives its interval.

    Its cursor has, for each such asset, the storage id of the last materialization that it has acted on.
    """

    @dg.sensor(
        name=graph.site.name("upstream_assets"),
        job_name=graph.site.job,
        minimum_interval_seconds=(settings or Sensor()).interval,
        description="Evaluates the tables whose `asset` has been materialized.",
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def look(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        seen = json.loads(context.cursor or "{}")
        latest = {}
        for _, key in graph.producers:
            records = context.instance.fetch_materializations(key, limit=1).records
            latest[key.to_user_string()] = records[0].storage_id if records else 0

        # Both hold generators' names, and None for the real table or the holdout.
        remade, to_regenerate = set(), set()
        for generator, key in graph.producers:
            asset = key.to_user_string()
            if latest[asset] != seen.get(asset, 0):
                remade.add(generator)
                # At the first look, a command's stored table may already come from the last materialization.
                if asset in seen:
                    to_regenerate.add(generator)
        if remade and busy(graph, context.instance):
            return dg.SkipReason("Waiting for the runs under way.")

        real_is_remade = None in remade
        partitions = [Partition(name, seed) for name in graph.generators for seed in graph.seeds]
        affected = [partition for partition in partitions if real_is_remade or partition.generator in remade]
        regenerate = [partition for partition in partitions if partition.generator in to_regenerate]
        runs = _batch(_all_assets(graph, affected, real=real_is_remade), regenerate, uuid.uuid4().hex)
        return dg.SensorResult(run_requests=runs, cursor=json.dumps(latest))

    return look


def automation_of(graph: Graph, config: Config) -> dict[str, Any]:
    """The project's `schedules` and `sensors`, as keyword arguments for Dagster's Definitions."""
    sensors = [changed_inputs(graph, config.sensor), publish_results(graph)]
    if graph.producers:
        sensors.append(upstream_assets(graph, config.sensor))
    return {"schedules": [nightly(graph, config.schedule)] if config.schedule else [], "sensors": sensors}
