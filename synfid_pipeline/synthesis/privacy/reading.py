"""Reads the real source so that no person's rows bear on how another's are read.

synfid's usual reader looks at whole columns to guess types, spellings and the order of day and month, and it orders
the rows of one time by a hash of the whole table. This one goes cell by cell, by the declarations. Where it would have
to guess, it refuses.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Hashes, Ints
from ...config.sources import ReadOptions
from ...errors import InputError
from ...tables.amounts import lone_credits
from ...tables.columns import HUGE, Categories, Column, Numbers, matches
from ...tables.events import Events
from ...tables.ordering import row_hashes
from ...tables.reader import columns_behind, joint_ids, read_time
from ...tables.sources import Source
from ...tables.times import Written, as_written, placed
from ...tables.units import NO_TIME, SECOND
from ...tables.values import MISSING, WHOLE, is_text, plain, to_categories, to_numbers, trimmed
from ...tables.zones import to_local
from ..rows import Rows
from .declared import Declared

T = TypeVar("T")

_ISO = r"^\d{4}-\d\d-\d\d($|[ T])"
_NUMBER_OR_CLOCK = r"^[+-]?[\d.]+$|^\d\d?:\d\d"
_AS_WHOLE_NUMBER = ((MISSING, ""), ("(?i)^true$", "1"), ("(?i)^false$", "0"), (WHOLE, r"\1"))
"""How the text of a column that is declared `integer` or `boolean` is spelt anew."""


@dataclass(frozen=True, eq=False)
class People(Rows):
    """The real rows within the period. Only the `Curator` holds them.

    Its entities are *histories*: the rows of one entity that are one person's. So a card that has changed hands is two.
    """

    declared: Declared
    events: Events
    """The same rows in time order, with the derived columns, for the rules. Its entities are the histories."""
    person: Ints
    """(histories,): each one's person. Rows with no value in that column are their entity's own."""
    seeds: Hashes
    """(histories,): a hash of each one's own id."""
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keeps an encoding that several queries need."""
        if key not in self._kept:
            self._kept[key] = compute()
        return cast(T, self._kept[key])


def read_people(source: Source, declared: Declared) -> People:
    roles, zone = declared.roles, declared.method.timezone
    time = _times(source, declared)
    ids = joint_ids([_words(source, name, declared) for name in columns_behind(source, roles["entity"])])
    columns = {name: _column(source, name, declared) for name in declared.kinds}
    person = _persons(ids, columns[roles["person"]].categories if "person" in roles else None)
    if "person" in roles:
        ids = joint_ids([person, ids])

    rows = np.flatnonzero((time != NO_TIME) & ~ids.nulls())
    local = to_local(time[rows], zone)
    rows = rows[(local >= declared.opens) & (local < declared.closes)]
    if len(rows) == 0:
        raise InputError(f"no row of {source.shown} with an entity lies within `period`")
    content = row_hashes((column.take(rows).hashes() for column in columns.values()), len(rows))
    rows = rows[np.lexsort((content, time[rows]))]
    columns = {name: column.take(rows) for name, column in columns.items()}
    events = Events(declared.schema(), time[rows], ids.take(rows).canonical(), columns)

    local = to_local(events.time, zone)
    order = np.lexsort((local, events.entity.codes))
    first_rows = order[np.flatnonzero(np.diff(events.entity.codes[order], prepend=-1))]
    return People(
        time=local[order],
        entity=events.entity.codes[order],
        columns={name: _on_the_local_clock(columns[name], name, declared).take(order) for name in columns},
        declared=declared,
        events=declared.with_derived(events),
        person=person.take(rows[first_rows]).compact().codes,
        seeds=events.entity.take(first_rows).hashes(),
    )


def _persons(ids: Categories, named: Categories | None) -> Categories:
    """Each row's person, or its entity where it has none. A letter tells the two apart."""
    if named is None:
        return ids
    levels = [pc.utf8_replace_slice(column.text, 0, 0, letter) for column, letter in ((named, "p"), (ids, "e"))]
    codes = np.where(named.nulls(), len(named.levels) + ids.codes, named.codes)
    return Categories(np.where(ids.nulls(), -1, codes).astype(np.int32), pa.concat_arrays(levels))


