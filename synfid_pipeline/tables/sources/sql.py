"""Any database that SQLAlchemy reaches, and SQLite and DuckDB files."""

import sqlite3
from collections.abc import Generator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from ..cells import from_cells
from ..duck import new_database
from ..spelling import spelt_cells
from .base import missing_package
from .database import FINITE, Database, quoted, selecting
from .files import starts_with
from .parts import BATCH_ROWS
from .queries import READ_ONLY
from .urls import Url

if TYPE_CHECKING:
    import sqlalchemy

_PACKAGES = {
    "MySQLdb": "mysqlclient", "psycopg2": "psycopg2-binary", "psycopg": "psycopg[binary]",
    "mysql": "mysql-connector-python", "snowflake": "snowflake-sqlalchemy", "bigquery": "sqlalchemy-bigquery",
    "redshift": "sqlalchemy-redshift", "databricks": "databricks-sqlalchemy", "clickhouse": "clickhouse-sqlalchemy",
    "trino": "trino[sqlalchemy]",
}  # fmt: skip
"""The package to install for a driver's module or a dialect, where its name differs."""
_ROWS_PER_FETCH = 50_000
_MYSQL = ("mysql", "mariadb")
# The protocols' codes for types, as every driver of each gives them in a cursor's description.
_MYSQL_TIMESTAMP, _MYSQL_DATES, _MYSQL_BIT = 7, (7, 10, 12), 16
_POSTGRES_DATES = (1082, 1114, 1184)


class Sql(Database):
    @classmethod
    def takes(cls, given: Any) -> bool:
        return isinstance(given, Url)

    def engine(self) -> "sqlalchemy.engine.Engine":
        """SQLAlchemy's engine for the URL. A missing driver is a ValueError that names its package."""
        import sqlalchemy

        url = self.given.parsed()
        if url.drivername in _MYSQL and not find_spec("MySQLdb"):  # SQLAlchemy's default, which needs a compiler.
            url = url.set(drivername=f"{url.drivername}+pymysql")
        try:
            return sqlalchemy.create_engine(url, poolclass=sqlalchemy.pool.NullPool)
        except ImportError as error:
            module = (error.name or url.get_driver_name()).partition(".")[0]
            raise missing_package(url.drivername, _PACKAGES.get(module, module)) from None
        except sqlalchemy.exc.NoSuchModuleError:
            backend = url.get_backend_name()
            if backend in _PACKAGES:
                raise missing_package(backend, _PACKAGES[backend]) from None
            raise ValueError(
                f"SQLAlchemy has no dialect {url.drivername!r}. Install the package that adds it. "
                "Files are read only from a local or mounted folder."
            ) from None

    def tables(self) -> Generator[pa.Table, None, None]:
        """The statement's rows in batches, in a transaction that is rolled back. An error of SQL is a ValueError."""
        import sqlalchemy

        try:
            engine = self.engine()

            def known() -> list[str]:
                inspector = sqlalchemy.inspect(engine)
                return [*inspector.get_table_names(), *inspector.get_view_names()]

            dialect, quote = engine.dialect.name, partial(_quoted, engine.dialect)
            statement = self.statement(dialect, quote, known if self.paths() else None)
            with engine.connect().execution_options(no_parameters=True) as connection:
                transaction = connection.begin()  # It is never committed.
                if dialect in _MYSQL:  # A TIMESTAMP comes in the session's zone.
                    connection.exec_driver_sql("SET time_zone = '+00:00'")
                if dialect == "sqlite":
                    connection.exec_driver_sql("PRAGMA query_only = ON")
                elif dialect in READ_ONLY:
                    connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                statement = self._narrowed(statement, connection)
                result = connection.execution_options(stream_results=True).exec_driver_sql(statement)
                names, described = list(result.keys()), result.cursor.description
                yield pa.table([pa.nulls(0)] * len(names), names)
                for rows in result.partitions(_ROWS_PER_FETCH):
                    yield self._table(rows, names, described if dialect in _MYSQL else None)
                transaction.rollback()
        except sqlalchemy.exc.SQLAlchemyError as error:
            raise ValueError(str(getattr(error, "orig", None) or error)) from error

    def _narrowed(self, statement: str, connection: "sqlalchemy.Connection") -> str:
        """The statement with nulls for ignored columns and infinite dates, so that the driver never meets those."""
        dialect = connection.dialect
        is_postgres = dialect.name == "postgresql"
        # Other databases refuse some queries as a subquery. There the ignored columns are dropped on arrival.
        can_be_nested = is_postgres or dialect.name in (*_MYSQL, "sqlite")
        if not (self.ignore or is_postgres) or (self.options.query and not can_be_nested):
            return statement
        whole = selecting(["*"], statement) if self.options.query else statement
        with connection.exec_driver_sql(f"{whole} WHERE 1 = 0") as empty:
            names, types = list(empty.keys()), [type_code for _, type_code, *_ in empty.cursor.description]
        ignored, expressions = self.ignored_among(names), []
        for name, kind in zip(names, types, strict=True):
            value = column = _quoted(dialect, name)
            if name in ignored:
                value = "NULL"
            elif is_postgres and kind in _POSTGRES_DATES:
                value = FINITE.format(column)
            expressions.append(f"{value} AS {column}")
        return whole.replace("*", ", ".join(expressions), 1)

    def _table(self, rows: Sequence[Any], names: list[str], of_mysql: Sequence[Any] | None) -> pa.Table:
        """The driver's rows as a table. `of_mysql` is the cursor's description, if the database is MySQL."""
        ignored, columns = self.ignored_among(names), []
        for position, (name, cells) in enumerate(zip(names, zip(*rows, strict=True), strict=True)):
            if name in ignored:
                columns.append(pa.nulls(len(rows)))
                continue
            with self.converting(name):
                values = _from_mysql(cells, of_mysql[position]) if of_mysql else cells
                columns.append((spelt_cells if self.is_verbatim else from_cells)(values, self.options.decimal))
        return pa.table(columns, names)

    def cause(self, error: Exception) -> str:
        """What a message says of an error in reading: on one line, and without the URL's secrets."""
        message = self.given.without_secrets(str(error)) if isinstance(self.given, Url) else str(error)
        return " ".join(super().cause(ValueError(message)).split())


