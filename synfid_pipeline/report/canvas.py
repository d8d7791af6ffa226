"""The look that all figures share, and their embedding as SVG."""

import base64
import functools
import io
import warnings
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from .wording import printable

P = ParamSpec("P")

# From the Okabe-Ito palette. Each side also has a line style and a hatch, for print and colour blindness.
COLOURS = {"real": "#0072B2", "control": "#9A9A9A", "synthetic": "#D55E00"}
DASHES = {"real": "-", "control": ":", "synthetic": "--"}
HATCHES = {"real": "", "control": "", "synthetic": "////"}
INK = "#222222"
_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "font.family": ["DejaVu Sans", "sans-serif"],
    "text.parse_math": False,  # A dollar sign in a name is a dollar sign.
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "synfid",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#EAEAEA",
    "legend.frameon": False,
    "hatch.color": "white",
    "hatch.linewidth": 0.6,
}


def svg(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, str]:
    """Turns a function that draws on axes into one that returns an image's data URL."""

    @functools.wraps(draw)
    def render(*args: P.args, **kwargs: P.kwargs) -> str:
        # The browser draws the text, so matplotlib's warnings about its own fonts do not apply.
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
            figure = Figure((3.9, 2.7), layout="constrained")
            draw(axes := figure.add_subplot(), *args, **kwargs)
            if labels := axes.get_legend_handles_labels()[1]:
                figure.legend(
                    loc="outside upper center",
                    ncols=min(len(labels), 4),
                    columnspacing=0.9,
                    handlelength=1.5,
                    handletextpad=0.4,
                )
            figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()

    return render


def short(text: object, length: int = 22) -> str:
    """Cut in the middle, as long names tend to differ at their ends."""
    text = printable(text)
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-(length - length // 2 - 1) :]}"


def floats(values: Any) -> np.ndarray:
    """Within what matplotlib can put on an axis."""
    return np.clip(np.array(values, float), -1e100, 1e100)


def line(axes: Axes, side: str, x: Any, y: Any, **options: Any) -> None:
    axes.plot(floats(x), floats(y), color=COLOURS[side], linestyle=DASHES[side], linewidth=1.8, label=side, **options)


def rows(axes: Axes, labels: list[str], inches_each: float) -> None:
    """One labelled row each, from the top, in a figure tall enough for them."""
    axes.figure.set_figheight(max(2.7, 0.9 + inches_each * len(labels)))  # type: ignore[union-attr]
    axes.set_yticks(range(len(labels)), [short(label) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def scale(axes: Axes, which: str, values: Any, *, log: bool | None = None) -> None:
    """Plain tick labels, on a log axis where asked or where the values span decades."""
    axis: Axis = getattr(axes, f"{which}axis")
    known = floats(values)[np.isfinite(floats(values))]
    positive = known[known > 0]
    if log is None:
        log = len(positive) > 0.9 * len(known) and positive.max() > 40 * positive.min()
    if log and len(positive):
        getattr(axes, f"set_{which}scale")("log")
        low, high = positive.min() / 1.4, positive.max() * 1.4
        getattr(axes, f"set_{which}lim")(low, high)
        axis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if high < 30 * low else (1, 3) if high < 300 * low else (1,), numticks=6)
        )
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(MaxNLocator(4))
    axis.set_major_formatter(
        EngFormatter(sep="") if np.any(np.abs(known) >= 1000) and not np.any(positive < 1) else "{x:.4g}"
    )


def as_percent(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(PercentFormatter(1))
