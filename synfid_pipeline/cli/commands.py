"""The commands that are a few lines each: a function for the flags, and one that acts."""

from argparse import ArgumentParser, Namespace

from pydantic import BaseModel

from ..config.project import Config
from ..engine.language.rule_files import RuleFile
from ..report import terminal
from ..results.summary import Summary
from ..study.steps.diagnosis import diagnosis_of
from ..study.study import Study
from . import options
from .console import print_json, working

_SCHEMAS: dict[str, type[BaseModel]] = {"config": Config, "rules": RuleFile, "summary": Summary}


def explain_flags(parser: ArgumentParser) -> None:
    options.add_partition(parser)
    parser.add_argument("rule", metavar="RULE")
    options.add_config(parser)
    options.add_json(parser)


def explain(arguments: Namespace) -> int:
    """Say why a rule behaves differently on a generator's data."""
    study = Study.load(arguments.config)
    partition, rule = options.partition(study.config, arguments), study.rules.named(arguments.rule)
    with working("Diagnosing"):
        diagnosis = diagnosis_of(study.on(partition), rule)
    if arguments.json:
        print_json(diagnosis.to_json())
    else:
        terminal.show_diagnosis(f"{rule.name} on {partition}", diagnosis)
    return 0


def clean(arguments: Namespace) -> int:
    """Remove stored results that the config no longer leads to."""
    files, size = Study.load(arguments.config).clean()
    terminal.say(f"Removed {files:,} file(s), {size / 1e6:,.1f} MB.")
    return 0


def schema_flags(parser: ArgumentParser) -> None:
    parser.add_argument("of", choices=_SCHEMAS)


def schema(arguments: Namespace) -> int:
    """Print the JSON Schema of the config, a rule file or the summary."""
    print_json(
        {"$schema": "https://json-schema.org/draft/2020-12/schema", **_SCHEMAS[arguments.of].model_json_schema()}
    )
    return 0
