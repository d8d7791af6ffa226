"""The world that entities share: merchants, devices and payees, each drawn anew with its own traits.

An entity *adopts* a value when it first uses it. A value's *popularity* is its expected number of adoptions. It
gets tickets in proportion, spread over its lifetime, and a row that adopts a shared value takes one near its time.
"""

from typing import NamedTuple

import numpy as np

from ...compiled import Flags, Floats, Ints, Longs, record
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
"""Within a peak of the clock, values that are in no rush keep this share of their tickets."""
_RUSH_LENGTH = 0.5
"""A rush outside the clock's peaks lasts for this much traffic, times its share of all tickets."""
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
        """The codes of anonymous values: one for each range of popularity and each range of price."""
        group = np.searchsorted(_POPULARITY_EDGES, popularity) * (len(_PRICE_EDGES) + 1)
        return (self.minor_code + 1 + group + np.searchsorted(_PRICE_EDGES, price)).astype(np.int32)


class _Tickets(NamedTuple):
    """Each is (tickets,)."""

    value: Longs
    code: Ints | Longs
    is_rare: np.ndarray
    traffic: Floats
    leeway: Floats


def traits_frame(popularity: Floats) -> Frame:
    return Frame.plain([popularity])


def draw_world(world: World, scale: float, peaks: Floats, random: np.random.Generator) -> Shared:
    """A new world with `scale` times the anonymous values. Rushes fall on the clock's `peaks`, while those last."""
    parts = [_tickets_of_named(world, random)]
    prices = [np.zeros(world.leaders), world.minor_prices]
    if world.anonymous or len(world.prominent):
        price, tickets = _tickets(world, _unnamed_values(world, scale, random), peaks, random)
        named = world.leaders + len(world.minor_adoptions)  # The other values are numbered after those.
        parts.append(tickets._replace(value=named + tickets.value))
        prices.append(price)
    tickets = _Tickets(*map(np.concatenate, zip(*parts, strict=True)))
    return Shared(np.concatenate(prices, dtype=np.float32), *_in_runs(tickets, world.codes))


def _tickets_of_named(world: World, random: np.random.Generator) -> _Tickets:
    """The tickets of the values that have names. They hold at any time, and for rows of the commonest class.

    A leader has a code of its own, and so needs only one. The others share a code, and have one for each adoption.
    """
    tickets_each = np.append([1] * world.leaders, world.minor_adoptions).astype(int)
    value = np.repeat(np.arange(len(tickets_each)), tickets_each)
    return _Tickets(
        value=value,
        code=np.minimum(OWN_CODE + 1 + value, world.minor_code),
        is_rare=np.zeros(len(value), bool),
        traffic=random.random(len(value)),
        leeway=np.ones(len(value)),
    )


def _in_runs(tickets: _Tickets, codes: int) -> tuple[np.ndarray, Longs]:
    """The tickets as sorted `TICKET` records, and (2 * codes + 1,) where each run of them starts.

    Each code has two runs, each in time order: for rows of the commonest class, and for the others.
    """
    run = 2 * tickets.code + tickets.is_rare
    order = np.lexsort((tickets.traffic, run))
    records = np.zeros(len(order), TICKET)
    for field in TICKET.names or ():
        records[field] = getattr(tickets, field)[order]
    return records, np.searchsorted(run[order], np.arange(2 * codes + 1))


def _unnamed_values(world: World, scale: float, random: np.random.Generator) -> np.ndarray:
    """The prominent and the anonymous values, all as `PROMINENT`."""
    prominent = np.repeat(world.prominent, _rounded_at_random(np.full(len(world.prominent), scale), random))
    if not world.anonymous:
        return prominent
    like = draw_evenly(world.anonymous.popularity, max(round(scale * world.anonymous.values), 1), random)
    like = np.nan_to_num(like, nan=1).clip(min=_LEAST_POPULARITY)
    # Each real value stands also for those like it that nobody happened to adopt.
    chance_of_any_adoption = -np.expm1(-like)  # Of a Poisson count.
    popularity = np.repeat(like, _rounded_at_random(1 / chance_of_any_adoption, random))
    anonymous = np.full(len(popularity), np.nan, PROMINENT)
    anonymous["popularity"] = popularity
    for trait, values in draw_numbers(world.anonymous.traits, traits_frame(popularity), random).items():
        anonymous[trait] = values
    return np.concatenate([prominent, anonymous], dtype=PROMINENT)


