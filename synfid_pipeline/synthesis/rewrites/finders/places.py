"""Finds the pairs of a latitude and a longitude, and covers their places with squares that enough people share."""

import heapq
import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from ....compiled import Flags, Floats
from ....schema.invariants.facts import Place
from ....tables.values import words_of
from ..computed import positions_among, stand_in
from ..places import AXES, HOME, NEARBY, PLACE, Places, Square
from ..rounding import Rounding
from .plan import Plan, Proposal, StandIn
from .values import group_of

_LATITUDE_WORDS, _LONGITUDE_WORDS = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}
_REGION = "region"
_WORLD = Square(-256, -256, 1024)
_SMALLEST_SIDE = 2**-7
"""Degrees: under a kilometre."""
_MOST_SQUARES = 100
_STRAGGLERS = 0.15
"""A square may shrink away from this share of its rows, if too few people have them. Those then move into it."""
_STAYS = 5
"""Entities have a home if rows lie this many times nearer to it than to other entities' rows."""
_REACH = 6
"""A row is near home within this many times the median distance from it."""


def find_places(plan: Plan) -> None:
    """Claim each pair. One that is constant per entity comes first, since it may be the home of the others."""
    pairs = sorted(_pairs(plan), key=lambda pair: not plan.real.is_constant(pair[0]))
    for pair in pairs:
        if all(name in plan.free("number") for name in pair):
            homes = [other for other in pairs if other != pair and all(map(plan.real.is_constant, other))]
            plan.add(_places(plan, pair, homes))


def _pairs(plan: Plan) -> list[tuple[str, str]]:
    """By the invariants, by the roles, and by names such as `shop_lat` and `shop_lon`."""
    numbers = plan.columns("number")
    pairs = [(place.latitude, place.longitude) for place in plan.facts(Place)]
    pairs.append((plan.real.roles.get("latitude", ""), plan.real.roles.get("longitude", "")))

    def by_other_words(words: set[str]) -> dict[frozenset[str], str]:
        return {frozenset(words_of(name)) - words: name for name in numbers if words.intersection(words_of(name))}

    latitudes, longitudes = by_other_words(_LATITUDE_WORDS), by_other_words(_LONGITUDE_WORDS)
    pairs += [(name, longitudes[words]) for words, name in latitudes.items() if words in longitudes]
    return [pair for pair in dict.fromkeys(pairs) if len(set(pair).intersection(numbers)) == 2]


def _degrees(plan: Plan, pair: tuple[str, str]) -> Floats:
    """(rows, axes), with NaN in both where either is null or off the map."""
    degrees = np.column_stack([plan.real.columns[name].values for name in pair])
    return np.where((np.abs(degrees) <= [90, 360]).all(axis=1, keepdims=True), degrees, np.nan)


def _places(plan: Plan, pair: tuple[str, str], home_pairs: list[tuple[str, str]]) -> Proposal | None:
    """Propose a latitude and a longitude as one place: an offset from a home, or a point in a square of the map.

    Args:
        home_pairs: Other such pairs of columns, of which one may be the home.
    """
    degrees = _degrees(plan, pair)
    is_known = np.isfinite(degrees[:, 0])
    is_filled = ~plan.real.columns[pair[0]].nulls() | ~plan.real.columns[pair[1]].nulls()
    # Where many people have half a place, or a marker such as 999, the model's own treatment of numbers keeps that.
    if not plan.has_enough_people(is_known, pair) or plan.has_enough_people(is_filled & ~is_known, pair):
        return None

    stand_ins: dict[str, StandIn] = {}
    homes: tuple[Square, ...] = ()
    home_columns, is_away = None, is_known
    home = _home(plan, degrees, home_pairs)
    are_of_shops = home is not None and group_of(plan, pair[0]) is not None
    if home and not are_of_shops:
        home_columns, is_away = home.columns, is_known & ~home.is_near
        if home_columns is None:
            homes, stand_ins = _in_squares(plan, pair, HOME, home.degrees)
        stand_ins |= _by_axis(NEARBY, np.where(home.is_near[:, None], degrees - home.degrees, np.nan))
        if not plan.has_enough_people(is_away, pair, "away"):
            stand_ins |= _by_axis(NEARBY, np.where(is_away[:, None], 0, degrees - home.degrees))
            is_away = np.zeros(len(degrees), bool)
    squares: tuple[Square, ...] = ()
    if is_away.any():
        squares, of_places = _in_squares(plan, pair, PLACE, np.where(is_away[:, None], degrees, np.nan))
        stand_ins |= of_places
        if home and are_of_shops:
            stand_ins[_REGION] = _regions(squares, of_places[PLACE], home.reach)

    roundings = Rounding.of(degrees[:, 0]), Rounding.of(degrees[:, 1])
    places = Places(
        latitude=pair[0],
        longitude=pair[1],
        roundings=roundings,
        squares=squares,
        homes=homes,
        home_columns=home_columns,
    )
    return Proposal(places, pair, home_columns or (), {stand_in(pair[0], what): one for what, one in stand_ins.items()})


class _Home(NamedTuple):
    degrees: Floats
    """(rows, axes): the home of each row's entity."""
    columns: tuple[str, str] | None
    is_near: Flags
    reach: float
    """In degrees: how far from home is still near."""


