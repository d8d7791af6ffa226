"""The half of calibration that sees the real table: it chooses the totals, and protects them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, compress, product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...compiled import Floats
from ...engine.rules import Rule
from ...evaluation.decision.agreement import SOLID_ENTITIES
from ...evaluation.metrics.scopes import Scope, rarest_class
from ...evaluation.metrics.subsets import Subset
from ...schema.holders import FEWEST_PEOPLE, weight_bound
from ...schema.table import schema_of
from ...tables.events import Events
from .axes import shares_for
from .grid import below_zero, grid_rules, nearby_rules
from .habits import GRADES, HABITS
from .shares import Shares
from .targets import SIZES_ACROSS, TEAM_WEIGHT, Goals, Plan, Targets
from .totals import PER_SCOPE, Counted, Layout

# Tuned on the simulator, the retail orders and the ledger. benchmarks/histories.py checks them.
_SLACK = 0.1
"""Of the tolerance. A measure is a ratio of two totals, so each must lie well within it."""
_SLACK_OF_FEWEST = 0.35
"""For a total of only `FEWEST_PEOPLE`. It narrows until `SOLID_ENTITIES`, from which on the tolerance applies."""
_SIZE_WEIGHT = 3 * TEAM_WEIGHT
"""The scopes' numbers of entities and rows divide every measure, so they weigh the most."""
_CROSSING_WEIGHT, _SLACK_OF_SHARES = 10.0, 0.01
"""All cells of one crossing together weigh as much as this many totals of the grid."""
_HABIT_WEIGHT = 30.0
"""Likewise, for all grades of one habit. It is higher, as nothing else holds the small entities."""
_CHANCE = 3.0
"""A cell is left alone within so many standard errors. There are more cells than people, and a table that followed
their chance ups and downs would show who is in the real one."""
_COMMON_SHARE, _FEWEST_COMMON = 0.07, 3 * SOLID_ENTITIES
"""A total of the grid is common if this share of the people, and so many, stand behind it."""
_SLACK_OF_COMMON = 0.85
"""Of the tolerance. Chance hardly moves a common total, so only a fault of the model needs mending there. Following it
closely would help few rules, and show who is in the real table as much as following a rare one does."""


class _Block(NamedTuple):
    """Totals that belong together: the scopes' sizes, one rule's, or the cells of one crossing."""

    name: str
    """It says what they mean, and seeds their noise. So a second copy of a rule gets no second draw."""
    totals: int
    slack: float
    weight: float
    are_shares: bool = False
    """If so, they divide `weight` among them by their sizes."""
    slack_if_common: float = 0
    """The least slack of a total that many people stand behind; see `_SLACK_OF_COMMON`."""


class _Protected(NamedTuple):
    """Arrays of (total,). Both are NaN for a total that rests on too few people."""

    totals: Floats
    people: Floats


def fit_targets(
    real: Events,
    *,
    rules: Sequence[Rule],
    tolerances: Sequence[float],
    scopes: Sequence[Scope],
    ignored: Collection[Rule] = (),
) -> Targets:
    """The totals that a table should have, to stand in for the real one under these rules and others.

    Args:
        rules: The team's.
        tolerances: One for each of them.
        scopes: The whole table first, then those in which the decision judges the rules too.
        ignored: Those of `rules` that no table is to be bent for.
    """
    rarest_scope = rarest_class(real)
    subsets = [Subset(scope.column, scope.value, scope.third) for scope in scopes]
    rarest = Subset(rarest_scope.column, rarest_scope.value) if rarest_scope else None
    guarded = below_zero(real)
    before_grid = [*guarded, *nearby_rules(real, rules, ignored)]
    added = [*before_grid, *grid_rules(real)]
    plan = Plan(real.schema.roles, rules, added, shares_for(real), subsets, rarest)
    layout = plan.layout

    # The team's rules, and those that follow them here, come before all others.
    usual = float(np.median(tolerances))
    foremost = dict(zip(plan.all_rules, [*tolerances, *[usual] * len(guarded)], strict=False))

    def block_of(counted: Counted) -> _Block:
        rule = counted.rule
        weight = 0 if rule in ignored else TEAM_WEIGHT if rule in foremost else 1
        return _Block(rule.when.key, counted.totals, _SLACK * foremost.get(rule, usual), weight)

    of_grid = set(plan.all_rules[len(rules) + len(before_grid) :])

    def own_block_of(counted: Counted) -> _Block:
        return block_of(counted)._replace(slack_if_common=_SLACK_OF_COMMON * usual if counted.rule in of_grid else 0)

    sizes = _Block("sizes", PER_SCOPE * len(scopes), _SLACK * min(tolerances), _SIZE_WEIGHT)
    own_blocks = [sizes, *map(own_block_of, layout.within), *_blocks_of_shares(layout.shares)]
    blocks_across = [block_of(counted) for counted in layout.across]
    own = _protected(real, layout.own_parts(real), own_blocks)
    across = _protected(real, layout.parts_across(real, real.entities), blocks_across)

    smaller = [_across_in_groups(real, layout, blocks_across, size) for size in SIZES_ACROSS[:-1]]
    totals = np.array([np.append(own.totals, totals_across) for totals_across in (*smaller, across.totals)])
    blocks, people = own_blocks + blocks_across, np.append(own.people, across.people)
    goals = Goals(totals / _bounded_entities(real), _slack(blocks, people), _weights(blocks, totals[-1]))
    return Targets(plan, real.entities, goals)


