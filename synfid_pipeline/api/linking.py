"""Learned linking on users' own tables."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from ..config.method import Method
from ..documents import validate
from ..entities.assigners import FITTED_ON_REAL_DATA, Learned
from ..study.export import ids_by_row, own_name, with_ids
from ..study.reading import read_real, read_synthetic
from ..tables.columns import Categories
from ..tables.events import Events
from ..tables.sources import Source
from .arguments import Columns, reading, source_of


class LinkedRows(NamedTuple):
    source: Source
    events: Events
    """Under their new ids."""


def link(
    real: Any, synthetic: Any, method: Method, progress: Callable[[str, float], None] = lambda *_: None
) -> LinkedRows:
    """`progress` is told a stage and the share of it that is done."""
    from ..entities.linking import fit

    source = source_of(synthetic, "the synthetic table", time := method.columns["time"], method.ignore)
    known = read_real(source_of(real, "the real table", time, method.ignore), method)
    events = read_synthetic(source, known, method, keep_ids=False)
    read = [warning.replace("were dropped", "get no entity") for warning in events.notes.warnings]
    absent = [f"The column {name!r} is missing, and counts as all null." for name in events.notes.absent]
    for warning in (*known.notes.warnings, *read, *absent, FITTED_ON_REAL_DATA):
        logging.getLogger("synfid").warning(warning)
    linker = fit(known, lambda done: progress("Fitting the linker", done))
    assigner = Learned(linker, known, lambda done: progress("Linking the rows", done))
    events = assigner.assign(events, method.seeds[0])
    return LinkedRows(source, events.with_ids(Categories(events.entity.codes, assigner.names(events))))


def link_entities(
    real: Any,
    synthetic: Any,
    *,
    columns: Columns,
    seed: int = 42,
    time_unit: str | None = None,
    timezone: str | None = None,
    derive: Mapping[str, str] | None = None,
    ignore: Iterable[str] = (),
) -> pd.DataFrame:
    """The synthetic rows, unchanged and in their order, with ids `syn_<k>` in the entity column.

    The linker is fitted on real data, and `attrs["note"]` says so. Ids that the rows had are replaced, and a row
    without a time gets none. The arguments are those of `evaluate`.
    """
    given = reading(columns, time_unit, timezone, derive, ignore, None) | {"seeds": [seed]}
    source, events = link(real, synthetic, validate(Method, given, "link_entities"))
    data = synthetic.get("data") if isinstance(synthetic, Mapping) else synthetic
    if isinstance(data, pd.DataFrame):
        name = own_name(source, events.schema.roles["entity"])
        frame = data.assign(**{name: ids_by_row(events, len(data)).to_pandas().array})
    else:
        frame = with_ids(source, events, typed=True).to_pandas(integer_object_nulls=True)
    frame.attrs["note"] = FITTED_ON_REAL_DATA
    return frame
