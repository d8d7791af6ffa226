"""The rules' trigger rates, against the real side's noise.

A trigger rate is the share of entities with an alert in a *scope*: all rows, a class or a segment. `@Step` makes a
function a cached step, read by `.get(work)`; `Work` holds the project and the *partition*, one generator and seed. The
*control* is the real rows, given entities as a table without ids is, and the *baseline* is random halves of the real
table. An `EntityKind` says where a table's entities came from.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from ...compiled import Flags, Floats
from ...engine.rules import Rule
from ...evaluation.entities.kinds import EntityKind
from ...evaluation.inference.ranks import ks_statistic
from ...evaluation.metrics import noise, velocity
from ...evaluation.metrics.distances import known_mean
from ...evaluation.metrics.noise import RealProfiles
from ...results.scores import Velocity
from ...store.cache import ARRAY, arrays_of, typed
from ...tables.events import Events
from ..checks import tables as checks
from ..step import Step, Work
from . import whole
from .naming import rules_naming_ids
from .real import (
    assigned_kind,
    assignment_of,
    baseline_splits,
    checked_rules,
    control_draws,
    control_triggers,
    controls,
    real_events,
    real_triggers,
    scopes,
    second_halves,
    segments,
    shared_key,
)
from .synthetic import assigned_synthetic, kind_of, synthetic_events, synthetic_triggers, with_entities

_RECOUNTED_SPLITS = 200
"""How many splits give the null distribution where each only counts a trigger table anew, which is cheap."""
_Label = tuple[object, ...]
"""Names some rates in the store. It holds all that they depend on beside the real table, the rules and the scopes."""


@Step(
    "noise",
    "One row per resample of the real table at this table's size: both parts' trigger rates.",
    arrays_of(RealProfiles),
    reads=[assigned_synthetic, baseline_splits, real_triggers, control_triggers],
    settings=segments,
)
def rule_noise(work: Work) -> RealProfiles:
    """The rates that the partition's table is held against: of the real table, its control and their splits."""
    if whole.in_shards(work):
        return _noise_in_shards(work)
    real, kind, baseline = real_events.get(work), kind_of(work), work.method.baseline
    sizes = kind.sizes(real, with_entities(work))
    halves = _real_halves(work)
    rates = velocity.trigger_rates(real, real_triggers.each(work), scopes(work))
    if kind.keeps_entities:  # Native entities: the real table is its own control.
        splits = noise.splits(real.entities, _RECOUNTED_SPLITS, baseline.seed, sizes.level)
        null = _recounted(work, ("parts", baseline.seed, sizes.level), splits)
        return RealProfiles(real=rates, control=rates, halves=halves, control_halves=halves, null=null)

    control = _control_rates(work, kind, sizes.smaller)
    if kind.equalised:
        control_halves = _reassigned_parts(work, kind, level=0)[: baseline.repeats]
        null = _reassigned_parts(work, kind, level=sizes.level)
    else:
        control_halves = _linked_parts(work, baseline.repeats, level=0)
        null = _linked_parts(work, _RECOUNTED_SPLITS, level=sizes.level)
    return RealProfiles(real=rates, control=control, halves=halves, control_halves=control_halves, null=null)


def _noise_in_shards(work: Work) -> RealProfiles:
    """A large real table's trigger rates, whole and in random splits of its entities: the same splits as in memory."""
    (real, synthetic), baseline = whole.alerts(work), work.method.baseline
    level = kind_of(work).sizes(real.events, synthetic.events).level

    def recounted(repeats: int, level: int) -> Floats:
        splits = noise.splits(real.events.entities, repeats, baseline.seed, level)
        compute = partial(velocity.entity_split_rates, real.events, real.rules, scopes(work), splits)
        return _stored(work, ("in shards", repeats, baseline.seed, level), compute)

    rates, halves = velocity.trigger_rates(real.events, real.rules, scopes(work)), recounted(baseline.repeats, 0)
    null = recounted(_RECOUNTED_SPLITS, level)
    return RealProfiles(real=rates, control=rates, halves=halves, control_halves=halves, null=null)


@Step(
    "fidelity",
    "One row per scope and rule: trigger rates, B_VR, DR and the verdict.",
    typed(Velocity),
    reads=[rule_noise, synthetic_triggers],
)
def velocity_summary(work: Work) -> Velocity:
    """The published scores of the partition's table, with every warning about it."""
    logging.getLogger("synfid").info("Running the rules")
    real_alerts, synthetic_alerts = whole.alerts(work)
    real, synthetic, kind = real_alerts.events, synthetic_alerts.events, kind_of(work)
    rules, seed = checked_rules(work), work.partition.seed
    rates = velocity.trigger_rates(synthetic, synthetic_alerts.rules, scopes(work))
    # Assigned entities depend on the number of rows, so a larger table without ids is thinned to the real one's.
    matched = kind.matched(synthetic, kind.size(real), seed)
    comparison = velocity.RateComparison(
        real=real,
        synthetic=synthetic,
        kind=kind,
        rules=rules,
        scopes=scopes(work),
        naming_ids=rules_naming_ids(work),
        real_rates=rule_noise.get(work),
        synthetic_rates=rates,
        matched_rates=rates if matched is synthetic else velocity.rates_of(matched, rules, scopes(work)),
    )
    scores = comparison.scores
    # Beside linked entities, the scores also give those of the published method, which cuts the rows into blocks.
    if kind.assignment == "learned":
        in_blocks = assigned_kind(work, "consecutive").with_entities(synthetic, seed)
        block_rates = velocity.rates_of(in_blocks, rules, scopes(work))
        scores = velocity.beside_consecutive(scores, comparison.real_rates.real, block_rates)
    return Velocity(
        entities=kind.name,
        assignment=kind.assignment,
        rows=synthetic_alerts.sizes.sum(),
        dropped_rows=synthetic.notes.dropped_rows,
        size_ks=ks_statistic(real_alerts.sizes, synthetic_alerts.sizes),
        scopes=scores,
        warnings=_table_warnings(work, with_entities(work)) + comparison.warnings(),
    )


