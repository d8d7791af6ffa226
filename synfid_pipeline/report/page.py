"""report.html: one offline file."""

from importlib.metadata import version
from typing import Any

import jinja2

from ..config.method import Partition
from ..metrics.layers import TITLES
from ..results.summary import Standing
from . import figures, tables, wording
from .content import Content

DETAILED_GENERATORS = 12
"""Generators past this many, by rank, get tables but no plots, which keeps the file small."""
_LAYER_ORDER = ("P4", "P1", "P2", "P3", "time", "columns", "downstream", "copying")


def render_page(content: Content) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        name: getattr(wording, name) for name in ("ratio", "percent", "figure", "gap", "counted", "no_diagnosis")
    }
    environment.filters["count"] = "{:,}".format
    summary, board = content.summary, content.summary.leaderboard
    plotted = sorted(board, key=lambda row: row.rank)[:DETAILED_GENERATORS]
    return environment.get_template("report.html").render(
        content=content,
        version=version("synfid"),
        summary=summary,
        answers=wording.answers(summary),
        layers={name: TITLES[name] for name in _LAYER_ORDER if board and name in board[0].layers},
        generators=[_section(content, row, row in plotted) for row in board],
        draw=figures,
        tables=tables,
        wording=wording,
    )


def _section(content: Content, row: Standing, plotted: bool) -> dict[str, Any]:
    result = wording.first_result(content.summary, row)
    results = [r for r in content.summary.results if r.generator == row.generator and r.seed in row.seeds]
    return {
        "row": row,
        "result": result,
        "plots": content.plots[Partition(result.generator, result.seed)] if plotted else None,
        "warnings": list(dict.fromkeys(warning for own in results for warning in own.warnings)),
    }
