"""The report. It alone reaches the code that draws and words it, so editing that recomputes no score.

`@Step` caches the page's HTML, to be read by `.get(work)`. `Work` holds the project, its cache, and which tables are
finished.
"""

from functools import cache, partial
from importlib.metadata import version

from ...engine.language.rule_files import RuleText
from ...engine.rules import Rule
from ...evaluation.diagnosis.evidence import names_ids
from ...report import pictures
from ...report.charts import Chart
from ...report.content import Content
from ...report.page import render_page
from ...store.cache import typed
from ...store.code import code_of
from ...store.entries import digest
from ..preview import samples_of
from ..step import Step, Work
from .diagnosis import diagnosis
from .real import real_events
from .results import leaderboard

_TEXT = typed(str)


@cache
def _drawing_code() -> list[str]:
    """What a picture depends on beside its chart. Finding it out imports no Matplotlib."""
    return [code_of(pictures.__name__), version("matplotlib")]


def picture(work: Work, chart: Chart) -> str:
    """The chart's SVG. It is stored under what it shows, so a run draws only the plots whose figures changed."""
    key = digest(["picture", repr(chart), _drawing_code()])
    return work.cache.get(key, _TEXT, partial(pictures.paint, chart))


def _shown(rule: Rule) -> RuleText:
    """The rule as it was written, without its examples, which may be real rows."""
    return rule.text.model_copy(update={"examples": []})


def report_content(work: Work) -> Content:
    """All that the page shows. It is shared, so the conditions of rules that may name ids are left out."""
    summary, schema, finished = leaderboard.get(work), real_events.get(work).schema, work.outcomes.finished
    checksums = {"real table": work.inputs.real_ingredients().get("the real file")}
    for partition in finished:
        given = work.inputs.synthetic_ingredients(partition)
        checksums[str(partition)] = given.get("the generator's file") or given.get("the command's output")

    rules, features = {}, {}
    for rule in work.rules.active:
        if names_ids(rule, schema):
            rules[rule.name] = _shown(rule).model_copy(update={"when": None, "where": None, "by": []})
        else:
            rules[rule.name] = _shown(rule)
            features[rule.name] = rule.meaning.features
    return Content(
        summary=summary,
        plots={partition: diagnosis.get(work.on(partition)).plots for partition in finished},
        rules=rules,
        features=features,
        settings=work.method,
        checksums={name: checksum for name, checksum in checksums.items() if checksum},
        samples=samples_of(work, summary),
    )


@Step(
    "results",
    "report.html, summary.json and the tables in the output folder.",
    _TEXT,
    reads=[leaderboard],
    settings=lambda work: {
        "the rules' text": digest([(_shown(r).model_dump(mode="json"), r.meaning.features) for r in work.rules.active])
    },
)
def report(work: Work) -> str:
    return render_page(report_content(work), partial(picture, work))
