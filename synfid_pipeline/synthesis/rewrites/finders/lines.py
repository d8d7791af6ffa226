"""Fits a line or a curve to a number that is a function of another."""

from typing import get_args

import numpy as np

from ....compiled import Floats
from ..computed import OWN, positions_among
from ..functions import Curve, Line, Lines, Scale, on_scale
from ..readings import Reading
from ..rounding import Direction, Rounding
from .cases import NEARLY_ALL, Cases, cases_beside
from .plan import Plan, Proposal
from .values import GLANCE, grids_of, roundest, special_rows

_FEWEST_HEIGHTS = 20
"""Fewer distinct values than this may rise with another number by chance, and are better kept as steps."""
_MOST_KNOTS = 120
_MOST_LINES = 50


def line(plan: Plan, name: str, reading: Reading, readings: Floats) -> Proposal | None:
    """`readings` is (rows,), here and below."""
    values = plan.real.columns[name].values
    rows = np.flatnonzero(np.isfinite(values) & np.isfinite(readings))
    fitted = _fit(plan, name, readings, rows[~special_rows(plan, name)[rows]], rows)
    if fitted is None or fitted.slope == 0:
        return None
    is_unread = np.isnan(readings)
    at_null = np.unique(values[is_unread])
    is_one_value = len(at_null) == 1 and np.isfinite(at_null[0]) and plan.has_enough_people(is_unread, name)
    rewrite = Lines(column=name, reading=reading, lines=(fitted,), at_null=at_null[0] if is_one_value else None)
    computed = rewrite.compute(plan.real, np.random.default_rng(0)).values

    # A history's first row may look back to one that the table does not have.
    excused = is_unread & reading.spans_rows & (not is_one_value)
    cases = cases_beside(plan, name, computed, _tolerance(fitted.rounding, values), excused)
    return cases.proposal(rewrite, reading.columns) if cases else None


def line_per_value(plan: Plan, name: str, reading: Reading, readings: Floats, by: str) -> Proposal | None:
    """A line for each value of a category that may be written."""
    values, public = plan.real.columns[name].values, plan.real.public[by]
    if not 1 < len(public) <= _MOST_LINES:
        return None
    position = np.where(np.isfinite(values + readings), positions_among(plan.real.columns[by], public), -1)
    lines = {}
    for number, value in enumerate(public):
        rows = np.flatnonzero(position == number)
        if not plan.has_enough_people(rows, name, by, value):
            continue
        if (fitted := _fit(plan, name, readings, rows, rows)) is None:
            return None
        # One busy person's rows could make a line by themselves, and it would be their own rate.
        is_on_it = np.abs(fitted.at(readings[rows]) - values[rows]) <= _tolerance(fitted.rounding, values[rows])
        if plan.has_enough_people(rows[is_on_it], name, by, value):
            lines[value] = fitted
    if not any(fitted.slope for fitted in lines.values()):
        return None
    rewrite = Lines(column=name, reading=reading, lines=tuple(lines.values()), by=by, values=tuple(lines))
    computed = rewrite.compute(plan.real, np.random.default_rng(0))
    agrees = np.abs(values - computed.values) <= _tolerance(Rounding.of(values), values)
    if agrees[position >= 0].mean() < NEARLY_ALL - 0.04:  # The rest may be of values with too few people for a line.
        return None
    return Cases.beside(plan, name, computed, agrees).proposal(rewrite, [reading.column, by])


