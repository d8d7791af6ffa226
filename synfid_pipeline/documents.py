"""Reading the YAML and JSON that people write: the config and rule files."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from .errors import MAX_DOCUMENT_BYTES, MAX_DOCUMENT_DEPTH, MAX_DOCUMENT_VALUES, InputError, suggest

M = TypeVar("M", bound=BaseModel)
_NO_TAGS = "! starts a tag, and tags are not read. To negate a condition write `not`; else quote the text."
"""YAML reads the ! of `when: ! (a > b)` as a tag, and would drop it."""
_MATCHED_KEY = re.compile(rb"\bby *= *(\[[^]\n]{,200}|\{[^}\n]{,200})")
"""In `when: count(by={a: b}) > 1` YAML takes `a: ` for a key. Without the space it is text."""


class Model(BaseModel):
    """Settings that refuse an unknown key and suggest the nearest known one."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        """Refuse an unknown key, and drop those with no value, so that they get their defaults."""
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
        return {key: value for key, value in given.items() if value is not None}


def validate(model: type[M], given: Any, where: str) -> M:
    """`given` as an instance of `model`, or an InputError that starts with `where` and lists the first problems."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = []
        for problem in error.errors()[:5]:
            # The path to the key, without the tags that Pydantic adds for a union's member or a dict's key.
            spot = ".".join(str(part) for part in problem["loc"] if not str(part).startswith(("<", "[")))
            message = "expected keys with values" if problem["type"] == "model_type" else problem["msg"]
            message = message.removeprefix("Value error, ").replace("Field required", "this key is required")
            problems.append(f"{spot}: {message}" if spot else message)
        raise InputError(f"{where}: {'; '.join(problems)}") from None


class _TextLoader(yaml.CSafeLoader):
    """Leaves scalars as text for the models to type, so a column named `no` or `010` keeps its name."""

    yaml_implicit_resolvers: ClassVar[Any] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _screen(data: bytes) -> None:
    """Refuse what must not be built: too much, too deep for the parser's stack, or with a tag."""
    values = depth = 0
    for event in yaml.parse(data, _TextLoader):
        if isinstance(event, yaml.NodeEvent):
            values += 1
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if values > MAX_DOCUMENT_VALUES:
            raise ValueError(
                f"the file is over the limit of {MAX_DOCUMENT_VALUES:,} values. Give a long list a file of its own."
            )
        if depth > MAX_DOCUMENT_DEPTH:
            raise RecursionError
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise yaml.MarkedYAMLError(problem=_NO_TAGS, problem_mark=cast(yaml.Mark, event.start_mark))


def read_document(path: Path, shown: str) -> Any:
    """The content of a YAML or JSON file. Any fault in it is an InputError that calls it `shown`."""
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise ValueError(f"the file is larger than the limit of {MAX_DOCUMENT_BYTES:,} bytes")
        if path.suffix.lower() == ".json":
            return json.loads(path.read_bytes(), object_pairs_hook=_json_object)
        data = path.read_bytes()
        try:
            _screen(data)
        except yaml.scanner.ScannerError:  # Perhaps YAML took the `a: ` of `by={a: b}` for a key. Drop that space.
            data = _MATCHED_KEY.sub(lambda key: re.sub(rb":\s+", b":", key[0]), data)
            _screen(data)
        loader = _TextLoader(data)
        root = loader.get_single_node()
        if root is None:
            raise ValueError("the file is empty")
        _expanded_size(root, {})  # For its refusals, before any alias is written out.
        return loader.construct_document(root)
    except OSError as error:
        raise InputError(f"cannot read {shown}: {error.strerror}") from None
    except RecursionError:
        raise InputError(f"{shown}: the file is nested too deeply, or an alias refers to itself") from None
    except yaml.MarkedYAMLError as error:
        line, problem = _yaml_problem(error, data)
        raise InputError(f"{shown}, line {line + 1}: not valid YAML: {problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{shown}: the file is not readable text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{shown}: {error}") from None


def _yaml_problem(error: yaml.MarkedYAMLError, data: bytes) -> tuple[int, str | None]:
    """The line, from 0, and the words for a syntax error. Two common slips get better ones than the parser's."""
    # Both patterns begin with the part of a line before any quote or comment.
    if no_break_space := re.search(rb"^[^'\"#\n]*:\xc2\xa0", data, re.MULTILINE):  # It is reported on a later line.
        return data.count(b"\n", 0, no_break_space.end()), "a no-break space follows the colon. Type a plain one."

    # The parser can stumble over what follows a tag, such as `key: !tag`, before it reports the tag.
    line = error.problem_mark.line if error.problem_mark else 0
    text_of_line = b"".join(data.splitlines()[line : line + 1])
    has_tag = re.search(rb"^[^'\"#]*[:-] +!", text_of_line)
    return line, _NO_TAGS if has_tag else error.problem


def _refuse_repeats(keys: Iterable[str]) -> None:
    for key, count in Counter(keys).items():
        if count > 1:
            raise ValueError(f"the key {key!r} is given twice")


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object's pairs as a dict. Python would let the last of a repeated key win."""
    _refuse_repeats(key for key, _ in pairs)
    return dict(pairs)


def _expanded_size(node: yaml.Node, sizes: dict[int, int]) -> int:
    """How many values a node has with its aliases written out. Too many, or a repeated key, is a ValueError.

    `sizes` remembers the answer for each node, by its id, so that no alias is followed twice.
    """
    if id(node) not in sizes:
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            children = [child for pair in node.value for child in pair]
        sizes[id(node)] = 1 + sum(_expanded_size(child, sizes) for child in children)
        if sizes[id(node)] > MAX_DOCUMENT_VALUES:
            raise ValueError(f"with its aliases expanded, the file is over the limit of {MAX_DOCUMENT_VALUES:,} values")
    return sizes[id(node)]
