"""`synfid sql`."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from ..errors import InputError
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


def _real_columns(study: Study) -> list[str]:
    """The real file's columns, which show names that would clash. The query needs no table, so none is fetched."""
    with suppress(InputError):
        if not study.config.real.url:
            return list(study.files.source(study.config.real).names)
    return []


def run(arguments: Namespace) -> int:
    """Print the project's rules as one SQL query."""
    # SQLGlot is slow to import, and few commands need it.
    from ..engine.sql.queries import alerts_query
    from ..engine.sql.table import Table

    study = Study.load(arguments.config)
    config = study.config
    # The query runs on a table like the real one, so that table's own unit of time goes first.
    reading = config.model_copy(update={"time_unit": config.real.time_unit or config.time_unit})
    table = Table(arguments.table, _real_columns(study))
    print(alerts_query(study.rules.active, reading, table, arguments.dialect))
    for name, why in study.rules.skipped.items():
        note(f"{name} is skipped: {why}.")
    return 0
