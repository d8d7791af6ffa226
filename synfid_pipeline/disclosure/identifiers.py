"""Real ids, card numbers, addresses and the like that reappear in a table.

A *key* is a value's hash, made so that consecutive ids stay consecutive. `SearchedTables` has the real and the
synthetic table, each in parts. An `Excess` is a test's share of matches, the share by chance, and its p-value.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import bdtrc

from ..compiled import Hashes, Longs
from ..tables.columns import Categories, Numbers
from ..tables.events import Events
from .chance import Excess, allowing_for
from .tables import SearchedTables

_NEARLY_ALL, _MOST = 0.9, 0.5
"""The share of an identifier's values that one entity holds; and the same under a role that is known to identify."""
_IDENTIFYING_ROLES = {"device", "ip", "counterparty"}
_QUANTITY_ROLES = {"label", "amount", "account_age", "failed"}
_LONG_NUMBER = 10**6
"""Whole numbers of this size are taken for codes, such as account numbers."""
_ODDS_MARGIN = 2
"""How many times the odds of chance a table may have, since those are estimates."""
_NEIGHBOURS = np.array([-5, -4, -3, -2, -1, 1, 2, 3, 4, 5]).astype(np.uint64)
"""Added to a key, these give the keys next to it. The negative ones wrap around."""
_COUNTERS_STEPS = (1, 2, 5, 10, 100, 1000)
"""Values that all lie one of these apart come from a counter, and from no real table."""
_FEWEST_MERCHANTS = 500
"""With fewer, a merchant is no identifier."""
_MOST_VALUES = 200_000
"""How many distinct values of a column are looked up. It bounds the cost."""


class Reappearing(NamedTuple):
    """The test of one synthetic column for real identifiers."""

    column: str
    hits: int
    """How many of the table's distinct values are one real entity's."""
    excess: Excess


def identifier_columns(real: Events) -> list[str]:
    """The columns, beside the entity, whose values nearly all belong to one entity or name one."""
    return [name for name in real.columns if is_owned(real, name) or _names_entities(real, name)]


def is_owned(real: Events, name: str) -> bool:
    """Whether nearly all of the column's values belong to one entity each."""
    column, roles = real.columns[name], real.schema.roles_of(name)
    if roles & _QUANTITY_ROLES:
        return False
    holders = _holders(column.categories, real)
    least_share = _MOST if roles & _IDENTIFYING_ROLES else _NEARLY_ALL
    if not holders.any() or np.mean(holders[holders > 0] == 1) < least_share:
        return False
    if "merchant" in roles:  # A small table sees few merchants twice, although they are everybody's.
        return bool(np.count_nonzero(holders) >= _FEWEST_MERCHANTS)
    if not isinstance(column, Numbers):
        return True
    # A measurement differs on most rows too. A home's latitude or a date of birth is one that its entity keeps.
    values = column.values[~column.nulls()]
    is_kept = np.count_nonzero(holders) <= min(len(values) / 2, 2 * real.entities)
    is_code = real.schema.kinds[name] != "time" and np.all(values % 1 == 0) and np.median(values) >= _LONG_NUMBER
    return bool(is_kept or is_code)


def _names_entities(real: Events, name: str) -> bool:
    """Whether the column is a counterparty whose values are mostly real entities' ids."""
    if "counterparty" not in real.schema.roles_of(name):
        return False
    keys = _keys(real.columns[name].categories.compact())
    return bool(len(keys) and np.isin(keys, _keys(real.entity)).mean() >= _MOST)


def _holders(column: Categories, events: Events) -> Longs:
    """For each level, how many entities hold it, counted up to three. Rows without ids count as one entity."""
    present = ~column.nulls()
    codes = column.codes[present]
    entity = events.ids.codes[present] if events.ids else np.zeros(len(codes), np.int32)
    holders = np.zeros(len(column.levels), np.int64)
    for _ in range(3):
        one_holder = np.full(len(column.levels), -1, np.int32)
        one_holder[codes] = entity
        holders += one_holder >= 0
        of_others = entity != one_holder[codes]
        codes, entity = codes[of_others], entity[of_others]
    return holders


