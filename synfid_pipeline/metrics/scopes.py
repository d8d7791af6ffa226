"""The parts of a table that are judged apart: all of it, each class, and each segment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..compiled import Flags
from ..errors import InputError, suggest
from ..tables.events import ALL, Events
from .showing import class_labels, labels

MOST_SEGMENTS = 10
"""Per column."""


class Scope(NamedTuple):
    """The rows that have one value in a column, and the entities that have such a row."""

    name: str
    """Fit to be shared, which `value` may not be."""
    column: str | None = None
    value: str | None = None

    def rows(self, events: Events) -> Flags:
        if self.column is None:
            return np.ones(len(events), bool)
        return np.asarray(events.columns[self.column].categories.positions_in(pa.array([self.value])) == 0)

    def entities(self, events: Events) -> Flags:
        members = np.full(events.entities, self.column is None)
        if self.column is not None:
            members[events.entity.codes[self.rows(events)]] = True
        return members


def scopes_of(real: Events, segments: Sequence[str] = ()) -> list[Scope]:
    """`segments` are columns or roles, whose commonest real values each make a scope."""
    label = real.schema.roles.get("label")
    scopes = [Scope(ALL)]
    for value, shown in class_labels(real).items():
        scopes.append(Scope(f"{shown} (class)" if shown == ALL else shown, label, value))
    for name in dict.fromkeys(segments):
        if (column := real.schema.column_of(name)) in (real.schema.roles["entity"], real.schema.roles["time"]):
            raise InputError(f"segments: {name!r} is the entity or the time. Use `derive` to make a coarser column.")
        if column not in real.columns:
            raise InputError(f"segments: the real table has no column {name!r}. {suggest(name, real.columns)}")
        known = real.columns[column].categories.canonical()
        values = known.text.take(np.argsort(-known.counts(), kind="stable")[:MOST_SEGMENTS]).to_pylist()
        for value, shown in zip(values, labels(real, column, values), strict=True):
            scopes.append(Scope(f"{name}={shown}", column, value))
    return scopes


def rarest_class(real: Events) -> Scope | None:
    """What precision and catch rate are about. It takes two classes."""
    sizes = {scope: scope.rows(real).sum() for scope in scopes_of(real)[1:]}
    return min(sizes, key=sizes.__getitem__) if len(sizes) > 1 else None
