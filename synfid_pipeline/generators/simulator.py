"""Simulated card traffic, shaped like the IEEE-CIS fraud data as arXiv 2604.13125 describes it.

The merchants, networks and fraud rings are fixed. A seed draws independent cards into that
world, so two seeds differ by sampling noise and nothing else.

Until the last step, cards, merchants, methods, networks and cities are numbers from 0, and a time is a `second` since
the start. Every seeded figure in the tests and benchmarks depends on the order of the random draws here.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import ndtri

from ..compiled import Flags, Floats, Longs
from .typologies import DAY, Typologies, bin_of

FULL_CARDS = 13_553
"""So many cards give about 590,000 rows, the size of that data."""
DAYS = 182
ROLES = {
    "entity": "card", "time": "time", "label": "is_fraud", "amount": "amount", "merchant": "merchant",
    "payment_method": "payment_method", "account_age": "account_age", "failed": "failed", "ip": "ip",
    "device": "device", "country": "country", "latitude": "latitude", "longitude": "longitude",
}  # fmt: skip
ALL_ROLES = ROLES | {"counterparty": "counterparty", "bin": "bin"}
"""With transfers and BIN attacks."""

_START = np.datetime64("2025-01-06T00:00:00", "s")  # A Monday.
_MERCHANTS, _NETWORKS, _RINGS = 2000, 20_000, 12
_DEVICES = 10**11
"""Card holders' devices are numbered under this, and the rings' from it."""
_METHODS = np.array(["debit", "credit", "wallet", "prepaid", "transfer"], object)
_CITIES = pd.DataFrame(
    [
        ("US", 40.71, -74.01, 0.3), ("US", 34.05, -118.24, 0.2), ("US", 41.88, -87.63, 0.15),
        ("CA", 43.65, -79.38, 0.1), ("GB", 51.51, -0.13, 0.1), ("DE", 52.52, 13.4, 0.07),
        ("BR", -23.55, -46.63, 0.05), ("SG", 1.35, 103.82, 0.03),
    ],
    columns=["country", "latitude", "longitude", "share"],
)  # fmt: skip
_TRAFFIC_BY_HOUR = np.array([3, 2, 1, 1, 1, 1, 2, 4, 6, 8, 9, 10, 11, 11, 10, 10, 10, 11, 12, 12, 11, 9, 7, 5], float)
_TRAFFIC_BY_WEEKDAY = np.array([1, 1, 1, 1.05, 1.25, 1.3, 0.8])


def simulate(
    cards: int = FULL_CARDS, seed: int = 0, *, largest: int = 15_000, transfers: bool = False, bin_attacks: bool = False
) -> pd.DataFrame:
    """Simulated payments in time order. No card has more than `largest` ordinary payments.

    `transfers` adds rows with a `counterparty` and no merchant, and `bin_attacks` adds rows and the column `bin`.
    Neither changes the other rows.
    """
    rng = np.random.default_rng(seed)
    holders = _holders(cards, largest, rng)
    parts = [_ordinary_payments(holders, rng), _fraud(holders, rng)]

    # Each option has a random stream of its own, so that it changes no other row.
    transfer_rng, attack_rng = rng.spawn(2)
    opened = np.maximum(holders["opened"].to_numpy(), 0) * DAY
    sizes, end = holders["size"].to_numpy(), DAYS * DAY
    if transfers:
        added = Typologies(opened, sizes, end, transfer_rng).transfers()
        parts.append(_with_usual_values(added.assign(method=list(_METHODS).index("transfer")), holders))
    if bin_attacks:
        added = Typologies(opened, sizes, end, attack_rng).bin_attacks(_MERCHANTS)
        parts.append(_with_usual_values(added, holders))

    rows = pd.concat(parts, ignore_index=True)
    rows = rows[rows["second"] < end].sort_values("second", kind="stable", ignore_index=True)
    table = _as_table(rows, holders)
    if transfers:
        table["counterparty"] = rows["counterparty"] + 1
        table = table.astype({"merchant": "Int64", "counterparty": "Int64"})
    if bin_attacks:
        table["bin"] = bin_of(rows["card"])
    return table


def _holders(cards: int, largest: int, rng: Generator) -> pd.DataFrame:
    """A row for each card: its number of ordinary payments, the day on which it was opened, and its habits."""
    # Sizes are log-normal. One draw from each of `cards` equal slices keeps the heavy tail's total steady.
    quantiles = (rng.permutation(cards) + rng.random(cards)) / cards
    median_size, log_spread = 2.85, 2.34
    sizes = np.clip(np.rint(median_size * np.exp(log_spread * ndtri(quantiles))), 1, largest).astype(np.int64)
    # A fifth of the cards open during the simulation. The others opened earlier, and so on a negative day.
    is_new = rng.random(cards) < 0.2
    opened = np.where(is_new, rng.uniform(0, DAYS - 5, cards), -rng.exponential(600, cards))
    return pd.DataFrame({
        "size": sizes,
        "opened": opened,
        "log_amount": rng.normal(3.9, 0.6, cards),
        "city": rng.choice(len(_CITIES), cards, p=_CITIES["share"]),
        "method": rng.choice(len(_METHODS), cards, p=[0.5, 0.3, 0.12, 0.05, 0.03]),
        "network": rng.integers(_NETWORKS, size=cards),
        "device": rng.integers(_DEVICES, size=cards),
    })  # fmt: skip


def _ordinary_payments(holders: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """The holders' own payments, card by card: mostly at four favourite merchants, and with the usual habits."""
    card = np.repeat(np.arange(len(holders)), holders["size"])
    holder, count = holders.iloc[card].reset_index(drop=True), len(card)

    def mostly(usual: ArrayLike, other: ArrayLike, chance_of_other: float) -> np.ndarray:
        return np.where(rng.random(count) < chance_of_other, other, usual)

    opens_session = _session_openers(card, chance_of_going_on=0.1, rng=rng)
    favourites = _popular_merchants(len(holders) * 4, rng).reshape(-1, 4)  # (card, rank among its favourites)
    favourite = favourites[card, rng.choice(4, count, p=[0.5, 0.25, 0.15, 0.1])]
    merchant = mostly(favourite, _popular_merchants(count, rng), 0.25)
    log_price_level = 0.3 * np.sin(merchant)  # Fixed for each merchant, whatever the seed.
    starts = _busy_seconds(holder["opened"].to_numpy(), rng)
    return pd.DataFrame({
        "card": card,
        "second": _in_sessions(starts, opens_session, median_pause=130, rng=rng),
        "amount": np.exp(holder["log_amount"] + log_price_level + rng.normal(0, 0.55, count)),
        "merchant": merchant,
        "method": mostly(holder["method"], rng.integers(len(_METHODS), size=count), 0.08),
        "failed": rng.random(count) < 0.02,
        "network": mostly(holder["network"], rng.integers(_NETWORKS, size=count), 0.1),
        "device": mostly(holder["device"], holder["device"] + 1, 0.15),
        "city": mostly(holder["city"], rng.integers(len(_CITIES), size=count), 0.004),
        "fraud": 0,
    })  # fmt: skip


