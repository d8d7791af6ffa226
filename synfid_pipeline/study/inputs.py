"""Where a study's tables come from: a project's sources and generators, or tables in hand.

A `Source` is a table as it was given, and `Events` its typed rows in time order. A `Partition` is one generator with
one seed. A *reference* is a built-in generator, and the *holdout* is real entities that no generator was trained on.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from ..config.fields import Mode
from ..config.method import Method, Partition
from ..config.project import Project
from ..config.reading import Reading
from ..config.sources import Command, File, Generated, Histories, ReadOptions, Reference, ValueOptions
from ..engine.language.rule_files import watched_files
from ..errors import InputError
from ..generators.command import run_command
from ..generators.references import YARDSTICKS, generate
from ..store.cache import TABLE, Cache
from ..store.entries import Store, digest
from ..store.fetching import Fetches
from ..tables.events import Events
from ..tables.exporting import as_read, as_source, as_source_csv
from ..tables.sources import Source, open_file, open_table
from ..tables.sources.database import Database
from ..tables.sources.files import content_hash, files_in
from .reading import derived_anew, read_holdout, read_real, read_synthetic
from .shards.budget import within_memory

Ingredients = dict[str, str]
"""A hash of each thing that a result depends on, under the name that users know it by."""
Stamp = list[tuple[str, int, int]]


class Inputs(Protocol):
    """Gives a study its tables, and the hashes that its results are cached under.

    Tables in hand last for one comparison, and so need no hashes.
    """

    def real(self) -> Events: ...
    def holdout(self, real: Events) -> Events | None: ...
    def synthetic(self, partition: Partition, real: Events, cache: Cache) -> Events: ...

    def real_sources(self) -> list[Source]:
        """Every real table as it was given, with no row dropped or sampled out: the real one, then any holdout."""

    def synthetic_source(self, partition: Partition, cache: Cache) -> Source | None:
        """The generator's table as it was given. A reference has none."""

    def generators(self) -> Mapping[str, Generated]:
        """Each generator's own settings."""

    def calibrated(self, generator: str) -> bool:
        """Whether its tables are calibrated on the rules."""
        return self.generators().get(generator, Generated()).calibrate

    def real_unchanged(self) -> AbstractContextManager[None]:
        """Fails at its end if the real table is no longer the one that `real_ingredients` hashed."""
        return nullcontext()

    def synthetic_unchanged(self, partition: Partition) -> AbstractContextManager[None]:
        """The same for a generator's file."""
        return nullcontext()

    def real_ingredients(self) -> Ingredients:
        return {}

    def holdout_ingredients(self) -> Ingredients:
        return {}

    def synthetic_ingredients(self, partition: Partition) -> Ingredients:
        return {}

    def audit_ingredients(self, command: Command) -> Ingredients:
        """What `trained_on` depends on beside the training data and the seed."""
        return {}

    def trained_on(self, command: Command, training: Events, conditions: Sequence[str], seed: int) -> Source:
        """The command's table for these rows in place of the real ones, and these further rules. It is not stored."""
        raise TypeError("only a project has commands")

    def is_yardstick(self, generator: str) -> bool:
        """Whether it is a reference that is built from real rows."""
        return False

    def assignments(self) -> dict[str, Mode]:
        """By generator, how its rows get entities. Only those that have their own setting are listed."""
        return {name: given.assignment for name, given in self.generators().items() if given.assignment}

    def prepare(self, partition: Partition, cache: Cache) -> None:
        """Do what must happen before the partition's ingredients are known."""
        return None


@dataclass
class Tables(Inputs):
    """Tables in hand, as `evaluate` is given them."""

    reading: Method
    real_source: Source
    synthetic_sources: dict[str, Source]
    holdout_source: Source | None = None
    settings: dict[str, Generated] = field(default_factory=dict)
    """Of the generators that have any. The model has no source."""

    def generators(self) -> Mapping[str, Generated]:
        return self.settings

    def real(self) -> Events:
        return real_within_memory(self.real_source, self.reading)

    def holdout(self, real: Events) -> Events | None:
        return _holdout(self.holdout_source, real, self.reading) if self.holdout_source else None

    def synthetic(self, partition: Partition, real: Events, cache: Cache) -> Events:
        return synthetic_within_memory(self.synthetic_sources[partition.generator], real, self.reading)

    def real_sources(self) -> list[Source]:
        return [source for source in (self.real_source, self.holdout_source) if source]

    def synthetic_source(self, partition: Partition, cache: Cache) -> Source | None:
        return self.synthetic_sources[partition.generator]


