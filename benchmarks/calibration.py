"""How often each layer says `degraded`: on fresh draws, on planted faults, and on held-out real customers."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import yaml

from synfid_pipeline.config.method import LAYER_NAMES
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.metrics.scoring import layer_score
from synfid_pipeline.study.steps.layers import layers as layers_of
from synfid_pipeline.study.steps.velocity import velocity_summary

from .common import RETAIL, Bench, show, trials_of
from .faults import FAULTS

CARDS, LARGEST = 1500, 400
SIZES, DRAWS = (0.1, 1, 3), 3
LAYERS = ("P4", *LAYER_NAMES)
Trial = tuple[str, str, dict[str, str], list[str]]
"""The table, native or assigned, each layer's verdict, and the degraded metrics."""


def judge(bench: Bench, name: str, table: pd.DataFrame, entity: str) -> Iterator[Trial]:
    for kind, own in (("native", table), ("assigned", table.drop(columns=entity))):
        work = bench.against(own)
        layers = {layer: layer_score(layers_of.get(work, layer)) for layer in LAYER_NAMES}
        verdicts = {layer: result.verdict for layer, result in layers.items()}
        scope = velocity_summary.get(work).scopes["all"]
        degraded = [metric for result in layers.values() for metric in result.degraded]
        degraded += [rule for rule, result in scope.rules.items() if result.verdict == "degraded"]
        yield name, kind, verdicts | {"P4": scope.verdict}, degraded


def simulated(index: int, *, faults: bool) -> list[Trial]:
    random = np.random.default_rng(index)

    def draw(size: float) -> pd.DataFrame:
        return simulate(round(CARDS * size), int(random.integers(2**62)), largest=LARGEST)

    bench = Bench(real := draw(1), ROLES, ["standard", "patterns"])
    tables = [(f"fresh draw, {size:g} x", draw(size)) for size in SIZES for _ in range(DRAWS)]
    tables += [(fault.__name__, fault(draw(1), real, random)) for fault in FAULTS if faults]
    return [trial for name, table in tables for trial in judge(bench, name, table, "card")]


def held_out(index: int) -> list[Trial]:
    orders, config = pd.read_csv(RETAIL / "orders.csv"), yaml.safe_load((RETAIL / "synfid.yaml").read_text())
    customers = np.random.default_rng(index).permutation(orders["customer"].unique())
    first = orders["customer"].isin(customers[::2])
    bench = Bench(orders[first], config["columns"], [RETAIL / path for path in config["rules"]])
    return list(judge(bench, "held-out half", orders[~first], "customer"))


def tabulate(title: str, trials: Iterable[Trial], verdict: str, *, details: bool) -> None:
    groups = defaultdict(list)
    for name, kind, verdicts, degraded in trials:
        groups[name, kind].append((verdicts, degraded))
    meant = {fault.__name__: layer for fault, layer in FAULTS.items()}

    def cell(name: str, layer: str, own: list[tuple[dict[str, str], list[str]]]) -> str:
        share = f"{np.mean([verdicts[layer] == verdict for verdicts, _ in own]):.0%}"
        return f"**{share}**" if meant.get(name) == layer else share

    print(f"{title}\n")
    show(
        ["Table", "Entities", "Trials", *LAYERS],
        (
            [name.replace("_", " "), kind, len(own), *(cell(name, x, own) for x in LAYERS)]
            for (name, kind), own in groups.items()
        ),
    )
    for key, own in groups.items() if details else ():
        print(*key, Counter(metric for _, degraded in own for metric in degraded).most_common(12))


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
        fresh = [trial for trial in trials if trial[0].startswith("fresh")]
        tabulate("Share of fresh draws called undetermined:", fresh, "undetermined", details=False)
    if "retail" in arguments.parts and RETAIL.exists():
        halves = trials_of(held_out, seeds)
        tabulate("Share of retail halves called within noise:", halves, "within_noise", details=arguments.details)
    elif "retail" in arguments.parts:
        print("The retail data is absent, so its held-out halves were skipped.")


if __name__ == "__main__":
    main()
