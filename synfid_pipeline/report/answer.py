"""Which table to use, for which rules, and why not the others: what every output opens with.

A `Standing` is a generator over all its seeds, and a `Use` one seed's table with what it is good for.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, get_args

from ..evaluation.decision.agreement import SOLID_ENTITIES
from ..evaluation.decision.choice import Use, by_merit, recommended, results_of
from ..evaluation.disclosure.sentences import statement
from ..results.decision import Caution, Decision, Reason, Status, TableVerdict
from ..results.diagnosis import Cause, RuleDiagnosis
from ..results.summary import Standing, Summary
from ..tables.events import ALL
from . import wording
from .wording import counted, some

STATUSES: tuple[Status, ...] = get_args(Status)
_MOST_NAMES = 8
_MOST_GAPS = 1
"""Of a longer list of rules of one status, so many are named with their gaps. The plot beside it has the others."""
_UNCHECKED = "It is unchecked, and not to be relied on, for {}."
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
    """The figures behind it: for a generator with rules that are off, those that the cause explains in the worst."""


@dataclass(frozen=True)
class Answer:
    headline: str
    use: Use | None = None
    """The table to take, if any serves for a rule."""
    points: dict[str, list[str]] = field(default_factory=dict)
    """Sentences on that table, under the headings by which a reader looks for them."""
    others: list[Objection] = field(default_factory=list)
    offer: str | None = None
    """Where no table is fit, what else the team can try."""
    ranking: str | None = None
    """Where no table serves, which generator still comes closest."""
    handover: str | None = None
    """The command that hands a fit table over."""

    @property
    def chosen(self) -> Standing | None:
        """The generator of the table to take."""
        return self.use.row if self.use else None

    @property
    def verdict(self) -> TableVerdict:
        return self.use.verdict if self.use else "unfit"

    @property
    def cautions(self) -> list[Caution]:
        """What to bear in mind about the recommended table. None if no table is recommended."""
        return cautions_of(self.use.table.decision) if self.use else []

    @property
    def scope(self) -> list[str]:
        """The points as running text."""
        return [sentence for point in self.points.values() for sentence in point]


def answer(summary: Summary) -> Answer:
    """The table to take, if any serves for a rule, and what speaks against each of the others."""
    rows, use = by_merit(summary), recommended(summary)
    if not rows:
        return Answer("No generator has a result yet")
    offer = None if (use and use.verdict == "fit") or summary.built_in_generators else OFFER
    if not use:
        headline = "Use none of these tables" if len(rows) > 1 else f"Do not use {rows[0].generator}"
        if any(row.decision.verdict == "undetermined" for row in rows):
            headline = "There is too little data to approve a table"
        return Answer(
            headline, others=[objection(summary, row) for row in rows], offer=offer, ranking=_ranking(summary)
        )

    name, rules = use.row.generator, counted(len(use.rules), "rule")
    is_fit_for_all = len(use.rules) == len(use.table.decision.rules)
    headline = {
        "fit": f"Use {name}" if is_fit_for_all else f"Use {name} for {rules}",
        "unfit": f"No table is fit. Use {name} for {rules} only",
        "undetermined": f"No table is approved. {name} serves for {rules}",
    }[use.verdict]
    others = [objection(summary, row) for row in rows[1:]]
    ready = use.verdict == "fit" and use.table.decision.disclosure.verdict == "clear"
    handover = f"synfid handover {name} --seed {use.table.seed} --to FOLDER" if ready else None
    return Answer(headline, use, _points(use), others, offer, handover=handover)


def _ranking(summary: Summary) -> str | None:
    """A sentence on who ranks first. Only generators with one assignment are ranked against each other."""
    candidates = [row for row in summary.leaderboard if not row.decision.copies]
    assignments = [row.assignment for row in candidates]
    first = [row for row in candidates if row.rank == 1 and assignments.count(row.assignment) > 1]
    if not first:
        return None
    names = [f"{row.generator} (tied with {some(row.tied_with)})" if row.tied_with else row.generator for row in first]
    return f"By adjusted DR, which approves nothing, {some(names)} {'ranks' if len(first) == 1 else 'rank'} first."


def _points(use: Use) -> dict[str, list[str]]:
    """All of them are of the one table to take, unless they say "over all seeds"."""
    alone = use.table.decision
    privacy = statement(alone.disclosure)
    points = {
        "Table": [f"Take the table of seed {use.table.seed}."] if len(use.row.seeds) > 1 else [],
        "Privacy": list(filter(None, [privacy.outcome, privacy.not_searched])),
        "Rules": [*_for_which_rules(alone), *_over_all_seeds(use)],
        "Worst gap": [_worst_gap(alone)],
        "Invariants": wording.invariants(alone),
        "Later rules": wording.outlook(alone, use.row.decision),
    }
    return {heading: point for heading, point in points.items() if point}


def _for_which_rules(decision: Decision) -> Iterator[str]:
    """Sentences on a table's rules: those that it is fit for, those that are off, and those that are unchecked."""
    fit, count = decision.named("fit"), len(decision.rules)
    if len(fit) == count:
        yield f"It is fit for {'the one rule' if count == 1 else f'all {count:,} rules'}."
    else:
        names = f": {some(fit, _MOST_NAMES)}" if len(fit) <= _MOST_NAMES else ""
        yield f"It is fit for {len(fit):,} of {counted(count, 'rule')}{names}."

    for status, sentence in (("off", "Do not test {} on it."), ("unchecked", _UNCHECKED)):
        rules = [name for name in decision.worst_first if decision.rules[name] == status]
        if rules:
            yield sentence.format(_with_gaps(decision, rules))
    if decision.verdict == "undetermined":
        yield decision.text


