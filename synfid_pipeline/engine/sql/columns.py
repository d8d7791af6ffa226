"""A table's columns as the engine reads them: numbers, text, the entity and the time.

Results are SQL expressions. `sql(template, x=...)` fills a template in the dialect, and `steps.named` gives an
expression a column of its own in the query, so that it is written once.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal

import pyarrow as pa

from ...config.reading import Reading
from ...errors import InputError
from ...tables.loading import CATEGORY_ROLES, NUMBER_ROLES
from ...tables.values import TRUTHS
from .clocks import Clocks
from .dialects import Dialect, Sql
from .numbers import Arithmetic
from .spelling import Spelling
from .steps import Steps
from .table import Stored, Table

Holds = Literal["number", "text", "either"]
"""A column without a role may hold either, as a query is written without a look at the table."""


class SqlColumns:
    """Gives the SQL that reads each column of a table. `reading` has the roles."""

    def __init__(self, sql: Dialect, steps: Steps, reading: Reading, table: Table) -> None:
        self.sql, self.steps, self.reading, self.stored = sql, steps, reading, table.stored
        self.arithmetic = Arithmetic(sql, steps)
        self.spelling = Spelling(sql, steps)
        self.clocks = Clocks(sql, steps, reading.timezone)

    def holds(self, name: str) -> Holds:
        """Whether the named column has text, numbers, or either, where only the database knows its type."""
        if name in self.stored:
            return "text" if self.stored[name].kind == "category" else "number"
        roles = {role for role, column in self.reading.columns.items() if column == name}
        if roles & {"time", *NUMBER_ROLES}:
            return "number"
        is_declared_text = self.reading.kinds.get(name) in ("identifier", "category", "text")
        is_text = roles & {"entity", *CATEGORY_ROLES} or name in self.reading.entity_columns or is_declared_text
        return "text" if is_text else "either"

    def number(self, name: str) -> Sql:
        """The named column as a double. A time is in seconds, and a word is null."""
        return self.steps.named(self._number(name), f"{name}_number")

    def text(self, name: str) -> Sql:
        """The named column as text in its one spelling: 7.0 is 7, true is 1, and blank text is null."""
        return self.steps.named(self._text(name), f"{name}_text")

    @cached_property
    def time(self) -> Sql:
        """Microseconds since 1970. It is null on the rows that the engine drops: those with no entity or no time."""
        if self.reading.time_columns:
            raise InputError("SQL needs the time in one column. Make a view that has it as a timestamp, and name that.")
        time = self.sql(
            "CASE WHEN NOT entity IS NULL THEN microseconds END",
            entity=self.text(self.reading.columns["entity"]),
            microseconds=self._microseconds(self.reading.columns["time"]),
        )
        return self.steps.named(time, "microseconds")

    @cached_property
    def wall_clock(self) -> Sql:
        """Each row's time as the clocks of the project's zone show it."""
        return self.clocks.wall_clock(self.time)

    def _microseconds(self, name: str) -> Sql:
        """The time column, which has this name, in microseconds since 1970."""
        stored = self.stored.get(name)
        cell = self.steps.cell(stored.column if stored else name)
        if self.reading.time_unit:
            return self.clocks.of_number(cell, self.reading.time_unit)
        if stored:
            return self._stored_time(stored)
        return self.clocks.of_timestamp(cell, is_local=self.sql("NOT x", x=self._has_type(name, self.sql.zoned_types)))

    def _number(self, name: str) -> Sql:
        """The named column as a double: seconds for a time, 1 and 0 for truth values, and null for a word."""
        if name == self.reading.columns["time"]:
            return self._seconds(self.time)
        if self.holds(name) == "text":
            return self.spelling.as_number(self.text(name))
        if name in self.stored:
            return self._stored_number(self.stored[name])

        # The column's SQL type is not known, so the query goes by its values as text.
        spelt = self._as_written(name)
        if self.holds(name) == "number":
            return self._number_or_truth(spelt)
        # A timestamp becomes seconds: as an instant if its type has a zone, and else by the local clock.
        is_zoned, is_naive = (self._has_type(name, types) for types in (self.sql.zoned_types, self.sql.naive_types))
        zoned = self.sql(self.sql.zoned_cast, x=spelt, cell=self.steps.cell(name))
        naive = self.sql(f"CASE WHEN is_naive THEN {self.sql.naive_cast} END", is_naive=is_naive, x=spelt)
        return self.sql(
            "CASE WHEN is_zoned THEN zoned WHEN is_naive THEN naive ELSE plain END",
            is_zoned=is_zoned,
            zoned=self._seconds(self.clocks.of_timestamp(zoned, is_local=False)),
            is_naive=is_naive,
            naive=self._seconds(self.clocks.of_timestamp(naive, is_local=True)),
            plain=self.spelling.as_number(self.text(name)),
        )

    def _text(self, name: str) -> Sql:
        """The named column as text, spelt as the engine spells a category: 7.0 is '7', and true is '1'."""
        if self.holds(name) == "number":
            return self.spelling.of_number(self.number(name))
        if name in self.stored:
            return self._stored_text(self.stored[name])
        if name == self.reading.columns["entity"] and self.reading.entity_columns:
            return self._joint_entity()
        spelt = self._as_written(name)
        is_float = self._has_type(name, self.sql.float_types)
        # Each database spells a large float in its own way, and ids are often stored as floats.
        template = "CASE WHEN is_float THEN CAST(CASE WHEN NOT LOWER(x) LIKE '%n%' THEN x END AS DOUBLE) END"
        if_float = self.sql(template, is_float=is_float, x=spelt)  # Only NaN and infinity are spelt with an n.
        return self.sql(
            "CASE WHEN is_float THEN of_float WHEN LOWER(x) = 'true' THEN '1' WHEN LOWER(x) = 'false' THEN '0' "
            "ELSE NULLIF(plain, '') END",
            is_float=is_float,
            of_float=self.spelling.of_number(self.steps.named(if_float, f"{name}_if_float")),
            x=spelt,
            plain=self.sql(self.sql.without_zeros, x=spelt),
        )

    def _joint_entity(self) -> Sql:
        """The id of an entity of several columns, as `a|b`. A backslash escapes a | or a backslash in a part."""
        marks = {"bar": self.sql.text("|"), "slash": self.sql.text("\\")}
        escape = "REPLACE(REPLACE(x, slash, slash || slash), bar, slash || bar)"
        joint, *others = (self.sql(escape, x=self.text(part), **marks) for part in self.reading.entity_columns)
        for other in others:
            joint = self.sql("a || bar || b", a=joint, b=other, **marks)
        return joint

    def _as_written(self, name: str) -> Sql:
        """The named column as trimmed text, which any type can be cast to. A float gives its shortest decimal."""
        cell = self.steps.cell(name)
        cast = text = self.sql("CAST(x AS TEXT)", x=cell)
        for types, template in self.sql.respelt.items():
            text = self.sql(
                "CASE WHEN has_type THEN respelt ELSE x END",
                has_type=self._has_type(name, types),
                respelt=self.sql(template, x=cast, cell=cell),
                x=text,
            )
        return self.steps.named(self.spelling.trimmed(self.sql(self.sql.by_code_point, x=text)), f"{name}_written")

    def _has_type(self, name: str, types: Iterable[str]) -> Sql:
        """The condition that the database's type for the named column is one of these."""
        type_name = self.sql(self.sql.type_name, x=self.steps.cell(name))
        return self.sql.is_among(type_name, [self.sql.text(name) for name in types])

    def _stored_time(self, stored: Stored) -> Sql:
        """A column of timestamps or dates, in microseconds."""
        has_zone = pa.types.is_timestamp(stored.type) and stored.type.tz is not None
        return self.clocks.of_timestamp(self.steps.cell(stored.column), is_local=not has_zone)

    def _number_or_truth(self, spelt: Sql) -> Sql:
        """Text as the number that it spells, or as 1 or 0 for a word such as `true` or `no`."""
        yes = [self.sql.text(word) for word, truth in TRUTHS.items() if truth == 1]
        no = [self.sql.text(word) for word, truth in TRUTHS.items() if truth == 0]
        word = self.sql("LOWER(x)", x=spelt)
        return self.sql(
            "COALESCE(plain, CASE WHEN is_yes THEN 1 WHEN is_no THEN 0 END)",
            plain=self.arithmetic.finite(self.spelling.as_number(spelt)),
            is_yes=self.sql.is_among(word, yes),
            is_no=self.sql.is_among(word, no),
        )

    def _stored_number(self, stored: Stored) -> Sql:
        """A column of a numeric type, of booleans or of times, as a double."""
        if stored.kind == "time":
            return self._seconds(self._stored_time(stored))
        cell = self.steps.cell(stored.column)
        if pa.types.is_float64(stored.type):
            return self.arithmetic.in_range(cell)
        if pa.types.is_integer(stored.type):
            return self.sql("CAST(x AS DOUBLE)", x=cell)
        # Through its digits, a float32 0.1 is 0.1 and not 0.10000000149, and a decimal is right to the last bit.
        through = "INT" if pa.types.is_boolean(stored.type) else "TEXT"
        return self.sql(f"CAST(CAST(x AS {through}) AS DOUBLE)", x=cell)

    def _stored_text(self, stored: Stored) -> Sql:
        """A column of categories, which are text, numbers or booleans."""
        if pa.types.is_floating(stored.type) or pa.types.is_boolean(stored.type):
            return self.spelling.of_number(self._stored_number(stored))
        return self.sql("CAST(x AS TEXT)", x=self.steps.cell(stored.column))

    def _seconds(self, microseconds: Sql) -> Sql:
        return self.sql("CAST(x AS DOUBLE) / 1000000", x=microseconds)
