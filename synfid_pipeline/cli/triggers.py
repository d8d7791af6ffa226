"""`synfid triggers`: the rules on the real table alone, for writing them.

`Events` is the typed table, and a rule's `Triggers` say which entities and rows it alerts on.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, dataclass

import numpy as np

from ..api.examples import Outcome, check_examples
from ..api.triggering import events_for_rules
from ..compiled import Flags
from ..engine.rules import Rule, RuleSet
from ..engine.tracing import trace
from ..engine.triggers import Triggers, run_rules
from ..errors import InputError
from ..evaluation.metrics.scopes import rarest_class, scopes_of
from ..report import terminal, wording
from ..results.summary import FORMAT
from ..study.study import Study
from ..tables.events import ALL, Events
from ..tables.loading import column_names
from . import options
from .console import print_json, working
from .traces import show_trace


@dataclass(frozen=True)
class _Scope:
    """All entities, or those with a row of one class: how many there are, and how many trigger each rule."""

    entities: int
    triggered: dict[str, int]


@dataclass(frozen=True)
class _Volume:
    """The alerts of a rule or an action. Precision and catch rate concern the rarest class, and need a label."""

    alerts: int
    alerts_per_1000_rows: float
    alerts_per_entity: float
    precision: float | None
    catch_rate: float | None


@dataclass(frozen=True)
class _Counts:
    """What the rules do on the real table. The fields are the keys of the JSON."""

    rows: int
    dropped_rows: int
    scopes: dict[str, _Scope]
    rarest_class: str | None
    rules: dict[str, _Volume]
    actions: dict[str, _Volume]
    """The rows on which any rule of the action alerts."""


def configure(parser: ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument("--rule", metavar="NAME", help="only this rule, and some entities that trigger it")
    parser.add_argument("--entity", metavar="ID", help="with --rule: this entity's rows, and each part's value there")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    """Show what the rules do on the real table and check their examples, for writing them."""
    if arguments.entity is not None and arguments.rule is None:
        raise InputError("--entity needs --rule, the rule to follow through the entity's rows")
    study = Study.load(arguments.config)
    config, source = study.config, study.files.source(study.config.real)
    rules = study.rules if arguments.rule is None else RuleSet([study.rules.named(arguments.rule)])
    with working("Running the rules"):
        label = [config.columns["label"]] if "label" in config.columns else []
        events = events_for_rules(source, config, study.rules, *label, alerts=True)
    if arguments.entity is not None:
        [rule] = rules.active
        show_trace(rule, arguments.entity, trace(events, rule, arguments.entity), as_json=arguments.json)
        return 0
    with working("Running the rules"):
        known = [*column_names(source, config), config.columns["entity"], *config.derive]
        examples = list(check_examples(rules.active, config, events.schema, known))
        outcomes = dict(zip(rules.active, run_rules(events, rules.active, alerts=True), strict=True))
        counts = _count(events, outcomes)
    if arguments.json:
        checked = {"examples": [outcome._asdict() for outcome in examples]} if examples else {}
        print_json({"format": FORMAT, "real": asdict(counts), "skipped_rules": rules.skipped} | checked)
    else:
        _show(counts)
        terminal.show_skipped(rules.skipped)
        if arguments.rule is not None:
            _show_some_entities(events, outcomes[rules.active[0]])
        _show_examples(examples)
    return int(any(outcome.problem for outcome in examples))


def _count(events: Events, by_rule: dict[Rule, Triggers]) -> _Counts:
    """Sum up each rule's outcome on these events, by scope, by rule and by action."""
    by_name = {rule.name: outcome for rule, outcome in by_rule.items()}
    scopes = {}
    for scope in scopes_of(events):
        members = scope.entities(events)
        triggered = {name: int((outcome.triggered & members).sum()) for name, outcome in by_name.items()}
        scopes[scope.name] = _Scope(int(members.sum()), triggered)

    rarest = rarest_class(events)
    positive = rarest.rows(events) if rarest else None
    volumes = {name: _volume(events, outcome.flags(len(events)), positive) for name, outcome in by_name.items()}

    # An action's queue is the rows on which any of its rules alerts.
    queues: dict[str, Flags] = {}
    for rule, outcome in by_rule.items():
        if rule.text.action:
            is_queued = queues.setdefault(rule.text.action, np.zeros(len(events), bool))
            is_queued[outcome.alerts] = True
    actions = {action: _volume(events, alerting, positive) for action, alerting in queues.items()}
    return _Counts(len(events), events.notes.dropped_rows, scopes, rarest.name if rarest else None, volumes, actions)


