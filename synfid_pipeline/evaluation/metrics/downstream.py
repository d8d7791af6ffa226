"""Downstream: does a fraud model see the synthetic table as it sees held-out real entities?

The *positive* class is the label's rarest. A `View` wraps a table, and a `Node` is an expression from a rule.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from ...compiled import Flags, Floats, Ints
from ...engine.calendar import hour, local_time, weekday
from ...engine.nodes import Node, columns_read, origins, walk
from ...engine.rules import Rule
from ...engine.triggers import row_values
from ...schema.invariants.label import restating_columns
from ...schema.naming import anonymous_columns, named_values
from ...streams import seeded
from ...tables.columns import Categories, per_row
from ...tables.events import Events
from ..inference.ranks import ranking_scores
from .distances import scalar
from .metric import Layer, Metric, NotApplicable, Setup
from .sharing import users_of_value
from .showing import class_labels
from .view import View

# These sizes, and the model's, trade accuracy for time, since a model is fitted on each part of every split.
# `benchmarks/evaluation.py` checks the time, and `benchmarks/calibration.py` that permuted labels are still caught.
_MOST_ROWS_PER_HALF = 60_000
_MOST_FITTED_PER_CLASS = 5000
"""Leaving out rows of a class shifts all scores alike, and only their order counts."""
_MODEL_SETTINGS = {
    "max_iter": 15,
    "learning_rate": 0.3,
    "max_leaf_nodes": 8,
    "max_bins": 32,
    "l2_regularization": 5.0,
    "early_stopping": False,
    "random_state": 0,
}
_FEWEST_POSITIVES = 10
"""In each half of the real entities. With fewer, there is nothing to learn from or to test on."""
_FEWEST_USERS = 5
"""A category that fewer training entities use counts as unseen, or the model would learn those entities by it."""
_FAR = 1e30
"""Stands for infinity and, as its negative, for null: a column of nothing but NaN cannot be binned."""

SCORES = {
    "auc": "the AUC on this table of a model trained on real entities",
    "average_precision": "the average precision on this table of a model trained on real entities",
    "precision": "the precision on this table of a model trained on real entities",
    "recall": "the recall on this table of a model trained on real entities",
    "auc_trained_on_it": "the AUC on real entities of a model trained on this table",
    "average_precision_trained_on_it": "the average precision on real entities of a model trained on this table",
}


def window_features(rules: Sequence[Rule], roles: dict[str, str]) -> list[Node]:
    """The rules' window functions that do not read the label, in a fixed order. None reads a later row."""
    windows = (node for node in walk(rule.when for rule in rules) if node.span)
    allowed = (node for node in windows if roles.get("label") not in columns_read([node]))
    return sorted(allowed, key=lambda node: node.key)


def influences(entity: Ints, counted: Flags, hits: Flags, entities: int) -> Floats:
    """Each entity's influence on the share p of `hits` among the `counted` rows, by the delta method.

    With h hits among its c counted rows, an entity has (h - p c) / mean(c). The mean of these varies as p does.

    Args:
        entity, counted, hits: (row,). `entity` holds numbers below `entities`.

    Returns:
        (entity,).
    """
    counted_each = np.bincount(entity[counted], minlength=entities)
    hits_each = np.bincount(entity[hits], minlength=entities)
    all_counted = max(1, counted_each.sum())
    expected_hits = counted_each * hits_each.sum() / all_counted
    return (hits_each - expected_hits) * entities / all_counted


class _Scored(NamedTuple):
    scores: dict[str, float]
    """By the names in `SCORES`."""
    influences: dict[str, Floats]
    """(entity,), for the scores that are shares of rows: one entity can raise many of the false alerts."""


class _Examples(NamedTuple):
    """A table's labelled rows, as a model reads them."""

    features: Floats
    """(row, feature)."""
    is_positive: Flags
    entity: Ints


