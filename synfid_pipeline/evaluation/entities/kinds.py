"""How a synthetic table is set beside the real one, which depends on where its entities came from.

| Kind         | Its entities             | Its size is in | It is held against                     |
|--------------|--------------------------|----------------|----------------------------------------|
| `EntityKind` | The generator's own      | Entities       | The real table                         |
| `Rowwise`    | None                     | Rows           | The real rows                          |
| `Assigned`   | Blocks of rows           | Rows           | The control: the real rows in blocks   |
| `Linked`     | From the learned linker  | Entities       | The control: the real rows linked anew |

The control is the real rows with their ids removed and then assigned. It shows what the assignment alone costs, so that
the generator is not blamed for it. A table with the generator's own ids is *native*.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ...compiled import Flags, in_parallel
from ...config.fields import Mode
from ...streams import seeded
from ...tables.events import Events
from .assigners import Assigner, Learned
from .blocks import numbered

_CONTROL_DRAWS = 8
"""The control's figures are means over so many assignments. More are steadier, and slower."""
_LINKED_DRAWS = 2
"""Fewer, as each is a pass of the linker."""
_LOWEST_LEVEL = -10
"""Of `Sizes.level`: all tables of under a thousandth of the real size share their resamples."""
_LIKE_SIZES = 0.8, 1.25
"""The least and the greatest ratio of sizes at which two tables count as populations of one size."""
_WORK_PER_LINKED_ROW = 10
"""Linking a row takes about as long as the rule engine takes for so many."""


class Sizes(NamedTuple):
    """The two tables' sizes, in their kind's unit."""

    real: int
    synthetic: int
    level: int
    """log2(synthetic / real), rounded and clipped, so that tables of like size share their resamples."""

    @property
    def smaller(self) -> int:
        return min(self.real, self.synthetic)


class EntityKind:
    """How a synthetic table is set beside the real one. This base is for a table with its own entities."""

    name: Literal["native", "assigned"] = "native"
    """As the summary gives it."""
    key = "native"
    """Names it in what the store keeps."""
    assignment: Mode | None = None
    """How its rows get entities, if they have none."""
    unit = "entities"
    """What its size counts."""
    reference_name = "the real data"
    """What sentences call the table that it is held against."""
    equalised = False
    """Whether every figure is taken at equal sizes."""
    keeps_entities = True
    """Whether parts of the real table keep their entities, so that results per entity can be reused."""
    highest_level = 0
    """Of `Sizes.level`. A larger native table needs no resamples of its own."""
    shortfall: Literal["independent_rows", "linker_misses"] | None = None
    """The root cause of what the control misses too."""
    groups_by_label = False
    """Whether another label would put a row in another entity, so that it bears on every rule."""
    size_tolerance = 0.0
    """The KS distance between entity sizes that is no fault, however many entities there are."""

    @property
    def own_histories(self) -> bool:
        """Whether the generator answers for which rows make up an entity."""
        return self.name == "native"

    @property
    def gap_name(self) -> str:
        """What sentences call the difference that the generator answers for."""
        return "the gap" if self.own_histories else f"the gap to {self.reference_name}"

    @property
    def for_rows(self) -> "EntityKind":
        """The kind to use for metrics in which ids play no part."""
        return self

    @property
    def of_real(self) -> "EntityKind":
        """The kind for the real table where it is compared directly, with no control between.

        That is in the unadjusted gap, real against synthetic, and in the gap between real halves that this is divided
        by.
        """
        return self

    def of_control(self, figure: float) -> float | None:
        """A figure of the control as it is reported: None for native entities, which have no control."""
        return None if self.own_histories else figure

    def size(self, events: Events) -> int:
        """A table's size, in `unit`."""
        return events.entities

    def sizes(self, real: Events, synthetic: Events) -> Sizes:
        """Both tables' sizes in `unit`, with their ratio."""
        real_size, synthetic_size = self.size(real), self.size(synthetic)
        level = np.clip(round(np.log2(synthetic_size / real_size)), _LOWEST_LEVEL, self.highest_level)
        return Sizes(real_size, synthetic_size, int(level))

    def as_given(self, events: Events) -> Events:
        """A table as such a generator would give it: with or without its ids."""
        return events

    def with_entities(self, events: Events, seed: int) -> Events:
        """A generator's table with entities: its own, or those that are assigned with this seed."""
        return events

    def regrouped(self, events: Events) -> Events:
        """A table whose labels or order an experiment has changed, with entities to suit.

        Only blocks are drawn again. Linking anew would be too dear.
        """
        return events

    def thinned(self, events: Events, size: int, rng: np.random.Generator) -> Events:
        """A random part of a table, of at most `size` in `unit`."""
        if events.entities <= size:
            return events
        return events.of_entities(rng.permutation(events.entities) < size)

    def matched(self, synthetic: Events, size: int, seed: int) -> Events:
        """The synthetic table as it is held against a control of this `size`."""
        return self.as_given(synthetic)

    def controls(self, real: Events, size: int) -> Iterator[Events]:
        """Draws of the real rows, treated as such a table of this `size`; none where that is the real table itself."""
        return iter(())

    def population(self, real: Events) -> Events:
        """The table whose entities are split for the null distribution."""
        return real

    def pair(self, first: Events, second: Events, seed: int, repeat: int) -> tuple[Events, Events]:
        """The two parts of a split of the real table, each treated as such a table. `repeat` numbers the split."""
        return self.as_given(first), self.as_given(second)

    def matches_population(self, sizes: Sizes, *, thinned: bool) -> bool:
        """Whether figures that depend on how many entities made the rows can be compared.

        `thinned` says whether the larger table has been cut to the size of the smaller.
        """
        least, greatest = _LIKE_SIZES
        return thinned or least <= sizes.synthetic / sizes.real <= greatest


