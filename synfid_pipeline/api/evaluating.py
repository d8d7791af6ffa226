"""One comparison, with no project and no Dagster."""

import html
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import pandas as pd
from pydantic import BaseModel

from ..config.fields import Name
from ..config.method import LAYER_NAMES, Method, Partition
from ..config.sources import Generated, Histories
from ..documents import validate
from ..errors import InputError, suggest
from ..evaluation.decision.choice import best_use, by_merit
from ..evaluation.diagnosis import evidence
from ..evaluation.metrics.noise import NO_RATIO
from ..report import figures
from ..report.charts import Chart, Panels
from ..report.content import Content
from ..report.page import render_page
from ..report.tables import leaderboard_markdown
from ..results.diagnosis import Curves
from ..results.summary import Summary
from ..store.cache import Cache
from ..store.entries import MemoryStore, write_atomically
from ..study.inputs import Tables
from ..study.step import Outcomes, Work
from ..study.steps.real import real_events, real_triggers
from ..study.steps.report import report_content
from ..study.steps.synthetic import synthetic_triggers
from ..tables.sources import Source
from .arguments import Columns, Rules, as_lists, reading, rules_of, source_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PlotKind = Literal["rates", "sizes", "radar", "thresholds"]
TABLE_KEYS = {"path", "data", "url"}
WARNINGS_LOGGER = "synfid.evaluate"


class Evaluation:
    """What `evaluate` returns. In a notebook it shows the report."""

    def __init__(self, content: Content, curves: Mapping[str, Mapping[str, Curves]]) -> None:
        """`curves` are by generator and rule."""
        self._content, self._curves = content, curves

    def to_dict(self) -> dict[str, Any]:
        """The summary, as in summary.json, with an entry in `results` for each table."""
        return self._content.summary.to_json()

    def to_frame(self) -> pd.DataFrame:
        """A row per generator, scope and rule: the rule's status and gap, its measures, and its scores."""
        rows = []
        for result in self._content.summary.results:
            decision = result.decision
            for scope, scores in result.scopes.items():
                for name, rule in scores.rules.items():
                    row: dict[str, Any] = {
                        "generator": result.generator,
                        "scope": scope,
                        "rule": name,
                        "decision": decision.verdict,
                        "status": decision.rules[name],
                        "status_gap": decision.gaps[name].text,
                        "disclosure": decision.disclosure.verdict,
                        "calibrated": name in decision.calibrated_on,
                    }
                    for measure, fields in rule.measures.items():  # Columns such as `precision_real`.
                        row |= {f"{measure}_{field}": value for field, value in fields}
                    rows.append(row | rule.model_dump(exclude={"measures"}))
        return pd.DataFrame(rows)

    def plot(self, kind: PlotKind, generator: str | None = None) -> "Figure":
        """One of the report's plots, as a new Matplotlib figure.

        Args:
            kind: `rates` for the share of entities that each rule flags, `sizes` for the rows per entity, `radar` for
                the four layers of behaviour, or `thresholds` for each rule's rate as its threshold moves.
            generator: The name of a synthetic table. By default, the most usable one.
        """
        from ..report.drawing import figure_of  # Matplotlib is slow to import.

        return figure_of(self._chart(kind, generator))

    def _chart(self, kind: PlotKind, generator: str | None) -> Chart:
        """The data of the plot that `plot` draws for these arguments."""
        summary = self._content.summary
        rows = {row.generator: row for row in by_merit(summary)}
        if kind not in get_args(PlotKind):
            raise InputError(f"no plot is named {kind!r}. The kinds are {', '.join(get_args(PlotKind))}.")
        if generator is None:
            generator = next(iter(rows))
        if generator not in rows:
            raise InputError(f"no table is named {generator!r}. {suggest(str(generator), list(rows))}")
        table = best_use(summary, rows[generator]).table
        if kind == "rates":
            return figures.trigger_rates(table)
        if kind == "sizes":
            return figures.entity_sizes(self._content.plots[Partition(generator, table.seed)].shapes)
        if kind == "radar":
            return figures.radar(rows[generator])
        panels = {
            rule: figures.threshold_curves(curves, table.threshold_ranges.get(rule))
            for rule, curves in self._curves[generator].items()
        }
        return Panels("Rules with a threshold", panels)

    def write_report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report as one HTML file."""
        write_atomically(Path(path), render_page(self._content).encode())
        return Path(path)

    def _repr_html_(self) -> str:
        # Without a base of its own, a link within the page would load the notebook into the frame.
        page = html.escape(render_page(self._content).replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe srcdoc="{page}" title="synfid report" style="width:100%;height:50em;border:0"></iframe>'

    def __repr__(self) -> str:
        return leaderboard_markdown(self._content.summary)


def evaluate(
    real: Any,
    synthetic: Any,
    *,
    columns: Columns,
    rules: Rules = "standard",
    seed: int = 42,
    assignment: str = "consecutive",
    time_unit: str | None = None,
    layers: Iterable[str] = LAYER_NAMES,
    tolerance: float = 0.2,
    segments: str | Iterable[str] = (),
    holdout: Any = None,
    gates: Mapping[str, Any] | None = None,
    timezone: str | None = None,
    derive: Mapping[str, str] | None = None,
    ignore: Iterable[str] = (),
    sample: float | None = None,
    kinds: Mapping[str, str] | None = None,
    probes: bool = True,
    invariants: str | Iterable[str] = (),
    not_invariants: str | Iterable[str] = (),
    period: Sequence[Any] | None = None,
    forms: Mapping[str, Mapping[str, Any]] | None = None,
    series: Iterable[Mapping[str, Any]] = (),
    memory: str | int | None = None,
    executor: str = "local",
) -> Evaluation:
    """Compare a synthetic table, or a dict of them by name, with the real one.

    Each table is a path or a pandas, Arrow or Polars table. `columns` maps roles to column names,
    and needs `entity` and `time`. `rules` is a pack, a file, a folder, a rule as a dict, or a list
    of those. `layers` are those to compute beside the rules. The other keywords are as in
    the config. Bad input raises `InputError`.
    """
    wanted = dict.fromkeys(LAYER_NAMES, False) | dict.fromkeys([layers] if isinstance(layers, str) else layers, True)
    given = reading(columns, time_unit, timezone, derive, ignore, sample, kinds)
    given |= {"assignment": assignment, "seeds": [seed], "layers": wanted, "gates": gates, "probes": probes}
    given |= as_lists(segments=segments, invariants=invariants, not_invariants=not_invariants)
    given |= {"period": period, "forms": forms, "series": list(series)}
    given |= {"tolerance": tolerance, "memory": memory, "executor": executor}
    method = validate(Method, given, "evaluate")

    time = method.columns["time"]
    source = source_of(real, "the real table", time, method.ignore)
    rule_set = rules_of(rules, method.columns, source)
    others, settings = _generators(synthetic, method)
    unseen = None if holdout is None else source_of(holdout, "the holdout", time, method.ignore)
    tables = Tables(method, source, others, unseen, settings)

    # The same steps as a project's, over a store that lasts only for this call.
    outcomes = Outcomes([Partition(name, method.seeds[0]) for name in settings])
    work = Work(method, rule_set, tables, Cache(MemoryStore(), ""), outcomes=outcomes)
    content = report_content(work)
    _log_warnings(content.summary)
    return Evaluation(content, {run.generator: _threshold_curves(work.on(run)) for run in outcomes.finished})


def _threshold_curves(work: Work) -> dict[str, Curves]:
    """By rule, both tables' trigger rates as its threshold moves, for the first rules that have one.

    `work` names the synthetic table. They are taken now, so that an `Evaluation` holds on to no table.
    """
    schema = real_events.get(work).schema
    tests = {rule.name: rule.test for rule in work.rules.active if rule.test and not evidence.names_ids(rule, schema)}
    curves = {}
    for name in list(tests)[: figures.MOST_RULES]:
        sides = {"real": real_triggers.each(work, [name]), "synthetic": synthetic_triggers.each(work, [name])}
        curves[name] = evidence.threshold_curves(tests[name], sides)
    return curves


def _log_warnings(summary: Summary) -> None:
    """Log the summary's warnings, but for the routine ones: a script may never look at them."""
    log = logging.getLogger(WARNINGS_LOGGER)
    for warning in summary.warnings:
        log.warning(warning)
    for result in summary.results:
        for warning in result.warnings:
            if NO_RATIO not in warning:
                log.warning(f"{result.generator}: {warning}")


