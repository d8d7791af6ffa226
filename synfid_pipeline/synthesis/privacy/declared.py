"""All that is public of a real table: its columns' names, and what the config declares."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Self

import pyarrow as pa

from ...config.declarations import ColumnForm, Series
from ...config.fields import Kind
from ...config.method import Method
from ...config.reading import parts_of
from ...engine.derived import parse_derived
from ...errors import InputError, suggest
from ...tables.columns import Categories, Column
from ...tables.events import ColumnKind, Events, Form, Schema
from ...tables.layout import type_text
from ...tables.loading import NUMBER_ROLES, check_kinds, column_names
from ...tables.sources import Glob, JsonLines, Parquet, Source
from ...tables.sources.verbatim import Verbatim
from ...tables.units import DAY, in_microseconds

_KIND_OF_ROLE: dict[str, Kind] = {
    **dict.fromkeys(("person", "merchant", "device", "ip", "counterparty"), "identifier"),
    **dict.fromkeys(("label", "country", "payment_method"), "category"),
    **dict.fromkeys(NUMBER_ROLES, "number"),
}
_TYPES = {"text": pa.string(), "integer": pa.int64(), "boolean": pa.bool_(), None: pa.int64()}
"""A column whose values its type cannot hold is written as text."""
PLACE = "<place>"
"""The category that is drawn for a latitude and a longitude; see `places.py`."""
_MOST_DAYS = 40_000
_HOW = "`synfid init --epsilon` proposes all that must be declared."


@dataclass(frozen=True, eq=False)
class Declared:
    method: Method
    names: list[str]
    """Of the columns, in the real table's order, with the entity and the time if each is one column."""
    kinds: dict[str, Kind]
    """Of all but the entity and the time."""
    time_unit: str
    """Of times that are numbers."""

    @classmethod
    def of(cls, method: Method, source: Source) -> Self:
        """Of the source it reads only the header and the options. What is missing raises an `InputError`."""
        if not method.period:
            raise InputError(f"`epsilon` needs `period`, as in `period: [2024-01-01, 2024-12-31]`. {_HOW}")
        if method.sample:
            raise InputError("`epsilon` does not go with `sample`: the budget would be spent on a part of the people")
        verbatim = verbatim_of(source, method)
        names, roles = column_names(verbatim, method), method.columns
        check_kinds(verbatim, method)
        parse_derived(method.derive, roles).check_names([*names, roles["entity"]])
        if _is_ordered_by_rows(source):
            order = [roles["entity"], *method.entity_columns, *roles.values(), *method.kinds]
            names.sort(key=[*order, *names].index)
        by_role = {roles[role]: kind for role, kind in _KIND_OF_ROLE.items() if role in roles}
        known = dict.fromkeys(method.entity_columns, "identifier") | by_role | method.kinds
        further = [name for name in names if name not in (roles["entity"], roles["time"])]
        missing = [name for name in further if name not in known]
        if missing:
            listed = ", ".join(map(repr, missing))
            raise InputError(
                f"`epsilon` needs each column under `kinds` or `ignore`, and these are not: {listed}. {_HOW}"
            )
        unit = source.options.time_unit or method.time_unit or "s"
        declared = cls(method, names, {name: known[name] for name in further}, unit)  # type: ignore[misc]
        declared._check()
        return declared

    def _check(self) -> None:
        """Raises an `InputError` if the declarations contradict each other or the header."""
        for name, form in self.method.forms.items():
            kind = "identifier" if name == self.roles["entity"] else self.kinds.get(name)
            if kind is None:
                raise InputError(f"forms: there is no column {name!r}. {suggest(name, self.kinds)}")
            if kind in ("number", "time") or (form.values and kind != "category"):
                raise InputError(f"forms: {name!r} is of the kind {kind}, which takes no such form")
        for name in (name for series in self.series for name in series.same):
            if name not in self.kinds:
                raise InputError(f"series: there is no column {name!r}. {suggest(name, self.kinds)}")
        if self.roles.get("person") in self.method.derive:
            raise InputError("`epsilon` needs the role `person` to be a column of the table, and not a derived one")
        for column in filter(None, [self.column("person"), self.entity_part]):
            if self.kinds[column] != "identifier":
                raise InputError(f"kinds: {column!r} names the person or the entity, so it must be an identifier")
        if self.closes - self.opens > _MOST_DAYS * DAY:
            raise InputError(f"period: it spans over {_MOST_DAYS:,} days. Are its numbers in the time's unit?")

    @property
    def roles(self) -> dict[str, str]:
        return self.method.columns

    def column(self, role: str) -> str | None:
        """The table's own column with this role. A derived one is not drawn."""
        return self.roles.get(role) if self.roles.get(role) in self.kinds else None

    def form(self, name: str) -> ColumnForm:
        return self.method.forms.get(name, ColumnForm())

    @property
    def series(self) -> list[Series]:
        """With columns in place of roles."""
        return [
            series.model_copy(update={"same": [self.roles.get(name, name) for name in series.same]})
            for series in self.method.series
        ]

    @property
    def entity_part(self) -> str | None:
        """For an entity of several columns, the one that gets the new ids."""
        parts = parts_of(self.roles["entity"])
        if not parts or self.roles["entity"] in self.names:
            return None
        identifiers = [part for part in parts if self.kinds[part] == "identifier" and part != self.column("person")]
        return (identifiers or parts)[-1]

    @cached_property
    def drawn(self) -> list[str]:
        """The columns that the sampler draws, in its order: words, numbers, and the amount."""
        others = (self.column("label"), self.column("person"), self.entity_part)
        names = [name for name in self.kinds if name not in (*others, *self.place[:2])] + [PLACE] * bool(self.place)
        return sorted(names, key=lambda name: (self.is_number(name), name == self.column("amount")))

    @property
    def place(self) -> list[str]:
        """The latitude, the longitude and any country, if the table has the first two."""
        latitude, longitude, country = map(self.column, ("latitude", "longitude", "country"))
        if not (latitude and longitude and self.is_number(latitude) and self.is_number(longitude)):
            return []
        return (
            [latitude, longitude, country] if country and self.kinds[country] == "category" else [latitude, longitude]
        )

    def kind(self, name: str) -> Kind:
        """Of a column that is drawn."""
        return "category" if name == PLACE else self.kinds[name]

    def is_number(self, name: str) -> bool:
        return self.kind(name) in ("number", "time")

    @property
    def dated(self) -> bool:
        assert self.method.period
        return isinstance(self.method.period[0], date)

    @property
    def opens(self) -> int:
        """The period's first microsecond, on the local clock."""
        return self._microseconds(0)

    @property
    def closes(self) -> int:
        """The first microsecond after it."""
        return self._microseconds(1) + (DAY if self.dated else 1)

    def _microseconds(self, end: int) -> int:
        assert self.method.period
        given = self.method.period[end]
        if isinstance(given, date):
            return (given - date(1970, 1, 1)).days * DAY
        return round(in_microseconds(given, self.time_unit))

    @property
    def days(self) -> range:
        """Those of the period, counted from 1970."""
        return range(self.opens // DAY, (self.closes - 1) // DAY + 1)

    def schema(self, types: dict[str, pa.DataType] | None = None) -> Schema:
        """That of the table that is read and of those that are drawn. `types` has the numbers' and the times'."""
        read_as: dict[str, ColumnKind] = {"number": "number", "time": "time"}
        kinds = {name: read_as.get(kind, "category") for name, kind in self.kinds.items()}
        layout = {name: self._layout(name, (types or {}).get(name)) for name in self.names}
        parts = self.method.entity_columns if self.entity_part else []
        return Schema(self.roles, kinds, self.dated, self.method.timezone, parts, layout=layout, declared=self.kinds)

    def _layout(self, name: str, its_type: pa.DataType | None) -> Form:
        form = Form(type=type_text(its_type or _TYPES[self.form(name).type]), header=str(name))
        if name == self.roles["time"] and not self.dated:
            return form | {"type": type_text(pa.int64()), "field": None, "zoned": False, "unit": self.time_unit}
        if name == self.roles["time"] or self.kinds.get(name) == "time":
            return form | {"field": None, "zoned": False}
        return form

    def with_derived(self, events: Events) -> Events:
        """With the derived columns, each of which follows from its own row."""
        events = parse_derived(self.method.derive, self.roles).add_to(events, check=False)
        return replace(events, columns={name: _sorted(column) for name, column in events.columns.items()})


def verbatim_of(source: Source, method: Method) -> Verbatim:
    """The source as a private fit reads it. No row adds a column: those of JSON are the declared ones."""
    of_roles = [part for name in method.columns.values() for part in parts_of(name) or [name]]
    columns = [name for name in (*of_roles, *method.kinds) if name not in method.derive]
    theirs = {ours: theirs for theirs, ours in source.options.rename.items()}
    return Verbatim.of(source, list(dict.fromkeys([*(theirs.get(name, name) for name in columns), *theirs.values()])))


def _is_ordered_by_rows(source: Source) -> bool:
    """Whether its columns come in the order in which its rows or files first have them."""
    return isinstance(source, JsonLines | Glob) or (isinstance(source, Parquet) and source.given.is_dir())


def _sorted(column: Column) -> Column:
    """The engine orders rows of one time by their codes. Sorted levels make that the order of their own values."""
    return column.canonical() if isinstance(column, Categories) else column
