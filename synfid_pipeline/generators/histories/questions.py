"""What each tree is to learn: from which donors, by which features, and about what.

A *donor* is a real row that a drawn one may follow, and a *part* a column that the model draws. Features are named by
their positions in one vector. A category's *move* is whether a row repeats, returns to or first takes its value, and
a *budget* is one of an entity's totals, such as its share of new values.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...compiled import Flags
from ...inference.streams import seeded
from ...tables.units import SECOND
from .expecting import TERMS, expected_scores, fit_terms
from .features import (
    CATEGORY_KNOWN,
    DAY_KNOWN,
    PART_BEFORE,
    PART_CONTEXT,
    PART_KNOWN,
    TIME_BEFORE,
    UNKNOWN,
    part_features,
    time_features,
)
from .plan import Part
from .pooling import FEWEST_ENTITIES, is_pool
from .records import EARLIER, NEW, NONE, NULL, SAME, Model
from .timing import DAYS_FOR_A_NEW_HOUR
from .traits import commonest_flags, standardised
from .trees import Question

_GAP_MARKS = (0, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400)
"""Seconds. The trees learn how likely a gap is to pass each."""
_QUANTILES = (0.03, 0.15, 0.5, 0.7, 0.85, 0.93, 0.97, 0.99)
"""Rules look at the upper tail, so the marks lie closer there. benchmarks/histories.py checks them."""
_TIME_FOR_PARTS = (
    *("position", "size", "rows_left", "room", "last_gap", "session", "pause_rate", "count_1h", "count_1d", "count_7d"),
    *("gap", "pace", "hour", "weekday", "traffic", "since_first"),
)
_LARGEST_SHARE_OF_VALUES = 0.25
_DONORS_OF_VALUES, _FEWEST_LEAVES = 100, 25
"""A leaf of values has the first, if that leaves room for the second. Tuned on the membership AUC of the CD purchases
and the retail orders; benchmarks/histories.py checks it."""
_RELATED_PARTS = 10


class Donors(NamedTuple):
    """The real rows that may be drawn from."""

    model: Model
    """With its donors' records filled in."""
    features: np.ndarray
    """(features, donors)"""
    entity: np.ndarray
    """(donors,)"""
    closeness: np.ndarray
    """(parts, parts): how strongly two are related."""
    axes: np.ndarray
    """(rows of `Model.traits`, a few): see `traits.CategoryTraits`."""


def fit_expectations(donors: Donors, parts: list[Part]) -> None:
    """Fill in `Model.terms`, and the donors' expected scores."""
    model, label = donors.model, donors.model.settings[0]["label"]
    for number in (number for number, part in enumerate(parts) if part.treatment == "number"):
        chosen = part_features(number, "usual_score", "recent_score", "excess_6h", "excess_4d") + time_features("pace")
        for other in sorted(
            _related(model, number, donors.closeness[number]), key=lambda other: -donors.closeness[number, other]
        ):
            if parts[other].treatment == "number":
                chosen += part_features(other, "score")
            elif parts[other].treatment == "category" and number == model.settings[0]["amount"]:
                chosen += part_features(other, "typical_amount")
        chosen = chosen[:TERMS]

        values, scores = model.donors[number], donors.features[part_features(number, "score")[0]]
        is_rare = model.donors["level"][label] > 0 if 0 <= label < number else np.zeros(len(values), bool)
        for rare_class in (0, 1):
            rows = np.flatnonzero(is_rare == rare_class)
            known = rows[values["level"][rows] != NONE]
            terms = fit_terms(donors.features[np.ix_(np.array(chosen), known)], chosen, scores[known])
            model.terms[number, rare_class] = terms
            values["expected"][rows] = expected_scores(terms, donors.features[np.ix_(terms["feature"], rows)])
            if len(known):
                values["residual"][known] = scores[known] - values["expected"][known]
                values["residual"][known] -= values["residual"][known].mean()
        values["spread"] = donors.features[part_features(number, "second_budget")[0]]
        donors.features[part_features(number, "expected_score")[0]] = values["expected"]


