"""Which table to use, for which rules, and why not the others: what every output opens with."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple, get_args

from ..results.decision import Caution, Status
from ..results.diagnosis import Cause, RuleDiagnosis
from ..results.summary import Scorecard, Standing, Summary
from ..tables.events import ALL
from .wording import counted, some

STATUSES: tuple[Status, ...] = get_args(Status)
_MOST_NAMES = 8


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


def by_merit(summary: Summary) -> list[Standing]:
    """The most usable first. A table that copies is of no use, however its rules fare."""

    def merit(row: Standing) -> tuple[float, ...]:
        own = row.decision
        rules = -len(own.named("fit")), len(own.named("off"))
        assigned = row.entities == "assigned"  # Its cautions are against the control, and so milder.
        return row.yardstick, own.copies, own.verdict != "fit", *rules, assigned, len(own.cautions), row.b_vr or 0

    return sorted(summary.leaderboard, key=merit)


def answer(summary: Summary) -> Answer:
    if not (rows := by_merit(summary)):
        return Answer("No generator has a result yet", None, [], [])
    best, decision = rows[0], rows[0].decision
    fit, count = decision.named("fit"), len(decision.rules)
    if decision.copies or not fit:
        unsure = any(row.decision.verdict == "undetermined" for row in rows)
        headline = "Use none of these tables" if len(rows) > 1 else f"Do not use {best.generator}"
        others = [objection(summary, row) for row in rows]
        return Answer("There is too little data to approve a table" if unsure else headline, None, [], others)
    scope = [
        f"It is fit for {len(fit):,} of {counted(count, 'rule')}"
        + (f": {some(fit, _MOST_NAMES)}." if len(fit) <= _MOST_NAMES else ".")
        if len(fit) < count
        else f"It is fit for {'the one rule' if count == 1 else f'all {count:,} rules'}."
    ]
    if off := decision.named("off"):
        scope.append(f"Do not test {some(off, _MOST_NAMES)} on it: {'that is' if len(off) == 1 else 'those are'} off.")
    if unchecked := decision.named("unchecked"):
        scope.append(f"{some(unchecked, _MOST_NAMES)} could not be checked.")
    if len(best.seeds) > 1 and decision.verdict == "fit":
        alone = [result.seed for result in results_of(summary, best) if result.decision.verdict == "fit"]
        which = "any seed" if alone == best.seeds else f"seed {alone[0]}" if alone else "every seed: none is fit alone"
        scope.append(f"Take the table of {which}.")
    if bands := relative_bands(best):
        widest = max(bands, key=bands.__getitem__)
        typical = f"{median(bands.values()):.0%} for a typical fit rule and " * (len(bands) > 2)
        scope.append(f"Noise could hide a gap in entities flagged of {typical}{bands[widest]:.0%} for {widest}.")
    headline = {
        "fit": f"Use {best.generator}",
        "unfit": f"No table is fit. Use {best.generator} for {counted(len(fit), 'rule')} only",
        "undetermined": f"Too little data to approve a table. {best.generator} serves for {counted(len(fit), 'rule')}",
    }[decision.verdict]
    return Answer(headline, best, scope, [objection(summary, row) for row in rows[1:]])


def objection(summary: Summary, row: Standing) -> Objection:
    """What speaks against a table."""
    decision = row.decision
    if row.yardstick:
        return Objection(row, "A yardstick, not a candidate", decision.reasons[0].text)
    if decision.copies:
        return Objection(row, "It copies real rows", decision.reasons[0].text)
    if decision.verdict == "undetermined":
        return Objection(row, "Too little data", decision.text)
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


def relative_bands(row: Standing) -> dict[str, float]:
    """For each fit rule, the band of its entities flagged over the real figure."""
    measures = {name: row.measures[ALL][name]["entity_share"] for name in row.decision.named("fit")}
    return {name: own.band / own.real for name, own in measures.items() if own.band and own.real}


def cautions_of(row: Standing) -> list[Caution]:
    """Other than the unchecked rules, which are named together."""
    return [caution for caution in row.decision.cautions if caution.kind != "unchecked"]


def tally(row: Standing) -> str:
    """How its rules fare."""
    counts = {status: len(row.decision.named(status)) for status in STATUSES}
    return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
