"""An entity's history as bags of words. Each view survives some disguises, and no view survives all.

A *word* is a hash that a row yields, such as of its last few amounts, and a *view* is one way of making words. Two
entities that share rare words may be copies.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Hashes, Longs, kernel, mix
from ...tables.columns import Categories, Column, Numbers
from ...tables.events import Events
from ...tables.ordering import row_hashes
from ..metrics.view import View
from .columns import entropy

NO_WORD = 0
GAPS = "the gaps between rows"
_FINE, _COARSE = 24, 8
"""Numbers fall into this many equally full bins. Coarse ones survive more noise, and need longer runs to be rare."""
_RUN_ENTROPY, _LONGEST_RUN = 9.0, 10
"""A run is long enough to hold this many nats: about one in 8,000 is like it."""
_ROWS_PER_MOMENT, _MOST_MOMENTS = 16, 50_000
"""Times fall into bins of at least this many real rows, and into about so many bins at most."""
_MOST_COLUMNS, _MOST_PAIRED = 12, 4
"""How many columns get views by themselves, and how many also together. They bound the cost."""
_SAMPLE = 20_000
"""About how many real rows the choice of views rests on."""


@dataclass(frozen=True)
class EntitySeries:
    """Rows entity by entity, in time order."""

    entity: Longs
    series: dict[str, Column]
    """The columns, and `GAPS`. A column's key is its quoted name, as findings print it."""
    _binned: dict[tuple[str, bytes], Hashes] = field(default_factory=dict)

    @classmethod
    def of(cls, events: Events, names: Sequence[str], longest: int | None = None) -> "EntitySeries":
        """The table's histories in these columns. With `longest`, only that many of each entity's first rows."""
        view = View(events)
        kept = slice(None) if longest is None else np.arange(len(events)) - view.starts[view.entity] < longest
        series = {repr(name): events.column(name).take(view.order[kept]) for name in names}
        return cls(view.entity[kept], series | {GAPS: Numbers(view.gaps[kept])})

    def shuffled(self, random: np.random.Generator) -> "EntitySeries":
        """Entities of the same sizes, each of rows from anywhere. A first row still has no gap."""
        rows, has_gap = random.permutation(len(self.entity)), ~self.series[GAPS].nulls()
        gaps = self.series[GAPS].values.copy()
        gaps[has_gap] = random.permutation(gaps[has_gap])
        series = {key: column.take(rows) for key, column in self.series.items()}
        return EntitySeries(self.entity, series | {GAPS: Numbers(gaps)})

    def symbols(self, key: str, edges: Floats | None) -> Hashes:
        """Each row's bin or, without `edges`, its exact value. A null is `NO_WORD`."""
        if edges is None:
            return self.series[key].hashes()
        binning = key, edges.tobytes()
        if binning not in self._binned:
            self._binned[binning] = _bins(self.series[key].values, edges)
        return self._binned[binning]


Words = Callable[[EntitySeries], Hashes]
"""A word for each row."""


class WordView(NamedTuple):
    """One way of turning histories into words."""

    about: str
    """To follow "alike in"."""
    words: Words


