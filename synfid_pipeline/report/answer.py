"""Which table to use, for which rules, and why not the others: what every output opens with."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, get_args

from ..results.decision import Caution, Decision, Reason, Status, TableVerdict
from ..results.diagnosis import Cause, RuleDiagnosis
from ..results.summary import Scorecard, Standing, Summary
from . import wording
from .wording import counted, some

STATUSES: tuple[Status, ...] = get_args(Status)
_SEVERITY: dict[Status, int] = {"fit": 0, "unchecked": 1, "off": 2}
_MOST_NAMES = 8
_MOST_GAPS = 2
"""So many rules of one status are named with their gaps."""
OFFER = "To have synfid make a table, add `ours: {model: histories}` to a project's `generators`."


class Explained(NamedTuple):
    """One cause of one rule's gap, in one seed's table."""

    seed: int
    diagnosis: RuleDiagnosis
    cause: Cause


class Objection(NamedTuple):
    """What speaks against a generator."""

    row: Standing
    cause: str
    """A title, without a full stop."""
    reason: str
    """The figures behind it: for a generator with rules that are off, those of the worst."""


@dataclass(frozen=True)
class Answer:
    headline: str
    chosen: Standing | None
    """The table to use, if any serves for a rule."""
    points: dict[str, list[str]]
    """Sentences on that table, under the headings by which a reader looks for them."""
    others: list[Objection]
    verdict: TableVerdict = "unfit"
    """Of the table to use."""
    offer: str | None = None
    """Where no table is fit, what else the team can try."""
    handover: str | None = None
    """The command that hands a fit table over."""

    @property
    def scope(self) -> list[str]:
        """The points as running text."""
        return [sentence for sentences in self.points.values() for sentence in sentences]


def results_of(summary: Summary, row: Standing) -> list[Scorecard]:
    return [result for result in summary.results if result.generator == row.generator and result.seed in row.seeds]


def causes_of(summary: Summary, row: Standing) -> list[list[Explained]]:
    """Each cause with the rules that it explains, over all seeds; first the one that best explains what is off."""
    groups: dict[tuple[str, str | None], list[Explained]] = defaultdict(list)
    for result in results_of(summary, row):
        for diagnosis in result.diagnosis:
            for cause in diagnosis.causes:
                groups[cause.cause, cause.column].append(Explained(result.seed, diagnosis, cause))

    def weight(group: list[Explained]) -> tuple[int, float]:
        off = [explained for explained in group if row.decision.rules[explained.diagnosis.rule] == "off"]
        times_first = sum(cause is diagnosis.causes[0] for _, diagnosis, cause in off)
        return times_first, sum(explained.cause.share for explained in off)

    return sorted(groups.values(), key=weight, reverse=True)


def best_table(summary: Summary, row: Standing) -> Scorecard:
    """The scorecard of a generator's best seed: no copies first, then a fit verdict, then the most fit rules.

    A team takes the table of one seed, whose gaps can be larger than those of all seeds pooled.
    """
    pooled_fit = set(row.decision.named("fit"))

    def merit(table: Scorecard) -> tuple[bool, bool, int]:
        decision = table.decision
        return not decision.copies, decision.verdict == "fit", len(pooled_fit.intersection(decision.named("fit")))

    return max(results_of(summary, row), key=merit)


class _Use(NamedTuple):
    """What a generator's best table is good for. That takes the approval of both the table and the generator."""

    table: Scorecard
    verdict: TableVerdict
    rules: list[str]

    @classmethod
    def of(cls, summary: Summary, row: Standing) -> "_Use":
        table = best_table(summary, row)
        pooled, alone = row.decision, table.decision
        if pooled.copies or alone.copies:
            return cls(table, "unfit", [])
        rules = [name for name in pooled.named("fit") if alone.rules[name] == "fit"]
        return cls(table, alone.verdict if pooled.verdict == "fit" else pooled.verdict, rules)


def by_merit(summary: Summary) -> list[Standing]:
    """The most usable first. A table that leaks is of no use, however its rules fare."""

    def merit(row: Standing) -> tuple[float, ...]:
        decision, use = row.decision, _Use.of(summary, row)
        usable = row.yardstick, decision.copies, use.verdict != "fit"
        rules = -len(use.rules), len(decision.named("off"))
        assigned = row.entities == "assigned"  # Its cautions are against the control, and so milder.
        return *usable, *rules, assigned, len(decision.cautions), row.b_vr or 0

    return sorted(summary.leaderboard, key=merit)


def answer(summary: Summary) -> Answer:
    rows = by_merit(summary)
    if not rows:
        return Answer("No generator has a result yet", None, {}, [])
    best, use = rows[0], _Use.of(summary, rows[0])
    offer = None if use.verdict == "fit" or summary.built_in_generators else OFFER
    if not use.rules:
        headline = "Use none of these tables" if len(rows) > 1 else f"Do not use {best.generator}"
        if any(row.decision.verdict == "undetermined" for row in rows):
            headline = "There is too little data to approve a table"
        return Answer(headline, None, {}, [objection(summary, row) for row in rows], offer=offer)

    rules = counted(len(use.rules), "rule")
    headline = {
        "fit": f"Use {best.generator}",
        "unfit": f"No table is fit. Use {best.generator} for {rules} only",
        "undetermined": f"No table is approved. {best.generator} serves for {rules}",
    }[use.verdict]
    others = [objection(summary, row) for row in rows[1:]]
    ready = use.verdict == "fit" and use.table.decision.disclosure.verdict == "clear"
    handover = f"synfid handover {best.generator} --seed {use.table.seed} --to FOLDER" if ready else None
    return Answer(headline, best, _points(best, use), others, use.verdict, offer, handover)


