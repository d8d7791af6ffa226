"""Draws a row's value in one part, by setting its level and origin.

A *part* is a column that the model draws, and a *level* the code of one of its real values. A value with an *origin*
is the entity's own, and that is the row which first had it. A *donor* is the real row that a drawn one follows.
`Model` holds the donors and the trees that find them, `Memory` what is known of the entity in hand, and `HistoryRows`
the rows that are being filled.
"""

import math

from ...compiled import helper
from ...tables.units import SECOND
from .donors import between, draw_donor, question_about, uniform
from .expecting import expected_score, moved_level
from .features import Memory
from .records import EARLIER, FIRST_ROW, LATER_ROW, NEW, NEW_VALUE, NONE, NULL, SAME, Donor, HistoryRows, Model
from .remembering import NUMBER_MEMORY, is_rare_class, level_of, lift_of, use_of

_TRIES = 12
"""Donors that are asked before a value is taken that suits less well."""
_SCORE_BLUR = 0.1
"""In a large table many entities hold each amount, but a run of exact amounts would still point to one."""
_FURTHEST_REPEAT = 0.25
"""In normal scores. The number as many rows back as the donor's may lie four times as far."""
_CANDIDATES = 16
"""Of an entity's earlier values, this many are held against the donor's."""


@helper
def draw_value(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int) -> None:
    """Set the row's value in this part: from its entity if constant, from its parent, or else from a donor."""
    about, is_first = model.parts[part], row == memory.progress[0].first_row
    if about.constant and not is_first:
        _copy(rows, row, part, row - 1)
    elif about.parent != NONE and _follow_parent(model, memory, rows, row, part):
        return
    elif about.is_class:
        _draw_class(model, memory, rows, row, part, FIRST_ROW if is_first else LATER_ROW)
    elif about.is_category:
        _draw_category(model, memory, rows, row, part, FIRST_ROW if is_first else LATER_ROW)
    else:
        _draw_number(model, memory, rows, row, part, FIRST_ROW if is_first else LATER_ROW)


@helper
def _copy(rows: HistoryRows, row: int, part: int, source: int) -> None:
    """Give the row the value that the row `source` has."""
    rows.level[row, part], rows.origin[row, part] = rows.level[source, part], rows.origin[source, part]


@helper
def _take(rows: HistoryRows, row: int, part: int, level: int, as_its_own: bool) -> None:
    """Give the row this level or, `as_its_own`, a value of the entity's own that is made after it."""
    rows.level[row, part] = level
    rows.origin[row, part] = row if as_its_own and level != NONE else NONE


@helper
def _draw_class(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int, question: int) -> None:
    """The donor's class, as far as the entity's budget allows."""
    features, has_budget = memory.parts[part], not model.parts[part].constant
    for _ in range(_TRIES):
        level = model.donors[part, draw_donor(model, memory, question_about(part, question))].level
        if level > 0 or not has_budget or features.rate_left < 1:
            break
    _take(rows, row, part, 0 if level > 0 and has_budget and features.left <= 0 else level, False)


@helper
def _draw_number(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int, question: int) -> None:
    """A donor's number, moved to suit the entity, or a repeat of one of its own if the donor repeated."""
    expected = memory.parts[part].expected_score = expected_score(model, memory, part)
    donor = model.donors[part, draw_donor(model, memory, question_about(part, question))]
    level = donor.level
    if level != NONE:
        shift = expected - donor.expected + _SCORE_BLUR * (2 * uniform(memory) - 1)
        spread = memory.parts[part].second_budget
        if spread > 0 and donor.spread > 0 and not memory.progress[0].rare_class:
            shift += donor.residual * (min(max(spread / donor.spread, 0.5), 2) - 1)
        level = moved_level(model, part, level, shift, uniform(memory))
    _adopt(model, memory, rows, row, part, level)
    if not donor.lag:
        return
    # The donor repeated a number of its own, so this entity repeats the one of its own that is most like that.
    score, best_distance = level_of(model, rows, part, row).score, _FURTHEST_REPEAT
    for earlier in range(max(row - NUMBER_MEMORY, memory.progress[0].first_row), row):
        if rows.level[earlier, part] != NONE:
            distance = abs(level_of(model, rows, part, earlier).score - score) * (
                0.25 if row - earlier == donor.lag else 1
            )
            if distance < best_distance:
                _copy(rows, row, part, earlier)
                best_distance = distance


@helper
def _follow_parent(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int) -> bool:
    """Set a value that is a function of an earlier part's. Returns whether that part's value settles it."""
    about = model.parts[part]
    if rows.level[row, about.parent] == NONE:
        return False
    if rows.origin[row, about.parent] == NONE:
        _take(rows, row, part, model.maps[about.parent_map + rows.level[row, about.parent]], False)
        return True
    first_use = rows.origin[row, about.parent]
    if first_use < row:
        _copy(rows, row, part, first_use)
    return first_use < row


@helper
def _agrees_with_children(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int) -> bool:
    """Whether the parts that are functions of this one, and were drawn before it, have the values that it implies."""
    about = model.parts[part]
    if rows.level[row, part] == NONE:
        return True
    first_use = rows.origin[row, part]
    for position in range(about.first_guard, about.end_guard):
        child = model.guards[position].child
        if first_use == NONE:
            level, origin = model.maps[model.guards[position].map + rows.level[row, part]], NONE
        else:
            level, origin = rows.level[first_use, child], rows.origin[first_use, child]
        if rows.level[row, child] != level or rows.origin[row, child] != origin:
            return False
    return True


