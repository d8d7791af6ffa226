"""The real rows as the curator holds them.

No person's rows bear on how another's are read (see `cells.py`) or ordered. synfid's usual reader orders the rows of
one time by a hash of the whole table.
"""

import logging
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from ...compiled import Hashes, Ints
from ...errors import InputError
from ...tables.columns import Column, Numbers, per_row
from ...tables.events import Events
from ...tables.ordering import row_hashes
from ...tables.reader import columns_behind, joint_ids
from ...tables.sources import Source
from ...tables.units import NO_TIME, SECOND
from ...tables.zones import to_local
from ..rows import Rows
from .cells import read_column, read_ids, read_times
from .declared import Declared, verbatim_of

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class People(Rows):
    """The real rows within the period. Only the `Curator` holds them.

    Its entities are *histories*: the rows of one entity that are one person's. So a card that has changed hands is two.
    """

    declared: Declared
    events: Events
    """The same rows in time order, with the derived columns, for the rules. Its entities are the histories."""
    person: Ints
    """(histories,): each one's person."""
    seeds: Hashes
    """(histories,): a hash of each one's own id."""
    _kept: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keeps an encoding that several queries need."""
        if key not in self._kept:
            self._kept[key] = compute()
        return cast(T, self._kept[key])


def read_people(source: Source, declared: Declared) -> People:
    """The rows within the period that have a person, in an order that only each one's own cells decide."""
    roles, zone = declared.roles, declared.method.timezone
    source = verbatim_of(source, declared.method)
    time = read_times(source, declared)
    person = ids = joint_ids([read_ids(source, name, declared) for name in columns_behind(source, roles["entity"])])
    columns = {name: read_column(source, name, declared) for name in declared.kinds}
    if "person" in roles:
        person = columns[roles["person"]].categories
        ids = joint_ids([person, ids])

    rows = np.flatnonzero((time != NO_TIME) & ~ids.nulls())
    if len(rows) < len(time):
        logging.getLogger("synfid").warning(f"{len(time) - len(rows):,} rows lack a time or an id, and are not read.")
    local = to_local(time[rows], zone)
    rows = rows[(local >= declared.opens) & (local < declared.closes)]
    if len(rows) == 0:
        raise InputError(
            f"no row of {source.shown} with an entity lies within `period`. If the times are dates, give two dates, "
            "and set `date_format` unless they are as in 2024-01-31. If they are numbers, give two numbers."
        )
    content = row_hashes((_exact_hashes(column.take(rows)) for column in columns.values()), len(rows))
    rows = rows[np.lexsort((content, time[rows]))]
    columns = {name: column.take(rows) for name, column in columns.items()}
    events = Events(declared.schema(), time[rows], ids.take(rows).canonical(), columns)

    local = to_local(events.time, zone)
    order = np.lexsort((local, events.entity.codes))
    first_rows = order[np.flatnonzero(np.diff(events.entity.codes[order], prepend=-1))]
    return People(
        time=local[order],
        entity=events.entity.codes[order],
        columns={name: _on_the_local_clock(columns[name], name, declared).take(order) for name in columns},
        declared=declared,
        events=declared.with_derived(events),
        person=person.take(rows[first_rows]).compact().codes,
        seeds=events.entity.take(first_rows).hashes(),
    )


def _exact_hashes(column: Column) -> Hashes:
    """(rows,): a hash of each exact cell, so that rows which differ never keep the source's order.

    A category's own hash will not do, as it is the same for `01.1` and `1.1`.
    """
    if isinstance(column, Numbers):
        return column.hashes()
    of_levels = pd.util.hash_array(np.asarray(column.text, object), categorize=False)
    return np.asarray(per_row(of_levels, column.codes, 0))


def _on_the_local_clock(column: Column, name: str, declared: Declared) -> Column:
    if declared.kinds[name] != "time":
        return column
    seconds, is_present = column.values.copy(), ~column.nulls()
    instants = np.rint(seconds[is_present] * SECOND).astype(np.int64)
    seconds[is_present] = to_local(instants, declared.method.timezone) / SECOND
    return Numbers(seconds)
