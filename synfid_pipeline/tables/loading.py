"""From a source to an event table. The real table decides the types, and the synthetic one follows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ..config.reading import Reading
from ..errors import MAX_CLASSES, InputError, suggest
from .columns import null_column
from .events import Events, Kind
from .ordering import canonical, in_time_order
from .reader import Reader
from .sampling import sample
from .sources import Source
from .sources.base import named
from .times import MICROSECONDS, SECOND, YEAR
from .values import to_categories

NUMBER_ROLES = ("amount", "account_age", "latitude", "longitude", "failed")
CATEGORY_ROLES = ("label", "merchant", "device", "ip", "country", "payment_method", "counterparty")


def load_real(source: Source, reading: Reading) -> Events:
    """Every column but the derived ones, in canonical order."""
    events = canonical(_load_own(source, reading, column_names(source, reading)))
    limit_classes(events, source)
    return events


def load_for_rules(source: Source, reading: Reading, needed: set[str]) -> Events:
    """Only the needed columns, in time order. Enough for the engine, whose results ignore the order of ties."""
    events = in_time_order(_load_own(source, reading, needed))
    limit_classes(events, source)
    return events


def column_names(source: Source, reading: Reading) -> list[str]:
    """The source's columns that are not ignored, spelt as the roles spell them. A role's column must exist."""
    roles = [name for role, name in reading.columns.items() if role != "entity" and name not in reading.derive]
    as_role = {source.require(name): name for name in [*_id_columns(source, reading), *roles]}
    ignored = {own for name in reading.ignore for own in named(name, source.names)} - as_role.keys()
    return [as_role.get(name, name) for name in source.names if name not in ignored]


def _id_columns(source: Source, reading: Reading) -> list[str]:
    """An export gives an entity of several columns as one, under their joint name."""
    entity = reading.columns["entity"]
    return reading.entity_columns if reading.entity_columns and not source.find(entity) else [entity]


def _load_own(source: Source, reading: Reading, needed: Collection[str]) -> Events:
    roles, kinds = reading.columns, dict[str, Kind | None]()
    for name in column_names(source, reading):
        if name in needed and name not in (roles["entity"], roles["time"]):
            has = {role for role in roles if roles[role] == name}
            is_category = has & {*CATEGORY_ROLES} or name in reading.entity_columns
            kinds[name] = "number" if has & {*NUMBER_ROLES} else "category" if is_category else None
    events = _read(source, reading, kinds, _id_columns(source, reading))
    span = int(events.time.max()) - int(events.time.min())
    if not events.schema.dated and not (reading.time_unit or source.options.time_unit):
        if span > 200 * YEAR or events.time.max() > 1000 * YEAR:
            raise InputError(
                f"{source.shown}: read as seconds, the times in {roles['time']!r} run over centuries. Set `time_unit`."
            )
        events.notes.warnings.append(
            f"The times in {roles['time']!r} are numbers, read as seconds: they span {span / SECOND / 86400:.3g} days. "
            "Set `time_unit` to confirm or correct that."
        )
    for name in reading.ignore:
        if not named(name, source.names):
            events.notes.warnings.append(f"There is no column {name!r} to ignore. {suggest(name, source.names)}")
    if events.notes.sample:
        events.notes.warnings.insert(
            0,
            f"This is a sample: {100 * (reading.sample or 1):g}% of the entities, whole, with {len(events):,} rows "
            f"({events.notes.sample:.1%}). Rules across entities alert less than on the whole table, and copies of "
            "rows outside the sample go unseen.",
        )
    return events


def _read(
    source: Source, reading: Reading, kinds: dict[str, Kind | None], ids: Sequence[str], real: Events | None = None
) -> Events:
    """The table, or its sample. `ids` that are wholly empty in a synthetic table count as none."""
    warnings, drawn = list(source.content.warnings), None
    if reading.sample and reading.sample < 1:
        rows = (real and real.notes.sample) or reading.sample
        drawn = sample(source, [reading.columns["time"], *kinds], ids, reading.sample, rows)
        if not len(drawn.rows):
            raise InputError(f"{source.shown} has no rows, or none in a sample of {reading.sample:g}. Raise `sample`.")
        source = drawn.source
    if real and (empty := [name for name in ids if to_categories(source.column(name)).nulls().all()]):
        warnings.append(f"The column {empty[0]!r} is empty, so entities are assigned.")
        ids = []
    events = Reader(source, reading, real, warnings).read(kinds, ids)
    if not drawn:
        return events
    return replace(events, origin=drawn.rows[events.origin], notes=replace(events.notes, sample=drawn.share))


def load_synthetic(source: Source, real: Events, reading: Reading, *, keep_ids: bool = True) -> Events:
    """The real table's columns but the derived ones, with the real table's types, in canonical order."""
    roles = real.schema.roles
    kinds = {name: kind for name, kind in real.schema.kinds.items() if name not in reading.derive}
    for name in (roles["time"], *kinds.keys() & {roles.get("label", "")}):
        source.require(name)
    present: dict[str, Kind | None] = {name: kind for name, kind in kinds.items() if source.find(name)}
    lacking = [name for name in _id_columns(source, reading) if not source.find(name)]
    events = _read(source, reading, present, [] if lacking or not keep_ids else _id_columns(source, reading), real)
    if not events.schema.dated:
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
    known = [*real.schema.roles.values(), *real.schema.kinds, *reading.ignore]
    extra = [name for name in source.names if not named(name, known)]
    lack = f"There is no column {ids[0]!r}, so entities are assigned." if ids else ""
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
    for other, factor in MICROSECONDS.items():
        if first < middle / MICROSECONDS[unit] * factor <= last:
            raise InputError(
                f"{source.shown}: read in {unit!r}, the times lie far outside the real span; in {other!r} they lie "
                f"inside it. Set `time_unit: {other}` for this table."
            )
