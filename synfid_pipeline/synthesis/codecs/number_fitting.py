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
from .steps import count_people, find_steps

_MOST_EXACT, _EXACT_SHARE = 24, 0.004
"""So many values, each with this share, get codes of their own, which the trees can then predict."""
_POPULAR_IN_A_BIN = 32
_POPULAR_EXCESS = 4
"""A price point has this many times the holders of its bin's average value."""
_COUNT_NOISE = 2.0
"""The scale of the Laplace noise on a count of rows."""
_SLACK = 1e-9
"""For floating point's error in a quotient that should be whole."""
_FEWEST_MULTIPLES = 100
"""In a narrower bin, made-up price points would move too many rows past a rule's threshold."""
_PRIOR_PAIRS = 30
"""So many pairs of people that are just as expected join each count, so that a few people make no price points."""
_BINS_POOLED = 5
"""Each bin's pairs are counted together with its neighbours'."""
_MOST_RIVALS = 40


def fit_numbers(values: Floats, person: Ints, noise: Noise, name: str, *, is_time: bool = False) -> NumberCodec:
    """The codec for a column's values: codes for its commonest exact values, and for ranges that hold the rest.

    It has only the code for null if too few people have a value. `values` and `person` are (rows,).
    """
    random = noise.stream("numbers", name)
    is_present = np.isfinite(values)
    values, person = values[is_present] + 0.0, person[is_present]  # Adding 0 turns -0.0 into 0.0.
    if count_people(person) < FEWEST_PEOPLE:
        return _codec(exact=_bins([]), ranges=_bins([]), steps=np.zeros(1))

    # One entry for each distinct value. The counts of rows are bounded for each person.
    distinct, value_of_row = np.unique(values, return_inverse=True)
    people = holders(value_of_row, person, len(distinct))
    rows = bounded_counts(value_of_row, person, len(distinct))
    is_public = noise.are_enough(people, "numbers", name)
    is_exact = _exact_values(people, rows, is_public)

    # The steps, such as cents, are those of the values in ranges, if enough people have such values to tell.
    in_ranges = ~is_exact[value_of_row]
    telling_rows = in_ranges if count_people(person[in_ranges]) >= 2 * FEWEST_PEOPLE else slice(None)
    steps = find_steps(values[telling_rows], person[telling_rows])

    exact = _bins([(value, value) for value in distinct[is_exact]])
    ranges = _ranges(values, person, in_ranges, steps[-1], random, is_time=is_time)
    codec = _codec(exact, ranges, steps)

    code_of_value = codec.encode(distinct)
    _describe_bins(codec, values, code_of_value[value_of_row], person, random)
    popular = _popular_values(codec, distinct, code_of_value, people, rows, is_public, random)
    is_unlisted = ~np.isin(distinct, popular["value"])
    _make_up_price_points(codec, distinct[is_unlisted], code_of_value[is_unlisted], people[is_unlisted], random)
    return codec.model_copy(update={"popular": popular})


def _codec(exact: np.ndarray, ranges: np.ndarray, steps: Floats) -> NumberCodec:
    """A codec with a bin for null, and then both arrays of `BIN` by their middles. It has no price points yet."""
    repeats_exact = (ranges["low"] == ranges["high"]) & np.isin(ranges["low"], exact["low"])
    bins = np.concatenate([exact, ranges[~repeats_exact]])
    ascending = bins[np.argsort(bins["low"] + bins["high"], kind="stable")]
    null_bin = _bins([(np.nan, np.nan)])
    all_bins = np.concatenate([null_bin, ascending], dtype=BIN)
    return NumberCodec(bins=all_bins, steps=steps, popular=np.zeros(0, POPULAR))


def _exact_values(people: Longs, rows: Floats, is_public: Flags) -> Flags:
    """Which values get a code of their own: the commonest, and the two ends, where special values such as -1 lie.

    All arrays have one entry for each distinct value, ascending.
    """
    # A value may be common by its rows alone, as a fee is that its few payers pay every month.
    share = np.maximum(people / people.sum(), rows / rows.sum() * is_public)
    is_exact = np.zeros(len(share), bool)
    is_exact[np.argsort(-share, kind="stable")[:_MOST_EXACT]] = True
    is_exact &= share >= _EXACT_SHARE
    is_exact[[0, -1]] = True
    return is_exact & is_public


def _bins(edges: list[tuple[float, float]]) -> np.ndarray:
    """An array of `BIN` from each bin's lowest and highest value. `_describe_bins` fills in the other fields."""
    bins = np.zeros(len(edges), BIN)
    bins["low"], bins["high"] = np.reshape(edges, (-1, 2)).T
    bins["smoothing"] = 1
    return bins


