"""The report's plots."""

import base64
import math
from collections.abc import Mapping, Sequence
from importlib.resources import files

from markupsafe import Markup

from ..results import Figure
from ..results.decision import Reason
from ..results.diagnosis import ColumnComparison, Curves, Shapes, Sides
from ..results.scores import MetricScore, RuleScore
from ..results.summary import LayerStanding, Standing
from . import wording
from .canvas import LINE, WIDTH, Axis, Bars, axis, bars, dots, known, lines, path, svg, text

MOST_RULES = 5
_LEAST_RATIO = 0.1
_DURATIONS = {"days": 86400, "hours": 3600, "minutes": 60}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_FINDINGS = {
    "rows": "Copied rows",
    "twins": "Entities with a twin",
    "identifiers": "Real identifiers",
    "membership": "Telling who was trained on (AUC)",
}


def as_image(plot: Markup) -> str:
    """A data URL, for a page other than the report."""
    style = (files(__package__) / "templates" / "plot.css").read_text("utf-8")
    start, _, marks = str(plot).partition(">")
    whole = f'{start} xmlns="http://www.w3.org/2000/svg" style="background:#fff"><style>{style}</style>{marks}'
    return "data:image/svg+xml;base64," + base64.b64encode(whole.encode()).decode()


def _all(sides: Sides) -> list[Figure]:
    return [value for values in sides.values() for value in values]


def _along(places: Sequence[Figure], sides: Sides) -> dict[str, list[tuple[Figure, Figure]]]:
    return {side: list(zip(places, values, strict=True)) for side, values in sides.items()}


def _binned(x: Axis, title: str, sides: Sides, *, percent: bool) -> Markup:
    """Equal bins from one end of the axis to the other."""
    count = len(sides["synthetic"])
    centres = [x.low + (i + 0.5) / count * (x.high - x.low) for i in range(count)]
    return lines(x, axis(title, [0, *_all(sides)], percent=percent), _along(centres, sides))


def _days(shapes: Shapes) -> Axis:
    return axis("days from the first real row", [0, shapes.days], exact=True)


def _hours() -> Axis:
    return Axis("hour of day", 0, 24, {hour: str(hour) for hour in range(0, 25, 6)})


def percentiles(title: str, sides: Sides, *, percent: bool = False) -> Markup:
    """Of equal slices, from the lowest."""
    count, values = len(sides["synthetic"]), _all(sides)
    y = axis(title, values, percent=percent, log=False if percent else None)
    return lines(axis("percentile", [0, 100]), y, _along([100 * (i + 0.5) / count for i in range(count)], sides))


def reason(cause: Reason) -> Markup:
    if cause.kind == "copying":
        sides = Bars("", {"chance": cause.band, "synthetic": cause.synthetic})
        show = wording.figure if cause.measure == "membership" else wording.percent
        return bars(_FINDINGS[cause.measure or "rows"], [sides], show)
    measure = wording.MEASURES[cause.measure or ""]
    return bars(measure.title, [Bars("", {"real": cause.real, "synthetic": cause.synthetic}, cause.band)], measure.show)


def difference(metric: MetricScore, reference: str) -> Markup:
    """`reference` is the side that the metric was held against."""
    own = metric.difference
    if not own or own.form == "none":
        values = {"noise": metric.noise_band, "gap": metric.adjusted_gap}
        return bars("The gap beside what noise allows", [Bars("", values)], wording.figure)
    sides, percent = {reference: own.reference, "synthetic": own.synthetic}, own.unit == "share"
    if own.form == "number":
        first = "chance" if metric.real is None else reference
        group = Bars("", {first: own.reference[0], "synthetic": own.synthetic[0]})
        return bars(own.about, [group], wording.percent if percent else wording.figure)
    if own.form == "percentiles":
        unit = own.unit or "value"
        if unit == "seconds":
            unit = next((name for name, length in _DURATIONS.items() if max(known(_all(sides))) >= 2 * length), unit)
            sides = {side: [value and value / _DURATIONS.get(unit, 1) for value in sides[side]] for side in sides}
        y = axis(unit, _all(sides), percent=percent, log=None)
        return lines(axis("percentile", [0, 100]), y, _along(range(5, 100, 5), sides))
    if own.unit == "hour":
        return _binned(_hours(), "share of rows", sides, percent=True)
    labels = _WEEKDAYS if own.unit == "weekday" else [str(rank + 1) for rank in range(len(own.synthetic))]
    x = Axis(own.unit or "values, the commonest first", 0, len(labels), {i + 0.5: s for i, s in enumerate(labels)})
    return _binned(x, "share of rows", sides, percent=True)