class _Classifier:
    """A model trained on one half of the real entities, which is also the test set for models trained elsewhere.

    Args:
        training: That half.
        windows: Window functions that are features, beside the hour, the weekday and the row's columns.
        positive: The class to find.
        hidden: The columns that are no features: the label, and those that restate it.
        anonymous: The identifiers. A value's feature is how many entities use it in its own table.
    """

    def __init__(
        self, training: Events, windows: list[Node], positive: str, hidden: set[str], anonymous: set[str]
    ) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier  # Slow to import.

        self._new_model = HistGradientBoostingClassifier
        self._thread_pools = ThreadpoolController().select(user_api="openmp")  # It sees only what is imported by now.
        self._training, self._windows, self._positive = training, windows, positive
        self._hidden, self._anonymous = hidden, anonymous
        self._users_by_column: dict[str, Floats] = {}
        self._real = self._examples(training)
        self._model = self._fit(self._real)
        # It alerts on as many of its training rows as are positive.
        self._threshold = np.quantile(self._predict(self._model, self._real), 1 - self._real.is_positive.mean())

    def scored(self, events: Events) -> _Scored:
        """The real model's scores on this table, and the scores on real entities of a model trained on it."""
        examples = self._examples(events)
        is_positive = examples.is_positive
        if is_positive.all() or not is_positive.any():
            return _Scored(dict.fromkeys(SCORES, np.nan), {})

        predicted = self._predict(self._model, examples)
        alerts = predicted >= self._threshold
        hits = alerts & is_positive
        scores = {
            "precision": np.count_nonzero(hits) / max(1, alerts.sum()),
            "recall": np.count_nonzero(hits) / is_positive.sum(),
        }
        scores["auc"], scores["average_precision"] = ranking_scores(is_positive, predicted)
        # The other way round: train on this table, and test on real entities.
        predicted_on_real = self._predict(self._fit(examples), self._real)
        scores["auc_trained_on_it"], scores["average_precision_trained_on_it"] = ranking_scores(
            self._real.is_positive, predicted_on_real
        )
        # Each entity's part in the two ratios, from which their noise is estimated.
        by_entity = {
            "precision": influences(examples.entity, alerts, hits, events.entities),
            "recall": influences(examples.entity, is_positive, hits, events.entities),
        }
        return _Scored(scores, by_entity)

    def _examples(self, events: Events) -> _Examples:
        """The table's labelled rows with their features: hour, weekday, columns and window functions."""
        clock = local_time(events)
        features: list[Any] = [hour(clock), weekday(clock)]
        for name, column in events.columns.items():
            if name in self._hidden:
                continue
            if name in self._anonymous:
                # An identifier's names differ between tables, so the model sees how many entities share each value.
                users = users_of_value(column.categories, events.entity)
                features.append(np.where(users < _FEWEST_USERS, 0.0, users))
            else:
                features.append(self._users(name, column) if isinstance(column, Categories) else column.values)
        for window in row_values(events, self._windows):
            if not isinstance(window, Categories):
                features.append(window.values)

        labelled = ~events.role("label").nulls()
        is_positive = events.classes().get(self._positive, np.zeros(len(events), bool))
        # (labelled row, feature). A null is put far below all values, where a tree can split it off.
        finite = np.nan_to_num(np.column_stack(features)[labelled], nan=-_FAR, posinf=_FAR, neginf=-_FAR)
        return _Examples(finite, is_positive[labelled], events.entity.codes[labelled])

    def _users(self, name: str, column: Categories) -> Floats:
        """(row,): the categorical column of this name as a number, that of the training entities that use its value."""
        training, entities = self._training.columns[name].categories, self._training.entities
        if name not in self._users_by_column:
            # One number for each pair of a value and an entity. It is negative for a null.
            pairs = np.unique(training.codes.astype(np.int64) * entities + self._training.entity.codes)
            users = np.bincount(pairs[pairs >= 0] // entities, minlength=len(training.levels) + 1)
            self._users_by_column[name] = np.where(users < _FEWEST_USERS, 0.0, users)
        return per_row(self._users_by_column[name], column.positions_in(training.text), np.nan)

    def _fit(self, examples: _Examples) -> Any:
        """A new model, fitted on evenly spaced rows of each class."""
        classes = np.flatnonzero(examples.is_positive), np.flatnonzero(~examples.is_positive)
        spaced = [rows[:: math.ceil(len(rows) / _MOST_FITTED_PER_CLASS)] for rows in classes]
        kept = np.sort(np.concatenate(spaced))
        with self._thread_pools.limit(limits=1):  # The same sums, in the same order, on every machine.
            return self._new_model(**_MODEL_SETTINGS).fit(examples.features[kept], examples.is_positive[kept])

    def _predict(self, model: Any, examples: _Examples) -> Floats:
        """(row,): the model's log-odds that a row is positive."""
        with self._thread_pools.limit(limits=1):
            return np.asarray(model.decision_function(examples.features))


def _depends_on_names(window: Node, real: Events, anonymous: set[str]) -> bool:
    """Whether it gives an identifier's value, as `previous(merchant)` does, or names one."""
    gives_one = any(node.op == "column" and node.value in anonymous for node in origins(window))
    return gives_one or bool(named_values(window, real, derived={}))


def _real_halves(real: Events) -> tuple[Events, Events]:
    """Two random halves of the entities, each cut to about `_MOST_ROWS_PER_HALF` rows by whole entities."""

    def cut(entities: np.ndarray) -> Events:
        rows_before = np.cumsum(real.sizes[entities]) - real.sizes[entities]
        is_kept = np.zeros(real.entities, bool)
        is_kept[entities[rows_before < _MOST_ROWS_PER_HALF]] = True
        return real.of_entities(is_kept)

    shuffled = seeded(0, "downstream").permutation(real.entities)
    return cut(shuffled[::2]), cut(shuffled[1::2])


def _metric(name: str, classifier: _Classifier) -> Metric:
    """The metric for one of `SCORES`. A few large entities decide it, so its noise hardly falls with size."""

    def scored(view: View) -> _Scored:
        return view.once("scores", lambda: classifier.scored(view.events))

    return Metric(
        name,
        SCORES[name],
        lambda view: scalar(scored(view).scores[name]),
        equal_size=True,
        root_n=False,
        by_rows=True,
        sample=lambda view: scored(view).influences.get(name, np.empty(0)),
    )


def _build(real: Events, rules: Sequence[Rule]) -> Setup:
    """Trains a model to find the rarest class on half of the real entities. Tables are compared with the other half."""
    if "label" not in real.schema.roles:
        raise NotApplicable("no column has the role 'label'")
    classes = real.classes()
    if len(classes) < 2:
        raise NotApplicable("the real table has only one class")
    positive = min(classes, key=lambda name: classes[name].sum())

    training, held_out = _real_halves(real)
    for half in (training, held_out):
        counts = {name: rows.sum() for name, rows in half.classes().items()}
        if counts.get(positive, 0) < _FEWEST_POSITIVES or len(counts) < 2:
            raise NotApplicable(f"half of the real entities have fewer than {_FEWEST_POSITIVES} rows of each class")

    # With a column that restates the label, any table would score perfectly.
    restating = restating_columns(real)
    anonymous = set(anonymous_columns(real))
    windows = [
        node
        for node in window_features(rules, real.schema.roles)
        if set(restating).isdisjoint(columns_read([node])) and not _depends_on_names(node, real, anonymous)
    ]
    classifier = _Classifier(training, windows, positive, {real.schema.roles["label"], *restating}, anonymous)
    note = (
        f"Finds the class {class_labels(real)[positive]!r}; trained on {training.entities:,} of the "
        f"{real.entities:,} real entities, with {held_out.entities:,} others held out."
    )
    if restating:
        note += f" Left out, for restating the label: {', '.join(restating)}."
    metrics = [_metric(name, classifier) for name in SCORES]
    return Setup(metrics, held_out, note=note, cases=int(held_out.scopes()[positive].sum()), slow=True)


LAYER = Layer("Downstream", _build, features=window_features)
