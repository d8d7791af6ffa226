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
from .values import group_of, successive_rows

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
    """The columns of each latitude and longitude: by invariants, by roles, and by names such as `shop_lat`."""
    numbers = plan.columns("number")
    pairs = [(place.latitude, place.longitude) for place in plan.facts(Place)]
    pairs.append((plan.real.roles.get("latitude", ""), plan.real.roles.get("longitude", "")))

    def by_other_words(words: set[str]) -> dict[frozenset[str], str]:
        """The numbers whose name has one of these words, by its other words: `shop_lat` under {"shop"}."""
        return {frozenset(words_of(name)) - words: name for name in numbers if words.intersection(words_of(name))}

    latitudes, longitudes = by_other_words(_LATITUDE_WORDS), by_other_words(_LONGITUDE_WORDS)
    pairs += [(name, longitudes[words]) for words, name in latitudes.items() if words in longitudes]
    return [pair for pair in dict.fromkeys(pairs) if len(set(pair).intersection(numbers)) == 2]


def _degrees(plan: Plan, pair: tuple[str, str]) -> Floats:
    """(rows, axes), with NaN in both where either is null or off the map."""
    degrees = np.column_stack([plan.real.columns[name].values for name in pair])
    is_on_map = (np.abs(degrees) <= [90, 360]).all(axis=1, keepdims=True)  # Longitudes may run from 0 to 360.
    return np.where(is_on_map, degrees, np.nan)


def _places(plan: Plan, pair: tuple[str, str], home_pairs: list[tuple[str, str]]) -> Proposal | None:
    """Propose a latitude and a longitude as one place: an offset from a home, or a point in a square of the map.

    Args:
        home_pairs: Other such pairs of columns, of which one may be the home.
    """
    latitude, longitude = pair
    degrees = _degrees(plan, pair)
    is_known = np.isfinite(degrees[:, 0])
    is_filled = ~plan.real.columns[latitude].nulls() | ~plan.real.columns[longitude].nulls()
    # Where many people have half a place, or a marker such as 999, the model's own treatment of numbers keeps that.
    if not plan.has_enough_people(is_known, pair) or plan.has_enough_people(is_filled & ~is_known, pair):
        return None

    # Rows near their entity's home are offsets from it. Not so shops' places, which must stay with their shop.
    stand_ins: dict[str, StandIn] = {}
    homes: tuple[Square, ...] = ()
    home_columns, is_away = None, is_known
    home = _home(plan, degrees, home_pairs)
    are_of_shops = home is not None and group_of(plan, latitude) is not None
    if home and not are_of_shops:
        home_columns = home.columns
        if home_columns is None:
            homes, stand_ins = _in_squares(plan, pair, HOME, home.degrees)
        offsets, is_away = _offsets_from_home(plan, pair, degrees, home)
        stand_ins |= _by_axis(NEARBY, offsets)

    # All other rows are points in squares.
    squares: tuple[Square, ...] = ()
    if is_away.any():
        squares, of_places = _in_squares(plan, pair, PLACE, np.where(is_away[:, None], degrees, np.nan))
        stand_ins |= of_places
        if home and are_of_shops:
            stand_ins[_REGION] = _regions(squares, of_places[PLACE], home.reach)

    places = Places(
        latitude=latitude,
        longitude=longitude,
        roundings=(Rounding.of(degrees[:, 0]), Rounding.of(degrees[:, 1])),
        squares=squares,
        homes=homes,
        home_columns=home_columns,
    )
    by_name = {stand_in(latitude, what): column for what, column in stand_ins.items()}
    return Proposal(places, makes=pair, reads=home_columns or (), stand_ins=by_name)


class _Home(NamedTuple):
    degrees: Floats
    """(rows, axes): the home of each row's entity."""
    columns: tuple[str, str] | None
    is_near: Flags
    reach: float
    """In degrees: how far from home is still near."""


def _offsets_from_home(plan: Plan, pair: tuple[str, str], degrees: Floats, home: _Home) -> tuple[Floats, Flags]:
    """(rows, axes) each row's degrees from home, with NaN if it is away, and (rows,) whether it is away.

    If too few people are ever away, their trips would show them, so those rows are moved home.
    """
    offsets = degrees - home.degrees
    is_away = np.isfinite(degrees[:, 0]) & ~home.is_near
    if plan.has_enough_people(is_away, pair, "away"):
        return np.where(home.is_near[:, None], offsets, np.nan), is_away
    return np.where(is_away[:, None], 0, offsets), np.zeros(len(degrees), bool)


