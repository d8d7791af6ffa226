"""Entity assignment on users' own tables."""

import logging
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..compiled import Longs
from ..config.method import Method
from ..documents import validate
from ..errors import InputError
from ..evaluation.entities.blocks import (
    SizeDistribution,
    assign_rows,
    class_sizes,
    entity_names,
    permuted_within_entities,
)
from ..tables.columns import Column, Numbers
from ..tables.reader import infer_kind
from ..tables.sources import Source
from ..tables.times import to_times
from ..tables.units import NO_TIME
from ..tables.values import plain, to_categories, to_numbers
from .arguments import source_of


def compute_entity_size_distribution(real: Any, entity_col: str, class_col: str | None = None) -> SizeDistribution:
    """A mapping from each class, as text, to the row counts of the entities that have rows of it.

    Without `class_col` there is one class, "all". Rows without an entity are left out.
    """
    source = source_of(real, "the real table", entity_col)
    label = to_categories(source.column(class_col)) if class_col else None
    sizes = class_sizes(to_categories(source.column(entity_col)), label)
    if not sizes:
        raise InputError(f"{source.shown} has no row with an entity")
    return SizeDistribution(sizes, entity_col, class_col)


def assign_synthetic_entities(
    synthetic: Any,
    size_distribution: SizeDistribution,
    time_col: str,
    seed: int = 42,
    *,
    assignment: str = "consecutive",
) -> pd.DataFrame:
    """The synthetic rows, whole, with ids `syn_<class>_<k>` in the real table's entity column.

    Rows come entity by entity, permuted within each. Those without a time are dropped with a warning.
    """
    if not isinstance(size_distribution, SizeDistribution):
        raise InputError("size_distribution must come from compute_entity_size_distribution")
    entity_col, class_col = size_distribution.entity_col, size_distribution.class_col
    given = {"columns": {"entity": entity_col, "time": time_col}, "seeds": [seed], "assignment": assignment}
    mode = validate(Method, given, "assign_synthetic_entities").assignment
    if mode == "learned":
        raise InputError("learned assignment needs the real table, not only its sizes. Use link_entities.")
    source = source_of(synthetic, "the synthetic table", time_col)
    time = _sortable_times(source, time_col)
    rows = np.flatnonzero(time != NO_TIME)
    if not len(rows):
        raise InputError(f"{source.shown} has no row with a time")

    # The other columns decide the order of rows that have the same time.
    others = [name for name in source.names if name not in (source.require(time_col), source.find(entity_col))]
    columns = {name: _content(source, name) for name in others}
    label = to_categories(source.column(class_col)) if class_col else None
    if len(rows) < len(time):
        logging.getLogger("synfid").warning(f"{len(time) - len(rows):,} rows have no time, and were dropped.")
        time, label = time[rows], label and label.take(rows)
        columns = {name: column.take(rows) for name, column in columns.items()}

    # `order` sorts the rows that have a time, and `codes` and `label` are in that order.
    order, codes, label = assign_rows(time, columns, label, size_distribution, seed, mode)
    output_order = permuted_within_entities(codes, seed)
    is_frame = isinstance(synthetic, pd.DataFrame) and time_col in synthetic
    whole = synthetic if is_frame else pa.table({name: source.column(name) for name in source.names}).to_pandas()
    frame = whole.take(rows[order[output_order]]).reset_index(drop=True)
    frame[entity_col] = entity_names(codes, label).take(codes[output_order]).to_pandas()
    return frame


def _sortable_times(source: Source, time_col: str) -> Longs:
    """(rows,): numbers in the order of the rows' times, or `NO_TIME`. Logs what reading the source gave to warn of."""
    stamps = source.column(time_col)
    for warning in source.warnings():
        logging.getLogger("synfid").warning(warning)
    # Only the order matters here, so whole numbers of any unit can stay as they are.
    unit = source.options.time_unit or ("us" if pa.types.is_integer(stamps.type) else "s")
    options = source.options.model_copy(update={"time_unit": unit})
    return to_times(stamps, f"{source.shown}, column {time_col!r}", options).values


def _content(source: Source, name: str) -> Column:
    """A column as numbers where it reads as such, and else as categories. It orders rows that share a time."""
    values = plain(source.column(name))
    if infer_kind(values, None) == "number":
        try:
            return Numbers(to_numbers(values, name, source.options.decimal, strict=True)[0])
        except InputError:
            pass  # The value only breaks ties here, which its text does as well.
    return to_categories(values)
