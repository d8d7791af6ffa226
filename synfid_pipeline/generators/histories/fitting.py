"""Fits the model: from the real table to donors, and trees that find them.

A *donor* is a real row that a drawn one may follow. A *part* is a column that the model draws, and a *level* the code
of one of its values. `Model` is the set of arrays from which the kernels draw.
"""

from collections.abc import Callable, Collection

import numpy as np
from threadpoolctl import threadpool_limits

from ...compiled import Flags, Ints, Longs, in_parallel
from ...errors import InputError
from ...inference.streams import seeded
from ...tables.events import Events
from .budgets import elasticities, real_budgets
from .clock import Clock, fit_clock
from .crowds import REACHES, Crowds, find_crowds
from .dependencies import Parent
from .expecting import TERMS
from .features import feature_count, new_memory, part_features
from .fitted import Fitted
from .observing import observe
from .plan import Part, drawn_column, make_plan
from .pooling import FEWEST_ENTITIES, holders
from .questions import Donors, fit_expectations, questions
from .real import Coded, RealRows
from .records import (
    CROWD_POOL,
    DONOR,
    GUARD,
    NODE,
    NONE,
    PART,
    SETTINGS,
    TERM,
    TIME_DONOR,
    HistoryRows,
    Model,
)
from .traits import describe_parts
from .trees import Question, Tree, grow, joined

_MOST_DONORS, _MOST_FEATURE_CELLS = 300_000, 150_000_000
"""A larger table, or a wider one, lends a random sample of its rows."""
_LARGEST_ENTITIES = 300


def fit(events: Events, derived: Collection[str] = (), progress: Callable[[float], None] = lambda _: None) -> Fitted:
    """Fit the model to a real table. `derived` columns are left out, and `progress` is told the share that is done."""
    if events.entities < FEWEST_ENTITIES:
        raise InputError(
            f"the real table has {events.entities} entities. The model needs {FEWEST_ENTITIES} or more, so that "
            "nothing that it draws rests on fewer. Check the role `entity`."
        )
    with threadpool_limits(1):  # Sums in another order would give other trees.
        real = RealRows(events)
        plan = make_plan(real, derived)
        donors = _donors(real, plan.parts)
        fit_expectations(donors, plan.parts)
        progress(0.2)
        model = _with_trees(donors, plan.parts, lambda done: progress(0.2 + 0.8 * done))
    return Fitted(plan, model)