def _tolerance(rounding: Rounding, values: Floats) -> float:
    """One step of the grid, since the real column may be rounded twice. Whole numbers with few values get none."""
    size = float(np.nanmedian(np.abs(values)))
    is_coarse = len(np.unique(values[:: 1 + len(values) // GLANCE])) < 10 * _FEWEST_HEIGHTS and rounding.spacing >= 1
    return (0.5 if is_coarse else 1.01) * rounding.spacing or 1e-6 * size


def _fit(plan: Plan, name: str, readings: Floats, usual: np.ndarray, rows: np.ndarray) -> Line | None:
    """The line through the `usual` rows, with a floor and a cap if enough people among `rows` are at one."""
    values = plan.real.columns[name].values
    if len(rows) == 0:
        return None
    rounding = Rounding.of(values[rows])
    least, most = float(values[rows].min()), float(values[rows].max())
    if least == most:
        return Line(0, least, Rounding(0, 0))
    inner = usual[(values[usual] > least) & (values[usual] < most)]
    inner = inner[:: 1 + len(inner) // (20 * GLANCE)]
    if not plan.has_enough_people(inner, name, "line"):
        return None

    tolerance = _tolerance(rounding, values[rows])
    for scale in get_args(Scale):
        fitted = _through(readings[inner], values[inner], rounding, scale, tolerance)
        if fitted is None:
            continue
        # A floor shows in rows that the line would put below it.
        computed = fitted.at(readings[rows])
        at_floor, at_cap = (values[rows] == least) & (computed < least), (values[rows] == most) & (computed > most)
        is_marker = computed[values[rows] == least].max() > least + tolerance
        has_floor = not is_marker and plan.has_enough_people(rows[at_floor], name, "floor")
        is_marker = computed[values[rows] == most].min() < most - tolerance
        has_cap = not is_marker and plan.has_enough_people(rows[at_cap], name, "cap")
        return fitted._replace(least=least if has_floor else None, most=most if has_cap else None)
    return None


def _through(readings: Floats, values: Floats, rounding: Rounding, scale: Scale, tolerance: float) -> Line | None:
    """The line with the roundest coefficients that gives nearly all of these values, or None if no line does."""
    x = on_scale(readings, scale)
    if not np.isfinite(x).all() or np.ptp(x) == 0:
        return None
    # A first line through medians finds the rows in error, which would bend one by least squares.
    order = np.argsort(x, kind="stable")
    lower, upper = order[: len(x) // 2], order[-(len(x) // 2) :]
    apart = x[upper] > x[lower]
    if not apart.any():
        return None
    slope = np.median((values[upper] - values[lower])[apart] / (x[upper] - x[lower])[apart])
    residual = np.abs(values - slope * x - np.median(values - slope * x))
    is_sound = residual <= np.quantile(residual, NEARLY_ALL - 0.01)
    if np.ptp(x[is_sound]) == 0:
        return None
    slope = np.polyfit(x[is_sound] - x.mean(), values[is_sound], 1)[0]

    def hits(line: Line, within: float) -> float:
        return float(np.mean(np.abs(line.at(readings) - values) <= within))

    fitted = Line(float(slope), float(np.mean((values - slope * x)[is_sound])), rounding, scale=scale)
    if hits(fitted, max(tolerance, 1.01 * rounding.spacing)) < NEARLY_ALL:
        return None
    candidates = [*_round_lines(fitted, x[is_sound], values[is_sound]), fitted]
    best = max(candidates, key=lambda line: hits(line, rounding.spacing / 2 or tolerance))
    return best if hits(best, tolerance) >= NEARLY_ALL else None


def _round_lines(fitted: Line, x: Floats, values: Floats) -> list[Line]:
    """Lines with short coefficients that stay within the rounding of every value, such as a tariff would state."""
    step, lines = fitted.rounding.spacing, []
    slopes = []
    for digits in range(1, 10) if fitted.slope else ():  # A rate such as 0.029, or a divisor such as 3,600.
        slopes += [float(f"{fitted.slope:.{digits}g}"), 1 / float(f"{1 / fitted.slope:.{digits}g}")]
    shifts: dict[Direction, float] = {"nearest": -step / 2, "down": 0, "up": -step}
    for slope in slopes:
        residual = values - slope * x
        slack = 1e-6 * step + 1e-14 * np.abs(values).max()
        low, high = residual.max() - slack, residual.min() + step + slack
        if low > high:
            continue
        intercepts = {direction: roundest(low + shift, high + shift) for direction, shift in shifts.items()}
        for direction in sorted(intercepts, key=lambda direction: len(repr(intercepts[direction]))):
            lines.append(fitted._replace(slope=slope, intercept=intercepts[direction], direction=direction))
        break
    return lines


def curve(plan: Plan, name: str, reading: Reading, readings: Floats) -> Proposal | None:
    """For a number that only rises or only falls with the readings."""
    values, is_special = plan.real.columns[name].values, special_rows(plan, name)
    is_known = np.isfinite(values + readings)
    for is_marker in (np.zeros(len(values), bool), is_special):  # A floor is special too, but lies on the curve.
        rows = np.flatnonzero(is_known & ~is_marker)
        rows = rows[np.argsort(readings[rows], kind="stable")]
        rises, moves = np.diff(values[rows]), np.diff(readings[rows]) > 0
        is_monotone = not rises[~moves].any() and ((rises >= 0).all() or (rises <= 0).all())
        if is_monotone and np.count_nonzero(rises) >= _FEWEST_HEIGHTS:
            break
    else:
        return None

    knots = _knots(plan, name, readings, rows)
    if len(knots) < 2:
        return None
    grids = grids_of(plan, name)
    heights = np.interp(knots, readings[rows], values[rows])
    rewrite = Curve(
        column=name,
        reading=reading,
        knots=tuple(knots),
        heights=tuple(heights.tolist()),
        is_positive=not plan.has_enough_people(rows[values[rows] < 0], name, "negative"),
        grids=grids,
    )
    if knots[0] > 0 and heights.min() > 0 and readings[rows[0]] >= 0:
        both = rewrite, rewrite.model_copy(update={"in_logs": True})
        errors = [np.abs(one.compute(plan.real, np.random.default_rng(0)).values - values)[rows].mean() for one in both]
        rewrite = both[int(np.argmin(errors))]
    null, own = np.isnan(values) & np.isfinite(readings), np.isfinite(values) & np.isnan(readings) & ~is_marker
    if np.count_nonzero(own) > (1 - NEARLY_ALL) * len(rows):
        return None
    cases = Cases.of(plan, name, special=is_marker, null=null, others={OWN: own})
    return cases.proposal(rewrite, [*reading.columns, *grids.columns])


def _knots(plan: Plan, name: str, readings: Floats, rows: np.ndarray) -> list[float]:
    """Round numbers between the readings of `rows`, which ascend, with enough people between each and the next."""
    # They are denser towards both ends, where few rows cover a wide range.
    from_an_end = np.geomspace(1, len(rows) / 2, _MOST_KNOTS // 4)
    ranks = np.concatenate([from_an_end, np.linspace(0, len(rows), _MOST_KNOTS // 2), len(rows) - from_an_end])
    pools: list[tuple[float, float]] = []
    first = 0
    for end in np.unique(ranks.astype(int)).tolist():
        if plan.has_enough_people(rows[first:end], name, "pool", len(pools)):
            pools.append((readings[rows[first]], readings[rows[end - 1]]))
            first = end
    # A knot lies anywhere in a pool, so that no one reading decides it. The outer pools have the extremes, and none.
    return sorted({roundest(low, high) for low, high in pools[1:-1]})
