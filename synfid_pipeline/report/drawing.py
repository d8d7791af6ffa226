"""Draws a chart with Matplotlib. That is slow to import, so import this module only where a plot must be drawn.

A chart is drawn on a `Sheet`, whose lengths are pixels from its top left corner. `LINE` is the height of a line of
text. On the axes that `Sheet.rows` gives, x is the data and y is the sheet's own pixels, so marks line up with text.
"""

import math
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import singledispatch
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator

from ..compiled import Floats
from ..results.decision import Status
from . import wording
from .charts import Bars, Chart, GapRow, Gaps, Lines, Panels, Radar, Ranking, Ratios, Scale, Strips, Timeline
from .sheet import COLOURS, FONT_SIZE, LINE, WIDTH, Sheet, shortened, width_of

_STYLE: dict[str, Any] = {
    "font.size": FONT_SIZE,
    "axes.facecolor": "none",
    "axes.edgecolor": COLOURS["control"],
    "xtick.color": COLOURS["control"],
    "xtick.labelcolor": COLOURS["soft"],
    "ytick.labelcolor": COLOURS["soft"],
    "ytick.left": False,
    "ytick.major.pad": 2,
    "grid.color": COLOURS["line"],
    "lines.linewidth": 1.8,
    "lines.markersize": 8,
    "svg.fonttype": "none",
    "svg.hashsalt": "synfid",
}
# Sides and statuses differ in dashes or shape as well as in colour, for print in grey and for colour-blind readers.
_SIDES: dict[str, dict[str, Any]] = {
    "real": {"color": COLOURS["real"]},
    "synthetic": {"color": COLOURS["synthetic"], "linestyle": (0, (3, 1.5))},
    "control": {"color": COLOURS["control"], "linestyle": (0, (1, 1.5))},
}
_STATUSES: dict[Status, dict[str, Any]] = {
    "fit": {"linestyle": "", "marker": "o", "color": COLOURS["good"]},
    "off": {"linestyle": "", "marker": "X", "color": COLOURS["bad"], "markersize": 9},
    "unchecked": {"linestyle": "", "marker": "D", "color": COLOURS["soft"], "fillstyle": "none", "markersize": 7},
}
_DOTS: tuple[dict[str, Any], ...] = (
    {"linestyle": "", "marker": "s", "color": COLOURS["real"]},
    {"linestyle": "", "marker": "o", "color": COLOURS["synthetic"]},
)
_ROW: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 4, "color": COLOURS["synthetic"]}
_ALERT: dict[str, Any] = {"linestyle": "", "marker": "X", "color": COLOURS["bad"], "markeredgewidth": 0}
_RING: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 12, "color": COLOURS["ink"], "fillstyle": "none"}
_INK: dict[str, Any] = {"color": COLOURS["ink"], "linewidth": 1}
_LARGEST = 1e100
"""Differences of larger numbers can overflow."""
_LEAST_RATIO = 0.1
"""A logarithmic axis has no zero, so smaller ratios are drawn here."""
_X_AXIS_HEIGHT = 2 * LINE + 8
"""Of the ticks, their labels and the title."""
_LETTERS_PER_LINE = 38
"""About what fits beside a figure."""
_PLOT_TOP, _PLOT_BOTTOM = 50, 160
"""Of a line chart's axes. Its legend and the y axis's title stand above them."""
_LINES_HEIGHT = _PLOT_BOTTOM + _X_AXIS_HEIGHT
_TEXT_DROP = 4
"""From the middle of a line of text down to its baseline."""
_GROUP_SPACING = 5
"""Between two groups of bars."""
_GAP_ROW_HEIGHT = 19


