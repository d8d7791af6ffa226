"""What the fitted model may write of each real column, for `synfid describe`."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..compiled import Floats, Ints
from ..schema.description import ColumnDescription, columns_and_leaves
from ..schema.holders import FEWEST_PEOPLE, holders
from ..tables.columns import Numbers, number_text
from ..tables.events import Events
from ..tables.partial_times import as_seconds, as_text
from .codecs.numbers import NumberCodec
from .fitted import Fitted
from .real import RealRows
from .rewrites.bounded import Bounded
from .rewrites.computed import Computed, stand_in
from .rewrites.functions import Steps
from .rewrites.spellings import SECONDS, PartialTime

_TIME = "%Y-%m-%d %H:%M:%S"


def with_models_values(columns: Sequence[ColumnDescription], real: Events, fitted: Fitted) -> list[ColumnDescription]:
    """The columns with the forms that the model has, and with the bounds and exact values of numbers and times."""
    rows, roles = RealRows.of(real), real.schema.roles
    values = {column.name: column.values.take(rows.source_row) for column in columns_and_leaves(real)} | rows.columns
    codecs = fitted.codecs | fitted.row_keys | {fitted.entity_part or roles["entity"]: fitted.entity}
    partial_times = {each.column: each.pattern for each in fitted.rewrites if isinstance(each, PartialTime)}
    result = [column.model_copy() for column in columns]
    for column in result:
        name, codec = column.name, codecs.get(column.name)
        if codec and codec.form:
            column.fragments = codec.form.fragments
            column.form = column.form if column.kind == "category" else codec.form.describe()
        if name in partial_times:
            seconds = as_seconds(values[name].categories, partial_times[name])
            _add_numbers(column, stand_in(name, SECONDS), seconds, rows.person, fitted, _by(partial_times[name]))
        elif column.kind in ("number", "time") and name != roles["time"]:
            spell = _by(_TIME) if column.kind == "time" else number_text
            _add_numbers(column, name, values[name].values, rows.person, fitted, spell)
    return result


def _by(pattern: str) -> Callable[[float], str]:
    return lambda seconds: str(as_text(np.array([seconds]), pattern)[0].as_py()).removesuffix(" 00:00:00")


def _add_numbers(
    column: ColumnDescription, drawn: str, values: Floats, person: Ints, fitted: Fitted, spell: Callable[[float], str]
) -> None:
    """Fill in its bounds and exact values. The model knows it as `drawn`, and `values` and `person` are (rows,)."""
    numbers = next((design.numbers for design in fitted.columns.designs if design.name == drawn), None)
    if any(isinstance(rewrite, Computed) and rewrite.column == drawn for rewrite in fitted.rewrites):
        column.form += ", computed from other columns"
    elif numbers and (ranges := numbers.bins[numbers.bins["low"] < numbers.bins["high"]]).size:
        column.bounds = spell(ranges["low"].min()), spell(ranges["high"].max())

    distinct = Numbers(values).categories
    people = holders(distinct.codes, person, len(distinct.levels))
    is_kept = np.isin(distinct.levels, list(_exact_values(drawn, numbers, fitted))) & (people >= FEWEST_PEOPLE)
    commonest_first = sorted(np.flatnonzero(is_kept), key=lambda level: -people[level])
    column.values = {spell(distinct.levels[level].as_py()): int(people[level]) for level in commonest_first}


def _exact_values(name: str, numbers: NumberCodec | None, fitted: Fitted) -> Iterator[float]:
    """The numbers of this column that the model holds as they are."""
    if numbers:
        yield from (*numbers.bins["low"][numbers.is_exact], *numbers.popular["value"])
    if name in fitted.codecs:
        yield from (float(text) for text in fitted.codecs[name].public if text is not None)
    for rewrite in fitted.rewrites:
        if isinstance(rewrite, Computed) and rewrite.column == name:
            yield from (value for value in rewrite.specials.values() if value is not None)
            if isinstance(rewrite, Bounded):
                yield from rewrite.popular.values()
            if isinstance(rewrite, Steps):
                yield from (value for value in rewrite.values if isinstance(value, float))
