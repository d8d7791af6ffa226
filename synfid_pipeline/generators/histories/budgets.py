"""What an entity is like over its whole history. It is drawn before the rows, and the trees see how much is left.

Without it a long history drifts: a burst of fraud never ends, or a thrifty card slowly becomes an average one.
Each part (a column that the model draws) has a budget of two numbers, and so has the time:

| Of | First | Second |
|---|---|---|
| A class | The share of rows that are not of the commonest | |
| A category | The share of rows that add a further value | The share that repeat the latest |
| A number | The mean score | Its standard deviation |
| The time | The share of rows that follow a pause | The share that follow on the same day |
"""

import numpy as np

from ...compiled import Flags, Floats, Longs, helper
from ...tables.units import DAY
from .donors import draw_donor, question_about, uniform
from .features import UNKNOWN, Memory
from .plan import Part
from .pooling import value_changes
from .real import Coded, RealRows
from .records import BUDGET, TIME_BUDGET, Model
from .remembering import LONGEST_PAUSE

_FEWEST_NUMBERS = 8
"""The mean of fewer numbers would nearly give them away, and so few cannot drift far."""
_SCORE_BLUR = 0.1
_LARGEST = 50


def real_budgets(
    real: RealRows, parts: list[Part], columns: list[Coded], scores: list[Floats], rare_class: Flags
) -> np.ndarray:
    """(entities, parts + 1, 2), with the time last. `scores` are per part and level."""
    budgets = np.zeros((real.events.entities, len(parts) + 1, 2), np.float32)

    def share_of_rows(rows: np.ndarray) -> Floats:
        return np.asarray(np.bincount(real.entity[rows], minlength=len(budgets)) / np.diff(real.starts))

    for number, (part, column) in enumerate(zip(parts, columns, strict=True)):
        present = np.flatnonzero(column.levels >= 0)
        if part.constant:
            continue
        if part.treatment == "class":
            budgets[:, number, 0] = share_of_rows(column.levels > 0)
        elif part.treatment == "category":
            holding = real.entity[present].astype(np.int64) * column.count + column.levels[present]
            first_uses = present[np.unique(holding, return_index=True)[1]]
            budgets[:, number, 0] = share_of_rows(first_uses[~value_changes(real.entity[first_uses])])
            budgets[:, number, 1] = share_of_rows(present[~value_changes(holding)])
        else:
            ordinary = present[~rare_class[present]]
            budgets[:, number] = _moments(scores[number][column.levels[ordinary]], real.entity[ordinary], len(budgets))

    budgets[:, -1, 0] = share_of_rows(~real.is_first & (np.diff(real.time, prepend=0) < LONGEST_PAUSE))
    budgets[:, -1, 1] = share_of_rows(~real.is_first & ~value_changes(real.time // DAY))
    return budgets


def elasticities(budgets: np.ndarray, sizes: Longs) -> Floats:
    """(parts + 1,): the power of an entity's size by which its first budget grows, in rows, among large entities.

    It is 1 for cancellations, which are a share of the orders, and 0 for fraud that strikes any card alike.
    The largest entities have no donor of their own size, so a donor's budget is carried over by this.
    """
    by_size = np.argsort(-sizes, kind="stable")
    count = max(2, min(_LARGEST, len(sizes) // 5))
    larger, smaller = by_size[:count], by_size[count : 5 * count]
    rows = budgets[:, :, 0].clip(min=0) * sizes[:, None]
    growth = np.log((rows[larger].sum(axis=0) + 1) / len(larger) / ((rows[smaller].sum(axis=0) + 1) / len(smaller)))
    return np.asarray(np.clip(growth / max(np.log(sizes[larger].mean() / sizes[smaller].mean()), 1e-9), 0, 1))


def _moments(scores: Floats, entity: np.ndarray, entities: int) -> np.ndarray:
    """(entities, 2): the mean and the standard deviation."""
    count = np.bincount(entity, minlength=entities)
    mean = np.bincount(entity, scores, entities) / np.maximum(count, 1)
    variance = np.bincount(entity, (scores - mean[entity]) ** 2, entities) / np.maximum(count, 1)
    return np.where(count[:, None] >= _FEWEST_NUMBERS, np.column_stack([mean, np.sqrt(variance)]), UNKNOWN)


@helper
def set_budget(memory: Memory, part: int, first: float, second: float) -> None:
    """The part after the last stands for the time."""
    size = memory.time[0].size
    if part == len(memory.parts):
        time = memory.time[0]
        time.budget, time.second_budget, time.pauses_left = first, second, round(first * size)
    else:
        features = memory.parts[part]
        features.budget, features.second_budget, features.left = first, second, round(first * size)


@helper
def draw_budgets(model: Model, memory: Memory) -> None:
    """Each comes from another donor, given the entity's size and the budgets before it."""
    size = memory.time[0].size
    for part in range(len(model.parts) + 1):
        is_time = part == len(model.parts)
        if not is_time and model.parts[part].constant:
            continue
        donor = draw_donor(model, memory, TIME_BUDGET if is_time else question_about(part, BUDGET))
        first, second = model.budgets[donor, part, 0], model.budgets[donor, part, 1]
        if is_time or model.parts[part].is_category or model.parts[part].is_class:
            donor_size = model.sizes[donor]
            count = first * donor_size * (size / donor_size) ** model.elasticities[part]
            first = min(int(count + 0.001 + 0.998 * uniform(memory)) / size, 1)  # A whole number of rows.
        elif first != UNKNOWN:
            first += _SCORE_BLUR * (2 * uniform(memory) - 1)
        set_budget(memory, part, first, second)