def _ranges(
    values: Floats, person: Ints, in_ranges: Flags, step: float, random: np.random.Generator, *, is_time: bool
) -> np.ndarray:
    """The bins for the values that have no code of their own: cells between the bounds, and heavy tails beyond.

    Args:
        values, person, in_ranges: (rows,). The last flags the values that have no code of their own.
        step: The finest grid that the values lie on, or 0.
    """
    lower, upper = lower_bound(values, person, random), upper_bound(values, person, random)
    if is_time:  # Times have no true zero, from which a tail could be heavy.
        lower, upper = Bound.light(lower.value), Bound.light(upper.value)
    lowest, highest = sorted([lower.value, upper.value])

    # Beyond a bound whose tail is light, rows count as lying at it.
    in_lower_tail = in_ranges & (values < lowest) & (lower.tail_end < lower.value)
    in_upper_tail = in_ranges & (values > highest) & (upper.tail_end > upper.value)
    is_inner = in_ranges & ~in_lower_tail & ~in_upper_tail
    cells = find_cells(values[is_inner].clip(lowest, highest), person[is_inner], step, random)
    inner = _within_bounds(_bins(cells), lowest, highest)

    just_below, just_above = np.nextafter(lowest, -np.inf), np.nextafter(highest, np.inf)
    tails = _bins([(lower.tail_end, just_below), (just_above, upper.tail_end)])
    tails["tail_index"] = lower.tail_index, upper.tail_index
    has_rows = [in_lower_tail.any(), in_upper_tail.any()]
    bins = np.concatenate([inner, tails[has_rows]])
    if step == 0:
        return bins

    # Each bin shrinks to the multiples of the step in it, and goes if it has none.
    bins["low"], bins["high"] = _on_grid(bins["low"], step, np.ceil), _on_grid(bins["high"], step, np.floor)
    return bins[bins["low"] <= bins["high"]]


def _within_bounds(bins: np.ndarray, lowest: float, highest: float) -> np.ndarray:
    """The bins, clipped in place. One that is left with only a bound goes, or clipping would make that a value."""
    bins["low"], bins["high"] = bins["low"].clip(min=lowest), bins["high"].clip(max=highest)
    is_only_a_bound = (bins["low"] == bins["high"]) & np.isin(bins["low"], [lowest, highest])
    return bins if is_only_a_bound.all() else bins[~is_only_a_bound]


def _on_grid(values: Floats, step: float, rounding: np.ufunc) -> Floats:
    """Each value rounded to a multiple of the step, by `np.floor` or `np.ceil`."""
    if step >= 1:
        return np.asarray(rounding(values / step) * step)
    # Dividing by 10 gives 0.3, where multiplying by 0.1 gives 0.30000000000000004.
    per_unit = round(1 / step)
    nearest = np.rint(values * per_unit) / per_unit
    return np.where(nearest == values, values, rounding(values * per_unit) / per_unit)


def _describe_bins(codec: NumberCodec, values: Floats, code: Ints, person: Ints, random: np.random.Generator) -> None:
    """Fill in the fields of the codec's bins, which `BIN` explains. `values`, `code` and `person` are (rows,)."""
    codes = len(codec.bins)
    bins = codec.bins[1:]  # Here and in the counts, [1:] leaves out the code for null.
    people = holders(code, person, codes)[1:]
    # Rows are weighed as a tree's root weighs them. Otherwise its counts times `smoothing` would not be smooth.
    counts = bounded_counts(code, person, codes, row_weights(person))[1:]
    noisy = (counts + random.laplace(0, _COUNT_NOISE / 2, len(bins))).clip(min=1)

    middle_quantile = (np.cumsum(noisy) - noisy / 2) / noisy.sum()
    bins["score"] = ndtri(middle_quantile).round(2)
    smooth = smoothed(bins, noisy, people, codec.steps[-1])
    bins["share"] = smooth.counts / smooth.counts.sum()
    bins["smoothing"] = (smooth.counts / counts.clip(min=1)).round(2)

    # A bin keeps a tilt of its own only if that plainly differs from the smooth density's.
    tilts, standard_error = _measured_tilts(codec.bins, values, code, person, random)
    is_chance = np.abs(tilts - smooth.tilts) <= EVIDENCE * standard_error
    bins["tilt"] = np.where(is_chance, smooth.tilts, tilts).clip(-1, 1).round(1)
    bins["steps"] = _step_bits(bins["low"], bins["high"], codec.steps)


