"""Every column's distribution beside the real one, in bins that ten real people or more are in.

A category is binned by its commonest values. Any other column becomes a number first: an identifier, for one, becomes
how many entities share it, since its own values are never shown.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Floats, Ints
from ...engine.calendar import hour, local_time
from ...results.preview import Bin, ColumnBins
from ...schema.holders import FEWEST_PEOPLE, holders
from ...schema.table import schema_of
from ...tables.columns import per_row
from ...tables.events import Events
from ...tables.times import DAY, SECOND
from . import crowds, values

_MOST_ROWS = 100_000
"""A larger table is binned at evenly spaced rows. They hold no more people than it does, so the bins stay safe."""
_MOST_CATEGORIES = 6
_COUNT_EDGES = (2, 5, 20, 100)
_HOUR_EDGES = (6, 12, 18)
_SMALL_COUNTS = range(100)
"""A bin that holds just one of these, as a flag's does, is named by it. Any other value could be the real extreme."""


class _Quantity(NamedTuple):
    """The number by which a column is binned."""

    about: str
    of: Callable[[Events], np.ndarray]
    """Gives (rows,) or, with `per_entity`, (entities,). NaN is null."""
    edges: Sequence[float] | None = None
    """By default they follow the real values."""
    per_entity: bool = False


def compare_columns(real: Events, synthetic: Events, listed: Collection[str]) -> list[ColumnBins]:
    """Each of the real table's columns in both tables. `listed` are those that rules look up in lists."""
    schema = schema_of(real)
    person_of_entity = schema.person_of_entities(real)
    person_of_row = _evenly_sampled(person_of_entity[real.entity.codes])
    compared = []
    for name, column in schema.columns.items():
        if column.kind == "category":
            names = values.category_names(schema, name, listed)
            about, bins = "rows, by value", _category_bins(real, synthetic, name, names, person_of_row)
        else:
            quantity = _quantity(real, name)
            person = _evenly_sampled(person_of_entity) if quantity.per_entity else person_of_row
            about, bins = quantity.about, _number_bins(real, synthetic, quantity, person)
        compared.append(ColumnBins(column=name, about=about, bins=bins))
    return compared


