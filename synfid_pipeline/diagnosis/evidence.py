"""The figures behind a diagnosis. They are passed around, so they hold summaries and never an identifying value."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..assignment import ks_statistic
from ..compiled import Flags, Floats, Longs
from ..decision.counts import Alerts
from ..engine.calendar import hour, local_time
from ..engine.nodes import ORDERINGS, Node, Test, walk, within_rule
from ..engine.rules import Rule
from ..engine.triggers import Triggers
from ..metrics import aggregates, showing
from ..metrics.differences import amount
from ..metrics.distances import known_mean, shares, slices
from ..metrics.view import View
from ..results import Figure
from ..results.diagnosis import ColumnComparison, Curves, Shapes, Volume
from ..tables.columns import Categories
from ..tables.events import Events, Schema
from ..tables.times import DAY
from .column_uses import carried_columns, compared_columns, listed_columns, names_values, quantity_columns, reads_list

_SAFE_ROLES = {"label", "country", "payment_method", "failed"}
_POINTS, _BINS = 50, 26


def may_show_values(schema: Schema, column: str) -> bool:
    """Only categories known to identify nobody are shown by value; the rest are shown by rank."""
    roles = schema.roles_of(column)
    return bool(roles) and roles <= _SAFE_ROLES


def carries_ids(node: Node, schema: Schema) -> bool:
    """Whether the node's value can be an identifying one, as in a range of card numbers."""
    return any(
        name == schema.roles["entity"] or (schema.kinds.get(name) == "category" and not may_show_values(schema, name))
        for name in carried_columns(node)
    )


def names_ids(rule: Rule, schema: Schema) -> bool:
    """Whether the rule's text may spell out an identifying value. It gives a list, and another rule, only by name."""
    return _spells_ids(rule.when, schema)


def _spells_ids(root: Node, schema: Schema) -> bool:
    nodes = list(walk([root], within_rule))
    spelt = compared_columns(node for node in nodes if names_values(node) and not reads_list(node))
    return not all(may_show_values(schema, name) for name in spelt) or any(
        carries_ids(arg, schema) for node in nodes if node.op in ORDERINGS for arg in node.args
    )


def quantity(rule: Rule, schema: Schema) -> str:
    """What the rule's threshold is on, in its own words unless those may spell out an id."""
    assert rule.test
    spelt = _spells_ids(rule.test.value, schema) and not rule.test.text.isidentifier()
    return f"the value that it holds against {amount(rule.test.threshold)}" if spelt else rule.test.text


def _span(real: Events) -> int:
    return max(1, int(real.time[-1] - real.time[0]))


