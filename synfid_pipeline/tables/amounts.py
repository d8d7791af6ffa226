"""What stands around the digits of an amount: its currency, and the marks of debits and credits."""

import re
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags
from .columns import matches

_SIGN = r"(?:[A-Z]{1,3})?\p{Sc}(?:[A-Z]{2})?"
"""Such as €, R$ and $US."""
_WORDS = (
    "kr", "Kr", "zł", "Kč", "Ft", "lei", "TL", "Fr", "SFr", "Rs", "Rp", "RM", "RMB", "R", "N", "Ksh", "KSh", "S/", "Dh",
    "лв", "руб", "грн", "円", "元", "원", "đ",  # noqa: RUF001 - Cyrillic is meant.
)  # fmt: skip
"""Currencies' signs that are letters. Unicode classes the others as such."""
_DEBIT, _CREDIT = "(?i:debit|DR|DB|D)", "(?i:credit|CR|C)"
_NO_LETTER = r"[\d\s\x{a0}\x{202f}.,'\x{2019}()+\-\x{2212}]+"
_SPACE = r"[\s\x{a0}\x{202f}]*"
_MOST_MARKS = 400
"""More different words than there are currencies."""


@cache
def _codes() -> frozenset[str]:
    """The currency codes of ISO 4217, past and present."""
    from babel.core import get_global

    return frozenset(get_global("all_currencies"))


def _words_in(text: pa.Array) -> set[str]:
    """The letters and signs that stand around the digits of these amounts, as words."""
    distinct = pc.unique(pc.replace_substring_regex(text, _NO_LETTER, " ")).drop_null()[:_MOST_MARKS]
    return {word for words in distinct.to_pylist() for word in words.split()}


def currencies_in(text: pa.Array) -> set[str]:
    """The codes and signs of currencies among these amounts, as they are written."""
    words = sorted(_words_in(text))
    is_sign = matches(pa.array(words, pa.string()), f"^{_SIGN}$")
    return {
        word
        for word, sign in zip(words, is_sign, strict=True)
        if sign or word in _WORDS or (len(word) == 3 and word.upper() in _codes())
    }


def _marked(mark: str) -> str:
    """The pattern of an amount with a debit's or credit's `mark` before or after it. Group 1 or 2 is the amount."""
    return rf"^{mark}\.?{_SPACE}([^A-Za-z].*|[A-Z]{{3}}\b.*)$|^(.*[^A-Za-z]|.*\b[A-Z]{{3}} ){mark}\.?$"


def bare(text: pa.Array) -> pa.Array:
    """Amounts as text without currencies and grouping spaces, and with a minus for a debit or accountants' brackets."""
    needs_cleaning = matches(text, r"[^\d.,+\-]|-$")  # Anything but digits, marks and signs, or a minus at the end.
    if not needs_cleaning.any():
        return text
    for mark, sign in ((_DEBIT, "-"), (_CREDIT, "")):
        text = pc.replace_substring_regex(text, _marked(mark), rf"{sign}\1\2")
    text = _without_currencies(pc.utf8_trim_whitespace(text))
    # `--5`, from a debit that had a minus as well, and `- 5` both become `-5`.
    text = pc.replace_substring_regex(text, r"^(?:-(-)|([-+]) +)", r"\1\2")
    # `1 000` and `1'000` become `1000`.
    text = pc.replace_substring_regex(text, r"[ '\x{2019}\x{a0}\x{202f}](\d{3})", r"\1")
    # `(5)`, a 5 after Unicode's minus sign, and `5-` become `-5`.
    return pc.replace_substring_regex(text, r"^\((.+)\)$|^\x{2212}(.+)$|^(\d.*)-$", r"-\1\2\3")


def _without_currencies(text: pa.Array) -> pa.Array:
    """Amounts without a currency before or after their digits. Signs and brackets stay: `-€5` becomes `-5`."""
    currencies = currencies_in(text)
    if not currencies:
        return text
    # After letters a point ends an abbreviation, as in Rs.500. After a sign it is a decimal mark, as in $.50.
    spellings = [re.escape(mark) + (r"\.?" if mark in _WORDS else "") for mark in currencies]
    currency = "|".join(sorted(spellings, key=len, reverse=True))
    before_digits = rf"^([-+(\x{{2212}}]*){_SPACE}(?:{currency}){_SPACE}"
    after_digits = rf"([\d).\-]){_SPACE}(?:{currency})([-)]?)$"
    text = pc.replace_substring_regex(text, before_digits, r"\1")
    return pc.replace_substring_regex(text, after_digits, r"\1\2")


def may_be_codes(text: pa.Array) -> bool:
    """Whether letters beside whole numbers may make them names, as R12 and TOP10 are, rather than amounts."""
    has_letters = matches(text, r"^[A-Za-z]+[ .\-]?\d+$|^\d+ ?[A-Za-z]+$")
    is_money = matches(text, r"\d[.,]\d|^[A-Z]{3} \d|\d ([A-Z]{3}|DR|CR)$")
    return bool(has_letters.any() and not is_money.any())


def lone_credits(text: pa.Array) -> Flags | None:
    """Which amounts are marked CR, where debits have no mark or sign, as on a card's statement; else None."""
    is_credit = matches(text, _marked(_CREDIT))
    if not is_credit.any() or matches(text, _marked(_DEBIT)).any():
        return None
    others = bare(text.filter(~is_credit))
    return is_credit if matches(others, "[1-9]").any() and not matches(others, r"^-.").any() else None


def count_currencies(text: pa.Array) -> int:
    """How many currencies these amounts name. A sign and the code that it may stand for, as € and EUR, are one."""
    marks = currencies_in(text)
    if len(marks) < 2:
        return len(marks)
    from babel.numbers import get_currency_symbol

    codes = {mark.upper() for mark in marks} & _codes()
    signs = {get_currency_symbol(code, "en") for code in codes}
    others = {mark for mark in marks if mark.upper() not in codes and not any(sign.endswith(mark) for sign in signs)}
    return len(codes) + len(others)
