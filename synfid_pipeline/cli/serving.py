"""`synfid ui` and `synfid worker`, which run until stopped."""

import socket
from argparse import ArgumentParser, Namespace

from ..config.project import Project
from ..report import terminal
from ..study.study import Study
from . import options
from .console import note


def ui_flags(parser: ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument("--port", type=int, default=3000, help="on 127.0.0.1; default: 3000")


def ui(arguments: Namespace) -> int:
    """Start Dagster's UI, schedule and sensors on this project."""
    study = Study.load(arguments.config)
    note("Starting Dagster")
    from ..pipeline.ui import serve

    serve(study, arguments.port, terminal.say)
    return 0


def worker_flags(parser: ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument("--concurrency", type=int, default=1, metavar="N", help="runs at a time; default: 1")
    parser.add_argument("--name", default=f"synfid@{socket.gethostname()}", help="must differ between workers")


def worker(arguments: Namespace) -> int:
    """Take runs from a cluster's queue until stopped."""
    from ..pipeline.cluster import work

    work(Project.load(arguments.config), arguments.concurrency, arguments.name)
    return 0
