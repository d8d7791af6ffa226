"""The linker's speed and memory: beside Polars' run of the five rules, and against itself on harder work."""

import logging
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

from synfid_pipeline import link_entities
from synfid_pipeline.generators.simulator import FULL_CARDS, ROLES, simulate

from . import peers
from .common import fastest, peak_gib, seconds, show, show_targets
from .workloads import by_role

GIANT = 100_000


def link(real: pd.DataFrame, other: pd.DataFrame) -> float:
    """Seconds to read both tables, fit and link."""
    return seconds(partial(link_entities, real, other.drop(columns="card"), columns=ROLES))


def with_giant(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """As many rows, of which the largest card's are drawn again, at other times, until it has `GIANT`."""
    random = np.random.default_rng(seed)
    of_largest = rows["card"] == rows["card"].mode()[0]
    giant = rows[of_largest].sample(GIANT, replace=True, random_state=random)
    giant["time"] += pd.to_timedelta(random.integers(3600, size=GIANT), "s")
    return pd.concat([giant, rows[~of_largest].sample(len(rows) - GIANT, random_state=random)], ignore_index=True)


def ten_times() -> None:
    """In a process of its own, for its peak memory. Text is held as categories, so that the peak is synfid's."""
    real, other = (
        simulate(10 * FULL_CARDS, seed).astype(dict.fromkeys(["payment_method", "ip", "device", "country"], "category"))
        for seed in range(2)
    )
    link(simulate(100), simulate(100, 1))
    print(link(real, other), len(other), peak_gib())


def main() -> None:
    logging.getLogger("synfid").setLevel(logging.ERROR)
    if sys.argv[1:] == ["ten-times"]:
        return ten_times()
    real, other = simulate(), simulate(seed=1)
    link(simulate(100), simulate(100, 1))  # Loads the kernels.
    polars = fastest({"": partial(peers.with_polars, pl.from_pandas(by_role(real)))}, 5)[""]
    usual, giant = link(real, other), link(with_giant(real, 0), with_giant(other, 1))
    child = subprocess.run([sys.executable, "-m", __spec__.name, "ten-times"], stdout=subprocess.PIPE, check=True)
    larger, rows, peak = map(float, child.stdout.split())
    times = {"Polars' five rules": polars, "Fit and link": usual, "With a giant": giant, "Ten times the rows": larger}
    show([f"{len(other):,} rows", *times], [["seconds", *(f"{taken:.2f}" for taken in times.values())]])
    return show_targets(
        [
            ("Fitting and linking over Polars' five rules", usual / polars, "at most", 40),
            ("10 times the rows", 10 * (larger / rows) / (usual / len(other)), "at most", 13),
            ("Peak GiB at 10 times the rows", peak, "at most", 6),
            (f"One entity with {GIANT:,} rows: cost per row", giant / usual, "at most", 3),
        ]
    )


if __name__ == "__main__":
    main()
