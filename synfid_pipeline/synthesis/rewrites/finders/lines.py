"""Fits a line or a curve to a number that is a function of another.

Throughout, `name` is the column to explain, `reading` says what it may be a function of, and `readings`, (rows,), are
that argument's values. Each fit returns None if the column is no such function.
"""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from ....compiled import Flags, Floats
from ..computed import OWN, positions_among
from ..functions import Curve, Line, Lines, Scale, on_scale
from ..readings import Reading
from ..rounding import Direction, Rounding
from .cases import NEARLY_ALL, Cases, cases_beside
from .plan import NO_RANDOMNESS, Plan, Proposal
from .values import SAMPLE_ROWS, grids_of, roundest, special_rows

_FEWEST_VALUES = 20
"""Fewer distinct values than this may rise with another number by chance, and are better kept as steps."""
_MOST_KNOTS = 120
_MOST_LINES = 50
_ON_SOME_LINE = NEARLY_ALL - 0.04
"""With a line per category, this share of rows must be on theirs. The rest may have too few people for a line."""
_MOST_ROWS_TO_FIT = 20 * SAMPLE_ROWS
_INLIERS = NEARLY_ALL - 0.01
"""Least squares sees this share of the rows, which leaves out all those that may be in error."""


def line(plan: Plan, name: str, reading: Reading, readings: Floats) -> Proposal | None:
    """Propose the column as a rounded line of the readings, as a fee is 30 cents plus 2.9% of the amount."""
    values = plan.real.columns[name].values
    rows = np.flatnonzero(np.isfinite(values) & np.isfinite(readings))
    usual_rows = rows[~special_rows(plan, name)[rows]]
    fitted = _fit(plan, name, readings, usual_rows, rows)
    if fitted is None or fitted.slope == 0:
        return None

    # Where the reading is null the column may have one fixed value, such as 0 for the time since no earlier row.
    has_no_reading = np.isnan(readings)
    at_null = np.unique(values[has_no_reading])
    is_fixed = len(at_null) == 1 and np.isfinite(at_null[0]) and plan.has_enough_people(has_no_reading, name)
    rewrite = Lines(column=name, reading=reading, lines=(fitted,), at_null=at_null[0] if is_fixed else None)

    computed = rewrite.compute(plan.real, NO_RANDOMNESS).values
    # A history's first row may look back to one that the table does not have.
    excused = has_no_reading if reading.spans_rows and not is_fixed else None
    cases = cases_beside(plan, name, computed, _tolerance(fitted.rounding, values), excused)
    return cases.proposal(rewrite, reading.columns) if cases else None


def line_per_value(plan: Plan, name: str, reading: Reading, readings: Floats, by: str) -> Proposal | None:
    """Propose one line for each public value of the category `by`, as each currency has its exchange rate."""
    values, public = plan.real.columns[name].values, plan.real.public[by]
    if not 1 < len(public) <= _MOST_LINES:
        return None
    # (rows,): the position of each row's category in `public`, or -1 if the row is of no use.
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
    computed = rewrite.compute(plan.real, NO_RANDOMNESS)
    agrees = np.abs(values - computed.values) <= _tolerance(Rounding.of(values), values)
    if agrees[position >= 0].mean() < _ON_SOME_LINE:
        return None
    return Cases.beside(plan, name, computed, agrees).proposal(rewrite, [reading.column, by])


