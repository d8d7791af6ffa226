"""`synfid compare`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..config.project import Project
from ..errors import InputError
from ..report import terminal, wording
from ..results.changes import Changes, DecisionChange, InputChange, Move, RuleChange
from ..results.summary import FORMAT
from ..store.entries import read_json
from ..study.records.changes import changes, read_summary
from ..study.records.history import History, last_changes
from . import options
from .console import note, print_json

_MOST_MOVES = 15


def configure(parser: ArgumentParser) -> None:
    about = "two summaries, the older first; default: the project's last two evaluations"
    parser.add_argument("files", nargs="*", type=Path, metavar="OLD.json NEW.json", help=about)
    options.add_config(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    """Say what changed between two summaries. Exits 1 if a decision got worse, and 2 if one is now missing."""
    changed = _between_files(arguments.files) if arguments.files else _in_project(arguments.config)
    if arguments.json:
        print_json({"format": FORMAT} | changed.to_json())
    else:
        _show(changed)
    if changed.worse:
        return 1
    return 2 if changed.unfinished else 0


def _between_files(files: list[Path]) -> Changes:
    """What changed from the first of two summary files to the second."""
    if len(files) != 2:
        raise InputError("name two summaries, the older first, or none for the project's last two evaluations")
    summaries = []
    for file in files:
        content = read_json(file)
        if content is None:
            raise InputError(f"{file} {'is not readable JSON' if file.exists() else 'does not exist'}")
        summaries.append(read_summary(content, str(file)))
    return changes(*summaries)


def _in_project(config: Path) -> Changes:
    """What the last evaluation of this config's project changed."""
    entries = History.of(Project.load(config)).entries()
    if not entries:
        raise InputError("the project has no summary yet. Make one with `synfid run`.")
    changed = last_changes(entries)
    if changed:
        return changed
    note("The project has one evaluation so far, and keeps the next when a run changes it.")
    only = entries[-1].summary
    return changes(only, only)


def _show(changed: Changes) -> None:
    """Print the changes: inputs, decisions, rules, and then the figures that moved most."""
    if changed.inputs is None:
        _section("Inputs", ["unknown, as a summary has no provenance"])
    else:
        _section("Inputs", [_input_line(change) for change in changed.inputs])
    _section("Decisions", [_decision_line(change) for change in changed.decisions])
    _section("Rules", [_rule_line(change) for change in changed.rules])
    beyond = [move for move in changed.moves if move.beyond_noise]
    terminal.say(
        f"Figures: {len(beyond):,} moved beyond noise, and {len(changed.moves) - len(beyond):,} within it", "bold"
    )
    if beyond:
        heads = ["Generator", "Seed", "Scope", "Rule", "Measure", "Synthetic", "Real", "Noise"]
        numeric = [heads.index(head) for head in ("Seed", "Synthetic", "Real", "Noise")]
        terminal.table(heads, map(_cells, beyond[:_MOST_MOVES]), numbers=numeric)
    if len(beyond) > _MOST_MOVES:
        terminal.say(f"These are the {_MOST_MOVES} largest; --json gives all.", "dim")
    if changed.worse or changed.unfinished:
        terminal.say(f"\n{changed.headline}", "red")
    else:
        terminal.say("\nNo decision got worse.")


def _input_line(change: InputChange) -> str:
    name = f"{change.kind} {change.name}" if change.kind in ("rule", "setting", "generator") else change.name
    return f"{name}: {change.change}"


def _decision_line(change: DecisionChange) -> str:
    line = f"{change.generator}: {change.before} -> {change.after}"
    return f"{line} (worse)" if change.worse else line


def _rule_line(change: RuleChange) -> str:
    return f"{change.generator}, {change.rule}: {change.old or 'none'} -> {change.new or 'none'}"


def _section(title: str, lines: list[str]) -> None:
    terminal.say(title if lines else f"{title}: no change", "bold")
    for line in lines:
        terminal.say(f"  {wording.blanked(line)}")


def _cells(move: Move) -> list[str]:
    """A moved figure's row in the printed table."""

    def step(old: float | None, new: float | None) -> str:
        return wording.figure(old) if old == new else f"{wording.figure(old)} -> {wording.figure(new)}"

    figures = step(move.old, move.new), step(move.old_real, move.new_real), wording.figure(move.band)
    return [move.generator, str(move.seed), move.scope, move.rule or "all rules", move.measure, *figures]
