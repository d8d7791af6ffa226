"""The schema in words, for `synfid describe` and `synfid init`. It quotes real values, so it is never stored."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from ..compiled import Ints
from ..config.fields import NAMING_KINDS, Kind
from ..tables.columns import Column
from ..tables.events import Events, Form
from ..tables.layout import type_of
from ..tables.partial_times import time_pattern
from .cells import unfold
from .forms import fit_form, fit_text
from .table import ColumnSchema, schema_of

_MOST_PLACES = 6
_NEARLY_ALL = 0.99


class ColumnDescription(BaseModel):
    name: str
    kind: Kind
    form: str
    why: str
    values: dict[str, int] = {}
    """The real values that synfid's own table may hold, each with its number of people."""
    fragments: dict[str, int] = {}
    """The same for the prefixes and mail domains of its new values."""
    bounds: tuple[str, str] | None = None
    """Of its other numbers or times."""


class PersonDescription(BaseModel):
    column: str
    why: str
    people: int


class NamedColumn(NamedTuple):
    name: str
    values: Column
    schema: ColumnSchema


def describe_person(real: Events) -> PersonDescription:
    """Which column says who a row's person is, why, and how many people there are."""
    schema, roles = schema_of(real), real.schema.roles
    if "person" in roles:
        why = "it has the role `person`"
    elif schema.person == roles["entity"]:
        why = "it is the entity, and no identifier groups a few entities"
    else:
        why = "it is constant per entity, and groups a few of them"
    return PersonDescription(column=schema.person, why=why, people=int(schema.person_of_entities(real).max()) + 1)


def describe_columns(real: Events) -> list[ColumnDescription]:
    """Each column, and after one of lists or structs its leaves. The values of numbers are the model's to add."""
    person = schema_of(real).person_of_rows(real)
    return [_described(real, column, person) for column in columns_and_leaves(real)]


def columns_and_leaves(real: Events) -> Iterator[NamedColumn]:
    """Each column with its schema. One of lists or structs is followed by its leaves, the plain values inside it."""
    schema = schema_of(real)
    for name, column in schema.columns.items():
        yield NamedColumn(name, real.column(name), column)
        if column.leaves:
            unfolded = unfold(real.columns[name], schema.person_of_rows(real), schema.noise, name)
            assert unfolded
            yield from (NamedColumn(leaf, unfolded.columns[leaf], about) for leaf, about in column.leaves.items())


def _described(real: Events, column: NamedColumn, person: Ints) -> ColumnDescription:
    """A column's kind, the reason for it, and the form in which the generator may write it."""
    name, kind = column.name, column.schema.kind
    described = ColumnDescription(name=name, kind=kind, form="", why=column.schema.why)
    if column.schema.leaves is not None:
        described.form = "made from the values inside it"
    elif name == real.schema.roles["entity"] and real.schema.entity_parts:
        described.form = "made from its parts"
    elif kind in NAMING_KINDS:
        fit = fit_form if kind == "identifier" else fit_text
        form, _ = fit(column.values.categories, person, schema_of(real).noise, name)
        described.form, described.fragments = form.describe(), form.fragments
    elif kind == "category":
        count = np.count_nonzero(column.values.categories.counts())
        described.form = f"{len(column.schema.public):,} of {count:,} values may be written"
        described.values = column.schema.public
    elif kind == "number":
        described.form = _form_of_numbers(column.values.values)
    elif real.schema.kinds.get(name, "time") != "time":
        described.form = time_pattern(column.values.categories, name) or ""
    else:
        described.form = _form_of_times(real.schema.layout.get(name))
    return described


def _form_of_numbers(values: np.ndarray) -> str:
    """In words, the decimals to which nearly all of these numbers are rounded."""
    present = values[np.isfinite(values)]
    if len(present) == 0:
        return "always null"
    for places in range(_MOST_PLACES + 1):
        if np.mean(present.round(places) == present) >= _NEARLY_ALL:
            return {0: "whole numbers", 1: "1 decimal place"}.get(places, f"{places} decimal places")
    return "any fraction"


def _form_of_times(form: Form | None) -> str:
    """In words, how a column of times is written. A time that is made of several columns has no form."""
    if form is None:
        return "in parts"
    form = form | form.get("in_text_file", form)
    if "pattern" in form:
        return form["pattern"] + (" with an offset" if "offset" in form else "")
    if "unit" in form:
        return f"a count in the unit {form['unit']}"
    return "dates" if pa.types.is_date(type_of(form)) else "timestamps"
