"""Fits steps to a column with few values that is a function of a number, and finds the spelling of a date."""

from typing import NamedTuple

import numpy as np

from ....compiled import Flags, Floats
from ....schema.holders import FEWEST_PEOPLE, holders
from ....tables.columns import Categories
from ...rows import value_changes
from ..calendars import DAY_SECONDS
from ..computed import numbers_of
from ..functions import Spelling, Steps, WithinBand, spelled
from ..readings import Reading
from ..rounding import Rounding
from .cases import Cases
from .plan import NO_RANDOMNESS, Plan, Proposal, StandIn
from .values import chance_of_change, roundest, sample_rows

_PLAINLY_FEWER = 4
"""A step function changes this many times less often along its number than it would by chance."""
_COVERED, _COVERED_OF_A_TIME = 0.95, 0.5
"""The share of the rows that must be on steps with enough people. The others get a neighbouring step's value. That is
right for a quiet day's exchange rate, and wrong for a rare price's product."""
_FORMATS = (
    *("%A", "%a", "%B", "%b", "%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%y", "%G-W%V"),
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"),
)


def spelling(plan: Plan, name: str, source: str | None) -> Proposal | None:
    """Propose a category as a part of a date in text, such as `Monday`. That holds on dates that no real row has, too.

    Args:
        source: The column of times that has the date, or None for the row's own time.
    """
    column, days = plan.real.columns[name], numbers_of(plan.real, source) // DAY_SECONDS
    if not isinstance(column, Categories):
        return None
    is_filled = ~column.nulls()
    few_rows = sample_rows(is_filled & np.isfinite(days))[::50]
    if len(few_rows) == 0:
        return None
    texts = column.text.take(column.codes[few_rows]).to_pylist()
    for format in _FORMATS:
        # Spelling dates is slow, so a format is tried on one row, then on a few, and only then on all.
        if spelled(days[few_rows[:1]], format) == texts[:1] and spelled(days[few_rows], format) == texts:
            rewrite = Spelling(column=name, source=source, format=format)
            computed = rewrite.compute(plan.real, NO_RANDOMNESS)
            agrees = computed.hashes() == column.hashes()
            if agrees[is_filled].all() and plan.has_enough_people(is_filled, name):
                return Cases.beside(plan, name, computed, agrees).proposal(rewrite, [source])
    return None


class _Staircase(NamedTuple):
    """A step function. A step is a run of ascending readings on which the column has one value."""

    codes: list[int]
    """The column's code on each step, or -1 for a null."""
    thresholds: tuple[float, ...]
    """The first reading of each step but the first."""


def steps(plan: Plan, name: str, reading: Reading, readings: Floats) -> Proposal | None:
    """Propose the column as a step function of the `readings`, (rows,), as a band is of the amount.

    A null counts as a value of the column.
    """
    real, column = plan.real, plan.real.columns[name].categories
    has_no_reading = np.isnan(readings)
    codes_at_null = np.unique(column.codes[has_no_reading])
    if len(codes_at_null) > 1:
        return None
    staircase = _staircase(plan, name, reading, readings)
    if staircase is None:
        return None

    # A column that others depend on must stay with the model. Its number then yields to it, if it can.
    is_tied = name == real.roles.get("label") or _is_tied(plan, name, reading)
    if is_tied and (within_band := _within_band(plan, name, reading, readings, staircase)):
        return within_band

    # Rows with no reading keep their value if it is safe to write, and else take the first step's.
    code_at_null = staircase.codes[0]
    if _may_be_written(plan, name, codes_at_null).any() and plan.has_enough_people(has_no_reading, name):
        code_at_null = codes_at_null[0]
    levels = (column.text if isinstance(real.columns[name], Categories) else column.levels).to_pylist()
    values = tuple(None if code < 0 else levels[code] for code in [*staircase.codes, code_at_null])
    rewrite = Steps(column=name, reading=reading, thresholds=staircase.thresholds, values=values)
    return Proposal(rewrite, [name], reading.columns, {name: StandIn.like(real, name)} if is_tied else {})


