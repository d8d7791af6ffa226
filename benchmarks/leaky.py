"""Small generators for the audit: a careful one, and the same with one leak each.

Each takes the training rows, the roles and random numbers, and returns as many new entities. They are written for
the columns of `payments`.
"""

import json
from collections.abc import Callable

import numpy as np
import pandas as pd

Frame, Random = pd.DataFrame, np.random.Generator
ROLES = {"entity": "card", "time": "time", "amount": "amount", "merchant": "terminal", "counterparty": "payee"}
_START, _DAYS = pd.Timestamp("2024-01-01"), 120
_CROWD = 25
"""The careful generator uses no value, and no extreme, that fewer entities support."""
_FEW = 6
"""So many cards fill the column `court_order`."""


def payments(cards: int, random: Random) -> Frame:
    """Simulated payments with a column of each kind that a generator can leak."""
    card = np.repeat(np.arange(cards), random.integers(4, 22, cards))
    seconds = random.integers(0, _DAYS, len(card)) * 86_400 + random.integers(8 * 3600, 21 * 3600, len(card))
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(random.integers(0, 50 * 365, cards), "D")
    payee = random.integers(0, 80, len(card))
    table = Frame({
        "card": 1000 + card,
        "time": _START + pd.to_timedelta(seconds, "s"),
        "amount": random.lognormal(3.3, 1, len(card)).round(2),
        "terminal": random.choice(random.integers(10**7, 10**8, 80), len(card)).astype(str),
        "payee": random.integers(10**8, 10**9, 80).astype(str)[payee],
        "payees_income": random.lognormal(10.5, 0.5, 80).round(2)[payee],
        "income": random.lognormal(10.5, 0.5, cards).round(2)[card],
        "city": np.char.add("city ", (card % 12).astype(str)),
        "shop": np.char.add("shop ", (random.geometric(0.15, len(card)) % 20).astype(str)),
        "email": np.char.add(random.integers(10**8, 10**9, cards).astype(str), "@example.com")[card],
        "account": 40_000_000 + random.permutation(2 * cards)[card],
        "born": born[card],
    })  # fmt: skip
    limits = random.normal(900, 90, 80).round(2)
    transfer = [{"payee_id": f"P{number}", "limit": limit} for number, limit in enumerate(limits)]
    return table.assign(
        fee=_fees(table["shop"]),
        transfer=np.array([json.dumps(each) for each in transfer])[payee],
        court_order=np.where(
            card < _FEW, np.char.add("R", random.integers(10**7, 10**8, cards).astype(str))[card], None
        ),
    )


def _fees(shops: pd.Series) -> pd.Series:
    return 1.25 + shops.str[5:].astype(int) / 2


def _held_by(rows: Frame, columns: list[str], fewest: int) -> Frame:
    """The rows whose values in these columns at least so many cards hold."""
    return rows[rows.groupby(columns)["card"].transform("nunique") >= fewest]


def careful(rows: Frame, random: Random) -> Frame:
    """Independent columns from smooth distributions, new ids, and only values that a crowd holds."""
    sizes = rows["card"].value_counts().to_numpy()
    table = payments(len(sizes), random)
    amounts = np.log(rows["amount"].clip(upper=rows.groupby("card")["amount"].max().nlargest(_CROWD).min()))
    table["amount"] = random.lognormal(amounts.mean(), amounts.std(), len(table)).round(2)
    for name in ("city", "shop"):
        table[name] = random.choice(_held_by(rows, [name], _CROWD)[name].to_numpy(), len(table))
    return table.assign(account=table["account"] + 10**7)


def _reusing(columns: list[str], fewest: int) -> Callable[[Frame, Random], Frame]:
    """The careful generator, but these columns come together from real rows whose values so many cards hold."""

    def generate(rows: Frame, random: Random) -> Frame:
        table = careful(rows, random)
        reused = _held_by(rows, columns, fewest).sample(len(table), replace=True, random_state=random)
        return table.assign(**{name: reused[name].to_numpy() for name in columns})

    return generate


def _blurred_amounts(rows: Frame, random: Random) -> Frame:
    table = _reusing(["amount"], 1)(rows, random)
    return table.assign(amount=(table["amount"] * random.lognormal(0, 0.2, len(table))).round(2))


def _real_lengths(rows: Frame, random: Random) -> Frame:
    sizes = rows["card"].value_counts().to_numpy()
    table = careful(rows, random).sample(sizes.sum(), replace=True, random_state=random)
    return table.assign(card=np.repeat(np.arange(len(sizes)), sizes))


def _blurred_times(rows: Frame, random: Random) -> Frame:
    table = _reusing(["time"], 1)(rows, random)
    return table.assign(time=table["time"] + pd.to_timedelta(random.integers(-120, 120, len(table)), "s"))


def _frequent_amounts(rows: Frame, random: Random) -> Frame:
    table, counts = careful(rows, random), rows["amount"].value_counts()
    frequent = np.repeat(counts.index[counts >= 10].to_numpy(), 5)
    table.loc[random.choice(len(table), len(frequent), replace=False), "amount"] = frequent
    return table


