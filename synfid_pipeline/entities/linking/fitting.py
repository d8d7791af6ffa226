"""Fits a linker: follows the real entities a few times, and learns from a sample of their rows' choices.

It is cross-fitted. Each fold of the real entities gets weights that never saw it, so that real rows can be linked anew
without being flattered.

To *follow* is to go through the real rows in time order, and note the entities that each could have joined and the one
that it did. Two logits learn from that: the full one, and the small *glance* that shortlists for it. A *profile* is the
outline of a real entity, such as its size and lifetime. A row is *rare* if its class is any but the commonest.

The constants were chosen on the simulator and the retail orders; `benchmarks.linking_accuracy` checks them.
"""

from collections.abc import Collection

import numpy as np

from ...compiled import Floats, Ints, Longs, in_parallel
from ...tables.events import Events
from . import logit
from .arrays import NEW, Census, EncodedRows, Guide, Options, Profiles, Weights
from .claims import Claims
from .encoding import RowEncoder
from .histories import blank_histories, replay
from .linker import Linker, Progress
from .logit import Learner
from .options import room_for_options
from .supply import full_supply
from .sweep import sweep

_FOLDS = 3
_ROUNDS, _ROWS_PER_ROUND = 4, 25_000
"""Each round learns from about so many rows, whatever the table's size, and shortlists by the last round's glance."""
_URN_DRAWS, _SHORTLIST, _PROFILES_OFFERED = 16, 16, 20
_RATE, _GLANCE_RATE = 0.2, 0.3
"""Adagrad's learning rates."""
_SHARE_BLURRED, _BLUR = 0.3, 0.3
"""The share of the entities that are followed with another's profile, and the noise in the log of that one's size."""
_RARE_MERIT = 3.0
"""A rare row is so many times as likely to be learned from."""


def fit(real: Events, progress: Progress | None = None, *, identifiers: Collection[str] = ()) -> Linker:
    """Learn from a table with ids, in canonical order. The same table always gives the same linker.

    Of the columns in `identifiers` it learns how their values are shared, and nothing of their names.
    """
    rng = np.random.default_rng(0)
    encoder = RowEncoder.of(real, identifiers)
    table, census = encoder.encode(real)
    owners = np.array(real.entity.codes)
    profiles, claims, course = _describe_entities(table, census, owners)

    # Dealt out in order of size, so that the folds are alike.
    folds = np.empty(real.entities, np.int32)
    folds[np.lexsort((profiles.summary["start"], real.sizes))] = np.arange(real.entities) % _FOLDS
    full = _learners(logit.initial_weights(encoder.agreement, len(encoder.measures)), folds, is_glance=False)
    glancing = _learners(logit.initial_glances(encoder.agreement), folds, is_glance=True)
    sampling = _sampling_chances(real.sizes, profiles.summary["rare_rows"])

    for finished in range(1, _ROUNDS + 1):
        guide = Guide(
            following=True,
            glances=logit.fitted_weights(glancing),
            model=folds[owners],
            owner=owners,
            urn_draws=_URN_DRAWS,
            shortlist=_SHORTLIST,
            profiles_offered=_PROFILES_OFFERED,
            sampling=sampling,
        )
        plans = profiles.take(_blurred(profiles, folds, rng))
        _learn(full, glancing, _noted_choices(table, census, plans, guide, rng), rng)
        if progress:
            progress(finished / _ROUNDS)

    weights = logit.sharpened(logit.fitted_weights(full), encoder.agreement)
    return Linker(encoder, profiles, claims, folds, course, weights, logit.fitted_weights(glancing))


def _describe_entities(table: EncodedRows, census: Census, owners: Ints) -> tuple[Profiles, Claims, Floats]:
    """What linking keeps of the real entities, given each row's in `owners`.

    That is their profiles, how private each column's values are, and how their number grows through the table.
    """
    histories, course = replay(table, census.rows, owners)
    profiles = Profiles(histories.summary, histories.uses["distinct"].copy(), histories.ranges)
    return profiles, Claims.of(table, census, histories), course


