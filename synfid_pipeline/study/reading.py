"""Tables with their derived columns. The loader cannot add those itself, as the engine lies above it."""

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
    derived = parse_derived(reading.derive, reading.columns)
    if ignored := [name for name in derived.columns if name in reading.ignore]:
        raise InputError(f"derive reads the column {ignored[0]!r}, which `ignore` leaves out")
    derived.check_names([*loading.column_names(source, reading), reading.columns["entity"]])
    return derived


def _added(events: Events, derived: Derived, *, check: bool) -> Events:
    """Each is a function of the row's other values, so the canonical order stays as it is."""
    if not derived.meanings:
        return events
    events = derived.add_to(events, check=check)
    for name in derived.meanings:
        if isinstance(column := events.columns[name], Categories):
            events = events.with_column(name, column.canonical())
    return events


def read_real(source: Source, reading: Reading) -> Events:
    derived = _checked(source, reading)
    loading.limit_classes(events := _added(loading.load_real(source, reading), derived, check=True), source)
    return events


def read_for_rules(source: Source, reading: Reading, needed: set[str]) -> Events:
    derived = _checked(source, reading)
    events = _added(loading.load_for_rules(source, reading, {*needed, *derived.columns}), derived, check=True)
    loading.limit_classes(events, source)
    return events


def read_synthetic(source: Source, real: Events, reading: Reading, *, keep_ids: bool = True) -> Events:
    events = loading.load_synthetic(source, real, reading, keep_ids=keep_ids)
    events = _added(events, parse_derived(reading.derive, reading.columns), check=False)
    loading.limit_classes(events, source)
    return replace(events, schema=real.schema)


def read_holdout(source: Source, real: Events, reading: Reading) -> Events:
    if not (events := read_synthetic(source, real, reading)).ids:
        raise InputError(f"{source.shown} has no ids in {reading.columns['entity']!r}. A holdout is real entities.")
    for warning in events.notes.warnings:
        logging.getLogger("synfid").warning(f"In the holdout: {warning}")
    return events


def derived_anew(events: Events, reading: Reading) -> Events:
    """For a reference generator, which treats derived columns as any others. Its ids are no real ones."""
    derived = parse_derived(reading.derive, reading.columns)
    own = {
        name: meaning for name, meaning in derived.meanings.items() if reading.columns["entity"] not in meaning.columns
    }
    return canonical(_added(events, replace(derived, meanings=own), check=False)) if own else events
