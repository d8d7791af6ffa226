"""Estimates the linker's weights from the choices that the real rows made.

Training is by teacher forcing: the sampler runs on the real table, each row joins its true entity, and a sample of the
choice sets is recorded. The full logit and the prefilter both learn from those.

It is cross-fitted. Each fold of the real entities gets weights that were fitted without it, so that real rows can be
linked anew without being flattered.
"""

from collections.abc import Collection

import numpy as np

from ....compiled import Floats, Ints, Longs, in_parallel
from ....tables.events import Events
from . import logit
from .arrays import NEW, ChoiceSets, EncodedRows, SamplerSettings, Templates, ValueCounts, Weights
from .choice_sets import empty_choice_sets
from .encoder import RowEncoder
from .linker import Linker, Progress
from .logit import Learner
from .ownership import Ownership
from .pools import initial_pools
from .sampler import sample_rows
from .state import initial_state, replay

_FOLDS = 3
_ROUNDS, _ROWS_PER_ROUND = 4, 25_000
"""Each round learns from about so many rows, whatever the size, and shortlists by the last round's prefilter."""
_URN_DRAWS, _SHORTLIST, _TEMPLATE_OPTIONS = 16, 16, 20
_RATE, _PREFILTER_RATE = 0.2, 0.3
"""Adagrad's learning rates."""
_SHARE_PERTURBED, _LOG_SIZE_NOISE = 0.3, 0.3
"""The share of the entities that are trained with another's template, and the noise in the log of that one's size."""
_RARE_PRIORITY = 3.0
"""A rare row is so many times as likely to be learned from."""
_WORK_PER_CHOICE = 10
"""Learning from one choice takes about as long as the rule engine takes for so many rows."""
_TIE_BREAKING_NOISE = 1e-6
_SCALING_ITERATIONS = 20
_ROOM_FACTOR, _SPARE_ROOM = 1.1, 1000
"""Room for recorded rows, over their expected number. The margin is more than 20 standard deviations."""


def fit(real: Events, progress: Progress | None = None, *, identifiers: Collection[str] = ()) -> Linker:
    """Fit a linker. The same table always gives the same one.

    Args:
        real: A table with ids, in canonical order.
        progress: Called after each round with the share of the rounds that are done.
        identifiers: Columns of which it learns only how the values are shared, and nothing of their names.
    """
    rng = np.random.default_rng(0)
    encoder = RowEncoder.of(real, identifiers)
    table, value_counts = encoder.encode(real)
    real_entities = np.array(real.entity.codes)
    templates, ownership, setpoints = _describe_entities(table, value_counts, real_entities)

    # Dealt out in order of size, so that the folds are alike.
    folds = np.empty(real.entities, np.int32)
    folds[np.lexsort((templates.summary["start"], real.sizes))] = np.arange(real.entities) % _FOLDS
    full = _learners(logit.initial_weights(encoder.agreement, len(encoder.quantities)), folds, is_prefilter=False)
    prefilter = _learners(logit.initial_prefilter_weights(encoder.agreement), folds, is_prefilter=True)
    recording_chances = _recording_chances(real.sizes, templates.summary["rare_rows"])

    for finished in range(1, _ROUNDS + 1):
        settings = SamplerSettings(
            training=True,
            prefilter_weights=logit.fitted_weights(prefilter),
            model=folds[real_entities],
            real_entity=real_entities,
            urn_draws=_URN_DRAWS,
            shortlist=_SHORTLIST,
            template_options=_TEMPLATE_OPTIONS,
            recording_chances=recording_chances,
        )
        targets = templates.take(_perturbed_templates(templates, folds, rng))
        _learn(full, prefilter, _training_choices(table, value_counts, targets, settings, rng), rng)
        if progress:
            progress(finished / _ROUNDS)

    weights = logit.sharpened(logit.fitted_weights(full), encoder.agreement)
    return Linker(encoder, templates, ownership, folds, setpoints, weights, logit.fitted_weights(prefilter))


def _describe_entities(
    table: EncodedRows, value_counts: ValueCounts, real_entities: Ints
) -> tuple[Templates, Ownership, Floats]:
    """What the linker keeps of the real entities.

    Args:
        real_entities: (row,), each row's entity.

    Returns:
        A template for each entity, how exclusive each key's values are, and the controller's setpoints.
    """
    state, setpoints = replay(table, value_counts.rows, real_entities)
    templates = Templates(state.summary, state.uses["distinct"].copy(), state.ranges)
    return templates, Ownership.of(table, value_counts, state), setpoints


