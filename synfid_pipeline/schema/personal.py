"""Text that names or reaches someone, however many people have it: a landlord's name, a phone number in a memo."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..compiled import Flags
from ..config.fields import Kind
from ..tables.columns import Categories, Column, matches
from .ordinary_words import ORDINARY_WORDS

FULL_NAME = r"\p{Lu}(\p{Ll}+|\.)? \p{Lu}\p{Ll}{2}"
"""Two capitalised words, of which the first may be an initial."""
_NAME_IN_A_PHRASE = (
    r"\p{Lu}(\p{Ll}+|\.)?(,? |/)((van|von|de[lnr]?|d[ai]|l[ae]|al|bin) )*(\p{Lu}'|Ma?c)?\p{Lu}\p{Ll}{2}"
    r"|\p{Lu}{4} \p{Lu}\p{Ll}{2}|\p{Lu}\p{Ll}{2,} \p{Lu}\."
)
"""Two capitalised words in any usual spelling of a name."""
_LEADING_TO_A_NAME = r"(?i)(^|\PL)((to|from|c/o) |(mr|mrs|ms|dr)\.? )\pL"
_CONTACT = r"@\S|://|www\.|\pL\.\pL{2,3}/\S|\d{1,3}(\.\d{1,3}){3}|[1-9]([ ()-]{0,2}\d){8}|\d{3}\.\d{3}\.\d{4}"
"""An email address or a handle, a link, an IP address, or nine digits or more, as in a phone or account number."""
_ORDINARY_WORD = rf"(?i)\b({'|'.join(sorted(ORDINARY_WORDS))})\b"
_NO_WORD_OR_NUMBER = r"^[^\pL\pN]*(\d[^\pL\pN]*){0,4}$"
"""A year has four digits, and a personal number more."""
_SHORTEST_CODE, _SHORTEST_WITH_A_LETTER = 6, 4
"""In characters. A shorter one equals some id by chance."""
_PIECE = re.compile(r"[^\W_]+|.")
"""A run of letters and digits, or any other character. An id in a text is some pieces in a row."""
_MOST_PIECES = 16
"""Of one id. It bounds the cost; an IBAN in groups of four has 15."""
_ROUND = 100
_ACCOUNT_NAME = r"(^|[^/]/)\pL{3,}[._]\pL{3,}[/+]"
"""Such as `/first.last/` in a link."""
_WHOLE_NUMBER = r"[1-9]\d{8,}[^\d]"


def hold_contacts(text: pa.Array) -> Flags:
    return matches(text, _CONTACT)


def may_hold_names(text: pa.Array) -> Flags:
    """It is also true of many places and shops, so it is for text in which a person's name is likely."""
    return matches(text, rf"(^|\PL){FULL_NAME}")


def are_ordinary(text: pa.Array) -> Flags:
    """Whether each has only `ORDINARY_WORDS` and a few digits, and so can name nobody in any language."""
    words = pc.replace_substring(text, "_", " ")
    return matches(pc.replace_substring_regex(words, _ORDINARY_WORD, ""), _NO_WORD_OR_NUMBER)


def seem_to_name(text: pa.Array, *, by_capitals: bool = True) -> Flags:
    """Whether each has an unusual word, and one such as "to" or "Dr". Capitals tell too, but so they do of places."""
    seems = matches(text, _LEADING_TO_A_NAME) | (matches(text, _NAME_IN_A_PHRASE) & by_capitals)
    seems[seems] = ~are_ordinary(text.filter(seems))
    return seems


def are_telling_codes(text: pa.Array) -> Flags:
    """Whether each has a digit, and is so long that no text holds it by chance."""
    shortest = np.where(matches(text, r"\pL"), _SHORTEST_WITH_A_LETTER, _SHORTEST_CODE)
    return np.asarray(matches(text, r"\d") & (np.asarray(pc.utf8_length(text)) >= shortest))


def quoting_ids(values: Sequence[str], identifiers: Iterable[Categories]) -> set[str]:
    """Those of the values that hold a real id, such as "transfer to C100037"."""
    # By value, its stretches that could be an id. Only a value with a digit can hold one.
    codes = {value: _runs_of_pieces(value) for value in values if re.search(r"\d", value)}
    sought = pa.array([code for of_value in codes.values() for code in of_value], pa.large_string())
    sought = sought.filter(are_telling_codes(sought))
    if not len(sought):
        return set()
    real: set[str] = set()
    for column in identifiers:
        real.update(column.text.filter(pc.is_in(column.text, sought)).to_pylist())
    return {value for value, of_value in codes.items() if real.intersection(of_value)}


def _runs_of_pieces(text: str) -> list[str]:
    """Every part of the text that could be an id, whatever separators that has."""
    pieces = _PIECE.findall(text)
    ends = range(len(pieces) + 1)
    return ["".join(pieces[first:end]) for end in ends for first in range(max(end - _MOST_PIECES, 0), end)]


def are_round(column: Column, kind: Kind) -> Flags:
    """(rows,): whether strangers may well share the number or the date: 0, -1, 9999, 50,000, or a year's first day."""
    values = column.values
    if kind == "time":
        days = np.nan_to_num(values).astype(np.int64).astype("datetime64[s]").astype("datetime64[D]")
        starts_a_year = days == days.astype("datetime64[Y]")
        ends_a_year = days + 1 == (days + 1).astype("datetime64[Y]")
        return np.asarray(~np.isnan(values) & (starts_a_year | ends_a_year))
    is_small = np.abs(values) < _ROUND
    ends_in_zeros_or_nines = np.isin(values % _ROUND, (0, _ROUND - 1))
    return np.asarray((values % 1 == 0) & (is_small | ends_in_zeros_or_nines))


def are_personal_prefixes(prefixes: pa.Array) -> Flags:
    """Whether the fixed start of some identifiers names someone, or holds someone's whole number."""
    return may_hold_names(prefixes) | matches(prefixes, f"{_ACCOUNT_NAME}|{_WHOLE_NUMBER}")
