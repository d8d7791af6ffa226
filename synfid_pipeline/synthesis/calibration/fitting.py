"""The half of calibration that sees the real table: it chooses the totals, and protects them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...compiled import Floats
from ...decision.agreement import SOLID_ENTITIES
from ...engine.rules import Rule
from ...metrics.scopes import Scope, rarest_class
from ...schema.holders import FEWEST_PEOPLE, weight_bound
from ...schema.table import schema_of
from ...tables.events import Events
from .grid import grid_rules, nearby_rules
from .targets import SIZES_ACROSS, TEAM_WEIGHT, Goals, Targets, added_rules
from .totals import Layout, Subset

# Tuned on the simulator, the retail orders and the ledger. benchmarks/histories.py checks them.
_SLACK = 0.1
"""Of the tolerance. A measure is a ratio of two totals, so each must lie well within it."""
_SLACK_OF_FEWEST = 0.35
"""For a total of only `FEWEST_PEOPLE`. It narrows until `SOLID_ENTITIES`, from which on the tolerance applies."""
_SIZE_WEIGHT = 3 * TEAM_WEIGHT
"""The scopes' numbers of entities and rows divide every measure, so they weigh the most."""


class Protected(NamedTuple):
    """Arrays of (total,). Both are NaN for a total that rests on too few people."""

    totals: Floats
    people: Floats


def fit_targets(
    real: Events, *, rules: Sequence[Rule], tolerances: Sequence[float], scopes: Sequence[Scope]
) -> Targets:
    """The totals that a table should have, to stand in for the real one under these rules and others.

    Args:
        rules: The team's.
        tolerances: One for each of them.
        scopes: The whole table first, then those in which the decision judges the rules too.
    """
    roles, rarest_scope = real.schema.roles, rarest_class(real)
    subsets = [Subset(scope.column, scope.value) for scope in scopes]
    rarest = Subset(rarest_scope.column, rarest_scope.value) if rarest_scope else None
    added = [*nearby_rules(real, rules), *grid_rules(real)]
    layout = Layout.of([*rules, *added_rules(added, rules, roles)], subsets, rarest, roles["entity"])

    own = _protected(real, layout.own_parts(real), [None, *layout.within])
    across = _protected(real, layout.parts_across(real, real.entities), layout.across)
    at_each_size = [_across_in_groups(real, layout, rules, size) for size in SIZES_ACROSS[:-1]] + [across.totals]
    totals = np.array([np.append(own.totals, totals_across) for totals_across in at_each_size])

    tolerance_of = dict(zip(rules, tolerances, strict=True))
    in_order, usual = [*layout.within, *layout.across], float(np.median(tolerances))
    tolerance = np.repeat([min(tolerances), *(tolerance_of.get(rule, usual) for rule in in_order)], layout.per_rule)
    weight = np.repeat([_SIZE_WEIGHT, *(TEAM_WEIGHT if rule in rules else 1.0 for rule in in_order)], layout.per_rule)
    slack = _slack(np.append(own.people, across.people), tolerance)
    goals = Goals(totals / _bounded_entities(real), slack, weight)
    return Targets(roles, rules, added, subsets, rarest, real.entities, goals)


def _protected(real: Events, parts: sparse.csr_array, rules: Sequence[Rule | None]) -> Protected:
    """Totals in which no person counts for much more than the next few, give or take one usual person.

    Args:
        parts: (entities, totals), with as many totals for each of `rules`.
        rules: None stands for the scopes' sizes.
    """
    schema = schema_of(real)
    person = schema.person_of_entities(real)
    owns = sparse.csr_array((np.ones(real.entities, np.float32), (person, np.arange(real.entities))))
    by_person = (owns @ parts).tocsc()
    people = np.diff(by_person.indptr)
    totals = np.zeros(len(people))
    for total in np.flatnonzero(people >= FEWEST_PEOPLE):
        amounts = by_person.data[by_person.indptr[total] : by_person.indptr[total + 1]].astype(float)
        totals[total] = np.minimum(amounts, weight_bound(amounts)).sum()

    # The noise goes by a rule's meaning, so that a second copy of the rule gets no second draw.
    noisy_people = np.full(len(people), np.nan)
    for rule, its_totals in zip(rules, np.split(np.arange(len(people)), max(len(rules), 1)), strict=False):
        purpose = "calibration", rule.when.key if rule else "sizes"
        jitter = schema.noise.stream(*purpose).uniform(-1, 1, len(its_totals))
        are_enough = schema.noise.are_enough(people[its_totals], *purpose)
        noisy_people[its_totals] = np.where(are_enough, people[its_totals] + jitter, np.nan)
    return Protected(totals * noisy_people / np.maximum(people, 1), noisy_people)


def _across_in_groups(real: Events, layout: Layout, teams: Sequence[Rule], size: float) -> Floats:
    """(total,): those of the rules across entities, where the real table is dealt into groups of this share of it.

    Only the team's rules are worth the time. The others' totals are NaN.
    """
    is_teams = np.array([rule in teams for rule in layout.across], bool)
    teams_layout = replace(layout, across=[rule for rule in layout.across if rule in teams])
    order = schema_of(real).noise.stream("calibration", "groups").permutation(real.entities)
    parts = teams_layout.parts_across(real, max(1, round(size * real.entities)), order)
    totals = np.full(len(is_teams) * layout.per_rule, np.nan)
    totals[np.repeat(is_teams, layout.per_rule)] = _protected(real, parts, teams_layout.across).totals
    return totals


def _bounded_entities(real: Events) -> float:
    """The number of entities, where no person has many more than the next few."""
    each = np.bincount(schema_of(real).person_of_entities(real)).astype(float)
    return max(float(np.minimum(each, weight_bound(each)).sum()), 1.0)


def _slack(people: Floats, tolerance: Floats) -> Floats:
    """(total,): the relative miss that costs nothing. It is wide where few people stand behind a total."""
    fewness = np.interp(np.nan_to_num(people), [FEWEST_PEOPLE, SOLID_ENTITIES], [1, 0])
    return np.asarray(np.maximum(_SLACK * tolerance, fewness * _SLACK_OF_FEWEST))
