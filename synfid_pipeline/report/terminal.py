"""Results for the terminal; plain text when piped."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from ..evaluation.decision.choice import Use, by_merit
from ..evaluation.metrics.noise import NO_RATIO
from ..results.changes import Changes
from ..results.decision import Decision
from ..results.diagnosis import RuleDiagnosis
from ..results.summary import Standing, Summary
from ..tables.events import ALL
from . import answer, tables, wording

_COLUMNS, _LINES = 80, 21
"""A small terminal, less the lines that the command adds."""
_MOST_ROWS = 8
_STYLES = {"fit": "green", "unfit": "red", "undetermined": "yellow"}


def _console() -> Console:
    """A console that prints text as it is. When piped it is very wide, so that no line is wrapped."""
    options: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
    console = Console(**options)
    return console if console.is_terminal else Console(width=400, **options)


def say(text: str = "", style: str | None = None) -> None:
    _console().print("\n".join(map(wording.blanked, text.split("\n"))), style=style, soft_wrap=True)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], *, numbers: Iterable[int]) -> None:
    """`numbers` are the positions of the columns to align to the right."""
    console, right = _console(), set(numbers)
    shown = Table(
        box=box.SIMPLE_HEAD if console.is_terminal else None,
        pad_edge=False,
        show_edge=False,
        collapse_padding=console.is_terminal,
    )
    for position, head in enumerate(heads):
        shown.add_column(wording.blanked(head), justify="right" if position in right else "left", overflow="fold")
    for row in rows:
        shown.add_row(*map(wording.blanked, row))
    console.print(shown)


class _Line(NamedTuple):
    text: str
    style: str | None = None


def _height(lines: Iterable[_Line]) -> int:
    return sum(math.ceil(len(line.text) / _COLUMNS) for line in lines)


def show_summary(summary: Summary, changes: Changes | None = None) -> None:
    """The report's first screen. Where that is more than a terminal's, reasons and then warnings give way."""
    advice, rows = answer.answer(summary), by_merit(summary)
    shown, rest = rows[:_MOST_ROWS], rows[_MOST_ROWS:]
    opening = _opening(summary, advice)
    closing = list(_closing(summary, changes, advice.chosen))
    if advice.offer:
        closing.insert(0, _Line(advice.offer))
    if rest:
        closing.insert(0, _Line(f"The report has {wording.counted(len(rest), 'more generator')}.", "dim"))
    room = _LINES - _height([*opening, *closing]) - len(shown) - 2  # A blank line, and the table's heads.

    for line in opening:
        say(*line)
    if shown:
        say()
        heads = ["Generator", "Decision", "Disclosure", "Fit", "Off", "Unchecked", "B_VR", "Adjusted DR"]
        table(heads, (_cells(row, advice.use) for row in shown), numbers=range(3, 8))
    for line in _objections_and_warnings(summary, advice, shown, room) + closing:
        say(*line)


def _opening(summary: Summary, advice: answer.Answer) -> list[_Line]:
    """The first lines: which table to use, for which rules, the first caution, and any word on the ranking."""
    headline = f"{summary.title}: {advice.headline}." if summary.title else f"{advice.headline}."
    lines = [_Line(headline, f"bold {_STYLES[advice.verdict]}")]
    if advice.chosen:
        lines.append(_Line(" ".join(advice.scope)))
        lines += _some([f"Caution: {caution.text}" for caution in advice.cautions], 1)
    if advice.ranking:
        lines.append(_Line(advice.ranking))
    return lines


def _objections_and_warnings(summary: Summary, advice: answer.Answer, rows: list[Standing], room: int) -> list[_Line]:
    """The fullest version that takes at most `room` lines, or else the shortest."""
    of_tables = [f"{result.generator}: {text}" for result in summary.results for text in result.warnings]
    warnings = [f"Warning: {text}" for text in (*summary.warnings, *dict.fromkeys(of_tables)) if NO_RATIO not in text]
    fewest_warnings = min(len(summary.warnings), 2)  # A real table that may be misread spoils every figure.
    explained = advice.chosen if advice.verdict == "undetermined" else None  # The opening has said why.
    faulty = [answer.objection(summary, row) for row in rows if row.decision.verdict != "fit" and row is not explained]

    def version(objections: list[answer.Objection], reason_count: int, warning_count: int) -> list[_Line]:
        lines = [_Line(f"{row.generator}: {cause}. {reason}") for row, cause, reason in objections[:reason_count]]
        lines += [_Line(f"{row.generator}: {cause}.") for row, cause, _ in objections[reason_count:]]
        return lines + _some(warnings, warning_count)

    # From the fullest: first the warnings dwindle, then the generators that get a reason, and last that reason.
    versions = [version(faulty, len(rows), count) for count in range(4, fewest_warnings, -1)]
    versions += [version(faulty, count, fewest_warnings) for count in range(len(rows), 0, -1)]
    versions.append(version(list(map(_with_only_the_worst_gap, faulty)), 1, fewest_warnings))
    return next((lines for lines in versions if _height(lines) <= room), versions[-1])


def _with_only_the_worst_gap(objection: answer.Objection) -> answer.Objection:
    """An objection to a rule, without the figures that its cause explains. Any other stays as it is."""
    decision = objection.row.decision
    if decision.copies or not decision.named("off"):
        return objection
    rule = decision.worst_first[0]
    return objection._replace(reason=f"{rule} has {decision.gaps[rule].brief}.")


def _closing(summary: Summary, changes: Changes | None, chosen: Standing | None) -> Iterator[_Line]:
    """The last lines: what the figures mean, what qualifies them, what failed, and what changed."""
    if summary.leaderboard:
        yield _Line("B_VR: the mean gap in entities flagged. Adjusted DR: a gap over its noise.", "dim")
    assignments = {row.assignment for row in summary.leaderboard if row.assignment}
    if assignments:
        how = ", by a linker fitted on real data" if "learned" in assignments else ""
        yield _Line(f"Tables without ids had entities imposed{how}.", "dim")
    calibrated = [row.generator for row in summary.leaderboard if row.decision.calibrated_on and row is not chosen]
    if calibrated:
        yield _Line(f"Calibrated on the rules: {wording.some(calibrated)}.", "dim")
    if summary.skipped_rules:
        yield _Line(f"Skipped for lack of a column: {wording.some(list(summary.skipped_rules), 2)}.", "dim")
    yield from (_Line(text, "red") for text in tables.problems(summary))
    if changes:
        moved = [f"{change.generator} from {change.before} to {change.after}" for change in changes.decisions]
        what = f"{wording.some(moved, 2)}. See `synfid compare`" if moved else "no decision changed"
        yield _Line(f"Since the last run: {what}.", "red" if changes.worse or changes.unfinished else "dim")


def _cells(row: Standing, use: Use | None) -> list[str]:
    """A generator's row. That of the recommended one counts the rules of the table to take, as the answer does."""
    decision, verdict = row.decision, row.decision.verdict
    if use and use.row is row:
        decision, verdict = use.table.decision, use.verdict
    counts = (f"{len(decision.named(status)):,}" for status in answer.STATUSES)
    scores = wording.gap(row.b_vr), wording.ratio(row.dr_adjusted)
    return [row.generator, verdict, decision.disclosure.verdict, *counts, *scores]