def volume(shapes: Shapes, per_day: Sides) -> Markup:
    return _binned(_days(shapes), "alerts per day", per_day, percent=False)


def over_span(shapes: Shapes) -> Markup:
    return _binned(_days(shapes), "share of rows", shapes.series["over_span"], percent=True)


def by_hour(shapes: Shapes) -> Markup:
    return _binned(_hours(), "share of rows", shapes.series["by_hour"], percent=True)


def entity_sizes(shapes: Shapes) -> Markup:
    sides: Sides = {side: [share or None for share in own] for side, own in shapes.series["at_least"].items()}
    y = axis("entities with at least as many", _all(sides), percent=True, log=True)
    return lines(axis("rows per entity", shapes.sizes, log=True), y, _along(shapes.sizes, sides))


def trigger_rates(rules: Mapping[str, RuleScore], assigned: bool) -> Markup:
    fields = {"real": "real", **({"control": "control"} if assigned else {}), "synthetic": "matched"}
    groups = [
        Bars(name, {side: getattr(rules[name], field) for side, field in fields.items()}, rules[name].noise_band)
        for name in sorted(rules, key=lambda name: -(rules[name].adjusted_gap or 0))[:MOST_RULES]
    ]
    return bars("Entities flagged", groups, wording.percent)


def threshold_curves(curves: Curves) -> Markup:
    x = axis("threshold", curves.thresholds, log=None if curves.threshold > 0 else False)
    y = axis("entities flagged", [0, *_all(curves.rates)], percent=True)
    return lines(x, y, _along(curves.thresholds, curves.rates), upright=curves.threshold)


def column(comparison: ColumnComparison) -> Markup:
    if not comparison.labels:
        return percentiles("value", comparison.values)
    groups = [
        Bars(label, {side: values[position] for side, values in comparison.values.items()})
        for position, label in enumerate(comparison.labels)
    ]
    return bars("The share of rows with each value", groups, wording.percent)


def radar(layers: Mapping[str, LayerStanding]) -> Markup:
    """On a logarithmic radius from 0.1, with a shaded ring at 1."""
    arms = {"P1": ("Aggregates", 0, -1), "P2": ("Sequences", 1, 0), "P3": ("Relations", 0, 1), "P4": ("Rules", -1, 0)}
    ratios = {name: layers[name].dr_adjusted if name in layers else None for name in arms}
    radii = {name: math.log10(max(r / _LEAST_RATIO, 1)) for name, own in ratios.items() for r in known([own])}
    rings, reach, middle = math.ceil(max([2, *radii.values()])), 74, 100

    def at(name: str, radius: float) -> tuple[float, float]:
        return WIDTH / 2 + arms[name][1] * radius / rings * reach, middle + arms[name][2] * radius / rings * reach

    def ring(radius: float) -> list[tuple[float, float]]:
        return [at(name, radius) for name in [*arms, "P1"]]

    points = [at(name, radius) for name, radius in radii.items()]
    marks = [path("shade", ring(1)), path("rule", *map(ring, range(1, rings + 1, math.ceil(rings / 6))))]
    marks += [path("faint", *([at(name, 0), at(name, rings)] for name in arms)), path("synthetic", points + points[:1])]
    marks.append(path("dot synthetic", *([point] for point in points)))
    for name, (title, across, down) in arms.items():
        (x, y), ratio = at(name, rings), wording.ratio(ratios[name])
        if across:
            anchor = "end" if across < 0 else ""
            marks += [text(x + 8 * across, y - 3 + LINE * i, own, anchor) for i, own in enumerate((title, ratio))]
        else:
            marks.append(text(x, y + 5 + 15 * down, f"{title} {ratio}", "mid"))
    return svg("The four layers of behaviour", 2 * middle + 2, marks)


def _ratios(title: str, rows: Mapping[str, Mapping[str, Sequence[Figure]]], kinds: Mapping[str, str]) -> Markup:
    values = known(value for series in rows.values() for own in series.values() for value in own)
    return dots(axis(title, [1, *(max(value, _LEAST_RATIO) for value in values)], log=True), rows, kinds)


def columns_against_behaviour(board: Sequence[Standing]) -> Markup:
    rows = {row.generator: {"columns": [row.layers["columns"].dr_adjusted], "rules": [row.dr]} for row in board}
    return _ratios("gap over noise", rows, {"columns": "dot square real", "rules": "dot synthetic"})


def spread(board: Sequence[Standing]) -> Markup:
    rows: dict[str, dict[str, Sequence[Figure]]] = {row.generator: {row.entities: row.by_seed} for row in board}
    return _ratios("adjusted DR", rows, {"native": "dot square real", "assigned": "dot synthetic"})