def _tolerance(rounding: Rounding, values: Floats) -> float:
    """How far a value may lie from its line: one step of its rounding, since the real column may be rounded twice."""
    if not rounding.spacing:
        return 1e-6 * float(np.nanmedian(np.abs(values)))  # Unrounded numbers have only floating point's error.
    sample = values[:: 1 + len(values) // SAMPLE_ROWS]
    if rounding.spacing >= 1 and len(np.unique(sample)) < 10 * _FEWEST_VALUES:
        return 0.5 * rounding.spacing  # A few whole numbers would be within a step of almost any line.
    return 1.01 * rounding.spacing


def _fit(plan: Plan, name: str, readings: Floats, usual: np.ndarray, rows: np.ndarray) -> Line | None:
    """The column as a line of the readings or of their logarithm, with any floor and cap.

    Args:
        usual: The positions of the rows that the line goes through.
        rows: Those and the rows with special values, among which a floor or a cap would be.
    """
    values = plan.real.columns[name].values
    if len(rows) == 0:
        return None
    rounding = Rounding.of(values[rows])
    least, most = float(values[rows].min()), float(values[rows].max())
    if least == most:
        return Line(slope=0, intercept=least, rounding=Rounding(0, 0))

    # The extremes may be a floor and a cap, which would bend the line.
    inner = usual[(values[usual] > least) & (values[usual] < most)]
    inner = inner[:: 1 + len(inner) // _MOST_ROWS_TO_FIT]
    if not plan.has_enough_people(inner, name, "line"):
        return None
    tolerance = _tolerance(rounding, values[rows])
    for scale in get_args(Scale):
        if fitted := _through(readings[inner], values[inner], rounding, scale, tolerance):
            return _with_floor_and_cap(plan, name, fitted, readings, rows, tolerance)
    return None


def _with_floor_and_cap(
    plan: Plan, name: str, fitted: Line, readings: Floats, rows: np.ndarray, tolerance: float
) -> Line:
    """The line with the least value on these rows as its floor and the greatest as its cap, where they act as such.

    A floor shows in enough people's rows that the line would put below it. If the line would put any of its rows well
    above it, the value is a marker such as -1 instead. Likewise for a cap.
    """
    values, computed = plan.real.columns[name].values[rows], fitted.at(readings[rows])
    least, most = float(values.min()), float(values.max())
    is_least, is_most = values == least, values == most

    least_is_marker = computed[is_least].max() > least + tolerance
    if not least_is_marker and plan.has_enough_people(rows[is_least & (computed < least)], name, "floor"):
        fitted = fitted._replace(least=least)
    most_is_marker = computed[is_most].min() < most - tolerance
    if not most_is_marker and plan.has_enough_people(rows[is_most & (computed > most)], name, "cap"):
        fitted = fitted._replace(most=most)
    return fitted


def _through(readings: Floats, values: Floats, rounding: Rounding, scale: Scale, tolerance: float) -> Line | None:
    """The line with the roundest coefficients that gives nearly all of these values, or None if no line does."""
    x = on_scale(readings, scale)
    if not np.isfinite(x).all() or np.ptp(x) == 0:
        return None
    is_inlier = _inliers(x, values)
    if is_inlier is None or np.ptp(x[is_inlier]) == 0:
        return None
    slope, _ = np.polyfit(x[is_inlier] - x.mean(), values[is_inlier], deg=1)
    intercept = np.mean((values - slope * x)[is_inlier])
    fitted = Line(float(slope), float(intercept), rounding, scale=scale)

    def hit_rate(line: Line, within: float) -> float:
        return float(np.mean(np.abs(line.at(readings) - values) <= within))

    # Least squares may be a step of the rounding off. A line with the true, round coefficients hits exactly.
    if hit_rate(fitted, max(tolerance, 1.01 * rounding.spacing)) < NEARLY_ALL:
        return None
    candidates = [*_round_lines(fitted, x[is_inlier], values[is_inlier]), fitted]
    exactly = rounding.spacing / 2 or tolerance
    best = max(candidates, key=lambda line: hit_rate(line, exactly))
    return best if hit_rate(best, tolerance) >= NEARLY_ALL else None


def _inliers(x: Floats, y: Floats) -> Flags | None:
    """Which points lie nearest to a line through medians, which outliers cannot bend. None if it has no slope."""
    # Each point in the lower half of x is paired with the one of the same rank in the upper half.
    order = np.argsort(x, kind="stable")
    half = len(x) // 2
    lower, upper = order[:half], order[-half:]
    run, rise = x[upper] - x[lower], y[upper] - y[lower]
    if not np.any(run > 0):
        return None
    slope = np.median(rise[run > 0] / run[run > 0])
    intercepts = y - slope * x
    residuals = np.abs(intercepts - np.median(intercepts))
    return residuals <= np.quantile(residuals, _INLIERS)


def _round_lines(fitted: Line, x: Floats, values: Floats) -> list[Line]:
    """Lines near `fitted` with short coefficients, such as a tariff would state, that give every value once rounded.

    They have the shortest slope that can, and there is one for each direction of rounding.
    """
    step = fitted.rounding.spacing
    slack = 1e-6 * step + 1e-14 * np.abs(values).max()  # For floating point's error.
    for slope in _short_slopes(fitted.slope):
        # Rounding down gives every value if the intercept is from `low` to `high`. Other directions shift that range.
        residuals = values - slope * x
        low, high = residuals.max() - slack, residuals.min() + step + slack
        if low > high:
            continue
        shifts: dict[Direction, float] = {"nearest": -step / 2, "down": 0, "up": -step}
        lines = [
            fitted._replace(slope=slope, intercept=roundest(low + shift, high + shift), direction=direction)
            for direction, shift in shifts.items()
        ]
        return sorted(lines, key=lambda line: len(repr(line.intercept)))
    return []


def _short_slopes(slope: float) -> Iterator[float]:
    """The slope to ever more digits, both as a rate such as 0.029 and as one over a divisor such as 3,600."""
    if slope:
        for digits in range(1, 10):
            yield float(f"{slope:.{digits}g}")
            yield 1 / float(f"{1 / slope:.{digits}g}")


def curve(plan: Plan, name: str, reading: Reading, readings: Floats) -> Proposal | None:
    """Propose the column as a piecewise linear function of the readings, if it only rises or only falls with them."""
    values = plan.real.columns[name].values
    is_known = np.isfinite(values + readings)
    # A floor counts as a special value but lies on the curve, so special values are left out only if they must be.
    is_marker = np.zeros(len(values), bool)
    rows = _monotone_rows(values, readings, is_known)
    if rows is None:
        is_marker = special_rows(plan, name)
        rows = _monotone_rows(values, readings, is_known & ~is_marker)
    if rows is None:
        return None
    rewrite = _fit_curve(plan, name, reading, readings, rows)
    if rewrite is None:
        return None

    null = np.isnan(values) & np.isfinite(readings)
    own = np.isfinite(values) & np.isnan(readings) & ~is_marker
    if np.count_nonzero(own) > (1 - NEARLY_ALL) * len(rows):
        return None
    cases = Cases.of(plan, name, special=is_marker, null=null, others={OWN: own})
    return cases.proposal(rewrite, [*reading.columns, *rewrite.grids.columns])


def _monotone_rows(values: Floats, readings: Floats, is_used: Flags) -> np.ndarray | None:
    """The positions of the used rows by ascending reading, if along them many values only rise or only fall."""
    rows = np.flatnonzero(is_used)
    rows = rows[np.argsort(readings[rows], kind="stable")]
    rises = np.diff(values[rows])
    is_function = not rises[np.diff(readings[rows]) == 0].any()
    is_monotone = (rises >= 0).all() or (rises <= 0).all()
    return rows if is_function and is_monotone and np.count_nonzero(rises) >= _FEWEST_VALUES else None


def _fit_curve(plan: Plan, name: str, reading: Reading, readings: Floats, rows: np.ndarray) -> Curve | None:
    """The curve through `rows`, whose readings ascend, or None if their people suffice for fewer than two knots."""
    values = plan.real.columns[name].values
    knots = _knots(plan, name, readings, rows)
    if len(knots) < 2:
        return None
    heights = np.interp(knots, readings[rows], values[rows])
    linear = Curve(
        column=name,
        reading=reading,
        knots=tuple(knots),
        heights=tuple(heights.tolist()),
        is_positive=not plan.has_enough_people(rows[values[rows] < 0], name, "negative"),
        grids=grids_of(plan, name),
    )

    def mean_error(candidate: Curve) -> float:
        return float(np.abs(candidate.compute(plan.real, NO_RANDOMNESS).values - values)[rows].mean())

    has_logarithms = knots[0] > 0 and heights.min() > 0 and readings[rows[0]] >= 0
    if not has_logarithms:
        return linear
    both = linear, linear.model_copy(update={"in_logs": True})
    return both[int(np.argmin([mean_error(candidate) for candidate in both]))]


def _knots(plan: Plan, name: str, readings: Floats, rows: np.ndarray) -> list[float]:
    """Round numbers between the readings of `rows`, which ascend, with enough people between each and the next."""
    # They are denser towards both ends, where few rows cover a wide range.
    from_an_end = np.geomspace(1, len(rows) / 2, _MOST_KNOTS // 4)
    ranks = np.concatenate([from_an_end, np.linspace(0, len(rows), _MOST_KNOTS // 2), len(rows) - from_an_end])
    # A pool is a run of rows that enough people have, given by its first and its last reading.
    pools: list[tuple[float, float]] = []
    first = 0
    for end in np.unique(ranks.astype(int)).tolist():
        if plan.has_enough_people(rows[first:end], name, "pool", len(pools)):
            pools.append((readings[rows[first]], readings[rows[end - 1]]))
            first = end
    # A knot lies anywhere in a pool, so that no one reading decides it. The outer pools have the extremes, and none.
    return sorted({roundest(low, high) for low, high in pools[1:-1]})
