"""The search: each kept entity in turn makes way for the best of a few spare ones, if that brings the totals nearer."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...compiled import Flags, Floats, Ints, Longs, OutInts, OutLongs, array_type, at, helper, kernel, record

_STEEPEST_MISS = 0.15
"""Beyond this relative miss the loss grows linearly (Huber's), so that a total out of reach does not spoil the rest."""
_CANDIDATES = 12
"""So many entities are drawn for each kept one, of which those that are spare are tried."""
_PASSES_AT_ONCE, _MOST_PASSES = 3, 150
_LEAST_GAIN = 4e-3
"""The search ends once some passes gain less than this share of the loss."""
_MOST_WORK = 400_000_000
"""The non-zero parts that a search may read. A large table needs few passes, as each entity matters little."""

_TOTAL = record(miss="f4", slack="f4", weight="f4", loss="f4")
"""All that the search needs of a total, side by side, as it reads them in no order."""
_Totals = Annotated[NDArray[np.void], array_type(_TOTAL)]
_Singles = Annotated[NDArray[np.float32], "float32", "written"]
_OutFlags = Annotated[Flags, "written"]


class Parts(NamedTuple):
    """What each entity adds to some of the totals, in their units: the arrays of a CSR matrix of (entities, totals)."""

    starts: OutLongs
    totals: OutInts
    amounts: _Singles


class Aims(NamedTuple):
    """Arrays of (total,)."""

    target: Floats
    unit: Floats
    """A miss is measured in this: the target, where there is one."""
    slack: Floats
    """A miss up to this costs nothing."""
    weight: Floats

    def loss(self, misses: Floats) -> float:
        return float(_loss(misses, self.slack, self.weight).sum())

    def misses(self, own: Parts, across: Parts, kept: Flags) -> Floats:
        """The signed miss of each total."""
        return _sums(own, across, kept, len(self.target)) - self.target / self.unit


def swapped(own: Parts, across: Parts, aims: Aims, kept: Flags, sizes: Longs, random: np.random.Generator) -> Flags:
    """A better choice of as many entities as `kept` has.

    Args:
        own, across: The entities' parts. They are apart because the second change between searches.
        sizes: Each entity's number of rows.
    """
    kept, totals = kept.copy(), np.empty(len(aims.target), _TOTAL)
    totals["miss"], totals["slack"], totals["weight"] = aims.misses(own, across, kept), aims.slack, aims.weight
    totals["loss"] = _loss(totals["miss"], aims.slack, aims.weight)

    by_size = np.lexsort((random.random(len(sizes)), sizes)).astype(np.int32)
    work_per_pass = _CANDIDATES * (len(own.amounts) + len(across.amounts)) * kept.mean() + 1
    passes = int(np.clip(_MOST_WORK / work_per_pass, _PASSES_AT_ONCE, _MOST_PASSES))
    for _ in range(passes // _PASSES_AT_ONCE):
        before = totals["loss"].sum(dtype=float)
        for _ in range(_PASSES_AT_ONCE):
            # Each kept entity, in a random order, is held against a few others of about its size.
            ranks = random.permutation(np.flatnonzero(kept[by_size]))
            candidates = by_size[_near(ranks, len(sizes), random)]
            _replace_each(by_size[ranks], candidates.ravel(), own, across, totals, kept)
        if totals["loss"].sum(dtype=float) >= before * (1 - _LEAST_GAIN):
            break
    return kept


def _near(ranks: Longs, entities: int, random: np.random.Generator) -> Longs:
    """(ranks, `_CANDIDATES`): other ranks of size. Most are near, as only a large entity replaces a large one."""
    shape = len(ranks), _CANDIDATES
    direction = random.choice([-1, 1], shape)
    distance = (entities ** random.random(shape)).astype(int)  # Its logarithm is uniform.
    others = np.abs(ranks[:, None] + direction * distance)
    return np.where(others < entities, others, 2 * entities - 1 - others)  # Mirrored at both ends.


@helper
def _loss(miss: Any, slack: Any, weight: Any) -> Any:
    """Huber's loss of the miss beyond the slack: first its square, then linear. Of one total, or of an array."""
    excess = np.maximum(np.abs(miss) - slack, np.float32(0))
    bent = np.minimum(excess, np.float32(_STEEPEST_MISS))
    return weight * bent * (excess + excess - bent)


@kernel
def _sums(own: Parts, across: Parts, kept: Flags, totals: int) -> Floats:
    """(totals,): what the kept entities add up to."""
    sums = np.zeros(totals)
    for parts in (own, across):
        for entity in np.flatnonzero(kept):
            for cell in range(parts.starts[entity], parts.starts[entity + 1]):
                sums[parts.totals[cell]] += parts.amounts[cell]
    return sums


@helper
def _add(entity: int, sign: float, parts: Parts, totals: _Totals) -> None:
    """Add an entity's parts to the totals or, with the sign -1, take them away."""
    for cell in range(parts.starts[entity], parts.starts[entity + 1]):
        total = totals[at(parts.totals[at(cell)])]
        total.miss += sign * parts.amounts[at(cell)]
        total.loss = _loss(total.miss, total.slack, total.weight)


@helper
def _cost_of_adding(entity: int, parts: Parts, totals: _Totals) -> float:
    """By how much the loss would grow with this entity's parts. It is negative if they help."""
    cost = 0.0
    for cell in range(parts.starts[entity], parts.starts[entity + 1]):
        total = totals[at(parts.totals[at(cell)])]
        cost += _loss(total.miss + parts.amounts[at(cell)], total.slack, total.weight) - total.loss
    return cost


@kernel
def _replace_each(
    entities: Ints, candidates: Ints, own: Parts, across: Parts, totals: _Totals, kept: _OutFlags
) -> None:
    """Take each of these kept entities out, and put in the best among it and its spare candidates.

    `candidates` is (entities, `_CANDIDATES`), flattened.
    """
    for position, entity in enumerate(entities):
        _add(entity, -1.0, own, totals)
        _add(entity, -1.0, across, totals)
        best, least = entity, _cost_of_adding(entity, own, totals) + _cost_of_adding(entity, across, totals)
        for candidate in candidates[position * _CANDIDATES : (position + 1) * _CANDIDATES]:
            if not kept[candidate]:
                cost = _cost_of_adding(candidate, own, totals) + _cost_of_adding(candidate, across, totals)
                if cost < least:
                    best, least = candidate, cost
        _add(best, 1.0, own, totals)
        _add(best, 1.0, across, totals)
        kept[entity], kept[best] = False, True
