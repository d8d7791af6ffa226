"""Which chart shows which result."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from ..results import Figure
from ..results.decision import PROBE_FAMILIES, Decision, Detector, Probes, Reason
from ..results.diagnosis import ColumnComparison, Curves, Finding, Plots, Shapes, Sides
from ..results.preview import History
from ..results.scores import MetricScore, Velocity
from ..results.summary import Standing
from ..results.thresholds import ThresholdRange
from ..tables.events import ALL
from . import wording
from .charts import Bar, Bars, Chart, GapRow, Gaps, Lines, Radar, Ranking, Ratios, Scale, Strips, Timeline

T = TypeVar("T")

MOST_RULES = 24
"""Small multiples are drawn for this many of a table's rules, the worst. It bounds the time to draw and the file."""
_RULES_PER_CHART = 8
"""The page sets such charts side by side, in as many columns as the screen has room for."""
_MOST_GAP_ROWS = 18
"""What fits on the first screen."""
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_HOURS = Scale("hour of day", limits=(0, 24), ticks={hour: str(hour) for hour in range(0, 25, 6)})
_PERCENTILES = Scale("percentile", limits=(0, 100), ticks={rank: str(rank) for rank in range(0, 101, 25)})
_FINDINGS = {
    "rows": "Copied rows",
    "twins": "Entities with a twin",
    "identifiers": "Real identifiers",
    "outliers": "One person's extremes",
    "membership": "Telling who was trained on",
    "audit": "Telling which made-up people were trained on",
}
_RADAR_ARMS = {"P1": "Aggregates", "P2": "Sequences", "P3": "Relations", "P4": "Rules"}


def _known(values: Iterable[Figure]) -> list[float]:
    return [value for value in values if value is not None]


def _pooled(sides: Sides) -> list[float]:
    """All sides' values in one list, without the missing ones."""
    return _known(value for values in sides.values() for value in values)


def _spans_decades(values: Sequence[float]) -> bool:
    """Whether a logarithmic axis shows them better, and loses few of them for being zero or less."""
    positive = [value for value in values if value > 0]
    return len(positive) > 0.9 * len(values) and max(positive) > 40 * min(positive)


def _axis_title(about: str) -> str:
    """The head of a metric's description: "number of entities" for "the number of entities that share one device"."""
    return re.split(r" that | which | in which |,", about.removeprefix("the "))[0]


def _from_zero(title: str, sides: Sides, *, percent: bool = False) -> Scale:
    """An axis from 0 to a little above the greatest value on any side."""
    return Scale(title, percent, limits=(0, 1.05 * max(_pooled(sides), default=0) or 1))


def _divided(values: Iterable[Figure], divisor: float) -> list[Figure]:
    return [None if value is None else value / divisor for value in values]


def _centres(count: int, end: float) -> list[Figure]:
    """The centres of so many equal bins from 0 to `end`."""
    return [(position + 0.5) / count * end for position in range(count)]


def _batches(items: Sequence[T]) -> list[Sequence[T]]:
    """The items in order, in about equal batches of at most `_RULES_PER_CHART`."""
    size = math.ceil(len(items) / math.ceil(len(items) / _RULES_PER_CHART))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _bars(values: Mapping[str, Figure], show: Callable[[Figure], str], real_band: Figure = None) -> list[Bar]:
    """A bar for each side's value, labelled by `show`. The real one gets a whisker of `real_band`."""
    return [Bar(side, value, show(value), real_band if side == "real" else None) for side, value in values.items()]


def _shares_of_rows(x: Scale, sides: Sides) -> Lines:
    """A line for each side's shares of rows, in equal bins from one end of the axis `x` to the other."""
    assert x.limits
    places = _centres(len(sides["synthetic"]), x.limits[1])
    return Lines(x, _from_zero("share of rows", sides, percent=True), places, sides)


def _days(shapes: Shapes) -> Scale:
    return Scale("days from the first real row", limits=(0, shapes.days))


def rule_gaps(decisions: Mapping[str, Decision], tolerances: Mapping[str, float]) -> Gaps:
    """Every rule's gap against its tolerance. Past what fits, the mildest rules share the last row.

    Args:
        decisions: For each rule, the worst first, the decision to take its status and gap from.
        tolerances: By rule.
    """
    rows = []
    for name, decision in decisions.items():
        gap, status = decision.gaps[name], decision.rules[name]
        marks = [(worst.signed, status) for worst in gap.quoted] or [(0, status)]
        text = " ".join(map(wording.signed_gap, gap.quoted)) or "0%"
        lowest = gap.below.signed if gap.below else 0
        highest = gap.above.signed if gap.above else 0
        rows.append(GapRow(name, marks, tolerances[name], text, span=(lowest, highest)))
    if len(rows) > _MOST_GAP_ROWS:
        rows, rest = rows[: _MOST_GAP_ROWS - 1], rows[_MOST_GAP_ROWS - 1 :]
        is_shared = len({row.tolerance for row in rest}) == 1
        tolerance = rest[0].tolerance if is_shared else None
        worst_of_each = [row.gaps[0] for row in rest]
        rows.append(GapRow(wording.counted(len(rest), "more rule"), worst_of_each, tolerance, text=""))
    return Gaps("Each rule's gap against the tolerance", rows)


