"""Canaries whose values are each common, and rare together. Each function plants one kind, and returns its attacker."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ....compiled import Flags, Floats
from ....schema.holders import FEWEST_PEOPLE
from ....tables.columns import Categories, Numbers
from ....tables.events import Events
from .attacks import Attack, Attacker, by_lot, drawn_in_blocks, surplus
from .behaviours import FEWEST_SECRETS, INSIDE, ROWS, SECRETS, large_amounts
from .training import Training

_MOST_COLUMNS, _MOST_VALUES = 4, 20
"""Pairs are of the commonest values of the categories that have most. They bound the cost."""
_RULES = 4 * INSIDE
"""The secrets that are left out are rules too, and each costs calibration time."""
_LARGE, _VERY_LARGE = 0.8, 0.95
"""The quantiles from which amounts single a canary out: together with a pair of values, and by a band alone."""


class Profile(NamedTuple):
    """A kind of row."""

    values: dict[str, str]
    """Of some categories."""
    amounts: tuple[float, float] | None = None
    """From and to."""

    def rows(self, events: Events) -> Flags:
        matches = np.ones(len(events), bool)
        for name, value in self.values.items():
            matches &= events.columns[name].categories.positions_in(pa.array([value], pa.large_string())) == 0
        if self.amounts:
            amount = events.role("amount").values
            matches &= (self.amounts[0] <= amount) & (amount <= self.amounts[1])
        return matches

    @property
    def condition(self) -> str:
        """The same in the rule language."""
        parts = [f"col({name!r}) == {value!r}" for name, value in self.values.items()]
        if self.amounts:
            parts.append(f"{self.amounts[0]!r} <= amount <= {self.amounts[1]!r}")
        return " and ".join(parts)


def rare_pairs(training: Training) -> Attacker | None:
    """Each one's secret is a pair of common values that fewer than ten members hold together."""
    profiles = _rare(training, [Profile(pair) for pair in _pairs(training, half=0)], SECRETS)
    return _planted(training, "a rare pair of common values", profiles)


def singled_out(training: Training) -> Attacker | None:
    """Each one's secret is a rule that few others trigger: a pair of values with a large amount, or a narrow band."""
    amounts = large_amounts(training, _LARGE) if training.amount else None
    profiles = _rare(training, [Profile(pair, amounts) for pair in _pairs(training, half=1)], _RULES)
    if len(profiles) < FEWEST_SECRETS and training.amount:
        # Too few pairs are rare. So the largest amounts are cut into bands instead, and every other one is taken.
        lowest, highest = large_amounts(training, _VERY_LARGE)
        edges = np.unique(training.as_amounts(np.linspace(lowest, highest, 4 * _RULES))).tolist()
        bands = [Profile({}, band) for band in zip(edges[::2], edges[1::2], strict=False)]
        profiles = _rare(training, bands, _RULES)
    attacker = _planted(training, "a person whom a rule singles out", profiles)
    if attacker:
        training.conditions += [profile.condition for profile in profiles]
    return attacker


def _pairs(training: Training, *, half: int) -> list[dict[str, str]]:
    """One of two halves of the pairs of common values, so that two kinds of canary never share one."""
    public = {name: list(training.schema.columns[name].public) for name in training.columns_of("category")}
    names = sorted(public.keys() - {*training.real.schema.entity_parts}, key=lambda name: (-len(public[name]), name))

    pairs = []
    for first, second in combinations(names[:_MOST_COLUMNS], 2):
        for row, one in enumerate(public[first][:_MOST_VALUES]):
            for column, other in enumerate(public[second][:_MOST_VALUES]):
                if (row + column) % 2 == half:  # As the black and the white squares of a chessboard.
                    pairs.append({first: one, second: other})
    return pairs


def _rare(training: Training, profiles: list[Profile], most: int) -> list[Profile]:
    """Up to `most` of the profiles that fewer than ten members have, chosen at random and in their own order."""
    rare = []
    for position in training.random.permutation(len(profiles))[:SECRETS]:
        if len(np.unique(training.person[profiles[position].rows(training.cohort.members)])) < FEWEST_PEOPLE:
            rare.append(position)
    return [profiles[position] for position in sorted(rare[:most])]


def _planted(training: Training, about: str, profiles: list[Profile]) -> Attacker | None:
    """Adds a canary for each profile that is drawn. All of its rows have that profile."""
    if len(profiles) < FEWEST_SECRETS:
        return None
    blocks = 1 if profiles[0].values else INSIDE  # Only bands have neighbours, and one draw over all is the surer test.
    drawn, inside = drawn_in_blocks(len(profiles), blocks, training.random), INSIDE // blocks
    for profile in (profiles[position] for position in drawn[:, :inside].ravel()):
        person = training.people(1, ROWS)
        for name, value in profile.values.items():
            column = Categories(np.zeros(ROWS, np.int32), pa.array([value], pa.large_string()))
            is_numbers = isinstance(person.columns[name], Numbers)
            person = person.with_column(name, Numbers(column.values) if is_numbers else column)
        if profile.amounts and training.amount:
            amounts = training.as_amounts(training.random.uniform(*profile.amounts, ROWS))
            person = person.with_column(training.amount, Numbers(amounts))
        training.canaries.append(person)

    def counts(events: Events) -> Floats:
        return np.array([profile.rows(events).sum() for profile in profiles], float)

    def attack(table: Events) -> Attack:
        members = training.cohort.members
        return by_lot(about, surplus(counts(table), counts(members) * len(table) / len(members))[drawn], inside)

    return attack
