"""Numbers and verdicts in words, and the plain answers that open the report."""

from collections.abc import Iterable
from typing import NamedTuple

from ..metrics.layers import TITLES
from ..results.scores import RuleScore
from ..results.summary import Scorecard, Standing, Summary

VERDICTS = {"within_noise": "within noise", "degraded": "degraded", "undetermined": "undetermined"}
KINDS = {"native": "With their own ids (native)", "assigned": "Without ids (entities assigned)"}
CAVEAT = (
    "Results on assigned entities rest on an imposed entity structure, and a generator that emits ids may do better. "
    "Assignment assumes that an entity's size is independent of its behaviour, that the entities of a class are "
    "exchangeable, and that no new pattern of sizes can appear. For these generators, within noise means as good as "
    "real rows without ids. It never means fit to test rules on."
)
UNDEFINED = "n/a"


def printable(text: object) -> str:
    return "".join(character if character.isprintable() else " " for character in str(text))


def ratio(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def percent(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.2%}" if 0 < value < 0.01 else f"{value:.1%}"


def figure(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def gap(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.4f}"


def copies(row: Standing) -> bool:
    return "copying" in row.layers and row.layers["copying"].verdict == "degraded"


def some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def no_diagnosis(verdicts: Iterable[str]) -> str:
    if "undetermined" in (seen := set(verdicts)):
        where = " for some rules, and the others show no gap beyond noise" * (len(seen) > 1)
        return f"No diagnosis: the data cannot tell a gap from noise{where}."
    return "No diagnosis: there is no gap beyond noise."


def _split_vote(row: Standing) -> str:
    degraded, seeds = row.degraded_seeds, len(row.seeds)
    return f"degraded on {degraded} of {seeds} seeds" if 0 < degraded < seeds else ""


def remarks(row: Standing) -> str:
    tied = f"cannot be told apart from {some(row.tied_with)}" if row.tied_with else ""
    return "; ".join(filter(None, ["copies real rows" * copies(row), _split_vote(row), tied]))


def first_result(summary: Summary, row: Standing) -> Scorecard:
    """The result shown in detail: that of the first seed with the generator's usual verdict."""
    own = (r for r in summary.results if (r.generator, r.entities) == (row.generator, row.entities))
    return next(result for result in own if result.scopes["all"].verdict == row.verdict)


class Answer(NamedTuple):
    brief: str
    reason: str


class Answers(NamedTuple):
    generator: str
    closest: str
    stand_in: Answer
    flaw: Answer


def answers(summary: Summary) -> Answers | None:
    board = summary.leaderboard
    candidates = [row for row in board if not copies(row)] or board
    leaders = list({row.entities: row for row in reversed(candidates)}.values())
    if not leaders:
        return None
    best = min(leaders, key=lambda row: row.b_vr or 0)
    closest = (
        f"The share of entities that trigger a rule is {(best.b_vr or 0) * 100:.2g} percentage points from the real "
        "share, on average over the rules."
    )
    if best.entities == "assigned" and any((row.b_vr or 0) < (best.b_vr or 0) for row in candidates):
        closest += " Another has a smaller raw gap, but this one is nearest to real rows without ids, the fair measure."
    if tied := [row.generator for row in candidates if row.generator in best.tied_with]:
        closest += f" It cannot be told apart from {', '.join(tied)}."
    for other in (row for row in leaders if row is not best):
        closest += f" Among those {'with' if other.entities == 'native' else 'without'} ids, {other.generator} leads."
    if len(candidates) < len(board):
        closest += f" Left out for copying real rows: {', '.join(row.generator for row in board if copies(row))}."
    result = first_result(summary, best)
    stand_in = _stand_in(best, result.scopes["all"].rules)
    if vote := _split_vote(best):
        stand_in = Answer(stand_in.brief, f"{stand_in.reason} The seeds disagree: it is {vote}.")
    return Answers(best.generator, closest, stand_in, _flaw(best, result))


def _stand_in(row: Standing, rules: dict[str, RuleScore]) -> Answer:
    if row.entities == "assigned":
        own = {
            "within_noise": " Its rows are as good as real rows without ids, and no better.",
            "degraded": " It also differs, beyond noise, from real rows without ids.",
            "undetermined": "",
        }[row.verdict]
        return Answer("No", f"Its rows have no ids, so the histories that rules read had to be imposed.{own}")
    if row.verdict == "undetermined":
        return Answer("The data cannot tell", "There are too few entities, or too few of them trigger these rules.")
    if row.verdict == "degraded":
        size = f"{ratio(row.dr)} times that" if row.dr is not None else "larger than any"
        return Answer("No", f"Its gap is {size} between two halves of the real data: more than noise explains.")
    names = {verdict: [name for name in rules if rules[name].verdict == verdict] for verdict in VERDICTS}
    reason = "Its mean gap is no larger than another sample of real entities could show."
    if names["degraded"]:
        reason += f" It differs beyond noise in {some(names['degraded'])}."
    if names["undetermined"]:
        reason += f" The data cannot tell for {some(names['undetermined'])}."
    if copies(row):
        reason += " But it copies real rows, so it is as sensitive as the real data."
    if (passed := len(names["within_noise"])) == len(rules):
        return Answer(f"Yes, for these {passed} rules" if passed > 1 else "Yes, for this rule", reason)
    return Answer(f"For {passed} of the {len(rules)} rules" if passed else "The data cannot tell", reason)


def _flaw(row: Standing, result: Scorecard) -> Answer:
    if copies(row):
        return Answer("It copies real rows", "More of its rows stand in the real table than chance explains.")
    if result.diagnosis:
        worst = result.diagnosis[0]
        control = "" if worst.control is None else f" Real rows without ids give {percent(worst.control)}."
        return Answer(
            worst.causes[0].title,
            f"{worst.rule} triggers for {percent(worst.synthetic)} of its entities, against "
            f"{percent(worst.real)} of real ones.{control}",
        )
    if degraded := {name: own for name, own in row.layers.items() if own.verdict == "degraded"}:
        name = max(degraded, key=lambda name: degraded[name].dr_adjusted or 0)
        which = ", ".join(result.layers[name].degraded[:3]) or "the layer as a whole"
        return Answer(TITLES[name], f"It differs from the real data beyond noise in {which}.")
    if row.verdict == "undetermined":
        return Answer("None could be shown", "There is too little data to tell a flaw from noise.")
    return Answer("None was found", "No layer differs from the real data beyond noise.")
