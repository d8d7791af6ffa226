"""Python arguments as the sources and settings that a project would have."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..config.reading import Reading
from ..config.sources import File, ReadOptions
from ..documents import validate
from ..engine.rules import RuleSet, load_rules
from ..tables.sources import Source, open_file, open_table

RuleEntry = str | os.PathLike[str] | Mapping[str, Any]
Rules = RuleEntry | Iterable[RuleEntry]
Columns = Mapping[str, str | Sequence[str]]


def reading(*values: object) -> dict[str, Any]:
    """Settings by name, from the values of columns, time_unit, timezone, derive, ignore, sample and kinds, in order."""
    return dict(zip(Reading.model_fields, values, strict=True))


def as_lists(**settings: str | Iterable[str]) -> dict[str, list[str]]:
    """Settings that take one text or several, each as a list."""
    return {key: [texts] if isinstance(texts, str) else list(texts) for key, texts in settings.items()}


def source_of(table: Any, what: str, time_column: str | None, ignore: Sequence[str] = ()) -> Source:
    """The source for a table that was passed to a Python function. Nothing is read yet.

    Args:
        table: A table in memory, a path, or a dict as in the config, in which `data` can hold either.
        what: What messages call the argument.
        time_column: The name of the time, which marks the header among title rows.
        ignore: Columns that will not be asked for.
    """
    settings = dict(table) if isinstance(table, Mapping) else {"data": table}
    data = settings.pop("data", None)
    if isinstance(data, str | os.PathLike):
        settings["path"] = data
    elif data is not None or not isinstance(table, Mapping):
        return open_table(data, what, validate(ReadOptions, settings, what), time_column, ignore)
    if "path" in settings:
        settings["path"] = os.fspath(settings["path"])
    return open_file(validate(File, settings, what), Path(), time_column, ignore)


def rules_of(rules: Rules, roles: dict[str, str], real: Source | None = None) -> RuleSet:
    """Load the rules that were passed to a Python function.

    Args:
        rules: A pack's name, a path or a rule as a dict, or several of those.
        roles: Each role's column.
        real: The real table, which is opened only for a rule whose `by` could be a name or an expression.
    """
    entries = [rules] if isinstance(rules, str | os.PathLike | Mapping) else rules
    named = [entry if isinstance(entry, Mapping) else os.fspath(entry) for entry in entries]
    return load_rules(named, roles, Path(), lambda: real.names if real else ())
