"""Which table to use, for which rules, and why not the others: what every output opens with."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, get_args

from ..results.decision import Caution, Decision, Status, TableVerdict
from ..results.diagnosis import Cause, RuleDiagnosis
from ..results.summary import Scorecard, Standing, Summary
from ..tables.events import ALL
from . import wording
from .wording import counted, some

STATUSES: tuple[Status, ...] = get_args(Status)
_SEVERITY: dict[Status, int] = {"fit": 0, "unchecked": 1, "off": 2}
_MOST_NAMES = 8
_MOST_GAPS = 2
"""So many rules of one status are named with their gaps."""
OFFER = "To have synfid make a table, add `ours: {model: histories}` to a project's `generators`."


class Explained(NamedTuple):
    seed: int
    diagnosis: RuleDiagnosis
    cause: Cause


class Objection(NamedTuple):
    row: Standing
    cause: str
    reason: str


@dataclass(frozen=True)
class Answer:
    headline: str
    chosen: Standing | None
    """The table to use, if any serves for a rule."""
    scope: list[str]
    """Sentences that say for which rules."""
    others: list[Objection]
    verdict: TableVerdict = "unfit"
    """Of the table to use."""
    offer: str | None = None
    """Where no table is fit, what else the team can try."""
    handover: str | None = None
    """The command that hands a fit table over."""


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
        off = [own for own in group if row.decision.rules[own.diagnosis.rule] == "off"]
        return sum(own.cause is own.diagnosis.causes[0] for own in off), sum(own.cause.share for own in off)

    return sorted(groups.values(), key=weight, reverse=True)


def best_table(summary: Summary, row: Standing) -> Scorecard:
    """The generator's table to use. A team takes one table, and its gaps can be larger than those of all together."""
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
        return Answer("No generator has a result yet", None, [], [])
    best, use = rows[0], _Use.of(summary, rows[0])
    offer = None if use.verdict == "fit" or summary.built_in_generators else OFFER
    if not use.rules:
        headline = "Use none of these tables" if len(rows) > 1 else f"Do not use {best.generator}"
        if any(row.decision.verdict == "undetermined" for row in rows):
            headline = "There is too little data to approve a table"
        return Answer(headline, None, [], [objection(summary, row) for row in rows], offer=offer)

    rules = counted(len(use.rules), "rule")
    headline = {
        "fit": f"Use {best.generator}",
        "unfit": f"No table is fit. Use {best.generator} for {rules} only",
        "undetermined": f"No table is approved. {best.generator} serves for {rules}",
    }[use.verdict]
    others = [objection(summary, row) for row in rows[1:]]
    ready = use.verdict == "fit" and use.table.decision.disclosure.verdict == "clear"
    handover = f"synfid handover {best.generator} --seed {use.table.seed} --to FOLDER" if ready else None
    return Answer(headline, best, list(_scope(best, use)), others, use.verdict, offer, handover)


def _scope(row: Standing, use: _Use) -> Iterator[str]:
    """Which table it is, whether it is clear, for which rules it serves, and how later rules will fare."""
    pooled, alone = row.decision, use.table.decision
    if len(row.seeds) > 1:
        yield f"Take the table of seed {use.table.seed}."
    yield wording.DISCLOSURE[alone.disclosure.verdict]

    count = len(pooled.rules)
    if len(use.rules) == count:
        yield f"It is fit for {'the one rule' if count == 1 else f'all {count:,} rules'}."
    else:
        names = f": {some(use.rules, _MOST_NAMES)}" if len(use.rules) <= _MOST_NAMES else ""
        yield f"It is fit for {len(use.rules):,} of {counted(count, 'rule')}{names}."
    widest = max(use.rules, key=lambda name: abs(alone.gaps[name].gap or 0))
    if alone.gaps[widest].gap:
        yield f"The largest gap in a fit rule is {alone.gaps[widest].brief}, in {widest}."

    # A rule that is not fit is shown with the gap of whichever decision is the harsher on it.
    unusable: dict[Status, dict[str, Decision]] = {"off": {}, "unchecked": {}}
    for name in pooled.rules:
        harsher = max(alone, pooled, key=lambda decision: _SEVERITY[decision.rules[name]])
        if harsher.rules[name] != "fit":
            unusable[harsher.rules[name]][name] = harsher
    if unusable["off"]:
        yield f"Do not test {_with_gaps(unusable['off'])} on it."
    if unusable["unchecked"]:
        yield f"It is unchecked for {_with_gaps(unusable['unchecked'])}."
    if use.verdict == "undetermined":
        yield (pooled if pooled.verdict == "undetermined" else alone).text
    yield from wording.outlook(alone)


def _with_gaps(rules: dict[str, Decision]) -> str:
    return some([f"{name} ({decision.gaps[name].brief})" for name, decision in rules.items()], _MOST_GAPS)


def objection(summary: Summary, row: Standing) -> Objection:
    """What speaks against a table."""
    decision = row.decision
    if row.yardstick:
        return Objection(row, "A yardstick, not a candidate", decision.reasons[0].text)
    if decision.copies:
        return Objection(row, "It leaks real data", decision.reasons[0].text)
    if decision.verdict == "undetermined":
        return Objection(row, "It cannot be approved", decision.text)
    if decision.verdict == "fit":
        native = not by_merit(summary)[0].assignment
        title = "It is fit too, once linked" if row.assignment == "learned" else "It is fit too"
        imposed = ["Its ids are imposed, so a table with its own is the safer choice."] * bool(
            row.assignment and native
        )
        return Objection(row, title, " ".join(imposed + [caution.text for caution in cautions_of(row)[:1]]))
    for group in causes_of(summary, row)[:1]:
        rules = {own.diagnosis.rule for own in group}
        if reasons := [reason for reason in decision.reasons if reason.rule in rules]:
            plainest = (own for own in reasons if (own.rule, own.scope) == (reasons[0].rule, ALL))
            return Objection(row, group[0].cause.title, next(plainest, reasons[0]).text)
    alone = [own.decision for own in summary.results if own.generator == row.generator]
    pooled_only = not any(own.named("off") for own in alone)
    title = "It is off only over all seeds together" if pooled_only else "No cause was found"
    return Objection(row, title, decision.reasons[0].text)


def cautions_of(row: Standing) -> list[Caution]:
    """Other than the unchecked rules, which are named together."""
    return [caution for caution in row.decision.cautions if caution.kind != "unchecked"]


def tally(row: Standing) -> str:
    """How its rules fare."""
    counts = {status: len(row.decision.named(status)) for status in STATUSES}
    return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
