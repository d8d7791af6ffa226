"""The shape of the asset graph: which assets and partitions a project has, and which steps each stands for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import dagster as dg

from ..config.method import Partition
from ..config.project import Config
from ..metrics.layers import TITLES
from ..study.graph import STEPS
from ..study.step import RULES, Step, Task
from ..study.store import digest
from ..study.study import Study
from .site import Site, identifier

MOST_RULE_ASSETS = 25
"""Past this many rules there is one asset per rule file, as each asset costs Dagster time in every run."""

REAL_FILE, GENERATOR_INPUTS, HANDOVER = "real_file", "generator_inputs", "handover"
_BY_NAME = {step.name: step for step in STEPS}


def partition_key(partition: Partition) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"generator": partition.generator, "seed": str(partition.seed)})


def partition_in(tags: Mapping[str, str]) -> Partition | None:
    """The partition of a run, if it has the form of ours."""
    generator, bar, seed = tags.get("dagster/partition", "").partition("|")
    return Partition(generator, int(seed)) if bar and seed.isdecimal() else None


def _producers(config: Config) -> list[tuple[str | None, dg.AssetKey]]:
    sources = [(None, config.real), (None, config.holdout), *config.generators.items()]
    paths = [(name, getattr(source, "asset", None)) for name, source in sources]
    return [(name, dg.AssetKey.from_user_string("/".join(path))) for name, path in paths if path]


@dataclass(frozen=True)
class Graph:
    site: Site
    generators: list[str]
    seeds: list[int]
    parts: dict[str, list[str]]
    """Of each step."""
    rule_assets: dict[str, str]
    """For each rule, the last part of its assets' keys."""
    versions: dict[str, str]
    """For each of those parts, a hash of its rules' meanings."""
    producers: list[tuple[str | None, dg.AssetKey]]
    """The team's own assets, each with the generator whose table it makes, or None for the real side."""

    @classmethod
    def of(cls, study: Study, site: Site | None = None) -> Self:
        rules, config = study.rules.active, study.config
        assets = {r.name: identifier(r.name if len(rules) <= MOST_RULE_ASSETS else r.source) for r in rules}
        versions = {own: digest([r.when.key for r in rules if assets[r.name] == own]) for own in set(assets.values())}
        parts = {step.name: list(step.parts_of(study.work)) for step in STEPS}
        site = site or Site(study.project.file)
        return cls(site, sorted(config.generators), sorted(config.seeds), parts, assets, versions, _producers(config))

    @cached_property
    def partitions(self) -> dg.MultiPartitionsDefinition:
        keys = {"generator": self.generators, "seed": [str(seed) for seed in self.seeds]}
        return dg.MultiPartitionsDefinition({name: dg.StaticPartitionsDefinition(own) for name, own in keys.items()})

    def has(self, partition: Partition) -> bool:
        return partition.generator in self.generators and partition.seed in self.seeds

    def owns(self, key: dg.AssetKey) -> bool:
        """Also the asset of a rule or layer that has since been removed."""
        if tuple(key.path[: (depth := len(self.site.prefix))]) != self.site.prefix or len(key.path) == depth:
            return False
        name, *part = key.path[depth:]
        step = _BY_NAME.get(name)
        return len(part) == bool(step.parts and not step.one_asset) if step else (name, part) == (HANDOVER, [])

    def _key(self, step: Step[Any], part: str) -> dg.AssetKey:
        return self.site.key(step.name, part) if part and not step.one_asset else self.site.key(step.name)

    def key_of(self, task: Task) -> dg.AssetKey:
        if task.kind == "generator_output":
            return self.site.key("synthetic_events")
        return self._key(_BY_NAME[task.kind], self.rule_assets.get(task.rule, "") if task.rule else task.part)

    def keys(self, *steps: Step[Any]) -> list[dg.AssetKey]:
        parts = {step: sorted(self.versions) if step.parts == RULES else self.parts[step.name] for step in steps}
        return list(dict.fromkeys(self._key(step, part) for step in steps for part in parts[step]))

    def selection(self, tasks: Iterable[Task]) -> list[dg.AssetKey]:
        """Leaves out what was added to the config after this graph was loaded."""
        known = set(self.keys(*STEPS))
        return list(dict.fromkeys(key for task in tasks if (key := self.key_of(task)) in known))

    def _parents(self, step: Step[Any]) -> list[dg.AssetKey | dg.AssetDep]:
        if not step.source:
            return [*self.keys(*step.reads)]
        theirs = {key for generator, key in self.producers if bool(generator) == step.partitioned}
        whole = [dg.AssetDep(key, partition_mapping=dg.AllPartitionMapping()) for key in sorted(theirs)]
        return [*self.keys(*step.reads), self.site.key(step.source), *whole]

    def specs(self, step: Step[Any]) -> list[dg.AssetSpec]:
        return [
            dg.AssetSpec(
                key,
                deps=self._parents(step),
                group_name=self.site.name(step.group),
                description=f"{TITLES[key.path[-1]]}. {step.description}"
                if step.name == "layers"
                else step.description,
                code_version=self.versions[key.path[-1]] if step.parts == RULES else "1",
                partitions_def=self.partitions if step.partitioned else None,
            )
            for key in self.keys(step)
        ]
