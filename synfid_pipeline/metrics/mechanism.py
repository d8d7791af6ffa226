"""Gives any metric its baseline, control, ratios, noise band and verdict."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..assignment import seeded, thin
from ..compiled import Floats
from ..engine.rules import Rule
from ..tables.events import Events
from . import noise
from .distances import Distance, known_mean, mean_difference, number
from .noise import Assigner, Sizes
from .view import View

Profiles = dict[str, np.ndarray]
Memo = Callable[[tuple[Any, ...], Callable[[], Profiles]], Profiles]
"""Keeps work on the real side, which generators share, under a name."""


@dataclass(frozen=True)
class Metric:
    """Smaller gaps are better for every metric, and 0 is the least."""

    name: str
    measure: Callable[..., Floats]
    """A view's profile."""
    distance: Distance = mean_difference
    needs: tuple[str, ...] = ()
    """Roles."""
    equal_size: bool = False
    """The profile changes with the table's size, so the larger side is thinned."""
    against: bool = False
    """`measure(view, reference)` gives shares of rows, whose mean is the gap itself."""
    by_chance: bool = False
    """The share grows with the reference's size, as chance matches do."""
    steadies: bool = True
    """False where noise does not fall with size, as for rare values and for meetings between entities."""
    crowded: bool = False
    """It depends on how many entities made the rows, which thinning a table without ids does not lower."""
    estimated: Callable[[View], bool] | None = None
    """Whether the profile of this view rests on a sample."""


class NotApplicable(Exception):
    """The real table gives a layer nothing to measure."""


class Setup(NamedTuple):
    metrics: Sequence[Metric]
    reference: Events
    """The real entities that synthetic tables are compared with."""
    note: str = ""
    cases: int | None = None
    """How many independent cases the metrics rest on, where that is fewer than the rows."""


@dataclass(frozen=True)
class Layer:
    title: str
    build: Callable[[Events, Sequence[Rule]], Setup]
    """Fits whatever the metrics need on the real table."""
    by_entity: bool = True
    """False where ids play no part, so that the control is the real table itself."""
    shared_columns: bool = False
    """Leave out the columns that the synthetic table lacks, instead of reading them as null."""
    also_reads: Callable[[Sequence[Rule], dict[str, str]], set[str]] = lambda rules, roles: set()
    """Columns that it needs even if they are row keys, which layers do not compare."""


@dataclass
class Judge:
    """One layer, set up on the real table."""

    name: str
    layer: Layer
    setup: Setup
    assigner: Assigner
    seed: int
    memo: Memo
    metrics: list[Metric] = field(init=False)

    def __post_init__(self) -> None:
        self.real = self.setup.reference
        self.metrics = [metric for metric in self.setup.metrics if not self._lacking(metric)]

    def _lacking(self, metric: Metric) -> list[str]:
        return [role for role in metric.needs if role not in self.real.schema.roles]

    def _profiles(self, view: View, *, equal_size: bool | None = None, reference: View | None = None) -> Profiles:
        """Without a `reference`, the view is itself the reference."""
        return {
            metric.name: (np.zeros(1) if reference is None else metric.measure(view, reference).mean(keepdims=True))
            if metric.against
            else metric.measure(view)
            for metric in self.metrics
            if equal_size in (None, metric.equal_size)
        }

    def _side(self, view: View, size: int, assigned: bool, *purpose: object, reference: View | None = None) -> Profiles:
        """A table's profiles, those for equal sizes after thinning to `size` entities, or rows if `assigned`."""
        events, thinned = view.events, view
        if any(metric.equal_size for metric in self.metrics):
            random = seeded(self.seed, "equal size", *purpose)
            if assigned and len(events) > size:
                thinned = View(thin(events, size, random))
            elif not assigned and events.entities > size:
                thinned = View(events.of_entities(random.permutation(events.entities) < size))
        whole = self._profiles(view, equal_size=False, reference=reference)
        return whole | self._profiles(thinned, equal_size=True, reference=reference)

    def _rehearsals(self, level: int, assigned: bool) -> Profiles:
        def rehearse() -> Profiles:
            pairs = []
            for repeat, (first, second) in enumerate(noise.parts(self.real, noise.REHEARSALS, self.seed, level)):
                if assigned and self.layer.by_entity:
                    first, second = self.assigner.pair(first, second, self.seed, repeat)
                elif assigned:
                    first, second = first.with_ids(None), second.with_ids(None)
                size, reference = min(Sizes.of(first, second, assigned)[:2]), View(first)
                pairs.append((
                    self._side(reference, size, assigned, repeat, 0),
                    self._side(View(second), size, assigned, repeat, 1, reference=reference),
                ))  # fmt: skip
            return {m.name: np.array([[one[m.name], other[m.name]] for one, other in pairs]) for m in self.metrics}

        return self.memo(("rehearsals", level, assigned), rehearse)

    def _control(self, rows: int) -> Profiles:
        def average() -> Profiles:
            draws = [self._profiles(View(events)) for events in self.assigner.controls(self.real, rows)]
            return {name: known_mean([draw[name] for draw in draws], axis=0) for name in draws[0]}

        return self.memo(("control", rows), average)

    def _real_side(self, size: int, assigned: bool) -> Profiles:
        real = self.real.with_ids(None) if assigned else self.real
        return self.memo(("real", size, assigned), lambda: self._side(View(real), size, assigned, "real"))

    def compare(self, synthetic: Events, assigned: bool, seed: int) -> list[dict[str, Any]]:
        """An entry of the summary's `metrics` for each metric. An assigned table comes with its pseudo-entities."""
        sizes = Sizes.of(self.real, synthetic, assigned)
        size, controlled = min(sizes[:2]), assigned and self.layer.by_entity
        if controlled:
            view = View(self.assigner.matched(synthetic, size, seed))
            own, control = self._profiles(view), self._control(size)
            real = self._real_side(max(1, round(self.real.entities * size / len(self.real))), False)
        else:
            view = View(synthetic.with_ids(None) if assigned else synthetic)
            reference = View(self.real.with_ids(None) if assigned else self.real)
            own = self._side(view, size, assigned, seed, reference=reference)
            real = control = self._real_side(size, assigned)
        halves, adjusted_halves = self._rehearsals(0, assigned and not controlled), self._rehearsals(0, assigned)
        rehearsals = self._rehearsals(sizes.level, assigned)
        measurable = [metric for metric in self.metrics if not np.isnan(real[metric.name]).any()]
        trial = _Trial(
            sizes,
            controlled,
            tests=len(measurable),
            fewest=min(self.real.entities, view.events.entities if view.events.ids else len(synthetic)),
            cases=(self.setup.cases or len(self.real)) * min(1, len(synthetic) / len(self.real)),
        )

        def entry(metric: Metric) -> dict[str, Any]:
            if lacking := self._lacking(metric):
                return unavailable(self.name, metric.name, f"no column has the role {lacking[0]!r}")
            if metric not in measurable:
                return unavailable(self.name, metric.name, "the real table has no values for it")
            sides = _Sides(*(each[metric.name] for each in (real, control, own, halves, adjusted_halves, rehearsals)))
            note = self._note(metric, trial, view)
            return {"layer": self.name, "name": metric.name, **trial.score(metric, sides), **note}

        return [entry(metric) for metric in self.setup.metrics]

    def _note(self, metric: Metric, trial: "_Trial", view: View) -> dict[str, str]:
        notes, sizes = [self.setup.note], trial.sizes
        if (metric.equal_size or trial.controlled) and sizes.real != sizes.synthetic:
            unit = "rows" if sizes.assigned else "entities"
            notes.append(f"The larger side is thinned to {min(sizes[:2]):,} {unit}.")
        if metric.estimated and (metric.estimated(view) or metric.estimated(View(self.real))):
            notes.append("Estimated from a sample.")
        return {"note": note} if (note := " ".join(notes).strip()) else {}


