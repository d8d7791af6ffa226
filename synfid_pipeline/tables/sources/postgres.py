"""PostgreSQL, straight into Arrow."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..spelling import spelt_cells
from .base import missing_package
from .database import FINITE, Database, quoted, selecting
from .parts import gathered
from .urls import Url

_AS_THEY_COME = {
    "bool",
    "int2",
    "int4",
    "int8",
    "float4",
    "float8",
    "numeric",
    "text",
    "varchar",
    "bpchar",
    "bytea",
    "time",
}
"""The types that the driver gives in a usable form."""
# The driver gives money in cents, and most other types as their internal bytes.
_CONVERTED = {"money": "{}::numeric", "interval": "extract(epoch FROM {})::float8", "ignored": "NULL::bool"}
_CONVERTED |= dict.fromkeys(["date", "timestamp", "timestamptz"], FINITE)
_EXACT = ("numeric", "money")
_AS_PRINTED = "nullif(format('%s', {}), '')"
"""For any other type: the value as psql prints it."""


class Postgres(Database):
    @classmethod
    def takes(cls, given: Any) -> bool:
        return isinstance(given, Url) and given.scheme in ("postgresql", "postgres")

    def tables(self) -> Generator[pa.Table, None, None]:
        """The statement's rows in batches, through the ADBC driver. A database's error is a ValueError."""
        try:
            from adbc_driver_postgresql import dbapi
        except ImportError:
            raise missing_package("PostgreSQL", "synfid[postgres]") from None
        statement = self.statement("postgresql", quoted)
        url = self.given.for_libpq({"connect_timeout": "30", "application_name": "synfid"}, {"client_encoding": "utf8"})
        try:
            with closing(dbapi.connect(url)) as connection, connection.cursor() as cursor:
                yield from _interruptibly(self._fetched(cursor, statement), cursor.adbc_cancel)
        except dbapi.Error as error:
            raise ValueError(str(error)) from error

    def _fetched(self, cursor: Any, statement: str) -> Iterator[pa.Table]:
        """The statement's rows through an ADBC cursor, in a read-only transaction. The first table is empty."""
        cursor.execute("SET TRANSACTION READ ONLY")
        fields = cursor.adbc_execute_schema(statement)  # This only prepares it.
        if not fields.names:
            raise ValueError("`query` gives no columns. It must be one SELECT, as synfid only reads.")
        ignored = self.ignored_among(fields.names)
        kinds = [
            "ignored" if field.name in ignored else (field.metadata or {}).get(b"POSTGRESQL:type", b"").decode()
            for field in fields
        ]
        cursor.execute(_readable(statement, kinds))
        reader = cursor.fetch_record_batch()
        yield pa.table([pa.nulls(0)] * len(fields), fields.names)
        for batch in gathered(reader):
            columns = [
                self._exact(cells) if kind in _EXACT else cells for cells, kind in zip(batch, kinds, strict=True)
            ]
            yield pa.table(columns, fields.names)

    def _exact(self, numeric: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
        if not self.is_verbatim:
            return _decimals(numeric)
        return spelt_cells((text and Decimal(text) for text in numeric.to_pylist()), self.options.decimal)

    def cause(self, error: Exception) -> str:
        """What a message says of an error in reading: on one line, and without the URL's secrets."""
        return " ".join(super().cause(ValueError(self.given.without_secrets(str(error)))).split())


def _interruptibly(tables: Iterator[pa.Table], cancel: Callable[[], None]) -> Iterator[pa.Table]:
    """The same tables, fetched on another thread, so that Ctrl-C can `cancel` the query.

    On the main thread the driver takes Ctrl-C for itself, and gives a mere error.
    """
    with ThreadPoolExecutor(1) as worker:
        while True:
            fetching = worker.submit(next, tables, None)
            try:
                while not fetching.done():  # In steps, as no signal ends a wait once the driver has connected.
                    wait([fetching], timeout=0.2)
            finally:
                while not fetching.done():  # Again and again, as the query may not have started yet.
                    cancel()
                    wait([fetching], timeout=0.2)
            table = fetching.result()
            if table is None:
                return
            yield table


def _readable(statement: str, kinds: list[str]) -> str:
    """The statement, with each column converted to a usable type. `kinds` has their PostgreSQL types, or "ignored"."""
    names = [f"c{position}" for position in range(len(kinds))]
    columns = [
        name if kind in _AS_THEY_COME else _CONVERTED.get(kind, _AS_PRINTED).format(name)
        for name, kind in zip(names, kinds, strict=True)
    ]
    return selecting(columns, statement, names)


def _decimals(numeric: pa.ChunkedArray) -> pa.ChunkedArray:
    """A NUMERIC column as decimals or floats. The driver gives text, whose point `decimal: ","` would misread."""
    text = pa.chunked_array([getattr(chunk, "storage", chunk) for chunk in numeric.chunks], pa.string())
    scale = pc.max(pc.binary_length(pc.replace_substring_regex(text, r"^[^.]*\.?", ""))).as_py() or 0
    with suppress(pa.ArrowInvalid):  # NaN, or too many digits.
        if scale <= 18:
            return text.cast(pa.decimal128(38, scale))
    return text.cast(pa.float64())
