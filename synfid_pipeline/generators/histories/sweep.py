"""Draws whole histories, one entity after another."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ...compiled import Flags, Longs, OutLongs, in_parallel, kernel
from . import remembering
from .budgets import draw_budgets
from .choosing import draw_value
from .donors import seed_entity
from .features import Memory, new_memory
from .records import NONE, HistoryRows, Model
from .timing import draw_time

_BATCH_ROWS = 100_000


def draw_rows(model: Model, sizes: Longs, seed: int, progress: Callable[[float], None]) -> tuple[HistoryRows, Flags]:
    """Histories of these sizes.

    Returns:
        The rows, and whether each was drawn. A history that runs past the end of the real table's span stops there.
    """
    starts = np.append(0, np.cumsum(sizes))
    shape = (starts[-1], len(model.parts))
    rows = HistoryRows(
        starts, np.zeros(starts[-1], np.int64), np.full(shape, NONE, np.int32), np.full(shape, NONE, np.int32)
    )
    ends = np.empty(len(sizes), np.int64)
    bounds = np.unique([*np.searchsorted(starts, np.arange(0, starts[-1], _BATCH_ROWS)), len(sizes)])
    finished: list[int] = []

    def draw_batch(batch: tuple[int, int]) -> None:
        first, end = batch
        _draw_entities(model, new_memory(model, int(sizes[first:end].max())), rows, ends, first, end, seed)
        finished.append(starts[end] - starts[first])
        progress(sum(finished) / starts[-1])

    in_parallel(draw_batch, pairwise(bounds.tolist()), rows=starts[-1])
    return rows, np.arange(starts[-1]) < np.repeat(ends, sizes)


@kernel
def _draw_entities(
    model: Model, memory: Memory, rows: HistoryRows, ends: OutLongs, first: int, end: int, seed: int
) -> None:
    """Fill the rows of the entities from `first` up to `end`, and note in `ends` where each one's history stops."""
    for entity in range(first, end):
        row = rows.starts[entity]
        seed_entity(memory, seed, entity)
        remembering.begin_entity(memory, row, rows.starts[entity + 1] - row)
        draw_budgets(model, memory)
        while row < rows.starts[entity + 1]:
            remembering.begin_row(model, memory, rows, row)
            if not draw_time(model, memory, rows, row):
                break
            remembering.note_time(model, memory, rows, row)
            for part in range(len(model.parts)):
                remembering.begin_part(model, memory, rows, row, part)
                draw_value(model, memory, rows, row, part)
                remembering.note_value(model, memory, rows, row, part)
            remembering.end_row(model, memory, rows, row)
            row += 1
        ends[entity] = row
        remembering.end_entity(model, memory, rows)
