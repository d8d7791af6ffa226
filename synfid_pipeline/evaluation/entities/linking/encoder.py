"""Turns a table into the arrays that the kernels read, on scales that the real table sets."""

import json
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ....compiled import Floats, Hashes, Ints, Longs, kernel
from ....tables.events import Events
from ....tables.times import SECOND
from .arrays import EncodedRows, Occurrences, ValueCounts
from .attributes import Attribute, SuccessivePairs, degrees, has_role, keys_and_quantities
from .bins import count_bin, gap_bin
from .records import OCCURRENCE, ROW, TIER_QUANTILES

_NAMED_VALUES = 8
"""So many of a key's commonest values have a bin of their own. The rest are known only by how rare they are."""
_LEAST_NAMED_SHARE = 0.01
_SCORE_GRID = np.linspace(-4, 4, 257)
"""The normal scores at which a quantity's real quantiles are kept."""
_NEVER_AGAIN = 15
"""The bin of the gap to a value's next row, where there is none."""
_ROWS_PER_STRAGGLER = 1000
"""The last row in so many is left out of the table's end, so that a few late dates do not stretch it."""
_LARGEST_SPEND = 1e9
"""In median amounts. It keeps sums finite in 32 bits."""
_RARITY_BINS_PER_HALVING = 1.2
_ARRAY_FIELDS = "commonest", "rarest", "quantiles", "usual_class", "usual_amount", "agreement"


@dataclass(frozen=True, eq=False)
class RowEncoder:
    """What the real table decides about reading any table."""

    keys: list[Attribute]
    quantities: list[Attribute]
    commonest: Hashes
    """(key, named value); a key with fewer common values repeats its first."""
    rarest: Longs
    """(key,): its last bin of rarity. A larger table has rarer values, for which there would be no weights."""
    quantiles: Floats
    """(quantity, score on the grid)"""
    usual_class: Hashes
    """(1,): the commonest class."""
    usual_amount: Floats
    """(1,): the median of the amounts' sizes, without zeros."""
    agreement: Floats
    """(key,): Cohen's kappa between rows that follow each other within an entity, and at least 0."""

    @classmethod
    def of(cls, real: Events, identifiers: Collection[str]) -> "RowEncoder":
        """Choose the keys and the quantities of a table with ids, and take its scales."""
        pairs = SuccessivePairs.of(real)
        keys, quantities = keys_and_quantities(real, pairs, identifiers)

        # For each key: the hashes of the values that get a bin of their own, and the bin of its rarest value.
        commonest, rarest = [], []
        for key in keys:
            codes, hashes = key.codes(real)
            counts = np.bincount(codes)
            commonest.append(_commonest(counts, hashes))
            rarest.append(_rarity_bins(counts).max())

        quantiles = [_quantiles(quantity.numbers(real)) for quantity in quantities]  # (quantity, score on the grid)
        amounts = _amounts(real)
        usual_amount = np.median(amounts[amounts > 0]) if amounts.any() else 1.0
        return cls(
            keys=keys,
            quantities=quantities,
            commonest=np.array(commonest, np.uint64),
            rarest=np.array(rarest),
            quantiles=np.array(quantiles).reshape(-1, len(_SCORE_GRID)),
            usual_class=_usual_class(real),
            usual_amount=np.array([usual_amount]),
            agreement=np.array([max(0, pairs.agreement(key)) for key in keys]),
        )

    def encode(self, events: Events) -> tuple[EncodedRows, ValueCounts]:
        """Encode a table in time order.

        Returns:
            Its rows as the kernels read them, and how often each value of each key occurs.
        """
        seconds = (events.time - events.time[0]) / SECOND
        occurrences, value_counts = self._occurrences(events, seconds)
        scores = np.empty((len(events), len(self.quantities)), np.float32)
        for index, quantity in enumerate(self.quantities):
            scores[:, index] = _normal_scores(quantity.numbers(events), self.quantiles[index])
        stragglers = len(events) // _ROWS_PER_STRAGGLER
        end = float(seconds[-1 - stragglers])
        return EncodedRows(self._row_records(events, seconds), occurrences, scores, end), value_counts

    def _row_records(self, events: Events, seconds: Floats) -> np.ndarray:
        """(row,): records of ROW, given each row's seconds since the first."""
        records = np.zeros(len(events), ROW)
        records["time"] = seconds
        records["spend"] = np.minimum(_amounts(events) / self.usual_amount, _LARGEST_SPEND)
        tier_edges = np.quantile(records["spend"], TIER_QUANTILES)
        records["tier"] = np.searchsorted(tier_edges, records["spend"])
        if has_role(events, "label"):
            records["rare"] = events.role("label").hashes() != self.usual_class
        if Attribute("place") in self.keys:
            records["x"], records["y"], records["z"] = _on_unit_sphere(events)
        else:
            records["x"] = records["y"] = records["z"] = np.nan
        return records

    def _occurrences(self, events: Events, seconds: Floats) -> tuple[Occurrences, ValueCounts]:
        """Encode the match keys.

        Args:
            seconds: (row,), the time since the first row.

        Returns:
            Each row's values, as (row, key), and how often each value occurs.
        """
        occurrences = np.empty((len(events), len(self.keys)), OCCURRENCE)
        counts_by_key = []
        first_code = 0
        for key, attribute in enumerate(self.keys):
            codes, hashes = attribute.codes(events)
            counts = np.bincount(codes)
            # The commonest real values each have a bin, by rank. The others follow, binned by how rare they are.
            value_bins = _NAMED_VALUES + np.minimum(_rarity_bins(counts), self.rarest[key])
            for rank in reversed(range(_NAMED_VALUES)):  # Backwards, so that a repeated value keeps its first rank.
                value_bins[hashes == self.commonest[key, rank]] = rank
            _fill_key(occurrences, key, codes, first_code, value_bins, seconds)
            counts_by_key.append(
                ValueCounts(np.full(len(counts), key), counts, hashes + np.uint64(key), is_null=hashes == 0)
            )
            first_code += len(counts)
        return occurrences, ValueCounts._make(np.concatenate(field) for field in zip(*counts_by_key, strict=True))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The encoder as plain arrays, for the store."""
        attributes = json.dumps([self.keys, self.quantities]).encode()
        arrays = {name: getattr(self, name) for name in _ARRAY_FIELDS}
        return arrays | {"attributes": np.frombuffer(attributes, np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "RowEncoder":
        """The inverse of `to_arrays`. Other arrays are ignored."""
        keys, quantities = json.loads(arrays["attributes"].tobytes())
        return cls(
            keys=[Attribute(*key) for key in keys],
            quantities=[Attribute(*quantity) for quantity in quantities],
            **{name: arrays[name] for name in _ARRAY_FIELDS},
        )


@kernel
def _fill_key(
    occurrences: Occurrences, key: int, codes: Ints, first_code: int, value_bins: Longs, seconds: Floats
) -> None:
    """Fill `occurrences[:, key]`, from the last row backwards, so that each row knows its value's future.

    Args:
        codes: (row,), the values, numbered from 0 within this key.
        first_code: What is added to those to make them unique among all keys.
        value_bins: (value,)
        seconds: (row,), the times.
    """
    later_rows = np.zeros(len(value_bins), np.int32)
    next_time = np.zeros(len(value_bins))
    for row in range(len(codes) - 1, -1, -1):
        occurrence, code = occurrences[row, key], codes[row]
        occurrence.value = first_code + code
        occurrence.value_bin = value_bins[code]
        occurrence.later_rows = count_bin(later_rows[code])
        if later_rows[code]:
            occurrence.next_gap = min(_NEVER_AGAIN - 1, gap_bin(next_time[code] - seconds[row]) // 2)
        else:
            occurrence.next_gap = _NEVER_AGAIN
        later_rows[code] += 1
        next_time[code] = seconds[row]


def _usual_class(real: Events) -> Hashes:
    """(1,): the hash of the commonest class, or 0 without a label."""
    if not has_role(real, "label"):
        return np.zeros(1, np.uint64)
    classes, sizes = np.unique(real.role("label").hashes(), return_counts=True)
    return classes[[sizes.argmax()]]


def _amounts(events: Events) -> Floats:
    """(row,): the amounts without their signs, and 0 where there is none."""
    if not has_role(events, "amount"):
        return np.zeros(len(events))
    return np.abs(np.nan_to_num(events.role("amount").values))


def _on_unit_sphere(events: Events) -> tuple[Floats, Floats, Floats]:
    """Each row's place as x, y and z, between which distances need no trigonometry."""
    north, east = (np.radians(angle).astype(np.float32) for angle in degrees(events))
    return np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)


