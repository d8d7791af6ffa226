"""Made-up text in place of free text. Only its length is like the real text's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict

from ...compiled import Ints, Longs
from ...tables.columns import Categories, per_row
from ..holders import Noise, holders
from .strings import salted_hashes
from .templates import Template, pronounceable

_WORD_LENGTH = 6
_WORDS = 1_000
"""Few beside the 400,000 possible ones, so that the lack of a word says nothing."""
_WORD_COUNTS = np.unique(np.round(1.4 ** np.arange(20))).astype(np.int64)
"""The lengths that a text may have, in made-up words: 1, 2, 3, 4, 5, 8, 11 and so on."""
_USUAL_WORDS = 3
"""For a column in which too few people share any length."""


class TextForm(BaseModel):
    model_config = ConfigDict(frozen=True)

    word_counts: tuple[int, ...]
    """The length of each style's texts, the commonest first."""
    words: tuple[str, ...]
    """Made up. None is in a real text."""

    @property
    def styles(self) -> int:
        return len(self.word_counts)

    @property
    def fragments(self) -> dict[str, int]:
        """No real text is written."""
        return {}

    def new_values(self, style: Ints, random: np.random.Generator) -> pa.Array:
        """(entries,): a distinct text of each entry's style."""
        text = self._texts(np.array(self.word_counts)[style], random)
        # A text that repeats an earlier one gains a word, until none does.
        while (is_repeat := pd.Index(salted_hashes(text, 0)).duplicated()).any():
            further_words = self._texts(np.ones(is_repeat.sum(), np.int64), random)
            longer = pc.binary_join_element_wise(text.filter(is_repeat), further_words, _space())
            text = pc.replace_with_mask(text, is_repeat, longer)
        return text

    def describe(self) -> str:
        shortest, longest = min(self.word_counts), max(self.word_counts)
        return f"{shortest} to {longest} made-up words" if shortest < longest else f"made-up words, {longest} to a cell"

    def _texts(self, word_counts: Longs, random: np.random.Generator) -> pa.Array:
        """A text for each of the counts: so many of the made-up words, drawn at random and joined by spaces."""
        words = pa.array(self.words, pa.large_string()).take(random.integers(0, len(self.words), word_counts.sum()))
        return pc.binary_join(pa.LargeListArray.from_arrays(np.append(0, np.cumsum(word_counts)), words), _space())


def fit_text(
    column: Categories, person: Ints, noise: Noise, name: str, *, avoid: Sequence[Categories] = ()
) -> tuple[TextForm, Ints]:
    """The form of a column of free text, and (levels,) each level's style. The arguments are those of `fit_form`."""
    # (levels,): how many made-up words, with spaces, would be as long as each text, and its band in `_WORD_COUNTS`.
    fitting_words = (np.asarray(pc.utf8_length(column.text)) + 1) // (_WORD_LENGTH + 1)
    band = np.maximum(np.searchsorted(_WORD_COUNTS, fitting_words, "right") - 1, 0).astype(np.int32)

    # Each band that enough people have is a style, the commonest first. Any other takes the nearest style.
    people = holders(per_row(band, column.codes, -1), person, len(_WORD_COUNTS))
    common = np.flatnonzero(noise.are_enough(people, "text", name))
    commonest_first = common[np.argsort(-people[common], kind="stable")]
    word_counts = _WORD_COUNTS[commonest_first].tolist() or [_USUAL_WORDS]
    style_of_band = np.abs(_WORD_COUNTS[:, None] - word_counts).argmin(axis=1).astype(np.int32)

    words = _made_up_words([column, *avoid], noise.stream("words", name))
    return TextForm(word_counts=tuple(word_counts), words=words), style_of_band[band]


def _made_up_words(real: Sequence[Categories], random: np.random.Generator) -> tuple[str, ...]:
    """Distinct words that can be read aloud, and that no text of these columns has."""
    real_text = pc.utf8_lower(pa.concat_arrays([column.text for column in real]))
    real_words = pc.unique(pc.split_pattern_regex(real_text, "[^a-z]+").flatten())
    words = pc.unique(Template(alphabets=tuple(pronounceable(_WORD_LENGTH))).draw(_WORDS, random))
    return tuple(words.filter(pc.invert(pc.is_in(words, real_words))).to_pylist())


def _space() -> pa.Scalar:
    return pa.scalar(" ", pa.large_string())
