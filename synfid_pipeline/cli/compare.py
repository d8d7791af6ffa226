"""`synfid compare`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pydantic import JsonValue

from ..config.project import Project
from ..errors import InputError
from ..report import terminal, wording
from ..results.changes import Changes, Move
from ..results.summary import FORMAT
from ..study.changes import changes
from ..study.history import History
from ..study.store import read_json
from . import options
from .console import note, print_json

_MOST_MOVES = 15


def configure(parser: ArgumentParser) -> None:
    about = "two summaries, the older first; default: the project's last two"
    parser.add_argument("files", nargs="*", type=Path, metavar="OLD.json NEW.json", help=about)
    options.add_config(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    """Say what changed between two summaries. Exits 1 if a decision got worse."""
    (old_file, old), (new_file, new) = _named(arguments.files) if arguments.files else _last_two(arguments.config)
    found = changes(old, new, (str(old_file), str(new_file)))
    if arguments.json:
        print_json({"format": FORMAT} | found.to_json())
    else:
        _show(found)
    return int(found.worse)


def _named(files: list[Path]) -> list[tuple[Path, JsonValue]]:
    if len(files) != 2:
        raise InputError("name two summaries, the older first, or none for the project's last two")
    found = [(file, read_json(file)) for file in files]
    for file, summary in found:
        if summary is None:
            raise InputError(f"{file} {'is not readable JSON' if file.exists() else 'does not exist'}")
    return found


def _last_two(config: Path) -> list[tuple[Path, JsonValue]]:
    if not (last := (history := History.of(Project.load(config))).newest_first(2)):
        raise InputError("the project has no summary yet. Make one with `synfid run`.")
    if len(last) == 1:
        note("The project has one summary so far, and keeps the next when a run changes it.")
    return [(last[-1][0], history.before(last[0][1]) or last[0][1]), last[0]]


def _show(found: Changes) -> None:
    if found.inputs is None:
        inputs = ["unknown, as a summary has no provenance"]
    else:
        named = ("rule", "setting", "generator")
        inputs = [f"{f'{own.kind} ' * (own.kind in named)}{own.name}: {own.change}" for own in found.inputs]
    _section("Inputs", inputs)
    _section(
        "Decisions",
        [f"{d.generator}: {d.old or 'none'} -> {d.new or 'none'}{' (worse)' * d.worse}" for d in found.decisions],
    )
    _section("Rules", [f"{r.generator}, {r.rule}: {r.old or 'none'} -> {r.new or 'none'}" for r in found.rules])
    beyond = [move for move in found.moves if move.beyond_noise]
    terminal.say(
        f"Figures: {len(beyond):,} moved beyond noise, and {len(found.moves) - len(beyond):,} within it", "bold"
    )
    if beyond:
        heads = ["Generator", "Seed", "Scope", "Rule", "Measure", "Synthetic", "Real", "Noise"]
        terminal.table(heads, map(_cells, beyond[:_MOST_MOVES]), numbers=(1, 5, 6, 7))
    if len(beyond) > _MOST_MOVES:
        terminal.say(f"These are the {_MOST_MOVES} largest; --json gives all.", "dim")
    terminal.say(*("\nA decision got worse.", "red") if found.worse else ("\nNo decision got worse.", None))


def _section(title: str, lines: list[str]) -> None:
    terminal.say(title if lines else f"{title}: no change", "bold")
    for line in lines:
        terminal.say(f"  {wording.printable(line)}")


def _cells(move: Move) -> list[str]:
    def step(old: float | None, new: float | None) -> str:
        return wording.figure(old) + f" -> {wording.figure(new)}" * (old != new)

    figures = step(move.old, move.new), step(move.old_real, move.new_real), wording.figure(move.band)
    return [move.generator, str(move.seed), move.scope, move.rule or "all rules", move.measure, *figures]
