"""Entities that repeat a real entity's history, under whatever disguise.

A *view* turns a history into *words*: hashes of, say, runs of its amounts. A *twin* shares many rare words with one
real entity. An `Excess` is a test's share of matches, the share by chance, and its p-value.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ...compiled import Flags, Floats, Hashes, Ints, Longs, OutFloats, OutLongs, at, kernel
from ...streams import seeded
from ...tables.events import Events
from .chance import Excess, allowing_for, excess
from .matching import PLACES, enter
from .tables import SearchedTables
from .words import NO_WORD, EntitySeries, WordView, views

MARGIN = 0.2
"""By how much more than a control's an entity's best match must stand out, as a log ratio of evidence.

Tuned on the simulator and the retail orders; benchmarks/disclosure.py checks it.
"""
FEWEST_ROWS = 3
"""A shorter history is left to the search for rows."""
FEWEST_ENTITIES = 10
"""Real ones with `FEWEST_ROWS`. Fewer are no control."""
_FEWEST_SHUFFLED, _MOST_SHUFFLES = 200, 20
"""A small table is dealt out anew until its control has so many entities, but only so many times."""
_KEPT = 0.25
"""The share of its words that a twin is taken to keep through its disguise."""
_WEAK = 10.0
"""In nats: evidence that chance gives easily. It keeps a ratio of two weak matches near 1."""
_ASKED, _LONGEST, _MOST_HOLDERS = 2000, 48, 256
"""These bound the cost: the entities asked about, the rows of each, and the real entities that a word may have."""


class Twins(NamedTuple):
    """The test for twins in one view."""

    about: str
    """The view, to follow "alike in"."""
    excess: Excess


def twins(tables: SearchedTables, names: Sequence[str]) -> list[Twins]:
    """A test in each view and, last, in all together, with p-values that allow for the others.

    There are two controls: real entities against the other real ones, and the table's own rows dealt out anew.
    """
    real, synthetic, random = tables.real.parts[0], tables.synthetic.parts[0], seeded(0, "twins")
    if not synthetic.ids or synthetic.sizes.max() < FEWEST_ROWS:
        return []
    if np.count_nonzero(real.sizes >= FEWEST_ROWS) < FEWEST_ENTITIES:
        return []
    real_histories = EntitySeries.of(real, names)
    all_views = list(views(real_histories, real.schema.roles["time"]))

    # The queries are the table's entities, then their shuffled copies, and last some real entities.
    asked, control = (_drawn(side, random) for side in (synthetic, real))
    asked_histories = EntitySeries.of(asked, names, _LONGEST)
    shuffles = min(_MOST_SHUFFLES, math.ceil(_FEWEST_SHUFFLED / asked.entities))
    shuffled = [asked_histories.shuffled(random) for _ in range(shuffles)]
    queries = [asked_histories, *shuffled, EntitySeries.of(control, names, _LONGEST)]

    parts = (part for part in tables.real_parts() if part.ids)
    searched = ((part, EntitySeries.of(part, names) if place else real_histories) for place, part in enumerate(parts))
    standing_out, best_match = _best_twins(all_views, queries, control, searched)
    scores, *controls = np.split(standing_out, [asked.entities, -control.entities])

    def tested(position: int, *, outliers: bool = False) -> Excess:
        """Whether matches stand out more than the controls' do, in the view at this position, or at -1 in all.

        With `outliers`, a few scores far beyond every control's are enough.
        """
        in_view = [control_scores[:, position] for control_scores in controls]
        matches = best_match[: asked.entities, position]
        return excess(scores[:, position], matches, in_view, margin=MARGIN, outliers=outliers)

    # Half of the false alarms go to the views together, which find most disguises.
    tests = [Twins(view.about, allowing_for(2 * len(all_views), tested(at))) for at, view in enumerate(all_views)]
    return [*tests, Twins("all columns together", allowing_for(2, tested(-1, outliers=True)))]


def _best_twins(
    all_views: Sequence[WordView],
    sets: Sequence[EntitySeries],
    control: Events,
    real_parts: Iterable[tuple[Events, EntitySeries]],
) -> tuple[np.ndarray, np.ndarray]:
    """Look through the real table for the entity that shares most rare words with each query.

    Args:
        sets: The queries' histories, set after set. The last are those of the real entities in `control`.
        real_parts: Each part of the real table, with its histories.

    Returns:
        (queries, views + 1) twice, where the last view is all together: how far the best match stands out from the
        runners-up, as a log ratio of evidence; and which real entity it is.
    """
    vocabularies, bags = zip(*(_bags(view, sets) for view in all_views), strict=True)
    queries = sparse.hstack(bags, format="csr").sorted_indices()  # (queries, the words of one view after another)
    view_ends = np.cumsum([len(vocabulary) for vocabulary in vocabularies])

    shape = (queries.shape[0], len(all_views) + 1, PLACES)  # The best few matches, with the best first.
    evidence, matched, entities_before = np.zeros(shape), np.full(shape, -1, np.int64), 0
    for part, histories in real_parts:
        holders, is_rare = _holders(all_views, vocabularies, histories)
        itself = np.full(queries.shape[0], -1, np.int64)  # A real entity must not be its own match.
        itself[-control.entities :] = pd.Index(_ids(part)).get_indexer(_ids(control))
        _weigh(
            *_arrays(queries),
            view_ends,
            itself,
            *_arrays(holders),
            holders.data,
            is_rare,
            part.sizes / len(part),
            entities_before,
            evidence.ravel(),
            matched.ravel(),
        )
        entities_before += part.entities
    best, runner_up = evidence[..., 0], evidence[..., -1]
    return np.log((best + _WEAK) / (runner_up + _WEAK)), matched[..., 0]


def _drawn(events: Events, random: np.random.Generator) -> Events:
    """Up to `_ASKED` entities at random, of those with enough rows."""
    chosen = np.zeros(events.entities, bool)
    chosen[random.permutation(np.flatnonzero(events.sizes >= FEWEST_ROWS))[:_ASKED]] = True
    return events.of_entities(chosen)


def _ids(events: Events) -> Hashes:
    """(entity,): a hash of its id, which is the same in any table."""
    return events.entity.recoded(np.arange(events.entities, dtype=np.int32)).hashes()


def _arrays(matrix: Any) -> tuple[Longs, Ints]:
    """A sparse matrix's `indptr` and `indices`, in the types that the kernel takes."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)