def _column(source: Source, name: str, declared: Declared) -> Column:
    if not declared.is_number(name):
        return _words(source, name, declared)
    values, where = plain(source.column(name)), f"{source.shown}, column {name!r}"
    if declared.kinds[name] == "time":
        times = placed(_further_times(values, where, source.options, declared), declared.method.timezone).values
        return Numbers(np.where(times == NO_TIME, np.nan, times / SECOND))
    if is_text(values.type) and lone_credits(trimmed(values).levels) is not None:
        raise InputError(f"{where} marks only its credits. With `epsilon`, write each amount with its own sign.")
    numbers, _ = to_numbers(values, where, source.options.decimal or ".", strict=True)
    return Numbers(np.where(np.abs(numbers) < HUGE, numbers, np.nan))


def _words(source: Source, name: str, declared: Declared) -> Categories:
    values = plain(source.column(name))
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return to_categories(values).canonical()
    text = pc.utf8_trim_whitespace(values if is_text(values.type) else values.cast(pa.large_string()))
    if declared.form(name).type in ("integer", "boolean"):
        for pattern, spelling in _AS_WHOLE_NUMBER:
            text = pc.replace_substring_regex(text, pattern, spelling)
    return trimmed(text).canonical()


def _times(source: Source, declared: Declared) -> np.ndarray:
    """(rows,): microseconds in UTC, or `NO_TIME`."""
    columns = {name: plain(source.column(name)) for name in columns_behind(source, declared.roles["time"])}
    unit = source.options.time_unit or declared.method.time_unit
    options = source.options.model_copy(update={"time_unit": unit, "decimal": source.options.decimal or "."})
    if not options.date_format:
        for name, values in columns.items():
            if not _all_match(values, f"{_ISO}|{_NUMBER_OR_CLOCK}"):
                raise _needs_a_format(f"{source.shown}, column {name!r}")
    written = read_time(columns, source.shown, options, declared.method.timezone)
    if written.dated != declared.dated:
        given = "dates" if written.dated else "numbers"
        raise InputError(f"period: the times in {source.shown} are {given}, so give two {given}")
    return placed(written, declared.method.timezone).values


def _further_times(values: pa.ChunkedArray, where: str, options: ReadOptions, declared: Declared) -> Written:
    zone, stated = declared.method.timezone, options.date_format or ""
    if _all_match(values, _ISO) or (not stated and _all_match(values, r"^-?\d+$")):
        return as_written(values, where, ReadOptions.model_validate({"time_unit": declared.time_unit}), zone)
    for date_format in filter(None, [stated, stated.partition(" %H")[0].partition(" %I")[0]]):
        with suppress(InputError):
            return as_written(values, where, ReadOptions(date_format=date_format), zone)
    raise _needs_a_format(where)


def _all_match(values: pa.ChunkedArray, pattern: str) -> bool:
    """Whether the column has a type of its own, or each of its texts is missing or matches."""
    return not is_text(values.type) or bool(matches(trimmed(values).levels, f"{pattern}|{MISSING}").all())


def _needs_a_format(where: str) -> InputError:
    return InputError(
        f"{where}: with `epsilon`, the format of times is not guessed. Write them as in 2024-01-31, or set "
        "`date_format` for this file, or declare the column a category."
    )


def _on_the_local_clock(column: Column, name: str, declared: Declared) -> Column:
    if declared.kinds[name] != "time":
        return column
    seconds, is_present = column.values.copy(), ~column.nulls()
    instants = np.rint(seconds[is_present] * SECOND).astype(np.int64)
    seconds[is_present] = to_local(instants, declared.method.timezone) / SECOND
    return Numbers(seconds)
