"""Which rules to diagnose, and which of each rule's differences to explain.

A *measure* is a ratio such as a rule's alerts per row, and a *scope* the rows that it is taken over: all, a class or a
segment. A measure is *off* if it differs beyond both noise and tolerance. A rule is *degraded* if its trigger rate, the
share of entities with an alert, differs beyond noise. The *reference* is the real table or, for a table without ids,
the *control*: the real rows, given entities in the same way.
"""

from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property

import numpy as np

from ...compiled import Floats
from ...engine.nodes import columns_read, walk
from ...engine.rules import Rule
from ...results.decision import Measure, MeasureName, Reason
from ...results.diagnosis import Finding
from ...results.scores import RuleScore, Velocity
from ...tables.events import ALL, Schema
from ..decision import sentences
from ..decision.counts import ALL_ROWS, CATCH_RATE, ENTITY_SHARE, MEASURES
from ..decision.statuses import Cell, Judgement
from ..entities.kinds import EntityKind, Sizes
from ..metrics.differences import amount, share
from ..metrics.scopes import Scope

MOST_RULES = 20
"""How many rules of a table are diagnosed. Each is run again in every experiment."""
FEW = 3
"""How many of the worst rules are shown in any case."""
ENOUGH = 0.3
"""The least share of a gap that makes a cause worth naming. `benchmarks/causes.py` checks it."""
_LARGE_DR = 4
"""A trigger rate's gap is worth explaining from this many times the gap between halves of the real table."""
_TRIGGER_RATE = (ALL_ROWS, ENTITY_SHARE)
"""Its index in arrays of (scope, measure)."""


class Grounds(IntEnum):
    """Why a rule is diagnosed, the most pressing first."""

    OFF_BY_GENERATOR = auto()
    """It is off, and differs from the reference in the same measure."""
    DEGRADED = auto()
    """Its trigger rate differs from the reference's beyond noise."""
    OFF = auto()
    """It is off, but only where the control is too."""
    MOVED_BY_ASSIGNMENT = auto()
    NONE = auto()


@dataclass(frozen=True, eq=False)
class Gap:
    """One rule's difference between the real table and the synthetic one, in one scope and measure.

    For a table without ids it has up to three parts:

        real --(the assignment)--> reference --(the generator)--> matched --(the table's size)--> synthetic

    With ids, `reference` is `real` and `matched` is `synthetic`.
    """

    rule: Rule
    schema: Schema
    kind: EntityKind
    scope: Scope
    rarest: Scope | None
    """The class that precision and catch rate are about."""
    measure: MeasureName
    figures: Measure
    """The real and the synthetic figure: the decision's if the measure is off, and otherwise the trigger rates."""
    reference: float
    """The control's figure, or with ids the real one."""
    matched: float
    """The synthetic figure at the control's size."""
    band: float
    """The noise band of the generator's part."""
    thinned: bool
    """The synthetic table was thinned for `matched`."""
    grounds: Grounds
    severity: float
    """Orders the gaps of equal grounds."""

    @property
    def real(self) -> float:
        return self.figures.real or 0

    @property
    def synthetic(self) -> float:
        return self.figures.synthetic or 0

    @property
    def generator_part(self) -> float:
        """The part of the difference that the generator answers for, in the measure's unit."""
        return self.matched - self.reference

    @property
    def blames_generator(self) -> bool:
        """Whether the generator's part is beyond noise."""
        return self.grounds <= Grounds.DEGRADED

    @property
    def mostly_generator(self) -> bool:
        """Whether the rule is off and half of that is the generator's part, even if that part alone may be noise."""
        return self.figures.off and self.share_of(self.generator_part) >= 0.5

    def share_of(self, part: float) -> float:
        """A part of the difference as a share of the whole, from 0 to 1."""
        whole = self.synthetic - self.real
        return float(np.clip(part / whole, 0, 1)) if whole else 0

    @cached_property
    def columns(self) -> list[str]:
        """Every column that the figure depends on, beside the entity and the time."""
        names = [*self.rule.columns, self.scope.column]
        if self.measure in ("precision", "catch_rate") or self.kind.groups_by_label:
            names.append(self.schema.roles.get("label"))
        return [name for name in dict.fromkeys(names) if name and name in self.schema.kinds]

    @cached_property
    def across_entities(self) -> bool:
        """Whether one entity's rows can make another's alert."""
        return self.rule.spans_entities(self.schema.roles["entity"])

    @cached_property
    def shared(self) -> set[str]:
        """The columns by which one entity's rows reach another's, such as the device that a rule groups by."""
        spans = {node.span for node in walk([self.rule.when]) if node.span}
        across = [span for span in spans if self.schema.roles["entity"] not in span.by]
        keys = [key for span in across for key in span.theirs + span.ours]
        return set(columns_read(keys)) & set(self.schema.kinds)

    def show(self, figure: float) -> str:
        """A figure of this measure in words. An estimate may lie outside the measure's range, and is brought in."""
        return amount(max(figure, 0)) if self.measure.startswith("alerts") else share(np.clip(figure, 0, 1))

    def finding(self) -> Finding:
        """The gap as the summary has it."""
        control = self.kind.of_control(self.reference)
        text = sentences.figures(self.rule.name, self.scope, self.measure, self.figures, self.rarest)
        if control is not None:
            text += f" Real rows without ids give {self.show(control)}."
        return Finding(
            scope=self.scope.name,
            measure=self.measure,
            real=self.figures.real,
            control=control,
            synthetic=self.figures.synthetic,
            off=self.figures.off,
            text=text,
        )


