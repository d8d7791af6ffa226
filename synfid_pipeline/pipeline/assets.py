"""The assets. Each asks the study for one result, which is computed only if the store lacks it, and describes it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import dagster as dg

from ..config.method import Partition
from ..engine.rules import Rule
from ..engine.triggers import Triggers
from ..errors import InputError
from ..metrics.mechanism import layer_result
from ..study import checks
from ..study.comparison import Comparison
from ..study.gates import gates
from ..study.project import Study
from ..study.steps import Step
from ..study.store import digest
from . import metadata
from .graph import GENERATOR_INPUTS, PARTITIONED, REAL_FILE, Graph, partition_in, partition_key
from .metadata import ROWS, Metadata
from .resources import REGENERATE, generator_version, real_version


class Work(NamedTuple):
    """What an asset's body is given."""

    study: Study
    partition: Partition | None
    steps: list[Step]

    @property
    def own(self) -> Comparison:
        assert self.partition
        return self.study.comparison(self.partition)

    @property
    def rules(self) -> list[Rule]:
        names = {step.rule for step in self.steps}
        return [rule for rule in self.study.rules.active if rule.name in names]


def _sizes(work: Work) -> Metadata:
    sizes = work.study.real.sizes()
    return {ROWS: sum(map(len, sizes.values())), "entities": {name: len(own) for name, own in sizes.items()}}


def _assigned(work: Work) -> Metadata:
    return metadata.of_events(work.own.entities()) | {"ids": "assigned" if work.own.assigned else "native"}


def _layer(work: Work) -> Metadata:
    metrics = work.own.layer(work.steps[0].kind.removeprefix("layers/"))
    return metadata.scores(layer_result(metrics)) | {ROWS: len(metrics)}


def _report(work: Work) -> Metadata:
    work.study.publish()
    return {"report": dg.MetadataValue.path(str(work.study.project.output / "report.html"))}


_TRIGGERS: dict[str, Callable[[Work], Sequence[Triggers]]] = {
    "real_triggers": lambda work: work.study.real.triggers(work.rules),
    "control_triggers": lambda work: [Triggers.joined(own) for own in work.study.real.control_triggers(work.rules)],
    "synthetic_triggers": lambda work: work.own.triggers(work.rules),
}
_BODIES: dict[str, Callable[[Work], Metadata]] = {
    "real_events": lambda work: metadata.of_events(work.study.real.events),
    "real_size_distribution": _sizes,
    "baseline_splits": lambda work: {ROWS: sum(1 for _ in work.study.real.splits())},
    "control_assignments": lambda work: {ROWS: len(work.study.real.controls())},
    **{kind: lambda work, run=run: metadata.of_triggers(work.rules, run(work)) for kind, run in _TRIGGERS.items()},
    "synthetic_events": lambda work: metadata.of_events(work.own.events()),
    "assigned_synthetic": _assigned,
    "velocity_summary": lambda work: metadata.of_velocity(work.own.velocity_summary()),
    "diagnosis": lambda work: metadata.of_diagnosis(work.own.diagnosis()),
    "layers": _layer,
    "scorecard": lambda work: metadata.of_scorecard(work.own.scorecard()),
    "leaderboard": lambda work: metadata.of_leaderboard(work.study.summary()),
    "report": _report,
}
_CHECKS: dict[str, tuple[dict[str, str], Callable[[Work], list[checks.Check]]]] = {
    "synthetic_events": (
        {
            "columns_present": "Every column that a rule reads is there, and not all null.",
            "classes_plausible": "Each class has between half and twice its real share of the rows.",
            "time_span_plausible": "The times lie in the real span, and cover about as much of it.",
        },
        lambda work: work.own.table_checks(),
    ),
    "assigned_synthetic": (
        {"sizes_match": "Entity sizes pass a KS test against the real ones, class by class."},
        lambda work: [work.own.size_check()],
    ),
    "scorecard": (
        {"gates": "No figure is above its limit under `gates` in the config."},
        lambda work: [gates(work.study.config.gates, work.own.scorecard())],
    ),
}


@contextmanager
def _failure_recorded(study: Study, partition: Partition | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        expected = isinstance(error, InputError)
        if partition in study.config.partitions and partition:
            study.record_failure(partition, str(error) if expected else f"{type(error).__name__}: {error}")
        if expected:
            raise dg.Failure(str(error)) from None
        raise


def _steps(study: Study, kind: str, partition: Partition | None) -> list[Step]:
    if partition:
        study.comparison(partition)  # Runs the generator's command, whose output the keys depend on.
        return study.of_partition(partition)
    return study.final_steps() if kind in ("leaderboard", "report") else study.steps.of_real()


def _asset(graph: Graph, kind: str) -> dg.AssetsDefinition:
    descriptions, run_checks = _CHECKS.get(kind, ({}, lambda _: []))
    several = kind == "layers" or kind in _TRIGGERS

    @dg.multi_asset(
        name=kind,
        specs=graph.specs(kind),
        check_specs=[
            dg.AssetCheckSpec(name, asset=kind, description=text, partitions_def=graph.partitions)
            for name, text in descriptions.items()
        ],
        can_subset=several,
        required_resource_keys={"study"},
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[Any]]:
        study: Study = context.resources.study
        partition = partition_in(context.run.tags) if kind in PARTITIONED else None
        with _failure_recorded(study, partition):
            if partition and kind == "synthetic_events" and REGENERATE in context.run.tags:
                study.files.regenerate(partition)
            selected = defaultdict(list)
            for step in _steps(study, kind, partition):
                if (key := graph.key_of(step)) in context.selected_asset_keys:
                    selected[key].append(step)
            if kind in _TRIGGERS:  # Together, so that the missing rules share one sort and one pass.
                _TRIGGERS[kind](Work(study, partition, [step for steps in selected.values() for step in steps]))
            # Neighbouring runs start at opposite ends, so they split the real side's work instead of queueing for it.
            backwards = partition in study.config.partitions[1::2]
            # A reused result is reported too: Dagster would skip all that is downstream of a silent asset.
            for key, steps in reversed(selected.items()) if backwards else selected.items():
                about = _BODIES[kind](work := Work(study, partition, steps))
                yield dg.MaterializeResult(
                    asset_key=key,
                    metadata={"result": "computed" if any(map(study.computed_now, steps)) else "reused", **about},
                    data_version=dg.DataVersion(steps[0].key if len(steps) == 1 else digest([s.key for s in steps])),
                    check_results=[metadata.check_result(check) for check in run_checks(work)],
                )
                for step in steps:
                    study.ledger.mark_materialized(step)

    return materialize


def assets_of(graph: Graph, file: Path) -> list[dg.AssetsDefinition | dg.SourceAsset]:
    @dg.observable_source_asset(key=REAL_FILE, group_name="inputs", description="The real table's file.")
    def real_file() -> dg.DataVersion:
        return dg.DataVersion(real_version(Study.load(file)))

    @dg.observable_source_asset(
        key=GENERATOR_INPUTS,
        group_name="inputs",
        description="A generator's file, or its command and what that reads.",
        partitions_def=graph.partitions,
    )
    def generator_inputs() -> dg.DataVersionsByPartition:
        study = Study.load(file)
        partitions = filter(graph.has, study.config.partitions)
        return dg.DataVersionsByPartition({partition_key(own): generator_version(study, own) for own in partitions})

    return [real_file, generator_inputs, *(_asset(graph, kind) for kind in _BODIES if graph.specs(kind))]
