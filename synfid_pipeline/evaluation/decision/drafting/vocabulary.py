"""What someone who writes rules learns from a look at the table: its columns, common values and usual sizes.

Rules are drafted from forms with *blanks*, such as `amount > {large}`. The vocabulary has the text that may fill each.
It holds no value of an identifier and no rare value of a category, and its numbers have two digits.
"""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

from ....compiled import Floats
from ....engine.calendar import hour, local_time
from ....schema.holders import FEWEST_PEOPLE, holders
from ....schema.people import is_constant_per_entity
from ....schema.table import schema_of
from ....tables.events import Events
from ....tables.units import DAY, HOUR, SECOND
from ...metrics.scopes import rarest_class

Vocabulary = dict[str, Sequence[str]]
"""For each blank, the text that may fill it. Forms with a blank that nothing fills do not suit the table."""

_FIXED: Vocabulary = {
    "medium": ['"1d"', '"2d"', '"3d"', '"7d"', '"14d"'],
    "long": ['"30d"', '"45d"', '"60d"', '"90d"'],
    "period": ['"day"', '"week"', '"month"'],
    "pause": ["600", "3600", "86400", "7 * 86400", "30 * 86400"],
    "age": ["7 * 86400", "30 * 86400"],
    "few": ["2", "3", "5"],
    "days": ["weekday() >= 5", "weekday() >= 4", "weekday() == 0", "weekday() == 4", "weekday() in [1, 2, 3]"],
    "dates": ["day() <= 3", "day() <= 7", "day() >= 25", "day() >= 28", "(day() >= 10 and day() <= 16)"],
}
_WITHIN_A_DAY = ['"5m"', '"15m"', '"1h"', '"2h"', '"6h"', '"12h"']
_AMOUNTS = {"small": (0.1, 0.25), "usual": (0.4, 0.6), "large": (0.75, 0.9), "huge": (0.95, 0.98)}
"""The quantiles that fill each blank."""
_ROUND_UNITS = (1, 5, 10, 50, 100, 1000)
_CONDITIONS_PER_COLUMN = 6
_NIGHT_SHARE = 0.05
"""The quietest hours, with this share of the rows, count as the night."""
_RAREST, _COMMONEST = 0.002, 0.9
"""A condition that holds on a share of the rows outside these picks out nothing."""
_MOST_COLUMNS = 30
_PLACE = ("latitude", "longitude")
_DISTANCE = "km(previous(latitude), previous(longitude), latitude, longitude)"


def vocabulary_of(real: Events) -> Vocabulary:
    """The blanks are those of `_FIXED` and `_AMOUNTS`, and these:

    short, window: a short window, and any.
    hours: a condition on the time of day.
    amount, unit: the amount, and a number of which round amounts are multiples.
    number, category: another column of numbers, and a category that changes within entities.
    is, also: a condition on one of the other columns. The two are filled independently.
    party: whom or what an entity deals with, such as a merchant or a device.
    shared: a column whose values several entities share.
    distance: the kilometres from the row before.
    fraud: the condition for the label's rarest class.
    """
    has_clock = bool(np.any((real.time - real.time[0]) % HOUR))
    short = _WITHIN_A_DAY if has_clock else ['"1h"', '"1d"']  # An hour is then the same day.
    times = {"short": short, "window": [*short, *_FIXED["medium"], *_FIXED["long"]]}
    return _FIXED | times | {"hours": _hours(real) if has_clock else []} | _of_amounts(real) | _of_columns(real)


def two_digits(values: Floats) -> Floats:
    """Rounded, as a rule's numbers are. So none is one person's exact value."""
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        unit = 10.0 ** (np.floor(np.log10(np.abs(values))) - 1)
        distinct, position = np.unique(np.nan_to_num(np.rint(values / unit) * unit), return_inverse=True)
    return np.array([float(f"{value:.2g}") for value in distinct])[position]  # Without a binary fraction's error.


def named(column: str) -> str:
    """The column in the rule language, whatever its name."""
    return f"col({column!r})"


def columns_of_kind(real: Events, kind: str) -> list[str]:
    """The columns of one kind, among the first few. Those with a role come first."""
    schema = schema_of(real)
    names = sorted(real.columns, key=lambda name: not real.schema.roles_of(name))[:_MOST_COLUMNS]
    return [name for name in names if schema.columns[name].kind == kind]


def quantities_of(real: Events) -> dict[str, Floats]:
    """By its expression, each column of numbers with its finite values. A time is given as days before its row."""
    values = {named(name): real.columns[name].values for name in columns_of_kind(real, "number")}
    for name in columns_of_kind(real, "time"):
        days_before = f"((time - {named(name)}) / {DAY // SECOND})"
        values[days_before] = (real.time - real.columns[name].values * SECOND) / DAY
    finite = {expression: numbers[np.isfinite(numbers)] for expression, numbers in values.items()}
    return {expression: numbers for expression, numbers in finite.items() if len(numbers)}


def _quantiles(values: Floats, shares: Sequence[float]) -> list[float]:
    """The distinct quantiles at these shares, to two digits."""
    return sorted(set(two_digits(np.quantile(values, shares)).tolist()))


