"""What a rule file holds, and where the files and the built-in packs are."""

import keyword
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ...bundle import RULE_PACKS
from ...config.fields import Name
from ...documents import Model, read_document, validate
from ...errors import InputError, suggest
from .parser import MOST_LAST

GENERAL_PACKS = ("standard", "patterns")
PACKS = (*GENERAL_PACKS, "aml", "ecommerce")
_SUFFIXES = (".yaml", ".yml", ".json")
_KeyPart = str | dict[str, str]


def _key_parts(given: Any) -> Any:
    """YAML cuts `[entity, left(card, 6)]` at every comma, so the pieces of a call are joined again."""
    parts: list[Any] = []
    for part in given if isinstance(given, list | tuple | set) else [given]:
        if parts and isinstance(last := parts[-1], str) and last.count("(") > last.count(")") and ")" in str(given):
            parts[-1] = f"{last}, {part}"
        else:
            parts.append(part)
    return parts


def _usable_in_expressions(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name) or name.lower() in ("true", "false"):
        raise ValueError(f"an expression could not name {name!r}: use letters, digits and '_', and no reserved word")
    return name


def _path_or_values(given: Any) -> Any:
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        return given
    values = given.to_pylist() if hasattr(given, "to_pylist") else given
    return [str(value) for value in values if value is not None]


def _cell(given: Any) -> Any:
    return given if given is None or isinstance(given, list | dict) else str(given)


_Identifier = Annotated[str, AfterValidator(_usable_in_expressions)]
_Scalar = str | float | bool
_Cell = Annotated[str | None, BeforeValidator(_cell, json_schema_input_type=_Scalar | None)]
_Expression = Annotated[str, BeforeValidator(_cell, json_schema_input_type=_Scalar)]
_Key = Annotated[list[_KeyPart], BeforeValidator(_key_parts, json_schema_input_type=list[_KeyPart] | _KeyPart)]
_List = Annotated[str | list[str], BeforeValidator(_path_or_values, json_schema_input_type=str | list[_Scalar])]


class Example(Model):
    description: str = ""
    rows: Annotated[list[dict[str, _Cell]], Field(min_length=1)]
    """Each has a time, and values by role or column. Rows without an entity share one."""
    alerts: bool | list[bool]
    """Whether each row alerts, or whether any does."""

    @model_validator(mode="after")
    def _one_answer_per_row(self) -> Self:
        if isinstance(self.alerts, list) and len(self.alerts) != len(self.rows):
            raise ValueError(f"`alerts` has {len(self.alerts)} answers for {len(self.rows)} rows")
        return self


class RuleText(Model):
    name: Name
    description: str = ""
    by: _Key = Field(default=["entity"])
    """What groups the rows: roles, columns or expressions. {a: b} takes the rows whose a is this row's b."""
    window: str = "all"
    """A number with s, m, h or d; the calendar's day, week or month; or all."""
    last: Annotated[int, Field(ge=1, le=MOST_LAST)] | None = None
    """Aggregates see only so many rows, the latest."""
    where: str | None = None
    """Which rows the aggregates count."""
    when: str
    """The condition, tested at every row."""
    action: Annotated[str, Field(min_length=1, max_length=40)] | None = None
    """What an alert leads to, such as block or review. Alert volume is also given per action."""
    tolerance: Annotated[float, Field(ge=0)] | None = None
    """The relative difference that the decision accepts for this rule, in place of the config's."""
    examples: list[Example] = Field(default=[])
    """Rows, and whether they alert. `synfid triggers` checks them."""

    @property
    def key(self) -> str:
        """`by` in words."""
        return ", ".join(
            part if isinstance(part, str) else ", ".join(f"{a} = this row's {b}" for a, b in part.items())
            for part in self.by
        )


class RuleFile(Model):
    """Velocity rules for synfid."""

    lists: dict[_Identifier, _List] = Field(default={})
    """name: its values, or a file with one per line or one column. A rule says `x in name`."""
    features: dict[_Identifier, _Expression] = Field(default={})
    """name: an expression, which means the same in every rule."""
    rules: list[RuleText] = Field(default=[])


class Document(NamedTuple):
    source: str
    """What messages call it."""
    folder: Path
    built_in: bool
    names: RuleFile
    """Its lists and features."""
    rules: list[Any]
    """Not yet validated, so that a message can name the rule."""

    @property
    def lists(self) -> dict[str, Path | list[str]]:
        return {
            name: self.folder / Path(given).expanduser() if isinstance(given, str) else given
            for name, given in self.names.lists.items()
        }


def rule_files(entry: str, folder: Path) -> dict[str, Path]:
    """The files behind one entry of `rules`, by the name that messages give them."""
    path = folder / Path(entry).expanduser()
    # A project may have had rules of its own under such a name before there was a pack.
    if entry in GENERAL_PACKS or (entry in PACKS and not path.is_file() and not _files_in(path)):
        return {entry: RULE_PACKS / f"{entry}.yaml"}
    if not path.exists():
        raise InputError(f"rules: {entry!r} is no file, folder or built-in pack. {suggest(entry, PACKS)}")
    if not path.is_dir():
        return {entry: path}
    if not (files := _files_in(path)):
        raise InputError(f"rules: the folder {entry} holds no YAML or JSON file")
    return {f"{entry.rstrip('/')}/{file.name}": file for file in files}


def _files_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.suffix.lower() in _SUFFIXES and file.name[0] != ".")


def watched_files(entries: list[str], folder: Path) -> list[Path]:
    """All that the rules come from: their files, and those of their lists."""
    files = [path for entry in entries for path in rule_files(entry, folder).values()]
    with suppress(InputError):  # A file with a mistake is watched until it is cured.
        files += [own for found in documents(entries, folder) for own in found.lists.values() if isinstance(own, Path)]
    return files


def documents(entries: Iterable[str | Mapping[str, Any]], folder: Path) -> Iterator[Document]:
    """From Python, an entry can also be a dict: one rule, or what a file holds."""
    for entry in entries:
        if isinstance(entry, Mapping):
            whole = entry.keys() & RuleFile.model_fields
            yield _document(dict(entry) if whole else [dict(entry)], "rules", folder, built_in=False)
            continue
        for source, path in rule_files(entry, folder).items():
            built_in = source in PACKS and path.parent == RULE_PACKS
            yield _document(read_document(path, source), source, path.parent, built_in=built_in)


def _document(given: Any, source: str, folder: Path, *, built_in: bool) -> Document:
    names = RuleFile()
    if isinstance(given, dict):
        names = validate(RuleFile, {**given, "rules": []}, source)
        given = given.get("rules", [] if names.lists or names.features else None)
    if not isinstance(given, list | tuple):
        raise InputError(f"{source}: expected `rules:` with a list of rules below it")
    return Document(source, folder, built_in, names, list(given))
