"""Numbers in words, and the terms that every output explains alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..results.decision import Decision
from ..results.summary import Standing
from ..results.thresholds import ThresholdRange

VERDICTS = {"within_noise": "within noise", "degraded": "degraded", "undetermined": "undetermined"}
KINDS = {
    None: "With their own ids (native)",
    "learned": "Without ids (entities linked)",
    "consecutive": "Without ids (entities assigned)",
    "shuffled": "Without ids (entities assigned at random)",
}
"""By assignment. Each kind is ranked by itself."""
CAVEAT = (
    "Results on assigned entities rest on an imposed entity structure, and a generator that emits ids may do better. "
    "Without the linker, assignment assumes that an entity's size is independent of its behaviour and that the "
    "entities of a class are exchangeable. No new pattern of sizes can appear. For these generators, within noise "
    "means as good as real rows without ids. It never means fit to test rules on: only the decision does."
)
LINKER = "The linker, which gives entities to rows without ids, was fitted on real data."
DISCLOSURE = {
    "clear": "It is clear: no real person was found in it.",
    "leaks": "It leaks real data.",
    "unchecked": "It was not checked for real people.",
}
UNDEFINED = "n/a"


def printable(text: object) -> str:
    return "".join(character if character.isprintable() else " " for character in str(text))


def ratio(value: float | None) -> str:
    return UNDEFINED if value is None else figure(value) if value >= 100 else f"{value:.1f}"


def percent(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:.{3 if 0 < value < 0.0005 else 2 if 0 < value < 0.01 else 1}%}"


def threshold(value: float) -> str:
    """With every digit that a rule would need."""
    return f"{value:,.10g}"


def threshold_range(span: ThresholdRange) -> str:
    today = f"{span.quantity} {span.op} {threshold(span.current)} today (unit: {span.unit})"
    if span.low is None or span.high is None:
        return f"{today}; it is not fit there, so it has no range"
    if span.low == span.high:
        return f"{today}; within tolerance only there"
    return f"{today}; within tolerance from {threshold(span.low)} to {threshold(span.high)}"


def figure(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def gap(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.4f}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some(names: Sequence[object], most: int = 3) -> str:
    """A list in a sentence."""
    *first, last = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else names
    return f"{', '.join(map(str, first))} and {last}" if first else str(last)


def no_diagnosis(verdicts: Iterable[str]) -> str:
    if "undetermined" in (seen := set(verdicts)):
        where = " for some rules, and the others show no gap beyond noise" * (len(seen) > 1)
        return f"No diagnosis: the data cannot tell a gap from noise{where}."
    return "No diagnosis: there is no gap beyond noise."


def outlook(decision: Decision) -> list[str]:
    """Sentences on how rules beyond the book will fare, and on what flatters those in it."""
    sentences = []
    if decision.calibrated_on:
        sentences.append(f"It was calibrated on {some(decision.calibrated_on)}.")
    probes = decision.probes
    if probes and probes.rules:
        sentences.append(
            f"Of {counted(probes.rules, 'other ordinary rule')} (probes), {probes.within_tolerance:.0%} are within "
            f"tolerance in alerts and entities flagged, and {probes.fit:.0%} in every measure."
        )
    return sentences


def remarks(row: Standing) -> str:
    degraded, seeds = row.degraded_seeds, len(row.seeds)
    return "; ".join(
        ["a yardstick, built from real rows" if row.yardstick else "leaks real data"] * row.decision.copies
        + [f"calibrated on {counted(len(row.decision.calibrated_on), 'rule')}"] * bool(row.decision.calibrated_on)
        + [f"degraded on {degraded} of {seeds} seeds"] * (0 < degraded < seeds)
        + ([f"cannot be told apart from {some(row.tied_with)}"] if row.tied_with else [])
    )


class MeasureTerm(NamedTuple):
    title: str
    about: str
    show: Callable[[float | None], str]


MEASURES = {
    "entity_share": MeasureTerm("Entities flagged", "the share of entities with at least one alert", percent),
    "alerts_per_1000_rows": MeasureTerm("Alerts per 1,000 rows", "the size of the review queue", figure),
    "alerts_per_entity": MeasureTerm(
        "Alerts per entity", "the queue again, which here also shows histories that are too short or too long", figure
    ),
    "precision": MeasureTerm("Precision", "the share of alerts that fall on rows of the rarest class", percent),
    "catch_rate": MeasureTerm("Catch rate", "the share of the rarest class's rows that raise an alert", percent),
}


class LayerTerm(NamedTuple):
    about: str
    meaning: str
    """What a difference in it means for the team."""


LAYERS = {
    "P4": LayerTerm("the share of entities that each rule flags", ""),
    "P1": LayerTerm(
        "each entity's totals, averages and pace",
        "Entities look different as a whole. A new rule or limit on this quantity needs another threshold on real "
        "traffic than it does here.",
    ),
    "P2": LayerTerm(
        "the order and spacing of an entity's rows",
        "One row follows another differently than in real life. A new rule on bursts, or on what an entity did "
        "before, may fire here more or less often than on real traffic.",
    ),
    "P3": LayerTerm(
        "who shares merchants, devices and addresses",
        "Entities are connected differently than in real life. Do not develop rules about rings, or about new or "
        "shared merchants, devices and addresses, on this table.",
    ),
    "time": LayerTerm(
        "when rows happen",
        "Traffic comes at other times than in real life. Rules on the clock or the calendar, and estimates of the "
        "daily workload, will not carry over.",
    ),
    "columns": LayerTerm(
        "each column's values, and their correlations",
        "The values themselves differ. A new rule that reads them will pick other rows here than on real traffic.",
    ),
    "downstream": LayerTerm(
        "how a model that predicts the class fares",
        "The class is tied to behaviour differently than in real life. Do not train or judge a fraud model on this "
        "table.",
    ),
    "copying": LayerTerm(
        "whether real rows reappear",
        "Part of the table can be traced to real records. Treat it as being as sensitive as the real data.",
    ),
}
METRICS = {
    "ties": "This matters only to rules that depend on the order of rows with one timestamp, or on gaps of zero.",
    "outside_span": "The table covers other dates. Figures per day or month will not line up with the real ones.",
    "unseen_categories": "The generator makes values up. Lists and joins on real values will match fewer rows here.",
    "null_shares": "Values are missing more or less often than in real life, and a rule cannot test a missing one.",
    "correlations": "The columns go together differently than in real life. A new rule that combines them will pick "
    "other rows here than on real traffic.",
}
"""What a difference means, for the metrics that their layer's sentence does not cover."""
CAUTIONS = {
    "unchecked": "Do not rely on this table for such a rule.",
    "copying_unchecked": "The table could hold real data. Do not hand it over.",
    "seeds": "The seeds together are within the limits. If you use a single table, prefer another seed's.",
}
"""What each kind of caution means, other than a layer's."""