def _counted(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Any:
    """A sparse matrix of how often each (row, column) is listed."""
    return sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape)


def _bags(view: WordView, sets: Sequence[EntitySeries]) -> tuple[pd.Index, Any]:
    """The words that are asked about, and a sparse matrix of (entity, word), through all sets."""
    firsts = np.cumsum([0, *(histories.entity[-1] + 1 for histories in sets)])
    entity = np.concatenate([histories.entity + first for histories, first in zip(sets, firsts, strict=False)])
    words = np.concatenate([view.words(histories) for histories in sets])
    codes, vocabulary = pd.factorize(words[words != NO_WORD])
    return pd.Index(vocabulary), _counted(entity[words != NO_WORD], codes, (firsts[-1], len(vocabulary)))


def _holders(all_views: Sequence[WordView], vocabularies: Sequence[pd.Index], real: EntitySeries) -> tuple[Any, Flags]:
    """A sparse matrix of (word, real entity), with the rows that have each; and which words are rare enough to use."""
    matrices, flags = [], []
    for view, vocabulary in zip(all_views, vocabularies, strict=True):
        codes = vocabulary.get_indexer(view.words(real))
        rows = np.flatnonzero(codes >= 0)
        matrix = _counted(codes[rows], real.entity[rows], (len(vocabulary), real.entity[-1] + 1))
        holders = np.diff(matrix.indptr)
        matrix.data[np.repeat(holders > _MOST_HOLDERS, holders)] = 0
        matrix.eliminate_zeros()
        matrices.append(matrix)
        flags.append(holders <= _MOST_HOLDERS)
    return sparse.vstack(matrices, format="csr"), np.concatenate(flags)


