"""Makes new identifiers and texts by their declared forms.

They cannot avoid the real ones, as the holes would show those. So a form should have ample room.
"""

import string
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...schema.forms.blocked import Blocked
from ...schema.forms.identifiers import IdentifierForm, Style
from ...schema.forms.templates import DIGITS, NONZERO, Template, pronounceable
from ...schema.forms.text import TextForm
from ..codecs.values import Form
from .declared import Declared

ALPHABETS = {
    "#": DIGITS,
    "%": NONZERO,
    "?": string.ascii_uppercase,
    "_": string.ascii_lowercase,
    "*": "0123456789abcdef",
}
"""What each sign of a pattern stands for."""
_IDENTIFIER, _RARE_VALUE, _RARE_NUMBER = "%###########", r"other\_????", "9999####"
_WORDS, _WORD_LENGTH, _WORDS_PER_TEXT = 1000, 6, 3


def form_of(name: str, declared: Declared) -> Form:
    """The form of the values that are made up for this column."""
    given, kind, salt = declared.form(name), declared.kinds.get(name), zlib.crc32(name.encode())
    if kind == "text" and not given.pattern:
        words = Template(alphabets=tuple(pronounceable(_WORD_LENGTH))).draw(_WORDS, np.random.default_rng(salt))
        return TextForm(word_counts=(_WORDS_PER_TEXT,), words=tuple(pc.unique(words).to_pylist()))
    usual = _IDENTIFIER if kind != "category" else _RARE_NUMBER if given.type == "integer" else _RARE_VALUE
    alphabets = () if given.check == "ipv4" else _alphabets(given.pattern or usual)
    style = Style(templates=(Template(alphabets=alphabets, standard=given.check or "plain"),), weights=(1,), people=1)
    nothing = Blocked.of(pa.array([], pa.large_string()), salt)
    return IdentifierForm(by_style=(style,), blocked=nothing, fragments={}, rises=False)


def _alphabets(pattern: str) -> tuple[str, ...]:
    characters = iter(pattern)
    return tuple(next(characters, each) if each == "\\" else ALPHABETS.get(each, each) for each in characters)
