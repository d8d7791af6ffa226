"""What differs between the databases, and the one way to make an expression: a template, filled with parsed parts.

A user's names and values enter only as SQLGlot's identifiers and literals, and never as text to be parsed.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

import sqlglot
from sqlglot import exp

from ...errors import InputError, suggest

Sql = exp.Expr
Part = Sql | float
_OPERATORS = (exp.Binary, exp.Unary, exp.Predicate, exp.AtTimeZone)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div)


class Inexpressible(InputError):
    """A rule or a table holds something that a dialect has no words for."""


@dataclass(frozen=True)
class Dialect:
    """One database's way of writing SQL. Each text below is a template in its own syntax."""

    name: str
    whole_row: str
    """The row of `synfid_input` as one value."""
    row_fields: str
    """The columns of `input_row` again."""
    position: str
    """A number that differs on each row, and rises in the order that the table is read."""
    type_name: str
    float_types: tuple[str, ...]
    zoned_types: tuple[str, ...]
    naive_types: tuple[str, ...]
    zoned_cast: str
    """A `cell` of one of the zoned types, whose text is `x`, as a timestamp. It must compile for any type of cell."""
    naive_cast: str
    respelt: dict[tuple[str, ...], str]
    """For the types that a cast spells otherwise than the engine reads them, the right text of a `cell` cast to `x`."""
    microseconds: str
    """Since 1970, whatever the session's zone. A timestamp without a zone counts as one in UTC."""
    wall_clock: str
    """The timestamp that clocks in `zone` show at `x` microseconds."""
    weekday: str
    """Monday is 0."""
    matches: str
    code_point: str
    """The format of one in a regular expression."""
    lower: str
    """`x` with each letter lowered by itself. `capitals` and `small` are all the letters that have two cases."""
    without_zeros: str
    """The text `x`, with 7.0 as 7."""
    contains: str
    distinct: tuple[str, str]
    """A window aggregate of `x`, and what then makes the answer of its result `x`."""
    quantile: tuple[str, str]
    """The same, at the level `q`."""
    nearest_whole: str = "ROUND(x)"
    replaced: str = "REGEXP_REPLACE(x, pattern, replacement, 'g')"
    by_code_point: str = "x"
    """Text, so that it is compared and sorted as in the engine, whatever the column's collation."""
    row_fields_but: str | None = None
    """The columns of `input_row` whose names do not match a pattern, as text: SQLGlot cannot write it."""
    folds_case: bool = True
    """Whether it takes names that differ only in case for one, even within quotes."""
    aborts_out_of_range: bool = False
    """Whether a number too large or too small for a double is an error, and not infinity or 0."""
    longest_name: float = math.inf
    """In bytes."""
    most_steps: float = math.inf
    """In a longer chain, independent windows share a step."""
    limits_iterations: bool = False
    """Whether a chain that is still longer than that needs a setting, as Spark's analyser does."""
    inlines_steps: bool = False
    """Whether its planner copies a step's expression to every use, which grows exponentially over a chain of steps."""
    expands_variables: bool = False
    """Whether it replaces ${name} anywhere in a query, even within quotes."""
    zones: dict[str, str] = field(default_factory=dict)
    """Other names for the zones that it would take for a fixed offset."""

    def __call__(self, template: str, **parts: Part) -> Sql:
        """The template, with a copy of each part in place of its name."""
        # The names parse as columns. A tuple holds the template, so that even its root can be replaced.
        holder = exp.Tuple(expressions=[_parsed(template, self.name).copy()])
        for slot in list(holder.find_all(exp.Column)):
            if slot.name in parts:
                part = parts[slot.name]
                filling = part.copy() if isinstance(part, Sql) else number(part)
                slot.replace(exp.Paren(this=filling) if _needs_brackets(filling, slot.parent) else filling)
        expression: Sql = holder.expressions[0]
        return expression.pop()

    def identifier(self, name: str) -> exp.Identifier:
        """A quoted name. Raises `Inexpressible` if the dialect would alter it."""
        if "\0" in name or (self.expands_variables and "${" in name):
            raise Inexpressible(f"{self.name} cannot hold the name {name!r}")
        if len(name.encode()) > self.longest_name:
            raise Inexpressible(f"{self.name} would cut the name {name!r} to {self.longest_name} bytes")
        return exp.Identifier(this=name, quoted=True)

    def folded(self, name: str) -> str:
        """What is equal for any two names that the dialect takes for one."""
        return name.lower() if self.folds_case else name

    def refuse_namesakes(self, names: Iterable[str], what: str) -> None:
        """Raise `Inexpressible` if the dialect would take two of the names for one. `what` says whose they are."""
        first_spelt: dict[str, str] = {}
        for name in names:
            other = first_spelt.setdefault(self.folded(name), name)
            if other != name:
                raise Inexpressible(
                    f"{self.name} cannot tell the {what} {other!r} and {name!r} apart, as it ignores case. "
                    "Rename one, or use the dialect postgres."
                )

    def text(self, value: str) -> Sql:
        """A text constant. It is written in pieces where it would not survive as it is.

        That is at a line's end, which editors and Python's `open` rewrite, and at a `${` that the dialect would expand.
        """
        if "\0" in value:
            raise Inexpressible("SQL text cannot hold the character NUL")
        pieces = []
        for piece in filter(None, re.split(r"([\r\n])", value)):
            if piece in "\r\n":
                pieces.append(self("CHR(x)", x=ord(piece)))
            else:
                parts = re.split(r"(?<=\$)(?=\{)", piece) if self.expands_variables else [piece]
                pieces += map(exp.Literal.string, parts)
        if len(pieces) > 1:
            return exp.Anonymous(this="CONCAT", expressions=pieces)
        return pieces[0] if pieces else exp.Literal.string("")

    def comment(self, text: str) -> str:
        """Text made safe for an SQL comment, on one line. SQLGlot itself takes apart what would end the comment."""
        printable = "".join(character if character.isprintable() else " " for character in text)
        return " ".join(printable.replace("${", "$ {").split())

    def is_among(self, value: Sql, members: list[Sql]) -> Sql:
        """The condition that the value is one of the members. It is null where the value is, also for no members."""
        if not members:
            return self("x <> x", x=value)
        if len(members) == 1:
            return self("x = member", x=value, member=members[0])
        condition = self("x IN (0)", x=value)
        condition.set("expressions", members)
        return condition


