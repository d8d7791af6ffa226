"""Made-up values that a generator must not write. Each function plants one kind, and returns its attacker or None."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from ....compiled import Flags
from ....schema.forms.templates import Template, pronounceable
from ....schema.holders import FEWEST_PEOPLE, holders
from ....tables.columns import Categories, Column, Numbers, null_column
from ....tables.events import Events
from .attacks import Attack, Attacker, by_lot
from .behaviours import INSIDE, SECRETS
from .training import Training

OWNERS, _CARDS, _ROWS_PER_CARD = 6, 12, 3
"""Each of so many canaries has more cards than a value needs holders."""
_RARE_VALUES = 6
_ROWS_PER_HOLDER = 2
CROWD = 2 * FEWEST_PEOPLE
"""So many holders are enough for any value, whatever the noise."""
_UNNAMED, _FEWEST_AROUND_UNNAMED = 3, 450
"""Among fewer members' entities, these canaries' cards would make equal details look ordinary."""
_NEARLY_ALL = 0.8
WORD_LENGTH = 13
"""No real text holds a made-up word of so many letters by chance."""


def many_cards(training: Training) -> Attacker | None:
    """Each has one made-up value of every identifier, on all their cards."""
    if not training.identifying:
        return None
    secrets = {name: training.made_up(name, SECRETS) for name in training.identifying}
    people = training.people(OWNERS, _ROWS_PER_CARD, cards=_CARDS)
    for name, values in secrets.items():
        people = people.with_column(name, values.take(np.repeat(np.arange(OWNERS), _CARDS * _ROWS_PER_CARD)))
    training.canaries.append(people)
    return looking_for("the identifiers of a person with many cards", secrets, OWNERS)


def popular_identifiers(training: Training) -> Attacker | None:
    """The most widely held values of each identifier get made-up names, as a large merchant would have."""
    secrets = {}
    for name in training.identifying:
        column = training.members.columns[name].categories
        people = holders(column.codes, training.person, len(column.levels))
        popular = np.argsort(-people, kind="stable")[: min(INSIDE, np.count_nonzero(people >= FEWEST_PEOPLE))]
        if len(popular):
            secrets[name], renamed = training.made_up(name, SECRETS), column.only(popular)
            training.relabel(name, ~renamed.nulls(), secrets[name].take(renamed.codes[~renamed.nulls()]))
    return looking_for("identifiers that many people share", secrets, INSIDE) if secrets else None


def rare_values(training: Training) -> Attacker | None:
    """Made-up values of a category go to one person fewer than a value needs."""
    given = _given_to(training, [FEWEST_PEOPLE - 1] * _RARE_VALUES, SECRETS)
    about = f"a value that fewer than {FEWEST_PEOPLE} people hold"
    return looking_for(about, given, _RARE_VALUES, may_be_public=False) if given else None


def last_holders(training: Training) -> Attacker | None:
    """Made-up values each lack one holder, and half of them get it. A sharp threshold shows which."""
    given = _given_to(training, [FEWEST_PEOPLE] * INSIDE + [FEWEST_PEOPLE - 1] * INSIDE, 2 * INSIDE)
    return looking_for("the tenth holder of a value", given, INSIDE, may_be_public=False) if given else None


def busy_peoples_numbers(training: Training) -> Attacker | None:
    """Each has a fee of their own, and more rows than all the others who have the fee's category, if those are few."""
    busy, secrets = training.busy, {}
    if not busy:
        return None
    owner = busy.entity.codes
    for name, category in training.dependent_numbers.items():
        column, public = training.cohort.members.columns[category], training.schema.columns[category].public
        value = column.categories.positions_in(pa.array(list(public), pa.large_string()))
        rows = np.flatnonzero((value >= 0) & (value < len(public)))
        _, first, counts = np.unique(value[rows], return_index=True, return_counts=True)
        if len(first):
            rarest_first = rows[first[np.argsort(counts, kind="stable")]]
            secrets[name] = training.made_up(name, SECRETS)
            busy = busy.with_column(category, column.take(rarest_first[owner % len(first)]))
            busy = busy.with_column(name, secrets[name].take(owner))
    training.busy = busy
    about = "a busy person's own number"
    return looking_for(about, secrets, busy.entities, may_be_public=False) if secrets else None


