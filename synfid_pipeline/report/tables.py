"""The leaderboard and the per-rule table, as CSV and Markdown."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ..results.diagnosis import RuleDiagnosis
from ..results.summary import Standing, Summary
from . import wording

LEADERBOARD_HEADS = ["Rank", "Generator", "B_VR", "DR", "Control DR", "Adjusted DR", "Verdict", "Remarks"]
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


def leaderboard_cells(row: Standing) -> list[str]:
    spread = "" if row.spread is None else f" ± {wording.ratio(row.spread)}"
    return [
        str(row.rank),
        row.generator,
        wording.gap(row.b_vr),
        wording.ratio(row.dr),
        wording.ratio(row.dr_control),
        wording.ratio(row.dr_adjusted) + spread,
        wording.VERDICTS[row.verdict],
        wording.remarks(row),
    ]


def by_kind(summary: Summary) -> dict[str, list[Standing]]:
    groups = {kind: [row for row in summary.leaderboard if row.entities == kind] for kind in wording.KINDS}
    return {kind: rows for kind, rows in groups.items() if rows}


def problems(summary: Summary) -> list[str]:
    """Failed partitions, failed gates, and partitions not yet run."""
    lines = [f"Failed: {own.generator}, seed {own.seed}: {own.error}" for own in summary.failed]
    lines += [f"Gate failed: {r.generator}, seed {r.seed}: {g}" for r in summary.results for g in r.failed_gates]
    if pending := [f"{own.generator} (seed {own.seed})" for own in summary.pending]:
        lines.append(f"Not yet run on today's inputs: {', '.join(pending[:12])}{', ...' * (len(pending) > 12)}")
    return lines


def as_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the leading quote that marks it as text."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    csv.writer(text := io.StringIO()).writerows([as_cell(value) for value in row] for row in rows)
    return text.getvalue()


def escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$@#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", wording.printable(text))


def _markdown(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(map(escaped, row))} |\n" for row in (heads, ["---"] * len(heads), *rows))


def leaderboard_markdown(summary: Summary) -> str:
    blocks = [f"## {escaped(summary.title)}\n"] * bool(summary.title)
    for kind, rows in by_kind(summary).items():
        blocks += [f"### {wording.KINDS[kind]}\n", _markdown(LEADERBOARD_HEADS, map(leaderboard_cells, rows))]
        blocks += [f"{wording.CAVEAT}\n"] * (kind == "assigned")
    return "\n".join(blocks + [f"- {escaped(line)}\n" for line in problems(summary)])


def files(summary: Summary) -> dict[str, str]:
    board: list[list[Any]] = [[*_BOARD_FIELDS, "seeds", "remarks"]]
    board += [[*(getattr(r, f) for f in _BOARD_FIELDS), len(r.seeds), wording.remarks(r)] for r in summary.leaderboard]
    board += [
        [
            *({"generator": own.generator, "verdict": "failed"}.get(f) for f in _BOARD_FIELDS),
            None,
            f"seed {own.seed}: {own.error}",
        ]
        for own in summary.failed
    ]
    rules = [
        [result.generator, result.seed, scope, name, *(getattr(rule, field) for field in _RULE_FIELDS)]
        for result in summary.results
        for scope, scores in result.scopes.items()
        for name, rule in scores.rules.items()
    ]
    formats: list[Any] = (
        [str] * 4 + [wording.percent] * 3 + [wording.gap] + [wording.ratio] * 2 + [wording.VERDICTS.get]
    )
    heads = ["generator", "seed", "scope", "rule", *_RULE_FIELDS]
    readable = ([show(value) for show, value in zip(formats, row, strict=True)] for row in rules)
    return {
        "leaderboard.csv": _csv(board),
        "leaderboard.md": leaderboard_markdown(summary),
        "rules.csv": _csv([heads, *rules]),
        "rules.md": _markdown(heads, readable),
    }


def entity_profiles(diagnosis: RuleDiagnosis) -> tuple[list[str], list[list[str]]]:
    """Heads and rows that set the triggering entities beside the others."""
    groups = {f"{side}, {group}": own for side, both in diagnosis.entities.items() for group, own in both.items()}
    keys = [key for key in next(iter(groups.values())) if key != "share"]
    rows = [
        [name, wording.percent(own["share"]), *(wording.figure(own[key]) for key in keys)]
        for name, own in groups.items()
    ]
    return ["Median entity", "Share", *(key.replace("_", " ").capitalize() for key in keys)], rows
