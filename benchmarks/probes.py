"""Whether the probes foretell how the outside rules fare, and whether the detector leaves real halves at 0.5."""

import argparse
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import yaml

from synfid_pipeline.api.arguments import rules_of
from synfid_pipeline.engine.rules import Rule
from synfid_pipeline.generators.simulator import ALL_ROLES, ROLES, simulate
from synfid_pipeline.study.steps.probes import detector, probes_of
from synfid_pipeline.study.steps.real import real_events
from synfid_pipeline.study.steps.synthetic import with_entities

from . import faults
from .common import Bench, show, show_targets
from .cookbook import random_halves, varied_book
from .histories import OUTSIDE_RULES, share_within_tolerance
from .real_data import JUDGED_ON, TUNED_ON

FAULTS = [
    faults.amounts_a_quarter_higher,
    faults.tripled_amounts,
    faults.evenly_spaced_gaps,
    faults.uniform_timestamps,
    faults.histories_thinned,
    faults.dealt_out_rows,
]


def renamed_rules(data: str, roles: dict[str, str]) -> list[Rule]:
    """The outside rules for a table with these roles, for the columns' names in its `random_halves`."""
    text = (OUTSIDE_RULES / f"{data.split()[0]}.yaml").read_text()
    for role, column in roles.items():
        text = re.sub(rf"\b{column}\b", ALL_ROLES[role], text)
    return rules_of(yaml.safe_load(text)["rules"], {role: ALL_ROLES[role] for role in roles}).active


def shares(
    outside: list[Rule], real: pd.DataFrame, fresh: pd.DataFrame, roles: dict[str, str], random: np.random.Generator
) -> Iterator[tuple[str, float, float, float, float]]:
    """For a faultless table and each faulty: its name, the probes' and outside rules' shares, and two AUCs."""
    bench = Bench(real, roles, varied_book(real, roles, 1, random))
    tables = {"faultless": fresh} | {fault.__name__.replace("_", " "): fault(fresh, real, random) for fault in FAULTS}
    for name, table in tables.items():
        work = bench.against(table)
        probes, detected = probes_of(work).within_tolerance, detector.get(work)
        of_outside = share_within_tolerance(real_events.get(work), with_entities(work), outside)
        yield name, probes, of_outside, detected.histories, detected.rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3, help="on each kind of data")
    trials, rows = parser.parse_args().trials, []
    real_tables = {name: load() for name, load in (TUNED_ON | JUDGED_ON).items()}
    outside = {"simulator": renamed_rules("simulator", ROLES)}
    outside |= {name: renamed_rules(name, table.roles) for name, table in real_tables.items()}
    for seed in range(trials):
        random = np.random.default_rng(seed)
        pairs = {"simulator": (*(simulate(3000, 2 * seed + side, largest=400) for side in (0, 1)), ROLES)}
        pairs |= {name: random_halves(table, random) for name, table in real_tables.items()}
        rows += [(data, *result) for data, pair in pairs.items() for result in shares(outside[data], *pair, random)]

    results = pd.DataFrame(rows, columns=["data", "table", "probes", "outside", "histories", "rows"])
    results["distance"] = (results["probes"] - results["outside"]).abs()
    means = results.groupby(["data", "table"], sort=False).mean()
    heads = ["Data", "Table", "Probes", "Outside rules", "Detector, histories", "Detector, rows", "Mean distance"]
    show(heads, ([*key, *(f"{share:.2f}" for share in row)] for key, row in means.iterrows()))
    points = 100 * results.groupby("data", sort=False)["distance"].mean()
    show_targets((f"Points apart, {data}", distance, "at most", 10) for data, distance in points.items())


if __name__ == "__main__":
    main()
