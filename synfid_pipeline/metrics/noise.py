"""The one scorer: baseline, control, ratios, noise band and verdict, for rules and layers alike.

The null distribution comes from resampling. The real entities are split at random into two parts
whose sizes stand as those of the two tables, and the parts are compared just as the tables are.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from ..assignment import seeded
from ..compiled import Flags, Floats, Longs
from ..entities.kinds import Kind, Sizes
from ..results.scores import MetricScore, Score, Verdict
from ..tables.events import Events
from .distances import Distance, known_mean

RESAMPLES = 20
"""Where each takes a pass over the rows."""
FALSE_ALARMS = 0.05
"""The chance that a layer calls a faithful table degraded, shared out among its metrics."""
FEWEST = 20
"""With fewer entities than this on a side (rows, where there are no entities), no verdict is given."""
COINCIDENCES = 3
"""A share seen in none of n cases can be up to 3/n, so no band is narrower than that."""
NO_RATIO = "no ratio"
"""Marks the routine warnings, which the terminal leaves to the summary."""
_NEGLIGIBLE, _LEAST_FREEDOM = 1e-12, 5


class Reference(NamedTuple):
    """The real side of a comparison, as profiles. Pairs are arrays of (repeat, part, profile)."""

    real: Floats
    control: Floats
    halves: Floats
    """Pairs of real halves, for the baseline."""
    control_halves: Floats
    """The same, treated as the synthetic table is."""
    null: Floats
    """Those again, in the proportion of the two tables."""


def splits(count: int, repeats: int, seed: int, level: int = 0) -> Iterator[Flags]:
    """Masks of the second of two random parts, which is 2**level times the size of the first."""
    size = int(np.clip(round(count / (1 + 2.0**-level)), 1, max(1, count - 1)))
    for repeat in range(repeats):
        yield seeded(seed, "split", level, repeat).permutation(count) < size


def resample(real: Events, second: Flags, kind: Kind, seed: int, repeat: int) -> tuple[Events, Events]:
    return kind.pair(real.of_entities(~second), real.of_entities(second), seed, repeat)


def resamples(real: Events, kind: Kind, seed: int, level: int) -> Iterator[tuple[Events, Events]]:
    """No pairs where a single entity leaves nothing to split."""
    for repeat, second in enumerate(splits(real.entities, RESAMPLES * (real.entities > 1), seed, level)):
        yield resample(real, second, kind, seed, repeat)


def noise_factor(sizes: Sizes, *, equal_size: bool, root_n: bool = True) -> float:
    """The noise between the tables over that between a resample's parts, by the square root law."""
    first = sizes.real / (1 + 2.0**sizes.level)
    second = sizes.real - first
    if equal_size:
        variance = min(first, second) / sizes.smaller
    else:
        variance = (1 / sizes.real + 1 / sizes.synthetic) / (1 / first + 1 / second)
    return float(np.sqrt(variance if root_n else max(1, variance)))


class Doubt(NamedTuple):
    """What the resamples cannot show: the other table may hold more extreme entities than the real one."""

    widening: float = 1
    freedom: float = np.inf

    @classmethod
    def of(cls, sizes: Longs, *, by_rows: bool) -> "Doubt":
        """The widenings bring halves of the retail customers to 5% of false alarms.

        The freedom is the number of entities that a variance over rows rests on, after Satterthwaite.
        """
        squares = sizes.astype(float) ** 2
        return cls(1.25, max(_LEAST_FREEDOM, squares.sum() ** 2 / (squares @ squares))) if by_rows else cls(1.1)


_NO_DOUBT = Doubt()


