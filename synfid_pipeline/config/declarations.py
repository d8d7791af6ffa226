"""What a project declares to be public, so that a generator with `epsilon` need not read it off the real table."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..documents import Model
from .fields import Texts

MOST_VALUES = 200
"""Of one category. Each costs a noisy count."""


def _date_or_number(given: Any) -> Any:
    """Text as a number if it is one. Pydantic would take the number 86400 for a date."""
    if isinstance(given, date):
        return date(given.year, given.month, given.day)
    try:
        return float(given)
    except (TypeError, ValueError):
        pass
    try:
        return date.fromisoformat(given)
    except (TypeError, ValueError):
        raise ValueError(f"{given!r} is neither a date, such as 2024-01-31, nor a number") from None


def _in_order(period: tuple[Any, Any]) -> tuple[Any, Any]:
    first, last = period
    if isinstance(first, date) != isinstance(last, date):
        raise ValueError("give two dates, or two numbers")
    if first > last:
        raise ValueError("it ends before it starts")
    return period


_End = Annotated[float | date, BeforeValidator(_date_or_number)]
Period = Annotated[tuple[_End, _End], AfterValidator(_in_order)]


class ColumnForm(Model):
    """How a generator with `epsilon` writes a column."""

    pattern: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """Of new values: # is a digit, % one from 1 to 9, ? a capital, _ a small letter, and * a hexadecimal digit. Any
    other character, or one after a backslash, stands for itself."""
    check: Literal["luhn", "iban", "ipv4"] | None = None
    """The standard that new values meet. `ipv4` needs no pattern."""
    type: Literal["text", "integer", "boolean"] | None = None
    """Of an identifier or a category. By default it is integer if all written values are whole numbers."""
    values: Annotated[Texts, Field(max_length=MOST_VALUES)] = []
    """A category's values. Without them, those are written that a noisy count finds common."""

    @model_validator(mode="after")
    def _check_suits_pattern(self) -> Self:
        """Refuse a pattern that has no place for the check digits that are asked for."""
        pattern = self.pattern or ""
        if self.check == "luhn":
            is_all_digits = not pattern.strip("0123456789#% -")
            if not (is_all_digits and pattern.endswith("##")):
                raise ValueError("`check: luhn` needs a pattern of digits that ends in ##, such as 4###############")
        if self.check == "iban":
            country, example_of_rest = pattern[:2], pattern[2:].replace("#", "0").replace("?", "A")
            if not (country.isalpha() and example_of_rest.isalnum()):
                raise ValueError(
                    "`check: iban` needs a pattern that starts with a country, such as DE####################"
                )
        return self


class Series(Model):
    """Rows that recur, such as a salary or a standing order."""

    every: Literal["month", "week"]
    same: Annotated[Texts, Field(min_length=1)]
    """The columns or roles in which the rows of one series agree."""
