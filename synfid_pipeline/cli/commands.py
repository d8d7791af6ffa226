"""The commands that are a few lines each: a function for the flags, and one that acts."""

from argparse import ArgumentParser, Namespace

from pydantic import BaseModel

from ..config.project import Config
from ..engine.language.rule_files import RuleFile
from ..errors import InputError
from ..report import terminal
from ..results.summary import Summary
from ..study.records import private_fits
from ..study.steps.diagnosis import diagnosis_of
from ..study.steps.generating import rules_of_private_fit
from ..study.steps.results import scorecard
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
        decision = scorecard.get(study.on(partition)).decision if study.finished(partition) else None
        terminal.show_diagnosis(f"{rule.name} on {partition}", diagnosis, decision)
    return 0


def refit_flags(parser: ArgumentParser) -> None:
    parser.add_argument("generator", metavar="GENERATOR")
    options.add_config(parser)


def refit(arguments: Namespace) -> int:
    """Spend a generator's `epsilon` on a new fit, after its inputs have changed."""
    study = Study.load(arguments.config)
    partitions = study.config.select([arguments.generator], [])
    work = study.on(partitions[0])
    model = private_fits.private_model(work)
    if not model:
        raise InputError(f"{arguments.generator} has no `epsilon`, so `synfid run` fits it whenever that is needed")
    if private_fits.stored_fit(work, model):
        terminal.say("The stored fit is of today's inputs. Nothing was spent.")
    else:
        with working("Fitting the model"):
            private_fits.fit_of(work, model, rules_of_private_fit(work), is_ordered=True)
        total = private_fits.total_with(work, model).epsilon
        terminal.say(f"Fitted at epsilon {model.epsilon:g}. Handing its tables over brings the total to {total:g}.")
    for partition in study.config.partitions:  # Other generators may share the fit.
        if private_fits.private_model(study.on(partition)):
            study.forget_failure(partition)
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
