"""Types a source's columns, and says what was odd about them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Floats, in_parallel
from ..config.reading import Reading
from ..config.sources import ReadOptions
from ..errors import InputError
from .columns import HUGE, Categories, Column, Numbers, matches
from .encoding import distinct
from .events import Events, Kind, Notes, Schema
from .sources import Source
from .times import DATE_LIKE, NO_TIME, SECOND, Times, to_times
from .values import (
    MISSING,
    doubtful_point,
    is_text,
    looks_numeric,
    plain,
    to_categories,
    to_numbers,
    trimmed,
    words_among_numbers,
)


@dataclass
class Reader:
    source: Source
    reading: Reading
    real: Events | None = None
    """Given for a synthetic table, where an unreadable cell in a column without a role becomes null."""
    warnings: list[str] = field(default_factory=list)

    def read(self, kinds: dict[str, Kind | None], id_columns: Sequence[str]) -> Events:
        """The rows that have a time and, given `id_columns`, an entity. A kind that is None is inferred."""
        times = self._times(self.reading.columns["time"])
        rows = len(times.values)
        if rows == 0:
            raise InputError(f"{self.source.shown} has no rows")
        wanted: dict[str, Kind | None] = kinds | {name: "category" for name in id_columns if name not in kinds}
        # Very large tables go a column at a time, so that only one is held twice.
        read = in_parallel(lambda name: self._column(name, wanted[name]), wanted, rows=rows if rows < 10**7 else 0)
        columns = {name: column for name, (_, column, _) in zip(wanted, read, strict=True)}
        found = {name: kind for name, (kind, _, _) in zip(wanted, read, strict=True) if name in kinds}
        self.warnings += [warning for _, _, warnings in read for warning in warnings]
        ids = _joint([columns[name].categories for name in id_columns]) if id_columns else None
        roles, zone, parts = self.reading.columns, self.reading.timezone, self.reading.entity_columns
        schema, origin = Schema(roles, found, times.dated, zone, parts), np.arange(rows, dtype=np.int32)
        events = Events(schema, times.values, ids, {name: columns[name] for name in kinds}, origin=origin)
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
        for name in id_columns:
            self._check_ids(name, events.entity if len(id_columns) == 1 else columns[name].categories)
        return replace(events, notes=Notes(dropped, [], self.warnings, times.zoned > times.local))

    def _where(self, name: str) -> str:
        return f"{self.source.shown}, column {name!r}"

    def _times(self, name: str) -> Times:
        options, zone = self.source.options, self.reading.timezone
        options = options.model_copy(update={"time_unit": options.time_unit or self.reading.time_unit})
        times = to_times(self.source.column(name), self._where(name), options, zone)
        if times.repeated or times.skipped:
            self.warnings.append(
                f"As the clocks change in {zone}, {times.repeated:,} time(s) in {name!r} occur twice, and are read as "
                f"the first; {times.skipped:,} do not exist, and are moved forward."
            )
        if not self.reading.names_zone:
            cure = "Those without are read as UTC. Set `timezone` to confirm or correct that."
            if times.zoned and times.local:
                self.warnings.append(f"{times.zoned:,} times in {name!r} have a zone, and {times.local:,} none. {cure}")
            elif self.real and self.real.schema.dated and times.dated and self.real.notes.zoned != bool(times.zoned):
                one, other = ("this table's", "the real ones") if times.zoned else ("the real", "this table's")
                self.warnings.append(f"{one.capitalize()} times have a zone, and {other} have none. {cure}")
        return times

    def _check_ids(self, name: str, ids: Categories) -> None:
        if not is_text(ids.levels.type):
            return
        if matches(ids.levels[:1000], r"^\d[.,]\d+E\+\d+$").all():
            raise InputError(f"{self._where(name)}: a spreadsheet has rounded these ids. Export them as text.")
        if len(ids.levels) < 10**6 and (spelt := matches(ids.levels, MISSING)).any():
            self.warnings.append(
                f"{ids.counts()[spelt].sum():,} rows have an id in {name!r} that reads like a missing value. "
                "It counts as an entity; leave the cells empty if it is none."
            )

    def _column(self, name: str, given: Kind | None) -> tuple[Kind, Column, list[str]]:
        values, where, decimal = self.source.column(name), self._where(name), self.source.options.decimal
        values = values if given == "category" else plain(values)  # Categories keep a dictionary's codes.
        has_role, kind = name in self.reading.columns.values(), given or infer_kind(values, decimal)
        if kind == "category":
            like = self.real and self.real.columns.get(name)
            column = to_categories(values, like.categories if like else None)
            if not given and (words := words_among_numbers(column)):
                problem = f"holds numbers and {', '.join(map(repr, words))}, so it is read as categories"
                return kind, column, [f"The column {name!r} {problem}. If those mean missing, empty their cells."]
            return kind, column, []
        warnings = []
        if kind == "number":
            if not decimal and (
                text := doubtful_point(values, map(self.source.column_at, range(len(self.source.names))))
            ):
                raise InputError(
                    f"{where}: {text!r} could be {float(text):g} or {text.replace('.', '')}. "
                    'Set `decimal` to "." or "," for this file.'
                )
            numbers, unread = to_numbers(values, where, decimal, strict=has_role or not self.real)
        else:
            try:
                numbers, unread = self._seconds(values, f"The column {name!r}")
            except InputError as error:
                if not self.real:
                    return "category", to_categories(values), [f"{error} Until then it is read as categories."]
                numbers, unread = np.full(len(values), np.nan), 0
                warnings.append(f"{error} Until then it counts as null.")
        if unread:
            warnings.append(f"{unread:,} values of {name!r} are not of the real column's type, and count as null.")
        if max(np.fmax.reduce(numbers), -np.fmin.reduce(numbers)) >= HUGE:
            if (infinite := np.isinf(numbers)).any():
                warnings.append(f"{infinite.sum():,} values of {name!r} are infinite, and count as null.")
                numbers = np.where(infinite, np.nan, numbers)
            if huge := np.count_nonzero(np.abs(numbers) >= HUGE):
                warnings.append(f"{huge:,} values of {name!r} are beyond {HUGE:g}. They are kept; check the export.")
        return kind, Numbers(numbers), warnings

    def _seconds(self, values: pa.ChunkedArray, where: str) -> tuple[Floats, int]:
        """A further column of times, and how many could not be read."""
        zone, times = self.reading.timezone, None
        if (form := self.source.options.date_format) and is_text(values.type):
            with suppress(InputError):  # It is the time column's format, which this one need not share.
                times = to_times(values, where, ReadOptions(date_format=form), zone).values
            with suppress(InputError):  # Its order of day and month does hold for the whole file.
                day = ReadOptions(date_format=form.partition(" %H")[0].partition(" %I")[0])
                times = to_times(values, where, day, zone).values if times is None else times
        if times is None:
            options = ReadOptions(time_unit=self.source.options.time_unit or self.reading.time_unit or "s")
            times = to_times(values, where, options, zone, strict=not self.real).values
        unread = int(np.sum(times == NO_TIME) - to_categories(values).nulls().sum()) if self.real else 0
        return np.where(times == NO_TIME, np.nan, times / SECOND), unread


def _joint(parts: Sequence[Categories]) -> Categories:
    """One id from several, as `a|b`; null where any is."""
    if len(parts) == 1:
        return parts[0]
    codes, nulls = np.zeros(len(parts[0].codes), np.int64), np.any([part.nulls() for part in parts], axis=0)
    for part in parts:
        found = distinct(pa.array(codes * len(part.levels) + part.codes, mask=nulls))
        codes = found.codes.astype(np.int64)
    a_row = np.empty(len(found.levels), np.int64)
    a_row[codes[~nulls]] = np.flatnonzero(~nulls)
    texts = [pc.replace_substring_regex(part.text, r"[|\\]", r"\\\0").take(part.codes[a_row]) for part in parts]
    return Categories(found.codes, pc.binary_join_element_wise(*texts, pa.scalar("|", pa.large_string())))


def infer_kind(values: pa.ChunkedArray, decimal: str | None) -> Kind:
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return "time"
    if is_text(values.type):
        top = trimmed(values.drop_null()[:2000]).levels[:100]
        # Most, so that a stray word among dates is named and does not silently make them categories.
        if 2 * matches(top, DATE_LIKE).sum() > np.sum(~matches(top, MISSING)):
            return "time"
    return "number" if looks_numeric(values, decimal) else "category"
