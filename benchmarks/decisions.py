"""How often the decision is right: on faultless tables of several sizes, and on planted faults.

Its constants were tuned on the simulator and the retail orders, and not on the other real tables.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pandas as pd
import yaml

from synfid_pipeline.config.method import LAYER_NAMES
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.study.steps.decision import decided

from . import faults
from .common import RETAIL, Bench, show, trials_of
from .cookbook import random_halves, varied_book
from .real_data import JUDGED_ON, RealTable

CARDS, LARGEST = 1500, 400
Frame = pd.DataFrame
Trial = tuple[str, str, str, bool, float]
"""The data, the table, the verdict, whether it leaks, and the share of its rules that are fit."""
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
BOOK = ["standard", "patterns", DEVICES, MERCHANTS]


class Judge:
    """The faults in behaviour are judged without the copying layer, so that the rules alone must find them."""

    def __init__(self, data: str, real: Frame, columns: dict[str, str], rules: list) -> None:
        self.data, self.real = data, real
        layers = [{name: on and name == "copying" for name in LAYER_NAMES} for on in (False, True)]
        self.benches = [Bench(real, columns, rules, layers=chosen, probes=False) for chosen in layers]

    def __call__(self, name: str, *tables: Frame, copying: bool = True) -> Trial:
        bench = self.benches[copying]
        decision, _ = decided(bench.real, [bench.against(table).partition for table in tables])
        return self.data, name, decision.verdict, decision.copies, len(decision.named("fit")) / len(decision.rules)

    def planted(self, fresh: Frame, random: np.random.Generator, chosen: list[Callable]) -> Iterator[Trial]:
        for fault in chosen:
            yield self(fault.__name__.replace("_", " "), fault(fresh, self.real, random), copying=fault in COPIES)


def simulated(index: int, *, faulty: range) -> list[Trial]:
    random = np.random.default_rng(index)

    def draw(size: float) -> Frame:
        return simulate(round(CARDS * size), int(random.integers(2**62)), largest=LARGEST)

    judge, fresh = Judge(f"simulator, {CARDS:,} cards", draw(1), ROLES, BOOK), draw(1)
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
        Judge(
            "retail orders", orders[place < share], columns, [*(RETAIL / path for path in config["rules"]), MERCHANTS]
        )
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


def rules_alone(cards: int, index: int, *, faulty: range) -> list[Trial]:
    """Faultless tables only, by their rules. `benchmarks/disclosure.py` counts the false leaks."""
    seeds = np.random.default_rng([index, cards]).integers(2**62, size=2)
    real, fresh = (simulate(cards, int(seed), largest=LARGEST) for seed in seeds)
    return [
        Judge(f"simulator, {cards:,} cards, rules alone", real, ROLES, BOOK)("faultless, 1 x", fresh, copying=False)
    ]


@cache
def _loaded(name: str) -> RealTable:
    return JUDGED_ON[name]()


def untuned(name: str, index: int, *, faulty: range) -> list[Trial]:
    """Random halves of a real table, under 20 of the cookbook's rules with thresholds that suit it."""
    random = np.random.default_rng(index)
    real, other, roles = random_halves(_loaded(name), random)
    judge = Judge(name, real, roles, varied_book(real, roles, 20, random))
    trials = [judge("faultless, 1 x", other)]
    if index in faulty:
        planted = [faults.amounts_a_quarter_higher, faults.tripled_amounts, faults.histories_thinned]
        trials += judge.planted(other, random, [*planted, faults.uniform_timestamps])
    return trials


DATA = {
    "simulator": simulated,
    "1500": partial(rules_alone, 1500),
    "13000": partial(rules_alone, 13_000),
    "100000": partial(rules_alone, 100_000),
    "retail": retail,
    "grocery": partial(untuned, "grocery baskets"),
    "cds": partial(untuned, "CD purchases"),
}


def _row(outcomes: list[list]) -> list[object]:
    verdicts, leaks, rules_fit = zip(*outcomes, strict=True)
    counts = [verdicts.count(verdict) for verdict in ("fit", "undetermined", "unfit")]
    return [len(outcomes), *(f"{total / len(outcomes):.0%}" for total in (*counts, sum(leaks), sum(rules_fit)))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100, help="how many real tables")
    parser.add_argument("--faulty", type=int, default=30, help="how many of them also meet the faults")
    parser.add_argument("--first", type=int, default=1000, help="the first one's seed")
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA))
    arguments = parser.parse_args()
    seeds, groups = range(arguments.first, arguments.first + arguments.tables), defaultdict(list)
    for name in arguments.data:
        if name == "retail" and not RETAIL.exists():
            print("The retail data is absent, so it was skipped.")
            continue
        for data, table, *outcome in trials_of(partial(DATA[name], faulty=seeds[: arguments.faulty]), seeds):
            groups[data, table].append(outcome)

    heads = ["Data", "Table", "Trials", "Fit", "Undetermined", "Unfit", "Leaks", "Rules fit"]
    show(heads, ([*key, *_row(outcomes)] for key, outcomes in groups.items()))
    print(f"Tuned on the simulator and the retail orders. Not tuned on: {', '.join(JUDGED_ON)}.")


if __name__ == "__main__":
    main()
