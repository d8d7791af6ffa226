"""Imported by the process that workers are forked from, so that it does once what each would otherwise do."""

from importlib import import_module

from ..processes import frozen_imports

with frozen_imports():
    import duckdb

    from ..compiled import compile_all
    from ..store.code import code_of
    from ..study.graph import STEPS
    from . import internals

    import_module("synfid_pipeline.pipeline.local")
    import_module("synfid_pipeline.report.svg")  # Matplotlib, for the plots in each run's metadata.
    compile_all()
    internals.preload()
    for step in STEPS:
        code_of(step.module)
    # Importing DuckDB 1.5 opens a connection with threads, which a fork must not inherit. Nothing here uses it.
    duckdb.default_connection().close()