@contextmanager
def styled() -> Iterator[None]:
    """The report's look, whatever the user's `matplotlibrc` says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Text stays text, and the browser finds a font for the letters that Matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def figure_of(chart: Chart) -> Figure:
    """A new figure, which pyplot knows nothing of."""
    with styled():
        return draw(chart).figure


@singledispatch
def draw(chart: Chart) -> Sheet:
    """Call it within `styled`."""
    raise TypeError(f"{type(chart).__name__} is no chart")


def _numbers(values: Iterable[float | None]) -> Floats:
    """The values as floats that can be drawn. What is missing becomes NaN, where Matplotlib breaks a line."""
    return np.clip(np.array(list(values), dtype=float), -_LARGEST, _LARGEST)


def _drawable(values: Iterable[float | None], scale: Scale) -> Floats:
    """The values as numbers, with NaN also for those that a logarithmic scale cannot show."""
    numbers = _numbers(values)
    return np.where(numbers > 1 / _LARGEST, numbers, np.nan) if scale.log else numbers


def _tick_label(value: float, scale: Scale) -> str:
    """A tick's value as a percentage if the scale is in those, and else short, as in "20k"."""
    if scale.percent:
        return f"{100 * value:g}%"
    return EngFormatter(sep="")(value) if 1e4 <= abs(value) < 1e15 else f"{value:g}"


def _round_ticks(values: Floats, scale: Scale) -> list[float]:
    """At most five round numbers that span the values, or that lie within the scale's own limits."""
    known = values[~np.isnan(values)]
    span = (known.min(), known.max()) if len(known) else (1, 1)
    low, high = scale.limits or span
    if scale.log:  # Whole powers of ten, in at most four steps.
        first = math.floor(math.log10(low))
        decades = max(1, math.ceil(math.log10(high)) - first)
        step = math.ceil(decades / 4)
        return [10.0**power for power in range(first, first + decades + step, step)]
    if math.isclose(low, high, rel_tol=1e-4, abs_tol=1e-12):  # A single value needs a range around it.
        low, high = min(low, 0), max(2 * high, 1e-2)
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [float(tick) for tick in ticks if not scale.limits or low <= tick <= high]


def _ticks(values: Floats, scale: Scale) -> dict[float, str]:
    """Each tick's label by its place: the scale's own, or else round numbers that span the values."""
    return dict(scale.ticks or {tick: _tick_label(tick, scale) for tick in _round_ticks(values, scale)})


def _graduate(axis: Axis, scale: Scale, ticks: dict[float, str]) -> None:
    """Give an axis its scale, ticks and limits."""
    name = axis.axis_name  # type: ignore[attr-defined]
    if scale.log:
        axis.axes.set(**{f"{name}scale": "log"})
        axis.set_minor_locator(NullLocator())
    axis.set_ticks(list(ticks), list(ticks.values()))
    axis.axes.set(**{f"{name}lim": scale.limits or (min(ticks), max(ticks))})


def _overhang(label: str) -> float:
    """How far the label of an axis's first or last tick sticks out."""
    return width_of(label) / 2 + 2


def _lines_at(sheet: Sheet, chart: Lines, left: float, top: float) -> None:
    """Draw a line chart with its legend and titles, with its top left corner at this point of the sheet."""
    places = _drawable(chart.places, chart.x)
    sides = {side: _drawable(values, chart.y) for side, values in chart.sides.items()}
    x_ticks, y_ticks = _ticks(places, chart.x), _ticks(np.concatenate(list(sides.values())), chart.y)
    # Leave room for the ticks' labels on both sides.
    first_label, *_, last_label = x_ticks.values()
    start = left + max(8 + max(map(width_of, y_ticks.values())), _overhang(first_label))
    end = left + WIDTH - _overhang(last_label)

    axes = sheet.axes(start, top + _PLOT_TOP, end, top + _PLOT_BOTTOM)
    for side, values in sides.items():
        # A line through one point has no length, and would not show.
        marker = "o" if np.count_nonzero(~np.isnan(places + values)) == 1 else ""
        axes.plot(places, values, label=side, marker=marker, **_SIDES[side])
    if chart.upright is not None:
        axes.axvline(chart.upright, **_INK)
    _graduate(axes.xaxis, chart.x, x_ticks)
    _graduate(axes.yaxis, chart.y, y_ticks)
    axes.tick_params("x", pad=6)  # Clear of the lowest label of the other axis.
    axes.grid(axis="y")
    sheet.legend({side: _SIDES[side] for side in sides}, left, top)
    sheet.write(left, top + 34, shortened(chart.y.title, WIDTH))
    sheet.write(left + WIDTH / 2, top + _LINES_HEIGHT - 6, shortened(chart.x.title, WIDTH), "center")


