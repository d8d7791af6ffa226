"""Finds the columns that the model must see in another shape. These rewrites come before all others."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....schema.cells import unfold
from ....schema.table import schema_of
from ....tables.columns import Numbers
from ....tables.encoding import distinct
from ....tables.events import OFFSETS, Events
from ....tables.layout import type_of
from ....tables.partial_times import as_seconds, as_text, is_clock, time_pattern
from ...real import RealRows
from ..base import Rewrite
from ..computed import numbers_of, stand_in
from ..spellings import SECONDS, NarrowType, Nested, OwnClocks, PartialTime

_NEARLY_ALL = 0.99
_SAMPLE_ROWS = 2_000
"""So many rows show whether a column repeats the row's own time."""


def in_plain_columns(real: RealRows, events: Events) -> tuple[RealRows, list[Rewrite]]:
    """The rows with only numbers, times and categories, and the rewrites that restore the table's own columns.

    `real` is `RealRows.of(events)`. A column that is replaced is gone, with any invariant on it.
    """
    rewrites: list[Rewrite] = [*_narrow_types(real, events)]
    if events.offsets is not None:
        real = _on_own_clocks(real, events, rewrites)
    for name, column in schema_of(events).columns.items():
        if name in real.columns and column.leaves is not None:
            real = _with_leaves(real, events, name, rewrites)
        elif name in real.columns and column.kind == "time" and events.schema.kinds[name] != "time":
            real = _with_seconds(real, name, rewrites)
    return real, rewrites


def _narrow_types(real: RealRows, events: Events) -> list[NarrowType]:
    """A rewrite for each number whose type holds less than a double, which keeps drawn values within that type."""

    def is_narrow(kind: pa.DataType) -> bool:
        is_short_float = pa.types.is_floating(kind) and kind.bit_width < 64
        return bool(is_short_float or pa.types.is_decimal(kind) or pa.types.is_integer(kind))

    forms = {name: form for name, form in events.schema.layout.items() if real.kinds.get(name) == "number"}
    return [NarrowType(column=name, type=form["type"]) for name, form in forms.items() if is_narrow(type_of(form))]


def _on_own_clocks(real: RealRows, events: Events, rewrites: list[Rewrite]) -> RealRows:
    """The rows with each time on its own clock, and its offset as a category. The way back is added to `rewrites`."""
    assert events.offsets is not None
    real = real.with_column(OFFSETS, Numbers(events.offsets[real.source_row]), "category")
    offsets = real.columns[OFFSETS].values
    common = sorted(map(float, real.public[OFFSETS]), key=lambda offset: -np.count_nonzero(offsets == offset))
    layout = events.schema.layout
    rewrite = OwnClocks(
        common=tuple(common or [0.0]),
        timezone=real.timezone,
        times=tuple(name for name in real.columns if "offset" in layout.get(name, ())),
    )
    time, further = rewrite.on_own_clocks(real)
    rewrites.append(rewrite)
    return replace(real, time=time).with_columns(further)


def _with_leaves(real: RealRows, events: Events, name: str, rewrites: list[Rewrite]) -> RealRows:
    """The rows with a column for each value inside a nested one. The way back is added to `rewrites`."""
    column, leaves = real.columns[name].categories, schema_of(events).columns[name].leaves
    unfolded = unfold(column, real.person, real.noise, name)
    assert unfolded and leaves is not None
    for leaf, values in unfolded.columns.items():
        real = real.with_column(leaf, values, leaves[leaf].kind)
    real = replace(real, public=real.public | {leaf: list(leaves[leaf].public) for leaf in unfolded.columns})
    # Whether the JSON has a space after its colons or commas, so that it is written back alike.
    has_spaces = pc.any(pc.match_substring_regex(column.text, r'": |, ["\d\[{]')).as_py()
    rewrites.append(Nested(root=unfolded.root, is_compact=not has_spaces))
    return real.without(name)


def _with_seconds(real: RealRows, name: str, rewrites: list[Rewrite]) -> RealRows:
    """The rows with a partial time, such as a month or a clock, as seconds. The way back is added to `rewrites`.

    One that only repeats a part of the row's own time needs no column.
    """
    column = real.columns[name].categories
    pattern = time_pattern(column, name)
    if not pattern:
        return real
    seconds = as_seconds(column, pattern)
    sample = slice(None, None, 1 + len(real) // _SAMPLE_ROWS)
    of_own_time = as_text(numbers_of(real, None)[sample], pattern).cast(pa.large_string())
    is_own = bool(np.mean(as_seconds(distinct(of_own_time), pattern) == seconds[sample]) >= _NEARLY_ALL)
    is_number = isinstance(real.columns[name], Numbers)
    rewrites.append(PartialTime(column=name, pattern=pattern, is_own=is_own, is_number=is_number))
    if not is_own:
        real = real.with_column(stand_in(name, SECONDS), Numbers(seconds), "number" if is_clock(pattern) else "time")
    return real.without(name)
