"""How often each layer says `degraded`: on fresh draws, on planted faults, and on held-out real customers."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml

from synfid_pipeline.config.method import LAYER_NAMES
from synfid_pipeline.evaluation.metrics.scoring import layer_score
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.study.steps.layers import layers as layers_of
from synfid_pipeline.study.steps.velocity import velocity_summary

from .common import RETAIL, Bench, show, trials_of
from .faults import FAULTS

CARDS, LARGEST = 1500, 400
SIZES, DRAWS = (0.1, 1, 3), 3
LAYERS = ("P4", *LAYER_NAMES)


class Trial(NamedTuple):
    """One table, judged against one real table."""

    table: str
    """What sort of table it is, such as the name of its fault."""
    entities: str
    """Native or assigned."""
    verdicts: dict[str, str]
    """By layer."""
    degraded: list[str]
    """The names of the degraded metrics and rules."""


def judge(bench: Bench, name: str, table: pd.DataFrame, entity: str) -> Iterator[Trial]:
    """A trial of the table with its id column `entity`, and one without."""
    for entities, rows in (("native", table), ("assigned", table.drop(columns=entity))):
        work = bench.against(rows)
        layers = {layer: layer_score(layers_of.get(work, layer)) for layer in LAYER_NAMES}
        verdicts = {layer: result.verdict for layer, result in layers.items()}
        scope = velocity_summary.get(work).scopes["all"]
        degraded = [metric for result in layers.values() for metric in result.degraded]
        degraded += [rule for rule, result in scope.rules.items() if result.verdict == "degraded"]
        yield Trial(name, entities, verdicts | {"P4": scope.verdict}, degraded)


def simulated(index: int, *, faults: bool) -> list[Trial]:
    """Fresh draws, and each planted fault if asked, against the simulated real table of the seed `index`."""
    random = np.random.default_rng(index)

    def draw(size: float) -> pd.DataFrame:
        return simulate(round(CARDS * size), int(random.integers(2**62)), largest=LARGEST)

    real = draw(1)
    bench = Bench(real, ROLES, ["standard", "patterns"])
    tables = [(f"fresh draw, {size:g} x", draw(size)) for size in SIZES for _ in range(DRAWS)]
    if faults:
        tables += [(fault.__name__, fault(draw(1), real, random)) for fault in FAULTS]
    return [trial for name, table in tables for trial in judge(bench, name, table, "card")]


def held_out(index: int) -> list[Trial]:
    """One half of the retail customers against the other, split by the seed `index`."""
    orders, config = pd.read_csv(RETAIL / "orders.csv"), yaml.safe_load((RETAIL / "synfid.yaml").read_text())
    customers = np.random.default_rng(index).permutation(orders["customer"].unique())
    first = orders["customer"].isin(customers[::2])
    bench = Bench(orders[first], config["columns"], [RETAIL / path for path in config["rules"]])
    return list(judge(bench, "held-out half", orders[~first], "customer"))


def tabulate(title: str, trials: Iterable[Trial], verdict: str, *, details: bool) -> None:
    """Prints how often each layer gave this verdict, for each sort of table. A fault's own layer is in bold."""
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.table, trial.entities].append(trial)
    layer_of_fault = {fault.__name__: layer for fault, layer in FAULTS.items()}

    rows = []
    for (table, entities), group in groups.items():
        cells = []
        for layer in LAYERS:
            share = f"{np.mean([trial.verdicts[layer] == verdict for trial in group]):.0%}"
            cells.append(f"**{share}**" if layer_of_fault.get(table) == layer else share)
        rows.append([table.replace("_", " "), entities, len(group), *cells])
    print(f"{title}\n")
    show(["Table", "Entities", "Trials", *LAYERS], rows)
    if details:
        for (table, entities), group in groups.items():
            print(table, entities, Counter(name for trial in group for name in trial.degraded).most_common(12))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=30, help="how many real tables")
    parser.add_argument("--first", type=int, default=1000, help="the first one's seed")
    parser.add_argument("--parts", nargs="+", default=["fresh", "faults", "retail"])
    parser.add_argument("--details", action="store_true", help="also count the degraded metrics")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.tables)
    if "fresh" in arguments.parts:
        trials = list(trials_of(partial(simulated, faults="faults" in arguments.parts), seeds))
        tabulate("Share of trials called degraded:", trials, "degraded", details=arguments.details)
        fresh = [trial for trial in trials if trial.table.startswith("fresh")]
        tabulate("Share of fresh draws called undetermined:", fresh, "undetermined", details=False)
    if "retail" in arguments.parts and RETAIL.exists():
        halves = trials_of(held_out, seeds)
        tabulate("Share of retail halves called within noise:", halves, "within_noise", details=arguments.details)
    elif "retail" in arguments.parts:
        print("The retail data is absent, so its held-out halves were skipped.")


if __name__ == "__main__":
    main()
