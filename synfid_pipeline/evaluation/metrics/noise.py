"""From a gap and the real table's noise to the published figures: baseline, ratios and verdict.

Rules and layers are scored alike. This module splits tables; `inference.split_half` holds the statistics.

A *profile* is the numbers that a metric takes from a table, and a *gap* the distance between two profiles. The
*baseline* is the mean gap between halves of the real table, and the *band* the largest that chance explains. An
`EntityKind` says whether a table's entities are its own or assigned; the *control* is the real rows assigned alike.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...compiled import Flags, Floats
from ...results.scores import MetricScore, Score, Verdict
from ...streams import seeded
from ...tables.events import Events
from ..entities.kinds import EntityKind, Sizes
from ..inference import split_half
from ..inference.split_half import Distance
from .distances import known_mean

RESAMPLES = 20
"""How many splits are made where each takes a pass over the rows. Fewer are quicker, and give a wider band."""
FEWEST_ENTITIES = 20
"""With fewer on a side (rows, where there are no entities), no verdict is given."""
NO_RATIO = "no ratio"
"""Marks the routine warnings, which the terminal leaves to the summary."""


class RealProfiles(NamedTuple):
    """All that the real table brings to a comparison.

    For a metric, a profile is an array of (element,). For trigger rates it is one of (scope, rule).
    """

    real: Floats
    """The real table's profile."""
    control: Floats
    """The mean profile of the real rows when given entities as the synthetic ones were. For native ones, `real`."""
    halves: Floats
    """(split, half, *profile): random halves of the real table, which give the baseline."""
    control_halves: Floats
    """(split, half, *profile): halves that are treated as the synthetic table is, which give the adjusted baseline."""
    null: Floats
    """(split, part, *profile): such parts in the proportion of the two tables, which give the noise band."""

    def of_elements(self, positions: list[int]) -> "RealProfiles":
        """Only these positions along the last axis."""
        return RealProfiles(*(profiles[..., positions] for profiles in self))


def splits(units: int, repeats: int, seed: int, level: int = 0) -> Iterator[Flags]:
    """Random splits of `units` entities or rows, each as a mask of its second part.

    That part is 2**level times the size of the first. A split does not depend on how many are drawn.
    """
    for repeat in range(repeats):
        yield split_half.random_split(units, level=level, rng=seeded(seed, "split", level, repeat))


def entity_splits(events: Events, repeats: int, seed: int, level: int) -> Iterator[Flags]:
    """`splits` of a table's entities. A single entity gives none."""
    return splits(events.entities, repeats if events.entities > 1 else 0, seed, level)


def treated_parts(real: Events, in_second: Flags, kind: EntityKind, seed: int, repeat: int) -> tuple[Events, Events]:
    """Both parts of the split `in_second`, (entity,), each treated as a synthetic table of this kind is."""
    return kind.pair(real.of_entities(~in_second), real.of_entities(in_second), seed, repeat)


def resamples(real: Events, kind: EntityKind, seed: int, level: int) -> Iterator[tuple[Events, Events]]:
    """The `treated_parts` of `RESAMPLES` random splits, whose second part is 2**level times the size of the first."""
    for repeat, in_second in enumerate(entity_splits(real, RESAMPLES, seed, level)):
        yield treated_parts(real, in_second, kind, seed, repeat)


def verdict_of(gap: float, band: float, *, entities: int, useless_band: float = np.inf) -> Verdict:
    """Whether a gap is beyond its noise band, or there is no telling.

    Args:
        entities: How many the smaller side has.
        useless_band: A band this wide would pass a plainly wrong table, so that being within it says nothing.
    """
    if entities < FEWEST_ENTITIES or np.isnan(gap) or np.isnan(band):
        return "undetermined"
    if gap > band:
        return "degraded"
    return "undetermined" if band >= useless_band else "within_noise"


def noise_scale(sizes: Sizes, *, equal_size: bool, root_n: bool) -> float:
    """The noise between tables of these sizes, over that between the parts in `RealProfiles.null`."""
    return split_half.noise_scale(sizes.real, sizes.synthetic, level=sizes.level, equal_size=equal_size, root_n=root_n)


def score(
    kind: EntityKind,
    profiles: RealProfiles,
    *,
    synthetic: Floats,
    matched: Floats,
    distance: Distance,
    band: float,
    verdict: Verdict,
) -> Score:
    """The published figures of one comparison. Undefined ones are null.

        DR          = distance(real, synthetic)  / the mean distance between real halves
        adjusted DR = distance(control, matched) / the mean distance between the control's halves

    Args:
        synthetic: The synthetic table's profile.
        matched: The same at the control's size.
        band, verdict: Passed on as they are.
    """
    gap = distance(profiles.real, synthetic)
    baseline = _mean_gap(profiles.halves, distance)
    adjusted_gap = distance(profiles.control, matched)
    adjusted_baseline = _mean_gap(profiles.control_halves, distance)
    control_gap = distance(profiles.real, profiles.control)
    return Score(
        gap=gap,
        baseline=baseline,
        dr=_ratio(gap, baseline),
        dr_control=kind.of_control(_ratio(control_gap, baseline)),
        adjusted_gap=adjusted_gap,
        adjusted_baseline=adjusted_baseline,
        dr_adjusted=_ratio(adjusted_gap, adjusted_baseline),
        noise_band=band,
        verdict=verdict,
    )


def metric_score(**fields: Any) -> MetricScore:
    """A metric's score from some of its fields. The figures that are not given are null."""
    return MetricScore.model_validate(dict.fromkeys(Score.model_fields) | fields)


def unavailable(layer: str, name: str, reason: str) -> MetricScore:
    """The score of a metric that cannot be measured. It stays listed, with the reason."""
    return metric_score(layer=layer, name=name, verdict="undetermined", reason=reason)


def _mean_gap(pairs: Floats, distance: Distance) -> float:
    """The mean distance between the two parts of `pairs`, (split, part, element). NaN if no split has one."""
    if not len(pairs):
        return np.nan
    return float(known_mean(distance(pairs[:, 0], pairs[:, 1])))


def _ratio(gap: float, baseline: float) -> float:
    """A gap as a multiple of the baseline, the gap between real halves. NaN if that is next to nothing."""
    return gap / baseline if baseline > split_half.NEGLIGIBLE else np.nan
