"""An attacker's scores for whether a person was trained on, given their real rows and the synthetic table.

The *candidates* are members, who were trained on, and others. No score knows which is which, so under a table that
gives nobody away each has an AUC of a half.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ...compiled import Floats, Ints, Longs
from ...streams import seeded
from ...tables.columns import Column, Numbers
from ...tables.events import Events
from ...tables.times import SECOND
from .matching import SearchScale, best_matches
from .tables import WholeTable

Family = Literal[
    "their nearest rows",
    "rows at their times",
    "the density of their values",
    "their history's outline",
    "guessing a column from the rest",
    "their part in the totals",
]
_ROWS_EACH = 4
"""About how many of a person's rows look for their neighbours. It bounds the cost."""
_MINUTES = (1, 5, 30)
"""How near a person's times the table's rows are counted."""
_SHIFTS = (-8, -4, 4, 8)
"""In those widths: where the table's usual density is read."""
MOST_COLUMNS, _MOST_GUESSED = 6, 4
"""The most informative ones. They bound the cost, and the allowance for trying many scores."""
_ROWS_PER_BIN = 8
"""Of the candidates', so that one person's rows can show in a bin."""
_NEIGHBOURS = 8
"""The nearest is held against so many, since it is near wherever rows are dense."""
_MOST_ROWS = 100_000
"""Of the table, among which neighbours are sought."""


class Score(NamedTuple):
    family: Family
    of_people: Floats
    """(people,): higher for those who look like members."""
    variant: str = ""
    """Which of its family it is, such as "near 'amount'"."""


@dataclass(frozen=True)
class Candidates:
    rows: Events
    """In any order."""
    person: Ints
    """(rows,), numbered from 0."""

    @cached_property
    def lengths(self) -> Longs:
        return np.bincount(self.person)

    @cached_property
    def few_rows_each(self) -> "Candidates":
        """At most `_ROWS_EACH` rows of every person, at random."""
        shuffled = seeded(0, "membership rows").permutation(len(self.person))
        by_person = shuffled[np.argsort(self.person[shuffled], kind="stable")]
        rank = np.arange(len(by_person)) - (np.cumsum(self.lengths) - self.lengths)[self.person[by_person]]
        rows = by_person[rank < _ROWS_EACH]
        return Candidates(self.rows.take(rows), self.person[rows])

    def summed(self, of_rows: Floats) -> Floats:
        """(people,): each one's total, scaled so that long histories stand out only by what they add up to."""
        return np.asarray(np.bincount(self.person, of_rows - of_rows.mean()) / np.sqrt(self.lengths))


def nearest_rows(candidates: Candidates, table: WholeTable, names: Sequence[str]) -> Iterator[Score]:
    """How far the best match of a person's rows stands out, on average."""
    if len(names) < 2:
        return
    asked, scale = candidates.few_rows_each, SearchScale(table, names)
    parts = ((part, np.zeros(len(part), np.uint64)) for part in table)
    standing_out = best_matches(scale, scale.queries(asked.rows), parts).standing_out
    yield Score("their nearest rows", np.bincount(asked.person, standing_out) / asked.lengths)


def rows_at_their_times(candidates: Candidates, table: WholeTable) -> Iterator[Score]:
    """Whether the table has more rows at a person's times than shortly before and after."""
    written = np.sort(np.concatenate([part.time for part in table.parts]))
    order = np.argsort(candidates.rows.time)  # Sorted times are far quicker to look up.
    times = candidates.rows.time[order]

    def log_density(at: Longs, width: int) -> Floats:
        rows = np.searchsorted(written, at + width, "right") - np.searchsorted(written, at - width)
        return np.asarray(np.log(rows + 1.0))

    for minutes in _MINUTES:
        width = minutes * 60 * SECOND
        usual = np.mean([log_density(times + shift * width, width) for shift in _SHIFTS], axis=0)
        excess = np.empty(len(times))
        excess[order] = log_density(times, width) - usual
        yield Score("rows at their times", candidates.summed(excess), f"within {minutes} min")


def density_of_values(candidates: Candidates, table: Events, names: Sequence[str]) -> Iterator[Score]:
    """Whether the table has more rows with a person's values, or near them, than the other candidates explain."""
    for name in names[:MOST_COLUMNS]:
        ours, theirs = candidates.rows.column(name), table.column(name)
        yield Score("the density of their values", _surplus(candidates, ours.hashes(), theirs.hashes()), f"of {name!r}")
        if isinstance(ours, Numbers):
            edges = np.unique(np.sort(ours.values)[::_ROWS_PER_BIN])
            bins = (np.searchsorted(edges, column.values, "right") for column in (ours, theirs))
            yield Score("the density of their values", _surplus(candidates, *bins), f"near {name!r}")


