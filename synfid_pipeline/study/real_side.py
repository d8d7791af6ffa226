"""The steps on the real table, which all generators share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..assignment import SizeDistribution, numbered, size_distribution
from ..compiled import Flags
from ..engine.rules import Rule, check_names, check_types
from ..engine.triggers import Triggers, run_rules
from ..metrics import noise, velocity
from ..metrics.distances import known_mean
from ..metrics.layers import LAYERS
from ..metrics.mechanism import Judge, Profiles
from ..tables.events import Events
from .cache import ARRAY, ARRAYS, EVENTS, JSON, TRIGGERS, Cache
from .steps import Steps


def real_counts(real: Events, rules: Sequence[Rule], tables: Sequence[Triggers]) -> dict[str, Any]:
    """The summary's `real`."""
    scopes = {
        scope: {
            "entities": int(members.sum()),
            "triggered": {r.name: int((t.triggered & members).sum()) for r, t in zip(rules, tables, strict=True)},
        }
        for scope, members in real.scopes().items()
    }
    return {"rows": len(real), "dropped_rows": real.notes.dropped_rows, "scopes": scopes}


@dataclass
class RealSide:
    steps: Steps
    cache: Cache
    _judges: dict[object, Judge] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.method, self.rules = self.steps.method, self.steps.rules.active

    @cached_property
    def events(self) -> Events:
        real = self.cache.get(self.steps.real_events().key, EVENTS, self.steps.inputs.real)
        check_names(self.rules, self.method.columns, [*self.method.columns.values(), *real.columns])
        check_types(self.rules, real)
        return real

    def sizes(self) -> SizeDistribution:
        def count() -> dict[str, list[int]]:
            return {name: sizes.tolist() for name, sizes in size_distribution(self.events).items()}

        stored, roles = self.cache.get(self.steps.real_size_distribution().key, JSON, count), self.method.columns
        return SizeDistribution(
            {name: np.array(own) for name, own in stored.items()}, roles["entity"], roles.get("label")
        )

    @cached_property
    def assigner(self) -> noise.Assigner:
        return noise.Assigner(self.sizes(), self.method.assignment)

    def splits(self) -> Iterator[Flags]:
        """For each repeat of the baseline, the entities or rows in the second half."""
        baseline = self.method.baseline
        count = self.events.entities if baseline.split == "entity" else len(self.events)

        def draw() -> np.ndarray:
            return np.array([np.packbits(half) for half in noise.splits(count, baseline.repeats, baseline.seed)])

        packed = self.cache.get(self.steps.baseline_splits().key, ARRAY, draw)
        return (np.unpackbits(half, count=count).astype(bool) for half in packed)

    def controls(self) -> list[Events]:
        def draw() -> np.ndarray:
            rows = velocity.for_rules(self.events, [])
            return np.array([events.entity.codes for events in self.assigner.controls(rows, len(rows))])

        draws = self.cache.get(self.steps.control_assignments().key, ARRAY, draw)
        return [self.events.with_ids(numbered(codes)) for codes in draws]

    def triggers(self, rules: Sequence[Rule]) -> list[Triggers]:
        keys = [self.steps.real_triggers(rule).key for rule in rules]
        return self.cache.get_many(keys, TRIGGERS, lambda missing: run_rules(self.events, [rules[i] for i in missing]))

    def control_triggers(self, rules: Sequence[Rule]) -> list[list[Triggers]]:
        """Per rule, a table for each draw of the control. They are stored end to end."""
        controls = self.controls()

        def run(missing: list[int]) -> list[Triggers]:
            draws = [run_rules(control, [rules[i] for i in missing]) for control in controls]
            return [Triggers.joined(tables) for tables in zip(*draws, strict=True)]

        tables = self.cache.get_many([self.steps.control_triggers(rule).key for rule in rules], TRIGGERS, run)
        return [table.split([control.entities for control in controls]) for table in tables]

    def _per_rule(self, name: tuple[object, ...], rates: Callable[[list[Rule]], np.ndarray]) -> np.ndarray:
        """Rates that take passes of the engine are kept per rule, so that editing one reruns one."""
        keys = [self.steps.shared(*name, rule.when.key) for rule in self.rules]
        own = self.cache.get_many(
            keys, ARRAY, lambda gone: list(np.moveaxis(rates([self.rules[i] for i in gone]), -1, 0))
        )
        return np.stack(own, axis=-1)

    def rates(self) -> np.ndarray:
        return velocity.trigger_rates(self.events, self.triggers(self.rules), self.events.scopes())

    def _reaveraged(self, name: tuple[object, ...], splits: Callable[[], Iterator[Flags]]) -> np.ndarray:
        key = self.steps.shared(*name, [rule.when.key for rule in self.rules])
        return self.cache.get(
            key, ARRAY, lambda: velocity.entity_split_rates(self.events, self.triggers(self.rules), splits())
        )

    def half_rates(self) -> np.ndarray:
        name = "halves", self.method.baseline.model_dump()
        if self.method.baseline.split == "entity":
            return self._reaveraged(name, self.splits)
        return self._per_rule(name, lambda rules: velocity.row_split_rates(self.events, rules, self.splits()))

    def rehearsal_rates(self, level: int, assigned: bool) -> np.ndarray:
        seed = self.method.baseline.seed
        if not assigned:
            return self._reaveraged(
                ("parts", seed, level), lambda: noise.splits(self.events.entities, 200, seed, level)
            )
        return self._per_rule(
            ("assigned parts", self.method.assignment, seed, level),
            lambda rules: velocity.assigned_split_rates(self.events, rules, self.assigner, seed, level),
        )

    def control_rates(self, rows: int) -> np.ndarray:
        if rows < len(self.events):
            return self._per_rule(
                ("thinned control", self.method.assignment, rows),
                lambda rules: velocity.control_rates(self.events, rules, self.assigner, rows),
            )
        draws, scopes = zip(*self.control_triggers(self.rules), strict=True), list(self.events.scopes())
        rates = [velocity.trigger_rates(e, tables, scopes) for e, tables in zip(self.controls(), draws, strict=True)]
        return np.asarray(known_mean(rates, axis=0))

    def judge(self, name: str, absent: list[str]) -> Judge:
        layer = LAYERS[name]
        left_out = tuple(absent) if layer.shared_columns else ()

        def memo(parts: tuple[Any, ...], compute: Callable[[], Profiles]) -> Profiles:
            return self.cache.get(
                self.steps.shared(name, self.steps.layer_settings(name), left_out, parts), ARRAYS, compute
            )

        if (name, left_out) not in self._judges:
            needed = layer.also_reads(self.rules, self.method.columns)
            kept = self.events.columns.keys() - left_out - (set(self.events.row_keys) - needed)
            setup = layer.build(self.events.keeping(kept), self.rules)
            self._judges[name, left_out] = Judge(name, layer, setup, self.assigner, self.method.baseline.seed, memo)
        return self._judges[name, left_out]
