"""Proposes a column for each role, from the names and then the contents."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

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
from .units import packed_formats
from .values import is_text, plain, to_categories, words_of

_FILLERS = {
    "id", "no", "nr", "num", "number", "code", "key", "name", "hash", "token", "ref", "is", "has", "flag", "address",
    "addr", "at", "utc", "usd", "eur", "gbp", "days", "transaction", "trans", "txn", "tx", "event", "invoice", "order",
}  # fmt: skip
"""Words that do not change what a column's name means: `card_id` is the card."""
_ROWS_SAMPLED = 200_000
_LEVELS_SAMPLED = 100
"""A column's first distinct values stand for all when they are held against a pattern."""
_NEARLY_AS_FULL = 0.8
_OTHER_DATES = {"birth", "dob", "expiry", "expires", "expiration", "open", "opened", "signup", "since"}
"""In the names of dates that are not the transaction's."""


_DATE = r"^\w{1,9}[-/. ]\w{1,9}[-/., ]+(\d\d|\d{4})([ T,].*)?$"
_YES_OR_NO = "(?i)^(0|1|true|false|t|f|yes|no|y|n)$"
_IP_ADDRESS = r"(?i)^(\d{1,3}(\.\d{1,3}){3}|[\da-f:]*::[\da-f:.]*|[\da-f]{1,4}(:[\da-f]{1,4}){7})$"
_EPOCH = r"^(9\d{8}|1\d{9}|20\d{8})(\d{3})?(\.\d+)?$"


class Contents(NamedTuple):
    """What a column's first rows hold, as far as that bears on its role."""

    kind: str
    """As `infer_kind` gives it: number, category or time."""
    distinct: int
    """How many different values there are."""
    filled: int
    """How many rows are not null."""
    fractional: bool
    """Numbers, some of which have a decimal mark."""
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
    """Describe a column as the source gave it. `decimal` is the table's decimal mark, if one is set."""
    values = plain(values.drop_null())
    kind = infer_kind(values, decimal)
    column = to_categories(values).compact()
    levels = column.text
    first_levels = levels[:_LEVELS_SAMPLED]

    def all_like(pattern: str) -> bool:
        return bool(len(first_levels) and matches(first_levels, pattern).all())

    are_dates = kind == "time" or (is_text(values.type) and all_like(_DATE))
    is_flag = len(levels) == 2 and all_like(_YES_OR_NO)
    return Contents(
        kind=kind,
        distinct=len(levels),
        filled=len(values),
        fractional=kind == "number" and (pa.types.is_duration(values.type) or bool(matches(levels, r"[.,]").any())),
        dates=are_dates,
        clock=all_like(CLOCK),
        packed_clock=kind != "time" and all_like(r"^\d{1,6}$") and _spell_clocks(levels),
        has_hours=are_dates and _have_hours(levels),
        addresses=all_like(_IP_ADDRESS),
        # Ids of ten digits look the same, but repeat more than times do.
        epoch=all_like(_EPOCH) and 4 * len(levels) > len(values),
        rarer=float(column.counts().min() / len(values)) if is_flag else None,
    )


def _have_hours(dates: pa.Array) -> bool:
    """Whether dates, as text, have a time of day that is not always midnight."""
    return bool(matches(dates, r"[ T]\d\d?:\d\d").any() and not matches(dates, "[ T]0?0:00(:00|$)").all())


def _spell_clocks(levels: pa.Array) -> bool:
    """Whether these digits, as text, all read as times of day, as 143207 does."""
    with suppress(InputError):
        return bool(packed_clock_format(pa.chunked_array([levels]), ""))
    return False


def _may_be_ids(column: Contents) -> bool:
    """Whether some values repeat, and they are neither fractions nor dates."""
    return 1 < column.distinct < column.filled and not column.fractional and not column.dates


def _is_number(column: Contents) -> bool:
    return column.kind == "number"


def _is_no_date(column: Contents) -> bool:
    return not column.dates


class _Signs(NamedTuple):
    """How a role's column is known. Names are in lower case, without fillers, and parted by spaces."""

    fits: Callable[[Contents], bool]
    """What its contents must be like."""
    usual_names: str
    other_names: str
    """They count only if no column has a usual name."""


