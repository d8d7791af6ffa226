"""A table as metrics read it: entity by entity, with what several metrics need computed once."""

from collections.abc import Callable
from threading import RLock
from typing import Any, TypeVar, cast

import numpy as np

from ...compiled import Flags, Floats, Ints, Longs
from ...engine.kernels.grouping import changes, sort_by
from ...tables.columns import HUGE, Categories
from ...tables.events import Events
from ...tables.times import SECOND
from .distances import ratio_of

T = TypeVar("T")


class View:
    """A table, sorted by entity. Arrays of (row,) go entity by entity and in time order, unless they say otherwise."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._kept: dict[object, Any] = {}
        self._lock = RLock()

    @property
    def events(self) -> Events:
        """The table itself, in its own order, which is by time."""
        return self._events

    @property
    def has_ids(self) -> bool:
        """Whether the table has entities. Without them, only `events` and `per_row` work."""
        return self._events.ids is not None

    def once(self, key: object, compute: Callable[[], T]) -> T:
        """What `compute` gives. It is called only the first time that this view sees the key."""
        if key not in self._kept:
            with self._lock:  # Resamples on threads share the whole table's view.
                if key not in self._kept:
                    self._kept[key] = compute()
        return cast(T, self._kept[key])

    def per_entity(self, value: Callable[["View"], Floats]) -> Floats:
        """(entity, ...): `value(self)`, computed once. An entity's value must not depend on the other entities."""
        return self.once(value, lambda: value(self))

    def per_row(self, value: Callable[["View"], Any]) -> Any:
        """(row,), in the table's order: `value(self)`, computed once. It must not depend on the other entities."""
        return self.once(value, lambda: value(self))

    def in_table_order(self, values: Floats) -> Floats:
        """Values of (row,) that go entity by entity, put back in the table's order."""
        ordered = np.empty(len(values))
        ordered[self.order] = values
        return ordered

    def _sorted(self) -> tuple[Ints, Longs]:
        """`order`, and where each code's rows begin. The first code is the null, which no entity has."""
        return self.once("order", lambda: sort_by(self.events.entity.codes, self.events.entities))

    @property
    def order(self) -> Ints:
        """(row,): each row's position in the table."""
        return self._sorted()[0]

    @property
    def starts(self) -> Longs:
        """(entity + 1,): where each entity's rows begin, and where the last one's end."""
        return self._sorted()[1][1:]

    @property
    def entity(self) -> Longs:
        """(row,): the number of its entity."""
        return self.once("entity", lambda: np.repeat(np.arange(self.events.entities), np.diff(self.starts)))

    @property
    def first(self) -> Flags:
        """(row,): whether it is its entity's first."""
        return self.once("first", lambda: changes(self.entity))

    @property
    def time(self) -> Longs:
        """(row,): its time, of which `SECOND` units make a second."""
        return self.once("time", lambda: self.events.time[self.order])

    @property
    def gaps(self) -> Floats:
        """(row,): the seconds since its entity's row before, or NaN at the first."""
        return self.once("gaps", lambda: np.where(self.first, np.nan, np.diff(self.time, prepend=0) / SECOND))

    def numbers(self, role: str) -> Floats:
        """(row,): the column with this role, capped so that its powers do not overflow."""
        return self.once(("numbers", role), lambda: self.events.role(role).values[self.order].clip(-HUGE, HUGE))

    def categories(self, role: str) -> Categories:
        """(row,): the column with this role."""
        return self.once(("categories", role), lambda: self.events.role(role).categories.take(self.order))

    def earlier(self, values: Floats) -> Floats:
        """(row,): of these `values`, the one at the entity's row before, or NaN at the first."""
        return np.where(self.first, np.nan, np.roll(values, 1))

    def count(self, flags: Flags) -> Floats:
        """(entity,): how many of its rows are flagged in `flags`, (row,)."""
        return np.add.reduceat(flags, self.starts[:-1], dtype=np.float64)

    def total(self, values: Floats) -> Floats:
        """(entity,): the sum of its `values`, (row,), skipping NaN."""
        return np.add.reduceat(np.where(np.isnan(values), 0, values), self.starts[:-1])

    def mean(self, values: Floats) -> Floats:
        """(entity,): the mean of its `values`, (row,), skipping NaN."""
        return ratio_of(self.total(values), self.count(~np.isnan(values)))

    def centred(self, values: Floats) -> Floats:
        """(row,): these `values`, each less its entity's mean."""
        return values - self.mean(values)[self.entity]

    def variance(self, values: Floats) -> Floats:
        """(entity,): the sample variance of its `values`, (row,), or NaN with fewer than two."""
        return ratio_of(self.total(self.centred(values) ** 2), self.count(~np.isnan(values)) - 1)


class SubsetView(View):
    """Some entities of a table. What holds for each by itself is computed once, for the whole table.

    Args:
        chosen: (entity,), a mask over the entities of `whole`.
        as_given: Takes from a table what this part should not show, such as its ids.
    """

    def __init__(self, whole: View, chosen: Flags, as_given: Callable[[Events], Events]) -> None:
        super().__init__(as_given(whole.events))
        self._whole, self._chosen = whole, chosen

    @property
    def _rows(self) -> Longs:
        """The positions of this part's rows in the whole table."""
        return self.once("rows", lambda: np.flatnonzero(self._chosen[self._whole.events.entity.codes]))

    @property
    def events(self) -> Events:
        return self.once("events", lambda: self._events.take(self._rows))

    def per_entity(self, value: Callable[[View], Floats]) -> Floats:
        return self._whole.per_entity(value)[self._chosen]

    def per_row(self, value: Callable[[View], Any]) -> Any:
        return self._whole.per_row(value)[self._rows]
