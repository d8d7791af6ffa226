"""How a column is encoded, given the answers about its steps, magnitudes and values."""

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from ...compiled import Floats, Ints
from ...tables.columns import Categories
from ..codecs.numbers import BIN, POPULAR, NumberCodec
from ..model.columns import MOST_REMEMBERED, OWN_CODE, Design, Treatment
from ..model.world import World
from . import grids
from .answers import Answer, Coding
from .declared import Declared
from .estimates import SURE, smoothed

_REMEMBERED_NUMBERS = 24
_FEW_BINS = 6
"""A number with no more is drawn anew on each row, as a flag is."""
_CONSTANT_BUT_FOR = 0.01
"""The share of the histories in which a constant may vary."""
_EXTREME_RANK = 1e-6
"""It keeps the normal score of a bin with no share finite."""


def is_constant(answer: Answer) -> bool:
    same, varying = answer.counts
    return bool(same > 2 * SURE * answer.deviation and varying < 2 * answer.deviation + _CONSTANT_BUT_FOR * same)


def steps_of(answer: Answer, candidates: tuple[float, ...]) -> list[float]:
    """The steps that values surely lie on. Without any, the finest of the candidates."""
    steps = [step for step, count in zip(candidates, answer.counts, strict=True) if count > SURE * answer.deviation]
    return steps or [candidates[int(np.argmax(answer.counts))]]


def bins_of(answer: Answer, step: float, *, reach: int, fewest: int) -> list[tuple[float, float, float]]:
    """`Coding.bins` from the counts of magnitudes. Each bin's ends are multiples of the step.

    Args:
        reach: By how many half octaves a tail may go on beyond what was surely counted.
        fewest: Cells are divided until there are about so many bins.
    """
    lows, highs = _ends_of_magnitudes(step)
    is_possible = lows <= highs  # A narrow cell may hold no multiple of the step.
    lows, highs = lows[is_possible], highs[is_possible]

    # The counts ascend from the most negative magnitude, through zero. Each sign is smoothed from zero outwards.
    zero_cell = len(is_possible)
    below, at_zero, above = answer.counts[:zero_cell][::-1], answer.counts[zero_cell], answer.counts[zero_cell + 1 :]
    negative = smoothed(below[is_possible], answer.deviation, reach=reach)
    positive = smoothed(above[is_possible], answer.deviation, reach=reach)
    zero = at_zero if at_zero > SURE * answer.deviation else 0
    shares = np.concatenate([negative[::-1], [zero], positive])
    lows, highs = np.concatenate([-highs[::-1], [0], lows]), np.concatenate([-lows[::-1], [0], highs])
    if not shares.any():  # Too few people to tell. The likeliest cell would be of any size at all.
        return [(0.0, 0.0, 1.0)]

    bins = []
    for low, high, share in zip(lows, highs, shares / shares.sum(), strict=True):
        if share > 0:
            bins += _divided(low, high, share, step, parts=max(round(share * fewest), 1))
    return bins


def _ends_of_magnitudes(step: float) -> tuple[Floats, Floats]:
    """(cells,) twice: the lowest and the highest multiple of the step in each cell of magnitudes. 0 is no step."""
    edges = grids.MAGNITUDES
    if not step:
        return edges[:-1], np.nextafter(edges[1:], 0)
    steps_to_edge = np.ceil(edges / step - 1e-9)  # An edge that is a multiple stays one, despite rounding.
    return _multiples(steps_to_edge[:-1], step), _multiples(steps_to_edge[1:] - 1, step)


def _multiples(counts: Floats, step: float) -> Floats:
    """So many times the step. A fraction is divided by instead, as 3 / 10 is 0.3, and 3 * 0.1 is not."""
    return np.asarray(counts * step if step >= 1 else counts / np.rint(1 / step))


def _divided(low: float, high: float, share: float, step: float, parts: int) -> list[tuple[float, float, float]]:
    """A bin as at most so many narrower ones, each with its lowest value, its highest and its share."""
    if low == high:
        return [(float(low), float(high), float(share))]
    if step:  # The edges count steps, and each is the first of its bin.
        edges = np.unique(np.rint(np.linspace(low / step, high / step + 1, parts + 1)))
        lows, highs = _multiples(edges[:-1], step), _multiples(edges[1:] - 1, step)
    else:
        edges = np.linspace(low, high, parts + 1)
        lows, highs = edges[:-1], np.nextafter(edges[1:], -np.inf)
    shares = share * np.diff(edges) / np.ptp(edges)  # In proportion to their widths.
    return list(zip(lows.tolist(), highs.tolist(), shares.tolist(), strict=True))


def number_codec(lows: Floats, highs: Floats, steps: list[float], shares: Floats | None = None) -> NumberCodec:
    """The codec with these bins. With `shares` a bin's feature is its normal score, and otherwise its position."""
    bins = np.zeros(len(lows) + 1, BIN)  # The first is the null's.
    bins["low"], bins["high"] = np.append(np.nan, lows), np.append(np.nan, highs)
    # Each bin has the bit of every step set. Where it has no multiple of one, the sampler takes the finest.
    bins["steps"] = 2 ** len(steps) - 1
    of_values = bins[1:]
    if shares is None:
        of_values["score"] = np.arange(len(lows))
    else:
        middle_rank = np.cumsum(shares) - shares / 2
        of_values["share"] = shares
        of_values["score"] = ndtri(middle_rank.clip(_EXTREME_RANK, 1 - _EXTREME_RANK))
    return NumberCodec(bins=bins, steps=np.array(steps, float), popular=np.zeros(0, POPULAR))


def bare_world(coding: Coding) -> World:
    """A world in which each common value has a code of its own, and all others share the next."""
    return World(leaders=len(coding.values), minor_adoptions=np.zeros(0), minor_prices=np.zeros(0), anonymous=None)


def design_of(coding: Coding, declared: Declared) -> Design:
    """What the sampler must know of a column: its codes, and how many of its values a history remembers."""
    if not declared.is_number(coding.name):
        return Design(
            name=coding.name,
            treatment=Treatment.WORLD,
            codes=bare_world(coding).codes,
            is_constant=coding.is_constant,
            remembered=0 if coding.is_constant else MOST_REMEMBERED,
            leaders=len(coding.values),
        )
    lows, highs, shares = np.array(coding.bins).T
    return Design(
        name=coding.name,
        treatment=Treatment.NUMBER,
        codes=len(lows) + 1,
        numbers=number_codec(lows, highs, coding.steps, shares),
        is_constant=coding.is_constant,
        remembered=0 if coding.is_constant or len(lows) <= _FEW_BINS else _REMEMBERED_NUMBERS,
    )


def value_codes(column: Categories, coding: Coding) -> Ints:
    """(rows,): each one's code in the column's world."""
    place = column.positions_in(pa.array(coding.values, pa.large_string()))
    return np.where(place < 0, 0, OWN_CODE + 1 + place).astype(np.int32)


def origin_of(seconds: Floats, coding: Coding) -> Floats:
    """A further time is drawn as the seconds since this: its row's time, on the column's own grid."""
    step = coding.steps[-1]
    return seconds // step * step if step else seconds
