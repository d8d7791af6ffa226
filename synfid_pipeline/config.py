"""synfid.yaml as validated models."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from .documents import Model, read_document, validate
from .errors import MAX_PARTITIONS, InputError, suggest

TimeUnit = Literal["s", "ms", "us", "ns", "d"]
Mode = Literal["consecutive", "shuffled"]
LayerName = Literal["P1", "P2", "P3", "time", "columns", "downstream", "copying"]
ReferenceName = Literal["real_rows", "independent_columns", "row_bootstrap", "entity_bootstrap", "gaussian_copula"]
LAYER_NAMES: tuple[LayerName, ...] = get_args(LayerName)
GATES = ("b_vr", "dr", "dr_adjusted", "P4", *LAYER_NAMES)
Seed = Annotated[int, Field(ge=0, lt=2**63)]


def _safe_name(name: str) -> str:
    # Names become partition keys and file names, where Dagster would accept "../x".
    if not re.fullmatch(r"\w[\w.-]{0,79}", name) or ".." in name:
        raise ValueError(f"{name!r} is not a usable name: use up to 80 letters, digits, '_', '-' and '.'")
    return name


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"unknown encoding {name!r}. Usual ones are utf-8, utf-16, cp1252 and latin-1.") from None
    return name


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str | int) else given


def _as_file(given: Any) -> Any:
    return {"path": given} if isinstance(given, str) else given


Name = Annotated[str, AfterValidator(_safe_name)]
Texts = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=list[str] | str)]


class ReadOptions(Model):
    """How to read one file. Ordinary exports need none of these."""

    separator: str | None = None
    """The character between the cells of a text file."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers written as text."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """The encoding of a text file that is not UTF-8, such as cp1252 or utf-16."""
    header_row: Annotated[int, Field(ge=1)] | None = None
    """The row that holds the column names, counted from 1."""
    date_format: str | None = None
    """A strptime format for the time column, such as %d/%m/%Y %H:%M."""
    time_unit: TimeUnit | None = None
    """The unit of this file's numeric time column, where it differs from the project's."""
    sheet: str | None = None
    """The sheet of a workbook."""


class File(ReadOptions):
    path: Annotated[str, Field(min_length=1)]
    """A file or a Parquet folder. In a generator's path, {seed} stands for the seed."""

    def for_seed(self, seed: int) -> Self:
        return self.model_copy(update={"path": self.path.replace("{seed}", str(seed))})


class Command(Model):
    command: Annotated[list[str], Field(min_length=1)]
    """The program and its arguments, run without a shell. {real}, {output} and {seed} are filled in."""
    inputs: Texts = []
    """Files or folders whose change makes the command run again."""
    timeout: Annotated[float, Field(gt=0)] = 6 * 3600
    """The time limit, in seconds."""
    nightly: bool = False
    """Run the command again on every scheduled run, even if nothing changed."""


class Reference(Model):
    reference: ReferenceName
    """A built-in generator that places the other scores."""


def _generator_kind(given: Any) -> str:
    known = [*Command.model_fields, *Reference.model_fields, *File.model_fields]
    keys = (
        [near for key in given for near in get_close_matches(str(key), known, n=1)] if isinstance(given, dict) else []
    )
    if "path" in keys:
        return "<file>"
    if any(key in Command.model_fields for key in keys):
        return "<command>"
    return "<reference>" if "reference" in keys else "<file>"


FileOrPath = Annotated[File, BeforeValidator(_as_file, json_schema_input_type=File | str)]
Generator = Annotated[
    Annotated[FileOrPath, Tag("<file>")]
    | Annotated[Command, Tag("<command>")]
    | Annotated[Reference, Tag("<reference>")],
    Discriminator(_generator_kind),
]


class Baseline(Model):
    split: Literal["entity", "row"] = "entity"
    """What the real table is halved by."""
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 100
    """How many random halvings are averaged."""
    seed: Seed = 42


class Schedule(Model):
    cron: str = "0 2 * * *"
    """Five cron fields: minute, hour, day, month, weekday."""
    timezone: str = "UTC"
    """An IANA time zone, such as Europe/London."""

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str) -> str:
        if len(cron.split()) != 5 and not cron.startswith("@"):
            raise ValueError(f"{cron!r} is not a cron schedule: it takes five fields, as in '0 2 * * *'")
        return cron

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in (zones := available_timezones()):
            raise ValueError(f"unknown time zone {zone!r}. {suggest(zone, sorted(zones))}")
        return zone


class Sensor(Model):
    interval: Annotated[int, Field(ge=1)] = 30
    """Seconds between looks at the input files. A file must stay the same over two looks."""


class Cluster(Model):
    postgres_env: str = "SYNFID_POSTGRES_URL"
    """The environment variable that holds the URL of Dagster's Postgres database."""
    redis_env: str = "SYNFID_REDIS_URL"
    """The environment variable that holds the URL of the Redis queue."""
    patience: Annotated[float, Field(gt=0)] = 300
    """Seconds that `synfid run` waits while no worker takes any of its runs."""