def percentiles(title: str, sides: Sides) -> Lines:
    """`sides` hold the means of equal slices of the sorted values."""
    y = Scale(title, log=_spans_decades(_pooled(sides)))
    return Lines(_PERCENTILES, y, _centres(len(sides["synthetic"]), 100), sides)


def reason(why: Reason) -> Bars:
    """A leak beside chance, or a rule's measure beside the real one and its band."""
    if why.kind == "copying":
        title = _FINDINGS[why.measure or "rows"]
        show = wording.figure if why.measure in ("membership", "audit") else wording.percent
        return Bars(title, [(title, _bars({"chance": why.band, "synthetic": why.synthetic}, show))])
    term = wording.MEASURES[why.measure or ""]
    title = f"{why.rule}: {term.title.lower()}"
    return Bars(title, [(title, _bars({"real": why.real, "synthetic": why.synthetic}, term.show, why.band))])


def finding(rule: str, found: Finding) -> Bars:
    """The figures that a cause explains."""
    term = wording.MEASURES[found.measure]
    title = f"{rule}: {term.title.lower()}"
    sides = {"real": found.real, "control": found.control, "synthetic": found.synthetic}
    if found.control is None:
        del sides["control"]
    return Bars(title, [("", _bars(sides, term.show))])


def probe_families(probes: Probes, over_seeds: Probes) -> Ranking:
    """Each family's share of probes within tolerance, the weakest first. Those weak in either figure are marked."""
    labels = {
        name: f"{PROBE_FAMILIES[name].title}, {wording.counted(family.rules, 'probe')}"
        for name, family in probes.families.items()
    }
    shares = sorted((family.within_tolerance, labels[name]) for name, family in probes.families.items())
    rows = [(label, share, f"{share:.0%}") for share, label in shares]
    weak = [label for name, label in labels.items() if name in (*probes.unreliable, *over_seeds.unreliable)]
    return Ranking("Probes within tolerance", (0, 1), rows, marked=weak)


def tells(detector: Detector) -> Ranking:
    """The AUC that each of the detector's tells gives alone."""
    rows = [(tell, auc, f"{auc:.2f}") for tell, auc in detector.strengths.items()]
    return Ranking("What gives the table away", (0.5, 1), sorted(rows, key=lambda row: -row[1]))


def timeline(history: History, columns: Mapping[str, str], rarest_class: str | None) -> Timeline:
    """One synthetic entity's rows. `columns` has each role's column."""
    amount = columns.get("amount")
    unit, per_day = ("days", 1) if history.days[-1] >= 2 else ("hours", 24)
    return Timeline(
        title=f"The rows of a {history.why} entity",
        x=Scale(f"{unit} from its first row", limits=(0, per_day * history.days[-1] or 1)),
        y=Scale(amount) if amount and history.amounts else None,
        places=[per_day * day for day in history.days],
        heights=history.amounts or [1] * len(history.days),
        alerted=history.alerted,
        ringed=history.in_rarest_class,
        ring=f"{columns.get('label')}={rarest_class}",
    )


def difference(metric: MetricScore, reference: str) -> Chart:
    """How a degraded metric differs. `reference` is the side that it was held against: `real` or `control`."""
    differs = metric.difference
    if not differs or differs.form == "none":
        bars = _bars({"noise": metric.noise_band, "gap": metric.adjusted_gap}, wording.figure)
        return Bars("The gap beside what noise allows", [("", bars)])

    sides = {reference: differs.reference, "synthetic": differs.synthetic}
    if differs.form == "shares":
        return _shares_of_rows(_axis_of_bins(differs.unit, len(differs.synthetic)), sides)

    is_share = differs.unit == "share"
    unit, size = wording.readable_unit(differs.unit, max(_pooled(sides), default=0))
    sides = {side: _divided(values, size) for side, values in sides.items()}
    if differs.form == "percentiles":
        y = Scale(unit or _axis_title(differs.about), is_share, log=_spans_decades(_pooled(sides)))
        return Lines(_PERCENTILES, y, list(range(5, 100, 5)), sides)

    # Otherwise each side is a single number.
    first = "chance" if metric.real is None else reference
    values = {first: sides[reference][0], "synthetic": sides["synthetic"][0]}
    bars = _bars(values, wording.percent if is_share else wording.figure)
    return Bars(differs.about, [("" if is_share else unit, bars)])


