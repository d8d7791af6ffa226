"""Fit, unfit or undetermined, for one table or for all of a generator's.

A rule is `off` if it differs beyond both noise and tolerance, `fit` if it is within tolerance, and else `unchecked`. A
`Family` is the rules and groups of rows that are tested together, and a `Judgement` is that test's outcome.
`Disclosure` is the result of searching a table for real data. A *caution* is reported, and changes no verdict.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...results.decision import Caution, Decision, Measures, Probes, Reason, RuleGap, Status, TableVerdict
from ...results.disclosure import Disclosure
from ...results.scores import MetricScore
from ..disclosure import seeds as disclosure_seeds
from ..inference import error_rates
from ..metrics.differences import share
from . import comparison, probes
from .agreement import SOLID_ENTITIES
from .invariants import Checked
from .sentences import counted
from .statuses import Family, Judgement

_COPYING_LAYER = "copying"
_ONE_SEED_INFLATION = 1.5
"""A seed that is off by this many of its own bands counts, although the others may average it away.

Chosen on the simulator. `benchmarks/decisions.py` checks the false alarms of pooled seeds.
"""
_YARDSTICK = "This reference is built from real rows. It is for comparison, and no candidate."
_DISCLOSURE_UNCHECKED = (
    "the tables allow no search for real people. To settle that: more rows, or columns that tell rows apart."
)


class Evidence(NamedTuple):
    """What is known of one table."""

    comparison: comparison.Comparison
    disclosure: Disclosure
    metrics: Sequence[MetricScore]
    probes: Probes | None


class _Rules(NamedTuple):
    """How the rules fare."""

    statuses: dict[str, Status]
    gaps: dict[str, RuleGap]
    reasons: list[Reason]

    def named(self, status: Status) -> list[str]:
        return [name for name in self.statuses if self.statuses[name] == status]

    @property
    def enough(self) -> int:
        """How many must be fit for the table to be."""
        return math.ceil(len(self.statuses) / 2)


def decide(
    family: Family,
    tables: Mapping[int, Evidence],
    invariants: Checked,
    *,
    must_be_clear: bool,
    yardstick: bool,
    calibrated: bool,
) -> tuple[Decision, Measures]:
    """The decision, and every measure behind it.

    Args:
        tables: By seed. Several are pooled.
        invariants: How the same tables fare on those of the real one.
        must_be_clear: False where the user turned the searches for disclosure off.
        yardstick: The tables are made of real rows on purpose.
        calibrated: The tables were calibrated on the family's rules.
    """
    judgement = Judgement(family, comparison.pooled([table.comparison for table in tables.values()]))
    rules = _judge_rules(judgement, tables)
    disclosure = disclosure_seeds.pooled({seed: table.disclosure for seed, table in tables.items()})
    leaks = [Reason(kind="copying", text=_YARDSTICK)] if yardstick else _leaks(disclosure)
    doubts = _doubts(judgement, rules, calibrated=calibrated)
    if must_be_clear and disclosure.verdict == "unchecked":
        doubts.append(_DISCLOSURE_UNCHECKED)

    verdict: TableVerdict
    if leaks or invariants.reasons or rules.named("off"):
        verdict, text = "unfit", _unfit(rules, leaks=bool(leaks), broken=len(invariants.reasons))
    elif doubts:
        verdict, text = "undetermined", f"Undetermined: {' Also, '.join(doubts)}"
    else:
        verdict, text = "fit", _fit(judgement, rules)

    cautions = [*_layer_cautions(tables), *_disclosure_cautions(disclosure)]
    if verdict != "unfit":
        cautions += _seed_cautions(family, tables)
    for name in rules.named("unchecked"):
        cautions.append(Caution(kind="unchecked", rule=name, text=f"{name} is unchecked: {rules.gaps[name].text}."))

    # The rules' reasons begin with one for each rule that is off. Their further ones go behind the invariants'.
    off = len(rules.named("off"))
    decision = Decision(
        verdict=verdict,
        text=text,
        rules=rules.statuses,
        gaps=rules.gaps,
        unchecked={name: judgement.why_unchecked(name) for name in rules.named("unchecked")},
        reasons=leaks + rules.reasons[:off] + invariants.reasons + rules.reasons[off:],
        cautions=cautions,
        unseen=judgement.largest_gaps(rules.named("fit")),
        disclosure=disclosure,
        invariants=invariants.checks,
        probes=probes.mean([table.probes for table in tables.values() if table.probes]),
        calibrated_on=family.rules if calibrated else [],
    )
    return decision, judgement.measures()


def _judge_rules(pooled: Judgement, tables: Mapping[int, Evidence]) -> _Rules:
    """Each rule's status, gap and reasons, by the pooled tables, except that one broken seed is not averaged away."""
    statuses, gaps, reasons = pooled.statuses(), pooled.gaps(), pooled.reasons()
    for seed, table in tables.items():
        alone = Judgement(pooled.family, table.comparison, band_inflation=_ONE_SEED_INFLATION)
        for reason in alone.reasons():
            assert reason.rule
            if statuses[reason.rule] != "off":
                gap = alone.gaps()[reason.rule]
                statuses[reason.rule] = "off"
                gaps[reason.rule] = gap.model_copy(update={"text": f"{gap.text}, with seed {seed}"})
                reasons.append(reason.model_copy(update={"seed": seed, "text": f"With seed {seed}: {reason.text}"}))
    return _Rules(statuses, gaps, _each_rule_first(reasons))


def _each_rule_first(reasons: Sequence[Reason]) -> list[Reason]:
    """Each rule's worst reason, and then the rest, so that a list which is cut short omits no rule."""
    worst: dict[str | None, Reason] = {}
    rest = []
    for reason in reasons:
        if reason.rule in worst:
            rest.append(reason)
        else:
            worst[reason.rule] = reason
    return [*worst.values(), *rest]


