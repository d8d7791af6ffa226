"""Amounts, lengths, bursts or places that only one or two real people come near, and that the table shows too.

Each person has an extreme of each *quantity*, such as their largest amount. A real one is *lone* if it lies far beyond
the crowd's. It is given away if the table has one near it, which stands as far apart from the table's own crowd.
Other real people have heavy tails too, but seldom a gap at the same place.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Ints, Longs
from ...tables.events import Events
from ...tables.times import SECOND
from .chance import FEWEST, Excess, allowing_for
from .tables import SearchedTables
from .tails import chance_of_gap, chance_of_standing_apart, highest_first

BURST = 600 * SECOND
"""A burst is a person's rows within so long."""
_NEAR, _FAR = np.log(2), np.log(3)
"""Extremes are near within a factor of two, and a lone one is at least three times the crowd's largest."""
_MOST_LONE, _MOST_NEAR = 5, 2
"""How many may lie beyond the crowd, and how many of them near each other."""
_COUNT_OFFSET = 2
"""Added to counts, since 3 rows against 1 is no leap."""
_APART_BY_ITSELF = 0.05
"""The table's own gap must be this unlikely, or a table with a wide tail would pass through every real outlier."""

Extremes = Callable[[Events, Ints], Floats]
"""From a table and (rows,) each row's person: (people,) each one's extreme."""


class Outliers(NamedTuple):
    """The test of one quantity. Its share is of the lone extremes that the table shows."""

    about: str
    """To follow "real people stand alone by"."""
    lone: int
    shown: int
    excess: Excess


def outliers(tables: SearchedTables) -> list[Outliers]:
    """A test of each quantity, with p-values that allow for the others. Empty if the tables are too small."""
    if min(tables.real.parts[0].entities, len(tables.synthetic.parts[0])) < FEWEST:
        return []
    quantities = dict(_quantities(tables))
    of_real = {about: _lone(ranked) for about, ranked in _ranked(tables, tables.real_parts(), quantities).items()}
    with_lone = {about: quantities[about] for about, (lone, _) in of_real.items() if len(lone)}
    of_table = _ranked(tables, tables.synthetic, with_lone) if with_lone else {}
    tests = [
        _tested(about, *of_real[about], of_table[about])
        if about in with_lone
        else Outliers(about, 0, 0, Excess(0, 0, 1))
        for about in quantities
    ]
    tests.append(_moments(tables))
    return [test._replace(excess=allowing_for(len(tests), test.excess)) for test in tests]


def _quantities(tables: SearchedTables) -> Iterator[tuple[str, Extremes]]:
    """Both ends of each column of numbers or dates, from its median. So a far place shows in its coordinates."""
    real = tables.real.parts[0]
    for name, column in real.columns.items():
        values = column.values if tables.schema.columns[name].kind in ("number", "time") else np.empty(0)
        if np.isfinite(values).any():
            middle = float(np.median(values[np.isfinite(values)]))
            yield f"high values of {name!r}", partial(_furthest, name, middle, 1)
            yield f"low values of {name!r}", partial(_furthest, name, middle, -1)
    if tables.synthetic.parts[0].ids:
        yield "the length of their history", lambda _, person: _offset(np.bincount(person))
        yield "the size of a burst", _largest_bursts


def _offset(counts: Longs) -> Floats:
    return np.asarray(counts + _COUNT_OFFSET, float)


def _furthest(name: str, middle: float, direction: int, events: Events, person: Ints) -> Floats:
    furthest = np.zeros(person.max(initial=-1) + 1)
    np.maximum.at(furthest, person, np.nan_to_num(direction * (events.columns[name].values - middle), posinf=0))
    return furthest


