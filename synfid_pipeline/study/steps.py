"""What each result depends on. Its key is the hash of exactly that, known without computing anything."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version

from ..bundle import PACKAGE
from ..config.method import Method, Partition
from ..engine.rules import Rule, RuleSet
from ..metrics.downstream import window_features
from .inputs import Ingredients, Inputs
from .store import digest


@cache
def code_version() -> str:
    """Of the source itself, so that no change to the method can leave a stale number behind."""
    files = sorted(p for p in PACKAGE.rglob("*") if p.suffix in (".py", ".html", ".css"))
    sources = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]
    return digest([sources, *map(version, ("numpy", "scipy", "scikit-learn", "pandas", "pyarrow", "duckdb"))])


@dataclass(frozen=True, eq=False)
class Step:
    kind: str
    ingredients: Ingredients
    partition: Partition | None = None
    rule: str | None = None

    @property
    def asset(self) -> str:
        return f"{self.kind}/{self.rule}" if self.rule else self.kind

    @cached_property
    def key(self) -> str:
        return digest([self.kind, self.ingredients])

    def to_dict(self) -> dict[str, str | int | None]:
        generator, seed = self.partition or (None, None)
        return {"asset": self.asset, "generator": generator, "seed": seed, "rule": self.rule}


@dataclass
class Steps:
    method: Method
    rules: RuleSet
    inputs: Inputs

    @cached_property
    def _real(self) -> Ingredients:
        return {"synfid's code": code_version(), **self.inputs.real_ingredients()}

    @cached_property
    def _assignment(self) -> Ingredients:
        return {"the assignment mode": self.method.assignment}

    @cached_property
    def _baseline(self) -> Ingredients:
        return {"the baseline settings": digest(self.method.baseline.model_dump())}

    @cached_property
    def _meanings(self) -> Ingredients:
        return {"the rules": digest([(rule.name, rule.when.key) for rule in self.rules.active])}

    def _synthetic(self, partition: Partition) -> Ingredients:
        return self._real | {"the generator's name": partition.generator} | self.inputs.synthetic_ingredients(partition)

    def _assigned(self, partition: Partition) -> Ingredients:
        return self._synthetic(partition) | self._assignment | {"the seed": str(partition.seed)}

    def shared(self, *parts: object) -> str:
        """The key of work on the real side that is no asset, as it depends on a synthetic table's size."""
        return digest([self._real, parts])

    def real_events(self) -> Step:
        return Step("real_events", self._real)

    def real_size_distribution(self) -> Step:
        return Step("real_size_distribution", self._real)

    def baseline_splits(self) -> Step:
        return Step("baseline_splits", self._real | self._baseline)

    def control_assignments(self) -> Step:
        return Step("control_assignments", self._real | self._assignment)

    def real_triggers(self, rule: Rule) -> Step:
        return Step("real_triggers", self._real | {"the rule": rule.when.key}, rule=rule.name)

    def control_triggers(self, rule: Rule) -> Step:
        return Step("control_triggers", self._real | self._assignment | {"the rule": rule.when.key}, rule=rule.name)

    def synthetic_events(self, partition: Partition) -> Step:
        return Step("synthetic_events", self._synthetic(partition), partition)

    def assigned_synthetic(self, partition: Partition) -> Step:
        return Step("assigned_synthetic", self._assigned(partition), partition)

    def synthetic_triggers(self, partition: Partition, rule: Rule) -> Step:
        return Step("synthetic_triggers", self._assigned(partition) | {"the rule": rule.when.key}, partition, rule.name)

    def velocity_summary(self, partition: Partition) -> Step:
        return Step("velocity_summary", self._assigned(partition) | self._baseline | self._meanings, partition)

    def diagnosis(self, partition: Partition) -> Step:
        return Step("diagnosis", self.velocity_summary(partition).ingredients, partition)

    def layer_settings(self, name: str) -> Ingredients:
        settings = self._assignment | {"the baseline's seed": str(self.method.baseline.seed)}
        return settings | (self._features if name == "downstream" else {})

    @cached_property
    def _features(self) -> Ingredients:
        return {"the rules' windows": digest([n.key for n in window_features(self.rules.active, self.method.columns)])}

    def layer(self, partition: Partition, name: str) -> Step:
        return Step(f"layers/{name}", self._assigned(partition) | self.layer_settings(name), partition)

    def results(self, partition: Partition) -> list[Step]:
        """The steps whose presence makes a partition finished."""
        layers = [self.layer(partition, name) for name in self.method.active_layers]
        return [self.velocity_summary(partition), self.diagnosis(partition), *layers]

    def scorecard(self, partition: Partition) -> Step:
        settings = {"the gates or layers": digest([self.method.gates, self.method.active_layers])}
        return Step("scorecard", self.velocity_summary(partition).ingredients | settings, partition)

    def of_real(self) -> list[Step]:
        tables = [step(rule) for step in (self.real_triggers, self.control_triggers) for rule in self.rules.active]
        firsts = self.real_events, self.real_size_distribution, self.baseline_splits, self.control_assignments
        return [*(step() for step in firsts), *tables]

    def of_partition(self, partition: Partition) -> list[Step]:
        tables = [self.synthetic_triggers(partition, rule) for rule in self.rules.active]
        firsts = self.synthetic_events(partition), self.assigned_synthetic(partition)
        return [*firsts, *tables, *self.results(partition), self.scorecard(partition)]

    def leaderboard(self, outcomes: dict[Partition, str]) -> Step:
        """`outcomes` holds a hash of each partition's results or failure."""
        settings = digest([self.method.gates, self.rules.skipped, self.method.active_layers, self.method.title])
        own = {
            "the gates, layers or title": settings,
            "the results": digest([[*p, state] for p, state in outcomes.items()]),
        }
        return Step("leaderboard", self._real | self._assignment | self._baseline | self._meanings | own)

    def report(self, leaderboard: Step) -> Step:
        wording = digest([rule.text.model_dump() for rule in self.rules.active])
        return Step("report", leaderboard.ingredients | {"the rules' text": wording})
