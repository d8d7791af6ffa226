"""Which columns can tell a copy from a coincidence."""

from collections.abc import Collection

import numpy as np

from ...compiled import Hashes, Ints
from ...streams import seeded
from ...tables.columns import Column, Numbers
from ...tables.events import Events

_SAMPLE = 20_000
"""How many real rows the choice rests on."""
_MOST_COLUMNS = 100
"""The odds of more could overflow."""
_NEARLY_ALWAYS, _ROWS_PER_PAIR = 0.98, 10
"""A column is implied if it agrees on this share of another's equal pairs, of which there is one in so many rows."""
_RICH = 3.0
"""In nats: as informative as twenty equally common values."""


def entropy(values: Hashes) -> float:
    """Minus the log of the chance that two rows are equal (Rényi's entropy of order 2), in nats."""
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return float(-np.log(shares @ shares))


def telling_columns(real: Events, synthetic: Events, identifiers: Collection[str]) -> list[str]:
    """The time and the other columns that rows are compared in, the most informative first.

    The label is left out, as it sorts rows into classes, and so are identifiers, which have a search of their own.
    """
    roles = real.schema.roles
    left_out = {roles.get("label"), *identifiers, *real.schema.entity_parts, *synthetic.notes.absent}
    rows = np.sort(seeded(0, "columns").choice(len(real), min(len(real), _SAMPLE), replace=False))
    sample = {name: real.column(name).take(rows) for name in (roles["time"], *real.columns) if name not in left_out}
    hashes = {
        name: column.hashes()
        for name, column in sample.items()
        if real.schema.roles_of(name) or not _counts_rows(column)
    }
    entropies = {name: entropy(values) for name, values in hashes.items()}
    chosen: list[str] = []
    repeats: list[np.ndarray] = []  # The `_equal_pairs` of the chosen columns that have many.
    for name in sorted((name for name in hashes if entropies[name] > 0), key=lambda name: -entropies[name]):
        # A merchant's name says nothing that its number has not said, and would make one coincidence look like two.
        may_be_implied = entropies[name] > _RICH and name not in (roles["time"], roles.get("amount"))
        if may_be_implied and any(_follows(hashes[name], pairs) for pairs in repeats):
            continue
        chosen.append(name)
        if len(chosen) == _MOST_COLUMNS:
            break
        pairs = _equal_pairs(hashes[name], real.entity.codes[rows])
        if name != roles["time"] and pairs.shape[1] > len(rows) / _ROWS_PER_PAIR:
            repeats.append(pairs)
    return chosen


def _follows(hashes: np.ndarray, pairs: np.ndarray) -> bool:
    """Whether a column nearly always agrees on these (2, pairs) of rows, which agree in another."""
    one, other = pairs
    return bool(np.mean(hashes[one] == hashes[other]) > _NEARLY_ALWAYS)


def _counts_rows(column: Column) -> bool:
    """Whether the column is whole numbers that rise with the time, as a transaction number is.

    It does so in any table, so two tables agree in both without copying.
    """
    if not isinstance(column, Numbers) or len(column.values) < 3:
        return False
    return bool(np.all(column.values % 1 == 0) and np.mean(np.diff(column.values) > 0) > 0.9)


def _equal_pairs(values: Hashes, entity: Ints) -> np.ndarray:
    """(2, pair): positions of rows of different entities with the same value. Both arguments are (row,)."""
    order = np.argsort(values, kind="stable")
    one, other = order[:-1], order[1:]
    is_equal = (values[one] == values[other]) & (values[one] != 0)  # A null's hash is 0.
    return np.stack([one, other])[:, is_equal & (entity[one] != entity[other])]