def _axis_of_bins(unit: str, count: int) -> Scale:
    """The x axis for the shares of hours, of weekdays, or of so many values by rank, with at most eight ticks."""
    if unit == "hour":
        return _HOURS
    labels = _WEEKDAYS if unit == "weekday" else [str(rank + 1) for rank in range(count)]
    ticks = {position + 0.5: labels[position] for position in range(0, count, math.ceil(count / 8))}
    return Scale(unit or "values, the commonest first", limits=(0, count), ticks=ticks)


def alert_volumes(plots: Plots, rules: Sequence[str]) -> list[Strips]:
    """Small multiples of the first rules' alerts per day."""
    charts = []
    for names in _batches(rules[:MOST_RULES]):
        strips = {name: plots.volumes[name].per_day for name in names}
        places = _centres(len(strips[names[0]]["real"]), plots.shapes.days)
        charts.append(Strips("Alerts per day", _days(plots.shapes), places, strips))
    return charts


def over_span(shapes: Shapes) -> Lines:
    return _shares_of_rows(_days(shapes), shapes.series["over_span"])


def by_hour(shapes: Shapes) -> Lines:
    return _shares_of_rows(_HOURS, shapes.series["by_hour"])


def entity_sizes(shapes: Shapes) -> Lines:
    """The share of each table's entities that have at least so many rows, on logarithmic axes."""
    y = Scale("entities with at least as many", percent=True, log=True)
    return Lines(Scale("rows per entity", log=True), y, shapes.sizes, shapes.series["at_least"])


def trigger_rates(table: Velocity, most: int | None = None) -> Bars:
    """The share of entities that each rule flags on each side, for the `most` rules with the largest gaps."""
    rules = table.scopes[ALL].rules
    sides = ("real", "control", "synthetic") if table.entities == "assigned" else ("real", "synthetic")
    names = sorted(rules, key=lambda name: -(rules[name].gap or 0))[:most]
    groups = [(name, _bars({side: getattr(rules[name], side) for side in sides}, wording.percent)) for name in names]
    return Bars("Entities flagged", groups)


def trigger_rates_in_parts(table: Velocity) -> list[Bars]:
    """The chart of `trigger_rates`, cut into small multiples that share one scale."""
    whole = trigger_rates(table, MOST_RULES)
    reach = max(bar.value or 0 for _, bars in whole.groups for bar in bars)
    return [Bars(whole.title, groups, reach) for groups in _batches(whole.groups)]


def threshold_curves(curves: Curves, span: ThresholdRange | None) -> Lines:
    """The entities that a rule flags as its threshold moves. `span` gives the threshold's unit."""
    thresholds = _known(curves.thresholds)
    unit, size = wording.readable_unit(span.unit if span else "", max(thresholds))
    x = Scale(f"threshold ({unit})" if unit else "threshold", log=curves.threshold > 0 and _spans_decades(thresholds))
    y = _from_zero("entities flagged", curves.rates, percent=True)
    return Lines(x, y, _divided(curves.thresholds, size), curves.rates, upright=curves.threshold / size)


def column(comparison: ColumnComparison) -> Chart:
    """A number's percentiles, or the shares of a category's commonest values."""
    if not comparison.labels:
        return percentiles(comparison.column, comparison.values)
    groups = [
        (label, _bars({side: shares[position] for side, shares in comparison.values.items()}, wording.percent))
        for position, label in enumerate(comparison.labels)
    ]
    return Bars("The share of rows with each value", groups)


def radar(row: Standing) -> Radar:
    """One generator's adjusted DR, its gap as a multiple of noise, on an arm for each layer of behaviour."""
    ratios = {name: layer.dr_adjusted for name, layer in row.layers.items()}
    return Radar("The four layers of behaviour", {title: ratios.get(name) for name, title in _RADAR_ARMS.items()})


def columns_against_behaviour(board: Sequence[Standing]) -> Ratios:
    """For each generator, how far its columns are from the real ones, beside how far its rules' trigger rates are."""
    rows = {row.generator: {"columns": [row.layers["columns"].dr_adjusted], "rules": [row.dr]} for row in board}
    return Ratios("gap over noise", rows, ("columns", "rules"))


def spread(board: Sequence[Standing]) -> Ratios:
    """A line for each generator, with a dot for each seed's adjusted DR. Its look gives the kind of entities."""
    rows: dict[str, dict[str, Sequence[Figure]]] = {row.generator: {row.entities: row.by_seed} for row in board}
    return Ratios("adjusted DR", rows, ("native", "assigned"))
