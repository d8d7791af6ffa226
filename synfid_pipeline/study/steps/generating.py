"""synfid's own model, and the tables that it draws or that calibration cuts.

`@Step` makes a function a cached step, read by `.get(work)`, where `Work` holds the project and one generator and seed.
*Calibration* keeps those of a table's entities whose alerts together match the real ones.
"""

import logging
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ...config.sources import Histories
from ...entities.assigners import Assigner
from ...synthesis.calibration.targets import Targets
from ...tables.columns import Categories
from ...tables.events import Events
from ...tables.exporting import as_source
from .. import private_fits
from ..cache import ARRAYS, Codec
from ..inputs import Ingredients
from ..making import Maker, targets_for, tolerance_of
from ..shards.budget import is_large, not_in_shards
from ..step import Step, Work
from ..store import digest
from .invariants import invariants
from .real import (
    assigned_kind,
    assignment_of,
    checked_rules,
    linker,
    real_events,
    real_size_distribution,
    segments,
    shared_key,
)

FIT_NAME = b"private_fit"
"""In a private table's metadata: the fit that it was drawn from."""


@Step(
    "real",
    "The fitted model of histories: its codecs, and trees whose leaves hold chances. It has no real row.",
    Codec(lambda model: model, lambda stored: stored),
    reads=[invariants],
    needed=lambda work: any(
        isinstance(given, Histories) and not given.epsilon for given in work.inputs.generators().values()
    ),
)
def history_model(work: Work) -> dict[str, Any]:
    from ...synthesis.fitting.histories import fit

    logging.getLogger("synfid").info("Fitting the model of histories")
    return fit(real_events.get(work), work.method.derive, invariants.get(work)).model_dump(mode="json")


def is_made(work: Work, generator: str) -> bool:
    """Whether synfid makes this generator's tables itself."""
    return work.inputs.calibrated(generator) or isinstance(work.inputs.generators().get(generator), Histories)


def _ingredients(work: Work) -> Ingredients:
    """What `made_table` depends on beside the steps that it reads, by name, for its key in the store."""
    partition = work.partition
    ingredients = {"the generator's name": partition.generator} | work.inputs.synthetic_ingredients(partition)
    if is_made(work, partition.generator):
        ingredients["the seed"] = str(partition.seed)
    if model := private_fits.private_model(work):
        ingredients |= private_fits.table_ingredients(work, model)
    if not work.inputs.calibrated(partition.generator):
        return ingredients
    return ingredients | {"the assignment mode": assignment_of(work)} | calibrated_on(work)


def calibrated_on(work: Work) -> Ingredients:
    """What calibration depends on beside the real table."""
    rules = [(rule.when.key, tolerance_of(rule, work.method)) for rule in work.rules.active]
    return segments(work) | {"the rules that it is calibrated on": digest(rules)}


def _targets(work: Work) -> Targets:
    """What calibration aims at. It is stored once for all generators and seeds.

    It is no step that `made_table` reads, as a table that is not calibrated would then depend on the rules.
    """
    real, rules = real_events.get(work), checked_rules(work)
    key = shared_key(work, __name__, "targets", calibrated_on(work))
    arrays = work.cache.get(key, ARRAYS, lambda: targets_for(real, work.method, rules).to_arrays())
    return Targets.from_arrays(arrays, rules)


@Step(
    "synthetic",
    "One row per transaction that the model drew or that calibration kept. Other generators have none.",
    Codec[pa.Table | None](
        lambda table: False if table is None else table, lambda stored: None if stored is False else stored
    ),
    reads=[history_model, real_size_distribution, linker],
    settings=_ingredients,
    source="generator_inputs",
    needed=lambda work: any(is_made(work, generator) for generator in work.inputs.generators()),
)
def made_table(work: Work) -> pa.Table | None:
    """The table that synfid drew or calibrated, in the real source's columns and types. None for other generators."""
    generator, seed = work.partition
    if not is_made(work, generator):
        return None
    if model := private_fits.private_model(work):
        if is_large(real_events.get(work), work.method):
            raise not_in_shards("`epsilon`", "Raise `memory`.")
        return _private_table(work, model)
    real, given = real_events.get(work), work.inputs.generators()[generator]
    maker = Maker(real.schema, work.method, _targets(work) if work.inputs.calibrated(generator) else None, seed)
    if isinstance(given, Histories):
        from ...synthesis.fitted import Fitted

        logging.getLogger("synfid").info("Drawing histories")
        return as_source(maker.drawn(Fitted.model_validate(history_model.get(work)), given))

    logging.getLogger("synfid").info("Calibrating")
    pool = work.inputs.synthetic(work.partition, real, work.cache)
    if is_large(pool, work.method):
        raise not_in_shards("Calibrating another generator's table")
    if not pool.ids:
        pool = _with_new_entities(pool, assigned_kind(work, assignment_of(work)).assigner, seed)
    kept = pool.of_entities(maker.kept_entities(pool))
    present = kept.keeping(kept.columns.keys() - set(pool.notes.absent))
    return as_source(replace(present, schema=real.schema))


def _private_table(work: Work, model: Histories) -> pa.Table:
    """In the declared columns and types. Of the steps that `made_table` reads it uses none, as they have no noise."""
    from ...synthesis.privacy.making import private_table

    rules, declared = (
        checked_rules(work),
        private_fits.declared_of(work),
    )  # A mistake is found before a fit is paid for.
    fit = private_fits.fit_of(work, model, rules)
    logging.getLogger("synfid").info("Drawing histories")
    table = as_source(private_table(fit, declared, rules, scale=model.scale, seed=work.partition.seed))
    return table.replace_schema_metadata({FIT_NAME: private_fits.name_of(fit)})


def _with_new_entities(rows: Events, assigner: Assigner, seed: int) -> Events:
    """Rows without ids under the entities that `assigner` gives them, with the ids that users get."""
    assigned = assigner.assign(rows, seed)
    return assigned.with_ids(Categories(assigned.entity.codes, assigner.names(assigned)))
