"""Where a study's tables come from: a project's sources and generators, or tables in hand."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from ..config.method import Partition
from ..config.project import Project
from ..config.reading import Reading
from ..config.sources import Command, File, ReadOptions, Reference, ValueOptions
from ..engine.rule_files import watched_files
from ..errors import InputError
from ..generators.command import run_command
from ..generators.references import YARDSTICKS, generate
from ..tables.events import Events
from ..tables.loading import load_holdout, load_real, load_synthetic
from ..tables.sources import Source, open_table
from ..tables.sources.base import content_hash, files_in
from .cache import TABLE, Cache
from .store import Store, digest

Ingredients = dict[str, str]
"""A hash of each thing that a result depends on, under the name that users know it by."""
Stamp = list[tuple[str, int, int]]


class Inputs(Protocol):
    """Tables in hand last for one comparison, and so need no ingredients."""

    def real(self) -> Events: ...
    def holdout(self, real: Events) -> Events | None: ...
    def synthetic(self, partition: Partition, real: Events, cache: Cache) -> Events: ...

    def real_ingredients(self) -> Ingredients:
        return {}

    def holdout_ingredients(self) -> Ingredients:
        return {}

    def synthetic_ingredients(self, partition: Partition) -> Ingredients:
        return {}

    def is_yardstick(self, generator: str) -> bool:
        """Whether it is a reference that is built from real rows."""
        return False

    def prepare(self, partition: Partition, cache: Cache) -> None:
        """Do what must happen before the partition's ingredients are known."""
        return None


@dataclass
class Tables(Inputs):
    reading: Reading
    real_source: Source
    synthetic_sources: dict[str, Source]
    holdout_source: Source | None = None

    def real(self) -> Events:
        return load_real(self.real_source, self.reading)

    def holdout(self, real: Events) -> Events | None:
        return load_holdout(self.holdout_source, real, self.reading) if self.holdout_source else None

    def synthetic(self, partition: Partition, real: Events, cache: Cache) -> Events:
        return load_synthetic(self.synthetic_sources[partition.generator], real, self.reading)


def stamp(path: Path) -> Stamp:
    """Changes whenever the content may have, and costs no reading."""
    try:
        return [(str(file), (about := file.stat()).st_size, about.st_mtime_ns) for file in files_in(path)]
    except OSError:
        return []


def input_paths(project: Project) -> list[Path]:
    config = project.config
    paths = [project.file, *(project.path(file.path) for file in (config.real, config.holdout) if file)]
    paths += watched_files(config.rules, project.file.parent)
    for generator in config.generators.values():
        if isinstance(generator, File):
            paths += [project.path(generator.for_seed(seed).path) for seed in config.seeds]
        elif isinstance(generator, Command):
            paths += map(project.path, generator.inputs)
    return list(dict.fromkeys(paths))


@dataclass
class Files(Inputs):
    """A project's inputs. Each is hashed once."""

    project: Project
    store: Store
    invocation: str = ""
    log: Callable[[str], object] = logging.getLogger("synfid").debug
    _hashes: dict[str, tuple[Stamp, str]] = field(default_factory=dict)
    _outputs: dict[str, str] = field(default_factory=dict)

    def source(self, file: File) -> Source:
        return open_table(self.project.path(file.path), file.path, file, self.project.config.columns["time"])

    def fingerprint(self, file: File | str) -> str:
        """Of a table, or of a command's input."""
        path = self.project.path(name := file if isinstance(file, str) else file.path)
        if name not in self._hashes:
            before = stamp(path)
            self._hashes[name] = (
                before,
                content_hash(path) if isinstance(file, str) else self.source(file).fingerprint(),
            )
        return self._hashes[name][1]

    @contextmanager
    def _unchanged(self, *names: str) -> Iterator[None]:
        """Otherwise a new file's result would be stored under the old file's hash."""
        yield
        for name in self._hashes.keys() & names:
            if stamp(self.project.path(name)) != self._hashes[name][0]:
                raise InputError(f"{name} changed while it was being read. Run again once it is complete.")

    def _of_file(self, file: File, what: str) -> Ingredients:
        return {what: self.fingerprint(file), f"how {what} is read": digest(self.source(file).describe())}

    def real_ingredients(self) -> Ingredients:
        settings = self.project.config.model_dump(include=set(Reading.model_fields))
        return self._of_file(self.project.config.real, "the real file") | {"the columns": digest(settings)}

    def holdout_ingredients(self) -> Ingredients:
        return self._of_file(file, "the holdout file") if (file := self.project.config.holdout) else {}

    def command_ingredients(self, partition: Partition) -> Ingredients | None:
        if not isinstance(generator := self.project.config.generators[partition.generator], Command):
            return None
        return {
            "the command": digest(generator.command),
            "the command's inputs": digest({name: self.fingerprint(name) for name in generator.inputs}),
            "the real file": self.fingerprint(self.project.config.real),
            "the seed": str(partition.seed),
        }

    def synthetic_ingredients(self, partition: Partition) -> Ingredients:
        generator = self.project.config.generators[partition.generator]
        if isinstance(generator, File):
            return self._of_file(generator.for_seed(partition.seed), "the generator's file")
        if isinstance(generator, Reference):
            return {"the reference generator": generator.reference, "the seed": str(partition.seed)}
        # By the output's content, as a command may give another table each time.
        if (key := self.command_key(partition)) not in self._outputs and (manifest := self.store.verified(key)):
            self._outputs[key] = manifest.sha256
        output, how = self._outputs.get(key, f"awaited from {key}"), digest(_options(generator).model_dump())
        return {"the command's output": output, "how the command's output is read": how}

    def is_yardstick(self, generator: str) -> bool:
        return (
            isinstance(given := self.project.config.generators[generator], Reference) and given.reference in YARDSTICKS
        )

    def command_key(self, partition: Partition) -> str:
        return digest(["generator_output", self.command_ingredients(partition)])

    def regenerate(self, partition: Partition) -> None:
        self.store.drop(key := self.command_key(partition))
        self._outputs.pop(key, None)

    def _generated(self, partition: Partition, generator: Command, cache: Cache) -> pa.Table:
        def run() -> pa.Table:
            with self._unchanged(self.project.config.real.path, *generator.inputs):
                return run_command(generator, self.project, partition.seed, self.store.subfolder("scratch"), self.log)

        return cache.get(self.command_key(partition), TABLE, run)

    def prepare(self, partition: Partition, cache: Cache) -> None:
        generator = self.project.config.generators[partition.generator]
        if isinstance(generator, Command) and self.command_key(partition) not in self._outputs:
            self._generated(partition, generator, cache)

    def real(self) -> Events:
        with self._unchanged((file := self.project.config.real).path):
            return load_real(self.source(file), self.project.config)

    def holdout(self, real: Events) -> Events | None:
        if not (file := self.project.config.holdout):
            return None
        with self._unchanged(file.path):
            return load_holdout(self.source(file), real, self.project.config)

    def synthetic(self, partition: Partition, real: Events, cache: Cache) -> Events:
        generator = (config := self.project.config).generators[partition.generator]
        if isinstance(generator, Reference):
            return generate(generator.reference, real, partition.seed)
        if isinstance(generator, Command):
            table = self._generated(partition, generator, cache)
            return load_synthetic(open_table(table, "the command's output", _options(generator)), real, config)
        with self._unchanged((file := generator.for_seed(partition.seed)).path):
            return load_synthetic(self.source(file), real, config)


def _options(command: Command) -> ReadOptions:
    return ReadOptions(**command.model_dump(include=set(ValueOptions.model_fields)))
