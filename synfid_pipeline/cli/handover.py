"""`synfid handover`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..handover.export import check_request, export
from ..handover.receiver import ReceiversFolder
from ..report import terminal
from ..results.decision import Decision
from ..results.handover import Manifest
from ..study.steps.results import scorecard
from ..study.study import Study
from . import options
from .console import note, working
from .run import materialize
from .sql import add_dialect


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of `synfid handover`."""
    options.add_partition(parser)
    parser.add_argument("--to", type=Path, required=True, metavar="FOLDER", help="new, or an earlier handover")
    add_dialect(parser)
    parser.add_argument(
        "--format", choices=("parquet", "csv"), default="parquet", help="csv adds the table in the real file's format"
    )
    options.add_config(parser)


def run(arguments: Namespace) -> int:
    """Write a folder for a receiver: a generator's table, the rules as SQL, and the alerts that they must give."""
    study = Study.load(arguments.config)
    partition = options.partition(study.config, arguments)
    package = ReceiversFolder(arguments.dialect, arguments.format)
    check_request(study, partition, arguments.to, package)
    if not study.finished(partition):
        exit_status = materialize(study, [partition], as_json=False)
        if exit_status == 2:  # It could not be evaluated. A gate that fails, with 1, does not stop a handover.
            return exit_status
        study = Study.load(arguments.config)
    with working("Writing the folder"):
        sent = export(study, partition, arguments.to, package)
    manifest = sent.manifest
    terminal.say(f"Wrote {manifest.rows:,} rows of {partition} to {arguments.to}.", "bold")
    terminal.say(f"Its verdict is {manifest.verdict}.")
    for status in ("fit", "off", "unchecked"):
        names = [name for name in manifest.rules if manifest.rules[name] == status]
        if names:
            terminal.say(f"  {status}: {', '.join(names)}")
    if manifest.privacy:
        _compare_with_report(manifest, scorecard.get(study.on(partition)).decision)
    terminal.say(sent.privacy)
    if sent.constants:
        terminal.say("These constants leave with the rules:")
    for name, constants in sent.constants.items():
        terminal.say(f"  {name}: {', '.join(constants)}")
    for name, why in manifest.left_out.items():
        called = f"{sent.aliases[name]} ({name} in the folder)" if name in sent.aliases else name
        note(f"{called} is left out: {why}.", "yellow")
    terminal.say("The report now names the files' hashes.")
    return 0


def _compare_with_report(manifest: Manifest, decision: Decision) -> None:
    """Say where a private folder, which may not look at the real table, judges otherwise than the team's report."""
    differing = [name for name, status in manifest.rules.items() if status != decision.rules[name]]
    if not differing and manifest.verdict == decision.verdict:
        return
    terminal.say(
        f"That is by noisy totals. Your report uses the real table, so go by it: there the table is {decision.verdict}."
    )
    for name in differing:
        line = f"  {name} is {manifest.rules[name]} in the folder, and {decision.rules[name]} in your report."
        terminal.say(line, "yellow" if manifest.rules[name] == "fit" else None)
    terminal.say("Telling the receiver what your report says is outside the guarantee.")