@dataclass(frozen=True)
class Findings:
    """All that is known of one synthetic table's rules, from which the gaps to explain are picked."""

    velocity: Velocity
    """The trigger rates."""
    against_real: Judgement
    """The decision's own."""
    against_reference: Judgement
    """The same against the control, which leaves only the generator's part. With ids it is `against_real`."""
    schema: Schema
    kind: EntityKind
    sizes: Sizes

    def worst(self, rules: list[Rule]) -> list[Gap]:
        """The gaps to diagnose, the most pressing first. One that is neither off nor degraded only fills up a few."""
        # `Grounds` are in order of urgency, so <= means "at least as pressing as".
        gaps = sorted(map(self.gap, rules), key=lambda gap: (gap.grounds, -gap.severity))[:MOST_RULES]
        first_few = [gap for gap in gaps[:FEW] if gap.grounds <= Grounds.MOVED_BY_ASSIGNMENT]
        return first_few + [gap for gap in gaps[FEW:] if gap.grounds <= Grounds.OFF]

    def gap(self, rule: Rule, over_seeds: Reason | None = None) -> Gap:
        """The difference to explain: where the rule is off by the generator's fault, or off, or its trigger rate.

        Args:
            over_seeds: Why it is off for the generator as a whole. That measure is then explained, and counts as off.
        """
        family = self.against_real.family
        cell, grounds, severity = self._of_reason(over_seeds) if over_seeds else self._choose(rule)
        scope = family.scopes[cell.scope]
        rates = self.velocity.scopes[scope.name].rules[rule.name]
        is_trigger_rate = cell.measure == ENTITY_SHARE

        figures, generator_figures = self.against_real.measure(cell), self.against_reference.measure(cell)
        reference, band = generator_figures.real, generator_figures.band
        if over_seeds:
            figures = figures.model_copy(update={"off": True})
        if not figures.off:
            figures = figures.model_copy(update={"real": rates.real, "synthetic": rates.synthetic, "cut": None})
            reference, band = rates.real, rates.noise_band

        thinned = self.kind.equalised and self.sizes.synthetic > self.sizes.real
        matched = figures.synthetic
        if thinned:
            matched = rates.matched if is_trigger_rate else generator_figures.synthetic

        # The summary's control is a mean over several draws, and is quoted wherever it is of the same tables.
        # It is not where the decision cut a table to the other's size, as it does for a rule across entities.
        sizes_differ = not thinned and not self.kind.matches_population(self.sizes, thinned=self.kind.equalised)
        was_cut = figures.off and sizes_differ and rule.spans_entities(self.schema.roles["entity"])
        if is_trigger_rate and rates.control is not None and not was_cut:
            reference = rates.control

        return Gap(
            rule=rule,
            schema=self.schema,
            kind=self.kind,
            scope=scope,
            rarest=family.rarest,
            measure=MEASURES[cell.measure],
            figures=figures,
            reference=reference or 0,
            matched=matched or 0,
            band=band or 0,
            thinned=thinned,
            grounds=grounds,
            severity=severity,
        )

    def _of_reason(self, reason: Reason) -> tuple[Cell, Grounds, float]:
        """As `_choose`, for a given reason. Without ids, the experiments must tell whose fault it is."""
        family = self.against_real.family
        scope = [scope.name for scope in family.scopes].index(str(reason.scope))
        cell = Cell(scope, family.rules.index(str(reason.rule)), MEASURES.index(reason.measure))
        return cell, Grounds.OFF_BY_GENERATOR if self.against_reference is self.against_real else Grounds.OFF, 0

    def _choose(self, rule: Rule) -> tuple[Cell, Grounds, float]:
        """The scope and measure to explain, why, and how severe that is among gaps of those grounds."""
        family = self.against_real.family
        position = family.rules.index(rule.name)
        score = self.velocity.scopes[ALL].rules[rule.name]
        is_degraded = score.verdict == "degraded"

        # These are (scope, measure): how far beyond its limit each is, and 0 within it.
        off = self.against_real.excess[:, position]
        beyond_reference = self.against_reference.excess[:, position].copy()
        if is_degraded:
            beyond_reference[_TRIGGER_RATE] = max(beyond_reference[_TRIGGER_RATE], 1)
        if family.rarest:  # That class's catch rate is its alerts per row again.
            beyond_reference[family.scopes.index(family.rarest), CATCH_RATE] = 0
        off_by_generator = np.where(off > 0, beyond_reference, 0)

        trigger_rate = Cell(ALL_ROWS, position, ENTITY_SHARE)
        if off_by_generator.any():
            return self._clearest(position, off_by_generator), Grounds.OFF_BY_GENERATOR, off_by_generator.max()
        if is_degraded:
            return trigger_rate, Grounds.DEGRADED, score.adjusted_gap or 0
        if off.any():
            return self._clearest(position, off), Grounds.OFF, off.max()
        control_matters = (control_share(score) or 0) >= ENOUGH and (score.dr or 0) > _LARGE_DR
        return trigger_rate, Grounds.MOVED_BY_ASSIGNMENT if control_matters else Grounds.NONE, score.gap or 0

    def _clearest(self, rule: int, excess: Floats) -> Cell:
        """Of a rule's measures with a positive `excess`, (scope, measure), the one to run experiments on.

        It is in the scope that the decision quotes. The decision's measure has the largest relative gap, which often
        rests on few alerts and misleads experiments. So this takes the trigger rate, or the one furthest beyond noise.
        """
        if excess[_TRIGGER_RATE]:
            return Cell(ALL_ROWS, rule, ENTITY_SHARE)
        scope, _ = self.against_real.agreement.plainest_measure(rule, among=excess > 0)
        return Cell(scope, rule, int(excess[scope].argmax()))


def control_share(rule: RuleScore) -> float | None:
    """How much of the trigger rate's gap real rows without ids show too, from 0 to 1. None without a control."""
    if rule.control is None or rule.real is None or rule.synthetic is None or not rule.gap:
        return None
    return float(np.clip((rule.control - rule.real) / (rule.synthetic - rule.real), 0, 1))
