"""Works out the meaning of every rule and feature, each after those that it names."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from ...documents import validate
from ...errors import MAX_RULES, InputError, suggest
from ..kernels.equality import Members
from ..nodes import Match, Node, Span
from .binding import NAMED, Meaning, bind, with_ties
from .lists import read_list
from .parser import Expression, Parser, key_fields, parse_window
from .rule_files import Document, RuleText
from .spots import Spot

_OPERATOR = re.compile(r"[-+*/%<=>(]|\b(if|in|not|and|or) ")
_VALUES = ("+", "-", "*", "/", "%", "text", "floor", "round", "log", "lower", "left", "length", "day")


class _Names(NamedTuple):
    """What one file's expressions can name."""

    features: dict[str, str]
    lists: dict[str, Members]


class _Draft(NamedTuple):
    """A rule whose text is parsed."""

    text: RuleText
    document: Document
    origin: str
    by: list[tuple[Expression, Expression]]
    where: Expression | None
    when: Expression

    @property
    def expressions(self) -> list[Expression]:
        return [*(side for pair in self.by for side in pair), *filter(None, [self.where]), self.when]


@dataclass
class Book:
    documents: list[Document]
    roles: dict[str, str]
    columns: Callable[[], Collection[str]]

    def __post_init__(self) -> None:
        self.skipped: dict[str, str] = {}
        self._defaults = Span(by=(self.roles["entity"],))
        self._parsed: dict[object, Expression] = {}
        self._bound: dict[object, Meaning] = {}
        self._meanings: dict[Node, Meaning] = {}

    def rules(self) -> list[tuple[RuleText, str, Meaning]]:
        """Those that can run, each with its source."""
        if (count := sum(len(document.rules) for document in self.documents)) > MAX_RULES:
            raise InputError(f"{count:,} rules are over the limit of {MAX_RULES:,}")
        self._names = self._names_by_source()
        drafts = {Node("named rule", value=draft.text.name): draft for draft in self._drafts()}
        features = {
            Node("named feature", value=(document.source, name)): self._parse(text, document, f"feature {name!r}")
            for document in self.documents
            for name, text in document.names.features.items()
        }
        texts = {name: [own] for name, own in features.items()} | {
            name: own.expressions for name, own in drafts.items()
        }
        for name in self._in_order(texts):
            if name in drafts:
                self._meanings[name] = self._rule(drafts[name])
            else:
                meaning = bind(features[name], self._defaults, self._meanings)
                text = features[name].spots[features[name].root].text
                self._meanings[name] = replace(meaning, features=meaning.features | {name.value[1]: text})
        return [(draft.text, draft.document.source, self._meanings[name]) for name, draft in drafts.items()]

    def _names_by_source(self) -> dict[str, _Names]:
        """A file sees its own names, and then those that exactly one other file defines. A pack sees only roles."""
        own = {document.source: _Names({}, {}) for document in self.documents}
        words = {word.casefold() for pair in self.roles.items() for word in pair}
        for document in self.documents:
            features, lists = own[document.source]
            for name in [*document.names.features, *document.names.lists]:
                if name in features or name in lists or document.names.features.keys() & document.names.lists & {name}:
                    raise InputError(f"{document.source}: two lists or features are named {name!r}")
            for name in document.names.features:
                if name in self.roles:
                    raise InputError(f"{document.source}, feature {name!r}: a role already has this name")
                features[name] = document.source
            for name, given in document.lists.items():
                lists[name] = read_list(name, given, f"{document.source}, list {name!r}", {*words, name.casefold()})
        shared = _Names(*(_defined_once([names[kind] for names in own.values()]) for kind in (0, 1)))
        for source in {document.source for document in self.documents if not document.built_in}:
            own[source] = _Names(shared.features | own[source].features, shared.lists | own[source].lists)
        return own

    def _drafts(self) -> Iterator[_Draft]:
        sources: dict[str, str] = {}
        listed = ((document, given) for document in self.documents for given in document.rules)
        for position, (document, given) in enumerate(listed, 1):
            label = repr(given["name"]) if isinstance(given, dict) and "name" in given else f"number {position}"
            text = validate(RuleText, given, origin := f"{document.source}, rule {label}")
            if text.name in sources:
                raise InputError(f"{origin}: {sources[text.name]} already has a rule of this name")
            sources[text.name] = document.source
            key = partial(self._key, document=document, place=f"rule {label}, by")
            pairs = [pair for part in text.by for pair in (part.items() if isinstance(part, dict) else [(part, part)])]
            by = [(key(theirs), key(ours)) for theirs, ours in pairs]
            where = None if text.where is None else self._parse(text.where, document, f"rule {label}, where")
            draft = _Draft(text, document, origin, by, where, self._parse(text.when, document, f"rule {label}, when"))
            if document.built_in and (unmapped := [name for own in draft.expressions for name in own.unmapped]):
                self.skipped[text.name] = f"no column has the role {unmapped[0]!r}"
            else:
                yield draft

    def _parser(self, text: str, document: Document, place: str) -> Parser:
        return Parser(f"{document.source}, {place}", text, self.roles, *self._names[document.source])

    def _parse(self, text: str, document: Document, place: str) -> Expression:
        if (key := (document.source, text)) not in self._parsed:
            self._parsed[key] = self._parser(text, document, place).expression()
        return self._parsed[key]

    def _key(self, text: str, document: Document, place: str) -> Expression:
        """`price/unit` and `length (cm)` are columns if the table has them, and otherwise expressions."""
        if text in self.roles or not _OPERATOR.search(text) or self._is_column(text, document):
            return self._parser(text, document, place).name()
        return self._parse(text, document, place)

    def _is_column(self, text: str, document: Document) -> bool:
        try:
            return not document.built_in and (text in self.roles.values() or text in self.columns())
        except InputError:  # The table is not there yet. Whatever needs it will say so.
            return not set(text) & set("( ")

    def _in_order(self, texts: Mapping[Node, list[Expression]]) -> list[Node]:
        # Aliases share an expression, which is searched once.
        distinct = {id(own): own for parts in texts.values() for own in parts}
        named = {key: {n: spot for n, spot in own.spots.items() if n.op in NAMED} for key, own in distinct.items()}
        needs = {
            name: {n: spot for own in parts for n, spot in named[id(own)].items()} for name, parts in texts.items()
        }
        for name, spot in (pair for needed in needs.values() for pair in needed.items() if pair[0] not in texts):
            if name.value in self.skipped:
                raise spot.error(f"the rule {name.value!r} is skipped: {self.skipped[name.value]}")
            known = [other.value for other in texts if other.op == "named rule"]
            raise spot.error(f"there is no rule {name.value!r}. {suggest(name.value, known)}")
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            path = " -> ".join(name.value if name.op == "named rule" else name.value[1] for name in cycle)
            raise needs[cycle[0]][cycle[1]].error(f"this is a cycle, which has no value: {path}") from None

    def _rule(self, draft: _Draft) -> Meaning:
        key = repr([draft.text.window, draft.text.last, bool(draft.where), [own.root for own in draft.expressions]])
        if key not in self._bound:
            meaning = with_ties(self._bind(draft), self.roles["entity"], self.roles["time"])
            self._bound[key] = replace(meaning, in_reach=self._names[draft.document.source].features)
        return self._bound[key]

    def _bind(self, draft: _Draft) -> Meaning:
        try:
            window = parse_window(draft.text.window)
        except ValueError as error:
            raise InputError(f"{draft.origin}, window: {error}") from None
        by = [[bind(side, self._defaults, self._meanings) for side in pair] for pair in draft.by]
        options = Span(**window, **key_fields(Match(a.root, b.root) for a, b in by), last=draft.text.last)
        parts = [side for pair in by for side in pair]
        if draft.where:
            parts.append(self._condition(draft.where, options))
            options = options._replace(where=parts[-1].root)
        parts.append(when := self._condition(draft.when, options))
        if not any(node.span for node in draft.when.spots):
            self._check_idle_options(draft, when)
        spots: dict[Node, Spot] = {}
        for part in parts:
            spots |= part.spots
        return Meaning(when.root, spots, {name: text for part in parts for name, text in part.features.items()})

    def _condition(self, expression: Expression, options: Span) -> Meaning:
        node = (meaning := bind(expression, options, self._meanings)).root
        if node.op in _VALUES or (node.span and node.op not in ("previous", "min", "max")):
            raise expression.spots[expression.root].error(
                "this is a value, not a condition. Compare it with something, as in count() > 3."
            )
        return meaning

    @staticmethod
    def _check_idle_options(draft: _Draft, when: Meaning) -> None:
        """For a rule that has no aggregate of its own."""
        if draft.where:
            raise InputError(
                f"{draft.origin}: `where` only filters what aggregates count, and `when` has none. Use `and`."
            )
        if when.features and (idle := sorted(draft.text.model_fields_set & {"by", "window", "last"})):
            logging.getLogger("synfid").warning(
                f"{draft.origin}: `{idle[0]}` has no effect, as a feature means the same in every rule. "
                "Give the option in the feature's own calls."
            )


def _defined_once(definitions: list[Any]) -> dict[str, Any]:
    counts = Counter(name for own in definitions for name in own)
    return {name: value for own in definitions for name, value in own.items() if counts[name] == 1}
