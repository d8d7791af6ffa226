"""Made-up keys of structs and maps that one member each has. A key such as `owed_to_zelda` is real data too."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....tables.columns import per_row
from ....tables.encoding import distinct
from ....tables.events import Events
from ....tables.layout import type_of
from .attacks import Attack, Attacker, by_lot
from .training import Training
from .values import OWNERS, dealt, made_up_words


def rare_keys(training: Training) -> Attacker | None:
    """Add made-up keys to a few people's cells, in the first nested column that has keys, and return the attack."""
    for name, described in training.schema.columns.items():
        if described.leaves is None or name not in training.members.columns:
            continue
        column = training.members.columns[name].categories.compact()
        cells = [json.loads(text) for text in column.text.to_pylist()]
        has_keys = np.array([_with_key(cell, "") is not None for cell in cells], bool)
        # (rows,): the number of the made-up key that each gets, or -1.
        secret = dealt(training, [1] * OWNERS, per_row(has_keys, column.codes, False), whole_people=True)
        if secret is None:
            continue
        keys, rows = [word.lower() for word in made_up_words(training)], np.flatnonzero(secret >= 0)
        marked = [json.dumps(_with_key(cells[column.codes[row]], keys[secret[row]])) for row in rows]
        training.relabel(name, secret >= 0, distinct(pa.array(marked, pa.large_string())))
        training.types[name] = _with_fields(type_of(training.real.schema.layout[name]), keys[:OWNERS])
        return _looking_for_keys(name, keys)
    return None


def _with_key(cell: Any, key: str) -> Any:
    """The JSON value with one more key, which repeats the first key's value. None if it has no such place.

    A map is a list of pairs. In any other list, the last item gets the key.
    """
    if isinstance(cell, dict):
        first = next(iter(cell.values()), None)
        return None if first is None else cell | {key: first}
    if not isinstance(cell, list) or not cell:
        return None
    if all(isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) for item in cell):
        return [*cell, [key, cell[0][1]]]
    last = _with_key(cell[-1], key)
    return None if last is None else [*cell[:-1], last]


def _with_fields(kind: pa.DataType, keys: Sequence[str]) -> pa.DataType:
    """The Arrow type that holds what `_with_key` makes. Text and maps hold any key as they are."""
    if pa.types.is_struct(kind):
        return pa.struct([*kind, *((key, kind.field(0).type) for key in keys)])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        items = _with_fields(kind.value_type, keys)
        return kind if items == kind.value_type else pa.list_(items)
    return kind


def _looking_for_keys(name: str, keys: Sequence[str]) -> Attacker:
    """A key counts wherever it is spelt in the column, also with nothing under it."""

    def attack(table: Events) -> Attack:
        cells = table.columns[name].categories.compact().text
        with_any = cells.filter(pc.match_substring_regex(cells, "|".join(keys)))
        shown = [pc.any(pc.match_substring(with_any, key), min_count=0).as_py() for key in keys]
        return by_lot("a key that one person has in a nested cell", np.array(shown, float), OWNERS)

    return attack