def _home(plan: Plan, degrees: Floats, home_pairs: list[tuple[str, str]]) -> _Home | None:
    """Each entity's home, or None if entities do not stay near one."""
    entity = plan.real.entity
    known = np.flatnonzero(np.isfinite(degrees[:, 0]))
    later = known[1:][entity[known[1:]] == entity[known[:-1]]]
    if not plan.has_enough_people(later, "home"):
        return None
    earlier = known[np.searchsorted(known, later) - 1]
    within = _distance(degrees[later], degrees[earlier])
    across = float(np.mean(_distance(degrees[known], np.roll(degrees[known], len(known) // 2, axis=0))))
    if not within.any() or _STAYS * np.median(within) > across:
        return None
    reach = min(_REACH * float(np.median(within[within > 0])), across / 2)
    if len(np.unique(degrees[known] @ [1, 1j])) <= _MOST_SQUARES:
        reach = 0  # The places are a few points, such as the centres of towns, and nothing lies near one.

    for pair in home_pairs:
        is_near = _distance(degrees, _degrees(plan, pair)) <= reach
        if is_near[known].mean() > 0.5:
            return _Home(_degrees(plan, pair), pair, is_near, reach)

    # The row nearest to the median is a real place, which the median of two cities is not.
    from_median = _distance(degrees, pd.DataFrame(degrees).groupby(entity).transform("median").to_numpy())
    central = degrees[np.lexsort((from_median, entity))[plan.real.starts[:-1]]][entity]
    distance = _distance(degrees, central)
    is_near, is_revisited = distance <= reach, np.bincount(entity, distance == 0)[entity] > 1
    centre = pd.DataFrame(np.where(is_near[:, None], degrees, np.nan)).groupby(entity).transform("mean").to_numpy()
    return _Home(np.where(is_revisited[:, None], central, centre), None, is_near, reach)


def _regions(squares: tuple[Square, ...], drawn: StandIn, reach: float) -> StandIn:
    """Squares within reach of each other, as one category. The model then keeps an entity to its region's shops."""
    corners, sides = np.array(squares)[:, :2], np.array(squares)[:, 2:]
    centres = corners + sides / 2
    gaps = np.abs(centres[:, None] - centres).max(axis=2) - (sides + sides.T) / 2
    count, region = connected_components(gaps <= reach)
    square = positions_among(drawn.column, [square.name for square in squares])
    return StandIn.of_names(np.append(region, -1)[square], [str(number) for number in range(count)])


def _distance(first: Floats, second: Floats) -> Floats:
    """The larger difference in degrees, which serves to tell near from far."""
    return np.asarray(np.abs(first - second).max(axis=1))


def _by_axis(what: str, values: Floats) -> dict[str, StandIn]:
    return {f"{what} {axis}": StandIn.of_numbers(values[:, position].round(8)) for position, axis in enumerate(AXES)}


def _in_squares(
    plan: Plan, pair: tuple[str, str], what: str, degrees: Floats
) -> tuple[tuple[Square, ...], dict[str, StandIn]]:
    """The squares that cover these places, the commonest first, and stand-ins for each row's square and position."""
    covering = sorted(_covering(plan, degrees, (pair, what)).items(), key=lambda item: -len(item[1]))
    codes, shares = np.full(len(degrees), -1), np.full(degrees.shape, np.nan)
    for code, (square, rows) in enumerate(covering):
        codes[rows] = code
        shares[rows] = (degrees[rows] - square[:2]) / square.side % 1  # A straggler wraps round into the square.
    squares = tuple(square for square, _ in covering)
    return squares, {what: StandIn.of_names(codes, [square.name for square in squares]), **_by_axis(what, shares)}


def _covering(plan: Plan, degrees: Floats, purpose: object) -> dict[Square, np.ndarray]:
    """Squares, each with its rows. The widest gives up its fullest part again and again, while people suffice."""
    finished: dict[Square, np.ndarray] = {}
    turn = itertools.count()
    waiting = [(-_WORLD.side, next(turn), _WORLD, np.flatnonzero(np.isfinite(degrees[:, 0])))]
    while waiting:
        _, _, square, rows = heapq.heappop(waiting)
        part, is_inside = _fullest_part(square, degrees[rows])
        inside, outside = rows[is_inside], rows[~is_inside]
        has_room = len(finished) + len(waiting) + 1 < _MOST_SQUARES
        if part.side < _SMALLEST_SIDE or (len(outside) and not plan.has_enough_people(inside, purpose, part)):
            following = []
        elif plan.has_enough_people(outside, purpose, part, "outside"):
            following = [(part, inside), (square, outside)] if has_room else []
        else:
            following = [(part, rows)] if len(outside) <= _STRAGGLERS * len(rows) else []
        for smaller, its_rows in following:
            heapq.heappush(waiting, (-smaller.side, next(turn), smaller, its_rows))
        if not following:
            finished[square] = np.concatenate([finished.get(square, rows[:0]), rows])
    return finished


def _fullest_part(square: Square, degrees: Floats) -> tuple[Square, Flags]:
    """Of nine overlapping squares of half the side, the one with most of these places, and which it has.

    They overlap so that a town on the middle line is not cut in two.
    """
    quarter = (degrees - square[:2]) // (square.side / 4)
    is_in_square = ((quarter >= 0) & (quarter < 4)).all(axis=1)
    counts = np.bincount((quarter[is_in_square] @ [4, 1]).astype(int), minlength=16).reshape(4, 4)
    in_parts = counts[:-1, :-1] + counts[1:, :-1] + counts[:-1, 1:] + counts[1:, 1:]
    north, east = divmod(int(in_parts.argmax()), 3)
    part = Square(square.south + north * square.side / 4, square.west + east * square.side / 4, square.side / 2)
    return part, np.asarray(((quarter >= [north, east]) & (quarter <= [north + 1, east + 1])).all(axis=1))
