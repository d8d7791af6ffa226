"""The codecs of categories, identifiers and free text, which turn the model's values into cells."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...compiled import Flags, Floats, Ints, Longs
from ...schema.forms.identifiers import IdentifierForm
from ...schema.forms.text import TextForm
from ...tables.columns import Categories, Column, Numbers, per_row
from ..stored import Stored

Form = IdentifierForm | TextForm


class Uses(NamedTuple):
    """The distinct values among some rows. All but `position` are (values,)."""

    numbers: Longs
    """The model's, ascending."""
    styles: Ints
    is_made_up: Flags
    names_entity: Flags
    position: Longs
    """For each row that has a value, which of them."""


class TextCodec(Stored):
    """The model numbers a column's values. The first numbers stand for public values, and the others get new ones."""

    public: list[str | None] = []
    form: Form | None = None
    style_column: str | None = None
    """The hidden column that has each value's style, if the form has several."""
    styles: list[int] = [0]
    """The form's style for each value of that column. -1 stands for the id of an entity."""
    is_numeric: bool = False
    """Whether the real column was read as numbers."""

    def decode(
        self,
        values: Floats,
        style: Floats | None,
        random: np.random.Generator,
        entities: Categories | None = None,
        made_up: pa.Array | None = None,
    ) -> Column:
        """The cells for (rows,) values, where NaN is null.

        Args:
            style: (rows,), the values of `style_column`.
            entities: Each row's entity, for a column that names entities.
            made_up: The text of each of the `uses` that is made up, if that was settled beforehand.
        """
        used, styles, is_made_up, names_entity, position = self.uses(values, style)
        is_public = used < len(self.public)

        # One entry for each distinct value: a public one has its real text, and any other a new one.
        text = np.empty(len(used), object)
        text[is_public] = np.array(self.public, object)[used[is_public]]
        if self.form:
            made_up = self.form.new_values(styles[is_made_up], random) if made_up is None else made_up
            text[is_made_up] = made_up.to_numpy(zero_copy_only=False)

        # Each row points to its text. One that names an entity points into the entities' ids, which are appended.
        codes = np.full(len(values), -1, np.int32)
        codes[~np.isnan(values)] = position
        levels = pa.array(text, pa.large_string())
        if entities and names_entity.any():
            codes = _naming_entities(codes, names_entity, entities, random)
            levels = pa.concat_arrays([levels, entities.text])

        # Equal texts become one level, and a public value that is None becomes a null.
        distinct = levels.dictionary_encode()
        code_of_level = np.asarray(distinct.indices.fill_null(-1))
        column = Categories(per_row(code_of_level, codes, -1), distinct.dictionary)
        return Numbers(column.values) if self.is_numeric else column.compact()

    def uses(self, values: Floats, style: Floats | None) -> Uses:
        """The distinct values among (rows,) `values`, each in the style of its first row. `style` is as in `decode`."""
        is_present = ~np.isnan(values)
        numbers = values[is_present].astype(np.int64)
        used, first_use, position = np.unique(numbers, return_index=True, return_inverse=True)
        first_style = None if style is None else style[is_present][first_use]
        styles = self.styles_of(first_style, len(used))
        is_new = used >= len(self.public)
        is_made_up, names_entity = is_new & (styles >= 0), is_new & (styles < 0)
        return Uses(used, styles, is_made_up, names_entity, position)

    def styles_of(self, style: Floats | None, count: int) -> Ints:
        """(count,): the form's styles for these values of `style_column`, which count from 1. A null is the first."""
        position = np.zeros(count, int) if style is None else np.nan_to_num(style - 1).astype(int)
        return np.array(self.styles, np.int32)[position]


def _naming_entities(codes: Ints, names_entity: np.ndarray, entities: Categories, random: np.random.Generator) -> Ints:
    """(rows,): the codes, with each value that names an entity given one at random. No row names its own.

    Args:
        names_entity: (values,). Entity number e gets the code `len(names_entity) + e`.
        entities: Each row's own entity.
    """
    entity_count, naming_values = len(entities.levels), names_entity.sum()
    # Different values name different entities, as far as there are enough.
    picks = random.permutation(max(entity_count, naming_values))[:naming_values] % entity_count
    entity_of_value = np.zeros(len(names_entity), np.int64)
    entity_of_value[names_entity] = picks

    named = entity_of_value[codes]
    named = np.where(named == entities.codes, (named + 1) % entity_count, named)
    row_names_entity = (codes >= 0) & names_entity[codes]
    return np.where(row_names_entity, len(names_entity) + named, codes).astype(np.int32)
