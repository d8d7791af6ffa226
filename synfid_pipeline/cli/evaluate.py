"""`synfid evaluate`."""

import logging
import re
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from ..api.evaluating import TABLE_KEYS, WARNINGS_LOGGER, evaluate
from ..config.fields import Mode
from ..config.method import LAYER_NAMES
from ..config.sources import is_url
from ..engine.language.rule_files import watched_files
from ..errors import InputError
from ..report import terminal
from ..results.summary import Summary
from ..study.overwriting import refuse_overwriting
from . import options
from .console import note, print_json, working


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("real", metavar="REAL")
    parser.add_argument("synthetic", nargs="+", metavar="SYNTHETIC", help="several are named after their files")
    parser.add_argument(
        "--rules", action="extend", nargs="+", metavar="R", help="packs, files or folders; default: standard"
    )
    parser.add_argument("--seed", type=int, default=42, help="of the assignment; default: 42")
    parser.add_argument("--assignment", choices=get_args(Mode), default="consecutive")
    parser.add_argument(
        "--layers", nargs="*", choices=LAYER_NAMES, default=LAYER_NAMES, help="beside the rules; default: all"
    )
    parser.add_argument("--tolerance", type=float, default=0.2, help="in a rule's measures; default: 0.2")
    parser.add_argument("--segments", action="extend", nargs="+", default=[], metavar="COLUMN", help="more scopes")
    parser.add_argument(
        "--probes",
        action=BooleanOptionalAction,
        default=True,
        help="also try about 200 ordinary rules, and the detector; default: yes",
    )
    options.add_invariants(parser)
    parser.add_argument("--holdout", metavar="TABLE", help="real entities that no generator saw; read as REAL is")
    parser.add_argument(
        "--gates",
        "--gate",
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="exit 1 unless it holds: decision=fit, rules=A,B, probes=0.8, dr_adjusted=3 or classes.1.dr_adjusted=3",
    )
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write the HTML report")
    options.add_json(parser)
    options.add_shards(parser)
    options.add_settings(parser)
    options.add_reading(parser, "the real file")
    options.add_reading(parser, "the synthetic file", "synthetic-")
    options.add_reading(parser, "the holdout, where it differs from the real file", "holdout-")


def run(arguments: Namespace) -> int:
    """Compare synthetic tables with the real one, with no project and no Dagster."""
    rules = arguments.rules or ["standard"]
    if arguments.report:
        tables = [path for path in (arguments.real, *arguments.synthetic, arguments.holdout) if path]
        refuse_overwriting([arguments.report], [*tables, *watched_files(rules, Path())])
    with working("Reading the tables"), _warnings_left_to_the_summary():
        result = evaluate(
            options.table(arguments, arguments.real),
            {name: options.table(arguments, path, "synthetic_") for name, path in _named(arguments.synthetic)},
            rules=rules,
            seed=arguments.seed,
            assignment=arguments.assignment,
            layers=arguments.layers,
            tolerance=arguments.tolerance,
            segments=arguments.segments,
            probes=arguments.probes,
            invariants=arguments.invariants,
            not_invariants=arguments.not_invariants,
            holdout=arguments.holdout and _holdout(arguments),
            gates=_gates(arguments.gates),
            memory=arguments.memory,
            executor=arguments.executor,
            **options.settings(arguments),
        )
        if arguments.report:
            note(f"Report: {result.write_report(arguments.report)}")
    summary = Summary.model_validate(result.to_dict())
    if arguments.json:
        print_json(result.to_dict())
    else:
        terminal.show_summary(summary)
        if len(summary.results) == 1:
            terminal.show_details(summary)
    return int(any(result.failed_gates for result in summary.results))


@contextmanager
def _warnings_left_to_the_summary() -> Iterator[None]:
    """Silence the logged warnings within the block. The summary prints them, so they would appear twice."""
    log = logging.getLogger(WARNINGS_LOGGER)
    log.disabled = True
    try:
        yield
    finally:
        log.disabled = False


def _holdout(arguments: Namespace) -> dict[str, Any]:
    """The holdout's settings: the real table's read options, overridden by any `--holdout-` flags.

    The real table's `table` or `query` is left out, as it would make the holdout the real table.
    """
    shared = {
        key: value
        for key, value in options.table(arguments, arguments.holdout).items()
        if key not in ("table", "query")
    }
    return shared | options.table(arguments, arguments.holdout, "holdout_")


def _named(paths: list[str]) -> list[tuple[str, str]]:
    """Each synthetic table's name and path. One is called "synthetic", and several are named after their files."""
    if len(paths) == 1:
        return [("synthetic", paths[0])]
    stems = ["database" if is_url(path) else Path(path).name.partition(".")[0] for path in paths]  # A URL has secrets.
    names = [re.sub(r"\W", "_", stem)[:70] for stem in stems]  # Short enough for a generator's name, with a number.
    # They are numbered if two are alike, if one is empty, or if one would be taken for a setting, such as `path`.
    if len(set(names)) < len(names) or not all(names) or TABLE_KEYS & set(names):
        names = [f"{position}_{name}" for position, name in enumerate(names, 1)]
    return list(zip(names, paths, strict=True))


def _gates(given: list[str]) -> dict[str, Any]:
    """Arguments of `--gates`, such as `decision=fit`, as the dict that the config has under `gates`."""
    gates: dict[str, Any] = {}
    for text in given:
        key, _, value = text.rpartition("=")
        if not key or not value:
            raise InputError(f"--gates: {text!r} is not of the form KEY=VALUE, such as decision=fit")
        if key == "rules":
            gates.setdefault(key, []).extend(value.split(","))
        elif key.partition(".")[0] == "classes":
            name, _, limit = key.removeprefix("classes.").rpartition(".")
            gates.setdefault("classes", {}).setdefault(name, {})[limit] = value
        else:
            gates[key] = value
    return gates
