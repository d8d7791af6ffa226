"""The report's figures, each narrow enough to read on a phone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..results.diagnosis import ColumnComparison, Curves, Shapes
from ..results.scores import LayerScore, RuleScore
from ..results.summary import Standing
from . import wording
from .canvas import COLOURS, HATCHES, INK, as_percent, floats, line, rows, scale, short, svg

MOST_RULES = 14
_SIDES = ("real", "synthetic")
_LEAST_RATIO = 0.1


@svg
def entity_sizes(axes: Axes, shapes: Shapes) -> None:
    at_least = {side: np.where(floats(v) > 0, floats(v), np.nan) for side, v in shapes.series["at_least"].items()}
    for side, shares in at_least.items():
        line(axes, side, shapes.sizes, shares, marker="o" if np.isfinite(shares).sum() < 3 else "")
    scale(axes, "x", shapes.sizes, log=True)
    scale(axes, "y", np.concatenate(list(at_least.values())), log=True)
    axes.set(xlabel="rows per entity", ylabel="share with at least as many")


def _bars(axes: Axes, sides: dict[str, Any]) -> dict[str, np.ndarray]:
    """Bars side by side in each row. Returns where each side's bars lie."""
    height, places = 0.8 / len(sides), {}
    for position, (side, values) in enumerate(sides.items()):
        places[side] = np.arange(len(values)) - 0.4 + (position + 0.5) * height
        axes.barh(places[side], floats(values), height, color=COLOURS[side], hatch=HATCHES[side], label=side)
    axes.grid(axis="y", visible=False)
    as_percent(axes.xaxis)
    return places


@svg
def trigger_rates(axes: Axes, rules: dict[str, RuleScore], assigned: bool) -> None:
    names = sorted(rules, key=lambda name: -(rules[name].adjusted_gap or 0))[:MOST_RULES]
    fields = {"real": "real", **({"control": "control"} if assigned else {}), "synthetic": "matched"}
    places = _bars(axes, {side: [getattr(rules[name], field) for name in names] for side, field in fields.items()})
    reference = "control" if assigned else "real"
    centre, band = (floats([getattr(rules[name], key) for name in names]) for key in (reference, "noise_band"))
    reach = [np.minimum(band, centre), np.minimum(band, 1 - centre)]
    axes.errorbar(
        centre, places[reference], xerr=reach, fmt="none", ecolor=INK, elinewidth=0.9, capsize=1.8, label="noise"
    )
    rows(axes, names, 0.33 if assigned else 0.25)
    axes.set(xlabel="entities that trigger", xlim=(0, None))


@svg
def radar(axes: Axes, layers: dict[str, LayerScore]) -> None:
    """On a logarithmic radius from 0.1, with a shaded ring at 1."""
    names = {"P1": "P1 aggregates", "P2": "P2\nsequences", "P3": "P3 relations", "P4": "P4\nrules"}
    ratios = floats([layers[name].dr_adjusted if name in layers else None for name in names])
    radii = np.log10(np.maximum(ratios, _LEAST_RATIO) / _LEAST_RATIO)
    decades = int(np.ceil(np.nanmax([*radii, 2])))
    x, y = np.array([0, 1, 0, -1, 0]), np.array([1, 0, -1, 0, 1])
    for ring in range(1, decades + 1):
        axes.plot(x * ring, y * ring, color="#CCCCCC", linewidth=0.7)
        if ring == decades:
            axes.text(ring * 0.56, ring * 0.56, f"{_LEAST_RATIO * 10**ring:,g}", color="#666666")
    axes.fill(x, y, color=COLOURS["real"], alpha=0.2, linewidth=0, label="ratio up to 1")
    closed = np.append(radii, radii[0])
    known = np.isfinite(closed)
    axes.plot(
        (x * closed)[known], (y * closed)[known], "o-", color=COLOURS["synthetic"], markersize=4, label="synthetic"
    )
    for i, (title, value) in enumerate(zip(names.values(), ratios, strict=True)):
        axes.plot([0, x[i] * decades], [0, y[i] * decades], color="#CCCCCC", linewidth=0.7, zorder=0)
        text = title + ("\n" if x[i] else ": ") + wording.ratio(None if np.isnan(value) else value)
        axes.text(x[i] * decades * 1.08, y[i] * decades * 1.14, text, ha=("center", "left", "right")[x[i]], va="center")
    axes.set(xlim=(-2 * decades, 2 * decades), ylim=(-1.25 * decades, 1.25 * decades), aspect="equal")
    axes.axis("off")


