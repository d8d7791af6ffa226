"""The world that entities share: merchants, devices and payees, each drawn anew with its own traits.

An entity *adopts* a value when it first uses it. A value's *popularity* is its expected number of adoptions. It
gets tickets in proportion, spread over its lifetime, and a row that adopts a shared value takes one near its time.
"""

from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Ints, Longs, record
from ..codecs.numbers import NumberCodec
from ..stored import Array, Stored
from .arrays import TICKET, Shared
from .columns import OWN_CODE, ColumnsModel, Frame
from .tables import draw_evenly, draw_numbers

_POPULARITY_EDGES = np.array([1.5, 6, 25, 100])
_PRICE_EDGES = np.array([-0.4, 0.4])
GROUPS = (len(_POPULARITY_EDGES) + 1) * (len(_PRICE_EDGES) + 1)
PRICE_SHIFT = 24.0
"""Prices are modelled this far from zero, where the codec's grid is an even one."""
_TICKETS_PER_ADOPTION = 4
_LEEWAY = 0.1
"""Of the stretch over which a value's tickets are spread. One that is always there has a leeway of all traffic."""
_USUAL_PART_OF_A_PEAK = 0.2
_LEAST_POPULARITY = 1 / _TICKETS_PER_ADOPTION


class Anonymous(Stored):
    """The shared values that are neither named nor prominent."""

    values: int
    popularity: NumberCodec
    traits: ColumnsModel
    """A value's `TRAITS`, given its popularity."""


TRAITS = (
    "rare_share",  # Of its adoptions, those of the rare classes.
    "price",
    "length",  # Of its lifetime, in traffic. NaN is always.
    "place",  # Where that lies, from 0 to 1.
    "rare_length",  # The same for the rare classes.
    "rare_place",
    "rush_share",  # Of its adoptions, those that come in one rush or season.
    "rush_length",  # NaN is a rush, which is as short as can be.
    "rush_place",
)
PROMINENT = record(**dict.fromkeys(("popularity", *TRAITS), "f4"))


class World(Stored):
    """Values are numbered: first the leaders, which have codes of their own, then other public ones, then the rest."""

    leaders: int
    minor_adoptions: Array
    """The noisy popularity of each public value that is no leader. They share the code after the leaders'."""
    minor_prices: Array
    anonymous: Anonymous | None
    prominent: Array = np.zeros(0, PROMINENT)
    """Of `PROMINENT`: the values that dozens of people hold. Their traits are noisy, and are dealt anew among those of
    like popularity. They are too few, and too unlike, for trees."""

    @property
    def minor_code(self) -> int:
        return OWN_CODE + 1 + self.leaders

    @property
    def codes(self) -> int:
        return self.minor_code + 1 + GROUPS

    def code_of(self, popularity: Floats, price: Floats) -> Ints:
        """The codes of anonymous values."""
        group = np.searchsorted(_POPULARITY_EDGES, popularity) * (len(_PRICE_EDGES) + 1)
        return (self.minor_code + 1 + group + np.searchsorted(_PRICE_EDGES, price)).astype(np.int32)


class _Tickets(NamedTuple):
    """Each is (tickets,)."""

    value: Longs
    code: Longs
    is_rare: np.ndarray
    traffic: Floats
    leeway: Floats


def traits_frame(popularity: Floats) -> Frame:
    return Frame.plain([popularity])


def draw_world(world: World, scale: float, peaks: Floats, random: np.random.Generator) -> Shared:
    """A new world with `scale` times the anonymous values. Rushes fall on the clock's `peaks`, while those last."""
    minors = len(world.minor_adoptions)
    named = np.repeat(
        np.arange(world.leaders + minors), np.append([1] * world.leaders, world.minor_adoptions).astype(int)
    )
    code = np.minimum(OWN_CODE + 1 + named, world.minor_code)
    parts = [_Tickets(named, code, np.zeros(len(named), bool), random.random(len(named)), np.ones(len(named)))]
    prices = [np.zeros(world.leaders), world.minor_prices]
    if world.anonymous or len(world.prominent):
        price, tickets = _tickets(world, _unnamed_values(world, scale, random), peaks, random)
        parts.append(tickets._replace(value=tickets.value + world.leaders + minors))
        prices.append(price)

    tickets = _Tickets(*map(np.concatenate, zip(*parts, strict=True)))
    key = 2 * tickets.code + tickets.is_rare
    order = np.lexsort((tickets.traffic, key))
    records = np.zeros(len(order), TICKET)
    for field in TICKET.names or ():
        records[field] = getattr(tickets, field)[order]
    starts = np.searchsorted(key[order], np.arange(2 * world.codes + 1))
    return Shared(np.concatenate(prices, dtype=np.float32), records, starts)


