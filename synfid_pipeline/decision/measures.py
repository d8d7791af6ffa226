"""When a measure is off, and what that makes of its rule."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..metrics.scopes import Scope
from ..results.decision import Measure, MeasureName, Measures, Reason, Status
from . import sentences
from .counts import MEASURES, PRECISION, values
from .deals import Comparison

FALSE_ALARMS = 0.025
"""The band's half of the 5%. The rest is for copying, rare rules across entities, and the error of so few deals."""
_TOGETHER = 1.5
"""Under a rule across entities they alert together, so dealing them one by one understates the noise by about this."""
_PLAINLY_APART = 2 / 3
"""The band is widened for that only up to this share of the larger figure, so that it hides no dead rule."""
_ROUNDING = 1 + 1e-9
"""With few entities, a difference is often exactly that of the deal which sets the band."""


@dataclass(frozen=True)
class Family:
    """The rules and scopes that share one band."""

    tolerances: dict[str, float]
    """By rule."""
    scopes: Sequence[Scope]
    rarest: Scope | None
    across: Collection[str]
    """The rules across entities."""


@dataclass(frozen=True)
class Measured:
    """A comparison held against noise and tolerance. Arrays are by (scope, rule, measure)."""

    family: Family
    comparison: Comparison
    widened: float = 1

    @cached_property
    def real(self) -> np.ndarray:
        return values(self.comparison.real)

    @cached_property
    def synthetic(self) -> np.ndarray:
        return values(self.comparison.synthetic)

    @cached_property
    def spreads(self) -> float:
        """How many spreads a faultless table stays within, in all measures at once."""
        return self.widened * float(np.quantile(self.comparison.largest, 1 - FALSE_ALARMS, method="higher"))

    @cached_property
    def band(self) -> np.ndarray:
        dealt = self.spreads * self.comparison.spread
        across = np.array([name in self.family.across for name in self.family.tolerances])[:, None]
        widest = _PLAINLY_APART * np.fmax(self.real, self.synthetic)
        return np.where(across, np.fmax(dealt, np.minimum(_TOGETHER * dealt, widest)), dealt)

    def _limit(self, band: np.ndarray) -> np.ndarray:
        tolerances = np.array(list(self.family.tolerances.values()))[:, None]
        return np.asarray(np.maximum(band, tolerances * self.real))

    @cached_property
    def excess(self) -> np.ndarray:
        """The difference over the larger of band and tolerance, where that is above 1; otherwise 0."""
        difference, limit = np.abs(self.synthetic - self.real), self._limit(self.band)
        off = (difference > _ROUNDING * limit) & (limit > 0)
        return np.asarray(np.divide(difference, limit, out=np.zeros(limit.shape), where=off))

    def statuses(self) -> dict[str, Status]:
        """A rule is checked if a table on which it never fires would be off."""
        limit = self._limit(self.spreads * self.comparison.silent_spread)
        missed = np.delete(self.real > _ROUNDING * limit, PRECISION, axis=-1)
        return {
            name: "off" if self.excess[:, r].any() else "fit" if missed[:, r].any() else "unchecked"
            for r, name in enumerate(self.family.tolerances)
        }

    def measure(self, at: tuple[int, ...]) -> Measure:
        real, synthetic = (
            value[at] if parts[1][at] else None
            for value, parts in ((self.real, self.comparison.real), (self.synthetic, self.comparison.synthetic))
        )
        return Measure(real=real, synthetic=synthetic, band=self.band[at], off=bool(self.excess[at]))

    def measures(self) -> Measures:
        names = MEASURES if self.family.rarest else MEASURES[:PRECISION]
        return {
            scope.name: {
                rule: {name: self.measure((s, r, m)) for m, name in enumerate(names)}
                for r, rule in enumerate(self.family.tolerances)
            }
            for s, scope in enumerate(self.family.scopes)
        }

    def reasons(self) -> list[Reason]:
        """One for each measure that is off, the worst first."""
        found, rules, rarest = [], list(self.family.tolerances), self.family.rarest
        for s, r, m in sorted(map(tuple, np.argwhere(self.excess)), key=lambda at: -round(self.excess[at], 9)):
            scope, name, own = self.family.scopes[s], MEASURES[m], self.measure((s, r, m))
            if (scope, name) != (rarest, "catch_rate"):  # That is the class's alerts per row again.
                text = sentences.off(rules[r], scope, name, own, rarest)
                figures = own.model_dump(exclude={"off"})
                found.append(Reason(kind="rule", rule=rules[r], scope=scope.name, measure=name, text=text, **figures))
        return found

    def unseen(self, rules: Sequence[str]) -> dict[MeasureName, float]:
        chosen = np.isin(list(self.family.tolerances), rules) & (self.real[0, :, 0] > 0)
        limits, real = self._limit(self.band)[0, chosen], self.real[0, chosen]
        return {name: float(np.max(limits[:, m] / real[:, m])) for m, name in enumerate(MEASURES[:2]) if chosen.any()}