def _hours(real: Events) -> list[str]:
    """Conditions for the quiet ends of the day, and for its parts."""
    hours = hour(local_time(real)).astype(int)
    first, early, noon, late, last = np.quantile(hours, [0.04, 0.15, 0.5, 0.85, 0.96]).astype(int)
    ends = [f"hour() <= {first}", f"hour() <= {early}", f"hour() >= {late}", f"hour() >= {last}"]
    # On a clock that is not the local one, the night lies anywhere.
    shares = np.bincount(hours, minlength=24) / len(hours)
    quietest_first = np.argsort(shares, kind="stable")
    hours_of_night = np.searchsorted(np.cumsum(shares[quietest_first]), _NIGHT_SHARE) + 1
    night = sorted(quietest_first[:hours_of_night].tolist())
    return [*ends, f"hour() in {night}", f"hour() in [{noon}, {noon + 1}]"]


def _of_amounts(real: Events) -> Vocabulary:
    """The blanks about the amount: itself, its sizes from `small` to `huge`, and the `unit` of round amounts."""
    amounts = quantities_of(real).get(named(real.schema.roles.get("amount", "")))
    if amounts is None:
        return {blank: [] for blank in ("amount", "unit", *_AMOUNTS)}
    sizes = {blank: [str(size) for size in _quantiles(amounts, shares)] for blank, shares in _AMOUNTS.items()}
    share_of_multiples = {unit: np.mean(amounts % unit == 0) for unit in _ROUND_UNITS}
    units = [str(unit) for unit, share in share_of_multiples.items() if _RAREST < share < _COMMONEST]
    return {"amount": ["amount"], "unit": units, **sizes}


def _of_columns(real: Events) -> Vocabulary:
    """The blanks that the columns beside the amount fill. `vocabulary_of` says what each stands for."""
    schema, roles, rarest = schema_of(real), real.schema.roles, rarest_class(real)
    amount = named(roles.get("amount", ""))
    numbers = {expression: values for expression, values in quantities_of(real).items() if expression != amount}
    categories = [name for name in columns_of_kind(real, "category") if name != roles.get("label")]
    identifiers = [name for name in columns_of_kind(real, "identifier") if name not in real.row_keys]
    conditions = _conditions(real, categories, numbers)

    # An entity deals with what changes from row to row: with identifiers, or for want of any with categories.
    changing = [name for name in (*identifiers, *categories) if not is_constant_per_entity(real, name)]
    parties = [name for name in changing if name in identifiers] or changing

    # Entities share some identifiers, and categories of many values, such as a town. For want of those, any category.
    groups = [name for name in categories if len(schema.columns[name].public) >= FEWEST_PEOPLE]
    shared = [name for name in identifiers if _is_shared(real, name)] + groups or categories
    shared_amounts = ["amount"] if "amount" in roles else []

    has_place = all(named(roles.get(role, "")) in numbers for role in _PLACE)
    may_name_rarest = rarest and rarest.value in schema.columns[roles["label"]].public
    return {
        "number": list(numbers),
        "category": [named(name) for name in changing if name in categories],
        "is": conditions,
        "also": conditions,
        "party": [named(name) for name in parties],
        "shared": [named(name) for name in shared] or shared_amounts,
        "distance": [_DISTANCE] if has_place else [],
        "fraud": [f"label == {rarest.value!r}"] if rarest and may_name_rarest else [],
    }


def _conditions(real: Events, categories: list[str], numbers: dict[str, Floats]) -> list[str]:
    """Conditions on single rows: on these categories, on these numbers by their expression, and on any nulls."""
    by_column = [_on_category(real, name) for name in categories]
    by_column += [_on_number(expression, values) for expression, values in numbers.items()]
    by_column += [[f"is_null({named(name)})"] for name in real.columns if _picks_out(real.columns[name].nulls())]
    # Every column is asked about equally often, however many values it has.
    return [condition for own in by_column for condition in islice(cycle(own), _CONDITIONS_PER_COLUMN)]


def _picks_out(holds: np.ndarray) -> bool:
    return bool(_RAREST < holds.mean() < _COMMONEST)


def _on_category(real: Events, name: str) -> list[str]:
    """Conditions on a column's commonest values that may be written. One that nearly all rows have is negated."""
    column = real.columns[name].categories
    share = dict(zip(column.text.to_pylist(), column.counts() / len(real), strict=True))
    values = list(schema_of(real).columns[name].public)[:_CONDITIONS_PER_COLUMN]
    return [f"{named(name)} {'==' if share[value] < _COMMONEST else '!='} {value!r}" for value in values]


def _on_number(expression: str, values: Floats) -> list[str]:
    """Conditions for its low and its high values."""
    high = [f"{expression} > {bound}" for bound in _quantiles(values, [0.75, 0.9, 0.97]) if _picks_out(values > bound)]
    low = [f"{expression} < {bound}" for bound in _quantiles(values, [0.05, 0.2]) if _picks_out(values < bound)]
    return high + low


def _is_shared(real: Events, name: str) -> bool:
    """Whether enough entities share a value with another for a rule on that to be judged."""
    column = real.columns[name].categories
    entities = holders(column.codes, real.entity.codes, len(column.levels))
    return bool(entities[entities > 1].sum() >= 2 * FEWEST_PEOPLE)
