"""DuckDB, which parses text files and dates. It works in UTC and downloads nothing."""

import os
from functools import cache

import duckdb

_SETTINGS = "SET TimeZone = 'UTC'; SET enable_progress_bar = false"


def new_database() -> duckdb.DuckDBPyConnection:
    """A connection to an empty database in memory, to which a file can be attached."""
    return duckdb.connect(config={"autoinstall_known_extensions": False}).execute(_SETTINGS)


def new_connection() -> duckdb.DuckDBPyConnection:
    """A connection to the process's one database, a hundred times cheaper than a new one. Its views are its own."""
    return _shared_database().cursor().execute(_SETTINGS)


_shared_database = cache(new_database)
if hasattr(os, "fork"):  # A forked process that inherits an open database hangs or crashes when it exits.
    os.register_at_fork(before=_shared_database.cache_clear)
