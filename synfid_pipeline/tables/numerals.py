"""How text spells numbers, such as `1.234,50 €`, and other numbers in the same way."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
import pyarrow as pa

from .columns import Numbers

_PARTS = re.compile(r"(\D*)(\d(?:[\d.,'\u2019\s]*\d)?)(\D*)")
_NEARLY_ALL = 0.9


class NumberSpelling(TypedDict):
    decimal: str
    group: str
    """What stands between thousands, if anything."""
    places: int
    """The fewest digits after the decimal mark."""
    positive: list[str]
    negative: list[str]
    """What stands before the digits and after them, such as a currency and a minus."""


class _Cell(NamedTuple):
    """How one number is spelt."""

    around: tuple[str, str]
    """The text before and after its digits, such as a sign or a currency."""
    decimal: str
    """Empty if it has no fraction."""
    group: str
    places: int
    is_negative: bool


def spelling_of_numbers(cells: Sequence[str], values: Sequence[float]) -> NumberSpelling:
    """The commonest spelling among these cells, which were read as these values."""
    parsed = [cell for text, value in zip(cells, values, strict=True) if (cell := _parsed(text, value))]
    # What stands before and after the digits. Where no number is negative, one would get a minus in front.
    positive = before, after = _usual([cell.around for cell in parsed if not cell.is_negative]) or ("", "")
    negative = _usual([cell.around for cell in parsed if cell.is_negative]) or (f"-{before}", after)
    group = next((cell.group for cell in parsed if cell.group), "")
    decimal = next((cell.decimal for cell in parsed if cell.decimal), "," if group == "." else ".")
    places = min((cell.places for cell in parsed), default=0)
    return NumberSpelling(decimal=decimal, group=group, places=places, positive=[*positive], negative=[*negative])


def _parsed(text: str, value: float) -> _Cell | None:
    """How the text spells the value, or None unless it is the value's digits, with something around them or not."""
    parts = _PARTS.fullmatch(text)
    if not parts:
        return None
    before, digits, after = parts.groups()
    for decimal in ".,":  # The decimal mark is the one by which the digits give the value.
        whole, mark, fraction = digits.partition(decimal)
        if mark and not fraction.isdigit():
            continue
        ungrouped = re.sub(r"\D", "", whole)
        if float(f"{ungrouped}.{fraction}0") == abs(value):
            group_mark = re.sub(r"\d", "", whole)[:1]
            return _Cell((before, after), mark, group_mark, places=len(fraction), is_negative=value < 0)
    return None


def _usual(arounds: list[tuple[str, str]]) -> tuple[str, str] | None:
    """What nearly all have around them. Amounts in several currencies get none, as any would be wrong."""
    for around, count in Counter(arounds).most_common(1):
        if count >= _NEARLY_ALL * len(arounds):
            return around
    return None


def spelt(column: Numbers, spelling: NumberSpelling) -> pa.Array:
    """(rows,): the numbers as text. No digit is lost."""

    def text(value: float) -> str:
        whole, _, fraction = np.format_float_positional(abs(value)).partition(".")
        fraction = fraction.ljust(spelling["places"], "0")
        if spelling["group"]:
            whole = f"{int(whole):,}".replace(",", spelling["group"])
        before, after = spelling["negative"] if value < 0 else spelling["positive"]
        return f"{before}{whole}{spelling['decimal'] if fraction else ''}{fraction}{after}"

    distinct = column.categories
    return pa.array(map(text, distinct.levels.to_pylist()), pa.string()).take(distinct.to_arrow().indices)
