"""Gives a parsed expression its full meaning: the rule's options, and the features and rules that it names."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from ...errors import MAX_EXPRESSION_DEPTH
from ..nodes import Match, Node, Span, Test, column_node, columns_read, walk, within_rule
from .parser import Expression, folded, key_fields, too_deep
from .spots import Spot
from .thresholds import tested_value

NAMED = ("named feature", "named rule")


@dataclass(frozen=True, eq=False)
class Meaning:
    """Rules of the same text and options share one."""

    root: Node
    spots: dict[Node, Spot]
    """Where its nodes are written, in the rule or in a feature."""
    features: dict[str, str] = field(default_factory=dict)
    """The text of each feature that it uses."""
    in_reach: Collection[str] = ()
    """The features that it could have named."""

    @cached_property
    def test(self) -> Test | None:
        return tested_value(self.root, self.spots)

    @cached_property
    def columns(self) -> list[str]:
        return columns_read([self.root])

    @cached_property
    def spans(self) -> set[Span]:
        return {node.span for node in walk([self.root]) if node.span}

    def spans_entities(self, entity: str) -> bool:
        return any(entity not in span.by for span in self.spans)


def bind(expression: Expression, options: Span, named: Mapping[Node, Meaning]) -> Meaning:
    """`named` has the meaning of each feature and rule that the expression names."""

    def change(node: Node, span: Span | None) -> Node | Span | None:
        if node.op in NAMED:
            return Node("rule", (named[node].root,)) if node.op == "named rule" else named[node].root
        return span and options._replace(**{name: getattr(span, name) for name in span.stated})

    bound = _rewritten(expression.root, change)
    used = [named[node] for node in expression.spots if node.op == "named feature"]
    spots = {node: spot for feature in used for node, spot in feature.spots.items()}
    for node, spot in expression.spots.items():
        # A feature goes by its name, but a wrong column is corrected where it is written.
        if (new := bound.get(node, node)).op != "column" or new not in spots:
            spots[new] = spot
    root = bound[expression.root]
    if root.depth > MAX_EXPRESSION_DEPTH + 1 and any(node.op in NAMED for node in expression.spots):
        raise too_deep(expression.spots[expression.root])
    return Meaning(root, spots, {name: text for feature in used for name, text in feature.features.items()})


def with_ties(meaning: Meaning, entity: str, time: str) -> Meaning:
    """Orders equal times by the columns that this rule reads.

    Rows equal in those are interchangeable for it, so its result depends on no other rule and no other column.
    """
    if not any(node.ordered for node in walk([meaning.root], within_rule)):
        return meaning
    ties = (
        *(name for name in meaning.columns if name not in (entity, time)),
        *[entity] * meaning.spans_entities(entity),
    )
    tied = _rewritten(meaning.root, lambda node, span: span._replace(ties=ties) if span and node.ordered else span)
    return Meaning(tied[meaning.root], {tied.get(n, n): spot for n, spot in meaning.spots.items()}, meaning.features)


def _rewritten(root: Node, change: Callable[[Node, Span | None], Node | Span | None]) -> dict[Node, Node]:
    """Each node's new self, children first. `change` gets a node and its span so far, and replaces either."""
    new: dict[Node, Node] = {}
    for node in sorted(walk([root], within_rule), key=attrgetter("depth")):
        if span := node.span:
            keys = [Match(column, column) for column in map(column_node, span.by)]
            keys += [Match(new[match.theirs], new[match.ours]) for match in span.matches]
            span = span._replace(where=span.where and new[span.where], **key_fields(keys))
        changed = change(node, span)
        args = node.args if node.op == "rule" else tuple(new[arg] for arg in node.args)
        if isinstance(changed, Node):
            new[node] = changed
        elif args == node.args and changed == node.span:
            new[node] = node
        else:
            new[node] = (
                folded(node.op, *args) if node.op in ("+", "*", "/") else Node(node.op, args, node.value, changed)
            )
    return new
