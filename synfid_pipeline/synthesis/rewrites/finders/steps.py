"""Fits steps to a column with few values that is a function of a number, and finds the spelling of a date."""

import numpy as np

from ....compiled import Floats
from ....schema.holders import FEWEST_PEOPLE, holders
from ....tables.columns import Categories
from ...rows import value_changes
from ..calendars import DAY_SECONDS
from ..computed import numbers_of
from ..functions import Spelling, Steps, WithinBand, spelled
from ..readings import Reading
from ..rounding import Rounding
from .cases import Cases
from .plan import Plan, Proposal, StandIn
from .values import glance_at, roundest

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
    """For a category that spells out part of a date. It holds on dates that no real row has, too."""
    column, days = plan.real.columns[name], numbers_of(plan.real, source) // DAY_SECONDS
    if not isinstance(column, Categories):
        return None
    some = glance_at(~column.nulls() & np.isfinite(days))[::50]
    texts = column.text.take(column.codes[some]).to_pylist()
    for format in _FORMATS if len(some) else ():
        if spelled(days[some[:1]], format) == texts[:1] and spelled(days[some], format) == texts:
            rewrite = Spelling(column=name, source=source, format=format)
            computed = rewrite.compute(plan.real, np.random.default_rng(0))
            agrees = computed.hashes() == column.hashes()
            if agrees[~column.nulls()].all() and plan.has_enough_people(~column.nulls(), name):
                return Cases.beside(plan, name, computed, agrees).proposal(rewrite, [source])
    return None


def steps(plan: Plan, name: str, reading: Reading, readings: Floats) -> Proposal | None:
    """`readings` is (rows,). A null counts as a value of the column."""
    real, column = plan.real, plan.real.columns[name].categories
    rows = np.flatnonzero(np.isfinite(readings))
    rows = rows[np.argsort(readings[rows], kind="stable")]
    codes, begins = column.codes[rows], value_changes(column.codes[rows])
    at_null = np.unique(column.codes[np.isnan(readings)])
    if np.any(begins & ~value_changes(readings[rows])) or len(at_null) > 1 or not _is_no_accident(plan, rows, codes):
        return None

    step, firsts = np.cumsum(begins) - 1, np.flatnonzero(begins)
    is_kept = real.noise.are_enough(holders(step, real.person[rows], len(firsts)), "rewrites", name, reading)
    may_be_written = np.ones(len(column.levels) + 1, bool)
    if real.kinds[name] == "category":
        may_be_written[:-1] = np.isin(column.text.to_pylist(), real.public[name])
    is_kept &= may_be_written[codes[firsts]]
    covered = _COVERED_OF_A_TIME if reading.part else _COVERED
    if len(set(codes[firsts[is_kept]])) < 2 or is_kept[step].mean() < covered:
        return None
    # Where readings hardly repeat, two values that merely overlap look like many short steps.
    is_repeated = ~value_changes(readings[rows]) & value_changes(real.person[rows])
    if (
        is_repeated[~is_kept[step]].sum() < np.count_nonzero(~is_kept) / 2
        and np.isin(codes[firsts[~is_kept]], codes[firsts[is_kept]]).any()
    ):
        return None

    lasts = np.append(firsts[1:], len(rows)) - 1
    lows, highs = readings[rows[firsts[is_kept]]], readings[rows[lasts[is_kept]]]
    kept = codes[firsts[is_kept]].tolist()
    has_own_null = len(at_null) and may_be_written[at_null[0]] and plan.has_enough_people(np.isnan(readings), name)
    of_level = column.text.to_pylist() if isinstance(real.columns[name], Categories) else column.levels.to_pylist()
    thresholds = tuple(map(_threshold, highs[:-1].tolist(), lows[1:].tolist()))

    # A column that others depend on must stay with the model. Its number then yields to it, if it can.
    is_tied = name == real.roles.get("label") or _is_tied(plan, name, reading)
    number = reading.column if reading.part is None else None
    if is_tied and number and plan.can_make(number, [name]) and len(set(kept)) == len(kept) and min(kept) >= 0:
        values = tuple(column.text.take(kept).to_pylist())
        within = WithinBand(
            column=number, band=name, values=values, thresholds=thresholds, rounding=Rounding.of(readings)
        )
        return Proposal(within, [number], [name], {number: StandIn.like(real, number)})
    values = tuple([*of_level, None][code] for code in [*kept, at_null[0] if has_own_null else kept[0]])
    rewrite = Steps(column=name, reading=reading, thresholds=thresholds, values=values)
    return Proposal(rewrite, [name], reading.columns, {name: StandIn.like(real, name)} if is_tied else {})


def _is_no_accident(plan: Plan, rows: np.ndarray, codes: np.ndarray) -> bool:
    """Whether neighbours among these rows agree far more often than chance explains. One person's are no evidence."""
    is_test = value_changes(plan.real.person[rows])[1:]
    chance_of_change = 1 - np.sum((np.bincount(codes + 1) / max(len(codes), 1)) ** 2)
    by_chance = np.count_nonzero(is_test) * chance_of_change
    return bool(by_chance >= max(2 * FEWEST_PEOPLE, _PLAINLY_FEWER * int(np.count_nonzero(np.diff(codes)))))


def _threshold(last: float, following: float) -> float:
    """The first reading of a step, from the readings on both sides: the roundest number, as a tariff would have."""
    threshold = roundest(last, following)
    return float(np.nextafter(threshold, np.inf)) if threshold == last else threshold


def _is_tied(plan: Plan, name: str, reading: Reading) -> bool:
    """Whether an invariant ties the column to a third one. The model must then see it, to keep that."""
    own = {name, reading.column or plan.real.roles["time"]}
    return any(name in invariant.columns and not own.issuperset(invariant.columns) for invariant in plan.invariants)
