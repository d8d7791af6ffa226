"""Replaces the rare values of columns that limit one another, such as a city's country and coordinates, all together.

Each alone would become its own column's commonest value, or a made-up one, and so form a pair that cannot occur.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...compiled import Flags, Longs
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
            is_kept = np.all([_may_be_written(real, name) for name in names], axis=0)
            if is_kept.all():
                real = _with_named_places(real, names, known)
                break
            if 1 - is_kept.mean() > _MOST_REPLACED:
                break
            codes = np.column_stack([real.columns[name].categories.codes for name in names])
            stand_in = _most_alike_rows(codes, is_kept)
            real = real.with_columns({name: real.columns[name].take(stand_in) for name in names})
    return real


def _may_be_written(real: RealRows, name: str) -> Flags:
    """(rows,): whether each has a public value in the column, or a null."""
    return np.asarray(per_row(public_levels(real, name), real.columns[name].categories.codes, True))


def _most_alike_rows(codes: np.ndarray, is_kept: Flags) -> Longs:
    """(rows,): for each line of (rows, columns), a kept one that agrees in most columns. The commonest wins a tie."""
    combinations, a_row, combination_of_row, rows = np.unique(
        codes, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    kept = np.flatnonzero(is_kept[a_row])
    agreeing = np.sum(combinations[:, None] == combinations[kept], axis=2)  # (combinations, kept ones)
    tie_break = rows[kept] / (len(codes) + 1)  # Always below 1.
    most_alike = kept[np.argmax(agreeing + tie_break, axis=1)]
    return np.asarray(a_row[most_alike][combination_of_row.ravel()])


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
