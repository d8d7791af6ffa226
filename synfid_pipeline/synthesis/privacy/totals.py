"""The totals that are measured for calibration: for each rule and scope, the entities flagged and their alerts.

A rule across entities is left out. One person can change any number of others' alerts under it, so it has no bound.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ...compiled import Floats, Longs
from ...engine.rules import Rule, rules_from
from ...engine.triggers import run_rules
from ...evaluation.decision.drafting.drafts import drafts_of, thresholds_of
from ...evaluation.decision.drafting.vocabulary import vocabulary_of
from ...evaluation.metrics.scopes import scopes_of
from ...evaluation.metrics.subsets import Subset
from ...tables.events import Events
from .answers import Measurement
from .budget import BUSIEST, GRID, TEAM
from .declared import Declared

_OF_WINDOWS = [
    "count(window=W) > X",
    "sum({amount}, window=W) > X",
    "count(window=W, where={amount} > {large}) > X",
    "count(window=W, where={amount} < {small}) > X",
    "std({amount}, window=W) > X",
    "{amount} / mean({amount}, window=W, past=True) > X",
    "distinct({party}, window=W) > X",
    "count(by=[entity, {party}], window=W) > X",
]
_FORMS = [
    *(form.replace("W", f"{{{length}}}") for form in _OF_WINDOWS for length in ("short", "medium", "long")),
    "count() > X",
    "sum({amount}) > X",
    "{amount} > X",
    "since_previous() > X",
    "count(by=[entity, {amount}], window={window}) > X",
    "count(window={window}, where={is}) > X",
]
"""Of the further rules. `decision.drafting` explains how they are written."""
_DRAFTS, _DRAFTS_OF_A_LARGE_TABLE, _LARGE_TABLE = 110, 60, 500_000
"""Rules that are alike share their noise, so more cost little privacy. From so many rows on they cost too much time."""
_SHARES_FLAGGED = np.array([0.015, 0.05, 0.2])
_RULES_AT_ONCE = 64
_FEWEST = 10
"""A total to which fewer entities are expected to add is not worth its noise."""
_RARITY = 0.5
"""A total's weight falls with this power of its size: a small one needs less noise for the same relative error."""
_WHOLE_TABLE: list[tuple[str | None, str | None]] = [(None, None)]
MEASURES = 2
"""Of each rule in each scope: the entities flagged, and the alerts."""

# Whose parts in a query are cut. Each rank is in people for each one that the noise may add, so a larger table or
# budget reaches further.
_CAP_RANK, _HEADROOM = 1, 1.5
"""A history's alerts count up to so many times those of the person with this rank in the sketch. The real table's
busiest people are often more extreme than any there."""
_LENGTH_RANK = 60
"""A vector that is longer than that of the person with this rank is scaled down."""
_CAP_RANK_IN_SUM, _HEADROOM_IN_SUM, _SUM_RANK = 0.3, 3, 0.6
"""The same for a query that sums a history's parts. Only the very busiest reach its bounds."""


def within_entities(rules: Sequence[Rule], roles: dict[str, str]) -> list[Rule]:
    """The rules under which an entity's alerts depend on its own rows alone, each once, in a fixed order."""
    entity = roles["entity"]
    own = {rule.when.key: rule for rule in rules if not rule.spans_entities(entity) and not _matches(rule)}
    return [own[key] for key in sorted(own)]


def _matches(rule: Rule) -> bool:
    """Whether a window matches one column with another, as a payer with a payee."""
    return any(match.theirs != match.ours for span in rule.meaning.spans for match in span.matches)


def rules_of(how: Measurement, teams: Sequence[Rule], declared: Declared) -> list[Rule]:
    """Those whose totals it counts."""
    return within_entities(rules_from(how.conditions, declared.roles) if how.conditions else teams, declared.roles)


