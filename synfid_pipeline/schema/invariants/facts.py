"""What an invariant says, as data from which a generator can keep it by construction.

A column goes by its own name, which may be the entity's or the time's. A category's value is text, as
`Categories.text` spells it, and a column of a few distinct numbers counts as a category too. A fact about a column's
value says nothing of the rows on which that column is null.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Case(Frozen):
    """Some of the rows: those on which `column` has one of `values`, where None stands for null."""

    column: str
    values: tuple[str | None, ...]
    negated: bool = False
    """All the other rows instead. So `values=(None,)` with this is "wherever the column is filled"."""


class Combinations(Frozen):
    """Each listed value of `given` goes only with some values of `column`. A value that is not listed goes with any."""

    form: Literal["combinations"] = "combinations"
    given: str
    column: str
    allowed: dict[str, tuple[str, ...]]


class OneFlag(Frozen):
    """Of these columns of 0 and 1, exactly one is 1."""

    form: Literal["one_flag"] = "one_flag"
    flags: tuple[str, ...]
    or_none: bool = False
    """Or all of them are 0."""


class Place(Frozen):
    """Every place lies in one of some squares of a grid."""

    form: Literal["place"] = "place"
    latitude: str
    longitude: str
    degrees: float
    """A square's side."""
    squares: tuple[tuple[int, int], ...]
    """Each as (floor(latitude / degrees), floor(longitude / degrees)). They include a margin of one square."""


class Nulls(Frozen):
    """On the rows of `case`, the column is always filled, or always null."""

    form: Literal["nulls"] = "nulls"
    column: str
    filled: bool
    case: Case


class Order(Frozen):
    """`low <= high`, of two numbers or of two times."""

    form: Literal["order"] = "order"
    low: str
    high: str
    strict: bool = False
    """`low < high`. Only a user's own invariant is strict."""


class Different(Frozen):
    """Two identifiers draw on the same ids, and differ on every row: a payee is not the payer."""

    form: Literal["different"] = "different"
    first: str
    second: str


class Equal(Frozen):
    """`result` equals `source` wherever both are filled. They are numbers, times, categories or identifiers."""

    form: Literal["equal"] = "equal"
    result: str
    source: str


class Sum(Frozen):
    """`result` is the sum of `added`, less the sum of `subtracted`."""

    form: Literal["sum"] = "sum"
    result: str
    added: tuple[str, ...]
    subtracted: tuple[str, ...] = ()
    digits: int | None = None
    """The decimals to which `result` is rounded, if it is."""
    tolerance: float = 0.0


class Product(Frozen):
    """`result` is `rate` times the product of `factors`, of which there may be only one."""

    form: Literal["product"] = "product"
    result: str
    factors: tuple[str, ...]
    rate: float = 1.0
    digits: int | None = None
    """The decimals to which `result` is rounded, if it is."""
    tolerance: float = 0.0


Part = Literal["hour", "weekday", "day", "month", "year", "date"]


class TimePart(Frozen):
    """`result` is a part of the row's time on the local clock, plus `offset`.

    Monday is the weekday 0, January the month 1, and the `date` is a time: the midnight at which the row's day began.
    """

    form: Literal["time_part"] = "time_part"
    result: str
    part: Part
    offset: int = 0


class Grid(Frozen):
    """On the rows of `case`, the column is a whole multiple of `step`."""

    form: Literal["grid"] = "grid"
    column: str
    step: float
    case: Case | None = None
    """None is every row."""


class Range(Frozen):
    """On the rows of `case`, `low <= column <= high`. An end that is None is open, and equal ends are a constant."""

    form: Literal["range"] = "range"
    column: str
    low: float | None = None
    high: float | None = None
    case: Case | None = None
    """None is every row."""


class BusinessDays(Frozen):
    """On the rows of `case`, a column of times falls only on these days of the week. Monday is 0."""

    form: Literal["business_days"] = "business_days"
    column: str
    weekdays: tuple[int, ...] = (0, 1, 2, 3, 4)
    case: Case | None = None
    """None is every row."""


class Balance(Frozen):
    """Along an entity's history, each row changes `column` by its signed `amount`, less its `debit`."""

    form: Literal["balance"] = "balance"
    column: str
    amount: str
    sign: int = 1
    """1 or -1, of every row's amount, unless there is `signed_by`."""
    signed_by: str | None = None
    """The category that decides the sign."""
    signs: dict[str, int] = {}
    """For values of `signed_by`: 1, -1, or 0 where the balance stays. Nothing is said of other values, or of null."""
    debit: str | None = None
    """A second column of amounts, which is subtracted. With it, a null in either counts as 0."""
    before: bool = False
    """Whether a row shows the balance before its own change, and not after."""
    tolerance: float = 0.0


class Counter(Frozen):
    """Along an entity's history, the column rises by 1 with each row."""

    form: Literal["counter"] = "counter"
    column: str
    start: int | None = None
    """Its value on each entity's first row, if they agree."""


class Milestone(Frozen):
    """Where in an entity's history the rows of `case` stand.

    `first`: only on its first row. `last`: only on its last. `once`: on at most one row, anywhere.
    `start`: its first row is always one of them, and later rows may be too.
    """

    form: Literal["milestone"] = "milestone"
    case: Case
    place: Literal["first", "last", "once", "start"]


class UniqueKey(Frozen):
    """No two rows agree in all of these columns. Of several, the first is the group: (order, product)."""

    form: Literal["unique_key"] = "unique_key"
    key: tuple[str, ...]


Fact = Annotated[
    Combinations | OneFlag | Place | Nulls | Order | Different | Equal | Sum | Product | TimePart
    | Grid | Range | BusinessDays | Balance | Counter | Milestone | UniqueKey,
    Field(discriminator="form"),
]  # fmt: skip
