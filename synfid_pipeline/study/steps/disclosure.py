"""Whether a real person can be found in a generator's table.

`@Step` caches the search, to be read by `.get(work)`. `Work` holds the project and the generator and seed in question.
"""

import logging
from collections.abc import Callable

from ...evaluation.disclosure.tables import SearchedTables, WholeTable
from ...evaluation.disclosure.verdict import search_tables
from ...results.disclosure import SEARCHES, Disclosure, SearchName
from ...schema.table import schema_of
from ...store.cache import typed
from ...tables.events import Events
from ...tables.sources import Source
from ...tables.sources.base import named
from ..shards.budget import is_large
from ..shards.table import Shards
from ..step import Step, Work
from ..whole_tables import from_shards, own_columns, whole_table
from .audit import audit, audit_of
from .real import holdout_events, real_events
from .sharded import real_shards
from .synthetic import synthetic_events, synthetic_source
from .whole import synthetic_shards

TURNED_OFF = Disclosure(
    verdict="unchecked",
    findings=[],
    cautions=["Disclosure was not checked, as the layer `copying` is turned off."],
    searches=dict.fromkeys(SEARCHES, "not_run"),
)
_ON_ONE_PART: dict[SearchName, str] = {
    "outliers": "the test for a crowd at the moment of a real burst",
    "membership": "the scores of membership that model the table",
}


@Step(
    "decision",
    "One row per way in which real data gets out: a finding of one of the six searches. With the verdict.",
    typed(Disclosure),
    reads=[synthetic_events, holdout_events, audit],
    needed=lambda work: "copying" in work.method.active_layers,
)
def disclosure(work: Work) -> Disclosure:
    logging.getLogger("synfid").info("Searching the table for real rows, histories and identifiers")
    real, source = real_events.get(work), synthetic_source(work)
    real_table, holdout = _real_tables(work)
    synthetic = _every_row(work, source, synthetic_events.get(work), synthetic_shards)
    # The generator's file may have columns that the real table lacks. They are searched too.
    columns = own_columns(source, real, work.method) if source else {}
    result = search_tables(SearchedTables(schema_of(real), real_table, synthetic, holdout, columns), audit_of(work))
    # A table that is too large for memory was searched part by part, and the result must say what that can miss.
    if len(real_table.parts) > 1 or len(synthetic.parts) > 1:
        result = _with_limits_of_parts(result, max(len(real_table.parts), len(synthetic.parts)))
    unread = [
        f"The table has the column {name!r}, which `ignore` leaves out, so it was not searched."
        for name in work.method.ignore
        if source and named(name, source.names)
    ]
    return result.model_copy(update={"cautions": [*unread, *result.cautions]})


def _with_limits_of_parts(result: Disclosure, parts: int) -> Disclosure:
    """The result, in which each search that ran says what it does on only one of the tables' so many parts."""
    details, cautions = dict(result.details), list(result.cautions)
    for name, what in _ON_ONE_PART.items():
        if result.searches[name] != "not_run":
            cautions.append(f"The tables were searched in up to {parts} parts, and {what} used only the first.")
            details[name] = details[name].model_copy(update={"coverage": f"{details[name].coverage} {cautions[-1]}"})
    return result.model_copy(update={"details": details, "cautions": cautions})


def _every_row(work: Work, source: Source | None, scored: Events, shards_of: Callable[[Work], Shards]) -> WholeTable:
    """The whole of a table whose `scored` rows may be a sample. A large one's shards serve, if they lack no row."""
    if source and scored.ids and is_large(scored, work.method) and not shards_of(work).dropped_rows:
        return from_shards(shards_of(work))
    return whole_table(source, scored, real_events.get(work), work.method)


def _real_tables(work: Work) -> tuple[WholeTable, WholeTable | None]:
    """Every row of the real table and of any holdout, even if a sample is scored. All generators share one reading."""
    real, holdout = real_events.get(work), holdout_events.get(work)

    def read() -> tuple[WholeTable, WholeTable | None]:
        sources = work.inputs.real_sources()
        held_out = whole_table(sources[1], holdout, real, work.method) if holdout else None
        return _every_row(work, sources[0], real, real_shards), held_out

    return work.cache.once(("whole tables", holdout_events.tasks(work)[0].key), read)


def disclosure_of(work: Work) -> Disclosure:
    """The step's result, also where the layer `copying` is off and the step has none."""
    return disclosure.get(work) if disclosure.needed(work) else TURNED_OFF