def _volume(events: Events, alerting: Flags, positive: Flags | None) -> _Volume:
    """The count and rates of alerts. The flags mark the rows that alert and, with a label, the rarest class's."""
    alerts = int(alerting.sum())
    precision = catch_rate = None
    if positive is not None:
        caught = int((alerting & positive).sum())
        precision = caught / alerts if alerts else None
        catch_rate = caught / int(positive.sum())
    return _Volume(alerts, 1000 * alerts / len(events), alerts / events.entities, precision, catch_rate)


def _show(counts: _Counts) -> None:
    """Print the entities that trigger each rule, and then the alerts of each rule and each action."""
    terminal.say(f"{counts.rows:,} rows, {counts.scopes[ALL].entities:,} entities. Entities that trigger each rule:")
    heads = ["Rule", *(scope if scope == ALL else f"class {scope}" for scope in counts.scopes)]
    rows = []
    for rule in counts.rules:
        cells = [rule]
        for scope in counts.scopes.values():
            triggered = scope.triggered[rule]
            cells.append(f"{triggered:,} ({wording.percent(triggered / scope.entities)})")
        rows.append(cells)
    terminal.table(heads, rows, numbers=range(1, len(heads)))

    terminal.say("\nRows on which each rule alerts:")
    _show_volumes("Rule", counts.rules, labelled=counts.rarest_class is not None)
    if counts.actions:
        terminal.say("\nRows on which any rule of an action alerts:")
        _show_volumes("Action", counts.actions, labelled=counts.rarest_class is not None)
    if counts.rarest_class is not None:
        terminal.say(
            f"Precision: the share of alerts that are on rows of the rarest class, {counts.rarest_class}. "
            "Catch rate: the share of those rows that alert.",
            "dim",
        )


def _show_volumes(head: str, volumes: dict[str, _Volume], *, labelled: bool) -> None:
    """Print a table of alerts, whose first column, the names, is headed `head`. `labelled` adds what needs a label."""
    heads = [head, "Alerts", "Per 1,000 rows"]
    if labelled:
        heads += ["Precision", "Catch rate"]
    rows = []
    for name, volume in volumes.items():
        cells = [name, f"{volume.alerts:,}", wording.figure(volume.alerts_per_1000_rows)]
        if labelled:
            cells += [wording.percent(volume.precision), wording.percent(volume.catch_rate)]
        rows.append(cells)
    terminal.table(heads, rows, numbers=range(1, len(heads)))


def _show_some_entities(events: Events, outcome: Triggers) -> None:
    """Print the first few ids among the entities that trigger a rule."""
    ids = events.entity.text.filter(outcome.triggered).to_pylist()
    if ids:
        terminal.say(f"Some that trigger, for --entity: {', '.join(sorted(ids)[:5])}")


def _show_examples(outcomes: list[Outcome]) -> None:
    """Print how many of the rules' examples hold, and what is wrong with each of the others."""
    failed = [outcome for outcome in outcomes if outcome.problem]
    if outcomes:
        terminal.say(f"\nExamples that hold: {len(outcomes) - len(failed):,} of {len(outcomes):,}.")
    for failure in failed:
        about = f" ({failure.description})" if failure.description else ""
        terminal.say(f"Rule {failure.rule}, example {failure.example}{about}: {failure.problem}.", "red")
