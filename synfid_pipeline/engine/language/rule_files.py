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
from .options import MOST_LAST

GENERAL_PACKS = ("standard", "patterns")
"""The built-in packs that suit any table of transactions."""
PACKS = (*GENERAL_PACKS, "aml", "ecommerce")
_SUFFIXES = (".yaml", ".yml", ".json")
_KeyPart = str | dict[str, str]


def _key_parts(given: Any) -> list[Any]:
    """`by` as a list. YAML cuts `[entity, left(card, 6)]` at every comma, so the pieces of a call are joined again."""
    pieces = given if isinstance(given, list | tuple | set) else [given]
    parts: list[Any] = []
    for piece in pieces:
        previous = parts[-1] if parts else None
        is_in_call = isinstance(previous, str) and previous.count("(") > previous.count(")")
        if is_in_call and ")" in str(given):
            parts[-1] = f"{previous}, {piece}"
        else:
            parts.append(piece)
    return parts


def _usable_in_expressions(name: str) -> str:
    """Return the name of a list or feature, or refuse one that an expression would not read as a name."""
    if not name.isidentifier() or keyword.iskeyword(name) or name.lower() in ("true", "false"):
        raise ValueError(f"an expression could not name {name!r}: use letters, digits and '_', and no reserved word")
    return name


def _path_or_values(given: Any) -> Any:
    """A list's definition as a path in text, or as a list of texts. Anything else is left for validation to refuse."""
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        return given
    values = given.to_pylist() if hasattr(given, "to_pylist") else given
    return [str(value) for value in values if value is not None]


def _scalar_as_text(given: Any) -> Any:
    """A number, date or truth value as text. Null stays, and a list or dict is left for validation to refuse."""
    return given if given is None or isinstance(given, list | dict) else str(given)


_Identifier = Annotated[str, AfterValidator(_usable_in_expressions)]
_Scalar = str | float | bool
_Cell = Annotated[str | None, BeforeValidator(_scalar_as_text, json_schema_input_type=_Scalar | None)]
_Expression = Annotated[str, BeforeValidator(_scalar_as_text, json_schema_input_type=_Scalar)]
_Key = Annotated[list[_KeyPart], BeforeValidator(_key_parts, json_schema_input_type=list[_KeyPart] | _KeyPart)]
_List = Annotated[str | list[str], BeforeValidator(_path_or_values, json_schema_input_type=str | list[_Scalar])]


# The docstrings of these three models, and of their fields, are published in `synfid schema rules`.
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
        """`by` in words, as in "merchant, payee = this row's entity"."""
        words = []
        for part in self.by:
            if isinstance(part, str):
                words.append(part)
            else:
                words.append(", ".join(f"{theirs} = this row's {ours}" for theirs, ours in part.items()))
        return ", ".join(words)


class RuleFile(Model):
    """Velocity rules for synfid."""

    lists: dict[_Identifier, _List] = Field(default={})
    """name: its values, or a file with one per line or one column. A rule says `x in name`."""
    features: dict[_Identifier, _Expression] = Field(default={})
    """name: an expression, which means the same in every rule."""
    rules: list[RuleText] = Field(default=[])


class Document(NamedTuple):
    """One rule file or pack as it was read, or one dict that was passed from Python."""

    source: str
    """What messages call it."""
    folder: Path
    """What the paths in it start from."""
    built_in: bool
    names: RuleFile
    """Its lists and features."""
    rules: list[Any]
    """Not yet validated, so that a message can name the rule."""

    @property
    def lists(self) -> dict[str, Path | list[str]]:
        """For each list's name, its file or its values."""
        return {
            name: self.folder / Path(given).expanduser() if isinstance(given, str) else given
            for name, given in self.names.lists.items()
        }


def documents(entries: Iterable[str | Mapping[str, Any]], folder: Path) -> Iterator[Document]:
    """Read what the config's `rules` lists.

    Args:
        entries: Packs, files and folders. From Python, an entry can also be a dict: one rule, or what a file holds.
        folder: What relative paths start from.
    """
    for entry in entries:
        if isinstance(entry, Mapping):
            is_whole_file = bool(entry.keys() & RuleFile.model_fields)
            yield _document(dict(entry) if is_whole_file else [dict(entry)], "rules", folder, built_in=False)
            continue
        for source, path in _files_of_entry(entry, folder).items():
            built_in = source in PACKS and path.parent == RULE_PACKS
            yield _document(read_document(path, source), source, path.parent, built_in=built_in)


def watched_files(entries: list[str], folder: Path) -> list[Path]:
    """All the files that the config's `rules` come from, with those of their lists. Paths start from `folder`."""
    files = [path for entry in entries for path in _files_of_entry(entry, folder).values()]
    with suppress(InputError):  # A file with a mistake is watched until it is cured.
        lists = [given for document in documents(entries, folder) for given in document.lists.values()]
        files += [given for given in lists if isinstance(given, Path)]
    return files


def _files_of_entry(entry: str, folder: Path) -> dict[str, Path]:
    """The files behind a pack's name, a file's or a folder's, by the name that messages give them."""
    path = folder / Path(entry).expanduser()
    # A project's own rules win over a pack for one trade, such as `aml`, that has the same name.
    if entry in GENERAL_PACKS or (entry in PACKS and not path.is_file() and not _rule_files_in(path)):
        return {entry: RULE_PACKS / f"{entry}.yaml"}
    if not path.exists():
        raise InputError(f"rules: {entry!r} is no file, folder or built-in pack. {suggest(entry, PACKS)}")
    if not path.is_dir():
        return {entry: path}
    files = _rule_files_in(path)
    if not files:
        raise InputError(f"rules: the folder {entry} holds no YAML or JSON file")
    return {f"{entry.rstrip('/')}/{file.name}": file for file in files}


def _rule_files_in(folder: Path) -> list[Path]:
    """A folder's YAML and JSON files that are not hidden, by name."""
    files = (file for file in folder.glob("*") if file.suffix.lower() in _SUFFIXES)
    return sorted(file for file in files if not file.name.startswith("."))


def _document(content: Any, source: str, folder: Path, *, built_in: bool) -> Document:
    """A file's parsed content, which is a bare list of rules or a dict with `rules`, `lists` and `features`."""
    names, rules = RuleFile(), content
    if isinstance(content, dict):
        names = validate(RuleFile, {**content, "rules": []}, source)
        rules = content.get("rules")
        if "rules" not in content and (names.lists or names.features):
            rules = []  # It defines names for other files.
    if not isinstance(rules, list | tuple):
        raise InputError(f"{source}: expected `rules:` with a list of rules below it")
    return Document(source, folder, built_in, names, list(rules))
