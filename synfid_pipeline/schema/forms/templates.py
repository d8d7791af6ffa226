"""A template says which characters each position of an identifier may hold, and draws such values."""

import math
import re
import string
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict
from stdnum import iban, luhn

from .strings import from_matrix

DIGITS = string.digits
NONZERO = DIGITS[1:]
CONSONANTS, VOWELS = "bdfghklmnprstvz", "aeiou"
Standard = Literal["plain", "luhn", "iban", "ipv4"]
_FIRST_OCTETS = np.setdiff1d(np.arange(1, 224), [127])
"""Of the addresses that a customer's device can have: neither the loopback's nor multicast."""
_STANDARDS = {"plain": "", "luhn": " with a Luhn check digit", "iban": " with an IBAN's check digits"}


class Template(BaseModel):
    model_config = ConfigDict(frozen=True)

    prefix: str = ""
    """Real text that many people's values start with."""
    alphabets: tuple[str, ...] = ()
    """For each position after the prefix, the characters that it may hold. Those with a choice are ASCII."""
    suffix: str = ""
    """A mail domain, with its @."""
    standard: Standard = "plain"
    """The values of `ipv4` have no alphabets: octets follow the prefix."""
    largest: str = ""
    """The limit of a type of whole numbers, where it has as many digits as these values."""

    @property
    def capacity(self) -> int:
        """About how many values it has."""
        if self.standard == "ipv4":
            return int(256 ** (4 - self.prefix.count(".")))
        return math.prod(len(alphabet) for alphabet in self.alphabets)

    def draw(self, count: int, random: np.random.Generator) -> pa.Array:
        """At most `count` values, which may repeat."""
        if self.standard == "ipv4":
            return self._addresses(count, random)
        characters = self._characters(count, random)
        if self.standard == "luhn":
            _set_luhn_digit(characters)
        text = from_matrix(characters)
        if self.standard == "iban":  # Its third and fourth characters are the check digits.
            checked = [value[:2] + iban.calc_check_digits(value) + value[4:] for value in text.to_pylist()]
            return pa.array(checked, pa.large_string())
        return text.filter(pc.less_equal(text, self.largest)) if self.largest else text

    def roomier(self) -> Self:
        """The nearest template with more values: another range of the same length if there is one, else longer."""
        if self.standard == "ipv4" and self.prefix:
            dot_before_last_octet = self.prefix.rfind(".", 0, -1)
            return self.model_copy(update={"prefix": self.prefix[: dot_before_last_octet + 1]})  # `10.1.` to `10.`
        # A prefix's last digit becomes a free position, and any separators after it fixed ones.
        ending_in_a_digit = re.fullmatch(r"(?s)(.*)([0-9])([\W_]*)", self.prefix)
        if ending_in_a_digit:
            kept, digit, separators = ending_in_a_digit.groups()
            starts_a_number = digit != "0" and not kept[-1:].isdigit()
            opened = NONZERO if starts_a_number else DIGITS
            return self.model_copy(update={"prefix": kept, "alphabets": (opened, *separators, *self.alphabets)})
        if self.largest:
            return self.model_copy(update={"largest": ""})
        return self.model_copy(update={"alphabets": _one_longer(self.alphabets)})

    def describe(self) -> str:
        """The template as a pattern, such as `411111******####`: # is a digit, A and a are letters, and x is either."""
        if self.standard == "ipv4":
            return "an IPv4 address"
        pattern = "".join(_symbol(alphabet) for alphabet in self.alphabets)
        return f"{self.prefix}{pattern}{self.suffix}{_STANDARDS[self.standard]}"

    def _characters(self, count: int, random: np.random.Generator) -> np.ndarray:
        """(count, bytes): the UTF-8 of random values."""
        # For each byte, what it may be. Only ASCII positions have a choice. A fixed character may take several bytes.
        choices: list[bytes] = []
        for alphabet in (*self.prefix, *self.alphabets, *self.suffix):
            encoded = alphabet.encode()
            choices += [encoded] if len(alphabet) > 1 else [bytes([byte]) for byte in encoded]
        # Drawn value by value, so that a larger count starts with the same values.
        uniform = random.integers(0, 2**16, (count, len(choices)), np.uint16)
        characters = np.empty(uniform.shape, np.uint8)
        for position, choice in enumerate(choices):
            characters[:, position] = np.frombuffer(choice, np.uint8)[uniform[:, position] % len(choice)]
        return characters

    def _addresses(self, count: int, random: np.random.Generator) -> pa.Array:
        """At most `count` IPv4 addresses that begin with the prefix, and that a customer's device could have."""
        octets = random.integers(0, 256, (count, 4))
        first, last = octets[:, 0], octets[:, 3]
        octets = octets[np.isin(first, _FIRST_OCTETS) & (last != 0) & (last != 255)]
        given = self.prefix.split(".")[:-1]
        drawn = [pa.array(octet).cast(pa.string()) for octet in octets.T[len(given) :]]
        return pc.binary_join_element_wise(*given, *drawn, ".").cast(pa.large_string())


def pronounceable(length: int) -> list[str]:
    """The alphabets of a made-up word."""
    return [VOWELS if position % 2 else CONSONANTS for position in range(length)]


def _set_luhn_digit(characters: np.ndarray) -> None:
    """Makes the last digit of each of these (values, bytes) its check digit."""
    *positions, last = [i for i, byte in enumerate(characters[0]) if chr(byte) in DIGITS]
    # Each digit adds its own part to the checksum, so the library is asked once for each digit and position.
    checksum = np.zeros(len(characters), np.int64)
    for from_the_end, position in enumerate(reversed(positions), start=1):
        part = np.array([luhn.checksum(digit + "0" * from_the_end) for digit in DIGITS])
        checksum += part[characters[:, position] - ord("0")]
    characters[:, last] = ord("0") + -checksum % 10


def _one_longer(alphabets: tuple[str, ...]) -> tuple[str, ...]:
    """The positions' alphabets, with one more after the last position that has a choice."""
    free = [position for position, alphabet in enumerate(alphabets) if len(alphabet) > 1]
    if not free:
        return (*alphabets, DIGITS)
    last, end = alphabets[free[-1]], free[-1] + 1
    # The new position is like the last, but that a digit may be 0, and that consonants and vowels take turns.
    added = {NONZERO: DIGITS, CONSONANTS: VOWELS, VOWELS: CONSONANTS}.get(last, last)
    return (*alphabets[:end], added, *alphabets[end:])


def _symbol(alphabet: str) -> str:
    """One character for a position: itself if it is fixed, # for digits, A or a for letters, and x for a mixture."""
    if len(alphabet) == 1:
        return alphabet
    if alphabet.isdigit():
        return "#"
    if alphabet.isalpha() and (alphabet.isupper() or alphabet.islower()):
        return "A" if alphabet.isupper() else "a"
    return "x"
