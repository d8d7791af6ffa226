"""Simulated card traffic, shaped like the IEEE-CIS fraud data as arXiv 2604.13125 describes it.

The merchants, networks and fraud rings are fixed. A seed draws independent cards into that
world, so two seeds differ by sampling noise and nothing else.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .typologies import Scenes, bin_of

FULL_CARDS = 13_553
DAYS = 182
ROLES = {
    "entity": "card", "time": "time", "label": "is_fraud", "amount": "amount", "merchant": "merchant",
    "payment_method": "payment_method", "account_age": "account_age", "failed": "failed", "ip": "ip",
    "device": "device", "country": "country", "latitude": "latitude", "longitude": "longitude",
}  # fmt: skip
ALL_ROLES = ROLES | {"counterparty": "counterparty", "bin": "bin"}
"""With transfers and BIN attacks."""

_START = np.datetime64("2025-01-06T00:00:00", "s")
_MERCHANTS, _NETWORKS, _RINGS = 2000, 20_000, 12
_METHODS = np.array(["debit", "credit", "wallet", "prepaid", "transfer"], object)
_CITIES = pd.DataFrame(
    [
        ("US", 40.71, -74.01, 0.3), ("US", 34.05, -118.24, 0.2), ("US", 41.88, -87.63, 0.15),
        ("CA", 43.65, -79.38, 0.1), ("GB", 51.51, -0.13, 0.1), ("DE", 52.52, 13.4, 0.07),
        ("BR", -23.55, -46.63, 0.05), ("SG", 1.35, 103.82, 0.03),
    ],
    columns=["country", "latitude", "longitude", "share"],
)  # fmt: skip
_BY_HOUR = np.array([3, 2, 1, 1, 1, 1, 2, 4, 6, 8, 9, 10, 11, 11, 10, 10, 10, 11, 12, 12, 11, 9, 7, 5], float)
_BY_WEEKDAY = np.array([1, 1, 1, 1.05, 1.25, 1.3, 0.8])


def simulate(
    cards: int = FULL_CARDS, seed: int = 0, *, largest: int = 15_000, transfers: bool = False, bin_attacks: bool = False
) -> pd.DataFrame:
    """Simulated payments in time order. No card has more than `largest` ordinary payments.

    `transfers` adds rows with a `counterparty` and no merchant, and `bin_attacks` adds rows and the column `bin`.
    Neither changes the other rows.
    """
    random = np.random.default_rng(seed)
    # One draw from each of `cards` equal slices of the size distribution keeps the heavy tail's total steady.
    slices = (random.permutation(cards) + random.random(cards)) / cards
    sizes = np.clip(np.rint(2.85 * np.exp(2.34 * ndtri(slices))), 1, largest).astype(np.int64)
    opened = np.where(random.random(cards) < 0.2, random.uniform(0, DAYS - 5, cards), -random.exponential(600, cards))
    holders = pd.DataFrame({
        "size": sizes,
        "opened": opened,
        "spend": random.normal(3.9, 0.6, cards),
        "city": random.choice(len(_CITIES), cards, p=_CITIES["share"]),
        "method": random.choice(len(_METHODS), cards, p=[0.5, 0.3, 0.12, 0.05, 0.03]),
        "network": random.integers(_NETWORKS, size=cards),
        "device": random.integers(10**11, size=cards),
    })  # fmt: skip
    parts = [_ordinary(holders, random), _fraud(holders, random)]
    banks, shops = (Scenes(np.maximum(opened, 0) * 86400, sizes, DAYS * 86400, own) for own in random.spawn(2))
    if transfers:
        parts.append(_as_usual(banks.transfers().assign(method=list(_METHODS).index("transfer")), holders))
    if bin_attacks:
        parts.append(_as_usual(shops.bin_attacks(_MERCHANTS), holders))
    rows = pd.concat(parts, ignore_index=True)
    rows = rows[rows["second"] < DAYS * 86400].sort_values("second", kind="stable", ignore_index=True)
    city = _CITIES.iloc[rows["city"]].reset_index(drop=True)
    table = pd.DataFrame({
        "card": rows["card"] + 1,
        "time": _START + rows["second"].to_numpy().astype("timedelta64[s]"),
        "amount": np.maximum(rows["amount"].round(2), 0.01),
        "merchant": rows["merchant"] + 1,
        "payment_method": _METHODS[rows["method"]],
        "account_age": np.maximum(rows["second"] / 86400 - opened[rows["card"]], 0).astype(np.int64),
        "failed": rows["failed"].astype(np.int64),
        "ip": np.array([f"10.{n // 250}.{n % 250}.7" for n in range(_NETWORKS)], object)[rows["network"]],
        "device": _device_names(rows["device"]),
        "country": city["country"],
        "latitude": city["latitude"],
        "longitude": city["longitude"],
        "is_fraud": rows["fraud"],
    })  # fmt: skip
    if transfers:
        table = table.assign(counterparty=rows["counterparty"] + 1).astype(
            {"merchant": "Int64", "counterparty": "Int64"}
        )
    return table.assign(bin=bin_of(rows["card"])) if bin_attacks else table


def _as_usual(rows: pd.DataFrame, holders: pd.DataFrame) -> pd.DataFrame:
    """The rows, with the card's usual value wherever they give none."""
    usual = holders.iloc[rows["card"]][["method", "network", "device", "city"]].assign(failed=False)
    missing = {name: usual[name].to_numpy() for name in usual if name not in rows}
    return rows.assign(**missing).astype({"second": np.int64})


