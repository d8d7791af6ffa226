"""Fits the model of the recurring series that were found: their kinds, their schedules and their slips."""

import numpy as np

from ...compiled import Ints, Longs
from ...schema.holders import FEWEST_PEOPLE, holders
from ...tables.units import DAY, SECOND
from ..model.arrays import CELL
from ..model.clock import Clock
from ..model.columns import MOST_KINDS, ColumnsModel, Design, Treatment
from ..model.series import Lifetimes, Schedules, SeriesModel, due_frame, schedule_frame
from ..model.trees import NONE
from ..real import RealRows
from ..rows import value_changes
from .columns import Encoded, fit_columns
from .recurring import FoundSeries, sorts_of_row
from .tables import encode_numbers, fit_number_table

_MIXED = MOST_KINDS - 1
_COUNT_NOISE = 2.0
_FEW_STRAYS = 0.1
"""Of the rows in series."""
_SELDOM_TWICE = 0.05
"""An entity gets a kind of series only once if under this share of its real holders have it twice."""


def kinds_of_series(real: RealRows, found: FoundSeries) -> Ints:
    """(rows,): the kind of each one's series, from 1 for the commonest, and 0 outside a series.

    Series are of one kind if they open with the same sort of row. Those that too few people have share the last kind.
    """
    kind, rows = np.zeros(len(real), np.int32), np.flatnonzero(found.series != NONE)
    if len(rows) == 0:
        return kind
    _, first, series = np.unique(found.series[rows], return_index=True, return_inverse=True)
    _, group = np.unique(sorts_of_row(real)[rows[first]], return_inverse=True)
    people = holders(group, real.person[rows[first]], group.max() + 1)
    is_common = real.noise.are_enough(people, "kinds of series")
    noisy_people = people + real.noise.stream("order of kinds").laplace(0, _COUNT_NOISE, len(people))
    rank = np.argsort(np.argsort(np.where(is_common, -noisy_people, np.inf), kind="stable"))
    kind[rows] = np.where(is_common, np.minimum(1 + rank, _MIXED), _MIXED)[group][series]
    return kind


def without_stray_kinds(found: FoundSeries, kind: Ints) -> FoundSeries:
    """The series that new ones are modelled on. A few of the last kind are left out, as their mixture is like none."""
    is_stray = kind == _MIXED
    if is_stray.sum() > _FEW_STRAYS * np.count_nonzero(kind):
        return found
    return found._replace(series=np.where(is_stray, NONE, found.series))


def fit_series(real: RealRows, found: FoundSeries, kind: Ints, lifetimes: Lifetimes, clock: Clock) -> SeriesModel:
    """The model of when series fall due, and of how their rows slip. `kind` is (rows,), from `kinds_of_series`."""
    rows = np.flatnonzero(found.series != NONE)
    # An entity's series are listed by kind and then by start, so that the trees can count those of each kind.
    _, first_of_series, found_series = np.unique(found.series[rows], return_index=True, return_inverse=True)
    rows = rows[np.lexsort((first_of_series[found_series], kind[rows], real.entity[rows]))]
    opens_series = value_changes(found.series[rows])
    series = np.cumsum(opens_series) - 1  # Numbered anew, in that order.

    schedules = _fit_schedules(real, found, kind, rows[opens_series], np.bincount(series), lifetimes, clock)

    of_row = _schedules_of(real, found, rows)
    due_day, time = of_row.due_day(found.turn[rows]), real.time[rows]
    dues = {"slip": (time // DAY - due_day).astype(float), "second": (time - clock.phase) % DAY / SECOND}
    frame = due_frame(of_row, series, kind[rows], due_day)
    return SeriesModel(
        schedules=schedules,
        dues=fit_number_table(dues, frame, real.person[rows], real.noise, "dues"),
        later_kinds=_later_kinds(real, kind),
    )


def _schedules_of(real: RealRows, found: FoundSeries, rows: Longs) -> Schedules:
    """The schedule of the series of each of these rows."""
    return Schedules(real.entity[rows].astype(np.int64), found.period[rows], found.phase[rows])


def _fit_schedules(
    real: RealRows, found: FoundSeries, kind: Ints, first_rows: Longs, turns: Longs, lifetimes: Lifetimes, clock: Clock
) -> ColumnsModel:
    """The model of each series' kind, period, phase, delay and persistence.

    Its delay is the turns that pass in its entity's lifetime before it begins. Its persistence is the share of the
    later ones that it has.

    Args:
        first_rows, turns: (series,), by entity: each one's first row, and its number of rows.
    """
    schedules = _schedules_of(real, found, first_rows)
    first_turn, possible = schedules.possible_turns(lifetimes, clock)
    delay = (found.turn[first_rows] - first_turn).clip(min=0)
    numbers = {
        "period": schedules.period,
        "phase": schedules.phase,
        "delay": delay,
        "persistence": np.minimum(turns / np.maximum(possible - delay, 1), 1),
    }
    frame, _ = schedule_frame(lifetimes)
    person, noise = real.person[first_rows], real.noise
    columns = [_encoded_kinds(kind[first_rows], schedules.entity)] + [
        encode_numbers(name, values.astype(float), frame.starts, person, noise, is_constant=False, of="schedules")
        for name, values in numbers.items()
    ]
    return fit_columns(columns, frame, person, noise, "schedules")


def _later_kinds(real: RealRows, kind: Ints) -> list[int]:
    """The kinds with which too few people's histories begin, and under a tenth of those that have them."""
    kinds = int(kind.max()) + 1
    opening = holders(kind[real.is_first], real.person[real.is_first], kinds)
    is_seldom_first = FEWEST_PEOPLE * opening < holders(kind, real.person, kinds)
    is_later = is_seldom_first & ~real.noise.are_enough(opening, "opening kinds")
    return [int(later) for later in np.flatnonzero(is_later) if later > 0]


def _encoded_kinds(kind: Ints, entity: np.ndarray) -> Encoded:
    """The column of the series' kinds. It notes those that an entity has only once, such as a salary.

    Both arrays are (series,), by entity and then by kind.
    """
    cells = np.zeros(len(kind), CELL)
    cells["code"] = cells["value"] = kind
    codes = int(kind.max()) + 1
    is_again = ~value_changes(kind) & ~value_changes(entity)
    twice = holders(kind[is_again], entity[is_again], codes)
    once = np.flatnonzero(twice < _SELDOM_TWICE * holders(kind, entity, codes))
    return Encoded(Design(name="kind", treatment=Treatment.LEVEL, codes=codes, once=once.tolist()), cells)
