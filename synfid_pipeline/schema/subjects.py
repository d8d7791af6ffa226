"""Finds the columns that describe someone else than the row's person, such as a payee's date of birth.

Many payers have such a value in their rows, but it belongs to one payee. So its holders are the payees. The *subject*
of a column is the identifier whose values it describes, and a *party* is one of those values.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from ..compiled import Flags, Ints, Longs
from ..config.fields import Kind
from ..streams import seeded
from ..tables.columns import Categories, Column, Numbers, per_row
from ..tables.values import words_of
from .holders import FEWEST_PEOPLE, holders
from .kinds import CATEGORY_ROLES, is_named_as_class
from .personal import are_ordinary, are_round

_MOST_EXCEPTIONS = 0.5
"""Of those that chance would give. Real details have slips, and change now and then."""
_EVIDENCE = 10
"""Chance must have given so many exceptions, for their lack to mean something."""
_SIGNIFICANCE = 0.001
_SEVERAL = 1.5
"""Values a person, on average."""
_MOST_PAIRS = 20_000
_RANGES = 8
"""A payee's number that drifts, such as their balance, mostly stays in one of so many equally full ranges."""
_PARTY_WORDS = {
    *("payee", "payer", "counterparty", "beneficiary", "recipient", "receiver", "sender", "creditor", "debtor"),
    *("landlord", "seller", "partner", "owner", "proprietor"),
}
_BIRTH_WORDS = {"dob", "birth", "birthdate", "birthday", "born"}


class Subject(NamedTuple):
    """What a column has to do with other parties."""

    identifier: str
    in_all_values: bool = True
    """If not, only some values are one party's own, as a landlord's name is among memos."""


class _Pairs(NamedTuple):
    """Arrays of (pairs,): rows of two people with the same party, and any row that has a party."""

    one: Longs
    other: Longs
    anyone: Longs


def subjects_of(
    columns: Mapping[str, Column], kinds: Mapping[str, Kind], roles: Mapping[str, str], person: Ints
) -> dict[str, Subject]:
    """The subject of each column that has one. Of several it is the one with the fewest values.

    A merchant's trade and prices are there for all to see, so it is the subject only of such as its owner's birthday.
    `person` is (rows,).
    """
    identifiers = [name for name in columns if kinds[name] == "identifier"]
    identifiers.sort(key=lambda name: len(columns[name].categories.levels))
    # A detail, such as a payee's date of birth, tells parties apart even where no id does.
    details = [name for name in columns if kinds[name] in ("number", "time") and _is_named_as_personal(name)]
    details = [name for name in details if name != roles.get("amount") and _stands_for_a_party(columns[name], person)]
    pairs = {name: _pairs_of_people(columns[name].categories.codes, person) for name in [*identifiers, *details]}
    # Only an identifier whose values several people share can be another party.
    shared = [name for name in identifiers if len(pairs[name].one) >= _EVIDENCE]
    # These surely name people, and so a looser tie to one of them is enough.
    payees = [name for name in shared if name == roles.get("counterparty") or _is_named_for_a_party(name)]
    payees = [name for name in payees if name != roles.get("merchant")]

    def subject_of(name: str) -> Subject | None:
        """The first test that applies decides, from the strongest evidence to the weakest."""
        column, is_category = columns[name], kinds[name] == "category"
        if is_category and is_named_as_class(name) and not _is_named_for_a_party(name):
            return None  # A type of payment may have one payee, such as the bank itself, and says nothing of them.
        is_personal = _is_named_as_personal(name)
        for identifier in shared:
            if (is_personal or identifier != roles.get("merchant")) and _agree(column, pairs[identifier]):
                return Subject(identifier)
        if is_personal and payees and np.count_nonzero(column.categories.counts()) == 1:
            return Subject(payees[-1])  # All may pay the same person.
        if not is_category:
            for payee in payees:
                drifts_with_payee = _agree(_in_ranges(column), pairs[payee])
                if drifts_with_payee or _has_owned_value(column, kinds[name], columns[payee], person):
                    return Subject(payee)
        if name in details:
            return Subject(name)
        if is_personal:
            for detail in details:
                if _agree(column, pairs[detail]):
                    return Subject(detail)
        # Any other category may have some values that are one payee's own, as a landlord's name is among memos.
        has_a_role = any(roles.get(role) == name for role in CATEGORY_ROLES)
        if is_category and payees and not has_a_role:
            return Subject(payees[-1], in_all_values=False)
        return None

    describing = [name for name in columns if kinds[name] in ("category", "number", "time")]
    describing = [name for name in describing if name not in (roles.get("label"), roles.get("amount"))]
    return {name: subject for name in describing if (subject := subject_of(name))}


