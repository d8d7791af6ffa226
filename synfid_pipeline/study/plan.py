"""What a run has to do. The store decides that, as Dagster's own staleness is not transitive."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ..config.method import Partition
from .step import Task
from .study import Study


@dataclass(frozen=True)
class Plan:
    real: list[Task]
    partitions: dict[Partition, list[Task]]
    """Only those with something to do."""
    final: list[Task]

    @classmethod
    def of(cls, study: Study, partitions: Iterable[Partition]) -> Self:
        stale = {
            partition: steps for partition in partitions if (steps := study.ledger.stale(study.of_partition(partition)))
        }
        return cls(
            study.ledger.stale(study.of_real()),
            stale,
            study.ledger.stale(study.final_steps(assuming_finished=stale)),
        )

    @property
    def steps(self) -> list[Task]:
        return [*self.real, *(step for steps in self.partitions.values() for step in steps), *self.final]

    def reasons(self, study: Study) -> list[tuple[Task, str]]:
        """The steps that the store lacks, and why. Any others only need recording in Dagster's history."""
        return [(step, study.ledger.why(step)) for step in self.steps if not study.store.verified(step.key)]
