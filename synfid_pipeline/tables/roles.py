"""Proposes a column for each role, from the names and then the contents."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..config.fields import as_list
from ..config.reading import joint_name, parts_of
from ..errors import InputError
from .cells import concatenated
from .columns import matches
from .reader import infer_kind
from .sources import Source
from .sources.base import named
from .time_parts import FIELD_NAMES, Field, packed_clock_format
from .times import CLOCK
from .values import is_text, plain, to_categories, words_of

_FILLERS = {
    "id", "no", "nr", "num", "number", "code", "key", "name", "hash", "token", "ref", "is", "has", "flag", "address",
    "addr", "at", "utc", "usd", "eur", "gbp", "days", "transaction", "trans", "txn", "tx", "event", "invoice", "order",
}  # fmt: skip
_SAMPLE = 200_000
_OTHER_DATES = {"birth", "dob", "expiry", "expires", "expiration", "open", "opened", "signup", "since"}
"""In the names of dates that are not the transaction's."""


class Contents(NamedTuple):
    kind: str
    distinct: int
    filled: int
    fractional: bool
    dates: bool
    clock: bool
    """Times of day, with no date."""
    packed_clock: bool
    """Numbers that spell times of day, as 143207 does."""
    has_hours: bool
    """Dates with a time of day other than midnight."""
    addresses: bool
    """IP addresses."""
    epoch: bool
    """Numbers that are times of this century, in seconds or milliseconds since 1970."""
    rarer: float | None
    """In a column of yes and no, the share of the rarer."""


def _contents(values: pa.ChunkedArray, decimal: str | None) -> Contents:
    values = plain(values.drop_null())
    kind, column = infer_kind(values, decimal), to_categories(values).compact()
    top = (levels := column.text)[:100]

    def all_like(pattern: str) -> bool:
        return bool(len(top) and matches(top, pattern).all())

    dates = kind == "time" or (
        is_text(values.type) and all_like(r"^\w{1,9}[-/. ]\w{1,9}[-/., ]+(\d\d|\d{4})([ T,].*)?$")
    )
    fractional = kind == "number" and (pa.types.is_duration(values.type) or bool(np.any(matches(levels, r"[.,]"))))
    is_flag = len(levels) == 2 and all_like("(?i)^(0|1|true|false|t|f|yes|no|y|n)$")
    return Contents(
        kind,
        len(levels),
        len(values),
        fractional,
        dates,
        clock=all_like(CLOCK),
        packed_clock=kind != "time" and all_like(r"^\d{1,6}$") and _spell_clocks(levels),
        has_hours=bool(
            dates and matches(levels, r"[ T]\d\d?:\d\d").any() and not matches(levels, "[ T]0?0:00(:00|$)").all()
        ),
        addresses=all_like(r"(?i)^(\d{1,3}(\.\d{1,3}){3}|[\da-f:]*::[\da-f:.]*|[\da-f]{1,4}(:[\da-f]{1,4}){7})$"),
        epoch=all_like(r"^(9\d{8}|1\d{9}|20\d{8})(\d{3})?(\.\d+)?$") and 4 * len(levels) > len(values),
        rarer=float(column.counts().min() / len(values)) if is_flag else None,
    )


def _spell_clocks(levels: pa.Array) -> bool:
    with suppress(InputError):
        return bool(packed_clock_format(pa.chunked_array([levels]), ""))
    return False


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
        "chargeback cbk laundering sar suspicious scam cancelled canceled",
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
_WITHIN_NAMES = ("label", "amount", "device", "ip", "country", "failed")
"""A name need only contain a word of these roles, as `has_cbk_30d` and `buyer_country` do."""
_BY_VALUES: dict[str, Callable[[Contents], bool]] = {
    "time": lambda own: own.epoch,
    "ip": lambda own: own.addresses,
    "label": lambda own: own.rarer is not None and own.rarer < 0.2,
}


def _stems(name: str) -> set[str]:
    words = words_of(name)
    core = "".join(word for word in words if word not in _FILLERS)
    return {core, core.removesuffix("id"), "".join(words)} - {""}


