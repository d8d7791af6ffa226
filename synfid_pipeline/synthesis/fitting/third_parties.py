"""Protects the numbers that describe a payee, or anyone else than the row's person, before a codec reads them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...compiled import Floats, Ints
from ...schema.holders import Noise, holders
from ...schema.invariants import facts
from ...schema.invariants.invariant import Invariant
from ...schema.subjects import subject_of_rows
from ...schema.table import schema_of
from ...tables.columns import Numbers
from ...tables.events import Events
from ..codecs.number_fitting import fit_numbers
from ..model.tables import draw_in_bins
from ..real import RealRows
from ..rewrites.computed import stand_in
from ..rewrites.spellings import SECONDS


class ThirdParties(NamedTuple):
    """For each column of numbers that describes some, (rows,) whom each value counts for."""

    free: dict[str, Ints]
    in_equations: dict[str, Ints]
    """Such as a payee's balance before and after. They are blurred after the rewrites, which keep the equation."""


def third_parties_of(real: RealRows, events: Events, invariants: Sequence[Invariant]) -> ThirdParties:
    """The columns of numbers or times that describe someone else than the row's person, such as a payee's income.

    `real` is in plain columns: what was spelt as text is a number already.
    """
    equations = [each for each in invariants if isinstance(each.fact, facts.Sum | facts.Product | facts.Equal)]
    in_equations = {name for equation in equations for name in equation.columns}
    found = ThirdParties({}, {})
    for own_name, described in schema_of(events).plain_columns.items():
        name = own_name if own_name in real.columns else stand_in(own_name, SECONDS)  # A time that was spelt out.
        if not described.about or real.kinds.get(name) not in ("number", "time"):
            continue
        # The column that names whom it describes. That may be itself, or one that `real` has left out.
        about = name if described.about == own_name else described.about
        identifier = real.columns[about] if about in real.columns else events.columns[about].take(real.source_row)
        subjects = found.in_equations if name in in_equations else found.free
        subjects[name] = subject_of_rows(name, described.kind, real.columns[name], identifier, real.person)
    return found


def blurred(real: RealRows, subjects: Mapping[str, Ints]) -> RealRows:
    """The rows, where each number of these columns is redrawn within a bin that ten of its subjects reach.

    The codecs count the rows' people, to whom a much-paid person's income would look like a price point.
    """
    names = [name for name in subjects if name in real.columns]
    redrawn = {
        name: Numbers(_redrawn(real.columns[name].values, subjects[name], real.noise, name, real.kinds[name] == "time"))
        for name in names
    }
    return real.with_columns(redrawn)


def _redrawn(values: Floats, subject: Ints, noise: Noise, name: str, is_time: bool) -> Floats:
    """(rows,): a new value for each real one. One that enough subjects share stays."""
    distinct, level = np.unique(values, return_inverse=True)
    first = np.unique(level * (int(subject.max()) + 1) + subject, return_index=True)[1]
    codec = fit_numbers(values[first], subject[first], noise, f"subjects of {name}", is_time=is_time)
    redrawn = draw_in_bins(codec, codec.encode(distinct), noise.stream("subjects", name))
    is_common = noise.are_enough(holders(level, subject, len(distinct)), "subjects", name)
    return np.asarray(np.where(is_common, distinct, redrawn)[level])
