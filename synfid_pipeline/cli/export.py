"""`synfid export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..handover.export import export
from ..handover.plain import REAL_FILES, PlainFiles
from ..report import terminal
from ..study.study import Study
from . import options
from .console import note, working


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of `synfid export`."""
    options.add_partition(parser)
    options.add_config(parser)
    parser.add_argument("--to", type=Path, default=Path("export"), metavar="DIR", help="default: ./export")
    parser.add_argument("--format", choices=("parquet", "csv"), default="parquet")
    parser.add_argument(
        "--with-real",
        action="store_true",
        help="allow real data: add the real table's alerts and triggers, keep ignored columns, and write a reference "
        "or a table that leaks",
    )


def run(arguments: Namespace) -> int:
    """Write a generator's table as it came, with its entities, its alerts and its trigger table."""
    study = Study.load(arguments.config)
    partition = options.partition(study.config, arguments)
    with working("Exporting"):
        paths = export(study, partition, arguments.to, PlainFiles(arguments.format, arguments.with_real))
    terminal.say("\n".join(map(str, paths)))
    # Also those of an earlier export, which would be sent along with the folder.
    real_files = [path.name for stem in REAL_FILES for path in arguments.to.glob(f"{stem}.*")]
    if real_files:
        note(f"Do not share {arguments.to}: {', '.join(sorted(real_files))} in it hold real ids.", "yellow")
    return 0
