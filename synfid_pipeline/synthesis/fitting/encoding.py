"""Encodes each real column for the model. Every real value is protected here, or not kept at all.

A cell becomes a *code*: a category's value, a number's bin, or a group of like merchants. A *style* is one of the
shapes that a column's ids have. A *hidden* column helps the model, and is not written.
"""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...compiled import Flags, Floats, Ints
from ...config.fields import NAMING_KINDS
from ...schema.cells import are_items_of_one_list
from ...schema.forms.fitting import fit_form
from ...schema.forms.text import fit_text
from ...schema.holders import FEWEST_PEOPLE, bounded_counts, holders
from ...tables.columns import Categories, Numbers, matches, per_row
from ..codecs.values import TextCodec
from ..fitted import HIDDEN
from ..model.arrays import CELL
from ..model.columns import MOST_REMEMBERED, Design, Frame, Treatment
from ..model.features import SHARED_LEVELS
from ..model.world import World
from ..real import RealRows
from .columns import Encoded
from .tables import REMEMBERED_NUMBERS, encode_numbers
from .world import Adoptions, fit_world

_MOST_LEVELS = 62
"""A category with more public values gets a world."""
_MOST_NUMBER_LEVELS = 12
"""A number with no more values is a category."""
_NEGLIGIBLE = 0.002
"""Rare values that have less than this share of the rows become the commonest value, and not made-up ones."""
_NAMING_SHARE = 0.2
"""A column names entities if this share of its values are their ids."""
_FEWER_CHANGES, _MORE_REPEATS = 0.5, 1.5
"""A sticky category has under this share of the changes of chance or, with many levels, so many times its repeats."""


def public_levels(real: RealRows, name: str) -> Flags:
    """(levels,): which of the column's values may be written."""
    column = real.columns[name].categories
    if real.kinds[name] == "category":
        return np.asarray(pc.is_in(column.text, pa.array(real.public[name], pa.large_string())))
    if real.kinds[name] in NAMING_KINDS:
        return np.zeros(len(column.levels), bool)
    return real.noise.are_enough(holders(column.codes, real.person, len(column.levels)), "levels", name)


def treatment_of(real: RealRows, name: str) -> Treatment:
    """A column whose values are few and public is drawn by level. Otherwise its kind decides."""
    kind, column = real.kinds[name], real.columns[name].categories
    is_number = kind in ("number", "time")
    if kind in NAMING_KINDS:
        return Treatment.WORLD
    if is_number and (name == real.roles.get("amount") or len(column.levels) > 4 * _MOST_NUMBER_LEVELS):
        return Treatment.NUMBER
    is_public = public_levels(real, name)
    is_rare = per_row(~is_public, column.codes, False)
    rare_people = np.count_nonzero(np.bincount(real.person[is_rare]))
    is_covered = is_public.any() and (rare_people < FEWEST_PEOPLE or is_rare.mean() < _NEGLIGIBLE)
    if is_covered and is_public.sum() <= (_MOST_NUMBER_LEVELS if is_number else _MOST_LEVELS):
        return Treatment.LEVEL
    return Treatment.NUMBER if is_number else Treatment.WORLD


def ranked_levels(codes: Ints, is_public: Flags, real: RealRows, name: str) -> tuple[Ints, Ints]:
    """The public levels by a noisy count, descending, and (levels,) each one's place. Others get the first."""
    is_present = codes >= 0
    counts = bounded_counts(codes[is_present], real.person[is_present], len(is_public))
    counts += real.noise.stream("order", name).laplace(0, 1, len(counts))
    ranked = np.flatnonzero(is_public)[np.argsort(-counts[is_public], kind="stable")]
    place = np.zeros(len(is_public), np.int32)
    place[ranked] = np.arange(len(ranked))
    return ranked.astype(np.int32), place