def subject_of_rows(
    name: str, kind: Kind, column: Column, identifier: Column, person: Ints, *, in_all_values: bool = True
) -> Ints:
    """(rows,): whom each row's value of the column counts for. The parties are numbered first, and then the people.

    A value that some parties own counts only for them, also where a slip or a missing id shows it elsewhere.

    Args:
        identifier: The column that names each row's party, such as its payee. It may be `column` itself.
        in_all_values: All of the column's values describe the party. If not, only those that evidently do.
    """
    values, party = column.categories, identifier.categories.codes
    own_person = len(identifier.categories.levels) + person
    if identifier is column:
        return np.where(are_round(column, kind) | column.nulls(), own_person, party).astype(np.int32)
    subject = np.where((party >= 0) & in_all_values, party, own_person)

    # A detail is one party's even if no row names them, unless it stands for none, as 0 and "unknown" do.
    if kind != "category" or _is_named_for_a_party(name):
        if kind == "category":
            is_placeholder = per_row(are_ordinary(values.text), values.codes, True)
        else:
            is_placeholder = are_round(column, kind) | column.nulls()
        unnamed_party = own_person.max() + 1 + values.codes  # One for each value, numbered after the people.
        subject = np.where((party < 0) & ~is_placeholder, unnamed_party, subject)

    # An owned value counts for the row's party if that usually has it, and else for its main party.
    ownership = _ownership(values, identifier.categories, person)
    has_owner = ownership.is_owned if in_all_values else ownership.is_evident
    main_owner = per_row(np.where(has_owner, ownership.main_party, -1), values.codes, -1)
    owner = np.where(ownership.is_usual, party, main_owner)
    return np.where(main_owner < 0, subject, owner).astype(np.int32)


def _is_named_for_a_party(name: str) -> bool:
    return bool(_PARTY_WORDS.intersection(words_of(name)))


def _is_named_as_personal(name: str) -> bool:
    return _is_named_for_a_party(name) or bool(_BIRTH_WORDS.intersection(words_of(name)))


