"""What the linker reads of a row: which attributes become its match keys, and which its quantities.

A match key's exact values recur within an entity, as a device does. A quantity is a number whose size is typical of an
entity, such as the amount.
"""

from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ....compiled import Floats, Hashes, Ints, Longs
from ....tables.columns import Numbers
from ....tables.events import Events
from ....tables.times import SECOND
from .bins import DAY, HOUR

_MOST_KEYS, _MOST_QUANTITIES = 12, 4
"""Each one costs time at every candidate, so a wide table keeps its roles and its most telling other columns."""
_LEAST_KEY_PRIORITY, _LEAST_QUANTITY_PRIORITY = 0.01, 0.05
_ROLE_PRIORITY = 2.0
"""More than any agreement or correlation, so that columns with a role come first."""
_HOUR_PRIORITY = 0.05
"""Enough to be a key, unless the table has many better ones."""
_MOST_PAIRS = 20_000
_FEW_VALUES = 8
"""A numeric column with no more different values is not a quantity."""
_PLACE_DEGREES = 0.25
"""The side of a square on the map that counts as one place."""
_SQUARES_PER_LATITUDE = 10_000
"""More than there are, so that each square gets a number of its own."""
_ORIGIN_STEP_RATIO = 0.5
"""A column is taken for an age in days if its origin moves less than this share as much as it does."""


