"""The steps for one generator and seed. Each computes whatever it needs that the store lacks."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..assignment import assign, ks_statistic, numbered
from ..config.method import Partition
from ..diagnosis import causes, evidence
from ..engine.rules import Rule
from ..engine.triggers import Triggers, run_rules
from ..metrics import velocity
from ..metrics.mechanism import NotApplicable, layer_result, unavailable
from ..metrics.noise import NO_RATIO, Sizes
from ..tables.events import ALL, Events
from . import checks
from .cache import ARRAY, EVENTS, JSON, TRIGGERS
from .gates import gates
from .real_side import RealSide

_log = logging.getLogger("synfid")


@dataclass
class Comparison:
    real: RealSide
    partition: Partition

    def __post_init__(self) -> None:
        self.steps, self.cache, self.rules = self.real.steps, self.real.cache, self.real.rules
        self.steps.inputs.prepare(self.partition, self.cache)

    def events(self) -> Events:
        key = self.steps.synthetic_events(self.partition).key
        return self.cache.get(
            key, EVENTS, lambda: self.steps.inputs.synthetic(self.partition, self.real.events, self.cache)
        )

    @property
    def assigned(self) -> bool:
        return self.events().ids is None

    def entities(self) -> Events:
        """The table with its own entities, or with pseudo-entities."""
        events = self.events()

        def draw() -> np.ndarray:
            own = (
                events
                if events.ids
                else assign(events, self.real.sizes(), self.partition.seed, self.real.method.assignment)
            )
            return own.entity.codes

        codes = self.cache.get(self.steps.assigned_synthetic(self.partition).key, ARRAY, draw)
        return events if events.ids else events.with_ids(numbered(codes))

    def triggers(self, rules: Sequence[Rule]) -> list[Triggers]:
        keys = [self.steps.synthetic_triggers(self.partition, rule).key for rule in rules]
        return self.cache.get_many(
            keys, TRIGGERS, lambda missing: run_rules(self.entities(), [rules[i] for i in missing])
        )

    def table_checks(self) -> list[checks.Check]:
        real, own = self.real.events, self.events()
        return [
            checks.columns_present(own, self.rules),
            checks.classes_plausible(real, own),
            checks.time_span_plausible(real, own),
        ]

    def size_check(self) -> checks.Check:
        return checks.sizes_match(self.real.sizes(), self.entities())

    def velocity_summary(self) -> dict[str, Any]:
        return dict(self.cache.get(self.steps.velocity_summary(self.partition).key, JSON, self._velocity))

    def _rates(self, sizes: Sizes) -> velocity.Rates:
        real, own, scopes = self.real, self.entities(), list(self.real.events.scopes())
        rates = velocity.trigger_rates(own, self.triggers(self.rules), scopes)
        real_rates, halves, rehearsals = (
            real.rates(),
            real.half_rates(),
            real.rehearsal_rates(sizes.level, sizes.assigned),
        )
        if not sizes.assigned:
            return velocity.Rates(real_rates, rates, halves, real_rates, rates, halves, rehearsals)
        thinned = real.assigner.matched(own, sizes.real, self.partition.seed)
        matched = rates if thinned is own else velocity.rates_of(thinned, self.rules, scopes)
        control = real.control_rates(len(thinned))
        return velocity.Rates(real_rates, rates, halves, control, matched, real.rehearsal_rates(0, True), rehearsals)

    def _velocity(self) -> dict[str, Any]:
        _log.info("Running the rules")
        real, own = self.real.events, self.entities()
        sizes = Sizes.of(real, own, self.assigned)
        scopes, undefined = velocity.velocity_fidelity(real, own, self.rules, self._rates(sizes), sizes)
        warnings = [*own.notes.warnings, *checks.id_warnings(self.events()), *checks.date_warnings(own, self.rules)]
        warnings += [problem for check in (*self.table_checks(), self.size_check()) for problem in check.problems]
        unread = [name for name in own.notes.absent if name not in self.table_checks()[0].offending]
        warnings += [f"The column {name!r} is missing, and counts as all null." for name in unread]
        return {
            "entities": "assigned" if self.assigned else "native",
            "rows": len(own),
            "dropped_rows": own.notes.dropped_rows,
            "size_ks": ks_statistic(real.sizes, own.sizes),
            "scopes": scopes,
            "warnings": warnings + undefined,
        }

    def layer(self, name: str) -> list[dict[str, Any]]:
        def measure() -> list[dict[str, Any]]:
            _log.info(f"Measuring the layer {name}")
            own = self.entities()
            try:
                judge = self.real.judge(name, own.notes.absent)
            except NotApplicable as reason:
                return [unavailable(name, name, str(reason))]
            return judge.compare(own.keeping(set(judge.real.columns)), self.assigned, self.partition.seed)

        return list(self.cache.get(self.steps.layer(self.partition, name).key, JSON, measure))

    def diagnosis(self) -> dict[str, Any]:
        return dict(self.cache.get(self.steps.diagnosis(self.partition).key, JSON, self._diagnosis))

    def _diagnosis(self) -> dict[str, Any]:
        _log.info("Diagnosing the worst rules")
        worst = [
            self.steps.rules.named(name) for name in causes.worst_rules(self.velocity_summary()["scopes"][ALL]["rules"])
        ]
        tables = zip(self.rules, self.real.triggers(self.rules), self.triggers(self.rules), strict=True)
        return {
            "rules": [self.explain(rule) for rule in worst],
            "threshold_transfer": {
                rule.name: evidence.threshold_transfer(rule.test, real.peak, own.peak)
                for rule, real, own in tables
                if rule.test and real.peak is not None and own.peak is not None
                if not evidence.carries_ids(rule.test.value, self.real.events.schema)
            },
            "figures": {
                "shapes": evidence.table_shapes(self.real.events, self.entities()),
                "rules": {rule.name: self._rule_figures(rule) for rule in worst},
            },
        }

    def explain(self, rule: Rule) -> dict[str, Any]:
        real, own, scores = (
            self.real.events,
            self.entities(),
            self.velocity_summary()["scopes"][ALL]["rules"][rule.name],
        )
        return {
            "rule": rule.name,
            **{key: scores[key] for key in ("real", "control", "synthetic", "gap", "adjusted_gap", "verdict")},
            "direction": "more" if scores["synthetic"] > scores["real"] else "fewer" if scores["gap"] else "as many",
            "control_share": causes.control_share(scores),
            "causes": causes.diagnose(real, own, rule, scores, self.real.assigner if self.assigned else None),
            "entities": {
                "real": evidence.triggering_profile(real, self.real.triggers([rule])[0]),
                "synthetic": evidence.triggering_profile(own, self.triggers([rule])[0]),
            },
        }

    def _rule_figures(self, rule: Rule) -> dict[str, Any]:
        sides: dict[str, Sequence[Triggers]] = {"real": self.real.triggers([rule]), "synthetic": self.triggers([rule])}
        if self.assigned:
            sides["control"] = self.real.control_triggers([rule])[0]
        shown = rule.test and not evidence.names_ids(rule, self.real.events.schema)
        return {
            "curves": evidence.threshold_curves(rule.test, sides) if rule.test and shown else None,
            "columns": evidence.column_comparisons(self.real.events, self.entities(), rule),
        }

    def scorecard(self) -> dict[str, Any]:
        """An entry of the summary's `results`."""
        return dict(self.cache.get(self.steps.scorecard(self.partition).key, JSON, self._scorecard))

    def _scorecard(self) -> dict[str, Any]:
        own, diagnosis = self.velocity_summary(), self.diagnosis()
        metrics = {name: self.layer(name) for name in self.real.method.active_layers}
        scope = own["scopes"][ALL]
        layers: dict[str, Any] = {name: layer_result(entries) for name, entries in metrics.items()}
        layers["P4"] = {key: scope[key] for key in ("dr", "dr_adjusted", "verdict")}
        layers["P4"]["degraded"] = [name for name, rule in scope["rules"].items() if rule["verdict"] == "degraded"]
        result = {
            **self.partition._asdict(),
            **own,
            "layers": layers,
            "metrics": [entry for entries in metrics.values() for entry in entries],
            "diagnosis": diagnosis["rules"],
            "threshold_transfer": diagnosis["threshold_transfer"],
        }
        if unrated := sum(entry["dr_adjusted"] is None for entry in result["metrics"]):
            result["warnings"] = [*own["warnings"], f"{unrated} metric(s) have {NO_RATIO}; each gives its reason."]
        return result | {"failed_gates": gates(self.real.method.gates, result).problems}