def _keys(column: Categories) -> Hashes:
    """For each level, a hash of its prefix plus its final number. So "card_18" comes just after "card_17"."""
    text = column.text
    prefix = pc.utf8_rtrim(text, "0123456789")
    digits = pc.struct_field(pc.extract_regex(text, r"(?P<digits>\d{0,15})$"), "digits")
    is_long = pc.greater(pc.subtract(pc.binary_length(text), pc.binary_length(prefix)), 15)
    prefixes = pc.if_else(is_long, pc.utf8_slice_codeunits(text, 0, -15), prefix).dictionary_encode()
    numbers = pc.cast(pc.if_else(pc.equal(pc.binary_length(digits), 0), "0", digits), pa.uint64())
    hashes = pd.util.hash_array(np.asarray(prefixes.dictionary, object), categorize=False)
    return np.asarray(hashes[np.asarray(prefixes.indices)] + np.asarray(numbers))


def reappearing(tables: SearchedTables, identifiers: Sequence[str]) -> list[Reappearing]:
    """A test of the entity, of each identifier and of the table's own columns. Each allows for the others."""
    real = tables.real.parts[0]
    entity = real.schema.roles["entity"]
    originals = {entity: entity} | {name: entity if _names_entities(real, name) else name for name in identifiers}
    searched = [
        (name, _distinct(_column(part, name) for part in tables.synthetic), original)
        for name, original in originals.items()
    ]
    for name, column in tables.own_columns.items():
        keys = _distinct([column])
        searched += [(name, keys, original) for original in dict.fromkeys(originals.values())]
    tests = [_reappearing(tables, name, keys, original) for name, keys, original in searched if len(keys)]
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


def _reappearing(tables: SearchedTables, name: str, keys: Hashes, real_name: str) -> Reappearing:
    """Tests whether the synthetic column `name`, with these `_distinct` keys, holds values of the column `real_name`.

    Two kinds of chance can explain a real value in the table, and a leak must be beyond both.

    Entities share values, as a household does its address. And numbers that lie close together are hit by any
    counter, which then hits the real numbers next to its own as often.
    """
    control = _distinct([_column(tables.real.parts[0], real_name)])
    around = keys + _NEIGHBOURS[:, None]
    holders = _real_holders(tables, real_name, np.concatenate([keys, control, around.ravel()]))
    holders, control_holders, neighbour_holders = np.split(holders, [len(keys), len(keys) + len(control)])
    asked, hits = int(np.sum(holders <= 1)), int(np.sum(holders == 1))

    # Good and Turing's estimate: to one of its two holders, a value with two is a value that one other entity holds.
    alone, paired = np.count_nonzero(control_holders == 1), np.count_nonzero(control_holders == 2)
    by_sharing = (2 * paired + 1) / (alone + 2 * paired + 1)
    neighbour_is_real = (neighbour_holders.reshape(around.shape) > 0)[:, holders <= 1]
    among_real = neighbour_is_real.any(axis=0) | (holders[holders <= 1] == 1)
    neighbours = neighbour_is_real[:, among_real]
    by_counting = float((neighbours.sum() + 1) / (neighbours.size + 2))  # Never 0, so that one hit proves nothing.

    p_value = max(_beyond(hits, asked, by_sharing), _beyond(hits, int(among_real.sum()), by_counting))
    if len(keys) > 2 and any(np.all(np.diff(keys) == step) for step in _COUNTERS_STEPS):
        hits, p_value = 0, 1.0
    chance = max(by_sharing * asked, by_counting * int(among_real.sum())) / len(keys)
    return Reappearing(name, hits, Excess(float(hits / len(keys)), float(chance), p_value))


def _real_holders(tables: SearchedTables, name: str, keys: Hashes) -> Longs:
    """(key,): how many real entities hold it in the column `name`. An id is one entity's, even if held out too."""
    holders = np.zeros(len(keys), np.int64)
    for part in tables.real_parts():
        column = _column(part, name)
        if column and len(column.levels):
            # Several spellings, as "007" and "7", can have one key.
            known, spelling = np.unique(_keys(column), return_index=True)
            places = np.searchsorted(known, keys).clip(max=len(known) - 1)
            holders += np.where(known[places] == keys, _holders(column, part)[spelling][places], 0)
    return holders.clip(max=1) if name == part.schema.roles["entity"] else holders


def _beyond(hits: int, asked: int, chance: float) -> float:
    """The binomial p-value of `hits` among `asked` values, at `_ODDS_MARGIN` times the odds of `chance`."""
    allowed = _ODDS_MARGIN * chance / (_ODDS_MARGIN * chance + 1 - chance)
    return float(bdtrc(hits - 1, asked, allowed)) if hits else 1.0
