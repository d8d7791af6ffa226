"""Columns that the config derives from each row's other values.

A `Meaning` is a parsed expression, and `Events` a typed table.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..tables.columns import Categories, Column, Numbers, null_column
from ..tables.events import Events
from ..tables.loading import CATEGORY_ROLES
from .checking import check_names, check_types
from .kernels.rows import TableCache
from .kernels.sweeping import whole_columns
from .kernels.text import gives_text
from .language.binding import Meaning
from .language.parser import Parser


@dataclass(frozen=True)
class Derived:
    """The config's `derive`, parsed."""

    meanings: dict[str, Meaning]
    """By the new column's name. Each may read the ones before it."""
    roles: Mapping[str, str]

    @property
    def columns(self) -> list[str]:
        """The table's own columns that they read."""
        names = (name for meaning in self.meanings.values() for name in meaning.columns)
        return [name for name in dict.fromkeys(names) if name not in self.meanings]

    def check_names(self, available: Collection[str]) -> None:
        """Raise an `InputError` if one reads a column that is not `available`, or has the name of one that is."""
        known = list(available)
        for name, meaning in self.meanings.items():
            check_names(meaning, self.roles, known)
            if name in known:
                raise InputError(f"derive, {name!r}: the table already has a column of this name")
            known.append(name)

    def add_to(self, events: Events, *, check: bool) -> Events:
        """The events with the derived columns. `check` refuses arithmetic on words, and is for the real table."""
        for name, meaning in self.meanings.items():
            if check:
                check_types(meaning, events, condition=False)
            column = _evaluate(meaning, events)
            if any(role in CATEGORY_ROLES for role in events.schema.roles_of(name)):
                column = column.categories
            kinds = dict(events.schema.kinds)
            kinds[name] = "category" if isinstance(column, Categories) else "number"
            events = replace(events.with_column(name, column), schema=replace(events.schema, kinds=kinds))
        return events


def parse_derived(derive: Mapping[str, str], roles: Mapping[str, str]) -> Derived:
    """Parse an expression for each new column's name, and refuse one that reads other rows.

    Args:
        roles: For each role, its column.
    """
    meanings = {}
    for name, text in derive.items():
        expression = Parser(f"derive, {name!r}", text, roles).expression()
        for node, spot in expression.spots.items():
            if node.span or node.op == "named rule":
                raise spot.error("a derived column sees only its own row. Make this a feature in a rule file.")
        meanings[name] = Meaning(expression.root, expression.spots)
    return Derived(meanings, roles)


def _evaluate(meaning: Meaning, events: Events) -> Column:
    """The expression's value at every row. It is null if infinite, and if it reads ids that the table does not have."""
    if not events.ids and events.schema.roles["entity"] in meaning.columns:
        return null_column(len(events), numeric=not gives_text(meaning.root, events))
    [column] = whole_columns(TableCache(events), [meaning.root])
    if isinstance(column, Numbers):
        return Numbers(np.where(np.isinf(column.values), np.nan, column.values))
    return column