def _blocks_of_shares(shares: Shares) -> Iterator[_Block]:
    for crossing in shares.crossings:
        name = " by ".join(shares.axes[axis].expression for axis in crossing)
        is_by_rank = bool(shares.axes[crossing[0]].ranks)  # Those cells are small, and each matters as much.
        yield _Block(name, shares.cells(crossing), _SLACK_OF_SHARES, _CROSSING_WEIGHT, are_shares=not is_by_rank)
    for axis, habit in product(shares.habitual, HABITS):
        yield _Block(f"{habit} of {shares.axes[axis].expression}", GRADES, _SLACK_OF_SHARES, _HABIT_WEIGHT, True)


def _spans(blocks: Sequence[_Block]) -> Iterator[tuple[_Block, slice]]:
    """Each block, with where its totals lie."""
    ends = accumulate(block.totals for block in blocks)
    return ((block, slice(end - block.totals, end)) for block, end in zip(blocks, ends, strict=True))


def _protected(real: Events, parts: sparse.csc_array, blocks: Sequence[_Block]) -> _Protected:
    """Totals in which no person counts for much more than the next few, give or take one usual person.

    `parts` is (entities, totals), with the totals of the `blocks` side by side.
    """
    schema = schema_of(real)
    person = schema.person_of_entities(real)
    owns = sparse.csc_array((np.ones(real.entities, np.float32), (person, np.arange(real.entities))))
    by_person = owns @ parts  # (people, totals)
    people = np.diff(by_person.indptr)  # (totals,): how many add to each.
    totals = np.zeros(len(people))
    for total in np.flatnonzero(people >= FEWEST_PEOPLE):
        amounts = by_person.data[by_person.indptr[total] : by_person.indptr[total + 1]].astype(float)
        totals[total] = np.minimum(amounts, weight_bound(amounts)).sum()

    # The noise is up to one person more or fewer, each with the mean part. A total of too few people becomes NaN.
    noisy_people = np.empty(len(people))
    for block, span in _spans(blocks):
        jitter = schema.noise.stream("calibration", block.name).uniform(-1, 1, block.totals)
        are_enough = schema.noise.are_enough(people[span], "calibration", block.name)
        noisy_people[span] = np.where(are_enough, people[span] + jitter, np.nan)
    return _Protected(totals * noisy_people / np.maximum(people, 1), noisy_people)


def _across_in_groups(real: Events, layout: Layout, blocks: Sequence[_Block], size: float) -> Floats:
    """(total,): those of the rules across entities, where the real table is dealt into groups of this share of it.

    `blocks` has one for each of those rules. Only the team's are worth the time, and the others' totals are NaN.
    """
    is_teams = np.array([block.weight >= TEAM_WEIGHT for block in blocks], bool)
    teams_layout = replace(layout, across=list(compress(layout.across, is_teams)))
    order = schema_of(real).noise.stream("calibration", "groups").permutation(real.entities)
    parts = teams_layout.parts_across(real, max(1, round(size * real.entities)), order)
    is_known = np.repeat(is_teams, [block.totals for block in blocks])
    totals = np.full(len(is_known), np.nan)
    totals[is_known] = _protected(real, parts, list(compress(blocks, is_teams))).totals
    return totals


def _bounded_entities(real: Events) -> float:
    """The number of entities, where no person has many more than the next few."""
    each = np.bincount(schema_of(real).person_of_entities(real)).astype(float)
    return max(float(np.minimum(each, weight_bound(each)).sum()), 1.0)


def _slack(blocks: Sequence[_Block], people: Floats) -> Floats:
    """(total,): the relative miss that costs nothing. It is wide where few people stand behind a total, or many.

    `people` is (total,). The first total is the table's size, behind which all of them stand.
    """
    totals = [block.totals for block in blocks]
    by_chance = np.repeat([block.are_shares for block in blocks], totals) * _CHANCE / np.sqrt(np.fmax(people, 1))
    usual = np.maximum(np.repeat([block.slack for block in blocks], totals), by_chance)
    fewness = np.interp(np.nan_to_num(people), [FEWEST_PEOPLE, SOLID_ENTITIES], [1, 0])
    is_common = people > max(_COMMON_SHARE * people[0], _FEWEST_COMMON)
    if_common = np.repeat([block.slack_if_common for block in blocks], totals)
    return np.asarray(np.max([usual, fewness * _SLACK_OF_FEWEST, is_common * if_common], axis=0))


def _weights(blocks: Sequence[_Block], totals: Floats) -> Floats:
    """(total,): how much a relative miss of each counts."""
    weights, known = np.empty(len(totals)), np.nan_to_num(totals)
    for block, span in _spans(blocks):
        weights[span] = block.weight * (known[span] / max(known[span].sum(), 1) if block.are_shares else 1)
    return weights
