"""Tables for the terminal; plain text when piped."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ..metrics.layers import TITLES
from ..metrics.noise import NO_RATIO
from ..results.diagnosis import RuleDiagnosis
from ..results.summary import Summary
from . import tables, wording


def _console() -> Console:
    options: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
    return console if (console := Console(**options)).is_terminal else Console(width=400, **options)


def say(text: str = "", style: str | None = None) -> None:
    _console().print("\n".join(map(wording.printable, text.split("\n"))), style=style, soft_wrap=True)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], *, numbers: Iterable[int]) -> None:
    console, right = _console(), set(numbers)
    shown = Table(
        box=box.SIMPLE_HEAD if console.is_terminal else None,
        pad_edge=False,
        show_edge=False,
        collapse_padding=console.is_terminal,
    )
    for position, head in enumerate(heads):
        shown.add_column(wording.printable(head), justify="right" if position in right else "left", overflow="fold")
    for row in rows:
        shown.add_row(*map(wording.printable, row))
    console.print(shown)


def show_summary(summary: Summary) -> None:
    if summary.title:
        say(summary.title + "\n", "bold")
    for row in summary.leaderboard:
        say(f"{row.generator}: {row.decision.text}", "bold")
        for reason in row.decision.reasons[:1]:
            say(f"  {reason.text}")
    say()
    for kind, rows in tables.by_kind(summary).items():
        say(wording.KINDS[kind], "bold")
        table(
            tables.LEADERBOARD_HEADS[:-1], (tables.leaderboard_cells(row)[:-1] for row in rows), numbers=(0, 2, 3, 4, 5)
        )
        for row in rows:
            if remarks := wording.remarks(row):
                say(f"  {row.generator}: {remarks}")
        say()
    if summary.leaderboard:
        say("B_VR: the mean gap in trigger rates. DR: that gap over real-versus-real noise.", "dim")
    if "assigned" in tables.by_kind(summary):
        say("Assigned entities are imposed. Control DR is what having no ids costs; adjusted DR is the rest.", "dim")
    show_skipped(summary.skipped_rules)
    warnings = Counter(f"{r.generator}: {warning}" for r in summary.results for warning in r.warnings)
    lines = [*summary.warnings, *(line for line in warnings if NO_RATIO not in line)]
    for line in lines[:8] + [f"{len(lines) - 8} more are in the summary and the report."] * (len(lines) > 8):
        say(f"Warning: {line}", "yellow")
    for line in tables.problems(summary):
        say(line, "red")


def show_details(summary: Summary) -> None:
    """One result's rules and layers."""
    [result] = summary.results
    rules = result.scopes["all"].rules
    sides = ["real", *["control"] * (result.entities == "assigned"), "synthetic"]
    rows = (
        [
            name,
            *(wording.percent(getattr(own, side)) for side in sides),
            wording.ratio(own.dr_adjusted),
            wording.VERDICTS[own.verdict],
        ]
        for name, own in rules.items()
    )
    table(["Rule", *map(str.capitalize, sides), "Adjusted DR", "Verdict"], rows, numbers=range(1, len(sides) + 2))
    say()
    rows = (
        [TITLES[name], wording.ratio(own.dr_adjusted), own.reason or wording.VERDICTS[own.verdict]]
        for name, own in result.layers.items()
    )
    table(["Layer", "Adjusted ratio", "Verdict"], rows, numbers=[1])
    say()


def show_skipped(skipped: dict[str, str]) -> None:
    for name, reason in skipped.items():
        say(f"Skipped {name}: {reason}", "dim")


def show_diagnosis(title: str, diagnosis: RuleDiagnosis) -> None:
    say(title, "bold")
    sides = [side for side in ("real", "control", "synthetic") if getattr(diagnosis, side) is not None]
    say("Entities that trigger: " + ", ".join(f"{side} {wording.percent(getattr(diagnosis, side))}" for side in sides))
    adjusted = f", and {wording.gap(diagnosis.adjusted_gap)} to the control" if "control" in sides else ""
    say(f"Gap {wording.gap(diagnosis.gap)}{adjusted}; verdict: {wording.VERDICTS[diagnosis.verdict]}\n")
    for cause in diagnosis.causes:
        say(cause.title, "bold")
        say(f"  Evidence: {cause.evidence}\n  Remedy: {cause.remedy}\n")
    if not diagnosis.causes:
        say(wording.no_diagnosis([diagnosis.verdict]) + "\n")
    table(*tables.entity_profiles(diagnosis), numbers=range(1, 6))
