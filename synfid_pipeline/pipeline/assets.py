"""The assets. Each asks the study for one result, which is computed only if the store lacks it, and describes it.

A `Step` is a cached computation, and the `Graph` says which assets and partitions stand for each.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import dagster as dg

from ..config.method import Partition
from ..errors import InputError
from ..store.entries import digest
from ..study.graph import FINAL, STEPS
from ..study.step import RULES, Step, Task, Work
from ..study.study import Study
from . import checks, metadata
from .graph import GENERATOR_INPUTS, REAL_FILE, Graph, partition_in, partition_key
from .resources import REGENERATE, asked_for_alone, generator_version, real_version


@contextmanager
def _failure_recorded(study: Study, partition: Partition | None) -> Iterator[None]:
    """An error in the block is stored as the partition's failure, if there is one. An InputError fails the asset."""
    known = partition in study.config.partitions
    try:
        with study.recording_failure(partition) if partition and known else nullcontext():
            yield
    except InputError as error:
        raise dg.Failure(str(error)) from None


def _asset(graph: Graph, step: Step[Any]) -> dg.AssetsDefinition:
    """The Dagster definition that materializes a step's assets, with their metadata and checks."""

    @dg.multi_asset(
        name=graph.site.name(step.name),
        specs=graph.specs(step),
        check_specs=checks.specs(graph, step),
        can_subset=bool(step.parts) and not step.one_asset,
        required_resource_keys={graph.site.resource},
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[Any]]:
        """Compute the selected parts of the step, and report each with its metadata, version and checks."""
        study: Study = getattr(context.resources, graph.site.resource)
        partition = partition_in(context.run.tags) if step.partitioned else None
        with _failure_recorded(study, partition):
            if step in FINAL and asked_for_alone(context.run):
                study.evaluate_pending()
            work = _work_for(study, step, partition)
            if partition and step.source and REGENERATE in context.run.tags:
                study.files.regenerate(partition)
            names = [task.part for task in step.tasks(work) if graph.key_of(task) in context.selected_asset_keys]
            _compute(study, step, work, names, partition)
            if step is STEPS[-1]:
                study.publish()

            tasks = study.of_partition(partition) if partition and step.source else step.tasks(work, names)
            tasks_by_asset = defaultdict(list)
            for task in tasks:
                if graph.key_of(task) in context.selected_asset_keys:
                    tasks_by_asset[graph.key_of(task)].append(task)
            # A reused result is reported too: Dagster would skip all that is downstream of a silent asset.
            for key, of_asset in tasks_by_asset.items():
                yield _result(graph, study, step, work, key, of_asset)
                for task in of_asset:
                    study.ledger.mark_materialized(task)

    return materialize


def _work_for(study: Study, step: Step[Any], partition: Partition | None) -> Work:
    """What the step is given: one partition, all that have ended if it sums them up, or else the real side alone."""
    if partition:
        return study.on(partition)
    return study.final() if step in FINAL else study.work


def _compute(study: Study, step: Step[Any], work: Work, parts: list[str], partition: Partition | None) -> None:
    """Put these parts of a step, such as some rules or layers, into the store unless it has them."""
    # Rules go together, so that they share one pass. With other parts, neighbouring runs start at opposite ends, and
    # so split the real side's work instead of queueing for it.
    batches = [parts] if step.parts == RULES else [[part] for part in parts]
    if partition in study.config.partitions[1::2]:
        batches.reverse()
    for batch in batches:
        step.each(work, batch)


def _result(
    graph: Graph, study: Study, step: Step[Any], work: Work, key: dg.AssetKey, tasks: list[Task]
) -> dg.MaterializeResult[Any]:
    """What Dagster records of one asset, whose `tasks` are in the store. Their keys there make its data version."""
    parts = [task.part for task in tasks if task.kind == step.name]
    results = dict(zip(parts, step.each(work, parts), strict=True))
    about = metadata.describe(step, study, graph.site, results)
    about = about | {"result": "computed" if any(map(study.computed_now, tasks)) else "reused"}
    version = tasks[0].key if len(tasks) == 1 else digest([task.key for task in tasks])
    return dg.MaterializeResult(
        asset_key=key,
        metadata=about,
        data_version=dg.DataVersion(version),
        check_results=checks.results(step, study, work),
    )


def assets_of(graph: Graph) -> list[dg.AssetsDefinition | dg.SourceAsset]:
    """The two observed inputs, and a definition for each step that has assets in this project."""
    site, group = graph.site, graph.site.name("inputs")

    @dg.observable_source_asset(key=site.key(REAL_FILE), group_name=group, description="The real table's file.")
    def real_file() -> dg.DataVersion:
        return dg.DataVersion(real_version(site.study()))

    @dg.observable_source_asset(
        key=site.key(GENERATOR_INPUTS),
        group_name=group,
        description="A generator's file, or its command and what that reads.",
        partitions_def=graph.partitions,
    )
    def generator_inputs() -> dg.DataVersionsByPartition:
        study = site.study()
        partitions = filter(graph.has, study.config.partitions)
        versions: dict[str, str] = {
            partition_key(partition): generator_version(study, partition) for partition in partitions
        }
        return dg.DataVersionsByPartition(versions)

    return [real_file, generator_inputs, *(_asset(graph, step) for step in STEPS if graph.specs(step))]
