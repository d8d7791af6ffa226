"""Whether a table is plausible. A failed check names the offending values.

The limits here are wide on purpose, and were tuned on nothing. They catch a mistake in a file, such as a wrong unit;
how good a table is, the layers and the decision say.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...engine.nodes import walk
from ...engine.rules import Rule, columns_of
from ...evaluation.entities.blocks import SizeDistribution, size_distribution
from ...evaluation.inference.ranks import ks_statistic
from ...evaluation.metrics.showing import class_labels, printable
from ...schema.holders import FEWEST_PEOPLE
from ...tables.events import ALL, Events
from ...tables.times import DAY

_KS_CRITICAL_VALUE = 1.95
"""Kolmogorov and Smirnov's c(alpha) = sqrt(-ln(alpha / 2) / 2), at alpha = 0.1%."""
_MOST_RULES_NAMED = 5
"""In one warning."""


class Check(NamedTuple):
    """A check's outcome. It has passed if there are no problems."""

    problems: list[str]
    """In words."""
    offending: Mapping[str, object]
    """The values behind them, for Dagster's metadata."""


def columns_present(synthetic: Events, rules: Sequence[Rule]) -> Check:
    """Every column that a rule reads must be there, and hold a value. `offending` is by the column's name."""
    needed = columns_of(rules)
    problems, offending = [], {}
    for name, column in synthetic.columns.items():
        if name in needed and column.nulls().all():
            offending[name] = "missing" if name in synthetic.notes.absent else "all null"
            problems.append(f"The column {name!r} is {offending[name]}; the rules that read it see only nulls.")
    return Check(problems, offending)


def classes_plausible(real: Events, synthetic: Events) -> Check:
    """Each class must have between half and twice its real share of the rows."""
    real_shares, synthetic_shares = _class_shares(real), _class_shares(synthetic)
    # Only the real table's classes go by their numbers, so that "#2" means one thing.
    new_labels = {value: "another" if name.startswith("#") else name for value, name in class_labels(synthetic).items()}
    problems, offending = [], {}
    for value, name in sorted((new_labels | class_labels(real)).items()):
        share, expected = synthetic_shares.get(value, 0.0), real_shares.get(value, 0.0)
        if not expected:
            problems.append(f"The class {name!r} is only in the synthetic table, on {share:.1%} of rows.")
        elif not 0.5 <= share / expected <= 2:
            problems.append(f"The class {name!r} has {share:.1%} of the rows, against {expected:.1%} of the real ones.")
        else:
            continue
        offending[name] = {"real": expected, "synthetic": share}
    return Check(problems, offending)


def _class_shares(events: Events) -> dict[str, float]:
    """By class, its share of the rows."""
    return {value: float(rows.mean()) for value, rows in events.classes().items()}


def time_span_plausible(real: Events, synthetic: Events) -> Check:
    """The times must lie in the real span, give or take a twentieth or a day, and cover half to twice as long."""
    first, last = int(real.time[0]), int(real.time[-1])
    real_span = last - first
    synthetic_span = int(synthetic.time[-1]) - int(synthetic.time[0])
    margin = max(real_span // 20, DAY)
    outside = int(np.count_nonzero((synthetic.time < first - margin) | (synthetic.time > last + margin)))
    problems = []
    if outside:
        problems.append(f"{outside:,} of {len(synthetic):,} rows lie well outside the real time span. They are kept.")
    if not real_span / 2 <= synthetic_span <= real_span * 2:
        problems.append(
            f"The times span {synthetic_span / DAY:,.4g} days, against {real_span / DAY:,.4g} real days. "
            "If they are in another unit, set `time_unit` for this file."
        )
    offending = {"rows_outside": outside, "days": synthetic_span / DAY, "real_days": real_span / DAY}
    return Check(problems, offending if problems else {})


def sizes_match(real_sizes: SizeDistribution, synthetic: Events, tolerance: float = 0) -> Check:
    """Per class, the entities' numbers of rows must pass a two-sample KS test. A distance within `tolerance` passes."""
    problems, offending = [], {}
    for value, synthetic_sizes in size_distribution(synthetic).items():
        if value not in real_sizes:
            continue
        real_entities = len(real_sizes[value])
        ks = ks_statistic(synthetic_sizes, real_sizes[value])
        limit = _KS_CRITICAL_VALUE * float(np.sqrt(1 / len(synthetic_sizes) + 1 / real_entities))
        if ks > max(limit, tolerance):
            name = printable(value) if value == ALL or real_entities >= FEWEST_PEOPLE else "a rare class"
            offending[name] = {"ks": ks, "limit": limit}
            subject = "Entity sizes" if value == ALL else f"Entity sizes in the class {name!r}"
            problems.append(f"{subject} differ from the real ones: KS {ks:.2f}, where noise gives {limit:.2f}.")
    return Check(problems, offending)


def id_warnings(synthetic: Events) -> list[str]:
    """A warning if the table's ids group nothing: there is only one, or one for each row."""
    if not synthetic.ids or len(synthetic) < 2 or 1 < synthetic.entities < len(synthetic):
        return []
    how = "the same on every row" if synthetic.entities == 1 else "different on every row"
    name = synthetic.schema.roles["entity"]
    return [f"The id column {name!r} is {how}, and is used as it is. Remove the column to have entities assigned."]


def empty_warnings(real: Events, synthetic: Events, already_named: Collection[str]) -> list[str]:
    """A warning for each column that is missing or has lost all its values, unless another warning names it."""
    warnings = []
    for name, column in synthetic.columns.items():
        if name in already_named or name in real.schema.entity_parts:
            continue
        if name in synthetic.notes.absent:
            warnings.append(f"The column {name!r} is missing, and counts as all null.")
        elif column.nulls().all() and not real.columns[name].nulls().all():
            warnings.append(f"The column {name!r} is all null, and the real one is not.")
    return warnings


def key_warnings(real: Events) -> list[str]:
    """A warning for each column that is taken for a row key, such as a transaction's id."""
    return [
        f"The column {name!r} differs on every row, so it is taken for a key, and the layers do not compare it."
        for name in real.row_keys
        if name not in real.schema.entity_parts
    ]


def date_warnings(events: Events, rules: Sequence[Rule]) -> list[str]:
    """A warning if the table's times are only dates, and some rules need the time of day."""
    names = [rule.name for rule in rules if _needs_time_of_day(rule)]
    if not names or len(events) < 2 or _has_time_of_day(events):
        return []
    listed = ", ".join(names[:_MOST_RULES_NAMED])
    if len(names) > _MOST_RULES_NAMED:
        listed += " and others"
    return [
        f"The times are dates with no time of day, so a day's rows count as simultaneous in {listed}, "
        "where the hour or a window shorter than a day is used."
    ]


def _needs_time_of_day(rule: Rule) -> bool:
    """Whether the rule reads the hour, or has a window shorter than a day."""
    for node in walk([rule.when]):
        window = node.span.window if node.span else None
        if node.op == "hour" or (window is not None and window < DAY):
            return True
    return False


def _has_time_of_day(events: Events) -> bool:
    """Whether any two rows are other than whole days apart."""
    # The first rows nearly always settle it, which spares a pass over the table.
    return any(np.any((times - times[0]) % DAY) for times in (events.time[:1000], events.time))
