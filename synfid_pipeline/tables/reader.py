"""Types a source's columns, and says what was odd about them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import in_parallel
from ..config.reading import Reading, parts_of
from ..config.sources import ReadOptions
from ..errors import InputError
from .amounts import count_currencies, lone_credits
from .columns import HUGE, Categories, Column, Numbers, matches
from .encoding import distinct
from .events import Events, Form, Kind, Notes, Schema
from .layout import form_of, time_form_of
from .sources import Source
from .time_parts import Field, fields_of, joined_time
from .times import DATE_LIKE, Times, Written, as_written, further_times, placed, refuse_clock_alone
from .units import NO_TIME, SECOND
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


@dataclass
class Reader:
    source: Source
    reading: Reading
    real: Events | None = None
    """Given for a synthetic table, where an unreadable cell in a column without a role becomes null."""
    warnings: list[str] = field(default_factory=list)
    """They reach the report, and so quote no cell."""
    forms: dict[str, Form] | None = None
    """Where given, it is filled with how the source writes each column."""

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
        ids = joint_ids([columns[name].categories for name in id_columns]) if id_columns else None
        roles, zone, parts = self.reading.columns, self.reading.timezone, self.reading.entity_columns
        schema, origin = (
            Schema(roles, found, times.dated, zone, parts, self.reading.time_columns),
            np.arange(rows, dtype=np.int32),
        )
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

    @property
    def _options(self) -> ReadOptions:
        options = self.source.options
        return options.model_copy(update={"time_unit": options.time_unit or self.reading.time_unit})

    def _times(self, name: str) -> Times:
        zone = self.reading.timezone
        columns = {part: self.source.column(part) for part in columns_behind(self.source, name)}
        written = read_time(columns, self.source.shown, self._options, zone)
        if self.forms is not None:
            fields = fields_of(columns, self.source.shown) if len(columns) > 1 else {None: name}
            for time_field, part in fields.items():
                self._note_time_form(part, columns[part], written, self._options, time_field)
        times = placed(written, zone)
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

    def _note_time_form(
        self, name: str, values: pa.ChunkedArray, written: Written, options: ReadOptions, part: Field | None = None
    ) -> None:
        if self.forms is not None:
            form = time_form_of(values, written.values, options, typed=self.source.content.typed, field=part)
            self.forms[name] = form | {"zoned": bool(np.any(written.zoned))}

    def _column(self, name: str, given: Kind | None) -> tuple[Kind, Column, list[str]]:
        """The column's kind, its values, and warnings about them."""
        values = self.source.column(name)
        with self.source.converting(name):
            # Categories keep a dictionary's codes.
            kind, column, warnings = self._typed(name, values if given == "category" else plain(values), given)
            if self.forms is not None and kind != "time":
                self.forms[name] = form_of(values, column, typed=self.source.content.typed)
        return kind, column, warnings

    def _typed(self, name: str, values: pa.ChunkedArray, given: Kind | None) -> tuple[Kind, Column, list[str]]:
        kind = given or infer_kind(values, self.source.options.decimal)
        if kind == "number":
            return kind, *self._numbers(name, values)
        if kind == "time":
            return self._further_times(name, values)
        like = self.real and self.real.columns.get(name)
        column = to_categories(values, like.categories if like else None)
        if given or not (words := words_among_numbers(column)):
            return kind, column, []
        _log.warning(f"The words among the numbers of {name!r} are {', '.join(map(repr, words))}.")
        problem = f"holds numbers and {len(words)} other value(s), which the log names, so it is read as categories"
        return kind, column, [f"The column {name!r} {problem}. If those mean missing, empty their cells."]

    def _numbers(self, name: str, values: pa.ChunkedArray) -> tuple[Numbers, list[str]]:
        where, decimal = self._where(name), self.source.options.decimal
        if not decimal and (text := doubtful_point(values, self.source.text_columns())):
            raise InputError(
                f"{where}: {text!r} could be {float(text):g} or {text.replace('.', '')}. "
                'Set `decimal` to "." or "," for this file.'
            )
        has_role = name in self.reading.columns.values()
        numbers, unread = to_numbers(values, where, decimal, strict=has_role or not self.real)
        warnings = _unread_warnings(name, unread) + _amount_warnings(name, values)
        if max(np.fmax.reduce(numbers), -np.fmin.reduce(numbers)) >= HUGE:
            if (infinite := np.isinf(numbers)).any():
                warnings.append(f"{infinite.sum():,} values of {name!r} are infinite, and count as null.")
                numbers = np.where(infinite, np.nan, numbers)
            if huge := np.count_nonzero(np.abs(numbers) >= HUGE):
                warnings.append(f"{huge:,} values of {name!r} are beyond {HUGE:g}. They are kept; check the export.")
        return Numbers(numbers), warnings

    def _further_times(self, name: str, values: pa.ChunkedArray) -> tuple[Kind, Column, list[str]]:
        """As seconds. If they cannot be read, a real column becomes categories, and a synthetic one null."""
        zone = self.reading.timezone
        try:
            written = further_times(values, f"The column {name!r}", self._options, zone, strict=not self.real)
        except InputError as error:
            _log.warning(str(error))
            problem = f"The column {name!r} cannot be read as times; the log says why. Until that is cured it"
            if self.real:
                return "time", Numbers(np.full(len(values), np.nan)), [f"{problem} counts as null."]
            return "category", to_categories(values), [f"{problem} is read as categories."]
        self._note_time_form(name, values, written, ReadOptions())
        times = placed(written, zone).values
        unread = int(np.sum(times == NO_TIME) - to_categories(values).nulls().sum()) if self.real else 0
        return "time", Numbers(np.where(times == NO_TIME, np.nan, times / SECOND)), _unread_warnings(name, unread)


def _has_marks(text: pa.ChunkedArray) -> bool:
    """Whether any byte is a letter, a dollar sign or beyond ASCII. It is far cheaper than a pattern on each cell."""
    contents = (np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in text.chunks)
    return any(data.max(initial=0) >= ord("A") or np.any(data == ord("$")) for data in contents)


def _amount_warnings(name: str, values: pa.ChunkedArray) -> list[str]:
    if not is_text(values.type) or not _has_marks(values):
        return []
    cells = trimmed(values).levels
    warnings = []
    if (currencies := count_currencies(cells)) > 1:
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
    """Those that hold the entity or the time. An export may give several as one, under their joint name."""
    return parts_of(name) if parts_of(name) and not source.find(name) else [name]


def read_time(columns: Mapping[str, pa.ChunkedArray], shown: str, options: ReadOptions, zone: str) -> Written:
    """A table's time, from its one column or from several."""
    if len(columns) > 1:
        return joined_time(columns, shown, options, zone)
    [(name, values)] = columns.items()
    written = as_written(values, where := f"{shown}, column {name!r}", options, zone)
    refuse_clock_alone(written, where)
    return written


def joint_ids(parts: Sequence[Categories]) -> Categories:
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
