"""The method as cached steps. The command line, Dagster and `evaluate()` all run these."""
