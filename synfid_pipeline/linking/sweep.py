"""One pass over the rows in time order, in which each row joins an entity or begins one.

The same pass links a table and follows the real entities, so the weights are fitted on the choices that they will face.
"""

from typing import Any

import numpy as np

from ..compiled import at, helper, kernel
from . import features, pacing
from .bins import exp, log2, wide
from .candidates import UNUSUAL_SHORTLISTS, begin, chance_of_listing, gather, is_unusual, serve, uniform
from .claims import claim
from .features import BEGINNING, CELLS, PROFILE
from .histories import remember
from .records import (
    GuideArrays,
    HistoryArrays,
    OptionArrays,
    ProfileArrays,
    RowArrays,
    SupplyArrays,
)

NEW = -1
_NEVER = -200.0
_FLOOR = 4.0
"""An option that scores this far below the best is passed over: a wrong link would mislead all those after it."""
_GLANCE_TRUST = 0.8
_RESERVE = 0.02
"""A size class that is used up keeps this much of its chance."""


@helper
def score(weights: Any, context: int, cells: Any, first: int, tables: int) -> float:
    """`weights` is (context, cell)."""
    even, odd = np.float32(0), np.float32(0)
    for table in range(0, tables - 1, 2):  # Two sums, so that neither waits for the other.
        even += weights[at(context), at(table * CELLS + cells[at(first + table)])]
        odd += weights[at(context), at((table + 1) * CELLS + cells[at(first + table + 1)])]
    if tables % 2:
        even += weights[at(context), at((tables - 1) * CELLS + cells[at(first + tables - 1)])]
    return float(even + odd)


@helper
def _offer(offered: Any, tally: Any, entity: int, context: int, offset: float, end: int) -> None:
    option = offered.options[at(tally.options)]
    option.entity, option.context, option.offset = entity, context, offset
    option.first, option.tables = tally.cells, end - tally.cells
    tally.options += 1
    tally.cells = end


@helper
def _pick(weights: Any, offered: Any, tally: Any) -> int:
    """Draw one of the options on offer, and clear them."""
    options, best, total = offered.options, -np.inf, 0.0
    for o in range(tally.options):
        options[o].offset += score(weights, options[o].context, offered.cells, options[o].first, options[o].tables)
        best = max(best, options[o].offset)
    for o in range(tally.options):
        total += np.exp(options[o].offset - best) if options[o].offset > best - _FLOOR else 0.0
        options[o].offset = total
    mark, o = uniform(tally) * total * (1 - 1e-6), 0
    while o < tally.options - 1 and options[o].offset <= mark:
        o += 1
    tally.options = tally.cells = 0
    return int(options[o].entity)


@helper
def _note(offered: Any, tally: Any, first: int, truth: int, entity: int) -> None:
    choice = offered.choices[tally.choices]
    choice.first, choice.options, choice.truth, choice.entity = first, tally.options - first, first, entity
    while offered.options[choice.truth].entity != truth:
        choice.truth += 1
    tally.choices += 1


@helper
def _shortlist(rows: Any, histories: Any, offered: Any, guide: Any, i: int, count: int, truth: int) -> int:
    """Keep each candidate with a chance that follows its promise at a glance, and `truth` in any case."""
    tally, found, glances = histories.tally[0], offered.candidates, guide.glances[guide.model[i]]
    best, total, kept = -np.inf, 0.0, 0
    for c in range(count):
        latest = histories.latest[at(found[c].entity)]
        tables = features.glance(rows, histories, i, found[c].entity, offered.cells, tally.cells) - tally.cells
        left, context = max(latest.left, 1), features.joining_context(rows.facts[i], latest)
        prior = log2(left / min(1.0, found[c].chance + guide.draws * left / (tally.tickets + 1))) * np.log(2)
        found[c].claim = claim(rows, histories, guide.claims, i, found[c].entity)
        found[c].weight = prior + found[c].claim + score(glances, context, offered.cells, tally.cells, tables)
        best = max(best, found[c].weight)
    for c in range(count):
        found[c].weight = exp(_GLANCE_TRUST * (found[c].weight - best))
        total += found[c].weight
    mark, places = uniform(tally), guide.shortlist * (UNUSUAL_SHORTLISTS if tally.unusual else 1)
    for c in range(count):
        chance = min(1.0, places * found[c].weight / total)
        mark += chance
        if mark >= 1 or found[c].entity == truth:
            found[kept].entity, found[kept].chance, found[kept].claim = found[c].entity, chance, found[c].claim
            mark, kept = mark % 1, kept + 1
    return kept


