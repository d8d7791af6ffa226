"""The shape of the asset graph: which assets and partitions a project has, and which steps each stands for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import dagster as dg

from ..config.method import Partition
from ..metrics.layers import TITLES
from ..study.graph import STEPS
from ..study.step import RULES, Step, Task
from ..study.store import digest
from ..study.study import Study

MOST_RULE_ASSETS = 25
"""Past this many rules there is one asset per rule file: each asset costs Dagster about 75 ms per partition."""

REAL_FILE, GENERATOR_INPUTS = dg.AssetKey("real_file"), dg.AssetKey("generator_inputs")
_BY_NAME = {step.name: step for step in STEPS}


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
    parts: dict[str, list[str]]
    """Of each step."""
    rule_assets: dict[str, str]
    """For each rule, the last part of its assets' keys."""
    versions: dict[str, str]
    """For each of those parts, a hash of its rules' meanings."""

    @classmethod
    def of(cls, study: Study) -> Self:
        rules, config = study.rules.active, study.config
        assets = {r.name: _identifier(r.name if len(rules) <= MOST_RULE_ASSETS else r.source) for r in rules}
        versions = {own: digest([r.when.key for r in rules if assets[r.name] == own]) for own in set(assets.values())}
        parts = {step.name: list(step.parts_of(study.work)) for step in STEPS}
        return cls(sorted(config.generators), config.seeds, parts, assets, versions)

    @cached_property
    def partitions(self) -> dg.MultiPartitionsDefinition:
        keys = {"generator": self.generators, "seed": [str(seed) for seed in self.seeds]}
        return dg.MultiPartitionsDefinition({name: dg.StaticPartitionsDefinition(own) for name, own in keys.items()})

    def has(self, partition: Partition) -> bool:
        return partition.generator in self.generators and partition.seed in self.seeds

    def key_of(self, task: Task) -> dg.AssetKey:
        if task.kind == "generator_output":
            return dg.AssetKey("synthetic_events")
        part = self.rule_assets.get(task.rule, "") if task.rule else task.part
        return dg.AssetKey([task.kind, part] if task.part and not _BY_NAME[task.kind].one_asset else task.kind)

    def selection(self, tasks: Iterable[Task]) -> list[dg.AssetKey]:
        """Leaves out what was added to the config after this graph was loaded."""
        known = {key for step in STEPS for key in self._keys(step)}
        return list(dict.fromkeys(key for task in tasks if (key := self.key_of(task)) in known))

    def _keys(self, step: Step[Any]) -> list[dg.AssetKey]:
        parts = sorted(self.versions) if step.parts == RULES else self.parts[step.name]
        return list(
            dict.fromkeys(
                dg.AssetKey([step.name, part] if part and not step.one_asset else step.name) for part in parts
            )
        )

    def specs(self, step: Step[Any]) -> list[dg.AssetSpec]:
        return [
            dg.AssetSpec(
                key,
                deps=[*(parent for read in step.reads for parent in self._keys(read)), *filter(None, [step.source])],
                group_name=step.group,
                description=f"{TITLES[key.path[-1]]}. {step.description}"
                if key.path[0] == "layers"
                else step.description,
                code_version=self.versions[key.path[-1]] if step.parts == RULES else "1",
                partitions_def=self.partitions if step.partitioned else None,
            )
            for key in self._keys(step)
        ]
