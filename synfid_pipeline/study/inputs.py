"""Where a study's tables come from: a project's files and generators, or two tables in hand."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from ..config.method import Partition
from ..config.project import Project
from ..config.sources import Command, File, ReadOptions, Reference
from ..engine.rules import rule_files
from ..errors import InputError
from ..generators.command import run_command
from ..generators.references import generate
from ..tables.events import Events
from ..tables.loading import load_synthetic
from ..tables.sources import Source, open_table
from .cache import TABLE, Cache
from .store import Store, digest

Ingredients = dict[str, str]
"""A hash of each thing that a result depends on, under the name that users know it by."""


class Inputs(Protocol):
    def real_ingredients(self) -> Ingredients: ...
    def synthetic_ingredients(self, partition: Partition) -> Ingredients: ...
    def real(self, load: Callable[[Source], Events]) -> Events: ...
    def synthetic(self, partition: Partition, real: Events, cache: Cache) -> Events: ...
    def prepare(self, partition: Partition, cache: Cache) -> None:
        """Do what must happen before the partition's ingredients are known."""


@dataclass
class Tables:
    """Two tables in hand."""

    real_source: Source
    synthetic_source: Source
    time_unit: Any

    def real_ingredients(self) -> Ingredients:
        return {}

    def synthetic_ingredients(self, partition: Partition) -> Ingredients:
        return {}

    def real(self, load: Callable[[Source], Events]) -> Events:
        return load(self.real_source)

    def synthetic(self, partition: Partition, real: Events, cache: Cache) -> Events:
        return load_synthetic(self.synthetic_source, real, self.time_unit)

    def prepare(self, partition: Partition, cache: Cache) -> None:
        """Both tables are there already."""


def files_in(path: Path) -> list[Path]:
    """Links to folders are followed, as the Parquet reader follows them."""
    if not path.is_dir():
        return [path]
    found = []
    for own in sorted(path.iterdir()):
        leads_back = own.is_symlink() and any(own.resolve() == above.resolve() for above in own.parents)
        if not own.name.startswith((".", "__pycache__")) and (own.is_file() or (own.is_dir() and not leads_back)):
            found += files_in(own)
    return found


def stamp(path: Path) -> list[Any]:
    """Changes whenever the content may have, and costs no reading."""
    try:
        return [[str(file), (about := file.stat()).st_size, about.st_mtime_ns] for file in files_in(path)]
    except OSError:
        return []


def input_paths(project: Project) -> list[Path]:
    config = project.config
    paths = [project.file, project.path(config.real.path)]
    paths += [path for entry in config.rules for path in rule_files(entry, project.file.parent).values()]
    for generator in config.generators.values():
        if isinstance(generator, File):
            paths += [project.path(generator.for_seed(seed).path) for seed in config.seeds]
        elif isinstance(generator, Command):
            paths += map(project.path, generator.inputs)
    return list(dict.fromkeys(paths))


def open_file(project: Project, file: File) -> Source:
    return open_table(project.path(file.path), file.path, file, time_column=project.config.columns["time"])


@dataclass
class Files:
    """A project's inputs. Each file is hashed once, by content, so touching it changes nothing."""

    project: Project
    store: Store
    log: Callable[[str], object] = logging.getLogger("synfid").debug
    _hashes: dict[Path, tuple[list[Any], str]] = field(default_factory=dict)
    _outputs: dict[str, str] = field(default_factory=dict)

    def content(self, relative: str) -> str:
        if (path := self.project.path(relative)) not in self._hashes:
            before, hashes = stamp(path), []
            try:
                for file in files_in(path):
                    with file.open("rb") as stream:
                        hashes.append((str(file.relative_to(path)), hashlib.file_digest(stream, "sha256").hexdigest()))
            except OSError:
                hashes = [(".", "unreadable")]
            self._hashes[path] = before, digest(hashes) if path.is_dir() else hashes[0][1]
        return self._hashes[path][1]

    @contextmanager
    def _unchanged(self, *names: str) -> Iterator[None]:
        """Otherwise a new file's result would be stored under the old file's hash."""
        yield
        for name in names:
            if stamp(path := self.project.path(name)) != self._hashes[path][0]:
                raise InputError(f"{name} changed while it was being read. Run again once it is complete.")

    def _of_file(self, file: File, what: str) -> Ingredients:
        options = file.model_dump(exclude={"path"}), Path(file.path).suffixes[-2:]
        return {what: self.content(file.path), f"how {what} is read": digest(options)}

    def real_ingredients(self) -> Ingredients:
        return self._of_file(self.project.config.real, "the real file")

    def command_ingredients(self, partition: Partition) -> Ingredients | None:
        if not isinstance(generator := self.project.config.generators[partition.generator], Command):
            return None
        return {
            "the command": digest(generator.command),
            "the command's inputs": digest({name: self.content(name) for name in generator.inputs}),
            "the real file": self.content(self.project.config.real.path),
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
        return {"the command's output": self._outputs.get(key, f"awaited from {key}")}

    def command_key(self, partition: Partition) -> str:
        return digest(["generator_output", self.command_ingredients(partition)])

    def regenerate(self, partition: Partition) -> None:
        self.store.drop(key := self.command_key(partition))
        self._outputs.pop(key, None)

    def _generated(self, partition: Partition, generator: Command, cache: Cache) -> Any:
        def run() -> Any:
            with self._unchanged(self.project.config.real.path, *generator.inputs):
                return run_command(generator, self.project, partition.seed, self.store.subfolder("scratch"), self.log)

        return cache.get(self.command_key(partition), TABLE, run)

    def prepare(self, partition: Partition, cache: Cache) -> None:
        generator = self.project.config.generators[partition.generator]
        if isinstance(generator, Command) and self.command_key(partition) not in self._outputs:
            self._generated(partition, generator, cache)

    def real(self, load: Callable[[Source], Events]) -> Events:
        with self._unchanged((file := self.project.config.real).path):
            return load(open_file(self.project, file))

    def synthetic(self, partition: Partition, real: Events, cache: Cache) -> Events:
        generator, unit = self.project.config.generators[partition.generator], self.project.config.time_unit
        if isinstance(generator, Reference):
            return generate(generator.reference, real, partition.seed)
        if isinstance(generator, Command):
            table = self._generated(partition, generator, cache)
            return load_synthetic(open_table(table, "the command's output", ReadOptions()), real, unit)
        with self._unchanged((file := generator.for_seed(partition.seed)).path):
            return load_synthetic(open_file(self.project, file), real, unit)
