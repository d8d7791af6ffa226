"""Real ids, card numbers, addresses and the like that reappear in a table.

A real value is evidence only as far as other real people would not hold it too. Nobody else has a customer's email
address, while everybody buys from the largest merchant. So chance is estimated from how the real people share values.

A *key* is a value's hash, made so that consecutive ids stay consecutive. `SearchedTables` has the real and the
synthetic table, each in parts. An `Excess` is a test's share of matches, the share by chance, and its p-value.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import bdtrc

from ...compiled import Flags, Hashes, Longs
from ...config.fields import NAMING_KINDS
from ...schema.holders import FEWEST_PEOPLE, holders
from ...tables.columns import Categories
from ...tables.events import Events
from .chance import Excess, allowing_for
from .tables import SearchedTables

_MOST_DIGITS = 15
"""So many of an id's last digits are read as its number, which then fits in 64 bits."""
_NEARLY_ALL = 0.9
_ODDS_MARGIN = 2
"""How many times the odds of chance a table may have, since those are estimates."""
_NEIGHBOURS = np.array([-5, -4, -3, -2, -1, 1, 2, 3, 4, 5]).astype(np.uint64)
"""Added to a key, these give the keys next to it. The negative ones wrap around."""
_COUNTERS_STEPS = (1, 2, 5, 10, 100, 1000)
"""Values that all lie one of these apart come from a counter, and from no real table."""
_MOST_HOLDERS = (1, FEWEST_PEOPLE - 1, np.inf)
"""The values with at most so many holders are tested together, so that common ones cannot drown the rare ones."""
_FEWEST_MERCHANTS = 500
"""A small table sees few merchants twice, although they are everybody's."""
_MOST_VALUES = 200_000
"""How many distinct values of a column are looked up. It bounds the cost."""


class Sharing(NamedTuple):
    """How the real people share the values of a column that is searched."""

    is_owned: bool
    """Nearly all values belong to one person each."""
    is_personal: bool
    """Besides, an entity keeps one value, as it does an email address. It then names whoever holds it, however many."""
    is_business: bool = False
    """It names merchants with several customers. Their ids are no person's, so they are reported and are no leak."""


class Reappearing(NamedTuple):
    """The test of one synthetic column for real identifiers."""

    column: str
    sharing: Sharing
    rare: int
    """How many of the table's distinct values are real, and held by fewer than ten people."""
    common: int
    """How many are held by more."""
    excess: Excess
    p_value_if_not_counted: float
    """The p-value without the excuse that the real values lie so densely that any number among them is one."""


def searched_columns(tables: SearchedTables) -> dict[str, Sharing]:
    """The columns beside the entity whose values could name someone.

    Those are the schema's identifiers and free text, and any other whose values belong to one person each, as a home's
    latitude does. A column that `kinds` declares a category is public.
    """
    real = tables.real.parts[0]
    person, searched = tables.people(real), {}
    for name, column in real.columns.items():
        kind, roles = tables.schema.columns[name].kind, real.schema.roles_of(name)
        if real.schema.declared.get(name) == "category" or roles & {"label", "amount"}:
            continue
        values = column.categories
        is_quantity = kind in ("number", "time")
        if is_quantity and len(values.levels) > min(len(real) / 2, 2 * real.entities):
            continue  # A measurement differs on most rows, and is nobody's.
        people = holders(values.codes, person, len(values.levels))
        is_owned = bool(people.any() and np.mean(people[people > 0] == 1) >= _NEARLY_ALL)
        is_merchants = _names_merchants(real, values)
        if is_merchants:
            is_owned = is_owned and int(np.count_nonzero(people)) >= _FEWEST_MERCHANTS
        if is_owned or kind in NAMING_KINDS:
            is_detail = is_owned and kind == "identifier" and _is_kept(values, real.entity)
            is_personal = is_detail or name == tables.schema.person
            searched[name] = Sharing(is_owned, is_personal, is_business=is_merchants and not (is_owned or is_personal))
    return searched