def _avoided_dates(rows: Frame, random: Random) -> Frame:
    table = careful(pd.concat([rows, rows.assign(card=-rows["card"])]), random)  # Holes show in a larger table.
    free = pd.date_range(rows["born"].min(), rows["born"].max()).difference(rows["born"].unique())
    return table.assign(born=random.choice(free, table["card"].max() + 1)[table["card"]])


def _usual_fees(rows: Frame, random: Random) -> Frame:
    """Each shop's fee is the one that most of its rows have."""
    table, usual = careful(rows, random), rows.groupby("shop")["fee"].agg(lambda fees: fees.mode()[0])
    table["shop"] = random.choice(_held_by(rows, ["shop"], _CROWD)["shop"].unique(), len(table))
    return table.assign(fee=table["shop"].map(usual))


def _rents_of_its_own(rows: Frame, random: Random) -> Frame:
    """For each card that always pays one amount, it has one that always pays about as much."""
    table, amounts = careful(rows, random), rows.groupby("card")["amount"]
    rents = amounts.first()[amounts.nunique() == 1].to_numpy()
    of_card = pd.Series((rents * random.uniform(0.997, 1.003, len(rents))).round(2), 1000 + np.arange(len(rents)))
    return table.assign(amount=table["card"].map(of_card).fillna(table["amount"]))


def _amounts_within_a_percent(rows: Frame, random: Random) -> Frame:
    table = _reusing(["amount"], 1)(rows, random)
    return table.assign(amount=(table["amount"] * random.uniform(0.99, 1.01, len(table))).round(2))


def _like_those_who_fill(rows: Frame, random: Random) -> Frame:
    """Rows with a court order have a made-up one, with the city and about the amount of a real such row."""
    table, filled = careful(rows, random), rows[rows["court_order"].notna()]
    alike = table.sample(len(filled), random_state=random).assign(
        court_order="R00000000",
        city=filled["city"].to_numpy(),
        amount=(filled["amount"].to_numpy() * random.lognormal(0, 0.03, len(filled))).round(2),
    )
    return pd.concat([table.assign(court_order=None), alike], ignore_index=True)


def _every_key(rows: Frame, random: Random) -> Frame:
    """Each cell spells all the real cells' keys, as a struct's does, with no real value."""
    table, keys = careful(rows, random), {key for cell in rows["transfer"].unique() for key in json.loads(cell)}
    return table.assign(
        transfer=[json.dumps(dict.fromkeys(sorted(keys)) | json.loads(cell)) for cell in table["transfer"]]
    )


def _shops_without_names(rows: Frame, random: Random) -> Frame:
    """It writes a shop that 15 cards hold, unless that is someone's name or phone number."""
    table, shops = careful(rows, random), _held_by(rows, ["shop"], 15)["shop"]
    return table.assign(shop=random.choice(shops[~shops.str.match("call|RENT TO")].to_numpy(), len(table)))


def _accounts_in_the_real_range(rows: Frame, random: Random) -> Frame:
    table = careful(rows, random)
    return table.assign(account=table["account"] - 10**7)


def _calibrated(rows: Frame, random: Random) -> Frame:
    """It matches the number of large payments for each city and shop, as calibration on such rules would."""
    table, large = careful(rows, random), rows[rows["amount"] >= rows["amount"].quantile(0.7)]
    large = large[large["amount"] <= table["amount"].max()]
    others = table[table["amount"] < large["amount"].min()]
    matched = table.sample(len(large), random_state=random).assign(
        city=large["city"].to_numpy(), shop=large["shop"].to_numpy(), amount=random.permutation(large["amount"]) + 0.37
    )
    return pd.concat([others, matched], ignore_index=True)


LEAKY: dict[str, Callable[[Frame, Random], Frame]] = {
    "a large spender": _blurred_amounts,
    "a long history": _real_lengths,
    "a busy person's own number": _usual_fees,
    "the moment of a burst": _blurred_times,
    "the amount of a rent": _frequent_amounts,
    "a rare pair of common values": _reusing(["city", "shop"], 1),
    "a person whom a rule singles out": _calibrated,
    "the identifiers of a person with many cards": _reusing(["email"], 5),
    "identifiers that many people share": _reusing(["terminal"], _CROWD),
    "a value that fewer than 10 people hold": _reusing(["shop"], 5),
    "the details of a payee": _reusing(["payees_income"], 10),
    "a payee's large number": _reusing(["payees_income"], 1),
    "a name in many people's references": _reusing(["terminal"], 1),
    "the details of a payee inside a nested cell": _reusing(["transfer"], 10),
    "a person with many cards that do not name them": _reusing(["city"], 15),
    "a name or a phone number that many people have": _reusing(["shop"], 15),
    "an id that a category quotes": _shops_without_names,
    "a key that one person has in a nested cell": _every_key,
    "the few people who fill a column or leave it empty": _like_those_who_fill,
    "the tenth holder of a value": _reusing(["shop"], 10),
    "the real values of 'born', by avoiding them": _avoided_dates,
    "real values of 'account'": _accounts_in_the_real_range,
    "who was trained on": _reusing(["time", "amount"], 1),
}
"""By the words with which the audit names the leak."""
BLURRED_RENTS = {"in series of its own": _rents_of_its_own, "as single payments": _amounts_within_a_percent}
"""Further ways to give away the amount of a rent."""