NATIVE = EntityKind()


class Rowwise(EntityKind):
    """A table without ids, compared row by row."""

    name = "assigned"
    key = "rows"
    unit = "rows"
    reference_name = "the control"
    keeps_entities = False
    highest_level = 3
    """A larger table loses bursts when its rows are thinned, so its resamples must too."""

    def size(self, events: Events) -> int:
        return len(events)

    def as_given(self, events: Events) -> Events:
        return events.with_ids(None)

    def thinned(self, events: Events, size: int, rng: np.random.Generator) -> Events:
        return _thin(events, size, rng)


@dataclass(frozen=True)
class Assigned(Rowwise):
    """Real and synthetic rows go through the same assignment, at equal numbers of rows."""

    assignment: Mode = field()  # Without `field`, the base's None would be its default.
    assigner: Assigner

    equalised = True
    shortfall = "independent_rows"
    groups_by_label = True
    for_rows = Rowwise()
    of_real = NATIVE

    @property
    def key(self) -> str:  # type: ignore[override]
        return self.assignment

    def with_entities(self, events: Events, seed: int) -> Events:
        return self.assigner.assign(events, seed)

    def regrouped(self, events: Events) -> Events:
        return self.assigner.assign(events, 0)

    def matched(self, synthetic: Events, size: int, seed: int) -> Events:
        if len(synthetic) <= size:
            return synthetic
        return self._thinned_and_assigned(synthetic, size, seeded(seed, "matched"))

    def controls(self, real: Events, size: int) -> Iterator[Events]:
        """`_CONTROL_DRAWS` tables of at most `size` real rows in blocks. No setting moves their seeds."""
        return (self._thinned_and_assigned(real, size, seeded(draw, "control")) for draw in range(_CONTROL_DRAWS))

    def pair(self, first: Events, second: Events, seed: int, repeat: int) -> tuple[Events, Events]:
        """Both parts of a split of the real table, thinned to the same number of rows and given new entities."""
        rows = min(len(first), len(second))
        return (
            self._thinned_and_assigned(first, rows, seeded(seed, "first", repeat)),
            self._thinned_and_assigned(second, rows, seeded(seed, "second", repeat)),
        )

    def matches_population(self, sizes: Sizes, *, thinned: bool) -> bool:
        """Whether the synthetic table is not much larger. Thinning rows does not undo having more entities."""
        return sizes.level <= 0

    def _thinned_and_assigned(self, events: Events, rows: int, rng: np.random.Generator) -> Events:
        """At most so many of a table's rows, under new entities."""
        sample = _thin(events.with_ids(None), rows, rng)
        return self.assigner.assign(sample, int(rng.integers(2**62)))


@dataclass(frozen=True)
class Linked(EntityKind):
    """Linked entities behave like real ones at any size, so they are compared as native ones are, but with the control.

    The control is the real rows, linked anew. Its entities are split for the null distribution.
    """

    assigner: Learned
    memo: Callable[[Flags, Callable[[], np.ndarray]], np.ndarray]
    """Given a mask of the real entities and a function that links their rows, gives its result or a stored one."""

    name = "assigned"
    key = "learned"
    assignment = "learned"
    reference_name = "the control"
    keeps_entities = False
    shortfall = "linker_misses"
    size_tolerance = 0.1
    """`benchmarks.linking_accuracy` measures the distance that faultless linked tables have."""
    for_rows = Rowwise()
    of_real = NATIVE

    def with_entities(self, events: Events, seed: int) -> Events:
        return self.assigner.assign(events, seed)

    def controls(self, real: Events, size: int) -> Iterator[Events]:
        """The rows of `real` linked anew, `_LINKED_DRAWS` times. `size` plays no part.

        `real` may be some of the real entities, and lack columns that the linker reads.
        """
        whole = self.assigner.real
        is_present = np.bincount(self.assigner.real_entities(real), minlength=whole.entities) > 0

        def link() -> np.ndarray:
            """(draw, row): the linked entities."""
            part = whole if is_present.all() else whole.of_entities(is_present)
            work = _WORK_PER_LINKED_ROW * len(part)
            draws = in_parallel(lambda seed: self.assigner.reassign(part, seed), range(_LINKED_DRAWS), rows=work)
            return np.array([events.entity.codes for events in draws])

        return (real.with_ids(numbered(codes)) for codes in self.memo(is_present, link))

    def population(self, real: Events) -> Events:
        return next(self.controls(real, real.entities))


def _thin(events: Events, rows: int, rng: np.random.Generator) -> Events:
    """A uniform sample of at most `rows` rows, in their order."""
    if len(events) <= rows:
        return events
    kept = np.ones(len(events), bool)
    kept[rng.choice(len(events), len(events) - rows, replace=False, shuffle=False)] = False
    return events.take(kept)
