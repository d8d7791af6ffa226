"""The layers beside the rules: the real side's noise, and each table's scores against it.

A *layer* is a group of metrics, such as those of the times, and a *profile* is the numbers that a metric takes from one
table. `@Step` makes a function a cached step, here with a part for each layer, read by `.get(work, name)`. `Work` holds
the project and the *partition*: the generator and seed whose table is scored.
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...compiled import in_parallel
from ...engine.nodes import columns_read
from ...evaluation.disclosure.scores import copying_scores
from ...evaluation.entities.kinds import NATIVE, EntityKind
from ...evaluation.metrics.fitted import FittedLayer, Profiles
from ...evaluation.metrics.layers import LAYERS
from ...evaluation.metrics.metric import NotApplicable
from ...evaluation.metrics.noise import RESAMPLES, RealProfiles, unavailable
from ...evaluation.metrics.scoring import metric_scores
from ...results.scores import MetricScore
from ...store.cache import ARRAYS, typed
from ...store.entries import digest
from ..inputs import Ingredients
from ..step import Parts, Step, Work
from .disclosure import disclosure
from .real import checked_rules, real_events, shared_key
from .synthetic import assigned_synthetic, kind_of, with_entities


def _ingredients(work: Work, name: str) -> Ingredients:
    """What the layer of this name depends on, beside the tables."""
    features = LAYERS[name].features(work.rules.active, work.method.columns)
    baseline = work.method.baseline
    return {
        "the layer": name,
        "the rules' windows": digest([node.key for node in features]),
        "the baseline's seed or repeats": digest([baseline.seed, min(baseline.repeats, RESAMPLES)]),
    }


EACH_LAYER = Parts("the layers", lambda work: {name: _ingredients(work, name) for name in work.method.active_layers})


def _fitted(work: Work, name: str, absent_columns: Sequence[str] = ()) -> FittedLayer | NotApplicable:
    """The layer of this name, set up on the real table, or why it cannot be.

    Args:
        absent_columns: Those that the synthetic table lacks. Some layers leave them out.
    """
    layer, real, rules = LAYERS[name], real_events.get(work), checked_rules(work)
    left_out = tuple(absent_columns) if layer.shared_columns else ()
    layer_key = shared_key(work, __name__, _ingredients(work, name), left_out)

    def memo(key: tuple[object, ...], compute: Callable[[], Profiles]) -> Profiles:
        return work.cache.get(digest([layer_key, key]), ARRAYS, compute)

    def fit() -> FittedLayer | NotApplicable:
        feature_columns = columns_read(layer.features(rules, work.method.columns))
        unread_row_keys = set(real.row_keys) - set(feature_columns)
        kept = real.columns.keys() - left_out - unread_row_keys
        try:  # The whole table's schema is known already.
            setup = layer.build(real if kept == real.columns.keys() else real.keeping(kept), rules)
        except NotApplicable as reason:
            return reason.with_traceback(None)  # The cache would otherwise keep the frames' tables alive.
        return FittedLayer(name, setup, work.method.baseline, memo)

    return work.cache.once(layer_key, fit)


def _kind_for(work: Work, name: str) -> EntityKind:
    """How the layer of this name sets the partition's table beside the real one."""
    kind = kind_of(work)
    return kind if LAYERS[name].by_entity else kind.for_rows


def _to_arrays(by_metric: dict[str, RealProfiles]) -> dict[str, np.ndarray]:
    """One flat dict, as the store keeps it. `_from_arrays` undoes it."""
    return {
        f"{field} {metric}": array
        for metric, profiles in by_metric.items()
        for field, array in profiles._asdict().items()
    }


def _from_arrays(arrays: dict[str, np.ndarray], metric: str) -> RealProfiles:
    """One metric's share of what `_to_arrays` gave."""
    return RealProfiles(*(arrays[f"{field} {metric}"] for field in RealProfiles._fields))


@Step(
    "noise",
    "One row per layer, metric and halving of the real entities: both halves' profiles.",
    ARRAYS,
    reads=[real_events],
    parts=EACH_LAYER,
    one_asset=True,
)
def real_noise(work: Work, names: list[str]) -> list[Profiles]:
    """For each named layer, its metrics' arrays of (split, half, element). A layer that does not apply has none."""
    fitted_layers = (_fitted(work, name) for name in names)
    return [layer.split_profiles(NATIVE) if isinstance(layer, FittedLayer) else {} for layer in fitted_layers]


@Step(
    "noise",
    "One row per layer and metric: the control and the null distribution at this table's size.",
    ARRAYS,
    reads=[assigned_synthetic, real_noise],
    parts=EACH_LAYER,
    one_asset=True,
)
def layer_noise(work: Work, names: list[str]) -> list[dict[str, np.ndarray]]:
    """For each named layer, its metrics' `RealProfiles` as `_to_arrays` gives them."""
    synthetic = with_entities(work)

    def of_layer(name: str) -> dict[str, np.ndarray]:
        logging.getLogger("synfid").info(f"Resampling the real table for the layer {name}")
        layer, kind = _fitted(work, name, synthetic.notes.absent), _kind_for(work, name)
        if isinstance(layer, NotApplicable):
            return {}
        return _to_arrays(layer.real_profiles(kind, kind.sizes(layer.setup.real, synthetic)))

    return [of_layer(name) for name in names]


@Step(
    "fidelity",
    "One row per metric: its gap, ratios and verdict.",
    typed(list[MetricScore]),
    reads=[layer_noise, disclosure],
    parts=EACH_LAYER,
)
def layers(work: Work, names: list[str]) -> list[list[MetricScore]]:
    """For each named layer, its metrics' scores on the partition's table."""
    # The last layers take the longest, so they start first.
    jobs = {name: _scoring_job(work, name) for name in reversed(names)}
    logging.getLogger("synfid").info(f"Measuring {', '.join(names)}")
    results = in_parallel(lambda job: job(), jobs.values(), rows=len(real_events.get(work)))
    scores = dict(zip(jobs, results, strict=True))
    if "copying" in scores:
        scores["copying"] += copying_scores(disclosure.get(work))
    return [scores[name] for name in names]


def _scoring_job(work: Work, name: str) -> Callable[[], list[MetricScore]]:
    """A function that scores the layer of this name. It no longer needs the store, so it can run on a thread."""
    arrays = layer_noise.get(work, name)
    synthetic = with_entities(work)
    layer = _fitted(work, name, synthetic.notes.absent)
    if isinstance(layer, NotApplicable):
        return lambda: [unavailable(name, name, str(layer))]
    real_profiles = {metric.name: _from_arrays(arrays, metric.name) for metric in layer.metrics}
    compared = synthetic.keeping(set(layer.setup.real.columns))
    return partial(metric_scores, layer, compared, _kind_for(work, name), real_profiles, work.partition.seed)
