"""Fits the world of one column: which values entities share, and what shared values are like."""

from typing import NamedTuple

import numpy as np
from scipy.stats import poisson

from ...compiled import Flags, Floats, Ints, Longs
from ...schema.holders import FEWEST_PEOPLE, Noise, bounded_counts, holders
from ..codecs.number_fitting import fit_numbers
from ..model.columns import OWN_CODE
from ..model.world import PRICE_SHIFT, Anonymous, World, traits_frame
from .discoveries import discoveries
from .latent import likely_means, likely_rates, likely_shares
from .tables import fit_number_table

_MOST_LEADERS = 60
_LEADING_SHARE = 0.02
"""An identifier's value with this share of the adoptions has a code of its own, though never its own name."""
_FEWEST_ANONYMOUS = 2 * FEWEST_PEOPLE
_RUSH_LENGTH = 1 / 400
"""In traffic."""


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
    """`is_public` is (levels,): those that may be written. There are none of an identifier."""
    random = noise.stream("world", name)
    popularity = np.bincount(adoptions.level, minlength=levels)
    people = holders(adoptions.level, adoptions.person, levels)
    price = likely_means(adoptions.level, adoptions.price, levels, random)
    bounded = bounded_counts(adoptions.level, adoptions.person, levels)
    noisy = (bounded + random.laplace(0, 2, levels)).clip(min=1)

    is_named = is_public
    if not is_public.any():
        are_few = np.count_nonzero(popularity > 1) < 2 * _FEWEST_ANONYMOUS
        is_named = noise.are_enough(people, "leaders", name) & (are_few | (noisy >= _LEADING_SHARE * bounded.sum()))
    by_rank = np.lexsort((-noisy, ~is_named))
    value = np.argsort(by_rank)
    leaders = min(int(is_named.sum()), _MOST_LEADERS)
    minors = by_rank[leaders : is_named.sum()]
    price[by_rank[:leaders]] = 0  # Their codes tell the trees more.
    price[minors] = (price[minors] + random.laplace(0, 2, len(minors)) / people[minors]).round(1)
    world = World(leaders=leaders, minor_adoptions=noisy[minors].round(), minor_prices=price[minors], anonymous=None)
    code = np.where(is_named, np.minimum(OWN_CODE + 1 + value, world.minor_code), OWN_CODE).astype(np.int32)

    rate = likely_rates(np.where(is_named, 0, popularity), random)
    anonymous = _fit_anonymous(adoptions, rate, people, price, noise, name)
    if anonymous:
        code[rate > 0] = world.code_of(rate, price)[rate > 0]
    price[code == OWN_CODE] = 0
    return FittedWorld(world.model_copy(update={"anonymous": anonymous}), value, code, price)


def _fit_anonymous(
    adoptions: Adoptions, rate: Floats, people: Longs, price: Floats, noise: Noise, name: str
) -> Anonymous | None:
    """The model of the shared values, which have a `rate` of adoptions above 0. None if they are too few."""
    random = noise.stream("anonymous", name)
    adoptions = Adoptions(*(field[rate[adoptions.level] > 0] for field in adoptions))
    levels, first, value = np.unique(adoptions.level, return_index=True, return_inverse=True)
    # A value that many people hold is a unit of its own. Any other counts as its first holder's.
    holder = np.where(people[levels] >= FEWEST_PEOPLE, -1 - levels, adoptions.person[first])
    holder = np.unique(holder, return_inverse=True)[1].astype(np.int32)
    if len(levels) == 0 or holder.max() + 1 < _FEWEST_ANONYMOUS:
        return None

    popularity, is_rare = np.bincount(value), adoptions.is_rare
    length, place = _lifetimes(value[~is_rare], adoptions.traffic[~is_rare], len(levels))
    rare_length, rare_place = _lifetimes(value[is_rare], adoptions.traffic[is_rare], len(levels))
    traits = {
        "rare_share": likely_shares(np.bincount(value, is_rare), popularity, random),
        "price": price[levels] + PRICE_SHIFT,
        "length": length,
        "place": place,
        "rare_length": rare_length,
        "rare_place": rare_place,
        "rush_share": _rush_shares(value, adoptions.traffic, popularity, np.fmin(length, rare_length)),
    }
    order = np.argsort(holder, kind="stable")
    traits = {trait: values[order] for trait, values in traits.items()}
    rate = rate[levels]
    return Anonymous(
        values=len(levels) + round(random.laplace(0, 1)),
        popularity=fit_numbers(rate, holder, noise, f"popularity of {name}"),
        traits=fit_number_table(traits, traits_frame(rate[order]), holder[order], noise, f"traits of {name}"),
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
    is_short = discoveries(p_value, len(tested), false_share=0.2)

    length, place = np.full(values, np.nan), np.full(values, np.nan)
    margin = span / (count - 1)
    opens, closes = (first[tested] - margin).clip(min=0), (last[tested] + margin).clip(max=1)
    length[tested[is_short]] = (closes - opens)[is_short]
    place[tested[is_short]] = (opens / np.maximum(1 - (closes - opens), 1e-9))[is_short].clip(max=1)
    return length, place


def _rush_shares(value: Longs, traffic: Floats, popularity: Longs, length: Floats) -> Floats:
    """(values,): the share of the adoptions that come in one rush, or 0 where chance explains the densest stretch."""
    keys = np.sort(2 * value + traffic)
    within = np.searchsorted(keys, keys + _RUSH_LENGTH, side="right") - np.arange(len(keys))
    most = np.zeros(len(popularity), np.int64)
    np.maximum.at(most, (keys // 2).astype(np.int64), within)
    expected = popularity * _RUSH_LENGTH / np.maximum(np.nan_to_num(length, nan=1), _RUSH_LENGTH)
    is_rush = discoveries(popularity * poisson.sf(most - 2, expected), len(popularity), false_share=0.1)
    return np.where(is_rush, (most - expected).clip(min=0) / popularity, 0)
