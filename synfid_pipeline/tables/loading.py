"""From a source to an event table. The real table decides the types, and the synthetic one follows.

A `Source` is a table as it was given, and `Reading` the config's roles and settings for it. `Events` are the typed
rows. Their *canonical order* is by time and then by content, so it does not depend on the order in the file.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ..config.fields import Kind
from ..config.reading import Reading
from ..errors import MAX_CLASSES, InputError, suggest
from .columns import Categories, Column, matches, null_column
from .events import ColumnKind, Events, Form
from .ordering import canonical, in_time_order
from .reader import Reader, columns_behind
from .sampling import sample
from .sources import Source
from .sources.base import named
from .times import CLOCK
from .units import DAY, HOUR, MICROSECONDS, SECOND, UNITS, YEAR, in_microseconds, recent_unit, unit_advice
from .values import to_categories, words_of

NUMBER_ROLES = ("amount", "account_age", "latitude", "longitude", "failed")
CATEGORY_ROLES = ("label", "person", "merchant", "device", "ip", "country", "payment_method", "counterparty")
_KINDS_OF_ROLES: dict[str, tuple[Kind, ...]] = {
    **dict.fromkeys(CATEGORY_ROLES, ("identifier", "category", "text")),
    **dict.fromkeys(NUMBER_ROLES, ("number",)),
    **dict.fromkeys(("entity", "person"), ("identifier",)),
    "label": ("category",),
    "time": ("time",),
}
_READ_AS: dict[Kind, ColumnKind | None] = {
    "identifier": "category",
    "category": "category",
    "text": "category",
    "number": "number",
    "time": "time",
}
_OF_DAY = {"date", "day", "transaction", "trans", "txn", "tx"}
"""The words in the name of a column that holds the transaction's own day."""


def load_real(source: Source, reading: Reading) -> Events:
    """The real table, with every column but the derived ones, in canonical order."""
    events = canonical(_load_real_columns(source, reading, column_names(source, reading), with_layout=True))
    limit_classes(events, source)
    return events


def load_for_rules(source: Source, reading: Reading, needed: set[str]) -> Events:
    """Only the needed columns, in time order. Enough for the engine, whose results ignore the order of ties."""
    events = in_time_order(_load_real_columns(source, reading, needed))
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
    # By header, the config's spelling of each column behind a role. Those are read even if `ignore` names them.
    as_role = {source.require(part): part for name in roles for part in columns_behind(source, name)}
    ignored = {match for name in reading.ignore for match in named(name, source.names)} - as_role.keys()
    return {position: as_role.get(name, name) for position, name in enumerate(source.names) if name not in ignored}


def _id_columns(source: Source, reading: Reading) -> list[str]:
    """The source's columns that together name the entity."""
    return columns_behind(source, reading.columns["entity"])


def _demanded_kind(name: str, reading: Reading) -> ColumnKind | None:
    """The kind that a column's roles or `kinds` demand; None where its values decide."""
    roles = {role for role, column in reading.columns.items() if column == name}
    if roles.intersection(NUMBER_ROLES):
        return "number"
    if roles.intersection(CATEGORY_ROLES) or name in reading.entity_columns:
        return "category"
    return _READ_AS[reading.kinds[name]] if name in reading.kinds else None


def check_kinds(source: Source, reading: Reading) -> None:
    """Raise an InputError if `kinds` names no column, or gives one a kind that its role rules out."""
    known = [*column_names(source, reading), *reading.derive]
    for name, kind in reading.kinds.items():
        is_inside_a_column = any(name.startswith((f"{column}.", f"{column}[")) for column in known)
        if name not in known and not is_inside_a_column:
            if named(name, reading.ignore):
                raise InputError(f"kinds: the column {name!r} is under `ignore`")
            hint = suggest(reading.columns.get(name, name), known)  # It may be a role's name.
            raise InputError(f"kinds: {source.shown} has no column {name!r}. {hint}")
        for role, column in reading.columns.items():
            allowed = _KINDS_OF_ROLES.get(role)
            if column == name and allowed and kind not in allowed:
                raise InputError(
                    f"kinds: {name!r} has the role {role!r}, so its kind is {' or '.join(allowed)}, and not {kind}"
                )
    parts = reading.entity_columns
    if parts and all(reading.kinds.get(part, "identifier") != "identifier" for part in parts):
        raise InputError("kinds: one of the entity's columns must stay an identifier, or real ids would be written")


