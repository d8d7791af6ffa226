"""Rules as one SQL query, which gives the engine's alerts in DuckDB, PostgreSQL or Spark."""

from collections.abc import Mapping, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError

from ...config.reading import Reading
from ...errors import InputError
from ..derived import parse_derived
from ..rules import Rule
from .columns import SqlColumns, Stored
from .dialects import Dialect, Inexpressible, Sql, dialect_named
from .steps import Steps
from .values import NodeTranslator


def query(
    rules: Sequence[Rule], reading: Reading, table: str, dialect: str, stored: Mapping[str, Stored] | None = None
) -> str:
    """One SELECT that gives the table's columns and, under each rule's name, whether the row alerts.

    Args:
        reading: The roles, the calendar's zone, the derived columns, and the unit of a time that is a number.
        table: Its name, with dots between the catalog, the schema and the table.
        dialect: "duckdb", "postgres" or "spark".
        stored: By column, whether it holds numbers, categories or times, and whether as booleans, where that is
            known. The others are read whatever their type.

    Raises:
        Inexpressible: The dialect has no words for a part of a rule. The message names the rule.
    """
    sql = dialect_named(dialect)
    steps = Steps(sql)
    results = _alerts(rules, SqlColumns(sql, steps, reading, stored or {}))
    if len(steps) > sql.most_steps:
        steps = Steps(sql, merged=True)
        results = _alerts(rules, SqlColumns(sql, steps, reading, stored or {}))
    text = steps.select(_table(table, sql), results).sql(sql.name, pretty=True, max_text_width=110, copy=False)
    if len(steps) > sql.most_steps:
        setting = f"SET spark.sql.analyzer.maxIterations = {10 * len(steps)}"
        return f"/* If Spark says that it reached its limit of iterations, first run: {setting} */\n{text}"
    return text


def _alerts(rules: Sequence[Rule], columns: SqlColumns) -> list[Sql]:
    """For each rule, its boolean column of the final SELECT. `columns` reads the table, and gains the steps needed."""
    sql, reading = columns.sql, columns.reading
    derived = parse_derived(reading.derive, reading.columns).meanings
    values = NodeTranslator(columns, {name: meaning.root for name, meaning in derived.items()})
    results: list[Sql] = []
    for rule in rules:
        try:
            result = exp.alias_(values.alerts(rule.when), sql.identifier(rule.name))
        except Inexpressible as error:
            raise Inexpressible(f"the rule {rule.name!r} cannot be written in SQL: {error}") from None
        result.add_comments([sql.comment(rule.text.description or rule.text.when)])
        results.append(result)
    return results


def _table(name: str, sql: Dialect) -> exp.Table:
    """A dotted name as a table, with every part quoted. Any other text is one name, whatever it holds."""
    if not isinstance(name, str) or not name.strip():
        raise InputError("the query needs the name of a table")
    try:
        parsed = exp.to_table(name, dialect=sql.name)
        is_name = all(isinstance(node, exp.Table | exp.Identifier) and not node.comments for node in parsed.walk())
        parts = [part.name for part in parsed.parts] if is_name and ";" not in name else [name]
    except (SqlglotError, ValueError):
        parts = name.split(".") if name.count(".") < 3 and all(name.split(".")) else [name]
    return exp.Table(**dict(zip(("this", "db", "catalog"), map(sql.identifier, reversed(parts)), strict=False)))
