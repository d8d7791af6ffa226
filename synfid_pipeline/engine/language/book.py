"""Works out the meaning of every rule and feature, each after those that it names.

A rule or a feature goes by the node that names it in an expression, whose `op` is `named rule` or `named feature`.

A *feature* is a named expression, and a `Document` one rule file. Text is parsed to an `Expression`, and then *bound*
to a `Meaning`: the names in it are replaced, and the rule's options, a `Span`, go into its window functions.
"""

import logging
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from ...documents import validate
from ...errors import MAX_RULES, InputError, suggest
from ..nodes import Match, Node, Span
from .binding import NAMED, Meaning, bind, with_ties
from .names import names_by_source
from .options import key_fields, window_fields
from .parser import Expression, Parser
from .rule_files import Document, RuleText
from .spots import Spot

_OPERATOR = re.compile(r"[-+*/%<=>(]|\b(if|in|not|and|or) ")
_NEVER_CONDITIONS = ("+", "-", "*", "/", "%", "text", "floor", "round", "log", "lower", "left", "length", "day")
_WINDOWS_THAT_KEEP_A_CONDITION = ("previous", "min", "max")


class _Draft(NamedTuple):
    """A rule whose text is parsed, but not yet bound."""

    text: RuleText
    document: Document
    origin: str
    """The file and the rule, for messages."""
    by: list[tuple[Expression, Expression]]
    """Each part of the key, as read on the rows that are seen and on this row."""
    where: Expression | None
    when: Expression

    @property
    def expressions(self) -> list[Expression]:
        """All of them, in the order of the fields."""
        expressions = [side for pair in self.by for side in pair]
        if self.where:
            expressions.append(self.where)
        return [*expressions, self.when]


