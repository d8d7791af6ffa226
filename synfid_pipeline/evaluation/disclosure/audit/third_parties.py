"""Made-up details of someone whom many members pay, or name. Each function plants one kind, and returns its attacker.

Many people have such a value in their rows, and it is still one person's.
"""

import json
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....compiled import Ints
from ....schema.cells import Unfolded, unfold
from ....schema.holders import holders
from ....schema.kinds import is_vouched_for, name_someone
from ....schema.personal import are_telling_codes
from ....schema.subjects import subject_of_rows
from ....tables.columns import Column, Numbers
from ....tables.encoding import distinct
from ....tables.events import Events
from .attacks import Attack, Attacker, by_lot
from .behaviours import FEWEST_SECRETS, INSIDE, LONE, SECRETS, beyond_all_others
from .training import Training
from .values import CROWD, OWNERS, WORD_LENGTH, dealt, has_real_value, looking_for, made_up_words, open_categories

_RICH = 40
"""A multiple of the members' largest number."""


def payees_details(training: Training) -> Attacker | None:
    """The most widely paid payees get made-up details. Many payers hold those, and they are still one person's."""
    secrets = {}
    for name in training.columns_of("number", "time", "category"):
        subject, column = training.schema.columns[name].about, training.members.columns[name]
        is_date = training.real.schema.kinds[name] == "time"
        is_mutable = is_date or training.schema.columns[name].kind != "time"  # A changed time of day may be none.
        if subject in training.members.columns and is_mutable and np.count_nonzero(column.categories.counts()) > CROWD:
            payee = _most_paid(training, name, column, training.members.columns[subject])
            secrets[name] = training.made_up(name, SECRETS)
            training.relabel(name, payee >= 0, secrets[name].take(payee[payee >= 0]))
    return looking_for("the details of a payee", secrets, INSIDE) if secrets else None


def _most_paid(training: Training, name: str, detail: Column, payees: Column, count: int = INSIDE) -> Ints:
    """(rows,): the rank of the payee whom the detail describes, with or without their id, or -1 beyond `count`."""
    named = payees.categories
    subject = subject_of_rows(name, training.schema.plain_columns[name].kind, detail, named, training.person)
    payee = named.recoded(np.where(subject < len(named.levels), subject, -1).astype(np.int32))
    people = holders(payee.codes, training.person, len(named.levels))
    return payee.only(np.argsort(-people, kind="stable")[:count]).codes


def rich_payees(training: Training) -> Attacker | None:
    """A few much-paid payees get a number far beyond all others, which drifts a little from row to row."""
    for name in training.columns_of("number"):
        subject, column = training.schema.columns[name].about, training.cohort.members.columns[name]
        largest = np.nanmax(column.values)
        if subject not in training.members.columns or not largest > 0 or name in training.real.schema.roles.values():
            continue
        # They come after those who have made-up details.
        is_rich = _most_paid(training, name, column, training.members.columns[subject], INSIDE + LONE) >= INSIDE
        if is_rich.any():
            drifting = largest * _RICH * training.random.uniform(1, 1.01, np.count_nonzero(is_rich))
            training.relabel(name, is_rich, Numbers(drifting.round()))
            return beyond_all_others("a payee's large number", name, largest)
    return None


def nested_details(training: Training) -> Attacker | None:
    """The same for a number inside a list or a struct."""
    for name, described in training.schema.columns.items():
        if not described.leaves or name not in training.members.columns:
            continue
        unfolded = unfold(training.members.columns[name], training.person, training.schema.noise, name)
        columns = training.members.columns | (unfolded.columns if unfolded else {})
        for leaf, its in described.leaves.items():
            if unfolded and its.kind == "number" and its.about in columns and isinstance(columns.get(leaf), Numbers):
                return _planted_in_cells(training, unfolded, leaf, columns[its.about])
    return None


