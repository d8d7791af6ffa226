"""Checks the examples that rules carry, reading their rows as the real table's are read.

An `Example` is a few rows in a rule file, with which of them should alert. `Reading` is the config's roles and
settings.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..config.reading import Reading
from ..engine.derived import parse_derived
from ..engine.language.rule_files import Example
from ..engine.rules import Rule
from ..engine.triggers import run_rules
from ..errors import InputError, suggest
from ..tables.events import Events, Schema
from ..tables.ordering import reordered
from ..tables.reader import Reader
from .arguments import source_of


class Outcome(NamedTuple):
    """The result of checking one example."""

    rule: str
    example: int
    """Counted from 1."""
    description: str
    problem: str | None
    """None if the rule alerts as the example says."""


def check_examples(
    rules: Sequence[Rule], reading: Reading, real: Schema, columns: Collection[str]
) -> Iterator[Outcome]:
    """Run each rule on the rows of each of its examples.

    Args:
        real: The real table's schema, which types the columns that the rules read.
        columns: All that a row may name, beside the roles.
    """
    for rule in rules:
        for number, example in enumerate(rule.text.examples, 1):
            place = f"{rule.source}, rule {rule.name!r}, example {number}"
            rows = [_by_column(row, reading, columns, f"{place}, row {i}") for i, row in enumerate(example.rows, 1)]
            events = _events(rows, reading, real, place)
            assert events.origin is not None
            [triggers] = run_rules(events, [rule], alerts=True)
            alerting = events.origin[triggers.alerts]
            yield Outcome(rule.name, number, example.description, _problem(example, set(alerting.tolist())))


def _by_column(
    row: dict[str, str | None], reading: Reading, columns: Collection[str], place: str
) -> dict[str, str | None]:
    """An example's row with columns in place of roles, and with an entity. `place` is where it is, for messages."""
    roles = reading.columns
    unknown = [name for name in row if name not in roles and name not in columns]
    if unknown:
        raise InputError(
            f"{place}: no role or column is named {unknown[0]!r}. {suggest(unknown[0], [*columns, *roles])}"
        )
    cells = {roles.get(name, name): value for name, value in row.items()}
    if not cells.get(roles["time"]):
        raise InputError(f"{place}: every row needs a `time`")
    # An entity of several columns is their values joined. Rows that name none all belong to one.
    entity = cells.get(roles["entity"]) or "|".join(cells.get(part) or "" for part in reading.entity_columns)
    return cells | {roles["entity"]: entity or "the entity"}


def _events(rows: list[dict[str, str | None]], reading: Reading, real: Schema, place: str) -> Events:
    """An example's rows, in time order. A column that no row gives is null or, if the config derives it, derived."""
    entity, time = reading.columns["entity"], reading.columns["time"]
    derived = parse_derived(reading.derive, reading.columns)
    given = {name for row in rows for name in row}
    to_derive = {name: meaning for name, meaning in derived.meanings.items() if name not in given}

    # The cells are text, and go through the real table's reader, with the real columns' kinds.
    kinds = {name: kind for name, kind in real.kinds.items() if name not in to_derive}
    table = pa.table({name: pa.array([row.get(name) for row in rows], pa.string()) for name in [entity, time, *kinds]})
    events = Reader(source_of(table, place, time), reading).read(dict(kinds), [entity])
    if events.notes.dropped_rows:
        raise InputError(f"{place}: a row's time or entity reads as missing")
    events = reordered(events, np.argsort(events.time, kind="stable"))
    return replace(derived, meanings=to_derive).add_to(events, check=False)


def _problem(example: Example, alerting: set[int]) -> str | None:
    """In words, how the alerting rows, counted from 0, differ from what the example says. None if they agree."""
    if example.alerts is True:
        return None if alerting else "no row alerts, and one should"
    expected = {row for row, alerts in enumerate(example.alerts or []) if alerts}
    wrong = [
        f"row {row + 1} {'alerts, and should not' if row in alerting else 'does not alert, and should'}"
        for row in sorted(alerting ^ expected)
    ]
    return "; ".join(wrong) or None
