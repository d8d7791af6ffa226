"""Names the cause of a rule's gap, by how much of it each experiment closes or reproduces."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..assignment import ks_statistic, seeded
from ..engine.rules import Rule
from ..engine.triggers import run_rules
from ..entities.kinds import Kind
from ..results.diagnosis import Cause
from ..results.scores import RuleScore
from ..tables.events import Events
from . import experiments
from .evidence import named_columns

WORST = 3
_ENOUGH = 0.3
"""The least share of a gap that makes a cause worth naming."""
_NO_MEMORY = 0.25


def worst_rules(rules: dict[str, RuleScore]) -> list[str]:
    """Of one scope's rules, those beyond their noise band, and then those that the missing ids move most."""
    degraded = [name for name, rule in rules.items() if rule.verdict == "degraded"]
    imposed = [name for name, rule in rules.items() if name not in degraded and _control_matters(rule)]
    degraded.sort(key=lambda name: -(rules[name].adjusted_gap or 0))
    imposed.sort(key=lambda name: -(rules[name].gap or 0))
    return (degraded + imposed)[:WORST]


def control_share(rule: RuleScore) -> float | None:
    """How much of the gap real rows without ids show too, from 0 to 1."""
    if rule.control is None or rule.real is None or rule.synthetic is None or not rule.gap:
        return None
    return float(np.clip((rule.control - rule.real) / (rule.synthetic - rule.real), 0, 1))


def _control_matters(rule: RuleScore) -> bool:
    return (control_share(rule) or 0) >= _ENOUGH and (rule.dr or 0) > 4


def diagnose(real: Events, synthetic: Events, rule: Rule, scores: RuleScore, kind: Kind) -> list[Cause]:
    """Causes, the likeliest first; none where the gap is noise."""
    causes = []
    if scores.verdict == "degraded":
        found = [cause for cause in _Case(real, synthetic, rule, kind).causes() if cause.share >= _ENOUGH]
        causes = sorted(found, key=lambda cause: -round(cause.share, 1)) or [
            _cause(
                "unexplained", None, 0, "No single cause",
                f"No repair of one column or of the times closes {_ENOUGH:.0%} of the gap, and no one lost link "
                "reproduces that much.",
                "Look at the layers for entity sizes and sequences: several faults are likely to act together.",
            )
        ]  # fmt: skip
    if _control_matters(scores):
        share = control_share(scores) or 0
        causes.append(_cause(
            "independent_rows", None, share, "The rows carry no entity",
            f"The real rows themselves, without their ids, trigger for {scores.control:.1%} of entities instead of "
            f"{scores.real:.1%}. That accounts for {share:.0%} of the gap.",
            "Use a sequence model that generates whole entities, with their ids.",
        ))  # fmt: skip
    return causes


def _cause(cause: str, column: str | None, share: float, title: str, evidence: str, remedy: str) -> Cause:
    share = float(np.clip(share, 0, 1))
    return Cause(cause=cause, column=column, share=share, title=title, evidence=evidence, remedy=remedy)


