"""A project: its config, and the folder that its paths start from."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from ..documents import Model, read_document, validate
from ..errors import MAX_PARTITIONS, InputError, suggest
from .fields import Name, Texts, Zone
from .method import Method, Partition
from .sources import Command, FileOrPath, Generator


class Schedule(Model):
    cron: str = "0 2 * * *"
    """Five cron fields: minute, hour, day, month, weekday."""
    timezone: Zone = "UTC"
    """An IANA time zone, such as Europe/London."""

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str) -> str:
        if len(cron.split()) != 5 and not cron.startswith("@"):
            raise ValueError(f"{cron!r} is not a cron schedule: it takes five fields, as in '0 2 * * *'")
        return cron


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


class Config(Method):
    """A synfid project. Paths are relative to this file."""

    real: FileOrPath
    """The real table."""
    holdout: FileOrPath | None = None
    """Real entities that no generator was trained on."""
    rules: Annotated[Texts, Field(min_length=1)] = ["standard"]
    """Built-in packs (standard, patterns), YAML or JSON files, or folders of them."""
    generators: dict[Name, Generator] = {}
    output: str = "results"
    """The folder for the summary and the report."""
    report_url: str | None = None
    """Where you publish the output folder. Dagster then links to the report there."""
    store: str | None = None
    """The folder for cached results. It holds real rows, so a new one is its owner's alone."""
    max_concurrent_runs: Annotated[int, Field(ge=1, le=256)] = 2
    schedule: Schedule | None = None
    """Turns the nightly schedule on."""
    sensor: Sensor | None = None
    """Turns the sensor for changed input files on."""
    cluster: Cluster | None = None
    """Sends runs to `synfid worker` processes."""

    @field_validator("report_url")
    @classmethod
    def _web_address(cls, url: str) -> str:
        if not url.startswith(("http://", "https://", "/")):
            raise ValueError(f"{url!r} is not a web address: it starts with https://, http:// or /")
        return url

    @property
    def partitions(self) -> list[Partition]:
        """Every pair of a generator and a seed, by the generator's name."""
        return [Partition(name, seed) for name in sorted(self.generators) for seed in sorted(self.seeds)]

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
        count = len(self.generators) * len(self.seeds)
        if count > MAX_PARTITIONS:
            raise ValueError(f"generators x seeds gives {count:,} partitions, over the limit of {MAX_PARTITIONS:,}")
        return self

    @model_validator(mode="after")
    def _real_has_a_path(self) -> Self:
        """Refuse a command that takes {real} where the real table is a database."""
        for name, generator in self.generators.items():
            if self.real.url and isinstance(generator, Command) and generator.takes("real"):
                raise ValueError(f"generators.{name}: a database has no path for {{real}}. Use {{real_parquet}}.")
        return self

    @model_validator(mode="after")
    def _audits_can_train(self) -> Self:
        """Refuse to audit a command that cannot be given other training data, as it would pass whatever it does."""
        for name, generator in self.generators.items():
            if not isinstance(generator, Command) or not generator.audit:
                continue
            if not generator.takes("real") and not generator.takes("real_parquet"):
                raise ValueError(f"generators.{name}: `audit` needs a command that trains on {{real_parquet}}.")
            rule_files = {Path(entry) for entry in self.rules if Path(entry).suffix}
            named_by_command = {Path(word) for word in (*generator.command, *generator.inputs)}
            if not generator.takes("rules") and rule_files & named_by_command:
                raise ValueError(
                    f"generators.{name}: the command reads the project's rules, and `audit` must add its own. "
                    "Give them to it as {rules}."
                )
            if generator.takes("real") and not self.real.path.lower().endswith((".parquet", ".csv", ".tsv")):
                raise ValueError(
                    f"generators.{name}: `audit` can stand in for {{real}} only if that is a CSV or Parquet file. "
                    "Use {real_parquet}."
                )
        return self


@dataclass(frozen=True)
class Project:
    """A config, and the folder that its paths start from."""

    file: Path
    config: Config

    @classmethod
    def load(cls, file: Path) -> Self:
        """Read and check a config file. A mistake in it is an InputError."""
        if not file.exists():
            raise InputError(f"{file} does not exist. Create one with `synfid init`, or name it with --config.")
        return cls(file.absolute(), validate(Config, read_document(file, str(file)), str(file)))

    def path(self, relative: str) -> Path:
        """A path of the config, which starts from the config's folder unless it is absolute."""
        return self.file.parent / Path(relative).expanduser()

    @property
    def output(self) -> Path:
        return self.path(self.config.output)

    @property
    def store(self) -> Path:
        """The folder of cached results."""
        # Apart from the output, which is passed around: the store holds real rows.
        return self.path(self.config.store or f".synfid/{self.file.stem}")

    @property
    def dagster_home(self) -> Path:
        """The folder of Dagster's run history. Each config in a folder has its own, and another for a cluster."""
        name = "dagster_home"
        if self.file.stem != "synfid":
            name += f"_{self.file.stem}"
        if self.config.cluster:
            name += "_cluster"
        return self.path(name)
