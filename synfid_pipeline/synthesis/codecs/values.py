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

        text = np.empty(len(used), object)
        text[is_public] = np.array(self.public, object)[used[is_public]]
        if self.form:
            made_up = self.form.new_values(styles[is_made_up], random) if made_up is None else made_up
            text[is_made_up] = made_up.to_numpy(zero_copy_only=False)
        codes = np.full(len(values), -1, np.int32)
        codes[~np.isnan(values)] = position
        levels = pa.array(text, pa.large_string())
        if entities and names_entity.any():
            codes = _naming_entities(codes, names_entity, entities, random)
            levels = pa.concat_arrays([levels, entities.text])

        distinct = levels.dictionary_encode()
        column = Categories(per_row(np.asarray(distinct.indices.fill_null(-1)), codes, -1), distinct.dictionary)
        return Numbers(column.values) if self.is_numeric else column.compact()

    def uses(self, values: Floats, style: Floats | None) -> Uses:
        """The arguments are those of `decode`."""
        is_present = ~np.isnan(values)
        used, first_use, position = np.unique(values[is_present].astype(np.int64), True, True)
        is_new = used >= len(self.public)
        styles = self.styles_of(None if style is None else style[is_present][first_use], len(used))
        return Uses(used, styles, is_new & (styles >= 0), is_new & (styles < 0), position)

    def styles_of(self, style: Floats | None, count: int) -> Ints:
        """The form's styles, from values of `style_column`."""
        position = np.zeros(count, int) if style is None else np.nan_to_num(style - 1).astype(int)
        return np.array(self.styles, np.int32)[position]


def _naming_entities(codes: Ints, names_entity: np.ndarray, entities: Categories, random: np.random.Generator) -> Ints:
    """The codes, where those that name an entity point to one at random, after the others. No row names its own."""
    count = len(entities.levels)
    entity_of_value = np.zeros(len(names_entity), np.int64)
    entity_of_value[names_entity] = random.permutation(max(count, names_entity.sum()))[: names_entity.sum()] % count
    named = entity_of_value[codes]
    named = np.where(named == entities.codes, (named + 1) % count, named)
    return np.where((codes >= 0) & names_entity[codes], len(names_entity) + named, codes).astype(np.int32)
