"""The audit of a generator that synfid can run.

`@Step` caches it, to be read by `.get(work)`. `Work` holds the project and the generator in question. All of a
generator's seeds share one audit, as its key has no seed.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...config.sources import Command, Histories
from ...engine.derived import parse_derived
from ...engine.rules import Rule, load_rules
from ...errors import InputError
from ...evaluation.disclosure.audit import auditing
from ...evaluation.disclosure.outcomes import Outcome
from ...evaluation.disclosure.tables import stacked
from ...evaluation.disclosure.verdict import NOT_AUDITED
from ...generators.command import as_rule_texts
from ...schema.invariants.discovery import discover
from ...store.cache import typed
from ...tables.columns import Categories
from ...tables.events import Events
from ...tables.exporting import as_source, reopened
from ...tables.ordering import canonical
from ..inputs import Ingredients
from ..making import Maker, targets_for
from ..reading import read_synthetic
from ..records import private_fits
from ..step import Step, Work
from .generating import calibrated_on
from .real import checked_rules, real_events

_MOST_TABLES = 10
"""The audit draws at most so many times its training data. It bounds the cost."""
_FEWEST_RUNS = 2
"""Of a command. One that resamples its entities would miss all three long canaries in one run of twenty."""
_SEED = 0


def _audited(work: Work) -> dict[str, Histories | Command]:
    """By name, the generators that are audited: synfid's own, and commands that ask for it."""
    generators = work.inputs.generators().items()
    return {
        name: given
        for name, given in generators
        if isinstance(given, Histories) or (isinstance(given, Command) and given.audit)
    }


def _tables(work: Work) -> float:
    """How many rows per real row the project draws from the generator, over all seeds and scales, within the limits."""
    generators, seeds = _audited(work), len(work.method.seeds)
    if isinstance(generators[work.partition.generator], Command):
        return float(np.clip(seeds, _FEWEST_RUNS, _MOST_TABLES))
    scale = sum(given.scale for given in generators.values() if isinstance(given, Histories))  # They share one model.
    return float(np.clip(scale * seeds, 1, _MOST_TABLES))


def _ingredients(work: Work) -> Ingredients:
    """The settings that the audit of the partition's generator depends on, by name, for its key in the store."""
    given = _audited(work).get(work.partition.generator)
    if not given:
        return {}
    ingredients = {"the audit's size": str(_tables(work))}
    if isinstance(given, Command):
        ingredients |= work.inputs.audit_ingredients(given)
    elif given.epsilon:
        ingredients |= private_fits.table_ingredients(work, given)
    return ingredients | calibrated_on(work) if given.calibrate else ingredients


@Step(
    "decision",
    "One row per attack on the generator, which is trained again on half of the people and on made-up unusual ones.",
    typed(Outcome),
    reads=[real_events],
    settings=_ingredients,
    per_generator=True,
    needed=lambda work: "copying" in work.method.active_layers and bool(_audited(work)),
)
def audit(work: Work) -> Outcome:
    given = _audited(work).get(work.partition.generator)
    if not given:
        return NOT_AUDITED
    logging.getLogger("synfid").info("Auditing the generator")
    generator = partial(_by_model, work, given) if isinstance(given, Histories) else partial(_by_command, work, given)
    return auditing.audit(real_events.get(work), generator, list(work.method.derive))


def audit_of(work: Work) -> Outcome:
    """The step's result, also where no generator is audited and the step has none."""
    return audit.get(work) if audit.needed(work) else NOT_AUDITED


def _by_model(work: Work, model: Histories, training: Events, conditions: Sequence[str]) -> Events:
    """A table from synfid's own model, made as the steps in `generating` make one, and read back as theirs are."""
    from ...synthesis.fitting.histories import fit

    if model.epsilon:
        return _by_private_model(work, model, training, conditions)
    training = _with_derived(work, training)
    fitted = fit(training, work.method.derive, discover(training))
    targets = targets_for(training, work.method, _rules(work, conditions)) if model.calibrate else None
    larger = model.model_copy(update={"scale": _tables(work)})
    table = as_source(Maker(training.schema, work.method, targets, _SEED).drawn(fitted, larger))
    source = reopened(table, work.inputs.real_sources()[0].options, "the audit's table")
    return read_synthetic(source, training, work.method.model_copy(update={"sample": None}))


def _by_private_model(work: Work, model: Histories, training: Events, conditions: Sequence[str]) -> Events:
    """A table from the private model, fitted on `training` for the audit. Nothing is handed over from this fit."""
    from ...synthesis.privacy.fitting import fit_privately
    from ...synthesis.privacy.making import private_table

    options, rules = work.inputs.real_sources()[0].options, _rules(work, conditions)
    declared = private_fits.declared_of(work)
    fit = fit_privately(reopened(as_source(training), options, "the audit's people"), declared, model, rules)
    table = as_source(private_table(fit, declared, rules, scale=_tables(work), seed=_SEED))
    return read_synthetic(reopened(table, options, "the audit's table"), _with_derived(work, training), work.method)


def _by_command(work: Work, command: Command, training: Events, conditions: Sequence[str]) -> Events:
    """The tables of several runs of the command as one, each under ids of its own."""
    training, reading, tables = _with_derived(work, training), work.method.model_copy(update={"sample": None}), []
    targets = targets_for(training, work.method, _rules(work, conditions)) if command.calibrate else None
    for seed in range(round(_tables(work))):
        try:
            table = read_synthetic(work.inputs.trained_on(command, training, conditions, seed), training, reading)
        except InputError as error:
            raise InputError(f"in the audit, on half of the real people and some made-up ones: {error}") from None
        if table.ids:
            if targets:
                table = table.of_entities(Maker(training.schema, work.method, targets, seed).kept_entities(table))
            ids = pa.array([f"{seed}:{own}" for own in table.entity.text.to_pylist()], pa.large_string())
            table = replace(table, ids=Categories(table.entity.codes, ids))
        tables.append(table)
    return canonical(stacked(tables))


def _with_derived(work: Work, training: Events) -> Events:
    return parse_derived(work.method.derive, work.method.columns).add_to(training, check=False)


def _rules(work: Work, conditions: Sequence[str]) -> list[Rule]:
    """The team's rules, and one for each condition."""
    texts = as_rule_texts(conditions)
    return [*checked_rules(work), *(load_rules(texts, work.method.columns, Path()).active if texts else [])]
