"""The layers beside the rules: the real side's noise, and each table's scores against it."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...compiled import in_parallel
from ...disclosure.scores import copying_scores
from ...engine.nodes import columns_read
from ...entities.kinds import NATIVE, Kind
from ...metrics.layers import LAYERS
from ...metrics.metric import NotApplicable
from ...metrics.noise import RESAMPLES, Reference, unavailable
from ...metrics.scoring import FittedLayer, Profiles
from ...results.scores import MetricScore
from ...tables.events import Events
from ..cache import ARRAYS, typed
from ..inputs import Ingredients
from ..step import Parts, Step, Work
from ..store import digest
from .disclosure import disclosure
from .real import checked_rules, real_events, shared_key
from .synthetic import assigned_synthetic, kind_of, with_entities


def _depends_on(work: Work, name: str) -> Ingredients:
    features, baseline = LAYERS[name].features(work.rules.active, work.method.columns), work.method.baseline
    return {
        "the layer": name,
        "the rules' windows": digest([node.key for node in features]),
        "the baseline's seed or repeats": digest([baseline.seed, min(baseline.repeats, RESAMPLES)]),
    }


EACH_LAYER = Parts("the layers", lambda work: {name: _depends_on(work, name) for name in work.method.active_layers})


def _fitted(work: Work, name: str, absent: Sequence[str] = ()) -> FittedLayer | str:
    """The layer set up on the real table, or why it cannot be."""
    layer, real, rules = LAYERS[name], real_events.get(work), checked_rules(work)
    left_out = tuple(absent) if layer.shared_columns else ()

    def memo(parts: tuple[Any, ...], compute: Callable[[], Profiles]) -> Profiles:
        return work.cache.get(digest([key, parts]), ARRAYS, compute)

    def fit() -> FittedLayer | str:
        keys = set(real.row_keys) - set(columns_read(layer.features(rules, work.method.columns)))
        try:
            setup = layer.build(real.keeping(real.columns.keys() - left_out - keys), rules)
        except NotApplicable as reason:
            return str(reason)
        return FittedLayer(name, setup, work.method.baseline, memo)

    return work.cache.once(key := shared_key(work, __name__, _depends_on(work, name), left_out), fit)


def _compared(work: Work, name: str) -> tuple[FittedLayer | str, Events, Kind]:
    synthetic, kind = with_entities(work), kind_of(work)
    return _fitted(work, name, synthetic.notes.absent), synthetic, kind if LAYERS[name].by_entity else kind.for_rows


@Step(
    "noise",
    "One row per layer, metric and halving of the real entities: both halves' profiles.",
    ARRAYS,
    [real_events],
    parts=EACH_LAYER,
    one_asset=True,
)
def real_noise(work: Work, names: list[str]) -> list[Profiles]:
    return [{} if isinstance(layer := _fitted(work, name), str) else layer.resampled(NATIVE) for name in names]


@Step(
    "noise",
    "One row per layer and metric: the control and the null distribution at this table's size.",
    ARRAYS,
    [assigned_synthetic, real_noise],
    parts=EACH_LAYER,
    one_asset=True,
)
def layer_noise(work: Work, names: list[str]) -> list[Profiles]:
    def of(name: str) -> Profiles:
        logging.getLogger("synfid").info(f"Resampling the real table for the layer {name}")
        layer, synthetic, kind = _compared(work, name)
        found = {} if isinstance(layer, str) else layer.reference(kind, kind.sizes(layer.setup.reference, synthetic))
        return {f"{part} {metric}": array for metric in found for part, array in found[metric]._asdict().items()}

    return [of(name) for name in names]


@Step(
    "fidelity",
    "One row per metric: its gap, ratios and verdict.",
    typed(list[MetricScore]),
    [layer_noise, disclosure],
    parts=EACH_LAYER,
)
def layers(work: Work, names: list[str]) -> list[list[MetricScore]]:
    """The store is read first, so that the measuring can run on threads."""

    def job(name: str) -> Callable[[], list[MetricScore]]:
        arrays, (layer, synthetic, kind) = layer_noise.get(work, name), _compared(work, name)
        if isinstance(layer, str):
            return lambda: [unavailable(name, name, layer)]
        references = {m.name: Reference(*(arrays[f"{p} {m.name}"] for p in Reference._fields)) for m in layer.metrics}
        synthetic = synthetic.keeping(set(layer.setup.reference.columns))
        return partial(layer.scores, synthetic, kind, references, work.partition.seed)

    jobs = [job(name) for name in reversed(names)]  # The last are the longest.
    logging.getLogger("synfid").info(f"Measuring {', '.join(names)}")
    scores = in_parallel(lambda run: run(), jobs, rows=len(real_events.get(work)))[::-1]
    if "copying" in names:
        scores[names.index("copying")] += copying_scores(disclosure.get(work))
    return scores