def questions(donors: Donors, parts: list[Part]) -> Iterator[Question | None]:
    """In the order of `Model.roots`. None stands for a question that is never asked."""
    is_first = donors.features[time_features("position")[0]] == 0
    closeness = donors.closeness
    yield _about_budget(donors, parts, len(parts), np.zeros(len(parts)))
    yield from _about_time(donors, parts, is_first)
    for number, part in enumerate(parts):
        features = _known_at(donors.model, parts, number, closeness[number])
        values = donors.model.donors[number]
        of_value = _value_targets(donors, part, number)
        yield None if part.constant else _about_budget(donors, parts, number, closeness[number])
        yield _with_large_leaves(_question(donors, is_first, features, of_value))
        if part.constant or _always_follows_its_parent(donors.model, number):
            yield from (None, None)
        elif part.treatment == "class":
            yield from (_question(donors, ~is_first, features, of_value), None)
        elif part.treatment == "number":
            yield from (_about_values(donors, ~is_first, features, of_value), None)
        else:
            about_move = _question(donors, ~is_first, features, _move_targets(values))
            yield about_move._replace(strata=(*about_move.strata, *part_features(number, "surroundings")))
            is_new = (values["move"] == NEW) & (values["crowd"] == 0)
            pool = is_new & ~is_first if is_pool(donors.entity[is_new & ~is_first]) else is_new
            yield _about_values(donors, pool, features, of_value)


def _about_budget(donors: Donors, parts: list[Part], number: int, closeness: np.ndarray) -> Question:
    """The number after the last part's stands for the time."""
    features = time_features("size")
    for other in _related(donors.model, number, closeness):
        features += part_features(other, "budget", "second_budget")
    first, second = donors.model.budgets[:, number].T
    is_known = first != UNKNOWN
    first, second = (np.where(is_known, budget, 0) for budget in (first, second))
    targets = np.column_stack([_with_tails(first, is_known), first > 0, second, is_known])
    question = _question(donors, np.arange(len(donors.entity)) < len(first), features, targets)
    return question._replace(key=features[0])


def _always_follows_its_parent(model: Model, number: int) -> bool:
    """Whether the parent never has a null, or a value of the entity's own, which would leave this part to be drawn."""
    parent = model.parts[number]["parent"]
    if parent == NONE:
        return False
    has_nulls = np.any(model.donors[parent]["level"] == NONE)
    has_choices = model.parts[parent]["end_guard"] > model.parts[parent]["first_guard"]
    return not has_nulls and not has_choices and bool(np.all(_levels_of(model, parent)["shared"] == 1))


def _levels_of(model: Model, number: int) -> np.ndarray:
    """The part's stretch of `Model.levels`."""
    first, count = model.parts[number][["first_level", "levels"]]
    return model.levels[first : first + count]


def _related(model: Model, number: int, closeness: np.ndarray) -> list[int]:
    """Of the parts before this one, the label, the amount and those most closely related to it."""
    main = [int(other) for other in model.settings[0][["label", "amount"]] if 0 <= other < number]
    return sorted({*main, *np.argsort(-closeness[:number], kind="stable")[:_RELATED_PARTS].tolist()})


def _about_time(donors: Donors, parts: list[Part], is_first: Flags) -> Iterator[Question]:
    """The questions START, GAP and HOUR."""
    records, settings = donors.model.time_donors, donors.model.settings[0]
    history = time_features(*TIME_BEFORE)
    for number in (settings["label"], settings["amount"]):
        if number != NONE:
            history += part_features(number, "last_score", "budget", "rate_left", "run", "since_high")
    others = [number for number in range(len(parts)) if number not in (settings["label"], settings["amount"])]
    for number in others[:_RELATED_PARTS]:
        history += part_features(number, "last_score", "last_move")

    log_pace = np.log(records["pace"] + 1e-4)
    budgets = time_features("size", "budget", "second_budget")
    budgets += [
        position for number in range(len(parts))[:_RELATED_PARTS] for position in part_features(number, "budget")
    ]
    yield _question(donors, is_first, budgets, _with_tails(log_pace, is_first))

    passes_marks = records["gap"][:, None] > np.array(_GAP_MARKS) * SECOND
    of_gap = np.column_stack([_with_tails(log_pace, ~is_first), passes_marks])
    yield _question(donors, ~is_first, history, of_gap)._replace(key=time_features("room")[0])

    new_day = is_first | (donors.features[time_features("days_skipped")[0]] >= DAYS_FOR_A_NEW_HOUR)
    yield _question(donors, new_day, history + time_features(*DAY_KNOWN), _with_tails(records["within_day"], new_day))


def _known_at(model: Model, parts: list[Part], number: int, closeness: np.ndarray) -> list[int]:
    """The features of a part's questions."""
    settings = model.settings[0]
    main = [int(other) for other in (settings["label"], settings["amount"]) if other not in (NONE, number)]
    features = time_features(*_TIME_FOR_PARTS) + part_features(number, *PART_BEFORE, *PART_CONTEXT)
    for other in main:
        features += part_features(other, "last_score", "budget", "since_high")
    for other in _related(model, number, closeness):
        features += part_features(other, *PART_KNOWN)
        if parts[other].treatment == "category":
            features += part_features(other, *CATEGORY_KNOWN)
    return features


