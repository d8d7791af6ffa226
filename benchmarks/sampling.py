"""The memory that it takes to score a tenth of a large Parquet folder, with all layers.

Takes the rows in millions, 50 by default. Each million needs about 40 MB in the temporary folder.
"""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import synfid_pipeline as synfid
from synfid_pipeline.compiled import compile_all
from synfid_pipeline.generators.simulator import FULL_CARDS, ROLES, simulate

from .common import peak_gib, show, show_targets

SIDES = ("real", "synthetic")


def write_part(folder: Path, number: int) -> int:
    """Other cards over the same days. The synthetic side has no ids. Returns the real rows."""
    real, synthetic = (simulate(FULL_CARDS, 2 * number + side) for side in range(2))
    real["card"] += number * 10**6
    for side, rows in zip(SIDES, (real, synthetic.drop(columns="card")), strict=True):
        rows.to_parquet(folder / side / f"{number:03}.parquet", index=False)
    return len(real)


def write(folder: Path, wanted: float) -> int:
    for side in SIDES:
        (folder / side).mkdir()
    rows = parts = 0
    with ProcessPoolExecutor(2) as pool:
        while rows < wanted:
            rows += sum(pool.map(write_part, [folder] * 2, [parts, parts + 1]))
            parts += 2
    return rows


def measure(folder: Path) -> None:
    """Prints the sample's real rows, the seconds and the peak GiB."""
    compile_all()
    start = time.perf_counter()
    summary = synfid.evaluate(*(folder / side for side in SIDES), columns=ROLES, sample=0.1).to_dict()
    print(json.dumps([summary["real"]["rows"], time.perf_counter() - start, peak_gib()]))


def main(millions: float = 50) -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = write(Path(folder), millions * 10**6)
        sampled, seconds, peak = json.loads(
            subprocess.check_output([sys.executable, "-m", __spec__.name, "in", folder])
        )
    show(
        ["Real rows", "In the sample", "Seconds", "Peak GiB"],
        [[f"{rows:,}", f"{sampled:,}", f"{seconds:.0f}", f"{peak:.2f}"]],
    )
    show_targets([(f"Peak GiB for a tenth of {millions:g} million rows, with all layers", peak, "at most", 6)])


if __name__ == "__main__":
    measure(Path(sys.argv[2])) if sys.argv[1:2] == ["in"] else main(*map(float, sys.argv[1:]))
