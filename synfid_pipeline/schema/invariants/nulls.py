"""Finds where a column is always filled, or always null: by a category's value, or by another column's nulls."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ...compiled import Flags
from .chance import MOST_BROKEN
from .crosstab import restrictions
from .facts import Case, Nulls
from .survey import Coded, Survey

_NULL, _FILLED = 0, 1
_Covered = dict[tuple[str, bool], Flags]
"""For a column and whether it is filled, the rows of which a category already says so."""


def find_nulls(survey: Survey) -> Iterator[Nulls]:
    """Where columns are always filled or always null: by a category's value, or by another column's nulls.

    Of columns that are null on the very same rows, each *twin* is tied to the first, and only that is searched further.
    """
    alike: dict[bytes, list[Coded]] = {}
    for name in survey.kinds:
        nulls = survey.column(name).nulls()
        if nulls.any() and not nulls.all():
            presence = Coded(name, np.where(nulls, _NULL, _FILLED).astype(np.int32), 2, (None, "filled"))
            alike.setdefault(np.packbits(nulls).tobytes(), []).append(presence)
    firsts = [group[0] for group in alike.values()]

    # By a category's value. Facts with more rows come first, and a later one must say something new.
    covered: _Covered = defaultdict(lambda: np.zeros(len(survey), bool))
    for first, *twins in alike.values():
        same_nulls = {presence.column for presence in (first, *twins)}
        categories = [coded for coded in survey.categories.values() if coded.column not in same_nulls]
        found = [fact for category in categories for fact in _by_category(survey, first, category)]
        for fact in sorted(found, key=lambda fact: -survey.rows_of(fact.case).sum()):
            if _is_new(survey, fact, covered):
                covered[fact.column, fact.filled] |= survey.rows_of(fact.case)
                yield fact

    # By another column's nulls.
    for first, *twins in alike.values():
        for twin in twins:
            yield from _by_nulls(survey, twin, first)
    for first, second in combinations(firsts, 2):
        for fact in _by_nulls(survey, second, first):
            if _is_new(survey, fact, covered) and _is_new(survey, _contrapositive(fact), covered):
                yield fact


def _by_category(survey: Survey, presence: Coded, category: Coded) -> Iterator[Nulls]:
    """What a category's values say of whether a column is null. `presence` is that column, as null or filled.

    "Filled only with these values" covers the rare values too, so it is preferred to "null with those".
    """
    # For each state, null or filled, the only values that go with it. With any other value the column is in the other.
    only_with = {
        int(state): restriction.allowed
        for restriction in restrictions(survey, presence, category)
        for state in restriction.values
    }
    for state, allowed in only_with.items():
        case = category.case(np.flatnonzero(allowed))
        if not _is_about_nulls_alone(category, allowed):
            yield Nulls(column=presence.column, filled=state == _NULL, case=case.model_copy(update={"negated": True}))

    # The other way round: values with which one state never occurs.
    for restriction in restrictions(survey, category, presence):
        never = _NULL if restriction.allowed[_FILLED] else _FILLED
        is_chosen = np.isin(np.arange(category.size), restriction.values)
        if never not in only_with and not _is_about_nulls_alone(category, is_chosen):
            yield Nulls(column=presence.column, filled=never == _NULL, case=category.case(restriction.values))


def _is_about_nulls_alone(category: Coded, is_chosen: Flags) -> bool:
    """Whether these of a category's codes are just its null, or just all its values. `_by_nulls` finds that."""
    null = category.values.index(None)
    if is_chosen[null]:
        return bool(is_chosen.sum() == 1)
    return bool(is_chosen[:null].all() and np.any(category.codes == null))


def _by_nulls(survey: Survey, presence: Coded, other: Coded) -> Iterator[Nulls]:
    """A fact for each of the four combinations of null and filled that does not occur."""
    absent = set()
    for given, outcome in ((other, presence), (presence, other)):
        for restriction in restrictions(survey, given, outcome):
            for state in restriction.values:
                never = _NULL if restriction.allowed[_FILLED] else _FILLED
                combination = frozenset({(given.column, state), (outcome.column, never)})
                if combination not in absent:
                    absent.add(combination)
                    case = Case(column=given.column, values=(None,), negated=bool(state == _FILLED))
                    yield Nulls(column=outcome.column, filled=never == _NULL, case=case)


def _is_new(survey: Survey, fact: Nulls, covered: _Covered) -> bool:
    """Whether the fact is about more than a few rows of which no earlier fact says the same."""
    rows = survey.rows_of(fact.case)
    return bool(np.count_nonzero(rows & ~covered[fact.column, fact.filled]) > MOST_BROKEN * rows.sum())


def _contrapositive(fact: Nulls) -> Nulls:
    """For "a is filled where b is filled", the same said of b: "b is null where a is null"."""
    case = Case(column=fact.column, values=(None,), negated=not fact.filled)
    return Nulls(column=fact.case.column, filled=not fact.case.negated, case=case)
