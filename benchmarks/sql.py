"""How the standard pack's SQL scales with the rows, and DuckDB's with the rules, in processor time.

python -m benchmarks.sql [duckdb] [spark]
"""

import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from synfid_pipeline import alert_table, rules_to_sql
from synfid_pipeline.generators.simulator import ROLES, simulate
from tests.engine.databases import DATABASES

from .common import processor_seconds, show, show_targets
from .workloads import varied_rules

CARDS = 1_350, 13_500
"""Over the same span of time."""
LARGEST = 1_000
"""Rows of one card. Spark's cost grows with the square of the rows in a window, so huge cards would be all of it."""


def count_alerts(database: Any, file: Path, expected: dict[str, int], rules: Any = "standard") -> None:
    """`expected` is the engine's count for each rule."""
    if database.dialect == "spark":
        database.connection.read.parquet(str(file)).createOrReplaceTempView("payments")
    else:
        database.connection.read_parquet(str(file)).create_view("payments")
    query = rules_to_sql(rules, columns=ROLES, table="payments", dialect=database.dialect)
    sums = ", ".join(f"SUM(CAST({name} AS INT))" for name in expected)
    result = database.connection.sql(f"SELECT {sums} FROM ({query}) AS alerts")
    counts = result.first() if database.dialect == "spark" else result.fetchall()[0]
    assert list(counts) == list(expected.values()), f"{database.dialect} gives other alerts than the engine"


def ten_times_the_rules(file: Path) -> float:
    """What 130 rules cost DuckDB, over 13 of the same forms. Each has a window of its own."""
    forms, seconds = varied_rules(13), []
    with DATABASES["duckdb"]() as database:
        for count in (130, 13):
            rules = [forms[i % 13] | {"name": f"rule_{i}", "window": f"{10 + 37 * i % 130}h"} for i in range(count)]
            expected = alert_table(file, columns=ROLES, rules=rules).sum().to_dict()
            seconds.append(processor_seconds(partial(count_alerts, database, file, expected, rules)))
    return seconds[0] / seconds[1]


def main() -> None:
    dialects = sys.argv[1:] or (["duckdb", "spark"] if find_spec("pyspark") else ["duckdb"])
    with tempfile.TemporaryDirectory() as folder:
        files, rows, expected, seconds = [], [], [], {"synfid's engine": []}
        for cards in CARDS:
            files.append(Path(folder, f"{cards}.parquet"))
            simulate(cards, largest=LARGEST).to_parquet(files[-1], coerce_timestamps="us")
            alerts = alert_table(files[-1], columns=ROLES)
            rows.append(len(alerts))
            expected.append(alerts.sum().to_dict())
            seconds["synfid's engine"].append(processor_seconds(partial(alert_table, files[-1], columns=ROLES)))
        for dialect in dialects:
            with DATABASES[dialect]() as database:
                small, large = (partial(count_alerts, database, *table) for table in zip(files, expected, strict=True))
                small()
                # The smaller goes last, so that it does not pay for warming up and flatter the ratio.
                of_large = processor_seconds(large)
                seconds[dialect] = [processor_seconds(small), of_large]
        by_rules = ten_times_the_rules(files[0])
    show(
        ["Processor seconds", *(f"{count:,} rows" for count in rows)],
        ([name, *(f"{time:.2f}" for time in times)] for name, times in seconds.items()),
    )
    per_tenfold = 10 * rows[0] / rows[1]
    by_rows = {dialect: per_tenfold * seconds[dialect][1] / seconds[dialect][0] for dialect in dialects}
    targets = [(f"{dialect}: ten times the rows", growth, "at most", 15) for dialect, growth in by_rows.items()]
    show_targets([*targets, ("duckdb: ten times the rules", by_rules, "at most", 12)])


if __name__ == "__main__":
    main()
