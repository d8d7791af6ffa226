"""Types a source's columns, and says what was odd about them.

A `Source` is a table as it was given, and `Events` are its typed rows. `Written` is times on the clock that they were
written in, and `Times` the same in UTC. A `Form` notes how a column is written, so that others can be written alike.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Floats, in_parallel
from ..config.reading import Reading, parts_of
from ..config.sources import ReadOptions
from ..errors import InputError
from .amounts import count_currencies, lone_credits
from .columns import HUGE, Categories, Column, Numbers, matches
from .encoding import distinct
from .events import ColumnKind, Events, Form, Notes, Schema
from .layout import form_of, time_form_of
from .offsets import offsets_of
from .partial_times import partial_time_pattern
from .sources import Source
from .time_parts import Field, fields_of, holds_numbers, joined_time
from .times import DATE_LIKE, Times, Written, as_written, further_times, placed, refuse_clock_alone
from .units import NO_TIME, SECOND, recent_unit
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

_log = logging.getLogger("synfid")
_MOST_ROWS_IN_PARALLEL = 10**7
"""Larger tables go a column at a time, so that only one is held twice."""


class _TypedColumn(NamedTuple):
    kind: ColumnKind
    column: Column
    warnings: list[str]


@dataclass
class Reader:
    """Reads one source as events, in the source's order, and gathers warnings on the way."""

    source: Source
    reading: Reading
    """The project's roles, zone and time unit."""
    real: Events | None = None
    """Given for a synthetic table, where an unreadable cell in a column without a role becomes null."""
    warnings: list[str] = field(default_factory=list)
    """They reach the report, and so quote no cell."""
    forms: dict[str, Form] | None = None
    """Where given, it is filled with how the source writes each column."""

    def read(self, kinds: dict[str, ColumnKind | None], id_columns: Sequence[str]) -> Events:
        """The rows that have a time and, given `id_columns`, an entity.

        Args:
            kinds: The columns to read beside the time and the entity, each with its kind, or None to infer that.
            id_columns: Those that together name the entity. Empty for a table without ids.
        """
        times = self._times(self.reading.columns["time"])
        rows = len(times.values)
        if rows == 0:
            raise InputError(f"{self.source.shown} has no rows")
        typed = self._columns(kinds | {name: "category" for name in id_columns if name not in kinds}, rows)
        id_parts = [typed[name].column.categories for name in id_columns]
        schema = Schema(
            roles=self.reading.columns,
            kinds={name: typed[name].kind for name in kinds},
            dated=times.dated,
            timezone=self.reading.timezone,
            entity_parts=self.reading.entity_columns,
            time_parts=self.reading.time_columns,
            declared=self.reading.kinds,
        )
        ids = joint_ids(id_parts) if id_parts else None
        columns = {name: typed[name].column for name in kinds}
        origin = np.arange(rows, dtype=np.int32)
        events = self._usable_rows(Events(schema, times.values, ids, columns, origin=origin, offsets=self._offsets()))
        for name, part in zip(id_columns, id_parts, strict=True):
            self._check_ids(name, events.entity if len(id_parts) == 1 else part)
        notes = Notes(dropped_rows=rows - len(events), warnings=self.warnings, zoned=times.zoned > times.local)
        return replace(events, notes=notes)

    def _offsets(self) -> Floats | None:
        """Each row's offset from UTC, if the real times are written with offsets of no one zone."""
        name = self.reading.columns["time"]
        form = (self.real.schema.layout if self.real else self.forms or {}).get(name)
        if not form or "offset" not in form or "zone" in form:
            return None
        values = plain(self.source.column(name))
        return offsets_of(values) if is_text(values.type) else None

    def _columns(self, kinds: dict[str, ColumnKind | None], rows: int) -> dict[str, _TypedColumn]:
        """Read these columns, side by side where memory allows, and note their warnings in order."""
        parallel_rows = rows if rows < _MOST_ROWS_IN_PARALLEL else 0
        columns = in_parallel(lambda name: self._column(name, kinds[name]), kinds, rows=parallel_rows)
        for column in columns:
            self.warnings += column.warnings
        return dict(zip(kinds, columns, strict=True))

    def _usable_rows(self, events: Events) -> Events:
        """The events without the rows that lack a time or an id, and without ids that have no row."""
        ids = events.ids
        is_unusable = events.time == NO_TIME
        if ids:
            is_unusable |= ids.nulls()
        dropped = int(np.count_nonzero(is_unusable))
        if dropped == len(events):
            needed = "both an entity and a time" if ids else "a time"
            raise InputError(f"{self.source.shown} has no row with {needed}")
        if dropped:
            lack = "no entity or no time" if ids else "no time"
            self.warnings.append(f"{dropped:,} of {len(events):,} rows have {lack}, and were dropped.")
            return events.take(~is_unusable)
        return events.with_ids(ids.compact()) if ids else events

    def _where(self, name: str) -> str:
        """What messages call a column."""
        return f"{self.source.shown}, column {name!r}"

    @property
    def _options(self) -> ReadOptions:
        """The source's options, with the project's `time_unit` where it has none of its own."""
        options = self.source.options
        return options.model_copy(update={"time_unit": options.time_unit or self.reading.time_unit})

    def _times(self, name: str) -> Times:
        """Each row's time in UTC, from the time column or those behind its joint name. Warns of doubts about zones."""
        zone = self.reading.timezone
        columns = {part: self.source.column(part) for part in columns_behind(self.source, name)}
        written = read_time(columns, self.source.shown, self._options, zone)
        if self.forms is not None:  # The caller also wants to know how each column is written.
            fields = fields_of(columns, self.source.shown) if len(columns) > 1 else {None: name}
            for time_field, part in fields.items():
                self._note_time_form(part, columns[part], written, self._options, time_field)
        times = placed(written, zone)
        if times.repeated or times.skipped:
            self.warnings.append(
                f"As the clocks change in {zone}, {times.repeated:,} time(s) in {name!r} occur twice, and are read as "
                f"the first; {times.skipped:,} do not exist, and are moved forward."
            )
        # With no `timezone` set, times without a zone are in doubt beside any that have one, here or in the real table.
        if not self.reading.names_zone:
            cure = "Those without are read as UTC. Set `timezone` to confirm or correct that."
            if times.zoned and times.local:
                self.warnings.append(f"{times.zoned:,} times in {name!r} have a zone, and {times.local:,} none. {cure}")
            elif self.real and self.real.schema.dated and times.dated and self.real.notes.zoned != bool(times.zoned):
                one, other = ("this table's", "the real ones") if times.zoned else ("the real", "this table's")
                self.warnings.append(f"{one.capitalize()} times have a zone, and {other} have none. {cure}")
        return times

    def _check_ids(self, name: str, ids: Categories) -> None:
        """Refuse ids that a spreadsheet has rounded, such as 4.1E+15, and warn of ids such as NULL."""
        if not is_text(ids.levels.type):
            return
        if matches(ids.levels[:1000], r"^\d[.,]\d+E\+\d+$").all():
            raise InputError(f"{self._where(name)}: a spreadsheet has rounded these ids. Export them as text.")
        if len(ids.levels) >= 10**6:  # Too many to search for the sake of a warning.
            return
        looks_missing = matches(ids.levels, MISSING)
        if looks_missing.any():
            self.warnings.append(
                f"{ids.counts()[looks_missing].sum():,} rows have an id in {name!r} that reads like a missing value. "
                "It counts as an entity; leave the cells empty if it is none."
            )

    def _note_time_form(
        self, name: str, values: pa.ChunkedArray, written: Written, options: ReadOptions, part: Field | None = None
    ) -> None:
        """Record in `forms` how a column of times is written.

        Args:
            name: The column's.
            values: The column as the source gave it.
            written: The whole times that were read from it, alone or with other columns.
            options: Those under which they were read.
            part: Which part of the time the column holds, if it is only one.
        """
        if self.forms is not None:
            typed = self.source.content.typed
            form = time_form_of(values, written.values, options, self.reading.timezone, typed=typed, field=part)
            self.forms[name] = form | {"zoned": bool(np.any(written.zoned))}

    def _column(self, name: str, kind: ColumnKind | None) -> _TypedColumn:
        """Read one column as this kind, or as the kind that its values suggest, and record its form."""
        given = self.source.column(name)
        with self.source.converting(name):
            values = given if kind == "category" else plain(given)  # Categories keep a dictionary's codes.
            if kind == "time" and not self.real and partial_time_pattern(to_categories(values), name):
                kind = None  # Such as a time of day, which is no instant.
            read_as = kind or infer_kind(values, self.source.options.decimal)
            if read_as == "number":
                typed = self._numbers(name, values)
            elif read_as == "time":
                typed = self._further_times(name, values)
            else:
                typed = self._categories(name, values, is_inferred=kind is None)
            if self.forms is not None and typed.kind != "time":
                self.forms[name] = form_of(given, typed.column, typed=self.source.content.typed)
        return typed

    def _categories(self, name: str, values: pa.ChunkedArray, *, is_inferred: bool) -> _TypedColumn:
        """Read a column as categories. If that kind `is_inferred` from a few words among numbers, warn of them."""
        real_column = self.real.columns.get(name) if self.real else None
        column = to_categories(values, real_column.categories if real_column else None)
        words = words_among_numbers(column) if is_inferred else []
        if not words:
            return _TypedColumn("category", column, [])
        _log.warning(f"The words among the numbers of {name!r} are {', '.join(map(repr, words))}.")
        warning = (
            f"The column {name!r} holds numbers and {len(words)} other value(s), which the log names, so it is read "
            "as categories. If those mean missing, empty their cells."
        )
        return _TypedColumn("category", column, [warning])

    def _numbers(self, name: str, values: pa.ChunkedArray) -> _TypedColumn:
        """Read a column as numbers. Infinite ones become null."""
        where, decimal = self._where(name), self.source.options.decimal
        doubtful = None if decimal else doubtful_point(values, self.source.text_columns())
        if doubtful:
            raise InputError(
                f"{where}: {doubtful!r} could be {float(doubtful):g} or {doubtful.replace('.', '')}. "
                'Set `decimal` to "." or "," for this file.'
            )
        has_role = name in self.reading.columns.values()
        if name in self.reading.kinds and not self.real:
            where += ", which `kinds` calls a number"
        numbers, unread = to_numbers(values, where, decimal, strict=has_role or not self.real)
        warnings = _unread_warnings(name, unread) + _amount_warnings(name, values)
        largest_size = max(np.fmax.reduce(numbers), -np.fmin.reduce(numbers))  # These skip NaN, and copy nothing.
        if largest_size >= HUGE:
            is_infinite = np.isinf(numbers)
            if is_infinite.any():
                warnings.append(f"{is_infinite.sum():,} values of {name!r} are infinite, and count as null.")
                numbers = np.where(is_infinite, np.nan, numbers)
            huge = np.count_nonzero(np.abs(numbers) >= HUGE)
            if huge:
                warnings.append(f"{huge:,} values of {name!r} are beyond {HUGE:g}. They are kept; check the export.")
        return _TypedColumn("number", Numbers(numbers), warnings)

    def _further_times(self, name: str, values: pa.ChunkedArray) -> _TypedColumn:
        """Read a column of times, other than the table's time, as seconds since 1970.

        If it cannot be read so, a real column becomes categories, and a synthetic one null.
        """
        zone, unit = self.reading.timezone, self._unit_of(name, values)
        options = self._options.model_copy(update={"time_unit": unit})
        try:
            written = further_times(values, f"The column {name!r}", options, zone, strict=not self.real)
        except InputError as error:
            if name in self.reading.kinds and not self.real:
                raise InputError(f"{self.source.shown}: `kinds` calls {name!r} a time. {error}") from None
            _log.warning(str(error))
            problem = f"The column {name!r} cannot be read as times; the log says why. Until that is cured it"
            if self.real:
                return _TypedColumn("time", Numbers(np.full(len(values), np.nan)), [f"{problem} counts as null."])
            return _TypedColumn("category", to_categories(values), [f"{problem} is read as categories."])
        self._note_time_form(name, values, written, ReadOptions.model_validate({"time_unit": unit}))
        times = placed(written, zone).values
        is_null = times == NO_TIME
        unread = int(is_null.sum() - to_categories(values).nulls().sum()) if self.real else 0
        return _TypedColumn("time", Numbers(np.where(is_null, np.nan, times / SECOND)), _unread_warnings(name, unread))

    def _unit_of(self, name: str, values: pa.ChunkedArray) -> str | None:
        """The unit of a further column of times that are numbers.

        That is the real column's, or the one in which the times are recent, or else the project's.
        """
        unit = self.real.schema.layout.get(name, Form(type="")).get("unit") if self.real else None
        if not self.real and name in self.reading.kinds and holds_numbers(values):
            usual = np.nanmedian(to_numbers(values, self._where(name), None, strict=False)[0])
            unit = recent_unit(usual, usual)
        return unit or self._options.time_unit


