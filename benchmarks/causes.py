"""How often the first cause that root cause names is the planted fault, on the simulator and on real customers."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml

from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.results.diagnosis import Cause, RuleDiagnosis
from synfid_pipeline.study.steps.diagnosis import diagnosis

from . import faults
from .common import RETAIL, Bench, show
from .faults import Frame, Random

CARDS, LARGEST = 2000, 100
RULES = ["standard", "patterns", {"name": "ring", "by": ["device"], "window": "30d", "when": "distinct(entity) > 3"}]
"""With so few cards, the pack's own rule on devices hardly fires."""
BOTH = ("simulator", "retail")
_NO_FAULT_OF_ITS_OWN = ("independent_rows", "linker_misses")


class Planted(NamedTuple):
    fault: Callable[[Frame, Frame, Random], Frame]
    cause: str
    column: str | None = None
    data: tuple[str, ...] = BOTH
    without_ids: bool = False
    """Whether the fault is still there once the ids are gone."""

    def is_named(self, cause: Cause) -> bool:
        """To a rule within entities, values that are pooled or made private are a distorted column."""
        alike = self.cause.startswith("sharing") and cause.cause == "column_distorted"
        return (cause.cause == self.cause or alike) and cause.column == self.column


PLANTED = [
    Planted(faults.tripled_amounts, "column_distorted", "amount", without_ids=True),
    Planted(faults.flattened_amounts, "column_distorted", "amount", without_ids=True),
    Planted(faults.uniform_timestamps, "timestamps_distorted", "time", without_ids=True),
    Planted(faults.evenly_spaced_gaps, "timestamps_distorted", "time"),
    Planted(faults.dealt_out_rows, "independent_rows"),
    Planted(faults.histories_ended_early, "histories_short"),
    Planted(faults.histories_thinned, "histories_short"),
    Planted(faults.histories_lived_twice, "histories_long"),
    Planted(faults.permuted_labels, "labels_loose", "is_fraud", without_ids=True),
    Planted(faults.half_the_labels_permuted, "labels_loose", "is_fraud"),
    Planted(faults.broken_device_rings, "sharing_lost", "device", ("simulator",)),
    Planted(faults.pooled_devices, "sharing_invented", "device", ("simulator",), without_ids=True),
    Planted(faults.private_merchants, "sharing_lost", "merchant", ("retail",), without_ids=True),
    Planted(faults.pooled_merchants, "sharing_invented", "merchant", ("retail",), without_ids=True),
    Planted(faults.duplicated_cards, "duplicated_entities"),
    Planted(faults.duplicated_rows, "duplicated_rows", without_ids=True),
    Planted(faults.permuted_failures, "interaction_lost", "failed", ("simulator",)),
    Planted(faults.one_merchant_a_card, "interaction_invented", "merchant"),
]


def simulated(random: Random, **settings: str) -> tuple[Bench, Frame, Frame]:
    real, other = (simulate(CARDS, int(random.integers(2**62)), largest=LARGEST) for _ in range(2))
    return Bench(real, ROLES, RULES, **settings), real, other


def retail(random: Random, **settings: str) -> tuple[Bench, Frame, Frame]:
    """Under the simulator's names for its columns, which the faults go by."""
    config = yaml.safe_load((RETAIL / "synfid.yaml").read_text())
    columns = {role: ROLES[role] for role in config["columns"]}
    orders = pd.read_csv(RETAIL / "orders.csv", parse_dates=["time"])
    orders = orders.rename(columns={name: ROLES[role] for role, name in config["columns"].items()})
    first = orders["card"].isin(random.permutation(orders["card"].unique())[::2])
    rules = [RETAIL / path for path in config["rules"]]
    return Bench(orders[first], columns, rules, **settings), orders[first], orders[~first]


def trials(data: str, entities: str, seed: int) -> Iterator[tuple[Planted, list[RuleDiagnosis]]]:
    """Each fault, with the diagnoses that blame the generator."""
    random, native = np.random.default_rng(seed), entities == "native"
    bench, real, other = (simulated if data == "simulator" else retail)(
        random, **{} if native else {"assignment": entities}
    )
    for planted in PLANTED:
        if data in planted.data and (native or planted.without_ids):
            table = planted.fault(other, real, random)
            found = diagnosis.get(bench.against(table if native else table.drop(columns="card"))).rules
            yield planted, [own for own in found if native or own.causes[0].cause not in _NO_FAULT_OF_ITS_OWN]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5, help="per fault, data and kind of entities")
    parser.add_argument("--first", type=int, default=1000, help="the first trial's seed")
    parser.add_argument("--entities", nargs="+", default=["native", "consecutive", "learned"])
    parser.add_argument("--details", action="store_true", help="also print each miss")
    arguments = parser.parse_args()
    outcomes: dict[tuple[str, str], dict[str, list[list[bool]]]] = defaultdict(lambda: defaultdict(list))
    for entities in arguments.entities:
        for data in BOTH if RETAIL.exists() else BOTH[:1]:
            for seed in range(arguments.first, arguments.first + arguments.trials):
                for planted, found in trials(data, entities, seed):
                    right = [planted.is_named(own.causes[0]) for own in found]
                    for name in (planted.fault.__name__.replace("_", " "), "all faults"):
                        outcomes[data, entities][name].append(right)
                    for i in (i for i, own in enumerate(right) if arguments.details and not own):
                        own = found[i]
                        causes = [(c.cause, c.column, round(c.share, 2)) for c in own.causes]
                        print(data, entities, seed, planted.fault.__name__, f"#{i + 1}", own.finding.text, causes)

    def cell(found: list[list[bool]]) -> str:
        return f"{sum(own[0] for own in found if own)}/{sum(map(bool, found))}" if found else ""

    print(
        "Trials in which the worst rule's first cause is the planted one, of those in which a rule blames the table:\n"
    )
    names = [planted.fault.__name__.replace("_", " ") for planted in PLANTED] + ["all faults"]
    totals = [own["all faults"] for own in outcomes.values()]
    show(
        ["Fault", *map(", ".join, outcomes)],
        [
            *([name, *(cell(own[name]) for own in outcomes.values())] for name in names),
            ["trials", *map(len, totals)],
            ["right, over every diagnosed rule", *(f"{np.mean(np.concatenate(own)):.0%}" for own in totals)],
        ],
    )
    if not RETAIL.exists():
        print("The retail data is absent, so its halves were skipped.")


if __name__ == "__main__":
    main()
