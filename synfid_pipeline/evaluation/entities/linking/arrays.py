"""The arrays that the kernels share, in named tuples, which Numba takes as single arguments."""

from typing import Annotated, NamedTuple

import numpy as np

from ....compiled import Flags, Hashes, Longs, array_type
from . import records

Cells = Annotated[np.ndarray, array_type("u2")]
"""Options' cells, end to end: for each option, its cell in each of its features."""
Weights = Annotated[np.ndarray, array_type("f4", 2)]
"""(segment, feature * cell): the weights of one logit."""
Occurrences = Annotated[np.ndarray, array_type(records.OCCURRENCE, 2)]
Holdings = Annotated[np.ndarray, array_type(records.HOLDING)]
Urn = Annotated[np.ndarray, array_type(records.TICKET)]
Candidates = Annotated[np.ndarray, array_type(records.CANDIDATE)]
Controls = Annotated[np.ndarray, array_type(records.CONTROL)]

NEW = -1
"""Stands for an entity in the option of beginning a new one."""


class EncodedRows(NamedTuple):
    """A table in time order, as the kernels read it."""

    rows: Annotated[np.ndarray, array_type(records.ROW)]
    """(row,)"""
    keys: Occurrences
    """(row, key)"""
    scores: Annotated[np.ndarray, array_type("f4", 2)]
    """(row, quantity): normal scores among the real values; NaN is null."""
    end: float
    """The time at which the table ends, but for stragglers."""


class ValueCounts(NamedTuple):
    """The values of all of a table's keys. Each array is indexed by a value's code."""

    key: Longs
    rows: Longs
    """How many rows have the value."""
    hash: Hashes
    """Unlike its code, this is the same in every table."""
    is_null: Flags


class Templates(NamedTuple):
    """The totals of whole real entities. A new entity takes one template as its targets."""

    summary: Annotated[np.ndarray, array_type(records.SUMMARY)]
    """(template,)"""
    distinct: Annotated[np.ndarray, array_type("f4", 2)]
    """(template, key): the number of different values."""
    ranges: Annotated[np.ndarray, array_type(records.RANGE, 2)]
    """(template, quantity)"""

    def take(self, indices: np.ndarray) -> "Templates":
        """The templates at these indices, which may repeat."""
        return Templates(self.summary[indices], self.distinct[indices], self.ranges[indices])


class SamplerState(NamedTuple):
    """The entities and their values, as far as the sampler has come."""

    entity: Annotated[np.ndarray, array_type("i4")]
    """(row,): the sampler's result."""
    latest: Annotated[np.ndarray, array_type(records.LATEST)]
    """(entity,)"""
    summary: Annotated[np.ndarray, array_type(records.SUMMARY)]
    """(entity,)"""
    uses: Annotated[np.ndarray, array_type(records.KEY_USE, 2)]
    """(entity, key)"""
    bloom_filters: Annotated[np.ndarray, array_type("i8", 2)]
    """(entity, key): a one-word Bloom filter of the values that the entity holds. A value's bit is its code mod 64."""
    ranges: Annotated[np.ndarray, array_type(records.RANGE, 2)]
    """(entity, quantity)"""
    values: Annotated[np.ndarray, array_type(records.VALUE)]
    """(value,)"""
    holdings: Holdings
    """The values' hash tables, end to end, and then one slot that stays free."""
    spare_holdings: Holdings
    """Room for one value's holdings while its hash table grows."""
    milestones: Annotated[np.ndarray, array_type("i8")]
    """(milestone,): how many entities have reached each. See `controller`."""
    counters: Annotated[np.ndarray, array_type(records.COUNTERS)]
    """One record."""


class Pools(NamedTuple):
    """What random candidates and new entities' templates are drawn from."""

    urn: Urn
    """A ticket for each row that an entity which has begun still lacks."""
    size_classes: Annotated[np.ndarray, array_type(records.SIZE_CLASS)]
    template_pool: Annotated[np.ndarray, array_type(records.POOL_ENTRY)]
    """The templates, size class by size class."""


class ChoiceSets(NamedTuple):
    """The options of the current choice when linking, and of all recorded choices in training."""

    options: Annotated[np.ndarray, array_type(records.OPTION)]
    cells: Cells
    choices: Annotated[np.ndarray, array_type(records.CHOICE)]
    candidates: Candidates
    """Room for one row's."""


class SamplerSettings(NamedTuple):
    """What the sampler decides by. A field that is marked for training is not read in linking, and vice versa."""

    training: bool
    """Whether each row joins its real entity, and entity e takes template e. Otherwise both are drawn."""
    prefilter_weights: Annotated[np.ndarray, array_type("f4", 3)]
    """(model, segment, feature * cell): the weights for the shortlist."""
    model: Annotated[np.ndarray, array_type("i4")]
    """(row,): which model's weights judge the row."""
    real_entity: Annotated[np.ndarray, array_type("i4")]
    """(row,): the row's real entity, or -1."""
    urn_draws: int
    """For each row."""
    shortlist: int
    """About so many candidates become options."""
    template_options: int
    """To each new entity."""

    recording_chances: Annotated[np.ndarray, array_type("f8", 2)] = np.empty((0, 0))
    """Training. (entity + 1, rare): the chance that a row's choice is recorded. The last, at NEW, is for first rows."""

    weights: Annotated[np.ndarray, array_type("f4", 3)] = np.empty((0, 0, 0), np.float32)
    """Linking. (model, segment, feature * cell)"""
    template_source: Annotated[np.ndarray, array_type("i4")] = np.empty(0, np.int32)
    """Linking. (template,): the real entity that it describes. A real row cannot take its own entity's template."""
    controls: Controls = np.empty(0, records.CONTROL)
    """Linking. (milestone,)"""
    setpoints: Annotated[np.ndarray, array_type("f8", 2)] = np.empty((0, 0))
    """Linking. (checkpoint, milestone): the real table's counts per row, at even steps through it."""
    ownership_strengths: Annotated[np.ndarray, array_type("f8")] = np.empty(0)
    """(key,). Empty in training, so that there is no bonus."""
