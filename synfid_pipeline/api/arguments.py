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
    """The fields of `Reading`, in its order."""
    return dict(zip(Reading.model_fields, values, strict=True))


def source_of(table: Any, what: str, time_column: str | None, ignore: Sequence[str] = ()) -> Source:
    """A table, a path, or a dict as in the config. In a dict, `data` can hold a table in place of `path`."""
    given = dict(table) if isinstance(table, Mapping) else {"data": table}
    if isinstance(data := given.pop("data", None), str | os.PathLike):
        given["path"], data = data, None
    if data is not None or not isinstance(table, Mapping | str | os.PathLike):
        return open_table(data, what, validate(ReadOptions, given, what), time_column, ignore)
    file = validate(File, {key: os.fspath(own) if key == "path" else own for key, own in given.items()}, what)
    return open_file(file, Path(), time_column, ignore)


def rules_of(rules: Rules, roles: dict[str, str], real: Source | None = None) -> RuleSet:
    entries = [rules] if isinstance(rules, str | os.PathLike | Mapping) else rules
    named = [entry if isinstance(entry, Mapping) else os.fspath(entry) for entry in entries]
    return load_rules(named, roles, Path(), lambda: real.names if real else ())
