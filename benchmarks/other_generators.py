"""The model of histories beside TabularARGN and SDV's tables, on the retail orders: quality and processor time."""

import argparse
import logging
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import process_time

import pandas as pd

from synfid_pipeline import evaluate, generate, link_entities
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.study.reading import read_real, read_synthetic

from .common import RETAIL, show
from .histories import outside_rules, share_within_tolerance, teams_rules
from .real_data import RealTable, retail_orders

Made = tuple[pd.DataFrame, float]
"""A table, and the processor seconds that it took."""


def _timed(make: Callable[[], pd.DataFrame]) -> Made:
    start = process_time()
    return make(), process_time() - start


def tabular_argn(real: RealTable, python: Path, epsilon: float | None = None) -> Made:
    """With `epsilon`, under its own differential privacy."""
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder) / "real.parquet", Path(folder) / "made.parquet"
        real.rows.to_parquet(files[0])
        command = [python, "-I", Path(__file__).with_name("argn.py"), *files, real.roles["entity"], real.roles["time"]]
        command += [str(epsilon)] if epsilon else []
        printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        return pd.read_parquet(files[1]), float(printed.split()[-1])


def tables(real: RealTable, rules: list[object], argn_python: Path | None) -> Iterator[tuple[str, Made]]:
    ours = partial(generate, real.rows, columns=real.roles, rules=rules)
    generate(real.rows.head(500), columns=real.roles)  # Loads the kernels.
    yield "Histories, calibrated", _timed(ours)
    yield "Histories", _timed(partial(ours, calibrate=False))
    if argn_python:
        yield "TabularARGN", tabular_argn(real, argn_python)
    for model in ("gaussian_copula", "ctgan", "tvae"):
        rows = pd.read_parquet(RETAIL / "synthetic" / f"{model}_0.parquet")
        yield (
            f"SDV {model}, linked (time of linking alone)",
            _timed(partial(link_entities, real.rows, rows, columns=real.roles)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--argn-python", type=Path, help="the Python of an environment with mostlyai-engine")
    arguments = parser.parse_args()
    logging.getLogger("synfid").setLevel(logging.ERROR)
    real, rows = retail_orders(), []
    teams, others = teams_rules(real.rows, real.roles), outside_rules("retail", real.roles)
    reading = Reading(columns=real.roles)
    events = read_real(source_of(real.rows, "real", None), reading)
    for name, (table, seconds) in tables(real, teams, arguments.argn_python):
        evaluation = evaluate(real.rows, table, columns=real.roles, rules=teams, layers=["copying"])
        decision = evaluation.to_dict()["results"][0]["decision"]
        statuses = list(decision["rules"].values())
        made = read_synthetic(source_of(table, name, None), events, reading)
        shares = decision["probes"]["within_tolerance"], share_within_tolerance(events, made, others)
        verdicts = decision["verdict"], decision["disclosure"]["verdict"], f"{statuses.count('fit')} of {len(statuses)}"
        rows.append([name, *verdicts, *(f"{share:.0%}" for share in shares), f"{seconds:.0f}"])
    show(["Generator", "Verdict", "Disclosure", "Rules fit", "Probes", "Outside rules", "Processor seconds"], rows)


if __name__ == "__main__":
    main()