def _tickets(world: World, traits: np.ndarray, peaks: Floats, random: np.random.Generator) -> tuple[Floats, _Tickets]:
    """The prices of the values that have these `PROMINENT` traits, and their tickets.

    A ticket is a chance to adopt a value at about a time. It lies anywhere in the value's lifetime, or in its season,
    or in its rush. Times are in traffic, from 0 to 1.
    """
    popularity, price = traits["popularity"], np.nan_to_num(traits["price"] - PRICE_SHIFT)
    value = np.repeat(np.arange(len(popularity)), _rounded_at_random(popularity * _TICKETS_PER_ADOPTION, random))

    # From here on, arrays are (tickets,).
    own = traits[value]
    is_rare = random.random(len(value)) < own["rare_share"]
    lifetime = np.nan_to_num(np.where(is_rare, own["rare_length"], own["length"]), nan=1)
    traffic = _anywhere_in(lifetime, np.where(is_rare, own["rare_place"], own["place"]), random)
    leeway = np.where(lifetime < 1, _LEEWAY * lifetime, 1)

    # Some come together instead: in a season, which has a length, or in a rush, which has none.
    is_crowded = random.random(len(value)) < own["rush_share"]
    season = own["rush_length"]
    in_season, in_rush = is_crowded & ~np.isnan(season), is_crowded & np.isnan(season)
    traffic[in_season] = _anywhere_in(season, own["rush_place"], random)[in_season]
    traffic[in_rush], filled_peaks = _in_rushes(value[in_rush], len(value), peaks, random)
    leeway[is_crowded] = _LEEWAY * np.nan_to_num(season[is_crowded])

    # A rush is what makes its peak, so other values keep only their usual part of it.
    is_usual = random.random(len(value)) < _USUAL_PART_OF_A_PEAK
    is_kept = in_rush | is_usual | ~_lies_in(filled_peaks, traffic)
    tickets = _Tickets(value, world.code_of(popularity, price)[value], is_rare, traffic, leeway)
    return price, _Tickets(*(field[is_kept] for field in tickets))


def _anywhere_in(length: np.ndarray, place: np.ndarray, random: np.random.Generator) -> Floats:
    """A random point in each of these stretches of the range from 0 to 1.

    One with the `place` 0 starts at 0, one with 1 ends at 1, and one with NaN lies in the middle.
    """
    opens = np.nan_to_num(place, nan=0.5) * (1 - length)
    return np.asarray(opens + length * random.random(len(length)))


def _in_rushes(value: Longs, all_tickets: int, peaks: Floats, random: np.random.Generator) -> tuple[Floats, np.ndarray]:
    """The traffic of each ticket that is in its value's rush, and (peaks, 2): those of the clock's that were filled.

    The largest rushes fill one peak each. Any other lasts until the table's rows have used up its tickets.
    """
    _, rush, tickets = np.unique(value, return_inverse=True, return_counts=True)
    opens = random.random(len(tickets))
    closes = opens + _RUSH_LENGTH * tickets / max(all_tickets, 1)
    largest = np.argsort(-tickets, kind="stable")[: len(peaks)]
    filled = random.permutation(peaks.reshape(-1, 2))[: len(largest)]
    opens[largest], closes[largest] = filled.T
    return random.uniform(opens[rush], closes[rush]), filled


def _lies_in(stretches: np.ndarray, points: Floats) -> Flags:
    """Whether each point lies after an odd number of the starts and ends of these stretches, which do not overlap."""
    return np.asarray(np.searchsorted(np.sort(stretches.ravel()), points) % 2 == 1)


def _rounded_at_random(values: Floats, random: np.random.Generator) -> Longs:
    """Each rounded up or down, with the chances that keep its mean."""
    return np.floor(values + random.random(len(values))).astype(np.int64)
