"""The shape of an identifier, and the template that examples of one shape have in common."""

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from statistics import median_low

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from stdnum import iban, luhn

from ...tables.columns import matches
from ..personal import are_personal_prefixes
from .strings import bytes_of, from_bytes
from .templates import DIGITS, NONZERO, Template, pronounceable

IPV4 = "ipv4"
"""The one shape of all such addresses. No other shape has these letters."""
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IBAN = r"^([A-Z]{2})\d\d((?: ?[A-Z0-9]){11,30})$"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_UUID_VERSION, _UUID_VARIANT = 14, 19
"""Their positions."""
_TOKEN = re.compile(r"([^\W_]+)")
_WORD = re.compile(r"[^\W\d_]{3,}")
_NEARLY_ALL = 0.9
_FEWEST_EXAMPLES = 3
"""A trait of fewer examples could be one person's, and is not copied."""
_RARE = 0.04
"""Nor is a kind of character that a smaller share has at its position. Of random digits, a tenth are zeros."""
_SHORTEST_CHECKED = 8
"""Fewer digits are not taken to have a check digit."""
_SHORTEST_WORD = 4

_AS_X = np.arange(256, dtype=np.uint8)
_AS_X[list((string.ascii_letters + DIGITS).encode())] = ord("x")


def shapes_of(text: pa.Array) -> pa.Array:
    """Each value with an x for every letter and digit: `AB-123` has the shape `xx-xxx`."""
    if len(text) == 0:
        return text
    is_ascii = pc.all(pc.string_is_ascii(text)).as_py()
    content, starts = bytes_of(text if is_ascii else pc.replace_substring_regex(text, r"[\pL\pN]", "x"))
    is_address = matches(text, rf"^({_OCTET}\.){{3}}{_OCTET}$")
    return pc.if_else(is_address, IPV4, from_bytes(_AS_X[content], starts))


def outlines_of(shapes: pa.Array) -> pa.Array:
    """The shapes without their lengths: `xx-xxx` has the outline `x-x`."""
    return pc.replace_substring_regex(shapes, "x+", "x")


def are_ibans(examples: Sequence[str]) -> bool:
    """Whether several examples look like IBANs, and nearly all of those have the right check digits."""
    candidates = [value for value in examples if re.match(_IBAN, value)]
    return _nearly_all(candidates, lambda value: iban.is_valid(value, check_country=False))


def without_iban_checks(text: pa.Array) -> pa.Array:
    """The texts with 00 for an IBAN's check digits, so that a prefix can reach the bank's code behind them."""
    return pc.if_else(matches(text, _IBAN), pc.utf8_replace_slice(text, 2, 4, "00"), text)


def in_typical_shape(examples: Sequence[str]) -> list[str]:
    """Values of one outline, with each run of letters and digits cut or filled up to its median length."""
    # A value's pieces are its runs and the separators between them, such as `ab`, `-` and `123`.
    split = [_TOKEN.split(value) for value in examples]
    split = [pieces for pieces in split if len(pieces) == len(split[0])]
    lengths = [median_low(len(piece) for piece in same_place) for same_place in zip(*split, strict=True)]

    def resized(piece: str, length: int) -> str:
        filler = piece[-1:] or " "
        return piece.ljust(length, filler)[:length]

    return ["".join(map(resized, pieces, lengths)) for pieces in split]


