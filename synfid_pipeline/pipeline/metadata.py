"""What Dagster shows of a result. The history is seen by many, so it holds no real row and no id.

Each `of_` function takes one step's result, and returns the labelled values that Dagster lists on its asset's page.
"""

from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import Any, get_args

import dagster as dg

from ..engine.triggers import Triggers
from ..evaluation.disclosure.sentences import statement
from ..evaluation.metrics.scoring import layer_score
from ..evaluation.metrics.showing import printable
from ..report import figures, pictures, tables, wording
from ..report.answer import answer
from ..report.charts import Chart
from ..results import Result
from ..results.decision import Decision, Status
from ..results.diagnosis import Diagnosis
from ..results.disclosure import Disclosure
from ..results.scores import Velocity
from ..results.summary import Scorecard, Summary
from ..results.thresholds import Thresholds
from ..schema.holders import FEWEST_PEOPLE
from ..study.graph import FINAL
from ..study.step import RULES, Step
from ..study.steps.report import picture
from ..study.study import Study
from ..tables.events import ALL, Events
from .site import Site

Metadata = dict[str, Any]
"""Dagster's own format. A value may also be a chart, which `describe` turns into an image."""
ROWS, SCHEMA = "dagster/row_count", "dagster/column_schema"
_MOST_LINES = 5
MOST_PLOTTED_RULES = 8
_RANK = (
    "Adjusted DR is the mean gap between real and synthetic trigger rates, less what assigning entities explains, as a "
    "multiple of its noise. The smallest such gap ranks first, and a generator that leaks real data last."
)


def of_events(events: Events) -> Metadata:
    """A table's rows, columns with their kinds and roles, dropped rows and, if it has ids, entities."""
    roles = events.schema.roles
    kinds = {**({roles["entity"]: "id"} if events.ids else {}), roles["time"]: "time", **events.schema.kinds}
    columns = [
        dg.TableColumn(name, kind, ", ".join(sorted(events.schema.roles_of(name)))) for name, kind in kinds.items()
    ]
    about = {ROWS: len(events), SCHEMA: dg.TableSchema(columns), "dropped_rows": events.notes.dropped_rows}
    return about | ({"entities": events.entities} if events.ids else {})


def of_triggers(tables: dict[str, Triggers]) -> Metadata:
    """The number of entities, and the share of them that each rule flags. `tables` has each rule's outcome by name."""
    rates = {name: float(table.triggered.mean()) for name, table in tables.items()}
    columns = [dg.TableColumn("triggered", "boolean"), dg.TableColumn("peak", "number")]
    name, first = next(iter(tables.items()))
    about = {ROWS: len(first.triggered), SCHEMA: dg.TableSchema(columns)}
    return about | ({"trigger_rate": rates[name]} if len(rates) == 1 else {"trigger_rates": rates})


def scores(score: Result) -> Metadata:
    """Those of a result's headline figures that it has, with its verdict. As floats, Dagster plots them over time.

    `b_vr` is the mean gap in trigger rates, and each `dr` a gap as a multiple of that between halves of the real table.
    """
    keys = "b_vr", "dr", "dr_control", "dr_adjusted", "verdict", "reason"
    return {key: value for key, value in score if key in keys and value is not None}


def lines(texts: Iterable[str]) -> dg.MetadataValue[Any]:
    """The texts as an escaped Markdown list, or "None." if there are none."""
    return dg.MetadataValue.md("\n".join(f"- {tables.escaped(text)}" for text in texts) or "None.")


def of_velocity(summary: Velocity) -> Metadata:
    """The rules' trigger rates on one table: the headline figures over all rows, a chart, and the warnings."""
    scope = summary.scopes[ALL]
    bars = figures.trigger_rates(summary, MOST_PLOTTED_RULES)
    rows = len(summary.scopes) * len(scope.rules)
    return scores(scope) | {ROWS: rows, "trigger_rates": bars, "warnings": lines(summary.warnings)}


