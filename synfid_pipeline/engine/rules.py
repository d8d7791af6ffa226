"""Rule files and built-in packs, loaded and held against a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ..bundle import RULE_PACKS
from ..config.fields import Name, Texts
from ..documents import Model, read_document, validate
from ..errors import MAX_RULES, InputError, suggest
from ..tables.columns import Categories
from ..tables.events import Events
from .equality import as_number
from .language import Parser, Spot, parse_window
from .nodes import Node, Span, Test, columns_read, tested_value, walk

PACKS = ("standard", "patterns")
_SUFFIXES = (".yaml", ".yml", ".json")


class RuleText(Model):
    name: Name
    description: str = ""
    by: Texts = Field(default=["entity"])
    """The roles or columns that group the rows."""
    window: str = "all"
    """A number with s, m, h or d, or all."""
    where: str | None = None
    """Which rows the aggregates count."""
    when: str
    """The condition, tested at every row."""
    action: Annotated[str, Field(min_length=1, max_length=40)] | None = None
    """What an alert leads to, such as block or review. Alert volume is also given per action."""
    tolerance: Annotated[float, Field(ge=0)] | None = None
    """The relative difference that the decision accepts for this rule, in place of the config's."""


class RuleFile(Model):
    """Velocity rules for synfid."""

    rules: list[RuleText]


@dataclass(frozen=True, eq=False)
class Rule:
    text: RuleText
    source: str
    """The pack or file that it comes from."""
    when: Node
    """Its meaning: all that a trigger table depends on."""
    spots: dict[Node, Spot]

    @property
    def name(self) -> str:
        return self.text.name

    @cached_property
    def test(self) -> Test | None:
        return tested_value(self.when)

    @cached_property
    def columns(self) -> list[str]:
        return columns_read([self.when])

    def spans_entities(self, entity: str) -> bool:
        """Whether one entity's rows can make another trigger."""
        return any(node.span and entity not in node.span.by for node in walk([self.when]))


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
    return {name for rule in rules for name in rule.columns}


