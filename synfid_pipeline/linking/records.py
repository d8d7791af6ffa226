"""The arrays that the kernels share."""

from typing import Annotated, Any, NamedTuple

import numba
import numpy as np


def _record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


def _array(dtype: Any, dimensions: int = 1) -> Any:
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


def _tuple(kind: Any, *members: Any) -> Any:
    return numba.types.NamedTuple(members, kind)


FACTS = _record(time="f8", spend="f4", x="f4", y="f4", z="f4", rare="u1", tier="u1")
"""Of a row: seconds since the first, its amount in usual amounts, its place on the unit sphere,
whether its class is any but the commonest, and how many of `TIERS` its amount passes."""
TIERS = 0.6, 0.8, 0.9, 0.97
"""Quantiles of the table's own amounts, so that pacing by them cannot hide a wrong scale."""

KEY = _record(value="i4", sort="u1", ahead="u1", soon="u1")
"""Of a row's value in a key: its code among all keys' values, and as bins which value it is or how
rare, how many later rows have it, and how soon the next one comes."""

SUMMARY = _record(
    rows="f4", rare="f4", hourly="f4", daily="f4", shortest="f4", longest="f4", span="f4", spend="f4", burst="f4",
    start="f4",
)  # fmt: skip
"""Of an entity: its rows, those of a rare class, its gaps of under an hour and of an hour to a day, its extreme
gaps and lifetime, its highest recent spend and count, and the share of the table that came before it."""

RANGE = _record(count="f4", mean="f4", low="f4", high="f4", last="f4")
"""Of an entity's scores in a measure."""

LATEST = _record(
    time="f8", row="i4", profile="i4", listed="i4", ticket="i4", left="i4", hour="f4", day="f4", spend="f4", x="f4",
    y="f4", z="f4", gap="u1", rare="u1", low="u1", high="u1", classes="u1", tier="u1",
)  # fmt: skip
"""Of an entity at its latest row. `hour`, `day` and `spend` are totals that fade. `left` is the rows that its profile
still asks for, `ticket` the first of its tickets in the urn, and `listed` the last row that it was a candidate for."""

USE = _record(distinct="f4", recent="f4", value="i4", ahead="u1")
"""Of an entity in a key: its different values, a fading count of them, and its latest row's value."""

VALUE = _record(
    start="i8", slots="i4", holders="i4", holder="i4", main="i4", most="i4", rows="i4", time="f4", private="u1"
)
"""Of a key's value: where its hash table of holders lies, how many it has, who had it last and when, and who
had it most and how often. A private one can be claimed."""

HOLDING = _record(holder="i4", count="i4", time="f4")
"""A slot in a value's hash table. The holder is the entity plus one, so that zero marks a free slot."""

TICKET = _record(entity="i4", ticket="i4", place="i4")
"""The urn's `entity` and `ticket` by place, and each ticket's `place`."""

STOCK = _record(start="i4", size="i4", unused="i4", used="i4", due="i4")
"""Of a size class of profiles: its stretch of the pool, of which the first `unused` are on offer, how many
entities have taken one, and how many would have in the real table."""

OFFER = _record(profile="i4", place="i4", stock="i4", stock_due="i4")
"""The pool's `profile` by place; each profile's `place` and `stock`; and in the order in which the profiles began in
the real table, their stocks."""

TALLY = _record(
    entities="i8", tickets="i8", issued="i8", random="u8", options="i8", cells="i8", choices="i8", unusual="u1"
)

CANDIDATE = _record(entity="i8", chance="f8", weight="f8", claim="f8")
"""An entity that a row might join, the chance that it was found, its promise at a glance, and its claim."""

PACE = _record(gain="f8", slack="f8", pull="f8")
"""Of a count that is paced: how firmly, and what that now adds to an option's score."""

OPTION = _record(offset="f4", entity="i4", context="i4", first="i4", tables="i4")
"""One possible answer to a choice: the log of its prior weight, and where its cells lie."""

CHOICE = _record(first="i4", options="i4", truth="i4", entity="i4")
"""A choice that a real row made: where its options lie, the one that was true, and the row's entity."""


