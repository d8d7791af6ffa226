"""Finds the entities that are one person's although the column of the person does not say so.

Twenty cards with one home, or with one name in two spellings, must not count as twenty holders.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..compiled import Hashes, Ints, mix
from ..config.fields import Kind
from ..tables.columns import Categories, matches, per_row
from ..tables.events import Events

_FEWEST_TIED = 4
"""Smaller groups cannot pass for many people, and joining them all could chain strangers together."""
_MOST_TIED, _MOST_TIED_SHARE = 60, 0.1
"""A value that more entities have than both of these is a placeholder."""
_KEPT_SHARE = 0.8
"""Of the rows after an entity's first, so many have its usual value in a column that describes it."""
_OWN_SHARE = 0.7
"""In a telling column, so many of the entities are in no group."""
_NUMBERED = r"^(.*\d)[-_/|.]\d{1,3}$"
_MOST_PAIRED = 8
_ROWS_FOR_A_GLANCE = 5_000


def telling_columns(real: Events, kinds: Mapping[str, Kind]) -> tuple[tuple[str, ...], ...]:
    """The columns, alone or in pairs, in which entities nearly always differ, and yet a group of them agrees.

    Round numbers and dates agree by chance, so those tell only in pairs.
    """
    entity = real.schema.roles["entity"]
    telling = {name: usual for name in (entity, *real.columns) if (usual := _usual_values(real, name)) is not None}
    telling = {name: usual for name, usual in telling.items() if _are_mostly_own(usual)}
    alone = [name for name in telling if kinds.get(name) not in ("number", "time") or _has_fractions(real, name)]
    others = [name for name in telling if name not in alone][:_MOST_PAIRED]
    candidates = [*((name,) for name in alone), *combinations(others, 2)]
    return tuple(names for names in candidates if np.any(_groups([telling[name] for name in names]) >= 0))


def joined(person: Ints, events: Events, ties: Sequence[Sequence[str]]) -> Ints:
    """(entities,): the people again, where those are one who have entities that agree in any of the `ties`."""
    for names in ties:
        usual = [_usual_values(events, name) for name in names]
        if any(values is None for values in usual):
            continue
        group = _groups([values for values in usual if values is not None])
        tied, people = np.flatnonzero(group >= 0), int(person.max()) + 1
        nodes = people + int(group.max()) + 1
        links = sparse.coo_array((np.ones(len(tied)), (person[tied], people + group[tied])), (nodes, nodes))
        component = connected_components(links, directed=False)[1]
        person = np.unique(component[person], return_inverse=True)[1].astype(np.int32)
    return person


def _usual_values(events: Events, name: str) -> Hashes | None:
    """(entities,): a hash of each one's value, with 0 for none. None unless entities keep their values.

    Of the entity's own column it is the id's stem, such as the account in `700243-12`.
    """
    if name == events.schema.roles["entity"]:
        ids = events.entity.text
        if not matches(ids[:_ROWS_FOR_A_GLANCE], _NUMBERED).all():
            return None
        stems = pc.replace_substring_regex(ids, _NUMBERED, r"\1")
        return _folded_hashes(Categories(np.arange(len(stems), dtype=np.int32), stems))
    if name not in events.columns:
        return None
    column, entity = events.columns[name], events.entity.codes
    glance = slice(_ROWS_FOR_A_GLANCE)
    for rows in (glance, slice(None)):
        hashes = (
            _folded_hashes(column.take(rows).compact())
            if isinstance(column, Categories)
            else column.take(rows).hashes()
        )
        filled, hashes = entity[rows][hashes != 0], hashes[hashes != 0]
        usual = np.zeros(events.entities, np.uint64)
        usual[filled] = hashes
        holders = np.count_nonzero(usual)
        if np.count_nonzero(usual[filled] == hashes) - holders < _KEPT_SHARE * (len(hashes) - holders):
            return None
    return usual


def _folded_hashes(column: Categories) -> Hashes:
    """(rows,): hashes that ignore case, spaces and punctuation."""
    folded = pc.replace_substring_regex(pc.utf8_lower(column.text), r"[^\pL\d]", "")
    return np.asarray(per_row(pd.util.hash_array(np.asarray(folded, object), categorize=False), column.codes, 0))


def _are_mostly_own(usual: Hashes) -> bool:
    entities = np.unique(usual[usual != 0], return_counts=True)[1]
    return bool(len(entities) and np.sum(entities[entities < _FEWEST_TIED]) >= _OWN_SHARE * entities.sum())


def _has_fractions(real: Events, name: str) -> bool:
    return bool(np.mean(real.columns[name].values[:_ROWS_FOR_A_GLANCE] % 1 > 0) > 0.5)


def _groups(usual: Sequence[Hashes]) -> np.ndarray:
    """(entities,): a number for each group that agrees in all of these, and -1 for an entity that is in none."""
    together = np.zeros(len(usual[0]), np.uint64)
    for values in usual:
        together = mix(together ^ values)
    _, group, entities = np.unique(together, return_inverse=True, return_counts=True)
    is_tied = (entities >= _FEWEST_TIED) & (entities <= max(_MOST_TIED, _MOST_TIED_SHARE * len(group)))
    return np.where(is_tied[group] & np.all(np.array(usual) != 0, axis=0), group, -1)
