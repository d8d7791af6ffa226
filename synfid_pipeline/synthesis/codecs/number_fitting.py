"""Fits the codec of a column of numbers or times. This is where its real values are protected."""

import numpy as np
from scipy.ndimage import convolve1d
from scipy.special import ndtri

from ...compiled import Flags, Floats, Ints, Longs
from ...schema.holders import FEWEST_PEOPLE, Noise, bounded_counts, holders, row_weights
from .bounds import Bound, lower_bound, upper_bound
from .cells import find_cells
from .numbers import BIN, POPULAR, NumberCodec, step_of
from .smoothing import EVIDENCE, smoothed
from .steps import find_steps

_MOST_EXACT, _EXACT_SHARE = 24, 0.004
"""So many values, each with this share, get codes of their own, which the trees can then predict."""
_POPULAR_IN_A_BIN = 32
_POPULAR_EXCESS = 4
"""A price point has this many times the holders of its bin's average value."""
_COUNT_NOISE = 2.0
_FEWEST_MULTIPLES = 100
"""In a narrower bin, made-up price points would move too many rows past a rule's threshold."""
_PRIOR_PAIRS = 30
"""So many pairs of people that are just as expected join each count, so that a few people make no price points."""
_BINS_POOLED = 5
"""Each bin's pairs are counted together with its neighbours'."""
_MOST_RIVALS = 40


def fit_numbers(values: Floats, person: Ints, noise: Noise, name: str, *, is_time: bool = False) -> NumberCodec:
    """The codec for these values, both (rows,). It has only the code for null if too few people have a value."""
    random = noise.stream("numbers", name)
    is_present = np.isfinite(values)
    values, person = values[is_present] + 0.0, person[is_present]
    null_bin = _bins([(np.nan, np.nan)])
    if np.count_nonzero(np.bincount(person)) < FEWEST_PEOPLE:
        return NumberCodec(bins=null_bin, steps=np.zeros(1), popular=np.zeros(0, POPULAR))

    distinct, level = np.unique(values, return_inverse=True)
    people = holders(level, person, len(distinct))
    is_public = noise.are_enough(people, "numbers", name)
    rows = bounded_counts(level, person, len(distinct))
    is_exact = _exact_values(np.maximum(people / people.sum(), rows / rows.sum() * is_public), is_public)
    in_ranges = ~is_exact[level]
    on_a_grid = in_ranges if np.count_nonzero(np.bincount(person[in_ranges])) >= 2 * FEWEST_PEOPLE else slice(None)
    steps = find_steps(values[on_a_grid], person[on_a_grid])

    exact = _bins([(value, value) for value in distinct[is_exact]])
    ranges = _ranges(values, person, in_ranges, steps[-1], random, is_time=is_time)
    bins = np.concatenate([exact, ranges[~np.isin(ranges["low"], exact["low"]) | (ranges["low"] < ranges["high"])]])
    bins = np.concatenate([null_bin, bins[np.argsort(bins["low"] + bins["high"], kind="stable")]], dtype=BIN)
    codec = NumberCodec(bins=bins, steps=steps, popular=np.zeros(0, POPULAR))

    code_of_level = codec.encode(distinct)
    _describe_bins(codec, values, code_of_level[level], person, random)
    popular = _popular_values(codec, distinct, code_of_level, people, rows, is_public, random)
    is_unlisted = ~np.isin(distinct, popular["value"])
    _make_up_price_points(codec, distinct[is_unlisted], code_of_level[is_unlisted], people[is_unlisted], random)
    return codec.model_copy(update={"popular": popular})


def _exact_values(share: Floats, is_public: Flags) -> Flags:
    """(values,): those that get a code of their own. The two ends do, since special values such as -1 lie there.

    `share` is each one's of the holdings or, if larger, of the rows, as for a fee that its few payers pay every month.
    """
    is_exact = np.zeros(len(share), bool)
    is_exact[np.argsort(-share, kind="stable")[:_MOST_EXACT]] = True
    is_exact &= share >= _EXACT_SHARE
    is_exact[[0, -1]] = True
    return is_exact & is_public


