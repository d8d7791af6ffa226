"""Fits the world of one column: which values entities share, and what shared values are like.

An entity *adopts* a value when it first uses it. *Traffic* is time, as the share of all rows that have passed. The
commonest values are *leaders*, other public ones *minors*, other much-used ones *prominent*, and the rest *anonymous*.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from ...compiled import Flags, Floats, Ints, Longs
from ...schema.holders import FEWEST_PEOPLE, Noise, bounded_counts, holders
from ..codecs.number_fitting import fit_numbers
from ..model.columns import OWN_CODE
from ..model.world import PRICE_SHIFT, PROMINENT, TRAITS, Anonymous, World, traits_frame
from .discoveries import discoveries
from .latent import likely_means, likely_rates, likely_shares
from .tables import fit_number_table

_MOST_LEADERS = 60
_LEADING_SHARE = 0.02
"""An identifier's value with this share of the adoptions has a code of its own, though never its own name."""
_FEWEST_ANONYMOUS = 2 * FEWEST_PEOPLE
_RUSH_LENGTHS = (1 / 400, 1 / 50, 1 / 8, 1 / 3)
"""In traffic. The first is a rush, and the others are seasons."""
_DEALT_AMONG = 3
_GRID = 0.02
_NOISE = 2
"""The scale of the Laplace noise on a value's adoptions, and on the sum of its people's prices."""
_FALSE_LIFETIMES, _FALSE_RUSHES = 0.2, 0.1
"""The shares of those that are found which may be chance."""


class Adoptions(NamedTuple):
    """Each is (adoptions,)."""

    level: Ints
    person: Ints
    traffic: Floats
    is_rare: Flags
    price: Floats
    """The mean normal score of the amounts that the entity has with the value."""


class FittedWorld(NamedTuple):
    """The world, and three arrays of (levels,) that encode the real rows."""

    world: World
    value: Longs
    code: Ints
    price: Floats


