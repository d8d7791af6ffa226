"""The pass over the real histories, which records what each donor knew and what it did.

A *donor* is a real row that a drawn one may follow, and a *part* a column that the model draws. `Memory` holds the
features of the entity in hand, and `HistoryRows` the real rows, entity by entity.
"""

import math

from ...compiled import Ints, helper, kernel
from ...tables.units import SECOND
from . import remembering
from .budgets import set_budget
from .features import Memory
from .records import EARLIER, NONE, SAME, Budgets, HistoryRows, Matrix, Model

_PACE_OF_A_PAUSE = 0.25
"""A short gap is a pause only if it is short for the entity too. For a very busy one, every gap is short."""


@kernel
def observe(
    model: Model, memory: Memory, rows: HistoryRows, budgets: Budgets, donor_of_row: Ints, features: Matrix
) -> None:
    """Fill `model.time_donors`, `model.donors` and `features`, which is (features, donors).

    `budgets` are by entity, and `donor_of_row` is each row's number among the donors, or NONE.
    """
    for entity in range(len(rows.starts) - 1):
        first_row, end_row = rows.starts[entity], rows.starts[entity + 1]
        remembering.begin_entity(memory, first_row, end_row - first_row)
        for part in range(budgets.shape[1]):
            set_budget(memory, part, budgets[entity, part, 0], budgets[entity, part, 1])
        for row in range(first_row, end_row):
            donor = donor_of_row[row]
            remembering.begin_row(model, memory, rows, row)
            remembering.note_day(memory, rows, row)
            remembering.note_time(model, memory, rows, row)
            for part in range(len(model.parts)):
                remembering.begin_part(model, memory, rows, row, part)
                remembering.note_value(model, memory, rows, row, part)
                if donor != NONE:
                    _record_value(model, memory, rows, row, part, donor)
            if donor != NONE:
                _record_time(model, memory, rows, row, donor)
                for feature in range(len(memory.vector)):
                    features[feature, donor] = memory.vector[feature]
            remembering.end_row(model, memory, rows, row)
        remembering.end_entity(model, memory, rows)


@helper
def _record_time(model: Model, memory: Memory, rows: HistoryRows, row: int, donor: int) -> None:
    """Write what the row did in time into its record among `model.time_donors`."""
    record = model.time_donors[donor]
    record.pace = max(remembering.pace_of(model, memory, rows, row), 0)
    record.within_day = remembering.within_day(model, rows.time[row])
    if row > memory.progress[0].first_row:
        record.gap = rows.time[row] - rows.time[row - 1]
        record.in_seconds = record.gap < remembering.LONGEST_PAUSE and record.pace < _PACE_OF_A_PAUSE


@helper
def _record_value(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int, donor: int) -> None:
    """Write the row's level and move, and what a repeated value was to its entity, into `model.donors`."""
    record, features = model.donors[part, donor], memory.parts[part]
    record.level, record.move = rows.level[row, part], int(features.move)
    if record.move != SAME and record.move != EARLIER:
        return
    if not model.parts[part].is_category:
        record.lag = remembering.repeated_after(model, memory, rows, row, part)
        return
    last_used = remembering.use_of(model, memory, rows, part, row).latest_row
    record.lag = row - last_used
    record.share = math.log(features.share)
    record.age = math.log1p((rows.time[row] - rows.time[last_used]) / SECOND)
    record.lift = remembering.lift_of(model, memory, rows, part, row)
    record.same_class = remembering.is_rare_class(model, rows, last_used) == memory.progress[0].rare_class