def counts_of(
    events: Events, rules: Sequence[Rule], scopes: Sequence[tuple[str | None, str | None]]
) -> sparse.csr_array:
    """(entities, totals): each one's part in the totals, which are (1 + rules, scopes, `MEASURES`) flattened.

    The first rule is one that alerts on every row.
    """
    in_scope = [Subset(*scope).rows(events) for scope in scopes]
    is_member = [np.bincount(events.entity.codes[rows], minlength=events.entities) > 0 for rows in in_scope]

    def of_alerts(alerts: np.ndarray) -> sparse.csc_array:
        """(entities, scopes * `MEASURES`), given the rows on which one rule alerts."""
        entity = events.entity.codes[alerts]
        counts = [np.bincount(entity[rows[alerts]], minlength=events.entities) for rows in in_scope]
        flagged = np.flatnonzero(counts[0])  # The first scope is the whole table.
        parts = []  # For each scope: whether a flagged entity has rows in it, and its alerts there.
        for its_members, its_counts in zip(is_member, counts, strict=True):
            parts += [its_members[flagged], its_counts[flagged]]

        # Each of those is a column, with a value for every flagged entity.
        values, entities = np.concatenate(parts, dtype=np.float32), np.tile(flagged, len(parts))
        starts = np.arange(len(parts) + 1) * len(flagged)
        block = sparse.csc_array((values, entities, starts), shape=(events.entities, len(parts)))
        block.eliminate_zeros()
        return block

    blocks = [of_alerts(np.arange(len(events)))]
    for first in range(0, len(rules), _RULES_AT_ONCE):
        outcomes = run_rules(events, rules[first : first + _RULES_AT_ONCE], alerts=True)
        blocks += [of_alerts(np.asarray(outcome.alerts)) for outcome in outcomes]
    return sparse.hstack(blocks, "csc").tocsr()


def bounded(counts: sparse.csr_array, how: Measurement) -> sparse.csr_array:
    """(entities, measures): the parts that are measured, each capped and weighted, with no line longer than 1.

    A measurement that `is_summed` has one measure.
    """
    parts = _weighted(counts, how.totals, how.caps, how.weights)
    if how.is_summed:
        parts = sparse.csr_array(parts.sum(axis=1)[:, None])
    parts.data /= np.repeat(np.maximum(_lengths(parts), 1), np.diff(parts.indptr))
    return parts


def _weighted(counts: sparse.csr_array, totals: np.ndarray, caps: Floats, weights: Floats) -> sparse.csr_array:
    parts = counts[:, totals].astype(float)
    parts.sort_indices()
    parts.data = np.minimum(parts.data / caps[parts.indices], 1) * weights[parts.indices]
    return parts


def _lengths(parts: sparse.csr_array) -> Floats:
    return np.sqrt(np.asarray(parts.power(2).sum(axis=1)))


def measurements_of(
    sketch: Events, teams: Sequence[Rule], declared: Declared, people: float, deviation: Callable[[str], float]
) -> dict[str, Measurement]:
    """By query: which totals are worth their noise, and how each history's part in them is bounded.

    Most people raise a few alerts, and a few raise most of them. One bound would drown the first or cut off the second,
    so the alerts are measured again, with a bound that only the busiest reach. Those are too few to show in each rule's
    total, and so the further rules are summed.

    Args:
        sketch: A table that was drawn from earlier answers, and so is public.
        people: About how many the real table has.
        deviation: That of each query's noise.
    """
    scale, measurements = people / sketch.entities, {}
    further = _further_conditions(sketch, _DRAFTS if scale * len(sketch) < _LARGE_TABLE else _DRAFTS_OF_A_LARGE_TABLE)
    for name, conditions, scopes in ((TEAM, [], _scopes(sketch, declared)), (GRID, further, _WHOLE_TABLE)):
        rules = within_entities(teams if name == TEAM else rules_from(conditions, declared.roles), declared.roles)
        if not rules:
            continue
        counts = counts_of(sketch, rules, scopes)
        total = np.arange(counts.shape[1])
        is_measured = np.bincount(counts.indices, minlength=len(total)) * scale >= _FEWEST
        # The model may give a rule of the team's too few alerts by mistake, so those over all rows are always measured.
        is_measured |= total // MEASURES % len(scopes) == 0 if name == TEAM else total < MEASURES
        is_measured[0] = False  # The number of entities has a query of its own.
        of_each = _bounds_of_vector(counts, np.flatnonzero(is_measured), scale, deviation(name))
        measurements[name] = Measurement(conditions=conditions, scopes=scopes, **of_each)
        if name == GRID:
            of_alerts = np.flatnonzero(is_measured & (total % MEASURES == 1))
            of_all = _bounds_of_sum(counts, of_alerts, scale, deviation(BUSIEST))
            measurements[BUSIEST] = Measurement(conditions=conditions, scopes=scopes, **of_all)
    return measurements


