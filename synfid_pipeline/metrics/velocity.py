"""P4: trigger rates, B_VR, the baseline, DR, the control and the adjusted ratio.

Rates are arrays of (scope, rule); NaN marks a scope with no entity.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..compiled import Flags, Floats
from ..engine.rules import Rule, columns_of
from ..engine.triggers import Triggers, run_rules
from ..entities.kinds import Kind
from ..results.scores import RuleScore, ScopeScore, Score, Verdict
from ..results.summary import RealCounts, RealScope
from ..tables.events import Events
from . import noise
from .distances import mean_difference, ratio_of
from .noise import Reference
from .scopes import Scope, rarest_class


def trigger_rates(events: Events, tables: Sequence[Triggers], scopes: Iterable[Scope]) -> np.ndarray:
    """TR: the share of a scope's entities that trigger a rule at least once."""
    masks = [scope.entities(events) for scope in scopes]
    return np.array([ratio_of([np.count_nonzero(t.triggered & mask) for t in tables], mask.sum()) for mask in masks])


def real_counts(real: Events, rules: Sequence[Rule], tables: Sequence[Triggers], scopes: Iterable[Scope]) -> RealCounts:
    def count(members: Flags) -> RealScope:
        triggered = {rule.name: (table.triggered & members).sum() for rule, table in zip(rules, tables, strict=True)}
        return RealScope(entities=members.sum(), triggered=triggered)

    counted, rarest = {scope.name: count(scope.entities(real)) for scope in scopes}, rarest_class(real)
    return RealCounts(
        rows=len(real), dropped_rows=real.notes.dropped_rows, scopes=counted, rarest_class=rarest and rarest.name
    )


def rates_of(events: Events, rules: Sequence[Rule], scopes: Iterable[Scope]) -> np.ndarray:
    return trigger_rates(events, run_rules(events, rules), scopes)


def for_rules(events: Events, rules: Sequence[Rule], scopes: Iterable[Scope] = ()) -> Events:
    """Without the columns that play no part, which makes the many draws cheaper."""
    return events.keeping(columns_of(rules) | {events.schema.column_of("label"), *(s.column or "" for s in scopes)})


def entity_split_rates(
    real: Events, tables: Sequence[Triggers], scopes: Iterable[Scope], splits: Iterable[Flags]
) -> np.ndarray:
    """Rates of both parts of each split of the entities: only a re-averaging of the trigger table."""
    kind: Any = np.float32 if real.entities < 2**24 else np.float64  # Counts stay exact in either.
    triggered = np.column_stack([*(table.triggered for table in tables), np.ones(real.entities, bool)]).astype(kind)
    members = np.array([scope.entities(real) for scope in scopes], kind)
    whole, rates = members @ triggered, []
    for second in splits:
        counts = (members * second) @ triggered
        rates.append([ratio_of(part[:, :-1].astype(float), part[:, -1:]) for part in (whole - counts, counts)])
    return np.array(rates)


def pair_rates(pairs: Iterable[Iterable[Events]], rules: Sequence[Rule], scopes: Sequence[Scope]) -> np.ndarray:
    rates = [[rates_of(events, rules, scopes) for events in pair] for pair in pairs]
    return np.array(rates).reshape(-1, 2, len(scopes), len(rules))


def velocity_fidelity(
    real: Events,
    synthetic: Events,
    rules: Sequence[Rule],
    scopes: Sequence[Scope],
    kind: Kind,
    reference: Reference,
    rates: Floats,
    matched: Floats,
) -> tuple[dict[str, ScopeScore], list[str]]:
    """The scores per scope, and warnings. `matched` holds the synthetic rates at the control's size."""
    warnings, scores, sizes = [], {}, kind.sizes(real, synthetic)
    everything = judged = list(range(len(rules)))
    across = [i for i in everything if rules[i].spans_entities(real.schema.roles["entity"])]
    if across and not kind.matches_population(sizes, thinned=False):
        judged = [i for i in everything if i not in across]
        warnings.append(
            f"The rates of {', '.join(rules[i].name for i in across[:5])} depend on the table's size, which is "
            f"{sizes.synthetic / sizes.real:.2g} times the real one. They count in B_VR, but not in its verdict."
        )

    def score(scope: int, entities: tuple[int, int], chosen: list[int], *, tests: int, root_n: bool = True) -> Score:
        def of(rules: list[int]) -> Reference:
            return Reference(*(rates[..., scope, :][..., rules] for rates in reference))

        band = np.nan
        verdict: Verdict = "undetermined"
        if counted := [i for i in chosen if i in judged]:
            control, null, own = of(counted).control, of(counted).null, matched[scope, counted]
            factor = noise.noise_factor(sizes, equal_size=kind.equalised, root_n=root_n)
            floor = _least_band(control, own, entities, tests)
            band = noise.Null.of(null, mean_difference, factor).band(tests=tests, floor=floor)
            # A band as wide as the rates themselves would pass a table that triggers nothing.
            verdict = noise.verdict_of(mean_difference(control, own), band, fewest=min(entities), widest=control.mean())
        return noise.score(
            kind, of(chosen), rates[scope, chosen], matched[scope, chosen], mean_difference, band, verdict
        )

    for position, own in enumerate(scopes):
        scope, entities = own.name, (int(own.entities(real).sum()), int(own.entities(synthetic).sum()))
        whole = score(position, entities, everything, tests=1)
        each = {
            rule.name: RuleScore(
                real=reference.real[position, i],
                synthetic=rates[position, i],
                control=kind.of_control(reference.control[position, i]),
                matched=matched[position, i],
                **dict(score(position, entities, [i], tests=len(rules), root_n=i not in across)),
            )
            for i, rule in enumerate(rules)
        }
        scores[scope] = ScopeScore(entities=entities[1], b_vr=whole.gap, dr_consecutive=None, rules=each, **dict(whole))
        flat = [name for name, rule in each.items() if None in (rule.dr, rule.dr_adjusted)]
        if not entities[1]:
            warnings.append(f"No synthetic entity is in the scope {scope!r}, so its figures are undefined.")
        elif None in (whole.dr, whole.dr_adjusted):
            warnings.append(f"In the scope {scope!r} the baseline is 0 or has too few entities, so DR is undefined.")
        elif position == 0 and flat:
            warnings.append(
                f"{len(flat)} rule(s) have a baseline of 0, and so {noise.NO_RATIO}: {', '.join(flat[:5])}."
            )
    return scores, warnings


def beside_consecutive(scores: dict[str, ScopeScore], real: Floats, rates: Floats) -> dict[str, ScopeScore]:
    """Adds the DR of the same rows in consecutive blocks, which have these rates."""
    return {
        name: ScopeScore.model_validate(dict(own) | {"dr_consecutive": gap / own.baseline if own.baseline else None})
        for (name, own), gap in zip(scores.items(), mean_difference(real, rates), strict=True)
    }


def _least_band(one: Floats, other: Floats, entities: tuple[int, int], tests: int) -> float:
    """Halves of the real table cannot show the noise of a rule that it hardly triggers; counting noise can."""
    counts = np.maximum(entities, 1)
    if len(one) > 1:
        return float(noise.COINCIDENCES / counts.min() / len(one))
    pooled = np.average([one[0], other[0]], weights=counts)
    deviation = np.sqrt(pooled * (1 - pooled) * np.sum(1 / counts))
    return float(np.fmax(noise.COINCIDENCES / counts.min(), ndtri(1 - noise.FALSE_ALARMS / tests / 2) * deviation))
