"""Whether a table is plausible. A failed check names the offending values."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..assignment import SizeDistribution, ks_statistic, size_distribution
from ..engine.nodes import walk
from ..engine.rules import Rule, columns_of
from ..metrics.showing import FEWEST_HOLDERS, class_labels, printable
from ..tables.events import ALL, Events
from ..tables.times import DAY


class Check(NamedTuple):
    problems: list[str]
    offending: Mapping[str, object]


def columns_present(synthetic: Events, rules: Sequence[Rule]) -> Check:
    needed, absent = columns_of(rules), synthetic.notes.absent
    lacking = {
        name: "missing" if name in absent else "all null"
        for name, column in synthetic.columns.items()
        if name in needed and column.nulls().all()
    }
    problems = [
        f"The column {name!r} is {how}; the rules that read it see only nulls." for name, how in lacking.items()
    ]
    return Check(problems, lacking)


def classes_plausible(real: Events, synthetic: Events) -> Check:
    real_shares, synthetic_shares = (
        {value: float(rows.mean()) for value, rows in events.classes().items()} for events in (real, synthetic)
    )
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


def time_span_plausible(real: Events, synthetic: Events) -> Check:
    first, last = int(real.time[0]), int(real.time[-1])
    span, margin = last - first, max((last - first) // 20, DAY)
    outside = int(np.count_nonzero((synthetic.time < first - margin) | (synthetic.time > last + margin)))
    own_span = int(synthetic.time[-1]) - int(synthetic.time[0])
    problems = []
    if outside:
        problems.append(f"{outside:,} of {len(synthetic):,} rows lie well outside the real time span. They are kept.")
    if not span / 2 <= own_span <= span * 2:
        problems.append(
            f"The times span {own_span / DAY:,.4g} days, against {span / DAY:,.4g} real days. "
            "If they are in another unit, set `time_unit` for this file."
        )
    offending = {"rows_outside": outside, "days": own_span / DAY, "real_days": span / DAY}
    return Check(problems, offending if problems else {})


def sizes_match(sizes: SizeDistribution, synthetic: Events, tolerance: float = 0) -> Check:
    """Per class, a KS test at the 0.1% level. A distance within `tolerance` passes."""
    problems, offending = [], {}
    for value, synthetic_sizes in size_distribution(synthetic).items():
        if value not in sizes:
            continue
        ks = ks_statistic(synthetic_sizes, sizes[value])
        limit = 1.95 * float(np.sqrt(1 / len(synthetic_sizes) + 1 / len(sizes[value])))
        if ks > max(limit, tolerance):
            name = printable(value) if value == ALL or len(sizes[value]) >= FEWEST_HOLDERS else "a rare class"
            offending[name] = {"ks": ks, "limit": limit}
            of = "" if value == ALL else f" in the class {name!r}"
            problems.append(f"Entity sizes{of} differ from the real ones: KS {ks:.2f}, where noise gives {limit:.2f}.")
    return Check(problems, offending)


def id_warnings(synthetic: Events) -> list[str]:
    if not synthetic.ids or len(synthetic) < 2 or 1 < synthetic.entities < len(synthetic):
        return []
    how = "the same on every row" if synthetic.entities == 1 else "different on every row"
    name = synthetic.schema.roles["entity"]
    return [f"The id column {name!r} is {how}, and is used as it is. Remove the column to have entities assigned."]


def empty_warnings(real: Events, synthetic: Events, named: Collection[str]) -> list[str]:
    """For the columns that no other warning has `named`."""
    return [
        f"The column {name!r} is missing, and counts as all null."
        if name in synthetic.notes.absent
        else f"The column {name!r} is all null, and the real one is not."
        for name, column in synthetic.columns.items()
        if name not in (*named, *real.schema.entity_parts)
        and (name in synthetic.notes.absent or (column.nulls().all() and not real.columns[name].nulls().all()))
    ]


def key_warnings(real: Events) -> list[str]:
    return [
        f"The column {name!r} differs on every row, so it is taken for a key, and the layers do not compare it."
        for name in real.row_keys
        if name not in real.schema.entity_parts
    ]


def date_warnings(events: Events, rules: Sequence[Rule]) -> list[str]:
    short = [
        rule.name
        for rule in rules
        if any(
            n.op == "hour" or (n.span and n.span.window is not None and n.span.window < DAY) for n in walk([rule.when])
        )
    ]
    if not short or len(events) < 2 or any(np.any((t - t[0]) % DAY) for t in (events.time[:1000], events.time)):
        return []
    return [
        f"The times are dates with no time of day, so a day's rows count as simultaneous in {', '.join(short[:5])}"
        f"{' and others' * (len(short) > 5)}, whose windows are shorter than a day."
    ]
