"""From a source to an event table. The real table decides the types, and the synthetic one follows."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ..compiled import in_parallel
from ..config.reading import Reading
from ..config.sources import ReadOptions
from ..errors import MAX_CLASSES, InputError
from .columns import Categories, Column, Numbers, matches, null_column
from .events import Events, Kind, Notes, Schema
from .ordering import canonical, in_time_order
from .sources import Source
from .times import ISO, MICROSECONDS, NO_TIME, SECOND, YEAR, Times, to_times
from .values import MISSING, is_text, looks_numeric, plain, to_categories, to_numbers

NUMBER_ROLES = ("amount", "account_age", "latitude", "longitude", "failed")
CATEGORY_ROLES = ("label", "merchant", "device", "ip", "country", "payment_method", "counterparty")


def load_real(source: Source, reading: Reading) -> Events:
    """Every column, in canonical order."""
    events = canonical(_load_own(source, reading, source.names))
    _limit_classes(events, source)
    return events


def load_for_rules(source: Source, reading: Reading, needed: set[str]) -> Events:
    """Only the needed columns, in time order. Enough for the engine, whose results ignore the order of ties."""
    events = in_time_order(_load_own(source, reading, needed))
    if reading.columns.get("label") in needed:
        _limit_classes(events, source)
    return events


def column_names(source: Source, reading: Reading) -> list[str]:
    """The source's columns, spelt as the roles spell them. A role's column must exist."""
    as_role = {source.require(name): name for name in reading.columns.values()}
    return [as_role.get(name, name) for name in source.names]


def _load_own(source: Source, reading: Reading, needed: Collection[str]) -> Events:
    roles, wanted = reading.columns, {source.find(name) for name in needed}
    kinds: dict[str, Kind | None] = {}
    for name, own in zip(column_names(source, reading), source.names, strict=True):
        if own in wanted and name not in (roles["entity"], roles["time"]):
            has = {role for role in roles if roles[role] == name}
            kinds[name] = "number" if has & {*NUMBER_ROLES} else "category" if has & {*CATEGORY_ROLES} else None
    events = _Reader(source, reading).read(kinds, with_ids=True)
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
    return events


def load_synthetic(source: Source, real: Events, reading: Reading) -> Events:
    """The real table's columns with the real table's types, in canonical order."""
    roles, reader = real.schema.roles, _Reader(source, reading, real)
    for role in ("time", "label"):
        if role in roles:
            source.require(roles[role])
    present: dict[str, Kind | None] = {name: kind for name, kind in real.schema.kinds.items() if source.find(name)}
    with_ids = source.find(roles["entity"]) is not None
    if with_ids and to_categories(source.column(roles["entity"])).nulls().all():
        reader.warnings.append(f"The column {roles['entity']!r} is empty, so entities are assigned.")
        with_ids = False
    events = reader.read(present, with_ids=with_ids)
    if not events.schema.dated:
        _refuse_other_unit(events, real, source, source.options.time_unit or reading.time_unit or "s")
    _limit_classes(events, source)
    columns = {
        name: events.columns[name] if name in present else null_column(len(events), numeric=kind != "category")
        for name, kind in real.schema.kinds.items()
    }
    notes = replace(events.notes, absent=[name for name in columns if name not in present])
    return canonical(replace(events, schema=real.schema, columns=columns, notes=notes))


def load_holdout(source: Source, real: Events, reading: Reading) -> Events:
    if not (events := load_synthetic(source, real, reading)).ids:
        raise InputError(f"{source.shown} has no ids in {reading.columns['entity']!r}. A holdout is real entities.")
    return events


def _limit_classes(events: Events, source: Source) -> None:
    if "label" in events.schema.roles:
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


@dataclass
class _Reader:
    source: Source
    reading: Reading
    real: Events | None = None
    """Given for a synthetic table, where an unreadable cell in a column without a role becomes null."""
    warnings: list[str] = field(default_factory=list)

    def read(self, kinds: dict[str, Kind | None], *, with_ids: bool) -> Events:
        entity, time = self.reading.columns["entity"], self.reading.columns["time"]
        times = self._times(time)
        rows = len(times.values)
        if rows == 0:
            raise InputError(f"{self.source.shown} has no rows")
        wanted: dict[str, Kind | None] = kinds | ({entity: "category"} if with_ids else {})
        # Very large tables go a column at a time, so that only one is held twice.
        read = in_parallel(lambda name: self._column(name, wanted[name]), wanted, rows=rows if rows < 10**7 else 0)
        columns = {name: column for name, (_, column, _) in zip(wanted, read, strict=True)}
        found = {name: kind for name, (kind, _, _) in zip(wanted, read, strict=True) if name != entity}
        self.warnings += [warning for _, _, warnings in read for warning in warnings]
        ids = columns.pop(entity).categories if with_ids else None
        origin = np.arange(rows, dtype=np.int32)
        schema = Schema(self.reading.columns, found, times.dated, self.reading.timezone)
        events = Events(schema, times.values, ids, columns, origin=origin)
        unusable = times.values == NO_TIME
        if ids:
            unusable |= ids.nulls()
        if (dropped := int(np.count_nonzero(unusable))) == rows:
            raise InputError(f"{self.source.shown} has no row with {'both an entity and ' if ids else ''}a time")
        if dropped:
            lack = "no entity or no time" if ids else "no time"
            self.warnings.append(f"{dropped:,} of {rows:,} rows have {lack}, and were dropped.")
            events = events.take(~unusable)
        elif ids:
            events = events.with_ids(ids.compact())
        if events.ids:
            self._check_ids(events.ids)
        return replace(events, notes=Notes(dropped, [], self.warnings))

    def _where(self, name: str) -> str:
        return f"{self.source.shown}, column {name!r}"

    def _times(self, name: str) -> Times:
        options = self.source.options
        options = options.model_copy(update={"time_unit": options.time_unit or self.reading.time_unit})
        return to_times(self.source.column(name), self._where(name), options)

    def _check_ids(self, ids: Categories) -> None:
        name = self.reading.columns["entity"]
        if not is_text(ids.levels.type):
            return
        if matches(ids.levels[:1000], r"^\d[.,]\d+E\+\d+$").all():
            raise InputError(f"{self._where(name)}: a spreadsheet has rounded these ids. Export them as text.")
        if len(ids.levels) < 10**6 and (spelt := matches(ids.levels, MISSING)).any():
            self.warnings.append(
                f"{ids.counts()[spelt].sum():,} rows have an id in {name!r} that reads like a missing value. "
                "It counts as an entity; leave the cells empty if it is none."
            )

    def _column(self, name: str, kind: Kind | None) -> tuple[Kind, Column, list[str]]:
        values, where, decimal = plain(self.source.column(name)), self._where(name), self.source.options.decimal
        has_role, kind = name in self.reading.columns.values(), kind or infer_kind(values, decimal)
        if kind == "category":
            like = self.real and self.real.columns.get(name)
            return kind, to_categories(values, like.categories if like else None), []
        if kind == "number":
            numbers, unread = to_numbers(values, where, decimal, strict=has_role or not self.real)
        else:
            options = ReadOptions(time_unit=self.reading.time_unit or "s")
            try:
                times = to_times(values, where, options, strict=not self.real).values
            except InputError:
                if not self.real:
                    return "category", to_categories(values), []
                times = np.full(len(values), NO_TIME)
            numbers = np.where(times == NO_TIME, np.nan, times / SECOND)
            unread = int(np.sum(times == NO_TIME) - to_categories(values).nulls().sum()) if self.real else 0
        warnings = []
        if unread:
            warnings.append(f"{unread:,} values of {name!r} are not of the real column's type, and count as null.")
        if (infinite := np.isinf(numbers)).any():
            warnings.append(f"{infinite.sum():,} values of {name!r} are infinite, and count as null.")
            numbers = np.where(infinite, np.nan, numbers)
        return kind, Numbers(numbers), warnings


def infer_kind(values: pa.ChunkedArray, decimal: str | None) -> Kind:
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return "time"
    if is_text(values.type) and len(top := values.drop_null()[:100]) and matches(top, ISO).all():
        return "time"
    return "number" if looks_numeric(values, decimal) else "category"