@dataclass
class Encoder:
    """Encodes columns one by one, and gathers their codecs."""

    real: RealRows
    frame: Frame
    entity_ids: Categories
    amount_score: Floats
    """(rows,), or zeros."""
    codecs: dict[str, TextCodec] = field(default_factory=dict)
    worlds: dict[str, World] = field(default_factory=dict)

    def encode(self, name: str, treatment: Treatment, parent: str | None) -> list[Encoded]:
        """The column and then, if its new values need one, the hidden column of their styles."""
        real, is_constant = self.real, self.real.is_constant(name)
        if treatment == Treatment.NUMBER:
            values = real.columns[name].values
            is_time = real.kinds[name] == "time"
            design, cells, _ = encode_numbers(
                name, values, real.starts, real.person, real.noise, is_constant=is_constant, is_time=is_time
            )
            # Without any habit, a refund still repeats the row before, and a salary returns to its old amount.
            if not is_constant and not design.remembered:
                has_series = bool(self.frame.in_series.any())
                memory = {"remembered": REMEMBERED_NUMBERS if has_series else 1, "remembers_only_series": has_series}
                design = design.model_copy(update=memory)
            return [Encoded(design, cells)]
        column, is_public = real.columns[name].categories, public_levels(real, name)
        is_numeric = isinstance(real.columns[name], Numbers)
        if treatment == Treatment.LEVEL:
            encoded, ranked = self._levels(name, column.codes, is_public, is_constant)
            self.codecs[name] = TextCodec(public=[None, *column.text.take(ranked).to_pylist()], is_numeric=is_numeric)
            return [encoded]

        encoded, public = self._world(name, column, is_public, is_constant, parent)
        codec, styles = self._form(name, column, is_public, is_constant)
        self.codecs[name] = codec.model_copy(update={"public": public, "is_numeric": is_numeric})
        return [encoded, *styles]

    def encode_entity(self, ids: Categories) -> tuple[TextCodec, list[Encoded]]:
        """The codec of the entities' own ids, and the hidden column of their styles, if they need one."""
        real = self.real
        naming = [real.columns[name].categories for name in real.columns if self._names_entities(name).any()]
        first_rows = real.starts[:-1]
        form, style = fit_form(ids.take(first_rows), real.person[first_rows], real.noise, "entity", avoid=naming)
        return self._styles("entity", TextCodec(form=form), per_row(style, ids.codes, -1), True)

    def _levels(self, name: str, codes: Ints, is_public: Flags, is_constant: bool) -> tuple[Encoded, Ints]:
        """A column by its levels, and the level for each code from 1."""
        ranked, place = ranked_levels(codes, is_public, self.real, name)
        cells = np.zeros(len(codes), CELL)
        cells["code"] = per_row(place + 1, codes, 0)
        cells["value"] = np.where(codes < 0, np.nan, cells["code"])
        design = Design(
            name=name,
            treatment=Treatment.LEVEL,
            codes=len(ranked) + 1,
            is_constant=is_constant,
            # With a few levels, the trees see each one's share so far, and need no memory.
            remembered=len(ranked) if len(ranked) > 2 and _is_sticky(cells["value"], self.real) else 0,
            usual_code=int(np.bincount(cells["code"]).argmax()),
        )
        return Encoded(design, cells), ranked

    def _world(
        self, name: str, column: Categories, is_public: Flags, is_constant: bool, parent: str | None
    ) -> tuple[Encoded, list[str]]:
        """A column of many values, such as the merchant, and those of its values that may be written.

        Its *world* is what entities share of it, which is fitted here and kept in `worlds`.
        """
        real = self.real
        fitted = fit_world(self._adoptions(column, parent), len(column.levels), is_public, real.noise, name)
        self.worlds[name] = fitted.world

        cells = np.zeros(len(real), CELL)
        cells["code"] = per_row(fitted.code, column.codes, 0)
        cells["value"] = per_row(fitted.value.astype(float), column.codes, np.nan)
        design = Design(
            name=name,
            treatment=Treatment.WORLD,
            codes=fitted.world.codes,
            is_constant=is_constant,
            remembered=0 if is_constant else MOST_REMEMBERED,
            leaders=fitted.world.leaders,
        )
        level_of_value = np.argsort(fitted.value)
        public = column.text.take(level_of_value[: is_public.sum()]).to_pylist()
        return Encoded(design, cells, fitted.price[level_of_value]), public

    def _adoptions(self, column: Categories, parent: str | None) -> Adoptions:
        """The rows on which an entity first has each of its values, with the mean score of its amounts there.

        A column that is a function of a `parent`, as a shop's town is, is adopted once by each shop.
        """
        real, rows = self.real, np.flatnonzero(column.codes >= 0)
        entity_and_value = real.entity[rows].astype(np.int64) * len(column.levels) + column.codes[rows]
        _, first_use, adoption = np.unique(entity_and_value, return_index=True, return_inverse=True)
        first = rows[first_use]
        price = np.bincount(adoption, self.amount_score[rows]) / np.bincount(adoption)
        if parent:
            parent_codes = real.columns[parent].categories.codes
            _, first_of_parents = np.unique(parent_codes, return_index=True)
            is_new = parent_codes < 0  # Without a parent, a row chooses for itself.
            is_new[first_of_parents] = True
            price, first = price[is_new[first]], first[is_new[first]]
        traffic, is_rare = self.frame.traffic[first], self.frame.is_rare[first]
        return Adoptions(column.codes[first], real.person[first], traffic, is_rare, price)

    def _form(
        self, name: str, column: Categories, is_public: Flags, is_constant: bool
    ) -> tuple[TextCodec, list[Encoded]]:
        """The codec that makes up new values like the column's, and the hidden column of their styles, if any."""
        real, names_entity = self.real, self._names_entities(name)
        fit = fit_text if real.kinds[name] == "text" else fit_form
        avoid = [real.columns[other].categories for other in real.columns if are_items_of_one_list(name, other)]
        avoid += [self.entity_ids] * bool(names_entity.any())
        form, style = fit(column, real.person, real.noise, name, avoid=avoid)
        style = np.where(names_entity, form.styles, style)
        if is_public.any():  # A category's made-up values need not go with anything.
            return TextCodec(form=form), []
        return self._styles(name, TextCodec(form=form), per_row(style, column.codes, -1), is_constant)

    def _styles(self, name: str, codec: TextCodec, style: Ints, is_constant: bool) -> tuple[TextCodec, list[Encoded]]:
        """The codec with its styles, and their hidden column if there are several. `style` is (rows,)."""
        assert codec.form
        is_common = holders(style, self.real.person, codec.form.styles + 1) >= FEWEST_PEOPLE
        if not is_common.any():
            return codec, []
        hidden = f"{HIDDEN}style of {name}"
        encoded, ranked = self._levels(hidden, style, is_common, is_constant)
        styles = np.where(ranked == codec.form.styles, -1, ranked).tolist()
        if len(styles) == 1:
            return codec.model_copy(update={"styles": styles}), []
        encoded = encoded._replace(design=encoded.design.model_copy(update={"remembered": 0}))
        return codec.model_copy(update={"styles": styles, "style_column": hidden}), [encoded]

    def _names_entities(self, name: str) -> Flags:
        """(levels,): which of the column's values are the ids of real entities, as a counterparty's may be."""
        if self.real.kinds[name] != "identifier":
            return np.zeros(len(self.real.columns[name].categories.levels), bool)
        text = self.real.columns[name].categories.text
        is_id = np.asarray(pc.is_in(text, self.entity_ids.text))
        if name != self.real.roles.get("counterparty"):
            is_id = is_id & ~matches(text, r"^\d{1,5}$")  # Merchant 7 is not card 7.
        return is_id & (is_id.sum() >= _NAMING_SHARE * len(text))


def _is_sticky(values: Floats, real: RealRows) -> bool:
    """Whether entities mostly keep to their own levels, as to their country."""
    is_present = ~np.isnan(values)
    is_pair = ~real.is_first[1:] & is_present[1:] & is_present[:-1]  # Of each row with the one before.
    if not is_pair.any():
        return False
    changes = np.mean(values[1:][is_pair] != values[:-1][is_pair])

    _, counts = np.unique(values[is_present], return_counts=True)
    repeats_by_chance = np.sum((counts / counts.sum()) ** 2)
    changes_seldom = changes < _FEWER_CHANGES * (1 - repeats_by_chance)
    # The trees see an entity's shares of the first few levels. With more, a weaker habit needs a memory too.
    has_many_levels = len(counts) > SHARED_LEVELS + 1
    return bool(changes_seldom or (has_many_levels and 1 - changes > _MORE_REPEATS * repeats_by_chance))