class _Sides(NamedTuple):
    """One metric's profiles."""

    real: Floats
    control: Floats
    synthetic: Floats
    halves: Floats
    adjusted_halves: Floats
    rehearsals: Floats


class _Trial(NamedTuple):
    """What all of a layer's metrics share in one comparison."""

    sizes: Sizes
    controlled: bool
    tests: int
    fewest: int
    cases: float

    def score(self, metric: Metric, sides: _Sides) -> dict[str, Any]:
        distance = metric.distance
        gap, adjusted = distance(sides.real, sides.synthetic), distance(sides.control, sides.synthetic)
        baseline, band = noise.baseline_of(sides.halves, distance), self._band(metric, sides.rehearsals)
        result: dict[str, Any] = {
            "gap": number(gap),
            "baseline": number(baseline),
            "dr": noise.ratio(gap, baseline),
            "dr_control": noise.ratio(distance(sides.real, sides.control), baseline) if self.sizes.assigned else None,
            "adjusted_gap": number(adjusted),
            "dr_adjusted": noise.ratio(adjusted, noise.baseline_of(sides.adjusted_halves, distance)),
            "noise_band": number(band),
            "verdict": noise.verdict_of(adjusted, band, fewest=self.fewest, widest=1 if metric.against else np.inf),
        }
        if metric.crowded and self.controlled and self.sizes.level > 0:
            result |= {"verdict": "undetermined", "reason": "a larger table without ids cannot be matched in it"}
        if len(sides.synthetic) == 1 and not metric.against:
            result |= {"real": number(sides.real[0]), "synthetic": number(sides.synthetic[0])}
            result["control"] = number(sides.control[0]) if self.controlled else None
        if np.isnan(gap):
            result["reason"] = "the synthetic table has no values for it"
            if self.fewest >= noise.FEWEST and len(sides.rehearsals) and not np.isnan(sides.rehearsals).any():
                result["verdict"] = "degraded"
        elif result["dr_adjusted"] is None:
            result["reason"] = "halves of the real table do not differ in it, so there is no ratio"
        return result

    def _band(self, metric: Metric, pairs: Floats) -> float:
        return noise.noise_band(
            1 - (1 - pairs) ** (1 + 2.0**self.sizes.level) if metric.by_chance else pairs,
            metric.distance,
            factor=self.sizes.noise_factor(equal_size=metric.equal_size or self.controlled, steadies=metric.steadies),
            tests=self.tests,
            floor=noise.COINCIDENCES / self.cases,
        )


def unavailable(layer: str, name: str, reason: str) -> dict[str, Any]:
    numbers = dict.fromkeys(("gap", "baseline", "dr", "dr_control", "adjusted_gap", "dr_adjusted", "noise_band"))
    return {"layer": layer, "name": name, **numbers, "verdict": "undetermined", "reason": reason}


def layer_result(entries: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """A layer's ratios are its metrics' means. It is degraded if any metric is: their bands allow for their number."""
    entries = list(entries)
    verdicts = {entry["verdict"] for entry in entries}
    result: dict[str, Any] = {
        key: number(known_mean(np.array([entry[key] for entry in entries], float))) for key in ("dr", "dr_adjusted")
    }
    result["verdict"] = next(v for v in ("degraded", "within_noise", "undetermined") if v in verdicts)
    result["degraded"] = [entry["name"] for entry in entries if entry["verdict"] == "degraded"]
    if all(entry["gap"] is None for entry in entries):
        result["reason"] = entries[0]["reason"]
    return result