class _Generator(BaseModel):
    name: Name


def _generators(synthetic: Any, method: Method) -> tuple[dict[str, Source], dict[str, Generated]]:
    """By name, the synthetic tables, and every generator's settings. synfid's own model has settings but no table."""
    sources: dict[str, Source] = {}
    settings: dict[str, Generated] = {}
    for name, what, table in _named(synthetic):
        table = dict(table) if isinstance(table, Mapping) else table
        if isinstance(table, dict) and "model" in table:
            settings[name] = validate(Histories, table, what)
            continue
        # A dict holds the generator's settings beside those that say where its table is, and how to read it.
        keys = Generated.model_fields.keys() & table.keys() if isinstance(table, dict) else ()
        asked = {key: table.pop(key) for key in keys}
        settings[name] = validate(Generated, asked, what)
        sources[name] = source_of(table, what, method.columns["time"], method.ignore)
    return sources, settings


def _named(synthetic: Any) -> list[tuple[str, str, Any]]:
    """Each table as (its name, what messages call it, the table). A dict that says where a table is, is one table."""
    is_one = not isinstance(synthetic, Mapping) or not synthetic or TABLE_KEYS & synthetic.keys()
    if is_one or (isinstance(synthetic.get("model"), str) and synthetic["model"] == "histories"):
        return [("synthetic", "the synthetic table", synthetic)]
    names = [validate(_Generator, {"name": name}, f"the table {name!r}").name for name in synthetic]
    return [(name, f"the table {name!r}", synthetic[name]) for name in names]
