"""What the preview may call a value."""

from collections.abc import Collection

from ...evaluation.metrics.showing import printable
from ...schema.table import TableSchema

EMPTY = "(empty)"
_MOST_LETTERS = 40


def number(value: float) -> str:
    """A number as text: to the cent, or to three digits below 1. That also keeps a place from being exact."""
    if abs(value) < 1 or abs(value) >= 1e15:
        return f"{value + 0.0:.3g}"
    if value % 1 == 0:
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"  # A year has no comma.
    return f"{value:,.2f}"


def text(value: str) -> str:
    """Printable, and short enough for a cell."""
    value = printable(value)
    return value if len(value) <= _MOST_LETTERS else f"{value[: _MOST_LETTERS - 1]}…"


def category_names(schema: TableSchema, column: str, listed: Collection[str]) -> dict[str, str]:
    """What to call each real value of a category that may be shown, the commonest first.

    Args:
        listed: The columns that rules look up in lists. Their values go by rank, or an alert would give a list away.
    """
    public = schema.columns[column].public
    return {value: f"value #{rank}" if column in listed else text(value) for rank, value in enumerate(public, start=1)}
