"""The arrays that the kernels share, in named tuples, which Numba takes as single arguments.

The linker *sweeps* the rows in time order, and each picks an *option*: an entity to join, or a new one with its
*profile*, the outline of a real entity. A *key* is a column whose values recur within an entity, and a *measure* a
numeric one. A sweep either *links* rows without ids, or *follows* the real entities to note their choices.
"""

from typing import Annotated, NamedTuple

import numpy as np

from ...compiled import Flags, Hashes, Longs, array_type
from . import records

Cells = Annotated[np.ndarray, array_type("u2")]
"""Options' cells, end to end: for each option, its cell in each of its features."""
Weights = Annotated[np.ndarray, array_type("f4", 2)]
"""(context, feature * cell): the weights of one logit."""
Occurrences = Annotated[np.ndarray, array_type(records.OCCURRENCE, 2)]
Holdings = Annotated[np.ndarray, array_type(records.HOLDING)]
Urn = Annotated[np.ndarray, array_type(records.TICKET)]
Candidates = Annotated[np.ndarray, array_type(records.CANDIDATE)]
Paces = Annotated[np.ndarray, array_type(records.PACE)]

NEW = -1
"""Stands for an entity in the option of beginning a new one."""


class EncodedRows(NamedTuple):
    """A table in time order, as the kernels read it."""

    facts: Annotated[np.ndarray, array_type(records.ROW_FACTS)]
    """(row,)"""
    keys: Occurrences
    """(row, key)"""
    scores: Annotated[np.ndarray, array_type("f4", 2)]
    """(row, measure): normal scores among the real values; NaN is null."""
    end: float
    """The time at which the table ends, but for stragglers."""


class Census(NamedTuple):
    """The values of all of a table's keys. Each array is indexed by a value's code."""

    key: Longs
    rows: Longs
    """How many rows have the value."""
    hash: Hashes
    """Unlike its code, this is the same in every table."""
    is_null: Flags


class Profiles(NamedTuple):
    """What whole entities are like."""

    summary: Annotated[np.ndarray, array_type(records.SUMMARY)]
    """(profile,)"""
    distinct: Annotated[np.ndarray, array_type("f4", 2)]
    """(profile, key): the number of different values."""
    ranges: Annotated[np.ndarray, array_type(records.RANGE, 2)]
    """(profile, measure)"""

    def take(self, indices: np.ndarray) -> "Profiles":
        """The profiles at these indices, which may repeat."""
        return Profiles(self.summary[indices], self.distinct[indices], self.ranges[indices])


class EntityHistories(NamedTuple):
    """The entities and their values, as far as a sweep has come."""

    entity: Annotated[np.ndarray, array_type("i4")]
    """(row,): the sweep's result."""
    latest: Annotated[np.ndarray, array_type(records.LATEST)]
    """(entity,)"""
    summary: Annotated[np.ndarray, array_type(records.SUMMARY)]
    """(entity,)"""
    uses: Annotated[np.ndarray, array_type(records.KEY_USE, 2)]
    """(entity, key)"""
    marks: Annotated[np.ndarray, array_type("i8", 2)]
    """(entity, key): a one-word Bloom filter of the values that the entity holds. A value's bit is its code mod 64."""
    ranges: Annotated[np.ndarray, array_type(records.RANGE, 2)]
    """(entity, measure)"""
    values: Annotated[np.ndarray, array_type(records.VALUE)]
    """(value,)"""
    holdings: Holdings
    """The values' hash tables, end to end, and then one slot that stays free."""
    spare_holdings: Holdings
    """Room for one value's holdings while its hash table grows."""
    milestones: Annotated[np.ndarray, array_type("i8")]
    """(milestone,): how many entities have reached each. See `pacing`."""
    tally: Annotated[np.ndarray, array_type(records.TALLY)]
    """One record."""


class Supply(NamedTuple):
    """What random candidates and new entities' profiles are drawn from."""

    urn: Urn
    """A ticket for each row that an entity which has begun still lacks."""
    size_classes: Annotated[np.ndarray, array_type(records.SIZE_CLASS)]
    pool: Annotated[np.ndarray, array_type(records.POOL_ENTRY)]
    """The profiles, size class by size class."""


class Options(NamedTuple):
    """The options of the current choice when linking, and of all noted choices when following."""

    options: Annotated[np.ndarray, array_type(records.OPTION)]
    cells: Cells
    choices: Annotated[np.ndarray, array_type(records.CHOICE)]
    candidates: Candidates
    """Room for one row's."""


class Guide(NamedTuple):
    """What a sweep decides by. It does not read the fields that are marked for the other kind of sweep."""

    following: bool
    """Whether it follows the real entities, of which entity e has profile e, or else links."""
    glances: Annotated[np.ndarray, array_type("f4", 3)]
    """(model, context, feature * cell): the weights for the shortlist."""
    model: Annotated[np.ndarray, array_type("i4")]
    """(row,): which model's weights judge the row."""
    owner: Annotated[np.ndarray, array_type("i4")]
    """(row,): the row's real entity, or -1."""
    urn_draws: int
    """For each row."""
    shortlist: int
    """About so many candidates become options."""
    profiles_offered: int
    """To each new entity."""

    sampling: Annotated[np.ndarray, array_type("f8", 2)] = np.empty((0, 0))
    """Following. (entity + 1, rare): the chance that a row's choice is noted. The last, at NEW, is for first rows."""

    weights: Annotated[np.ndarray, array_type("f4", 3)] = np.empty((0, 0, 0), np.float32)
    """Linking. (model, context, feature * cell)"""
    profile_owner: Annotated[np.ndarray, array_type("i4")] = np.empty(0, np.int32)
    """Linking. (profile,): the real entity that it outlines. A real row is kept from its owner's profile."""
    paces: Paces = np.empty(0, records.PACE)
    """Linking. (milestone,)"""
    course: Annotated[np.ndarray, array_type("f8", 2)] = np.empty((0, 0))
    """Linking. (checkpoint, milestone): the real table's counts per row, at even steps through it."""
    claim_strengths: Annotated[np.ndarray, array_type("f8")] = np.empty(0)
    """(key,). Empty when following, so that there are no claims."""
