"""The rules' trigger rates, against the real side's noise."""

import logging
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ...assignment import ks_statistic
from ...compiled import Flags
from ...engine.rules import Rule
from ...entities.kinds import Kind
from ...metrics import noise, velocity
from ...metrics.distances import known_mean
from ...metrics.noise import Reference
from ...results.scores import Velocity
from ...tables.events import Events
from .. import checks
from ..cache import ARRAY, arrays_of, typed
from ..step import Step, Work
from . import real as steps
from .real import baseline_splits, checked_rules, control_triggers, real_events, real_triggers, scopes, shared_key
from .synthetic import assigned_synthetic, kind_of, synthetic_events, synthetic_triggers, with_entities

_CHEAP_RESAMPLES = 200


def _per_rule(work: Work, name: tuple[object, ...], rates: Callable[[Events, list[Rule]], np.ndarray]) -> np.ndarray:
    """Rates that take passes of the engine are kept per rule, so that editing one reruns one."""
    rules = checked_rules(work)

    def compute(missing: list[int]) -> list[np.ndarray]:
        chosen = [rules[i] for i in missing]
        return list(np.moveaxis(rates(velocity.for_rules(real_events.get(work), chosen, scopes(work)), chosen), -1, 0))

    keys = [shared_key(work, __name__, name, scopes(work), rule.when.key) for rule in rules]
    return np.stack(work.cache.get_many(keys, ARRAY, compute), axis=-1)


def _rerun(work: Work, name: tuple[object, ...], pairs: Callable[[Events], Iterable[Iterable[Events]]]) -> np.ndarray:
    return _per_rule(work, name, lambda real, rules: velocity.pair_rates(pairs(real), rules, scopes(work)))


def _reaveraged(work: Work, name: tuple[object, ...], splits: Iterator[Flags]) -> np.ndarray:
    key = shared_key(work, __name__, name, scopes(work), [rule.when.key for rule in work.rules.active])
    return work.cache.get(
        key,
        ARRAY,
        lambda: velocity.entity_split_rates(real_events.get(work), real_triggers.each(work), scopes(work), splits),
    )


def _of_linked_control(work: Work, repeats: int, level: int) -> np.ndarray:
    """Both parts' rates in splits of the control's entities."""
    control, seed = steps.controls(work, "learned")[0], work.method.baseline.seed
    splits, rules = noise.splits(control.entities, repeats, seed, level), [rule.when.key for rule in work.rules.active]
    return work.cache.get(
        shared_key(work, __name__, "linked parts", repeats, seed, level, scopes(work), rules),
        ARRAY,
        lambda: velocity.entity_split_rates(
            control, [own[0] for own in steps.control_draws(work)], scopes(work), splits
        ),
    )


def _halves(work: Work) -> np.ndarray:
    name, splits = ("halves", work.method.baseline.model_dump()), steps.second_halves(work)
    if work.method.baseline.split == "entity":
        return _reaveraged(work, name, splits)
    return _rerun(work, name, lambda real: ((real.take(~rows), real.take(rows)) for rows in splits if len(real) > 1))


def _control(work: Work, kind: Kind, size: int) -> np.ndarray:
    if kind.equalised and size < len(real_events.get(work)):
        return _per_rule(
            work,
            ("control", kind.key, size),
            lambda real, rules: known_mean(
                [velocity.rates_of(e, rules, scopes(work)) for e in kind.controls(real, size)], 0
            ),
        )
    draws = zip(
        steps.controls(work, steps.assignment_of(work)), zip(*steps.control_draws(work), strict=True), strict=True
    )
    return np.asarray(known_mean([velocity.trigger_rates(events, tables, scopes(work)) for events, tables in draws], 0))


@Step(
    "noise",
    "One row per resample of the real table at this table's size: both parts' trigger rates.",
    arrays_of(Reference),
    [assigned_synthetic, baseline_splits, real_triggers, control_triggers],
    steps.segments,
)
def rule_noise(work: Work) -> Reference:
    real, kind, baseline = real_events.get(work), kind_of(work), work.method.baseline
    sizes, halves, seed = kind.sizes(real, with_entities(work)), _halves(work), baseline.seed
    rates = velocity.trigger_rates(real, real_triggers.each(work), scopes(work))
    if kind.keeps_entities:
        splits = noise.splits(real.entities, _CHEAP_RESAMPLES, seed, sizes.level)
        return Reference(rates, rates, halves, halves, _reaveraged(work, ("parts", seed, sizes.level), splits))

    def resampled(level: int) -> np.ndarray:
        return _rerun(work, ("parts", kind.key, seed, level), lambda real: noise.resamples(real, kind, seed, level))

    control = _control(work, kind, sizes.smaller)
    if not kind.equalised:
        treated = _of_linked_control(work, baseline.repeats, 0)
        return Reference(rates, control, halves, treated, _of_linked_control(work, _CHEAP_RESAMPLES, sizes.level))
    return Reference(rates, control, halves, resampled(0)[: baseline.repeats], resampled(sizes.level))


@Step(
    "fidelity",
    "One row per scope and rule: trigger rates, B_VR, DR and the verdict.",
    typed(Velocity),
    [rule_noise, synthetic_triggers],
)
def velocity_summary(work: Work) -> Velocity:
    logging.getLogger("synfid").info("Running the rules")
    real, synthetic, kind, rules = real_events.get(work), with_entities(work), kind_of(work), checked_rules(work)
    rates = velocity.trigger_rates(synthetic, synthetic_triggers.each(work), scopes(work))
    thinned = kind.matched(synthetic, kind.size(real), work.partition.seed)
    matched = rates if thinned is synthetic else velocity.rates_of(thinned, rules, scopes(work))
    scores, undefined = velocity.velocity_fidelity(
        real, synthetic, rules, scopes(work), kind, rule_noise.get(work), rates, matched
    )
    if kind.assignment == "learned":
        blocks = steps.assigned_kind(work, "consecutive").with_entities(synthetic, work.partition.seed)
        scores = velocity.beside_consecutive(
            scores, rule_noise.get(work).real, velocity.rates_of(blocks, rules, scopes(work))
        )
    found = synthetic_events.check(work) | assigned_synthetic.check(work)
    return Velocity(
        entities=kind.name,
        assignment=kind.assignment,
        rows=len(synthetic),
        dropped_rows=synthetic.notes.dropped_rows,
        size_ks=ks_statistic(real.sizes, synthetic.sizes),
        scopes=scores,
        warnings=[
            *synthetic.notes.warnings,
            *checks.id_warnings(synthetic_events.get(work)),
            *checks.date_warnings(synthetic, rules),
            *(problem for check in found.values() for problem in check.problems),
            *checks.empty_warnings(real, synthetic, found["columns_present"].offending),
            *undefined,
        ],
    )