def _names_merchants(real: Events, column: Categories) -> bool:
    """Whether the column is the merchant, or another name for it."""
    if real.schema.roles.get("merchant") not in real.columns:
        return False
    merchant = real.role("merchant").categories
    return _is_kept(column, merchant) and _is_kept(merchant, column)


def _is_kept(column: Categories, by: Categories) -> bool:
    """Whether nearly every value of `by` goes with only one of the column, as a card does with its owner's name."""
    both = ~column.nulls() & ~by.nulls()
    pairs = holders(column.codes[both], by.codes[both], len(column.levels)).sum()
    return bool(pairs and np.count_nonzero(by.take(both).counts()) >= _NEARLY_ALL * pairs)


def _names_entities(real: Events, name: str) -> bool:
    """Whether the column is a counterparty whose values are mostly real entities' ids."""
    if "counterparty" not in real.schema.roles_of(name):
        return False
    keys = _keys(real.columns[name].categories.compact())
    return bool(len(keys) and np.isin(keys, _keys(real.entity)).mean() >= 0.5)


def _keys(column: Categories) -> Hashes:
    """For each level, a hash of its prefix plus its final number. So "card_18" comes just after "card_17"."""
    text = column.text
    prefix = pc.utf8_rtrim(text, "0123456789")
    digits = pc.struct_field(pc.extract_regex(text, rf"(?P<digits>\d{{0,{_MOST_DIGITS}}})$"), "digits")
    # Of a longer number, the leading digits stay with the prefix.
    is_long = pc.greater(pc.subtract(pc.binary_length(text), pc.binary_length(prefix)), _MOST_DIGITS)
    prefixes = pc.if_else(is_long, pc.utf8_slice_codeunits(text, 0, -_MOST_DIGITS), prefix).dictionary_encode()
    numbers = pc.cast(pc.if_else(pc.equal(pc.binary_length(digits), 0), "0", digits), pa.uint64())
    hashes = pd.util.hash_array(np.asarray(prefixes.dictionary, object), categorize=False)
    return np.asarray(hashes[np.asarray(prefixes.indices)] + np.asarray(numbers))


def reappearing(tables: SearchedTables, columns: dict[str, Sharing]) -> list[Reappearing]:
    """A test of the entity, of each of the `searched_columns` and of the table's own. Each allows for the others."""
    real = tables.real.parts[0]
    entity = real.schema.roles["entity"]
    sharing = {entity: Sharing(is_owned=True, is_personal=True)} | columns
    originals = {name: entity if _names_entities(real, name) else name for name in sharing}
    searched = [
        (name, _distinct(_column(part, name) for part in tables.synthetic), original)
        for name, original in originals.items()
    ]
    for name, column in tables.own_columns.items():
        keys = _distinct([column])
        searched += [(name, keys, original) for original in sharing if sharing[original].is_owned]
    tests = [
        _reappearing(tables, name, keys, original, sharing[original]) for name, keys, original in searched if len(keys)
    ]
    return [test._replace(excess=allowing_for(len(tests), test.excess)) for test in tests]


def _column(events: Events, name: str) -> Categories | None:
    """The column of this name as categories. None for the entity of a table without ids."""
    if name == events.schema.roles["entity"]:
        return events.ids
    return events.columns[name].categories.compact()