# The limits on distinct values and shares below are rules of thumb, not fitted. A user sees each proposal, and can
# overrule it. Roles are served in this order, and a column that one has taken is not offered to the next.
_SIGNS = {
    "entity": _Signs(
        _may_be_ids,
        "entity card customer cust account acct user client cardholder holder cc pan",
        "member payer sender orig origin source from buyer wallet",
    ),
    "time": _Signs(
        lambda column: not column.clock,
        "time timestamp datetime ts dt date datetranstime unixtime created",
        "when step day epoch posted booked",
    ),
    "label": _Signs(
        lambda column: 1 < column.distinct <= 10,
        "label fraud fraudulent class target",
        "chargeback cbk laundering sar suspicious scam cancelled canceled",
    ),
    "amount": _Signs(_is_no_date, "amount amt", "value total price unitprice sum spend"),
    "merchant": _Signs(_is_no_date, "merchant", "shop store vendor seller terminal product stock sku item"),
    "payment_method": _Signs(_is_no_date, "paymentmethod paymenttype paymethod", "method cardtype"),
    "account_age": _Signs(_is_number, "accountage acctage", "tenure"),
    "failed": _Signs(lambda column: _is_number(column) and column.distinct <= 2, "failed declined", "failure rejected"),
    "ip": _Signs(_is_no_date, "ip", "clientip sourceip"),
    "device": _Signs(_is_no_date, "device", "fingerprint deviceinfo devicefingerprint"),
    "country": _Signs(_is_no_date, "country", "billingcountry"),
    "latitude": _Signs(_is_number, "latitude lat", ""),
    "longitude": _Signs(_is_number, "longitude lon lng long", ""),
    "counterparty": _Signs(_is_no_date, "counterparty payee beneficiary recipient receiver", "dest destination to"),
}
ROLES = (*_SIGNS, "person")
"""The person is not proposed here, since it is known by how it groups the entities."""
REQUIRED_ROLES = ("entity", "time")
_BY_HINT: dict[str, Callable[[Contents], bool]] = {
    "label": lambda column: column.rarer is not None,
    "amount": lambda column: _is_number(column) and column.fractional,
    "device": lambda column: _may_be_ids(column) and column.distinct > 50,
    "ip": lambda column: column.addresses,
    "country": lambda column: column.kind == "category" and column.distinct <= 300,
    "failed": _SIGNS["failed"].fits,
}
"""With contents like these, a name need only contain a word of the role, as `has_cbk_30d` and `buyer_country` do."""
_BY_CONTENTS: dict[str, Callable[[Contents], bool]] = {
    "time": lambda column: column.epoch,
    "ip": lambda column: column.addresses,
    "label": lambda column: column.rarer is not None and column.rarer < 0.2,
}
"""Contents that suggest a role under any name."""
_MOST_VALUES_OF_NO_ID = 20
"""A column with no more values than this is not offered as the entity, unless its name says so."""


def _stems(name: str) -> set[str]:
    """The forms of a column's name to look up among the known names: `Card_ID` gives `card` and `cardid`."""
    words = words_of(name)
    core = "".join(word for word in words if word not in _FILLERS)
    return {core, core.removesuffix("id"), "".join(words)} - {""}


def _is_among(name: str, known_names: str) -> bool:
    """Whether a column's name, in any of its forms, is one of these names, which are parted by spaces."""
    return bool(_stems(name) & set(known_names.split()))


def _named_for(role: str, columns: dict[str, Contents]) -> list[str]:
    """The columns that have one of a role's names, and contents that fit it."""
    signs = _SIGNS[role]
    fitting = [name for name, column in columns.items() if column.filled and signs.fits(column)]
    best = [name for name in fitting if _is_among(name, signs.usual_names)]
    if role == "time":
        with_hours = [name for name in best if columns[name].has_hours]
        dates = [name for name in fitting if columns[name].dates]
        best = with_hours or best or dates  # A day's column beside a whole time is derived from it.
    if role == "entity" and best:  # A column with gaps is the other side's account.
        fullest = max(columns[name].filled for name in best)
        best = [name for name in best if columns[name].filled >= _NEARLY_AS_FULL * fullest]
    return best or [name for name in fitting if _is_among(name, signs.other_names)]


def _hinting_at(role: str, columns: dict[str, Contents]) -> list[str]:
    """The columns with a word of the role in their names, and values that bear it out."""
    words = set(_SIGNS[role].usual_names.split())
    if role == "label":
        words.update(_SIGNS[role].other_names.split())
    return [name for name, column in columns.items() if words & set(words_of(name)) and _BY_HINT[role](column)]


def _time_field(name: str, column: Contents) -> Field | None:
    """Which part of a time a column may hold, if any."""
    if column.clock:
        return "clock"
    if column.dates:
        return "date"
    if not column.filled:
        return None
    if "time" in words_of(name) and column.packed_clock:
        return "clock"
    field = next((field for field, words in FIELD_NAMES.items() if _stems(name) & words), None)
    return None if field == "clock" and not column.packed_clock else field


