"""From a source to an event table. The real table decides the types, and the synthetic one follows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ..config.reading import Reading
from ..errors import MAX_CLASSES, InputError, suggest
from .columns import Categories, matches, null_column
from .events import Events, Form, Kind
from .ordering import canonical, in_time_order
from .reader import Reader, columns_behind
from .sampling import sample
from .sources import Source
from .sources.base import named
from .times import CLOCK
from .units import DAY, HOUR, MICROSECONDS, SECOND, UNITS, YEAR, in_microseconds, recent_unit, unit_advice
from .values import to_categories, words_of

NUMBER_ROLES = ("amount", "account_age", "latitude", "longitude", "failed")
CATEGORY_ROLES = ("label", "merchant", "device", "ip", "country", "payment_method", "counterparty")
_OF_DAY = {"date", "day", "transaction", "trans", "txn", "tx"}
"""The words in the name of a column that holds the transaction's own day."""


def load_real(source: Source, reading: Reading) -> Events:
    """Every column but the derived ones, in canonical order."""
    events = canonical(_load_own(source, reading, column_names(source, reading), with_layout=True))
    limit_classes(events, source)
    return events


def load_for_rules(source: Source, reading: Reading, needed: set[str]) -> Events:
    """Only the needed columns, in time order. Enough for the engine, whose results ignore the order of ties."""
    events = in_time_order(_load_own(source, reading, needed))
    limit_classes(events, source)
    return events


def column_names(source: Source, reading: Reading) -> list[str]:
    """The source's columns that are not ignored, spelt as the roles spell them. A role's column must exist.

    A time of several columns is listed once, under its joint name.
    """
    time = reading.columns["time"]
    time_columns = columns_behind(source, time)
    names = [time if name in time_columns else name for name in _names_read(source, reading).values()]
    return [name for position, name in enumerate(names) if name != time or names.index(time) == position]


def _names_read(source: Source, reading: Reading) -> dict[int, str]:
    """The project's name for each column that is not ignored, by its position in the source."""
    roles = [name for name in reading.columns.values() if name not in reading.derive]
    as_role = {source.require(part): part for name in roles for part in columns_behind(source, name)}
    ignored = {match for name in reading.ignore for match in named(name, source.names)} - as_role.keys()
    return {position: as_role.get(name, name) for position, name in enumerate(source.names) if name not in ignored}


def _id_columns(source: Source, reading: Reading) -> list[str]:
    return columns_behind(source, reading.columns["entity"])


def _load_own(source: Source, reading: Reading, needed: Collection[str], *, with_layout: bool = False) -> Events:
    roles, kinds = reading.columns, dict[str, Kind | None]()
    for name in column_names(source, reading):
        if name in needed and name not in (roles["entity"], roles["time"]):
            has = {role for role in roles if roles[role] == name}
            is_category = has & {*CATEGORY_ROLES} or name in reading.entity_columns
            kinds[name] = "number" if has & {*NUMBER_ROLES} else "category" if is_category else None
    forms: dict[str, Form] = {}
    events = _read(source, reading, kinds, _id_columns(source, reading), forms=forms if with_layout else None)
    if with_layout:
        headers = source.content.names
        layout = {name: forms[name] | {"header": headers[at]} for at, name in _names_read(source, reading).items()}
        events = replace(events, schema=replace(events.schema, layout=layout, date_format=source.options.date_format))
    events.notes.warnings.extend(_time_warnings(events, source, source.options.time_unit or reading.time_unit))
    for name in reading.ignore:
        if not named(name, source.names):
            events.notes.warnings.append(f"There is no column {name!r} to ignore. {suggest(name, source.names)}")
    if events.notes.sample:
        events.notes.warnings.insert(
            0,
            f"This is a sample: {100 * (reading.sample or 1):g}% of the entities, whole, with {len(events):,} rows "
            f"({events.notes.sample:.1%}). Rules across entities alert less than on the whole table.",
        )
    return events


def _time_warnings(events: Events, source: Source, unit: str | None) -> list[str]:
    """Where the real times may mean something else than they were read as."""
    name, first, last = events.schema.roles["time"], int(events.time.min()), int(events.time.max())
    if events.schema.time_parts:
        return []
    if events.schema.dated:
        clocks = [
            other
            for other, column in events.columns.items()
            if isinstance(column, Categories) and len(column.levels) > 1 and matches(column.text[:100], CLOCK).all()
        ]
        if not clocks or np.any((events.time - first) % HOUR):
            return []
        if len(np.unique((events.time - first) % DAY)) > 2:  # Midnight moves by an hour in summer.
            return []
        return [
            f"{name!r} holds dates, and {clocks[0]!r} times of day. To read both, set `time: [{name}, {clocks[0]}]`."
        ]
    if unit == "d" and recent_unit(first / DAY, last / DAY) == "excel":
        return [
            f"As days since 1970, the times in {name!r} lie after 2059. "
            "If they are a spreadsheet's day numbers, set `time_unit: excel`."
        ]
    if unit:
        return []
    dates = [
        other for other in source.names if {"date", "day"} & set(words_of(other)) and set(words_of(other)) <= _OF_DAY
    ]
    if dates and dates[0] != name and first >= 0 and last <= 240000 * SECOND:  # As digits, 24:00:00.
        raise InputError(
            f"{source.shown}: {name!r} may hold times of day, and {dates[0]!r} their dates. Set "
            f"`time: [{dates[0]}, {name}]` if so, and else `time_unit`."
        )
    if last - first > 200 * YEAR or last > 1000 * YEAR:
        advice = unit_advice(first / SECOND, last / SECOND)
        raise InputError(f"{source.shown}: read as seconds, the times in {name!r} run over centuries. {advice}")
    return [
        f"The times in {name!r} are numbers, read as seconds: they span {(last - first) / DAY:.3g} days. "
        f"Set `time_unit` ({', '.join(UNITS)}) to confirm or correct that."
    ]


