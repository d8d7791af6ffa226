"""Rows that equal real ones or lie near them, in all or within a class.

`SearchedTables` has the real and the synthetic table, each in parts, and `names` are the columns that are compared.
`Queries` are rows prepared for the search. A *control* is rows known to be no copies, which show what chance gives. An
`Excess` is a test's share of matches, the share by chance, and its p-value.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from ...compiled import Flags, Hashes, Longs
from ...engine.kernels.grouping import changes
from ...streams import seeded
from ...tables.events import Events
from ...tables.ordering import row_hashes
from ..metrics.scopes import Scope
from ..metrics.showing import class_labels
from .chance import FEWEST, Excess, allowing_for, excess
from .hash_ranges import HashRanges
from .matching import Queries, SearchScale, best_matches
from .tables import SearchedTables, WholeTable

MARGIN = 1.5
"""In nats. Tuned on the simulator and the retail orders; benchmarks/disclosure.py checks it."""
_EQUAL_MARGIN = 2
"""A generator that favours common values may equal real rows this many times as often as they equal each other."""
_ASKED, _ASKED_RESCALED, _ASKED_IN_CLASSES = 4000, 500, 2000
"""How many rows are searched for: as they are, rescaled, and in all small classes together. They bound the cost."""
_FEWEST_IN_CONTROL = 200
"""Fewer real rows would not show what chance does."""


class CopiedRows(NamedTuple):
    """One test of a group of synthetic rows."""

    which: str
    """To follow "3% of"."""
    part: float
    """Their share of the table."""
    exact: bool
    excess: Excess


class _Group(NamedTuple):
    """Synthetic rows that are tested together, and real ones as their control. See `CopiedRows` for the rest."""

    which: str
    part: float
    synthetic: Queries
    control: Queries


def copied_rows(tables: SearchedTables, names: Sequence[str]) -> list[CopiedRows]:
    """Every test of the rows in these columns, with p-values that allow for the others.

    The first is of near copies among all rows.
    """
    if len(names) < 2 or len(tables.real.parts[0]) < FEWEST:
        return []
    tests = [*_near_rows(tables, names), _equal_rows(tables, names)]
    return [test._replace(excess=allowing_for(len(tests), test.excess)) for test in tests]


def _owners(events: Events, *, by_row: bool) -> Hashes:
    """(row,): a hash of its entity or, with `by_row`, of its position. Rows of one owner do not match.

    Without `by_row`, a table without ids has 0 throughout. That means no owner, so its rows may match any.
    """
    if by_row:
        return row_hashes([np.arange(1, len(events) + 1, dtype=np.uint64)], len(events))
    return events.ids.hashes() if events.ids else np.zeros(len(events), np.uint64)


def _has_few_entities(real: WholeTable) -> bool:
    """Whether other entities are too few to show chance. A real row is then held against all rows but itself."""
    return real.parts[0].entities < FEWEST


def _near_rows(tables: SearchedTables, names: Sequence[str]) -> Iterator[CopiedRows]:
    """A test for near copies, in these columns, of each of the `_groups`.

    Each group has two controls: real rows against other entities' rows, and its own values in new rows. The second
    allows for a generator that reuses each column's real values, and still copies no row.
    """
    scale, random = SearchScale(tables.real_parts(), names), seeded(0, "rows")
    owners_of = partial(_owners, by_row=_has_few_entities(tables.real))
    groups = list(_groups(tables, scale, owners_of(tables.real.parts[0]), random))
    sets = [
        queries for group in groups for queries in (group.synthetic, group.control, group.synthetic.shuffled(random))
    ]
    matches = best_matches(scale, Queries.joined(sets), ((part, owners_of(part)) for part in tables.real_parts()))
    ends = np.cumsum([len(queries.owners) for queries in sets])
    scores, matched = np.split(matches.standing_out, ends), np.split(matches.row, ends)
    for group, first in zip(groups, range(0, len(sets), 3), strict=True):
        controls = scores[first + 1 : first + 3]
        if len(scores[first]) < FEWEST:  # A few rows, shuffled, are often the same rows.
            controls = controls[:1]
        yield CopiedRows(group.which, group.part, False, excess(scores[first], matched[first], controls, margin=MARGIN))


def _groups(
    tables: SearchedTables, scale: SearchScale, owners: Hashes, random: np.random.Generator
) -> Iterator[_Group]:
    """All rows, as they are and rescaled; the rows that scoring drops; and each small class.

    Args:
        scale: That of the real table.
        owners: (row,), of the real table's first part, from which the controls are drawn.
    """
    real, synthetic = tables.real.parts[0], tables.synthetic
    table, picker = synthetic.parts[0], _Picker(real, owners, scale, random)
    ordinary = picker.any_rows(real, _ASKED)
    yield _Group("the rows", 1, picker.asked(synthetic.parts, _ASKED), picker.control(ordinary))

    # Ranked within their own table, numbers undo a shift of all times or a change of currency.
    some = table.take(picker.any_rows(table, _ASKED_RESCALED))
    rescaled = SearchScale(synthetic, scale.names).queries(some)
    as_many = picker.control(random.permutation(ordinary)[: len(some)])
    yield _Group("the rows, once shifted or scaled back,", 1, rescaled, as_many)

    if synthetic.dropped:
        dropped = len(synthetic.dropped[0])
        share, queries = dropped / (dropped + len(table)), picker.asked(synthetic.dropped, _ASKED)
        yield _Group("the rows without an entity or a time", share, queries, picker.control(ordinary))

    # Among all rows, copies of a small class such as the frauds would go unnoticed.
    small = {value: rows for value, rows in real.classes().items() if rows.mean() <= 0.5}
    labels = class_labels(real)
    for value, rows in small.items():
        most = max(_FEWEST_IN_CONTROL, _ASKED_IN_CLASSES / len(small))
        queries = picker.asked(synthetic.parts, most, value)
        if len(queries.owners):
            share, control = float(np.mean(_in_class(table, value))), picker.control(picker.among(rows, most))
            yield _Group(f"the rows of the class {labels[value]!r}", share, queries, control)


class _Picker(NamedTuple):
    """Picks rows at random, as queries for a search of the real table."""

    real: Events
    owners: Hashes
    scale: SearchScale
    random: np.random.Generator

    def among(self, rows: Flags, most: float) -> Longs:
        """The positions of up to `most` of the flagged rows."""
        positions = np.flatnonzero(rows)
        return np.sort(self.random.choice(positions, min(len(positions), int(np.ceil(most))), replace=False))

    def any_rows(self, table: Events, most: float) -> Longs:
        """The positions of up to `most` of the table's rows."""
        return self.among(np.ones(len(table), bool), most)

    def asked(self, parts: Sequence[Events], most: float, value: str | None = None) -> Queries:
        """About `most` rows from all these parts, of the class `value` if one is given."""
        pieces = []
        for part in parts:
            rows = np.ones(len(part), bool) if value is None else _in_class(part, value)
            pieces.append(self.scale.queries(part.take(self.among(rows, most / len(parts)))))
        return Queries.joined(pieces)

    def control(self, rows: Longs) -> Queries:
        """These real rows, which show what chance does. Others fill them up, if they are too few for that."""
        rows = np.union1d(rows, self.any_rows(self.real, max(0, _FEWEST_IN_CONTROL - len(rows))))
        return self.scale.queries(self.real.take(rows), self.owners[rows])