def _rarity_bins(counts: Longs) -> Longs:
    """(value,): how rare each is on a log scale, given its rows. With the named values, the bins number 32."""
    halvings = np.log2(counts.sum() / counts)
    last_bin = 31 - _NAMED_VALUES
    return np.asarray(np.minimum(last_bin, _RARITY_BINS_PER_HALVING * halvings), np.int64)


def _commonest(counts: Longs, hashes: Hashes) -> Hashes:
    """The hashes of the values that get a bin of their own, commonest first, padded with the first."""
    ranked = np.lexsort((hashes, -counts))[:_NAMED_VALUES]
    named = np.count_nonzero(counts[ranked] > _LEAST_NAMED_SHARE * counts.sum())
    commonest = np.full(_NAMED_VALUES, hashes[ranked[0]], np.uint64)
    commonest[:named] = hashes[ranked[:named]]
    return commonest


def _quantiles(numbers: Floats) -> Floats:
    """For each normal score on the grid, the number that has it. NaNs are left out."""
    known = np.sort(numbers[~np.isnan(numbers)])
    scores = ndtri((np.arange(len(known)) + 0.5) / len(known))  # Each number's own normal score, by its rank.
    first_to_reach = np.searchsorted(scores, _SCORE_GRID)
    return known[np.minimum(first_to_reach, len(known) - 1)]


def _normal_scores(numbers: Floats, quantiles: Floats) -> Floats:
    """Each number's normal score, by interpolation. NaN stays NaN.

    Args:
        numbers: (row,)
        quantiles: (score on the grid,), the real numbers that have those scores.
    """
    # A common number spans several points of the grid, and gets their mean score.
    distinct, tie = np.unique(quantiles, return_inverse=True)
    mean_scores = np.bincount(tie, _SCORE_GRID) / np.bincount(tie)
    return np.where(np.isnan(numbers), np.nan, np.interp(numbers, distinct, mean_scores))