class Book:
    """All the rule files of a project, read together. A mistake in one raises an `InputError`."""

    def __init__(
        self, documents: list[Document], roles: dict[str, str], columns: Callable[[], Collection[str]]
    ) -> None:
        """`roles` has each role's column. `columns` gives the real table's, and is called only if they are needed."""
        count = sum(len(document.rules) for document in documents)
        if count > MAX_RULES:
            raise InputError(f"{count:,} rules are over the limit of {MAX_RULES:,}")
        self.skipped: dict[str, str] = {}
        """After `rules`, the built-in rules that lack a role, with the reason."""
        self._documents, self._roles, self._columns = documents, roles, columns
        self._names = names_by_source(documents, roles)
        self._default_options = Span(by=(roles["entity"],))
        self._meanings: dict[Node, Meaning] = {}
        # By a YAML alias, thousands of rules can have one long text, which must be parsed and bound only once.
        self._parsed: dict[tuple[str, str], Expression] = {}
        self._bound: dict[str, Meaning] = {}

    def rules(self) -> list[tuple[RuleText, str, Meaning]]:
        """The rules that can run, in the files' order: each one's text, its file's name and its meaning."""
        # Rules and features go by the nodes that stand for their names in other expressions.
        drafts = {Node("named rule", value=draft.text.name): draft for draft in self._drafts()}
        features = {}
        for document in self._documents:
            for feature, text in document.names.features.items():
                name = Node("named feature", value=(document.source, feature))
                features[name] = self._parse(text, document, f"feature {feature!r}")

        definitions = {name: [expression] for name, expression in features.items()}
        definitions |= {name: draft.expressions for name, draft in drafts.items()}
        for name in self._in_order_of_use(definitions):
            if name in drafts:
                self._meanings[name] = self._rule_meaning(drafts[name])
            else:
                self._meanings[name] = self._feature_meaning(_spelling(name), features[name])
        return [(draft.text, draft.document.source, self._meanings[name]) for name, draft in drafts.items()]

    def _drafts(self) -> list[_Draft]:
        """Validate and parse every rule. A built-in one that lacks a role goes into `skipped` instead."""
        drafts = []
        source_of: dict[str, str] = {}
        listed = [(document, given) for document in self._documents for given in document.rules]
        for position, (document, given) in enumerate(listed, 1):
            has_name = isinstance(given, dict) and "name" in given
            place = f"rule {given['name']!r}" if has_name else f"rule number {position}"
            origin = f"{document.source}, {place}"
            text = validate(RuleText, given, origin)
            if text.name in source_of:
                raise InputError(f"{origin}: {source_of[text.name]} already has a rule of this name")
            source_of[text.name] = document.source
            draft = _Draft(
                text,
                document,
                origin,
                by=self._parse_by(text, document, f"{place}, by"),
                where=None if text.where is None else self._parse(text.where, document, f"{place}, where"),
                when=self._parse(text.when, document, f"{place}, when"),
            )
            if document.built_in and (role := _first_unmapped(draft)):
                self.skipped[text.name] = f"no column has the role {role!r}"
            else:
                drafts.append(draft)
        return drafts

    def _parser(self, text: str, document: Document, place: str) -> Parser:
        """A parser for a text in this document. `place` says where in it, for messages."""
        features, lists = self._names[document.source]
        return Parser(f"{document.source}, {place}", text, self._roles, features, lists)

    def _parse(self, text: str, document: Document, place: str) -> Expression:
        """A text in this document as an expression. `place` says where in it, for messages."""
        key = document.source, text
        if key not in self._parsed:
            self._parsed[key] = self._parser(text, document, place).expression()
        return self._parsed[key]

    def _parse_by(self, rule: RuleText, document: Document, place: str) -> list[tuple[Expression, Expression]]:
        """Each part of a rule's `by`, as read on the rows that are seen and on this row."""

        def parse(text: str) -> Expression:
            if text in self._roles or not _OPERATOR.search(text) or self._is_column(text, document):
                return self._parser(text, document, place).name()
            return self._parse(text, document, place)

        pairs: list[tuple[str, str]] = []
        for part in rule.by:
            pairs += part.items() if isinstance(part, dict) else [(part, part)]
        return [(parse(theirs), parse(ours)) for theirs, ours in pairs]

    def _is_column(self, text: str, document: Document) -> bool:
        """Whether a text that could be an expression, such as `price/unit` or `length (cm)`, names a column."""
        if document.built_in:
            return False
        try:
            return text in self._roles.values() or text in self._columns()
        except InputError:  # The table is not there yet. Whatever needs it will say so.
            return "(" not in text and " " not in text

    def _in_order_of_use(self, definitions: Mapping[Node, list[Expression]]) -> list[Node]:
        """The rules and features, each after those that its expressions name. Refuses unknown names and cycles."""
        needs = _names_used(definitions)
        for needed in needs.values():
            for name, spot in needed.items():
                if name not in definitions:
                    raise spot.error(self._why_missing(name.value, definitions))
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            _, backwards = error.args
            cycle = backwards[::-1]  # Now each name uses the next.
            path = " -> ".join(map(_spelling, cycle))
            first_use = needs[cycle[0]][cycle[1]]
            raise first_use.error(f"this is a cycle, which has no value: {path}") from None

    def _why_missing(self, rule: str, defined: Collection[Node]) -> str:
        """The message for `rule("...")` with a name that is not among the defined ones."""
        if rule in self.skipped:
            return f"the rule {rule!r} is skipped: {self.skipped[rule]}"
        known = [name.value for name in defined if name.op == "named rule"]
        return f"there is no rule {rule!r}. {suggest(rule, known)}"

    def _feature_meaning(self, name: str, expression: Expression) -> Meaning:
        """A feature's meaning, which takes no rule's options, and which lists the feature itself among its features."""
        meaning = bind(expression, self._default_options, self._meanings)
        text = expression.spots[expression.root].text
        return replace(meaning, features=meaning.features | {name: text})

    def _rule_meaning(self, draft: _Draft) -> Meaning:
        """A rule's meaning, which it shares with any rule of the same expressions and options."""
        roots = [expression.root for expression in draft.expressions]
        key = repr([draft.text.window, draft.text.last, bool(draft.where), roots])
        if key not in self._bound:
            meaning = with_ties(self._bind(draft), self._roles["entity"], self._roles["time"])
            self._bound[key] = replace(meaning, in_reach=self._names[draft.document.source].features)
        return self._bound[key]

    def _bind(self, draft: _Draft) -> Meaning:
        """Bind a rule's `by`, `where` and `when` in turn. Each is among the options of the next."""
        try:
            window = window_fields(draft.text.window)
        except ValueError as error:
            raise InputError(f"{draft.origin}, window: {error}") from None
        parts: list[Meaning] = []
        matches = []
        for pair in draft.by:
            theirs, ours = (bind(side, self._default_options, self._meanings) for side in pair)
            parts += [theirs, ours]
            matches.append(Match(theirs.root, ours.root))
        options = Span(**window, **key_fields(matches), last=draft.text.last)
        if draft.where:
            where = self._bind_condition(draft.where, options)
            parts.append(where)
            options = options._replace(where=where.root)
        when = self._bind_condition(draft.when, options)
        _check_idle_options(draft, when)

        spots: dict[Node, Spot] = {}
        features: dict[str, str] = {}
        for part in [*parts, when]:
            spots |= part.spots
            features |= part.features
        return Meaning(when.root, spots, features)

    def _bind_condition(self, expression: Expression, options: Span) -> Meaning:
        """Bind an expression with a rule's options, and refuse one that is plainly a value, such as `count()`."""
        meaning = bind(expression, options, self._meanings)
        root = meaning.root
        if root.op in _NEVER_CONDITIONS or (root.span and root.op not in _WINDOWS_THAT_KEEP_A_CONDITION):
            raise expression.spots[expression.root].error(
                "this is a value, not a condition. Compare it with something, as in count() > 3."
            )
        return meaning


def _first_unmapped(draft: _Draft) -> str | None:
    """The first name in a rule that is no role, if there is one."""
    return next((name for expression in draft.expressions for name in expression.unmapped), None)


def _spelling(name: Node) -> str:
    """The name of a rule or a feature, as a user writes it."""
    if name.op == "named rule":
        return str(name.value)
    _source, feature = name.value
    return str(feature)


def _names_used(definitions: Mapping[Node, list[Expression]]) -> dict[Node, dict[Node, Spot]]:
    """For each rule and feature, the others that its expressions name, and where."""
    by_expression: dict[int, dict[Node, Spot]] = {}  # Aliases share an expression, which is searched once.
    used: dict[Node, dict[Node, Spot]] = {}
    for name, expressions in definitions.items():
        used[name] = {}
        for expression in expressions:
            if id(expression) not in by_expression:
                spots = expression.spots
                by_expression[id(expression)] = {node: spot for node, spot in spots.items() if node.op in NAMED}
            used[name] |= by_expression[id(expression)]
    return used


def _check_idle_options(draft: _Draft, when: Meaning) -> None:
    """Refuse `where`, and warn of the other options, in a rule that has no window function of its own to take them."""
    if any(node.span for node in draft.when.spots):
        return
    if draft.where:
        raise InputError(f"{draft.origin}: `where` only filters what aggregates count, and `when` has none. Use `and`.")
    idle = sorted(draft.text.model_fields_set & {"by", "window", "last"})
    if when.features and idle:
        logging.getLogger("synfid").warning(
            f"{draft.origin}: `{idle[0]}` has no effect, as a feature means the same in every rule. "
            "Give the option in the feature's own calls."
        )
