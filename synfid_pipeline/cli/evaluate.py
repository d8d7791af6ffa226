"""`synfid evaluate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from ..api.evaluating import evaluate
from ..config.fields import Mode
from ..config.method import LAYER_NAMES
from ..errors import InputError
from ..report import terminal
from ..results.summary import Summary
from . import options
from .console import note, print_json, working


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("real", metavar="REAL")
    parser.add_argument("synthetic", metavar="SYNTHETIC")
    parser.add_argument(
        "--rules", action="extend", nargs="+", metavar="R", help="packs, files or folders; default: standard"
    )
    parser.add_argument("--seed", type=int, default=42, help="of the assignment; default: 42")
    parser.add_argument("--assignment", choices=get_args(Mode), default="consecutive")
    parser.add_argument(
        "--layers", nargs="*", choices=LAYER_NAMES, default=LAYER_NAMES, help="beside the rules; default: all"
    )
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write the HTML report")
    options.add_json(parser)
    options.add_settings(parser)
    options.add_reading(parser, "the real file")
    options.add_reading(parser, "the synthetic file", "synthetic-")


def run(arguments: Namespace) -> int:
    """Compare one synthetic table with the real one, with no project and no Dagster."""
    rules = arguments.rules or ["standard"]
    if arguments.report and arguments.report.resolve() in [
        Path(p).resolve() for p in (arguments.real, arguments.synthetic, *rules)
    ]:
        raise InputError(f"the report would overwrite the input {arguments.report}")
    with working("Reading the tables"):
        result = evaluate(
            options.table(arguments, arguments.real),
            options.table(arguments, arguments.synthetic, "synthetic_"),
            rules=rules,
            seed=arguments.seed,
            assignment=arguments.assignment,
            layers=arguments.layers,
            **options.settings(arguments),
        )
        if arguments.report:
            note(f"Report: {result.write_report(arguments.report)}")
    if arguments.json:
        print_json(result.to_dict())
    else:
        terminal.show_details(summary := Summary.model_validate(result.to_dict()))
        terminal.show_summary(summary)
    return 0
