"""Protects the numbers that describe a payee, or anyone else than the row's person, before anything reads them."""

import numpy as np

from ...compiled import Floats, Ints
from ...schema.holders import Noise, holders
from ...schema.subjects import subject_of_rows
from ...schema.table import schema_of
from ...tables.columns import Numbers
from ...tables.events import Events
from ..codecs.number_fitting import fit_numbers
from ..model.tables import draw_in_bins
from ..real import RealRows


def with_third_parties_blurred(real: RealRows, events: Events) -> RealRows:
    """The rows, where each such number is redrawn within a bin that ten of its subjects reach.

    The codecs count the rows' people, to whom a much-paid person's income would look like a price point.
    """
    schema, blurred = schema_of(events), {}
    for name, column in real.columns.items():
        about = schema.columns[name].about if name in schema.columns else None
        if about and real.kinds[name] in ("number", "time") and isinstance(column, Numbers):
            subject = subject_of_rows(events, about, schema.person_of_rows(events))[real.source_row]
            blurred[name] = Numbers(_blurred(column.values, subject, real.noise, name, real.kinds[name] == "time"))
    return real.with_columns(blurred)


def _blurred(values: Floats, subject: Ints, noise: Noise, name: str, is_time: bool) -> Floats:
    """(rows,): a new value for each subject's own. One that enough subjects share stays."""
    distinct, level = np.unique(values, return_inverse=True)
    _, first, holding = np.unique(level * (int(subject.max()) + 1) + subject, return_index=True, return_inverse=True)
    codec = fit_numbers(values[first], subject[first], noise, f"subjects of {name}", is_time=is_time)
    redrawn = draw_in_bins(codec, codec.encode(values[first]), noise.stream("subjects", name))
    is_common = noise.are_enough(holders(level, subject, len(distinct)), "subjects", name)
    return np.where(is_common[level], values, redrawn[holding])
