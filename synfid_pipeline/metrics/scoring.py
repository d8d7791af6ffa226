"""A layer's metrics on the real table and its resamples, and a synthetic table's scores against them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from ..assignment import seeded
from ..compiled import Flags, in_parallel
from ..config.method import Baseline
from ..entities.kinds import NATIVE, Kind, Sizes
from ..results.scores import LayerScore, MetricScore, Verdict
from ..tables.events import Events
from . import noise
from .differences import difference
from .distances import known_mean, mean_of
from .metric import Metric, Setup
from .noise import Reference, unavailable
from .view import Part, View

MOST_ELEMENTS = 10
_RESAMPLED_ROWS, _FEWEST_RESAMPLES, _DEAR_RESAMPLES, _FEW_DRAWS = 2_000_000, 6, 8, 2
Profiles = dict[str, np.ndarray]
Memo = Callable[[tuple[Any, ...], Callable[[], Profiles]], Profiles]
"""Keeps work on the real side, which generators share, under a name."""


@dataclass
class FittedLayer:
    name: str
    setup: Setup
    baseline: Baseline
    memo: Memo

    @cached_property
    def metrics(self) -> list[Metric]:
        return [metric for metric in self.setup.metrics if not self._lacking(metric)]

    def _lacking(self, metric: Metric) -> list[str]:
        return [role for role in metric.needs if role not in self.setup.reference.schema.roles]

    def _sized(self, metric: Metric, view: View, kind: Kind, size: int, *purpose: object) -> View:
        """Thinned to `size`, if the metric needs equal sizes."""
        if not metric.equal_size or kind.size(view.events) <= size:
            return view
        random = seeded(self.baseline.seed, "equal size", *purpose)
        return view.once("thinned", lambda: View(kind.thinned(view.events, size, random)))

    def _profiles(self, view: View, kind: Kind, size: int, *purpose: object, reference: View | None = None) -> Profiles:
        """Without a `reference`, the view is itself that."""

        def profile(metric: Metric) -> np.ndarray:
            if metric.two_sample:
                return np.zeros(1) if reference is None else metric.measure(view, reference).mean(keepdims=True)
            return metric.measure(self._sized(metric, view, kind, size, *purpose))

        return {metric.name: profile(metric) for metric in self.metrics}

    @property
    def _repeats(self) -> int:
        """Fewer resamples widen the band, which costs little where a large table makes it narrow."""
        affordable = _DEAR_RESAMPLES if self.setup.dear else _RESAMPLED_ROWS // len(self.setup.reference)
        return int(np.clip(affordable, _FEWEST_RESAMPLES, noise.RESAMPLES))

    def resampled(self, kind: Kind, level: int = 0, shared: View | None = None) -> Profiles:
        """`shared` is a view of the real table. The layer keeps none, as one grows to several times the table."""
        real, seed = self.setup.reference, self.baseline.seed

        def compute() -> Profiles:
            population = kind.population(real)
            whole = shared if shared and population is real else View(population)

            def pair(split: tuple[int, Flags]) -> tuple[Profiles, Profiles]:
                repeat, chosen = split
                first, second = (
                    map(View, noise.resample(real, chosen, kind, seed, repeat))
                    if kind.equalised
                    else (Part(whole, part, kind.as_given) for part in (~chosen, chosen))
                )
                thinning = any(metric.equal_size for metric in self.metrics)
                size = kind.sizes(first.events, second.events).smaller if thinning else 0
                one = self._profiles(first, kind, size, repeat, 0)
                return one, self._profiles(second, kind, size, repeat, 1, reference=first)

            splits = noise.splits(population.entities, self._repeats * (population.entities > 1), seed, level)
            pairs = in_parallel(pair, enumerate(splits), rows=len(real))
            return {m.name: np.array([[one[m.name], other[m.name]] for one, other in pairs]) for m in self.metrics}

        return self.memo(("resamples", kind.key, level), compute)

    def reference(self, kind: Kind, sizes: Sizes) -> dict[str, Reference]:
        real, plain, size = self.setup.reference, kind.of_real, sizes.smaller
        plain_size = max(1, round(plain.size(real) * size / sizes.real))
        shared = View(real)
        view = shared if (given := plain.as_given(real)) is real else View(given)
        whole = self.memo(("real", plain.key, plain_size), lambda: self._profiles(view, plain, plain_size, "real"))

        def control() -> Profiles:
            tables = islice(kind.controls(real, size), None if self._repeats == noise.RESAMPLES else _FEW_DRAWS)
            draws = in_parallel(lambda own: self._profiles(View(own), kind, size), tables, rows=len(real)) or [whole]
            return {name: known_mean([draw[name] for draw in draws], axis=0) for name in whole}

        controls, repeats = self.memo(("control", kind.key, size), control), self.baseline.repeats
        halves, treated, null = (self.resampled(*own, shared) for own in [(plain, 0), (kind, 0), (kind, sizes.level)])
        return {n: Reference(whole[n], controls[n], halves[n][:repeats], treated[n][:repeats], null[n]) for n in whole}

    def scores(self, synthetic: Events, kind: Kind, references: dict[str, Reference], seed: int) -> list[MetricScore]:
        real = self.setup.reference
        sizes = kind.sizes(real, synthetic)
        view = View(kind.matched(synthetic, sizes.smaller, seed))
        profiles = self._profiles(view, kind, sizes.smaller, seed, reference=View(kind.as_given(real)))
        measurable = [name for name, reference in references.items() if not np.isnan(reference.real).any()]
        fewest = min(real.entities, view.events.entities if view.events.ids else len(synthetic))
        cases = (self.setup.cases or len(real)) * min(1, len(synthetic) / len(real))
        against = kind.reference_name if kind.assignment else NATIVE.reference_name
        tests, real_view = len(measurable), View(real)

        def factor(metric: Metric) -> float:
            return noise.noise_factor(sizes, equal_size=metric.equal_size or kind.equalised, root_n=metric.root_n)

        def doubt(metric: Metric) -> noise.Doubt:
            return noise.Doubt.of(real.sizes, by_rows=metric.by_rows)

        def elements(metric: Metric) -> Iterator[MetricScore]:
            """Those that are degraded, the worst first."""
            whole, profile = references[metric.name], profiles[metric.name]
            gaps = np.abs(whole.control - profile)
            bands, chances = noise.element_bands(whole.null, factor(metric), doubt(metric), gaps, tests)
            bands = np.maximum(bands, metric.least)
            for i in sorted(np.flatnonzero(gaps > bands).tolist(), key=lambda i: -gaps[i])[:MOST_ELEMENTS]:
                own, value = Metric(*metric.elements[i], metric.measure), profile[[i]]
                reference = Reference(*(part[..., [i]] for part in whole))
                yield MetricScore(
                    layer=self.name,
                    name=own.name,
                    part_of=metric.name,
                    **dict(noise.score(kind, reference, value, value, own.distance, bands[i], "degraded")),
                    real=reference.real[0],
                    synthetic=value[0],
                    chance=chances[i],
                    difference=difference(own, reference.control, value, bands[i], against),
                )

        def scored(metric: Metric) -> MetricScore:
            if lacking := self._lacking(metric):
                return unavailable(self.name, metric.name, f"no column has the role {lacking[0]!r}")
            if metric.name not in measurable:
                return unavailable(self.name, metric.name, "the real table has no values for it")
            reference, profile = references[metric.name], profiles[metric.name]
            pairs = 1 - (1 - reference.null) ** (1 + 2.0**sizes.level) if metric.by_chance else reference.null
            null = noise.Null.of(pairs, metric.distance, factor(metric), doubt(metric))
            floor = max(noise.COINCIDENCES / cases, 0 if metric.elements else metric.least)
            if metric.sample:
                others = view.events.entities if kind.equalised else real.entities
                sample = metric.sample(self._sized(metric, view, kind, sizes.smaller, seed))
                floor = max(floor, noise.sampling_floor(sample, reference.control, others, tests))
            band = null.band(tests=tests, floor=floor)
            gap, more = metric.distance(reference.control, profile), dict[str, Any]()
            verdict = noise.verdict_of(gap, band, fewest=fewest, widest=1 if metric.two_sample else np.inf)
            if metric.by_population and not kind.matches_population(sizes, thinned=True):
                verdict, more["reason"] = "undetermined", "a larger table without ids cannot be matched in it"
            if len(profile) == 1 and not metric.two_sample:
                control = reference.control[0] if kind.assignment else None
                more |= {"real": reference.real[0], "synthetic": profile[0], "control": control}
            if np.isnan(profile).any():
                more["reason"] = "the synthetic table has no values for it"
                if fewest >= noise.FEWEST and len(reference.null) and not np.isnan(reference.null).any():
                    verdict = "degraded"
            if verdict == "degraded":
                more["chance"] = null.chance(gap, tests=tests)
                more["difference"] = difference(metric, reference.control, profile, band, against)
            score = noise.score(kind, reference, profile, profile, metric.distance, band, verdict)
            if score.gap is not None and score.dr_adjusted is None:
                more["reason"] = "halves of the real table do not differ in it, so there is no ratio"
            notes = [self.setup.note] * bool(self.setup.note)
            if (metric.equal_size or kind.equalised) and sizes.real != sizes.synthetic:
                notes.append(f"The larger side is thinned to {sizes.smaller:,} {kind.unit}.")
            if metric.estimated and (metric.estimated(view) or metric.estimated(real_view)):
                notes.append("Estimated from a sample.")
            more |= {"note": " ".join(notes)} if notes else {}
            about = "how many of " * metric.two_sample + metric.about
            return MetricScore(layer=self.name, name=metric.name, about=about, **dict(score), **more)

        divisible = (m for m in self.metrics if m.elements and m.name in measurable and fewest >= noise.FEWEST)
        return [*map(scored, self.setup.metrics), *(own for metric in divisible for own in elements(metric))]


def layer_score(metrics: Sequence[MetricScore]) -> LayerScore:
    """A layer's ratios are its metrics' means. It is degraded if any metric is: their bands allow for their number."""
    order: list[Verdict] = ["degraded", "within_noise", "undetermined"]
    whole = [metric for metric in metrics if metric.part_of is None]
    return LayerScore(
        dr=mean_of(metric.dr for metric in whole),
        dr_adjusted=mean_of(metric.dr_adjusted for metric in whole),
        verdict=min((metric.verdict for metric in metrics), key=order.index),
        degraded=[metric.name for metric in metrics if metric.verdict == "degraded"],
        **({"reason": metrics[0].reason} if all(metric.gap is None for metric in metrics) else {}),
    )