def _quoted(dialect: "sqlalchemy.Dialect", name: str) -> str:
    """A name as the dialect quotes it, for a statement with no parameters, in which a percent sign is not doubled."""
    text = dialect.identifier_preparer.quote(name)
    return text.replace("%%", "%") if dialect.paramstyle in ("format", "pyformat") else text


def _from_mysql(cells: Sequence[Any], described: Sequence[Any]) -> Sequence[Any]:
    """A column's cells with bits as numbers, zero dates as None and TIMESTAMPs in UTC.

    `described` is the column's entry in the cursor's description.
    """
    kind, length = described[1], described[3]  # The DB-API's `type_code` and `internal_size`.
    if kind == _MYSQL_BIT:
        # The result of a function of a BIT, such as COALESCE, comes as its digits.
        digits = {b"0": 0, b"1": 1} if length == 1 else {}
        return [digits.get(cell, int.from_bytes(cell, "big")) if isinstance(cell, bytes) else cell for cell in cells]
    if kind in _MYSQL_DATES:  # The date 0000-00-00 comes as text.
        cells = [None if isinstance(cell, str) else cell for cell in cells]
    if kind == _MYSQL_TIMESTAMP:
        return [cell.replace(tzinfo=UTC) if isinstance(cell, datetime) else cell for cell in cells]
    return cells


class SqliteFile(Sql):
    @classmethod
    def takes(cls, given: Any) -> bool:
        return starts_with(given, b"SQLite format 3\0") or _has_suffix(given, ".sqlite", ".sqlite3")

    def engine(self) -> "sqlalchemy.engine.Engine":
        """An engine that opens the file read-only."""
        import sqlalchemy

        uri, pool = f"{self.given.absolute().as_uri()}?mode=ro", sqlalchemy.pool.NullPool
        return sqlalchemy.create_engine("sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), poolclass=pool)

    def paths(self) -> list[Path]:
        return _with_log(self.given, "-wal")


class DuckDbFile(Database):
    @classmethod
    def takes(cls, given: Any) -> bool:
        """Whether it is a DuckDB file: by its suffix, or by `DUCK` at the byte 8 and zeros that no text file has."""
        return (starts_with(given, b"DUCK", 8) and starts_with(given, b"\0\0", 18)) or _has_suffix(given, ".duckdb")

    def tables(self) -> Generator[pa.Table, None, None]:
        """The statement's rows in batches, from the file attached read-only. DuckDB's errors are ValueErrors."""
        path = str(self.given.absolute()).replace("'", "''")
        try:
            with closing(new_database()) as connection:
                connection.execute(f"ATTACH '{path}' AS given (TYPE duckdb, READ_ONLY); USE given")
                if self.is_verbatim:  # A name or a view could stand for a CSV file, whose types DuckDB would guess.
                    connection.execute("SET enable_external_access = false")
                known = [row[0] for row in connection.sql("SHOW TABLES").fetchall()]
                rows = connection.sql(self.statement("duckdb", quoted, lambda: known))
                ignored, expressions = self.ignored_among(rows.columns), []
                for position, (name, kind) in enumerate(zip(rows.columns, rows.types, strict=True), 1):
                    value = "NULL" if name in ignored else _of_duckdb(f"#{position}", kind.id)
                    expressions.append(f"{value} AS c{position}")
                reader = rows.project(", ".join(expressions)).to_arrow_reader(BATCH_ROWS)
                for batch in chain([reader.schema.empty_table()], reader):
                    yield pa.table(batch.columns, rows.columns)
        except duckdb.Error as error:
            raise ValueError(str(error).partition("\n\nLINE")[0]) from error

    def paths(self) -> list[Path]:
        return _with_log(self.given, ".wal")


def _of_duckdb(column: str, kind: str) -> str:
    """The expression that gives a column of this DuckDB type in a form that Arrow can use."""
    if kind.startswith(("date", "timestamp")):
        return FINITE.format(column)
    # Arrow would get these as their internal bytes.
    return f"{column}::VARCHAR" if kind in ("bit", "bignum", "varint", "union", "variant") else column


def _has_suffix(given: Any, *suffixes: str) -> bool:
    return isinstance(given, Path) and given.suffix.lower() in suffixes


def _with_log(path: Path, ending: str) -> list[Path]:
    """A database file, and its write-ahead log, whose name adds `ending`, if that holds anything.

    The latest rows can be in the log alone. A mere reader may leave an empty one.
    """
    log = path.with_name(path.name + ending)
    return [path, log] if log.is_file() and log.stat().st_size else [path]