def _load_real_columns(
    source: Source, reading: Reading, needed: Collection[str], *, with_layout: bool = False
) -> Events:
    """The entity, the time and the `needed` columns of a table that decides its own types, in the source's order.

    `with_layout` also notes in the schema how each column is written, and needs all of them to be read.
    """
    check_kinds(source, reading)
    entity_and_time = reading.columns["entity"], reading.columns["time"]
    names = [name for name in column_names(source, reading) if name in needed and name not in entity_and_time]
    kinds = {name: _demanded_kind(name, reading) for name in names}
    forms: dict[str, Form] = {}
    events = _read(source, reading, kinds, _id_columns(source, reading), forms=forms if with_layout else None)
    if with_layout:
        headers = source.content.names
        layout = {name: forms[name] | {"header": headers[at]} for at, name in _names_read(source, reading).items()}
        options, separator = source.options, source.content.separator
        schema = replace(events.schema, layout=layout, date_format=options.date_format)
        events = replace(events, schema=replace(schema, separator=separator, encoding=separator and options.encoding))
    warnings = events.notes.warnings
    warnings.extend(_time_warnings(events, source, source.options.time_unit or reading.time_unit))
    for name in reading.ignore:
        if not named(name, source.names):
            warnings.append(f"There is no column {name!r} to ignore. {suggest(name, source.names)}")
    if events.notes.sample:
        warnings.insert(
            0,
            f"This is a sample: {100 * (reading.sample or 1):g}% of the entities, whole, with {len(events):,} rows "
            f"({events.notes.sample:.1%}). Rules across entities alert less than on the whole table.",
        )
    return events


def _time_warnings(events: Events, source: Source, unit: str | None) -> list[str]:
    """Where the real times may mean something else than they were read as. `unit` is the stated `time_unit`."""
    if events.schema.time_parts:
        return []
    if events.schema.dated:
        return _unread_clock_warnings(events)
    if not unit:
        return _assumed_seconds_warnings(events, source)
    if unit == "d" and recent_unit(events.time.min() / DAY, events.time.max() / DAY) == "excel":
        return [
            f"As days since 1970, the times in {events.schema.roles['time']!r} lie after 2059. "
            "If they are a spreadsheet's day numbers, set `time_unit: excel`."
        ]
    return []


def _unread_clock_warnings(events: Events) -> list[str]:
    """A warning if the time column holds only days, and another column times of day."""

    def holds_clocks(column: Column) -> bool:
        if not isinstance(column, Categories) or len(column.levels) < 2:
            return False
        return bool(matches(column.text[:100], CLOCK).all())  # Its first values will do.

    clocks = [name for name, column in events.columns.items() if holds_clocks(column)]
    if not clocks:
        return []
    # Mere days all have one time of day in UTC, or two, since midnight moves by an hour in summer.
    elapsed = events.time - events.time.min()
    if np.any(elapsed % HOUR) or len(np.unique(elapsed % DAY)) > 2:
        return []
    name = events.schema.roles["time"]
    return [f"{name!r} holds dates, and {clocks[0]!r} times of day. To read both, set `time: [{name}, {clocks[0]}]`."]


def _assumed_seconds_warnings(events: Events, source: Source) -> list[str]:
    """The warning for numbers that were read as seconds for want of a unit. An InputError if that looks wrong."""
    name = events.schema.roles["time"]
    first, last = int(events.time.min()), int(events.time.max())

    def is_named_as_date(header: str) -> bool:
        words = set(words_of(header))
        return bool(words & {"date", "day"}) and words <= _OF_DAY

    dates = [header for header in source.names if is_named_as_date(header)]
    may_be_clocks = first >= 0 and last <= 240000 * SECOND  # As digits, 24:00:00.
    if dates and dates[0] != name and may_be_clocks:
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
    kinds: dict[str, ColumnKind | None],
    ids: Sequence[str],
    real: Events | None = None,
    forms: dict[str, Form] | None = None,
) -> Events:
    """The table, or its sample, in the source's order.

    Args:
        source: The table.
        reading: The project's roles and settings.
        kinds: The columns to read beside the time and the entity, each with its kind, or None to infer that.
        ids: The entity's columns. In a synthetic table, they count as none if one is wholly empty.
        real: For a synthetic table, the real one.
        forms: Where given, it is filled with how the source writes each column.
    """
    warnings, drawn = source.warnings(), None
    if reading.sample and reading.sample < 1:
        # A table without ids is cut to the same share of its rows as the real one.
        row_share = real.notes.sample if real and real.notes.sample else reading.sample
        names = [*columns_behind(source, reading.columns["time"]), *kinds]
        drawn = sample(source, names, ids, reading.sample, row_share)
        if not len(drawn.rows):
            raise InputError(f"{source.shown} has no rows, or none in a sample of {reading.sample:g}. Raise `sample`.")
        source = drawn.source
    empty = [name for name in ids if real and to_categories(source.column(name)).nulls().all()]
    if empty:
        warnings.append(f"The column {empty[0]!r} is empty, so entities are assigned.")
        ids = []
    events = Reader(source, reading, real, warnings, forms).read(kinds, ids)
    if not drawn:
        return events
    return replace(events, origin=drawn.rows[events.origin], notes=replace(events.notes, sample=drawn.share))