def _hinted(role: str, free: dict[str, Contents]) -> list[str]:
    """The columns with a word of the role in their names, and values that bear it out."""
    fits, usual, other = _ROLES[role]
    stricter: dict[str, Callable[[Contents], bool]] = {
        "label": lambda own: own.rarer is not None,
        "amount": lambda own: _number(own) and own.fractional,
        "device": lambda own: _repeats(own) and own.distinct > 50,
        "ip": lambda own: own.addresses,
        "country": lambda own: own.kind == "category" and own.distinct <= 300,
    }
    words = set(usual.split()) | set(other.split() if role == "label" else ())
    return [name for name, own in free.items() if words & set(words_of(name)) and stricter.get(role, fits)(own)]


def _times_in_parts(free: dict[str, Contents]) -> list[str]:
    """Each way to make the time of a day and a time of day. None if one column holds both."""
    by_field: dict[Field, list[str]] = {field: [] for field in FIELD_NAMES}
    for name, contents in free.items():
        field = next((field for field, words in FIELD_NAMES.items() if _stems(name) & words), None)
        if "time" in words_of(name) and contents.packed_clock:
            field = "clock"
        if contents.clock or contents.dates:
            by_field["clock" if contents.clock else "date"].append(name)
        elif field and contents.filled and (field != "clock" or contents.packed_clock):
            by_field[field].append(name)
    of_time = [name for name in by_field["date"] if not _OTHER_DATES & set(words_of(name))]
    if any(free[name].has_hours for name in of_time) or any(_is_whole_time(name, free[name]) for name in free):
        return []
    usual = [name for name in of_time if _stems(name) & set(_ROLES["time"][1].split())]
    days = [[name] for name in usual or of_time]
    if not days and all(by_field[field] for field in ("year", "month", "day")):
        days = [[by_field[field][0] for field in ("year", "month", "day")]]
    counted = list(takewhile(bool, (by_field[field] for field in ("hour", "minute", "second"))))
    clocks = [[name] for name in by_field["clock"]] or [[names[0] for names in counted]]
    return [joint_name(day + clock) for day in days for clock in clocks if len(day + clock) > 1]


def _is_whole_time(name: str, contents: Contents) -> bool:
    return contents.epoch and bool(_stems(name) & set(_ROLES["time"][1].split()))


def _top(source: Source, names: list[str]) -> dict[str, Contents]:
    """Of the first rows, so that a table larger than memory will do."""
    batches, rows = [], 0
    for batch in source.batches([source.names.index(source.require(name)) for name in names]) if names else ():
        batches.append([column[:_SAMPLE] for column in batch])
        if (rows := rows + len(batch[0])) >= _SAMPLE:
            break
    columns = (concatenated([batch[i] for batch in batches]) for i in range(len(names)))
    return {name: _contents(own, source.options.decimal) for name, own in zip(names, columns, strict=True)}


def candidates(
    source: Source, settled: Mapping[str, str | list[str]], unwanted: set[str], ignored: Iterable[str] = ()
) -> dict[str, list[str]]:
    """For each role that is neither settled nor unwanted, the columns that fit it equally well.

    A time of several columns is given by its joint name.
    """
    given = [name for own in settled.values() for name in as_list(own)]
    taken = {own for name in (*given, *ignored) for own in named(name, source.names)}
    free = _top(source, [name for name in source.names if name not in taken])
    found: dict[str, list[str]] = {}
    if "time" not in settled and (times := _times_in_parts(free)):
        found["time"] = times
        free = {name: contents for name, contents in free.items() if name not in parts_of(times[0])}
    for role, (fits, *tiers) in _ROLES.items():
        if role in settled or role in unwanted or role in found:
            continue
        fitting = [name for name, own in free.items() if own.filled and fits(own)]
        usual, other = ([name for name in fitting if _stems(name) & set(tier.split())] for tier in tiers)
        if role == "time":  # A day's column beside a whole time is derived from it.
            usual = [name for name in usual if free[name].has_hours] or usual
        found[role] = usual or [name for name in fitting if role == "time" and free[name].dates] or other
        if len(found[role]) == 1:
            del free[found[role][0]]
    for role in [role for role in _WITHIN_NAMES if found.get(role) == []]:
        if len(hinted := _hinted(role, free)) == 1:  # A mere hint is no reason to ask.
            found[role] = hinted
            del free[hinted[0]]
    for role, fits in _BY_VALUES.items():
        if found.get(role) == [] and len(alike := [name for name, own in free.items() if fits(own)]) == 1:
            found[role] = alike
            del free[alike[0]]
    if found.get("entity") == []:
        found["entity"] = [name for name, own in free.items() if _repeats(own) and own.distinct > 20]
    return {role: names for role, names in found.items() if names}
