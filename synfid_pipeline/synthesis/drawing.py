"""Draws a table from the fitted model. Nothing that this imports can reach the real table."""

from collections.abc import Callable, Iterator

import numpy as np

from ..compiled import Flags, Longs
from ..streams import seeded
from ..tables.events import Events, Schema
from .decoding import Drawn, decode
from .fitted import Fitted
from .model.arrays import Shared
from .model.frames import frame_of
from .model.outlines import draw_moments
from .model.tables import Sampler, draw_evenly
from .model.world import draw_world

_BATCH_ROWS = 200_000
_LARGE_SHARE = 0.005
"""An entity with this share of a table's rows is a large one."""
_FURTHER_TABLES, _FURTHER_ROWS = 30, 500_000
"""The large entities of so many further tables join a pool, as far as these rows allow."""


class Draw:
    """A pool of new entities in one world, from which a table takes some. The first `entities` are a fair table."""

    def __init__(
        self,
        fitted: Fitted,
        schema: Schema,
        *,
        entities: int,
        tables: int,
        seed: int,
        progress: Callable[[float], None] = lambda _: None,
        population: "Population | None" = None,
        busiest: float = 0,
    ) -> None:
        """The pool has at least `tables` times the entities, and `progress` is told the share of it that is drawn.

        The parts of a large table share a `population`. The `busiest` share of the entities count as large ones.
        """
        self._fitted, self._schema, self._seed = fitted, schema, seed
        self.fair_entities = tables * entities
        """The pool's first so many are a fair sample. Further large ones follow."""
        random = seeded(seed, "histories")
        parts = population.scale * fitted.entities / entities if population else 1
        sizes = _pool_sizes(fitted, entities, tables, parts, busiest, random)
        population = population or Population(fitted, entities / fitted.entities, random)
        self.drawn = Drawn.joined(list(population.batches(sizes, random, progress)))

    def table(self, kept: Flags | None = None) -> Events:
        """The rows of these entities of the pool, or of all, in time order and without the derived columns."""
        drawn = self.drawn if kept is None else self.drawn.of_entities(kept)
        return decode(self._fitted, drawn, self._schema, seeded(self._seed, "decoding"))


def _pool_sizes(
    fitted: Fitted, entities: int, tables: int, parts: float, busiest: float, random: np.random.Generator
) -> Longs:
    """The sizes of so many tables and then, if there is more than one, of further large entities.

    One very large entity can raise most of a rule's alerts, so calibration needs many of those to choose from. Where
    the `entities` are one of so many `parts`, an entity is large only if it is so in the whole table.
    """

    def one_table() -> Longs:
        return draw_evenly(fitted.times.sizes, entities, random).astype(np.int64)

    sizes = [one_table() for _ in range(tables)]
    least = max(_LARGE_SHARE * parts * sizes[0].sum(), 2 * sizes[0].mean(), 1)
    if busiest:
        least = min(least, np.quantile(sizes[0], 1 - busiest))
    large_rows = sizes[0][sizes[0] >= least].sum()
    if tables > 1 and large_rows:
        further = (one_table() for _ in range(min(_FURTHER_ROWS // large_rows, _FURTHER_TABLES)))
        sizes += [table[table >= least] for table in further]
    return np.concatenate(sizes)


class Population:
    """One world, and the entities that have been drawn in it so far."""

    def __init__(self, fitted: Fitted, scale: float, random: np.random.Generator) -> None:
        """`scale` is the table's entities over those that the model was fitted on."""
        self._fitted, self.scale = fitted, scale
        self._sampler: Sampler | None = None
        self._state: list[bytes] | None = None
        self._worlds: dict[int, Shared] = {}
        for position, design in enumerate(fitted.columns.designs):
            if design.name in fitted.worlds:
                # More cards go to the same merchants, but belong to more people.
                its_scale = scale if design.is_constant else 1
                world = fitted.worlds[design.name]
                self._worlds[position] = draw_world(world, its_scale, fitted.times.clock.peaks, random)

    def batches(self, sizes: Longs, random: np.random.Generator, progress: Callable[[float], None]) -> Iterator[Drawn]:
        """Further entities of these sizes, some at a time, which bounds the memory that their features take."""
        fitted = self._fitted
        rows_each = max(fitted.rows / fitted.entities, 1)
        batches = np.array_split(sizes, min(int(len(sizes) * rows_each / _BATCH_ROWS) + 1, len(sizes)))
        for done, batch in enumerate(batches):
            moments = draw_moments(fitted.times, batch, random)
            frame = frame_of(moments, fitted.times.clock)
            self._sampler = self._sampler or Sampler(fitted.columns, frame, self._worlds, random)
            if self._state:
                for array, content in zip(self._sampler.memory, self._state, strict=True):
                    array[...] = np.frombuffer(content, array.dtype).reshape(array.shape)
                self._state = None
            yield Drawn.of(fitted, moments, self._sampler.draw(frame))
            progress((done + 1) / len(batches))

    @property
    def state(self) -> list[bytes]:
        """What the entities so far have settled, and which numbers their own values have taken."""
        assert self._sampler
        return [array.tobytes() for array in self._sampler.memory]

    def go_on_from(self, state: list[bytes]) -> None:
        """Take up an earlier `state` of a population in the same world. What follows depends on nothing else."""
        self._sampler, self._state = None, state