def of_diagnosis(diagnosis: Diagnosis) -> Metadata:
    """Each diagnosed rule's likeliest cause, and a chart of the entities' sizes."""
    causes = (f"{rule.rule}: {rule.causes[0].title}" for rule in diagnosis.rules if rule.causes)
    sizes = figures.entity_sizes(diagnosis.plots.shapes)
    return {ROWS: len(diagnosis.rules), "causes": lines(causes), "entity_sizes": sizes}


def of_decision(decision: Decision) -> Metadata:
    """A table's verdicts, its first reasons and cautions, each rule's status, and how many rules have each."""
    about: Metadata = {"decision": decision.verdict, "disclosure": decision.disclosure.verdict}
    about |= {"in_words": decision.text, "privacy": statement(decision.disclosure).text}
    # The first reasons are each leak's, and one for each rule that is off.
    distinct = len(decision.disclosure.findings) + len(decision.named("off"))
    if decision.reasons:
        about["reasons"] = lines(reason.text for reason in decision.reasons[: max(distinct, _MOST_LINES)])
    if decision.cautions:
        about["cautions"] = lines(caution.text for caution in decision.cautions[:_MOST_LINES])
    about["rules"] = lines(f"{name} is {decision.rules[name]}: {gap.text}" for name, gap in decision.gaps.items())
    if decision.probes and decision.probes.within_tolerance is not None:
        about["probes_within_tolerance"] = decision.probes.within_tolerance
    if decision.calibrated_on:
        about["calibrated_on"] = ", ".join(decision.calibrated_on)
    return about | {f"rules_{status}": len(decision.named(status)) for status in get_args(Status)}


def of_disclosure(disclosure: Disclosure) -> Metadata:
    """Whether the table leaks real data, with the findings and cautions."""
    findings = lines(finding.text for finding in disclosure.findings)
    about = {"disclosure": disclosure.verdict, "privacy": statement(disclosure).text}
    return about | {"findings": findings, "cautions": lines(disclosure.cautions)}


def of_thresholds(thresholds: Thresholds) -> Metadata:
    """For each rule, the range of thresholds in which it stays fit, in words."""
    ranges = (f"{name}: {wording.threshold_range(span)}" for name, span in thresholds.ranges.items())
    return {ROWS: len(thresholds.ranges), "ranges": lines(ranges)}


def of_scorecard(result: Scorecard) -> Metadata:
    """One table's decision, its trigger rates, and a ratio and verdict for each layer, or group of metrics."""
    layers = result.layers
    verdicts = (f"{name}: {wording.ratio(layer.dr_adjusted)}, {layer.verdict}" for name, layer in layers.items())
    rates = figures.trigger_rates(result, MOST_PLOTTED_RULES)
    about = of_decision(result.decision) | {"trigger_rates": rates} | scores(result.scopes[ALL])
    return about | {"verdict_and_decision": wording.TWO_QUESTIONS, ROWS: len(layers), "layers": lines(verdicts)}


def _board(summary: Summary) -> dg.MetadataValue[Any]:
    """The leaderboard in Markdown, with any problems below. It is prose, as Dagster cuts off a table's columns."""
    blocks = []
    for kind, rows in tables.by_kind(summary).items():
        blocks.append(f"**{kind}**")
        for row in rows:
            decision = row.decision
            blocks.append(
                f"{tables.escaped(row.generator)}: **{decision.verdict}**, {statement(decision.disclosure).brief}. "
                f"Rules off: {len(decision.named('off'))} of {len(decision.rules)}. "
                f"Adjusted DR {wording.ratio(row.dr_adjusted)}, rank {row.rank}."
            )
    if blocks:
        blocks.append(_RANK)
    blocks += [f"- {tables.escaped(line)}" for line in tables.problems(summary)]
    return dg.MetadataValue.md("\n\n".join(blocks))


