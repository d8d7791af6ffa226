"""How many people stand behind a value, and how much one of them may count."""

import hashlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..compiled import Flags, Floats, Longs
from ..streams import seeded
from ..tables.events import Events

Codes = NDArray[np.integer[Any]]

FEWEST_PEOPLE = 10
"""No value is named, and no figure is matched, that rests on fewer real people."""
NEXT_FEW = 4
HEADROOM = 1.5
"""No person counts for more than `HEADROOM` times the one who has the rank `NEXT_FEW`."""


def holders(codes: Codes, person: Codes, levels: int) -> Longs:
    """(levels,): how many people hold each code. `codes` and `person` are (rows,), and the code -1 is null."""
    present = codes >= 0
    # Each row's person and code as one number. Sorted, the first of each run stands for one holder of that code.
    pairs = np.sort(person[present].astype(np.int64) * levels + codes[present])
    is_first = np.ones(len(pairs), bool)
    is_first[1:] = pairs[1:] != pairs[:-1]
    return np.bincount(pairs[is_first] % max(levels, 1), minlength=levels)


def weight_bound(amounts: Floats) -> float:
    """The most that one person may add to a total, given (people,) what each would add.

    It is 0 where only a few people add anything. So a heavy tail stays, and a lone outlier goes.
    """
    if len(amounts) < NEXT_FEW:
        return 0.0
    return HEADROOM * float(np.partition(amounts, -NEXT_FEW)[-NEXT_FEW])


def row_weights(person: Codes) -> Floats:
    """(people,): what each of a person's rows counts for, under `weight_bound`. `person` is (rows,)."""
    rows = np.bincount(person).astype(float)
    return np.minimum(max(weight_bound(rows), 1) / rows.clip(min=1), 1)


def bounded_counts(codes: Codes, person: Codes, levels: int, weights: Floats | None = None) -> Floats:
    """(levels,): the rows with each code, where no person counts for much more than the next few who have that code.

    The limit is `weight_bound` within each code, and at least one row.

    Args:
        codes, person: (rows,).
        weights: (people,), from `row_weights`. By default each row counts in full.
    """
    # One entry for each pair of a code and a person who has it, code by code and with the most rows first.
    people = int(person.max(initial=0)) + 1
    pairs, counts = np.unique(codes.astype(np.int64) * people + person, return_counts=True)
    code, holder = np.divmod(pairs, people)
    rows = counts * (1.0 if weights is None else weights[holder])
    order = np.lexsort((-rows, code))
    code, rows = code[order], rows[order]

    rank_in_code = 1 + np.arange(len(code)) - np.searchsorted(code, code)
    is_at_rank = rank_in_code == NEXT_FEW
    bound = np.ones(levels)
    bound[code[is_at_rank]] = np.maximum(HEADROOM * rows[is_at_rank], 1)
    return np.asarray(np.bincount(code, np.minimum(rows, bound[code]), levels), float)


@dataclass(frozen=True)
class Noise:
    """The randomness that protects people. It is seeded from the real table's content, and never by the user's seed.

    So the same table always gets the same noise, and drawing more seeds cannot average it away.
    """

    seed: int

    @classmethod
    def of(cls, real: Events) -> Self:
        """The noise for this table. It depends neither on the order of the rows nor on the file's types."""
        content = hashlib.sha256(np.sort(real.time).tobytes())
        for column in (real.entity, *real.columns.values()):
            content.update(column.hashes().sum().tobytes())
        return cls(int.from_bytes(content.digest()[:16]))

    def stream(self, *purpose: object) -> np.random.Generator:
        """Random numbers of their own for this purpose."""
        return seeded(self.seed, *purpose)

    def are_enough(self, people: Longs, *purpose: object) -> Flags:
        """Whether each count of people reaches a threshold of its own, which is 10 to 19 with equal chances.

        So fewer than ten are never enough, and one more holder raises a value's chance by only a tenth.
        """
        thresholds = FEWEST_PEOPLE + self.stream("threshold", *purpose).integers(0, FEWEST_PEOPLE, len(people))
        return np.asarray(people >= thresholds)
