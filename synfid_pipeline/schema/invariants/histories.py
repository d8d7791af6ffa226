"""Finds what holds along an entity's history: running balances, counters, and events with a fixed place in it.

Rows with equal times have no known order. So a row is compared with the one before it only if each is *alone* at its
time, and an event is first, or last, if no row has an earlier, or a later, time.
"""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Literal, Self

import numpy as np

from ...compiled import Flags, Floats, Longs
from ...tables.events import Events
from ..holders import FEWEST_PEOPLE, holders
from .chance import CLEAR_CHANCE, MOST_BROKEN, by_chance
from .crosstab import restrictions
from .facts import Balance, Counter, Milestone
from .survey import SAMPLE_ROWS, Coded, Survey, last_place

_FEWEST_ENTITIES = 200
"""The sample has so many, however long their histories are."""
_PROBES = 40
"""Every column is tried as a balance's amount on so many rows first."""
_MOSTLY, _SOMETIMES = 0.7, 0.05
"""The share of those rows that an amount must explain: alone, and as one of a credit and a debit."""
_TOLERANCES = (0.5, 2.5)
"""In units of the balance's last place: where it is exact, and where it and the amount are rounded apart."""
_ENDS: tuple[Literal["first", "last"], ...] = ("first", "last")
_SIGNS = np.array([1, -1, 0])


class Histories(Survey):
    """All rows of some entities, each one's together and in time order."""

    @classmethod
    def of(cls, real: Events) -> Self:
        """Whole histories with about `SAMPLE_ROWS` rows. A hash of each entity's id picks them."""
        each_entity_once = real.entity.recoded(np.arange(real.entities, dtype=np.int32))
        by_hash = np.argsort(each_entity_once.hashes())
        to_fill_sample = int(np.searchsorted(np.cumsum(real.sizes[by_hash]), SAMPLE_ROWS)) + 1
        rank = np.argsort(by_hash)[real.entity.codes]  # (rows,): the place of each row's entity in that order.
        rows = np.flatnonzero(rank < max(_FEWEST_ENTITIES, to_fill_sample))
        return cls(real, rows[np.argsort(rank[rows], kind="stable")])

    @cached_property
    def entity(self) -> Longs:
        """(rows,), ascending from 0."""
        codes = self.real.entity.codes[self.rows]
        return np.cumsum(np.append(True, codes[1:] != codes[:-1])) - 1

    @cached_property
    def sizes(self) -> Longs:
        """(entities,)."""
        return np.bincount(self.entity)

    @cached_property
    def ends(self) -> tuple[Flags, Flags]:
        """Whether each row is at its entity's first time, and at its last."""
        time, last = self.real.time[self.rows], np.cumsum(self.sizes) - 1
        return time == time[last - self.sizes + 1][self.entity], time == time[last][self.entity]

    @cached_property
    def is_alone(self) -> Flags:
        """(rows,): whether no other row of the entity has the same time, so that its place in the history is known."""
        time = self.real.time[self.rows]
        is_tied = (time[1:] == time[:-1]) & (self.entity[1:] == self.entity[:-1])
        ties_with_next, ties_with_previous = np.append(is_tied, False), np.append(False, is_tied)
        return ~ties_with_next & ~ties_with_previous

    @cached_property
    def steps(self) -> Longs:
        """The rows that are alone and follow such a row, in random order."""
        both_are_alone, is_same_entity = self.is_alone[1:] & self.is_alone[:-1], self.entity[1:] == self.entity[:-1]
        follows = np.flatnonzero(both_are_alone & is_same_entity) + 1
        return self.schema.noise.stream("steps").permutation(follows)[:SAMPLE_ROWS]

    def changes(self, name: str) -> tuple[Longs, Floats]:
        """Those of `steps` at which the column and its previous value are filled, and how much it changes at each."""
        change = self.values(name)[self.steps] - self.values(name)[self.steps - 1]
        return self.steps[~np.isnan(change)], change[~np.isnan(change)]


