"""PostgreSQL, straight into Arrow."""

from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .base import missing_package
from .database import Database, quoted
from .parts import gathered
from .urls import Url

_AS_THEY_COME = {
    "bool", "int2", "int4", "int8", "float4", "float8", "numeric", "text", "varchar", "bpchar", "bytea",
    "date", "time", "timestamp", "timestamptz",
}  # fmt: skip
# The driver gives money in cents, and most other types as their internal bytes.
_CONVERTED = {"money": "{}::numeric", "interval": "extract(epoch FROM {})::float8"}
_EXACT = ("numeric", "money")
_AS_PRINTED = "nullif(format('%s', {}), '')"


class Postgres(Database):
    @classmethod
    def takes(cls, given: Any) -> bool:
        return isinstance(given, Url) and given.scheme in ("postgresql", "postgres")

    def tables(self) -> Iterator[pa.Table]:
        try:
            from adbc_driver_postgresql import dbapi
        except ImportError:
            raise missing_package("PostgreSQL", "synfid[postgres]") from None
        statement = self.statement(quoted)
        try:
            with closing(dbapi.connect(_connection_string(self.given))) as connection, connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION READ ONLY")
                if not (fields := cursor.adbc_execute_schema(statement)).names:  # This only prepares it.
                    raise ValueError("`query` gives no columns. It must be one SELECT, as synfid only reads.")
                kinds = [(field.metadata or {}).get(b"POSTGRESQL:type", b"").decode() for field in fields]
                cursor.execute(_readable(statement, kinds))
                reader = cursor.fetch_record_batch()
                yield pa.table([pa.nulls(0)] * len(fields), fields.names)
                for batch in gathered(reader):
                    own = [_decimals(c) if kind in _EXACT else c for c, kind in zip(batch, kinds, strict=True)]
                    yield pa.table(own, fields.names)
        except dbapi.Error as error:
            raise ValueError(str(error)) from None

    def cause(self, error: Exception) -> str:
        return " ".join(super().cause(ValueError(self.given.without_secrets(str(error)))).split())


def _connection_string(given: Url) -> str:
    url = given.parsed()
    parts = {"host": url.host, "port": url.port, "user": url.username, "password": url.password, "dbname": url.database}
    settings = {"connect_timeout": 30, "application_name": "synfid", **parts, **url.query, "client_encoding": "utf8"}
    escaped = {key: str(own).replace("\\", "\\\\").replace("'", "\\'") for key, own in settings.items() if own}
    return " ".join(f"{key}='{own}'" for key, own in escaped.items())


def _readable(statement: str, kinds: list[str]) -> str:
    names = [f"c{position}" for position in range(len(kinds))]
    columns = [
        name if kind in _AS_THEY_COME else _CONVERTED.get(kind, _AS_PRINTED).format(name)
        for name, kind in zip(names, kinds, strict=True)
    ]
    return f"SELECT {', '.join(columns)} FROM (\n{statement}\n) AS given ({', '.join(names)})"


def _decimals(numeric: pa.ChunkedArray) -> pa.ChunkedArray:
    """The driver gives NUMERIC as text, in which `decimal: ","` would misread the point."""
    text = pa.chunked_array([getattr(chunk, "storage", chunk) for chunk in numeric.chunks], pa.string())
    scale = pc.max(pc.binary_length(pc.replace_substring_regex(text, r"^[^.]*\.?", ""))).as_py() or 0
    with suppress(pa.ArrowInvalid):  # NaN, or too many digits.
        if scale <= 18:
            return text.cast(pa.decimal128(38, scale))
    return text.cast(pa.float64())
