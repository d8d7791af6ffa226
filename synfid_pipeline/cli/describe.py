"""`synfid describe`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from ..errors import InputError
from ..report import terminal, wording
from ..results.summary import FORMAT
from ..schema.description import ColumnDescription, PersonDescription, describe_columns, describe_person
from ..schema.invariants.invariant import Invariant
from ..study.step import Work
from ..study.steps.invariants import invariants
from ..study.steps.real import real_events
from ..study.study import Study
from . import options
from .console import note, print_json, working


def configure(parser: ArgumentParser) -> None:
    options.add_config(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    """Show each column's kind and form, the person, every real value that may be written, and the invariants."""
    work = Study.load(arguments.config).work
    with working("Reading the real table"):
        real = real_events.get(work)
        person, columns, found = describe_person(real), describe_columns(real), invariants.get(work)
        columns = _with_the_models_values(columns, work)
    if arguments.json:
        described = {"person": person.model_dump(), "columns": [column.model_dump() for column in columns]}
        listed = [
            each.model_dump(include={"name", "kind", "says", "real"}) | {"when": each.condition} for each in found
        ]
        print_json({"format": FORMAT, **described, "invariants": listed})
        return 0
    show_columns(person, columns, with_reasons=True)
    terminal.say("Correct a kind under `kinds`, and the person with the role `person`.")
    _show_values(columns)
    _show_invariants(found)
    return 0


def _with_the_models_values(columns: list[ColumnDescription], work: Work) -> list[ColumnDescription]:
    """The model is fitted for this, whether or not the project uses it. Without one, numbers have no bounds to show."""
    from ..synthesis.description import with_models_values  # The model is slow to import.
    from ..synthesis.fitting.histories import fit

    real = real_events.get(work)
    try:
        fitted = fit(real, work.method.derive, invariants.get(work))
    except InputError as error:
        note(f"synfid can make no table of its own: {error}", "yellow")
        return columns
    return with_models_values(columns, real, fitted)


def show_columns(person: PersonDescription, columns: Sequence[ColumnDescription], *, with_reasons: bool) -> None:
    """Print each column's kind and form, and which column says who the person is."""
    heads = ["Column", "Kind", "Form", "Why"][: 4 if with_reasons else 3]
    rows = ([column.name, column.kind, column.form, column.why][: len(heads)] for column in columns)
    terminal.table(heads, rows, numbers=())
    people = wording.counted(person.people, "person", "people")
    terminal.say(f"\nThe person is {person.column!r}: {person.why}. It names {people}.")


def _show_values(columns: Sequence[ColumnDescription]) -> None:
    terminal.say("\nReal values that synfid's own table may hold, each with its number of people", "bold")
    lines = [f"{column.name}: {'; '.join(parts)}" for column in columns if (parts := _what_may_be_written(column))]
    terminal.say("\n".join(lines) or "None.")


def _what_may_be_written(column: ColumnDescription) -> list[str]:
    """Phrases for all that is real and may be in a generated column: its range, whole values, and parts of values."""

    def listed(people: dict[str, int]) -> str:
        return ", ".join(f"{value} ({count:,})" for value, count in people.items())

    parts = [f"from {column.bounds[0]} to {column.bounds[1]}"] if column.bounds else []
    if column.values:
        parts.append(f"besides that, exactly {listed(column.values)}" if parts else listed(column.values))
    if column.fragments:
        parts.append(f"new values with {listed(column.fragments)}")
    return parts


def _show_invariants(found: Sequence[Invariant]) -> None:
    terminal.say("\nInvariants", "bold")
    if not found:
        terminal.say("None were found. Add your own under `invariants`.")
        return
    for invariant in found:
        exceptions = f", but for {wording.percent(invariant.real)} of the real rows" if invariant.real else ""
        terminal.say(f"{invariant.name}: {invariant.says or invariant.condition}{exceptions}")
    terminal.say("List those that are an accident under `not_invariants`.")