def _with_tails(values: np.ndarray, among: Flags) -> np.ndarray:
    """(donors, 1 + marks): the values, and whether each passes the marks of `_QUANTILES`.

    A tree that predicts these splits on the whole distribution, and not on its mean alone.
    """
    marks = np.quantile(values[among] if among.any() else values, _QUANTILES)
    return np.column_stack([values, values[:, None] > marks])


def _value_targets(donors: Donors, part: Part, number: int) -> np.ndarray:
    """(donors, targets): numbers that describe each donor's value in this part."""
    model, values = donors.model, donors.model.donors[number]
    described = _levels_of(model, number)
    is_null = values["level"] == NONE
    if is_null.all():
        return is_null[:, None]
    level = described[values["level"]]
    if part.treatment == "class":
        return np.column_stack([values["level"][:, None] == np.arange(min(len(described), 8)), is_null])
    score = np.where(is_null, 0, level["score"])
    if part.treatment == "number":
        return np.column_stack([_with_tails(score, ~is_null), values["lag"] > 0, is_null])
    of_level = np.column_stack([level["popularity"], level["shared"], score, donors.axes[level["traits"]]])
    flags = commonest_flags(values["level"], described)
    return np.column_stack([of_level * ~is_null[:, None], flags, values["crowd"] > 0, is_null])


def _move_targets(values: np.ndarray) -> np.ndarray:
    """(donors, targets): each donor's move and, for a return, to how usual and how recent a value."""
    moves = values["move"][:, None] == np.array([NEW, SAME, EARLIER, NULL])
    returns = values["move"] == EARLIER
    if not returns.any():
        return np.column_stack([moves, values["crowd"] > 0])
    to_what = np.zeros((len(values), 2))
    to_what[returns] = standardised(np.column_stack([values["share"], values["age"]])[returns])
    return np.column_stack([moves, values["crowd"] > 0, to_what])


def _about_values(donors: Donors, chosen: Flags, features: list[int], targets: np.ndarray) -> Question:
    """Values tell whose they are, as gaps and moves hardly do. So no entity may lend many, or shape a leaf."""
    rows = np.bincount(donors.entity[chosen], minlength=donors.entity.max() + 1)
    most = max(_LARGEST_SHARE_OF_VALUES / 5 * np.minimum(rows, np.sort(rows)[-FEWEST_ENTITIES]).sum(), 1)
    lent = seeded(0, "lent").random(len(chosen)) * rows[donors.entity] < most
    question = _question(donors, chosen & lent if is_pool(donors.entity[chosen & lent]) else chosen, features, targets)
    return _with_large_leaves(question)._replace(largest_share=_LARGEST_SHARE_OF_VALUES)


def _with_large_leaves(question: Question) -> Question:
    """In small leaves a value stays so near its real row's date and other values that membership shows."""
    affordable = len(question.donors) // _FEWEST_LEAVES
    return question._replace(fewest_donors=int(np.clip(affordable, question.fewest_donors, _DONORS_OF_VALUES)))


def _question(donors: Donors, chosen: Flags, features: list[int], targets: np.ndarray) -> Question:
    """Where the chosen donors are too few, all answer. The key is the feature most correlated with the first target."""
    rows = np.flatnonzero(chosen) if is_pool(donors.entity[chosen]) else np.arange(len(chosen))
    targets = standardised(targets[rows])
    varies = targets.any(axis=0)
    targets = targets[:, varies] if varies.any() else targets[:, :1]

    stride = len(rows) // 20_000 + 1
    glance = donors.features[np.ix_(np.array(features), rows[::stride])].astype(float)
    spread = glance.std(axis=1)
    closeness = np.abs((glance - glance.mean(axis=1)[:, None]) @ targets[::stride, 0]) / np.maximum(spread, 1e-9)
    useful = [feature for feature, deviation in zip(features, spread, strict=True) if deviation > 0]
    label = donors.model.settings[0]["label"]
    of_class = part_features(label, "score", "last_score") if label != NONE else []
    strata = [feature for feature in of_class if feature in features][:1]
    key = features[np.argmax(closeness)]
    return Question(rows.astype(np.int32), useful or features[:1], targets, key, strata=tuple(strata))