def _bounds_of_vector(counts: sparse.csr_array, totals: Longs, scale: float, deviation: float) -> dict[str, Any]:
    """The fields of a `Measurement` of each of these totals, from the sketch's counts.

    Args:
        scale: The real table's people for each of the sketch's entities.
        deviation: That of the query's noise, in people.
    """
    caps, sizes = _caps(counts, totals, _CAP_RANK * deviation / scale, _HEADROOM)
    weights = np.maximum(scale * sizes, _FEWEST / _HEADROOM) ** -_RARITY
    length = _at_rank(_lengths(_weighted(counts, totals, caps, weights)), _LENGTH_RANK * deviation / scale)
    return {"totals": totals, "caps": caps, "weights": weights / length}


def _bounds_of_sum(counts: sparse.csr_array, totals: Longs, scale: float, deviation: float) -> dict[str, Any]:
    """The same for one count, to which each history adds its mean share of these totals."""
    caps, sizes = _caps(counts, totals, _CAP_RANK_IN_SUM * deviation / scale, _HEADROOM_IN_SUM)
    weights = 1 / np.maximum(scale * sizes, _FEWEST / 2)
    largest = _at_rank(_weighted(counts, totals, caps, weights).sum(axis=1), _SUM_RANK * deviation / scale)
    return {"totals": totals, "caps": caps, "weights": weights / largest, "is_summed": True}


def _caps(counts: sparse.csr_array, totals: Longs, rank: float, headroom: float) -> tuple[Floats, Floats]:
    """(totals,) twice: the most that one entity may add to each, and the capped total in units of that."""
    by_total, caps, sizes = counts.tocsc(), np.ones(len(totals)), np.zeros(len(totals))
    for position, total in enumerate(totals):
        parts = by_total.data[by_total.indptr[total] : by_total.indptr[total + 1]]
        if len(parts):
            caps[position] = headroom * _at_rank(parts, rank)
            sizes[position] = np.minimum(parts / caps[position], 1).sum()
    return caps, sizes


def _at_rank(values: Floats, rank: float) -> float:
    """Counted from the largest, which has the rank 0. It is never that one, nor below the median."""
    return float(np.sort(values)[::-1][min(max(round(rank), 1), len(values) // 2)])


def _scopes(sketch: Events, declared: Declared) -> list[tuple[str | None, str | None]]:
    """The whole table, and then the classes and segments.

    A segment that is a third of the rows is left out: which rows those are depends on everyone's values.
    """
    scopes = scopes_of(sketch, declared.method.segments)
    return [(scope.column, scope.value) for scope in scopes if scope.third is None]


def _further_conditions(sketch: Events, most_drafts: int) -> list[str]:
    drafts = drafts_of(_FORMS, vocabulary_of(sketch), most_drafts)
    thresholds = thresholds_of(sketch, drafts, [_SHARES_FLAGGED * sketch.entities] * len(drafts))
    return [draft.at(threshold) for draft, own in zip(drafts, thresholds, strict=True) for threshold in own]
