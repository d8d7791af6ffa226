"""Rows, and runs of rows, as points. Each space leaves out something that a copier may have changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..assignment import seeded
from ..compiled import Floats, Longs
from ..tables.columns import Categories, Column, Numbers
from ..tables.events import Events
from ..tables.ordering import row_hashes
from ..tables.times import DAY
from .view import View

MOST_COLUMNS = 8
_GAP = object()
"""Stands for the time since the entity's last row, among column names."""
_COARSE = 0.05
"""Where two gaps are equal more often than this, as with dates, short runs of them repeat by chance."""
_SAMPLE, _KNOTS, _SLABS = 5000, 257, 8


def _thinned(column: Column) -> Column:
    rows = len(column.codes if isinstance(column, Categories) else column.values)
    return column.take(np.arange(0, rows, -(-rows // _SAMPLE) or 1))


def _column(view: View, name: Any) -> Column:
    """In the table's order."""
    if name is _GAP:
        return view.once(_GAP, lambda: Numbers(view.in_table_order(view.gaps)))
    return view.events.column(name)


class _Ranks:
    """Where a number stands among the real ones, from 0 to 1; a null is at 2."""

    def __init__(self, real: Column) -> None:
        values = _thinned(real).values
        knots = np.quantile(known if len(known := values[np.isfinite(values)]) else [0], np.linspace(0, 1, _KNOTS))
        self._knots, first, counts = np.unique(knots, return_index=True, return_counts=True)
        self._ranks = (first + counts / 2) / _KNOTS

    def __call__(self, values: Floats) -> Floats:
        return np.nan_to_num(np.interp(values, self._knots, self._ranks), nan=2)


class Points(NamedTuple):
    coordinates: Floats
    entity: np.ndarray
    group: np.ndarray
    """Points that one coincidence may bring near another entity's: an entity's or, given the time, its day's."""


@dataclass(frozen=True)
class Space:
    about: str
    """To follow "3% of"."""
    parts: Sequence[tuple[Any, int]]
    """Columns, each with how many rows back in the entity's run it is read."""
    ranks: dict[Any, _Ranks]
    """For the columns that are numbers."""

    def _runs(self, view: View) -> Longs | None:
        """By (rows back, run), the rows. Rows at one time count once, as their order is arbitrary."""
        length = max(back + (name is _GAP) for name, back in self.parts)

        def compute() -> Longs:
            apart = np.flatnonzero(view.gaps != 0)
            entity, rows = view.entity[apart], view.order[apart]
            ends = length + np.flatnonzero(entity[length:] == entity[: max(0, len(entity) - length)])
            return np.asarray(rows[ends - np.arange(length + 1)[:, None]])

        return view.once(("runs", length), compute) if length else None

    def _rows(self, view: View, part: float) -> np.ndarray:
        """A `part` of the points, taken as slabs across the first column, so that neighbours stay together."""
        runs, (name, back) = self._runs(view), self.parts[0]

        def chosen() -> Any:
            column = _column(view, name)
            place = self.ranks[name](column.values) * _SLABS if name in self.ranks else column.hashes() / 2**64
            return np.abs(place % 1 - 0.5) <= part / 2

        inside = view.once(("slabs", name), chosen) if part < 1 else np.ones(len(view.events), bool)
        return np.flatnonzero(inside)[None] if runs is None else runs[:, inside[runs[back]]]

    def _coordinates(self, view: View, rows: Sequence[Any]) -> Floats:
        """`rows` has those of each part. All categories share one axis, on which unequal ones lie far apart."""
        taken = [(name, _column(view, name).take(own)) for (name, _), own in zip(self.parts, rows, strict=True)]
        axes = [self.ranks[name](column.values) for name, column in taken if name in self.ranks]
        if categories := [column.hashes() for name, column in taken if name not in self.ranks]:
            axes.append((row_hashes(categories, len(rows[0])) >> np.uint64(32)).astype(float))
        return np.column_stack(axes)

    def points(self, view: View, part: float) -> Points:
        rows, ids = self._rows(view, part), view.events.ids
        coordinates = self._coordinates(view, [rows[back] for _, back in self.parts])
        entity, timed = ids.codes[rows[0]] if ids else rows[0], self.parts[0][0] == view.events.schema.roles["time"]
        return Points(coordinates, entity, entity + timed * (view.events.time[rows[0]] // DAY << 32))

    def shuffled(self, view: View, part: float, count: int) -> Floats:
        """Points whose parts come from different rows."""
        rows, random = self._rows(view, part), seeded(0, "shuffled")
        everywhere = self._rows(view, 1) if part < 1 else rows
        pools = [rows[self.parts[0][1]], *(everywhere[back] for _, back in self.parts[1:])]
        return self._coordinates(view, [random.choice(pool, count) for pool in pools])


def _comparable(real: Events, synthetic: Events, name: str) -> bool:
    """Not where values belong to one entity or row, or have been made anew."""
    known, own = real.column(name), _thinned(synthetic.column(name))
    if isinstance(known, Categories):
        second = real.entity.codes % 2 == 1
        in_first = np.append(known.take(~second).counts() > 0, True)
        unseen = own.categories.positions_in(known.text) == len(known.levels)
        shared = in_first[_thinned(known.take(second)).categories.codes]
        least = 0.05 if name == real.schema.roles.get("merchant") else 0.5  # A small table sees few merchants twice.
        return bool(len(shared) and shared.mean() > least and unseen.mean() < 0.5 and not own.nulls().all())
    values = _thinned(known).values
    values = values[~np.isnan(values)]
    plain = not real.schema.roles_of(name) and real.schema.kinds[name] != "time"
    if not len(values) or (plain and np.all(values % 1 == 0) and len(np.unique(values)) > 0.95 * len(values) > 100):
        return False
    return bool(np.mean((own.values >= values.min()) & (own.values <= values.max())) > 0.1 or own.nulls().mean() > 0.5)


def _alike(column: Column) -> float:
    """The chance that two rows have the same value."""
    counts = np.unique(_thinned(column).hashes(), return_counts=True)[1]
    return float(np.sum((counts / counts.sum()) ** 2))


def spaces(real: View, synthetic: View) -> Iterator[Space]:
    events, roles = real.events, real.events.schema.roles
    time, amount = roles["time"], roles.get("amount")
    alike = {n: _alike(events.column(n)) for n in [time, *events.columns] if _comparable(events, synthetic.events, n)}
    first = [time, amount, roles.get("merchant")]
    names = sorted(alike, key=lambda name: (first.index(name) if name in first else len(first), alike[name]))
    names = [name for name in names if alike[name] < 1][:MOST_COLUMNS]
    ranks: dict[Any, _Ranks] = {n: _Ranks(own) for n in names if isinstance(own := events.column(n), Numbers)}

    def of_rows(how: str, chosen: list[str]) -> Space:
        return Space(f"the rows are near copies of real ones{how}", [(name, 0) for name in chosen], ranks)

    dates = {time} | {name for name in names if events.schema.kinds.get(name) == "time"}
    found = [of_rows("", names)]
    for left_out in (name for name in names if alike[name] < 0.5 and name not in dates - {time}):
        kept = [name for name in names if name not in (dates if left_out == time else {left_out})]
        found.append(of_rows(f", apart from {left_out!r}", kept))
    if len(core := [name for name in first if name in names]) < len(names) - 1:
        found.append(of_rows(f" in {', '.join(map(repr, core))}", core))
    yield from (space for space in found if len(space.parts) > 1)
    if synthetic.events.ids:
        ranks = ranks | {_GAP: _Ranks(_column(real, _GAP))}
        gaps: list[tuple[Any, int]] = [(_GAP, back) for back in range(8)]
        yield Space("the runs of five rows nearly repeat the gaps of a real run", gaps[:4], ranks)
        if _alike(_column(real, _GAP)) > _COARSE:
            yield Space("the runs of nine rows nearly repeat the gaps of a real run", gaps, ranks)
        for length in (2, 3) if amount in names else ():
            about = f"the runs of {'two' if length == 2 else 'three'} rows nearly repeat a real run's gaps and amounts"
            yield Space(about, gaps[: length - 1] + [(amount, back) for back in range(length)], ranks)