def _pairs_of_people(party: Ints, person: Ints) -> _Pairs:
    """A sample of pairs of rows that have the same party and different people. Both arguments are (rows,)."""
    by_party = np.argsort(party, kind="stable")
    one, other = by_party[:-1], by_party[1:]
    is_same_party = (party[one] == party[other]) & (party[one] >= 0)
    pairs = np.flatnonzero(is_same_party & (person[one] != person[other]))
    pairs = pairs[:: 1 + len(pairs) // _MOST_PAIRS]
    anyone = seeded(0, "subjects").choice(np.flatnonzero(party >= 0), len(pairs))  # To show what chance gives.
    return _Pairs(one[pairs], other[pairs], anyone)


def _agree(column: Column, pairs: _Pairs) -> bool:
    """Whether two rows with one party differ in the column far less often than any two do."""
    one, same_party, anyone = (column.take(rows).hashes() for rows in pairs)  # A null has the hash 0.
    is_filled, is_filled_by_chance = (one != 0) & (same_party != 0), (one != 0) & (anyone != 0)
    exceptions = np.count_nonzero((one != same_party) & is_filled)
    # As many pairs of any two rows would differ so often. Its root is about its standard error.
    differing_by_chance = np.count_nonzero((one != anyone) & is_filled_by_chance)
    by_chance = np.count_nonzero(is_filled) * differing_by_chance / max(is_filled_by_chance.sum(), 1)
    return bool(by_chance >= _EVIDENCE and exceptions <= _MOST_EXCEPTIONS * by_chance - np.sqrt(by_chance))


def _in_ranges(column: Column) -> Numbers:
    """For each number, which of `_RANGES` equally full ranges it is in. A null stays one."""
    values = column.values
    known = values[:: 1 + len(values) // _MOST_PAIRS]
    known = known[np.isfinite(known)]
    edges = np.quantile(known, np.arange(1, _RANGES) / _RANGES) if len(known) else np.empty(0)
    return Numbers(np.where(np.isnan(values), np.nan, np.searchsorted(edges, values)))


def _has_owned_value(column: Column, kind: Kind, identifier: Column, person: Ints) -> bool:
    """Whether a number that is not round, and that enough people have to be written, is some party's own."""
    values = column.categories
    codes = np.where(are_round(column, kind), -1, values.codes)
    is_common = holders(codes, person, len(values.levels)) >= FEWEST_PEOPLE
    return bool(is_common.any() and np.any(_ownership(values, identifier.categories, person).is_evident[is_common]))


def _stands_for_a_party(column: Column, person: Ints) -> bool:
    """Whether it is a detail that tells parties apart as an id would, such as their date of birth.

    Their id may be missing, or differ from payer to payer. A person's own detail would not change within their rows.
    """
    values = column.categories
    people = holders(values.codes, person, len(values.levels))
    is_varied = np.count_nonzero(people) >= 2 * FEWEST_PEOPLE and people.max() >= FEWEST_PEOPLE
    return bool(is_varied and people.sum() > _SEVERAL * len(np.unique(person[values.codes >= 0])))


class _Ownership(NamedTuple):
    is_usual: Flags
    """(rows,): whether the value is the usual one of the row's party."""
    main_party: Ints
    """(levels,): the one that most of each value's people have it with."""
    is_owned: Flags
    """(levels,): whether it is far rarer than by chance, outside that party and those that usually have it."""
    is_evident: Flags
    """(levels,): whether its main party alone has most of its people, beyond chance among all values and parties."""


def _ownership(values: Categories, parties: Categories, person: Ints) -> _Ownership:
    """Which of a column's values belong to a party, as a payee's date of birth does. All arguments are by row."""
    levels, party = len(values.levels), parties.codes
    known = np.flatnonzero((party >= 0) & (values.codes >= 0))
    if not len(known):
        no_rows, no_values = np.zeros(len(party), bool), np.zeros(levels, bool)
        return _Ownership(no_rows, np.full(levels, -1, np.int32), is_owned=no_values, is_evident=no_values)
    usual_value = _commonest(party[known], values.codes[known], len(parties.levels))
    is_usual = (per_row(usual_value, party, -1) == values.codes) & (values.codes >= 0)

    # One row stands for each person who has a value, so that nobody's many rows decide.
    person_and_value = person[known].astype(np.int64) * levels + values.codes[known]
    _, first_of_each = np.unique(person_and_value, return_index=True)
    holdings = known[first_of_each]
    value, its_party = values.codes[holdings], party[holdings]
    main_party = _commonest(value, its_party, levels)
    is_main = its_party == main_party[value]

    # (levels,): each value's people; those who have it with its main party; and the strays, who have it with a party
    # that is neither the main one nor usually has it.
    people = np.bincount(value, minlength=levels)
    with_main = np.bincount(value[is_main], minlength=levels)
    strays = np.bincount(value[~is_main & ~is_usual[holdings]], minlength=levels)

    # By chance, a value would stray as often as rows are of other parties than its owners: those and the main one.
    share_of_party = np.bincount(party[known], minlength=len(parties.levels)) / len(known)
    share_of_main = share_of_party[main_party]
    share_of_owners = np.bincount(usual_value + 1, share_of_party, levels + 1)[1:]  # Without parties that have none.
    main_usually_has_another = usual_value[main_party] != np.arange(levels)
    share_of_owners += share_of_main * main_usually_has_another
    is_owned = strays < _MOST_EXCEPTIONS * people * (1 - share_of_owners).round(9)

    # The binomial chance of so many people with the main party, allowing for all the values and parties that are tried.
    p_value = bdtrc(np.maximum(with_main - 1, 0), np.maximum(people, 1), share_of_main)
    is_beyond_chance = (with_main > 1) & (levels * p_value < _SIGNIFICANCE * share_of_main)
    is_mostly_main = people - with_main < _MOST_EXCEPTIONS * people * (1 - share_of_main)
    return _Ownership(is_usual, main_party, is_owned, is_beyond_chance & is_mostly_main)


def _commonest(group: Ints, codes: Ints, groups: int) -> Ints:
    """(groups,): the code that most of each group's rows have, or -1 if it has no row."""
    width = int(codes.max()) + 1
    pairs, rows = np.unique(group.astype(np.int64) * width + codes, return_counts=True)
    # Among the pairs of a group and a code, with the most rows first, each group's first pair has its commonest code.
    group_of_pair, code_of_pair = np.divmod(pairs[np.argsort(-rows, kind="stable")], width)
    present, first_pair = np.unique(group_of_pair, return_index=True)
    commonest = np.full(groups, -1, np.int32)
    commonest[present] = code_of_pair[first_pair]
    return commonest
