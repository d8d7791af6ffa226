"""Text that names or reaches someone, however many people have it: a landlord's name, a phone number in a memo."""

import pyarrow as pa

from ..compiled import Flags
from ..tables.columns import matches

FULL_NAME = r"\p{Lu}(\p{Ll}+|\.)? \p{Lu}\p{Ll}{2}"
"""Two capitalised words, of which the first may be an initial."""
_CONTACT = r"\S@\S+\.\pL|://|[1-9]([ -]?\d){8}"
"""An email address, a link, or nine digits or more, as in a phone, card or account number."""
_ACCOUNT_NAME = r"(^|[^/]/)\pL{3,}[._]\pL{3,}[/+]"
"""Such as `/first.last/` in a link."""
_WHOLE_NUMBER = r"[1-9]\d{8,}[^\d]"


def hold_contacts(text: pa.Array) -> Flags:
    return matches(text, _CONTACT)


def may_hold_names(text: pa.Array) -> Flags:
    """It is also true of many places and shops, so it is for text in which a person's name is likely."""
    return matches(text, rf"(^|\PL){FULL_NAME}")


def are_personal_prefixes(prefixes: pa.Array) -> Flags:
    """Whether the fixed start of some identifiers names someone, or holds someone's whole number."""
    return may_hold_names(prefixes) | matches(prefixes, f"{_ACCOUNT_NAME}|{_WHOLE_NUMBER}")
