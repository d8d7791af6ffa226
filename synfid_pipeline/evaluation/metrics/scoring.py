"""A synthetic table's scores in one layer: each metric's gap, noise band and verdict.

A *layer* is a group of metrics. Each takes a short vector, its *profile*, from a table. The *gap* is the distance from
the real profile, and a metric is *degraded* if that is beyond the *band* that chance explains. `RealProfiles` holds a
metric's profiles of the real table and its random splits. `kind` says where the table's entities came from.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...results.scores import LayerScore, MetricScore, Verdict
from ...tables.events import Events
from ..entities.kinds import NATIVE, EntityKind
from ..inference import floors, split_half
from ..inference.split_half import BandCorrection, GapNull
from . import noise
from .differences import difference
from .distances import mean_of
from .fitted import FittedLayer
from .metric import Metric
from .noise import RealProfiles, unavailable
from .view import View

_MOST_ELEMENTS_LISTED = 10
_WORST_FIRST: list[Verdict] = ["degraded", "within_noise", "undetermined"]


def metric_scores(
    layer: FittedLayer, synthetic: Events, kind: EntityKind, real_profiles: dict[str, RealProfiles], seed: int
) -> list[MetricScore]:
    """A score for each of the layer's metrics, and then for the degraded elements of those that have any.

    Args:
        real_profiles: By metric, from `layer.real_profiles` for this table's kind and size.
        seed: Picks what is kept of a table that must be thinned.
    """
    scorer = _Scorer(layer, synthetic, kind, real_profiles, seed)
    scores = [scorer.score(metric) for metric in layer.setup.metrics]
    for metric in layer.metrics:
        scores += scorer.degraded_elements(metric)
    return scores


def layer_score(metrics: Sequence[MetricScore]) -> LayerScore:
    """A layer's score: its metrics' mean ratios, and degraded if any is. Their bands allow for their number."""
    whole_metrics = [metric for metric in metrics if metric.part_of is None]
    score = LayerScore(
        dr=mean_of(metric.dr for metric in whole_metrics),
        dr_adjusted=mean_of(metric.dr_adjusted for metric in whole_metrics),
        verdict=min((metric.verdict for metric in metrics), key=_WORST_FIRST.index),
        degraded=[metric.name for metric in metrics if metric.verdict == "degraded"],
    )
    if all(metric.gap is None for metric in metrics):
        return score.model_copy(update={"reason": metrics[0].reason})
    return score


class _Scorer:
    """One synthetic table beside the real one, with what all metrics of a layer share. See `metric_scores`."""

    def __init__(
        self, layer: FittedLayer, synthetic: Events, kind: EntityKind, real_profiles: dict[str, RealProfiles], seed: int
    ) -> None:
        self.layer, self.kind, self.seed = layer, kind, seed
        self.real = layer.setup.real
        self.real_view = View(self.real)
        self.sizes = kind.sizes(self.real, synthetic)
        # The synthetic table and its profiles, at a size at which it can be compared with the real one.
        self.view = View(kind.matched(synthetic, self.sizes.smaller, seed))
        self.profiles = layer.profiles(
            self.view, kind, self.sizes.smaller, stream=(seed,), against=View(kind.as_given(self.real))
        )
        # Only the metrics that the real table has values for are tested, and share the layer's error rate.
        self.real_profiles = {name: each for name, each in real_profiles.items() if not np.isnan(each.real).any()}
        self.tests = len(self.real_profiles)

        # The smaller table's entities and cases say whether there is enough for a verdict.
        synthetic_entities = self.view.events.entities if self.view.events.ids else len(synthetic)
        self.fewest_entities = min(self.real.entities, synthetic_entities)
        real_cases = layer.setup.cases or len(self.real)
        self.fewest_cases = real_cases * min(1, len(synthetic) / len(self.real))
        self.control_name = kind.reference_name if kind.assignment else NATIVE.reference_name

    def score(self, metric: Metric) -> MetricScore:
        """The metric's figures and verdict, or why it has none."""
        missing_roles = self.layer.missing_roles(metric)
        if missing_roles:
            return unavailable(self.layer.name, metric.name, f"no column has the role {missing_roles[0]!r}")
        if metric.name not in self.real_profiles:
            return unavailable(self.layer.name, metric.name, "the real table has no values for it")

        real, profile = self.real_profiles[metric.name], self.profiles[metric.name]
        gap = metric.distance(real.control, profile)
        null = self._null(metric)
        band = null.band(tests=self.tests, floor=self._narrowest_band(metric))
        verdict, reason = self._verdict(metric, gap, band)
        score = noise.score(
            self.kind, real, synthetic=profile, matched=profile, distance=metric.distance, band=band, verdict=verdict
        )
        if score.gap is not None and score.dr_adjusted is None:
            reason = "halves of the real table do not differ in it, so there is no ratio"

        # The summary leaves out the fields that are not given.
        optional: dict[str, Any] = {}
        if len(profile) == 1 and not metric.two_sample:
            control = real.control[0] if self.kind.assignment else None
            optional.update(real=real.real[0], synthetic=profile[0], control=control)
        if verdict == "degraded":
            optional["chance"] = null.p_value(gap, tests=self.tests)
            optional["difference"] = difference(metric, real.control, profile, band, self.control_name)
        if reason:
            optional["reason"] = reason
        notes = self._notes(metric)
        if notes:
            optional["note"] = " ".join(notes)
        about = f"how many of {metric.about}" if metric.two_sample else metric.about
        return MetricScore(layer=self.layer.name, name=metric.name, about=about, **dict(score), **optional)

    def degraded_elements(self, metric: Metric) -> Iterator[MetricScore]:
        """The elements of the profile that are degraded by themselves, such as one correlation. The worst first."""
        if not metric.elements or metric.name not in self.real_profiles:
            return
        if self.fewest_entities < noise.FEWEST_ENTITIES:
            return
        real = self.real_profiles[metric.name]
        gaps = np.abs(real.control - self.profiles[metric.name])  # (element,), as are the bands and p-values.
        bands, p_values = split_half.element_tests(
            real.null, gaps, scale=self._noise_scale(metric), correction=self._correction(metric), tests=self.tests
        )
        bands = np.maximum(bands, metric.narrowest_band)
        degraded = np.flatnonzero(gaps > bands).tolist()
        degraded.sort(key=lambda position: -gaps[position])
        for position in degraded[:_MOST_ELEMENTS_LISTED]:
            yield self._degraded_element(metric, position, bands[position], p_values[position])

    def _degraded_element(self, metric: Metric, position: int, band: float, p_value: float) -> MetricScore:
        """The score of the element at `position` in the profile, as if it were a metric of its own."""
        name, about = metric.elements[position]
        element = Metric(name, about, metric.measure)
        real = self.real_profiles[metric.name].of_elements([position])
        value = self.profiles[metric.name][[position]]
        score = noise.score(
            self.kind, real, synthetic=value, matched=value, distance=element.distance, band=band, verdict="degraded"
        )
        return MetricScore(
            layer=self.layer.name,
            name=name,
            part_of=metric.name,
            **dict(score),
            real=real.real[0],
            synthetic=value[0],
            chance=p_value,
            difference=difference(element, real.control, value, band, self.control_name),
        )

    def _null(self, metric: Metric) -> GapNull:
        """The gaps that a faultless table of this size would have."""
        pairs = self.real_profiles[metric.name].null
        if metric.by_chance:
            # A row that matches one in the first part with the chance p matches one in the whole real table, which is
            # r times as large, with the chance 1 - (1 - p)^r.
            pairs = 1 - (1 - pairs) ** (1 + 2.0**self.sizes.level)
        return split_half.gap_null(
            pairs, metric.distance, scale=self._noise_scale(metric), correction=self._correction(metric)
        )

    def _needs_equal_size(self, metric: Metric) -> bool:
        return metric.equal_size or self.kind.equalised

    def _noise_scale(self, metric: Metric) -> float:
        """The factor from the noise between the real table's splits to that between tables of these sizes."""
        return noise.noise_scale(self.sizes, equal_size=self._needs_equal_size(metric), root_n=metric.root_n)

    def _correction(self, metric: Metric) -> BandCorrection:
        """How much to widen the metric's band, for extreme entities that no split of the real table can show."""
        return split_half.over_rows(self.real.sizes) if metric.by_rows else split_half.OVER_ENTITIES

    def _narrowest_band(self, metric: Metric) -> float:
        """The noise that the metric has even where the real table's splits show none."""
        floor = floors.RULE_OF_THREE / self.fewest_cases
        if not metric.elements:
            floor = max(floor, metric.narrowest_band)
        if metric.sample:
            sample = metric.sample(self.layer.thinned(metric, self.view, self.kind, self.sizes.smaller, (self.seed,)))
            control = self.real_profiles[metric.name].control
            control_entities = self.view.events.entities if self.kind.equalised else self.real.entities
            floor = max(floor, floors.of_means(sample, control, other_size=control_entities, tests=self.tests))
        return floor

    def _verdict(self, metric: Metric, gap: float, band: float) -> tuple[Verdict, str | None]:
        """The verdict, and the reason if it does not come from holding the gap against the band."""
        if np.isnan(self.profiles[metric.name]).any():
            # Having no values is a fault only if every part of the real table has some.
            parts = self.real_profiles[metric.name].null
            parts_have_values = len(parts) > 0 and not np.isnan(parts).any()
            is_fault = parts_have_values and self.fewest_entities >= noise.FEWEST_ENTITIES
            return "degraded" if is_fault else "undetermined", "the synthetic table has no values for it"
        if metric.by_population and not self.kind.matches_population(self.sizes, thinned=True):
            return "undetermined", "a larger table without ids cannot be matched in it"
        useless_band = 1 if metric.two_sample else np.inf  # A two-sample metric's gap is a share of rows.
        return noise.verdict_of(gap, band, entities=self.fewest_entities, useless_band=useless_band), None

    def _notes(self, metric: Metric) -> list[str]:
        """Sentences on how the metric was measured."""
        notes = []
        if self.layer.setup.note:
            notes.append(self.layer.setup.note)
        if self._needs_equal_size(metric) and self.sizes.real != self.sizes.synthetic:
            notes.append(f"The larger side is thinned to {self.sizes.smaller:,} {self.kind.unit}.")
        if metric.estimated and (metric.estimated(self.view) or metric.estimated(self.real_view)):
            notes.append("Estimated from a sample.")
        return notes
