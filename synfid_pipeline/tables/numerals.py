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
    around: tuple[str, str]
    decimal: str
    """Empty if it has no fraction."""
    group: str
    places: int
    is_negative: bool


def spelling_of_numbers(cells: Sequence[str], values: Sequence[float]) -> NumberSpelling:
    """The commonest spelling among these cells, which were read as these values."""
    parsed = [cell for text, value in zip(cells, values, strict=True) if (cell := _parsed(text, value))]
    positive = _usual([cell.around for cell in parsed if not cell.is_negative]) or ("", "")
    negative = _usual([cell.around for cell in parsed if cell.is_negative]) or ("-" + positive[0], positive[1])
    group = next((cell.group for cell in parsed if cell.group), "")
    decimal = next((cell.decimal for cell in parsed if cell.decimal), "," if group == "." else ".")
    places = min((cell.places for cell in parsed), default=0)
    return NumberSpelling(decimal=decimal, group=group, places=places, positive=[*positive], negative=[*negative])


def _parsed(text: str, value: float) -> _Cell | None:
    """None unless the text is digits that spell the value, with something around them or not."""
    parts = _PARTS.fullmatch(text)
    if not parts:
        return None
    for decimal in ".,":
        whole, mark, fraction = parts[2].partition(decimal)
        if (fraction.isdigit() or not mark) and float(re.sub(r"\D", "", whole) + f".{fraction}0") == abs(value):
            return _Cell((parts[1], parts[3]), mark, re.sub(r"\d", "", whole)[:1], len(fraction), value < 0)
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