@dataclass
class _Case:
    real: Events
    synthetic: Events
    rule: Rule
    kind: Kind

    def __post_init__(self) -> None:
        self.random = seeded(0, "diagnosis")
        self.real, self.synthetic = self.kind.comparable(self.real, self.synthetic, self.random)
        self.histories = self.kind.keeps_entities
        self.columns = [name for name in self.rule.columns if name in self.real.columns]
        self.by_value = named_columns(self.rule) | {self.real.schema.column_of("label")}
        self.target, self.actual = self._rate(self.real), self._rate(self.synthetic)

    def _rate(self, events: Events) -> float:
        return float(np.mean([run_rules(table, [self.rule])[0].triggered.mean() for table in self.kind.draws(events)]))

    def _repair(self, repaired: Events, action: str) -> tuple[float, str]:
        rate = self._rate(repaired)
        share = (self.actual - rate) / (self.actual - self.target)
        effect = f"all of {self._gap}, and overshoots" if share > 1.25 else f"{min(share, 1):.0%} of {self._gap}"
        return share, (
            f"{action} moves the trigger rate from {self.actual:.1%} to {rate:.1%}, against {self.target:.1%} for "
            f"{self.kind.reference_name}. That closes {effect}."
        )

    def _damage(self, damaged: Events, action: str) -> tuple[float, str]:
        rate = self._rate(damaged)
        share = (rate - self.target) / (self.actual - self.target)
        return share, (
            f"{action} moves its trigger rate from {self.target:.1%} to {rate:.1%}, against {self.actual:.1%} for the "
            f"synthetic data. That reproduces {min(share, 1):.0%} of {self._gap}."
        )

    @property
    def _gap(self) -> str:
        return "the gap" if self.histories else f"the gap to {self.kind.reference_name}"

    @cached_property
    def _memories(self) -> tuple[float, float]:
        return experiments.memory(self.real), experiments.memory(self.synthetic)

    @property
    def _forgetful(self) -> bool:
        return self.histories and self._memories[0] > 0.05 and self._memories[1] < _NO_MEMORY * self._memories[0]

    def causes(self) -> Iterator[Cause]:
        if self.actual == self.target:
            return
        if self._forgetful:
            yield self._independent_rows()
        distances = {name: self._distance(name) for name in self._suspects()}
        distorted = [self._distorted_column(name, distances[name]) for name in distances if distances[name] > 0.02]
        yield from distorted
        yield self._distorted_timestamps()
        if not self._forgetful:
            explained = {cause.column for cause in distorted if cause.share >= 0.5}
            yield from (cause for name in distances if name not in explained and (cause := self._lost_link(name)))

    def _suspects(self) -> list[str]:
        """Assignment goes by class, so on assigned entities the label bears on every rule."""
        label = self.real.schema.roles.get("label")
        return self.columns + ([label] if not self.histories and label and label not in self.columns else [])

    def _distance(self, name: str) -> float:
        columns = self.synthetic.columns[name], self.real.columns[name]
        return ks_statistic(*experiments.positions(*columns, by_value=name in self.by_value))

    def _independent_rows(self) -> Cause:
        shuffled = experiments.with_ids_shuffled(self.real, self.random)
        share, evidence = self._damage(shuffled, "Dealing the real table's rows out to its entities at random")
        likeness = "A row's likeness to its entity's last row is {:.2f} in the real data and {:.2f} here. "
        return _cause(
            "independent_rows", None, share, "Rows are independent of each other",
            likeness.format(*self._memories) + evidence,
            "Use a sequence model, which generates each row from the entity's earlier rows.",
        )  # fmt: skip

    def _distorted_column(self, name: str, distance: float) -> Cause:
        repaired = experiments.with_real_quantiles(
            self.synthetic, self.real, name, self.random, by_value=name in self.by_value
        )
        share, evidence = self._repair(repaired, "Mapping it onto the real quantiles")
        return _cause(
            "column_distorted", name, share, f"The column {name!r} is distorted",
            f"Its distribution is {distance:.2f} from the real one (KS). {evidence}",
            f"Give {name!r} more weight in training, or transform it so that the generator learns its shape and tail.",
        )  # fmt: skip

    def _distorted_timestamps(self) -> Cause:
        repaired = experiments.with_real_timestamps(self.synthetic, self.real)
        trials = [self._repair(repaired, "Mapping the timestamps onto the real quantiles")]
        if self.histories and not self._forgetful:
            repaired = experiments.with_real_gaps(self.synthetic, self.real, self.random)
            trials.append(self._repair(repaired, "Mapping the gaps between an entity's rows onto the real ones"))
        share, evidence = max(trials)
        return _cause(
            "timestamps_distorted", self.real.schema.roles["time"], share, "The timestamps are distorted", evidence,
            "Condition the generator on time: model the hour, the weekday and the gap since the entity's last row.",
        )  # fmt: skip

    def _lost_link(self, name: str) -> Cause | None:
        shuffled = experiments.with_column_shuffled(self.real, name, self.random)
        share, evidence = self._damage(shuffled, f"Shuffling {name!r} alone in the real table")
        own_change = self._rate(experiments.with_column_shuffled(self.synthetic, name, self.random)) - self.actual
        if abs(own_change) > 0.5 * abs(share * (self.actual - self.target)):
            return None  # The synthetic table has the link too, as shuffling breaks it there as well.
        partners = ", ".join(repr(other) for other in self.columns if other != name) or (
            "the time and the neighbouring rows" if not self.histories else "the entity and its other rows"
        )
        return _cause(
            "interaction_lost", name, share, f"The link between {name!r} and {partners} is lost",
            f"{evidence} The same shuffle moves the synthetic rate by only {abs(own_change) * 100:.1f} points.",
            f"Generate {name!r} conditionally on {partners}.",
        )  # fmt: skip