class Rows(NamedTuple):
    facts: np.ndarray
    keys: np.ndarray
    """(row, key)"""
    scores: np.ndarray
    """(row, measure): normal scores among the real values; NaN is null."""
    end: float
    """The time at which the table ends, but for stragglers."""


class Census(NamedTuple):
    """A table's values in all keys, by their codes."""

    keys: np.ndarray
    counts: np.ndarray
    hashes: np.ndarray
    """The same for a value of a key in every table."""
    nulls: np.ndarray


class Profiles(NamedTuple):
    """What whole entities are like."""

    summary: np.ndarray
    distinct: np.ndarray
    """(entity, key)"""
    ranges: np.ndarray
    """(entity, measure)"""

    @classmethod
    def of(cls, ended: "Histories") -> "Profiles":
        return cls(ended.summary, ended.uses["distinct"].copy(), ended.ranges)

    def take(self, chosen: np.ndarray) -> "Profiles":
        return Profiles(*(own[chosen] for own in self))


class Histories(NamedTuple):
    """The entities as far as a sweep has come."""

    entity: np.ndarray
    """Of each row."""
    latest: np.ndarray
    summary: np.ndarray
    uses: np.ndarray
    marks: np.ndarray
    """(entity, key): a bit for each value that the entity has had, which 64 values apart share."""
    ranges: np.ndarray
    values: np.ndarray
    holdings: np.ndarray
    spare: np.ndarray
    """Room to hold one value's holdings while its table grows."""
    passed: np.ndarray
    """The counts that are paced."""
    tally: np.ndarray


class Supply(NamedTuple):
    """What random candidates are drawn from."""

    urn: np.ndarray
    """A ticket for each row that a begun entity still lacks."""
    stocks: np.ndarray
    pool: np.ndarray


class Options(NamedTuple):
    options: np.ndarray
    cells: np.ndarray
    choices: np.ndarray
    candidates: np.ndarray
    """Room for one row's."""


class Guide(NamedTuple):
    """What a sweep decides by."""

    weights: np.ndarray
    """(model, context, cell)"""
    glances: np.ndarray
    model: np.ndarray
    """Of each row."""
    owner: np.ndarray
    """Of each row: its real entity, or -1."""
    source: np.ndarray
    """Of each profile: its real entity. A row that is linked shuns its owner's."""
    kept: np.ndarray
    """Empty when linking. When following, entity e has profile e, and a row is noted with the chance
    `kept[2 * e + rare]`; the chances of a first row come last."""
    pace: np.ndarray
    curves: np.ndarray
    claims: np.ndarray
    """Their strength, per key; empty when following."""
    draws: int
    """From the urn, for each row."""
    shortlist: int
    profiles: int
    """On offer to each new entity."""


RowArrays = Annotated[Rows, _tuple(Rows, _array(FACTS), _array(KEY, 2), _array("f4", 2), numba.float64)]
ProfileArrays = Annotated[Profiles, _tuple(Profiles, _array(SUMMARY), _array("f4", 2), _array(RANGE, 2))]
HistoryArrays = Annotated[
    Histories,
    _tuple(
        Histories, _array("i4"), _array(LATEST), _array(SUMMARY), _array(USE, 2), _array("i8", 2), _array(RANGE, 2),
        _array(VALUE), _array(HOLDING), _array(HOLDING), _array("i8"), _array(TALLY),
    ),
]  # fmt: skip
SupplyArrays = Annotated[Supply, _tuple(Supply, _array(TICKET), _array(STOCK), _array(OFFER))]
OptionArrays = Annotated[Options, _tuple(Options, _array(OPTION), _array("u2"), _array(CHOICE), _array(CANDIDATE))]
GuideArrays = Annotated[
    Guide,
    _tuple(
        Guide, _array("f4", 3), _array("f4", 3), _array("i4"), _array("i4"), _array("i4"), _array("f8"), _array(PACE),
        _array("f8", 2), _array("f8"), numba.int64, numba.int64, numba.int64,
    ),
]  # fmt: skip
KeyArray = Annotated[np.ndarray, _array(KEY, 2)]
Weights = Annotated[np.ndarray, _array("f4", 3)]