def _learners(initial: Weights, folds: Ints, *, is_glance: bool) -> list[Learner]:
    """For each fold, a learner that holds it out. `folds` is each real entity's."""
    rate = _GLANCE_RATE if is_glance else _RATE
    return [
        Learner(initial.copy(), np.ones_like(initial), rate, is_glance, folds, fold, share_seen=1 - 1 / _FOLDS)
        for fold in range(_FOLDS)
    ]


def _learn(full: list[Learner], glancing: list[Learner], noted: Options, rng: np.random.Generator) -> None:
    """Take each fold's two learners once through the noted choices, in a random order."""
    order = rng.permutation(len(noted.choices)).astype(np.int32)

    def learn_fold(fold: int) -> None:
        logit.learn(full[fold], noted, order)
        logit.learn(glancing[fold], noted, order)

    in_parallel(learn_fold, range(_FOLDS), rows=10 * len(order))  # A choice is far more work than a row.


def _blurred(profiles: Profiles, folds: Ints, rng: np.random.Generator) -> Longs:
    """(entity,): the profile to follow it with: its own, or that of an entity of about its size in its fold.

    A linked entity's profile is only a guess, so the weights must not learn to trust profiles fully.
    """
    entities = np.lexsort((profiles.summary["start"], folds))
    blurred = entities[rng.random(len(entities)) < _SHARE_BLURRED]
    log_size = np.log(profiles.summary["rows"][blurred])

    def by_fold_and_size(noise: float) -> Longs:
        return blurred[np.lexsort((log_size + rng.normal(0, noise, len(blurred)), folds[blurred]))]

    # Each entity takes the profile of the one whose rank it has once the sizes are noisy.
    exact = by_fold_and_size(1e-6)  # Only to break ties.
    noisy = by_fold_and_size(_BLUR)
    profile = np.arange(len(folds))
    profile[noisy] = exact
    return profile


def _sampling_chances(sizes: Longs, rare_rows: np.ndarray) -> Floats:
    """The chance of learning from a row, given each real entity's rows and rare rows.

    Rules count entities as well as rows, so a large table is thinned most in its large entities.

    Returns:
        (entity + 1, rare). The last is for all first rows.
    """
    merit = np.append(sizes, 1)[:, None] ** -0.5 * [1, _RARE_MERIT]
    later_rows = np.column_stack([sizes - rare_rows, rare_rows]) * (1 - 1 / sizes[:, None])
    rows = np.vstack([later_rows, [len(sizes), 0]])
    # No chance can pass 1, so the scale that gives the wanted number of rows is found by iteration.
    scale = _ROWS_PER_ROUND / np.sum(rows * merit)
    for _ in range(20):
        scale *= _ROWS_PER_ROUND / np.sum(rows * np.minimum(1, scale * merit))
    return np.ascontiguousarray(np.minimum(1, scale * merit))


def _noted_choices(
    table: EncodedRows, census: Census, plans: Profiles, guide: Guide, rng: np.random.Generator
) -> Options:
    """Follow the real entities through the table, each with its profile in `plans`, and return the noted choices."""
    rows, entities = len(table.facts), len(plans.summary)
    histories = blank_histories(table, census.rows, entities)
    supply = full_supply(plans)
    tally = histories.tally[0]
    tally["random_state"] = rng.integers(2**63)

    expected = guide.sampling[guide.owner, table.facts["rare"]].sum() + guide.sampling[NEW].max() * entities
    # The margin is over 20 standard deviations of the number of rows that are noted.
    noted = room_for_options(table, supply, guide, rows=min(rows, int(1.1 * expected) + 1000))
    sweep(table, histories, plans, supply, noted, guide, 0, rows)
    return noted._replace(options=noted.options[: tally["options"]], choices=noted.choices[: tally["choices"]])
