"""The parts of a table that are judged apart: all of it, each class, and each segment.

A *class* is one value of the label, and a *segment* one value of a column that the config lists under `segments`.
An identifier's segments are thirds of the rows, from those of its busiest values, since their names may be new.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...compiled import Flags
from ...errors import InputError, suggest
from ...schema.naming import anonymous_columns
from ...tables.events import ALL, Events
from .sharing import THIRDS, thirds
from .showing import class_labels, labels
from .subsets import Subset

MOST_SEGMENTS = 10
"""Per column."""


class Scope(NamedTuple):
    """The rows that have one value in a column, and the entities that have such a row."""

    name: str
    """Fit to be shared, which `value` may not be."""
    column: str | None = None
    """None for the whole table."""
    value: str | None = None
    third: int | None = None
    """Of an identifier, in place of a value: a position in `THIRDS`."""

    def rows(self, events: Events) -> Flags:
        """(row,): whether it is in the scope."""
        return Subset(self.column, self.value, self.third).rows(events)

    def entities(self, events: Events) -> Flags:
        """(entity,): whether it has a row in the scope."""
        if self.column is None:
            return np.ones(events.entities, bool)
        members = np.zeros(events.entities, bool)
        members[events.entity.codes[self.rows(events)]] = True
        return members


def scopes_of(real: Events, segments: Sequence[str] = ()) -> list[Scope]:
    """The whole table, then each class, then the commonest real values of each of `segments`, by column or role."""
    scopes = [Scope(ALL), *_class_scopes(real)]
    for segment in dict.fromkeys(segments):
        scopes += _segment_scopes(real, segment)
    return scopes


def _class_scopes(real: Events) -> list[Scope]:
    """A scope for each class. One that is called as the whole table is gets another name."""
    label = real.schema.roles.get("label")
    return [
        Scope(f"{shown} (class)" if shown == ALL else shown, label, value)
        for value, shown in class_labels(real).items()
    ]


def _segment_scopes(real: Events, segment: str) -> list[Scope]:
    """A scope for each of the commonest values of the column or role `segment`."""
    column = real.schema.column_of(segment)
    if column in (real.schema.roles["entity"], real.schema.roles["time"]):
        raise InputError(f"segments: {segment!r} is the entity or the time. Use `derive` to make a coarser column.")
    if column not in real.columns:
        raise InputError(f"segments: the real table has no column {segment!r}. {suggest(segment, real.columns)}")
    categories = real.columns[column].categories.canonical()
    if column in anonymous_columns(real):  # Its names differ between tables, so rows go by how common their value is.
        present = np.unique(thirds(categories)).tolist()
        return [Scope(f"{segment}={THIRDS[third]}", column, third=third) for third in present if third >= 0]
    commonest = np.argsort(-categories.counts(), kind="stable")[:MOST_SEGMENTS]
    values = categories.text.take(commonest).to_pylist()
    shown_values = labels(real, column, values)
    return [Scope(f"{segment}={shown}", column, value) for value, shown in zip(values, shown_values, strict=True)]


def rarest_class(real: Events) -> Scope | None:
    """The class with the fewest rows, which precision and catch rate are about. None with fewer than two classes."""
    classes = _class_scopes(real)
    return min(classes, key=lambda scope: scope.rows(real).sum()) if len(classes) > 1 else None
