"""The half of calibration that never sees the real table: it chooses the entities to keep.

A *total* is a count over a table, such as one rule's alerts among the fraud rows. An entity's *part* is what it adds.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ...compiled import Flags, Floats
from ...schema.holders import FEWEST_PEOPLE
from ...streams import seeded
from ...tables.events import Events
from .swapping import Aims, Parts, swapped
from .targets import SIZES_ACROSS, TEAM_WEIGHT, Targets

_MOST_EMPHASIS = 9
"""A total that is missed gains weight with each round, up to this many times, as it may be out of reach."""
_ROUNDS = 6
_REACH, _LONGEST_REACH = 4.5, 0.45
"""A total of the team's endangers its rule once it misses by this many times its slack, or by this share."""
_SLACK_AT_ANCHOR = 0.02
"""What is left of a wide slack, once its total is held at the pool's own level."""
_SAME_SIZE = 0.95
"""A table with this share of the real entities behaves as one with all of them."""


def calibrate(
    pool: Events,
    targets: Targets,
    *,
    entities: int,
    seed: int,
    fair_entities: int | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> Flags:
    """(entities,): which of the pool's to keep, so that the table's totals are near the targets.

    The pool's entities count in full, where real people were bounded. So the table's own totals are the protected
    ones, and an entity that outweighs all others is left out.

    Args:
        pool: The search starts from its first `entities` entities, and takes each further so many as another table.
        entities: How many to keep.
        fair_entities: How many of its first are a fair sample, where further large ones follow. By default, all.
    """
    random, layout = seeded(seed, "calibration"), targets.plan.layout
    group_size = min(entities, targets.entities)
    first_aims, is_known = _aims(targets, entities)
    own_counts, counts_across = layout.own_parts(pool), layout.parts_across(pool, group_size)
    first_across = own_counts.shape[1]
    first_aims = _anchored(first_aims, is_known, own_counts, entities, fair_entities or pool.entities)
    own = _in_units(own_counts, 0, first_aims, is_known)
    across = _in_units(counts_across, first_across, first_aims, is_known)
    del own_counts  # The largest array of all.
    progress(0.5)

    kept = best = np.arange(pool.entities) < entities
    aims, best_loss = first_aims, np.inf
    is_teams, reach = aims.weight >= TEAM_WEIGHT, np.minimum(_REACH * aims.slack, aims.slack + _LONGEST_REACH)
    for done in range(1, _ROUNDS + 1):
        kept = swapped(own, across, aims, kept, pool.sizes, random)
        if layout.across:  # What an entity does under these rules depends on its company, which has just changed.
            counts_across = _with_rows(counts_across, kept, layout.parts_across(pool.of_entities(kept), group_size))
            across = _in_units(counts_across, first_across, first_aims, is_known)
        misses = aims.misses(own, across, kept)
        is_missed = is_teams & (np.abs(misses) > reach)
        loss = first_aims.loss(misses) + TEAM_WEIGHT * np.sum(np.abs(misses[is_missed]))
        if loss < best_loss:
            best, best_loss = kept, loss
        progress(0.5 + 0.5 * done / _ROUNDS)
        if not is_missed.any() and (done > 1 or not layout.across):
            break
        heavier = np.minimum(3 * aims.weight, _MOST_EMPHASIS * first_aims.weight)
        aims = aims._replace(weight=np.where(is_missed, heavier, aims.weight))
    progress(1)
    return best


def _aims(targets: Targets, entities: int) -> tuple[Aims, Flags]:
    """The aims for a table of so many entities, and (total,) whether each has a target.

    Of a total that rests on few real people, nothing else is known. If it is the team's, then few entities should
    add to it here too, whatever they add. If not, it is left alone.
    """
    goals, scale = targets.goals, entities / targets.entities
    target = _at_size(goals.per_entity, scale) * entities
    is_known = np.isfinite(target)
    aims = Aims(
        target=np.where(is_known, target, 0),
        unit=np.where(is_known, target, FEWEST_PEOPLE * max(scale, 1)),
        slack=np.where(is_known, goals.slack, 1),
        weight=np.where(is_known | (goals.weight >= TEAM_WEIGHT), goals.weight, 0),
    )
    return aims, is_known


def _anchored(aims: Aims, is_known: Flags, counts: sparse.csc_array, entities: int, fair_entities: int) -> Aims:
    """The aims, where a total with a wide slack is held at the pool's own level, or as near it as that slack allows.

    A wide slack keeps the table from following the chance in a real count. Left free, such totals would be bent to
    the end of their slack for the sake of others.

    Args:
        counts: (pool's entities, totals), of the totals that come first.
    """
    usual = np.full(len(aims.target), np.nan)
    usual[: counts.shape[1]] = (np.arange(counts.shape[0]) < fair_entities) @ counts * (entities / fair_entities)
    is_anchored = is_known & np.isfinite(usual) & (aims.slack > _SLACK_AT_ANCHOR) & (aims.weight < TEAM_WEIGHT)
    room = (aims.slack - _SLACK_AT_ANCHOR) * aims.unit
    return aims._replace(
        target=np.where(is_anchored, usual.clip(aims.target - room, aims.target + room), aims.target),
        slack=np.where(is_anchored, _SLACK_AT_ANCHOR, aims.slack),
    )


def _at_size(per_entity: Floats, scale: float) -> Floats:
    """(total,): the totals of (size, total), interpolated for a table of `scale` times the real entities."""
    if scale >= _SAME_SIZE:
        return np.asarray(per_entity[-1])
    position = np.interp(np.log(scale), np.log(SIZES_ACROSS), np.arange(len(SIZES_ACROSS)))
    below, above = per_entity[int(position)], per_entity[int(position) + 1]
    return np.asarray(below * (above / below) ** (position % 1))


def _in_units(counts: sparse.csc_array, first: int, aims: Aims, is_known: Flags) -> Parts:
    """The entities' `counts` as the search reads them: in each total's unit, and without those that have no weight.

    Args:
        counts: (entities, totals), of the totals from position `first` on.
        is_known: Whether each of all totals has a target. To one without, an entity adds 1, whatever its count.
    """
    totals = first + np.flatnonzero(aims.weight[first : first + counts.shape[1]])
    used = counts[:, totals - first]
    for column, total in enumerate(totals):
        parts = used.data[used.indptr[column] : used.indptr[column + 1]]  # A view of the column's stored values.
        parts[:] = (parts if is_known[total] else 1) / np.float32(aims.unit[total])
    by_entity = used.tocsr()
    total_of_part = totals.astype(np.int32)[by_entity.indices]
    return Parts(by_entity.indptr.astype(np.int64), total_of_part, by_entity.data)


def _with_rows(matrix: sparse.csc_array, chosen: Flags, rows: sparse.csc_array) -> sparse.csc_array:
    """The matrix with these rows in place of the chosen ones."""
    position = np.arange(len(chosen))
    position[chosen] = len(chosen) + np.arange(rows.shape[0])
    return sparse.vstack([matrix.tocsr(), rows.tocsr()], "csr")[position].tocsc()
