"""How close linked real rows come to their own ids, and whether the layers and the decision still tell bad tables."""

import argparse
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import yaml

from synfid_pipeline.config.method import LAYER_NAMES
from synfid_pipeline.generators.simulator import ROLES, simulate
from synfid_pipeline.metrics.scoring import layer_score
from synfid_pipeline.study.steps.decision import decision
from synfid_pipeline.study.steps.layers import layers
from synfid_pipeline.study.steps.velocity import velocity_summary

from . import faults
from .calibration import CARDS, LARGEST, LAYERS
from .common import RETAIL, Bench, show, trials_of
from .workloads import COLUMNS, retail_lines, varied_rules

PACKS = ["standard", "patterns"]
LINKED_ONLY: dict[str, Any] = {"assignment": "learned", "layers": dict.fromkeys(LAYER_NAMES, False)}


def independent_columns(rows: pd.DataFrame, real: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    return rows.apply(lambda column: random.permutation(column.to_numpy()))


BAD = faults.tripled_amounts, faults.flattened_amounts, faults.uniform_timestamps, independent_columns


def orders() -> tuple[pd.DataFrame, dict[str, str], Any]:
    config = yaml.safe_load((RETAIL / "synfid.yaml").read_text())
    table = pd.read_csv(RETAIL / "orders.csv", dtype={"product": str}, parse_dates=["time"])
    return table, config["columns"], [RETAIL / path for path in config["rules"]]


def tables(names: list[str]) -> Iterator[tuple[str, pd.DataFrame, dict[str, str], Any]]:
    """The linker's constants were chosen on the first two, with other splits and seeds."""
    if "simulator" in names:
        yield "Simulator, both packs", simulate(seed=1000), ROLES, PACKS
    if not RETAIL.exists():
        print("The retail data is absent, so it was skipped.\n")
        return
    table, columns, rules = orders()
    if "orders" in names:
        yield "Retail orders, 19 rules", table, columns, rules
    if "rules" in names:
        yield "Retail orders, 100 other rules", table, columns | {"payment_method": "country"}, varied_rules()
    if "lines" in names:
        lines = retail_lines()
        yield (
            "Retail lines of a third of the customers, 100 rules",
            lines[lines["entity"] % 3 == 0],
            COLUMNS,
            varied_rules(),
        )


def halves(table: pd.DataFrame, entity: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    first = table[entity].isin(np.random.default_rng(seed).permutation(table[entity].unique())[::2])
    return table[first], table[~first]


def held_out(table: pd.DataFrame, columns: dict[str, str], rules: Any, seed: int) -> list[float]:
    real, other = halves(table, columns["entity"], seed)
    bench = Bench(real, columns, rules, **LINKED_ONLY)
    native, linked = bench.against(other), bench.against(other.drop(columns=columns["entity"]))
    own, scores = velocity_summary.get(native).scopes["all"], (result := velocity_summary.get(linked)).scopes["all"]
    statuses = Counter(decision.get(linked)[0].rules.values())
    ratios = [own.dr or 0, scores.dr_consecutive or 0, scores.dr or 0, scores.dr_control or 0]
    return [*ratios, result.size_ks, statuses["fit"] / (statuses["fit"] + statuses["off"])]


def show_held_out(names: list[str], seeds: range) -> None:
    def row(name: str, *data: Any) -> list[str]:
        *ratios, ks, fit = np.mean([held_out(*data, seed) for seed in seeds], axis=0)  # type: ignore[call-arg]
        return [name, *(f"{ratio:.2f}" for ratio in ratios), f"{ks:.3f}", f"{fit:.0%}"]

    print(f"Fitted on half of the entities, and applied to the other half's rows. Means of {len(seeds)} splits:\n")
    heads = ["Table", "DR, own ids", "Consecutive", "Linked", "Control", "Size KS", "Checked rules that are fit"]
    show(heads, [row(*own) for own in tables(names)])


def show_bad_orders(seeds: range) -> None:
    found, (table, columns, rules) = defaultdict(list), orders()
    for seed in seeds:
        real, other = halves(table, columns["entity"], seed)
        bench = Bench(real, columns, rules, **LINKED_ONLY)
        for fault in BAD:
            work = bench.against(fault(other.drop(columns=columns["entity"]), real, np.random.default_rng(seed)))
            unfit = decision.get(work)[0].verdict == "unfit"
            found[fault.__name__].append([velocity_summary.get(work).scopes["all"].dr, unfit])
    means = {name.replace("_", " "): np.mean(own, axis=0) for name, own in found.items()}
    show(
        ["Retail orders, linked", "DR", "Unfit"],
        ([name, f"{dr:.1f}", f"{bad:.0%}"] for name, (dr, bad) in means.items()),
    )


def simulated_trials(seed: int, draws: int) -> list[tuple[str, list[bool], list[str]]]:
    """The table; whether it is unfit and each layer degraded; and the degraded metrics."""
    logging.getLogger("synfid").setLevel(logging.ERROR)
    random = np.random.default_rng(seed)

    def draw(size: float = 1) -> pd.DataFrame:
        return simulate(round(CARDS * size), int(random.integers(2**62)), largest=LARGEST)

    bench = Bench(real := draw(), ROLES, PACKS, assignment="learned")
    cases = [(f"fresh draw, {size:g} x", draw(size)) for size in (0.1, 1, 1, 3) for _ in range(draws)]
    planted, trials = [*BAD, *[faults.permuted_merchants] * draws], []
    for name, table in cases + [(fault.__name__.replace("_", " "), fault(draw(), real, random)) for fault in planted]:
        work = bench.against(table.drop(columns="card"))
        scores = [layer_score(layers.get(work, layer)) for layer in LAYER_NAMES]
        verdicts = [velocity_summary.get(work).scopes["all"].verdict, *(own.verdict for own in scores)]
        alarms = [decision.get(work)[0].verdict == "unfit", *(verdict == "degraded" for verdict in verdicts)]
        trials.append((name, alarms, [metric for own in scores for metric in own.degraded]))
    return trials


def show_alarms(seeds: range, draws: int, *, details: bool) -> None:
    found, degraded = defaultdict(list), defaultdict[str, Counter[str]](Counter)
    for name, alarms, metrics in trials_of(partial(simulated_trials, draws=draws), seeds):
        found[name].append(alarms)
        degraded[name].update(metrics)
    print("Simulated tables without ids, linked. Share of trials called unfit, and degraded in each layer:\n")
    rows = ([name, len(own), *(f"{share:.0%}" for share in np.mean(own, axis=0))] for name, own in found.items())
    show(["Table", "Trials", "Unfit", *LAYERS], rows)
    for name, metrics_found in degraded.items() if details else ():
        print(name, metrics_found.most_common(12))


def main() -> None:
    parts = ["simulator", "orders", "rules", "lines", "bad", "alarms"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts[:-1])
    parser.add_argument("--tables", type=int, default=5, help="how many splits, or real tables")
    parser.add_argument("--first", type=int, default=1000, help="the first one's seed")
    parser.add_argument("--draws", type=int, default=2, help="of each size, for each real table")
    parser.add_argument("--details", action="store_true", help="also count the degraded metrics")
    arguments = parser.parse_args()
    logging.getLogger("synfid").setLevel(logging.ERROR)
    seeds = range(arguments.first, arguments.first + arguments.tables)
    if set(arguments.parts) & set(parts[:4]):
        show_held_out(arguments.parts, seeds)
    if "bad" in arguments.parts and RETAIL.exists():
        show_bad_orders(seeds)
    if "alarms" in arguments.parts:
        show_alarms(seeds, arguments.draws, details=arguments.details)


if __name__ == "__main__":
    main()
