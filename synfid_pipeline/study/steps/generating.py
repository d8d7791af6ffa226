"""synfid's own model, and the tables that it draws or that calibration cuts.

`@Step` makes a function a cached step, read by `.get(work)`, where `Work` holds the project and one generator and seed.
*Calibration* keeps those of a table's entities whose alerts together match the real ones.
"""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...config.sources import Histories
from ...engine.rules import Rule
from ...evaluation.entities.assigners import Assigner
from ...store.cache import ARRAYS, Codec
from ...store.entries import digest
from ...synthesis.calibration.targets import Targets
from ...tables.columns import Categories
from ...tables.events import Events
from ...tables.exporting import as_source
from ..inputs import Ingredients
from ..making import Maker, targets_for, tolerance_of
from ..records import private_fits
from ..shards.budget import is_large, is_too_large, not_in_shards
from ..shards.folders import folder_for
from ..step import Step, Work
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
from .sharded import real_is_large, real_shards

IN_PARTS = b"in_parts"
"""In the metadata of what stands for a large table: its entities, and those of each part."""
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
    fitted = fit(real_events.get(work), work.method.derive, invariants.get(work))
    if real_is_large(work):
        from ..shards.drawing import avoiding_all

        fitted = avoiding_all(fitted, real_shards(work))
    return fitted.model_dump(mode="json")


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
    """The table that synfid drew or calibrated, in the real source's columns and types. None for other generators.

    A large one is on disk, and this only has `IN_PARTS`.
    """
    generator, seed = work.partition
    if not is_made(work, generator):
        return None
    if model := private_fits.private_model(work):
        return _private_table(work, model)
    given = work.inputs.generators()[generator]
    return _drawn_table(work, given) if isinstance(given, Histories) else _calibrated_table(work, seed)


def _drawn_table(work: Work, model: Histories) -> pa.Table:
    """The table from synfid's own model. If that is too large for memory, a stand-in for its parts on disk."""
    from ...synthesis.fitted import Fitted
    from ..shards.drawing import entities_per_part

    real, maker = real_events.get(work), _maker(work)
    logging.getLogger("synfid").info("Drawing histories")
    fitted = Fitted.model_validate(history_model.get(work))
    # A large table's model was fitted on its sample, but the user's scale is of the whole.
    whole_over_sample = real_shards(work).entities / real.entities if real_is_large(work) else 1
    scale = model.scale * whole_over_sample
    if not is_too_large(scale * fitted.rows, real, work.method):
        return as_source(maker.drawn(fitted, model.model_copy(update={"scale": scale})))

    entities, per_part = round(scale * fitted.entities), entities_per_part(fitted, real, work.method)
    parts_folder(work, entities, per_part)  # This draws the parts.
    return pa.table({"entities": [entities]}, metadata={IN_PARTS: json.dumps([entities, per_part])})


def _calibrated_table(work: Work, seed: int) -> pa.Table:
    """The entities that calibration keeps of another generator's table. One without ids is first given entities."""
    real, maker = real_events.get(work), _maker(work)
    logging.getLogger("synfid").info("Calibrating")
    pool = work.inputs.synthetic(work.partition, real, work.cache)
    if is_large(pool, work.method):
        raise not_in_shards("Calibrating another generator's table")
    if not pool.ids:
        pool = _with_new_entities(pool, assigned_kind(work, assignment_of(work)).assigner, seed)
    kept = pool.of_entities(maker.kept_entities(pool))
    present = kept.keeping(kept.columns.keys() - set(pool.notes.absent))
    return as_source(replace(present, schema=real.schema))


def _maker(work: Work) -> Maker:
    """What draws or calibrates the partition's table. It has targets only if the generator is to be calibrated."""
    generator, seed = work.partition
    targets = _targets(work) if work.inputs.calibrated(generator) else None
    return Maker(real_events.get(work).schema, work.method, targets, seed)


def parts_folder(work: Work, entities: int, per_part: int) -> Path:
    """The folder with a large table's Parquet parts. Any that are missing are drawn again, as they were."""
    from ...synthesis.fitted import Fitted
    from ..shards.drawing import Parts

    key = made_table.tasks(work)[0].key
    folder = folder_for(work.cache, key) / f"{entities}-{per_part}"
    parts = Parts(_maker(work), Fitted.model_validate(history_model.get(work)), entities, per_part, folder, {})
    with work.cache.store.lock(f"parts-{key}"):
        return parts.write()[0].parent


def rules_of_private_fit(work: Work) -> list[Rule]:
    """The team's rules. It first refuses a table or a rule that cannot be used, so that no fit is paid for in vain."""
    if real_is_large(work):
        raise not_in_shards("`epsilon`", "Raise `memory`.")
    return checked_rules(work)


def _private_table(work: Work, model: Histories) -> pa.Table:
    """In the declared columns and types. Of the steps that `made_table` reads it uses none, as they have no noise."""
    from ...synthesis.privacy.making import private_table

    rules, declared = rules_of_private_fit(work), private_fits.declared_of(work)
    fit = private_fits.fit_of(work, model, rules)
    logging.getLogger("synfid").info("Drawing histories")
    table = as_source(private_table(fit, declared, rules, scale=model.scale, seed=work.partition.seed))
    return table.replace_schema_metadata({FIT_NAME: private_fits.name_of(fit)})


def _with_new_entities(rows: Events, assigner: Assigner, seed: int) -> Events:
    """Rows without ids under the entities that `assigner` gives them, with the ids that users get."""
    assigned = assigner.assign(rows, seed)
    return assigned.with_ids(Categories(assigned.entity.codes, assigner.names(assigned)))
