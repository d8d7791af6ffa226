"""The figures that the report plots. They are shared, so they hold summaries and never an identifying value.

A `View` is a table arranged entity by entity. `Triggers` is one rule's outcome on a table, with each entity's peak of
the tested value, and `Alerts` is a table with all rules' outcomes. A `Node` is an expression within a rule.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ...compiled import Flags, Floats, Longs
from ...engine.calendar import hour, local_time
from ...engine.nodes import ORDERINGS, Node, Test, walk, within_rule
from ...engine.rules import Rule
from ...engine.triggers import Triggers
from ...results import Figure
from ...results.diagnosis import ColumnComparison, Curves, Shapes, Volume
from ...schema.naming import anonymous_columns, carried_columns
from ...tables.columns import Categories
from ...tables.events import Events, Schema
from ...tables.times import DAY
from ..decision.counts import Alerts
from ..inference.ranks import ks_statistic
from ..metrics import aggregates, showing
from ..metrics.differences import amount
from ..metrics.distances import known_mean, shares, slices
from ..metrics.view import View
from .column_uses import compared_columns, listed_columns, names_values, quantity_columns, reads_list

_SAFE_ROLES = {"label", "country", "payment_method", "failed"}
_POINTS = 50
"""On a curve."""
_TIME_BINS = 26
_MOST_CATEGORIES = 6
"""How many of a column's values are compared one by one."""
_FEWEST_FOR_MEDIAN = 5
"""A median of fewer entities is close to one entity's own figure."""
_HOUR_SECONDS = 3600

Profile = dict[str, Figure]
"""Of a group of entities: its `share` of all, and medians such as `rows` and `mean_amount`."""


def may_show_values(schema: Schema, column: str) -> bool:
    """Whether the column's roles say that it identifies nobody. The values of any other are shown by rank."""
    roles = schema.roles_of(column)
    return bool(roles) and roles <= _SAFE_ROLES


def carries_ids(node: Node, schema: Schema) -> bool:
    """Whether the node's value can be an identifying one, as in a range of card numbers."""

    def may_identify(name: str) -> bool:
        is_category = schema.kinds.get(name) == "category"
        return name == schema.roles["entity"] or (is_category and not may_show_values(schema, name))

    return any(map(may_identify, carried_columns(node)))


def names_ids(rule: Rule, schema: Schema) -> bool:
    """Whether the rule's text may spell out an identifying value. It gives a list, and another rule, only by name."""
    return _spells_ids(rule.when, schema)


def _spells_ids(root: Node, schema: Schema) -> bool:
    """Whether an expression matches an identifying column against a literal value, or compares one by size."""
    nodes = list(walk([root], within_rule))
    matched = compared_columns(node for node in nodes if names_values(node) and not reads_list(node))
    if not all(may_show_values(schema, name) for name in matched):
        return True
    return any(carries_ids(argument, schema) for node in nodes if node.op in ORDERINGS for argument in node.args)


def quantity(rule: Rule, schema: Schema) -> str:
    """What the rule's threshold is on, in the rule's own words unless those may spell out an id."""
    assert rule.test
    is_feature_name = rule.test.text.isidentifier()
    if _spells_ids(rule.test.value, schema) and not is_feature_name:
        return f"the value that it holds against {amount(rule.test.threshold)}"
    return rule.test.text


def _span(real: Events) -> int:
    """Microseconds from the first row to the last, and at least 1."""
    return max(1, int(real.time[-1] - real.time[0]))


