"""The audit's training data while it is being put together, and the parts that canaries are made of."""

import string
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from ....compiled import Flags, Floats, Ints, Longs
from ....config.fields import NAMING_KINDS
from ....schema.people import is_constant_per_entity
from ....schema.table import TableSchema
from ....tables.columns import Categories, Column, Numbers
from ....tables.encoding import distinct
from ....tables.events import Events, Form
from ....tables.layout import type_of, type_text
from ....tables.nested import cell_as_text, from_text
from ....tables.ordering import canonical
from ....tables.times import SECOND
from ..tables import stacked, stacked_columns
from .cohort import Cohort, amount_column

DAY = 86_400 * SECOND
_ALPHABETS = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
_CHANGED_CHARACTERS, _TRIES_PER_LENGTH = 3, 5
"""A made-up value is a real one with so many characters changed. If so many tries are all taken, it gets longer."""
_MOST_DECIMALS = 4
_MOST_DAYS = 100_000
"""From which made-up dates are drawn. A column may hold 9999-12-31."""


@dataclass
class Training:
    """Each kind of canary adds its people and rules here, or changes the members' values."""

    real: Events
    schema: TableSchema
    cohort: Cohort
    random: np.random.Generator
    members: Events = field(init=False)
    """The cohort's, with made-up values in some cells."""
    canaries: list[Events] = field(default_factory=list)
    busy: Events | None = None
    """The canaries with the very long histories. A second kind of secret goes to the same few, or they were a crowd."""
    conditions: list[str] = field(default_factory=list)
    """Of the rules that single a canary out. A generator that calibrates gets them beside the team's."""
    types: dict[str, pa.DataType] = field(default_factory=dict)
    """Of the nested columns in which canaries have further keys."""
    _taken: dict[str, set[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.members = self.cohort.members

    def table(self) -> Events:
        """What the generator is trained on. Its identifiers and texts are the real table's, though it is smaller.

        No category is declared, as that would vouch for its values.
        """
        rows = self._with_dependent_numbers(stacked([self.members, *self.canaries]))
        rows = canonical(stacked([rows, self.busy]) if self.busy else rows)
        kinds = {name: self.schema.columns[name].kind for name in self.columns_of(*NAMING_KINDS)}
        for name, kind in self.types.items():
            rows = _in_type(rows, name, kind)
        return replace(rows, schema=replace(rows.schema, declared=kinds | rows.schema.declared))

    def rows_without(self, canaries: Events) -> Events:
        """The training rows but for these of the `canaries`, in no order. An attacker may know them all."""
        return stacked([part for part in (self.members, *self.canaries, self.busy) if part and part is not canaries])

    def _with_dependent_numbers(self, rows: Events) -> Events:
        """The rows, where each number that follows a category does so again, though canaries changed the category."""
        for name, category in self.dependent_numbers.items():
            both = stacked([self.cohort.members, rows])
            _, first, value = np.unique(both.columns[category].hashes(), return_index=True, return_inverse=True)
            rows = rows.with_column(name, both.columns[name].take(first[value[len(self.cohort.members) :]]))
        return rows

    @cached_property
    def dependent_numbers(self) -> dict[str, str]:
        """For each varying number that has one value for each value of a category, such as a fee, that category."""
        members, described = self.cohort.members.columns, self.schema.columns
        varying = [name for name in self.columns_of("category", "number") if name not in self.constant]
        categories = [name for name in varying if len(described[name].public) > 1]
        numbers = [name for name in varying if described[name].kind == "number" and not described[name].about]
        return {
            name: category
            for name in numbers
            for category in categories
            if name != self.amount and _is_function_of(members[name], members[category])
        }

    @cached_property
    def person(self) -> Ints:
        """(rows,): the person of each of the members' rows."""
        return self.schema.person_of_rows(self.cohort.members)

    @cached_property
    def amount(self) -> str | None:
        return amount_column(self.cohort.members)

    @cached_property
    def constant(self) -> list[str]:
        """The columns in which each entity keeps one value."""
        return [name for name in self.real.columns if is_constant_per_entity(self.cohort.members, name)]

    @cached_property
    def identifying(self) -> list[str]:
        """The identifiers and texts, but for those that only number the entities or the rows."""
        numbering = {*self.real.row_keys, *self.real.schema.entity_parts}
        return [name for name in self.columns_of(*NAMING_KINDS) if name not in numbering]

    def columns_of(self, *kinds: str) -> list[str]:
        """The columns of these kinds that hold plain values, and not only nulls."""
        known = self.schema.columns
        return [
            name
            for name, column in self.cohort.members.columns.items()
            if known[name].kind in kinds and not known[name].leaves and not column.nulls().all()
        ]

    def people(self, count: int, rows: int, *, cards: int = 1) -> Events:
        """Ordinary made-up people with ids of their own. Each has so many `cards`, and each card so many `rows`.

        Returns:
            Their rows, person by person and card by card, and so not in time order.
        """
        donors, card = self.cohort.donors, np.repeat(np.arange(count * cards), rows)
        person = card // cards
        source = self.random.integers(len(donors), size=len(card))
        people, times = donors.take(source), self.times(len(card))
        for name, column in people.columns.items():
            if name in self.constant:
                people = people.with_column(name, column.take(person * cards * rows))
            elif self.real.schema.kinds[name] == "time":
                people = people.with_column(name, Numbers(column.values + (times - people.time) / SECOND))
        for name in self.columns_of("identifier"):
            if name in self.real.schema.entity_parts:
                owner = card
            elif name in self.real.row_keys:
                owner = np.arange(len(card))
            elif name in self.constant or name == self.schema.person:
                owner = person
            else:
                continue
            people = people.with_column(name, self.made_up(name, int(owner[-1]) + 1).take(owner))
        return replace(people, time=times, ids=self._ids(people, card))

    def _ids(self, people: Events, card: Longs) -> Categories:
        """(rows,): the entity ids of made-up people, given each row's card. An id of several columns joins those."""
        parts = [people.columns[name].categories for name in self.real.schema.entity_parts]
        if not parts:
            return self.made_up(self.real.schema.roles["entity"], int(card[-1]) + 1).categories.take(card)
        _, first_rows = np.unique(card, return_index=True)
        texts = [part.text.take(part.codes[first_rows]).to_pylist() for part in parts]  # (parts, cards)
        return _as_categories(["|".join(values) for values in zip(*texts, strict=True)]).take(card)

    def made_up(self, name: str, count: int) -> Column:
        """So many distinct values that look like the column's, and that nobody has yet."""
        column = self.real.column(name)
        if name not in self._taken:
            self._taken[name] = set(column.categories.text.to_pylist())
        if self.real.schema.kinds.get(name) == "time":
            return Numbers(self._free_dates(column.values, count))

        # Each is a variant of a value that some member has.
        used, values = self.cohort.members.column(name).categories.compact().text, []
        for model in used.take(self.random.integers(len(used), size=count)).to_pylist():
            values.append(self.unlike_any(model, self._taken[name], is_number=isinstance(column, Numbers)))
            self._taken[name].add(values[-1])
        return Numbers(np.array(values, float)) if isinstance(column, Numbers) else _as_categories(values)

    def _free_dates(self, seconds: Floats, count: int) -> Floats:
        """So many distinct times that are none of these. They lie whole days from the earliest, near the range."""
        known = seconds[np.isfinite(seconds)]
        days_spanned = np.ptp(known) * SECOND // DAY
        days = np.arange(-count, days_spanned + count)[:_MOST_DAYS]  # The margins leave room, if all others are taken.
        free = np.setdiff1d(known.min() + days * DAY / SECOND, known)
        return self.random.choice(free, count, replace=False)

    def unlike_any(self, model: str, taken: set[str], *, is_number: bool) -> str:
        """A variant of the value that is not taken. Its first character stays, as does an email's domain."""
        text = np.format_float_positional(float(model), trim="-") if is_number else model
        name, at, domain = text.partition("@")
        while True:
            for _ in range(_TRIES_PER_LENGTH):
                variant = self._with_changed_characters(name) + at + domain
                if variant not in taken:
                    return variant
            name += "1" if name[-1:].isdigit() else "X"  # A longer one has more variants.

    def _with_changed_characters(self, text: str) -> str:
        """The text, with a few characters after the first drawn anew. A digit stays a digit, and a letter its case."""
        characters = list(text)
        for position in 1 + self.random.permutation(max(len(text) - 1, 0))[:_CHANGED_CHARACTERS]:
            alphabet = next((own for own in _ALPHABETS if text[position] in own), text[position])
            characters[position] = alphabet[self.random.integers(len(alphabet))]
        return "".join(characters)

    @cached_property
    def resolution(self) -> int:
        """The step of the real times, such as a minute or a day, in microseconds."""
        return max(1, int(np.gcd.reduce(np.diff(self.real.time))))

    def times(self, count: int) -> Longs:
        """Likely times that are no real row's: those of real rows, moved by a few days and up to half an hour."""
        real = self.real.time
        days = self.random.integers(-3, 4, count) * DAY * (np.ptp(real) > 7 * DAY)
        moved = self.random.choice(real, count) + self.on_the_clock(days + self.random.uniform(-1, 1, count) * DAY / 48)
        return np.asarray(np.where((moved < real[0]) | (moved > real[-1]), self.random.choice(real, count), moved))

    def on_the_clock(self, durations: Floats) -> Longs:
        """Microseconds, rounded to whole steps of the real times."""
        return np.rint(durations / self.resolution).astype(np.int64) * self.resolution

    @cached_property
    def amounts(self) -> Floats:
        """The members' amounts, without the nulls."""
        assert self.amount
        values = self.cohort.members.columns[self.amount].values
        return np.asarray(values[np.isfinite(values)])

    def as_amounts(self, values: Floats) -> Floats:
        """Rounded to as many decimals as the real amounts have."""
        exact = (places for places in range(_MOST_DECIMALS) if np.all(self.amounts.round(places) == self.amounts))
        return np.round(values, next(exact, _MOST_DECIMALS))

    def relabel(self, name: str, rows: Flags, values: Column) -> None:
        """Puts `values` in the column, on the flagged rows of the members."""
        column = self.members.columns[name]
        both = stacked_columns([column, values])
        source = np.where(rows, len(rows) + np.cumsum(rows) - 1, np.arange(len(rows)))
        self.members = self.members.with_column(name, both.take(source))


def _in_type(rows: Events, name: str, kind: pa.DataType) -> Events:
    """The rows as they would be read if the nested column had this type. Each cell of a struct spells all its keys."""
    if kind == type_of(rows.schema.layout[name]):
        return rows
    column = rows.columns[name].categories
    cells = [cell_as_text(cell) for cell in from_text(column.text.to_pylist(), kind).to_pylist()]
    rows = rows.with_column(name, distinct(pa.array([*cells, None], pa.large_string())).take(column.codes))
    form: Form = rows.schema.layout[name] | {"type": type_text(kind)}
    return replace(rows, schema=replace(rows.schema, layout=rows.schema.layout | {name: form}))


def _is_function_of(column: Column, other: Column) -> bool:
    codes, hashes = other.categories.codes, column.hashes()
    of_code = np.zeros(len(other.categories.levels) + 1, np.uint64)
    of_code[codes] = hashes
    return bool(np.array_equal(of_code[codes], hashes))


def _as_categories(values: list[str]) -> Categories:
    return Categories(np.arange(len(values), dtype=np.int32), pa.array(values, pa.large_string()))
