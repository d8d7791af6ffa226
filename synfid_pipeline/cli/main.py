"""Parses the command line, and turns errors into messages and exit statuses."""

import io
import os
import sys
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from importlib.metadata import version

from ..errors import InputError
from ..handover.export import Refused
from ..processes import freeze_objects
from . import (
    commands,
    compare,
    demo,
    describe,
    evaluate,
    export,
    generate,
    handover,
    init,
    link,
    options,
    run,
    serving,
    sql,
    triggers,
)
from .console import logged, note

# For each command: a function that adds its flags, and one that runs it and whose docstring is its help.
COMMANDS: dict[str, tuple[Callable[[ArgumentParser], None], Callable[[Namespace], int]]] = {
    "demo": (demo.configure, demo.run),
    "init": (init.configure, init.run),
    "describe": (describe.configure, describe.run),
    "run": (run.configure, run.run),
    "ui": (serving.ui_flags, serving.ui),
    "triggers": (triggers.configure, triggers.run),
    "evaluate": (evaluate.configure, evaluate.run),
    "explain": (commands.explain_flags, commands.explain),
    "compare": (compare.configure, compare.run),
    "generate": (generate.configure, generate.run),
    "link": (link.configure, link.run),
    "handover": (handover.configure, handover.run),
    "export": (export.configure, export.run),
    "sql": (sql.configure, sql.run),
    "refit": (commands.refit_flags, commands.refit),
    "clean": (options.add_config, commands.clean),
    "schema": (commands.schema_flags, commands.schema),
    "worker": (serving.worker_flags, serving.worker),
}


def parser() -> ArgumentParser:
    """The parser of the whole command line. Its result has, as `act`, the function that runs the chosen command."""
    top = ArgumentParser(
        "synfid",
        description="Does synthetic data behave like real data in a fraud rule engine? Start with `synfid demo`.",
        epilog="Exit status: 0 done; 1 a gate or an example failed, a decision got worse, or a table was refused; "
        "2 bad input, or a generator failed; 3 a fault in synfid.",
        allow_abbrev=False,
    )
    top.add_argument("--version", action="version", version=f"synfid {version('synfid')}")
    subparsers = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (configure, act) in COMMANDS.items():
        command = subparsers.add_parser(name, help=act.__doc__, description=act.__doc__, allow_abbrev=False)
        configure(command)
        command.set_defaults(act=act)
    return top


def _ways_to_need_less(arguments: Namespace) -> str:
    """What would make the chosen command need less memory, in the settings that it has."""
    if arguments.act in (run.run, handover.run):
        return "Set `sample`, turn layers off, or lower `max_concurrent_runs`."
    ways = {"scale": "a smaller --scale", "sample": "a --sample of the entities"}
    offered = [way for flag, way in ways.items() if flag in arguments]
    return f"Try {', or '.join(offered)}." if offered else ""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or else on the process's command line, and return its exit status."""
    if argv is None:  # The process is synfid's own.
        freeze_objects()
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Users' text may not fit the terminal's encoding.
    try:
        with logged():
            return int(arguments.act(arguments))
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        # Python flushes the output once more on exit, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # What a shell reports for SIGPIPE.
    except Refused as error:
        note(f"Refused: {error}", "red")
        return 1
    except (InputError, OSError) as error:
        note(f"Error: {error}", "red")
    except MemoryError:
        note(f"Error: out of memory. {_ways_to_need_less(arguments)}".rstrip(), "red")
    except KeyboardInterrupt:
        note("Interrupted. What was finished is kept.")
        return 130  # What a shell reports for SIGINT.
    except Exception:
        note(f"{traceback.format_exc()}Error: synfid failed unexpectedly. Please report the lines above.")
        return 3
    return 2