def find_counters(histories: Histories, skipped: Collection[str]) -> Iterator[Counter]:
    """The columns that rise by one from each of an entity's rows to the next, and whether they start at 0 or 1."""
    for name in histories.named("number"):
        rows, change = histories.changes(name)
        values = histories.values(name)
        if name in skipped:
            continue
        broken_by_chance = by_chance(values[rows]) != values[rows - 1] + 1
        if not histories.shows(rows, change != 1, broken_by_chance):
            continue
        first_rows = np.cumsum(histories.sizes) - histories.sizes
        firsts = np.fmin.reduceat(values, first_rows)  # Each entity's least value.
        start = next((start for start in (0, 1) if np.mean(firsts != start) <= MOST_BROKEN), None)
        yield Counter(column=name, start=start)


def find_balances(histories: Histories, skipped: Collection[str]) -> Iterator[Balance]:
    """For each column, the first way in which its changes are explained by amounts."""
    for name in histories.quantities:
        if name in skipped:
            continue
        rows, change = histories.changes(name)
        if np.count_nonzero(change) < FEWEST_PEOPLE:
            continue
        unit = last_place(histories.values(name))
        candidates = _candidates(histories, name, rows, change, _TOLERANCES[-1] * unit)
        balance = next(filter(None, (_fitted(histories, fact, rows, change, unit) for fact in candidates)), None)
        if balance:
            yield balance


def _candidates(histories: Histories, name: str, rows: Longs, change: Floats, tolerance: float) -> Iterator[Balance]:
    """The running balances that fit the first few changes of the column `name`. Those with one amount come first.

    Args:
        rows, change: Rows that follow another of their entity, and the column's change from that to each.
    """
    others = [other for other in histories.named("number") if other != name]
    probes = np.flatnonzero(np.abs(change) > 2 * tolerance)[:_PROBES]
    if not others or len(probes) < FEWEST_PEOPLE:
        return
    for before in (False, True):  # A balance that is shown before its row's amount changes by the previous row's.
        amounts = np.array([histories.values(other)[rows[probes] - before] for other in others])  # (others, probes)
        # (others,): the share of the changes that each column explains, when added and when subtracted.
        adds = np.mean(np.abs(change[probes] - amounts) <= tolerance, axis=1)
        subtracts = np.mean(np.abs(change[probes] + amounts) <= tolerance, axis=1)

        # One amount, with a fixed sign or with one that a category gives.
        for position in np.flatnonzero(adds + subtracts >= _MOSTLY):
            sign = 1 if adds[position] >= subtracts[position] else -1
            balance = Balance(column=name, amount=others[position], sign=sign, before=before)
            yield balance
            for category in sorted(histories.categories.values(), key=lambda coded: coded.size):
                yield _signed_by(histories, balance, category, rows, change, tolerance)

        # Two amounts, of which one is added and the other subtracted.
        for credit in np.flatnonzero(adds >= _SOMETIMES):
            for debit in np.flatnonzero((subtracts >= _SOMETIMES) & (adds[credit] + subtracts >= _MOSTLY)):
                yield Balance(column=name, amount=others[credit], debit=others[debit], before=before)


def _signed_by(
    histories: Histories, balance: Balance, category: Coded, rows: Longs, change: Floats, tolerance: float
) -> Balance:
    """The balance with the sign that fits best for each of the category's values that enough people show."""
    rows = rows - balance.before
    codes, amount = category.codes[rows], histories.values(balance.amount)[rows]
    # (signs, values): on how many rows each sign explains the change.
    fits = [np.bincount(codes, np.abs(change - sign * amount) <= tolerance, category.size) for sign in _SIGNS]
    best = _SIGNS[np.argmax(fits, axis=0)]
    people = holders(codes, histories.person[rows], category.size)
    signs = {
        value: int(best[code])
        for code, value in enumerate(category.values)
        if value is not None and people[code] >= FEWEST_PEOPLE
    }
    return balance.model_copy(update={"sign": 1, "signed_by": category.column, "signs": signs})


