"""Numbers in words, and the terms that every output explains alike."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..evaluation.decision.statuses import WHOLE_SCALE
from ..results.decision import PROBE_FAMILIES, Decision, Detector, Measure, MeasureName, WorstGap
from ..results.preview import History
from ..results.scores import Verdict
from ..results.summary import Standing
from ..results.thresholds import ThresholdRange, Transfer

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
HOLDS = {True: "Yes", False: "No", None: "Too rare to check"}
"""Whether a threshold that was tuned on the synthetic table holds on the real one."""
TWO_QUESTIONS = (
    "The verdict and the decision answer different questions. The verdict asks whether a gap can be told from noise, "
    "however small it is. The decision asks whether it is within your tolerance. So a table can be degraded and fit, "
    "or within noise and unfit: go by the decision."
)
UNDEFINED = "n/a"
_DURATIONS = {"days": 86400, "hours": 3600, "minutes": 60}


def blanked(text: object) -> str:
    """The text with a space for each control character."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def ratio(value: float | None) -> str:
    """A ratio to one decimal, or whole from 100."""
    if value is None:
        return UNDEFINED
    return figure(value) if value >= 100 else f"{value:.1f}"


def percent(value: float | None) -> str:
    """A share as a percentage, with more decimals for a small one, so that it does not read as none."""
    if value is None:
        return UNDEFINED
    if 0 < value < 0.0005:
        return f"{value:.3%}"
    return f"{value:.2%}" if 0 < value < 0.01 else f"{value:.1%}"


def signed_percent(gap: float | None) -> str:
    """A relative gap in few letters: "+6.1%", "-87%", or "21x" from twice the real figure on."""
    if gap is None:
        return UNDEFINED
    if gap == 0:
        return "0%"
    if gap >= 99:  # From 100 times the real figure.
        return f"{1 + gap:,.0f}x"
    if gap > 1:  # One decimal: "2.5x" and "12.5x".
        return f"{1 + gap:.3g}x" if gap >= 9 else f"{1 + gap:.2g}x"
    would_look_round = abs(gap) > 0.01 and round(100 * gap) % 5 == 0
    if would_look_round:  # As in the sentences: a gap just beside a tolerance must not read as on it.
        return f"{100 * gap:+.3g}%"
    is_under_ten_percent = abs(gap) < 0.0995
    return f"{gap:+.1%}" if is_under_ten_percent else f"{gap:+.0%}"


def signed_gap(worst: WorstGap) -> str:
    """As `signed_percent`. Against a real zero no ratio exists."""
    return "over 0" if worst.gap is None else signed_percent(worst.gap)


def real_with_band(name: MeasureName, measure: Measure) -> str:
    """The real figure with what chance allows: "6.0% ± 1.2", or "6.0% (0% to 14.0%)" where ± would leave the scale."""
    show = MEASURES[name].show
    if measure.real is None or not measure.band:  # A band of zero only says that there was nothing to resample.
        return show(measure.real)
    low, high = measure.real - measure.band, measure.real + measure.band
    if low >= 0 and high <= WHOLE_SCALE[name]:
        return f"{show(measure.real)} ±\u00a0{show(measure.band).rstrip('%')}"
    return f"{show(measure.real)} ({show(low) if low > 0 else 0}\u00a0to {show(min(high, WHOLE_SCALE[name]))})"


def transfer_total(transfers: Sequence[Transfer]) -> str:
    """How many tuned thresholds hold on the real table, of those that can be checked."""
    outcomes = [tuned.holds for tuned in transfers]
    return (
        f"Of {counted(len(outcomes), 'tuned threshold')}, {outcomes.count(True):,} held on real traffic, "
        f"{outcomes.count(False):,} failed, and {outcomes.count(None):,} flagged too few real entities to check."
    )


def transfers_held(transfers: Sequence[Transfer]) -> str:
    """How many tuned thresholds held on the real table, in words that follow a link. Empty if none can be checked."""
    outcomes = [tuned.holds for tuned in transfers if tuned.holds is not None]
    held, failed = outcomes.count(True), outcomes.count(False)
    advice = ", so tune on real data" if failed > held else ""
    return f": {held:,} held, {failed:,} failed{advice}" if outcomes else ""


def history(shown: History) -> str:
    """What a timeline shows, in two sentences."""
    rows = counted(len(shown.days), "row")
    if not shown.is_whole:
        rows += " of it"
    if span := shown.days[-1]:  # The days from its first row to its last.
        rows += f" over {figure(span)} days" if span >= 2 else f" over {figure(24 * span)} hours"
    by_rule = [f"{rule} ({count:,})" for rule, count in shown.alerts.items()]
    alerts = some(by_rule, most=2) if by_rule else "none"
    return f"{rows}. Alerts: {alerts}."


def readable_unit(unit: str, largest: float) -> tuple[str, float]:
    """The unit in which to show figures up to `largest`, and how many of the given unit make one of it."""
    for name, seconds in _DURATIONS.items():
        if unit == "seconds" and largest >= 2 * seconds:
            return name, seconds
    return ("", 1) if unit == "plain number" else (unit, 1)


def threshold(value: float, unit: str = "") -> str:
    """A threshold with every digit, and a long time also as people say it: "27,180,500 (315 days)"."""
    readable, size = readable_unit(unit, abs(value))
    exact = f"{value:,.10g}"
    return exact if size == 1 else f"{exact} ({figure(value / size)} {readable})"