def _bins(edges: list[tuple[float, float]]) -> np.ndarray:
    bins = np.zeros(len(edges), BIN)
    bins["low"], bins["high"] = np.reshape(edges, (-1, 2)).T
    bins["smoothing"] = 1
    return bins


def _ranges(
    values: Floats, person: Ints, in_ranges: Flags, step: float, random: np.random.Generator, *, is_time: bool
) -> np.ndarray:
    """The bins for the values that have no code of their own: cells between the bounds, and heavy tails beyond."""
    lower, upper = lower_bound(values, person, random), upper_bound(values, person, random)
    if is_time:  # Times have no true zero, from which a tail could be heavy.
        lower, upper = Bound(lower.value, lower.value), Bound(upper.value, upper.value)
    lowest, highest = sorted([lower.value, upper.value])
    # Beyond a bound whose tail is light, rows count as lying at it.
    below = (values < lowest) & (lower.tail_end < lower.value)
    above = (values > highest) & (upper.tail_end > upper.value)
    is_inner = in_ranges & ~below & ~above
    cells = find_cells(values[is_inner].clip(lowest, highest), person[is_inner], step, random)
    bins = _bins(cells)
    bins["low"], bins["high"] = bins["low"].clip(min=lowest), bins["high"].clip(max=highest)

    # The clipping must not make a value of the bound itself.
    is_only_the_bound = (bins["low"] == bins["high"]) & np.isin(bins["low"], [lowest, highest])
    bins = bins[~is_only_the_bound] if len(bins) > is_only_the_bound.sum() else bins

    tails = _bins([(lower.tail_end, np.nextafter(lowest, -np.inf)), (np.nextafter(highest, np.inf), upper.tail_end)])
    tails["tail_index"] = lower.tail_index, upper.tail_index
    bins = np.concatenate([bins, tails[[np.any(below & in_ranges), np.any(above & in_ranges)]]])
    if step == 0:
        return bins
    bins["low"], bins["high"] = _on_grid(bins["low"], step, np.ceil), _on_grid(bins["high"], step, np.floor)
    return bins[bins["low"] <= bins["high"]]


def _on_grid(values: Floats, step: float, rounding: np.ufunc) -> Floats:
    """The multiples of the step next to the values. A division gives 0.3 where a product gives 0.30000000000000004."""
    if step >= 1:
        return np.asarray(rounding(values / step) * step)
    per_unit = round(1 / step)
    nearest = np.rint(values * per_unit) / per_unit
    return np.where(nearest == values, values, rounding(values * per_unit) / per_unit)


def _describe_bins(codec: NumberCodec, values: Floats, code: Ints, person: Ints, random: np.random.Generator) -> None:
    """Fill in each bin's share, score, tilt and steps."""
    bins = codec.bins[1:]
    # As a tree's root counts them. Otherwise its counts times `smoothing` would not be smooth.
    counts = bounded_counts(code, person, len(codec.bins), row_weights(person))[1:]
    noisy = (counts + random.laplace(0, _COUNT_NOISE / 2, len(bins))).clip(min=1)
    bins["score"] = ndtri((np.cumsum(noisy) - noisy / 2) / noisy.sum()).round(2)
    smooth, smooth_tilts = smoothed(bins, noisy, holders(code, person, len(codec.bins))[1:], codec.steps[-1])
    bins["share"], bins["smoothing"] = smooth / smooth.sum(), (smooth / counts.clip(min=1)).round(2)

    # Each person's rows in a bin count as one.
    _, holding, rows = np.unique(person.astype(np.int64) * len(codec.bins) + code, False, True, True)
    low, width = codec.bins["low"][code], (codec.bins["high"] - codec.bins["low"])[code]
    place = np.divide(values - low, width, out=np.full(len(values), 0.5), where=width > 0).clip(0, 1)
    weight = 1 / rows[holding]
    people = np.bincount(code, weight, len(codec.bins))[1:]
    lean = np.bincount(code, weight * (place - 0.5), len(codec.bins))[1:] + random.laplace(0, 0.5, len(bins))
    tilts = 6 * lean / (people + FEWEST_PEOPLE)
    standard_error = np.sqrt(3 / (people + FEWEST_PEOPLE))  # An even place has a variance of 1 / 12.
    is_chance = np.abs(tilts - smooth_tilts) <= EVIDENCE * standard_error
    bins["tilt"] = np.where(is_chance, smooth_tilts, tilts).clip(-1, 1).round(1)

    for position, step in enumerate(codec.steps):
        has_multiple = np.floor(bins["high"] / step + 1e-9) >= bins["low"] / step - 1e-9 if step else True
        is_its_step = step_of(bins["low"], codec.steps) == position
        bins["steps"] |= np.where(bins["low"] == bins["high"], is_its_step, has_multiple).astype(np.int64) << position