class Attribute(NamedTuple):
    """Something that each row has: a column, or a number that is derived from columns."""

    form: Literal["value", "identifier", "origin", "hour", "place"]
    """`value` is the column itself, and `origin` the day from which it counts days, as an account's age does.
    `identifier` is a value's rank by its rows, since another table's names are new.
    `hour` is the time of day in steps of two hours, and `place` a square on the map."""
    column: str = ""

    def numbers(self, events: Events) -> Floats:
        """(row,): the attribute as a number; NaN is null."""
        if self.form == "hour":  # Which two hours of the day, from 0 to 11.
            return np.asarray(events.time // int(2 * HOUR * SECOND) % 12, float)
        if self.form == "place":  # The number of its square on a grid of latitude and longitude.
            north, east = (np.floor(angle / _PLACE_DEGREES) for angle in degrees(events))
            return np.asarray(north * _SQUARES_PER_LATITUDE + east)
        if self.form == "identifier":  # Its rank by frequency, which means the same in a table with other names.
            ranks = events.columns[self.column].categories.frequency_ranks()
            return np.where(ranks < 0, np.nan, ranks)
        values = events.columns[self.column].values
        if self.form == "origin":  # The day from which a number of days, such as an account's age, is counted.
            return np.floor(events.time / (DAY * SECOND) - values)
        return values

    def codes(self, events: Events) -> tuple[Ints, Hashes]:
        """Each row's code, and each code's hash. Null is a value: an entity that lacks one often lacks it again."""
        column = events.columns[self.column] if self.form == "value" else Numbers(self.numbers(events))
        codes, hashes = pd.factorize(column.hashes())
        return codes.astype(np.int32), hashes


class SuccessivePairs(NamedTuple):
    """A sample of pairs of rows that follow each other within an entity. They show what an entity keeps to."""

    rows: Events
    earlier: Longs
    """(pair,): a position in `rows`."""
    later: Longs

    @classmethod
    def of(cls, real: Events) -> "SuccessivePairs":
        """The pairs in a table with ids. If they must be thinned, large entities lose most."""
        entity = real.entity.codes
        by_entity = np.argsort(entity, kind="stable")
        is_pair = entity[by_entity[:-1]] == entity[by_entity[1:]]
        earlier, later = by_entity[:-1][is_pair], by_entity[1:][is_pair]
        if len(earlier) > _MOST_PAIRS:
            # A systematic sample, in which a pair weighs 1 over the root of its entity's size.
            cumulative_weight = np.cumsum(1 / np.sqrt(real.sizes[entity[earlier]]))
            evenly_spaced = np.linspace(0, cumulative_weight[-1], _MOST_PAIRS)
            kept = np.unique(np.searchsorted(cumulative_weight, evenly_spaced))
            earlier, later = earlier[kept], later[kept]
        # Keep only the rows that are in a pair, and point into those.
        rows = np.union1d(earlier, later)
        return cls(real.with_ids(None).take(rows), np.searchsorted(rows, earlier), np.searchsorted(rows, later))

    def agreement(self, attribute: Attribute) -> float:
        """Cohen's kappa: 0 if a pair's rows have the same value as often as by chance, and 1 if they always do."""
        if not len(self.earlier):
            return 0.0
        codes, _ = attribute.codes(self.rows)
        by_chance = np.sum((np.bincount(codes) / len(codes)) ** 2)
        observed = np.mean(codes[self.earlier] == codes[self.later])
        return float((observed - by_chance) / (1 - by_chance)) if by_chance < 1 else 0.0

    def mean_step(self, attribute: Attribute) -> float:
        """The mean absolute difference within the pairs that have both numbers."""
        numbers = attribute.numbers(self.rows)
        return float(pd.Series(numbers[self.earlier] - numbers[self.later]).abs().mean())

    def correlation(self, attribute: Attribute) -> float:
        """Spearman's correlation between the pairs' two rows, times the share of pairs that have both numbers."""
        ranks = pd.Series(attribute.numbers(self.rows)).rank(pct=True).to_numpy() - 0.5  # Their variance is 1/12.
        return float(12 * np.nansum(ranks[self.earlier] * ranks[self.later]) / max(1, len(self.earlier)))


def has_role(events: Events, role: str) -> bool:
    """Whether the table has a column in this role."""
    return events.schema.roles.get(role) in events.columns


def degrees(events: Events) -> tuple[Floats, Floats]:
    """Each row's latitude, from -90 to 90, and longitude, from 0 to 360."""
    return np.clip(events.role("latitude").values, -90, 90), events.role("longitude").values % 360


def keys_and_quantities(
    real: Events, pairs: SuccessivePairs, identifiers: Collection[str]
) -> tuple[list[Attribute], list[Attribute]]:
    """Choose the attributes to link on.

    Args:
        pairs: Successive rows of the entities of `real`, on which each attribute is scored.
        identifiers: Columns that are read only by their values' ranks in frequency.

    Returns:
        The match keys and the quantities, each best first: those with a role, then those that best tell entities apart.
    """
    key_priorities = {Attribute("hour"): _HOUR_PRIORITY}
    quantity_priorities = {}
    has_place = has_role(real, "latitude") and has_role(real, "longitude")
    if has_place:
        key_priorities[Attribute("place")] = _ROLE_PRIORITY

    for name in sorted(real.columns.keys() - {*real.row_keys, *real.schema.entity_parts}):
        roles = real.schema.roles_of(name)
        if has_place and roles & {"latitude", "longitude"}:
            continue
        attribute = Attribute("identifier" if name in identifiers else "value", name)
        role_priority = _ROLE_PRIORITY if roles else 0.0
        is_number = real.schema.kinds[name] != "category" and name not in identifiers
        if is_number and _has_many_values(attribute, pairs.rows):
            # An age in days changes from row to row, but the day from which it counts does not.
            origin = Attribute("origin", name)
            if pairs.mean_step(origin) < _ORIGIN_STEP_RATIO * pairs.mean_step(attribute):
                attribute = origin
            # The amount must be the first quantity, which is the only one that a prefilter sees.
            quantity_priorities[attribute] = pairs.correlation(attribute) + role_priority + ("amount" in roles)
            # A quantity is a key too only if its exact values recur.
            role_priority = 0.0
        key_priorities[attribute] = pairs.agreement(attribute) + role_priority + ("label" in roles)
    keys = _best(key_priorities, _LEAST_KEY_PRIORITY, _MOST_KEYS)
    quantities = _best(quantity_priorities, _LEAST_QUANTITY_PRIORITY, _MOST_QUANTITIES)
    return keys, quantities


def _has_many_values(attribute: Attribute, events: Events) -> bool:
    numbers = attribute.numbers(events)
    return len(np.unique(numbers[~np.isnan(numbers)])) > _FEW_VALUES


def _best(priorities: dict[Attribute, float], least_priority: float, most: int) -> list[Attribute]:
    """At most `most` attributes that reach `least_priority`, best first."""
    ranked = sorted(priorities, key=lambda attribute: -priorities[attribute])
    return [attribute for attribute in ranked[:most] if priorities[attribute] >= least_priority]
