"""The shape of the asset graph: which assets and partitions a project has, and which steps each stands for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import dagster as dg

from ..config.method import Partition
from ..metrics.layers import TITLES
from ..study.project import Study
from ..study.steps import Step
from ..study.store import digest

MOST_RULE_ASSETS = 25
"""Past this many rules there is one asset per rule file: each asset costs Dagster about 75 ms per partition."""

REAL_FILE, GENERATOR_INPUTS = dg.AssetKey("real_file"), dg.AssetKey("generator_inputs")
_TRIGGER_ROW = "One row per {}: whether it triggers, and the peak of the tested value."
# kind: group, description, upstream
_KINDS: dict[str, tuple[str, str, list[str]]] = {
    "real_events": ("real", "One row per real transaction, typed and in time order.", ["real_file"]),
    "real_size_distribution": ("real", "One row per real entity and class: its number of rows.", ["real_events"]),
    "baseline_splits": (
        "real",
        "One row per repeat of the baseline: which half each entity or row is in.",
        ["real_events"],
    ),
    "control_assignments": (
        "real",
        "One row per draw of the control: a pseudo-entity for each real row.",
        ["real_size_distribution"],
    ),
    "real_triggers": ("real_rules", _TRIGGER_ROW.format("real entity"), ["real_events"]),
    "control_triggers": ("control_rules", _TRIGGER_ROW.format("pseudo-entity of the control"), ["control_assignments"]),
    "synthetic_events": (
        "synthetic",
        "One row per synthetic transaction, with the real table's types.",
        ["generator_inputs", "real_events"],
    ),
    "assigned_synthetic": (
        "synthetic",
        "One row per synthetic transaction: its own entity, or an assigned one.",
        ["synthetic_events", "real_size_distribution"],
    ),
    "synthetic_triggers": ("synthetic_rules", _TRIGGER_ROW.format("synthetic entity"), ["assigned_synthetic"]),
    "velocity_summary": (
        "fidelity",
        "One row per scope and rule: trigger rates, B_VR, DR and the verdict.",
        ["baseline_splits", "real_triggers", "control_triggers", "synthetic_triggers"],
    ),
    "diagnosis": ("fidelity", "One row per worst rule: the likely causes, with evidence.", ["velocity_summary"]),
    "layers": ("fidelity", "One row per metric: its gap, ratios and verdict.", ["assigned_synthetic"]),
    "scorecard": (
        "results",
        "One row per layer: its ratio and verdict, held against the gates.",
        ["velocity_summary", "diagnosis", "layers"],
    ),
    "leaderboard": ("results", "One row per generator, across its seeds.", ["scorecard"]),
    "report": ("results", "report.html, summary.json and the tables in the output folder.", ["leaderboard"]),
}
PARTITIONED = (
    "synthetic_events",
    "assigned_synthetic",
    "synthetic_triggers",
    "velocity_summary",
    "diagnosis",
    "layers",
    "scorecard",
)


def _identifier(name: str) -> str:
    """Dagster makes output names from asset keys, and takes only ASCII words for them."""
    return name if re.fullmatch(r"[A-Za-z0-9_]+", name) else f"{re.sub(r'[^A-Za-z0-9]+', '_', name)}_{digest(name)[:4]}"


def partition_key(partition: Partition) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"generator": partition.generator, "seed": str(partition.seed)})


def partition_in(tags: Mapping[str, str]) -> Partition | None:
    """The partition of a run."""
    generator, bar, seed = tags.get("dagster/partition", "").partition("|")
    return Partition(generator, int(seed)) if bar else None


@dataclass(frozen=True)
class Graph:
    generators: list[str]
    seeds: list[int]
    layers: list[str]
    rule_assets: dict[str, str]
    """For each rule, the last part of its assets' keys."""
    versions: dict[str, str]
    """For each of those parts, a hash of its rules' meanings."""

    @classmethod
    def of(cls, study: Study) -> Self:
        rules, config = study.rules.active, study.config
        assets = {r.name: _identifier(r.name if len(rules) <= MOST_RULE_ASSETS else r.source) for r in rules}
        versions = {own: digest([r.when.key for r in rules if assets[r.name] == own]) for own in set(assets.values())}
        return cls(sorted(config.generators), config.seeds, list(config.active_layers), assets, versions)

    @cached_property
    def partitions(self) -> dg.MultiPartitionsDefinition:
        keys = {"generator": self.generators, "seed": [str(seed) for seed in self.seeds]}
        return dg.MultiPartitionsDefinition({name: dg.StaticPartitionsDefinition(own) for name, own in keys.items()})

    def has(self, partition: Partition) -> bool:
        return partition.generator in self.generators and partition.seed in self.seeds

    def key_of(self, step: Step) -> dg.AssetKey:
        if step.kind == "generator_output":
            return dg.AssetKey("synthetic_events")
        return dg.AssetKey([step.kind, self.rule_assets.get(step.rule, "")] if step.rule else step.kind.split("/"))

    def selection(self, steps: Iterable[Step]) -> list[dg.AssetKey]:
        """Leaves out what was added to the config after this graph was loaded."""
        known = {key for kind in _KINDS for key in self._keys(kind)}
        return list(dict.fromkeys(key for step in steps if (key := self.key_of(step)) in known))

    def _keys(self, kind: str) -> list[dg.AssetKey]:
        if kind == "layers":
            return [dg.AssetKey([kind, name]) for name in self.layers]
        if kind.endswith("_triggers"):
            return [dg.AssetKey([kind, name]) for name in sorted(self.versions)]
        return [dg.AssetKey(kind)]

    def specs(self, kind: str) -> list[dg.AssetSpec]:
        group, description, upstream = _KINDS[kind]
        return [
            dg.AssetSpec(
                key,
                deps=[parent for name in upstream for parent in self._keys(name)],
                group_name=group,
                description=f"{TITLES[key.path[-1]]}. {description}" if kind == "layers" else description,
                code_version=self.versions[key.path[-1]] if kind.endswith("_triggers") else "1",
                partitions_def=self.partitions if kind in PARTITIONED else None,
            )
            for key in self._keys(kind)
        ]
