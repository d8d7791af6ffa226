"""Whole queries: the rules' alerts on each row, and the number of rows that break each invariant."""

import re
from collections.abc import Callable, Iterable, Sequence

from sqlglot import exp

from ...config.reading import Reading
from ..derived import parse_derived
from ..rules import Rule, columns_of
from .columns import SqlColumns
from .dialects import Dialect, Inexpressible, Sql, dialect_named
from .steps import Steps
from .table import Table
from .values import NodeTranslator


def alerts_query(rules: Sequence[Rule], reading: Reading, table: Table, dialect: str) -> str:
    """One SELECT that gives the table's columns and, under each rule's name, whether the row alerts.

    A rule's column takes the place of a column of the table that has its name.

    Args:
        reading: The roles, the calendar's zone, the derived columns, and the unit of a time that is a number.
        dialect: "duckdb", "postgres" or "spark".

    Raises:
        Inexpressible: The dialect has no words for a part of a rule, or would take one name for another.
    """
    sql = dialect_named(dialect)
    sql.refuse_namesakes([rule.name for rule in rules], "rules")

    def select(steps: Steps, conditions: list[Sql]) -> exp.Select:
        alerts = []
        for rule, condition in zip(rules, conditions, strict=True):
            alerts.append(exp.alias_(condition, _name(rule, sql)))
            alerts[-1].add_comments([sql.comment(rule.text.description or rule.text.when)])
        return steps.select(table.reference(sql), [*_table_columns(rules, reading, table, sql, steps), *alerts])

    return _query(rules, reading, table, sql, select)


def breaches_query(invariants: Sequence[Rule], reading: Reading, table: Table, dialect: str) -> str:
    """One SELECT with a row for each invariant: its name as `invariant`, and its `broken_rows`.

    Each is given as the rule that alerts where it is broken. The other arguments are those of `alerts_query`.
    """
    sql = dialect_named(dialect)

    def select(steps: Steps, breaches: list[Sql]) -> exp.Select:
        counts = [sql("COUNT(CASE WHEN x THEN 1 END)", x=breach) for breach in breaches]
        named = [exp.alias_(count, f"count_{place}") for place, count in enumerate(counts)]
        for column, invariant in zip(named, invariants, strict=True):
            column.add_comments([sql.comment(f"{invariant.name}: {invariant.text.description or invariant.text.when}")])

        # The counts come as one row, in one pass over the table. A join with the names turns that on its side:
        #     SELECT invariant, CASE place WHEN 0 THEN count_0 ... END AS broken_rows
        #     FROM (...) counts CROSS JOIN (VALUES (0, 'name'), ...) invariants(place, invariant) ORDER BY place
        # With no invariants, placeholders keep the query valid, and LIMIT 0 leaves no row.
        query = steps.select(table.reference(sql), named or [sql("COUNT(*) AS all_rows")], ordered=False)
        names = [(place, sql.text(invariant.name)) for place, invariant in enumerate(invariants)]
        count = exp.Case(this=exp.column("place"))
        for place in range(len(invariants)):
            count.when(exp.convert(place), exp.column(f"count_{place}"), copy=False)
        rows = exp.select("invariant", exp.alias_(count if names else exp.convert(0), "broken_rows"))
        rows.from_(query.subquery("counts", copy=False), copy=False)
        rows.join(exp.values(names or [(0, "")], "invariants", ["place", "invariant"]), join_type="cross", copy=False)
        return rows.order_by("place", copy=False) if names else rows.limit(0, copy=False)

    return _query(invariants, reading, table, sql, select)


def _query(
    rules: Sequence[Rule],
    reading: Reading,
    table: Table,
    sql: Dialect,
    select: Callable[[Steps, list[Sql]], exp.Select],
) -> str:
    """The text of a query. `select` finishes it, from its steps and from each rule's condition on the last of them."""
    _refuse_namesakes_among_columns(rules, reading, table, sql)
    for merged in (False, True):
        steps = Steps(sql, table.row_number, merged=merged)
        conditions = _conditions(rules, SqlColumns(sql, steps, reading, table))
        if len(steps) <= sql.most_steps:
            break
    text = select(steps, conditions).sql(sql.name, pretty=True, max_text_width=110, copy=False)
    if sql.limits_iterations and len(steps) > sql.most_steps:
        setting = f"SET spark.sql.analyzer.maxIterations = {10 * len(steps)}"
        return f"/* If Spark says that it reached its limit of iterations, first run: {setting} */\n{text}"
    return text


def _conditions(rules: Sequence[Rule], columns: SqlColumns) -> list[Sql]:
    """For each rule, whether the row alerts. `columns` reads the table, and gains the steps that are needed."""
    derived = parse_derived(columns.reading.derive, columns.reading.columns).meanings
    values = NodeTranslator(columns, {name: meaning.root for name, meaning in derived.items()})
    conditions = []
    for rule in rules:
        try:
            conditions.append(values.alerts(rule.when))
        except Inexpressible as error:
            raise _naming_the_rule(rule, error) from None
    return conditions


def _name(rule: Rule, sql: Dialect) -> exp.Identifier:
    try:
        return sql.identifier(rule.name)
    except Inexpressible as error:
        raise _naming_the_rule(rule, error) from None


def _naming_the_rule(rule: Rule, why: object) -> Inexpressible:
    return Inexpressible(f"the rule {rule.name!r} cannot be written in SQL: {why}")


def _read_columns(rules: Iterable[Rule], reading: Reading) -> list[str]:
    """The table's columns that the rules, the derived columns or the roles name."""
    derived = parse_derived(reading.derive, reading.columns).meanings
    names = columns_of(rules) | {*reading.columns.values(), *reading.entity_columns}
    names |= {name for meaning in derived.values() for name in meaning.columns}
    return sorted(names - derived.keys())


def _refuse_namesakes_among_columns(rules: Sequence[Rule], reading: Reading, table: Table, sql: Dialect) -> None:
    """Raise `Inexpressible` if the dialect could read one column in place of another, as `Amount` for `amount`."""
    if not table.columns:
        return sql.refuse_namesakes(_read_columns(rules, reading), "columns")
    read = {sql.folded(name) for name in _read_columns(rules, reading)}
    sql.refuse_namesakes([name for name in table.columns if sql.folded(name) in read], "columns")


def _table_columns(rules: Sequence[Rule], reading: Reading, table: Table, sql: Dialect, steps: Steps) -> list[Sql]:
    """The start of the last SELECT: the table's own columns, but for those that have a rule's name."""
    by_name = {sql.folded(rule.name): rule for rule in rules}
    if table.row_number:
        kept = [name for name in table.columns if sql.folded(name) not in by_name]
        return [exp.alias_(steps.cell(name), sql.identifier(name)) for name in kept]
    if sql.row_fields_but:  # The dialect can select all of a row's fields but those that match a pattern.
        pattern = sql.text(f"(?i){'|'.join(re.escape(rule.name) for rule in rules)}")
        return [exp.Var(this=sql.row_fields_but.format(pattern=pattern.sql(sql.name)))]
    for name in [*table.columns, *_read_columns(rules, reading)]:
        if sql.folded(name) in by_name:
            why = f"the table has a column {name!r}, and the result cannot hold both. Rename the rule."
            raise _naming_the_rule(by_name[sql.folded(name)], why)
    return [sql(sql.row_fields)]