@kernel
def _weigh(
    word_starts: Longs,
    words: Ints,
    view_ends: Longs,
    itself: Longs,
    holder_starts: Longs,
    holders: Ints,
    holder_rows: Ints,
    is_rare: Flags,
    shares_of_rows: Floats,
    entities_before: int,
    best_evidence: OutFloats,
    best_entities: OutLongs,
) -> None:
    """The product of the two sparse matrices, of which only each query's best real entities per view are kept.

    The evidence is a log likelihood ratio. An unrelated entity has a word with the chance p, which grows with its
    rows and the word's; a twin has it with the chance _KEPT + (1 - _KEPT) p.

    Args:
        word_starts, words: Each query's words, ascending, as the `indptr` and `indices` of a sparse matrix.
        view_ends: (view,), the number just after its last word.
        itself: (query,), the real entity that it is, which it does not see; or -1.
        holder_starts, holders, holder_rows: Each word's real entities likewise, and how many of their rows have it.
        is_rare: (word,), whether it is used.
        shares_of_rows: (entity,), its share of this part's rows.
        entities_before: How many entities the earlier parts have.
        best_evidence, best_entities: (query, view, place), flattened. One more view, the last, is of all together.
    """
    entities, view_count = len(shares_of_rows), len(view_ends)
    in_view, in_all = np.zeros(entities), np.zeros(entities)
    met_in_view, met_in_all = np.empty(entities + 1, np.int64), np.empty(entities, np.int64)
    # Most queries with a word see the same holders' rows, so a word's evidence is kept until their number differs.
    evidence_of_holder, evidence_is_for = np.empty(len(holders)), np.full(len(is_rare), -1, np.int64)
    for query in range(len(itself)):
        position, count_in_all = word_starts[query], 0
        for view in range(view_count):
            count_in_view, if_none_shared = 0, 0.0
            while position < word_starts[query + 1] and words[position] < view_ends[view]:
                word = words[position]
                position += 1
                if not is_rare[word]:
                    continue
                if_none_shared += np.log(1 - _KEPT)
                entries, rows_with_word = range(holder_starts[word], holder_starts[word + 1]), 0
                for entry in entries:
                    rows_with_word += holder_rows[at(entry)] * (holders[at(entry)] != itself[query])
                if evidence_is_for[word] != rows_with_word:
                    evidence_is_for[word] = rows_with_word
                    for entry in entries:
                        chance = min(1.0, rows_with_word * shares_of_rows[holders[entry]])
                        evidence_of_holder[entry] = np.log(1 + _KEPT / (1 - _KEPT) / chance)
                for entry in entries:
                    holder = holders[at(entry)]
                    if holder != itself[query]:
                        met_in_view[at(count_in_view)] = holder  # The next overwrites it, unless it is new.
                        count_in_view += in_view[at(holder)] == 0
                        in_view[at(holder)] += evidence_of_holder[at(entry)]
            ranking = (query * (view_count + 1) + view) * PLACES
            for entity in met_in_view[:count_in_view]:
                evidence = in_view[entity] + if_none_shared
                in_view[entity] = 0
                if evidence > 0:
                    enter(best_evidence, best_entities, ranking, evidence, entities_before + entity)
                    if in_all[entity] == 0:
                        met_in_all[count_in_all] = entity
                        count_in_all += 1
                    in_all[entity] += evidence
        ranking = (query * (view_count + 1) + view_count) * PLACES
        for entity in met_in_all[:count_in_all]:
            enter(best_evidence, best_entities, ranking, in_all[entity], entities_before + entity)
            in_all[entity] = 0
