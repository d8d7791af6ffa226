"""Fits a linker: follows the real entities a few times, and learns from a sample of their rows' choices."""

import numpy as np

from ..compiled import Floats, Ints, Longs, in_parallel
from ..tables.events import Events
from . import features, histories, training
from .candidates import room_for, supply_of
from .claims import Claims
from .linker import Linker, Progress
from .records import PACE, Census, Guide, Options, Profiles, Rows
from .sweep import sweep
from .views import Views

FOLDS = 3
ROUNDS, CHOICES = 4, 25_000
"""Each round learns from about so many rows, whatever the table's size."""
DRAWS, SHORTLIST, PROFILES = 16, 16, 20
RATE, GLANCE_RATE = 0.2, 0.3
BLURRED, BLUR = 0.3, 0.3
"""The share of the entities that are followed with another's profile, and how far its size may be, in logs."""
RARE_MERIT = 3.0


def fit(real: Events, progress: Progress | None = None) -> Linker:
    """Learn from a table with ids, in canonical order. The same table always gives the same linker."""
    random, views = np.random.default_rng(0), Views.of(real)
    rows, census = views.rows(real)
    owners = np.array(real.entity.codes)
    profiles, claims, curves = _ended(rows, census, owners)
    folds = np.empty(real.entities, np.int32)
    folds[np.lexsort((profiles.summary["start"], real.sizes))] = np.arange(real.entities) % FOLDS
    states, quick = (_untrained(weights) for weights in features.first_weights(views.agreement, len(views.measures)))
    kept, model = _kept(real.sizes, profiles.summary["rare"]), folds[owners]

    def learn(noted: Options) -> None:
        order = random.permutation(len(noted.choices)).astype(np.int32)

        def of_fold(fold: int) -> None:
            training.learn(states[fold], noted, order, folds, fold, 1 - 1 / FOLDS, RATE)
            training.learn(quick[fold], noted, order, folds, fold, 1.0, GLANCE_RATE)

        in_parallel(of_fold, range(FOLDS), rows=10 * len(order))

    for done in range(ROUNDS):
        glances = training.summed(quick)
        guide = Guide(
            glances,
            glances,
            model,
            owners,
            owners,
            kept,
            np.zeros(0, PACE),
            curves,
            np.zeros(0),
            DRAWS,
            SHORTLIST,
            PROFILES,
        )
        learn(_choices(rows, census.counts, profiles.take(_blurred(profiles, folds, random)), guide, random))
        if progress:
            progress((done + 1) / ROUNDS)
    weights = features.sharpened(training.summed(states), views.agreement, len(views.measures))
    return Linker(views, profiles, claims, folds, curves, weights, training.summed(quick))


def _ended(rows: Rows, census: Census, owners: Ints) -> tuple[Profiles, Claims, Floats]:
    real, curves = histories.follow(rows, census.counts, owners)
    return Profiles.of(real), Claims.of(rows, census, real), curves


def _untrained(weights: np.ndarray) -> np.ndarray:
    """(fold, weights or squared gradients, context, cell)"""
    return np.array([[weights, np.ones_like(weights)]] * FOLDS)


def _blurred(profiles: Profiles, folds: Ints, random: np.random.Generator) -> Longs:
    """For each entity the profile to follow it with: its own, or that of one of about its size in its fold.

    A linked entity's profile is only a guess, so the weights must not learn to trust profiles fully.
    """
    plans, start = np.arange(len(folds)), profiles.summary["start"]
    some = np.lexsort((start, folds))
    some = some[random.random(len(some)) < BLURRED]
    size = np.log(profiles.summary["rows"][some])
    exact, noisy = (np.lexsort((size + random.normal(0, spread, len(some)), folds[some])) for spread in (1e-6, BLUR))
    plans[some[noisy]] = some[exact]
    return plans


def _kept(sizes: Longs, rare: np.ndarray) -> Floats:
    """The chance of learning from a row, by entity and by whether its class is rare; last, from a first row.

    Rules count entities as well as rows, so a large table is thinned most in its large entities.
    """
    merit = np.append(sizes, 1)[:, None] ** -0.5 * [1, RARE_MERIT]
    rows = np.vstack([np.column_stack([sizes - rare, rare]) * (1 - 1 / sizes[:, None]), [len(sizes), 0]])
    scale = CHOICES / np.sum(rows * merit)
    for _ in range(20):
        scale *= CHOICES / np.sum(rows * np.minimum(1, scale * merit))
    return np.asarray(np.minimum(1, scale * merit).ravel())


def _choices(rows: Rows, counts: Longs, plans: Profiles, guide: Guide, random: np.random.Generator) -> Options:
    state, supply = histories.blank(rows, counts, len(plans.summary)), supply_of(plans)
    tally = state.tally[0]
    tally["random"] = random.integers(2**63)
    chances = guide.kept.reshape(-1, 2)
    expected = chances[guide.owner, rows.facts["rare"]].sum() + chances[-1].max() * len(plans.summary)
    # The margin is over 20 standard deviations of the number of rows that are noted.
    room = room_for(rows, supply, guide, min(len(guide.owner), int(1.1 * expected) + 1000))
    sweep(rows, state, plans, supply, room, guide, 0, len(guide.owner))
    return room._replace(options=room.options[: tally["options"]], choices=room.choices[: tally["choices"]])
