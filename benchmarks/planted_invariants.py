"""Tables with one invariant planted in them, a function for each form, and tables of independent columns.

A planting adds columns to a table of payments, with sizes, shares and names that vary with the seed. The first column
that it names is the one in which slips are made, and which is shuffled to break the invariant.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from synfid_pipeline.schema.invariants.invariant import Invariant

COLUMNS = {"entity": "card", "time": "time", "amount": "amount"}


class Planted(NamedTuple):
    form: str
    columns: tuple[str, ...]

    def is_among(self, found: list[Invariant]) -> bool:
        return any(own.fact and own.fact.form == self.form and set(self.columns) <= set(own.columns) for own in found)


def payments(random: Generator, cards: int) -> pd.DataFrame:
    """By card and time. Histories are of very unequal lengths, and each card has its own level of spending."""
    sizes = 2 + random.lognormal(2, 0.8, cards).astype(int)
    card = np.repeat(random.choice(10 * cards, cards, replace=False) + 10_000, sizes)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 400 * 86400, len(card)), "s")
    amount = (np.repeat(random.lognormal(3, 0.5, cards), sizes) * random.lognormal(0, 0.8, len(card)) + 0.5).round(2)
    return pd.DataFrame({"card": card, "time": time, "amount": amount}).sort_values(["card", "time"], ignore_index=True)


def per_card(table: pd.DataFrame, draw: Callable[[int], np.ndarray]) -> np.ndarray:
    codes, cards = pd.factorize(table["card"])
    return draw(len(cards))[codes]


def words(random: Generator, prefix: str, values: int, rows: int) -> np.ndarray:
    """A category with values of unequal shares."""
    return random.choice([f"{prefix}{value}" for value in range(values)], rows, p=random.dirichlet([4] * values))


def days(random: Generator, most: float, rows: int) -> pd.TimedeltaIndex:
    return pd.to_timedelta(random.integers(60, int(most * 86400), rows), "s")


def add_independent(table: pd.DataFrame, random: Generator, columns: int) -> pd.DataFrame:
    """With columns of many sorts that know nothing of each other. Some are constant per card, and some have nulls."""
    sorts: list[Callable[[int], np.ndarray]] = [
        lambda rows: random.lognormal(random.uniform(-1, 8), random.uniform(0.2, 2), rows).round(2),
        lambda rows: random.normal(random.uniform(-50, 50), random.uniform(1, 30), rows),
        lambda rows: random.poisson(random.lognormal(0.5, 1.5), rows),
        lambda rows: (random.random(rows) < random.beta(0.6, 2)).astype(int),
        lambda rows: words(random, "v", random.integers(2, 8), rows),
        lambda rows: np.char.add("w", np.minimum(random.zipf(1.5, rows), 60).astype(str)),
        lambda rows: np.asarray(pd.Timestamp("2023-06-01") + days(random, random.uniform(300, 900), rows)),
    ]
    added = {}
    for position in range(columns):
        sort, is_constant = sorts[random.integers(len(sorts))], random.random() < 0.3
        null_share = random.beta(1, 2) * (random.random() < 0.3)

        def draw(rows: int, sort: Callable[[int], np.ndarray] = sort, null_share: float = null_share) -> np.ndarray:
            return pd.Series(sort(rows)).mask(random.random(rows) < null_share).to_numpy()

        added[f"x{position}"] = per_card(table, draw) if is_constant else draw(len(table))
    return pd.concat([table, pd.DataFrame(added)], axis=1)


def combinations(table: pd.DataFrame, random: Generator) -> Planted:
    channels, entries = random.integers(3, 7), random.integers(4, 8)
    allowed = np.array([random.permutation(entries)[:2] for _ in range(channels)])
    channel = random.choice(channels, len(table), p=random.dirichlet([4] * channels))
    table["channel"] = np.char.add("c", channel.astype(str))
    table["entry"] = np.char.add("e", allowed[channel, random.integers(0, 2, len(table))].astype(str))
    return Planted("combinations", ("entry", "channel"))


def one_flag(table: pd.DataFrame, random: Generator) -> Planted:
    flags = pd.get_dummies(words(random, "is_", random.integers(3, 8), len(table)), dtype=random.choice([int, bool]))
    table[flags.columns] = flags
    return Planted("one_flag", tuple(flags.columns))


def place(table: pd.DataFrame, random: Generator) -> Planted:
    towns = random.uniform([25, -120], [50, 20], (random.integers(4, 9), 2))
    home = towns[per_card(table, lambda cards: random.integers(0, len(towns), cards))]
    table[["lat", "lon"]] = (home + random.normal(0, random.uniform(0.02, 0.2), home.shape)).round(5)
    return Planted("place", ("lon", "lat"))


def null_by_status(table: pd.DataFrame, random: Generator) -> Planted:
    is_declined = random.random(len(table)) < random.uniform(0.02, 0.2)
    table["status"] = np.where(is_declined, "declined", "approved")
    table["reason"] = np.where(is_declined, words(random, "r", 3, len(table)), None)
    return Planted("nulls", ("reason", "status"))


def null_together(table: pd.DataFrame, random: Generator) -> Planted:
    is_null = random.random(len(table)) < random.uniform(0.05, 0.95)
    table["distance"] = np.where(is_null, np.nan, random.exponential(30, len(table)).round(1))
    table["browser"] = np.where(is_null, None, words(random, "b", 4, len(table)))
    return Planted("nulls", ("browser", "distance"))


def order_of_numbers(table: pd.DataFrame, random: Generator) -> Planted:
    refund = (table["amount"] * random.beta(2, 1, len(table))).round(2)
    table["refund"] = refund.where(random.random(len(table)) < random.uniform(0.1, 1.5))
    return Planted("order", ("refund", "amount"))


def order_of_times(table: pd.DataFrame, random: Generator) -> Planted:
    table["shipped"] = table["time"] + days(random, random.uniform(1, 20), len(table))
    table["delivered"] = table["shipped"] + days(random, random.uniform(1, 20), len(table))
    return Planted("order", ("delivered", "shipped"))


def payee(table: pd.DataFrame, random: Generator) -> Planted:
    codes, cards = pd.factorize(table["card"])
    table["payee"] = cards[(codes + random.integers(1, len(cards), len(table))) % len(cards)]
    return Planted("different", ("payee", "card"))


def product(table: pd.DataFrame, random: Generator) -> Planted:
    table["quantity"] = random.geometric(0.4, len(table)) if random.random() < 0.5 else random.gamma(2, 1, len(table))
    table["total"] = (table["amount"] * table["quantity"]).round(2)
    return Planted("product", ("total", "amount", "quantity"))


def rate(table: pd.DataFrame, random: Generator) -> Planted:
    table["tax"] = (table["amount"] * round(random.uniform(0.03, 0.25), 3)).round(2)
    return Planted("product", ("tax", "amount"))


def total(table: pd.DataFrame, random: Generator) -> Planted:
    terms = ["tip", "postage"][: random.integers(1, 3)]
    for term in terms:
        table[term] = (random.exponential(4, len(table)) * (random.random(len(table)) < 0.6)).round(2)
    table["paid"] = (table["amount"] + table[terms] @ random.choice([1, 1, -1], len(terms))).round(2)
    return Planted("sum", ("paid", "amount", *terms))


def copy(table: pd.DataFrame, random: Generator) -> Planted:
    table["captured"] = table["amount"].where(random.random(len(table)) < random.uniform(0.1, 1))
    return Planted("equal", ("captured", "amount"))


def time_part(table: pd.DataFrame, random: Generator) -> Planted:
    time = table["time"].dt
    table["part"] = [time.hour, time.day_of_week, time.day, time.month, time.normalize()][random.integers(5)]
    return Planted("time_part", ("part",))


def grid(table: pd.DataFrame, random: Generator) -> Planted:
    table["means"], step = words(random, "m", random.integers(2, 6), len(table)), random.choice([1, 5, 10, 20, 50])
    table["amount"] = table["amount"].where(table["means"] != "m0", step * np.ceil(table["amount"] / 8))
    return Planted("grid", ("means", "amount"))


def fee(table: pd.DataFrame, random: Generator) -> Planted:
    table["type"] = words(random, "t", random.integers(2, 6), len(table))
    table["amount"] = table["amount"].where(table["type"] != "t0", random.uniform(0.2, 3, len(table)).round(2))
    return Planted("range", ("type", "amount"))


def sign(table: pd.DataFrame, random: Generator) -> Planted:
    table["type"] = np.where(random.random(len(table)) < random.uniform(0.03, 0.5), "refund", "sale")
    table["amount"] *= np.where(table["type"] == "refund", -1, 1)
    return Planted("range", ("type", "amount"))


def business_days(table: pd.DataFrame, random: Generator) -> Planted:
    dates = table["time"].to_numpy().astype("datetime64[D]")
    table["booked"] = np.busday_offset(dates, random.integers(0, 3, len(table)), roll="forward")
    if random.random() < 0.5:
        table["rail"] = words(random, "r", 3, len(table))
        table["booked"] = table["booked"].where(table["rail"] == "r0", dates + 1)
        return Planted("business_days", ("rail", "booked"))
    return Planted("business_days", ("booked",))


def balance(table: pd.DataFrame, random: Generator) -> Planted:
    table["type"] = random.choice(["in", "out", "fee", "refused"], len(table), p=[0.4, 0.45, 0.1, 0.05])
    change = table["amount"] * table["type"].map({"in": 1, "out": -1, "fee": -1, "refused": 0})
    opening = per_card(table, lambda cards: random.integers(0, 2000, cards))
    table["balance"] = (opening + change.groupby(table["card"]).cumsum() - change * random.integers(2)).round(2)
    shape = random.integers(3)
    if shape == 1:
        table["amount"] = change
    elif shape == 2:
        table["credit"], table["debit"] = change.where(change > 0), -change.where(change < 0)
        table["amount"] = random.lognormal(3, 1, len(table)).round(2)
    if random.random() < 0.5:
        table["time"] = table["time"].dt.normalize()
    return Planted("balance", ("balance",))


def counter(table: pd.DataFrame, random: Generator) -> Planted:
    start = random.integers(2) if random.random() < 0.5 else per_card(table, lambda cards: random.poisson(80, cards))
    table["visit"] = table.groupby("card").cumcount() + start
    return Planted("counter", ("visit",))


def milestone(table: pd.DataFrame, random: Generator) -> Planted:
    position, size = table.groupby("card").cumcount(), table.groupby("card")["card"].transform("size")
    anywhere = (size * per_card(table, random.random)).astype(int)
    is_marked = position == [0, size - 1, anywhere][random.integers(3)]
    is_marked &= per_card(table, random.random) < random.uniform(0.5, 1.2)
    table["event"] = np.where(is_marked, "special", words(random, "e", 3, len(table)))
    return Planted("milestone", ("event",))


def unique_key(table: pd.DataFrame, random: Generator) -> Planted:
    lines, products = random.integers(3, 7), random.integers(8, 40)
    table["order_id"] = table.groupby(["card", table.groupby("card").cumcount() // lines]).ngroup() + 700_000
    shelves = random.random((table["order_id"].nunique(), products)).argsort(axis=1)
    chosen = shelves[table["order_id"] - 700_000, table.groupby("order_id").cumcount()]
    table["product"] = np.char.add("p", chosen.astype(str))
    return Planted("unique_key", ("product", "order_id"))


PLANTINGS: list[Callable[[pd.DataFrame, Generator], Planted]] = [
    combinations, one_flag, place, null_by_status, null_together, order_of_numbers, order_of_times, payee, product,
    rate, total, copy, time_part, grid, fee, sign, business_days, balance, counter, milestone, unique_key,
]  # fmt: skip


def shuffled(table: pd.DataFrame, column: str, random: Generator, share: float = 1) -> pd.DataFrame:
    """With the column's values moved about among this share of the rows."""
    order = np.arange(len(table))
    moved = np.flatnonzero(random.random(len(table)) < share)
    order[moved] = random.permutation(moved)
    return table.assign(**{column: table[column].to_numpy()[order]})