def _learners(initial: Weights, folds: Ints, *, is_prefilter: bool) -> list[Learner]:
    """For each fold, a learner that holds it out. `folds` is each real entity's."""
    rate = _PREFILTER_RATE if is_prefilter else _RATE
    return [
        Learner(initial.copy(), np.ones_like(initial), rate, is_prefilter, folds, fold, share_seen=1 - 1 / _FOLDS)
        for fold in range(_FOLDS)
    ]


def _learn(full: list[Learner], prefilter: list[Learner], recorded: ChoiceSets, rng: np.random.Generator) -> None:
    """Take each fold's two learners once through the recorded choices, in a random order."""
    order = rng.permutation(len(recorded.choices)).astype(np.int32)

    def learn_fold(fold: int) -> None:
        logit.learn(full[fold], recorded, order)
        logit.learn(prefilter[fold], recorded, order)

    in_parallel(learn_fold, range(_FOLDS), rows=_WORK_PER_CHOICE * len(order))


def _perturbed_templates(templates: Templates, folds: Ints, rng: np.random.Generator) -> Longs:
    """Swap the templates of some entities with those of about the same size in the same fold.

    A linked entity's template is only a guess, so the weights must not learn to trust templates fully.

    Args:
        folds: (entity,)

    Returns:
        (entity,): the index of the template to train it with.
    """
    entities = np.lexsort((templates.summary["start"], folds))
    perturbed = entities[rng.random(len(entities)) < _SHARE_PERTURBED]
    log_size = np.log(templates.summary["rows"][perturbed])

    def by_fold_and_size(noise: float) -> Longs:
        return perturbed[np.lexsort((log_size + rng.normal(0, noise, len(perturbed)), folds[perturbed]))]

    # Each entity takes the template of the one whose rank it has once the sizes are noisy.
    exact = by_fold_and_size(_TIE_BREAKING_NOISE)
    noisy = by_fold_and_size(_LOG_SIZE_NOISE)
    template = np.arange(len(folds))
    template[noisy] = exact
    return template


def _recording_chances(sizes: Longs, rare_rows: np.ndarray) -> Floats:
    """The chance that a row's choice is recorded for training.

    Rules count entities as well as rows, so a large table is thinned most in its large entities.

    Args:
        sizes, rare_rows: (entity,), its numbers of rows and of rare rows.

    Returns:
        (entity + 1, 2): for a common row and for a rare one. The last line is for all entities' first rows.
    """
    # `priority` and `rows` have the result's shape. The chances are in proportion to the priorities.
    by_size = np.append(sizes, 1) ** -0.5
    priority = np.outer(by_size, [1, _RARE_PRIORITY])
    later_rows = np.column_stack([sizes - rare_rows, rare_rows]) * (1 - 1 / sizes[:, None])
    rows = np.vstack([later_rows, [len(sizes), 0]])
    # No chance can pass 1, so the scale that gives the wanted number of rows is found by iteration.
    scale = _ROWS_PER_ROUND / np.sum(rows * priority)
    for _ in range(_SCALING_ITERATIONS):
        scale *= _ROWS_PER_ROUND / np.sum(rows * np.minimum(1, scale * priority))
    return np.ascontiguousarray(np.minimum(1, scale * priority))


def _training_choices(
    table: EncodedRows,
    value_counts: ValueCounts,
    targets: Templates,
    settings: SamplerSettings,
    rng: np.random.Generator,
) -> ChoiceSets:
    """Run the sampler on the real rows, and return the choice sets that it records. `targets` has one per entity."""
    rows, entities = len(table.rows), len(targets.summary)
    state = initial_state(table, value_counts.rows, entities)
    pools = initial_pools(targets)
    counters = state.counters[0]
    counters["random_state"] = rng.integers(2**63)

    # Make room for about as many choices as will be recorded: those of later rows, and those of first rows.
    chances = settings.recording_chances
    of_later_rows = chances[settings.real_entity, table.rows["rare"]].sum()
    expected = of_later_rows + chances[NEW].max() * entities
    room = min(rows, int(_ROOM_FACTOR * expected) + _SPARE_ROOM)
    recorded = empty_choice_sets(table, pools, settings, rows=room)
    sample_rows(table, state, targets, pools, recorded, settings, 0, rows)
    return recorded._replace(
        options=recorded.options[: counters["options"]], choices=recorded.choices[: counters["choices"]]
    )
