"""Rules as SQL that gives the engine's alerts in DuckDB, PostgreSQL or Spark.

| Module | Writes |
|---|---|
| `queries` | The whole query |
| `values`, `windows` | A rule's nodes: those on one row, and those on a window |
| `columns` | How a column of the `table` is read |
| `numbers`, `spelling`, `clocks` | The engine's arithmetic, text and times |
| `steps`, `dialects` | The chain of named steps, and what differs between the databases |
| `loading` | The statements that load a table |
"""
