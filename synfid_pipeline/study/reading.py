"""Tables with their derived columns. The loader cannot add those itself, as the engine lies above it.

A `Source` is a table as it was given, `Reading` the config's settings for reading it, and `Events` the typed rows. The
*canonical order* is by time, and does not depend on the order in which the rows came.
"""

import logging
from dataclasses import replace

from ..config.reading import Reading
from ..engine.derived import Derived, parse_derived
from ..errors import InputError
from ..tables import loading
from ..tables.columns import Categories
from ..tables.events import Events
from ..tables.ordering import canonical
from ..tables.sources import Source


def _checked(source: Source, reading: Reading) -> Derived:
    """The project's derived columns, once it is sure that the source has what they read."""
    derived = parse_derived(reading.derive, reading.columns)
    ignored = [name for name in derived.columns if name in reading.ignore]
    if ignored:
        raise InputError(f"derive reads the column {ignored[0]!r}, which `ignore` leaves out")
    derived.check_names([*loading.column_names(source, reading), reading.columns["entity"]])
    return derived


def _added(events: Events, derived: Derived, *, check: bool) -> Events:
    """The events with their derived columns. `check` refuses arithmetic on words, and is for the real table.

    Each is a function of the row's other values, so the canonical order stays as it is.
    """
    if not derived.meanings:
        return events
    events = derived.add_to(events, check=check)
    for name in derived.meanings:
        column = events.columns[name]
        if isinstance(column, Categories):
            events = events.with_column(name, column.canonical())
    return events


def read_real(source: Source, reading: Reading) -> Events:
    """The whole real table, with its derived columns, in canonical order."""
    derived = _checked(source, reading)
    events = _added(loading.load_real(source, reading), derived, check=True)
    loading.limit_classes(events, source)  # Again, as the label may be derived.
    return events


def read_for_rules(source: Source, reading: Reading, needed: set[str]) -> Events:
    """The `needed` columns and the derived ones, in time order, which is enough to run rules on."""
    derived = _checked(source, reading)
    events = _added(loading.load_for_rules(source, reading, {*needed, *derived.columns}), derived, check=True)
    loading.limit_classes(events, source)
    return events


def read_synthetic(source: Source, real: Events, reading: Reading, *, keep_ids: bool = True) -> Events:
    """A synthetic table under the real one's schema, in canonical order, and without its ids unless `keep_ids`."""
    events = loading.load_synthetic(source, real, reading, keep_ids=keep_ids)
    events = _added(events, parse_derived(reading.derive, reading.columns), check=False)
    loading.limit_classes(events, source)
    return replace(events, schema=real.schema)


def read_holdout(source: Source, real: Events, reading: Reading) -> Events:
    """Further real entities, under the real table's schema. Warnings go to the log."""
    events = read_synthetic(source, real, reading)
    if not events.ids:
        raise InputError(f"{source.shown} has no ids in {reading.columns['entity']!r}. A holdout is real entities.")
    for warning in events.notes.warnings:
        logging.getLogger("synfid").warning(f"In the holdout: {warning}")
    return events


def derived_anew(events: Events, reading: Reading) -> Events:
    """A reference generator's events with their derived columns computed again, since it draws those as any others.

    Columns that are derived from the entity stay as they were drawn, as the generator's ids are no real ones.
    """
    derived = parse_derived(reading.derive, reading.columns)
    entity = reading.columns["entity"]
    meanings = {name: meaning for name, meaning in derived.meanings.items() if entity not in meaning.columns}
    if not meanings:
        return events
    return canonical(_added(events, replace(derived, meanings=meanings), check=False))
