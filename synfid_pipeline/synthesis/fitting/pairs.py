"""Finds the outcomes that real rows never have together with something known, such as a chip read on the web.

A rule that only a person or two break counts as kept, so a rare pair of common values does not show them.
"""

from typing import Annotated, NamedTuple

import numpy as np
from scipy.special import pdtr

from ...compiled import Flags, Ints, array_type, kernel
from ...schema.holders import FEWEST_PEOPLE
from ..codecs.numbers import NULL_CODE

_EVIDENCE = 6
"""Pairs are ruled out where chance would have given them to so many more people."""
_MOST_LOST = 0.2
"""Of a state's or an outcome's holders. Beyond it, its rare pairs are rare only because it is."""
_OFF_THE_TARIFF = 0.1
_FEW_VALUES_OF_A_KIND = 4
"""A kind of series in which a column has no more values than this gets no other."""


class Variable(NamedTuple):
    """A state, or a tree's outcome."""

    codes: Ints
    """(rows,), with -1 where it has none."""
    is_range: Flags
    """(codes,): those that are ranges of a number, in ascending order."""

    @classmethod
    def nominal(cls, codes: np.ndarray) -> "Variable":
        """Of codes that have no order."""
        return cls(codes.astype(np.int32), np.zeros(codes.max() + 1, bool))

    def as_state(self) -> "Variable":
        """With all ranges under the code of the first. Of a number, only nulls and exact values rule outcomes out."""
        return Variable(
            np.where(self.is_range[self.codes], np.argmax(self.is_range), self.codes).astype("i4"), self.is_range
        )


def pair_holders(state: Variable, outcome: Variable, person: Ints) -> np.ndarray:
    """(states, outcomes): how many people have each pair. Each person's rows are together."""
    people = np.zeros((len(state.is_range), len(outcome.is_range)), np.int32)
    _count_people(state.codes, outcome.codes, person, people)
    return people


def allowed_pairs(people: np.ndarray, state: Variable, outcome: Variable, random: np.random.Generator) -> np.ndarray:
    """(states, outcomes): the pairs that may be drawn, given how many `people` have each."""
    fewest = int(random.integers(2, 4))  # 2 or 3 at random, so that an allowed pair tells no exact count.
    # A state may lack some outcomes, and an outcome some states.
    is_forbidden = _forbidden(people, outcome.is_range, fewest)
    by_outcome = _forbidden(people.T, np.zeros(len(people), bool), fewest).T
    is_forbidden |= by_outcome & ~outcome.is_range
    # All ranges of a state were counted under its first.
    is_forbidden[state.is_range] = is_forbidden[np.argmax(state.is_range)]
    return ~is_forbidden


def allowed_in_kinds(people: np.ndarray, is_range: Flags) -> np.ndarray:
    """(kinds, codes), from `pair_holders` of the kinds of series and a column's codes.

    A kind is made of series that agree in their nulls and small categories, so that needs no evidence against chance.
    A kind whose numbers are nearly all exact, such as a fee, follows a tariff, and gets no made-up number.
    """
    is_allowed = np.ones(people.shape, bool)
    for kind in 1 + np.flatnonzero(people[1:].max(axis=1) >= FEWEST_PEOPLE):
        is_held = people[kind] > 0
        is_allowed[kind, NULL_CODE] = is_held[NULL_CODE]
        if is_held.sum() <= _FEW_VALUES_OF_A_KIND and not is_range[is_held].any():
            is_allowed[kind] = is_held
        if people[kind, is_range].sum() < _OFF_THE_TARIFF * people[kind].sum():
            is_allowed[kind, is_range] = False
    return is_allowed


def _forbidden(people: np.ndarray, is_range: Flags, fewest: int) -> np.ndarray:
    """(lines, outcomes): on each line, the outcomes with under `fewest` holders, if chance cannot explain them all.

    Args:
        people: (lines, outcomes), the holders of each pair.
        is_range: (outcomes,): those that are ranges of a number, in ascending order.
    """
    holdings = people.sum(axis=1, keepdims=True)  # (lines, 1)
    share = people.sum(axis=0) / max(people.sum(), 1)  # (outcomes,), on all lines together.
    is_forbidden = np.zeros(people.shape, bool)
    for limit in (1, fewest):  # First the outcomes that nobody has, and then also those that a few have.
        # The outcomes that a line seems to lack, and the share that it would seem to lack by chance (Poisson).
        is_unseen = (people < limit) & ~is_range
        by_chance = np.sum(share * ~is_range * pdtr(limit - 1, holdings * share), axis=1, keepdims=True)
        if is_range.any():
            is_unseen |= _beyond_the_ends(people, is_range, limit)
            by_chance += 2 * limit / np.maximum(holdings, 1)  # Any sample falls short of both ends by about so much.

        # In people: those who should have had the unseen outcomes, beyond twice what chance hides; and those who do.
        missing = holdings * (np.sum(share * is_unseen, axis=1, keepdims=True) - 2 * by_chance)
        lost = np.sum(people * is_unseen, axis=1, keepdims=True)
        is_forbidden |= is_unseen & (missing - lost >= _EVIDENCE) & (lost <= _MOST_LOST * holdings)
    return is_forbidden


def _beyond_the_ends(people: np.ndarray, is_range: Flags, limit: int) -> np.ndarray:
    """(lines, outcomes): the ranges with under `limit` holders from there upwards, or downwards. A gap is none."""
    in_ranges = people * is_range
    up_to_here = np.cumsum(in_ranges, axis=1)
    from_here_on = np.cumsum(in_ranges[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(is_range & (np.minimum(up_to_here, from_here_on) < limit))


def information(people: np.ndarray) -> float:
    """The mutual information of a table of counts, in nats, less what chance gives."""
    people = people[people.any(axis=1)][:, people.any(axis=0)]
    if people.size == 0:
        return 0.0
    joint = people / people.sum()
    independent = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    seen = joint > 0
    by_chance = (people.shape[0] - 1) * (people.shape[1] - 1) / people.sum()
    return float(np.sum(joint[seen] * np.log(joint[seen] / independent[seen])) - by_chance)


@kernel
def _count_people(
    states: Ints, outcomes: Ints, person: Ints, people: Annotated[np.ndarray, array_type("i4", 2)]
) -> None:
    """Count each person once for each pair of a state and an outcome. Each person's rows are together."""
    latest = np.full(people.shape, -1, np.int32)  # The last person who was counted.
    for row in range(len(states)):
        state, outcome = states[row], outcomes[row]
        if outcome >= 0 and latest[state, outcome] != person[row]:
            latest[state, outcome] = person[row]
            people[state, outcome] += 1
