"""What Dagster and the exit status report as passed or failed."""