def _popular_values(
    codec: NumberCodec,
    distinct: Floats,
    code: Ints,
    people: Longs,
    rows: Floats,
    is_public: Flags,
    random: np.random.Generator,
) -> np.ndarray:
    """The price points within the ranges, as `POPULAR`, whose places are noted in the bins. Arrays are (values,).

    Other values are not listed, however many hold them: their counts would show who has them.
    """
    step = step_of(distinct, codec.steps)
    cell = code * len(codec.steps) + step
    low, high = codec.bins["low"][code], codec.bins["high"][code]
    with np.errstate(divide="ignore", invalid="ignore"):
        by_chance = np.bincount(cell, people)[cell] / (1 + (high - low) / codec.steps[step])
    is_inside = (low < high) & (low <= distinct) & (distinct <= high)
    chosen = np.flatnonzero(is_public & is_inside & (people >= _POPULAR_EXCESS * by_chance + FEWEST_PEOPLE))
    chosen = chosen[np.lexsort((-people[chosen], code[chosen]))]
    rank_in_bin = np.arange(len(chosen)) - np.searchsorted(code[chosen], code[chosen])
    chosen = chosen[rank_in_bin < _POPULAR_IN_A_BIN]

    noisy_rows = rows.copy()
    noisy_rows[chosen] = (rows[chosen] + random.laplace(0, _COUNT_NOISE, len(chosen))).clip(min=1)
    popular = np.zeros(len(chosen), POPULAR)
    popular["value"], popular["step"] = distinct[chosen], step[chosen]
    popular["chance"] = noisy_rows[chosen] / np.bincount(cell, noisy_rows)[cell[chosen]]
    codes = np.arange(len(codec.bins))
    codec.bins["first_popular"] = np.searchsorted(code[chosen], codes)
    codec.bins["end_popular"] = np.searchsorted(code[chosen], codes, side="right")
    return popular


def _make_up_price_points(
    codec: NumberCodec, distinct: Floats, code: Ints, people: Longs, random: np.random.Generator
) -> None:
    """Set the bins' `rivals`, so that two people have the same amount as often as real ones do. Arrays are (values,).

    Most real price points have too few holders to be written. The best of m draws by a fixed, arbitrary luck makes a
    pair of equal values m² / (2m - 1) times as likely, which is about m / 2.
    """
    bins, step = codec.bins, codec.steps[-1]
    if step == 0:
        return
    multiples = np.nan_to_num((bins["high"] - bins["low"]) / step) + 1
    is_wide = multiples >= _FEWEST_MULTIPLES
    is_counted = (step_of(distinct, codec.steps) == len(codec.steps) - 1) & is_wide[code]
    holdings = np.bincount(code, people * is_counted, len(bins))
    pairs = np.bincount(code, people * (people - 1) / 2 * is_counted, len(bins))
    by_chance = holdings * (holdings - 1) / 2 / multiples

    def with_neighbours(counts: Floats) -> Floats:
        return np.asarray(convolve1d(counts, np.ones(_BINS_POOLED), mode="constant"))

    noisy_pairs = pairs + random.laplace(0, _COUNT_NOISE, len(bins))
    overall = max((noisy_pairs[is_wide].sum() + _PRIOR_PAIRS) / (by_chance.sum() + _PRIOR_PAIRS), 1)
    excess = (with_neighbours(noisy_pairs) + _PRIOR_PAIRS) / (with_neighbours(by_chance) + _PRIOR_PAIRS / overall)
    excess = excess.clip(min=1)
    draws = excess + np.sqrt(excess * (excess - 1))  # That formula, solved for m.
    bins["rivals"] = np.where(is_wide, np.floor(draws - 1).clip(max=_MOST_RIVALS), 0)
