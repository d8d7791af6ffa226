"""How many rows fit in `memory`, and whether a table has more.

A `Source` is a table as it was given, and `Events` are its typed rows.
"""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import psutil

from ...config.method import Method
from ...config.reading import Reading
from ...errors import InputError, WriteError
from ...tables.events import Events
from ...tables.reader import columns_behind
from ...tables.sources import Source
from ...tables.sources.base import named
from ...tables.sources.files import files_in

_SHARE_OF_MACHINE = 0.5
_LIBRARIES = 600 * 2**20
"""The bytes that Python and the libraries take, before any table is read."""
_BYTES_PER_CELL = 60
"""The peak of an evaluation in memory, over the cells of one of its two tables."""
_WORKING_COLUMNS = 8
"""Orders, groups and windows take as much as so many further columns."""
_COST_OF_DRAWING = 2
"""A drawn row takes so many times the memory of a judged one, as calibration keeps it from a larger pool."""
_MOST_IN_SHARD = 1_000_000
"""Rows, and as many in a sample. More would cost time and tell little."""
_MOST_CELLS_PER_BYTE = 4
"""A file that fits even at this density is not counted, which would take a pass over it."""
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")

IN_SHARDS = (
    "The table is larger than `memory`, so it was judged in shards. The rules, the probes and the invariants are "
    "counted on all its rows. The layers, the detector, root causes, threshold ranges and plots use a sample of "
    "{rows:,} rows in whole entities ({share:.1%})."
)
CHOSEN_ON_SAMPLE = " The probes, the invariants and the segments were chosen on that sample."


def memory_of(method: Method) -> int:
    """The bytes that are left for rows. Of a `memory` too small for the libraries, that is half."""
    memory = int(method.memory or _default_memory())
    return max(memory - _LIBRARIES, memory // 2)


def _default_memory() -> int:
    """A share of what the machine or its container has."""
    try:
        limit = int(_CONTAINER_LIMIT.read_text())
    except (OSError, ValueError):  # There is no container, or it has no limit.
        limit = psutil.virtual_memory().total
    return int(_SHARE_OF_MACHINE * min(limit, psutil.virtual_memory().total))


def rows_that_fit(method: Method, columns: int) -> int:
    """The most rows that a table of so many columns can have, and still be worked on in memory."""
    return max(1, memory_of(method) // (_BYTES_PER_CELL * (columns + _WORKING_COLUMNS)))


def rows_per_shard(method: Method, columns: int) -> int:
    """A third of those that fit, since the samples, which are as large, stay in memory beside a shard."""
    return max(1, min(rows_that_fit(method, columns) // 3, _MOST_IN_SHARD))


def width_of(events: Events) -> int:
    """The table's number of columns, with the entity and the time."""
    return len(events.schema.kinds) + 2


def is_large(events: Events, method: Method) -> bool:
    """Whether these events are the sample that stands in for a table in shards, and not one that the user asked for."""
    return bool(events.notes.sample) and not method.sample


def is_too_large(rows: float, real: Events, method: Method) -> bool:
    """Whether a table of so many rows like the real ones must be drawn in parts."""
    return _COST_OF_DRAWING * rows > rows_that_fit(method, width_of(real))


def share_to_sample(source: Source, method: Method) -> float | None:
    """The share of a large table's entities that stand in for it. None if it fits, or if `sample` is set."""
    if method.sample:
        return None
    try:
        columns = sum(not named(name, method.ignore) for name in source.names) + len(method.derive)
        most = rows_that_fit(method, columns)
        size = sum(file.stat().st_size for path in source.paths() for file in files_in(path))  # 0 for a database.
        if 0 < size * _MOST_CELLS_PER_BYTE < most * columns:
            return None
        # Count the rows by streaming a single column.
        time = source.position(columns_behind(source, method.columns["time"])[0])
        rows = sum(len(batch[0]) for batch in source.batches([time]))
    except (InputError, OSError):  # The reader will say what is wrong.
        return None
    return None if rows <= most else rows_per_shard(method, columns) / rows


def within_memory(source: Source, method: Method, read: Callable[[Reading], Events], *, real: bool = False) -> Events:
    """What `read` gives under the project's settings or, for a large table, under those for its sample."""
    share = share_to_sample(source, method)
    if share is None:
        return read(method)
    events = read(method.model_copy(update={"sample": share}))
    said = IN_SHARDS.format(rows=len(events), share=events.notes.sample) + (CHOSEN_ON_SAMPLE if real else "")
    others = [text for text in events.notes.warnings if not text.startswith("This is a sample") and not of_drops(text)]
    return replace(events, notes=replace(events.notes, warnings=[said, *others]))


def of_drops(warning: str) -> bool:
    """Whether it is the reader's count of dropped rows, which is wrong for any but the whole table."""
    return warning.endswith("and were dropped.")


def not_in_shards(what: str, otherwise: str = "Raise `memory`, or set `sample` to work on a part of it.") -> InputError:
    """The error for what needs a whole table in memory."""
    return InputError(f"{what} needs the table in memory, and it is larger than `memory`. {otherwise}")


def check_disk(folder: Path, needed: float) -> None:
    """Raise a `WriteError` unless the folder's disk has so many bytes free."""
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise WriteError(
            f"the shards need about {needed / 2**30:,.1f} GiB of disk, and {free / 2**30:,.1f} GiB are free. "
            "Make room, or move the work: with `store` in a project, and else with TMPDIR or --output."
        )