def _leaks(disclosure: Disclosure) -> list[Reason]:
    """A reason for the verdict `unfit` from each way in which real data gets out."""
    reasons = []
    for finding in disclosure.findings:
        reason = Reason(
            kind="copying", measure=finding.kind, text=finding.text, synthetic=finding.share, band=finding.chance
        )
        reasons.append(reason if finding.seed is None else reason.model_copy(update={"seed": finding.seed}))
    return reasons


def _doubts(judgement: Judgement, rules: _Rules, *, calibrated: bool) -> list[str]:
    """What in the rules keeps a table that is not unfit from being fit, if anything, and what would settle it."""
    problems = []
    fit = len(rules.named("fit"))
    if fit < rules.enough:
        problems.append(f"it is fit for {fit:,} of {counted(len(rules.statuses), 'rule')}, which is under half")
    far_apart = judgement.far_apart()
    if far_apart:
        first, others = far_apart[0], len(far_apart) - 1
        rest = f" and {counted(others, 'more rule')} are" if others else " is"
        problems.append(f"{first} ({rules.gaps[first].brief}){rest} far from real traffic")
    if not problems:
        return []

    is_judged = judgement.family.is_judged
    if np.count_nonzero(is_judged) < rules.enough:
        remedies = ["leave out the rules that name an identifier's values", "keep public values with `kinds`"]
    elif np.count_nonzero(is_judged & ~judgement.agreement.too_rare) < rules.enough:
        # Neither a tolerance nor a better table helps a rule that hardly fires on the real one.
        remedies = [f"more entities, so that half of the rules flag {SOLID_ENTITIES} real ones"]
    else:
        remedies = ["more entities"]
        if not far_apart:
            remedies += _wider_tolerance(judgement, rules.enough)
        if not calibrated:
            remedies.append("calibration (`calibrate: true`)")
    return [f"{', and '.join(problems)}. To settle that: {', or '.join(remedies)}."]


def _wider_tolerance(judgement: Judgement, enough: int) -> list[str]:
    """The least tolerance, in whole percent, at which enough rules would be fit."""
    by_rule = np.where(judgement.family.is_judged, judgement.agreement.tolerance_needed(), np.inf)
    needed = np.sort(by_rule)[enough - 1]
    if not np.isfinite(needed):
        return []
    percent = math.ceil(round(100 * needed, 6))  # Rounded first, since 100 * 0.07 is a little over 7.
    return [f"a tolerance of {percent}%"]


def _unfit(rules: _Rules, *, leaks: bool, broken: int) -> str:
    """The sentence for an unfit table: whether it leaks, how many invariants it breaks, and how many rules are off."""
    fit, off = len(rules.named("fit")), len(rules.named("off"))
    faults = ["it leaks real data"] if leaks else []
    if broken:
        faults.append(f"it has rows that cannot occur, which break {counted(broken, 'invariant')}")
    if off:
        faults.append(f"{off:,} of {counted(len(rules.statuses), 'rule')} {'is' if off == 1 else 'are'} off")
    sentence = f"Unfit: {', and '.join(faults)}."
    if leaks or not fit:
        return sentence
    how_many = f"{fit:,}" if off else counted(fit, "rule")  # The clause on those that are off has said "rules".
    return f"{sentence} It is still fit for {how_many}."


def _fit(judgement: Judgement, rules: _Rules) -> str:
    """The sentence for a fit table: how many rules are fit, and their largest gaps."""
    fit, unchecked = rules.named("fit"), rules.named("unchecked")
    tally = f"Fit for {len(fit):,} of {counted(len(rules.statuses), 'rule')}"
    if unchecked:
        tally += f", with {len(unchecked):,} unchecked"
    largest = judgement.largest_gaps(fit)
    return (
        f"{tally}. Over all rows, a fit rule differs by at most {share(largest['entity_share'])} in the entities "
        f"that it flags, and {share(largest['alerts_per_1000_rows'])} in its alerts."
    )


def _layer_cautions(tables: Mapping[int, Evidence]) -> Iterator[Caution]:
    """A caution for each layer, or group of metrics, with its surest difference in any table.

    Layers and seeds share the false alarms (Bonferroni).
    """
    scores = [(seed, metric) for seed, table in tables.items() for metric in table.metrics]
    layers = dict.fromkeys(metric.layer for _, metric in scores if metric.gap is not None)
    for layer in layers:
        degraded = [(seed, metric) for seed, metric in scores if metric.layer == layer and metric.difference]
        if layer == _COPYING_LAYER or not degraded:
            continue
        p_values = [metric.chance or 0 for _, metric in degraded]
        seed, metric = degraded[p_values.index(min(p_values))]
        if min(p_values) <= error_rates.CAUTIONS / len(layers) / len(tables):
            assert metric.difference
            yield Caution(kind="layer", layer=layer, metric=metric.name, seed=seed, text=metric.difference.text)


def _disclosure_cautions(disclosure: Disclosure) -> Iterator[Caution]:
    for text in disclosure.cautions:
        yield Caution(kind="copying_unchecked" if disclosure.verdict == "unchecked" else "disclosure", text=text)


def _seed_cautions(family: Family, tables: Mapping[int, Evidence]) -> Iterator[Caution]:
    """One caution that names the seeds whose tables would be unfit alone, if there are any."""
    unfit_alone = [str(seed) for seed, table in tables.items() if Judgement(family, table.comparison).excess.any()]
    if unfit_alone:
        text = (
            f"Judged alone, the table of seed {' and of seed '.join(unfit_alone)} is unfit. "
            "Noise does that to up to one table in twenty."
        )
        yield Caution(kind="seeds", text=text)