def _times_in_parts(columns: dict[str, Contents]) -> list[str]:
    """The joint name of each way to make a time from several columns. Empty if one column holds the whole time."""
    by_field: dict[Field, list[str]] = {field: [] for field in FIELD_NAMES}
    for name, column in columns.items():
        field = _time_field(name, column)
        if field:
            by_field[field].append(name)

    usual_names = _SIGNS["time"].usual_names
    dates = [name for name in by_field["date"] if not _OTHER_DATES & set(words_of(name))]
    has_epoch = any(column.epoch and _is_among(name, usual_names) for name, column in columns.items())
    if has_epoch or any(columns[name].has_hours for name in dates):
        return []

    # A day, like a clock, is a list of one column or more.
    usual_dates = [name for name in dates if _is_among(name, usual_names)]
    days = [[name] for name in usual_dates or dates]
    if not days and by_field["year"] and by_field["month"] and by_field["day"]:
        days = [[by_field["year"][0], by_field["month"][0], by_field["day"][0]]]
    clocks = [[name] for name in by_field["clock"]]
    if not clocks:
        # Minutes count only beside hours, and seconds only beside minutes.
        units = takewhile(bool, [by_field["hour"], by_field["minute"], by_field["second"]])
        clocks = [[names[0] for names in units]]
    return [joint_name(day + clock) for day in days for clock in clocks if len(day + clock) > 1]


def _described(source: Source, names: list[str]) -> dict[str, Contents]:
    return {name: _contents(values, source.options.decimal) for name, values in _first_rows(source, names).items()}


def _first_rows(source: Source, names: list[str]) -> dict[str, pa.ChunkedArray]:
    """By name, the first rows of these columns. They are streamed, so that a table larger than memory will do."""
    if not names:
        return {}
    pieces: dict[str, list[pa.ChunkedArray]] = {name: [] for name in names}
    rows = 0
    for batch in source.batches([source.position(name) for name in names]):
        for name, values in zip(names, batch, strict=True):
            pieces[name].append(values[:_ROWS_SAMPLED])
        rows += len(batch[0])
        if rows >= _ROWS_SAMPLED:
            break
    return {name: concatenated(pieces[name]) for name in names}


def evident_date_format(source: Source, name: str) -> str | None:
    """For a column that is named as a date and holds digits such as 960728, the format, if only one reads them all."""
    if not source.find(name) or not {"date", "day", "datetime"} & set(words_of(name)):
        return None
    digits = to_categories(_first_rows(source, [name])[name]).compact().text
    if len(digits) == 0 or not matches(digits, r"^\d{5,14}$").all():
        return None
    formats = packed_formats(pa.chunked_array([digits.cast(pa.int64())]))
    return formats[0] if len(formats) == 1 else None


def candidates(
    source: Source, settled: Mapping[str, str | list[str]], unwanted: set[str], ignored: Iterable[str] = ()
) -> dict[str, list[str]]:
    """Propose columns for the roles that are still open.

    Args:
        source: The real table.
        settled: The column, or columns, of each role that the user has given.
        unwanted: Roles for which nothing is to be proposed.
        ignored: Columns that are not to be proposed.

    Returns:
        For each role that any column fits, the columns that fit it equally well. A time of several columns is given
        by its joint name.
    """
    given = [name for names in settled.values() for name in as_list(names)]
    taken = {header for name in (*given, *ignored) for header in named(name, source.names)}
    free = _described(source, [name for name in source.names if name not in taken])
    proposals: dict[str, list[str]] = {}

    joint_times = [] if "time" in settled else _times_in_parts(free)
    if joint_times:
        proposals["time"] = joint_times
        free = {name: column for name, column in free.items() if name not in parts_of(joint_times[0])}

    # First by the columns' names. A column that alone fits a role is no longer free for another.
    for role in _SIGNS:
        if role not in settled and role not in unwanted and role not in proposals:
            proposals[role] = _named_for(role, free)
            if len(proposals[role]) == 1:
                del free[proposals[role][0]]

    def propose_if_alone(role: str, names: list[str]) -> None:
        """Weak evidence fills an open role, but is no reason to ask the user to choose."""
        if proposals.get(role) == [] and len(names) == 1:
            proposals[role] = names
            del free[names[0]]

    for role in _BY_HINT:
        propose_if_alone(role, _hinting_at(role, free))
    for role, fits in _BY_CONTENTS.items():
        propose_if_alone(role, [name for name, column in free.items() if fits(column)])
    if proposals.get("entity") == []:  # The entity is required, so all columns that could be ids are offered.
        proposals["entity"] = [
            name for name, column in free.items() if _may_be_ids(column) and column.distinct > _MOST_VALUES_OF_NO_ID
        ]
    return {role: names for role, names in proposals.items() if names}