@draw.register
def _lines(chart: Lines) -> Sheet:
    sheet = Sheet(_LINES_HEIGHT)
    _lines_at(sheet, chart, 0, 0)
    return sheet


@draw.register
def _panels(chart: Panels) -> Sheet:
    """Draw the line charts in rows of up to three."""
    if not chart.panels:
        sheet = Sheet(2 * LINE, 2 * WIDTH)
        sheet.write(0, LINE, f"{chart.title}: there is nothing to draw.")
        return sheet
    columns = min(len(chart.panels), 3)
    width, height = WIDTH + LINE, _LINES_HEIGHT + 2 * LINE
    sheet = Sheet(height * math.ceil(len(chart.panels) / columns), width * columns)
    for position, (heading, lines) in enumerate(chart.panels.items()):
        row, column = divmod(position, columns)
        sheet.write(column * width, row * height + LINE, shortened(heading, WIDTH), colour="ink")
        _lines_at(sheet, lines, column * width, row * height + LINE + 4)
    return sheet


@draw.register
def _strips(chart: Strips) -> Sheet:
    """Draw each strip on its own floor, scaled to its own peak. All share one set of axes, which is quicker."""
    top, strip_height, peak_height = LINE + 4, 58, 34
    bottom = top + strip_height * len(chart.strips)
    sheet = Sheet(bottom + _X_AXIS_HEIGHT)
    places = _numbers(chart.places)
    axes = sheet.rows(8, top, WIDTH - 20, bottom)
    for position, (heading, series) in enumerate(chart.strips.items()):
        floor = top + strip_height * (position + 1)  # Where the strip's zero lies. Greater values are higher up.
        sides = {side: _numbers(values) for side, values in series.items()}
        peak = max(np.nanmax(values, initial=0) for values in sides.values())
        note = f"peak {wording.figure(peak)}"
        baseline = floor - peak_height - 6  # Of the text, just above the peak.
        sheet.write(0, baseline, shortened(heading, WIDTH - width_of(note) - 12), colour="ink")
        sheet.write(WIDTH, baseline, note, "right")
        axes.axhline(floor, color=COLOURS["line"], linewidth=1)
        for side, values in sides.items():
            axes.plot(places, floor - peak_height * values / (peak or 1), **_SIDES[side])
    _graduate(axes.xaxis, chart.x, _ticks(places, chart.x))
    sheet.legend({side: _SIDES[side] for side in ("real", "synthetic")})
    sheet.write(WIDTH / 2, sheet.height - 6, chart.x.title, "center")
    return sheet


