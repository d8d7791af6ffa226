"""Gives a parsed expression its full meaning: the rule's options, and the features and rules that it names.

A `Node` is one step of an expression, and its *spot* is where it is written. A `Span` is a window function's options,
such as its window and key. A *feature* is a named expression in a rule file.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from ...errors import MAX_EXPRESSION_DEPTH
from ..nodes import Match, Node, Span, Test, column_node, columns_read, walk, within_rule
from .options import key_fields
from .parser import FOLDED, Expression, folded, too_deep
from .spots import Spot
from .thresholds import tested_value

NAMED = ("named feature", "named rule")
"""The `op` of the nodes that stand for something defined elsewhere."""


@dataclass(frozen=True, eq=False)
class Meaning:
    """An expression that is ready to evaluate, and where its parts are written. Rules that are alike share one."""

    root: Node
    spots: dict[Node, Spot]
    """Where its nodes are written, in the rule or in a feature."""
    features: dict[str, str] = field(default_factory=dict)
    """The text of each feature that it uses."""
    in_reach: Collection[str] = ()
    """The features that it could have named."""

    @cached_property
    def test(self) -> Test | None:
        """The condition as a value and its threshold, if it has one that a team would tune."""
        return tested_value(self.root, self.spots)

    @cached_property
    def columns(self) -> list[str]:
        """The names of the columns that it reads or groups by."""
        return columns_read([self.root])

    @cached_property
    def spans(self) -> set[Span]:
        """The options of each window function in the expression: its key, length and filter."""
        return {node.span for node in walk([self.root]) if node.span}

    def spans_entities(self, entity: str) -> bool:
        """Whether a row's value can depend on another entity's rows. `entity` is the column of that role."""
        return any(entity not in span.by for span in self.spans)


def bind(expression: Expression, options: Span, named: Mapping[Node, Meaning]) -> Meaning:
    """Complete a parsed expression.

    Args:
        options: The rule's. A call takes from them each option that it does not state itself.
        named: The meaning of each feature and rule that the expression names.
    """

    def with_options(_call: Node, span: Span) -> Span:
        return options._replace(**{name: getattr(span, name) for name in span.stated})

    # Put each feature's and rule's definition in place of its name. `bound` maps each parsed node to its new one.
    names = [node for node in expression.spots if node.op in NAMED]
    definitions = {}
    for name in names:
        root = named[name].root
        definitions[name] = Node("rule", (root,)) if name.op == "named rule" else root
    bound = _rewritten(expression.root, with_options, definitions)
    root = bound[expression.root]
    # The parser held the limit for the text itself, but names can nest further.
    if names and root.depth > MAX_EXPRESSION_DEPTH + 1:
        raise too_deep(expression.spots[expression.root])

    # For messages, keep where each node was written, its *spot*, and the text of each feature that is used.
    spots: dict[Node, Spot] = {}
    features: dict[str, str] = {}
    for name in names:
        if name.op == "named feature":
            spots |= named[name].spots
            features |= named[name].features
    for node, spot in expression.spots.items():
        bound_node = bound.get(node, node)
        # A feature goes by its name, but a wrong column is corrected where it is written.
        if bound_node.op != "column" or bound_node not in spots:
            spots[bound_node] = spot
    return Meaning(root, spots, features)


def with_ties(meaning: Meaning, entity: str, time: str) -> Meaning:
    """A rule's meaning, in which the columns that it reads order rows with equal times, wherever their order matters.

    Rows equal in those are interchangeable for it, so its result depends on no other rule and no other column.

    Args:
        entity, time: The columns of these roles.
    """
    if not any(node.ordered for node in walk([meaning.root], within_rule)):
        return meaning
    ties = [name for name in meaning.columns if name not in (entity, time)]
    if meaning.spans_entities(entity):
        ties.append(entity)

    def with_order(call: Node, span: Span) -> Span:
        return span._replace(ties=tuple(ties)) if call.ordered else span

    tied = _rewritten(meaning.root, with_order, {})
    spots = {tied.get(node, node): spot for node, spot in meaning.spots.items()}
    return Meaning(tied[meaning.root], spots, meaning.features)


def _rewritten(
    root: Node, change_span: Callable[[Node, Span], Span], replacements: Mapping[Node, Node]
) -> dict[Node, Node]:
    """For each node of an expression, what it becomes. The rules that it names are left as they are.

    Args:
        change_span: Gives a window function's new span, from the node and its span with the nodes in it rewritten.
        replacements: Nodes that become others outright.
    """
    rewritten: dict[Node, Node] = {}
    for node in sorted(walk([root], within_rule), key=attrgetter("depth")):  # Children first.
        if node in replacements or node.op == "rule":
            rewritten[node] = replacements.get(node, node)
            continue
        args = tuple(rewritten[argument] for argument in node.args)
        span = change_span(node, _rewritten_span(node.span, rewritten)) if node.span else None
        if args == node.args and span == node.span:
            rewritten[node] = node
        elif node.op in FOLDED:  # A feature can turn out to be a number.
            rewritten[node] = folded(node.op, *args)
        else:
            rewritten[node] = Node(node.op, args, node.value, span)
    return rewritten


def _rewritten_span(span: Span, rewritten: Mapping[Node, Node]) -> Span:
    """The span with the nodes of its filter and key rewritten. The key is sorted anew, as a feature can be a column."""
    matches = [Match(column, column) for column in map(column_node, span.by)]
    matches += [Match(rewritten[match.theirs], rewritten[match.ours]) for match in span.matches]
    where = rewritten[span.where] if span.where else None
    return span._replace(where=where, **key_fields(matches))