class Null(NamedTuple):
    """The gaps that a faithful table gives. Their roots are close to normal, and give a prediction bound."""

    mean: float
    deviation: float
    freedom: float

    @classmethod
    def of(cls, pairs: Any, distance: Distance, factor: float, doubt: Doubt = _NO_DOUBT) -> "Null":
        """Only the resamples' scatter is scaled by `factor`: what the parts differ by on average does not shrink."""
        pairs = pairs[~np.isnan(pairs).any(axis=(1, 2))] if len(pairs) else pairs
        if (count := len(pairs)) < 5:
            return cls(np.nan, np.nan, 1)
        centre = pairs.mean(axis=0)
        scaled = centre + factor * (pairs - centre)
        roots = np.sqrt(doubt.widening * distance(scaled[:, 0], scaled[:, 1]))
        return cls(roots.mean(), roots.std(ddof=1) * np.sqrt(1 + 1 / count), min(count - 1, doubt.freedom))

    def band(self, *, tests: float, floor: float = 0) -> float:
        """The gap that a faithful table stays under, allowing for `tests` metrics being looked at together."""
        margin = stdtrit(self.freedom, 1 - FALSE_ALARMS / tests) * self.deviation
        return float(max((self.mean + margin) ** 2, floor, _NEGLIGIBLE))

    def chance(self, gap: float, *, tests: float) -> float:
        """How often a faithful table gives such a gap in any of the `tests`."""
        if not self.deviation > 0 or np.isnan(gap):
            return 0
        return float(tests * stdtr(self.freedom, (self.mean - np.sqrt(gap)) / self.deviation))


def sampling_floor(sample: Floats, reference: Floats, others: int, tests: int) -> float:
    """The noise in the mean of a value per entity. Halves of the real table miss it where few entities stand out.

    `reference` is the other side's profile, over `others` entities.
    """
    if not (count := len(sample := sample[~np.isnan(sample)])):
        return 0
    variance = np.average([sample.var(), reference.var()], weights=[count, others])
    return float(ndtri(1 - FALSE_ALARMS / tests / 2) * np.sqrt(variance * (1 / count + 1 / others)))


def element_bands(pairs: Any, factor: float, doubt: Doubt, gaps: Floats, tests: int) -> tuple[Floats, Floats]:
    """For each figure of a profile, its band and the chance of its gap, allowing for all figures of all `tests`."""
    deviation = doubt.widening * factor * np.sqrt(np.mean((pairs[:, 0] - pairs[:, 1]) ** 2, axis=0))
    looks, freedom = 2 * tests * len(gaps), min(doubt.freedom, len(pairs))
    bands = -stdtrit(freedom, FALSE_ALARMS / looks) * deviation
    return bands, looks * stdtr(freedom, -gaps / np.maximum(deviation, _NEGLIGIBLE))


def verdict_of(gap: float, band: float, *, fewest: int, widest: float = np.inf) -> Verdict:
    """`widest` is the band from which even a plainly wrong table would pass."""
    if fewest < FEWEST or np.isnan(gap) or np.isnan(band):
        return "undetermined"
    return "degraded" if gap > band else "undetermined" if band >= widest else "within_noise"


def score(
    kind: Kind,
    reference: Reference,
    synthetic: Floats,
    matched: Floats,
    distance: Distance,
    band: float,
    verdict: Verdict,
) -> Score:
    """`matched` is the synthetic profile at the control's size."""
    baseline, adjusted_baseline = (
        float(known_mean(distance(pairs[:, 0], pairs[:, 1]))) if len(pairs) else np.nan
        for pairs in (reference.halves, reference.control_halves)
    )
    gap, adjusted = distance(reference.real, synthetic), distance(reference.control, matched)
    return Score(
        gap=gap,
        baseline=baseline,
        dr=_ratio(gap, baseline),
        dr_control=kind.of_control(_ratio(distance(reference.real, reference.control), baseline)),
        adjusted_gap=adjusted,
        adjusted_baseline=adjusted_baseline,
        dr_adjusted=_ratio(adjusted, adjusted_baseline),
        noise_band=band,
        verdict=verdict,
    )


def metric_score(**given: Any) -> MetricScore:
    """The figures that are not given are null."""
    return MetricScore.model_validate(dict.fromkeys(Score.model_fields) | given)


def unavailable(layer: str, name: str, reason: str) -> MetricScore:
    return metric_score(layer=layer, name=name, verdict="undetermined", reason=reason)


def _ratio(gap: float, baseline: float) -> float:
    return gap / baseline if baseline > _NEGLIGIBLE else np.nan