@draw.register
def _bars(chart: Bars) -> Sheet:
    """Draw each bar between its name and its value, with a whisker for any band."""
    bars = [bar for _, group in chart.groups for bar in group]
    headings = sum(bool(heading) for heading, _ in chart.groups)
    sheet = Sheet(LINE * (len(bars) + headings) + _GROUP_SPACING * len(chart.groups))
    middles = _write_bar_labels(sheet, chart)

    # Charts that share a scale must share their margins too, so short values get the room of a long percentage.
    widest_value = max(width_of(text) for text in ["0.000%", *(bar.text for bar in bars)])
    axes = sheet.rows(70, 0, WIDTH - widest_value - 8, sheet.height)
    axes.set_axis_off()
    values = np.nan_to_num(_numbers(bar.value for bar in bars))
    bands = np.nan_to_num(_numbers(bar.band for bar in bars))
    colours = [COLOURS[bar.side if bar.side in _SIDES else "control"] for bar in bars]
    axes.barh(middles, values, height=10, color=colours, linewidth=0)
    axes.plot([0, 0], [min(middles) - 7, max(middles) + 7], color=COLOURS["line"], linewidth=1)  # The line at zero.

    lowest = min(0, values.min())
    for middle, value, band in zip(middles, values, bands, strict=True):
        if band:
            axes.plot([max(value - band, lowest), value + band], [middle, middle], marker="|", markersize=13, **_INK)
    axes.set_xlim(lowest, max(chart.reach, (values + bands).max()) or 1)
    return sheet


def _write_bar_labels(sheet: Sheet, chart: Bars) -> list[int]:
    """Write each group's heading and each bar's name and value, line by line. Returns the y of each bar's middle."""
    middles, baseline = [], -_TEXT_DROP
    for heading, group in chart.groups:
        if heading:
            baseline += LINE
            sheet.write(0, baseline, shortened(heading, WIDTH), colour="ink")
        for bar in group:
            baseline += LINE
            sheet.write(0, baseline, bar.side)
            sheet.write(WIDTH, baseline, bar.text, "right")
            middles.append(baseline - _TEXT_DROP)
        baseline += _GROUP_SPACING
    return middles


@draw.register
def _gaps(chart: Gaps) -> Sheet:
    """Draw a line for each rule, with its gaps as marks over its shaded tolerance."""
    top = LINE + 6  # Under the legend.
    bottom = top + _GAP_ROW_HEIGHT * len(chart.rows) + 2
    middles = [top + _GAP_ROW_HEIGHT * (position + 0.5) for position in range(len(chart.rows))]
    sheet = Sheet(bottom + _X_AXIS_HEIGHT)
    # The axes lie between the rules' names and their figures.
    labels = [shortened(row.label, 155) for row in chart.rows]
    left = max(70, 10 + max(map(width_of, labels)))
    right = WIDTH - 10 - max(width_of(text) for text in ["+100%", *(row.text for row in chart.rows)])
    axes = sheet.rows(left, top, right, bottom)

    # The axis reaches twice the tolerance. A gap beyond that is an arrow at its end, and its figure says how far it is.
    tolerance = max(row.tolerance or 0 for row in chart.rows) or 0.1
    reach = 2 * tolerance
    for label, row, middle in zip(labels, chart.rows, middles, strict=True):
        sheet.write(0, middle + _TEXT_DROP, label, colour="ink")
        sheet.write(WIDTH, middle + _TEXT_DROP, row.text, "right")
        if row.tolerance:
            width, height = 2 * row.tolerance, _GAP_ROW_HEIGHT - 3
            axes.barh(middle, width, height, left=-row.tolerance, color=COLOURS["tolerance"])
        if any(row.span):
            axes.plot(np.clip(row.span, -reach, reach), [middle, middle], color=COLOURS["control"], linewidth=1)
    axes.axvline(0, color=COLOURS["control"], linewidth=1)
    has_arrows = _mark_gaps(axes, chart.rows, middles, reach)

    ticks = {-reach: wording.signed_percent(-reach), 0: "0", reach: wording.signed_percent(reach)}
    _graduate(axes.xaxis, Scale("", limits=(-reach, reach)), ticks)
    sheet.legend(_STATUSES)
    is_shared = all(row.tolerance == tolerance for row in chart.rows)
    shaded = f"±{100 * tolerance:g}% tolerance" if is_shared else "the tolerance"
    arrows = "arrow: off the axis; " if has_arrows else ""
    sheet.write(WIDTH, sheet.height - 6, f"{arrows}shaded: {shaded}", "right")
    return sheet


