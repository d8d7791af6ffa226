"""`synfid triggers`."""

from argparse import ArgumentParser, Namespace

from ..api.triggering import events_for_rules
from ..engine.triggers import run_rules
from ..report import terminal
from ..study.project import Study
from ..study.real_side import real_counts
from ..study.summary import FORMAT
from . import options
from .console import print_json, working


def configure(parser: ArgumentParser) -> None:
    options.add_config(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    """Show the real table's trigger rates, for writing rules."""
    study = Study.load(arguments.config)
    config, rules = study.config, study.rules
    with working("Running the rules"):
        label = [config.columns["label"]] if "label" in config.columns else []
        events = events_for_rules(study.files.source(config.real), config, rules, *label)
        counts = real_counts(events, rules.active, run_rules(events, rules.active))
    summary = {"format": FORMAT, "real": counts, "skipped_rules": rules.skipped}
    (print_json if arguments.json else terminal.show_triggers)(summary)
    return 0
