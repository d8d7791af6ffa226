"""The one way from the real rows to anything else.

A query names an *encoding*, which turns each history into counts. The curator adds those up person by person, scales
each person's vector to a length of at most 1, sums over people, and adds noise. Nothing else leaves it.
"""

from collections.abc import Callable, Mapping, Sequence
from math import prod

import numpy as np
from scipy import sparse

from ...compiled import Ints, Longs
from ...tables.columns import Categories
from ...tables.sources import Source
from .answers import Answer, Axis
from .declared import Declared
from .encodings import Encoding
from .noise import MOST_KEYS, UNIT, Accountant
from .reading import People, read_people

_SHORT_OF_ONE = 1 - 1e-9
"""A vector is scaled to this length, so that the rounding of floats cannot take it beyond 1."""


class Curator:
    """Answers each query of `shares` at most once, for that share of the budget."""

    def __init__(self, source: Source, declared: Declared, shares: Mapping[str, float], accountant: Accountant) -> None:
        self._people = read_people(source, declared)
        self._shares, self._accountant = shares, accountant
        self.answers: dict[str, Answer] = {}

    def deviation(self, name: str) -> float:
        """That of the noise which this query gets. It depends on no data."""
        return self._accountant.deviation(self._shares[name])

    def histogram(self, name: str, encoding: Encoding, outcomes: int, axes: Sequence[Axis] = ()) -> Answer:
        """The counts of an outcome by these axes. Every person who has any counts with a length of 1."""
        observed, shape = encoding(self._people), (*(len(axis.edges) + 1 for axis in axes), outcomes)
        is_counted = (observed.outcome >= 0) & (observed.outcome < outcomes)
        places = [*(axis.place_of(observed.features[axis.feature]) for axis in axes), observed.outcome]
        cell = np.ravel_multi_index([place[is_counted] for place in places], shape)
        person = self._people.person[observed.history[is_counted]]
        weight = np.broadcast_to(observed.weight, is_counted.shape)[is_counted]
        counts = sparse.csr_array((weight, (person, cell)), (len(self._people.person), prod(shape)))
        noisy = self._accountant.noisy(_bounded_sums(counts, stretch=True), self._unspent(name))
        return self._answer(name, noisy.reshape(shape), axes=axes)

    def totals(self, name: str, parts_of: Callable[[People], sparse.csr_array]) -> Answer:
        """The sums of (histories, totals), where a person counts with the mean of their histories."""
        person = self._people.person
        means = sparse.csr_array((1 / np.bincount(person)[person], (person, np.arange(len(person)))))
        sums = _bounded_sums(means @ parts_of(self._people), stretch=False)
        return self._answer(name, self._accountant.noisy(sums, self._unspent(name)))

    def common_values(self, name: str, encoding: Callable[[People], Categories]) -> Answer:
        """The values of a column that many people hold, the commonest first."""
        values = encoding(self._people).canonical()  # Its levels then lie in an order that no row decides.
        is_present = values.codes >= 0
        person, levels = self._people.person[self._people.entity[is_present]], max(len(values.levels), 1)
        holder, level = _most_used(person, values.codes[is_present], levels)
        held = sparse.csr_array((np.ones(len(holder)), (holder, level)), shape=(len(self._people.person), levels))
        sums = _bounded_sums(held, stretch=True)

        # The accountant gets each value in hexadecimal, whatever characters it has.
        texts = values.text.to_pylist()
        by_value = {texts[level].encode().hex(): int(sums[level]) for level in np.flatnonzero(sums)}
        released = self._accountant.noisy_above_threshold(by_value, self._unspent(name))
        keys = sorted(released, key=lambda key: (-released[key], key))
        noisy = np.array([released[key] for key in keys], np.int64)
        return self._answer(name, noisy, values=[bytes.fromhex(key).decode() for key in keys])

    def _unspent(self, name: str) -> float:
        assert name not in self.answers, f"{name} was asked before"
        return self._shares[name]

    def _answer(self, name: str, noisy: Longs, axes: Sequence[Axis] = (), values: Sequence[str] = ()) -> Answer:
        """Keeps the noisy sums, in people, as the answer to this query."""
        self.answers[name] = Answer(
            share=self._shares[name],
            deviation=self.deviation(name),
            counts=noisy / UNIT,
            axes=list(axes),
            values=list(values),
        )
        return self.answers[name]


def _most_used(person: Ints, level: Ints, levels: int) -> tuple[Longs, Longs]:
    """The pairs of a person and one of their `MOST_KEYS` most used levels, from such a pair for each row.

    Of levels that are used as often, the first are kept.
    """
    pairs, uses = np.unique(person.astype(np.int64) * levels + level, return_counts=True)
    person_of_pair, level_of_pair = np.divmod(pairs, levels)
    order = np.lexsort((-uses, person_of_pair))
    person_of_pair, level_of_pair = person_of_pair[order], level_of_pair[order]
    rank = np.arange(len(pairs)) - np.searchsorted(person_of_pair, person_of_pair)  # Among the person's own.
    return person_of_pair[rank < MOST_KEYS], level_of_pair[rank < MOST_KEYS]


def _bounded_sums(by_person: sparse.csr_array, *, stretch: bool) -> Longs:
    """(cells,): the sum of the lines of (people, cells), each as whole numbers of a length of at most `UNIT`.

    A longer line is scaled down and, with `stretch`, a shorter one up.
    """
    by_person.sum_duplicates()
    # These arrays have one element for each stored cell of each person.
    weights = np.nan_to_num(by_person.data.astype(float), posinf=0, neginf=0)
    person = np.repeat(np.arange(by_person.shape[0]), np.diff(by_person.indptr))
    length = np.sqrt(np.bincount(person, weights**2))[person]  # That of the person's whole line.
    scaled = weights / np.maximum(length, 1e-100 if stretch else 1)
    whole = np.trunc(scaled * (UNIT * _SHORT_OF_ONE)).astype(np.int64)  # Towards zero, so that no line grows.

    sums = np.zeros(by_person.shape[1], np.int64)
    np.add.at(sums, by_person.indices, whole)
    return sums
