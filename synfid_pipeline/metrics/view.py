"""A table as metrics read it: entity by entity, with what several metrics need computed once."""

from collections.abc import Callable
from threading import RLock
from typing import Any, TypeVar, cast

import numpy as np

from ..compiled import Flags, Floats, Ints, Longs
from ..engine.kernels.grouping import changes, sort_by
from ..tables.columns import HUGE, Categories
from ..tables.events import Events
from ..tables.times import SECOND
from .distances import ratio_of

T = TypeVar("T")


class View:
    """Arrays here are per row, entity by entity and in time order, unless they say otherwise."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._kept: dict[object, Any] = {}
        self._lock = RLock()

    @property
    def events(self) -> Events:
        return self._events

    @property
    def has_ids(self) -> bool:
        return self._events.ids is not None

    def once(self, key: object, compute: Callable[[], T]) -> T:
        if key not in self._kept:
            with self._lock:  # Resamples on threads share the whole table's view.
                if key not in self._kept:
                    self._kept[key] = compute()
        return cast(T, self._kept[key])

    def per_entity(self, value: Callable[["View"], Floats]) -> Floats:
        """A value that each entity has, whatever the others."""
        return self.once(value, lambda: value(self))

    def per_row(self, value: Callable[["View"], Any]) -> Any:
        """A value that each row has, whatever the other entities, in the table's order."""
        return self.once(value, lambda: value(self))

    def in_table_order(self, values: Floats) -> Floats:
        ordered = np.empty(len(values))
        ordered[self.order] = values
        return ordered

    def _sorted(self) -> tuple[Ints, Longs]:
        return self.once("order", lambda: sort_by(self.events.entity.codes, self.events.entities))

    @property
    def order(self) -> Ints:
        return self._sorted()[0]

    @property
    def starts(self) -> Longs:
        """Where each entity's rows begin, and where the last one's end."""
        return self._sorted()[1][1:]

    @property
    def entity(self) -> Longs:
        return self.once("entity", lambda: np.repeat(np.arange(self.events.entities), np.diff(self.starts)))

    @property
    def first(self) -> Flags:
        return self.once("first", lambda: changes(self.entity))

    @property
    def time(self) -> Longs:
        return self.once("time", lambda: self.events.time[self.order])

    @property
    def gaps(self) -> Floats:
        """Seconds since the entity's last row; NaN at its first."""
        return self.once("gaps", lambda: np.where(self.first, np.nan, np.diff(self.time, prepend=0) / SECOND))

    def numbers(self, role: str) -> Floats:
        """Capped, so that their powers do not overflow."""
        return self.once(("numbers", role), lambda: self.events.role(role).values[self.order].clip(-HUGE, HUGE))

    def categories(self, role: str) -> Categories:
        return self.once(("categories", role), lambda: self.events.role(role).categories.take(self.order))

    def earlier(self, values: Floats) -> Floats:
        """The value at the entity's row before."""
        return np.where(self.first, np.nan, np.roll(values, 1))

    def count(self, flags: Flags) -> Floats:
        """Per entity."""
        return np.add.reduceat(flags, self.starts[:-1], dtype=np.float64)

    def total(self, values: Floats) -> Floats:
        """Per entity, skipping NaN."""
        return np.add.reduceat(np.where(np.isnan(values), 0, values), self.starts[:-1])

    def mean(self, values: Floats) -> Floats:
        """Per entity, skipping NaN."""
        return ratio_of(self.total(values), self.count(~np.isnan(values)))

    def centred(self, values: Floats) -> Floats:
        return values - self.mean(values)[self.entity]

    def variance(self, values: Floats) -> Floats:
        """Per entity, the sample variance; NaN with fewer than two values."""
        return ratio_of(self.total(self.centred(values) ** 2), self.count(~np.isnan(values)) - 1)


class Part(View):
    """Some entities of a table. What holds for each by itself is computed once, for the whole table."""

    def __init__(self, whole: View, chosen: Flags, as_given: Callable[[Events], Events]) -> None:
        super().__init__(as_given(whole.events))
        self._whole, self._chosen = whole, chosen

    @property
    def _rows(self) -> Longs:
        return self.once("rows", lambda: np.flatnonzero(self._chosen[self._whole.events.entity.codes]))

    @property
    def events(self) -> Events:
        return self.once("events", lambda: self._events.take(self._rows))

    def per_entity(self, value: Callable[[View], Floats]) -> Floats:
        return self._whole.per_entity(value)[self._chosen]

    def per_row(self, value: Callable[[View], Any]) -> Any:
        return self._whole.per_row(value)[self._rows]
