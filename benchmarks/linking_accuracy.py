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
from synfid_pipeline.evaluation.metrics.scoring import layer_score
from synfid_pipeline.generators.simulator import ROLES, simulate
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
    """The retail orders, with their columns' roles and their rules."""
    config = yaml.safe_load((RETAIL / "synfid.yaml").read_text())
    table = pd.read_csv(RETAIL / "orders.csv", dtype={"product": str}, parse_dates=["time"])
    return table, config["columns"], [RETAIL / path for path in config["rules"]]


def tables(names: list[str]) -> Iterator[tuple[str, pd.DataFrame, dict[str, str], Any]]:
    """The named tables, each with a title, its roles and its rules.

    The linker's constants were chosen on the first two, with other splits and seeds.
    """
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
    """The rows of a random half of the entities, and those of the rest."""
    first = table[entity].isin(np.random.default_rng(seed).permutation(table[entity].unique())[::2])
    return table[first], table[~first]


def held_out(table: pd.DataFrame, columns: dict[str, str], rules: Any, seed: int) -> list[float]:
    """One split's figures, in the order of the columns of `show_held_out`."""
    real, other = halves(table, columns["entity"], seed)
    bench = Bench(real, columns, rules, **LINKED_ONLY)
    native, linked = bench.against(other), bench.against(other.drop(columns=columns["entity"]))
    with_ids = velocity_summary.get(native).scopes["all"]
    result = velocity_summary.get(linked)
    scores = result.scopes["all"]
    judged = decision.get(linked)[0]
    checkable = len(judged.rules) - Counter(judged.unchecked.values())["too_rare"]
    ratios = [with_ids.dr or 0, scores.dr_consecutive or 0, scores.dr or 0, scores.dr_control or 0]
    return [*ratios, result.size_ks, len(judged.named("fit")) / checkable]


def show_held_out(names: list[str], seeds: range) -> None:
    def row(name: str, *data: Any) -> list[str]:
        *ratios, ks, fit = np.mean([held_out(*data, seed) for seed in seeds], axis=0)  # type: ignore[call-arg]
        return [name, *(f"{ratio:.2f}" for ratio in ratios), f"{ks:.3f}", f"{fit:.0%}"]

    print(f"Fitted on half of the entities, and applied to the other half's rows. Means of {len(seeds)} splits:\n")
    heads = ["Table", "DR, own ids", "Consecutive", "Linked", "Control", "Size KS", "Fit, of the rules not too rare"]
    show(heads, [row(*table) for table in tables(names)])


def show_bad_orders(seeds: range) -> None:
    """Whether faults that are planted in the retail orders still show once those are linked."""
    table, columns, rules = orders()
    outcomes = defaultdict(list)
    for seed in seeds:
        real, other = halves(table, columns["entity"], seed)
        bench = Bench(real, columns, rules, **LINKED_ONLY)
        for fault in BAD:
            work = bench.against(fault(other.drop(columns=columns["entity"]), real, np.random.default_rng(seed)))
            unfit = decision.get(work)[0].verdict == "unfit"
            outcomes[fault.__name__].append([velocity_summary.get(work).scopes["all"].dr, unfit])
    means = {name.replace("_", " "): np.mean(trials, axis=0) for name, trials in outcomes.items()}
    show(
        ["Retail orders, linked", "DR", "Unfit"],
        ([name, f"{dr:.1f}", f"{bad:.0%}"] for name, (dr, bad) in means.items()),
    )


def simulated_trials(seed: int, draws: int) -> list[tuple[str, list[bool], list[str]]]:
    """For each table tried: its name, whether it is unfit and each layer degraded, and the degraded metrics."""
    logging.getLogger("synfid").setLevel(logging.ERROR)
    random = np.random.default_rng(seed)

    def draw(size: float = 1) -> pd.DataFrame:
        return simulate(round(CARDS * size), int(random.integers(2**62)), largest=LARGEST)

    real = draw()
    bench = Bench(real, ROLES, PACKS, assignment="learned")
    cases = [(f"fresh draw, {size:g} x", draw(size)) for size in (0.1, 1, 1, 3) for _ in range(draws)]
    for fault in [*BAD, *[faults.permuted_merchants] * draws]:
        cases.append((fault.__name__.replace("_", " "), fault(draw(), real, random)))
    trials = []
    for name, table in cases:
        work = bench.against(table.drop(columns="card"))
        scores = [layer_score(layers.get(work, layer)) for layer in LAYER_NAMES]
        verdicts = [velocity_summary.get(work).scopes["all"].verdict, *(score.verdict for score in scores)]
        alarms = [decision.get(work)[0].verdict == "unfit", *(verdict == "degraded" for verdict in verdicts)]
        trials.append((name, alarms, [metric for score in scores for metric in score.degraded]))
    return trials


def show_alarms(seeds: range, draws: int, *, details: bool) -> None:
    """How often faultless and faulty simulated tables raise an alarm, once they are linked."""
    alarms_by_table = defaultdict(list)
    degraded = defaultdict[str, Counter[str]](Counter)
    for name, alarms, metrics in trials_of(partial(simulated_trials, draws=draws), seeds):
        alarms_by_table[name].append(alarms)
        degraded[name].update(metrics)
    print("Simulated tables without ids, linked. Share of trials called unfit, and degraded in each layer:\n")
    rows = []
    for name, trials in alarms_by_table.items():
        rows.append([name, len(trials), *(f"{share:.0%}" for share in np.mean(trials, axis=0))])
    show(["Table", "Trials", "Unfit", *LAYERS], rows)
    if details:
        for name, counts in degraded.items():
            print(name, counts.most_common(12))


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
