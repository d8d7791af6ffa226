"""Noise: both tables' entities are pooled, and dealt at random into two groups of the same sizes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..assignment import seeded
from ..compiled import Floats
from ..engine.rules import Rule
from ..engine.triggers import run_rules
from ..entities.kinds import NATIVE
from ..metrics.scopes import Scope
from ..metrics.velocity import for_rules
from .counts import SIZES, Alerts, counts, fractions, values

DEALS = 500
CUTS = 5
"""How often the larger table is cut to the smaller's number of entities, for the rules across entities."""
_SAME_SIZE = 0.98
_ENOUGH_UNITS, _MOST_UNITS, _MOST_COLUMNS = 2048, 32_768, 600


class Comparison(NamedTuple):
    """All that the verdict needs of one table. Arrays end in (scope, rule, measure)."""

    real: np.ndarray
    """Numerators and denominators."""
    synthetic: np.ndarray
    spread: np.ndarray
    """Of the difference, over the deals."""
    silent_spread: np.ndarray
    """The same, had the rule never fired on the synthetic table."""
    synthetic_part: np.ndarray
    """The synthetic table's share of the variance."""
    largest: Floats
    """Per deal, its largest difference, in spreads."""


def compare(
    real: Alerts, synthetic: Alerts, rules: Sequence[Rule], scopes: Sequence[Scope], rarest: Scope | None
) -> Comparison:
    """Rules across entities depend on how many there are, so they are compared at one number of entities."""
    fewer, more = sorted(table.events.entities for table in (real, synthetic))
    entity = real.events.schema.roles["entity"]
    across = [i for i, rule in enumerate(rules) if fewer < _SAME_SIZE * more and rule.spans_entities(entity)]
    within = [i for i in range(len(rules)) if i not in across]

    def only(table: Alerts, chosen: list[int]) -> Alerts:
        return Alerts(table.events, [table.rules[i] for i in chosen])

    def cut(table: Alerts, draw: int) -> Alerts:
        if table.events.entities == fewer:
            return only(table, across)
        chosen = [rules[i] for i in across]
        events = NATIVE.thinned(for_rules(table.events, chosen, scopes), fewer, seeded(draw, "cut"))
        return Alerts(events, run_rules(events, chosen, alerts=True))

    parts = [deal(only(real, within), only(synthetic, within), scopes, rarest)] if within else []
    if across:
        draws = [deal(cut(real, draw), cut(synthetic, draw), scopes, rarest, draw + 1) for draw in range(CUTS)]
        parts.append(averaged(draws)._replace(largest=np.concatenate([own.largest for own in draws])))
    joined = _side_by_side(parts)
    return Comparison._make([*(own.take(np.argsort(within + across), axis=-2) for own in joined[:-1]), joined.largest])


def deal(real: Alerts, synthetic: Alerts, scopes: Sequence[Scope], rarest: Scope | None, cut: int = 0) -> Comparison:
    """The cuts, numbered from 1, share the deals among them.

    In large tables, random bundles of entities are dealt. The entities left over count in the measures alone.
    """
    random, sizes = seeded(cut, "deals"), [table.events.entities for table in (real, synthetic)]
    bundle = max(1, min(sizes) // _ENOUGH_UNITS)
    units = [min(size // bundle, _MOST_UNITS) for size in sizes]
    numbers = [np.minimum(random.permutation(size) // bundle, most) for size, most in zip(sizes, units, strict=True)]
    second = random.permuted(np.tile(np.repeat([False, True], units), (DEALS // CUTS if cut else DEALS, 1)), axis=1)
    weights = np.split(second.astype(float), units[:1], axis=1)

    def of_rules(chosen: slice) -> Comparison:
        tables = [
            counts(Alerts(table.events, table.rules[chosen]), scopes, rarest, unit, most + 1)
            for table, unit, most in zip((real, synthetic), numbers, units, strict=True)
        ]
        dealt = np.array([np.tensordot(w, own[:-1], 1) for w, own in zip(weights, tables, strict=True)])
        whole = np.array([own[:-1].sum(axis=0) for own in tables])
        differences = _differences(dealt, whole)
        dealt[1, ..., SIZES:] = whole[1, ..., SIZES:] = 0
        spread, silent = (np.sqrt(np.mean(own**2, axis=0)) for own in (differences, _differences(dealt, whole)))
        largest = (np.abs(differences) / np.where(spread > 0, spread, np.inf)).max(axis=(1, 2, 3))
        first, other = (fractions(own.sum(axis=0)) for own in tables)
        return Comparison(first, other, spread, silent, np.full(spread.shape, sizes[0] / sum(sizes)), largest)

    step = max(1, _MOST_COLUMNS // (3 * len(scopes)))
    return _side_by_side([of_rules(slice(start, start + step)) for start in range(0, len(real.rules), step)])


def _differences(dealt: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Both hold the real table's sums and the synthetic one's."""
    second = dealt.sum(axis=0)
    return np.asarray(np.nan_to_num(values(fractions(second)) - values(fractions(whole.sum(axis=0) - second))))


def _side_by_side(parts: Sequence[Comparison]) -> Comparison:
    """Other rules on the same tables, as one family."""
    *arrays, largest = zip(*parts, strict=True)
    return Comparison._make([*(np.concatenate(own, axis=-2) for own in arrays), np.max(largest, axis=0)])


def averaged(parts: Sequence[Comparison]) -> Comparison:
    """The same rules on several tables: their joint measures, with the noise of one."""
    real, synthetic, spread, silent, part, largest = map(np.array, zip(*parts, strict=True))
    spreads = np.sqrt(np.mean(np.square([spread, silent]), axis=1))
    return Comparison(real.mean(0), synthetic.mean(0), spreads[0], spreads[1], part.mean(0), largest.ravel())


def pooled(seeds: Sequence[Comparison]) -> Comparison:
    """A generator's tables together. Their noise shrinks only as far as they differ as independent draws would.

    Seeds that repeat a table, or link the same rows anew, would otherwise count its chance differences many times.
    """
    whole = averaged(seeds)
    if len(seeds) == 1:
        return whole
    expected = whole.spread**2 * whole.synthetic_part
    between = np.var([values(own.synthetic) for own in seeds], axis=0, ddof=1)
    usable = (expected > 0) & ~np.isnan(between)
    independence = min(1, np.mean(between[usable] / expected[usable])) if usable.any() else 0
    factor = np.sqrt(1 - whole.synthetic_part * independence * (1 - 1 / len(seeds)))
    return whole._replace(spread=whole.spread * factor, silent_spread=whole.silent_spread * factor)
