"""The rules as SQL, for a table that synfid never reads."""

from collections.abc import Mapping, Sequence

from ..config.reading import Reading
from ..documents import validate
from .arguments import Columns, Rules, reading, rules_of


def rules_to_sql(
    rules: Rules,
    *,
    columns: Columns,
    table: str,
    dialect: str,
    timezone: str | None = None,
    time_unit: str | None = None,
    derive: Mapping[str, str] | None = None,
    ignore: Sequence[str] = (),
) -> str:
    """One SELECT that gives the table's columns, and a boolean per rule that is never null: whether the row alerts.

    Args:
        rules: Packs, files or dicts, as for `evaluate`. A built-in rule whose role has no column is left out.
        columns: role: column. The time is a timestamp or, with `time_unit`, a number.
        table: The table's or view's name, such as `bank.payments`.
        dialect: `duckdb`, `postgres` or `spark`.
        timezone: The zone of the calendar, and of timestamps that have none. UTC unless given.
        derive: name: expression, for columns that the table lacks and the rules read.
        ignore: It changes nothing, as the query reads only what the rules name. So `alert_table`'s keywords serve here.

    Raises:
        InputError: A rule has a mistake, or the dialect cannot express it. The message names the rule.
    """
    # SQLGlot is slow to import, and few commands need it.
    from ..engine.sql.queries import alerts_query
    from ..engine.sql.table import Table

    settings = validate(Reading, reading(columns, time_unit, timezone, derive, ignore, None, None), "rules_to_sql")
    return alerts_query(rules_of(rules, settings.columns).active, settings, Table(table), dialect)
