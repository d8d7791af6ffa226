"""Fit, unfit or undetermined, for one table or for all of a generator's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ..metrics import near_copies
from ..metrics.differences import share
from ..metrics.noise import FALSE_ALARMS
from ..results.decision import Caution, Decision, Measures, Reason
from ..results.scores import MetricScore
from . import sentences
from .deals import Comparison, pooled
from .measures import Family, Measured

COPYING = "copying"
_ONE_SEED = 1.5
"""A seed that is off by this many of its own bands counts, although the others may average it away."""


class Evidence(NamedTuple):
    """What is known of one table."""

    comparison: Comparison
    metrics: Sequence[MetricScore]
    identifiers: Mapping[str, float] = {}
    """Per column, the share of its values that are real ones."""


def decide(family: Family, tables: Mapping[int, Evidence], *, yardstick: bool = False) -> tuple[Decision, Measures]:
    """`tables` are by seed. A yardstick is made of real rows on purpose."""
    measured = Measured(family, pooled([table.comparison for table in tables.values()]))
    rules, reasons = measured.statuses(), measured.reasons()
    for seed, table in tables.items() if len(tables) > 1 else ():
        for reason in Measured(family, table.comparison, _ONE_SEED).reasons():
            if rules[reason.rule or ""] != "off":
                rules[reason.rule or ""] = "off"
                reasons.append(reason.model_copy(update={"seed": seed, "text": f"With seed {seed}: {reason.text}"}))
    copied = _copying(tables, yardstick=yardstick)
    statuses = list(rules.values())
    verdict: Literal["fit", "unfit", "undetermined"] = (
        "unfit" if copied or reasons else "undetermined" if 2 * statuses.count("unchecked") > len(rules) else "fit"
    )
    unseen = measured.unseen([name for name, status in rules.items() if status == "fit"])
    cautions = [*_layers(tables), *_identifiers(tables), *(_seeds(family, tables) if verdict != "unfit" else ())]
    cautions += _copying_unchecked(tables) if not copied else ()
    cautions += [
        Caution(kind="unchecked", rule=r, text=sentences.unchecked(r)) for r in rules if rules[r] == "unchecked"
    ]
    text = sentences.verdict(verdict, statuses, unseen, copies=bool(copied))
    decision = Decision(
        verdict=verdict, text=text, rules=rules, reasons=copied + reasons, cautions=cautions, unseen=unseen
    )
    return decision, measured.measures()


def _beyond(tables: Mapping[int, Evidence], layer: str, chance: float) -> list[tuple[int, MetricScore]]:
    """A layer's metrics that noise gives less often than `chance`, in any of the tables; the surest first."""
    found = [
        (seed, metric)
        for seed, table in tables.items()
        for metric in table.metrics
        if metric.layer == layer and metric.verdict == "degraded" and (metric.chance or 0) <= chance / len(tables)
    ]
    return sorted(found, key=lambda own: own[1].chance or 0)


def _copying(tables: Mapping[int, Evidence], *, yardstick: bool) -> list[Reason]:
    if yardstick:
        text = "This reference is built from real rows. It is a yardstick for the others, and no candidate."
        return [Reason(kind="copying", text=text)]
    if not (found := _beyond(tables, COPYING, near_copies.FALSE_ALARMS)):
        return []
    _, worst = max(found, key=lambda own: own[1].gap or 0)
    assert worst.difference
    text = worst.difference.text
    return [Reason(kind="copying", measure=worst.name, text=text, synthetic=worst.gap, band=worst.noise_band)]


def _copying_unchecked(tables: Mapping[int, Evidence]) -> Iterator[Caution]:
    near = [metric for table in tables.values() for metric in table.metrics if metric.name == near_copies.NAME]
    if not near:
        yield Caution(kind="copying_unchecked", text="Copying was not checked, as that layer is turned off.")
    elif reasons := [metric.reason for metric in near if metric.verdict == "undetermined"]:
        yield Caution(kind="copying_unchecked", text=f"Near copies could not be checked: {reasons[0]}.")


def _layers(tables: Mapping[int, Evidence]) -> Iterator[Caution]:
    """Each layer's own verdict spends 5%. Here they share it."""
    layers = dict.fromkeys(m.layer for table in tables.values() for m in table.metrics if m.gap is not None)
    for layer in (name for name in layers if name != COPYING):
        for seed, metric in _beyond(tables, layer, FALSE_ALARMS / len(layers))[:1]:
            assert metric.difference
            yield Caution(kind="layer", layer=layer, metric=metric.name, seed=seed, text=metric.difference.text)


def _identifiers(tables: Mapping[int, Evidence]) -> Iterator[Caution]:
    for column in dict.fromkeys(name for table in tables.values() for name in table.identifiers):
        found = max(table.identifiers.get(column, 0) for table in tables.values())
        text = f"Real identifiers reappear: {share(found)} of the values in {column!r} are in the real table too."
        yield Caution(kind="identifiers", column=column, share=found, text=text)


def _seeds(family: Family, tables: Mapping[int, Evidence]) -> Iterator[Caution]:
    if alone := [str(seed) for seed, table in tables.items() if Measured(family, table.comparison).excess.any()]:
        text = (
            f"Judged alone, the table of seed {' and of seed '.join(alone)} is unfit. "
            "Noise does that to up to one table in twenty."
        )
        yield Caution(kind="seeds", text=text)
