"""Imported by the process that workers are forked from, so that it does once what each would otherwise do."""

from importlib import import_module

from ..processes import frozen_imports

with frozen_imports():
    import_module("synfid_pipeline.pipeline.local")
    import_module("synfid_pipeline.compiled").compile_all()
    import_module("synfid_pipeline.report.svg")  # Matplotlib, for the plots in each run's metadata.
    # Importing DuckDB 1.5 opens a connection with threads, which a fork must not inherit. Nothing here uses it.
    import_module("duckdb").default_connection().close()