def _has_marks(text: pa.ChunkedArray) -> bool:
    """Whether any byte is a letter, a dollar sign or beyond ASCII. It is far cheaper than a pattern on each cell."""
    # An Arrow array of text has its characters in its third buffer.
    contents = (np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in text.chunks)
    return any(data.max(initial=0) >= ord("A") or np.any(data == ord("$")) for data in contents)


def _amount_warnings(name: str, values: pa.ChunkedArray) -> list[str]:
    """For a column of numbers written as text, warnings about mixed currencies and marked credits."""
    if not is_text(values.type) or not _has_marks(values):
        return []
    cells = trimmed(values).levels
    warnings = []
    currencies = count_currencies(cells)
    if currencies > 1:
        warnings.append(
            f"The column {name!r} mixes {currencies} currencies. They are not converted, so its sums and "
            "thresholds mean nothing. Convert it to one currency first."
        )
    if lone_credits(cells) is not None:
        warnings.append(f"In {name!r} only credits are marked, so they are read as negative, and the rest as positive.")
    return warnings


def _unread_warnings(name: str, unread: int) -> list[str]:
    return [f"{unread:,} values of {name!r} are not of the real column's type, and count as null."] if unread else []


def columns_behind(source: Source, name: str) -> list[str]:
    """The source's columns that hold the entity or the time of this name.

    For a joint name those are its parts, unless the source has them as one column under that name, as an export may.
    """
    return parts_of(name) if parts_of(name) and not source.find(name) else [name]


