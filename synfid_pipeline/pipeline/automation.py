"""What starts an evaluation: the nightly schedule, changed files, and a team's own assets."""

import json
import shutil
import uuid
from collections.abc import Collection, Iterable, Mapping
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
from ..study.plan import Plan
from ..study.study import Study
from .graph import Graph, partition_key
from .ownership import busy
from .publishing import publication, publish_results, stamps
from .resources import INVOCATION, REGENERATE, observations


def _batch(
    selections: Mapping[Partition | None, list[dg.AssetKey]], regenerate: Collection[Partition], invocation: str
) -> list[dg.RunRequest]:
    """A run for the real side, under None, and for each partition. `publish_results` follows them."""
    return [
        dg.RunRequest(
            partition_key=partition and partition_key(partition),
            asset_selection=selection,
            tags={INVOCATION: invocation} | ({REGENERATE: "true"} if partition in regenerate else {}),
        )
        for partition, selection in selections.items()
        if selection
    ]


def _whole(graph: Graph, partitions: Iterable[Partition], *, real: bool) -> dict[Partition | None, list[dg.AssetKey]]:
    """With no plan, which would read the tables within a tick's time limit. The runs reuse what they can."""
    return {own: graph.keys(*PARTITIONED if own else REAL) for own in [*[None] * real, *partitions]}


def _reads_a_database(study: Study) -> bool:
    return any(file.url for file in named_tables(study.project))


def _what_changed(
    graph: Graph, study: Study, instance: dg.DagsterInstance, regenerate: Collection[Partition] = ()
) -> list[dg.RunRequest]:
    if not graph.site.alone and not instance.get_latest_materialization_event(graph.site.key("real_events")):
        shutil.rmtree(study.ledger.folder, ignore_errors=True)  # It speaks of a history that is gone.
    partitions = list(filter(graph.has, study.config.partitions))
    if _reads_a_database(study):
        return _batch(_whole(graph, partitions, real=True), regenerate, study.invocation)
    plan = Plan.of(study, partitions)
    tasks = plan.partitions | {own: study.of_partition(own) for own in regenerate if graph.has(own)}
    selections = {partition: graph.selection(own) for partition, own in [(None, plan.real), *tasks.items()]}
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
    def run_what_changed(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        study = graph.site.study()
        always = [name for name, own in study.config.generators.items() if isinstance(own, Command) and own.nightly]
        regenerate = [partition for partition in study.config.partitions if partition.generator in always]
        runs = enumerate(_what_changed(graph, study, context.instance, regenerate))
        return [run.with_replaced_attrs(run_key=str(position)) for position, run in runs] or dg.SkipReason(
            "Everything is up to date."
        )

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
    site = graph.site

    @dg.sensor(
        name=site.name("changed_inputs"),
        job_name=site.job,
        minimum_interval_seconds=(settings or Sensor()).interval,
        description="Evaluates what changed, once the input files are complete.",
        default_status=dg.DefaultSensorStatus.RUNNING if settings else dg.DefaultSensorStatus.STOPPED,
    )
    def look(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        now, cursor = stamps(project := Project.load(site.file)), json.loads(context.cursor or "{}")
        if now == cursor.get("handled"):
            return dg.SkipReason("No input has changed.")
        if now != cursor.get("seen") or _being_written(input_paths(project)):
            context.update_cursor(json.dumps({"seen": now}))
            return dg.SkipReason("An input has changed, and may still be being written.")
        if busy(graph, context.instance):
            return dg.SkipReason("Waiting for the runs under way.")
        if Graph.of(study := site.study(), site) != graph:
            return dg.SkipReason("The config or a rule has changed. Waiting for the definitions to reload.")
        return dg.SensorResult(
            run_requests=_what_changed(graph, study, context.instance),
            asset_events=[] if _reads_a_database(study) else [*observations(site, study, study.config.partitions)],
            cursor=json.dumps({"handled": now}),
        )

    return look


def upstream_assets(graph: Graph, settings: Sensor | None) -> dg.SensorDefinition:
    @dg.sensor(
        name=graph.site.name("upstream_assets"),
        job_name=graph.site.job,
        minimum_interval_seconds=(settings or Sensor()).interval,
        description="Evaluates the tables whose `asset` has been materialized.",
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def look(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        seen, now = json.loads(context.cursor or "{}"), {}
        for _, key in graph.producers:
            records = context.instance.fetch_materializations(key, limit=1).records
            now[key.to_user_string()] = records[0].storage_id if records else 0
        fresh = [
            (generator, name)
            for generator, key in graph.producers
            if now[name := key.to_user_string()] != seen.get(name, 0)
        ]
        if fresh and busy(graph, context.instance):
            return dg.SkipReason("Waiting for the runs under way.")
        real, remade = any(not generator for generator, _ in fresh), {generator for generator, _ in fresh}
        partitions = [Partition(name, seed) for name in graph.generators for seed in graph.seeds]
        selections = _whole(graph, [own for own in partitions if real or own.generator in remade], real=real)
        # At the first look, a command's stored table may already come from the last materialization.
        again = {generator for generator, name in fresh if name in seen}
        runs = _batch(selections, [own for own in partitions if own.generator in again], uuid.uuid4().hex)
        return dg.SensorResult(run_requests=runs, cursor=json.dumps(now))

    return look


def automation_of(graph: Graph, config: Config) -> dict[str, Any]:
    sensors = [changed_inputs(graph, config.sensor), publish_results(graph)]
    sensors += [upstream_assets(graph, config.sensor)] if graph.producers else []
    return {"schedules": [nightly(graph, config.schedule)] if config.schedule else [], "sensors": sensors}
