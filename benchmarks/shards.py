"""The peak memory and the processor time per row of judging and generating, in shards and in memory.

Each million rows need about 400 MB in the temporary folder. Every run is a process of its own.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

import synfid_pipeline as synfid
import synfid_pipeline.synthesis.fitting.histories  # So that its kernels are compiled with the others.
from synfid_pipeline.api.generating import generate_parts
from synfid_pipeline.compiled import compile_all
from synfid_pipeline.config.method import Method
from synfid_pipeline.config.sources import Histories
from synfid_pipeline.generators.simulator import FULL_CARDS, ROLES, simulate

from .common import peak_gib, show, show_targets

SIDES = ("real", "synthetic")
TASKS = ("judge", "generate")
AMPLE = "1TiB"
SCALE = 1.03
"""The model bounds the longest histories, so as many entities as the real table's would have a few rows less."""


def write(folder: Path, wanted: float) -> None:
    """Two tables of at least so many rows, in files of 590,000: other cards over the same days."""
    for position, side in enumerate(SIDES):
        (folder / side).mkdir(parents=True)
        rows = number = 0
        while rows < wanted:
            part = simulate(FULL_CARDS, 2 * number + position)
            part["card"] += (2 * number + position) * 10**6
            part.to_parquet(folder / side / f"{number:04}.parquet", index=False)
            rows, number = rows + len(part), number + 1


def measure(task: str, folder: Path, memory: str) -> None:
    """Prints the rows, the processor's seconds and the peak GiB."""
    compile_all()
    start = time.process_time()
    if task == "judge":
        synfid.evaluate(*(folder / side for side in SIDES), columns=ROLES, memory=memory)
        rows = sum(pq.read_metadata(file).num_rows for file in (folder / "real").iterdir())
    else:
        method = Method.model_validate({"columns": ROLES, "memory": memory})
        model = Histories(model="histories", scale=SCALE)
        rows = generate_parts(folder / "real", method, model, "standard", folder / "generated").rows
    print(json.dumps([rows, time.process_time() - start, peak_gib()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, default=50, help="rows in each table; default: 50")
    parser.add_argument("--memory", default="4GiB", help="default: 4GiB")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        return measure(arguments.tasks[0], arguments.measure, arguments.memory)

    lines, targets = [], []
    limit = Method.model_validate({"columns": ROLES, "memory": arguments.memory}).memory / 2**30
    with tempfile.TemporaryDirectory() as temporary:
        runs = [
            (Path(temporary, "small"), 1, AMPLE),
            (Path(temporary, "large"), arguments.millions * 1e6, arguments.memory),
        ]
        for folder, rows, _ in runs:
            write(folder, rows)
        for task in arguments.tasks:
            costs = []
            for folder, _, memory in runs:
                flags = ["--tasks", task, "--memory", memory, "--measure", str(folder)]
                rows, seconds, peak = json.loads(subprocess.check_output([sys.executable, "-m", __spec__.name, *flags]))
                costs.append(1e6 * seconds / rows)
                lines.append(
                    [task, f"{rows:,}", "ample" if memory == AMPLE else memory, f"{costs[-1]:.1f}", f"{peak:.2f}"]
                )
                print(*lines[-1], file=sys.stderr)
            targets.append((f"Peak GiB to {task} {rows:,} rows", peak, "at most", limit))
            targets.append((f"A row's cost to {task}, over that in memory", costs[1] / costs[0], "at most", 2))
    show(["Task", "Rows", "`memory`", "Processor µs per row", "Peak GiB"], lines)
    return show_targets(targets)


if __name__ == "__main__":
    main()