def _device_names(devices: pd.Series) -> np.ndarray:
    codes, numbers = pd.factorize(devices)
    return np.array([f"d{number:x}" for number in numbers], object)[codes]


def _sessions(starts: np.ndarray, first: np.ndarray, pause: float, random: np.random.Generator) -> np.ndarray:
    """Seconds at which rows happen: a `first` row at its start, and the rest after short pauses."""
    elapsed = np.cumsum(np.rint(random.lognormal(np.log(pause), 1.0, len(first))))
    leader = np.maximum.accumulate(np.where(first, np.arange(len(first)), 0))
    return (starts[leader] + elapsed - elapsed[leader]).astype(np.int64)


def _starts(opened: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Seconds after each account's opening, following the daily and weekly rhythm."""
    weights = np.concatenate([[0], np.cumsum(np.outer(np.resize(_BY_WEEKDAY, DAYS), _BY_HOUR))])
    hours = np.arange(len(weights))
    return np.interp(random.uniform(np.interp(opened * 24, hours, weights), weights[-1]), weights, hours) * 3600


def _popular(count: int, random: np.random.Generator) -> np.ndarray:
    return (_MERCHANTS * random.random(count) ** 3).astype(np.int64)


def _ordinary(holders: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    card = np.repeat(np.arange(len(holders)), holders["size"])
    own, count = holders.iloc[card].reset_index(drop=True), len(card)
    first = (np.diff(card, prepend=-1) > 0) | (random.random(count) > 0.1)
    favourites = _popular(len(holders) * 4, random).reshape(-1, 4)[
        card, random.choice(4, count, p=[0.5, 0.25, 0.15, 0.1])
    ]

    def mostly(usual: object, other: object, chance: float) -> np.ndarray:
        return np.asarray(np.where(random.random(count) < chance, np.asarray(other), np.asarray(usual)))

    merchant = mostly(favourites, _popular(count, random), 0.25)
    return pd.DataFrame({
        "card": card,
        "second": _sessions(_starts(own["opened"].to_numpy(), random), first, 130, random),
        "amount": np.exp(own["spend"] + 0.3 * np.sin(merchant) + random.normal(0, 0.55, count)),
        "merchant": merchant,
        "method": mostly(own["method"], random.integers(len(_METHODS), size=count), 0.08),
        "failed": random.random(count) < 0.02,
        "network": mostly(own["network"], random.integers(_NETWORKS, size=count), 0.1),
        "device": own["device"] + (random.random(count) < 0.15),
        "city": mostly(own["city"], random.integers(len(_CITIES), size=count), 0.004),
        "fraud": 0,
    })  # fmt: skip


def _fraud(holders: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Bursts on stolen cards: small tests and then large purchases, from a ring's devices."""
    stolen = np.flatnonzero(random.random(len(holders)) < 0.13)
    card = np.repeat(stolen, random.geometric(1 / 11.8, len(stolen)))
    own, count = holders.iloc[card].reset_index(drop=True), len(card)
    first = (np.diff(card, prepend=-1) > 0) | (random.random(count) > 0.7)
    ring = own["device"] % _RINGS
    kind = random.choice(3, count, p=[0.2, 0.55, 0.25])
    return pd.DataFrame({
        "card": card,
        "second": _sessions(random.uniform(np.maximum(own["opened"], 0), DAYS) * 86400, first, 500, random),
        "amount": np.exp(np.array([0.6, 4.3, 5.9])[kind] + random.normal(0, 0.55, count)),
        "merchant": _popular(count, random),
        "method": np.where(random.random(count) < 0.3, random.integers(len(_METHODS), size=count), own["method"]),
        "failed": random.random(count) < 0.25,
        "network": np.where(random.random(count) < 0.6, random.integers(_NETWORKS, size=count), ring),
        "device": 10**11 + 2 * ring + random.integers(2, size=count),
        "city": np.where(random.random(count) < 0.25, ring % len(_CITIES), own["city"]),
        "fraud": 1,
    })  # fmt: skip