def _surplus(candidates: Candidates, cells: np.ndarray, table_cells: np.ndarray) -> Floats:
    """(people,): the table's surplus of rows in their cells. Both arrays have a cell for each row of their table."""
    known, cell = np.unique(cells, return_inverse=True)
    written = np.sort(table_cells)
    found = (np.searchsorted(written, known, "right") - np.searchsorted(written, known))[cell]
    _, pair, pair_sizes = np.unique(cell * len(candidates.lengths) + candidates.person, False, True, True)
    own = pair_sizes[pair]
    expected = (np.bincount(cell)[cell] - own) * len(table_cells) / len(cells)
    # One person's rows make no difference to a crowded cell, so its noise is weighed down.
    return candidates.summed(np.log((found + 0.5) / (expected + 0.5)) / np.sqrt(own * (expected + 1)))


def outlines(events: Events, person: Ints, names: Sequence[str]) -> Floats:
    """(people, feature): each one's number of rows, and their lowest, mean and highest value in columns of numbers."""
    lengths = np.bincount(person)
    order, starts = np.argsort(person, kind="stable"), np.cumsum(lengths) - lengths
    features = [lengths.astype(float)]
    for name in names:
        values = np.nan_to_num(events.column(name).values[order], posinf=0, neginf=0)
        features += [reduce.reduceat(values, starts) for reduce in (np.minimum, np.maximum)]
        features.append(np.add.reduceat(values, starts) / lengths)
    return np.column_stack(features)


def nearest_outline(ours: Floats, theirs: Floats) -> Iterator[Score]:
    """How far the table's most similar history stands out. The arguments are the candidates' and its `outlines`."""
    if ours.shape[1] < 2 or len(theirs) < _NEIGHBOURS:
        return
    places = [
        np.column_stack([_quantiles(side[:, feature], ours[:, feature]) for feature in range(ours.shape[1])])
        for side in (ours, theirs)
    ]
    distances, _ = _nearest(*places)
    least = 1 / len(ours)  # The step between two quantiles.
    yield Score("their history's outline", np.log((distances[:, -1] + least) / (distances[:, 0] + least)))


def guessed_columns(candidates: Candidates, table: Events, names: Sequence[str]) -> Iterator[Score]:
    """Attribute inference: how much better the nearest row in the other columns gives a column than the next few do."""
    names = names[:MOST_COLUMNS]
    if len(names) < 2:
        return
    asked, table = candidates.few_rows_each, table.take(np.arange(0, len(table), 1 + len(table) // _MOST_ROWS))
    ours, theirs = (
        np.column_stack([_places(side.column(name), table.column(name)) for name in names])
        for side in (asked.rows, table)
    )
    for guessed, name in enumerate(names[:_MOST_GUESSED]):
        _, neighbours = _nearest(np.delete(ours, guessed, axis=1), np.delete(theirs, guessed, axis=1))
        errors = np.abs(theirs[neighbours, guessed] - ours[:, [guessed]])  # (row, neighbour)
        if not isinstance(table.column(name), Numbers):
            errors = np.sign(errors)
        yield Score("guessing a column from the rest", asked.summed(errors.mean(axis=1) - errors[:, 0]), repr(name))


def _places(column: Column, scale: Column) -> Floats:
    """(rows,), from 0 to 1: a number's quantile in `scale`, or a place of its own for each category."""
    return _quantiles(column.values, scale.values) if isinstance(column, Numbers) else column.hashes() / 2.0**64


def _quantiles(values: Floats, scale: Floats) -> Floats:
    return np.asarray(np.searchsorted(np.sort(scale), values) / len(scale))


def _nearest(asked: Floats, among: Floats) -> tuple[Floats, Longs]:
    """Two of (asked, `_NEIGHBOURS`): the distances and positions of the nearest points. Both are (point, axis)."""
    from scipy.spatial import KDTree  # It is slow to import, and most evaluations have no use for it.

    # A tree cannot split equal points, and would then compare each with all.
    jitter = seeded(0, "ties").random(among.shape) * 1e-9
    distances, positions = KDTree(among + jitter).query(asked, _NEIGHBOURS, eps=0.1)
    return distances, positions