@helper
def _offer_entities(
    rows: Any, histories: Any, profiles: Any, supply: Any, offered: Any, guide: Any, i: int, count: int
) -> None:
    """The shortlist and a new entity. An entity's prior weight is the rows that it lacks."""
    row, tally, pace, following = rows.facts[i], histories.tally[0], guide.pace, len(guide.kept) > 0
    for c in range(count):
        entity = offered.candidates[c].entity
        latest, done = histories.latest[at(entity)], histories.summary[at(entity)]
        chance = offered.candidates[c].chance * chance_of_listing(rows, histories, i, entity, guide.draws)
        if following:
            offset = np.log(max(latest.left, 1) / chance * guide.kept[2 * entity + row.rare])
        elif guide.source[latest.profile] == guide.owner[i]:
            offset = _NEVER
        else:
            offset = np.log(max(latest.left, 1) / chance)
            offset += pacing.pulled(pace, row, wide(done.rows), wide(latest.classes), wide(latest.tier))
            offset += offered.candidates[c].claim
        end = features.glance(rows, histories, i, entity, offered.cells, tally.cells)
        end = features.joining(rows, histories, profiles, i, entity, offered.cells, end)
        _offer(offered, tally, entity, features.joining_context(row, latest), offset, end)
    if tally.entities < len(histories.latest):
        offset = np.log(len(supply.pool) * (1 - i / len(rows.facts)))
        if following:
            offset += np.log(guide.kept[2 * NEW + row.rare])
        else:
            offset += pacing.pulled(pace, row, 0, 0, 0)
        end = features.beginning(rows, histories, i, offered.cells, tally.cells)
        _offer(offered, tally, NEW, BEGINNING + row.rare, offset, end)


@helper
def _offer_profiles(rows: Any, histories: Any, profiles: Any, supply: Any, offered: Any, guide: Any, i: int) -> None:
    """As many profiles of each size class."""
    tally, following, own = histories.tally[0], len(guide.kept) > 0, guide.owner[i]
    for s in range(len(supply.stocks)):
        stock = supply.stocks[s]
        if following and stock.used == stock.size:
            continue
        taken = min(max(1, guide.profiles // len(supply.stocks)), stock.unused)
        offset = np.log(max(stock.size - stock.used, _RESERVE * stock.size) / taken)
        first = int(uniform(tally) * stock.unused)
        if not following:
            offset += pacing.pull(stock.due, stock.used, 0.0, pacing.GAIN)
        elif supply.pool[own].stock == s:
            first = supply.pool[own].place - stock.start
        for draw in range(taken):
            profile = wide(supply.pool[stock.start + (first + draw * stock.unused // taken) % stock.unused].profile)
            end = features.suiting(rows, histories, profiles, i, profile, offered.cells, tally.cells)
            shunned = not following and guide.source[profile] == own
            _offer(offered, tally, profile, PROFILE + rows.facts[i].rare, _NEVER if shunned else offset, end)


@kernel
def sweep(
    rows: RowArrays,
    histories: HistoryArrays,
    profiles: ProfileArrays,
    supply: SupplyArrays,
    offered: OptionArrays,
    guide: GuideArrays,
    start: int,
    stop: int,
) -> None:
    """Link these rows or, given `guide.kept`, follow their owners and note the choices that they made."""
    _sweep(rows, histories, profiles, supply, offered, guide, start, stop)


@helper
def _sweep(
    rows: Any, histories: Any, profiles: Any, supply: Any, offered: Any, guide: Any, start: int, stop: int
) -> None:
    """Apart from the kernel, where each use of an array would count a reference."""
    tally, following = histories.tally[0], len(guide.kept) > 0
    for i in range(start, stop):
        entity = profile = own = wide(guide.owner[i])
        truth, weighed, weights = wide(NEW), True, guide.weights[guide.model[i]]
        tally.unusual = is_unusual(rows, histories, i)
        if following:
            truth = own if histories.summary[own].rows else truth
            weighed = uniform(tally) < guide.kept[2 * truth + rows.facts[i].rare]
            weighed = weighed and (truth == NEW or chance_of_listing(rows, histories, i, own, guide.draws) > 0)
        elif i % pacing.EVERY == 0:
            pacing.steer(guide.pace, guide.curves, histories.passed, i, len(rows.facts))
        begins = truth == NEW
        if weighed:
            first, count = tally.options, gather(rows, histories, supply.urn, i, guide.draws, truth, offered.candidates)
            count = _shortlist(rows, histories, offered, guide, i, count, truth)
            _offer_entities(rows, histories, profiles, supply, offered, guide, i, count)
            if following:
                _note(offered, tally, first, truth, own)
            else:
                entity = _pick(weights, offered, tally)
                begins = entity == NEW
        if begins and weighed:
            first = tally.options
            _offer_profiles(rows, histories, profiles, supply, offered, guide, i)
            if following:
                _note(offered, tally, first, own, own)
            else:
                entity, profile = tally.entities, _pick(weights, offered, tally)
        if begins:
            begin(histories, supply, profiles, entity, profile)
        serve(histories, supply.urn, entity)
        remember(rows, histories, i, entity)
