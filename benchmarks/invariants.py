"""Discovery of invariants, and the judge: what is found, what is found falsely, who is misjudged, and what it costs."""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from synfid_pipeline.api.arguments import source_of
from synfid_pipeline.config.reading import Reading
from synfid_pipeline.evaluation.decision.invariants import Circumstances, check
from synfid_pipeline.generators.simulator import FULL_CARDS, ROLES, simulate
from synfid_pipeline.schema.invariants.checking import tallies
from synfid_pipeline.schema.invariants.discovery import discover
from synfid_pipeline.schema.invariants.invariant import Invariant
from synfid_pipeline.schema.table import schema_of
from synfid_pipeline.streams import seeded
from synfid_pipeline.tables.events import Events
from synfid_pipeline.tables.loading import load_real

from . import peers
from .common import RETAIL, show, show_targets
from .planted_invariants import COLUMNS, PLANTINGS, add_independent, payments, shuffled
from .workloads import by_role

Target = tuple[str, float, str, float]
SLIPS = 0.002
"""In every second planted table, so many of the rows have another row's value."""


def loaded(table: pd.DataFrame, columns: dict[str, str] = COLUMNS) -> Events:
    return load_real(source_of(table, "real", columns["time"]), Reading(columns=columns))


def broken_by(other: Events, real: Events, found: list[Invariant]) -> list[str]:
    """The names of the invariants for which the other table is unfit."""
    checked = check(found, tallies(found, real), {0: tallies(found, other)}, Circumstances())
    return [str(reason.invariant) for reason in checked.reasons]


def planted(seeds: range) -> list[Target]:
    """Tables of 250 to 1,000 cards, with five independent columns beside the planted ones."""
    rows = []
    for plant in PLANTINGS:
        found = caught = 0
        for seed in seeds:
            random = seeded(seed, plant.__name__)
            table = add_independent(payments(random, random.integers(250, 1000)), random, 5)
            truth = plant(table, random)
            real = loaded(shuffled(table, truth.columns[0], random, SLIPS * (seed % 2)))
            invariants = discover(real)
            found += truth.is_among(invariants)
            caught += bool(broken_by(loaded(shuffled(table, truth.columns[0], random, 0.3)), real, invariants))
        rows.append([plant.__name__, found, caught])
    show(["Planted", f"Found, of {len(seeds)}", "Unfit with the column shuffled on 30% of the rows"], rows)
    return [("Planted invariants found", sum(row[1] for row in rows) / len(rows) / len(seeds), "at least", 0.95)]


def independent(seeds: range) -> list[Target]:
    """Tables of 30 to 3,000 cards and 5 to 40 further columns."""
    with_any = 0
    for seed in seeds:
        random = seeded(seed, "independent")
        table = add_independent(payments(random, int(30 * 100 ** random.random())), random, random.integers(5, 41))
        found = discover(loaded(table))
        with_any += bool(found)
        for invariant in found:
            print(f"Seed {seed}: {invariant.says}")
    return [(f"Of {len(seeds)} tables of independent columns, those with an invariant", with_any, "at most", 0)]


def real_tables() -> Iterator[tuple[str, Events]]:
    data = RETAIL.parent
    if not data.exists():
        return
    ledger = pd.read_csv(data / "ledger" / "transactions.csv", sep=";", dtype={"date": str, "account": str})
    ledger["date"] = pd.to_datetime(ledger["date"], format="%y%m%d")
    yield "Ledger", loaded(ledger, {"entity": "account_id", "time": "date", "amount": "amount"})
    purchases = pd.read_parquet(data / "purchases" / "cards.parquet")
    yield "Purchase cards", loaded(purchases, {"entity": "holder", "time": "date", "amount": "amount"})
    lines = pd.read_parquet(RETAIL / "lines.parquet").dropna(subset="CustomerID")
    yield "Retail lines", loaded(lines, {"entity": "CustomerID", "time": "InvoiceDate", "amount": "UnitPrice"})


def halves(seeds: range) -> list[Target]:
    """Invariants are found on a random half of the entities, and the other half is judged."""
    rows = []
    for name, events in (*real_tables(), ("Simulator", loaded(simulate(2000), ROLES))):
        unfit, found = 0, []
        for seed in seeds:
            is_first = seeded(seed, "halves").random(events.entities) < 0.5
            real = events.of_entities(is_first)
            invariants = discover(real)
            found.append(len(invariants))
            unfit += bool(broken_by(events.of_entities(~is_first), real, invariants))
        rows.append([name, f"{np.mean(found):.1f}", unfit])
    show(["Halves of", "Invariants", f"Unfit, of {len(seeds)}"], rows)
    return [("Real halves that are unfit", sum(row[2] for row in rows) / len(rows) / len(seeds), "at most", 0.01)]


def processor_seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def cost(_seeds: range) -> list[Target]:
    """In processor time, from the typed table and its schema. Every planting that fits is in the tables."""
    random, simulated = seeded(0, "cost"), simulate(FULL_CARDS)
    frame = pl.from_pandas(by_role(simulated))
    polars = processor_seconds(lambda: peers.with_polars(frame), 3)

    rich = payments(random, 50_500)
    for plant in PLANTINGS:
        if plant.__name__ in ("combinations", "null_by_status", "order_of_times", "product", "counter", "milestone"):
            plant(rich, random)
    tables = {
        "The simulator": loaded(simulated, ROLES),
        "With six plantings": loaded(rich),
        "The same, wide": loaded(add_independent(rich, random, 300 - len(rich.columns))),
    }
    rows, seconds = [], []
    for name, events in tables.items():
        schema_of(events)
        found: list[Invariant] = []
        seconds.append(processor_seconds(lambda events=events, found=found: found.extend(discover(events))))
        rows.append([name, f"{len(events):,}", len(events.columns) + 2, len(found), f"{seconds[-1]:.2f}"])
    show(["Table", "Rows", "Columns", "Invariants", f"Seconds (Polars: {polars:.2f})"], rows)
    return [
        ("Discovery on 13 columns, over Polars' five rules", max(seconds[:2]) / polars, "at most", 5),
        ("Seconds for 300 columns", seconds[2], "at most", 120),
    ]


def main() -> None:
    parts = {part.__name__: part for part in (planted, independent, halves, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000, help="the method was developed on those below 1000")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.trials)
    show_targets([target for name in arguments.parts for target in parts[name](seeds)])


if __name__ == "__main__":
    main()
