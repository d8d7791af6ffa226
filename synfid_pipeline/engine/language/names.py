"""The features and lists that each rule file can name.

A *feature* is a named expression. A `Document` is one rule file as it was read, and its `source` is its name.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from ...errors import InputError
from ..kernels.equality import Members
from .lists import read_list
from .rule_files import Document

_Definition = TypeVar("_Definition")


class Names(NamedTuple):
    """What one file's expressions can name, beside roles and columns."""

    features: dict[str, str]
    """For each, the source of the file that defines it."""
    lists: dict[str, Members]


def names_by_source(documents: Sequence[Document], roles: Mapping[str, str]) -> dict[str, Names]:
    """What each file can name: its own features and lists, and then those that exactly one other file defines.

    A built-in pack sees only its own, so that a user's feature cannot change it. This reads the lists' files.
    """
    defined = {document.source: Names({}, {}) for document in documents}
    for document in documents:
        _add_definitions(defined[document.source], document, roles)
    shared_features = _defined_once([names.features for names in defined.values()])
    shared_lists = _defined_once([names.lists for names in defined.values()])
    visible = dict(defined)
    for document in documents:
        if not document.built_in:
            features, lists = defined[document.source]
            visible[document.source] = Names(shared_features | features, shared_lists | lists)
    return visible


def _add_definitions(names: Names, document: Document, roles: Mapping[str, str]) -> None:
    """Add a document's features and lists to `names`, which all dicts that are passed from Python share."""
    features, lists = document.names.features, document.names.lists
    for name in [*features, *lists]:
        if name in names.features or name in names.lists or (name in features and name in lists):
            raise InputError(f"{document.source}: two lists or features are named {name!r}")
    for name in features:
        if name in roles:
            raise InputError(f"{document.source}, feature {name!r}: a role already has this name")
        names.features[name] = document.source
    for name, given in document.lists.items():
        headings = {word.casefold() for word in (name, *roles.keys(), *roles.values())}
        names.lists[name] = read_list(name, given, f"{document.source}, list {name!r}", headings)


def _defined_once(by_file: list[dict[str, _Definition]]) -> dict[str, _Definition]:
    """The files' definitions, but for the names that several files define."""
    files_with = Counter(name for definitions in by_file for name in definitions)
    return {name: value for definitions in by_file for name, value in definitions.items() if files_with[name] == 1}