def load_synthetic(source: Source, real: Events, reading: Reading, *, keep_ids: bool = True) -> Events:
    """A synthetic table with the real one's columns and types, but no derived ones, in canonical order.

    A column that it lacks is null. It has no ids if it lacks their columns, or if `keep_ids` is false.
    """
    roles = real.schema.roles
    kinds = {name: kind for name, kind in real.schema.kinds.items() if name not in reading.derive}
    for name in columns_behind(source, reading.columns["time"]):
        source.require(name)
    if roles.get("label") in kinds:
        source.require(roles["label"])

    present: dict[str, ColumnKind | None] = {name: kind for name, kind in kinds.items() if source.find(name)}
    id_columns = _id_columns(source, reading)
    lacking = [name for name in id_columns if not source.find(name)]
    has_ids = keep_ids and not lacking
    events = _read(source, reading, present, id_columns if has_ids else [], real)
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


def _other_names(
    source: Source, real: Events, reading: Reading, lacking_ids: list[str], absent: list[str]
) -> list[str]:
    """A warning where a synthetic table lacks a column and has another, which may be the same under another name.

    `lacking_ids` are the entity's columns that it lacks, and `absent` the others.
    """
    known = [*real.schema.roles.values(), *real.schema.kinds, *real.schema.time_parts, *reading.ignore]
    extra = [name for name in source.names if not named(name, known)]
    lacking = lacking_ids or absent
    no_ids = f"There is no column {lacking_ids[0]!r}, so entities are assigned." if lacking_ids else ""
    if lacking_ids and source.content.unnamed:
        return [no_ids + source.unnamed_hint(lacking_ids[0])]
    if not extra or not lacking:
        has_part_of_ids = 0 < len(lacking_ids) < len(reading.entity_columns)
        return [no_ids] if has_part_of_ids else []
    most_listed = 8
    listed = ", ".join(map(repr, extra[:most_listed]))
    if len(extra) > most_listed:
        listed += " and others"
    advice = f"If one stands for {lacking[0]!r}, set `rename: {{{extra[0]}: {lacking[0]}}}`."
    return [f"{no_ids} Only this table has {listed}. {advice}".strip()]


def limit_classes(events: Events, source: Source) -> None:
    """Raise an InputError, which names the source, if the label has too many values to be classes."""
    if events.schema.roles.get("label") in events.columns:
        classes = np.count_nonzero(events.role("label").categories.counts())
        if classes > MAX_CLASSES:
            raise InputError(
                f"{source.shown}: the label {events.schema.roles['label']!r} has {classes:,} different values, over "
                f"the limit of {MAX_CLASSES} classes. A label is a class such as 0 or 1, not a score."
            )


def _refuse_other_unit(events: Events, real: Events, source: Source, unit: str) -> None:
    """Raise an InputError if numeric times, read in `unit`, lie far from the real ones, and another unit would fit."""
    first, last = float(real.time[0]), float(real.time[-1])
    span = last - first
    median_time = float(np.median(events.time))
    if first - span <= median_time <= last + span:
        return
    # The numbers as the table has them.
    lowest, median, highest = (
        float(time) / MICROSECONDS[unit] for time in (events.time.min(), median_time, events.time.max())
    )
    fitting = [other for other in UNITS if first < in_microseconds(median, other) <= last]
    if fitting:
        # Counts that start near zero lie inside in every smaller unit too. The right one also spans about as much.
        best = max(fitting, key=lambda other: in_microseconds(highest, other) - in_microseconds(lowest, other))
        raise InputError(
            f"{source.shown}: read in {unit!r}, the times lie far outside the real span; in {best!r} they lie "
            f"inside it. Set `time_unit: {best}` for this table."
        )
