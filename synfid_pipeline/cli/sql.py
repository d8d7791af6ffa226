"""`synfid sql`."""

from argparse import ArgumentParser, Namespace

from ..study.study import Study
from . import options
from .console import note


def add_dialect(parser: ArgumentParser) -> None:
    """Add the flag `--dialect`."""
    parser.add_argument("--dialect", choices=("duckdb", "postgres", "spark"), default="duckdb", help="default: duckdb")


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of `synfid sql`."""
    parser.add_argument("--table", required=True, metavar="NAME", help="the table or view, such as bank.payments")
    add_dialect(parser)
    options.add_config(parser)


def run(arguments: Namespace) -> int:
    """Print the project's rules as one SQL query."""
    from ..engine.sql import query  # SQLGlot is slow to import, and few commands need it.

    study = Study.load(arguments.config)
    config = study.config
    # The query runs on a table like the real one, so that table's own unit of time goes first.
    reading = config.model_copy(update={"time_unit": config.real.time_unit or config.time_unit})
    print(query(study.rules.active, reading, arguments.table, arguments.dialect))
    for name, why in study.rules.skipped.items():
        note(f"{name} is skipped: {why}.")
    return 0
