"""The search: swap entities between the kept and the spare for as long as that brings the totals nearer."""

from typing import Annotated, NamedTuple

import numpy as np
from scipy import sparse

from ...compiled import Flags, Floats, Ints, Longs, OutFloats, at, helper, kernel

_STEEPEST_MISS = 0.15
"""Beyond this relative miss the loss grows linearly (Huber's), so that a total out of reach does not spoil the rest."""
_LEAST_GAIN = 1e-3
"""The search ends once some passes gain less than this share of the loss."""
_PASSES_AT_ONCE, _MOST_PASSES = 10, 400
_MOST_WORK = 400_000_000
"""Passes times the entities' non-zero parts. A large table needs few passes, as each entity matters little."""

OutFlags = Annotated[Flags, "written"]


class Aims(NamedTuple):
    """Arrays of (total,)."""

    target: Floats
    unit: Floats
    """A miss is measured in this: the target, where there is one."""
    slack: Floats
    """A miss up to this costs nothing."""
    weight: Floats

    def misses(self, parts: sparse.csr_array, kept: Flags) -> Floats:
        """The signed miss of each total, given each entity's `parts` as (entities, totals)."""
        return np.asarray((kept.astype(float) @ parts - self.target) / self.unit)

    def loss(self, misses: Floats) -> float:
        return _total_loss(misses, self.slack, self.weight)


def swapped(parts: sparse.csr_array, aims: Aims, kept: Flags, sizes: Longs, random: np.random.Generator) -> Flags:
    """A better choice of as many entities as `kept` has.

    Each entity is offered partners of all sizes, but mostly of about its own, as a large one can only make way for
    another large one.
    """
    kept, misses = kept.copy(), aims.misses(parts, kept)
    by_size = np.lexsort((random.random(len(sizes)), sizes)).astype(np.int32)
    matrix = parts.indptr.astype(np.int64), parts.indices.astype(np.int32), parts.data / aims.unit[parts.indices]
    passes = np.clip(_MOST_WORK // max(parts.nnz, 1), 3 * _PASSES_AT_ONCE, _MOST_PASSES)
    for _ in range(passes // _PASSES_AT_ONCE):
        before = aims.loss(misses)
        for _ in range(_PASSES_AT_ONCE):
            rank = random.permutation(len(sizes))
            offset = random.choice([-1, 1], len(sizes)) * (len(sizes) ** random.random(len(sizes))).astype(np.int64)
            partner = np.abs(rank + offset)
            partner = np.where(partner < len(sizes), partner, 2 * len(sizes) - 1 - partner)  # Mirrored at the ends.
            _try_swaps(by_size[rank], by_size[partner], *matrix, aims.slack, aims.weight, misses, kept)
        if aims.loss(misses) >= before * (1 - _LEAST_GAIN):
            break
    return kept


@helper
def _loss(miss: float, slack: float, weight: float) -> float:
    excess = max(abs(miss) - slack, 0.0)
    bent = min(excess, _STEEPEST_MISS)
    return weight * bent * (2 * excess - bent)


@kernel
def _total_loss(misses: Floats, slack: Floats, weight: Floats) -> float:
    total = 0.0
    for column in range(len(misses)):
        total += _loss(misses[column], slack[column], weight[column])
    return total


@kernel
def _try_swaps(
    entities: Ints,
    partners: Ints,
    starts: Longs,
    columns: Ints,
    parts: Floats,
    slack: Floats,
    weight: Floats,
    misses: OutFloats,
    kept: OutFlags,
) -> None:
    """Swap each entity with its partner, where one of them is kept and the loss falls.

    `starts`, `columns` and `parts` are a CSR matrix of (entities, totals), in the totals' units.
    """
    for pair in range(len(entities)):
        if kept[entities[pair]] == kept[partners[pair]]:
            continue
        both = entities[pair], partners[pair]
        change = 0.0
        for entity in both:
            sign = -1.0 if kept[entity] else 1.0
            for cell in range(starts[entity], starts[entity + 1]):
                column = at(columns[at(cell)])
                change -= _loss(misses[column], slack[column], weight[column])
                misses[column] += sign * parts[at(cell)]
                change += _loss(misses[column], slack[column], weight[column])
        for entity in both:
            if change < -1e-12:
                kept[entity] = not kept[entity]
                continue
            sign = -1.0 if kept[entity] else 1.0
            for cell in range(starts[entity], starts[entity + 1]):
                misses[at(columns[at(cell)])] -= sign * parts[at(cell)]
