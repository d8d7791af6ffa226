"""The engine against its peers, and against itself on harder work."""

import logging
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from synfid_pipeline import trigger_table
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.evaluation.entities.blocks import assign_rows, label_of, size_distribution
from synfid_pipeline.generators.simulator import FULL_CARDS, ROLES, simulate
from synfid_pipeline.tables.loading import load_for_rules

from . import peers
from .common import RETAIL, fastest, processor_seconds, show, show_targets
from .workloads import COLUMNS, FIVE, by_role, cards, retail_lines, varied_rules

Target = tuple[str, float, str, float]


def counts(table: Any, rules: Any = FIVE) -> list[int]:
    return [int(count) for count in trigger_table(table, columns=COLUMNS, rules=rules).sum()]


def against_peers(name: str, frame: pd.DataFrame, target: float) -> Target:
    works = {
        "synfid": partial(counts, frame),
        "Polars": partial(peers.with_polars, pl.from_pandas(frame)),
        "DuckDB": partial(peers.with_duckdb, pa.table(frame)),
        "pandas": partial(peers.with_pandas, frame),
    }
    found = {engine: work() for engine, work in works.items()}
    if any(own != found["synfid"] for own in found.values()):
        sys.exit(f"The counts disagree on {name}: {found}")
    times = fastest(works, 5, processor_seconds)
    show([f"{name}, {len(frame):,} rows", *times], [["processor seconds", *(f"{own:.3f}" for own in times.values())]])
    own = times.pop("synfid")
    return f"Fastest peer over synfid, {name}", min(times.values()) / own, "at least", target


def harder_work(usual: pd.DataFrame, larger: pd.DataFrame) -> list[Target]:
    million = larger.iloc[:1_000_000]
    month = million["time"].iloc[0] + pd.to_timedelta(np.arange(len(million)) * 2, "s")
    tables = {
        "One entity, a million rows in 30 days": million.assign(entity=1, time=month),
        "A million one-row entities": million.assign(entity=np.random.default_rng(0).permutation(len(million)) * 7919),
        "All rows on one timestamp": usual.assign(time=usual["time"].iloc[0]),
    }
    works = {name: partial(counts, table) for name, table in (tables | {"usual": usual, "larger": larger}).items()}
    times = fastest(works | {"100": partial(counts, usual, varied_rules())})
    per_row = times["usual"] / len(usual)
    return [
        ("100 varied rules over the five", times["100"] / times["usual"], "at most", 10),
        ("10 times the rows", 10 * times["larger"] / len(larger) / per_row, "at most", 12),
        *((f"{name}: cost per row", times[name] / len(own) / per_row, "at most", 5) for name, own in tables.items()),
    ]


def assignment(rows: pd.DataFrame) -> Target:
    """From typed columns in random order, ties broken by content."""
    roles = {role: ROLES[role] for role in ("entity", "time", "label", "amount", "merchant")}
    events = load_for_rules(source_of(rows, "rows", None), Reading(columns=roles), set(roles.values()))
    sizes, shuffled = size_distribution(events), events.take(np.random.default_rng(0).permutation(len(events)))
    assign = partial(assign_rows, shuffled.time, shuffled.columns, label_of(shuffled), sizes, 0, "consecutive")
    times = fastest({"assign": assign, "argsort": partial(np.argsort, shuffled.time)}, 3)
    return (
        f"Assigning {len(events) / 1e6:.1f} million rows, over argsort",
        times["assign"] / times["argsort"],
        "at most",
        3,
    )


def _child(code: str, *arguments: object, **variables: str) -> float:
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return float(subprocess.run(command, env=os.environ | variables, capture_output=True, check=True).stdout)


def memory(frame: pd.DataFrame, folder: Path) -> Target:
    rows, table = 50_000_000, pa.Table.from_pandas(frame)
    with pq.ParquetWriter(path := folder / "large.parquet", table.schema) as writer:
        for start in range(0, rows, len(frame)):
            writer.write_table(table.set_column(0, "entity", pa.array(frame["entity"] + start))[: rows - start])
    code = "import sys, synfid_pipeline as s, benchmarks.common as c;"
    code += f"s.trigger_table(sys.argv[1], columns={COLUMNS}, rules={FIVE}); print(c.peak_gib())"
    return "Peak GiB for 50 million rows from Parquet", _child(code, path), "at most", 8


def compilation(folder: Path) -> Target:
    code = "import time, synfid_pipeline.compiled as c; t = time.time(); c.compile_all(); print(time.time() - t)"
    return "Seconds to compile", _child(code, NUMBA_CACHE_DIR=str(folder)), "at most", 30


def main() -> None:
    logging.getLogger("synfid").setLevel(logging.ERROR)
    targets = [against_peers("simulator", usual := cards(), 10)]
    if RETAIL.exists():
        targets.append(against_peers("retail lines", retail_lines(), 7))
    larger = simulate(10 * FULL_CARDS)
    targets += [*harder_work(usual, by_role(larger)), assignment(larger)]
    with tempfile.TemporaryDirectory() as folder:
        targets += [memory(by_role(larger), Path(folder)), compilation(Path(folder))]
    show_targets(targets)


if __name__ == "__main__":
    main()
