"""The form of a column of identifiers, which makes new ones."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict

from ...compiled import Flags, Hashes, Ints, Longs
from ...streams import seeded
from .blocked import Blocked
from .strings import salted_hashes
from .templates import Template

_SMALLEST_BATCH, _LARGEST_BATCH = 1_000, 2_000_000
"""How many values are tried at once: enough to tell a full template, and few enough for the memory."""
_LEAST_YIELD = 0.02
"""A template is full when a smaller share of the values tried is new and not blocked."""
_FIRST_YIELD = 0.4
"""That share as it is expected of a fresh template. About half of all values are blocked."""
_AMPLE_ROOM = 10_000
"""With so many possible values for each one written, even many seeds together write too few to show a hole."""
_DESCRIBED = 3


class Style(BaseModel):
    """One look that values have, such as the cards of one BIN, or the addresses at one mail domain."""

    model_config = ConfigDict(frozen=True)

    templates: tuple[Template, ...]
    weights: tuple[int, ...]
    """How many people hold each template."""
    people: int


class IdentifierForm(BaseModel):
    model_config = ConfigDict(frozen=True)

    by_style: tuple[Style, ...]
    """The commonest first."""
    blocked: Blocked
    fragments: dict[str, int]
    """The real prefixes and mail domains that may be written, each with its number of people."""
    rises: bool
    """Whether the real values rise with the time."""

    @property
    def styles(self) -> int:
        return len(self.by_style)

    def new_values(self, style: Ints, random: np.random.Generator) -> pa.Array:
        """(entries,): a distinct new value in each entry's style, as text. None is a real one."""
        templates = [template for each in self.by_style for template in each.templates]
        template_of_entry = self._chosen_templates(style, random)
        # Round by round, the new values and the entries that they are for.
        values, entries = [pa.array([], pa.large_string())], [np.empty(0, np.int64)]
        taken = np.empty(0, np.uint64)  # The sorted hashes of those values.
        waiting = random.permutation(len(style))

        # Two templates can give the same value. One entry keeps it, and the other waits for the next round.
        while len(waiting):
            waiting = waiting[np.argsort(template_of_entry[waiting], kind="stable")]
            counts = np.bincount(template_of_entry[waiting])
            by_template = [self._distinct(templates[i], counts[i], taken, random) for i in np.flatnonzero(counts)]
            drawn = pa.concat_arrays(by_template)  # In the order of `waiting`.
            hashes = salted_hashes(drawn, self.blocked.salt)
            is_repeat = pd.Index(hashes).duplicated()
            values.append(drawn.filter(~is_repeat))
            entries.append(waiting[~is_repeat])
            waiting, taken = waiting[is_repeat], np.sort(np.append(taken, hashes))
        return pa.concat_arrays(values).take(np.argsort(np.concatenate(entries)))

    def new_keys(self, rows: int, random: np.random.Generator) -> pa.Array:
        """(rows,): a distinct new value for each row, in time order. They rise if the real ones do."""
        style = _weighted([each.people for each in self.by_style], rows, random)
        keys = self.new_values(style, random)
        return keys.take(counting_order(keys)) if self.rises else keys

    def describe(self) -> str:
        """The commonest templates, for `synfid describe`."""
        patterns = list(dict.fromkeys(each.templates[0].describe() for each in self.by_style))
        others = len(patterns) - _DESCRIBED
        return ", ".join(patterns[:_DESCRIBED]) + (f" and {others} more" if others > 0 else "")

    def _chosen_templates(self, style: Ints, random: np.random.Generator) -> Longs:
        """(entries,): a position among all styles' templates."""
        chosen, first = np.zeros(len(style), np.int64), 0
        for number, each in enumerate(self.by_style):
            entries = np.flatnonzero(style == number)
            chosen[entries] = first + _weighted(list(each.weights), len(entries), random)
            first += len(each.templates)
        return chosen

    def _distinct(self, template: Template, count: int, taken: Hashes, random: np.random.Generator) -> pa.Array:
        """`count` values that are neither blocked nor among the sorted `taken`."""
        if template.capacity < _AMPLE_ROOM * int(count):
            # Every seed then writes the same values, so that more seeds show no more of what is not blocked.
            random = seeded(self.blocked.salt, template.model_dump_json())
        found, recent_yield = pa.array([], pa.large_string()), _FIRST_YIELD
        while len(found) < count:
            batch = int(np.clip((count - len(found)) / recent_yield, _SMALLEST_BATCH, _LARGEST_BATCH))
            tried = template.draw(batch, random)
            is_free = ~self.blocked.covers(tried) & ~_is_among(salted_hashes(tried, self.blocked.salt), taken)
            before, found = len(found), pa.concat_arrays([found, tried.filter(is_free)])
            found = found.filter(~pd.Index(salted_hashes(found, self.blocked.salt)).duplicated())
            recent_yield = (len(found) - before) / batch
            if recent_yield < _LEAST_YIELD:
                template, recent_yield = template.roomier(), _FIRST_YIELD
        return found[:count]


def counting_order(text: pa.Array) -> Longs:
    """The positions that sort the values as a counter would: `card_9` before `card_10`."""
    table = pa.table({"length": pc.binary_length(text), "text": text})
    return np.asarray(pc.sort_indices(table, [("length", "ascending"), ("text", "ascending")]), np.int64)


def _weighted(weights: list[int], count: int, random: np.random.Generator) -> Ints:
    """(count,): positions drawn in proportion to the weights. A weight of 0 counts as 1."""
    shares = np.maximum(weights, 1)
    return random.choice(len(shares), count, p=shares / shares.sum()).astype(np.int32)


def _is_among(hashes: Hashes, ascending: Hashes) -> Flags:
    """Whether each hash is in the sorted array: only then do its places from the left and from the right differ."""
    return np.asarray(np.searchsorted(ascending, hashes, "right") > np.searchsorted(ascending, hashes))
