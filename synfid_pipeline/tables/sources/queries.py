"""The guards on `query`. It is one statement that only reads, as some databases commit whatever they are given."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlglot import exp

_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql", "awsathena": "athena"}
"""Where SQLGlot's name differs from SQLAlchemy's."""
READ_ONLY = ("postgresql", "mysql", "mariadb", "oracle", "sqlite", "duckdb")
"""These refuse to write, since they get a read-only transaction or file."""
_STARTS = ("SELECT", "WITH", "VALUES", "TABLE", "FROM")
_WRITES = {
    "INSERT", "UPDATE", "DELETE", "MERGE", "DROP", "CREATE", "ALTER", "TRUNCATE", "GRANT", "REVOKE", "EXEC", "EXECUTE",
}  # fmt: skip
_PLAIN_CLAUSES = {"expressions", "from_", "joins", "where", "order"}
_ROW_NUMBERS = {"ROWNUM", "ROWID", "_ROWID_", "OID", "CTID"}
_ONLY_READS = "`query` must be one SELECT, as synfid only reads"


def one_select(query: str, database: str, *, row_by_row: bool = False) -> str:
    """The statement, without the semicolons and comments around it, so that it can be a subquery.

    Args:
        query: As the user gave it.
        database: SQLAlchemy's name for the dialect.
        row_by_row: Whether to refuse also what lets one row of the result depend on others, for `epsilon`.

    Raises:
        ValueError: If it is not one statement that only reads, or cannot be shown to be.
    """
    from sqlglot import Dialect, TokenType, exp
    from sqlglot.errors import SqlglotError

    name = _DIALECTS.get(database, database)
    dialect = Dialect.get_or_raise(name if Dialect.get(name) else None)  # None is SQLGlot's generic SQL.
    query = re.sub(r"\A(\s*#.*\n)+", "", query)  # Only some dialects know these as comments.
    try:
        tokens = dialect.tokenize(query)
    except SqlglotError:
        raise ValueError("`query` has a quote or a comment that does not end") from None

    # Drop the semicolons at both ends. One that is left parts two statements.
    inner = [i for i, token in enumerate(tokens) if token.token_type != TokenType.SEMICOLON]
    if not inner or len(inner) != inner[-1] - inner[0] + 1:  # A semicolon lies between two of them.
        raise ValueError(_ONLY_READS)
    tokens = tokens[inner[0] : inner[-1] + 1]
    statement = query[tokens[0].start : tokens[-1].end + 1]

    # A first check by the words. A word after a dot is a name, and MySQL runs a comment that starts with /*!.
    # As they are written, so that a string or a quoted name keeps its quotes and is no keyword.
    words = [query[token.start : token.end + 1].upper() for token in tokens]
    keywords = {word for before, word in zip(["", *words], words, strict=False) if before != "."}
    runs_comments = database in ("mysql", "mariadb") and re.search(r"/\*M?!", statement)
    first_word = next((word for word in words if word != "("), "")
    if first_word not in _STARTS or "INTO" in keywords or runs_comments:
        raise ValueError(_ONLY_READS)
    # SQL Server needs no semicolon between statements, so that the parser may take a second one for an alias.
    if database == "mssql" and keywords & _WRITES:
        raise ValueError(_ONLY_READS)

    # A second check by the parsed tree. It is stricter where the database has no read-only transactions.
    try:
        with _quiet():
            [tree] = dialect.parser().parse(tokens, query)
    except (SqlglotError, RecursionError):
        if database in READ_ONLY and not row_by_row:  # It knows more of its own SQL than the parser does.
            return statement
        raise ValueError(
            "`query` cannot be parsed, so it is not known to only read. Make it a view, and name that as `table`."
        ) from None
    if not tree or tree.find(exp.DML, exp.DDL, exp.Drop, exp.Alter):
        raise ValueError(_ONLY_READS)
    if database not in READ_ONLY and (not isinstance(tree, exp.Query | exp.Values) or tree.find(exp.Command)):
        raise ValueError(_ONLY_READS)
    if row_by_row and not _is_row_by_row(tree):
        raise ValueError(
            "with `epsilon`, one person's rows may not change another's. So `query` may only select, join, filter and "
            "order, with no subquery, limit, grouping, window or unusual function, and no name that may number the "
            "rows, such as rowid or oid. If yours goes person by person, make it a view, and name that as `table`."
        )
    return statement


def _is_row_by_row(tree: "exp.Expr") -> bool:
    """Whether it is one plain SELECT from named tables, whose expressions are known to read only their own row."""
    from sqlglot import exp

    clauses = {name for name, clause in tree.args.items() if clause}
    is_plain = isinstance(tree, exp.Select) and clauses <= _PLAIN_CLAUSES
    reads_named_tables = all(isinstance(table.this, exp.Identifier) for table in tree.find_all(exp.Table))
    across_rows = exp.Query, exp.AggFunc, exp.Window, exp.TableSample, exp.Pivot
    unknown = exp.Anonymous, exp.Parameter, exp.NextValueFor  # A function, a variable or a sequence may keep a count.
    goes_beyond = any(isinstance(node, across_rows + unknown) for node in tree.walk() if node is not tree)
    numbers_rows = any(name.name.upper() in _ROW_NUMBERS for name in tree.find_all(exp.Identifier))
    looks_in_a_table = any(test.args.get("field") for test in tree.find_all(exp.In))  # As SQLite's `id IN others`.
    return is_plain and reads_named_tables and not looks_in_a_table and not goes_beyond and not numbers_rows


@contextmanager
def _quiet() -> Iterator[None]:
    """Silences SQLGlot, which logs the text of a statement that it only partly understands."""
    log = logging.getLogger("sqlglot")
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled
