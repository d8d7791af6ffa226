"""Native and assigned entities behind one interface, so that no metric, diagnosis or step tells them apart."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ..assignment import seeded, thin
from ..tables.events import Events
from .assigners import Assigner

CONTROL_DRAWS = 8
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
    equalised = False
    """Whether every figure is taken at equal sizes."""
    keeps_entities = True
    """Whether parts of the real table keep their entities, so that results per entity can be reused."""
    most_level = 0
    """A larger native table needs no resamples of its own."""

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

    def thinned(self, events: Events, size: int, random: Random) -> Events:
        return events if events.entities <= size else events.of_entities(random.permutation(events.entities) < size)

    def matched(self, synthetic: Events, size: int, seed: int) -> Events:
        """The table as it is held against the control."""
        return self.as_given(synthetic)

    def controls(self, real: Events, size: int) -> Iterator[Events]:
        """Draws of the real rows treated as such a table; none where that is the real table itself."""
        return iter(())

    def pair(self, first: Events, second: Events, seed: int, repeat: int) -> tuple[Events, Events]:
        """Two parts of the real table, each treated as such a table."""
        return self.as_given(first), self.as_given(second)

    def comparable(self, real: Events, synthetic: Events, random: Random) -> tuple[Events, Events]:
        """Both tables as experiments start from them."""
        return real, synthetic

    def draws(self, events: Events) -> list[Events]:
        """The tables over which an experiment's rate is averaged."""
        return [events]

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

    key: str = field()
    assigner: Assigner
    equalised, for_rows, of_real = True, Rows(), NATIVE

    def with_entities(self, events: Events, seed: int) -> Events:
        return self.assigner.assign(events, seed)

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

    def comparable(self, real: Events, synthetic: Events, random: Random) -> tuple[Events, Events]:
        rows = min(len(real), len(synthetic))
        return thin(real.with_ids(None), rows, random), thin(synthetic.with_ids(None), rows, random)

    def draws(self, events: Events) -> list[Events]:
        return [self.assigner.assign(events, seed) for seed in range(3)]

    def matches_population(self, sizes: Sizes, *, thinned: bool) -> bool:
        """Thinning rows does not lower the number of entities that made them."""
        return sizes.level <= 0
