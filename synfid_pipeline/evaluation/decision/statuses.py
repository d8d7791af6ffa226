"""Each rule's status: `off` by the permutation test, `fit` by the tolerance, and `unchecked` otherwise.

A rule has five *measures*, such as its alerts per row, in each *scope*: all rows, a class or a segment. A `Comparison`
has both tables' counts and their noise. A measure is *solid* if at least 20 real entities contribute to it, and *far
apart* if one table has over twice the other's figure, on at least 20 alerts.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...compiled import Flags, Floats
from ...results.decision import Measure, MeasureName, Measures, Reason, RuleGap, Status, WhyUnchecked, WorstGap
from ..inference import error_rates
from ..metrics.scopes import Scope
from . import sentences
from .agreement import ROUNDING, Agreement
from .comparison import Comparison
from .counts import ALERTS_PER_ENTITY, ALERTS_PER_ROW, ALL_ROWS, CATCH_RATE, ENTITY_SHARE, MEASURES, PRECISION

_INFLATION_ACROSS_ENTITIES = 1.5
"""Under a rule across entities they alert together, so permuting them one by one understates the noise by about this.

Tuned on halves of the retail orders. `benchmarks/decisions.py` checks it.
"""
_MOST_INFLATED_BAND = 2 / 3
"""The inflation stops at this share of the larger figure, so that it hides no rule that never fires."""
WHOLE_SCALE: dict[MeasureName, float] = {
    "entity_share": 1,
    "alerts_per_1000_rows": 1000,
    "alerts_per_entity": np.inf,
    "precision": 1,
    "catch_rate": 1,
}
"""No two tables differ by more, so a wider band says nothing further."""


@dataclass(frozen=True)
class Family:
    """The rules and scopes that are tested together."""

    tolerances: dict[str, float]
    """By rule, in the order of the arrays."""
    scopes: Sequence[Scope]
    rarest: Scope | None
    """The class that precision and catch rate are about."""
    across: Collection[str]
    """The rules across entities."""
    naming: Mapping[str, str] = field(default_factory=dict)
    """The rules that name real values of an identifier whose values in the table are new, each with that column."""
    entity: str | None = None
    """The entity's column, whose real values no setting keeps."""

    @property
    def rules(self) -> list[str]:
        return list(self.tolerances)

    @property
    def is_judged(self) -> Flags:
        """(rule,): false for one that the table cannot be expected to trigger."""
        return np.array([name not in self.naming for name in self.rules], bool)

    def why_not_judged(self, rule: str) -> str:
        """A clause on a rule in `naming`, with the setting that would keep its values."""
        column = self.naming[rule]
        why = f"it names real values of {column!r}, and the table has only new ones"
        if column == self.entity:
            return f"{why}; test it on real data"
        return f"{why}; if they are public, `kinds: {{{column}: category}}` keeps those that ten people or more hold"


class Cell(NamedTuple):
    """An index into arrays of (scope, rule, measure)."""

    scope: int
    rule: int
    measure: int