def number(value: float) -> Sql:
    """A literal that every dialect turns into this very float."""
    if math.isnan(value):
        return exp.Null()
    if isinstance(value, int) or (value.is_integer() and abs(value) < 1e15):
        return exp.Literal.number(int(value))
    spelt = repr(float(value))
    # Without an exponent it is a decimal, and one of over 15 digits can be off in the float's last bit.
    needs_exponent = "e" not in spelt and len(spelt) > 16
    magnitude = exp.Literal(this=spelt.lstrip("-") + ("e0" if needs_exponent else ""), is_string=False)
    return exp.Neg(this=magnitude) if value < 0 else magnitude


def any_of(conditions: list[Sql]) -> Sql:
    """The OR of the conditions, as a balanced tree, since parsers limit the depth of an expression."""
    if len(conditions) <= 8:
        return exp.or_(*conditions)
    middle = len(conditions) // 2
    return exp.or_(any_of(conditions[:middle]), any_of(conditions[middle:]), copy=False)


@cache
def _parsed(template: str, dialect: str) -> Sql:
    return sqlglot.parse_one(template, read=dialect)


def _needs_brackets(part: Sql, parent: Sql | None) -> bool:
    """Whether an expression that is put into a template needs brackets as an operand of `parent`."""
    if not isinstance(part, _OPERATORS) or not isinstance(parent, _OPERATORS):
        return False
    if isinstance(part, exp.Paren) or isinstance(parent, exp.Paren):
        return False
    if isinstance(parent, exp.Connector):
        return isinstance(part, exp.Connector)
    return not (isinstance(parent, exp.Predicate) and isinstance(part, (*_ARITHMETIC, exp.Neg)))


