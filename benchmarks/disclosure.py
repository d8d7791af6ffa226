"""How often planted copies are caught, how often honest tables are said to leak, and what the searches cost."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import polars as pl

from synfid_pipeline import link_entities
from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.evaluation.disclosure.verdict import search
from synfid_pipeline.generators.simulator import FULL_CARDS, ROLES, simulate
from synfid_pipeline.study.reading import read_real, read_synthetic
from synfid_pipeline.tables.events import Events

from . import peers, workloads
from .common import RETAIL, peak_gib, show, show_targets, trials_of
from .disguises import DISGUISES, planted
from .real_data import COPIED_ACCOUNTS, JUDGED_ON, TUNED_ON, retail_orders

CARDS, LARGEST = 1500, 400
REAL_TABLES = {name: cache(load) for name, load in (TUNED_ON | JUDGED_ON).items()}
SHARES = {"all": 1, "a tenth": 0.1}
Trial = tuple[str, str, bool]
"""The data, the kind of table, and whether it was said to leak."""


class Judge:
    def __init__(self, real: pd.DataFrame, roles: dict[str, str]) -> None:
        self._reading = Reading(columns=roles)
        self.real = read_real(source_of(real, "real", None), self._reading)

    def read(self, table: pd.DataFrame) -> Events:
        return read_synthetic(source_of(table, "synthetic", None), self.real, self._reading)

    def leaks(self, table: pd.DataFrame, holdout: pd.DataFrame | None = None) -> bool:
        return search(self.real, self.read(table), None if holdout is None else self.read(holdout)).verdict == "leaks"


def split(data: str, count: int, random: np.random.Generator) -> tuple[list[pd.DataFrame], dict[str, str]]:
    """Tables that share no entity: draws of the simulator, or parts of a real table."""
    if data == "simulator":
        draws = [simulate(CARDS, int(random.integers(2**62)), largest=LARGEST) for _ in range(count)]
        return [rows.assign(card=rows["card"] + CARDS * number) for number, rows in enumerate(draws)], ROLES
    rows, roles = REAL_TABLES[data]()
    codes, entities = pd.factorize(rows[roles["entity"]])
    part = random.permutation(len(entities))[codes] % count
    return [rows[part == number] for number in range(count)], roles


def disguised(seed: int, *, datasets: list[str]) -> list[Trial]:
    trials = []
    for data in datasets:
        random = np.random.default_rng(seed)
        (real, others), roles = split(data, 2, random)
        judge = Judge(real, roles)
        for disguise in DISGUISES:
            for how_many, share in SHARES.items():
                table = planted(disguise, real, others, roles, share, random)
                trials.append((f"{data}, {how_many}", disguise.__name__.replace("_", " "), judge.leaks(table)))
    return trials


def honest(seed: int, *, datasets: list[str]) -> list[Trial]:
    trials = []
    for data in datasets:
        thirds, roles = split(data, 3, np.random.default_rng(seed))
        trials += _of_thirds(data, thirds, roles)
        if data == "ledger":  # A split that parts an account from its copy does put real rows in the other table.
            thirds = [rows[~rows[roles["entity"]].isin(COPIED_ACCOUNTS)] for rows in thirds]
            trials += _of_thirds("ledger, less its copied accounts", thirds, roles)
    return trials


def _of_thirds(title: str, thirds: list[pd.DataFrame], roles: dict[str, str]) -> list[Trial]:
    real, others, holdout = thirds
    judge, both = Judge(real, roles), pd.concat([others, holdout])
    return [
        (title, "other entities, with a holdout", judge.leaks(others, holdout)),
        (title, "twice as many, without ids", judge.leaks(both.drop(columns=roles["entity"]))),
    ]


def sdv_tables() -> list[Trial]:
    real, roles = retail_orders()
    judge, trials = Judge(real, roles), []
    for file in sorted((RETAIL / "synthetic").glob("*.parquet")):
        rows, model = pd.read_parquet(file), file.stem.rpartition("_")[0]
        trials.append(("as they are", model, judge.leaks(rows)))
        trials.append(("linked", model, judge.leaks(link_entities(real, rows, columns=roles))))
    return trials


def tabulate(title: str, trials: Iterable[Trial]) -> None:
    outcomes: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for data, kind, leaks in trials:
        outcomes[kind][data].append(leaks)
    heads = list(next(iter(outcomes.values())))
    print(f"{title}\n")
    show(
        ["Table", *heads],
        ([kind, *(f"{sum(row[h])} of {len(row[h])}" for h in heads)] for kind, row in outcomes.items()),
    )


def processor_seconds(work: Callable[[], object]) -> float:
    """The better of two runs, as the first loads the kernels."""
    times = []
    for _ in range(2):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def cost(times: int, *, every_column: bool) -> tuple[float, float, float]:
    """The processor seconds of the searches and of Polars' five rules, and the peak memory with both tables loaded."""

    def draw(seed: int) -> pd.DataFrame:
        rows = simulate(FULL_CARDS * times, seed)
        return rows if every_column else workloads.by_role(rows)

    real = draw(0)
    frame = pl.from_pandas(workloads.by_role(real) if every_column else real)
    polars = processor_seconds(partial(peers.with_polars, frame)) if times == 1 else np.nan
    judge = Judge(real, ROLES if every_column else workloads.COLUMNS)
    del real, frame
    synthetic = judge.read(draw(1))
    return processor_seconds(lambda: search(judge.real, synthetic)), polars, peak_gib()


def speed() -> None:
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:  # Each has its own peak of memory.
        narrow, narrow_polars, _ = pool.apply(cost, (1,), {"every_column": False})
        wide, wide_polars, _ = pool.apply(cost, (1,), {"every_column": True})
        large, _, memory = pool.apply(cost, (10,), {"every_column": False})
    show_targets(
        [
            ("590,000 rows of 5 columns, over Polars' five rules", narrow / narrow_polars, "at most", 10),
            ("The same with all 13 columns", wide / wide_polars, "at most", 10),
            ("Ten times the rows, over that", large / narrow, "at most", 12),
            ("Their peak memory in GiB, simulating included", memory, "at most", 6),
        ]
    )


def main() -> None:
    available = ["simulator", *(name for name in REAL_TABLES if RETAIL.exists() or name in JUDGED_ON)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=["disguises", "alarms", "sdv"], help="and speed")
    parser.add_argument("--data", nargs="+", default=available, choices=available)
    parser.add_argument("--tables", type=int, default=20, help="how many splits of each data set")
    parser.add_argument("--first", type=int, default=1000, help="the first one's seed")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.tables)
    if "disguises" in arguments.parts:
        tabulate("Planted copies that were caught:", trials_of(partial(disguised, datasets=arguments.data), seeds))
    if "alarms" in arguments.parts:
        tabulate("Honest tables said to leak:", trials_of(partial(honest, datasets=arguments.data), seeds))
    if "sdv" in arguments.parts and RETAIL.exists():
        tabulate("SDV's tables said to leak:", sdv_tables())
    if "speed" in arguments.parts:
        speed()


if __name__ == "__main__":
    main()
