"""The cost of every layer for one further generator, once the real side is done."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import polars as pl

from synfid_pipeline.config import LAYER_NAMES
from synfid_pipeline.generators.simulator import FULL_CARDS, ROLES, simulate

from . import peers
from .common import Bench, fastest, seconds, show, show_targets
from .workloads import cards


def measure(times: int) -> None:
    """Prints the seconds of the first generator and of a further one, and the peak GiB."""
    bench = Bench(simulate(times * FULL_CARDS, 0), ROLES, "standard")
    bench.real.events  # noqa: B018
    rows, costs = len(bench.real.events), []
    for seed in (1, 2):
        comparison = bench.against(simulate(times * FULL_CARDS, seed).drop(columns="card").iloc[: rows * 97 // 100])
        own = {"P4": seconds(comparison.velocity_summary)}
        own |= {name: seconds(partial(comparison.layer, name)) for name in LAYER_NAMES}
        print(times, {name: round(value, 2) for name, value in own.items()}, file=sys.stderr)
        costs.append(sum(own.values()))
    print(*costs, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 2**20)


def main() -> None:
    polars = fastest({"": partial(peers.with_polars, pl.from_pandas(cards()))})[""]
    found = {}
    for times in (1, 10):
        output = subprocess.run([sys.executable, "-m", __spec__.name, str(times)], stdout=subprocess.PIPE, check=True)
        found[times] = [float(value) for value in output.stdout.split()]
    heads = ["Size", "First generator, s", "A further one, s", "Peak GiB"]
    show(heads, ([f"{times} x", *(f"{value:.1f}" for value in own)] for times, own in found.items()))
    show_targets([
        ("All layers for a further generator, over Polars' five rules", found[1][1] / polars, "at most", 20),
        ("10 times the rows", found[10][1] / found[1][1], "at most", 13),
        ("Peak GiB at 10 times the rows", found[10][2], "at most", 6),
    ])  # fmt: skip


if __name__ == "__main__":
    measure(int(sys.argv[1])) if sys.argv[1:] else main()