def _read(
    source: Source,
    reading: Reading,
    kinds: dict[str, Kind | None],
    ids: Sequence[str],
    real: Events | None = None,
    forms: dict[str, Form] | None = None,
) -> Events:
    """The table, or its sample. `ids` that are wholly empty in a synthetic table count as none."""
    warnings, drawn = source.warnings(), None
    if reading.sample and reading.sample < 1:
        rows = (real and real.notes.sample) or reading.sample
        drawn = sample(source, [*columns_behind(source, reading.columns["time"]), *kinds], ids, reading.sample, rows)
        if not len(drawn.rows):
            raise InputError(f"{source.shown} has no rows, or none in a sample of {reading.sample:g}. Raise `sample`.")
        source = drawn.source
    if real and (empty := [name for name in ids if to_categories(source.column(name)).nulls().all()]):
        warnings.append(f"The column {empty[0]!r} is empty, so entities are assigned.")
        ids = []
    events = Reader(source, reading, real, warnings, forms).read(kinds, ids)
    if not drawn:
        return events
    return replace(events, origin=drawn.rows[events.origin], notes=replace(events.notes, sample=drawn.share))


def load_synthetic(source: Source, real: Events, reading: Reading, *, keep_ids: bool = True) -> Events:
    """The real table's columns but the derived ones, with the real table's types, in canonical order."""
    roles = real.schema.roles
    kinds = {name: kind for name, kind in real.schema.kinds.items() if name not in reading.derive}
    for name in (*columns_behind(source, reading.columns["time"]), *kinds.keys() & {roles.get("label", "")}):
        source.require(name)
    present: dict[str, Kind | None] = {name: kind for name, kind in kinds.items() if source.find(name)}
    lacking = [name for name in _id_columns(source, reading) if not source.find(name)]
    events = _read(source, reading, present, [] if lacking or not keep_ids else _id_columns(source, reading), real)
    if not events.schema.dated and not events.schema.time_parts:
        _refuse_other_unit(events, real, source, source.options.time_unit or reading.time_unit or "s")
    limit_classes(events, source)
    columns = {
        name: events.columns[name] if name in present else null_column(len(events), numeric=kind != "category")
        for name, kind in kinds.items()
    }
    absent = [name for name in columns if name not in present and name not in reading.entity_columns]
    warnings = events.notes.warnings + _other_names(source, real, reading, lacking, absent)
    notes, schema = replace(events.notes, absent=absent, warnings=warnings), replace(real.schema, kinds=kinds)
    return canonical(replace(events, schema=schema, columns=columns, notes=notes))


def _other_names(source: Source, real: Events, reading: Reading, ids: list[str], absent: list[str]) -> list[str]:
    """Where a table lacks a column and has one of its own, that may be the same under another name."""
    known = [*real.schema.roles.values(), *real.schema.kinds, *real.schema.time_parts, *reading.ignore]
    extra = [name for name in source.names if not named(name, known)]
    lack = f"There is no column {ids[0]!r}, so entities are assigned." if ids else ""
    if ids and source.content.unnamed:
        return [lack + source.unnamed_hint(ids[0])]
    if not extra or not (ids or absent):
        return [lack] if 0 < len(ids) < len(reading.entity_columns) else []
    return [
        f"{lack} Only this table has {', '.join(map(repr, extra[:8]))}{' and others' * (len(extra) > 8)}. "
        f"If one stands for {(ids or absent)[0]!r}, set `rename: {{{extra[0]}: {(ids or absent)[0]}}}`.".strip()
    ]


def limit_classes(events: Events, source: Source) -> None:
    if events.schema.roles.get("label") in events.columns:
        classes = np.count_nonzero(events.role("label").categories.counts())
        if classes > MAX_CLASSES:
            raise InputError(
                f"{source.shown}: the label {events.schema.roles['label']!r} has {classes:,} different values, over "
                f"the limit of {MAX_CLASSES} classes. A label is a class such as 0 or 1, not a score."
            )


def _refuse_other_unit(events: Events, real: Events, source: Source, unit: str) -> None:
    first, last = float(real.time[0]), float(real.time[-1])
    middle = float(np.median(events.time))
    if first - (last - first) <= middle <= last + (last - first):
        return
    lowest, number, highest = (
        float(time) / MICROSECONDS[unit] for time in (events.time.min(), middle, events.time.max())
    )
    if fitting := [other for other in UNITS if first < in_microseconds(number, other) <= last]:
        # Counts that start near zero lie inside in every smaller unit too. The right one also spans about as much.
        other = max(fitting, key=lambda other: in_microseconds(highest, other) - in_microseconds(lowest, other))
        raise InputError(
            f"{source.shown}: read in {unit!r}, the times lie far outside the real span; in {other!r} they lie "
            f"inside it. Set `time_unit: {other}` for this table."
        )
