"""P4: trigger rates, B_VR, the baseline, DR, the control and the adjusted ratio.

Rates are arrays of (scope, rule); NaN marks a scope with no entity.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..compiled import Flags
from ..engine.rules import Rule, columns_of
from ..engine.triggers import Triggers, run_rules
from ..tables.events import Events
from . import noise
from .distances import known_mean, mean_difference, number, ratio_of
from .noise import Assigner, Sizes


def trigger_rates(events: Events, tables: Sequence[Triggers], scopes: Iterable[str]) -> np.ndarray:
    """TR: the share of a scope's entities that trigger a rule at least once."""
    members = events.scopes()
    masks = [members.get(scope, np.zeros(events.entities, bool)) for scope in scopes]
    return np.array([ratio_of([np.count_nonzero(t.triggered & mask) for t in tables], mask.sum()) for mask in masks])


def rates_of(events: Events, rules: Sequence[Rule], scopes: Iterable[str]) -> np.ndarray:
    return trigger_rates(events, run_rules(events, rules), scopes)


def for_rules(events: Events, rules: Sequence[Rule]) -> Events:
    """Without the columns that play no part, which makes the many draws cheaper."""
    return events.keeping(columns_of(rules) | {events.schema.column_of("label")})


def entity_split_rates(real: Events, tables: Sequence[Triggers], splits: Iterable[Flags]) -> np.ndarray:
    """Rates of both parts of each split of the entities: only a re-averaging of the trigger table."""
    kind: Any = np.float32 if real.entities < 2**24 else np.float64  # Counts stay exact in either.
    triggered = np.column_stack([*(table.triggered for table in tables), np.ones(real.entities, bool)]).astype(kind)
    members = np.array(list(real.scopes().values()), kind)
    whole, rates = members @ triggered, []
    for second in splits:
        counts = (members * second) @ triggered
        rates.append([ratio_of(part[:, :-1].astype(float), part[:, -1:]) for part in (whole - counts, counts)])
    return np.array(rates)


def row_split_rates(real: Events, rules: Sequence[Rule], splits: Iterable[Flags]) -> np.ndarray:
    real, scopes = for_rules(real, rules), list(real.scopes())
    if len(real) < 2:
        return np.empty((0, 2, len(scopes), len(rules)))
    return np.array([[rates_of(real.take(rows), rules, scopes) for rows in (~second, second)] for second in splits])


def assigned_split_rates(real: Events, rules: Sequence[Rule], assigner: Assigner, seed: int, level: int) -> np.ndarray:
    """Rates of two parts of the real entities, each with its ids removed and its own assignment."""
    scopes = list(real.scopes())
    rates = [
        [rates_of(events, rules, scopes) for events in assigner.pair(first, second, seed, repeat)]
        for repeat, (first, second) in enumerate(noise.parts(for_rules(real, rules), noise.REHEARSALS, seed, level))
    ]
    return np.array(rates).reshape(-1, 2, len(scopes), len(rules))


def control_rates(real: Events, rules: Sequence[Rule], assigner: Assigner, rows: int) -> np.ndarray:
    draws = assigner.controls(for_rules(real, rules), rows)
    scopes = list(real.scopes())
    return np.asarray(known_mean([rates_of(events, rules, scopes) for events in draws], axis=0))


@dataclass(frozen=True)
class Rates:
    """All that P4 is computed from. For native entities the adjusted side is the plain one."""

    real: np.ndarray
    synthetic: np.ndarray
    halves: np.ndarray
    """(repeat, part, scope, rule)"""
    control: np.ndarray
    matched: np.ndarray
    """The synthetic rates at the control's number of rows."""
    adjusted_halves: np.ndarray
    rehearsals: np.ndarray
    """Like the halves, but in the proportion of the two tables."""


