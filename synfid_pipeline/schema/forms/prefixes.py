"""Finds the prefixes that say something of many values, such as a BIN, a country's code or `cus_`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import bdtrc

from ...compiled import Flags
from ...tables.columns import matches, per_row
from ..personal import are_personal_prefixes
from .blocked import CROWDED
from .holdings import Groups, Holdings
from .shapes import IPV4

SEPARATOR = "\x1f"
"""Between the shape and the prefix in a key."""
_LONGEST = 32
_BY_CHANCE = 0.1
"""The share of values that go on with one given digit, where digits are random."""
_SIGNIFICANCE = 1e-4
"""Small, since thousands of prefixes are tried."""
SHARE_FOR_WORDS = 0.2
"""A word is a prefix only of so large a share of the values. `card_` is, and a first name or a street is not."""
_LONGEST_NETWORK = 2
"""In octets. With three, an address's neighbours would show."""


def keys_of(shapes: pa.Array, prefixes: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(shapes, prefixes, pa.scalar(SEPARATOR, pa.large_string()))


def are_wordy(text: pa.Array) -> Flags:
    """Whether each value is words, as a name or a street's address is, and no code."""
    return matches(text, r"^\D*$|\pL{3} | \pL{3}[^\d]")


def common_prefixes(text: pa.Array, shapes: pa.Array, is_wordy: Flags, holdings: Holdings, sampled: float) -> pa.Array:
    """(values,): each one's longest prefix that enough people and enough values of its shape have, or "".

    Enough values are needed too, since many people hold one merchant's id. A prefix ends where the characters stop
    being predictable, and leaves room for new values. `sampled` is the share of the column's values that `text` has.
    """
    # All arrays are (values,). A value is *open* while its prefixes so far are common.
    longest = no_prefixes = pc.utf8_slice_codeunits(text, 0, 0)
    shorter = holdings.grouped(shapes)  # The groups by the prefix of one character less.
    is_open = np.asarray(pc.not_equal(shapes, IPV4))
    is_address = ~is_open
    for length in range(1, _LONGEST + 1):
        is_open = is_open & (np.asarray(pc.utf8_length(text)) > length)
        if not is_open.any():
            break
        prefixes = pc.utf8_slice_codeunits(text, 0, length)
        groups = holdings.grouped(pc.if_else(is_open, keys_of(shapes, prefixes), None))
        is_open &= _are_common(groups, holdings, length)
        with_prefix = per_row(groups.values, groups.of_value, 0)
        is_predictable = _is_predictable(with_prefix, per_row(shorter.values, shorter.of_value, 0))

        # In a shape, x is a letter or a digit. Real values must not crowd what is left after a prefix of digits.
        free_positions = np.asarray(pc.count_substring(pc.utf8_slice_codeunits(shapes, length), "x"))
        is_roomy = with_prefix / sampled < CROWDED * 10.0 ** np.minimum(free_positions, _LONGEST)
        ends_in_digit = matches(prefixes, r"\d[^\pL\d]*$")
        leaves_room = (free_positions > 0) & (is_roomy | ~ends_in_digit)

        # Three letters in a row could be the start of a name, unless a large share of the values have them.
        is_word = is_wordy | matches(prefixes, r"\pL{3}")
        is_widespread = _share_with(prefixes) >= SHARE_FOR_WORDS
        is_kept = is_open & is_predictable & leaves_room & (~is_word | is_widespread)
        longest, shorter = pc.if_else(is_kept, prefixes, longest), groups
    longest = pc.if_else(are_personal_prefixes(longest), no_prefixes, longest)
    return _with_networks(longest, pc.if_else(is_address, text, None), holdings)


def _with_networks(prefixes: pa.Array, addresses: pa.Array, holdings: Holdings) -> pa.Array:
    """The prefixes, with the common first octets for those values that are IPv4 `addresses`. The others are null."""
    for octets in range(1, _LONGEST_NETWORK + 1):
        networks = pc.replace_substring_regex(addresses, rf"^((?:\d+\.){{{octets}}}).*", r"\1")
        prefixes = pc.if_else(_are_common(holdings.grouped(networks), holdings, IPV4, octets), networks, prefixes)
    return prefixes


def _are_common(groups: Groups, holdings: Holdings, *purpose: object) -> Flags:
    """(values,): whether its group has enough people and enough values."""
    are_enough = holdings.are_enough(np.minimum(groups.people, groups.values), "prefix", *purpose)
    return np.asarray(per_row(are_enough, groups.of_value, False))


def _is_predictable(values: np.ndarray, of_shorter_prefix: np.ndarray) -> Flags:
    """Whether far more of the values with the shorter prefix go on in this way than random digits would."""
    p_value = bdtrc(np.maximum(values - 1, 0), np.maximum(of_shorter_prefix, 1), _BY_CHANCE)
    return np.asarray((values >= 2 * _BY_CHANCE * of_shorter_prefix) & (p_value < _SIGNIFICANCE))


def _share_with(prefixes: pa.Array) -> np.ndarray:
    """(values,): the share of all values, of any shape, that have its prefix."""
    codes = np.asarray(prefixes.dictionary_encode().indices)
    return np.asarray(np.bincount(codes)[codes] / len(codes))
