"""Python arguments as the sources and settings that a project would have."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..config.sources import File, ReadOptions
from ..documents import validate
from ..engine.rules import RuleSet, load_rules
from ..tables.sources import Source, open_table

RuleEntry = str | os.PathLike[str] | Mapping[str, Any]
Rules = RuleEntry | Iterable[RuleEntry]


def source_of(table: Any, what: str, time_column: str | None) -> Source:
    """A table, a path, or a dict of `path` and read options as in the config."""
    if isinstance(table, Mapping):
        file = validate(File, {k: os.fspath(v) if k == "path" else v for k, v in table.items()}, what)
        return open_table(file.path, file.path, file, time_column=time_column)
    shown = os.fspath(table) if isinstance(table, str | os.PathLike) else what
    return open_table(table, shown, ReadOptions(), time_column=time_column)


def rules_of(rules: Rules, roles: dict[str, str]) -> RuleSet:
    entries = [rules] if isinstance(rules, str | os.PathLike | Mapping) else rules
    return load_rules([e if isinstance(e, Mapping) else os.fspath(e) for e in entries], roles, Path())