def _donors(real: RealRows, parts: list[Part]) -> Donors:
    """The model without its trees, and what they are grown from."""
    most = min(_MOST_DONORS, _MOST_FEATURE_CELLS // feature_count(len(parts)))
    donor_rows = _sample_rows(real, most, seeded(0, "donors"))
    donor_entities = real.entity[donor_rows[real.is_first[donor_rows]]]
    columns = [drawn_column(real, part) for part in parts]
    clock = fit_clock(real.time, real.entity)
    settings = _settings(real, parts, clock)
    label = settings["label"][0]
    rare_class = columns[label].levels > 0 if label != NONE else np.zeros(len(real), bool)

    def crowds_in(number: int) -> Crowds:
        if parts[number].treatment != "category":
            return Crowds(np.zeros(len(real), np.uint8), {})
        return find_crowds(columns[number].levels, real, rare_class, seeded(number, "crowds"))

    crowds = in_parallel(crowds_in, range(len(parts)), rows=len(real))
    flagged = [rare_class if number == label else of_part.reach > 0 for number, of_part in enumerate(crowds)]
    period = clock.periods_of(real.time)
    surroundings = np.zeros((clock.period.max() + 1, len(parts)), np.float32)
    for number in range(len(parts)):
        surroundings[:, number] = np.bincount(period, flagged[number]) / np.bincount(period)

    described = describe_parts(real, parts, columns, donor_rows, rare_class, settings["amount"][0])
    budgets, sizes = real_budgets(real, parts, columns, described.scores, rare_class), np.diff(real.starts)
    part_records, guards, maps = _structure(real, parts, columns)
    crowd_stretches, crowd_pools, crowd_levels = _crowd_arrays(crowds)
    model = Model(
        settings=settings,
        traffic=clock.traffic,
        period=clock.period,
        surroundings=surroundings,
        parts=part_records,
        guards=guards,
        maps=maps,
        levels=described.levels,
        traits=described.traits,
        budgets=budgets[donor_entities],
        sizes=sizes[donor_entities],
        elasticities=elasticities(budgets, sizes),
        crowds=crowd_stretches,
        crowd_pools=crowd_pools,
        crowd_levels=crowd_levels,
        # These are filled in by the pass over the real rows, and by the steps after it.
        time_donors=np.zeros(len(donor_rows), TIME_DONOR),
        donors=np.zeros((len(parts), len(donor_rows)), DONOR),
        terms=np.zeros((len(parts), 2, TERMS), TERM),
        roots=np.zeros(0, np.int32),
        nodes=np.zeros(0, NODE),
        members=np.zeros(0, np.int32),
    )
    features = _observed(model, real, columns, budgets, donor_rows)
    for number in range(len(parts)):
        if flagged[number].any():
            model.donors["crowd"][number] = crowds[number].reach[donor_rows]
            among_others = _share_among_others(flagged[number], period, real.entity)
            features[part_features(number, "surroundings")[0]] = among_others[donor_rows]
    return Donors(model, features, real.entity[donor_rows], described.closeness, described.axes)


def _sample_rows(real: RealRows, most: int, random: np.random.Generator) -> Longs:
    """The first rows of entities, and then later rows. The largest entities' are among the first, for their budgets."""
    first_rows, later_rows = real.starts[:-1], np.flatnonzero(~real.is_first)
    largest = first_rows[np.argsort(np.diff(real.starts), kind="stable")[-_LARGEST_ENTITIES:]]
    first_rows = np.union1d(random.permutation(first_rows)[: most // 3], largest)
    return np.append(first_rows, np.sort(random.permutation(later_rows)[: max(most - len(first_rows), most // 2)]))


def _settings(real: RealRows, parts: list[Part], clock: Clock) -> np.ndarray:
    """`Model.settings`."""
    roles = real.events.schema.roles
    numbers = {(part.name, part.treatment): number for number, part in enumerate(parts)}
    label = numbers.get((roles.get("label", ""), "class"), NONE)
    amount = numbers.get((roles.get("amount", ""), "number"), NONE)
    return np.array([(clock.start, clock.cell, clock.tick, label, amount)], SETTINGS)


def _structure(real: RealRows, parts: list[Part], columns: list[Coded]) -> tuple[np.ndarray, np.ndarray, Ints]:
    """`Model.parts`, `Model.guards` and `Model.maps`."""
    records = np.zeros(len(parts), PART)
    records["is_category"] = [part.treatment == "category" for part in parts]
    records["is_class"] = [part.treatment == "class" for part in parts]
    records["constant"] = [part.constant for part in parts]
    records["levels"] = [column.count for column in columns]
    records["first_level"] = np.cumsum(records["levels"]) - records["levels"]
    records["parent"] = NONE

    names, maps = [part.name for part in parts], [np.zeros(0, np.int32)]
    guards: list[tuple[int, int]] = []
    for number, part in enumerate(parts):
        records["first_guard"][number] = len(guards)
        parent = Parent(columns[number], real)
        for child in map(names.index, part.children):
            map_start = sum(map(len, maps))
            maps.append(parent.child_by_level(columns[child]))
            if child < number:
                guards.append((child, map_start))
            elif records["parent"][child] == NONE:
                records["parent"][child], records["parent_map"][child] = number, map_start
        records["end_guard"][number] = len(guards)
    return records, np.array(guards, GUARD), np.concatenate(maps)


def _crowd_arrays(crowds: list[Crowds]) -> tuple[np.ndarray, np.ndarray, Ints]:
    """`Model.crowds`, `Model.crowd_pools` and `Model.crowd_levels`."""
    stretches = np.zeros((len(crowds), 2, len(REACHES), 2), np.int32)
    all_pools, all_levels = [np.zeros(0, CROWD_POOL)], [np.zeros(0, np.int32)]
    for number, of_part in enumerate(crowds):
        for (is_rare, reach), (pools, levels) in of_part.pools.items():
            pools_before, levels_before = sum(map(len, all_pools)), sum(map(len, all_levels))
            stretches[number, is_rare, reach] = pools_before, pools_before + len(pools)
            pools["first"] += levels_before
            pools["end"] += levels_before
            all_pools.append(pools)
            all_levels.append(levels)
    return stretches, np.concatenate(all_pools, dtype=CROWD_POOL), np.concatenate(all_levels)


def _observed(model: Model, real: RealRows, columns: list[Coded], budgets: np.ndarray, donor_rows: Longs) -> np.ndarray:
    """Fill in the model's donors, and return their features as (features, donors)."""
    level = np.empty((len(real), len(columns)), np.int32)
    for number, column in enumerate(columns):
        level[:, number] = column.levels
    rows = HistoryRows(real.starts, real.time, level, np.full_like(level, NONE))
    donor_of_row = np.full(len(real), NONE, np.int32)
    donor_of_row[donor_rows] = np.arange(len(donor_rows))
    features = np.empty((feature_count(len(columns)), len(donor_rows)), np.float32)
    observe(model, new_memory(model, int(np.diff(real.starts).max())), rows, budgets, donor_of_row, features)

    gaps, gap_levels = np.unique(model.time_donors["gap"], return_inverse=True)
    gap_holders = holders(gap_levels.astype(np.int32), real.entity[donor_rows], len(gaps))
    model.time_donors["public"] = gap_holders[gap_levels] >= FEWEST_ENTITIES
    return features


def _share_among_others(flagged: Flags, period: Ints, entity: Ints) -> np.ndarray:
    """(rows,): the flagged share of the other entities' rows in each row's period.

    A drawn row is none of its period's real rows. With its own rows counted, one card's burst of fraud would teach
    the trees that fraud comes in waves.
    """
    visit = np.cumsum(np.append(False, (np.diff(period) != 0) | (np.diff(entity) != 0)))
    others = np.bincount(period)[period] - np.bincount(visit)[visit]
    return np.asarray((np.bincount(period, flagged)[period] - np.bincount(visit, flagged)[visit]) / others)


def _with_trees(donors: Donors, parts: list[Part], progress: Callable[[float], None]) -> Model:
    """The model with a tree for each question. `progress` is told the share of them that is grown."""
    # Small entities and rare classes hold few of the rows and much of what rules look for, so they shape more splits.
    weight = 1 / np.sqrt(np.bincount(donors.entity)[donors.entity])
    label = donors.model.settings["label"][0]
    if label != NONE:
        classes = donors.model.donors["level"][label] + 1
        weight /= np.sqrt(np.bincount(classes)[classes])

    def tree_for(numbered: tuple[int, Question | None]) -> Tree:
        number, question = numbered
        if question is None:
            return Tree(np.array([(NONE, 0, 0, 0)], NODE), np.zeros(0, np.int32))
        tree = grow(question, donors.features, donors.entity, weight, seeded(number, "tree"))
        progress(number / len(asked))
        return tree

    asked = list(questions(donors, parts))
    trees = in_parallel(tree_for, enumerate(asked), rows=10 * len(donors.entity))
    roots, (nodes, members) = joined(trees)
    return donors.model._replace(roots=roots, nodes=nodes, members=members)
