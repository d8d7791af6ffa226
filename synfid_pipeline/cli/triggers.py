"""`synfid triggers`: the rules on the real table alone, for writing them."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, dataclass

from ..api.triggering import events_for_rules
from ..compiled import Flags
from ..engine.triggers import Triggers, run_rules
from ..report import terminal, wording
from ..results.summary import FORMAT
from ..study.study import Study
from ..tables.events import ALL, Events
from . import options
from .console import print_json, working


@dataclass(frozen=True)
class _Scope:
    entities: int
    triggered: dict[str, int]


@dataclass(frozen=True)
class _Volume:
    alerts: int
    alerts_per_1000_rows: float
    alerts_per_entity: float
    precision: float | None
    catch_rate: float | None


@dataclass(frozen=True)
class _Counts:
    rows: int
    dropped_rows: int
    scopes: dict[str, _Scope]
    rarest_class: str | None
    rules: dict[str, _Volume]


def configure(parser: ArgumentParser) -> None:
    options.add_config(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    """Show what the rules do on the real table, for writing them."""
    study = Study.load(arguments.config)
    config, rules = study.config, study.rules
    with working("Running the rules"):
        label = [config.columns["label"]] if "label" in config.columns else []
        events = events_for_rules(study.files.source(config.real), config, rules, *label, alerts=True)
        tables = run_rules(events, rules.active, alerts=True)
        counts = _count(events, {rule.name: table for rule, table in zip(rules.active, tables, strict=True)})
    if arguments.json:
        print_json({"format": FORMAT, "real": asdict(counts), "skipped_rules": rules.skipped})
        return 0
    _show(counts)
    for name, reason in rules.skipped.items():
        terminal.say(f"Skipped {name}: {reason}", "dim")
    return 0


def _count(events: Events, tables: dict[str, Triggers]) -> _Counts:
    scopes = {
        scope: _Scope(int(members.sum()), {name: int((t.triggered & members).sum()) for name, t in tables.items()})
        for scope, members in events.scopes().items()
    }
    classes = events.classes()
    rarest = min(classes, key=lambda name: classes[name].sum()) if len(classes) > 1 else None
    positive = None if rarest is None else classes[rarest]
    volumes = {name: _volume(events, table.flags(len(events)), positive) for name, table in tables.items()}
    return _Counts(len(events), events.notes.dropped_rows, scopes, rarest, volumes)


def _volume(events: Events, alerting: Flags, positive: Flags | None) -> _Volume:
    alerts, precision, catch_rate = int(alerting.sum()), None, None
    if positive is not None:
        caught = int((alerting & positive).sum())
        precision, catch_rate = caught / alerts if alerts else None, caught / int(positive.sum())
    return _Volume(alerts, 1000 * alerts / len(events), alerts / events.entities, precision, catch_rate)


def _show(counts: _Counts) -> None:
    terminal.say(f"{counts.rows:,} rows, {counts.scopes[ALL].entities:,} entities. Entities that trigger each rule:")
    heads = ["Rule", *(scope if scope == ALL else f"class {scope}" for scope in counts.scopes)]
    shares = (
        [name, *(f"{(n := s.triggered[name]):,} ({wording.percent(n / s.entities)})" for s in counts.scopes.values())]
        for name in counts.rules
    )
    terminal.table(heads, shares, numbers=range(1, len(heads)))

    terminal.say("\nRows on which each rule alerts:")
    heads = ["Rule", "Alerts", "Per 1,000 rows", *(["Precision", "Catch rate"] * (counts.rarest_class is not None))]
    volumes = (
        [
            name,
            f"{volume.alerts:,}",
            wording.figure(volume.alerts_per_1000_rows),
            wording.percent(volume.precision),
            wording.percent(volume.catch_rate),
        ][: len(heads)]
        for name, volume in counts.rules.items()
    )
    terminal.table(heads, volumes, numbers=range(1, len(heads)))
    if counts.rarest_class is not None:
        terminal.say(
            f"Precision: the share of alerts that are on rows of the rarest class, {counts.rarest_class}. "
            "Catch rate: the share of those rows that alert.",
            "dim",
        )
