"""The error that users can cure, and the limits past which input is refused."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 30
"""The known names that a message lists."""

MAX_DOCUMENT_BYTES = 2_000_000
MAX_DOCUMENT_VALUES = 200_000
MAX_DOCUMENT_DEPTH = 100
MAX_EXPRESSION_DEPTH = 100
MAX_EXPRESSION_CHARACTERS = 100_000
MAX_RULES = 2_000
MAX_CLASSES = 50
MAX_PARTITIONS = 2_000


class InputError(ValueError):
    """A file, table, rule or setting that cannot be used. The message names the cause."""


class WriteError(InputError):
    """A file could not be written, as on a full disk. No table is at fault."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence with the known name nearest to a mistyped one, or with the known names if none is near."""
    by_lower = {option.lower(): option for option in known}
    close = get_close_matches(name.lower(), by_lower, n=1)
    if close:
        return f"Did you mean {by_lower[close[0]]!r}?"
    options = list(by_lower.values())
    listed = ", ".join(options[:_MOST_LISTED]) or "none"
    return f"Known: {listed}, ...." if len(options) > _MOST_LISTED else f"Known: {listed}."