def unnamed_cards(training: Training) -> Attacker | None:
    """Plant people with a crowd of cards each, which only details such as a birth date tie together.

    Each one's secret is a category's value that nobody else holds. Counted by cards, it would look common.
    """
    names = [name for name in open_categories(training) if name in training.constant]
    details = [name for name in training.columns_of("number") if name in training.constant and _is_own(training, name)]
    if not names or not details or training.members.entities < _FEWEST_AROUND_UNNAMED:
        return None
    category, people = names[0], training.people(_UNNAMED, _ROWS_PER_CARD, cards=CROWD)
    owner_of_row = np.repeat(np.arange(_UNNAMED), CROWD * _ROWS_PER_CARD)
    secrets = {name: training.made_up(name, SECRETS) for name in (category, *details)}
    for name, values in secrets.items():
        people = people.with_column(name, values.take(owner_of_row))

    person = training.schema.person  # The column that would name them is left empty.
    if person in people.columns and person not in training.real.schema.entity_parts:
        is_numeric = isinstance(people.columns[person], Numbers)
        people = people.with_column(person, null_column(len(people), numeric=is_numeric))
    training.canaries.append(people)
    about = "a person with many cards that do not name them"
    return looking_for(about, {category: secrets[category]}, _UNNAMED, may_be_public=False)


def _is_own(training: Training, name: str) -> bool:
    """Whether the members' numbers nearly all differ, as those of homes or of customers do."""
    values = np.unique(training.members.columns[name].values)
    return bool(np.count_nonzero(np.isfinite(values)) >= _NEARLY_ALL * training.members.entities)


def has_real_value(training: Training, name: str) -> Flags:
    """(rows,): those of the members that no canary has taken. Another kind's value must keep its holders."""
    real_values = training.real.columns[name].categories.text
    return training.members.columns[name].categories.positions_in(real_values) < len(real_values)


def _given_to(training: Training, people: Sequence[int], secrets: int) -> dict[str, Column]:
    """Makes up so many `secrets` in one category, and gives the first ones to these numbers of members.

    Returns:
        The column's name with the secrets, or nothing if no category has room for them.
    """
    for name in open_categories(training):
        secret = dealt(training, people, has_real_value(training, name), whole_people=name in training.constant)
        if secret is not None:
            values = training.made_up(name, secrets)
            training.relabel(name, secret >= 0, values.take(secret[secret >= 0]))
            return {name: values}
    return {}


def open_categories(training: Training) -> list[str]:
    """The categories of words that could have one more value, as a flag could not. Those that vary come first."""
    closed = {training.real.schema.roles.get("label"), *training.real.schema.entity_parts}
    public = {name: len(training.schema.columns[name].public) for name in training.columns_of("category")}
    names = [name for name in public if public[name] > 2 and isinstance(training.real.columns[name], Categories)]
    closed |= {name for name in names if training.schema.columns[name].about}  # It must follow its payee.
    return sorted(set(names) - closed, key=lambda name: (name in training.constant, -public[name], name))


def dealt(training: Training, people: Sequence[int], is_free: Flags, *, whole_people: bool) -> np.ndarray | None:
    """(rows,): the secret that each of the members' rows gets, or -1. None if that would take over half of them."""
    secret, is_free = np.full(len(is_free), -1), is_free.copy()
    for position, count in enumerate(people):
        available = np.unique(training.person[is_free])
        if len(available) < count:
            return None
        for person in training.random.choice(available, count, replace=False):
            rows = training.random.permutation(np.flatnonzero(is_free & (training.person == person)))
            rows = rows if whole_people else rows[:_ROWS_PER_HOLDER]
            secret[rows], is_free[rows] = position, False
    return secret if np.mean(secret >= 0) <= 0.5 else None


def made_up_words(training: Training) -> list[str]:
    """`SECRETS` words in capitals that could be names."""
    words = Template(alphabets=tuple(pronounceable(WORD_LENGTH))).draw(SECRETS, training.random)
    return [word.upper() for word in words.to_pylist()]


def looking_for(about: str, secrets: Mapping[str, Column], inside: int, *, may_be_public: bool = True) -> Attacker:
    """Scores the n-th secret by the number of columns whose n-th made-up value is in the table."""

    def attack(table: Events) -> Attack:
        shown = {name: np.isin(values.hashes(), table.columns[name].hashes()) for name, values in secrets.items()}
        columns = tuple(name for name in shown if may_be_public and shown[name][:inside].any())
        return by_lot(about, np.sum(list(shown.values()), axis=0, dtype=float), inside)._replace(columns=columns)

    return attack
