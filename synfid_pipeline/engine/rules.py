"""Rules, loaded and held against a table.

A `Meaning` is a rule's parsed expression, which equal rules share. `Events` is a typed table.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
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
    """A rule as it is written, and what that means."""

    text: RuleText
    source: str
    """The pack or file that it comes from."""
    meaning: Meaning

    @property
    def name(self) -> str:
        return self.text.name

    @property
    def when(self) -> Node:
        """The condition, with the rule's options in it. Its alerts on a table depend on nothing else."""
        return self.meaning.root

    @property
    def columns(self) -> list[str]:
        """The names of the columns that it reads or groups by."""
        return self.meaning.columns

    @cached_property
    def test(self) -> Test | None:
        """The value and the threshold that a team would tune, if the rule has them.

        Its text reads like "count() in 1h per merchant". Like the rule's, it may spell out an id.
        """
        test = self.meaning.test
        if not test or not _WINDOW_CALL.search(test.text):
            return test
        return test._replace(text=" ".join([test.text, *self._options_in_words(test.text)]))

    def _options_in_words(self, value: str) -> list[str]:
        """Phrases for the rule's options, but for the defaults and those that the text of this value states itself."""
        rule, stated = self.text, value.replace(" ", "")
        window = rule.window.strip().lower()
        phrases = []
        if rule.last and "last=" not in stated:
            phrases.append(f"in the last {rule.last:,} rows")
        if window != "all" and "window=" not in stated:
            phrases.append(f"in the calendar {window}" if window.isalpha() else f"in {window}")
        if rule.by not in ([], ["entity"]) and "by=" not in stated:
            phrases.append(f"per {rule.key}")
        if rule.where and "where=" not in stated:
            phrases.append(f"where {rule.where.strip()}")
        return phrases

    def spans_entities(self, entity: str) -> bool:
        """Whether one entity's rows can make another trigger. `entity` is the column of that role."""
        return self.meaning.spans_entities(entity)


@dataclass(frozen=True)
class RuleSet:
    """A project's rules."""

    active: list[Rule] = field(default_factory=list)
    """Those that can run, in the order of their files."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Built-in rules that lack a role, with the reason."""

    def named(self, name: str) -> Rule:
        """The active rule of this name. For any other name, an `InputError` says why there is none."""
        if name in self.skipped:
            raise InputError(f"the rule {name!r} is skipped: {self.skipped[name]}")
        by_name = {rule.name: rule for rule in self.active}
        if name not in by_name:
            raise InputError(f"there is no rule {name!r}. {suggest(name, by_name)}")
        return by_name[name]


def load_rules(
    entries: Iterable[str | Mapping[str, Any]],
    roles: dict[str, str],
    folder: Path,
    columns: Callable[[], Collection[str]] = tuple,
) -> RuleSet:
    """Read and parse rules. Raises an `InputError` for a mistake in one, and if none can run.

    Args:
        entries: Packs, files and folders; or dicts, each with one rule or with what a file holds.
        roles: For each role, its column.
        folder: What relative paths start from.
        columns: Gives the real table's. It is called only for a rule whose `by` could be a name or an expression.
    """
    book = Book(list(documents(entries, folder)), roles, columns)
    active = [Rule(text, source, meaning) for text, source, meaning in book.rules()]
    if not active:
        raise InputError("no rule can run" + "".join(f"; {name}: {why}" for name, why in book.skipped.items()))
    return RuleSet(active, book.skipped)


def rules_from(conditions: Iterable[str], roles: dict[str, str]) -> list[Rule]:
    """A rule for each condition that synfid itself has written. `roles` gives each role's column."""
    rules = [_rule_from(when, tuple(roles.items())) for when in conditions]
    texts = [rule.text.model_copy(update={"name": f"rule_{number}"}) for number, rule in enumerate(rules)]
    return [Rule(text, rule.source, rule.meaning) for text, rule in zip(texts, rules, strict=True)]


@lru_cache(maxsize=4096)
def _rule_from(condition: str, roles: tuple[tuple[str, str], ...]) -> Rule:
    """Remembered, as the probes and calibration ask for the same hundreds of conditions for every table."""
    [rule] = load_rules([{"name": "rule", "when": condition}], dict(roles), Path()).active
    return rule


def columns_of(rules: Iterable[Rule]) -> set[str]:
    """The names of the columns that any of the rules reads or groups by."""
    return {name for meaning in _distinct_meanings(rules) for name in meaning.columns}


def check_names(rules: Iterable[Rule], roles: dict[str, str], columns: list[str]) -> None:
    """Raise an `InputError` if a rule reads a column that is not among the table's `columns`."""
    for meaning in _distinct_meanings(rules):
        checking.check_names(meaning, roles, columns)


def check_types(rules: Iterable[Rule], real: Events) -> None:
    """Raise an `InputError` if a rule needs a number where the real table has words."""
    for meaning in _distinct_meanings(rules):
        checking.check_types(meaning, real, condition=True)


def _distinct_meanings(rules: Iterable[Rule]) -> Iterable[Meaning]:
    return dict.fromkeys(rule.meaning for rule in rules)
