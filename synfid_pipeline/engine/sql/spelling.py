"""Text, and numbers as text, exactly as the engine has them. The databases' own functions each differ a little.

`sql(template, x=...)` fills a template in the dialect, and `steps.named` gives an expression a column of its own in the
query, so that it is written once.
"""

import sys
from dataclasses import dataclass
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from ...tables.columns import PLAIN_NUMBER
from .dialects import Dialect, Sql
from .numbers import LARGEST, SMALLEST
from .steps import Steps

_WHITE_SPACE = (
    (0x09, 0x0D), (0x1C, 0x20), (0x85, 0x85), (0xA0, 0xA0), (0x1680, 0x1680), (0x2000, 0x200A), (0x2028, 0x2029),
    (0x202F, 0x202F), (0x205F, 0x205F), (0x3000, 0x3000),
)  # fmt: skip
"""The ranges of code points that the engine trims. SQL's TRIM takes only the space."""
_LAST_CASED = 0x1FFFF
"""No later code point has a lower case."""
_SURROGATES = range(0xD800, 0xE000)


@dataclass
class Spelling:
    sql: Dialect
    steps: Steps

    def trimmed(self, text: Sql) -> Sql:
        """The text without the white space around it, such as tabs and no-break spaces."""
        escaped = self.sql.code_point.format
        ranges = (escaped(low) if low == high else f"{escaped(low)}-{escaped(high)}" for low, high in _WHITE_SPACE)
        spaces = f"[{''.join(ranges)}]+"
        return self._replaced(text, f"^{spaces}|{spaces}$", self.sql.text(""))

    def lower(self, text: Sql) -> Sql:
        """The text with each letter in lower case, whatever its neighbours, the locale and the collation."""
        capitals, small = map(self.sql.text, _cased_letters())
        return self.sql(self.sql.lower, x=self.steps.named(text, "text"), capitals=capitals, small=small)

    def as_number(self, text: Sql) -> Sql:
        """The double that a text spells, or null if it is a word. An id such as 3e912345 is infinite."""
        pattern = self.sql.text(PLAIN_NUMBER.replace(r"\d", "[0-9]").replace(r"\.", "[.]"))
        text = self.steps.named(text, "text")
        is_number = self.sql(self.sql.matches, x=text, pattern=pattern)
        if not self.sql.aborts_out_of_range:
            return self.sql("CASE WHEN is_number THEN CAST(x AS DOUBLE) END", is_number=is_number, x=text)
        # A decimal of any length shows the size before the cast. Its exponent has a limit too, so a long one is cut.
        shortened = self._replaced(text, "(?<=[eE][+-]?)0*[1-9][0-9]{3,}$", self.sql.text("999"))
        decimal = self.sql("CASE WHEN is_number THEN CAST(x AS NUMERIC) END", is_number=is_number, x=shortened)
        return self.sql(
            "CASE WHEN ABS(x) > most THEN SIGN(x) * CAST('Infinity' AS DOUBLE) "
            "WHEN ABS(x) > largest THEN SIGN(x) * largest WHEN ABS(x) < smallest THEN 0 ELSE CAST(x AS DOUBLE) END",
            x=self.steps.named(decimal, "decimal"),
            most=sys.float_info.max,
            largest=LARGEST,
            smallest=SMALLEST,
        )

    def of_number(self, number: Sql) -> Sql:
        """A double as text, as Python spells it: 7, 0.0001, 12345678.5 and 1e-05."""
        number = self.steps.named(number, "number")
        shortest = self.sql("CAST(x AS TEXT)", x=number)  # The digits are right, but not always the notation.
        fraction = self.sql("CAST(CAST(x AS DECIMAL(38, 21)) AS TEXT)", x=shortest)
        exponent = self.sql("CASE WHEN ABS(x) < 1e-9 THEN 'e-' ELSE 'e-0' END", x=number)  # It has two digits or more.
        return self.sql(
            "CASE WHEN ABS(x) >= 1e38 THEN shortest "
            "WHEN ABS(x) >= 9e18 THEN CAST(CAST(shortest AS DECIMAL(38, 0)) AS TEXT) "
            "WHEN x = FLOOR(x) THEN CAST(CAST(x AS BIGINT) AS TEXT) WHEN ABS(x) >= 1e-4 THEN plain ELSE tiny END",
            x=number,
            shortest=shortest,
            plain=self._replaced(fraction, "0+$", self.sql.text("")),
            tiny=self._replaced(shortest, "([.]0)?[eE]-0*", exponent),
        )

    def _replaced(self, text: Sql, pattern: str, new: Sql) -> Sql:
        """The text with `new` in place of every match of the regular expression."""
        return self.sql(self.sql.replaced, x=text, pattern=self.sql.text(pattern), replacement=new)


@cache
def _cased_letters() -> tuple[str, str]:
    """All the letters that the engine's `lower` changes, and what each becomes."""
    characters = [chr(code) for code in range(_LAST_CASED + 1) if code not in _SURROGATES]
    lowered = pc.utf8_lower(pa.array(characters)).to_pylist()
    pairs = [(capital, small) for capital, small in zip(characters, lowered, strict=True) if capital != small]
    return "".join(capital for capital, _ in pairs), "".join(small for _, small in pairs)