def velocity_fidelity(
    real: Events, synthetic: Events, rules: Sequence[Rule], rates: Rates, sizes: Sizes
) -> tuple[dict[str, Any], list[str]]:
    """The summary's `scopes`, and warnings."""
    warnings, scopes, own_scopes = [], {}, synthetic.scopes()
    judged = list(range(len(rules)))
    crowded = [i for i in judged if rules[i].spans_entities(real.schema.roles["entity"])]
    if crowded and (sizes.level > 0 if sizes.assigned else not 0.8 <= sizes.synthetic / sizes.real <= 1.25):
        judged = [i for i in judged if i not in crowded]
        warnings.append(
            f"The rates of {', '.join(rules[i].name for i in crowded[:5])} depend on the table's size, which is "
            f"{sizes.synthetic / sizes.real:.2g} times the real one. They count in B_VR, but not in the verdict."
        )
    for position, (scope, members) in enumerate(real.scopes().items()):
        entities = int(own_scopes[scope].sum()) if scope in own_scopes else 0
        score = _Scope(rates, position, sizes, (int(members.sum()), entities))
        whole = score.of(list(range(len(rules))), judged, tests=1)
        each = {
            rule.name: {
                "real": number(rates.real[position, i]),
                "synthetic": number(rates.synthetic[position, i]),
                "control": number(rates.control[position, i]) if sizes.assigned else None,
                "matched": number(rates.matched[position, i]),
                **score.of([i], [i] if i in judged else [], tests=len(rules), steadies=i not in crowded),
            }
            for i, rule in enumerate(rules)
        }
        scopes[scope] = {"entities": entities, "b_vr": whole.pop("gap"), **whole, "rules": each}
        if not entities:
            warnings.append(f"No synthetic entity is in the scope {scope!r}, so its figures are undefined.")
        elif whole["dr"] is None or whole["dr_adjusted"] is None:
            warnings.append(f"In the scope {scope!r} the baseline is 0 or has too few entities, so DR is undefined.")
        elif position == 0 and (
            flat := [name for name in each if None in (each[name]["dr"], each[name]["dr_adjusted"])]
        ):
            warnings.append(
                f"{len(flat)} rule(s) have a baseline of 0, and so {noise.NO_RATIO}: {', '.join(flat[:5])}."
            )
    return scopes, warnings


@dataclass(frozen=True)
class _Scope:
    rates: Rates
    position: int
    sizes: Sizes
    entities: tuple[int, int]
    """Real and synthetic, in this scope."""

    def of(self, rules: list[int], judged: list[int], *, tests: int, steadies: bool = True) -> dict[str, Any]:
        def pick(values: np.ndarray, chosen: list[int] = rules) -> np.ndarray:
            return values[..., self.position, :][..., chosen]

        rates, assigned = self.rates, self.sizes.assigned
        gap = mean_difference(pick(rates.real), pick(rates.synthetic))
        adjusted = mean_difference(pick(rates.control), pick(rates.matched))
        baseline = noise.baseline_of(pick(rates.halves), mean_difference)
        adjusted_baseline = noise.baseline_of(pick(rates.adjusted_halves), mean_difference)
        control_gap = mean_difference(pick(rates.real), pick(rates.control))
        band, verdict = np.nan, "undetermined"
        if judged:
            reference = pick(rates.control, judged)
            band = noise.noise_band(
                pick(rates.rehearsals, judged),
                mean_difference,
                factor=self.sizes.noise_factor(equal_size=assigned, steadies=steadies),
                tests=tests,
                floor=self._least_band(reference, pick(rates.matched, judged), tests),
            )
            # A band as wide as the rates themselves would pass a table that triggers nothing.
            judged_gap = mean_difference(reference, pick(rates.matched, judged))
            verdict = noise.verdict_of(judged_gap, band, fewest=min(self.entities), widest=reference.mean())
        return {
            "gap": number(gap),
            "baseline": number(baseline),
            "dr": noise.ratio(gap, baseline),
            "dr_control": noise.ratio(control_gap, baseline) if assigned else None,
            "adjusted_gap": number(adjusted),
            "adjusted_baseline": number(adjusted_baseline),
            "dr_adjusted": noise.ratio(adjusted, adjusted_baseline),
            "noise_band": number(band),
            "verdict": verdict,
        }

    def _least_band(self, one: np.ndarray, other: np.ndarray, tests: int) -> float:
        """Halves of the real table cannot show the noise of a rule that it hardly triggers; counting noise can."""
        counts = np.maximum(self.entities, 1)
        if len(one) > 1:
            return float(noise.COINCIDENCES / counts.min() / len(one))
        pooled = np.average([one[0], other[0]], weights=counts)
        deviation = np.sqrt(pooled * (1 - pooled) * np.sum(1 / counts))
        return float(np.fmax(noise.COINCIDENCES / counts.min(), ndtri(1 - noise.FALSE_ALARMS / tests / 2) * deviation))