def _answer(summary: Summary) -> Metadata:
    """Which table to take, as the report opens with it: in words, and as its generator and seed."""
    said = answer(summary)
    if not said.use:
        return {"answer": " ".join(filter(None, [f"{said.headline}.", said.ranking, said.offer]))}
    table = said.use.table
    about = {"answer": f"{said.headline}. Take the table of seed {table.seed}."}
    return about | {"answer/generator": table.generator, "answer/seed": str(table.seed)}  # A number would be plotted.


def of_leaderboard(summary: Summary) -> Metadata:
    """The answer, each generator's decision and headline figures, the leaderboard, and how many partitions failed."""
    board, keys = summary.leaderboard, ("b_vr", "dr_adjusted")
    numbers = {
        f"{key}/{row.generator}": value for row in board for key, value in row if key in keys and value is not None
    }
    decisions = {
        f"decision/{row.generator}": " ".join([row.decision.text, *wording.outlook(row.decision)]) for row in board
    }
    about = {ROWS: len(board), "leaderboard": _board(summary), "failed": len(summary.failed), **numbers}
    return _answer(summary) | decisions | about


_DESCRIPTIONS: dict[str, Callable[[Any], Metadata]] = {
    "real_events": of_events,
    "synthetic_events": of_events,
    "real_size_distribution": lambda sizes: {
        ROWS: sum(map(len, sizes.values())),
        # A cell that was typed over is a class too, and must not be named.
        "entities": {printable(name): len(sizes[name]) for name in sizes if len(sizes[name]) >= FEWEST_PEOPLE},
    },
    "linker": lambda arrays: {ROWS: len(arrays["folds"]), "weights": arrays["weights"].size},
    "baseline_splits": lambda splits: {ROWS: len(splits)},
    "control_assignments": lambda draws: {ROWS: len(draws)},
    "assigned_synthetic": lambda codes: {ROWS: len(codes), "entities": int(codes.max()) + 1},
    "velocity_summary": of_velocity,
    "decision": lambda decided: of_decision(decided[0]),
    "disclosure": of_disclosure,
    "probe_book": lambda probes: {ROWS: len(probes)},
    "thresholds": of_thresholds,
    "diagnosis": of_diagnosis,
    "layers": lambda metrics: scores(layer_score(metrics)) | {ROWS: len(metrics)},
    "scorecard": of_scorecard,
    "leaderboard": of_leaderboard,
}


def _report(site: Site, study: Study) -> Metadata:
    """A link to the report or, if it is not served, where the file lies."""
    link = site.report_link(study.config)
    if link:
        return {"report": dg.MetadataValue.url(link)}
    return {"report": f"{PurePath(study.config.output).name}/report.html (set report_url to get a link)"}


def describe(step: Step[Any], study: Study, site: Site, results: Mapping[str, Any]) -> Metadata:
    """The metadata of one asset of a step, from its `results` by part, with charts drawn and floats rounded.

    It is empty for a step that has no entry in `_DESCRIPTIONS`, no part per rule and no link to the report.
    """
    if step.parts == RULES:
        return _rounded_floats(of_triggers(dict(results)))
    about = _DESCRIPTIONS[step.name](*results.values()) if step.name in _DESCRIPTIONS else {}
    for key, value in about.items():
        if isinstance(value, Chart):
            about[key] = dg.MetadataValue.md(f"![{key}]({pictures.data_url(picture(study.work, value))})")
    # Dagster lists the values in order: the answer first, then the link to the report, then the rest.
    leading = {key: value for key, value in about.items() if key.startswith(("answer", "decision"))}
    return _rounded_floats(leading | (_report(site, study) if step in FINAL else {}) | about)


def _rounded_floats(about: Metadata) -> Metadata:
    """The same metadata with floats to four significant digits, as Dagster prints all 17."""
    rounded = dict(about)
    for key, value in about.items():
        if isinstance(value, dict):
            rounded[key] = _rounded_floats(value)
        elif isinstance(value, float):
            rounded[key] = float(f"{value:.4g}")
    return rounded
