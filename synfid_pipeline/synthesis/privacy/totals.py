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
from .budget import GRID, TAILS, TEAM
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
_DRAFTS = 60
_SHARES_FLAGGED = np.array([0.02, 0.07, 0.25])
_RULES_AT_ONCE = 64
_FEWEST = 10
"""A total to which fewer entities are expected to add is not worth its noise."""
_USUAL, _TAIL = (3.5, 150), (0.3, 3)
"""The two ranks of `_bounds`, in people for each one that the noise may add. So a larger table or budget reaches
further into the tail."""
_RARITY = 0.3
"""A total's weight falls with this power of its size: a small one needs less noise for the same relative error."""
_WHOLE_TABLE: list[tuple[str | None, str | None]] = [(None, None)]
MEASURES = 2
"""Of each rule in each scope: the entities flagged, and the alerts."""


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
        entity = events.entity.codes[alerts]
        counts = [np.bincount(entity[rows[alerts]], minlength=events.entities) for rows in in_scope]
        pairs = zip((member & (counts[0] > 0) for member in is_member), counts, strict=True)
        return sparse.csr_array(np.array([part for pair in pairs for part in pair], np.float32)).T

    blocks = [of_alerts(np.arange(len(events)))]
    for first in range(0, len(rules), _RULES_AT_ONCE):
        outcomes = run_rules(events, rules[first : first + _RULES_AT_ONCE], alerts=True)
        blocks += [of_alerts(np.asarray(outcome.alerts)) for outcome in outcomes]
    return sparse.hstack(blocks, "csc").tocsr()


def bounded(counts: sparse.csr_array, how: Measurement) -> sparse.csr_array:
    """(entities, measures): the parts that are measured, each capped and weighted, with no line longer than 1."""
    parts = _weighted(counts, how.totals, how.caps, how.weights)
    parts.data /= np.repeat(np.maximum(_lengths(parts), 1), np.diff(parts.indptr))
    return parts


def measured(events: Events, rules: Sequence[Rule], how: Measurement) -> sparse.csr_array:
    return bounded(counts_of(events, rules, how.scopes), how)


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
    so the alerts are measured again, with a bound that only the busiest reach.

    Args:
        sketch: A table that was drawn from earlier answers, and so is public.
        people: About how many the real table has.
        deviation: That of each query's noise.
    """
    scale, measurements, further = people / sketch.entities, {}, _further_conditions(sketch)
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
        is_of_alerts = total % MEASURES == 1
        for query, totals, ranks in ((name, is_measured, _USUAL), (TAILS[name], is_measured & is_of_alerts, _TAIL)):
            cap_rank, length_rank = (rank * deviation(query) / scale for rank in ranks)
            bounds = _bounds(counts, np.flatnonzero(totals), scale, cap_rank, length_rank)
            measurements[query] = Measurement(conditions=conditions, scopes=scopes, **bounds)
    return measurements


def _bounds(
    counts: sparse.csr_array, totals: Longs, scale: float, cap_rank: float, length_rank: float
) -> dict[str, Any]:
    """The arrays of a `Measurement`, from the sketch's counts.

    Args:
        scale: The real table's people for each of the sketch's entities.
        cap_rank: A history's alerts count up to those of the entity with this rank.
        length_rank: A vector that is longer than that of the entity with this rank is scaled down.
    """
    by_total, caps, sizes = counts.tocsc(), np.ones(len(totals)), np.zeros(len(totals))
    for position, total in enumerate(totals):
        parts = by_total.data[by_total.indptr[total] : by_total.indptr[total + 1]]
        if len(parts):
            caps[position] = _at_rank(parts, cap_rank)
            sizes[position] = np.minimum(parts / caps[position], 1).sum() * scale
    weights = np.maximum(sizes, _FEWEST) ** -_RARITY
    length = _at_rank(_lengths(_weighted(counts, totals, caps, weights)), length_rank)
    return {"totals": totals, "caps": caps, "weights": weights / length}


def _at_rank(values: Floats, rank: float) -> float:
    """Counted from the largest, which has the rank 0. It is never that one, nor below the median."""
    return float(np.sort(values)[::-1][min(max(round(rank), 1), len(values) // 2)])


def _scopes(sketch: Events, declared: Declared) -> list[tuple[str | None, str | None]]:
    """The whole table, and the classes and segments but for those that are nearly all of it."""
    whole, *parts = scopes_of(sketch, declared.method.segments)
    return [(whole.column, whole.value)] + [
        (part.column, part.value) for part in parts if part.rows(sketch).mean() < 0.8
    ]


def _further_conditions(sketch: Events) -> list[str]:
    drafts = drafts_of(_FORMS, vocabulary_of(sketch), _DRAFTS)
    thresholds = thresholds_of(sketch, drafts, [_SHARES_FLAGGED * sketch.entities] * len(drafts))
    return [draft.at(threshold) for draft, own in zip(drafts, thresholds, strict=True) for threshold in own]
