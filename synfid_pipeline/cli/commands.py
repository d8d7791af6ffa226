"""The commands that are a few lines each: a function for the flags, and one that acts."""

import socket
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from ..api.evaluating import evaluate, events_for_rules
from ..config import LAYER_NAMES, Config, Mode, Partition, Project
from ..engine.rules import RuleFile
from ..engine.triggers import run_rules
from ..errors import InputError
from ..report import terminal
from ..study.export import export
from ..study.inputs import open_file
from ..study.project import Study
from ..study.real_side import real_counts
from ..study.summary import FORMAT
from . import options
from .console import note, print_json, working


def triggers_flags(parser: ArgumentParser) -> None:
    options.add_config(parser)
    options.add_json(parser)


def triggers(arguments: Namespace) -> int:
    """Show the real table's trigger rates, for writing rules."""
    study = Study.load(arguments.config)
    config, rules = study.config, study.rules
    with working("Running the rules"):
        label = [config.columns["label"]] if "label" in config.columns else []
        events = events_for_rules(open_file(study.project, config.real), config, rules, *label)
        counts = real_counts(events, rules.active, run_rules(events, rules.active))
    summary = {"format": FORMAT, "real": counts, "skipped_rules": rules.skipped}
    (print_json if arguments.json else terminal.show_triggers)(summary)
    return 0


def evaluate_flags(parser: ArgumentParser) -> None:
    parser.add_argument("real", metavar="REAL")
    parser.add_argument("synthetic", metavar="SYNTHETIC")
    parser.add_argument(
        "--rules", action="extend", nargs="+", metavar="R", help="packs, files or folders; default: standard"
    )
    parser.add_argument("--seed", type=int, default=42, help="of the assignment; default: 42")
    parser.add_argument("--assignment", choices=get_args(Mode), default="consecutive")
    parser.add_argument(
        "--layers", nargs="*", choices=LAYER_NAMES, default=LAYER_NAMES, help="beside the rules; default: all"
    )
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write the HTML report")
    options.add_json(parser)
    options.add_roles(parser, required=True)
    options.add_reading(parser, "the real file")
    options.add_reading(parser, "the synthetic file", "synthetic-")


def evaluate_once(arguments: Namespace) -> int:
    """Compare one synthetic table with the real one, with no project and no Dagster."""
    rules = arguments.rules or ["standard"]
    if arguments.report and arguments.report.resolve() in [
        Path(p).resolve() for p in (arguments.real, arguments.synthetic, *rules)
    ]:
        raise InputError(f"the report would overwrite the input {arguments.report}")
    with working("Reading the tables"):
        result = evaluate(
            {"path": arguments.real, **options.reading(arguments)},
            {"path": arguments.synthetic, **options.reading(arguments, "synthetic_")},
            columns=options.roles(arguments),
            rules=rules,
            seed=arguments.seed,
            assignment=arguments.assignment,
            time_unit=arguments.time_unit,
            layers=arguments.layers,
        )
        if arguments.report:
            note(f"Report: {result.write_report(arguments.report)}")
    if arguments.json:
        print_json(result.to_dict())
    else:
        terminal.show_details(result.to_dict()["results"][0])
        terminal.show_summary(result.to_dict())
    return 0


def _partition(study: Study, arguments: Namespace) -> Partition:
    return study.config.select([arguments.generator], [] if arguments.seed is None else [arguments.seed])[0]


def explain_flags(parser: ArgumentParser) -> None:
    options.add_partition(parser)
    parser.add_argument("rule", metavar="RULE")
    triggers_flags(parser)


def explain(arguments: Namespace) -> int:
    """Say why a rule behaves differently on a generator's data."""
    study = Study.load(arguments.config)
    partition, rule = _partition(study, arguments), study.rules.named(arguments.rule)
    with working("Diagnosing"):
        diagnosis = study.comparison(partition).explain(rule)
    if arguments.json:
        print_json(diagnosis)
    else:
        terminal.show_diagnosis(f"{rule.name} on {partition}", diagnosis)
    return 0


def export_flags(parser: ArgumentParser) -> None:
    options.add_partition(parser)
    options.add_config(parser)
    parser.add_argument("--to", type=Path, default=Path("export"), metavar="DIR", help="default: ./export")
    parser.add_argument("--format", choices=("parquet", "csv"), default="parquet")


def export_tables(arguments: Namespace) -> int:
    """Write a generator's table with its entities, and the trigger tables."""
    study = Study.load(arguments.config)
    with working("Exporting"):
        paths = export(study, _partition(study, arguments), arguments.to, arguments.format)
    terminal.say("\n".join(map(str, paths)))
    note(f"{paths[-1].name} holds real entity ids.")
    return 0


def clean(arguments: Namespace) -> int:
    """Remove stored results that the config no longer leads to."""
    files, size = Study.load(arguments.config).clean()
    terminal.say(f"Removed {files:,} file(s), {size / 1e6:,.1f} MB.")
    return 0


def schema_flags(parser: ArgumentParser) -> None:
    parser.add_argument("of", choices=("config", "rules"))


def schema(arguments: Namespace) -> int:
    """Print the JSON Schema of the config or of a rule file, for editors."""
    model = Config if arguments.of == "config" else RuleFile
    print_json({"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()})
    return 0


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
