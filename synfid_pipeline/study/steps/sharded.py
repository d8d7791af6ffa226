"""The shards of the tables that steps read. This is no step, as whether a table is large shows only once it is read.

`Work` holds the project and its store, and `Events` are a table's typed rows: for a large one, those of its sample.
"""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager

from ...errors import InputError
from ...store.code import code_of
from ...tables.events import Events
from ...tables.sources import Source
from ..shards import counting
from ..shards.budget import is_large
from ..shards.folders import folder_for
from ..shards.table import Shards, as_one_shard, shards_of
from ..step import Step, Work
from .real import real_events


def real_is_large(work: Work) -> bool:
    return is_large(real_events.get(work), work.method)


def real_shards(work: Work) -> Shards:
    """The whole real table on disk, in shards of whole entities."""
    return shards_behind(work, real_events, lambda: work.inputs.real_sources()[0], work.inputs.real_unchanged)


def shards_behind(
    work: Work,
    step: Step[Events],
    source_of: Callable[[], Source | None],
    unchanged: Callable[[], AbstractContextManager[None]],
) -> Shards:
    """The shards of the table that this step reads. One that fits in memory is a single shard."""
    events, key = step.get(work), step.tasks(work)[0].key
    folder = folder_for(work.cache, key) / code_of(counting.__name__)

    def make() -> Shards:
        source = source_of() if is_large(events, work.method) else None
        with work.cache.store.lock(f"shards-{key}"):
            if source is None:
                return as_one_shard(events, work.method, folder)
            shards = shards_of(source, events, real_events.get(work), work.method, folder)
            try:
                with unchanged():
                    return shards
            except InputError:  # They would else be kept under the hash of other rows.
                shutil.rmtree(folder)
                raise

    return work.cache.once(("shards", key), make)
