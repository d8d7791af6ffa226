"""A generator's table, its entities and its triggers.

`@Step` makes a function a cached step, read by `.get(work)`; its description says what it returns. `Work` holds the
project and the generator and seed whose table this is.
"""

import json

import numpy as np
import pyarrow.parquet as pq

from ...engine.triggers import Triggers, run_rules
from ...evaluation.entities.blocks import numbered
from ...evaluation.entities.kinds import NATIVE, EntityKind
from ...store.cache import ARRAY, EVENTS, TRIGGERS
from ...tables.events import Events
from ...tables.exporting import reopened
from ...tables.sources import Source
from ...tables.sources.parquet import Parquet
from ..checks import tables as checks
from ..inputs import synthetic_within_memory
from ..step import RULES, Step, Work
from .generating import IN_PARTS, is_made, made_table, parts_folder
from .real import (
    TRIGGER_ROW,
    assigned_kind,
    assignment_of,
    checked_rules,
    linker,
    real_events,
    real_size_distribution,
    sizes,
)


def synthetic_source(work: Work) -> Source | None:
    """The table that is judged, with every row and in its own columns. A reference has none."""
    table = made_table.get(work) if is_made(work, work.partition.generator) else None
    if table is None:
        return work.inputs.synthetic_source(work.partition, work.cache)
    options, shown = work.inputs.real_sources()[0].options, f"the table of {work.partition}"
    if IN_PARTS not in (table.schema.metadata or {}):
        return reopened(table, options, shown)
    folder = parts_folder(work, *json.loads(table.schema.metadata[IN_PARTS]))
    no_rows = pq.read_schema(min(folder.glob("part-*.parquet"))).empty_table()
    return Parquet(folder, shown, reopened(no_rows, options, shown).options)


def read_synthetic_events(work: Work) -> Events:
    """The table's typed rows, read afresh. Unlike the stored ones, they know their places in `synthetic_source`."""
    real = real_events.get(work)
    if not is_made(work, work.partition.generator):
        return work.inputs.synthetic(work.partition, real, work.cache)
    source = synthetic_source(work)
    assert source
    return synthetic_within_memory(source, real, work.method, imitates_sample=True)


@Step(
    "synthetic",
    "One row per synthetic transaction, with the real table's types.",
    EVENTS,
    reads=[real_events, made_table],
    settings=lambda work: (
        {"the generator's name": work.partition.generator} | work.inputs.synthetic_ingredients(work.partition)
    ),
    source="generator_inputs",
    checks={
        "columns_present": (
            "Every column that a rule reads is there, and not all null.",
            lambda work, events: checks.columns_present(events, work.rules.active),
        ),
        "classes_plausible": (
            "Each class has between half and twice its real share of the rows.",
            lambda work, events: checks.classes_plausible(real_events.get(work), events),
        ),
        "time_span_plausible": (
            "The times lie in the real span, and cover about as much of it.",
            lambda work, events: checks.time_span_plausible(real_events.get(work), events),
        ),
    },
)
def synthetic_events(work: Work) -> Events:
    return read_synthetic_events(work)


def kind_of(work: Work) -> EntityKind:
    """How the table is compared with the real one: by its own entities if it has ids, and else by assigned ones."""
    return NATIVE if synthetic_events.get(work).ids else assigned_kind(work, assignment_of(work))


@Step(
    "synthetic",
    "One row per synthetic transaction: its own entity, or an assigned one.",
    ARRAY,
    reads=[synthetic_events, real_size_distribution, linker],
    settings=lambda work: {"the assignment mode": assignment_of(work), "the seed": str(work.partition.seed)},
    checks={
        "sizes_match": (
            "Entity sizes pass a KS test against the real ones, class by class.",
            lambda work, _: checks.sizes_match(sizes(work), with_entities(work), kind_of(work).size_tolerance),
        )
    },
)
def assigned_synthetic(work: Work) -> np.ndarray:
    return kind_of(work).with_entities(synthetic_events.get(work), work.partition.seed).entity.codes


def with_entities(work: Work) -> Events:
    """The table as a team would use it: under its own ids or, if it has none, under assigned ones."""
    events, codes = synthetic_events.get(work), assigned_synthetic.get(work)
    return events.with_ids(events.ids or numbered(codes))


@Step("synthetic_rules", TRIGGER_ROW.format("synthetic entity"), TRIGGERS, reads=[assigned_synthetic], parts=RULES)
def synthetic_triggers(work: Work, names: list[str]) -> list[Triggers]:
    return run_rules(with_entities(work), checked_rules(work, names), alerts=True)