def _some(remarks: Sequence[str], most: int) -> list[_Line]:
    """The first `most`, and a count of the rest. Each remark starts with its kind and a colon."""
    lines = [_Line(text, "yellow") for text in remarks[:most]]
    rest = remarks[most:]
    if rest:
        kind = rest[0].partition(":")[0].lower()
        count = wording.counted(len(rest), f"more {kind}" if most else kind)
        lines.append(_Line(f"The report has {count}.", "yellow"))
    return lines


def show_details(summary: Summary) -> None:
    """One generator's rules, the worst first."""
    [row] = summary.leaderboard
    statuses, measures = row.decision.rules, row.measures[ALL]
    names = row.decision.worst_first

    def cells(name: str) -> list[str]:
        alerts = measures[name]["alerts_per_1000_rows"]
        figures = wording.figure(alerts.synthetic), wording.figure(alerts.real)
        return [name, *figures, f"{statuses[name]}: {row.decision.gaps[name].text}"]

    say()
    table(["Rule", "Alerts/1,000 rows", "(real)", "Status"], map(cells, names[:_MOST_ROWS]), numbers=range(1, 3))
    if len(names) > _MOST_ROWS:
        say(f"The report has {wording.counted(len(names) - _MOST_ROWS, 'more rule')}.", "dim")


def show_skipped(skipped: dict[str, str]) -> None:
    for name, reason in skipped.items():
        say(f"Skipped {name}: {reason}", "dim")


def show_diagnosis(title: str, diagnosis: RuleDiagnosis, decision: Decision | None) -> None:
    """A rule's status and worst gap, if the table has its `decision` yet, and then the causes."""
    say(title, "bold")
    if decision:
        say(f"It is {decision.rules[diagnosis.rule]}: {decision.gaps[diagnosis.rule].text}.")
    say(f"{diagnosis.finding.text} That is off." if diagnosis.finding.off else diagnosis.finding.text)
    say(f"Gap in entities flagged: {wording.gap(diagnosis.gap)}; verdict: {wording.VERDICTS[diagnosis.verdict]}\n")
    for cause in diagnosis.causes:
        say(cause.title, "bold")
        say(f"  Evidence: {cause.evidence}\n  Remedy: {cause.remedy}\n")
    if not diagnosis.causes:
        say(wording.no_diagnosis(diagnosis.verdict) + "\n")
    table(*tables.entity_profiles(diagnosis), numbers=range(1, 6))