def _table_warnings(work: Work, synthetic: Events) -> list[str]:
    """What is odd about the partition's table itself, from reading it and from its checks."""
    outcomes = synthetic_events.check(work) | assigned_synthetic.check(work)
    return [
        *synthetic.notes.warnings,
        *whole.synthetic_warnings(work),
        *checks.id_warnings(synthetic_events.get(work)),
        *checks.date_warnings(synthetic, checked_rules(work)),
        *(problem for check in outcomes.values() for problem in check.problems),
        *checks.empty_warnings(real_events.get(work), synthetic, outcomes["columns_present"].offending),
    ]


def _real_halves(work: Work) -> Floats:
    """(split, half, scope, rule): the rates in the baseline's halves of the real table."""
    label, splits = ("halves", work.method.baseline.model_dump()), second_halves(work)
    if work.method.baseline.split == "entity":
        return _recounted(work, label, splits)

    def halves_of_rows(real: Events) -> Iterator[tuple[Events, Events]]:
        if len(real) > 1:
            for in_second in splits:
                yield real.take(~in_second), real.take(in_second)

    return _rerun(work, label, halves_of_rows)


def _control_rates(work: Work, kind: EntityKind, size: int) -> Floats:
    """(scope, rule): the mean rates over the control's draws, for a comparison at `size` in the kind's unit."""

    def of_thinned_controls(real: Events, rules: list[Rule]) -> Floats:
        draws = [velocity.rates_of(control, rules, scopes(work)) for control in kind.controls(real, size)]
        return np.asarray(known_mean(draws, axis=0))

    # Where tables are compared at equal sizes, the control is cut to that size too.
    if kind.equalised and size < len(real_events.get(work)):
        return _stored_per_rule(work, ("control", kind.key, size), of_thinned_controls)

    # At full size the control's trigger tables are in the store already.
    by_rule = control_draws(work)
    draws = []
    for draw, control in enumerate(controls(work, assignment_of(work))):
        draws.append(velocity.trigger_rates(control, [tables[draw] for tables in by_rule], scopes(work)))
    return np.asarray(known_mean(draws, axis=0))


def _reassigned_parts(work: Work, kind: EntityKind, *, level: int) -> Floats:
    """(split, part, scope, rule): the rates in parts of the real table, in the ratio 2**level, each assigned anew."""
    seed = work.method.baseline.seed
    return _rerun(work, ("parts", kind.key, seed, level), lambda real: noise.resamples(real, kind, seed, level))


def _linked_parts(work: Work, repeats: int, *, level: int) -> Floats:
    """(split, part, scope, rule): the rates in parts, in the ratio 2**level, of the linked control's first draw."""
    seed = work.method.baseline.seed

    def compute() -> Floats:
        control = controls(work, "learned")[0]
        triggers = [draws[0] for draws in control_draws(work)]
        splits = noise.splits(control.entities, repeats, seed, level)
        return velocity.entity_split_rates(control, triggers, scopes(work), splits)

    return _stored(work, ("linked parts", repeats, seed, level), compute)


def _recounted(work: Work, label: _Label, splits: Iterable[Flags]) -> Floats:
    """(split, part, scope, rule): the rates in splits of the real entities, from the real trigger tables."""

    def compute() -> Floats:
        return velocity.entity_split_rates(real_events.get(work), real_triggers.each(work), scopes(work), splits)

    return _stored(work, label, compute)


def _rerun(work: Work, label: _Label, pairs_of: Callable[[Events], Iterable[tuple[Events, Events]]]) -> Floats:
    """(split, part, scope, rule): the rates from running the rules on the `pairs_of` the real table."""
    return _stored_per_rule(work, label, lambda real, rules: velocity.pair_rates(pairs_of(real), rules, scopes(work)))


def _stored(work: Work, label: _Label, compute: Callable[[], Floats]) -> Floats:
    """Rates of all rules from the store, where `compute` puts them if they are missing."""
    rule_keys = [rule.when.key for rule in work.rules.active]
    return work.cache.get(shared_key(work, __name__, label, scopes(work), rule_keys), ARRAY, compute)


def _stored_per_rule(work: Work, label: _Label, rates_of: Callable[[Events, list[Rule]], Floats]) -> Floats:
    """(..., rule): rates that take passes of the engine. They are stored per rule, so that editing one reruns one.

    Args:
        rates_of: Takes the real table and the rules that the store lacks, and gives (..., rule).
    """
    rules = checked_rules(work)

    def compute(missing: list[int]) -> list[np.ndarray]:
        missing_rules = [rules[position] for position in missing]
        real = velocity.for_rules(real_events.get(work), missing_rules, scopes(work))
        return list(np.moveaxis(rates_of(real, missing_rules), -1, 0))

    keys = [shared_key(work, __name__, label, scopes(work), rule.when.key) for rule in rules]
    return np.stack(work.cache.get_many(keys, ARRAY, compute), axis=-1)
