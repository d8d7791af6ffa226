"""What a run has to do. The store decides that, as Dagster's own staleness is not transitive.

A `Task` is one cached result of a step, and a `Partition` one generator with one seed.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ..config.method import Partition
from .step import Task
from .study import Study


@dataclass(frozen=True)
class RunPlan:
    """The stale tasks: those of the real table, those of each partition, and the final ones that sum all up."""

    real: list[Task]
    partitions: dict[Partition, list[Task]]
    """Only those with something to do."""
    final: list[Task]

    @classmethod
    def of(cls, study: Study, partitions: Iterable[Partition]) -> Self:
        """What it takes to bring these partitions, and the summary, up to date."""
        stale = {}
        for partition in partitions:
            tasks = study.ledger.stale(study.of_partition(partition))
            if tasks:
                stale[partition] = tasks
        return cls(
            real=study.ledger.stale(study.of_real()),
            partitions=stale,
            final=study.ledger.stale(study.final_steps(assuming_finished=stale)),
        )

    @property
    def steps(self) -> list[Task]:
        return [*self.real, *(step for steps in self.partitions.values() for step in steps), *self.final]

    def reasons(self, study: Study) -> list[tuple[Task, str]]:
        """The steps that the store lacks, and why. Any others only need recording in Dagster's history."""
        return [(step, study.ledger.why(step)) for step in self.steps if not study.store.verified(step.key)]