def threshold_range(span: ThresholdRange) -> str:
    """A rule's threshold in words, with the range of thresholds at which the rule would still be within tolerance."""
    today = f"{span.quantity} {span.op} {threshold(span.current, span.unit)} today (unit: {span.unit})"
    if span.low is None or span.high is None:
        return f"{today}; only a fit rule has a range"
    if span.low == span.high:
        return f"{today}; within tolerance only there"
    return f"{today}; within tolerance from {threshold(span.low, span.unit)} to {threshold(span.high, span.unit)}"


def figure(value: float | None) -> str:
    """A number to three digits, or whole from 100."""
    if value is None:
        return UNDEFINED
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def gap(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.4f}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """A count with its noun: "1 rule", "1,200 rules"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def some(names: Sequence[object], most: int = 3) -> str:
    """A list in a sentence: "a, b and c", or "a, b, c and 4 more"."""
    # Just one more is named, since that is as short as counting it.
    listed = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else names
    *first, last = listed
    return f"{', '.join(map(str, first))} and {last}" if first else str(last)


def no_diagnosis(verdict: Verdict) -> str:
    """Why a rule with this verdict has no cause."""
    if verdict == "undetermined":
        return "No diagnosis: the data cannot tell a gap from noise."
    return "No diagnosis: there is no gap beyond noise."


def outlook(decision: Decision, pooled: Decision | None = None) -> list[str]:
    """Sentences on how rules beyond the book will fare, and on what flatters those in it.

    Args:
        pooled: The generator's decision over all seeds. A family that is weak there is named too, since one table's
            share of a few dozen probes is noisy.
    """
    sentences = []
    if len(decision.calibrated_on) == len(decision.rules) > 4:  # Four or fewer are named.
        sentences.append(f"It was calibrated on all {len(decision.rules):,} rules, so they flatter it.")
    elif decision.calibrated_on:
        sentences.append(f"It was calibrated on {some(decision.calibrated_on)}.")
    probes = decision.probes
    if probes and probes.rules:
        sentences.append(
            f"Of {counted(probes.rules, 'other rule')} (probes), {probes.within_tolerance:.0%} are within tolerance."
        )
        shares = {name: f"{probes.families[name].within_tolerance:.0%}" for name in probes.unreliable}
        over_seeds = (pooled or decision).probes or probes
        for name in over_seeds.unreliable:
            shares.setdefault(name, f"{over_seeds.families[name].within_tolerance:.0%} over all seeds")
        weak = [f"{PROBE_FAMILIES[name].subject} ({share})" for name, share in shares.items()]
        if weak:
            sentences.append(f"Do not rely on it for rules on {some(weak, len(weak))}.")
        elif probes.families:
            sentences.append("No family of them is weak.")
    return sentences


def invariants(decision: Decision) -> list[str]:
    """Sentences on how the table fares on the real rows' invariants. An earlier version's decision gives none."""
    checks = decision.invariants
    if not checks:
        return ["No invariant was found in the real rows."] if "invariants" in decision.model_fields_set else []
    broken = [check.name for check in checks if check.broken]
    unchecked = [check.name for check in checks if check.synthetic is None]
    total = counted(len(checks), "invariant")
    if broken:
        sentences = [f"It breaks {len(broken):,} of the real rows' {total}: {some(broken, 2)}."]
    elif len(checks) > 1 and not unchecked:
        sentences = [f"It keeps all {total} of the real rows."]
    else:
        sentences = [f"It keeps {len(checks) - len(unchecked):,} of the real rows' {total}."]
    if unchecked:
        sentences.append(f"It has no row to check for {some(unchecked, 2)}.")
    return sentences


def detector(found: Detector) -> str:
    """How well a classifier tells the table from the real one."""
    by_unit = {"histories": found.histories, "rows": found.rows}
    scores = [f"{auc:.2f} for {unit}" for unit, auc in by_unit.items() if auc is not None]
    if not scores:
        return "The tables are too small to train a classifier that tells them apart."
    return (
        f"A classifier tells it from the real table with an AUC of {some(scores)}, where 0.5 is guessing and 1 is "
        "certainty. That does not change the decision."
    )


def remarks(row: Standing) -> str:
    """What qualifies a generator's place on the leaderboard."""
    parts = []
    if row.decision.copies:
        parts.append("a reference, built from real rows" if row.yardstick else "leaks real data")
    if row.decision.calibrated_on:
        parts.append(f"calibrated on {counted(len(row.decision.calibrated_on), 'rule')}")
    if 0 < row.degraded_seeds < len(row.seeds):
        parts.append(f"degraded on {row.degraded_seeds} of {len(row.seeds)} seeds")
    if row.tied_with:
        parts.append(f"cannot be told apart from {some(row.tied_with)}")
    return "; ".join(parts)


class MeasureTerm(NamedTuple):
    title: str
    brief: str
    """What follows a gap in a cell of the grid."""
    about: str
    show: Callable[[float | None], str]


MEASURES = {
    "entity_share": MeasureTerm(
        "Entities flagged", "entities", "the share of entities with at least one alert", percent
    ),
    "alerts_per_1000_rows": MeasureTerm("Alerts per 1,000 rows", "alerts", "the size of the review queue", figure),
    "alerts_per_entity": MeasureTerm(
        "Alerts per entity",
        "alerts",
        "the queue again, which here also shows histories that are too short or too long",
        figure,
    ),
    "precision": MeasureTerm(
        "Precision", "precision", "the share of alerts that fall on rows of the rarest class", percent
    ),
    "catch_rate": MeasureTerm(
        "Catch rate", "caught", "the share of the rarest class's rows that raise an alert", percent
    ),
}


class LayerTerm(NamedTuple):
    about: str
    meaning: str
    """What a difference in one of its metrics means for the team, unless `METRICS` has a sentence for that one."""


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
