"""report.html: one offline file."""

from functools import cache
from importlib.metadata import version

import jinja2
from markupsafe import Markup

from ..metrics.layers import TITLES
from ..results.changes import Changes
from ..tables.events import ALL
from . import answer, figures, tables, wording
from .content import Content
from .sections import Section

DETAILED_GENERATORS = 12
"""Generators past this many get no plots, which keeps the file small."""
_CHANGES = "<!--changes-->"


def _breakable(name: str) -> Markup:
    """A name that wraps after its underscores."""
    return Markup("_<wbr>").join(name.split("_"))


def _with_code(text: str) -> Markup:
    """What stands between backticks, as code."""
    parts = text.split("`")
    return Markup().join(Markup("<code>{}</code>").format(part) if i % 2 else part for i, part in enumerate(parts))


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    words = "ratio", "percent", "figure", "threshold", "gap", "counted", "some", "no_diagnosis"
    environment.filters |= {name: getattr(wording, name) for name in words}
    environment.filters |= {
        "count": "{:,}".format,
        "breakable": _breakable,
        "with_code": _with_code,
        "tally": answer.tally,
    }
    environment.globals |= {"draw": figures, "tables": tables, "wording": wording, "TITLES": TITLES}
    return environment


def render_page(content: Content) -> str:
    summary, segments = content.summary, tuple(f"{name}=" for name in content.settings.segments)
    rows = answer.by_merit(summary)
    sections = {row.generator: Section(content, row, f"g{i}", i < DETAILED_GENERATORS) for i, row in enumerate(rows)}
    found = answer.answer(summary)
    classes = [name for name in summary.real.scopes if name != ALL and not name.startswith(segments)]
    template = templates().get_template("report.html")
    return template.render(
        content=content,
        summary=summary,
        settings=content.settings,
        version=version("synfid"),
        answer=found,
        against=answer.objection(summary, found.chosen) if found.chosen else None,
        sections=sections,
        layers=[name for name in wording.LAYERS if rows and name in rows[0].layers and name != "P4"],
        classes=classes,
        scopes={name: name.replace("=", ": ", 1) for name in summary.real.scopes}
        | {ALL: "All rows"}
        | {name: f"Class {name}" for name in classes},
        changes_go_here=Markup(_CHANGES),
    )


def with_changes(page: str, changes: Changes | None) -> str:
    """The page is stored under its inputs, and history is none of them, so this is filled in at publication."""
    if changes is None:
        return page
    return page.replace(_CHANGES, templates().get_template("changes.html").render(changes=changes), 1)