def stamp(path: Path) -> Stamp:
    """Each file's name, size and time of change. It differs whenever the content may, and costs no reading."""
    try:
        statuses = [(file, file.stat()) for file in files_in(path)]
    except OSError:
        return []
    return [(str(file), status.st_size, status.st_mtime_ns) for file, status in statuses]


def named_tables(project: Project) -> list[File]:
    """The real table, any holdout, and each generator's file for each seed."""
    config = project.config
    files = [generator for generator in config.generators.values() if isinstance(generator, File)]
    generated = [file.for_seed(seed) for file in files for seed in config.seeds]
    return [file for file in (config.real, config.holdout, *generated) if file]


def input_paths(project: Project) -> list[Path]:
    """The config, and the tables, rule files and commands' inputs that it names. A database behind a URL has none."""
    config, folder = project.config, project.file.parent
    paths = [project.file]
    for file in named_tables(project):
        paths += open_file(file, folder, None).paths()
    paths += watched_files(config.rules, folder)
    for generator in config.generators.values():
        if isinstance(generator, Command):
            paths += map(project.path, generator.inputs)
    return list(dict.fromkeys(paths))


@dataclass
class Files(Inputs):
    """A project's inputs. Each is hashed once."""

    project: Project
    store: Store
    fetch: str = ""
    """All who give the same name here read one fetch of each database."""
    log: Callable[[str], object] = logging.getLogger("synfid").debug
    _hashes: dict[object, tuple[list[Stamp], str]] = field(default_factory=dict)
    _outputs: dict[str, str] = field(default_factory=dict)
    _fetch_errors: dict[str, str] = field(default_factory=dict)

    def source(self, file: File) -> Source:
        """The table that the config describes as `file`, opened. A database's rows are kept in the store."""
        config = self.project.config
        source = open_file(file, self.project.file.parent, config.columns["time"], config.ignore)
        if isinstance(source, Database):
            tables = (config.real, config.holdout, *config.generators.values())
            urls = [table.url for table in tables if isinstance(table, File)]
            source.kept = Fetches(self.store, self.fetch, urls.index(file.url), self._fetch_errors)
        return source

    def _stamps(self, file: File | str) -> list[Stamp]:
        """The `stamp` of each path of a table, or of a command's input. A database has none."""
        if isinstance(file, str):
            return [stamp(self.project.path(file))]
        source = self.source(file)
        return [] if isinstance(source, Database) else [stamp(path) for path in source.paths()]

    def fingerprint(self, file: File | str) -> str:
        """A hash of the content of a table, or of a command's input."""
        identity = _identity(file)
        if identity not in self._hashes:
            stamps = self._stamps(file)  # Taken first, so that a change during the hashing shows later.
            content = (
                content_hash(self.project.path(file)) if isinstance(file, str) else self.source(file).fingerprint()
            )
            self._hashes[identity] = stamps, content
        return self._hashes[identity][1]

    @contextmanager
    def _unchanged(self, *files: File | str) -> Iterator[None]:
        """Fail if a file has changed since it was hashed, as its result would be stored under the old hash."""
        yield
        for file in files:
            hashed = self._hashes.get(_identity(file))
            if hashed and self._stamps(file) != hashed[0]:
                name = file if isinstance(file, str) else self.source(file).shown
                raise InputError(f"{name} changed while it was being read. Run again once it is complete.")

    def clean(self) -> tuple[int, int]:
        """Remove the rows fetched from databases, but for the present ones. Returns the files and bytes removed."""
        databases = [file for file in named_tables(self.project) if isinstance(self.source(file), Database)]
        return Fetches(self.store, self.fetch).clean({self.fingerprint(file) for file in databases})

    def _of_file(self, file: File, what: str) -> Ingredients:
        """The hashes of a table's content and of how it is read. `what` names the table to users."""
        return {what: self.fingerprint(file), f"how {what} is read": digest(self.source(file).describe())}

    def real_unchanged(self) -> AbstractContextManager[None]:
        return self._unchanged(self.project.config.real)

    def synthetic_unchanged(self, partition: Partition) -> AbstractContextManager[None]:
        """A context that fails if the partition's file changes within it. Only a generator that is a file can."""
        generator = self.project.config.generators[partition.generator]
        return self._unchanged(generator.for_seed(partition.seed)) if isinstance(generator, File) else nullcontext()

    def real_ingredients(self) -> Ingredients:
        """What the typed real table depends on, by name: its file, how that is read, and any limit on memory."""
        config = self.project.config
        settings = [config.model_dump(include=set(Reading.model_fields)), config.names_zone]
        memory = {"the memory": str(int(config.memory))} if config.memory else {}
        return self._of_file(config.real, "the real file") | {"the columns": digest(settings)} | memory

    def holdout_ingredients(self) -> Ingredients:
        holdout = self.project.config.holdout
        return self._of_file(holdout, "the holdout file") if holdout else {}

    def command_ingredients(self, partition: Partition) -> Ingredients | None:
        """What a command's output depends on, or None if the generator is no command."""
        generator = self.project.config.generators[partition.generator]
        if not isinstance(generator, Command):
            return None
        given = {"the real file": self.fingerprint(self.project.config.real), "the seed": str(partition.seed)}
        read = self.real_ingredients() if generator.takes("real_parquet") else {}
        return self._of_command(generator) | given | read

    def _of_command(self, command: Command) -> Ingredients:
        """What a command's output depends on, by name: its words, its input files, and any rules that it is given."""
        inputs = {name: self.fingerprint(name) for name in command.inputs}
        ingredients = {"the command": digest(command.command), "the command's inputs": digest(inputs)}
        if command.takes("rules"):
            entries = self.project.config.rules
            files = [self.fingerprint(str(file)) for file in watched_files(entries, self.project.file.parent)]
            ingredients["the rules that the command is given"] = digest([entries, files])
        return ingredients

    def audit_ingredients(self, command: Command) -> Ingredients:
        return self._of_command(command) | {"how the command's output is read": digest(_options(command).model_dump())}

    def synthetic_ingredients(self, partition: Partition) -> Ingredients:
        """What a generator's table depends on, by name. The plan quotes those names when it says what has changed."""
        generator = self.project.config.generators[partition.generator]
        if isinstance(generator, File):
            return self._of_file(generator.for_seed(partition.seed), "the generator's file")
        if isinstance(generator, Reference):
            return {"the reference generator": generator.reference, "the seed": str(partition.seed)}
        if isinstance(generator, Histories):
            return {"the model's settings": digest([generator.model, generator.scale]), "the seed": str(partition.seed)}
        # By the output's content, as a command may give another table each time.
        key = self.command_key(partition)
        manifest = None if key in self._outputs else self.store.verified(key)
        if manifest:
            self._outputs[key] = manifest.sha256
        output, how = self._outputs.get(key, f"awaited from {key}"), digest(_options(generator).model_dump())
        return {"the command's output": output, "how the command's output is read": how}

    def is_yardstick(self, generator: str) -> bool:
        given = self.project.config.generators[generator]
        return isinstance(given, Reference) and given.reference in YARDSTICKS

    def generators(self) -> Mapping[str, Generated]:
        return self.project.config.generators

    def command_key(self, partition: Partition) -> str:
        """The key under which the store keeps the output of the partition's command."""
        return digest(["generator_output", self.command_ingredients(partition)])

    def regenerate(self, partition: Partition, *, unless_made_by: str | None = None) -> None:
        """Forget a command's output, so that it runs again. One from the batch of runs `unless_made_by` is kept."""
        key = self.command_key(partition)
        manifest = self.store.verified(key)
        if manifest and manifest.by == unless_made_by:
            return
        self.store.drop(key)
        self._outputs.pop(key, None)

    def _generated(self, partition: Partition, generator: Command, cache: Cache) -> pa.Table:
        """The command's output, from the store or else by running it."""

        def real() -> pa.Table:
            return self._for_commands(self.real())

        def run() -> pa.Table:
            scratch = self.store.subfolder("scratch")
            with self._unchanged(self.project.config.real, *generator.inputs):
                return run_command(generator, self.project, partition.seed, scratch, self.log, real)

        return cache.get(self.command_key(partition), TABLE, run)

    def _for_commands(self, real: Events) -> pa.Table:
        """What a command finds under {real_parquet}."""
        config = self.project.config
        joint_entity = [config.columns["entity"]] if config.entity_columns else []
        return as_read(real, without=[*config.derive, *joint_entity])

    def trained_on(self, command: Command, training: Events, conditions: Sequence[str], seed: int) -> Source:
        """Run a command on `training` in place of the real table, with these further rules. Its table is not stored."""
        # A command that takes {real} gets a stand-in in the real file's own format.
        stand_in, scratch = None, self.store.subfolder("scratch")
        if command.takes("real") and self.project.config.real.path.lower().endswith(".parquet"):
            sink = pa.BufferOutputStream()
            pq.write_table(as_source(training), sink)
            stand_in = bytes(sink.getvalue())
        elif command.takes("real"):
            stand_in = as_source_csv(training)
        with self._unchanged(*command.inputs):
            real = partial(self._for_commands, training)
            table = run_command(command, self.project, seed, scratch, self.log, real, stand_in, conditions)
        return open_table(table, "the command's output", _options(command))

    def prepare(self, partition: Partition, cache: Cache) -> None:
        """Run the partition's command, if it has one whose output is not known yet, since the keys depend on that."""
        generator = self.project.config.generators[partition.generator]
        if isinstance(generator, Command) and self.command_key(partition) not in self._outputs:
            self._generated(partition, generator, cache)

    def real(self) -> Events:
        file = self.project.config.real
        with self._unchanged(file):
            return real_within_memory(self.source(file), self.project.config)

    def holdout(self, real: Events) -> Events | None:
        file = self.project.config.holdout
        if not file:
            return None
        with self._unchanged(file):
            return _holdout(self.source(file), real, self.project.config)

    def real_sources(self) -> list[Source]:
        config = self.project.config
        return [self.source(file) for file in (config.real, config.holdout) if file]

    def synthetic_source(self, partition: Partition, cache: Cache) -> Source | None:
        """The partition's cells as they were given: its file, or its command's output. None for any other generator."""
        generator = self.project.config.generators[partition.generator]
        if isinstance(generator, Command):
            return open_table(self._generated(partition, generator, cache), "the command's output", _options(generator))
        return self.source(generator.for_seed(partition.seed)) if isinstance(generator, File) else None

    def synthetic(self, partition: Partition, real: Events, cache: Cache) -> Events:
        """A generator's table in the real one's types, or a sample of it if it is too large for memory."""
        config = self.project.config
        generator = config.generators[partition.generator]
        if isinstance(generator, Reference):
            return derived_anew(generate(generator.reference, real, partition.seed), config)
        source = self.synthetic_source(partition, cache)
        assert source
        imitates_sample = isinstance(generator, Command) and generator.takes("real_parquet")  # It saw only that.
        with self.synthetic_unchanged(partition):
            return synthetic_within_memory(source, real, config, imitates_sample=imitates_sample)


def real_within_memory(source: Source, method: Method) -> Events:
    """The real table, or the sample of a large one."""
    return within_memory(source, method, partial(read_real, source), real=True)


def _holdout(source: Source, real: Events, method: Method) -> Events:
    return within_memory(source, method, partial(read_holdout, source, real))


def synthetic_within_memory(source: Source, real: Events, method: Method, *, imitates_sample: bool = False) -> Events:
    """A synthetic table, or the sample of a large one. The project's `sample` spares one that `imitates_sample`."""
    if imitates_sample and method.sample:
        return read_synthetic(source, real, method.model_copy(update={"sample": None}))
    return within_memory(source, method, partial(read_synthetic, source, real))


def _identity(file: File | str) -> object:
    """What tells one input from another, whatever its options for reading."""
    return file if isinstance(file, str) else (file.path, file.url, file.table, file.query)


def _options(command: Command) -> ReadOptions:
    return ReadOptions(**command.model_dump(include=set(ValueOptions.model_fields)))
