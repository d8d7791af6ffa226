"""The fitted model. It holds codecs, trees of chances and noisy counts, and no real row."""

from typing import NamedTuple

from .codecs.values import TextCodec
from .model.columns import ColumnsModel
from .model.outlines import TimesModel
from .model.world import World
from .rewrites.undoing import AnyRewrite
from .stored import Stored

HIDDEN = "\0model: "
"""The names of the columns that the model adds for itself start with this."""


class BalanceColumn(NamedTuple):
    name: str
    is_before: bool
    """Whether a row shows the balance before its own change."""


class Fitted(Stored):
    entities: int
    rows: int
    """About how many the model gives so many entities."""
    times: TimesModel
    columns: ColumnsModel
    worlds: dict[str, World]
    """By column."""
    codecs: dict[str, TextCodec]
    """Of the columns whose drawn values are not their cells."""
    label: str | None
    """The column that holds the timeline's classes."""
    entity: TextCodec
    entity_part: str | None
    """For an entity of several columns, the one that gets the new ids."""
    row_keys: dict[str, TextCodec]
    balance: BalanceColumn | None
    rewrites: list[AnyRewrite]
    cautions: list[str]
    """What protection has cost. They quote no value."""
