"""Where tables come from: files, databases, commands, references and the built-in model."""

import re
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, SecretStr, Tag, model_validator

from ..documents import Model
from .fields import OMITTED_IF_NONE, Mode, Texts, TimeUnit

ReferenceName = Literal["real_rows", "independent_columns", "row_bootstrap", "entity_bootstrap", "gaussian_copula"]
DELTA = 1e-6


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}. Usual ones are utf-8, utf-16, cp1252 and latin-1.") from None
    return name


def is_url(text: str) -> bool:
    """Whether text is a URL, or an environment variable such as ${DB} that stands for one."""
    return bool(re.match(r"\s*[\w+:]{2,}://|\$\{\w+\}$", text))


def _as_file(given: Any) -> Any:
    """A bare path as the settings of a file. Anything else is left for validation."""
    return {"path": given} if isinstance(given, str) else given


class ValueOptions(Model):
    """How to read one table's values, wherever it comes from."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers written as text."""
    date_format: str | None = None
    """A strptime format for the time column, such as %d/%m/%Y %H:%M."""
    time_unit: TimeUnit | None = None
    """The unit of this table's numeric time column, where it differs from the project's."""
    rename: dict[str, str] = Field(default={})
    """This table's name for a column: the project's."""


class ReadOptions(ValueOptions):
    """How to read one file. Ordinary exports need none of these."""

    separator: str | None = None
    """The character between the cells of a text file."""
    quote: Annotated[Literal['"', "'", ""] | None, OMITTED_IF_NONE] = None
    """The character around a text file's cells that hold a separator; empty if there is none."""
    escape: Annotated[Literal["\\", '"', "'"] | None, OMITTED_IF_NONE] = None
    """The character before a quote inside a quoted cell: a backslash in Spark's files, and else the quote itself."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """The encoding of a text file that is not UTF-8, such as cp1252 or utf-16."""
    header_row: Annotated[int, Field(ge=1)] | None = None
    """The row that holds the column names, counted from 1."""
    sheet: str | None = None
    """The sheet of a workbook."""
    names: Annotated[list[str], Field(min_length=1)] | None = None
    """The column names of a file with no header."""
    table: str | None = None
    """The table or view of a database."""
    query: str | None = None
    """A SELECT on a database, in place of `table`."""

    @model_validator(mode="after")
    def _table_or_query(self) -> Self:
        if self.table and self.query:
            raise ValueError("give `table` or `query`, not both")
        return self


class File(ReadOptions):
    """A table that is read from where it lies."""

    path: str = ""
    """A file, a glob, a Parquet folder or a Delta table. For a generator, {seed} stands for the seed."""
    url: SecretStr | None = None
    """A database, as PostgreSQL or SQLAlchemy spell it. ${NAME} stands for an environment variable."""
    asset: Texts | None = None
    """The key of your own Dagster asset that produces this table."""

    @model_validator(mode="before")
    @classmethod
    def _url_as_path(cls, given: Any) -> Any:
        """The settings, with a URL that was given as `path` moved to `url`: messages repeat a path."""
        if isinstance(given, dict) and not given.get("url") and is_url(str(given.get("path"))):
            return {**given, "path": "", "url": given["path"]}
        return given

    @model_validator(mode="after")
    def _path_or_url(self) -> Self:
        if bool(self.path) == bool(self.url):
            raise ValueError("give either `path` or `url`")
        return self

    def for_seed(self, seed: int) -> Self:
        """This table with the seed in place of {seed} in its path, table or query."""
        given = {"path": self.path, "table": self.table, "query": self.query}
        return self.model_copy(update={key: text and text.replace("{seed}", str(seed)) for key, text in given.items()})


class Generated(Model):
    assignment: Mode | None = None
    """How this generator's rows get pseudo-entities, where it differs from the project's."""
    calibrate: bool = False
    """Keep only the entities, about a third, whose alerts together match the real ones."""


class GeneratedFile(Generated, File):
    """A generator's table, written beforehand."""


RULES = "{rules}"
"""A command's argument that stands for several."""


class Command(Generated, ValueOptions):
    command: Annotated[list[str], Field(min_length=1)]
    """The program and its arguments, run without a shell. {real}, {real_parquet}, {output} and {seed} are filled in.
    The argument {rules} becomes the entries of `rules`."""
    inputs: Texts = []
    """Files or folders whose change makes the command run again."""
    timeout: Annotated[float, Field(gt=0)] = 6 * 3600
    """The time limit, in seconds."""
    audit: bool = False
    """Run the command again on half of the people and some made-up ones, and attack its tables."""
    nightly: bool = False
    """Run the command again on every scheduled run, even if nothing changed."""
    asset: Texts | None = None
    """The key of your own Dagster asset that produces the command's inputs."""

    @model_validator(mode="after")
    def _rules_stand_alone(self) -> Self:
        if any(RULES in argument and argument != RULES for argument in self.command):
            raise ValueError("{rules} becomes several arguments, so it must be one by itself")
        return self

    def takes(self, placeholder: str) -> bool:
        """Whether any argument has this placeholder, which is given without its braces."""
        return any(f"{{{placeholder}}}" in part for part in self.command)


class Reference(Generated):
    reference: ReferenceName
    """A built-in generator that places the other scores."""


class Histories(Generated):
    """synfid's own generator."""

    model: Literal["histories"]
    """The built-in model of whole histories, fitted on the real table."""
    scale: Annotated[float, Field(gt=0, le=1000)] = 1
    """How many entities to make, as a multiple of the real table's."""
    calibrate: bool = True
    """Draw more entities than wanted, and keep those whose alerts together match the real ones."""
    epsilon: Annotated[Annotated[float, Field(ge=0.01, le=100)] | None, OMITTED_IF_NONE] = None
    """Makes the table differentially private for one person with all their rows. Smaller is safer."""
    delta: Annotated[float, Field(ge=1e-12, le=0.01, exclude_if=lambda delta: delta == DELTA)] = DELTA
    """The guarantee's second parameter. Keep it well below one over the number of people."""

    @model_validator(mode="after")
    def _delta_needs_epsilon(self) -> Self:
        if self.epsilon is None and self.delta != DELTA:
            raise ValueError("`delta` gives no guarantee without `epsilon`")
        return self


def _generator_kind(given: Any) -> str:
    """The tag of the model that is to validate a generator's settings.

    It goes by their keys, even if mistyped, so that an error speaks of the kind that was meant.
    """
    if not isinstance(given, dict):
        return "<file>"
    known = [*Command.model_fields, *Reference.model_fields, *Histories.model_fields, *GeneratedFile.model_fields]
    keys = {nearest for key in given for nearest in get_close_matches(str(key), known, n=1)}
    only_of_commands = Command.model_fields.keys() - GeneratedFile.model_fields.keys()
    if keys & {"path", "url"}:
        return "<file>"
    if keys & only_of_commands:
        return "<command>"
    if keys & {"model", "scale", "epsilon"}:
        return "<model>"
    return "<reference>" if "reference" in keys else "<file>"


FileOrPath = Annotated[File, BeforeValidator(_as_file, json_schema_input_type=File | str)]
Generator = Annotated[
    Annotated[GeneratedFile, BeforeValidator(_as_file, json_schema_input_type=GeneratedFile | str), Tag("<file>")]
    | Annotated[Command, Tag("<command>")]
    | Annotated[Reference, Tag("<reference>")]
    | Annotated[Histories, Tag("<model>")],
    Discriminator(_generator_kind),
]