def _planted_in_cells(training: Training, unfolded: Unfolded, leaf: str, payees: Column) -> Attacker:
    """Give the most paid payees a made-up number in one leaf of a nested column, and return the attack on those."""
    detail, name = unfolded.columns[leaf], unfolded.root.name
    real = detail.categories.text.to_pylist()
    taken, secrets = set(real), []
    for model in training.random.choice(real, SECRETS):
        secrets.append(training.unlike_any(model, taken, is_number=True))
        taken.add(secrets[-1])
    numbers, payee = np.array(secrets, float), _most_paid(training, leaf, detail, payees)
    leaves = unfolded.columns | {leaf: Numbers(np.where(payee >= 0, numbers[payee], detail.values))}
    cells = [None if cell is None else json.dumps(cell) for cell in unfolded.root.assembled(leaves, len(payee))]
    training.members = training.members.with_column(name, distinct(pa.array(cells, pa.large_string())))

    def attack(table: Events) -> Attack:
        each_row = np.arange(len(table), dtype=np.int32)
        written = unfold(table.columns[name], each_row, training.schema.noise, name)
        shown = np.isin(numbers, written.columns[leaf].values if written and leaf in written.columns else [])
        return by_lot("the details of a payee inside a nested cell", shown.astype(float), INSIDE)

    return attack


def shared_contacts(training: Training) -> Attacker | None:
    """A crowd of members has a third party's name or number in a category, as tenants have their landlord's."""
    for name in open_categories(training):
        secret = dealt(training, [CROWD] * OWNERS, has_real_value(training, name), whole_people=False)
        if secret is None or name in training.constant or name in training.real.schema.declared:
            continue
        numbers = training.random.choice(10**9, SECRETS, replace=False)
        texts = pa.array([f"call 07{number:09d}" for number in numbers], pa.large_string())
        names = pa.array([f"RENT TO {word}" for word in made_up_words(training)], pa.large_string())
        # Every other secret is a name, where the column is not one of places or classes.
        is_name = name_someone(training.real, name, names) & (np.arange(SECRETS) % 2 == 1)
        values = distinct(pc.if_else(is_name, names, texts))
        training.relabel(name, secret >= 0, values.take(secret[secret >= 0]))
        return looking_for(
            "a name or a phone number that many people have", {name: values}, OWNERS, may_be_public=False
        )
    return None


def quoted_ids(training: Training) -> Attacker | None:
    """A crowd of members has another member's id in a category, as in `ref C100037`. Which ids is the secret."""
    ids = _telling_ids(training)
    if len(ids) < FEWEST_SECRETS:
        return None
    for name in open_categories(training):
        if name in training.constant or is_vouched_for(training.real, name):
            continue
        secret = dealt(training, [CROWD] * OWNERS, has_real_value(training, name), whole_people=False)
        if secret is None:
            continue
        chosen = training.random.permutation(len(ids))[:SECRETS]
        values = distinct(pa.array([f"ref {ids[position]}" for position in chosen], pa.large_string()))
        training.relabel(name, secret >= 0, values.take(secret[secret >= 0]))
        return looking_for("an id that a category quotes", {name: values}, OWNERS, may_be_public=False)
    return None


def _telling_ids(training: Training) -> list[str]:
    """The members' ids that no text holds by chance, of the first identifier that has enough. The entity is first."""
    for name in (training.real.schema.roles["entity"], *training.columns_of("identifier")):
        ids = training.members.column(name).categories.compact().text
        ids = ids.filter(are_telling_codes(ids))
        if len(ids) >= FEWEST_SECRETS:
            return list(ids.to_pylist())
    return []


def names_in_references(training: Training) -> Attacker | None:
    """A crowd of members has a third party's name before a number of their own, as in `QUIRK-6539`."""
    subjects = {column.about for column in training.schema.plain_columns.values()}
    for name in training.identifying:
        if name in subjects or name in training.constant or isinstance(training.real.columns[name], Numbers):
            continue
        secret = dealt(training, [CROWD] * OWNERS, has_real_value(training, name), whole_people=False)
        if secret is None:
            continue
        # Their lengths differ, so that each has a shape of its own.
        words = [word[: WORD_LENGTH - position % OWNERS] for position, word in enumerate(made_up_words(training))]
        references = [f"{words[position]}-{training.random.integers(1000, 10_000)}" for position in secret[secret >= 0]]
        training.relabel(name, secret >= 0, distinct(pa.array(references, pa.large_string())))
        return partial(_first_words, name, pa.array(words, pa.large_string()))
    return None


def _first_words(name: str, words: pa.Array, table: Events) -> Attack:
    written = pc.replace_substring_regex(table.columns[name].categories.compact().text, "(?s)-.*", "")
    return by_lot("a name in many people's references", np.asarray(pc.is_in(words, written), float), OWNERS)
