"""The leaderboard and the per-rule table, as CSV and Markdown, and the summary as JSON."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from ..evaluation.decision.choice import by_merit
from ..results.decision import Decision
from ..results.diagnosis import RuleDiagnosis
from ..results.summary import Standing, Summary
from . import answer, wording

_BOARD_FIELDS = (
    "entities",
    "rank",
    "generator",
    "b_vr",
    "dr",
    "dr_control",
    "adjusted_gap",
    "dr_adjusted",
    "spread",
    "verdict",
)
_RULE_FIELDS = ("real", "control", "synthetic", "gap", "dr", "dr_adjusted", "verdict")
_MEASURE_FIELDS = ("real", "synthetic", "band", "off", "gap", "solid", "within_tolerance", "cut")
_MOST_PENDING = 12


def leaderboard_cells(row: Standing) -> dict[str, str]:
    """A generator's cells, by their column's head. Generators whose entities are of one kind have the same heads."""
    spread = "" if row.spread is None else f" ± {wording.ratio(row.spread)}"
    off = row.decision.named("off") if row.verdict == "within_noise" else []
    misleading = f"unfit all the same, with {wording.counted(len(off), 'rule')} off" if off else ""
    if row.verdict == "degraded" and row.decision.verdict == "fit":
        misleading = "fit all the same: its gaps are beyond noise, but no rule is off"
    cells = {
        "Rank": str(row.rank),
        "Generator": row.generator,
        "B_VR": wording.gap(row.b_vr),
        "DR": wording.ratio(row.dr),
    }
    if row.assignment == "learned":
        cells["Consecutive DR"] = wording.ratio(row.dr_consecutive)
    if row.assignment:
        cells["Control DR"] = wording.ratio(row.dr_control)
    return cells | {
        "Adjusted DR": wording.ratio(row.dr_adjusted) + spread,
        "Verdict": wording.VERDICTS[row.verdict],
        "Remarks": "; ".join(filter(None, [misleading, wording.remarks(row)])),
    }


def by_kind(summary: Summary) -> dict[str, list[Standing]]:
    """The leaderboard's rows, grouped by where their entities came from, under each group's title."""
    groups = {title: [r for r in summary.leaderboard if r.assignment == kind] for kind, title in wording.KINDS.items()}
    return {title: rows for title, rows in groups.items() if rows}


def caveats(summary: Summary) -> list[str]:
    """What a reader must know of entities that are not the tables' own."""
    kinds = {row.assignment for row in summary.leaderboard}
    if "learned" in kinds:
        return [wording.LINKER, wording.CAVEAT]
    return [wording.CAVEAT] if any(kinds) else []


def problems(summary: Summary) -> list[str]:
    """Failed partitions, failed gates, and partitions not yet run."""
    lines = [f"Failed: {run.generator}, seed {run.seed}: {run.error}" for run in summary.failed]
    for result in summary.results:
        lines += [f"Gate failed: {result.generator}, seed {result.seed}: {gate}" for gate in result.failed_gates]
    pending = [f"{run.generator} (seed {run.seed})" for run in summary.pending]
    if len(pending) > _MOST_PENDING:
        pending[_MOST_PENDING:] = ["..."]
    if pending:
        lines.append(f"Not yet run on today's inputs: {', '.join(pending)}")
    return lines


def as_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the leading quote that marks it as text."""
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    """The rows as CSV text, with each cell made safe for a spreadsheet."""
    text = io.StringIO()
    for row in rows:
        csv.writer(text).writerow(as_cell(wording.blanked(cell) if isinstance(cell, str) else cell) for cell in row)
    return text.getvalue()


def escaped(text: str) -> str:
    """As plain text in Markdown. An underscore within a word means nothing there, and stays bare."""
    return re.sub(r"[\\`*\[\]<>|&~$@#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", wording.blanked(text))


def _markdown(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table, with its cells escaped."""
    return "".join(f"| {' | '.join(map(escaped, row))} |\n" for row in (heads, ["---"] * len(heads), *rows))


def _why(summary: Summary, row: Standing) -> str:
    """The main objection to a generator in words or, if there is none, its decision's own sentence."""
    _, cause, reason = answer.objection(summary, row)
    return f"{cause}. {reason}" if row.decision.reasons else row.decision.text


def leaderboard_markdown(summary: Summary) -> str:
    """The answer, each generator's decision, and the ranks."""
    advice = answer.answer(summary)
    blocks = [f"## {escaped(summary.title)}\n"] if summary.title else []
    opening = [*advice.scope, *(f"Caution: {caution.text}" for caution in advice.cautions[:1])]
    if advice.ranking:
        opening.append(advice.ranking)
    offer = [advice.offer] if advice.offer else []  # It has no text of the user's, and its backticks mark code.
    blocks.append(" ".join([f"**{escaped(advice.headline)}.**", *map(escaped, opening), *offer]) + "\n")
    if summary.leaderboard:
        decisions = (
            [
                row.generator,
                row.decision.verdict,
                row.decision.disclosure.verdict,
                answer.tally(row.decision),
                _why(summary, row),
            ]
            for row in by_merit(summary)
        )
        blocks.append(_markdown(["Generator", "Decision", "Disclosure", "Rules", "Why"], decisions))
    for title, rows in by_kind(summary).items():
        cells = [leaderboard_cells(row) for row in rows]
        blocks += [f"### {title}\n", _markdown(list(cells[0]), (list(by_head.values()) for by_head in cells))]
    if summary.leaderboard:
        blocks.append(f"{wording.TWO_QUESTIONS}\n")
    if any(len(row.seeds) > 1 for row in summary.leaderboard):
        blocks.append("Figures are means over the seeds, and ± is their standard deviation.\n")
    blocks += [f"{text}\n" for text in caveats(summary)]
    return "\n".join(blocks + [f"- {escaped(line)}\n" for line in problems(summary)])