def _bin_starts(events: Events, real: Events) -> Longs:
    """The row at which each of the equal bins of the real span begins, and that at which the last one ends."""
    edges = [*(-(-_span(real) * i // _BINS) for i in range(_BINS)), _span(real) + 1]
    return np.searchsorted(events.time, real.time[0] + np.array(edges))


def table_shapes(views: Sequence[View]) -> Shapes:
    """Entity sizes, activity and timestamps, in the real table and the synthetic one."""
    real, synthetic = (view.events for view in views)
    sizes = np.unique(np.rint(np.geomspace(1, max(real.sizes.max(), synthetic.sizes.max()), _POINTS)))

    def side(view: View) -> dict[str, list[Figure]]:
        events = view.events
        return {
            "at_least": list(1 - np.searchsorted(np.sort(events.sizes), sizes) / events.entities),
            "rows_per_day": list(slices(view.per_entity(aggregates.rows_per_active_day), _POINTS)),
            "gap_variance": list(slices(view.per_entity(aggregates.gap_variance) / 3600**2, _POINTS)),
            "over_span": list(np.diff(_bin_starts(events, real)) / len(events)),
            "by_hour": list(view.once("by hour", lambda: shares(hour(local_time(events)), 24))),
        }

    one, other = map(side, views)
    series = {name: {"real": one[name], "synthetic": other[name]} for name in one}
    return Shapes(
        sizes=list(sizes), days=_span(real) / DAY, ks=ks_statistic(real.sizes, synthetic.sizes), series=series
    )


def alert_volumes(real: Alerts, synthetic: Alerts) -> list[Volume]:
    """For each rule, its alerts over the real span."""
    starts = {table.events: _bin_starts(table.events, real.events) for table in (real, synthetic)}

    def binned(table: Alerts, rule: Triggers) -> tuple[list[Figure], float]:
        assert rule.alerts is not None
        counts = np.diff(np.searchsorted(rule.alerts, starts[table.events].astype(rule.alerts.dtype)))
        scale = len(real.events) / len(table.events) * _BINS * DAY / _span(real.events)
        return list(counts * scale), 1 - counts.sum() / len(rule.alerts) if len(rule.alerts) else 0

    volumes = []
    for one, other in zip(real.rules, synthetic.rules, strict=True):
        per_day, outside = binned(synthetic, other)
        volumes.append(Volume(per_day={"real": binned(real, one)[0], "synthetic": per_day}, outside=outside))
    return volumes


def threshold_curves(test: Test, sides: Mapping[str, Sequence[Triggers]]) -> Curves:
    """The trigger rate of each side as the rule's threshold varies."""
    peaks = {side: [table.peak for table in tables if table.peak is not None] for side, tables in sides.items()}
    pooled = np.concatenate([own[0] for own in peaks.values()])
    pooled = pooled[np.isfinite(pooled)]
    grid = np.quantile(pooled, np.linspace(0.01, 0.99, _POINTS)) if len(pooled) else np.empty(0)
    thresholds = np.unique([*(float(f"{value:.2g}") for value in grid), test.threshold])

    def triggering(peak: Floats) -> Floats:
        ordered = np.sort(peak[~np.isnan(peak)])
        below = np.searchsorted(ordered, thresholds, "right" if test.op in (">", "<=") else "left")
        return (len(ordered) - below if test.op.startswith(">") else below) / len(peak)

    rates = {side: list(np.mean([triggering(peak) for peak in own], axis=0)) for side, own in peaks.items()}
    return Curves(thresholds=list(thresholds), threshold=test.threshold, rates=rates)


def column_comparisons(real: Events, synthetic: Events, rule: Rule) -> list[ColumnComparison]:
    """Quantiles or category shares of each column that the rule reads."""
    quantities, listed = quantity_columns(rule), listed_columns(rule)
    comparisons: list[ColumnComparison] = []
    for name in (name for name in rule.columns if name in real.columns):
        sides = {"real": real.columns[name], "synthetic": synthetic.columns[name]}
        if name in quantities and not isinstance(sides["real"], Categories):
            comparisons.append(
                ColumnComparison(column=name, values={s: list(slices(c.values, _POINTS)) for s, c in sides.items()})
            )
            continue
        known = sides["real"].categories
        top = known.text.take(np.argsort(-known.counts(), kind="stable")[:6])
        shown = may_show_values(real.schema, name) and name not in listed
        values = top.to_pylist()
        labels = showing.labels(real, name, values) if shown else [f"#{rank + 1}" for rank in range(len(top))]
        found = {s: list(shares(own.categories.positions_in(top), len(top) + 1)) for s, own in sides.items()}
        comparisons.append(
            ColumnComparison(column=name, labels=[*labels, "the rest"], by_rank=labels != values, values=found)
        )
    return comparisons


def triggering_profiles(view: View, tables: Sequence[Triggers]) -> list[dict[str, dict[str, Figure]]]:
    """For each rule, medians over the entities that trigger, and over the others."""
    values = {
        "rows": view.events.sizes,
        "rows_per_active_day": view.per_entity(aggregates.rows_per_active_day),
        "mean_gap_hours": view.per_entity(aggregates.mean_gap) / 3600,
    }
    if "amount" in view.events.schema.roles:
        values["mean_amount"] = view.per_entity(aggregates.mean_amount)

    def profile(chosen: Flags) -> dict[str, Figure]:
        known = {name: own[chosen & ~np.isnan(own)] for name, own in values.items()}
        # A median of fewer than five entities is close to one entity's own figures.
        medians = {
            name: float(np.median(own)) if len(own) and chosen.sum() >= 5 else None for name, own in known.items()
        }
        return {"share": known_mean(chosen)} | medians

    return [{"triggering": profile(table.triggered), "others": profile(~table.triggered)} for table in tables]
