"""Columns that the config derives from each row's other values."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..tables.columns import Categories, Column, Numbers, null_column
from ..tables.events import Events, Kind
from ..tables.loading import CATEGORY_ROLES
from .checking import check_names, check_types
from .kernels.rows import Table
from .kernels.sweeping import whole_columns
from .kernels.text import gives_text
from .language.binding import Meaning
from .language.parser import Parser


@dataclass(frozen=True)
class Derived:
    """Each may read the ones before it."""

    meanings: dict[str, Meaning]
    roles: Mapping[str, str]

    @property
    def columns(self) -> list[str]:
        """The table's own columns that they read."""
        names = (name for meaning in self.meanings.values() for name in meaning.columns)
        return [name for name in dict.fromkeys(names) if name not in self.meanings]

    def check_names(self, available: Collection[str]) -> None:
        known = list(available)
        for name, meaning in self.meanings.items():
            check_names(meaning, self.roles, known)
            if name in known:
                raise InputError(f"derive, {name!r}: the table already has a column of this name")
            known.append(name)

    def add_to(self, events: Events, *, check: bool) -> Events:
        """`check` refuses arithmetic on words, and is for the real table."""
        for name, meaning in self.meanings.items():
            if check:
                check_types(meaning, events, condition=False)
            column = _column(meaning, events)
            if events.schema.roles_of(name) & {*CATEGORY_ROLES}:
                column = column.categories
            kinds: dict[str, Kind] = {name: "category" if isinstance(column, Categories) else "number"}
            events = replace(
                events.with_column(name, column), schema=replace(events.schema, kinds=events.schema.kinds | kinds)
            )
        return events


def parse_derived(derive: Mapping[str, str], roles: Mapping[str, str]) -> Derived:
    meanings = {}
    for name, text in derive.items():
        expression = Parser(f"derive, {name!r}", text, roles).expression()
        for node, spot in expression.spots.items():
            if node.span or node.op == "named rule":
                raise spot.error("a derived column sees only its own row. Make this a feature in a rule file.")
        meanings[name] = Meaning(expression.root, expression.spots)
    return Derived(meanings, roles)


def _column(meaning: Meaning, events: Events) -> Column:
    if not events.ids and events.schema.roles["entity"] in meaning.columns:
        return null_column(len(events), numeric=not gives_text(meaning.root, events))
    [column] = whole_columns(Table(events), [meaning.root])
    return Numbers(np.where(np.isinf(column.values), np.nan, column.values)) if isinstance(column, Numbers) else column