def _ratio_rows(
    axes: Axes, board: list[Standing], series: Sequence[tuple[str, str, str, Sequence[Sequence[float | None]]]]
) -> None:
    shown = [1.0]
    for label, colour, marker, per_row in series:
        x = np.maximum(floats([value for values in per_row for value in values]), _LEAST_RATIO)
        y = [position for position, values in enumerate(per_row) for _ in values]
        axes.plot(x, y, marker, color=colour, markersize=6, alpha=0.8, label=label)
        shown += list(x)
    axes.axvline(1, color=INK, linewidth=0.8)
    rows(axes, [row.generator for row in board], 0.24)
    scale(axes, "x", shown, log=True)


@svg
def columns_against_behaviour(axes: Axes, board: list[Standing]) -> None:
    columns = [[row.layers["columns"].dr_adjusted] for row in board]
    series = [
        ("columns", COLOURS["real"], "s", columns),
        ("rules (DR)", COLOURS["synthetic"], "o", [[r.dr] for r in board]),
    ]
    _ratio_rows(axes, board, series)
    axes.set_xlabel("gap over noise")


@svg
def spread(axes: Axes, board: list[Standing]) -> None:
    series = [
        (kind, COLOURS[side], marker, [row.by_seed * (row.entities == kind) for row in board])
        for kind, side, marker in (("native", "real", "D"), ("assigned", "synthetic", "o"))
        if any(row.entities == kind for row in board)
    ]
    _ratio_rows(axes, board, series)
    axes.set_xlabel("adjusted DR")


@svg
def threshold_curves(axes: Axes, curves: Curves) -> None:
    for side in (side for side in COLOURS if side in curves.rates):
        line(axes, side, curves.thresholds, curves.rates[side], marker="o" * (len(curves.thresholds) < 4))
    axes.axvline(curves.threshold, color=INK, linewidth=0.8)
    scale(axes, "x", curves.thresholds, log=None if curves.threshold > 0 else False)
    as_percent(axes.yaxis)
    axes.set(
        xlabel=f"threshold (the rule's is {wording.figure(curves.threshold)})",
        ylabel="entities that trigger",
        ylim=(0, None),
    )


@svg
def column(axes: Axes, comparison: ColumnComparison) -> None:
    name = short(comparison.column)
    if comparison.labels:
        _bars(axes, comparison.values)
        rows(axes, comparison.labels, 0.25)
        axes.set_xlabel("share of rows")
        return
    real, synthetic = (floats(comparison.values[side]) for side in _SIDES)
    axes.plot(real, real, color=COLOURS["real"], linewidth=1, label="equal")
    axes.plot(real, synthetic, "o", color=COLOURS["synthetic"], markersize=3, label="quantiles")
    for which in "xy":
        scale(axes, which, np.concatenate([real, synthetic]))
    axes.set(xlabel=f"real {name}", ylabel=f"synthetic {name}")


@svg
def per_entity(axes: Axes, shapes: Shapes, key: str, label: str) -> None:
    for side in _SIDES:
        values = shapes.series[key][side]
        line(axes, side, (np.arange(len(values)) + 0.5) / len(values), values)
    scale(axes, "y", [value for side in _SIDES for value in shapes.series[key][side]])
    as_percent(axes.xaxis)
    axes.set(xlabel="entities, from the lowest", ylabel=label, xlim=(0, 1))


@svg
def over_time(axes: Axes, shapes: Shapes, key: str, end: float, label: str) -> None:
    for side in _SIDES:
        shares = shapes.series[key][side]
        line(axes, side, np.linspace(0, end, len(shares) + 1), [*shares, shares[-1]], drawstyle="steps-post")
    as_percent(axes.yaxis)
    axes.set(xlabel=label, ylabel="share of rows", ylim=(0, None))
