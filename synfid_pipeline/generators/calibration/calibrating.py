"""Chooses the entities to keep.

A *total* is a count over a table, such as one rule's alerts among the fraud rows. It is *solid* if at least twenty
real entities contribute to it. `Aims` holds each total's target and weight, and `Totals` each entity's part in them.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...compiled import Flags, Floats
from ...decision.agreement import FAR_APART_ALERTS
from ...engine.rules import Rule
from ...inference.streams import seeded
from ...metrics.scopes import Scope, rarest_class
from ...tables.events import Events
from .grid import grid_rules, nearby_rules
from .swapping import Aims, swapped
from .totals import Totals, sizes_by_entity

# Tuned on the simulator and the retail orders. benchmarks/histories.py checks them.
_TEAM_WEIGHT = 30
"""How much more a total of one of the team's rules counts than one of a rule that calibration adds."""
_SLACK = 0.1
"""Of the tolerance. A measure is a ratio of two totals, so each must lie well within it."""
_RARE_SLACK = 0.35
"""A total that is not solid rests on few people. It is only kept from being far apart, and never matched."""
_MOST_EMPHASIS = 9
"""A total that is missed gains weight with each round, up to this many times, as it may be out of reach."""
_ROUNDS = 6


class Goal(NamedTuple):
    """A rule, and how closely its totals are to be matched."""

    rule: Rule
    tolerance: float
    is_teams: bool


def calibrate(
    real: Events,
    pool: Events,
    *,
    entities: int,
    rules: Sequence[Rule],
    tolerances: Sequence[float],
    scopes: Sequence[Scope],
    seed: int,
    progress: Callable[[float], None] = lambda _: None,
) -> Flags:
    """Which of the pool's entities to keep, so that the table's measures are near the real table's.

    Args:
        pool: The search starts from its first `entities` entities, and takes each further so many as another table.
        entities: How many to keep.
        tolerances: One for each of the team's `rules`.
    """
    random, rarest = seeded(seed, "calibration"), rarest_class(real)
    goals = _goals(real, rules, tolerances)
    across = [goal for goal in goals if goal.rule.spans_entities(real.schema.roles["entity"])]
    within = [goal for goal in goals if goal not in across]
    totals_within = Totals([goal.rule for goal in within], scopes, rarest)
    totals_across = Totals([goal.rule for goal in across], scopes, rarest, min(entities, real.entities))

    aims = Aims.joined(
        _size_aims(sizes_by_entity(real, scopes, rarest), entities, min(tolerances)),
        _rule_aims(within, totals_within, real, entities, random),
        _rule_aims(across, totals_across, real, entities, random),
    )
    fixed_parts = sparse.hstack([sizes_by_entity(pool, scopes, rarest), totals_within.by_entity(pool)], "csr")
    parts_across = totals_across.by_entity(pool)
    progress(0.5)

    kept = best = np.arange(pool.entities) < entities
    is_teams, first_aims, best_loss = aims.weight >= _TEAM_WEIGHT, aims, np.inf
    parts = sparse.hstack([fixed_parts, parts_across], "csr")
    for done in range(1, _ROUNDS + 1):
        kept = swapped(parts, aims, kept, pool.sizes, random)
        if across:  # What an entity does under these rules depends on its company, which has just changed.
            parts_across = _with_rows(parts_across, kept, totals_across.by_entity(pool.of_entities(kept)))
            parts = sparse.hstack([fixed_parts, parts_across], "csr")
        misses = aims.misses(parts, kept)
        is_missed = is_teams & (np.abs(misses) > _reach(aims.slack))
        loss = first_aims.loss(misses) + _TEAM_WEIGHT * np.sum(np.abs(misses[is_missed]))
        if loss < best_loss:
            best, best_loss = kept, loss
        progress(0.5 + 0.5 * done / _ROUNDS)
        if not is_missed.any() and (done > 1 or not across):
            break
        heavier = np.minimum(3 * aims.weight, _MOST_EMPHASIS * first_aims.weight)
        aims = aims._replace(weight=np.where(is_missed, heavier, aims.weight))
    progress(1)
    return best


def _reach(slack: Floats) -> Floats:
    """The miss beyond which a total of the team's endangers its rule."""
    return np.asarray(np.where(slack == _RARE_SLACK, 0.45, 4.5 * slack))


def _goals(real: Events, rules: Sequence[Rule], tolerances: Sequence[float]) -> list[Goal]:
    """The team's rules, then those at other thresholds and the grid's, each rule once."""
    teams = [Goal(rule, tolerance, True) for rule, tolerance in zip(rules, tolerances, strict=True)]
    usual = float(np.median(tolerances))
    added = {rule.when: rule for rule in (*nearby_rules(real, rules), *grid_rules(real))}
    taken = {rule.when for rule in rules}
    return teams + [Goal(rule, usual, False) for rule in added.values() if rule.when not in taken]


def _size_aims(real_sizes: sparse.csr_array, entities: int, tolerance: float) -> Aims:
    """The aims for the scopes' numbers of entities and rows. They divide every measure, so they weigh the most."""
    target = real_sizes.sum(axis=0, dtype=float) * entities / real_sizes.shape[0]
    slack, weight = np.full(len(target), _SLACK * tolerance), np.full(len(target), 3.0 * _TEAM_WEIGHT)
    return Aims(target, np.maximum(target, FAR_APART_ALERTS), slack, weight)


def _rule_aims(goals: Sequence[Goal], totals: Totals, real: Events, entities: int, random: np.random.Generator) -> Aims:
    """The aims for these rules' totals: the real ones, scaled to a table of so many `entities`."""
    per_entity, solid = totals.of_real(real, random)
    target = per_entity * entities
    tolerance = np.array([goal.tolerance for goal in goals])[totals.rule_of_total]
    is_teams = np.array([goal.is_teams for goal in goals], bool)[totals.rule_of_total]
    return Aims(
        target=target,
        unit=np.where(solid, target, np.maximum(target, FAR_APART_ALERTS / 2)),
        slack=np.where(solid, _SLACK * tolerance, _RARE_SLACK),
        weight=np.where(is_teams, _TEAM_WEIGHT, solid).astype(float),
    )


def _with_rows(matrix: sparse.csr_array, chosen: Flags, rows: sparse.csr_array) -> sparse.csr_array:
    """The matrix with these rows in place of the chosen ones."""
    position = np.arange(len(chosen))
    position[chosen] = len(chosen) + np.arange(rows.shape[0])
    return sparse.vstack([matrix, rows], "csr")[position]
