"""How often the decision is right: on faultless tables of three sizes, and on planted faults."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import yaml

from synfid_pipeline.config.method import LAYER_NAMES
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.study.steps.decision import decided

from . import faults
from .common import RETAIL, Bench, show, trials_of

CARDS, LARGEST = 1500, 400
Frame = pd.DataFrame
Trial = tuple[str, str, str, bool]
"""The data, the table, the verdict, and whether it copies."""
PLANTED = [
    faults.permuted_labels,
    faults.histories_ended_early,
    faults.private_merchants_in_a_smaller_table,
    faults.independent_columns,
    faults.tripled_amounts,
    faults.flattened_amounts,
    faults.evenly_spaced_gaps,
    faults.uniform_timestamps,
    faults.duplicated_rows,
]
COPIES = [faults.a_cent_added, faults.noised_copy, faults.copy_shifted_per_card, faults.a_tenth_copied_with_noise]
MERCHANTS = {"name": "busy_merchant", "by": ["merchant"], "window": "1d", "when": "distinct(entity) > 1"}
DEVICES = {"name": "device_of_two", "by": ["device"], "window": "30d", "when": "distinct(entity) > 1"}


class Judge:
    """The faults in behaviour are judged without the copying layer, so that the rules alone must find them."""

    def __init__(self, data: str, real: Frame, columns: dict[str, str], rules: list) -> None:
        self.data, self.real = data, real
        self.benches = [
            Bench(real, columns, [*rules, MERCHANTS], layers={name: on and name == "copying" for name in LAYER_NAMES})
            for on in (False, True)
        ]

    def __call__(self, name: str, *tables: Frame, copying: bool = True) -> Trial:
        bench = self.benches[copying]
        decision, _ = decided(bench.real, [bench.against(table).partition for table in tables])
        return self.data, name, decision.verdict, decision.copies

    def planted(self, fresh: Frame, random: np.random.Generator, chosen: list[Callable]) -> Iterator[Trial]:
        for fault in chosen:
            yield self(fault.__name__.replace("_", " "), fault(fresh, self.real, random), copying=fault in COPIES)


def simulated(index: int, *, faulty: range) -> list[Trial]:
    random = np.random.default_rng(index)

    def draw(size: float) -> Frame:
        return simulate(round(CARDS * size), int(random.integers(2**62)), largest=LARGEST)

    judge, fresh = Judge("simulator", draw(1), ROLES, ["standard", "patterns", DEVICES]), draw(1)
    trials = [
        judge("faultless, 0.1 x", draw(0.1)),
        judge("faultless, 1 x", fresh),
        judge("faultless, 3 x", large := draw(3)),
    ]
    seeds = (large[large["card"].factorize()[0] % 3 == seed] for seed in range(3))
    trials.append(judge("faultless, 3 seeds pooled", *seeds, copying=False))
    if index in faulty:
        trials += judge.planted(fresh, random, [*PLANTED, faults.broken_device_rings, *COPIES])
    return trials


def retail(index: int, *, faulty: range) -> list[Trial]:
    """The columns take the simulator's names, which the faults use. At 3 times the size, a quarter is real."""
    random, config = np.random.default_rng(index), yaml.safe_load((RETAIL / "synfid.yaml").read_text())
    names = {config["columns"][role]: ROLES[role] for role in ("entity", "label", "merchant")}
    orders = pd.read_csv(RETAIL / "orders.csv", dtype={"product": str}, parse_dates=["time"]).rename(columns=names)
    codes, customers = orders["card"].factorize()
    place = random.permutation(len(customers))[codes] / len(customers)
    columns = {role: names.get(name, name) for role, name in config["columns"].items()}
    half, quarter = (
        Judge("retail", orders[place < share], columns, [RETAIL / path for path in config["rules"]])
        for share in (0.5, 0.25)
    )
    trials = [
        half("faultless, 0.1 x", orders[place >= 0.95]),
        half("faultless, 1 x", orders[place >= 0.5]),
        quarter("faultless, 3 x", orders[place >= 0.25]),
    ]
    if index in faulty:
        trials += half.planted(orders[place >= 0.5], random, [*PLANTED, *COPIES])
    return trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100, help="how many real tables")
    parser.add_argument("--faulty", type=int, default=30, help="how many of them also meet the faults")
    parser.add_argument("--first", type=int, default=1000, help="the first one's seed")
    parser.add_argument("--data", nargs="+", default=["simulator", "retail"])
    arguments = parser.parse_args()
    seeds, groups = range(arguments.first, arguments.first + arguments.tables), defaultdict(list)
    for name, run in (("simulator", simulated), ("retail", retail)):
        if name == "retail" and not RETAIL.exists():
            print("The retail data is absent, so it was skipped.")
        elif name in arguments.data:
            for data, table, *outcome in trials_of(partial(run, faulty=seeds[: arguments.faulty]), seeds):
                groups[data, table].append(outcome)

    def row(own: list[list]) -> list[object]:
        verdicts, copies = zip(*own, strict=True)
        counts = [*map(Counter(verdicts).__getitem__, ("fit", "undetermined", "unfit")), sum(copies)]
        return [len(own), *(f"{count / len(own):.0%}" for count in counts)]

    heads = ["Data", "Table", "Trials", "Fit", "Undetermined", "Unfit", "Copies"]
    show(heads, ([*key, *row(own)] for key, own in groups.items()))


if __name__ == "__main__":
    main()