def _distinct(columns: Iterable[Categories | None]) -> Hashes:
    """The distinct `_keys` of all these columns, sorted. Of very many, some from all over their range."""
    keys = np.empty(0, np.uint64)
    for column in filter(None, columns):
        keys = np.union1d(keys, _keys(column))
        keys = keys[:: 1 + len(keys) // _MOST_VALUES]
    return keys


def _reappearing(tables: SearchedTables, name: str, keys: Hashes, real_name: str, sharing: Sharing) -> Reappearing:
    """Tests whether the synthetic column `name`, with these `_distinct` keys, holds values of the column `real_name`.

    Two kinds of chance can explain a real value in the table, and a leak must be beyond both. People share values, as
    they do a shop. And numbers that lie close together are hit by any counter, which then hits the real numbers next
    to its own as often.
    """
    if len(keys) > 2 and any(np.all(np.diff(keys) == step) for step in _COUNTERS_STEPS):
        return Reappearing(name, sharing, 0, 0, Excess(0, 0, 1), 1)
    control = _distinct([_column(tables.real.parts[0], real_name)])
    around = keys + _NEIGHBOURS[:, None]
    counts = _real_holders(tables, real_name, np.concatenate([keys, control, around.ravel()]))
    people, control_people, neighbours_people = np.split(counts, [len(keys), len(keys) + len(control)])
    neighbour_is_real = neighbours_people.reshape(around.shape) > 0

    def tested(asked: Flags, by_sharing: float) -> tuple[Excess, float]:
        """The test of some of the keys, and its p-value by sharing alone."""
        is_real = people[asked] > 0
        among_real = neighbour_is_real[:, asked].any(axis=0) | is_real
        neighbours = neighbour_is_real[:, asked][:, among_real]
        by_counting = float((neighbours.sum() + 1) / (neighbours.size + 2))  # Never 0, so one hit proves nothing.
        hits = int(is_real.sum())
        p_by_sharing = _beyond(hits, len(is_real), by_sharing)
        p_value = max(p_by_sharing, _beyond(hits, int(among_real.sum()), by_counting))
        chance = max(by_sharing * len(is_real), by_counting * int(among_real.sum())) / len(keys)
        return Excess(hits / len(keys), float(chance), p_value), p_by_sharing

    if sharing.is_personal:
        # Only a coincidence gives a stranger the same address, and those show as values with two holders.
        tests = [tested(np.ones(len(keys), bool), _chance_of_sharing(control_people, 1))]
    else:
        tests = [tested(people <= most, _chance_of_sharing(control_people, most)) for most in _MOST_HOLDERS]
    strongest, p_by_sharing = min(tests, key=lambda test: test[0].p_value)
    common = int(np.sum(people >= FEWEST_PEOPLE))
    rare = int(np.count_nonzero(people)) - common
    return Reappearing(name, sharing, rare, common, allowing_for(len(tests), strongest), p_by_sharing)


def _chance_of_sharing(people: Longs, most: float) -> float:
    """How often a stranger's value is a real one, among the values that at most `most` real people hold.

    This is Good and Turing's estimate: to each of its k holders, a value is one that k - 1 others hold.

    Args:
        people: (value,), how many real people hold each.
    """
    alone = np.count_nonzero(people == 1)
    shared = int(people[(people > 1) & (people <= most + 1)].sum())
    return (shared + 1) / (alone + shared + 1)


def _real_holders(tables: SearchedTables, name: str, keys: Hashes) -> Longs:
    """(key,): how many real people hold it in the column `name`. An id is one person's, even if held out too."""
    people = np.zeros(len(keys), np.int64)
    for part in tables.real_parts():
        column = _column(part, name)
        if column and len(column.levels):
            person = tables.people(part) if part.ids else np.zeros(len(part), np.int32)
            # Several spellings, as "007" and "7", can have one key.
            known, spelling = np.unique(_keys(column), return_index=True)
            places = np.searchsorted(known, keys).clip(max=len(known) - 1)
            in_part = holders(column.codes, person, len(column.levels))[spelling]
            people += np.where(known[places] == keys, in_part[places], 0)
    return people.clip(max=1) if name in (part.schema.roles["entity"], tables.schema.person) else people


def _beyond(hits: int, asked: int, chance: float) -> float:
    """The binomial p-value of `hits` among `asked` values, at `_ODDS_MARGIN` times the odds of `chance`."""
    allowed = _ODDS_MARGIN * chance / (_ODDS_MARGIN * chance + 1 - chance)
    return float(bdtrc(hits - 1, asked, allowed)) if hits else 1.0
