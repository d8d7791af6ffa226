"""Downstream: does a fraud model see the synthetic table as it sees held-out real entities?"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from ..assignment import seeded
from ..compiled import Flags, Floats, Ints
from ..engine.calendar import hour, local_time, weekday
from ..engine.nodes import Node, columns_read, walk
from ..engine.rules import Rule
from ..engine.triggers import row_values
from ..tables.columns import Categories, per_row
from ..tables.events import Events
from .distances import scalar
from .metric import Layer, Metric, NotApplicable, Setup
from .showing import class_labels
from .view import View

MOST_ROWS = 60_000
"""Per real part."""
MOST_PER_CLASS = 5000
"""In one fit. Leaving out rows of a class shifts all scores alike, and only their order counts."""
FEWEST_POSITIVES = 10
SCORES = {
    "auc": "the AUC on this table of a model trained on real entities",
    "average_precision": "the average precision on this table of a model trained on real entities",
    "precision": "the precision on this table of a model trained on real entities",
    "recall": "the recall on this table of a model trained on real entities",
    "auc_trained_on_it": "the AUC on real entities of a model trained on this table",
    "average_precision_trained_on_it": "the average precision on real entities of a model trained on this table",
}


def window_features(rules: Sequence[Rule], roles: dict[str, str]) -> list[Node]:
    """The rules' window functions that do not read the label. None reads a later row."""
    nodes = (node for node in walk(rule.when for rule in rules) if node.span)
    allowed = (node for node in nodes if roles.get("label") not in columns_read([node]))
    return sorted(allowed, key=lambda node: node.key)


def ranking_scores(truth: Flags, scores: Floats) -> tuple[float, float]:
    """AUC and average precision; NaN without both classes."""
    if truth.all() or not truth.any():
        return np.nan, np.nan
    # scikit-learn's two functions take as long as fitting the model.
    levels = np.unique(scores)
    hits, misses = (
        np.diff(np.searchsorted(np.sort(scores[own]), levels, "right"), prepend=0)[::-1] for own in (truth, ~truth)
    )
    caught, alerts = hits.cumsum(), (hits + misses).cumsum()
    return misses @ (caught - hits / 2) / (caught[-1] * misses.sum()), hits @ (caught / alerts) / caught[-1]


def influences(entity: Ints, counted: Flags, hits: Flags, entities: int) -> Floats:
    """How far each entity pulls the share of `hits` among the `counted` rows. Their mean varies as that share does."""
    among, found = (np.bincount(entity[rows], minlength=entities) for rows in (counted, hits))
    total = max(1, among.sum())
    return (found - among * found.sum() / total) * entities / total


class _Scored(NamedTuple):
    scores: dict[str, float]
    influences: dict[str, Floats]
    """For the scores that are shares of rows: one entity can raise many of the false alerts."""


