"""A look at the recommended table. `Preview` is in the summary, and `Samples` only on the page."""

from . import Figure, Result


class Bin(Result):
    """A value or a range of values, with its share of each table."""

    label: str
    real: Figure
    """Null where fewer than ten real people are in it. Their rows then count in no bin."""
    synthetic: Figure


class ColumnBins(Result):
    """One column's distribution beside the real one."""

    column: str
    about: str
    """What is in the bins, such as "rows, by how many entities share their value"."""
    bins: list[Bin]


class Trait(Result):
    """One figure of the median entity, to two digits."""

    about: str
    real: Figure
    """Null unless ten real people lie on each side of it."""
    synthetic: Figure


class Preview(Result):
    """The table that the answer recommends, beside the real one."""

    generator: str
    seed: int
    typical: list[Trait]
    columns: list[ColumnBins]


class History(Result):
    """One synthetic entity's rows, for a timeline. The lists have an item for each row that is shown."""

    why: str
    """Why it was picked: "typical", "busy" or "flagged"."""
    entity: str
    days: list[float]
    """Since its first row."""
    amounts: list[Figure] | None
    """Null for a table without the role."""
    alerted: list[bool]
    in_rarest_class: list[bool]
    alerts: dict[str, int]
    """By rule, for those that alert on these rows."""
    is_whole: bool
    """False if only some of its rows are shown."""


class Row(Result):
    """One synthetic row, as text."""

    cells: dict[str, str]
    """By column."""
    alerts: list[str]
    """The rules that alert on it."""


class Samples(Result):
    """Some of the recommended table itself."""

    histories: list[History]
    rows: list[Row]
    stand_ins: list[str]
    """The columns whose values are replaced by numbers, such as "#1", since they could be real."""