def _mark_gaps(axes: Axes, rows: Sequence[GapRow], middles: list[float], reach: float) -> bool:
    """Mark each row's gaps at its y in `middles`. Returns whether any is beyond `reach`, and so became an arrow."""
    # Marks that look alike are drawn in one call, which keeps the picture small.
    points_by_look: dict[tuple[Status, str], list[tuple[float, float]]] = defaultdict(list)
    for row, middle in zip(rows, middles, strict=True):
        for gap, status in row.gaps:
            if abs(gap) > reach:
                arrow = ">" if gap > 0 else "<"
                points_by_look[status, arrow].append((math.copysign(reach, gap), middle))
            else:
                points_by_look[status, _STATUSES[status]["marker"]].append((gap, middle))
    for (status, marker), points in points_by_look.items():
        xs, ys = zip(*points, strict=True)
        look: dict[str, Any] = _STATUSES[status] | {"marker": marker}
        axes.plot(xs, ys, clip_on=False, **look)
    return any(marker in "<>" for _, marker in points_by_look)


@draw.register
def _ranking(chart: Ranking) -> Sheet:
    """Draw each name over a bar of its figure, which lies on a faint bar of the whole scale."""
    names = [textwrap.wrap(name, _LETTERS_PER_LINE, max_lines=3, placeholder="…") for name, *_ in chart.rows]
    bar_height = 14
    sheet = Sheet(LINE * sum(map(len, names)) + bar_height * len(names))
    axes = sheet.rows(0, 0, WIDTH, sheet.height)
    axes.set_axis_off()
    low, high = chart.limits
    axes.set_xlim(low, high)
    top = 0
    for lines, (name, value, text) in zip(names, chart.rows, strict=True):
        for line in lines:
            top += LINE
            sheet.write(0, top - _TEXT_DROP, shortened(line, WIDTH - 60), colour="ink")
        is_marked = name in chart.marked
        figure, colour = (f"✕ {text}", "bad") if is_marked else (text, "soft")
        sheet.write(WIDTH, top - _TEXT_DROP, figure, "right", colour)
        for end, colour in ((high, "line"), (np.clip(value, low, high), "synthetic")):
            axes.barh(top + 4, width=end - low, height=8, left=low, color=COLOURS[colour], linewidth=0)
        top += bar_height
    return sheet


@draw.register
def _timeline(chart: Timeline) -> Sheet:
    """Draw a stem for each row, and on top of it a dot, or a cross for an alert, and perhaps a ring."""
    top, bottom = LINE + 14, LINE + 84
    sheet = Sheet(bottom + _X_AXIS_HEIGHT)
    places, heights = _numbers(chart.places), np.nan_to_num(_numbers(chart.heights))
    x_ticks = _ticks(places, chart.x)
    # Without amounts every stem has the height 1, on an axis with no labels.
    y_ticks = _ticks(np.append(heights, 0), chart.y) if chart.y else {0.0: "", 2.0: ""}
    axes = sheet.axes(12 + max(map(width_of, y_ticks.values())), top, WIDTH - 16, bottom)

    # One broken line draws all stems, which keeps the picture small.
    stems = np.column_stack([np.zeros(len(places)), heights, np.full(len(places), np.nan)])
    axes.plot(np.repeat(places, 3), stems.ravel(), color=COLOURS["control"], linewidth=1)
    alerted, ringed = np.array(chart.alerted), np.array(chart.ringed)
    for rows, look in ((~alerted, _ROW), (alerted, _ALERT), (ringed, _RING)):
        axes.plot(places[rows], heights[rows], clip_on=False, **look)
    _graduate(axes.xaxis, chart.x, x_ticks)
    _graduate(axes.yaxis, chart.y or Scale(""), y_ticks)
    axes.tick_params(pad=7)  # Clear of a mark at the axes' corner.

    looks = {shortened(chart.y.title, 90) if chart.y else "row": _ROW, "alert": _ALERT}
    sheet.legend(looks | ({shortened(chart.ring, 100): _RING} if ringed.any() else {}))
    sheet.write(WIDTH / 2, sheet.height - 4, chart.x.title, "center")
    return sheet


