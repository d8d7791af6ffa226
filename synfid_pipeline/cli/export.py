"""`synfid export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..report import terminal
from ..study.export import export
from ..study.study import Study
from . import options
from .console import note, working


def configure(parser: ArgumentParser) -> None:
    options.add_partition(parser)
    options.add_config(parser)
    parser.add_argument("--to", type=Path, default=Path("export"), metavar="DIR", help="default: ./export")
    parser.add_argument("--format", choices=("parquet", "csv"), default="parquet")


def run(arguments: Namespace) -> int:
    """Write a generator's table with its entities, and the alerts and trigger tables."""
    study = Study.load(arguments.config)
    with working("Exporting"):
        paths = export(study, options.partition(study.config, arguments), arguments.to, arguments.format)
    terminal.say("\n".join(map(str, paths)))
    note(f"{paths[-2].name} and {paths[-1].name} hold real entity ids.")
    return 0
