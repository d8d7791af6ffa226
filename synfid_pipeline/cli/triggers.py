"""`synfid triggers`."""

from argparse import ArgumentParser, Namespace

from ..api.triggering import events_for_rules
from ..engine.triggers import run_rules
from ..metrics.velocity import real_counts
from ..report import terminal
from ..results.summary import FORMAT
from ..study.study import Study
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
    if arguments.json:
        print_json({"format": FORMAT, "real": counts.to_json(), "skipped_rules": rules.skipped})
    else:
        terminal.show_triggers(counts)
        terminal.show_skipped(rules.skipped)
    return 0
