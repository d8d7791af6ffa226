"""Encodes columns of numbers, and fits the small tables that the model keeps of entities, series and shared values."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...compiled import Floats, Ints, Longs
from ...schema.holders import Noise
from ..codecs.number_fitting import fit_numbers
from ..codecs.numbers import NULL_CODE, step_of
from ..model.arrays import CELL
from ..model.columns import ColumnsModel, Design, Frame, Treatment
from ..model.trees import NONE
from .columns import Encoded, fit_columns

REMEMBERED_NUMBERS = 24
_OFTEN_NULL = 0.03
_LAGS = (1, 2, 3, 5, 8)
"""A value is compared with those so many rows before it."""
_HABIT_EXCESS = 0.6
"""Entities have a habit if they repeat values by this share more often than their near misses explain."""
_HABIT_DEVIATIONS, _HABIT_REPEATS = 4, 5
"""Their excess must also pass so many standard deviations, and so many repeats more."""
_FEWEST_IN_SIZE_CLASS = 10
"""A class of sizes tells of a power only with so many entities, and so high a count."""
_SMALLEST_SIZE_CLASS = 2
"""Entities with fewer than four rows have too little choice to tell."""
_NEARLY_PROPORTIONAL = 0.85


def fit_number_table(
    columns: Mapping[str, Floats],
    frame: Frame,
    person: Ints,
    noise: Noise,
    name: str,
    linear_context: Sequence[int] = (),
) -> ColumnsModel:
    """The model of these columns, in their order. `name` tells its noise from another table's."""
    is_flat = len(frame.starts) - 1 == len(person)
    encoded = [
        encode_numbers(column, values, frame.starts, person, noise, is_constant=is_flat, of=name)
        for column, values in columns.items()
    ]
    return fit_columns(encoded, frame, person, noise, name, linear_context=linear_context)


def encode_numbers(
    name: str,
    values: Floats,
    starts: Longs,
    person: Ints,
    noise: Noise,
    *,
    is_constant: bool,
    is_time: bool = False,
    of: str = "",
) -> Encoded:
    """A column of numbers, as (rows,), under a codec that is fitted to it. A constant counts once for each entity."""
    counted = starts[:-1] if is_constant else slice(None)
    codec = fit_numbers(values[counted].astype(float), person[counted], noise, of + name, is_time=is_time)
    cells = np.zeros(len(values), CELL)
    cells["code"] = _for_all_rows(codec.encode(values[counted]), starts, is_constant)
    cells["value"] = np.where(cells["code"] == NULL_CODE, np.nan, values)
    cells["step"] = np.where(cells["code"] == NULL_CODE, 0, step_of(cells["value"], codec.steps))
    design = Design(
        name=name,
        treatment=Treatment.NUMBER,
        codes=len(codec.bins),
        numbers=codec,
        is_constant=is_constant,
        usual_code=NULL_CODE if np.mean(cells["code"] == NULL_CODE) > _OFTEN_NULL else NONE,
        remembered=REMEMBERED_NUMBERS if not is_constant and is_habitual(cells["value"], starts) else 0,
    )
    return Encoded(design, cells)


def _for_all_rows(values: np.ndarray, starts: Longs, is_constant: bool) -> np.ndarray:
    """(rows,), from values that are one for each entity if `is_constant`, and otherwise one for each row already."""
    return np.repeat(values, np.diff(starts)) if is_constant else values


def is_habitual(values: Floats, starts: Longs) -> bool:
    """Whether entities return to their own recent numbers, and do not merely stay near them.

    Repeats are held against near misses: pairs of rows whose values are neighbours among all values.
    """
    entity = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    is_present = ~np.isnan(values)
    entity = entity[is_present]
    _, rank, counts = np.unique(values[is_present], return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return False
    repeats = near_misses = 0
    for lag in _LAGS:
        is_same_entity = entity[lag:] == entity[:-lag]
        distance = np.abs(rank[lag:] - rank[:-lag])[is_same_entity]
        repeats += int(np.sum(distance == 0))
        near_misses += int(np.sum(distance == 1))

    # Without a habit, an entity's repeats are to its near misses as they are among all pairs of rows.
    equal_pairs = float(counts @ (counts - 1))
    neighbouring_pairs = 2 * float(counts[1:] @ counts[:-1])
    expected = (near_misses + 1) * equal_pairs / neighbouring_pairs
    by_chance = _HABIT_DEVIATIONS * np.sqrt(expected) + _HABIT_REPEATS
    return bool(repeats - expected > max(by_chance, _HABIT_EXCESS * expected))


def size_exponent(counts: Floats, sizes: Longs) -> float:
    """The power of their sizes, from 0 to 1, in proportion to which entities have so many of something.

    It is the slope of the mean count against the mean size, both as logarithms, over classes that each double the
    size. Both arguments are (entities,).
    """
    size_class = np.log2(np.maximum(sizes, 1)).astype(int)
    entities, total = np.bincount(size_class), np.bincount(size_class, counts)
    is_used = (entities >= _FEWEST_IN_SIZE_CLASS) & (total >= _FEWEST_IN_SIZE_CLASS)
    is_used[:_SMALLEST_SIZE_CLASS] = False
    if is_used.sum() < 2:
        return 1.0
    mean_size = np.bincount(size_class, sizes)[is_used] / entities[is_used]
    mean_count = total[is_used] / entities[is_used]
    slope, _ = np.polyfit(np.log(mean_size), np.log(mean_count), deg=1)
    return 1.0 if slope > _NEARLY_PROPORTIONAL else max(round(float(slope), 1), 0.0)
