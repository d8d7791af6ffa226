"""The ways to give entities to rows without ids."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..assignment import SizeDistribution, assign, entity_names, label_of, numbered
from ..compiled import Ints
from ..config.fields import BlockMode
from ..tables.events import Events

if TYPE_CHECKING:  # Only a project that links should wait for the linker's kernels to compile.
    from ..linking import Linker, Progress

FITTED_ON_REAL_DATA = (
    "These entities come from a linker that was fitted on real data. Their sizes and habits follow real entities'."
)


class Assigner(Protocol):
    def assign(self, events: Events, seed: int) -> Events:
        """The same rows, in the same order, under new entities."""

    def names(self, assigned: Events) -> pa.Array:
        """An id for each of those entities, as users get it."""


@dataclass(frozen=True)
class Blocks:
    mode: BlockMode
    sizes: SizeDistribution

    def assign(self, events: Events, seed: int) -> Events:
        return assign(events, self.sizes, seed, self.mode)

    def names(self, assigned: Events) -> pa.Array:
        return entity_names(assigned.entity.codes, label_of(assigned))


@dataclass(frozen=True)
class Learned:
    linker: "Linker"
    real: Events
    """The table that it was fitted on."""
    progress: "Progress | None" = None

    def assign(self, events: Events, seed: int) -> Events:
        """The real rows themselves are linked as the control is, since the whole model would flatter them."""
        owners = self.real.entity.codes if _same_rows(events, self.real) else None
        return events.with_ids(numbered(self.linker.link(events, seed, owners, self.progress)))

    def reassign(self, part: Events, seed: int) -> Events:
        """For rows under their real ids: each is linked by a model that never saw its entity."""
        return part.with_ids(numbered(self.linker.link(part, seed, self.owners(part))))

    def owners(self, part: Events) -> Ints:
        return part.entity.positions_in(self.real.entity.text)

    def names(self, assigned: Events) -> pa.Array:
        return pc.binary_join_element_wise("syn", pa.array(np.arange(assigned.entities)).cast(pa.string()), "_")


def _same_rows(events: Events, real: Events) -> bool:
    return np.array_equal(events.time, real.time) and all(
        np.array_equal(column.hashes(), real.columns[name].hashes()) for name, column in events.columns.items()
    )
