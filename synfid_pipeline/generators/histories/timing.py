"""Draws a row's time from a donor: a real row with a like history.

*Traffic* is time, counted as the share of all real rows that have passed. `Memory` holds the features of the entity in
hand, and `HistoryRows` the rows that are being filled.
"""

import math

from ...compiled import helper
from ...tables.units import DAY
from . import remembering
from .clock import time_at, traffic_before
from .donors import draw_donor, uniform
from .features import Memory
from .records import GAP, HOUR, START, HistoryRows, Model

_GAP_BLUR = 0.1
"""A donor's gap is stretched or shrunk by up to this share."""
_HOUR_BLUR = 0.03
"""Its place in the day moves by up to this share of the day's traffic."""
DAYS_FOR_A_NEW_HOUR = 2
"""After a gap of this many calendar days, the hour depends on the entity's habits and no longer on the gap."""


@helper
def draw_time(model: Model, memory: Memory, rows: HistoryRows, row: int) -> bool:
    """Set the row's time. Returns whether it still lies within the real table's span."""
    settings, is_first = model.settings[0], row == memory.progress[0].first_row
    donor = model.time_donors[draw_donor(model, memory, START if is_first else GAP)]
    stretch = 1 + _GAP_BLUR * (2 * uniform(memory) - 1)

    if donor.in_seconds and not is_first:
        ticks = donor.gap / settings.tick * (1 if donor.public else stretch)
        rows.time[row] = rows.time[row - 1] + int(ticks + uniform(memory)) * settings.tick
    else:
        left = remembering.traffic_left(model, memory, rows, row)
        traffic = 1 - left * math.exp(-donor.pace * stretch / memory.time[0].rows_left)
        if not is_first:  # The donor had no tie, so neither has this row.
            traffic = max(traffic, traffic_before(model, rows.time[row - 1] + settings.tick) + 1e-12)
        if traffic > 1:
            return False
        rows.time[row] = time_at(model, traffic)

    remembering.note_day(memory, rows, row)
    if settings.tick < DAY and (is_first or memory.time[0].days_skipped >= DAYS_FOR_A_NEW_HOUR):
        _draw_hour(model, memory, rows, row)
    return rows.time[row] < settings.start + settings.cell * len(model.period)


@helper
def _draw_hour(model: Model, memory: Memory, rows: HistoryRows, row: int) -> None:
    """Keep the row's date, and move it to a donor's place within the day's traffic."""
    within = model.time_donors[draw_donor(model, memory, HOUR)].within_day + _HOUR_BLUR * (2 * uniform(memory) - 1)
    within = 1 - abs(1 - abs(within))  # Mirrored at both ends of the day.
    midnight = rows.time[row] - rows.time[row] % DAY
    opening, closing = traffic_before(model, midnight), traffic_before(model, midnight + DAY)
    time = time_at(model, opening + within * (closing - opening))
    if midnight <= time < midnight + DAY:
        rows.time[row] = time
