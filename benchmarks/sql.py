"""How the standard pack's SQL scales with the rows, in processor time, and how it compares with the engine.

python -m benchmarks.sql [duckdb] [spark]
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from synfid_pipeline import alert_table, rules_to_sql
from synfid_pipeline.generators.simulator import ROLES, simulate
from tests.engine.databases import DATABASES

from .common import show, show_targets

CARDS = 1_350, 13_500
"""The larger table has the same span of time, and about 590,000 rows."""
REPEATS = 2


def processor_seconds(work: Callable[[], object]) -> float:
    """The best of a few runs, in this process and in those that it started, as Spark's is."""

    def used() -> float:
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    times = []
    for _ in range(REPEATS):
        before = used()
        work()
        times.append(used() - before)
    return min(times)


def alert_counts(database: Any, file: Path, rules: list[str]) -> list[int]:
    if database.dialect == "spark":
        database.connection.read.parquet(str(file)).createOrReplaceTempView("payments")
    else:
        database.connection.read_parquet(str(file)).create_view("payments")
    query = rules_to_sql("standard", columns=ROLES, table="payments", dialect=database.dialect)
    sums = ", ".join(f"SUM(CAST({name} AS INT))" for name in rules)
    result = database.connection.sql(f"SELECT {sums} FROM ({query}) AS alerts")
    return list(result.first() if database.dialect == "spark" else result.fetchall()[0])


def main() -> None:
    dialects = sys.argv[1:] or (["duckdb", "spark"] if find_spec("pyspark") else ["duckdb"])
    with tempfile.TemporaryDirectory() as folder:
        files, rows, expected, seconds = [], [], [], {"synfid's engine": []}
        for cards in CARDS:
            files.append(Path(folder, f"{cards}.parquet"))
            simulate(cards).to_parquet(files[-1], coerce_timestamps="us")
            alerts = alert_table(files[-1], columns=ROLES)
            rows.append(len(alerts))
            expected.append(alerts.sum())
            seconds["synfid's engine"].append(processor_seconds(partial(alert_table, files[-1], columns=ROLES)))
        for dialect in dialects:
            with DATABASES[dialect]() as database:
                # The larger goes first, so that the smaller does not pay for warming up and flatter the ratio.
                for file, counts in zip(files[::-1], expected[::-1], strict=True):
                    count = partial(alert_counts, database, file, list(counts.index))
                    assert count() == counts.tolist(), f"{dialect} gives other alerts than the engine"
                    seconds.setdefault(dialect, []).insert(0, processor_seconds(count))
    show(
        ["Processor seconds", *(f"{count:,} rows" for count in rows)],
        ([name, *(f"{time:.2f}" for time in times)] for name, times in seconds.items()),
    )
    per_tenfold = 10 * rows[0] / rows[1]
    show_targets(
        (f"{dialect}: ten times the rows", per_tenfold * seconds[dialect][1] / seconds[dialect][0], "at most", 15)
        for dialect in dialects
    )


if __name__ == "__main__":
    main()