def _measured_tilts(
    bins: np.ndarray, values: Floats, code: Ints, person: Ints, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each bin but null's, how far its values lean to its upper end, from -1 to 1, and the standard error of that.

    If the density rises across a bin from 1 - tilt to 1 + tilt, the mean lies tilt / 6 of its width above the middle.
    """
    # (rows,): each value's place in its bin, from 0 to 1, and a weight by which a person counts once in each bin.
    low, width = bins["low"][code], (bins["high"] - bins["low"])[code]
    place = np.divide(values - low, width, out=np.full(len(values), 0.5), where=width > 0).clip(0, 1)
    person_and_bin = person.astype(np.int64) * len(bins) + code
    _, pair_of_row, rows_of_pair = np.unique(person_and_bin, return_inverse=True, return_counts=True)
    weight = 1 / rows_of_pair[pair_of_row]

    # A person moves a bin's lean by at most 0.5, which is the noise's scale. Ten more at the middle shrink it.
    lean = np.bincount(code, weight * (place - 0.5), len(bins))[1:] + random.laplace(0, 0.5, len(bins) - 1)
    people = np.bincount(code, weight, len(bins))[1:] + FEWEST_PEOPLE
    return 6 * lean / people, np.sqrt(3 / people)  # An even place has a variance of 1 / 12, and 6 ** 2 / 12 is 3.


def _step_bits(low: Floats, high: Floats, steps: Floats) -> Longs:
    """For each bin, a bit for each step that has a multiple from `low` to `high`. An exact value has its coarsest."""
    is_exact, own_step = low == high, step_of(low, steps)
    bits = np.zeros(len(low), np.int64)
    for position, step in enumerate(steps):
        has_multiple = np.floor(high / step + _SLACK) >= low / step - _SLACK if step else True  # 0 is no grid.
        has_step = np.where(is_exact, own_step == position, has_multiple)
        bits |= has_step.astype(np.int64) << position
    return bits


def _popular_values(
    codec: NumberCodec,
    distinct: Floats,
    code: Ints,
    people: Longs,
    rows: Floats,
    is_public: Flags,
    random: np.random.Generator,
) -> np.ndarray:
    """The price points within the ranges, such as 9.99, as `POPULAR`. Each bin is told which of them are its own.

    Other values are not listed, however many hold them: their counts would show who has them.

    Args:
        distinct: The column's distinct values. `code`, `people`, `rows` and `is_public` have an entry for each.
    """
    # A value is held against its peers: the values of the same bin and the same step, such as whole euros.
    step = step_of(distinct, codec.steps)
    peer_group = code * len(codec.steps) + step
    low, high = codec.bins["low"][code], codec.bins["high"][code]
    with np.errstate(divide="ignore", invalid="ignore"):
        possible_values = 1 + (high - low) / codec.steps[step]
        people_by_chance = np.bincount(peer_group, people)[peer_group] / possible_values
    is_in_a_range = (low < high) & (low <= distinct) & (distinct <= high)
    stands_out = people >= _POPULAR_EXCESS * people_by_chance + FEWEST_PEOPLE

    # Bin by bin, the most popular first, and no more than a bin may have.
    chosen = np.flatnonzero(is_public & is_in_a_range & stands_out)
    chosen = chosen[np.lexsort((-people[chosen], code[chosen]))]
    rank_in_bin = np.arange(len(chosen)) - np.searchsorted(code[chosen], code[chosen])
    chosen = chosen[rank_in_bin < _POPULAR_IN_A_BIN]
    all_codes = np.arange(len(codec.bins))
    codec.bins["first_popular"] = np.searchsorted(code[chosen], all_codes)
    codec.bins["end_popular"] = np.searchsorted(code[chosen], all_codes, side="right")

    noisy_rows = rows.copy()
    noisy_rows[chosen] = (rows[chosen] + random.laplace(0, _COUNT_NOISE, len(chosen))).clip(min=1)
    rows_of_group = np.bincount(peer_group, noisy_rows)
    popular = np.zeros(len(chosen), POPULAR)
    popular["value"], popular["step"] = distinct[chosen], step[chosen]
    popular["chance"] = noisy_rows[chosen] / rows_of_group[peer_group[chosen]]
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

    # (codes,): the pairs of people who have the same value in the finest step, and those that even draws would give.
    multiples = np.nan_to_num((bins["high"] - bins["low"]) / step) + 1
    is_wide = multiples >= _FEWEST_MULTIPLES
    is_counted = (step_of(distinct, codec.steps) == len(codec.steps) - 1) & is_wide[code]
    holdings = np.bincount(code, people * is_counted, len(bins))
    pairs = np.bincount(code, people * (people - 1) / 2 * is_counted, len(bins))
    by_chance = holdings * (holdings - 1) / 2 / multiples

    def with_neighbours(counts: Floats) -> Floats:
        return np.asarray(convolve1d(counts, np.ones(_BINS_POOLED), mode="constant"))

    # How many times as common such pairs are as by chance. A bin with few people leans on the column's overall figure.
    noisy_pairs = pairs + random.laplace(0, _COUNT_NOISE, len(bins))
    overall = max((noisy_pairs[is_wide].sum() + _PRIOR_PAIRS) / (by_chance.sum() + _PRIOR_PAIRS), 1)
    excess = (with_neighbours(noisy_pairs) + _PRIOR_PAIRS) / (with_neighbours(by_chance) + _PRIOR_PAIRS / overall)
    excess = excess.clip(min=1)
    draws = excess + np.sqrt(excess * (excess - 1))  # That formula, solved for m.
    bins["rivals"] = np.where(is_wide, np.floor(draws - 1).clip(max=_MOST_RIVALS), 0)
