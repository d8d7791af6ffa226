"""A partition's tables as files that other tools read."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..assignment import entity_names, label_of, permuted_within_entities
from ..compiled import Ints
from ..config.method import Partition
from ..engine.triggers import trigger_frame
from ..report.tables import as_cell
from ..tables.columns import Categories
from .steps.real import real_events, real_triggers
from .steps.synthetic import synthetic_events, synthetic_triggers, with_entities
from .study import Study


def export(study: Study, partition: Partition, folder: Path, form: str) -> list[Path]:
    """Write the synthetic table with its entities, and both sides' trigger tables."""
    work, rules = study.on(partition), study.rules.active
    events, triggers = with_entities(work), synthetic_triggers.each(work)
    rows: Ints = np.arange(len(events), dtype=np.int32)
    if not synthetic_events.get(work).ids:
        codes = events.entity.codes
        events = events.with_ids(Categories(codes, entity_names(codes, label_of(events))))
        rows = permuted_within_entities(codes, partition.seed)
    stem = f"{partition.generator}_{partition.seed}"
    frames = {
        f"{stem}_assigned": events.to_frame().take(rows),
        f"{stem}_triggers": trigger_frame(events, rules, triggers).reset_index(allow_duplicates=True),
        "real_triggers": trigger_frame(real_events.get(work), rules, real_triggers.each(work)).reset_index(
            allow_duplicates=True
        ),
    }
    files = {
        folder / f"{name}.{form}": _csv(f) if form == "csv" else f.to_parquet(index=False) for name, f in frames.items()
    }
    study.write(files)
    return list(files)


def _csv(frame: pd.DataFrame) -> bytes:
    safe = frame.apply(lambda own: own if own.dtype.kind in "biufM" else own.astype(object).map(as_cell))
    return str(safe.rename(columns=as_cell).to_csv(index=False)).encode()
