"""A layer that is set up on the real table, and its metrics' profiles on that table, its control and its splits.

A *layer* is a group of metrics, and a *profile* is the short vector that one takes from a table's `View`. An
`EntityKind` says where a synthetic table's entities came from. If they were assigned, the *control* is the real rows
assigned in the same way. Random *splits* of the real entities show the noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from ...compiled import Flags, in_parallel
from ...config.method import Baseline
from ...streams import seeded
from ..entities.kinds import EntityKind, Sizes
from . import noise
from .distances import known_mean
from .metric import Metric, Setup
from .noise import RealProfiles
from .view import SubsetView, View

Profiles = dict[str, np.ndarray]
"""By the metric's name."""
Memo = Callable[[tuple[object, ...], Callable[[], Profiles]], Profiles]
"""`memo(key, compute)` gives what the store has under the key, and computes it only if there is nothing."""

# Fewer splits are quicker and give a wider band, which costs little where a large table makes it narrow.
# `benchmarks/evaluation.py` checks the time, and `benchmarks/calibration.py` that faults are still caught.
_ROWS_IN_ALL_SPLITS = 2_000_000
_FEWEST_SPLITS = 6
_SPLITS_OF_SLOW_LAYER = 8
_FEW_CONTROL_DRAWS = 2
"""Where the splits are cut down, the control's draws are too."""


@dataclass
class FittedLayer:
    """A layer's metrics, ready to profile any table. All generators share the work on the real one, through `memo`."""

    name: str
    setup: Setup
    baseline: Baseline
    memo: Memo

    @cached_property
    def metrics(self) -> list[Metric]:
        """The layer's metrics for which the real table has the columns."""
        return [metric for metric in self.setup.metrics if not self.missing_roles(metric)]

    def missing_roles(self, metric: Metric) -> list[str]:
        """The roles that the metric needs, and no real column has."""
        return [role for role in metric.needs if role not in self.setup.real.schema.roles]

    def profiles(
        self, view: View, kind: EntityKind, size: int, *, stream: tuple[object, ...] = (), against: View | None = None
    ) -> Profiles:
        """Each metric's profile of one table.

        Args:
            size, stream: As for `thinned`.
            against: The table that two-sample metrics compare it with. Without one, their profile is 0.
        """
        profiles = {}
        for metric in self.metrics:
            if not metric.two_sample:
                profiles[metric.name] = metric.measure(self.thinned(metric, view, kind, size, stream))
            elif against is None:
                profiles[metric.name] = np.zeros(1)
            else:
                profiles[metric.name] = metric.measure(view, against).mean(keepdims=True)
        return profiles

    def thinned(self, metric: Metric, view: View, kind: EntityKind, size: int, stream: tuple[object, ...]) -> View:
        """The table as the metric reads it: whole, unless the metric needs equal sizes. A view is thinned only once.

        Args:
            size: How many entities or rows to keep, in the kind's unit.
            stream: Names the random stream that picks them.
        """
        if not metric.equal_size or kind.size(view.events) <= size:
            return view
        rng = seeded(self.baseline.seed, "equal size", *stream)
        return view.once("thinned", lambda: View(kind.thinned(view.events, size, rng)))

    def real_profiles(self, kind: EntityKind, sizes: Sizes) -> dict[str, RealProfiles]:
        """By metric, what a synthetic table of this kind and size is held against."""
        real_view = View(self.setup.real)
        real = self._of_real_table(kind.of_real, sizes, real_view)
        control = self.memo(("control", kind.key, sizes.smaller), lambda: self._of_control(kind, sizes.smaller, real))

        # The halves give the published baseline. The null's splits suit the two tables' sizes, and give the noise band.
        halves = self.split_profiles(kind.of_real, real_view=real_view)
        control_halves = self.split_profiles(kind, real_view=real_view)
        null = self.split_profiles(kind, level=sizes.level, real_view=real_view)
        repeats = self.baseline.repeats
        return {
            name: RealProfiles(
                real[name], control[name], halves[name][:repeats], control_halves[name][:repeats], null[name]
            )
            for name in real
        }

    def split_profiles(self, kind: EntityKind, *, level: int = 0, real_view: View | None = None) -> Profiles:
        """Both parts' profiles in random splits of the real entities, as arrays of (split, part, element).

        Args:
            kind: How each part is treated.
            level: The second part is 2**level times the size of the first.
            real_view: A view of the real table to reuse. The layer keeps none, as one grows to several times the table.
        """
        return self.memo(("resamples", kind.key, level), lambda: self._of_splits(kind, level, real_view))

    @property
    def _split_count(self) -> int:
        """How many splits are made: fewer for a large table or a slow layer."""
        affordable = _SPLITS_OF_SLOW_LAYER if self.setup.slow else _ROWS_IN_ALL_SPLITS // len(self.setup.real)
        return int(np.clip(affordable, _FEWEST_SPLITS, noise.RESAMPLES))

    def _of_real_table(self, kind: EntityKind, sizes: Sizes, real_view: View) -> Profiles:
        """The real table's profiles, when it is seen as `kind`."""
        real = self.setup.real
        # `sizes` may count rows where this kind counts entities, so it is their ratio that carries over.
        size = max(1, round(kind.size(real) * sizes.smaller / sizes.real))
        as_given = kind.as_given(real)
        view = real_view if as_given is real else View(as_given)
        return self.memo(("real", kind.key, size), lambda: self.profiles(view, kind, size, stream=("real",)))

    def _of_control(self, kind: EntityKind, size: int, real_profiles: Profiles) -> Profiles:
        """The mean profiles over the control's draws. A kind without any has the real table as its control."""
        real = self.setup.real
        controls = kind.controls(real, size)
        if self._split_count < noise.RESAMPLES:
            controls = islice(controls, _FEW_CONTROL_DRAWS)
        draws = in_parallel(lambda control: self.profiles(View(control), kind, size), controls, rows=len(real))
        draws = draws or [real_profiles]
        return {name: known_mean([draw[name] for draw in draws], axis=0) for name in real_profiles}

    def _of_splits(self, kind: EntityKind, level: int, real_view: View | None) -> Profiles:
        """Computes `split_profiles`."""
        real, seed = self.setup.real, self.baseline.seed
        population = kind.population(real)
        whole = real_view if real_view and population is real else View(population)
        any_is_thinned = any(metric.equal_size for metric in self.metrics)

        def of_both_parts(numbered_split: tuple[int, Flags]) -> tuple[Profiles, Profiles]:
            repeat, in_second = numbered_split
            if kind.equalised:  # Each part gets new entities, so nothing of the whole table can be reused.
                first, second = map(View, noise.treated_parts(real, in_second, kind, seed, repeat))
            else:
                first, second = (
                    SubsetView(whole, ~in_second, kind.as_given),
                    SubsetView(whole, in_second, kind.as_given),
                )
            # Asking for a part's size copies its rows, which many layers never need.
            size = kind.sizes(first.events, second.events).smaller if any_is_thinned else 0
            return (
                self.profiles(first, kind, size, stream=(repeat, 0)),
                self.profiles(second, kind, size, stream=(repeat, 1), against=first),
            )

        splits = noise.entity_splits(population, self._split_count, seed, level)
        pairs = in_parallel(of_both_parts, enumerate(splits), rows=len(real))
        names = [metric.name for metric in self.metrics]
        return {name: np.array([[first[name], second[name]] for first, second in pairs]) for name in names}