def _in_class(events: Events, value: str) -> Flags:
    """(row,): whether its label has this value."""
    return Scope(value, events.schema.roles["label"], value).rows(events)


def _equal_rows(tables: SearchedTables, names: Sequence[str]) -> CopiedRows:
    """The test for rows that equal a real one in all these columns, with the two controls of `_near_rows`.

    Unlike that search, this asks about every row, so it finds a few dozen copies among millions. For that,
    the real control is of all parts too: a small one could not rule out that chance gives so few.
    """
    random = seeded(0, "equal rows")

    def hashes(events: Events) -> Hashes:
        return row_hashes((events.column(name).hashes() for name in names), len(events))

    def shuffled(events: Events) -> Hashes:
        rows = random.permutation(len(events))
        columns = (events.column(name).hashes()[np.roll(rows, random.integers(len(rows)))] for name in names)
        return row_hashes(columns, len(events))

    owners_of = partial(_owners, by_row=_has_few_entities(tables.real))
    rows = equal = distinct_equal = mixed_equal = real_rows = real_equal = 0
    ranges = max(len(tables.real.parts), len(tables.synthetic.parts))
    with HashRanges(ranges, fields=2) as all_real, HashRanges(ranges) as all_synthetic, HashRanges(ranges) as all_mixed:
        for part in tables.synthetic:
            all_synthetic.add(hashes(part))
            all_mixed.add(shuffled(part))
        for position, part in enumerate(tables.real_parts()):
            is_control = position < len(tables.real.parts)  # The dropped rows and the holdout come after.
            all_real.add(hashes(part), owners_of(part), np.full(len(part), is_control, np.uint64))
        for (known, owners, in_control), [synthetic], [mixed] in zip(all_real, all_synthetic, all_mixed, strict=True):
            real_rows += int(in_control.sum())
            real_equal += int(in_control[_has_another_owner(known, owners)].sum())
            found = _among(synthetic, known)
            rows += len(synthetic)
            equal += len(found)
            distinct_equal += len(np.unique(found))
            mixed_equal += len(_among(mixed, known))

    def p_value(control_hits: int, control_rows: int) -> float:
        """Given the number of hits on both sides, the table's are binomial. Each real row counts once."""
        weight = _EQUAL_MARGIN * rows
        return float(bdtrc(distinct_equal - 1, distinct_equal + control_hits, weight / (weight + control_rows)))

    controls = [(real_equal, real_rows), (mixed_equal, rows)]
    chance = max(hits / asked for hits, asked in controls)
    largest_p = max(p_value(hits, asked) for hits, asked in controls)
    share = equal / rows
    copied = (share - chance) / (1 - chance) if share > chance else 0
    return CopiedRows("the rows", 1, True, Excess(share, chance, largest_p, copied))


def _among(hashes: Hashes, known: Hashes) -> Hashes:
    """Those of the hashes that are among the `known` ones, which are sorted."""
    return hashes[known.take(np.searchsorted(known, hashes), mode="clip") == hashes] if len(known) else hashes[:0]


def _has_another_owner(hashes: Hashes, owners: Hashes) -> Flags:
    """(row,): whether a row of another owner has the same hash. The hashes are sorted."""
    run = np.cumsum(changes(hashes))  # Numbers each stretch of equal hashes.
    is_shared = np.zeros(len(hashes) + 1, bool)
    is_shared[run[changes(owners) & ~changes(hashes)]] = True
    return np.asarray(is_shared[run])
