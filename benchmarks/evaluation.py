"""The whole evaluation, from the files to a generator's scorecard, beside Polars' five rules, in processor time."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import polars as pl

import synfid_pipeline.evaluation.entities.linking  # noqa: F401 - So that its kernels are compiled with the others.
from synfid_pipeline.compiled import compile_all
from synfid_pipeline.config.method import LAYER_NAMES, Partition
from synfid_pipeline.generators.simulator import FULL_CARDS, ROLES, simulate
from synfid_pipeline.study.steps.results import scorecard
from synfid_pipeline.study.study import Study

from . import peers
from .common import fastest, peak_gib, processor_seconds, show, show_targets
from .workloads import cards

WITHOUT_IDS = ("first", "further")
"""Two generators. The second reuses the first one's work on the real table."""
CASES = {
    "consecutive": ({}, WITHOUT_IDS),
    "learned": ({"assignment": "learned"}, WITHOUT_IDS),
    "with ids": ({}, ("native",)),
    "decision alone": ({"layers": {name: name == "copying" for name in LAYER_NAMES}}, ("native",)),
}
"""The settings, and the generators that are scored one after the other."""
MOST_OVER_POLARS = {
    ("with ids", "native"): 20,
    ("consecutive", "first"): 20,
    ("consecutive", "further"): 7,
    ("learned", "first"): 100,
    ("learned", "further"): 25,
    ("decision alone", "native"): 6,
}
"""The targets, by case and generator."""
Figures = dict[tuple[str, str], list[float]]
"""By case and generator: the seconds, and the peak GiB."""


def measure(config: Path, generator: str) -> None:
    """Prints the seconds and the peak GiB. Imports and compilation are not timed."""
    import sklearn.ensemble  # noqa: F401

    compile_all()
    start = time.process_time()
    scorecard.get(Study.load(config).on(Partition(generator, 42)))
    print(json.dumps([time.process_time() - start, peak_gib()]))


def write_tables(times: int, folder: Path) -> None:
    """Writes every case's tables, at `times` the full size. Those without ids have as many rows as the real one."""
    real = simulate(times * FULL_CARDS, 0)
    real.to_parquet(folder / "real.parquet")
    for seed, name in enumerate(WITHOUT_IDS, 1):
        rows = simulate(round(1.05 * times * FULL_CARDS), seed)
        rows.drop(columns="card").sample(len(real), random_state=0).to_parquet(folder / f"{name}.parquet", index=False)
    rows.to_parquet(folder / "native.parquet")


def run(case: str, folder: Path) -> Figures:
    """Each generator in a new process, starting from an empty store."""
    settings, generators = CASES[case]
    given = {"real": "real.parquet", "columns": ROLES, "generators": {name: f"{name}.parquet" for name in generators}}
    config = folder / "synfid.json"
    config.write_text(json.dumps(given | settings))
    shutil.rmtree(folder / ".synfid", ignore_errors=True)
    command = [sys.executable, "-m", __spec__.name, "--measure", config]
    return {(case, name): json.loads(subprocess.check_output([*command, name])) for name in generators}


def other_reports(pythons: dict[str, str], folder: Path) -> Figures:
    """Times other packages' reports on the same tables. `pythons` has each one's interpreter, by its name."""
    script, tables = Path(__file__).with_name("other_reports.py"), [folder / "real.parquet", folder / "first.parquet"]
    outputs = {name: subprocess.check_output([python, "-I", script, name, *tables]) for name, python in pythons.items()}
    return {(name, "first"): json.loads(output.splitlines()[-1]) for name, output in outputs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--small", action="store_true", help="leave out ten times the rows")
    for name in ("sdmetrics", "mostlyai"):
        parser.add_argument(f"--{name}", metavar="PYTHON", help="also time its report, in that environment")
    arguments = parser.parse_args()
    if arguments.measure:
        return measure(Path(arguments.measure[0]), arguments.measure[1])
    compile_all()
    polars = fastest({"polars": partial(peers.with_polars, pl.from_pandas(cards()))}, timer=processor_seconds)["polars"]
    pythons = {name: getattr(arguments, name) for name in ("sdmetrics", "mostlyai") if getattr(arguments, name)}
    figures: Figures = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_tables(1, folder)
        for case in CASES:
            figures |= run(case, folder)
        figures |= other_reports(pythons, folder)
        if not arguments.small:
            write_tables(10, folder)
            for (_, generator), measured in run("consecutive", folder).items():
                figures["ten times the rows", generator] = measured
    return show_figures(figures, polars)


def show_figures(figures: Figures, polars: float) -> None:
    """Prints every figure, and then the targets. `polars` is that peer's time in seconds."""
    print(f"Polars' five rules: {polars:.2f} s\n")
    rows = [
        [*key, f"{seconds:.1f}", f"{seconds / polars:.1f}", f"{peak:.1f}"] for key, (seconds, peak) in figures.items()
    ]
    show(["Case", "Generator", "Seconds", "Over Polars", "Peak GiB"], rows)
    times = {key: seconds for key, (seconds, _) in figures.items()}
    targets = [(", ".join(key), times[key] / polars, "at most", most) for key, most in MOST_OVER_POLARS.items()]
    if ("ten times the rows", "first") in times:
        growth = times["ten times the rows", "first"] / times["consecutive", "first"]
        targets.append(("10 times the rows", growth, "at most", 12))
        targets.append(("Peak GiB at 10 times the rows", max(peak for _, peak in figures.values()), "at most", 5))
    show_targets(targets)


if __name__ == "__main__":
    main()
