"""The plain values inside a column of lists or structs, each as a column of its own.

So `{"shop": {"id": 7}, "tags": ["a", "b"]}` in the column `details` gives `details.shop.id`, `details.tags[0]` and
`details.tags[1]`. Each such *leaf* has a kind, and is protected as any column of that kind is.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from ..compiled import Ints
from ..tables.columns import Categories, Column, Numbers, matches, per_row
from ..tables.encoding import distinct
from ..tables.partial_times import as_text
from .holders import Noise, holders
from .personal import may_hold_names

_MOST_FIELDS = 64
"""Of a struct, and of a list. Longer lists are cut."""
_MOST_LEAVES = 128
_DEEPEST = 6
_FIELD_NAME = re.compile(r"(?!.*\d{3})[^@]{1,64}")
"""A key with a long number or an @ is someone's identifier, and no field's name."""
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d:\d\d(\.\d+)?(Z|\+00:00)?)?")
_EPOCH = datetime(1970, 1, 1)
_LONGEST_EXACT = 2**53
_POSITION = re.compile(r"\[\d+\]")
_PRESENT = " <present>"

Holds = Literal["struct", "list", "boolean", "integer", "long", "float", "time", "text", "nothing"]
"""A `long` is a whole number that a float would alter."""


class Node(BaseModel):
    """One place in the cells, and what is below it. It holds no value, and only keys that enough people have."""

    model_config = ConfigDict(frozen=True)

    name: str
    """Of the leaf's column."""
    holds: Holds
    children: dict[str, "Node"] = {}
    """By key, or by position in a list."""
    may_be_null: bool = False
    """Of a struct or a list: a further column then says where it is present."""
    has_repeats: bool = False
    """Of a list: whether any has an item twice."""
    omits_nulls: bool = False
    """Of a struct: whether a field without a value is left out."""
    pattern: str = ""
    """Of a time."""

    def leaves(self) -> dict[str, Holds]:
        """What each column that stands for this place holds."""
        if self.holds not in ("struct", "list"):
            return {} if self.holds == "nothing" else {self.name: self.holds}
        own: dict[str, Holds] = {self.name + _PRESENT: "boolean"} if self.may_be_null else {}
        return own | {name: holds for child in self.children.values() for name, holds in child.leaves().items()}

    def assembled(self, columns: Mapping[str, Column], rows: int) -> list[Any]:
        """(rows,): the JSON values that these columns stand for."""
        if self.holds not in ("struct", "list"):
            return [None] * rows if self.holds == "nothing" else _leaf_values(columns[self.name], self)
        of_children = [child.assembled(columns, rows) for child in self.children.values()]
        if of_children:
            cells = [self._cell(values) for values in zip(*of_children, strict=True)]
        else:
            cells = [self._cell(())] * rows
        if not self.may_be_null:
            return cells
        is_present = columns[self.name + _PRESENT].values == 1
        return [cell if present else None for cell, present in zip(cells, is_present, strict=True)]

    def _cell(self, values: Iterable[Any]) -> Any:
        """One row's struct or list, from its children's values."""
        if self.holds == "struct":
            fields = zip(self.children, values, strict=True)
            return {key: value for key, value in fields if value is not None or not self.omits_nulls}
        items = [value for value in values if value is not None]
        if self.has_repeats:
            return items
        by_text = {repr(item): item for item in items}  # Drops repeats. Lists and structs cannot be keys themselves.
        return list(by_text.values())


class Unfolded(NamedTuple):
    root: Node
    columns: dict[str, Column]
    """The leaves. A time is in seconds since 1970."""


def unfold(column: Column, person: Ints, noise: Noise, name: str) -> Unfolded | None:
    """The leaves of a column whose cells are all JSON lists or objects; else None. `person` is (rows,)."""
    if not isinstance(column, Categories) or not len(column.levels) or not matches(column.text[:1], r"^[\[{]").all():
        return None
    try:
        cells = [json.loads(text) for text in column.text.to_pylist()]
    except (ValueError, RecursionError):
        return None
    unfolder = _Unfolder(column.codes, person, noise, {key for cell in cells for key in _filled_keys(cell)})
    # One value for each distinct cell, and a last for the code -1, a null.
    root = unfolder.node(name, [*cells, None], depth=0)
    return Unfolded(root, unfolder.columns) if root.holds in ("struct", "list") else None


def are_items_of_one_list(leaf: str, other: str) -> bool:
    """Whether two leaves, such as `cards[0].id` and `cards[1].id`, differ only in their positions."""
    return leaf != other and _POSITION.sub("[]", leaf) == _POSITION.sub("[]", other)


