"""The cost of every layer for one further generator, once the store holds the real side."""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import polars as pl

from synfid_pipeline.compiled import compile_all
from synfid_pipeline.config.method import Partition
from synfid_pipeline.generators.simulator import FULL_CARDS, ROLES, simulate
from synfid_pipeline.study.steps.layers import layers
from synfid_pipeline.study.steps.velocity import velocity_summary
from synfid_pipeline.study.study import Study

from . import peers
from .common import fastest, peak_gib, show, show_targets
from .workloads import cards

GENERATORS = ("first", "further")


def measure(config: Path, generator: str) -> None:
    """Prints the seconds from the generator's file to its last layer, and the peak GiB."""
    import sklearn.ensemble  # noqa: F401 - Imports are not timed.

    compile_all()
    start, work = time.perf_counter(), Study.load(config).on(Partition(generator, 42))
    velocity_summary.get(work)
    layers.each(work)
    print(json.dumps([time.perf_counter() - start, peak_gib()]))


def at_size(times: int, folder: Path) -> list[float]:
    """Each generator runs in a new process. Both emit as many rows as the real table has, without ids."""
    (real := simulate(times * FULL_CARDS, 0)).to_parquet(folder / "real.parquet")
    for seed, name in enumerate(GENERATORS, 1):
        rows = simulate(round(1.05 * times * FULL_CARDS), seed).drop(columns="card").sample(len(real), random_state=0)
        rows.to_parquet(folder / f"{name}.parquet", index=False)
    settings = {
        "real": "real.parquet",
        "columns": ROLES,
        "generators": {name: f"{name}.parquet" for name in GENERATORS},
    }
    (config := folder / "synfid.json").write_text(json.dumps(settings))
    commands = ([sys.executable, "-m", __spec__.name, config, name] for name in GENERATORS)
    return [value for own in commands for value in json.loads(subprocess.check_output(own))]


def main() -> None:
    polars, found = fastest({"": partial(peers.with_polars, pl.from_pandas(cards()))})[""], {}
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            found[times] = at_size(times, Path(folder))
    heads = ["Size", "First generator, s", "Peak GiB", "A further one, s", "Peak GiB"]
    show(heads, ([f"{times} x", *(f"{value:.1f}" for value in own)] for times, own in found.items()))
    show_targets([
        ("All layers for a further generator, over Polars' five rules", found[1][2] / polars, "at most", 20),
        ("10 times the rows", found[10][2] / found[1][2], "at most", 13),
        ("Peak GiB at 10 times the rows", max(found[10][1::2]), "at most", 6),
    ])  # fmt: skip


if __name__ == "__main__":
    measure(Path(sys.argv[1]), sys.argv[2]) if sys.argv[1:] else main()