def _burst_sizes(events: Events, person: Ints) -> Longs:
    """(rows,): how many rows its person has from this one on, within `BURST`."""
    seconds = (events.time - events.time.min()) // SECOND
    order = np.argsort(person, kind="stable")
    # People lie end to end on one clock, too far apart for a burst to span two.
    clock = (person * (seconds.max() + 2 * BURST // SECOND) + seconds)[order]
    sizes = np.empty(len(events), np.int64)
    sizes[order] = np.searchsorted(clock, clock + BURST // SECOND, "right") - np.arange(len(clock))
    return sizes


def _largest_bursts(events: Events, person: Ints) -> Floats:
    largest = np.zeros(person.max() + 1, np.int64)
    np.maximum.at(largest, person, _burst_sizes(events, person.astype(np.int64)))
    return _offset(largest)


def _ranked(tables: SearchedTables, parts: Iterable[Events], quantities: dict[str, Extremes]) -> dict[str, Floats]:
    """For each quantity, all people's extremes as `highest_first` gives them. Each part is read once."""
    by_part: dict[str, list[Floats]] = {about: [] for about in quantities}
    for part in filter(len, parts):
        person = tables.people(part)
        for about, extremes in quantities.items():
            by_part[about].append(extremes(part, person))
    return {about: highest_first(np.concatenate(by_part.pop(about))) for about in quantities}


def _lone(ranked: Floats) -> tuple[Floats, float]:
    """The lone ones among the real people's ranked extremes, and the p-value of the gap below them."""
    gaps = -np.diff(ranked[: _MOST_LONE + 1])
    chances = {int(above): chance_of_gap(ranked, int(above)) for above in 1 + np.flatnonzero(gaps >= _FAR)}
    if not chances:
        return np.empty(0), 1.0
    beyond = ranked[: max(chances)]
    company = np.sum(np.abs(beyond[:, None] - beyond) <= _NEAR, axis=1)
    return beyond[company <= _MOST_NEAR], min(1.0, _MOST_LONE * min(chances.values()))


def _tested(about: str, lone: Floats, p_of_real: float, ranked: Floats) -> Outliers:
    """The test of one quantity, from what `_lone` gives for the real people and the table's `ranked` extremes."""
    shown = [extreme for extreme in lone if np.any(np.abs(ranked - extreme) <= _NEAR)]
    p_of_table = chance_of_standing_apart(ranked, min(shown) - _NEAR) if shown else 1.0
    product = max(p_of_real * p_of_table, np.finfo(float).tiny)
    p_value = product * (1 - np.log(product)) if p_of_table <= _APART_BY_ITSELF else 1.0  # Fisher's combination.
    return Outliers(about, len(lone), len(shown), Excess(len(shown) / len(lone), 0, float(p_value)))


def _moments(tables: SearchedTables) -> Outliers:
    """The test for a crowd in the table at the moment of a lone real burst, whichever entities it is dealt to."""
    about, real = "a burst at one moment", tables.real.parts[0]
    person = tables.people(real)
    largest = _largest_bursts(real, person)
    lone, _ = _lone(highest_first(largest))
    if not len(lone):
        return Outliers(about, 0, 0, Excess(0, 0, 1))
    sizes, times = _burst_sizes(real, person.astype(np.int64)), tables.synthetic.parts[0].time
    p_values = []
    for who in np.flatnonzero(np.isin(np.log(largest), lone)):
        burst_time = real.time[np.argmax(np.where(person == who, sizes, 0))]
        # How many rows the table would have around then, were it like the other real people.
        real_by_others = np.count_nonzero((_stretch_of(real.time, burst_time) == 0) & (person != who))
        by_others = real_by_others * len(times) / len(real)
        stretches, counts = np.unique(_stretch_of(times, burst_time), return_counts=True)
        crowd = counts[stretches == 0].sum()
        is_theirs = np.log(crowd + 1) - np.log(by_others + 1) >= _FAR
        # Each lone burst is one more try.
        p_values.append(len(lone) * _chance_of_crowd(crowd, counts) if is_theirs else 1.0)
    shown = sum(p_value <= _APART_BY_ITSELF for p_value in p_values)
    return Outliers(about, len(lone), shown, Excess(shown / len(lone), 0, min([1.0, *p_values])))


def _stretch_of(times: Longs, burst_time: int) -> Longs:
    """The number of each time's stretch. The stretch 0 holds the burst, with a burst's length to spare on each side."""
    return (times - (burst_time - BURST)) // (3 * BURST)


def _chance_of_crowd(crowd: int, counts: Longs) -> float:
    """How often a span that is named beforehand has so many rows, given the `counts` of all spans that have any."""
    as_crowded = float(np.mean(counts >= crowd))
    is_largest = np.count_nonzero(counts >= crowd) == 1
    return as_crowded * chance_of_gap(highest_first(_offset(counts)), 1) if is_largest else as_crowded
