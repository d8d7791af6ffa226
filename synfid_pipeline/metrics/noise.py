"""Baselines, controls, noise bands and verdicts: the parts that every metric shares.

Noise is measured by rehearsal. The real entities are split at random into two parts whose sizes
stand as those of the two tables, and the parts are compared just as the tables are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..assignment import SizeDistribution, assign, seeded, thin
from ..compiled import Flags
from ..config.fields import Mode
from ..tables.events import Events
from .distances import Distance, known_mean, number

Verdict = Literal["within_noise", "degraded", "undetermined"]

CONTROL_DRAWS = 8
REHEARSALS = 20
FALSE_ALARMS = 0.05
"""The chance that a layer calls a faithful table degraded, shared out among its metrics."""
FEWEST = 20
"""With fewer entities than this on a side (rows, where there are no entities), no verdict is given."""
COINCIDENCES = 3
"""A share seen in none of n cases can be up to 3/n, so no band is narrower than that."""
NO_RATIO = "no ratio"
"""Marks the routine warnings, which the terminal leaves to the summary."""
_NEGLIGIBLE = 1e-12


def splits(count: int, repeats: int, seed: int, level: int = 0) -> Iterator[Flags]:
    """Masks of the second of two random parts, which is 2**level times the size of the first."""
    size = int(np.clip(round(count / (1 + 2.0**-level)), 1, max(1, count - 1)))
    for repeat in range(repeats):
        yield seeded(seed, "split", level, repeat).permutation(count) < size


class Sizes(NamedTuple):
    """The two tables' sizes: in entities where both have their own, and otherwise in rows."""

    real: int
    synthetic: int
    assigned: bool

    @classmethod
    def of(cls, real: Events, synthetic: Events, assigned: bool) -> "Sizes":
        return cls(len(real), len(synthetic), True) if assigned else cls(real.entities, synthetic.entities, False)

    @property
    def level(self) -> int:
        """The size ratio as a power of two, so that tables of like size share their rehearsals."""
        # A larger native table needs none of its own. A larger assigned one loses bursts when thinned.
        return int(np.clip(round(np.log2(self.synthetic / self.real)), -10, 3 if self.assigned else 0))

    def noise_factor(self, *, equal_size: bool, steadies: bool = True) -> float:
        """The noise between the tables over that between the rehearsal's parts, by the square root law."""
        first = self.real / (1 + 2.0**self.level)
        second = self.real - first
        if equal_size:
            variance = min(first, second) / min(self.real, self.synthetic)
        else:
            variance = (1 / self.real + 1 / self.synthetic) / (1 / first + 1 / second)
        return float(np.sqrt(variance if steadies else max(1, variance)))


@dataclass(frozen=True)
class Assigner:
    """Puts real and synthetic rows through the same assignment, at equal numbers of rows."""

    sizes: SizeDistribution
    mode: Mode

    def draw(self, events: Events, rows: int, seed: int, *purpose: object) -> Events:
        random = seeded(seed, *purpose)
        return assign(thin(events.with_ids(None), rows, random), self.sizes, int(random.integers(2**62)), self.mode)

    def controls(self, real: Events, rows: int) -> Iterator[Events]:
        """The real rows without their ids. Their seeds are fixed, so no setting moves the control."""
        return (self.draw(real, rows, draw, "control") for draw in range(CONTROL_DRAWS))

    def matched(self, synthetic: Events, rows: int, seed: int) -> Events:
        """An assigned table, thinned and assigned anew if it has more than `rows` rows."""
        return synthetic if len(synthetic) <= rows else self.draw(synthetic, rows, seed, "matched")

    def pair(self, first: Events, second: Events, seed: int, repeat: int) -> tuple[Events, Events]:
        rows = min(len(first), len(second))
        return self.draw(first, rows, seed, "first", repeat), self.draw(second, rows, seed, "second", repeat)


def parts(real: Events, repeats: int, seed: int, level: int) -> Iterator[tuple[Events, Events]]:
    """No pairs where a single entity leaves nothing to split."""
    for second in splits(real.entities, repeats if real.entities > 1 else 0, seed, level):
        yield real.of_entities(~second), real.of_entities(second)


def baseline_of(pairs: Any, distance: Distance) -> float:
    """The mean gap over rehearsals, given as an array of (repeat, part, profile)."""
    return float(known_mean(distance(pairs[:, 0], pairs[:, 1]))) if len(pairs) else np.nan


def noise_band(pairs: Any, distance: Distance, *, factor: float, tests: int, floor: float = 0) -> float:
    """The gap that a faithful table stays under, allowing for `tests` metrics being looked at together.

    Only the scatter of the rehearsals is scaled by `factor`; what the parts differ by on average
    does not shrink with size. The roots of the gaps are close to normal, and give a prediction bound.
    """
    pairs = pairs[~np.isnan(pairs).any(axis=(1, 2))] if len(pairs) else pairs
    if (count := len(pairs)) < 5:
        return np.nan
    centre = pairs.mean(axis=0)
    scaled = centre + factor * (pairs - centre)
    roots = np.sqrt(distance(scaled[:, 0], scaled[:, 1]))
    margin = stdtrit(count - 1, 1 - FALSE_ALARMS / tests) * roots.std(ddof=1) * np.sqrt(1 + 1 / count)
    return float(max((roots.mean() + margin) ** 2, floor, _NEGLIGIBLE))


def verdict_of(gap: float, band: float, *, fewest: int, widest: float = np.inf) -> Verdict:
    """`widest` is the band from which even a plainly wrong table would pass."""
    if fewest < FEWEST or np.isnan(gap) or np.isnan(band):
        return "undetermined"
    return "degraded" if gap > band else "undetermined" if band >= widest else "within_noise"


def ratio(gap: float, baseline: float) -> float | None:
    return number(gap / baseline) if baseline > _NEGLIGIBLE else None