def fit_world(adoptions: Adoptions, levels: int, is_public: Flags, noise: Noise, name: str) -> FittedWorld:
    """The world of a column with so many distinct values. All arrays here are (levels,).

    Args:
        is_public: Which values may be written. There are none of an identifier.
        name: It tells this column's noise from another's.
    """
    random = noise.stream("world", name)
    popularity = np.bincount(adoptions.level, minlength=levels)
    people = holders(adoptions.level, adoptions.person, levels)
    price = likely_means(adoptions.level, adoptions.price, levels, random)
    bounded = bounded_counts(adoptions.level, adoptions.person, levels)
    noisy = (bounded + random.laplace(0, _NOISE, levels)).clip(min=1)

    # Named values keep their identity: the public ones or, failing those, the few that very many people hold.
    is_named = is_public
    if not is_public.any():
        are_few = np.count_nonzero(popularity > 1) < 2 * _FEWEST_ANONYMOUS
        is_named = noise.are_enough(people, "leaders", name) & (are_few | (noisy >= _LEADING_SHARE * bounded.sum()))

    # Values are numbered by popularity, the named ones first. The first of those lead, and the others are minors.
    by_rank = np.lexsort((-noisy, ~is_named))
    value = np.argsort(by_rank)
    leaders = min(int(is_named.sum()), _MOST_LEADERS)
    minors = by_rank[leaders : is_named.sum()]
    price[by_rank[:leaders]] = 0  # Their codes tell the trees more.
    price[minors] = (price[minors] + random.laplace(0, _NOISE, len(minors)) / people[minors]).round(1)
    world = World(leaders=leaders, minor_adoptions=noisy[minors].round(), minor_prices=price[minors], anonymous=None)
    code = np.where(is_named, np.minimum(OWN_CODE + 1 + value, world.minor_code), OWN_CODE).astype(np.int32)

    # Of the other values, only the traits are kept. One with the rate 0 is an entity's own.
    rate = likely_rates(np.where(is_named, 0, popularity), random)
    traits = _traits(adoptions, rate, price, random)
    is_prominent = (rate > 0) & noise.are_enough(people // 2, "prominent", name)  # Twice the usual number.
    is_anonymous = (rate > 0) & ~is_prominent
    anonymous = _fit_anonymous(traits[is_anonymous], _units(adoptions, people)[is_anonymous], noise, name)
    is_shared = is_prominent | (is_anonymous & bool(anonymous))
    code[is_shared] = world.code_of(rate, price)[is_shared]
    price[code == OWN_CODE] = 0

    traits["popularity"] = np.where(is_prominent, noisy, rate)
    unnamed = {"anonymous": anonymous, "prominent": _dealt_anew(traits[is_prominent], random)}
    return FittedWorld(world.model_copy(update=unnamed), value, code, price)


def _units(adoptions: Adoptions, people: Longs) -> Longs:
    """(levels,): whom each value counts for, given how many people hold it.

    One that many hold is a unit of its own, with a negative number. Any other counts as one of its holders'.
    """
    a_holder = np.zeros(len(people), np.int32)
    a_holder[adoptions.level] = adoptions.person
    return np.where(people >= FEWEST_PEOPLE, -1 - np.arange(len(people)), a_holder)


def _traits(adoptions: Adoptions, rate: Floats, price: Floats, random: np.random.Generator) -> np.ndarray:
    """(levels,) of `PROMINENT`. Only those of the shared values, which have a `rate` above 0, are filled in."""
    values = np.zeros(len(rate), PROMINENT)
    values["popularity"], values["price"] = rate, price + PRICE_SHIFT
    adoptions = Adoptions._make(field[rate[adoptions.level] > 0] for field in adoptions)
    shared, value, count = np.unique(adoptions.level, return_inverse=True, return_counts=True)
    if len(shared) == 0:
        return values

    # Each trait is (shared values,). A value has one lifetime among the ordinary rows, and one among the rare ones.
    traffic, is_rare = adoptions.traffic, adoptions.is_rare
    length, place = _lifetimes(value[~is_rare], traffic[~is_rare], len(shared))
    rare_length, rare_place = _lifetimes(value[is_rare], traffic[is_rare], len(shared))
    rushes = _rushes(value, traffic, count, np.fmin(length, rare_length))
    rare_share = likely_shares(np.bincount(value, is_rare).astype(float), count, random)
    traits = [rare_share, values["price"][shared], length, place, rare_length, rare_place, *rushes]
    for trait, of_values in zip(TRAITS, traits, strict=True):
        values[trait][shared] = of_values
    return values


def _dealt_anew(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The prominent values on a coarse grid, with their traits shuffled among a few of like popularity."""
    values = values[np.argsort(-values["popularity"], kind="stable")]
    hand = np.arange(len(values)) // _DEALT_AMONG  # Neighbours in popularity, within which the order is shuffled.
    dealt = values[np.lexsort((random.random(len(values)), hand))]
    dealt["popularity"] = values["popularity"].round()
    for trait in TRAITS:
        if trait != "rare_share":  # That is a random draw already, and often smaller than the grid.
            rounding = np.ceil if trait.endswith("length") else np.rint  # No length becomes 0.
            dealt[trait] = rounding(dealt[trait] / _GRID) * _GRID
    return dealt


def _fit_anonymous(values: np.ndarray, unit: Longs, noise: Noise, name: str) -> Anonymous | None:
    """The model of these `PROMINENT` records, of which those of one `unit` count as one person's. None if too few."""
    units, unit = np.unique(unit, return_inverse=True)
    if len(units) < _FEWEST_ANONYMOUS:
        return None
    order = np.argsort(unit, kind="stable")
    values, person = values[order], unit[order].astype(np.int32)
    popularity = values["popularity"].astype(float)
    traits = {trait: values[trait].astype(float).round(4) for trait in TRAITS}
    return Anonymous(
        values=len(values) + round(noise.stream("anonymous", name).laplace(0, 1)),
        popularity=fit_numbers(popularity, person, noise, f"popularity of {name}"),
        traits=fit_number_table(traits, traits_frame(popularity), person, noise, f"traits of {name}"),
    )


def _lifetimes(value: Longs, traffic: Floats, values: int) -> tuple[Floats, Floats]:
    """(values,) twice: the length of each one's lifetime, and where that lies, from 0 to 1.

    Both are NaN, which means always, unless the adoptions lie closer together than chance would put them.
    """
    count = np.bincount(value, minlength=values)
    first, last = np.ones(values), np.zeros(values)
    np.minimum.at(first, value, traffic)
    np.maximum.at(last, value, traffic)
    tested = np.flatnonzero(count > 1)
    span, count = (last - first)[tested], count[tested]
    p_value = count * span ** (count - 1) - (count - 1) * span**count  # Of the range of uniform numbers.
    is_short = discoveries(p_value, len(tested), false_share=_FALSE_LIFETIMES)

    length, place = np.full(values, np.nan), np.full(values, np.nan)
    margin = span / (count - 1)  # A lifetime reaches about one mean gap beyond its first adoption and its last.
    opens, closes = (first[tested] - margin).clip(min=0), (last[tested] + margin).clip(max=1)
    lived = closes - opens
    length[tested[is_short]] = lived[is_short]
    place[tested[is_short]] = (opens / np.maximum(1 - lived, 1e-9))[is_short].clip(max=1)
    return length, place


def _rushes(value: Longs, traffic: Floats, count: Longs, lifetime: Floats) -> tuple[Floats, Floats, Floats]:
    """(values,) each: the share of the adoptions in its most striking stretch, and that stretch's length and place.

    The share is 0 where chance explains every stretch. A rush, which is as short as can be, has no length or place.

    Args:
        value, traffic: (adoptions,).
        count, lifetime: (values,): each one's adoptions, and the length of its lifetime or NaN.
    """
    p_value = np.ones(len(count))
    share, length, place = np.full((3, len(count)), np.nan)
    for tried, (most, opens) in zip(_RUSH_LENGTHS, _densest_stretches(value, traffic, count), strict=True):
        # The chance that an adoption falls into a given stretch of this length.
        chance = np.minimum(tried / np.nan_to_num(lifetime, nan=1).clip(min=tried), 0.999)
        # That so many others follow one adoption, with Bonferroni's correction for each adoption and each length.
        others, others_within = count - 1, most - 1
        its_p_value = len(_RUSH_LENGTHS) * count * binom.sf(others_within - 1, others, chance)

        is_better = its_p_value < p_value
        p_value[is_better] = its_p_value[is_better]
        share[is_better] = ((most / count - chance) / (1 - chance))[is_better]  # Beyond what chance puts there.
        if tried != _RUSH_LENGTHS[0]:
            length[is_better] = tried
            place[is_better] = np.minimum(opens / (1 - tried), 1)[is_better]
    is_found = discoveries(p_value, len(count), false_share=_FALSE_RUSHES)
    return np.where(is_found, share, 0), np.where(is_found, length, np.nan), np.where(is_found, place, np.nan)


def _densest_stretches(value: Longs, traffic: Floats, count: Longs) -> Iterator[tuple[Longs, Floats]]:
    """For each of `_RUSH_LENGTHS`, (values,) twice: the most adoptions in a stretch so long, and where that opens."""
    spacing = 2  # Traffic is at most 1, so no stretch reaches the next value's keys.
    keys = np.sort(spacing * value + traffic)
    value_of_key, first_of_value = (keys // spacing).astype(np.int64), np.cumsum(count) - count
    for length in _RUSH_LENGTHS:
        within = np.searchsorted(keys, keys + length, side="right") - np.arange(len(keys))
        densest = np.lexsort((-within, value_of_key))[first_of_value]
        yield within[densest], keys[densest] % spacing
