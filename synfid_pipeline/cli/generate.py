"""`synfid generate`."""

import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from ..api.arguments import reading
from ..api.generating import generate_parts, generate_table
from ..config.method import Method
from ..config.sources import Histories
from ..documents import validate
from ..engine.language.rule_files import watched_files
from ..errors import InputError
from ..report import terminal
from ..store.entries import write_atomically
from ..study.overwriting import refuse_overwriting
from ..tables.events import Events
from ..tables.exporting import as_source, as_source_csv
from ..tables.formats import FORMATS
from . import options
from .console import note, progress_bars


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("real", metavar="REAL", help="the table to learn from")
    parser.add_argument(
        "--output", required=True, metavar="FILE", help="a .parquet or .csv file, or FOLDER/ for Parquet parts"
    )
    parser.add_argument("--seed", type=int, default=42, help="default: 42")
    parser.add_argument("--scale", type=float, default=1, help="entities, as a multiple of the real ones; default: 1")
    group = parser.add_argument_group("calibration", "Keeps the entities whose alerts together match the real ones.")
    group.add_argument("--calibrate", action=BooleanOptionalAction, default=True, help="default: on")
    group.add_argument("--rules", action="extend", nargs="+", metavar="RULES", help="packs or files; default: standard")
    group.add_argument("--tolerance", type=float, default=0.2, help="default: 0.2")
    group.add_argument(
        "--segments", action="extend", nargs="+", default=[], metavar="COLUMN", help="match in these too"
    )
    group = parser.add_argument_group("differential privacy", "It needs --kinds for each column without a role.")
    group.add_argument("--epsilon", type=float, help="the budget, which each call spends anew")
    group.add_argument("--delta", type=float, help="default: 1e-6")
    group.add_argument("--period", nargs=2, metavar=("FIRST", "LAST"), help="two dates, or two numbers")
    group.add_argument("--forms", type=json.loads, metavar="JSON", help="as in the config")
    group.add_argument("--series", type=json.loads, metavar="JSON", help="as in the config")
    options.add_invariants(parser)
    options.add_shards(parser)
    options.add_settings(parser)
    options.add_reading(parser, "the real file")


def run(arguments: Namespace) -> int:
    """Make a synthetic table of whole histories, from a model that is fitted on the real table."""
    output = Path(arguments.output)
    in_parts = arguments.output.endswith("/") or output.is_dir()
    form, rules = output.suffix.lower()[1:], arguments.rules or ["standard"]
    if form not in FORMATS and not in_parts:
        raise InputError(f"--output: {output.name} must end in .parquet or .csv, or in / for a folder of parts")
    refuse_overwriting([output], [arguments.real, *map(str, watched_files(rules, Path()))])
    given = reading(*options.settings(arguments).values())
    given |= {"seeds": [arguments.seed], "tolerance": arguments.tolerance, "segments": arguments.segments}
    given |= {"invariants": arguments.invariants, "not_invariants": arguments.not_invariants}
    given |= {"period": arguments.period, "forms": arguments.forms, "series": arguments.series}
    given |= {"memory": arguments.memory, "executor": arguments.executor}
    method = validate(Method, given, "synfid generate")
    asked = {"model": "histories", "scale": arguments.scale, "calibrate": arguments.calibrate}
    asked |= {"epsilon": arguments.epsilon, "delta": arguments.delta}
    model = validate(Histories, asked, "synfid generate")

    with progress_bars() as progress:
        real = options.table(arguments, arguments.real)
        if in_parts:
            rows, entities, _, calibrated_on = generate_parts(real, method, model, rules, output, progress)
        else:
            events, calibrated_on = generate_table(real, method, model, rules, progress)
            rows, entities = len(events), events.entities
            _write_file(output, form, events, calibrated_on)
    terminal.say(f"Wrote {rows:,} rows in {entities:,} entities to {output}")
    terminal.say(f"Calibrated on: {', '.join(calibrated_on)}" if calibrated_on else "Not calibrated.")
    note("Before you share it, get a verdict from `synfid evaluate`, with the real table and this file.")
    return 0


def _write_file(output: Path, form: str, events: Events, calibrated_on: list[str]) -> None:
    """Write the table as the real one is written. A Parquet file also records the rules that it was calibrated on."""
    if form == "csv":
        write_atomically(output, as_source_csv(events))
    else:
        table = as_source(events).replace_schema_metadata({"calibrated_on": json.dumps(calibrated_on)})
        write_atomically(output, FORMATS[form](table))