@draw.register
def _ratios(chart: Ratios) -> Sheet:
    """Draw a line for each row, with a notch at 1 and a dot for each ratio."""
    top, row_height = LINE + 4, 32
    bottom = top + row_height * len(chart.rows) + 6
    sheet = Sheet(bottom + _X_AXIS_HEIGHT)
    looks = dict(zip(chart.series, _DOTS, strict=True))
    axes = sheet.rows(16, top, WIDTH - 24, bottom)
    drawn = [np.ones(1)]  # The axis spans all ratios, and 1.
    for position, (heading, series) in enumerate(chart.rows.items()):
        level = top + row_height * (position + 1) - 6  # The y of the row's line, under its heading.
        sheet.write(0, level - 11, shortened(heading, WIDTH), colour="ink")
        axes.axhline(level, color=COLOURS["line"], linewidth=1)
        axes.plot([1, 1], [level - 6, level + 6], **_INK)
        for name, values in series.items():
            ratios = np.maximum(_numbers(values), _LEAST_RATIO)
            axes.plot(ratios, np.full(len(ratios), level), clip_on=False, **looks[name])
            drawn.append(ratios)
    scale = Scale(chart.title, log=True)
    _graduate(axes.xaxis, scale, _ticks(np.concatenate(drawn), scale))
    sheet.legend(looks)
    sheet.write(WIDTH / 2, sheet.height - 6, chart.title, "center")
    return sheet


@draw.register
def _radar(chart: Radar) -> Sheet:
    """Draw the four ratios as a polygon over rings, of which each is ten times the last."""
    sheet = Sheet(_LINES_HEIGHT)
    x, y, reach = WIDTH / 2, _LINES_HEIGHT / 2, 76  # The centre, and an arm's length.
    # A radius counts decades above `_LEAST_RATIO`, so the first ring is a ratio of 1.
    radii = np.log10(np.maximum(_numbers(chart.arms.values()) / _LEAST_RATIO, 1))
    rings = math.ceil(np.nanmax(radii, initial=2))
    axes = sheet.axes(x - reach, y - reach, x + reach, y + reach)
    axes.set_axis_off()
    axes.set(xlim=(-rings, rings), ylim=(-rings, rings))

    # The background: the first ring shaded, at most six rings outlined, and the arms.
    directions = np.array([[0, 1, 0, -1], [1, 0, -1, 0]])  # (x or y, arm), clockwise from the top.
    axes.fill(*directions, color=COLOURS["tolerance"])
    for ring in range(1, rings + 1, math.ceil(rings / 6)):
        axes.fill(*(ring * directions), fill=False, edgecolor=COLOURS["control"], linewidth=0.8)
    axes.axhline(0, color=COLOURS["line"], linewidth=1)
    axes.axvline(0, color=COLOURS["line"], linewidth=1)

    corners = (radii * directions)[:, ~np.isnan(radii)]
    xs, ys = np.hstack([corners, corners[:, :1]])  # The first corner again closes the polygon.
    axes.plot(xs, ys, marker="o", color=COLOURS["synthetic"], clip_on=False)

    # Each arm's name and figure stand on one line above and below, and on two at the sides.
    above, right, below, left = ((name, wording.ratio(ratio)) for name, ratio in chart.arms.items())
    sheet.write(x, y - reach - 9, " ".join(above), "center")
    sheet.write(x, y + reach + LINE, " ".join(below), "center")
    for line in range(2):
        baseline = y - 3 + LINE * line
        sheet.write(x + reach + 8, baseline, right[line])
        sheet.write(x - reach - 8, baseline, left[line], "right")
    return sheet