def _fitted(histories: Histories, balance: Balance, rows: Longs, change: Floats, unit: float) -> Balance | None:
    """The balance with its tolerance, if it explains the changes at most of these rows."""
    expected = _expected_change(histories, balance, rows - balance.before)
    asked = ~np.isnan(expected)
    if asked.mean() < _MOSTLY:
        return None
    error, chance_error = np.abs(change - expected)[asked], np.abs(change[asked] - by_chance(expected[asked]))
    exact, rounded = (float(f"{units * unit:.2g}") for units in _TOLERANCES)
    needs_wider = np.any((error > exact) & (error <= rounded))
    tolerance = rounded if needs_wider else exact
    if histories.shows(rows[asked], error > tolerance, chance_error > tolerance, CLEAR_CHANCE):
        return balance.model_copy(update={"tolerance": tolerance})
    return None


def _expected_change(histories: Histories, balance: Balance, rows: Longs) -> Floats:
    """What each of these rows adds to the balance. NaN where the fact does not say."""
    amount = histories.values(balance.amount)[rows]
    if balance.debit:
        return np.asarray(np.nan_to_num(amount) - np.nan_to_num(histories.values(balance.debit)[rows]))
    if not balance.signed_by:
        return balance.sign * amount
    category = histories.categories[balance.signed_by]
    signs = [np.nan if value is None else balance.signs.get(value, np.nan) for value in category.values]
    sign_of_code = np.array([*signs, np.nan])  # The last code is for the values that may not be named.
    return np.asarray(sign_of_code[category.codes[rows]] * amount)


def find_milestones(histories: Histories, skipped: Collection[str]) -> Iterator[Milestone]:
    """Values that come only first, only last or only once, and the values with which every history starts."""
    # Being a history's first row is treated as a category's value, which may leave only some outcomes open.
    is_first, _ = histories.ends
    is_start = is_first & histories.is_alone
    start = Coded(histories.entity_name, np.where(is_start, 0, 1).astype(np.int32), 2, ("start",))
    for category in histories.categories.values():
        if category.column in skipped:
            continue
        yield from _placed(histories, category)
        for _, allowed in restrictions(histories, start, category):
            if np.mean(~allowed[category.codes]) >= CLEAR_CHANCE:
                yield Milestone(case=category.case(np.flatnonzero(allowed)), place="start")


def _placed(histories: Histories, category: Coded) -> Iterator[Milestone]:
    """The category's values that come only first in a history, only last, or only once."""
    entity, sizes = histories.entity, histories.sizes
    counts = np.bincount(category.codes, minlength=category.size)
    entities = holders(category.codes, entity.astype(np.int32), category.size)
    is_seldom_repeated = (entities >= FEWEST_PEOPLE) & (counts - entities <= MOST_BROKEN * counts)
    for code in np.flatnonzero(is_seldom_repeated[: len(category.values)]):
        rows, case = np.flatnonzero(category.codes == code), category.case(np.array([code]))
        for place, is_at_end in zip(_ENDS, histories.ends, strict=True):
            # By chance the value would be on any of its entity's rows.
            share_at_end = np.bincount(entity, is_at_end) / sizes
            chance = 1 - share_at_end[entity[rows]]
            if histories.shows(rows, ~is_at_end[rows], chance, CLEAR_CHANCE):
                yield Milestone(case=case, place=place)
                break
        else:
            is_repeated = np.bincount(entity[rows])[entity[rows]] > 1
            # By chance each of the entity's other rows would have the value too, at its overall rate.
            overall_rate, other_rows = len(rows) / len(histories), sizes[entity[rows]] - 1
            chance = 1 - (1 - overall_rate) ** other_rows
            if histories.shows(rows, is_repeated, chance, CLEAR_CHANCE):
                yield Milestone(case=case, place="once")
