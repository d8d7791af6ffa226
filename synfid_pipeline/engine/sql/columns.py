"""A table's columns as the engine reads them: numbers, text, the entity and the time.

Results are SQL expressions. `sql(template, x=...)` fills a template in the dialect, and `steps.named` gives an
expression a column of its own in the query, so that it is written once.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from ...config.reading import Reading
from ...errors import InputError
from ...tables.columns import PLAIN_NUMBER
from ...tables.events import ColumnKind
from ...tables.loading import CATEGORY_ROLES, NUMBER_ROLES
from ...tables.units import DAY, EXCEL_EPOCH, MICROSECONDS, SECOND
from ...tables.values import TRUTHS
from .dialects import Dialect, Sql
from .steps import Steps

Holds = Literal["number", "text", "either"]
"""A column without a role may hold either, as a query is written without a look at the table."""


class Stored(NamedTuple):
    """A column of a table that synfid wrote itself, and whose cells so need no cleaning."""

    kind: ColumnKind
    boolean: bool


@dataclass
class SqlColumns:
    """Gives the SQL that reads each column. `reading` has the roles, and `stored` the types that are known."""

    sql: Dialect
    steps: Steps
    reading: Reading
    stored: Mapping[str, Stored]

    def holds(self, name: str) -> Holds:
        """Whether the named column has text, numbers, or either, where only the database knows its type."""
        if name in self.stored:
            return "text" if self.stored[name].kind == "category" else "number"
        roles = {role for role, column in self.reading.columns.items() if column == name}
        if roles & {"time", *NUMBER_ROLES}:
            return "number"
        return "text" if roles & {"entity", *CATEGORY_ROLES} or name in self.reading.entity_columns else "either"

    def number(self, name: str) -> Sql:
        """The named column as a double. A time is in seconds, and a word is null."""
        return self.steps.named(self._number(name), f"{name}_number")

    def text(self, name: str) -> Sql:
        """The named column as text in its one spelling: 7.0 is 7, true is 1, and blank text is null."""
        return self.steps.named(self._text(name), f"{name}_text")

    def text_as_number(self, text: Sql) -> Sql:
        """The double that a text spells, or null if it is a word."""
        pattern = self.sql.text(PLAIN_NUMBER.replace(r"\d", "[0-9]").replace(r"\.", "[.]"))
        text = self.steps.named(text, "text")
        is_number = self.sql(self.sql.matches, x=text, pattern=pattern)
        return self.sql("CASE WHEN is_number THEN CAST(x AS DOUBLE) END", is_number=is_number, x=text)

    def number_as_text(self, number: Sql) -> Sql:
        """A double as text, with no fraction if it is whole."""
        return self.sql(
            "CASE WHEN ABS(x) < 9e18 AND x = FLOOR(x) THEN CAST(CAST(x AS BIGINT) AS TEXT) ELSE CAST(x AS TEXT) END",
            x=self.steps.named(number, "number"),
        )

    @cached_property
    def time(self) -> Sql:
        """Microseconds since 1970. It is null on the rows that the engine drops: those with no entity or no time."""
        if self.reading.time_columns:
            raise InputError("SQL needs the time in one column. Make a view that has it as a timestamp, and name that.")
        time = self.sql(
            "CASE WHEN NOT entity IS NULL THEN microseconds END",
            entity=self.text(self.reading.columns["entity"]),
            microseconds=self._microseconds(self.steps.cell(self.reading.columns["time"])),
        )
        return self.steps.named(time, "microseconds")

    @cached_property
    def wall_clock(self) -> Sql:
        """Each row's time as the clocks of the project's zone show it."""
        zone = self.sql.text(self.sql.zones.get(self.reading.timezone, self.reading.timezone))
        return self.steps.named(self.sql(self.sql.wall_clock, x=self.time, zone=zone), "wall_clock")

    def _microseconds(self, cell: Sql) -> Sql:
        """A cell of the time column as microseconds since 1970, by the config's `time_unit`."""
        unit = self.reading.time_unit
        if unit is None:
            return self.sql(self.sql.microseconds, x=cell)
        if unit == "ns":  # A double cannot hold today's nanoseconds, so the last three digits go first.
            whole = self.sql("CAST(x AS BIGINT)", x=cell)
            return self.sql("CAST(ROUND(CAST(x - x % 1000 AS DOUBLE) / 1000) AS BIGINT)", x=whole)
        amount = self.sql("NULLIF(CAST(x AS DOUBLE), CAST('NaN' AS DOUBLE))", x=cell)
        if unit == "excel":
            if self.reading.timezone != "UTC":
                raise InputError("SQL reads `time_unit: excel` only in UTC. Give the table a timestamp instead.")
            amount = self.sql("x - epoch", x=amount, epoch=EXCEL_EPOCH)
        size = DAY if unit == "excel" else MICROSECONDS[unit]
        if size <= SECOND:
            return self.sql("CAST(ROUND(x * size) AS BIGINT)", x=amount, size=size)
        # As in the engine, a fraction of a long unit counts to the millisecond.
        return self.sql("CAST(ROUND(x * size) AS BIGINT) * 1000", x=amount, size=size / 1000)

    def _number(self, name: str) -> Sql:
        """The named column as a double: seconds for a time, 1 and 0 for truth values, and null for a word."""
        if name == self.reading.columns["time"]:
            return self._seconds(self.time)
        if self.holds(name) == "text":
            return self.text_as_number(self.text(name))
        if name in self.stored:
            if self.stored[name].kind == "time":
                return self._seconds(self.sql(self.sql.microseconds, x=self.steps.cell(name)))
            return self.sql("CAST(x AS DOUBLE)", x=self._stored_cell(name))
        spelt = self._as_written(name)
        if self.holds(name) == "number":
            yes, no = ([self.sql.text(word) for word in TRUTHS if TRUTHS[word] == truth] for truth in (1, 0))
            word = self.sql("LOWER(x)", x=spelt)
            return self.sql(
                "COALESCE(plain, CASE WHEN is_yes THEN 1 WHEN is_no THEN 0 END)",
                plain=self.text_as_number(spelt),
                is_yes=self.sql.is_among(word, yes),
                is_no=self.sql.is_among(word, no),
            )
        zoned, naive = (self.sql(cast, x=spelt) for cast in (self.sql.zoned_cast, self.sql.naive_cast))
        return self.sql(
            "CASE WHEN is_zoned THEN zoned WHEN is_naive THEN naive ELSE plain END",
            is_zoned=self._has_type(name, self.sql.zoned_types),
            zoned=self._seconds(self.sql(self.sql.microseconds, x=zoned)),
            is_naive=self._has_type(name, self.sql.naive_types),
            naive=self._seconds(self.sql(self.sql.microseconds, x=naive)),
            plain=self.text_as_number(self.text(name)),
        )

    def _text(self, name: str) -> Sql:
        """The named column as text, spelt as the engine spells a category: 7.0 is '7', and true is '1'."""
        if self.holds(name) == "number":
            return self.number_as_text(self.number(name))
        if name in self.stored:
            return self.sql("CAST(x AS TEXT)", x=self._stored_cell(name))
        if name == self.reading.columns["entity"] and self.reading.entity_columns:
            return self._joint_entity()
        spelt = self._as_written(name)
        is_float = self._has_type(name, self.sql.float_types)
        # Each database spells a large float in its own way, and ids are often stored as floats.
        template = "CASE WHEN is_float THEN CAST(NULLIF(LOWER(x), 'nan') AS DOUBLE) END"
        as_float = self.steps.named(self.sql(template, is_float=is_float, x=spelt), f"{name}_if_float")
        return self.sql(
            "CASE WHEN is_float THEN of_float WHEN LOWER(x) = 'true' THEN '1' WHEN LOWER(x) = 'false' THEN '0' "
            "ELSE NULLIF(plain, '') END",
            is_float=is_float,
            of_float=self.number_as_text(as_float),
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
        return self.steps.named(self.sql("TRIM(CAST(x AS TEXT))", x=self.steps.cell(name)), f"{name}_written")

    def _stored_cell(self, name: str) -> Sql:
        """A column of known type as it is, but a boolean as 1 or 0."""
        cell = self.steps.cell(name)
        return self.sql("CAST(x AS INT)", x=cell) if self.stored[name].boolean else cell

    def _has_type(self, name: str, types: tuple[str, ...]) -> Sql:
        """The condition that the database's type for the named column is one of these."""
        type_name = self.sql(self.sql.type_name, x=self.steps.cell(name))
        return self.sql.is_among(type_name, [self.sql.text(name) for name in types])

    def _seconds(self, microseconds: Sql) -> Sql:
        return self.sql("CAST(x AS DOUBLE) / 1000000", x=microseconds)
