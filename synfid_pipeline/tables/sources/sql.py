"""Any database that SQLAlchemy reaches, and SQLite and DuckDB files."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from ..cells import from_cells
from ..times import database
from .base import missing_package
from .database import Database, quoted
from .files import starts_with
from .parts import BATCH_ROWS
from .urls import Url

if TYPE_CHECKING:
    import sqlalchemy

_PACKAGES = {
    "MySQLdb": "mysqlclient", "psycopg2": "psycopg2-binary", "psycopg": "psycopg[binary]",
    "mysql": "mysql-connector-python", "snowflake": "snowflake-sqlalchemy", "bigquery": "sqlalchemy-bigquery",
    "redshift": "sqlalchemy-redshift", "databricks": "databricks-sqlalchemy", "clickhouse": "clickhouse-sqlalchemy",
    "trino": "trino[sqlalchemy]",
}  # fmt: skip
_ROWS = 50_000


class Sql(Database):
    @classmethod
    def takes(cls, given: Any) -> bool:
        return isinstance(given, Url)

    def engine(self) -> "sqlalchemy.engine.Engine":
        import sqlalchemy

        url = self.given.parsed()
        try:
            return sqlalchemy.create_engine(url, poolclass=sqlalchemy.pool.NullPool)
        except ImportError as error:
            module = (error.name or url.get_driver_name()).partition(".")[0]
            raise missing_package(url.drivername, _PACKAGES.get(module, module)) from None
        except sqlalchemy.exc.NoSuchModuleError:
            if (backend := url.get_backend_name()) in _PACKAGES:
                raise missing_package(backend, _PACKAGES[backend]) from None
            raise ValueError(
                f"SQLAlchemy has no dialect {url.drivername!r}. Install the package that adds it. "
                "Files are read only from a local or mounted folder."
            ) from None

    def tables(self) -> Iterator[pa.Table]:
        import sqlalchemy

        try:
            with self.engine().connect() as connection:
                transaction, dialect = connection.begin(), connection.dialect  # It is never committed.
                if dialect.name in ("postgresql", "mysql", "mariadb", "oracle"):
                    connection.exec_driver_sql("SET TRANSACTION READ ONLY")

                def known() -> list[str]:
                    return [*(own := sqlalchemy.inspect(connection)).get_table_names(), *own.get_view_names()]

                statement = self.statement(dialect.identifier_preparer.quote, known if self.paths() else None)
                result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(
                    statement
                )
                yield pa.table([pa.nulls(0)] * len(names := list(result.keys())), names)
                for rows in result.partitions(_ROWS):
                    yield pa.table([from_cells(own, self.options.decimal) for own in zip(*rows, strict=True)], names)
                transaction.rollback()
        except sqlalchemy.exc.SQLAlchemyError as error:
            raise ValueError(str(getattr(error, "orig", None) or error)) from None

    def cause(self, error: Exception) -> str:
        message = self.given.without_secrets(str(error)) if isinstance(self.given, Url) else str(error)
        return " ".join(super().cause(ValueError(message)).split())


class SqliteFile(Sql):
    @classmethod
    def takes(cls, given: Any) -> bool:
        return starts_with(given, b"SQLite format 3\0") or _ends(given, ".sqlite", ".sqlite3")

    def engine(self) -> "sqlalchemy.engine.Engine":
        import sqlalchemy

        uri, pool = f"{self.given.absolute().as_uri()}?mode=ro", sqlalchemy.pool.NullPool
        return sqlalchemy.create_engine("sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), poolclass=pool)

    def paths(self) -> list[Path]:
        return _with_log(self.given, "-wal")


class DuckDbFile(Database):
    @classmethod
    def takes(cls, given: Any) -> bool:
        return (starts_with(given, b"DUCK", 8) and starts_with(given, b"\0\0", 18)) or _ends(given, ".duckdb")

    def tables(self) -> Iterator[pa.Table]:
        path = str(self.given.absolute()).replace("'", "''")
        try:
            with closing(database()) as connection:
                connection.execute(f"ATTACH '{path}' AS given (TYPE duckdb, READ_ONLY); USE given")
                statement = self.statement(quoted, lambda: [row[0] for row in connection.sql("SHOW TABLES").fetchall()])
                reader = connection.sql(statement).to_arrow_reader(BATCH_ROWS)
                yield reader.schema.empty_table()
                yield from map(pa.table, reader)
        except duckdb.Error as error:
            raise ValueError(str(error).partition("\n\nLINE")[0]) from None

    def paths(self) -> list[Path]:
        return _with_log(self.given, ".wal")


def _ends(given: Any, *suffixes: str) -> bool:
    return isinstance(given, Path) and given.suffix.lower() in suffixes


def _with_log(path: Path, ending: str) -> list[Path]:
    """The latest rows can be in the write-ahead log alone. A mere reader may leave an empty one."""
    log = path.with_name(path.name + ending)
    return [path, log] if log.is_file() and log.stat().st_size else [path]
