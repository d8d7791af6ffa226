"""Finds the invariants of a real table: candidates in a sample of its rows, which the engine then checks on all."""

import logging
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np

from ...errors import suggest
from ...tables.events import Events
from ..holders import FEWEST_PEOPLE
from . import histories, keys, per_category
from .arithmetic import find_formulas, inputs_of
from .chance import MOST_BROKEN
from .checking import tallies
from .combinations import find_combinations, find_one_flags
from .declared import declared_invariant
from .facts import Equal, Fact, TimePart
from .invariant import Invariant
from .nulls import find_nulls
from .order import find_orders
from .places import find_places
from .survey import Survey
from .writing import written

_Fact = TypeVar("_Fact", bound=Fact)

MOST_OF_A_FORM = 100
"""A table of hundreds of related columns can have thousands, and each costs a pass over every table that is judged."""


def discover(real: Events, declared: Sequence[str] = (), struck: Collection[str] = ()) -> list[Invariant]:
    """The user's own invariants, and then those that the real rows keep. A mistake in one raises an `InputError`.

    Args:
        declared: Conditions in the rule language: the config's `invariants`.
        struck: The names of found ones to leave out: the config's `not_invariants`.
    """
    log = logging.getLogger("synfid")
    own = _measured([declared_invariant(text, position, real) for position, text in enumerate(declared, 1)], real)
    for invariant in own:
        if invariant.real > MOST_BROKEN:
            log.warning(f"invariants: {invariant.real:.1%} of the real rows break `{invariant.when}`.")

    with np.errstate(all="ignore"):  # Real columns hold zeros, nulls and infinities.
        found = _named_apart(_found(real)) if real.entities >= FEWEST_PEOPLE else []
    names = [invariant.name for invariant in found]
    for name in struck:
        if name not in names:
            log.warning(f"not_invariants: no invariant named {name!r} was found. {suggest(name, names)}")
    left_out = {*struck, *(invariant.name for invariant in own)}
    return _named_apart(own + [invariant for invariant in found if invariant.name not in left_out])


def _found(real: Events) -> list[Invariant]:
    """The invariants of a real table, from each search in turn.

    A search proposes facts from a sample: rows at random, `survey`, or whole histories, `along`. Later searches pass
    over what earlier ones have settled, so each search's candidates are confirmed at once.
    """
    survey, along = Survey.shuffled(real), histories.Histories.of(real)
    found: list[Invariant] = []

    def confirmed(candidates: Iterable[_Fact]) -> list[_Fact]:
        """The candidates that all the real rows keep. Their invariants are added to `found`."""
        facts = list(islice(candidates, MOST_OF_A_FORM))
        pairs = [(fact, invariant) for fact in facts if (invariant := written(fact, real))]
        measured = _measured([invariant for _, invariant in pairs], real)
        found.extend(invariant for invariant in measured if invariant.real <= MOST_BROKEN)
        return [fact for (fact, _), invariant in zip(pairs, measured, strict=True) if invariant.real <= MOST_BROKEN]

    formulas = confirmed(find_formulas(survey))
    computed = {formula.result for formula in formulas}
    # These only repeat another column, or the row's place in time.
    repeats = {formula.result for formula in formulas if isinstance(formula, Equal | TimePart)}
    repeats |= {counter.column for counter in confirmed(histories.find_counters(along, computed))}
    computed |= repeats
    computed |= {balance.column for balance in confirmed(histories.find_balances(along, computed))}

    # Sets of columns whose relation is known already.
    settled = [frozenset((formula.result, *inputs_of(formula))) for formula in formulas]
    settled += [frozenset(fact.flags) for fact in confirmed(find_one_flags(survey))]
    confirmed(find_combinations(survey, settled, repeats))
    confirmed(find_places(survey))
    confirmed(find_nulls(survey))
    confirmed(find_orders(survey, settled, repeats))
    confirmed(keys.find_different(survey))
    confirmed(per_category.find_grids(survey, computed))
    confirmed(per_category.find_ranges(survey, computed))
    confirmed(per_category.find_business_days(survey, repeats))

    unique = confirmed(keys.find_keys(survey, repeats))
    # In a column that never repeats within an entity, every value comes only once, which is no milestone.
    once_each = {fact.key[-1] for fact in unique if fact.key[0] == survey.entity_name}
    confirmed(histories.find_milestones(along, repeats | once_each))
    return found


def _measured(invariants: list[Invariant], real: Events) -> list[Invariant]:
    """Each with the share of the real rows that break it."""
    pairs = zip(invariants, tallies(invariants, real), strict=True)
    return [invariant.model_copy(update={"real": tally.share}) for invariant, tally in pairs]


def _named_apart(invariants: list[Invariant]) -> list[Invariant]:
    """The invariants with distinct names: one that an earlier invariant has gets a number."""
    by_name: dict[str, Invariant] = {}
    for invariant in invariants:
        name, number = invariant.name, 1
        while name in by_name:
            number += 1
            name = f"{invariant.name}_{number}"
        by_name[name] = invariant.model_copy(update={"name": name})
    return list(by_name.values())
