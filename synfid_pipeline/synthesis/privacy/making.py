"""Makes tables from a private fit. Any number of them cost no more privacy."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from ...compiled import Flags, Floats, Longs
from ...engine.rules import Rule
from ...schema.invariants.declared import declared_invariant
from ...schema.invariants.invariant import Invariant
from ...streams import seeded
from ...tables.events import Events
from ..calibration.swapping import Aims, Parts, swapped
from ..calibration.targets import TEAM_WEIGHT
from ..drawing import Draw
from ..fitted import Fitted
from .answers import Measurement, PrivateFit
from .budget import GRID, TEAM
from .building import model_of, schema_of_fit
from .building_times import people_of
from .declared import Declared
from .estimates import SEEN
from .grids import SIZES, bin_of
from .raking import raked
from .totals import bounded, counts_of, rules_of, within_entities

_POOL_ROWS, _FEWEST_TABLES, _MOST_TABLES = 1_000_000, 3, 12
_FEWEST_IN_SKETCH, _MOST_IN_SKETCH = 15_000, 20_000
_BUSIEST = 0.015
"""The model knows least of this share of the entities, so the pool has many more of them to choose from."""
_ENTITIES_FOR_INVARIANTS = 300
_DISTRUST = 80
"""The model's errors in a total are taken to have so many times the variance of sampling. With far more, the busiest
entities, which add to every total, would be traded away to mend small errors among the others."""
_FREAK, _USUAL_RANK, _LARGEST_PARTS = 3, 1.5, 200
"""No entity counts for more than so many times the part of the person with this rank, who is found among so many."""
_SLACK, _SMALLEST_UNIT = 0.02, 20


def invariants_of(fit: PrivateFit, declared: Declared) -> list[Invariant]:
    """The declared ones. What is read off a table to understand them, such as a column's digits, is off a drawn one."""
    texts = declared.method.invariants
    if not texts:
        return []
    table = _plain_table(model_of(fit, declared), fit, declared, _ENTITIES_FOR_INVARIANTS)
    return [declared_invariant(text, position, table) for position, text in enumerate(texts, start=1)]


def _model(fit: PrivateFit, declared: Declared) -> Fitted:
    return model_of(fit, declared, [invariant.fact for invariant in invariants_of(fit, declared) if invariant.fact])


def _plain_table(model: Fitted, fit: PrivateFit, declared: Declared, entities: int) -> Events:
    return declared.with_derived(Draw(model, schema_of_fit(fit, declared), entities=entities, tables=1, seed=0).table())