class Method(Model):
    """The settings that decide the results, wherever the tables come from."""

    columns: dict[str, str]
    """role: column. entity and time are required; any other role name is allowed."""
    time_unit: TimeUnit | None = None
    """The unit of a numeric time column. Seconds unless given."""
    assignment: Mode = "consecutive"
    """How rows without ids get pseudo-entities."""
    baseline: Baseline = Baseline()
    layers: dict[LayerName, bool] = {}
    """Set a layer to false to turn it off."""
    gates: dict[str, Annotated[float, Field(ge=0)]] = {}
    """Upper limits on b_vr, dr, dr_adjusted, or a layer's adjusted ratio."""
    title: str = ""
    """What the report and the leaderboard call this data."""
    seeds: Annotated[
        list[Seed], BeforeValidator(_as_list, json_schema_input_type=list[Seed] | Seed), Field(min_length=1)
    ] = [42]

    @property
    def active_layers(self) -> list[LayerName]:
        return [name for name in LAYER_NAMES if self.layers.get(name, True)]

    @field_validator("columns")
    @classmethod
    def _required_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        for role in ("entity", "time"):
            if role not in columns:
                raise ValueError(f"the role {role!r} is required")
            if twins := [other for other in columns if other != role and columns[other] == columns[role]]:
                raise ValueError(f"the roles {role!r} and {twins[0]!r} cannot share the column {columns[role]!r}")
        return columns

    @field_validator("seeds")
    @classmethod
    def _distinct_seeds(cls, seeds: list[int]) -> list[int]:
        return sorted(set(seeds))

    @model_validator(mode="after")
    def _known_gates(self) -> Self:
        for gate in self.gates:
            if gate not in GATES:
                raise ValueError(f"gates: unknown key {gate!r}. {suggest(gate, GATES)}")
            if gate in LAYER_NAMES and gate not in self.active_layers:
                raise ValueError(f"gates: the layer {gate!r} is turned off")
        return self


class Partition(NamedTuple):
    generator: str
    seed: int

    def __str__(self) -> str:
        return f"{self.generator}, seed {self.seed}"


class Config(Method):
    """A synfid project. Paths are relative to this file."""

    real: FileOrPath
    """The real table."""
    rules: Annotated[Texts, Field(min_length=1)] = ["standard"]
    """Built-in packs (standard, patterns), YAML or JSON files, or folders of them."""
    generators: dict[Name, Generator] = {}
    output: str = "results"
    """The folder for the summary and the report."""
    store: str | None = None
    """The folder for cached results. It holds real rows."""
    max_concurrent_runs: Annotated[int, Field(ge=1, le=256)] = 2
    schedule: Schedule | None = None
    """Turns the nightly schedule on."""
    sensor: Sensor | None = None
    """Turns the sensor for changed input files on."""
    cluster: Cluster | None = None
    """Sends runs to `synfid worker` processes."""

    @property
    def partitions(self) -> list[Partition]:
        return [Partition(name, seed) for name in sorted(self.generators) for seed in self.seeds]

    def select(self, generators: Collection[str], seeds: Collection[int]) -> list[Partition]:
        """The partitions of these generators and seeds; an empty collection means all."""
        for name in generators:
            if name not in self.generators:
                raise InputError(f"the config has no generator {name!r}. {suggest(name, self.generators)}")
        for seed in seeds:
            if seed not in self.seeds:
                raise InputError(f"the config has no seed {seed}. Add it to `seeds`, which is {self.seeds}.")
        names, numbers = generators or self.generators, seeds or self.seeds
        return [
            partition for partition in self.partitions if partition.generator in names and partition.seed in numbers
        ]

    @model_validator(mode="after")
    def _partition_limit(self) -> Self:
        if (count := len(self.generators) * len(self.seeds)) > MAX_PARTITIONS:
            raise ValueError(f"generators x seeds gives {count:,} partitions, over the limit of {MAX_PARTITIONS:,}")
        return self


@dataclass(frozen=True)
class Project:
    """A config, and the folder that its paths start from."""

    file: Path
    config: Config

    @classmethod
    def load(cls, file: Path) -> Self:
        if not file.exists():
            raise InputError(f"{file} does not exist. Create one with `synfid init`, or name it with --config.")
        return cls(file.absolute(), validate(Config, read_document(file, str(file)), str(file)))

    def path(self, relative: str) -> Path:
        return self.file.parent / Path(relative).expanduser()

    @property
    def output(self) -> Path:
        return self.path(self.config.output)

    @property
    def store(self) -> Path:
        # Apart from the output, which is passed around: the store holds real rows.
        return self.path(self.config.store or f".synfid/{self.file.stem}")

    @property
    def dagster_home(self) -> Path:
        """One history for each config in the folder, and another for a cluster."""
        variants = [self.file.stem] * (self.file.stem != "synfid") + ["cluster"] * bool(self.config.cluster)
        return self.path("_".join(["dagster_home", *variants]))