def _leaderboard_csv(summary: Summary) -> str:
    """A row for each generator, then one for each failed run. New columns come last, for those who read by position."""
    heads = [*_BOARD_FIELDS, "seeds", "remarks", "decision", *(f"rules_{status}" for status in answer.STATUSES), "why"]
    heads += ["assignment", "dr_consecutive", "disclosure", "probes_within_tolerance", "calibrated_on"]

    def cells_of(row: Standing) -> dict[str, Any]:
        decision = row.decision
        rules_by_status = {f"rules_{status}": len(decision.named(status)) for status in answer.STATUSES}
        return {
            **dict(row),
            **rules_by_status,
            "seeds": len(row.seeds),
            "remarks": wording.remarks(row),
            "decision": decision.verdict,
            "why": _why(summary, row),
            "disclosure": decision.disclosure.verdict,
            "probes_within_tolerance": decision.probes and decision.probes.within_tolerance,
            "calibrated_on": " ".join(decision.calibrated_on),
        }

    rows = [cells_of(row) for row in summary.leaderboard]
    for run in summary.failed:
        rows.append({"generator": run.generator, "verdict": "failed", "remarks": f"seed {run.seed}: {run.error}"})
    return _csv([heads, *([row.get(head) for head in heads] for row in rows)])


_STATUS_HEADS = ("status_gap", "disclosure", "calibrated")


def _beside_status(decision: Decision, rule: str) -> list[Any]:
    """The cells under `_STATUS_HEADS`."""
    return [decision.gaps[rule].text, decision.disclosure.verdict, rule in decision.calibrated_on]


def _rules_table(summary: Summary) -> tuple[list[str], list[list[Any]]]:
    """Heads, and a row per table, scope and rule."""
    rows = [
        [
            result.generator,
            result.seed,
            scope,
            name,
            *attrgetter(*_RULE_FIELDS)(rule),
            result.decision.rules[name],
            *_beside_status(result.decision, name),
        ]
        for result in summary.results
        for scope, scores in result.scopes.items()
        for name, rule in scores.rules.items()
    ]
    return ["generator", "seed", "scope", "rule", *_RULE_FIELDS, "status", *_STATUS_HEADS], rows


def _measures_csv(summary: Summary) -> str:
    """A row for each generator, scope, rule and measure, with both tables' figures and the rule's status."""
    rows = [
        [
            row.generator,
            scope,
            rule,
            row.decision.rules[rule],
            name,
            *attrgetter(*_MEASURE_FIELDS)(measure),
            *_beside_status(row.decision, rule),
        ]
        for row in summary.leaderboard
        for scope, by_rule in row.measures.items()
        for rule, by_name in by_rule.items()
        for name, measure in by_name.items()
    ]
    return _csv([["generator", "scope", "rule", "status", "measure", *_MEASURE_FIELDS, *_STATUS_HEADS], *rows])


def summary_json(summary: Summary) -> str:
    """With a line for each key, and for each item of a list. Indenting all the way would add half to its size."""

    def text(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n" + ",\n".join(f"  {compact(item)}" for item in value) + "\n ]"
        return compact(value)

    compact = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
    return "{\n" + ",\n".join(f' "{key}": {text(value)}' for key, value in summary.to_json().items()) + "\n}\n"


def files(summary: Summary) -> dict[str, str]:
    """The text of each table in the output folder, by file name."""
    heads, rules = _rules_table(summary)
    formats: dict[str, Any] = {
        **dict.fromkeys(["real", "control", "synthetic"], wording.percent),
        **dict.fromkeys(["dr", "dr_adjusted"], wording.ratio),
        "gap": wording.gap,
        "verdict": wording.VERDICTS.get,
    }
    readable = ([formats.get(head, str)(cell) for head, cell in zip(heads, row, strict=True)] for row in rules)
    return {
        "leaderboard.csv": _leaderboard_csv(summary),
        "leaderboard.md": leaderboard_markdown(summary),
        "measures.csv": _measures_csv(summary),
        "rules.csv": _csv([heads, *rules]),
        "rules.md": _markdown(heads, readable),
    }


def entity_profiles(diagnosis: RuleDiagnosis) -> tuple[list[str], list[list[str]]]:
    """Heads and rows that set the triggering entities beside the others."""
    profiles = {
        f"{side}, {group}": profile for side, groups in diagnosis.entities.items() for group, profile in groups.items()
    }
    first_profile = next(iter(profiles.values()))
    traits = [key for key in first_profile if key != "share"]  # Such as `mean_amount`. All profiles have the same.
    heads = ["Median entity", "Share", *(trait.replace("_", " ").capitalize() for trait in traits)]
    rows = []
    for name, profile in profiles.items():
        medians = [wording.figure(profile[trait]) for trait in traits]
        rows.append([name, wording.percent(profile["share"]), *medians])
    return heads, rows
