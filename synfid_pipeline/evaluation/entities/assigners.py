"""The ways to give entities to rows without ids.

`Events` is a typed table in time order. The *control* is the real rows with their ids removed and then assigned.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Ints
from ...config.fields import BlockMode
from ...tables.events import Events
from .blocks import SizeDistribution, assign, entity_names, label_of, numbered

if TYPE_CHECKING:  # Only a project that links should wait for the linker's kernels to compile.
    from .linking import Linker, Progress

FITTED_ON_REAL_DATA = (
    "These entities come from a linker that was fitted on real data. Their sizes and habits follow real entities'."
)


class Assigner(Protocol):
    """Gives entities to a table's rows."""

    def assign(self, events: Events, seed: int) -> Events:
        """The same rows, in the same order, under new entities. The same `seed` gives the same ones."""

    def names(self, assigned: Events) -> pa.Array:
        """(entity,): the ids that users get, for a table that `assign` returned."""


@dataclass(frozen=True)
class Blocks:
    """Cuts each class's rows into blocks of the real entities' sizes."""

    mode: BlockMode
    sizes: SizeDistribution

    def assign(self, events: Events, seed: int) -> Events:
        return assign(events, self.sizes, seed, self.mode)

    def names(self, assigned: Events) -> pa.Array:
        return entity_names(assigned.entity.codes, label_of(assigned))


@dataclass(frozen=True)
class Learned:
    """Links rows by a model of which rows belong together. Its entities are called `syn_<k>`."""

    linker: "Linker"
    real: Events
    """The table that it was fitted on."""
    progress: "Progress | None" = None

    def assign(self, events: Events, seed: int) -> Events:
        """The same rows under the entities that the linker finds.

        If they are exactly the real rows, each is linked by weights that never saw its entity, since the whole model
        would flatter them.
        """
        real_entities = self.real.entity.codes if _same_rows(events, self.real) else None
        return events.with_ids(numbered(self.linker.link(events, seed, real_entities, self.progress)))

    def reassign(self, part: Events, seed: int) -> Events:
        """Some real rows, given under their real ids, linked anew: each by a model that never saw its entity."""
        return part.with_ids(numbered(self.linker.link(part, seed, self.real_entities(part))))

    def real_entities(self, part: Events) -> Ints:
        """(row,): for real rows under their real ids, the entity's number in the whole real table."""
        return part.entity.positions_in(self.real.entity.text)

    def names(self, assigned: Events) -> pa.Array:
        """(entities,): the ids `syn_0`, `syn_1` and so on. They name no class: a linked entity may have several."""
        numbers = pa.array(np.arange(assigned.entities)).cast(pa.string())
        return pc.binary_join_element_wise("syn", numbers, "_")


def _same_rows(events: Events, real: Events) -> bool:
    """Whether a table holds exactly the real rows, whatever its ids."""
    if not np.array_equal(events.time, real.time):
        return False
    return all(np.array_equal(column.hashes(), real.columns[name].hashes()) for name, column in events.columns.items())