def _staircase(plan: Plan, name: str, reading: Reading, readings: Floats) -> _Staircase | None:
    """The column's steps that enough people are on, or None if it is no step function of the `readings`, (rows,)."""
    # One entry for each row with a reading, by ascending reading.
    rows = np.flatnonzero(np.isfinite(readings))
    rows = rows[np.argsort(readings[rows], kind="stable")]
    ascending, person = readings[rows], plan.real.person[rows]
    codes = plan.real.columns[name].categories.codes[rows]
    begins_step, repeats_reading = value_changes(codes), ~value_changes(ascending)
    if np.any(begins_step & repeats_reading) or not _is_no_accident(person, codes):
        return None
    step_of_row = np.cumsum(begins_step) - 1

    # One entry for each step.
    firsts = np.flatnonzero(begins_step)
    lasts = np.append(firsts[1:], len(rows)) - 1
    step_codes = codes[firsts]
    is_kept = plan.real.noise.are_enough(holders(step_of_row, person, len(firsts)), "rewrites", name, reading)
    is_kept &= _may_be_written(plan, name, step_codes)
    is_row_kept = is_kept[step_of_row]
    if len(set(step_codes[is_kept])) < 2 or is_row_kept.mean() < (_COVERED_OF_A_TIME if reading.part else _COVERED):
        return None

    # Where readings hardly repeat, two values that merely overlap look like many short steps. So if dropped steps have
    # a kept step's value, second people with the same reading must bear about half of them out.
    confirmations = np.count_nonzero(repeats_reading & value_changes(person) & ~is_row_kept)
    if confirmations < np.count_nonzero(~is_kept) / 2 and np.isin(step_codes[~is_kept], step_codes[is_kept]).any():
        return None

    lows, highs = ascending[firsts[is_kept]].tolist(), ascending[lasts[is_kept]].tolist()
    return _Staircase(step_codes[is_kept].tolist(), tuple(map(_threshold, highs[:-1], lows[1:])))


def _may_be_written(plan: Plan, name: str, codes: np.ndarray) -> Flags:
    """For each of these codes of the column, whether it is a null, a number, or a category's public value."""
    if plan.real.kinds[name] != "category":
        return np.ones(len(codes), bool)
    is_public = np.isin(plan.real.columns[name].categories.text.to_pylist(), plan.real.public[name])
    return np.append(is_public, True)[codes]  # A null's code, -1, picks the last.


def _within_band(plan: Plan, band: str, reading: Reading, readings: Floats, staircase: _Staircase) -> Proposal | None:
    """The converse of steps: the model draws the column `band`, and the number that it reads is kept on that step.

    None unless the reading is a plain number that may be moved, and each step has a value of its own.
    """
    number, codes = reading.column, staircase.codes
    if reading.part is not None or not number or not plan.can_make(number, [band]):
        return None
    if len(set(codes)) < len(codes) or min(codes) < 0:
        return None
    values = tuple(plan.real.columns[band].categories.text.take(codes).to_pylist())
    rewrite = WithinBand(
        column=number, band=band, values=values, thresholds=staircase.thresholds, rounding=Rounding.of(readings)
    )
    return Proposal(rewrite, [number], [band], {number: StandIn.like(plan.real, number)})


def _is_no_accident(person: np.ndarray, codes: np.ndarray) -> bool:
    """Whether neighbouring rows share a code far more often than chance explains. One person's are no evidence."""
    pairs_of_two_people = np.count_nonzero(np.diff(person))
    expected_changes = pairs_of_two_people * chance_of_change(codes)
    changes = int(np.count_nonzero(np.diff(codes)))
    return bool(expected_changes >= max(2 * FEWEST_PEOPLE, _PLAINLY_FEWER * changes))


def _threshold(last: float, following: float) -> float:
    """The first reading of a step, from the readings on both sides: the roundest number, as a tariff would have."""
    threshold = roundest(last, following)
    return float(np.nextafter(threshold, np.inf)) if threshold == last else threshold


def _is_tied(plan: Plan, name: str, reading: Reading) -> bool:
    """Whether an invariant ties the column to a third one. The model must then see it, to keep that."""
    own = {name, reading.column or plan.real.roles["time"]}
    return any(name in invariant.columns and not own.issuperset(invariant.columns) for invariant in plan.invariants)
