"""Learned linking on users' own tables."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from ..config.method import Method
from ..documents import validate
from ..evaluation.entities.assigners import FITTED_ON_REAL_DATA, Learned
from ..schema.naming import anonymous_columns
from ..study.reading import read_real, read_synthetic
from ..tables.columns import Categories
from ..tables.events import Events
from ..tables.sources import Source
from ..tables.with_ids import header_of, ids_by_row, with_ids
from .arguments import Columns, reading, source_of


class LinkedRows(NamedTuple):
    source: Source
    """The synthetic table as it was given."""
    events: Events
    """Its rows, under their new ids."""


def link(
    real: Any, synthetic: Any, method: Method, progress: Callable[[str, float], None] = lambda *_: None
) -> LinkedRows:
    """Fit a linker on the real table, and group the synthetic table's rows into entities with it.

    Args:
        real, synthetic: Each is a table in memory, a path, or a dict as in the config.
        method: How to read them. Its first seed is the linker's.
        progress: Is told a stage and the share of it that is done.
    """
    from ..evaluation.entities.linking import fit

    time_column = method.columns["time"]
    source = source_of(synthetic, "the synthetic table", time_column, method.ignore)
    real_events = read_real(source_of(real, "the real table", time_column, method.ignore), method)
    unlinked = read_synthetic(source, real_events, method, keep_ids=False)
    for warning in _warnings(real_events, unlinked):
        logging.getLogger("synfid").warning(warning)
    identifiers = anonymous_columns(real_events)
    linker = fit(real_events, lambda done: progress("Fitting the linker", done), identifiers=identifiers)
    assigner = Learned(linker, real_events, lambda done: progress("Linking the rows", done))
    linked = assigner.assign(unlinked, method.seeds[0])
    return LinkedRows(source, linked.with_ids(Categories(linked.entity.codes, assigner.names(linked))))


def _warnings(real: Events, synthetic: Events) -> list[str]:
    """What a user must know of how the two tables were read, and of the result."""
    # The output keeps the rows that reading drops.
    of_rows = [warning.replace("were dropped", "get no entity") for warning in synthetic.notes.warnings]
    of_columns = [f"The column {name!r} is missing, and counts as all null." for name in synthetic.notes.absent]
    return [*real.notes.warnings, *of_rows, *of_columns, FITTED_ON_REAL_DATA]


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
    kinds: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The synthetic rows, unchanged and in their order, with ids `syn_<k>` in the entity column.

    The linker is fitted on real data, and `attrs["note"]` says so. Ids that the rows had are replaced, and a row
    without a time gets none.

    Args:
        real: The table with ids to learn from: a table in memory, a path, or a dict as in the config.
        synthetic: The rows to link, in any of those forms.
        columns: Each role's column. `entity` and `time` are needed.
        seed: Of the linker's random choices.
        time_unit, timezone, derive, ignore, kinds: How both tables are read, as in the config.
    """
    settings = reading(columns, time_unit, timezone, derive, ignore, None, kinds) | {"seeds": [seed]}
    source, events = link(real, synthetic, validate(Method, settings, "link_entities"))
    data = synthetic.get("data") if isinstance(synthetic, Mapping) else synthetic
    if isinstance(data, pd.DataFrame):  # It keeps its index and its types.
        header = header_of(source, events.schema.roles["entity"])
        frame = data.assign(**{header: ids_by_row(events, len(data)).to_pandas().array})
    else:
        frame = with_ids(source, events, typed=True).to_pandas(integer_object_nulls=True)
    frame.attrs["note"] = FITTED_ON_REAL_DATA
    return frame
