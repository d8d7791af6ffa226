"""Finds the entities that are one person's although the column of the person does not say so.

Twenty cards with one home, or with one name in two spellings, must not count as twenty holders.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..compiled import Flags, Hashes, Ints, mix
from ..config.fields import Kind
from ..tables.columns import Categories, matches, per_row, replaced
from ..tables.events import Events
from .holders import FEWEST_PEOPLE
from .personal import are_round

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
_FIRST_ROWS = 5_000
"""So many rows rule most columns out cheaply."""


class Tie(NamedTuple):
    """Columns in which several entities agree only if they are one person's."""

    names: tuple[str, ...]
    is_coarse: bool = False
    """Whether it is one column of whole numbers or dates."""


def telling_columns(real: Events, kinds: Mapping[str, Kind]) -> tuple[Tie, ...]:
    """The columns, alone or in pairs, in which entities nearly always differ, and yet a group of them agrees.

    Whole numbers and dates agree by chance. So alone they tie only ten entities or more, and never by a round value.
    """
    entity = real.schema.roles["entity"]
    telling = {}  # By column, (entities,): a hash of each one's value.
    for name in (entity, *real.columns):
        usual = _usual_values(real, name)
        if usual is not None and _are_mostly_own(usual):
            telling[name] = usual
    coarse = [name for name in telling if kinds.get(name) in ("number", "time") and not _has_fractions(real, name)]
    candidates = [Tie((name,), is_coarse=name in coarse) for name in telling]
    candidates += [Tie(pair) for pair in combinations(coarse[:_MOST_PAIRED], 2)]

    def ties_some(tie: Tie) -> bool:
        return bool(np.any(_groups(real, tie, [telling[name] for name in tie.names]) >= 0))

    return tuple(filter(ties_some, candidates))


def joined(person: Ints, events: Events, ties: Sequence[Tie]) -> Ints:
    """(entities,): each one's `person`, with people merged whose entities agree in the columns of any of the `ties`."""
    for tie in ties:
        usual = [_usual_values(events, name) for name in tie.names]
        if any(values is None for values in usual):
            continue
        group = _groups(events, tie, [values for values in usual if values is not None])
        # A graph whose nodes are the people and then the groups. Each tied entity links its person to its group.
        tied, people = np.flatnonzero(group >= 0), int(person.max()) + 1
        nodes = people + int(group.max()) + 1
        links = sparse.coo_array((np.ones(len(tied)), (person[tied], people + group[tied])), (nodes, nodes))
        _, component = connected_components(links, directed=False)
        _, renumbered = np.unique(component[person], return_inverse=True)
        person = renumbered.astype(np.int32)
    return person


def _usual_values(events: Events, name: str) -> Hashes | None:
    """(entities,): a hash of each one's value, with 0 for none. None unless entities keep their values.

    Of the entity's own column it is the id's stem, such as the account in `700243-12`.
    """
    if name == events.schema.roles["entity"]:
        ids = events.entity.text
        if not matches(ids[:_FIRST_ROWS], _NUMBERED).all():
            return None
        stems = pc.replace_substring_regex(ids, _NUMBERED, r"\1")
        return _folded_hashes(Categories(np.arange(len(stems), dtype=np.int32), stems))
    if name not in events.columns:
        return None
    column, entity = events.columns[name], events.entity.codes
    for rows in (slice(_FIRST_ROWS), slice(None)):
        values = column.take(rows)
        hashes = _folded_hashes(values.compact()) if isinstance(values, Categories) else values.hashes()
        filled, hashes = entity[rows][hashes != 0], hashes[hashes != 0]
        usual = np.zeros(events.entities, np.uint64)
        usual[filled] = hashes  # Each entity is left with the value on one of its rows.
        # That row agrees anyway, so only each entity's further rows count.
        holders = np.count_nonzero(usual)
        further_rows, agreeing = len(hashes) - holders, np.count_nonzero(usual[filled] == hashes) - holders
        if agreeing < _KEPT_SHARE * further_rows:
            return None
    return usual


def _folded_hashes(column: Categories) -> Hashes:
    """(rows,): hashes that ignore case, spaces, punctuation and the tag in `ada+tag@post.test`."""
    folded = replaced(pc.utf8_lower(column.text), r"\+[^@]*@|[^\pL\d]", "")
    return np.asarray(per_row(pd.util.hash_array(np.asarray(folded, object), categorize=False), column.codes, 0))


def _are_mostly_own(usual: Hashes) -> bool:
    """Whether most entities share their value with next to no others. `usual` is (entities,), with 0 for none."""
    _, entities = np.unique(usual[usual != 0], return_counts=True)  # For each value.
    return bool(len(entities) and np.sum(entities[entities < _FEWEST_TIED]) >= _OWN_SHARE * entities.sum())


def _has_fractions(real: Events, name: str) -> bool:
    """Whether most of the column's first numbers are not whole."""
    return bool(np.mean(real.columns[name].values[:_FIRST_ROWS] % 1 > 0) > 0.5)


def _have_round_values(events: Events, name: str) -> Flags:
    """(entities,): whether any of each one's rows has a round number or date, which strangers may well share."""
    is_round = are_round(events.columns[name], "time" if events.schema.kinds[name] == "time" else "number")
    return np.bincount(events.entity.codes[is_round], minlength=events.entities) > 0


def _groups(events: Events, tie: Tie, usual: Sequence[Hashes]) -> np.ndarray:
    """(entities,): a number for each group that agrees in all `usual` values, and -1 for an entity that is in none."""
    together = np.zeros(len(usual[0]), np.uint64)  # One hash of all of each entity's values.
    for values in usual:
        together = mix(together ^ values)
    _, group, entities = np.unique(together, return_inverse=True, return_counts=True)
    # A small group cannot pass for many people, and a huge one shares only a placeholder.
    is_tied = (entities >= _FEWEST_TIED) & (entities <= max(_MOST_TIED, _MOST_TIED_SHARE * len(group)))
    is_member = is_tied[group] & np.all(np.array(usual) != 0, axis=0)
    if tie.is_coarse:
        is_member &= (entities[group] >= FEWEST_PEOPLE) & ~_have_round_values(events, tie.names[0])
    return np.where(is_member, group, -1)