@helper
def _draw_category(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int, question: int) -> None:
    """Make a donor's move, asking further donors until one can be made."""
    for attempt in range(_TRIES):
        donor = model.donors[part, draw_donor(model, memory, question_about(part, question))]
        made = _make_move(model, memory, rows, row, part, donor, question)
        is_possible = made and _agrees_with_children(model, memory, rows, row, part)
        if is_possible and (attempt == _TRIES - 1 or donor.crowd or _is_within_budget(model, memory, rows, row, part)):
            return
    # No donor's move can be made. Any value will do that agrees with the row: best the latest, or else any level,
    # or else one of the entity's own.
    if memory.habits[part].latest_row != NONE:
        _copy(rows, row, part, memory.habits[part].latest_row)
        if _agrees_with_children(model, memory, rows, row, part):
            return
    about, like = model.parts[part], max(donor.level, 0)
    for offset in range(about.levels):
        level = (like + offset) % about.levels
        _take(rows, row, part, level, False)
        is_shared = model.levels[about.first_level + level].shared > 0
        if is_shared and _agrees_with_children(model, memory, rows, row, part):
            return
    _take(rows, row, part, like, True)


@helper
def _is_within_budget(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int) -> bool:
    """Whether the row's value is one that the entity has had, or it may still take a new one."""
    features = memory.parts[part]
    if features.left > 0 or features.distinct == 0 or rows.level[row, part] == NONE:
        return True
    return use_of(model, memory, rows, part, row).count > 0


@helper
def _make_move(
    model: Model, memory: Memory, rows: HistoryRows, row: int, part: int, donor: Donor, question: int
) -> bool:
    """Do as the donor did. Returns whether the entity's history allows that."""
    latest_row = memory.habits[part].latest_row
    if donor.move == NULL:
        _take(rows, row, part, NONE, False)
    elif donor.crowd and _join_crowd(model, memory, rows, row, part, donor):
        return True
    elif question == FIRST_ROW:
        _adopt(model, memory, rows, row, part, donor.level)
    elif donor.move == NEW or latest_row == NONE:
        return _draw_new_value(model, memory, rows, row, part)
    elif donor.move == SAME:
        _copy(rows, row, part, latest_row)
    elif memory.parts[part].distinct > 1:
        _copy(rows, row, part, _earlier_row_like(model, memory, rows, row, part, donor))
    else:
        return False
    return True


@helper
def _adopt(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int, level: int) -> None:
    """Take a donor's level. A rare one mostly becomes a value of the entity's own, as it was the donor's own."""
    is_shared = level == NONE or uniform(memory) < model.levels[model.parts[part].first_level + level].shared
    _take(rows, row, part, level, not is_shared)


@helper
def _draw_new_value(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int) -> bool:
    """Take a donor's new value. Returns whether one was found that the entity has not had."""
    for _ in range(_TRIES):
        level = model.donors[part, draw_donor(model, memory, question_about(part, NEW_VALUE))].level
        _adopt(model, memory, rows, row, part, level)
        if level == NONE or use_of(model, memory, rows, part, row).count == 0:
            return True
    return False


@helper
def _join_crowd(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int, donor: Donor) -> bool:
    """Take a value that other entities flock to at this time. Returns whether there is one to take."""
    rare_class, reach = memory.progress[0].rare_class, donor.crowd - 1
    low, end = model.crowds[part, rare_class, reach, 0], model.crowds[part, rare_class, reach, 1]
    if low == end:
        return False
    while end - low > 1:  # The last pool that has started.
        middle = (low + end) // 2
        if model.crowd_pools[middle].start_time <= rows.time[row]:
            low = middle
        else:
            end = middle
    pool = model.crowd_pools[low]
    for _ in range(4 * _TRIES if donor.move == EARLIER else 1):  # For a return, best a value that the entity knows.
        _take(rows, row, part, model.crowd_levels[between(memory, pool.first, pool.end)], False)
        if use_of(model, memory, rows, part, row).count:
            return True
    # An entity keeps its habits where it can, but fraud goes where the fraud is.
    return donor.move != EARLIER or rare_class == 1


@helper
def _earlier_row_like(model: Model, memory: Memory, rows: HistoryRows, row: int, part: int, donor: Donor) -> int:
    """The row with that earlier value which is to this entity what the donor's value was to its own."""
    first_row, habit = memory.progress[0].first_row, memory.habits[part]
    distinct = int(memory.parts[part].distinct)
    best_row, best_distance = habit.latest_row, math.inf
    for candidate in range(min(distinct, _CANDIDATES)):
        # With many values, try some from about as long ago as the donor's, some favourites, and some at random.
        if distinct <= _CANDIDATES:
            earlier = memory.first_uses[part, candidate]
        elif candidate % 3 == 0:
            earlier = max(row - 1 - int(donor.lag * 2 * uniform(memory)), first_row)
        elif candidate % 3 == 1:
            earlier = between(memory, first_row, row)
        else:
            earlier = memory.first_uses[part, between(memory, 0, distinct)]
        if rows.level[earlier, part] == NONE:
            continue
        use = use_of(model, memory, rows, part, earlier)
        if use.latest_row == habit.latest_row:
            continue

        distance = abs(math.log(use.count / habit.values) - donor.share)
        distance += abs(math.log1p((rows.time[row] - rows.time[use.latest_row]) / SECOND) - donor.age)
        distance += abs(lift_of(model, memory, rows, part, earlier) - donor.lift)
        if (is_rare_class(model, rows, use.latest_row) == memory.progress[0].rare_class) != donor.same_class:
            distance += 4  # More than the other terms usually add up to.
        if distance < best_distance:
            best_row, best_distance = earlier, distance
    return best_row