def sketch_of(fit: PrivateFit, declared: Declared) -> Events:
    """A table that is not calibrated, with the derived columns."""
    model = _model(fit, declared)
    most = min(_MOST_IN_SKETCH, _POOL_ROWS * model.entities // model.rows + 1)
    return _plain_table(model, fit, declared, min(max(model.entities, _FEWEST_IN_SKETCH), most))


def private_table(
    fit: PrivateFit,
    declared: Declared,
    rules: Sequence[Rule],
    *,
    scale: float,
    seed: int,
    progress: Callable[[str, float], None] = lambda *_: None,
) -> Events:
    """A table without the derived columns. `rules` are the team's, as the fit was given them."""
    model = _model(fit, declared)
    entities = max(1, round(scale * model.entities))
    affordable = int(np.clip(_POOL_ROWS / (scale * model.rows), _FEWEST_TABLES, _MOST_TABLES))
    tables = affordable if fit.measurements else 1
    draw = Draw(
        model,
        schema_of_fit(fit, declared),
        entities=entities,
        tables=tables,
        seed=seed,
        busiest=_BUSIEST,
        progress=lambda done: progress("Drawing histories", done),
    )
    if not fit.measurements:
        return draw.table()
    progress("Calibrating", 0)
    with threadpool_limits(1):  # Sums in another order would give another table.
        kept = _calibrated(declared.with_derived(draw.table()), fit, declared, rules, entities, tables, seed)
    progress("Calibrating", 1)
    return draw.table(kept)


def calibrated_on(fit: PrivateFit, declared: Declared, rules: Sequence[Rule]) -> list[str]:
    """The names of the team's rules whose totals were measured."""
    measured = within_entities(rules, declared.roles) if TEAM in fit.measurements else []
    return [rule.name for rule in rules if any(rule.when == other.when for other in measured)]


def _calibrated(
    pool: Events, fit: PrivateFit, declared: Declared, rules: Sequence[Rule], entities: int, tables: int, seed: int
) -> Flags:
    """(pool's entities,): those to keep.

    The noisy totals are of bounded parts, and disagree with each other. So the pool is first raked to them. Its
    weighted totals in full are then the aims of the search that calibrates every other table too.
    """
    scale = entities / people_of(fit.answers)
    counts = {}  # For the team's rules and for the further ones, (pool's entities, totals).
    for how in fit.measurements.values():
        if _rules_name(how) not in counts:
            counts[_rules_name(how)] = counts_of(pool, rules_of(how, rules, declared), how.scopes)
    chances = _raked_to_answers(pool, fit, counts, _prior(pool.sizes, entities, tables), scale)

    in_full, random = sparse.hstack(list(counts.values()), "csr"), seeded(seed, "calibration")
    target = _without_freaks(in_full, chances, scale)
    weight = np.concatenate([np.full(own.shape[1], TEAM_WEIGHT if name == TEAM else 1) for name, own in counts.items()])
    aims = Aims(target, unit=np.maximum(target, _SMALLEST_UNIT), slack=np.full(len(target), _SLACK), weight=weight)
    own = _in_units(in_full, aims.unit)
    across = _in_units(sparse.csr_array(in_full.shape), aims.unit)  # Empty, as no rule across entities is measured.
    start = _sampled(chances, pool.sizes, entities, random)
    return swapped(own, across, aims, start, pool.sizes, random)


def _rules_name(how: Measurement) -> str:
    """Whose rules were measured. The further ones are stored with their conditions, and the team's are not."""
    return GRID if how.conditions else TEAM


def _raked_to_answers(
    pool: Events, fit: PrivateFit, counts: dict[str, sparse.csr_array], prior: Floats, scale: float
) -> Floats:
    """(pool's entities,): chances of being kept that are near the `prior` ones, and give about the noisy totals.

    Args:
        counts: By `_rules_name`, each entity's full part in the rules' totals.
        scale: The table's entities for each real person.
    """
    # The sizes were measured too, and the bounds would hide a swap of large entities for still larger ones.
    by_size = sparse.csr_array((np.ones(pool.entities), (np.arange(pool.entities), bin_of(pool.sizes, SIZES))))
    parts, targets = [by_size], [prior @ by_size]
    variances = [np.full(by_size.shape[1], fit.answers["sizes"].deviation ** 2)]
    for name, how in fit.measurements.items():
        answer, own_parts = fit.answers[name], bounded(counts[_rules_name(how)], how)
        # If the whole pool falls short of a total, the model lacks that behaviour. Raking would chase it all the same,
        # and keep every odd entity that shows it by accident.
        is_in_reach = scale * (answer.counts - SEEN * answer.deviation) < own_parts.sum(axis=0)
        parts.append(own_parts[:, is_in_reach])
        targets.append(scale * answer.counts[is_in_reach])
        variances.append(np.full(is_in_reach.sum(), answer.deviation**2))
    ridge = np.concatenate(variances) * scale / _DISTRUST
    return raked(sparse.hstack(parts, "csr"), prior, np.concatenate(targets), ridge)


def _without_freaks(counts: sparse.csr_array, chances: Floats, scale: float) -> Floats:
    """(totals,): the expected totals of (entities, totals), where no entity counts for far more than the usual largest.

    The model now and then draws an entity that raises most of a rule's alerts alone. The noisy totals cannot rule it
    out, as they bound each person. But most tables have none, and so neither should the aim.

    Args:
        scale: The table's entities for each real person.
    """
    by_total, totals = counts.tocsc(), np.asarray(chances @ counts)
    for total in np.flatnonzero(np.diff(by_total.indptr) > _LARGEST_PARTS):
        cells = slice(by_total.indptr[total], by_total.indptr[total + 1])
        parts = by_total.data[cells]
        if parts.max() <= _FREAK:
            continue
        largest = np.argpartition(-parts, _LARGEST_PARTS)[:_LARGEST_PARTS]
        largest = largest[np.argsort(-parts[largest], kind="stable")]
        parts, weights = parts[largest], chances[by_total.indices[cells][largest]]
        usual = np.searchsorted(np.cumsum(weights), _USUAL_RANK * scale)
        if usual < _LARGEST_PARTS:
            totals[total] -= weights @ (parts - _FREAK * parts[usual]).clip(min=0)
    return totals


def _in_units(counts: sparse.csr_array, unit: Floats) -> Parts:
    """(entities, totals) as the search reads them, with each total in its own unit."""
    amounts = (counts.data / unit[counts.indices]).astype(np.float32)
    return Parts(counts.indptr.astype(np.int64), counts.indices.astype(np.int32), amounts)


def _prior(sizes: Longs, entities: int, tables: int) -> Floats:
    """(pool's entities,): chances that give a fair table. After its fair tables, a pool has further large entities."""
    fair = entities * tables
    is_large = sizes >= sizes[fair:].min(initial=sizes.max() + 1)
    # Together, all large ones stand for as many as the fair tables have.
    chances = np.where(is_large, max(is_large[:fair].sum(), 1) / max(is_large.sum(), 1), 1)
    return np.asarray(chances * entities / chances.sum())


def _sampled(chances: Floats, sizes: Longs, count: int, random: np.random.Generator) -> Flags:
    """So many entities, each with about its chance, by a systematic sample in the order of size."""
    order = np.lexsort((random.random(len(sizes)), sizes))
    passed = np.cumsum(chances[order]) * count / chances.sum()
    is_kept = np.zeros(len(sizes), bool)
    # The chances lie end to end, and points one apart pick the entities that they fall on.
    points = np.arange(count) + random.random()
    is_kept[order[np.searchsorted(passed, points).clip(max=len(sizes) - 1)]] = True
    return is_kept