def deciding(row: Standing, table: Scorecard) -> dict[str, Decision]:
    """For each rule, the table's decision, or the generator's over all seeds where that is the harsher on it."""
    alone, pooled = table.decision, row.decision
    return {
        name: pooled if _SEVERITY[pooled.rules[name]] > _SEVERITY[alone.rules[name]] else alone for name in pooled.rules
    }


def _points(row: Standing, use: _Use) -> dict[str, list[str]]:
    """Which table, whether it is clear, for which rules, how far off the worst of those is, and how later ones fare."""
    alone = use.table.decision
    widest = max(use.rules, key=lambda name: abs(alone.gaps[name].gap or 0))
    largest_gap = f"The largest gap in a fit rule is {alone.gaps[widest].brief}, in {widest}."
    points = {
        "Table": [f"Take the table of seed {use.table.seed}."] if len(row.seeds) > 1 else [],
        "Privacy": [wording.DISCLOSURE[alone.disclosure.verdict]],
        "Rules": _for_which_rules(row, use),
        "Worst gap": [largest_gap if alone.gaps[widest].gap else "No fit rule has a gap."],
        "Later rules": wording.outlook(alone),
    }
    return {heading: sentences for heading, sentences in points.items() if sentences}


def _for_which_rules(row: Standing, use: _Use) -> list[str]:
    count = len(row.decision.rules)
    if len(use.rules) == count:
        sentences = [f"It is fit for {'the one rule' if count == 1 else f'all {count:,} rules'}."]
    else:
        names = f": {some(use.rules, _MOST_NAMES)}" if len(use.rules) <= _MOST_NAMES else ""
        sentences = [f"It is fit for {len(use.rules):,} of {counted(count, 'rule')}{names}."]

    by_status: dict[Status, dict[str, Decision]] = {status: {} for status in STATUSES}
    for name, decision in deciding(row, use.table).items():
        by_status[decision.rules[name]][name] = decision
    if by_status["off"]:
        sentences.append(f"Do not test {_with_gaps(by_status['off'])} on it.")
    if by_status["unchecked"]:
        sentences.append(f"It is unchecked for {_with_gaps(by_status['unchecked'])}.")
    if use.verdict == "undetermined":
        sentences.append((row.decision if row.decision.verdict == "undetermined" else use.table.decision).text)
    return sentences


def _with_gaps(rules: dict[str, Decision]) -> str:
    return some([f"{name} ({decision.gaps[name].brief})" for name, decision in rules.items()], _MOST_GAPS)


def reason_by_rule(decision: Decision) -> dict[str, Reason]:
    """One reason for each rule that is off, the worst rule first.

    One fault shows in many scopes and measures. A rule's first reason is the one that its gap is taken from, so the
    answer, the grid and the evidence quote the same.
    """
    reasons: dict[str, Reason] = {}
    for reason in decision.reasons:
        if reason.rule:
            reasons.setdefault(reason.rule, reason)
    return reasons


def objection(summary: Summary, row: Standing) -> Objection:
    """What speaks against a generator: a leak, or else its worst rule and that rule's main cause."""
    decision = row.decision
    if row.yardstick:
        return Objection(row, "A reference, not a candidate", decision.reasons[0].text)
    if decision.copies:
        return Objection(row, "It leaks real data", decision.reasons[0].text)
    if decision.verdict == "undetermined":
        return Objection(row, "It cannot be approved", decision.text)
    if decision.verdict == "fit":
        title = "It is fit too, once linked" if row.assignment == "learned" else "It is fit too"
        sentences = [caution.text for caution in cautions_of(row)[:1]]
        if row.assignment and not by_merit(summary)[0].assignment:
            sentences.insert(0, "Its ids are imposed, so a table with its own is the safer choice.")
        return Objection(row, title, " ".join(sentences))
    worst = next(iter(reason_by_rule(decision).values()))
    return Objection(row, _main_cause(summary, row, worst), worst.text)


def _main_cause(summary: Summary, row: Standing, reason: Reason) -> str:
    """The title of the cause that comes first for the reason's rule, and over the seeds explains the most of it."""
    shares: dict[str, float] = defaultdict(float)
    for result in results_of(summary, row):
        for diagnosis in result.diagnosis:
            if diagnosis.rule == reason.rule and diagnosis.causes:
                shares[diagnosis.causes[0].title] += diagnosis.causes[0].share
    if shares:
        return max(shares, key=lambda title: shares[title])
    tables = [result for result in summary.results if result.generator == row.generator]
    if any(table.decision.named("off") for table in tables):
        return "No cause was found"
    return "It is off only over all seeds together"


def cautions_of(row: Standing) -> list[Caution]:
    """Other than the unchecked rules, which are named together."""
    return [caution for caution in row.decision.cautions if caution.kind != "unchecked"]


def tally(row: Standing) -> str:
    """How its rules fare."""
    counts = {status: len(row.decision.named(status)) for status in STATUSES}
    return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