DUCKDB = Dialect(
    name="duckdb",
    most_steps=40,  # Planning takes far longer than in proportion: 0.1 s for 13 windows, and 11 s for 130.
    whole_row="synfid_input",
    row_fields="input_row.*",
    position="ROW_NUMBER() OVER ()",
    type_name="TYPEOF(x)",
    float_types=("FLOAT", "DOUBLE"),
    zoned_types=("TIMESTAMP WITH TIME ZONE",),
    naive_types=("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "DATE"),
    zoned_cast="CAST(x AS TIMESTAMPTZ)",
    naive_cast="CAST(x AS TIMESTAMP)",
    respelt={("INTERVAL",): "CAST(EPOCH(CAST(x AS INTERVAL)) AS TEXT)"},
    microseconds="EPOCH_US(x)",
    wall_clock="(MAKE_TIMESTAMP(x) AT TIME ZONE 'UTC') AT TIME ZONE zone",
    weekday="EXTRACT(ISODOW FROM x) - 1",
    matches="REGEXP_MATCHES(x, pattern)",
    code_point=r"\x{{{:x}}}",
    lower="LOWER(x)",
    without_zeros=r"REGEXP_REPLACE(x, '^(-?[0-9]+)[.]0+$', '\1')",
    contains="CONTAINS(x, s)",
    distinct=("COUNT(DISTINCT x)", "x"),
    quantile=("QUANTILE_CONT(x, q)", "x"),
    row_fields_but="input_row.* NOT SIMILAR TO {pattern}",
)

POSTGRES = Dialect(
    name="postgres",
    whole_row="synfid_input",
    row_fields="(input_row).*",
    position="ROW_NUMBER() OVER ()",
    type_name="CAST(PG_TYPEOF(COALESCE(x, NULL)) AS TEXT)",  # COALESCE turns a domain into its base type.
    float_types=("real", "double precision"),
    zoned_types=("timestamp with time zone",),
    naive_types=("timestamp without time zone", "date"),
    zoned_cast="CAST(x AS TIMESTAMPTZ)",
    naive_cast="CAST(x AS TIMESTAMP)",
    respelt={
        ("money",): "CAST(CAST(CAST(x AS MONEY) AS NUMERIC) AS TEXT)",  # The cast gives $2,000.25.
        ("inet",): "FORMAT('%s', cell)",  # The cast adds /32.
        ("interval",): "CAST(EXTRACT(EPOCH FROM CAST(x AS INTERVAL)) AS TEXT)",
        ("bytea",): "ENCODE(CAST(x AS BYTEA), 'hex')",
    },
    microseconds="CASE WHEN ISFINITE(x) THEN CAST(EXTRACT(EPOCH FROM x) * 1000000 AS BIGINT) END",
    wall_clock="(CAST('epoch' AS TIMESTAMPTZ) + x * INTERVAL '1 microsecond') AT TIME ZONE zone",
    weekday="EXTRACT(ISODOW FROM x) - 1",
    matches="x ~ pattern",
    code_point=r"\u{:04x}",
    # Its LOWER follows the collation. Only that of "C", which knows ASCII alone, is the same on every server.
    lower='CASE WHEN OCTET_LENGTH(x) = LENGTH(x) THEN LOWER(x COLLATE "C") ELSE TRANSLATE(x, capitals, small) END',
    without_zeros=r"REGEXP_REPLACE(x, '^(-?[0-9]+)[.]0+$', '\1')",
    contains="POSITION(s IN x) > 0",
    # It has neither as a window function, so the window's values are gathered first.
    distinct=("ARRAY_AGG(x)", "(SELECT COUNT(DISTINCT item) FROM UNNEST(x) AS items(item))"),
    quantile=("ARRAY_AGG(x)", "(SELECT PERCENTILE_CONT(q) WITHIN GROUP (ORDER BY item) FROM UNNEST(x) AS items(item))"),
    by_code_point='x COLLATE "C"',
    folds_case=False,
    aborts_out_of_range=True,
    longest_name=63,
    inlines_steps=True,
    zones={"CET": "Europe/Brussels", "MET": "Europe/Brussels", "EET": "Europe/Athens", "WET": "Europe/Lisbon"},
)

SPARK = Dialect(
    name="spark",
    whole_row="STRUCT(synfid_input.*)",
    row_fields="input_row.*",
    position="MONOTONICALLY_INCREASING_ID()",
    type_name="TYPEOF(x)",
    float_types=("float", "double"),
    zoned_types=("timestamp",),
    naive_types=("timestamp_ntz", "date"),
    # The text of a timestamp has no offset, and so is ambiguous in the hour that the session's clocks repeat.
    zoned_cast=(
        "CASE WHEN NOT x IS NULL THEN CAST(SUBSTRING(TO_JSON(ARRAY(cell), "
        "MAP('timeZone', 'UTC', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSSX')), 3, 27) AS TIMESTAMP) END"
    ),
    naive_cast="CAST(x AS TIMESTAMP_NTZ)",
    respelt={("interval day to second",): "CAST(CAST(CAST(x AS INTERVAL DAY TO SECOND) AS DECIMAL(19, 6)) AS TEXT)"},
    # TIMESTAMPDIFF would go through the session's zone, even for timestamps that have none.
    microseconds=(
        "CASE WHEN TYPEOF(x) = 'timestamp' THEN UNIX_MICROS(CAST(x AS TIMESTAMP)) ELSE CAST(1000000 * "
        "CAST(CAST(x AS TIMESTAMP_NTZ) - CAST('1970-01-01' AS TIMESTAMP_NTZ) AS DECIMAL(19, 6)) AS BIGINT) END"
    ),
    wall_clock=(
        "CONVERT_TIMEZONE('UTC', zone, CAST('1970-01-01' AS TIMESTAMP_NTZ) + x * MAKE_DT_INTERVAL(0, 0, 0, 0.000001))"
    ),
    weekday="WEEKDAY(x)",
    matches="x RLIKE pattern",
    code_point=r"\u{:04x}",
    lower="LOWER(TRANSLATE(x, 'IİΣ', 'iiσ'))",  # noqa: RUF001  Java lowers these three by the locale or their neighbours.
    without_zeros="REGEXP_REPLACE(x, '^(-?[0-9]+)[.]0+$', '$1')",
    contains="CONTAINS(x, s)",
    distinct=("COLLECT_SET(x)", "SIZE(x)"),
    quantile=("PERCENTILE(x, q)", "x"),
    nearest_whole="RINT(x)",
    replaced="REGEXP_REPLACE(x, pattern, replacement)",
    most_steps=25,  # Its analyser makes 100 passes, and was seen to need up to 4 for a step.
    limits_iterations=True,
    expands_variables=True,
)

DIALECTS = {dialect.name: dialect for dialect in (DUCKDB, POSTGRES, SPARK)}


def dialect_named(name: str) -> Dialect:
    """The dialect "duckdb", "postgres" or "spark". Any other name is an InputError."""
    if name not in DIALECTS:
        raise InputError(f"there is no dialect {name!r}. {suggest(str(name), DIALECTS)}")
    return DIALECTS[name]