def rule_files(entry: str, folder: Path) -> dict[str, Path]:
    """The files behind one entry of `rules`, by the name that messages give them."""
    if entry in PACKS:
        return {entry: RULE_PACKS / f"{entry}.yaml"}
    path = folder / Path(entry).expanduser()
    if not path.exists():
        raise InputError(f"rules: {entry!r} is no file, folder or built-in pack. {suggest(entry, PACKS)}")
    if not path.is_dir():
        return {entry: path}
    files = [file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")]
    if not files:
        raise InputError(f"rules: the folder {entry} holds no YAML or JSON file")
    return {f"{entry.rstrip('/')}/{file.name}": file for file in sorted(files)}


def load_rules(entries: Iterable[str | Mapping[str, Any]], roles: dict[str, str], folder: Path) -> RuleSet:
    """Load packs, files and folders; from Python, an entry can also be one rule as a dict."""
    found: list[tuple[str, Any]] = []
    for entry in entries:
        if isinstance(entry, Mapping):
            found += [("rules", rule) for rule in entry.get("rules", [dict(entry)])]
            continue
        for source, path in rule_files(entry, folder).items():
            found += [(source, rule) for rule in _listed(read_document(path, source), source)]
    if len(found) > MAX_RULES:
        raise InputError(f"{len(found):,} rules are over the limit of {MAX_RULES:,}")
    rules, sources = RuleSet(), dict[str, str]()
    for position, (source, given) in enumerate(found, 1):
        label = repr(given["name"]) if isinstance(given, dict) and "name" in given else f"number {position}"
        text = validate(RuleText, given, origin := f"{source}, rule {label}")
        if text.name in sources:
            raise InputError(f"{origin}: {sources[text.name]} already has a rule of this name")
        sources[text.name] = source
        rule, unmapped = _parse(text, source, origin, roles)
        if unmapped and source in PACKS:
            rules.skipped[text.name] = f"no column has the role {unmapped[0]!r}"
        else:
            rules.active.append(rule)
    if not rules.active:
        raise InputError("no rule can run" + "".join(f"; {name}: {why}" for name, why in rules.skipped.items()))
    return rules


def _listed(document: Any, source: str) -> list[Any]:
    if isinstance(document, dict):
        validate(RuleFile, {**document, "rules": []}, source)
        document = document.get("rules")
    if not isinstance(document, list):
        raise InputError(f"{source}: expected `rules:` with a list of rules below it")
    return document


def _parse(text: RuleText, source: str, origin: str, roles: dict[str, str]) -> tuple[Rule, list[str]]:
    try:
        window = parse_window(text.window)
    except ValueError as error:
        raise InputError(f"{origin}, window: {error}") from None

    def parse(ties: tuple[str, ...]) -> tuple[Rule, list[str]]:
        parser = Parser(roles, Span((), window, None), ties)
        by = {parser.column(name, Spot(f"{origin}, by")).value for name in text.by}
        parser.span = parser.span._replace(by=tuple(sorted(by)))
        if text.where is not None:
            parser.span = parser.span._replace(where=parser.condition(text.where, f"{origin}, where"))
        when = parser.condition(text.when, f"{origin}, when")
        if text.where is not None and not any(node.span for node in walk([when])):
            raise InputError(f"{origin}: `where` only filters what aggregates count, and `when` has none. Use `and`.")
        return Rule(text, source, when, parser.spots), parser.unmapped

    # Ties are ordered by the columns that this rule reads: rows equal in those are interchangeable
    # for it, and its result depends on no other rule and no other column.
    rule, _ = parse(())
    entity = roles["entity"]
    ties = [name for name in rule.columns if name not in (entity, roles["time"])]
    return parse((*ties, entity) if rule.spans_entities(entity) else tuple(ties))


def check_names(rules: Iterable[Rule], roles: dict[str, str], columns: list[str]) -> None:
    for rule in rules:
        for node, spot in rule.spots.items():
            if node.op == "column" and node.value not in columns:
                raise spot.error(
                    f"no role or column is named {node.value!r}. {suggest(node.value, [*columns, *roles])}"
                )


def check_types(rules: Iterable[Rule], real: Events) -> None:
    """Refuse a rule that computes with words, which would silently never trigger."""

    def numeric_levels(node: Node) -> np.ndarray:
        """For each value that the node can take, whether it is a number."""
        while node.op == "previous":
            node = node.args[0]
        if node.op == "text":
            return np.array([not np.isnan(as_number(node.value))])
        if node.op == "column" and isinstance(column := real.column(node.value), Categories):
            return ~np.isnan(column.level_numbers)
        return np.array([True])

    def is_category(node: Node) -> bool:
        if node.op == "previous":
            return is_category(node.args[0])
        return node.op == "column" and isinstance(real.column(node.value), Categories)

    for rule in rules:
        for node in walk([rule.when]):
            spot = rule.spots.get(node, rule.spots[rule.when])
            as_numbers = [node.span.where] if node.span and node.span.where else []
            if node.op in ("==", "!=", "in"):
                members = [Node("text" if isinstance(m, str) else "number", value=m) for m in node.value or ()]
                sides = [*node.args, *members]
                if any(not is_category(side) and side.op != "text" for side in sides):
                    as_numbers += [s for s in sides if not is_category(s) and not any(map(is_category, sides))]
                    as_numbers += [s for s in sides if is_category(s) and not numeric_levels(s).any()]
            elif node.op not in ("distinct", "previous", "is_null"):
                as_numbers += node.args
            for operand in as_numbers + [node] * (node is rule.when):
                if not numeric_levels(operand).all():
                    what = repr(operand.value) if operand.value else "this value"
                    raise rule.spots.get(operand, spot).error(
                        f"{what} is text, where a number is needed. Text is compared with quoted text, by == or in."
                    )
