"""Charts as pictures. Matplotlib is imported only when one is drawn, so a run that draws nothing does without it."""

import base64
from collections.abc import Callable

from .charts import Chart

Painter = Callable[[Chart], str]
"""Gives a chart's SVG, perhaps from a cache."""


def paint(chart: Chart) -> str:
    """The chart as one `<svg>` element."""
    from .svg import svg_of

    return svg_of(chart)


def data_url(svg: str) -> str:
    """The picture as an image's address, for a page other than the report."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
