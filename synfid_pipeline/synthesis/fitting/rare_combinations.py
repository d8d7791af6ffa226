"""Replaces the rare values of columns that limit one another, such as a city's country and coordinates, all together.

Each alone would become its own column's commonest value, or a made-up one, and so form a pair that cannot occur.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...schema.invariants import facts
from ...tables.columns import per_row
from ..real import RealRows
from .encoding import public_levels

_MOST_LEVELS = 48
_MOST_REPLACED = 0.2
"""Of the rows. Where more have a rare value, made-up ones are truer."""


def with_rare_combinations_replaced(real: RealRows, known: Sequence[facts.Fact | None]) -> RealRows:
    """The rows, where such a combination has become the most like one whose values may all be written."""
    for names in _tied_columns(real, known):
        while True:  # Another column of numbers has other noisy thresholds, so this may take a second round.
            columns = [real.columns[name].categories for name in names]
            is_public = [
                per_row(public_levels(real, name), real.columns[name].categories.codes, True) for name in names
            ]
            is_kept = np.all(is_public, axis=0)
            if is_kept.all():
                real = _with_named_places(real, names, known)
            if is_kept.all() or 1 - is_kept.mean() > _MOST_REPLACED:
                break
            codes = np.column_stack([column.codes for column in columns])
            combinations, a_row, combination, rows = np.unique(codes, True, True, True, axis=0)
            kept = np.flatnonzero(is_kept[a_row])
            alike = np.sum(combinations[:, None] == combinations[kept], axis=2) + rows[kept] / (len(real) + 1)
            stand_in = a_row[kept[alike.argmax(axis=1)]][combination.ravel()]
            real = real.with_columns({name: real.columns[name].take(stand_in) for name in names})
    return real


def _with_named_places(real: RealRows, names: list[str], known: Sequence[facts.Fact | None]) -> RealRows:
    """The rows, where coordinates among these columns count as categories. They are a few cities', and stay exact."""
    places = [fact for fact in known if isinstance(fact, facts.Place)]
    coordinates = {name for place in places for name in (place.latitude, place.longitude)}
    coordinates |= {real.roles.get("latitude", ""), real.roles.get("longitude", "")}
    public = {name: real.columns[name].categories.text.to_pylist() for name in names if name in coordinates}
    return replace(real, kinds=real.kinds | dict.fromkeys(public, "category"), public=real.public | public)


def _tied_columns(real: RealRows, known: Sequence[facts.Fact | None]) -> list[list[str]]:
    """The groups of columns with few values that invariants tie together. The label is in none."""
    pairs = [{fact.given, fact.column} for fact in known if isinstance(fact, facts.Combinations)]
    pairs += [{fact.latitude, fact.longitude} for fact in known if isinstance(fact, facts.Place)]

    def has_few_values(name: str) -> bool:
        is_plain = name in real.columns and real.kinds[name] in ("category", "number")
        is_free = is_plain and name not in (real.roles.get("label"), real.roles.get("amount"))
        return is_free and len(real.columns[name].categories.levels) <= _MOST_LEVELS

    groups: list[set[str]] = []
    for pair in (pair for pair in pairs if all(map(has_few_values, pair))):
        touching = [group for group in groups if group & pair]
        groups = [*(group for group in groups if not group & pair), pair.union(*touching)]
    return [sorted(group) for group in groups]