def _evenly_sampled(array: np.ndarray) -> np.ndarray:
    """At most `_MOST_ROWS` of the items, evenly spaced."""
    return array[:: 1 + len(array) // _MOST_ROWS]


def _quantity(real: Events, name: str) -> _Quantity:
    """The number by which a column that is no category is binned: what to call the bins, how to get it, any edges."""
    roles, kind = real.schema.roles, schema_of(real).columns[name].kind
    if name == roles["entity"]:
        return _Quantity("entities, by their number of rows", lambda events: events.sizes, _COUNT_EDGES, True)
    if name == roles["time"]:
        has_time_of_day = np.any(_evenly_sampled(local_time(real)) % DAY)
        if has_time_of_day:
            return _Quantity("rows, by the hour of the day", lambda events: hour(local_time(events)), _HOUR_EDGES)
        return _Quantity("rows, by days since the first real one", lambda events: (events.time - real.time[0]) // DAY)
    if kind == "identifier":
        about = "rows, by how many entities share their value"
        return _Quantity(about, lambda events: _sharers(events, name), _COUNT_EDGES)
    if kind == "text":
        return _Quantity("rows, by the length of their text", lambda events: _lengths(events, name))
    if kind == "time":
        return _Quantity("rows, by how many days before them it lies", lambda events: _days_before(events, name))
    return _Quantity("rows, by value", lambda events: events.columns[name].values)


def _sharers(events: Events, name: str) -> Floats:
    """(rows,): how many entities have the row's value."""
    column = events.columns[name].categories
    entities = holders(column.codes, events.entity.codes, len(column.levels))
    return per_row(entities.astype(float), column.codes, np.nan)


def _days_before(events: Events, name: str) -> Floats:
    """(rows,): how long before its row's own time each date of this column lies."""
    return (events.time / SECOND - events.columns[name].values) * SECOND / DAY


def _lengths(events: Events, name: str) -> Floats:
    """(rows,): the number of characters in each cell of a text column, or NaN for a null."""
    column = events.columns[name].categories
    return per_row(np.asarray(pc.utf8_length(column.text), float), column.codes, np.nan)


def _category_bins(real: Events, synthetic: Events, name: str, names: dict[str, str], person: Ints) -> list[Bin]:
    """Both tables' shares of the commonest values that may be named, of all others, and of nulls.

    Args:
        names: The label of each value that may be named, the commonest first.
        person: The person of each real row that `_evenly_sampled` keeps.
    """
    commonest = list(names)[:_MOST_CATEGORIES]
    labels = [*(names[value] for value in commonest), "(other values)", values.EMPTY]

    def bins_of(events: Events) -> Ints:
        # A null has the position -1, and any other value the one after the commonest.
        positions = events.columns[name].categories.positions_in(pa.array(commonest, pa.large_string()))
        positions = _evenly_sampled(positions)
        return np.where(positions < 0, len(labels) - 1, positions)

    return _shares(labels, bins_of(real), bins_of(synthetic), person)


def _number_bins(real: Events, synthetic: Events, quantity: _Quantity, person: Ints) -> list[Bin]:
    """Both tables' shares of rows between the edges, and of nulls. `person` has one for each real value."""
    real_values = _evenly_sampled(quantity.of(real)).astype(float)
    synthetic_values = _evenly_sampled(quantity.of(synthetic)).astype(float)
    edges = crowds.edges(real_values, person) if quantity.edges is None else np.array(quantity.edges, float)
    null_bin = len(edges) + 1

    def bins_of(numbers: Floats) -> Ints:
        return np.where(np.isnan(numbers), null_bin, np.searchsorted(edges, numbers, side="right"))

    real_bins, synthetic_bins = bins_of(real_values), bins_of(synthetic_values)
    people = holders(real_bins, person, null_bin + 1)

    # A bin is labelled with its range, unless both tables have just one small count in it.
    all_values, all_bins = np.append(real_values, synthetic_values), np.append(real_bins, synthetic_bins)
    are_whole = not np.any(all_values[np.isfinite(all_values)] % 1)
    labels = []
    for position, (low, high) in enumerate(pairwise([-np.inf, *edges, np.inf])):
        inside = all_values[all_bins == position]
        is_one_value = people[position] >= FEWEST_PEOPLE and inside.min() == inside.max()
        is_named = is_one_value and inside[0] in _SMALL_COUNTS
        labels.append(values.number(inside[0]) if is_named else _range(low, high, are_whole=are_whole))
    return _shares([*labels, values.EMPTY], real_bins, synthetic_bins, person)


def _range(low: float, high: float, *, are_whole: bool) -> str:
    """In words, the values from `low` up to but not including `high`."""
    if np.isinf(low):
        return "any value" if np.isinf(high) else f"under {values.number(high)}"
    if np.isinf(high):
        return f"{values.number(low)} or more"
    return f"{values.number(low)} to {values.number(high - 1 if are_whole else high)}"


def _shares(labels: Sequence[str], real_bins: Ints, synthetic_bins: Ints, person: Ints) -> list[Bin]:
    """Both tables' share of each bin. The arrays give a position in `labels`, and a person for each real one."""
    is_crowded = holders(real_bins, person, len(labels)) >= FEWEST_PEOPLE
    # The rows of thin bins leave the total too, or their share would be what is missing from 100%.
    real_counts = np.bincount(real_bins, minlength=len(labels)) * is_crowded
    real_shares = real_counts / max(1, real_counts.sum())
    synthetic_shares = np.bincount(synthetic_bins, minlength=len(labels)) / len(synthetic_bins)
    return [
        Bin(label=label, real=real_shares[position] if is_crowded[position] else None, synthetic=share)
        for position, (label, share) in enumerate(zip(labels, synthetic_shares, strict=True))
        if is_crowded[position] or share
    ]
