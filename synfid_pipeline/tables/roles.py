"""Proposes a column for each role, from the names and then the contents."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .columns import matches
from .loading import infer_kind
from .sources import Source
from .values import is_text, plain, to_categories

_FILLERS = {
    "id", "no", "nr", "num", "number", "code", "key", "name", "hash", "token", "ref", "is", "has", "flag", "address",
    "addr", "at", "utc", "usd", "eur", "gbp", "days", "transaction", "trans", "txn", "tx", "event", "invoice", "order",
}  # fmt: skip
_SAMPLE = 200_000


class Contents(NamedTuple):
    kind: str
    distinct: int
    filled: int
    fractional: bool
    dates: bool
    clock: bool
    """Times of day, with no date."""


def _contents(source: Source, name: str) -> Contents:
    values = plain(source.column(name).drop_null()[:_SAMPLE])
    kind, levels = infer_kind(values, source.options.decimal), to_categories(values).compact().text
    top = levels[:100]

    def all_like(pattern: str) -> bool:
        return bool(len(top) and matches(top, pattern).all())

    dates = kind == "time" or (
        is_text(values.type) and all_like(r"^\w{1,9}[-/. ]\w{1,9}[-/., ]+(\d\d|\d{4})([ T,].*)?$")
    )
    fractional = kind == "number" and (pa.types.is_duration(values.type) or bool(np.any(matches(levels, r"[.,]"))))
    return Contents(kind, len(levels), len(values), fractional, dates, all_like(r"(?i)^\d\d?:\d\d[\d:.]* ?([ap]m)?$"))


def _repeats(own: Contents) -> bool:
    return 1 < own.distinct < own.filled and not own.fractional and not own.dates


def _number(own: Contents) -> bool:
    return own.kind == "number"


def _any(own: Contents) -> bool:
    return not own.dates


# role: what its contents must be like, then its usual names, then names that count only if none of those is there.
_ROLES: dict[str, tuple[Callable[[Contents], bool], str, str]] = {
    "entity": (
        _repeats,
        "entity card customer cust account acct user client cardholder cc pan",
        "member payer sender orig origin source from buyer wallet",
    ),
    "time": (
        lambda own: not own.clock,
        "time timestamp datetime ts dt date datetranstime unixtime created",
        "when step day epoch posted booked",
    ),
    "label": (
        lambda own: 1 < own.distinct <= 10,
        "label fraud fraudulent class target",
        "chargeback laundering cancelled canceled",
    ),
    "amount": (_any, "amount amt", "value total price unitprice sum spend"),
    "merchant": (_any, "merchant", "shop store vendor seller terminal product stock sku item"),
    "payment_method": (_any, "paymentmethod paymenttype paymethod", "method cardtype"),
    "account_age": (_number, "accountage acctage", "tenure"),
    "failed": (lambda own: _number(own) and own.distinct <= 2, "failed declined", "failure rejected"),
    "ip": (_any, "ip", "clientip sourceip"),
    "device": (_any, "device", "fingerprint deviceinfo devicefingerprint"),
    "country": (_any, "country", "billingcountry"),
    "latitude": (_number, "latitude lat", ""),
    "longitude": (_number, "longitude lon lng long", ""),
    "counterparty": (_any, "counterparty payee beneficiary recipient receiver", "dest destination to"),
}
ROLES = tuple(_ROLES)


def _stems(name: str) -> set[str]:
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    core = "".join(word for word in words if word not in _FILLERS)
    return {core, core.removesuffix("id"), "".join(words)} - {""}


def candidates(source: Source, settled: dict[str, str], unwanted: set[str]) -> dict[str, list[str]]:
    """For each role that is neither settled nor unwanted, the columns that fit it equally well."""
    taken = {source.require(name) for name in settled.values()}
    free = {name: _contents(source, name) for name in source.names if name not in taken}
    found: dict[str, list[str]] = {}
    for role, (fits, *tiers) in _ROLES.items():
        if role in settled or role in unwanted:
            continue
        fitting = [name for name, own in free.items() if own.filled and fits(own)]
        named = [[name for name in fitting if _stems(name) & set(tier.split())] for tier in tiers]
        found[role] = named[0] or named[1]
        if role == "time" and not named[0]:
            found[role] = [name for name in fitting if free[name].dates] or named[1]
        if len(found[role]) == 1:
            del free[found[role][0]]
    if found.get("entity") == []:
        found["entity"] = [name for name, own in free.items() if _repeats(own) and own.distinct > 20]
    return {role: names for role, names in found.items() if names}
