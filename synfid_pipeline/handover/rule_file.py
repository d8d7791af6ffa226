"""The rules that are handed over, as one file that stands alone.

Free text stays at home: descriptions, examples and comments are where a team writes down real cases.

A *feature* is a named expression that a rule file defines for its rules.
"""

import ast
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..engine.language.rule_files import PACKS, documents
from ..engine.rules import Rule, load_rules
from ..errors import InputError


def rule_file(rules: Sequence[Rule], roles: dict[str, str], columns: Collection[str]) -> dict[str, Any]:
    """What rules.yaml holds.

    Args:
        roles: role: column.
        columns: The table's, since a key such as `price/unit` is a name if the table has it.

    Raises:
        InputError: In one file, a rule would mean something else.
    """
    # A user's own description may say anything, so only those of the built-in packs leave.
    public_words = {rule["description"] for pack in documents(PACKS, Path(__file__).parent) for rule in pack.rules}
    features: dict[str, str] = {}
    texts = []
    for rule, names in zip(rules, _feature_names(rules), strict=True):
        features |= {names[name]: rewritten(text, names) for name, text in rule.meaning.features.items()}
        text = rule.text.model_dump(include={"name", "description", "window", "last", "action"}, exclude_defaults=True)
        if rule.text.description not in public_words:
            text.pop("description", None)
        if rule.text.by != ["entity"]:
            text["by"] = [_key(part, names, [*roles, *columns]) for part in rule.text.by]
        if rule.text.where is not None:
            text["where"] = rewritten(rule.text.where, names)
        texts.append(text | {"when": rewritten(rule.text.when, names)})
    content = {"features": features, "rules": texts} if features else {"rules": texts}

    # Read back, the file must give each rule the meaning that it had.
    for rule, again in zip(rules, load_rules([content], roles, Path(), lambda: columns).active, strict=True):
        if again.when != rule.when:
            raise InputError(
                f"the rule {rule.name!r} would mean something else in one file with the other rules. "
                "Give the features of different files different names."
            )
    return content


def rewritten(expression: str, names: Mapping[str, str]) -> str:
    """The expression on one line, with no comment, and with each of `names` replaced by its value."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(expression.translate(str.maketrans("\r\n\t", "   ")).strip(), mode="eval")
    functions = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and id(node) not in functions:
            node.id = names.get(node.id, node.id)
    return ast.unparse(tree)


def _feature_names(rules: Sequence[Rule]) -> list[dict[str, str]]:
    """For each rule, what to call its features. If two files use one name differently, each file's get its number."""
    definitions = {definition for rule in rules for definition in rule.meaning.features.items()}
    distinct_names = {name for name, _ in definitions}
    if len(distinct_names) == len(definitions):
        return [{name: name for name in rule.meaning.features} for rule in rules]
    sources = list(dict.fromkeys(rule.source for rule in rules))
    return [{name: f"{name}_{sources.index(rule.source) + 1}" for name in rule.meaning.features} for rule in rules]


def _key(part: str | dict[str, str], names: Mapping[str, str], columns: Collection[str]) -> str | dict[str, str]:
    """One part of a rule's `by`, with its features renamed by `names`. A column's name stays as it is."""

    def side(text: str) -> str:
        return text if text in columns else rewritten(text, names)

    return side(part) if isinstance(part, str) else {side(theirs): side(ours) for theirs, ours in part.items()}
