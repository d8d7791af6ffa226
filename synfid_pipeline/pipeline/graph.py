"""The shape of the asset graph: which assets and partitions a project has, and which steps each stands for.

A `Step` is a cached computation, perhaps with a *part* for each rule or group of metrics. A `Task` is one such result.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import dagster as dg

from ..config.method import Partition
from ..config.project import Config
from ..evaluation.metrics.layers import TITLES
from ..store.entries import digest
from ..study.graph import STEPS
from ..study.step import RULES, Step, Task
from ..study.study import Study
from .site import Site, identifier

MOST_RULE_ASSETS = 25
"""Past this many rules there is one asset per rule file, as each asset costs Dagster time in every run."""

REAL_FILE, GENERATOR_INPUTS, HANDOVER = "real_file", "generator_inputs", "handover"
_BY_NAME = {step.name: step for step in STEPS}


def partition_key(partition: Partition) -> dg.MultiPartitionKey:
    """Dagster's key for a generator and seed."""
    return dg.MultiPartitionKey({"generator": partition.generator, "seed": str(partition.seed)})


def partition_in(tags: Mapping[str, str]) -> Partition | None:
    """The partition of the run with these tags, if it has the form of ours."""
    generator, bar, seed = tags.get("dagster/partition", "").partition("|")
    return Partition(generator, int(seed)) if bar and seed.isdecimal() else None


def _producers(config: Config) -> list[tuple[str | None, dg.AssetKey]]:
    """The assets that the config names as making its tables, each with its generator, or None for the real side."""
    sources = [(None, config.real), (None, config.holdout), *config.generators.items()]
    paths = [(name, getattr(source, "asset", None)) for name, source in sources]
    return [(name, dg.AssetKey.from_user_string("/".join(path))) for name, path in paths if path]


@dataclass(frozen=True)
class Graph:
    """A study's assets and partitions, as they were when its definitions were loaded."""

    site: Site
    generators: list[str]
    seeds: list[int]
    parts: dict[str, list[str]]
    """For each step's name, its parts, such as the layers."""
    rule_assets: dict[str, str]
    """For each rule, the last part of its assets' keys."""
    versions: dict[str, str]
    """For each of those parts, a hash of its rules' meanings."""
    producers: list[tuple[str | None, dg.AssetKey]]
    """The team's own assets, each with the generator whose table it makes, or None for the real side."""

    @classmethod
    def of(cls, study: Study, site: Site | None = None) -> Self:
        """The graph for the study's config and rules. Without a `site`, its keys have no prefix."""
        rules, config = study.rules.active, study.config
        asset_per_rule = len(rules) <= MOST_RULE_ASSETS
        rule_assets = {rule.name: identifier(rule.name if asset_per_rule else rule.source) for rule in rules}
        meanings = defaultdict(list)
        for rule in rules:
            meanings[rule_assets[rule.name]].append(rule.when.key)
        return cls(
            site=site or Site(study.project.file),
            generators=sorted(config.generators),
            seeds=sorted(config.seeds),
            parts={step.name: list(step.parts_of(study.work)) for step in STEPS},
            rule_assets=rule_assets,
            versions={asset: digest(keys) for asset, keys in meanings.items()},
            producers=_producers(config),
        )

    @cached_property
    def partitions(self) -> dg.MultiPartitionsDefinition:
        """One for each generator and seed."""
        generators = dg.StaticPartitionsDefinition(self.generators)
        seeds = dg.StaticPartitionsDefinition([str(seed) for seed in self.seeds])
        return dg.MultiPartitionsDefinition({"generator": generators, "seed": seeds})

    def has(self, partition: Partition) -> bool:
        return partition.generator in self.generators and partition.seed in self.seeds

    def owns(self, key: dg.AssetKey) -> bool:
        """Whether the key has the form of one of this study's, even if its rule or layer has since been removed."""
        depth = len(self.site.prefix)
        if tuple(key.path[:depth]) != self.site.prefix or len(key.path) == depth:
            return False
        name, *rest = key.path[depth:]
        step = _BY_NAME.get(name)
        if not step:
            return name == HANDOVER and not rest
        has_asset_per_part = step.parts and not step.one_asset
        return len(rest) == (1 if has_asset_per_part else 0)

    def _key(self, step: Step[Any], part: str) -> dg.AssetKey:
        """The key of the asset for this part of a step. The part is empty for a step that has none."""
        return self.site.key(step.name, part) if part and not step.one_asset else self.site.key(step.name)

    def key_of(self, task: Task) -> dg.AssetKey:
        """The key of the asset that carries out the task."""
        if task.kind == "generator_output":
            return self.site.key("synthetic_events")
        part = self.rule_assets.get(task.rule, "") if task.rule else task.part
        return self._key(_BY_NAME[task.kind], part)

    def keys(self, *steps: Step[Any]) -> list[dg.AssetKey]:
        """The keys of these steps' assets, each once."""
        keys = []
        for step in steps:
            parts = sorted(self.versions) if step.parts == RULES else self.parts[step.name]
            keys += [self._key(step, part) for part in parts]
        return list(dict.fromkeys(keys))

    def selection(self, tasks: Iterable[Task]) -> list[dg.AssetKey]:
        """The keys of the tasks' assets, but for what was added to the config after this graph was loaded."""
        known = set(self.keys(*STEPS))
        return [key for key in dict.fromkeys(map(self.key_of, tasks)) if key in known]

    def _parents(self, step: Step[Any]) -> list[dg.AssetKey | dg.AssetDep]:
        """What a step's assets depend on: the steps that it reads, its input files, and the assets that make those."""
        if not step.source:
            return [*self.keys(*step.reads)]
        producers = {key for generator, key in self.producers if bool(generator) == step.partitioned}
        # A team's asset has partitions of its own, or none, so each of ours depends on all of them.
        upstream = [dg.AssetDep(key, partition_mapping=dg.AllPartitionMapping()) for key in sorted(producers)]
        return [*self.keys(*step.reads), self.site.key(step.source), *upstream]

    def specs(self, step: Step[Any]) -> list[dg.AssetSpec]:
        """The specs of a step's assets. A rule's asset changes its code version when the rule's meaning changes."""
        specs = []
        for key in self.keys(step):
            part = key.path[-1]
            spec = dg.AssetSpec(
                key,
                deps=self._parents(step),
                group_name=self.site.name(step.group),
                description=f"{TITLES[part]}. {step.description}" if step.name == "layers" else step.description,
                code_version=self.versions[part] if step.parts == RULES else "1",
                partitions_def=self.partitions if step.partitioned else None,
            )
            specs.append(spec)
        return specs