def views(real: EntitySeries, time: str) -> Iterator[WordView]:
    """The views that suit the real table, whose columns come with the most informative first."""
    rows = np.arange(0, len(real.entity), 1 + len(real.entity) // _SAMPLE)
    sample = EntitySeries(real.entity[rows], {key: column.take(rows) for key, column in real.series.items()})
    keys = [key for key in real.series if key not in (repr(time), GAPS)][:_MOST_COLUMNS]
    blurred: dict[str, Words] = {}
    for key in [*keys, GAPS]:
        exact = partial(EntitySeries.symbols, key=key, edges=None)
        nats = entropy(exact(sample))
        if nats > np.log(_COARSE):  # Otherwise a value alone tells too little.
            yield WordView(f"the values of {key}", exact)
        column = sample.series[key]
        is_coarse = isinstance(column, Categories) or nats < np.log(_COARSE)
        resolutions = [exact] if is_coarse else [_in_bins(key, column, bins) for bins in (_FINE, _COARSE)]
        blurred[key] = resolutions[0]
        for symbols in resolutions:
            yield WordView(f"the order of {key}", _in_runs(symbols, entropy(symbols(sample))))

    yield from _views_together(keys[:_MOST_PAIRED], blurred)
    # Renamed categories keep where they repeat, and scaled numbers keep their ratios.
    for key in keys[:_MOST_PAIRED]:
        if isinstance(sample.series[key], Categories):
            yield WordView(f"where {key} repeats", _in_runs(partial(_repeats, key), 0))
        else:
            steps = partial(_steps, key, _edges(_ratios(real, key)[rows], _COARSE))
            yield WordView(f"the ratios of {key}", _in_runs(steps, np.log(_COARSE)))
    if repr(time) in real.series:
        yield _view_of_times(real, repr(time))


def _in_bins(key: str, sample: Column, bins: int) -> Words:
    """A word for each row: which of so many bins its number is in. The `sample` fills them equally."""
    return partial(EntitySeries.symbols, key=key, edges=_edges(sample.values, bins))


def _views_together(keys: list[str], words_of: dict[str, Words]) -> Iterator[WordView]:
    """Of each pair of these columns, and of all. A copy in scrambled order keeps what goes together in a row."""
    groups: list[Sequence[str]] = list(combinations(keys, 2))
    if len(keys) > 2:
        groups.append(keys)
    for group in groups:
        yield WordView(" with ".join(group), partial(_joined, [words_of[key] for key in group]))


def _view_of_times(real: EntitySeries, key: str) -> WordView:
    """A word for each row: the short stretch of the real table's time that it falls in."""
    times = np.sort(real.series[key].values)
    edges = np.unique(times[:: max(_ROWS_PER_MOMENT, len(times) // _MOST_MOMENTS)])
    return WordView("the times", partial(EntitySeries.symbols, key=key, edges=edges))


def _edges(values: Floats, bins: int) -> Floats:
    """Up to `bins` - 1 edges that cut the values into equally full bins.

    Each lies midway between two values, so that a cent added to a common price leaves it in its bin.
    """
    known = values[np.isfinite(values)]
    distinct = np.unique(known)
    if len(distinct) < 2:
        return np.empty(0)
    above = np.searchsorted(distinct, np.quantile(known, np.arange(1, bins) / bins), "right").clip(1, len(distinct) - 1)
    return np.unique(distinct[above - 1] + distinct[above]) / 2


def _bins(values: Floats, edges: Floats) -> Hashes:
    """Each value's bin, counted from 1. A NaN is `NO_WORD`."""
    return np.where(np.isnan(values), NO_WORD, np.searchsorted(edges, values) + 1).astype(np.uint64)


def _joined(parts: Sequence[Words], histories: EntitySeries) -> Hashes:
    """(row,): one word made of the row's word in each of `parts`."""
    return row_hashes((words(histories) for words in parts), len(histories.entity))


def _ratios(histories: EntitySeries, key: str) -> Floats:
    """(row,): its value in the series `key` over its entity's value before, or NaN at the first."""
    values, same_entity = histories.series[key].values, np.diff(histories.entity, prepend=-1) == 0
    with np.errstate(all="ignore"):
        return np.where(same_entity, values / np.roll(values, 1), np.nan)


def _steps(key: str, edges: Floats, histories: EntitySeries) -> Hashes:
    """(row,): the bin of its `_ratios` in the series `key`."""
    return _bins(_ratios(histories, key), edges)


def _repeats(key: str, histories: EntitySeries) -> Hashes:
    """(row,): how many rows back its entity last had the same value in the series `key`, or 0 if not lately."""
    codes, entity = histories.series[key].categories.codes, histories.entity
    distance = np.zeros(len(codes), np.uint64)
    for back in range(_LONGEST_RUN, 0, -1):
        distance[back:][(codes[back:] == codes[:-back]) & (entity[back:] == entity[:-back])] = back
    return distance


def _in_runs(symbols: Words, nats_per_row: float) -> Words:
    """Words that are runs of these symbols, long enough to be rare if each symbol holds `nats_per_row`."""
    length = int(np.clip(np.ceil(_RUN_ENTROPY / max(nats_per_row, 0.1)), 2, _LONGEST_RUN))
    return lambda histories: _runs(symbols(histories), histories.entity, length)


@kernel
def _runs(symbols: Hashes, entity: Longs, length: int) -> Hashes:
    """(row,): a hash of the `length` symbols of its entity that end there, or fewer at the start of a history.

    One symbol repeated is a habit, and gives `NO_WORD`. Both arrays are (row,), entity by entity.
    """
    words, first = np.zeros(len(symbols), np.uint64), 0
    for row in range(len(symbols)):
        if entity[row] != entity[first]:
            first = row
        word, varies = np.uint64(1), False
        for earlier in range(max(first, row - length + 1), row + 1):
            word = mix(word + symbols[earlier])
            varies |= symbols[earlier] != symbols[row]
        if varies:
            words[row] = word
    return words
