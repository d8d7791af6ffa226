"""Native and assigned entities behind one interface, so that no metric, diagnosis or step tells them apart."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ..assignment import numbered, seeded, thin
from ..compiled import Flags, in_parallel
from ..config.fields import Mode
from ..tables.events import Events
from .assigners import Assigner, Learned

CONTROL_DRAWS = 8
LINKED_DRAWS = 2
"""Fewer, as each is a pass of the linker."""
Random = np.random.Generator


class Sizes(NamedTuple):
    """The two tables' sizes, in their kind's unit."""

    real: int
    synthetic: int
    level: int
    """Their ratio as a power of two, so that tables of like size share their resamples."""

    @property
    def smaller(self) -> int:
        return min(self.real, self.synthetic)


class Kind:
    """How a synthetic table is set beside the real one. This base is for a table with its own entities."""

    name: Literal["native", "assigned"] = "native"
    unit, reference_name = "entities", "the real data"
    key = "native"
    """Names it in what the store keeps."""
    assignment: Mode | None = None
    equalised = False
    """Whether every figure is taken at equal sizes."""
    keeps_entities = True
    """Whether parts of the real table keep their entities, so that results per entity can be reused."""
    most_level = 0
    """A larger native table needs no resamples of its own."""
    shortfall: Literal["independent_rows", "linker_misses"] | None = None
    """The root cause of what the control misses too."""
    groups_by_label = False
    """Whether another label would put a row in another entity, so that it bears on every rule."""

    @property
    def own_histories(self) -> bool:
        """Whether the generator answers for which rows make up an entity."""
        return self.name == "native"

    @property
    def gap_name(self) -> str:
        """What the generator answers for."""
        return "the gap" if self.own_histories else f"the gap to {self.reference_name}"

    size_tolerance = 0.0
    """The KS distance between entity sizes that is no fault, however many entities there are."""

    def of_control(self, figure: float) -> float | None:
        """A figure of the control, which native entities do not have."""
        return None

    def size(self, events: Events) -> int:
        return events.entities

    def sizes(self, real: Events, synthetic: Events) -> Sizes:
        first, second = self.size(real), self.size(synthetic)
        return Sizes(first, second, int(np.clip(round(np.log2(second / first)), -10, self.most_level)))

    def as_given(self, events: Events) -> Events:
        """Without what such a generator does not emit."""
        return events

    def with_entities(self, events: Events, seed: int) -> Events:
        return events

    def regrouped(self, events: Events) -> Events:
        """After an experiment that changes the labels or the order of the rows. Linking anew would be too dear."""
        return events

    def thinned(self, events: Events, size: int, random: Random) -> Events:
        return events if events.entities <= size else events.of_entities(random.permutation(events.entities) < size)

    def matched(self, synthetic: Events, size: int, seed: int) -> Events:
        """The table as it is held against the control."""
        return self.as_given(synthetic)

    def controls(self, real: Events, size: int) -> Iterator[Events]:
        """Draws of the real rows treated as such a table; none where that is the real table itself."""
        return iter(())

    def population(self, real: Events) -> Events:
        """The table whose entities are split for the null distribution."""
        return real

    def pair(self, first: Events, second: Events, seed: int, repeat: int) -> tuple[Events, Events]:
        """Two parts of the real table, each treated as such a table."""
        return self.as_given(first), self.as_given(second)

    def matches_population(self, sizes: Sizes, *, thinned: bool) -> bool:
        """Whether figures that depend on how many entities made the rows can be compared."""
        return thinned or 0.8 <= sizes.synthetic / sizes.real <= 1.25

    @property
    def for_rows(self) -> "Kind":
        """For metrics in which ids play no part."""
        return self

    @property
    def of_real(self) -> "Kind":
        """How the real table is seen for the plain gap and its baseline."""
        return self


NATIVE = Kind()


class Rows(Kind):
    """A table without ids, compared row by row."""

    name, unit, reference_name, key = "assigned", "rows", "the control", "rows"
    keeps_entities = False
    most_level = 3
    """A larger table loses bursts when its rows are thinned, so its resamples must too."""

    def of_control(self, figure: float) -> float | None:
        return figure

    def size(self, events: Events) -> int:
        return len(events)

    def as_given(self, events: Events) -> Events:
        return events.with_ids(None)

    def thinned(self, events: Events, size: int, random: Random) -> Events:
        return thin(events, size, random)


@dataclass(frozen=True)
class Assigned(Rows):
    """Real and synthetic rows go through the same assignment, at equal numbers of rows."""

    assignment: Mode = field()
    assigner: Assigner
    equalised, for_rows, of_real = True, Rows(), NATIVE
    shortfall, groups_by_label = "independent_rows", True

    @property
    def key(self) -> str:  # type: ignore[override]
        return self.assignment

    def with_entities(self, events: Events, seed: int) -> Events:
        return self.assigner.assign(events, seed)

    def regrouped(self, events: Events) -> Events:
        return self.assigner.assign(events, 0)

    def _draw(self, events: Events, rows: int, seed: int, *purpose: object) -> Events:
        random = seeded(seed, *purpose)
        return self.assigner.assign(thin(events.with_ids(None), rows, random), int(random.integers(2**62)))

    def matched(self, synthetic: Events, size: int, seed: int) -> Events:
        return synthetic if len(synthetic) <= size else self._draw(synthetic, size, seed, "matched")

    def controls(self, real: Events, size: int) -> Iterator[Events]:
        """Their seeds are fixed, so no setting moves the control."""
        return (self._draw(real, size, draw, "control") for draw in range(CONTROL_DRAWS))

    def pair(self, first: Events, second: Events, seed: int, repeat: int) -> tuple[Events, Events]:
        rows = min(len(first), len(second))
        return self._draw(first, rows, seed, "first", repeat), self._draw(second, rows, seed, "second", repeat)

    def matches_population(self, sizes: Sizes, *, thinned: bool) -> bool:
        """Thinning rows does not lower the number of entities that made them."""
        return sizes.level <= 0


@dataclass(frozen=True)
class Linked(Kind):
    """Linked entities behave like real ones at any size, so they are compared as native ones are, but with the control.

    The control is the real rows, linked anew. Its entities are split for the null distribution.
    """

    assigner: Learned
    memo: Callable[[Flags, Callable[[], np.ndarray]], np.ndarray]
    """Keeps the control of these real entities."""
    name, reference_name, key, assignment = "assigned", "the control", "learned", "learned"
    keeps_entities, size_tolerance, for_rows, of_real = False, 0.1, Rows(), NATIVE
    shortfall = "linker_misses"

    def of_control(self, figure: float) -> float | None:
        return figure

    def with_entities(self, events: Events, seed: int) -> Events:
        return self.assigner.assign(events, seed)

    def controls(self, real: Events, size: int) -> Iterator[Events]:
        """`real` may be some of the real entities, and lack columns that the linker reads."""
        chosen = np.bincount(self.assigner.owners(real), minlength=self.assigner.real.entities) > 0

        def link() -> np.ndarray:
            part = self.assigner.real if chosen.all() else self.assigner.real.of_entities(chosen)
            draws = in_parallel(
                lambda draw: self.assigner.reassign(part, draw), range(LINKED_DRAWS), rows=10 * len(part)
            )
            return np.array([events.entity.codes for events in draws])

        return (real.with_ids(numbered(codes)) for codes in self.memo(chosen, link))

    def population(self, real: Events) -> Events:
        return next(self.controls(real, real.entities))