def _over_all_seeds(use: Use) -> Iterator[str]:
    """Where the generator's decision is harsher than the table's own, what it adds."""
    alone, pooled = use.table.decision, use.row.decision
    if use.verdict != alone.verdict:
        yield f"This table alone is {alone.verdict}, but over all seeds the generator is {pooled.verdict}."
    if use.off_over_seeds:
        yield f"Do not test {_with_gaps(pooled, use.off_over_seeds)} on it: that is off over all seeds."


def _with_gaps(decision: Decision, rules: list[str]) -> str:
    """The first rules with their worst gaps. Of an unchecked rule's two, which may be chance, the larger will do."""

    def brief(name: str) -> str:
        gap = decision.gaps[name]
        return gap.quoted[0].brief if decision.rules[name] == "unchecked" and len(gap.quoted) > 1 else gap.brief

    return some([f"{name} ({brief(name)})" for name in rules], _MOST_GAPS)


def _worst_gap(decision: Decision) -> str:
    """A sentence on how far the least exact of the fit rules is from the real table."""
    widest = min(decision.named("fit"), key=decision.rank)
    gap = f"at worst {decision.gaps[widest].brief}, in {widest}" if decision.gaps[widest].size else "no gap"
    return f"In figures of {SOLID_ENTITIES} or more real entities, the fit rules have {gap}."


def reason_by_rule(decision: Decision) -> dict[str, Reason]:
    """For each rule that is off, the worst first, the plainest of its reasons. One fault shows in many measures."""
    reasons: dict[str | None, Reason] = {}
    for reason in decision.reasons:
        reasons.setdefault(reason.rule, reason)
    return {name: reasons[name] for name in decision.worst_first if name in reasons}


def explanations(summary: Summary, row: Standing) -> list[Explained]:
    """Every cause that was found in a generator's tables, those of the worst rules first."""
    diagnosed = [(result.seed, diagnosis) for result in results_of(summary, row) for diagnosis in result.diagnosis]
    for seed, diagnoses in row.diagnosis.items():  # Of rules that are off only over all seeds.
        diagnosed += [(seed, diagnosis) for diagnosis in diagnoses]

    def worst_first(seed_and_diagnosis: tuple[int, RuleDiagnosis]) -> tuple[tuple[int, float], bool]:
        _, diagnosis = seed_and_diagnosis
        return row.decision.rank(diagnosis.rule), not diagnosis.finding.off

    diagnosed.sort(key=worst_first)
    return [Explained(seed, diagnosis, cause) for seed, diagnosis in diagnosed for cause in diagnosis.causes]


def objection(summary: Summary, row: Standing) -> Objection:
    """What speaks against a generator: a leak, or else its worst rule and that rule's main cause."""
    decision = row.decision
    if row.yardstick:
        return Objection(row, "A reference, not a candidate", decision.reasons[0].text)
    if decision.copies:
        return Objection(row, "It leaks real data", decision.reasons[0].text)
    if decision.impossible_rows and not decision.named("off"):
        return Objection(row, "It has rows that cannot occur", decision.impossible_rows[0].text)
    if decision.verdict == "undetermined":
        return Objection(row, "It cannot be approved", decision.text)
    if decision.verdict == "fit":
        title = "It is fit too, once linked" if row.assignment == "learned" else "It is fit too"
        remarks = [caution.text for caution in cautions_of(decision)[:1]]
        if row.assignment and not by_merit(summary)[0].assignment:
            remarks.insert(0, "Its ids are imposed, so a table with its own is the safer choice.")
        return Objection(row, title, " ".join(remarks))
    return _worst_rule(summary, row)


def _worst_rule(summary: Summary, row: Standing) -> Objection:
    """The cause that explains most of the worst rule over the seeds, with the figures of the measure it explains."""
    rule = row.decision.worst_first[0]
    reasons = {(reason.scope, reason.measure): reason for reason in row.decision.reasons if reason.rule == rule}

    # By a main cause's title: its shares of the gap, summed over the seeds, and the first reason that it explains.
    shares: dict[str, float] = defaultdict(float)
    explained: dict[str, Reason] = {}
    for _, diagnosis, cause in explanations(summary, row):
        measure = diagnosis.finding.scope, diagnosis.finding.measure
        if diagnosis.rule == rule and cause is diagnosis.causes[0] and measure in reasons:
            shares[cause.title] += cause.share
            explained.setdefault(cause.title, reasons[measure])
    if not shares:  # Only an earlier version's summary lacks the cause of its worst rule.
        return Objection(row, "A rule is off", next(iter(reasons.values())).text)

    title = max(shares, key=lambda title: shares[title])
    reason = explained[title]
    # The measure that the cause explains may be a mild one, so the rule's largest gap is always given too.
    gaps = row.decision.gaps[rule].quoted
    telling = [worst for worst in gaps if worst is gaps[0] or worst.scope == ALL]
    others = [worst for worst in telling if (worst.scope, worst.measure) != (reason.scope, reason.measure)]
    if not others:
        return Objection(row, title, reason.text)
    return Objection(row, title, f"{reason.text} At worst it has {some([worst.brief for worst in others])}.")


def cautions_of(decision: Decision) -> list[Caution]:
    """Other than the unchecked rules, which are named together."""
    return [caution for caution in decision.cautions if caution.kind != "unchecked"]


def tally(decision: Decision) -> str:
    """How its rules fare."""
    counts = {status: len(decision.named(status)) for status in STATUSES}
    return ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
