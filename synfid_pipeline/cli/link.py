"""`synfid link`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..api.arguments import reading
from ..api.linking import link
from ..config.method import Method
from ..documents import validate
from ..errors import InputError
from ..handover.plain import noted_as_linked
from ..report import terminal
from ..store.entries import write_atomically
from ..study.overwriting import refuse_overwriting
from ..tables.formats import FORMATS
from ..tables.with_ids import with_ids
from . import options
from .console import note, progress_bars


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of `synfid link`."""
    parser.add_argument("real", metavar="REAL", help="the table with ids to learn from")
    parser.add_argument("synthetic", metavar="SYNTHETIC", help="the rows to link")
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help="a .parquet or .csv file")
    parser.add_argument("--seed", type=int, default=42, help="default: 42")
    options.add_settings(parser)
    options.add_reading(parser, "the real file")
    options.add_reading(parser, "the synthetic file", "synthetic-")


def run(arguments: Namespace) -> int:
    """Give entities to rows without ids, by a linker that is fitted on the real table."""
    output: Path = arguments.output
    form = output.suffix.lower().removeprefix(".")
    if form not in FORMATS:
        raise InputError(f"--output: {output.name} must end in .parquet or .csv")
    refuse_overwriting([output], [arguments.real, arguments.synthetic])
    settings = reading(*options.settings(arguments).values()) | {"seeds": [arguments.seed]}
    method = validate(Method, settings, "synfid link")
    real = options.table(arguments, arguments.real)
    synthetic = options.table(arguments, arguments.synthetic, "synthetic_")
    with progress_bars() as progress:
        source, events = link(real, synthetic, method, progress)
    table = noted_as_linked(with_ids(source, events, typed=form == "parquet"))
    write_atomically(output, FORMATS[form](table))
    terminal.say(f"Wrote {len(table):,} rows in {events.entities:,} entities to {output}")
    note(
        "This says nothing of whether the table is fit for your rules, or holds real people. Before you share it, "
        "get a verdict from `synfid evaluate`, with the real table and this file."
    )
    return 0