def template_of(examples: Sequence[str], prefix: str, *, has_ibans: bool, may_keep: Callable[[str], bool]) -> Template:
    """The template of values that have one shape, and start with `prefix`. `may_keep` is asked of each common word."""
    alphabets = [_alphabet(characters) for characters in zip(*examples, strict=False)]

    # The characters that all examples share are kept, unless they could spell a name.
    fixed = "".join(alphabet if len(alphabet) == 1 else "#" for alphabet in alphabets)
    words = [] if has_ibans else _WORD.findall(fixed)
    if are_personal_prefixes(pa.array([fixed]))[0] or not all(map(may_keep, words)):
        alphabets = [_any_like(alphabet) if len(alphabet) == 1 else alphabet for alphabet in alphabets]

    # Standards that new values must meet too: a UUID's version, and an IBAN's or a card number's check digits.
    if _nearly_all(examples, _UUID.fullmatch):
        _keep_uuid_version(examples, alphabets)
    elif has_ibans and len(prefix) >= 2 and _nearly_all(examples, re.compile(_IBAN).match):
        return Template(prefix=prefix, alphabets=tuple(alphabets[len(prefix) :]), standard="iban")
    is_checked = _nearly_all(examples, _has_luhn_digit) and set("".join(alphabets)) <= set(DIGITS + " -")
    free = _with_made_up_words(alphabets[len(prefix) :])
    return Template(prefix=prefix, alphabets=tuple(free), standard="luhn" if is_checked else "plain")


def _alphabet(characters: Sequence[str]) -> str:
    """What a position may hold, given each example's character there."""
    counts = Counter(characters)
    commonest, count = counts.most_common(1)[0]
    if not commonest.isalnum():
        return commonest
    if commonest.isalpha() and count >= max(_FEWEST_EXAMPLES, _NEARLY_ALL * len(characters)):
        return commonest

    # Otherwise it is all of each class, such as the capitals, that is not rare here. The commonest always counts.
    count_by_class: Counter[str] = Counter()
    for character, count in counts.items():
        count_by_class[_class_of(character)] += count
    least = min(max(_FEWEST_EXAMPLES, _RARE * len(characters)), max(count_by_class.values()))
    common_classes = [members for members, count in count_by_class.items() if count >= least]
    return "".join(sorted(set("".join(common_classes))))


def _any_like(character: str) -> str:
    """Any letter of the same case. Another character stays."""
    if not character.isalpha():
        return character
    return string.ascii_uppercase if character.isupper() else string.ascii_lowercase


def _class_of(character: str) -> str:
    """The narrowest usual alphabet that has the character. Letters of other scripts become Latin ones."""
    if character.isdigit():
        return DIGITS if character == "0" else NONZERO
    letters = string.ascii_uppercase if character.isupper() else string.ascii_lowercase
    hexadecimal = letters[:6]
    return hexadecimal if character in hexadecimal else letters


def _with_made_up_words(alphabets: list[str]) -> list[str]:
    """The positions' alphabets, with a long run of letters made to be read aloud, as a name can be."""
    result: list[str] = []
    for is_letters, group in groupby(alphabets, lambda alphabet: len(alphabet) > 1 and alphabet.isalpha()):
        run = list(group)
        has_all_letters = any(len(alphabet) >= len(string.ascii_lowercase) for alphabet in run)  # Not just a to f.
        if is_letters and len(run) >= _SHORTEST_WORD and has_all_letters:
            sounds = pronounceable(len(run))
            run = [sound.upper() if real.isupper() else sound for real, sound in zip(run, sounds, strict=True)]
        result += run
    return result


def _keep_uuid_version(examples: Sequence[str], alphabets: list[str]) -> None:
    """Fix the version and the variant among `alphabets`, in place, if nearly all of these UUIDs have one version."""
    [(version, _)] = Counter(value[_UUID_VERSION] for value in examples).most_common(1)
    if _nearly_all(examples, lambda value: value[_UUID_VERSION] == version):
        alphabets[_UUID_VERSION] = version
        alphabets[_UUID_VARIANT] = "89AB" if "".join(alphabets).isupper() else "89ab"


def _has_luhn_digit(value: str) -> bool:
    digits = re.sub("[ -]", "", value)
    return len(digits) >= _SHORTEST_CHECKED and luhn.is_valid(digits)


def _nearly_all(examples: Sequence[str], holds: Callable[[str], object]) -> bool:
    """Whether a test holds for nearly all examples, and for enough that it is no one person's trait."""
    return sum(bool(holds(value)) for value in examples) >= max(_FEWEST_EXAMPLES, _NEARLY_ALL * len(examples))