def _home(plan: Plan, degrees: Floats, home_pairs: list[tuple[str, str]]) -> _Home | None:
    """Each entity's home, or None if entities do not stay near one.

    Args:
        degrees: (rows, axes), each row's latitude and longitude.
        home_pairs: Pairs of columns that may state the home. If none does, it is estimated from the entity's rows.
    """
    reach = _reach(plan, degrees)
    if reach is None:
        return None
    is_known = np.isfinite(degrees[:, 0])
    for pair in home_pairs:
        stated = _degrees(plan, pair)
        is_near = _distance(degrees, stated) <= reach
        if is_near[is_known].mean() > 0.5:
            return _Home(stated, pair, is_near, reach)
    return _estimated_home(plan, degrees, reach)


def _reach(plan: Plan, degrees: Floats) -> float | None:
    """How many degrees from home is still near, or None if an entity's places lie no closer together than anyone's."""
    is_known = np.isfinite(degrees[:, 0])
    earlier, later = successive_rows(plan, is_known)
    if not plan.has_enough_people(later, "home"):
        return None
    within_entity = _distance(degrees[later], degrees[earlier])
    # Rows are sorted by entity, so the row half a table away is another entity's.
    places = degrees[is_known]
    across_entities = float(np.mean(_distance(places, np.roll(places, len(places) // 2, axis=0))))
    if not within_entity.any() or _STAYS * np.median(within_entity) > across_entities:
        return None

    distinct_places = len(np.unique(places @ [1, 1j]))  # As complex numbers, which sort faster than pairs.
    if distinct_places <= _MOST_SQUARES:
        return 0  # The places are a few points, such as the centres of towns, and nothing lies near one.
    typical_move = float(np.median(within_entity[within_entity > 0]))
    return min(_REACH * typical_move, across_entities / 2)


def _estimated_home(plan: Plan, degrees: Floats, reach: float) -> _Home:
    """The home is an entity's most central place if it comes back to it, and else the mean of the places near that."""
    entity = plan.real.entity

    def per_entity(places: Floats, statistic: str) -> Floats:
        return pd.DataFrame(places).groupby(entity).transform(statistic).to_numpy()

    # The row nearest to the median is a real place, which the median of two cities is not.
    from_median = _distance(degrees, per_entity(degrees, "median"))
    nearest_first = np.lexsort((from_median, entity))
    central_row_of_entity = nearest_first[plan.real.starts[:-1]]
    central = degrees[central_row_of_entity[entity]]

    distance = _distance(degrees, central)
    is_near = distance <= reach
    is_revisited = np.bincount(entity, distance == 0)[entity] > 1
    mean_of_near = per_entity(np.where(is_near[:, None], degrees, np.nan), "mean")
    return _Home(np.where(is_revisited[:, None], central, mean_of_near), None, is_near, reach)


def _regions(squares: tuple[Square, ...], drawn: StandIn, reach: float) -> StandIn:
    """Squares within reach of each other, as one category. The model then keeps an entity to its region's shops.

    Args:
        drawn: The stand-in that names each row's square.
    """
    corners = np.array([(square.south, square.west) for square in squares])
    sides = np.array([[square.side] for square in squares])
    centres = corners + sides / 2
    # (squares, squares): the degrees between their edges.
    gaps = np.abs(centres[:, None] - centres).max(axis=2) - (sides + sides.T) / 2
    regions, region_of_square = connected_components(gaps <= reach)
    square_of_row = positions_among(drawn.column, [square.name for square in squares])
    region_of_row = np.where(square_of_row >= 0, region_of_square[square_of_row], -1)
    return StandIn.of_names(region_of_row, [str(number) for number in range(regions)])


def _distance(first: Floats, second: Floats) -> Floats:
    """The larger difference in degrees, which serves to tell near from far."""
    return np.asarray(np.abs(first - second).max(axis=1))


def _by_axis(what: str, values: Floats) -> dict[str, StandIn]:
    """A stand-in for each axis of `values`, (rows, axes), such as `nearby north` and `nearby east`."""
    return {f"{what} {axis}": StandIn.of_numbers(values[:, position].round(8)) for position, axis in enumerate(AXES)}


def _in_squares(
    plan: Plan, pair: tuple[str, str], what: str, degrees: Floats
) -> tuple[tuple[Square, ...], dict[str, StandIn]]:
    """The squares that cover these places, the commonest first, and stand-ins for each row's square and position."""
    covering = sorted(_covering(plan, degrees, (pair, what)).items(), key=lambda item: -len(item[1]))
    # Each row's square, and (rows, axes) its place in that as shares of the side.
    codes, shares = np.full(len(degrees), -1), np.full(degrees.shape, np.nan)
    for code, (square, rows) in enumerate(covering):
        codes[rows] = code
        from_corner = degrees[rows] - (square.south, square.west)
        shares[rows] = from_corner / square.side % 1  # A straggler wraps round into the square.
    squares = tuple(square for square, _ in covering)
    return squares, {what: StandIn.of_names(codes, [square.name for square in squares]), **_by_axis(what, shares)}


def _covering(plan: Plan, degrees: Floats, purpose: object) -> dict[Square, np.ndarray]:
    """Squares that cover the places in `degrees`, (rows, axes), each with the positions of its rows.

    From the whole world down, the widest square is split again and again, while enough people are in each piece.
    """
    finished: dict[Square, np.ndarray] = {}
    tie_breaker = itertools.count()
    known_rows = np.flatnonzero(np.isfinite(degrees[:, 0]))
    widest_first = [(-_WORLD.side, next(tie_breaker), _WORLD, known_rows)]
    while widest_first:
        _, _, square, rows = heapq.heappop(widest_first)
        has_room = len(finished) + len(widest_first) + 1 < _MOST_SQUARES
        pieces = _split(plan, square, rows, degrees, purpose, has_room=has_room)
        for piece, its_rows in pieces:
            heapq.heappush(widest_first, (-piece.side, next(tie_breaker), piece, its_rows))
        if not pieces:
            # Squares overlap, so two splits may end in the same one.
            finished[square] = np.concatenate([finished[square], rows]) if square in finished else rows
    return finished


def _split(
    plan: Plan, square: Square, rows: np.ndarray, degrees: Floats, purpose: object, *, has_room: bool
) -> list[tuple[Square, np.ndarray]]:
    """The squares, each with its rows, that take the place of this one. None do if it is to stay as it is.

    Its fullest part splits off if both that and the rest have enough people, and there is room for one more square.
    If only a few stragglers are outside that part, the square shrinks to it.
    """
    part, is_inside = _fullest_part(square, degrees[rows])
    inside, outside = rows[is_inside], rows[~is_inside]
    if part.side < _SMALLEST_SIDE or (len(outside) and not plan.has_enough_people(inside, purpose, part)):
        return []
    if plan.has_enough_people(outside, purpose, part, "outside"):
        return [(part, inside), (square, outside)] if has_room else []
    return [(part, rows)] if len(outside) <= _STRAGGLERS * len(rows) else []


def _fullest_part(square: Square, degrees: Floats) -> tuple[Square, Flags]:
    """Of nine overlapping squares of half the side, the one with most of these places, and which it has.

    They overlap so that a town on the middle line is not cut in two.
    """
    # Count the places on a grid of 4 by 4 cells. `cell` is (places, axes).
    cell_side = square.side / 4
    cell = (degrees - (square.south, square.west)) // cell_side
    is_in_square = ((cell >= 0) & (cell < 4)).all(axis=1)
    cell_north, cell_east = cell[is_in_square].astype(int).T
    counts = np.bincount(4 * cell_north + cell_east, minlength=16).reshape(4, 4)

    # A part is a block of 2 by 2 cells, so there are 3 by 3 of them.
    in_parts = counts[:-1, :-1] + counts[1:, :-1] + counts[:-1, 1:] + counts[1:, 1:]
    north, east = divmod(int(in_parts.argmax()), 3)
    part = Square(square.south + north * cell_side, square.west + east * cell_side, square.side / 2)
    is_inside = ((cell >= [north, east]) & (cell <= [north + 1, east + 1])).all(axis=1)
    return part, np.asarray(is_inside)
