"""A project's study: which partitions are finished or failed, and the files that follow from that.

A *partition* is one generator with one seed. A `Task` is one result of a step, which the store keeps under a hash of
its inputs. `Work` is what a step is given: the settings, rules, inputs and cache.
"""

import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from ..config.method import Partition
from ..config.project import Project
from ..config.sources import Command, Histories
from ..engine.rules import load_rules
from ..errors import InputError
from ..report import tables
from ..report.handovers import with_handovers
from ..report.page import with_changes
from ..results.changes import Changes
from ..results.summary import Summary
from ..store.cache import Cache
from ..store.entries import Store, digest, read_json, write_atomically
from ..synthesis.privacy.declared import verbatim_of
from . import graph
from .inputs import Files, files_in, input_paths, named_tables
from .overwriting import refuse_overwriting_project
from .records.failures import shareable
from .records.history import History
from .records.ledger import Ledger
from .records.receipts import handed_over
from .step import Outcomes, Task, Work
from .steps.report import report
from .steps.results import check_settings, leaderboard, results_of


class Study:
    """A project with its rules, its input files and its store. It reads each input once, and so sees no later edit."""

    def __init__(self, project: Project, invocation: str | None = None) -> None:
        """`invocation` names the batch of runs that this belongs to. By default it is a new one."""
        self.project, self.config = project, project.config
        self.invocation = invocation or uuid.uuid4().hex
        self.store = Store.of(project)
        self.ledger = Ledger(project.dagster_home / "materialized", self.store)
        self.history = History.of(project)
        self.files = Files(project, self.store, self.invocation)
        self.rules = load_rules(self.config.rules, self.config.columns, project.file.parent, self._real_columns)
        self.work = Work(self.config, self.rules, self.files, Cache(self.store, self.invocation))

    def _real_columns(self) -> list[str]:
        """Their names settle what some rules mean, so under `epsilon` no row may bear on them."""
        source = self.files.source(self.config.real)
        is_private = any(isinstance(each, Histories) and each.epsilon for each in self.config.generators.values())
        return (verbatim_of(source, self.config) if is_private else source).names

    @classmethod
    def load(cls, file: Path, invocation: str | None = None) -> Self:
        return cls(Project.load(file), invocation)

    def on(self, partition: Partition) -> Work:
        """What the steps of one partition work with. A partition that the config lacks is an InputError."""
        self.config.select([partition.generator], [partition.seed])
        return self.work.on(partition)

    def check(self) -> None:
        """Raise an InputError if the settings or the rules do not fit the real table."""
        check_settings(self.work)

    def of_real(self) -> list[Task]:
        """The tasks that all partitions share, as they concern only the real table."""
        return [task for step in graph.REAL for task in step.tasks(self.work)]

    def of_partition(self, partition: Partition) -> list[Task]:
        """A partition's tasks, starting with the call of its generator's command, if it has one."""
        command, work = self.files.command_ingredients(partition), self.work.on(partition)
        tasks = [task for step in graph.PARTITIONED for task in step.tasks(work)]
        return [Task("generator_output", command, partition), *tasks] if command else tasks

    def computed_now(self, task: Task) -> bool:
        """Whether this batch of runs computed the task's result, rather than an earlier one."""
        manifest = self.store.verified(task.key)
        return manifest is not None and manifest.by == self.invocation

    def _results_key(self, partition: Partition) -> str:
        """A hash of all that a partition's results depend on. A failure is filed under it, so edits clear it."""
        return digest([partition, [step.key for step in results_of(self.work.on(partition))]])

    def _failure_file(self, partition: Partition) -> Path:
        return self.store.folder / "failures" / f"{self._results_key(partition)}.json"

    def record_failure(self, partition: Partition, error: str) -> None:
        """Keep a partition's error in the store, under the inputs that gave it."""
        self.store.subfolder("failures")
        write_atomically(self._failure_file(partition), json.dumps(error).encode(), "the store")

    @contextmanager
    def recording_failure(self, partition: Partition) -> Iterator[None]:
        """An error in the block becomes the partition's failure, and is raised again. Ctrl-C is no failure."""
        try:
            yield
        except Exception as error:
            expected = isinstance(error, InputError)
            self.record_failure(partition, str(error) if expected else f"{type(error).__name__}: {error}")
            raise

    def forget_failure(self, partition: Partition) -> None:
        self._failure_file(partition).unlink(missing_ok=True)

    def failure(self, partition: Partition) -> str | None:
        """The error that the partition's present inputs gave, in full. It may quote real data."""
        error = read_json(self._failure_file(partition))
        return error if isinstance(error, str) else None

    def finished(self, partition: Partition) -> bool:
        """Whether the store has all of a partition's results for today's inputs."""
        return all(self.store.verified(step.key) for step in results_of(self.work.on(partition)))

    @cached_property
    def _finished(self) -> set[Partition]:
        """The partitions that were finished when this was first asked, and those evaluated here since."""
        return set(filter(self.finished, self.config.partitions))

    @cached_property
    def _paths(self) -> list[str]:
        """The paths of the tables and of the commands' inputs, as the config spells them."""
        commands = [generator for generator in self.config.generators.values() if isinstance(generator, Command)]
        tables = [table.path for table in named_tables(self.project)]
        return [*tables, *(path for command in commands for path in command.inputs)]

    def final(self, assuming_finished: Iterable[Partition] = ()) -> Work:
        """What the steps that sum up all partitions work with: which are finished, failed and pending.

        What those steps make is shared, so they never see an error in full. A plan passes as `assuming_finished` the
        partitions that it will run first.
        """
        finished = {*self._finished, *assuming_finished}
        failed, pending = [], []
        for partition in self.config.partitions:
            if partition in finished:
                continue
            error = self.failure(partition)
            if error:
                failed.append((partition, shareable(error, self._paths)))
            else:
                pending.append(partition)
        return replace(self.work, outcomes=Outcomes(sorted(finished), failed, pending))

    def evaluate_pending(self) -> None:
        """Evaluate here, one by one, the partitions that have neither a result nor a failure."""
        pending = self.final().outcomes.pending
        if pending:
            self.check()  # A mistake on the real side is no generator's failure.
        for partition in pending:
            self.files.log(f"Evaluating {partition}")
            # A cache for each, so that memory does not grow with the number of partitions.
            work = replace(self.work, cache=Cache(self.store, self.invocation)).on(partition)
            try:
                with self.recording_failure(partition):
                    for step in graph.PARTITIONED:
                        step.each(work)
            except Exception as error:
                self.files.log(f"{partition} failed: {error}")
            else:
                self._finished.add(partition)

    def final_steps(self, assuming_finished: Iterable[Partition] = ()) -> list[Task]:
        """The tasks that sum up all partitions. `assuming_finished` is as in `final`."""
        work = self.final(assuming_finished)
        return [task for step in graph.FINAL for task in step.tasks(work)]

    def summary(self) -> Summary:
        return leaderboard.get(self.final())

    def changes(self) -> Changes | None:
        """What changed since the evaluation before, if there is one. Publishing does not alter the answer."""
        return self.history.changes(self.summary().to_json(), self.invocation)

    def _outdated_files(self) -> dict[Path, bytes]:
        """The new content of each file in the output folder that is missing or differs from it."""
        summary = self.summary()
        page = with_changes(report.get(self.final()), self.changes())
        texts = {"report.html": with_handovers(page, handed_over(self.store, self.final())), **tables.files(summary)}
        texts["summary.json"] = tables.summary_json(summary)
        files = {self.project.output / name: text.encode() for name, text in texts.items()}
        return {path: content for path, content in files.items() if not path.is_file() or path.read_bytes() != content}

    def published(self) -> bool:
        """Whether the output folder is in line with the store."""
        return not self._outdated_files()

    def publish(self) -> None:
        """Bring the output folder in line with the store."""
        with self.store.lock("publish"):  # Two runs at once must not leave a mix of their files.
            files = self._outdated_files()
            new_summary = files.get(self.history.published)
            if new_summary:
                self.history.keep(json.loads(new_summary), new_summary, self.invocation)
            self.write(files)

    def write(self, files: dict[Path, bytes]) -> None:
        """Write each file atomically, unless one would overwrite an input of the project."""
        refuse_overwriting_project(files, self.project)
        for path, content in files.items():
            write_atomically(path, content)

    def _inputs(self) -> set[Path]:
        """The resolved path of every file that the project reads."""
        return {file.resolve() for path in input_paths(self.project) for file in files_in(path)}

    def all_steps(self) -> list[Task]:
        """Every task of the project, in an order in which they can run: real side, partitions, results."""
        partitioned = [step for partition in self.config.partitions for step in self.of_partition(partition)]
        return [*self.of_real(), *partitioned, *self.final_steps()]

    def clean(self) -> tuple[int, int]:
        """Remove from the store what today's inputs do not lead to. Returns the number of files, and their bytes."""
        if self.files.fingerprint(self.config.real) == "unreadable":
            raise InputError(
                f"{self.files.source(self.config.real).shown} cannot be read, so every entry would look unreferenced"
            )
        roots = [task.key for task in self.all_steps()]
        roots += [self._results_key(partition) for partition in self.config.partitions]
        return self.store.clean(roots, self._inputs(), also=self.files.clean)
