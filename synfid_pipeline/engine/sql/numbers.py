"""Arithmetic and comparisons as in `kernels.arithmetic`, which treats floats as the decimals that they stand for.

Each method takes and returns SQL expressions. `sql(template, x=...)` fills a template in the dialect. Two numbers are
equal if they are within the relative `TOLERANCE`.
"""

import math
from dataclasses import dataclass

from ..kernels.arithmetic import ROUNDING, TOLERANCE
from ..kernels.equality import Members
from .dialects import Dialect, Sql, any_of, number
from .steps import Steps

LARGEST, SMALLEST = 1e302, 1e-300
"""Where a dialect aborts on a number out of range, every size but 0 is held between these two.

That leaves room to sum a million of the largest, and to take the tolerance of the smallest.
"""
_EXACT_BELOW = 1e11
"""Two whole numbers below this never lie within the tolerance of each other."""
_MARGIN = "tolerance * LEAST(ABS(a), ABS(b))"
_COMPARISONS = {
    ">": f"a - b > {_MARGIN}",
    "<": f"b - a > {_MARGIN}",
    ">=": f"b - a <= {_MARGIN}",
    "<=": f"a - b <= {_MARGIN}",
    "==": f"ABS(a - b) <= {_MARGIN}",
}


@dataclass
class Arithmetic:
    """Arguments and results are doubles, or conditions. No expression here can raise an error in the database."""

    sql: Dialect
    steps: Steps

    def compare(self, op: str, left: Sql, right: Sql) -> Sql:
        """The condition `left <op> right` within the tolerance, for < <= > >= and ==."""
        return self.sql(_COMPARISONS[op], a=self._short(left), b=self._short(right), tolerance=TOLERANCE)

    def compare_with(self, op: str, value: Sql, constant: float, *, whole: bool) -> Sql:
        """The condition `value <op> constant`, with the tolerance in the constant. A `whole` value needs none.

        `op` is one of <, <=, > and >=.
        """
        needs_margin = not (whole and constant.is_integer() and abs(constant) < _EXACT_BELOW)
        low, high = _bounds(constant) if needs_margin else (constant, constant)
        return self.sql(f"x {op} bound", x=value, bound=high if op in (">", "<=") else low)

    def is_among(self, value: Sql, members: Members, *, whole: bool = False) -> Sql:
        """The condition that a double equals one of the members. `whole` says that it never has a fraction."""
        constants = [constant for constant in members.numbers.tolist() if math.isfinite(constant)]
        # A named list holds ids, which must be equal to the last digit.
        exact_below = math.inf if members.name else _EXACT_BELOW
        wholes = {constant for constant in constants if constant.is_integer() and abs(constant) < exact_below}

        # Whole members make one IN list. Each other member gets a narrow range, for floating point's error.
        value, conditions = self._short(value), []
        if wholes or not constants:
            snapped = value if whole else self._snapped(value)
            conditions.append(self.sql.is_among(snapped, [number(constant) for constant in sorted(wholes)]))
        for low, high in (_bounds(constant) for constant in constants if constant not in wholes):
            conditions.append(self.sql("x BETWEEN low AND high", x=value, low=low, high=high))
        return any_of(conditions)

    def add(self, op: str, left: Sql, right: Sql) -> Sql:
        """`left + right` or `left - right`, by `op`. What is left of terms that cancel is rounding, and becomes 0."""
        template = f"CASE WHEN ABS(a {op} b) < rounding * ABS(a) THEN 0 ELSE a {op} b END"
        return self.sql(template, a=self._short(left), b=self._short(right), rounding=ROUNDING)

    def finite(self, value: Sql) -> Sql:
        """The value, or null if it is infinite."""
        return self.sql("CASE WHEN ABS(x) < CAST('Infinity' AS DOUBLE) THEN x END", x=self._short(value))

    def in_range(self, value: Sql) -> Sql:
        """A finite value, held between `SMALLEST` and `LARGEST` in a dialect that needs it."""
        if not self.sql.aborts_out_of_range:
            return value
        template = "CASE WHEN ABS(x) > largest THEN SIGN(x) * largest WHEN ABS(x) < smallest THEN 0 ELSE x END"
        return self.sql(template, x=self._short(value), largest=LARGEST, smallest=SMALLEST)

    def multiply(self, left: Sql, right: Sql) -> Sql:
        return self._scaled("*", left, right)

    def divide(self, left: Sql, right: Sql) -> Sql:
        """`left / right`, null where `right` is 0."""
        is_safe = right.is_number and right.to_py() != 0
        return self._scaled("/", left, right if is_safe else self.sql("NULLIF(x, 0)", x=right))

    def _scaled(self, op: str, left: Sql, right: Sql) -> Sql:
        """`left * right` or `left / right`, by `op`. Where it must be held in range, logarithms tell its size first."""
        if not self.sql.aborts_out_of_range:
            return self.sql(f"a {op} b", a=left, b=right)
        log_size = f"LN(ABS(NULLIF(a, 0))) {'+' if op == '*' else '-'} LN(ABS(NULLIF(b, 0)))"
        result = self.sql(
            f"CASE WHEN {log_size} > high THEN SIGN(a) * SIGN(b) * largest WHEN {log_size} < low THEN 0 "
            f"ELSE a {op} b END",
            a=self._short(left),
            b=self._short(right),
            high=round(math.log(LARGEST), 2),
            low=round(math.log(SMALLEST), 2),
            largest=LARGEST,
        )
        return self.steps.named(result, "product" if op == "*" else "quotient")

    def remainder(self, left: Sql, right: Sql) -> Sql:
        """`left % right`, with the divisor's sign, and null where that is 0. 0.3 % 0.1 is 0."""
        left, right = self._short(left), self._short(right)
        times = self._short(self.divide(left, right))
        return self.sql(
            "CASE WHEN ABS(times) < 1e12 AND ABS(times - nearest) <= rounding * ABS(times) THEN 0 "
            "ELSE a - CASE WHEN nearest > times THEN nearest - 1 ELSE nearest END * b END",
            a=left,
            b=right,
            times=times,
            nearest=self._nearest(times),
            rounding=ROUNDING,
        )

    def floor(self, value: Sql) -> Sql:
        """The value rounded down, as on paper: 1.15 * 100 gives 115, though it is a little less in binary."""
        value = self._short(value)
        template = "CASE WHEN nearest - x <= rounding * LEAST(ABS(x), 1e12) THEN nearest ELSE nearest - 1 END"
        return self.sql(template, x=value, nearest=self._nearest(value), rounding=ROUNDING)

    def round(self, value: Sql, digits: int) -> Sql:
        """The value to so many decimals, or to tens for -1. Halves go away from zero."""
        value, scale = self._short(value), 10.0 ** abs(digits)
        there, back = ("*", "/") if digits >= 0 else ("/", "*")
        scaled = self._scaled(there, self.sql("ABS(x)", x=value), number(scale))
        return self.sql(
            f"CASE WHEN scaled < all_whole THEN SIGN(x) * (rounded {back} scale) ELSE x END",
            x=value,
            scaled=scaled,
            all_whole=2**52,
            rounded=self.floor(self.sql("x + 0.5", x=scaled)),
            scale=scale,
        )

    def log(self, value: Sql) -> Sql:
        """The natural logarithm; null for 0 and below."""
        return self.sql("LN(CASE WHEN x > 0 THEN x END)", x=self._short(value))

    def great_circle(self, lat1: Sql, lon1: Sql, lat2: Sql, lon2: Sql) -> Sql:
        """Kilometres between two places that are given in degrees, by the haversine formula."""
        haversine = self.sql(
            "POWER(SIN(RADIANS(lat2 - lat1) / 2), 2) "
            "+ COS(RADIANS(lat1)) * COS(RADIANS(lat2)) * POWER(SIN(RADIANS(lon2 - lon1) / 2), 2)",
            lat1=self._short(lat1),
            lon1=lon1,
            lat2=self._short(lat2),
            lon2=lon2,
        )
        template = "2 * 6371 * ASIN(SQRT(CASE WHEN x > 1 THEN 1 ELSE ABS(x) END))"
        return self.sql(template, x=self.steps.named(haversine, "haversine"))

    def _snapped(self, value: Sql) -> Sql:
        """The nearest whole number, if the value equals it within the tolerance, and else the value itself."""
        nearest = self._nearest(value)
        is_whole = self.sql("ABS(x - nearest) <= tolerance * ABS(x)", x=value, nearest=nearest, tolerance=TOLERANCE)
        return self.sql("CASE WHEN is_whole THEN nearest ELSE x END", is_whole=is_whole, nearest=nearest, x=value)

    def _nearest(self, value: Sql) -> Sql:
        return self.sql(self.sql.nearest_whole, x=value)

    def _short(self, value: Sql) -> Sql:
        """The same value, cheap to repeat: a literal as it is, and anything else as a named column of the query."""
        return value if value.is_number else self.steps.named(value, "number")


def _bounds(constant: float) -> tuple[float, float]:
    """The lowest and the highest number that equal the constant."""
    margin = TOLERANCE * abs(constant)
    return constant - margin, constant + margin