class _Unfolder:
    """Lists of values are (levels + 1,): one for each distinct cell, and a last for the rows without a cell."""

    def __init__(self, codes: Ints, person: Ints, noise: Noise, filled_keys: set[str]) -> None:
        self._codes, self._person, self._noise, self._filled_keys = codes, person, noise, filled_keys
        self.columns: dict[str, Column] = {}

    def node(self, name: str, values: list[Any], depth: int) -> Node:
        """The node for these values, whose leaves are added to `columns`. A value of an unusual type counts as null."""
        types = pd.Series([_json_type(value) for value in values if value is not None], dtype=object)
        if types.empty or depth > _DEEPEST or len(self.columns) >= _MOST_LEAVES:
            return Node(name=name, holds="nothing")
        usual = types.mode()[0]
        values = [value if value is not None and _json_type(value) == usual else None for value in values]
        if usual not in ("struct", "list"):
            return self._leaf(name, values, usual)

        is_present = np.array([value is not None for value in values])
        may_be_null = not is_present[self._codes].all()
        if may_be_null:
            self.columns[name + _PRESENT] = Numbers(is_present[self._codes].astype(np.float64))
        present = [value for value in values if value is not None]
        if usual == "list":
            children = self._items(name, values, depth)
            has_repeats = any(len(set(map(repr, items))) < len(items) for items in present)
            return Node(name=name, holds="list", children=children, may_be_null=may_be_null, has_repeats=has_repeats)
        omits_nulls = len({len(fields) for fields in present}) > 1
        children = self._fields(name, values, depth)
        return Node(name=name, holds="struct", children=children, may_be_null=may_be_null, omits_nulls=omits_nulls)

    def _items(self, name: str, lists: list[Any], depth: int) -> dict[str, Node]:
        """A node for each position that enough people's lists reach."""
        children = {}
        for position in range(_MOST_FIELDS):
            items = [each[position] if each and len(each) > position else None for each in lists]
            if not self._are_enough(items, name, position):
                break
            children[str(position)] = self.node(f"{name}[{position}]", items, depth + 1)
        return children

    def _fields(self, name: str, structs: list[Any], depth: int) -> dict[str, Node]:
        """A node for each key under which enough people have a value, or nobody has anywhere."""
        present = [struct for struct in structs if struct is not None]
        counts = pd.Series([key for struct in present for key in struct], dtype=object).value_counts(sort=False)
        is_among_commonest = counts.index.isin(counts.nlargest(_MOST_FIELDS).index)
        children = {}
        for key in counts.index[is_among_commonest]:  # In the order in which they first appear.
            values = [struct.get(key) if struct else None for struct in structs]
            is_always_empty = key not in self._filled_keys and all(key in struct for struct in present)
            is_field = _FIELD_NAME.fullmatch(key) and not may_hold_names(pa.array([key]))[0]
            filled = [value if _is_filled(value) else None for value in values]
            if is_field and (is_always_empty or self._are_enough(filled, name, key)):
                children[key] = self.node(f"{name}.{key}", values, depth + 1)
        return children

    def _are_enough(self, values: list[Any], *purpose: object) -> bool:
        """Whether enough people have a value that is not None. `values` has one for each distinct cell."""
        # To `holders` this is a column with the one code 0, and with -1 for a null.
        code_of_cell = np.array([-1 if value is None else 0 for value in values], np.int32)
        people = holders(code_of_cell[self._codes], self._person, levels=1)
        return bool(self._noise.are_enough(people, "cells", *purpose)[0])

    def _leaf(self, name: str, values: list[Any], json_type: str) -> Node:
        """The node for a plain value, whose column is added to `columns`. `values` has one for each distinct cell."""
        present = [value for value in values if value is not None]
        holds, pattern = _what_a_leaf_holds(present, json_type)
        if holds in ("text", "long"):
            texts = [None if value is None else str(value) for value in values]
            of_level = distinct(pa.array(texts, pa.large_string()))
            self.columns[name] = of_level.take(self._codes).canonical()
        else:
            numbers = [value and _seconds(value) for value in values] if holds == "time" else values
            self.columns[name] = Numbers(np.array(numbers, np.float64)[self._codes])
        return Node(name=name, holds=holds, pattern=pattern)


def _is_filled(value: Any, depth: int = 0) -> bool:
    """Whether there is any plain value in it. An empty list has none, nor has a struct of nulls."""
    if isinstance(value, dict | list):
        inside = value.values() if isinstance(value, dict) else value
        return depth > _DEEPEST or any(_is_filled(inner, depth + 1) for inner in inside)
    return value is not None


def _filled_keys(value: Any, depth: int = 0) -> Iterator[str]:
    """The keys with a value under them, at any place in a cell."""
    if isinstance(value, dict | list) and depth <= _DEEPEST:
        if isinstance(value, dict):
            yield from (key for key, inner in value.items() if _is_filled(inner))
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _filled_keys(inner, depth + 1)


def _json_type(value: Any) -> str:
    return {dict: "struct", list: "list", bool: "boolean", str: "text"}.get(type(value), "number")


def _what_a_leaf_holds(values: list[Any], json_type: str) -> tuple[Holds, str]:
    """What these JSON values, none of them null, are read as, and their strftime pattern if they are times."""
    if json_type == "boolean":
        return "boolean", ""
    if json_type == "number":
        if not all(isinstance(value, int) for value in values):
            return "float", ""
        return ("integer" if max(map(abs, values)) < _LONGEST_EXACT else "long"), ""
    fullest = _DATE.fullmatch(max(values, key=len))
    if not fullest or not all(_DATE.fullmatch(value) for value in values):
        return "text", ""
    before_clock, fraction, utc = fullest.groups()
    pattern = "%Y-%m-%d"
    if before_clock:
        seconds = "%S.%f" if fraction else "%S"
        pattern += f"{before_clock}%H:%M:{seconds}{utc or ''}"
    return "time", pattern


def _seconds(text: str) -> float | None:
    try:
        return (datetime.fromisoformat(text).replace(tzinfo=None) - _EPOCH).total_seconds()
    except ValueError:
        return None


def _leaf_values(column: Column, node: Node) -> list[Any]:
    """(rows,): a drawn leaf as JSON values."""
    if node.holds == "time":
        return list(as_text(column.values, node.pattern).to_pylist())
    categories = column.categories
    convert = {"boolean": lambda text: text == "1", "integer": _whole, "long": _whole, "float": float, "text": str}
    levels = np.array([convert[node.holds](text) for text in categories.text.to_pylist()], object)
    return list(per_row(levels, categories.codes, None))


def _whole(text: str) -> int:
    return int(text) if text.lstrip("-").isdigit() else round(float(text))