def _unnamed_values(world: World, scale: float, random: np.random.Generator) -> np.ndarray:
    """The prominent and the anonymous values, all as `PROMINENT`."""
    prominent = np.repeat(world.prominent, _rounded_at_random(np.full(len(world.prominent), scale), random))
    if not world.anonymous:
        return prominent
    like = draw_evenly(world.anonymous.popularity, max(round(scale * world.anonymous.values), 1), random)
    like = np.nan_to_num(like, nan=1).clip(min=_LEAST_POPULARITY)
    # Each real value stands also for those like it that nobody happened to adopt.
    popularity = np.repeat(like, _rounded_at_random(-1 / np.expm1(-like), random))
    anonymous = np.full(len(popularity), np.nan, PROMINENT)
    anonymous["popularity"] = popularity
    for trait, values in draw_numbers(world.anonymous.traits, traits_frame(popularity), random).items():
        anonymous[trait] = values
    return np.concatenate([prominent, anonymous], dtype=PROMINENT)


def _tickets(world: World, traits: np.ndarray, peaks: Floats, random: np.random.Generator) -> tuple[Floats, _Tickets]:
    """The prices of the values that have these `PROMINENT` traits, and their tickets."""
    popularity, price = traits["popularity"], np.nan_to_num(traits["price"] - PRICE_SHIFT)
    value = np.repeat(np.arange(len(popularity)), _rounded_at_random(popularity * _TICKETS_PER_ADOPTION, random))
    code = world.code_of(popularity, price)[value]
    is_rare = random.random(len(value)) < traits["rare_share"][value]
    length = np.nan_to_num(np.where(is_rare, traits["rare_length"][value], traits["length"][value]), nan=1)
    place = np.nan_to_num(np.where(is_rare, traits["rare_place"][value], traits["place"][value]), nan=0.5)
    traffic = place * (1 - length) + length * random.random(len(value))
    leeway = np.where(length < 1, _LEEWAY * length, 1)

    in_rush = random.random(len(value)) < traits["rush_share"][value]
    length, place = traits["rush_length"][value], np.nan_to_num(traits["rush_place"][value], nan=0.5)
    in_season = in_rush & ~np.isnan(length)
    traffic[in_season] = (place * (1 - length) + length * random.random(len(value)))[in_season]
    leeway[in_rush] = _LEEWAY * np.nan_to_num(length[in_rush])

    # A rush fills one of the clock's peaks or, without one, lasts until the table's rows have used up its tickets.
    in_rush &= ~in_season
    rushing, rush, rush_tickets = np.unique(value[in_rush], return_inverse=True, return_counts=True)
    opens = random.random(len(rushing))
    stretches = np.column_stack([opens, opens + 0.5 * rush_tickets / max(len(value), 1)])
    largest = np.argsort(-rush_tickets, kind="stable")[: len(peaks)]
    stretches[largest] = random.permutation(peaks.reshape(-1, 2))[: len(largest)]
    traffic[in_rush] = random.uniform(*stretches[rush].T)

    # A rush is what makes its peak, so other values keep only their usual part of it.
    in_peak = np.searchsorted(np.sort(stretches[largest].ravel()), traffic) % 2 == 1
    is_kept = in_rush | ~in_peak | (random.random(len(value)) < _USUAL_PART_OF_A_PEAK)
    return price, _Tickets(*(field[is_kept] for field in (value, code, is_rare, traffic, leeway)))


def _rounded_at_random(values: Floats, random: np.random.Generator) -> Longs:
    return np.floor(values + random.random(len(values))).astype(np.int64)
