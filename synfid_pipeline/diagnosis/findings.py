"""Which difference to explain for each rule, and for which rules."""

from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property

import numpy as np

from ..decision import sentences
from ..decision.counts import MEASURES, PRECISION
from ..decision.statuses import Cell, Judgement
from ..engine.nodes import columns_read, walk
from ..engine.rules import Rule
from ..entities.kinds import Kind, Sizes
from ..metrics.differences import amount, share
from ..metrics.scopes import Scope
from ..results.decision import Measure, MeasureName
from ..results.diagnosis import Finding
from ..results.scores import RuleScore, Velocity
from ..tables.events import ALL, Schema

MOST_RULES, FEW = 20, 3
ENOUGH = 0.3
"""The least share of a gap that makes a cause worth naming."""
_TRIGGER_RATE = (0, 0)
"""The scope of all entities, and their share that triggers."""


class Grounds(IntEnum):
    """Why a rule is diagnosed, the most pressing first."""

    OFF_BY_OWN_FAULT = auto()
    DEGRADED = auto()
    OFF = auto()
    MOVED_BY_ASSIGNMENT = auto()
    NONE = auto()


@dataclass(frozen=True, eq=False)
class Gap:
    """One rule's difference, in one scope and measure.

    From `real` to `reference` is the assignment's part, and from there to `matched` the generator's own.
    """

    rule: Rule
    schema: Schema
    kind: Kind
    scope: Scope
    rarest: Scope | None
    measure: MeasureName
    reference: float
    """The control's figure; with native entities, the real one."""
    matched: float
    """The synthetic figure at the control's size."""
    given: Measure
    """As the decision, or else the trigger rates, have it."""
    band: float
    """Of the generator's own part."""
    thinned: bool
    """The synthetic table was thinned for `matched`."""
    grounds: Grounds
    severity: float
    """Orders the gaps of equal grounds."""

    @property
    def real(self) -> float:
        return self.given.real or 0

    @property
    def synthetic(self) -> float:
        return self.given.synthetic or 0

    @property
    def width(self) -> float:
        """The generator's own part."""
        return self.matched - self.reference

    @property
    def own_fault(self) -> bool:
        return self.grounds <= Grounds.DEGRADED

    @property
    def mostly_own(self) -> bool:
        return self.given.off and self.share_of(self.width) >= 0.5

    def share_of(self, part: float) -> float:
        """Of the whole gap, from 0 to 1."""
        return float(np.clip(part / (self.synthetic - self.real), 0, 1)) if self.synthetic != self.real else 0

    @cached_property
    def columns(self) -> list[str]:
        """All that the figure depends on, beside the entity and the time."""
        counted = MEASURES.index(self.measure) >= PRECISION or self.kind.groups_by_label
        names = dict.fromkeys(
            [*self.rule.columns, self.scope.column, self.schema.roles.get("label") if counted else None]
        )
        return [name for name in names if name and name in self.schema.kinds]

    @cached_property
    def across(self) -> bool:
        return self.rule.spans_entities(self.schema.roles["entity"])

    @cached_property
    def shared(self) -> set[str]:
        """The columns by which one entity's rows reach another's."""
        spans = {node.span for node in walk([self.rule.when]) if node.span}
        keys = [key for span in spans if self.schema.roles["entity"] not in span.by for key in span.theirs + span.ours]
        return set(columns_read(keys)) & set(self.schema.kinds)

    def show(self, figure: float) -> str:
        return amount(max(figure, 0)) if self.measure.startswith("alerts") else share(np.clip(figure, 0, 1))

    def finding(self) -> Finding:
        control = self.kind.of_control(self.reference)
        text = sentences.figures(self.rule.name, self.scope, self.measure, self.given, self.rarest)
        return Finding(
            scope=self.scope.name,
            measure=self.measure,
            control=control,
            text=text if control is None else f"{text} Real rows without ids give {self.show(control)}.",
            **self.given.model_dump(include={"real", "synthetic", "off"}),
        )


@dataclass(frozen=True)
class Findings:
    velocity: Velocity
    decided: Judgement
    """The table against the real one."""
    own: Judgement
    """The table against its reference."""
    schema: Schema
    kind: Kind
    sizes: Sizes

    def gap(self, rule: Rule) -> Gap:
        """Where the rule is off, and there best where the generator is at fault. Otherwise its trigger rate."""
        family = self.decided.family
        position, score = family.rules.index(rule.name), self.velocity.scopes[ALL].rules[rule.name]
        off, own = self.decided.excess[:, position], self.own.excess[:, position].copy()
        degraded = score.verdict == "degraded"
        own[_TRIGGER_RATE] = max(own[_TRIGGER_RATE], degraded)
        if family.rarest:  # Its catch rate is its alerts per row again.
            own[family.scopes.index(family.rarest), -1] = 0
        both = np.where(off > 0, own, 0)
        ranked = both if both.any() else off * (not degraded)
        s, m = _TRIGGER_RATE
        if ranked.any() and not ranked[_TRIGGER_RATE]:
            s, _ = self.decided.agreement.telling_measure(position, among=ranked > 0)
            m = int(ranked[s].argmax())
        at, scope = Cell(s, position, m), family.scopes[s]
        given, against = self.decided.measure(at), self.own.measure(at)
        reference, band, rates = against.real, against.band, self.velocity.scopes[scope.name].rules[rule.name]
        if not given.off:
            given = given.model_copy(update={"real": rates.real, "synthetic": rates.synthetic, "cut": None})
            reference, band = rates.real, rates.noise_band
        thinned = self.kind.equalised and self.sizes.synthetic > self.sizes.real
        matched = (against.synthetic if m else rates.matched) if thinned else given.synthetic
        cut = given.off and rule.spans_entities(self.schema.roles["entity"])
        cut = cut and not self.kind.matches_population(self.sizes, thinned=self.kind.equalised) and not thinned
        if m == 0 and rates.control is not None and not cut:  # The summary's own control, over all its draws.
            reference = rates.control
        grounds, severity = (
            (Grounds.OFF_BY_OWN_FAULT, both.max()) if both.any()
            else (Grounds.DEGRADED, score.adjusted_gap) if degraded
            else (Grounds.OFF, off.max()) if off.any()
            else (Grounds.MOVED_BY_ASSIGNMENT if _control_matters(score) else Grounds.NONE, score.gap)
        )  # fmt: skip
        return Gap(
            rule, self.schema, self.kind, scope, family.rarest, MEASURES[m], reference or 0, matched or 0, given,
            band or 0, thinned, grounds, severity or 0,
        )  # fmt: skip

    def worst(self, rules: list[Rule]) -> list[Gap]:
        """A rule that only the assignment moves, and that is not off, counts only among the first few."""
        gaps = sorted(map(self.gap, rules), key=lambda gap: (gap.grounds, -gap.severity))[:MOST_RULES]
        return [
            gap
            for i, gap in enumerate(gaps)
            if gap.grounds <= (Grounds.MOVED_BY_ASSIGNMENT if i < FEW else Grounds.OFF)
        ]


def control_share(rule: RuleScore) -> float | None:
    """How much of the trigger rate's gap real rows without ids show too, from 0 to 1."""
    if rule.control is None or rule.real is None or rule.synthetic is None or not rule.gap:
        return None
    return float(np.clip((rule.control - rule.real) / (rule.synthetic - rule.real), 0, 1))


def _control_matters(rule: RuleScore) -> bool:
    return (control_share(rule) or 0) >= ENOUGH and (rule.dr or 0) > 4
