"""report.html: one offline file."""

from functools import cache
from importlib.metadata import version

import jinja2
from markupsafe import Markup, escape

from ..evaluation.decision.agreement import SOLID_ENTITIES
from ..evaluation.decision.choice import by_merit
from ..evaluation.disclosure.sentences import statement
from ..evaluation.metrics.layers import TITLES
from ..results.changes import Changes
from ..tables.events import ALL
from . import answer, figures, privacy, tables, wording
from .content import Content
from .pictures import Painter, paint
from .sections import Section

DETAILED_GENERATORS = 12
"""Generators past this many get no plots, which keeps the file small."""
_CHANGES = "<!--changes-->"
_LONGEST_WORD = 18
"""In letters. A longer one can be wider than a phone's column."""


def _breakable(name: str) -> Markup:
    """A name that wraps after its underscores. Only a word that may be too long for any line wraps within itself."""
    words = [
        Markup('<span class="long">{}</span>').format(word) if len(word) > _LONGEST_WORD else escape(word)
        for word in name.split("_")
    ]
    return Markup("_<wbr>").join(words)


def _with_code(text: str) -> Markup:
    """What stands between backticks, as code."""
    parts = text.split("`")
    return Markup().join(Markup("<code>{}</code>").format(part) if i % 2 else part for i, part in enumerate(parts))


@cache
def templates() -> jinja2.Environment:
    """The Jinja environment of the page's templates, with their filters and names. It escapes all values."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    words = "ratio", "percent", "signed_gap", "figure", "gap", "counted", "some"
    environment.filters |= {name: getattr(wording, name) for name in words}
    environment.filters |= {
        "count": "{:,}".format,
        "breakable": _breakable,
        "with_code": _with_code,
        "tally": answer.tally,
        "statement": statement,
    }
    environment.globals |= {"figures": figures, "tables": tables, "wording": wording, "TITLES": TITLES}
    environment.globals |= {"SOLID_ENTITIES": SOLID_ENTITIES, "privacy": privacy}
    return environment


def render_page(content: Content, painter: Painter = paint) -> str:
    """The whole report, but for what `with_changes` and `with_handovers` add."""
    summary = content.summary
    advice, rows = answer.answer(summary), by_merit(summary)
    # A section for each generator, the best first. Only the first few have plots.
    sections = {
        row.generator: Section(
            content,
            row,
            anchor=f"g{place}",
            plotted=place < DETAILED_GENERATORS,
            recommended=row is advice.chosen,
            foremost=place == 0,
        )
        for place, row in enumerate(rows)
    }
    # A scope is all rows, a segment such as `country=DE`, or else a class of the label.
    segments = tuple(f"{name}=" for name in content.settings.segments)
    classes = [name for name in summary.real.scopes if name != ALL and not name.startswith(segments)]
    scope_titles = {name: name.replace("=", ": ", 1) for name in summary.real.scopes}
    scope_titles |= {ALL: "All rows"} | {name: f"Class {name}" for name in classes}

    # P4 is the velocity rules, which have columns of their own.
    layers = [name for name in wording.LAYERS if rows and name in rows[0].layers and name != "P4"]
    is_chosen_though_unfit = advice.verdict == "unfit"
    template = templates().get_template("report.html")
    return template.render(
        content=content,
        summary=summary,
        settings=content.settings,
        version=version("synfid"),
        answer=advice,
        against=answer.objection(summary, advice.chosen) if advice.chosen and is_chosen_though_unfit else None,
        sections=sections,
        foremost=next(iter(sections.values()), None),
        layers=layers,
        classes=classes,
        scopes=scope_titles,
        paint=lambda chart: Markup(painter(chart)),
        changes_go_here=Markup(_CHANGES),
    )


def with_changes(page: str, changes: Changes | None) -> str:
    """The page is stored under its inputs, and history is none of them, so this is filled in at publication."""
    if changes is None:
        return page
    return page.replace(_CHANGES, templates().get_template("changes.html").render(changes=changes), 1)