@dataclass(frozen=True)
class Judgement:
    """A comparison held against noise and tolerance. Arrays are (scope, rule, measure)."""

    family: Family
    comparison: Comparison
    band_inflation: float = 1

    @cached_property
    def agreement(self) -> Agreement:
        tolerances = np.array(list(self.family.tolerances.values()))
        return Agreement(self.comparison.real, self.comparison.synthetic, tolerances)

    @cached_property
    def band(self) -> Floats:
        """(scope, rule, measure): the difference that a faultless table stays within, in all measures at once."""
        null = self.comparison.null
        band = self.band_inflation * null.critical_value(error_rates.RULES) * null.standard_error

        # In a rule that looks across entities their alerts are not independent, so the null understates the noise.
        larger_figure = np.fmax(self.agreement.real, self.agreement.synthetic)
        inflated = np.minimum(_INFLATION_ACROSS_ENTITIES * band, _MOST_INFLATED_BAND * larger_figure)
        is_across = np.array([name in self.family.across for name in self.family.rules])
        return np.where(is_across[:, None], np.fmax(band, inflated), band)

    @cached_property
    def excess(self) -> Floats:
        """For a measure that is off, its difference over the larger of band and allowance. For the others, 0."""
        difference, limit = self.agreement.difference, np.maximum(self.band, self.agreement.allowance)
        is_off = (difference > ROUNDING * limit) & (limit > 0) & self.family.is_judged[:, None]
        return np.divide(difference, limit, out=np.zeros(limit.shape), where=is_off)

    def statuses(self) -> dict[str, Status]:
        """By rule: `off` if a measure is beyond both noise and tolerance, else `fit` if it agrees, else `unchecked`."""
        is_off = self.excess.max(axis=(0, 2)) > 0
        is_fit = self.agreement.agrees & self.family.is_judged
        return {
            name: "off" if is_off[rule] else "fit" if is_fit[rule] else "unchecked"
            for rule, name in enumerate(self.family.rules)
        }

    def why_unchecked(self, name: str) -> WhyUnchecked:
        """Why the rule of this name, which is unchecked, is not fit."""
        if name in self.family.naming:
            return "names_identifier"
        return "too_rare" if self.agreement.too_rare[self.family.rules.index(name)] else "beyond_tolerance"

    def far_apart(self) -> list[str]:
        """The rules whose alerts over all rows are far apart."""
        volumes = self.agreement.far_apart[ALL_ROWS][:, [ALERTS_PER_ROW, ALERTS_PER_ENTITY]]
        return [self.family.rules[rule] for rule in np.flatnonzero(volumes.any(axis=1) & self.family.is_judged)]

    @cached_property
    def _defined(self) -> tuple[Floats, Floats]:
        """Each table's measures as users see them: NaN where the denominator is 0."""
        real, synthetic = self.comparison.real, self.comparison.synthetic
        return (
            np.where(real.denominators() > 0, self.agreement.real, np.nan),
            np.where(synthetic.denominators() > 0, self.agreement.synthetic, np.nan),
        )

    def measure(self, cell: Cell) -> Measure:
        """Both tables' figures for one scope, rule and measure, with what was judged of them."""
        real, synthetic = (figures[cell] for figures in self._defined)
        real_cut, synthetic_cut = self.comparison.real_cut[cell.rule], self.comparison.synthetic_cut[cell.rule]
        return Measure(
            real=real,
            synthetic=synthetic,
            band=np.minimum(self.band[cell], WHOLE_SCALE[MEASURES[cell.measure]]),
            off=bool(self.excess[cell]),
            gap=None if np.isnan(real + synthetic) else self.agreement.gap[cell],
            solid=bool(self.agreement.solid[cell]),
            within_tolerance=bool(self.agreement.within_tolerance[cell]),
            cut="real" if real_cut else "synthetic" if synthetic_cut else None,
        )

    def measures(self) -> Measures:
        """Every `measure`, by the names of scope, rule and measure. Precision and catch rate need a rarest class."""
        names = MEASURES if self.family.rarest else MEASURES[:PRECISION]

        def by_name(scope: int, rule: int) -> dict[MeasureName, Measure]:
            return {name: self.measure(Cell(scope, rule, measure)) for measure, name in enumerate(names)}

        measures = {}
        for position, scope in enumerate(self.family.scopes):
            measures[scope.name] = {name: by_name(position, rule) for rule, name in enumerate(self.family.rules)}
        return measures

    def reasons(self) -> list[Reason]:
        """A reason for each measure that is off, rule by rule from the largest gap.

        Within a rule, the measure that is easiest to explain, the *plainest*, comes first, and then the furthest off.
        """
        is_off = self.excess > 0
        rules_off = np.flatnonzero(is_off.any(axis=(0, 2))).tolist()
        # Rounded here and below, so that floating-point error does not decide between equal gaps.
        sizes = {rule: round(self._gap(rule, "off").size, 9) for rule in rules_off}
        plainest = {rule: self.agreement.plainest_measure(rule, among=is_off[:, rule]) for rule in rules_off}

        def rank(cell: Cell) -> tuple[float, int, bool, float]:
            is_plainest = (cell.scope, cell.measure) == plainest[cell.rule]
            return -sizes[cell.rule], cell.rule, not is_plainest, -round(float(self.excess[cell]), 9)

        reasons = []
        for cell in sorted((Cell(*position) for position in np.argwhere(self.excess)), key=rank):
            scope, rule, name = self.family.scopes[cell.scope], self.family.rules[cell.rule], MEASURES[cell.measure]
            if scope == self.family.rarest and cell.measure == CATCH_RATE:
                continue  # That is the class's alerts per row again.
            measure = self.measure(cell)
            text = sentences.figures(rule, scope, name, measure, self.family.rarest)
            figures = measure.model_dump(include={"real", "synthetic", "band"})
            reasons.append(Reason(kind="rule", rule=rule, scope=scope.name, measure=name, text=text, **figures))
        return reasons

    def gaps(self) -> dict[str, RuleGap]:
        """For each rule, the gap behind its status."""
        return {name: self._gap(rule, status) for rule, (name, status) in enumerate(self.statuses().items())}

    def _gap(self, rule: int, status: Status) -> RuleGap:
        """The worst gap in each direction of the rule at this position, worded to suit its status."""
        agreement, scopes = self.agreement, self.family.scopes
        if not self.family.is_judged[rule]:
            text = self.family.why_not_judged(self.family.rules[rule])
            return RuleGap(scope=scopes[ALL_ROWS].name, measure="entity_share", gap=None, brief="names ids", text=text)
        worst = agreement.worst_measures(rule, off=self.excess[:, rule] > 0)
        cells = [Cell(scope, rule, measure) for scope, measure in worst]
        quoted = cells[0] if cells else Cell(ALL_ROWS, rule, ENTITY_SHARE)
        brief = sentences.worst_gaps(agreement, rule, worst, scopes)

        # `quoted` is the measure whose figures are given. For a rule that is off, it must be one that is off.
        if status == "off":
            scope, measure = agreement.plainest_measure(rule, among=self.excess[:, rule] > 0)
            quoted = Cell(scope, rule, measure)
            text = brief if quoted in cells else f"{brief}; it is off with {self._in_words(quoted)}"
        elif status == "fit":
            unsure = self.family.rarest and not agreement.solid[ALL_ROWS, rule, PRECISION]
            text = f"{brief}; {sentences.PRECISION_UNCHECKED}" if unsure else brief
        elif agreement.too_rare[rule]:  # From here on the rule is unchecked, and the text says why.
            text = f"{brief}, but {sentences.too_rare(self.comparison.real.flagged[ALL_ROWS, rule])}"
            brief += "; too rare"
        elif agreement.within_tolerance[quoted]:
            text = f"{brief}, which is too far apart at any tolerance"
        else:
            text = f"{brief}, which is beyond the tolerance, but could be chance"
        figures = self.measure(quoted)
        if figures.cut:
            text += f" ({sentences.cut(figures.cut)})"

        by_direction = {"above" if agreement.gap[cell] > 0 else "below": self._worst_gap(cell) for cell in cells}
        return RuleGap(
            scope=scopes[quoted.scope].name,
            measure=MEASURES[quoted.measure],
            gap=figures.gap,
            brief=brief,
            text=text,
            above=by_direction.get("above"),
            below=by_direction.get("below"),
        )

    def _worst_gap(self, cell: Cell) -> WorstGap:
        return WorstGap(
            scope=self.family.scopes[cell.scope].name,
            measure=MEASURES[cell.measure],
            gap=self.agreement.gap[cell],
            within_tolerance=bool(self.agreement.within_tolerance[cell]),
            brief=self._in_words(cell),
        )

    def _in_words(self, cell: Cell) -> str:
        return sentences.gap(MEASURES[cell.measure], self.agreement.gap[cell], self.family.scopes[cell.scope])

    def largest_gaps(self, rules: Collection[str]) -> dict[MeasureName, float]:
        """Among these rules and over all rows, the largest gap in entities flagged and in alerts."""
        if not rules:
            return {}
        gaps = np.abs(self.agreement.gap[ALL_ROWS, [self.family.rules.index(name) for name in rules]])
        return {MEASURES[measure]: float(gaps[:, measure].max()) for measure in (ENTITY_SHARE, ALERTS_PER_ROW)}