def _bin_starts(events: Events, real: Events) -> Longs:
    """(bins + 1,): the row of `events` at which each equal part of the real span begins, and the last one ends."""
    span = _span(real)
    # Rounded up in whole numbers, as a float would lose microseconds.
    offsets = [(span * part + _TIME_BINS - 1) // _TIME_BINS for part in range(_TIME_BINS)]
    return np.searchsorted(events.time, real.time[0] + np.array([*offsets, span + 1]))


def table_shapes(real: View, synthetic: View) -> Shapes:
    """The distributions of entity sizes, activity and times, in both tables."""
    largest = max(real.events.sizes.max(), synthetic.events.sizes.max())
    sizes = np.unique(np.rint(np.geomspace(1, largest, _POINTS)))

    def series_of(view: View) -> dict[str, list[Figure]]:
        """One table's curves. The `slices` of a figure are its quantile function over the entities."""
        events = view.events
        smaller_entities = np.searchsorted(np.sort(events.sizes), sizes)
        gap_variance_in_hours = view.per_entity(aggregates.gap_variance) / _HOUR_SECONDS**2
        rows_per_time_bin = np.diff(_bin_starts(events, real.events))
        return {
            "at_least": list(1 - smaller_entities / events.entities),  # The share of entities of each size or more.
            "rows_per_day": list(slices(view.per_entity(aggregates.rows_per_active_day), _POINTS)),
            "gap_variance": list(slices(gap_variance_in_hours, _POINTS)),
            "over_span": list(rows_per_time_bin / len(events)),
            "by_hour": list(view.once("by hour", lambda: shares(hour(local_time(events)), 24))),
        }

    real_series, synthetic_series = series_of(real), series_of(synthetic)
    return Shapes(
        sizes=list(sizes),
        days=_span(real.events) / DAY,
        ks=ks_statistic(real.events.sizes, synthetic.events.sizes),
        series={name: {"real": real_series[name], "synthetic": synthetic_series[name]} for name in real_series},
    )


def alert_volumes(real: Alerts, synthetic: Alerts) -> list[Volume]:
    """For each rule, in their order, both tables' alerts per day over the real span."""

    def binned(table: Alerts) -> list[tuple[list[Figure], float]]:
        """For each rule: its alerts per day in each bin, and the share of its alerts that are in no bin."""
        starts = _bin_starts(table.events, real.events)
        # From a count in one bin to a count per day, in a table of the real one's size.
        to_real_days = len(real.events) / len(table.events) * _TIME_BINS * DAY / _span(real.events)
        results = []
        for rule in table.rules:
            assert rule.alerts is not None
            counts = np.diff(np.searchsorted(rule.alerts, starts.astype(rule.alerts.dtype)))
            outside = 1 - counts.sum() / len(rule.alerts) if len(rule.alerts) else 0
            results.append((list(counts * to_real_days), outside))
        return results

    return [
        Volume(per_day={"real": real_per_day, "synthetic": synthetic_per_day}, outside=outside)
        for (real_per_day, _), (synthetic_per_day, outside) in zip(binned(real), binned(synthetic), strict=True)
    ]


def threshold_curves(test: Test, sides: Mapping[str, Sequence[Triggers]]) -> Curves:
    """Each side's trigger rate as a rule's threshold varies.

    Args:
        test: The rule's comparison with its threshold.
        sides: By name, such as "real": the rule's outcome on one or more draws of that table, which are averaged.
    """
    peaks = {side: [draw.peak for draw in draws if draw.peak is not None] for side, draws in sides.items()}
    # The thresholds are quantiles of all sides' peaks together, and today's.
    pooled = np.concatenate([draws[0] for draws in peaks.values()])
    pooled = pooled[np.isfinite(pooled)]
    quantiles = np.quantile(pooled, np.linspace(0.01, 0.99, _POINTS)) if len(pooled) else np.empty(0)
    # Rounded, so that no threshold is one entity's own value.
    thresholds = np.unique([*(float(f"{value:.2g}") for value in quantiles), test.threshold])

    def trigger_rates(peak_of_entity: Floats) -> Floats:
        """(thresholds,): the share of entities whose peak is beyond each. One with a NaN never triggers."""
        ascending = np.sort(peak_of_entity[~np.isnan(peak_of_entity)])
        ties_count_as_below = test.op in (">", "<=")
        below = np.searchsorted(ascending, thresholds, "right" if ties_count_as_below else "left")
        triggering = len(ascending) - below if test.op.startswith(">") else below
        return triggering / len(peak_of_entity)

    rates = {side: list(np.mean([trigger_rates(draw) for draw in draws], axis=0)) for side, draws in peaks.items()}
    return Curves(thresholds=list(thresholds), threshold=test.threshold, rates=rates)


def column_comparisons(real: Events, synthetic: Events, rule: Rule) -> list[ColumnComparison]:
    """For each column that the rule reads, both tables' quantiles, or their shares of the commonest real values.

    Of an identifier, each table shows its own commonest values.
    """
    quantities, listed = quantity_columns(rule), listed_columns(rule)
    comparisons = []
    for name in rule.columns:
        if name not in real.columns:
            continue
        columns = {"real": real.columns[name], "synthetic": synthetic.columns[name]}
        if name in quantities and not isinstance(columns["real"], Categories):
            quantiles = {side: list(slices(column.values, _POINTS)) for side, column in columns.items()}
            comparisons.append(ColumnComparison(column=name, values=quantiles))
        else:
            may_name_values = may_show_values(real.schema, name) and name not in listed
            comparisons.append(_shares_of_values(real, synthetic, name, may_name_values=may_name_values))
    return comparisons


def _shares_of_values(real: Events, synthetic: Events, name: str, *, may_name_values: bool) -> ColumnComparison:
    """Both tables' shares of rows on each of a column's commonest real values, and on all the rest together."""
    sides = {"real": real.columns[name].categories, "synthetic": synthetic.columns[name].categories}
    commonest_first = np.argsort(-sides["real"].counts(), kind="stable")
    commonest = sides["real"].text.take(commonest_first[:_MOST_CATEGORIES])
    values = commonest.to_pylist()
    ranks = [f"#{rank + 1}" for rank in range(len(values))]
    labels = showing.labels(real, name, values) if may_name_values else ranks

    value_shares = {}
    for side, column in sides.items():
        # (rows,): each row's bar, of which the last is for the rest. An identifier's new values match only by rank.
        if name in anonymous_columns(real):
            bar = column.frequency_ranks().clip(max=len(values))
        else:
            bar = column.positions_in(commonest)
        value_shares[side] = list(shares(bar, len(values) + 1))
    return ColumnComparison(column=name, labels=[*labels, "the rest"], by_rank=labels != values, values=value_shares)


def triggering_profiles(view: View, rules: Sequence[Triggers]) -> list[dict[str, Profile]]:
    """For each rule's outcome on one table, the profiles of the entities that are `triggering` and of the `others`."""
    traits = {
        "rows": view.events.sizes,
        "rows_per_active_day": view.per_entity(aggregates.rows_per_active_day),
        "mean_gap_hours": view.per_entity(aggregates.mean_gap) / _HOUR_SECONDS,
    }
    if "amount" in view.events.schema.roles:
        traits["mean_amount"] = view.per_entity(aggregates.mean_amount)

    def profile_of(members: Flags) -> Profile:
        profile: Profile = {"share": known_mean(members)}
        for name, of_entity in traits.items():
            known = of_entity[members & ~np.isnan(of_entity)]
            profile[name] = float(np.median(known)) if len(known) and members.sum() >= _FEWEST_FOR_MEDIAN else None
        return profile

    return [{"triggering": profile_of(rule.triggered), "others": profile_of(~rule.triggered)} for rule in rules]