def read_time(columns: Mapping[str, pa.ChunkedArray], shown: str, options: ReadOptions, zone: str) -> Written:
    """A table's time as it is written, from its one column or from several.

    Args:
        columns: The time's columns by name, as the source gave them.
        shown: What messages call the table.
        options: For the `date_format` and the `time_unit`.
        zone: Says what an abbreviation such as BST means.
    """
    if len(columns) > 1:
        return joined_time(columns, shown, options, zone)
    [(name, values)] = columns.items()
    where = f"{shown}, column {name!r}"
    written = as_written(values, where, options, zone)
    refuse_clock_alone(written, where)
    return written


def joint_ids(parts: Sequence[Categories]) -> Categories:
    """One column of ids from several, as `a|b`; null where any is. A backslash escapes a `|` within a part."""
    if len(parts) == 1:
        return parts[0]
    is_null = np.any([part.nulls() for part in parts], axis=0)
    codes = np.zeros(len(is_null), np.int64)
    for part in parts:
        # Numbered anew after each part, so that the product cannot overflow.
        combinations = distinct(pa.array(codes * len(part.levels) + part.codes, mask=is_null))
        codes = combinations.codes.astype(np.int64)

    # Each id's text is made from the parts on any one of its rows.
    row_of_id = np.empty(len(combinations.levels), np.int64)
    row_of_id[codes[~is_null]] = np.flatnonzero(~is_null)
    texts = [pc.replace_substring_regex(part.text, r"[|\\]", r"\\\0").take(part.codes[row_of_id]) for part in parts]
    return Categories(combinations.codes, pc.binary_join_element_wise(*texts, pa.scalar("|", pa.large_string())))


def infer_kind(values: pa.ChunkedArray, decimal: str | None) -> ColumnKind:
    """Whether a column from `plain` holds times, numbers or categories. `decimal` is the table's mark, if set."""
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return "time"
    if is_text(values.type):
        first_levels = trimmed(values.drop_null()[:2000]).levels[:100]
        # Most, so that a stray word among dates is named and does not silently make them categories.
        dates, filled = matches(first_levels, DATE_LIKE).sum(), np.sum(~matches(first_levels, MISSING))
        if dates > filled / 2:
            return "time"
    return "number" if looks_numeric(values, decimal) else "category"