def _fraud(holders: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Bursts on stolen cards, from a ring's two devices: small tests, and middling and large purchases."""
    stolen = np.flatnonzero(rng.random(len(holders)) < 0.13)
    mean_rows = 11.8
    card = np.repeat(stolen, rng.geometric(1 / mean_rows, len(stolen)))
    holder, count = holders.iloc[card].reset_index(drop=True), len(card)
    opens_session = _session_openers(card, chance_of_going_on=0.7, rng=rng)
    ring = holder["device"] % _RINGS  # Fixed for each card. Its number is also that of its network.
    log_amount = np.array([0.6, 4.3, 5.9])[rng.choice(3, count, p=[0.2, 0.55, 0.25])]  # About 2, 74 and 365.
    starts = rng.uniform(np.maximum(holder["opened"], 0), DAYS) * DAY
    return pd.DataFrame({
        "card": card,
        "second": _in_sessions(starts, opens_session, median_pause=500, rng=rng),
        "amount": np.exp(log_amount + rng.normal(0, 0.55, count)),
        "merchant": _popular_merchants(count, rng),
        "method": np.where(rng.random(count) < 0.3, rng.integers(len(_METHODS), size=count), holder["method"]),
        "failed": rng.random(count) < 0.25,
        "network": np.where(rng.random(count) < 0.6, rng.integers(_NETWORKS, size=count), ring),
        "device": _DEVICES + 2 * ring + rng.integers(2, size=count),
        "city": np.where(rng.random(count) < 0.25, ring % len(_CITIES), holder["city"]),
        "fraud": 1,
    })  # fmt: skip


def _session_openers(card: Longs, chance_of_going_on: float, rng: Generator) -> Flags:
    """Whether each row, in card order, opens a session. A card's first row always does."""
    is_first = np.diff(card, prepend=-1) > 0
    return is_first | (rng.random(len(card)) > chance_of_going_on)


def _in_sessions(starts: Floats, opens_session: Flags, median_pause: float, rng: Generator) -> Longs:
    """Each row's second: its own start if it opens a session, and otherwise a short pause after the row before."""
    count = len(opens_session)
    # The pauses add up over all rows, and each row takes those since its session's opener.
    elapsed = np.cumsum(np.rint(rng.lognormal(np.log(median_pause), 1.0, count)))
    opener = np.maximum.accumulate(np.where(opens_session, np.arange(count), 0))
    return np.asarray((starts[opener] + elapsed - elapsed[opener]).astype(np.int64))


def _busy_seconds(opened: Floats, rng: Generator) -> Floats:
    """A random second after each of the days in `opened`, following the daily and weekly rhythm."""
    traffic_by_hour = np.outer(np.resize(_TRAFFIC_BY_WEEKDAY, DAYS), _TRAFFIC_BY_HOUR)
    # Inverse transform sampling: draw a point in the cumulative traffic after the opening, and look its hour up.
    cumulative = np.concatenate([[0], np.cumsum(traffic_by_hour)])
    hours = np.arange(len(cumulative))
    drawn = rng.uniform(np.interp(opened * 24, hours, cumulative), cumulative[-1])
    return np.asarray(np.interp(drawn, cumulative, hours) * 3600)


def _popular_merchants(count: int, rng: Generator) -> Longs:
    """So many random merchants, of which the low numbers are by far the likeliest."""
    return (_MERCHANTS * rng.random(count) ** 3).astype(np.int64)


def _with_usual_values(rows: pd.DataFrame, holders: pd.DataFrame) -> pd.DataFrame:
    """The rows, with their card's usual value in each column that they lack."""
    usual = holders.iloc[rows["card"]][["method", "network", "device", "city"]].assign(failed=False)
    missing = {name: usual[name].to_numpy() for name in usual if name not in rows}
    return rows.assign(**missing).astype({"second": np.int64})


def _as_table(rows: pd.DataFrame, holders: pd.DataFrame) -> pd.DataFrame:
    """The rows as a bank would export them, in the columns of ROLES."""
    city = _CITIES.iloc[rows["city"]].reset_index(drop=True)
    opened = holders["opened"].to_numpy()[rows["card"]]
    addresses = np.array([f"10.{network // 250}.{network % 250}.7" for network in range(_NETWORKS)], object)
    device_codes, devices = pd.factorize(rows["device"])
    device_names = np.array([f"d{device:x}" for device in devices], object)
    return pd.DataFrame({
        "card": rows["card"] + 1,
        "time": _START + rows["second"].to_numpy().astype("timedelta64[s]"),
        "amount": np.maximum(rows["amount"].round(2), 0.01),
        "merchant": rows["merchant"] + 1,
        "payment_method": _METHODS[rows["method"]],
        "account_age": np.maximum(rows["second"] / DAY - opened, 0).astype(np.int64),
        "failed": rows["failed"].astype(np.int64),
        "ip": addresses[rows["network"]],
        "device": device_names[device_codes],
        "country": city["country"],
        "latitude": city["latitude"],
        "longitude": city["longitude"],
        "is_fraud": rows["fraud"],
    })  # fmt: skip