class _Models:
    """A model trained on one part of the real entities, which is also the test set for models trained elsewhere."""

    def __init__(self, training: Events, windows: list[Node], positive: str) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        self.classifier, self.pools = HistGradientBoostingClassifier, ThreadpoolController().select(user_api="openmp")
        self.training, self.windows, self.positive = training, windows, positive
        self.users: dict[str, Floats] = {}
        self.rows, self.truth = self._examples(training)
        self.model = self._fit(self.rows, self.truth)
        # It alerts on as many of its training rows as are positive.
        self.threshold = np.quantile(self._predict(self.model, self.rows), 1 - self.truth.mean())

    def _examples(self, events: Events) -> tuple[np.ndarray, Flags]:
        schema = events.schema
        features: list[Any] = [hour(clock := local_time(events)), weekday(clock)]
        for name, column in events.columns.items():
            if name != schema.roles["label"]:
                features.append(self._frequency(name, column) if isinstance(column, Categories) else column.values)
        features += [own.values for own in row_values(events, self.windows) if not isinstance(own, Categories)]
        labelled = ~events.role("label").nulls()
        truth = events.classes().get(self.positive, np.zeros(len(events), bool))
        # One value far below the rest marks a null, as a column of nothing but NaN cannot be binned.
        return np.nan_to_num(np.column_stack(features)[labelled], nan=-1e30, posinf=1e30, neginf=-1e30), truth[labelled]

    def _frequency(self, name: str, column: Categories) -> Floats:
        """A category as the number of training entities that use it. Values private to a few count as unseen."""
        known = self.training.columns[name].categories
        if name not in self.users:
            pairs = np.unique(known.codes.astype(np.int64) * self.training.entities + self.training.entity.codes)
            users = np.bincount(pairs[pairs >= 0] // self.training.entities, minlength=len(known.levels) + 1)
            self.users[name] = np.where(users < 5, 0.0, users)
        return per_row(self.users[name], column.positions_in(known.text), np.nan)

    def _fit(self, rows: np.ndarray, truth: Flags) -> Any:
        model = self.classifier(
            max_iter=15, learning_rate=0.3, max_leaf_nodes=8, max_bins=32, l2_regularization=5.0,
            early_stopping=False, random_state=0,
        )  # fmt: skip
        classes = [np.flatnonzero(own) for own in (truth, ~truth)]
        kept = np.sort(np.concatenate([own[:: -(-len(own) // MOST_PER_CLASS)] for own in classes]))
        with self.pools.limit(limits=1):  # The same sums, in the same order, on every machine.
            return model.fit(rows[kept], truth[kept])

    def _predict(self, model: Any, rows: np.ndarray) -> Floats:
        with self.pools.limit(limits=1):
            return np.asarray(model.decision_function(rows))

    def scored(self, events: Events) -> _Scored:
        rows, truth = self._examples(events)
        if truth.all() or not truth.any():
            return _Scored(dict.fromkeys(SCORES, np.nan), {})
        predicted = self._predict(self.model, rows)
        alerts = predicted >= self.threshold
        caught = np.count_nonzero(hits := alerts & truth)
        transferred = ranking_scores(self.truth, self._predict(self._fit(rows, truth), self.rows))
        values = *ranking_scores(truth, predicted), caught / max(1, alerts.sum()), caught / truth.sum(), *transferred
        entity, shares = events.entity.codes[~events.role("label").nulls()], {"precision": alerts, "recall": truth}
        return _Scored(
            dict(zip(SCORES, values, strict=True)),
            {name: influences(entity, counted, hits, events.entities) for name, counted in shares.items()},
        )


def _real_parts(real: Events) -> tuple[Events, Events]:
    order = seeded(0, "downstream").permutation(real.entities)
    parts = []
    for half in (order[::2], order[1::2]):
        chosen = np.zeros(real.entities, bool)
        chosen[half[np.cumsum(real.sizes[half]) - real.sizes[half] < MOST_ROWS]] = True
        parts.append(real.of_entities(chosen))
    return parts[0], parts[1]


def _build(real: Events, rules: Sequence[Rule]) -> Setup:
    if "label" not in real.schema.roles:
        raise NotApplicable("no column has the role 'label'")
    if len(classes := real.classes()) < 2:
        raise NotApplicable("the real table has only one class")
    positive = min(classes, key=lambda name: classes[name].sum())
    training, held_out = _real_parts(real)
    for part in (training, held_out):
        counts = {name: rows.sum() for name, rows in part.classes().items()}
        if counts.get(positive, 0) < FEWEST_POSITIVES or len(counts) < 2:
            raise NotApplicable(f"half of the real entities have fewer than {FEWEST_POSITIVES} rows of each class")
    models = _Models(training, window_features(rules, real.schema.roles), positive)

    def scored(view: View) -> _Scored:
        return view.once("scores", lambda: models.scored(view.events))

    def metric(name: str) -> Metric:
        """A few large entities decide these scores, so their noise hardly falls with size."""
        return Metric(
            name,
            SCORES[name],
            lambda view: scalar(scored(view).scores[name]),
            equal_size=True,
            root_n=False,
            by_rows=True,
            sample=lambda view: scored(view).influences.get(name, np.empty(0)),
        )

    note = (
        f"Finds the class {class_labels(real)[positive]!r}; trained on {training.entities:,} of the "
        f"{real.entities:,} real entities, with {held_out.entities:,} others held out."
    )
    return Setup([metric(name) for name in SCORES], held_out, note, int(held_out.scopes()[positive].sum()), dear=True)


LAYER = Layer("Downstream", _build, features=window_features)
