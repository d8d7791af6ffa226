"""Rules, loaded and held against a table."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import InputError, suggest
from ..tables.events import Events
from . import checking
from .kernels.functions import WINDOW_FUNCTIONS
from .language.binding import Meaning
from .language.book import Book
from .language.rule_files import RuleText, documents
from .nodes import Node, Test

_WINDOW_CALL = re.compile(rf"\b({'|'.join(WINDOW_FUNCTIONS)}) *\(")


@dataclass(frozen=True, eq=False)
class Rule:
    text: RuleText
    source: str
    """The pack or file that it comes from."""
    meaning: Meaning

    @property
    def name(self) -> str:
        return self.text.name

    @property
    def when(self) -> Node:
        """All that a trigger table depends on."""
        return self.meaning.root

    @property
    def columns(self) -> list[str]:
        return self.meaning.columns

    @cached_property
    def test(self) -> Test | None:
        """What a team would tune. Its text, like the rule's, may spell out an id."""
        if not (test := self.meaning.test) or not _WINDOW_CALL.search(test.text):
            return test
        text, options = self.text, test.text.replace(" ", "")
        scope = [f"in the last {text.last:,} rows"] if text.last and "last=" not in options else []
        if (window := text.window.strip().lower()) != "all" and "window=" not in options:
            scope.append(f"in the calendar {window}" if window.isalpha() else f"in {window}")
        if text.by not in ([], ["entity"]) and "by=" not in options:
            scope.append(f"per {text.key}")
        if text.where and "where=" not in options:
            scope.append(f"where {text.where.strip()}")
        return test._replace(text=" ".join([test.text, *scope]))

    def spans_entities(self, entity: str) -> bool:
        """Whether one entity's rows can make another trigger."""
        return self.meaning.spans_entities(entity)


@dataclass(frozen=True)
class RuleSet:
    active: list[Rule] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Built-in rules that lack a role, with the reason."""

    def named(self, name: str) -> Rule:
        if name in self.skipped:
            raise InputError(f"the rule {name!r} is skipped: {self.skipped[name]}")
        if name not in (rules := {rule.name: rule for rule in self.active}):
            raise InputError(f"there is no rule {name!r}. {suggest(name, rules)}")
        return rules[name]


def columns_of(rules: Iterable[Rule]) -> set[str]:
    return {name for meaning in _meanings(rules) for name in meaning.columns}


def load_rules(
    entries: Iterable[str | Mapping[str, Any]],
    roles: dict[str, str],
    folder: Path,
    columns: Callable[[], Collection[str]] = tuple,
) -> RuleSet:
    """Load packs, files, folders and dicts.

    `columns` gives the real table's. It is called only for a rule whose `by` could be a name or an expression.
    """
    book = Book(list(documents(entries, folder)), roles, columns)
    rules = RuleSet([Rule(*parts) for parts in book.rules()], book.skipped)
    if not rules.active:
        raise InputError("no rule can run" + "".join(f"; {name}: {why}" for name, why in rules.skipped.items()))
    return rules


def check_names(rules: Iterable[Rule], roles: dict[str, str], columns: list[str]) -> None:
    for meaning in _meanings(rules):
        checking.check_names(meaning, roles, columns)


def check_types(rules: Iterable[Rule], real: Events) -> None:
    for meaning in _meanings(rules):
        checking.check_types(meaning, real, condition=True)


def _meanings(rules: Iterable[Rule]) -> Iterable[Meaning]:
    return dict.fromkeys(rule.meaning for rule in rules)
