"""What a run has to do. The store decides that, as Dagster's own staleness is not transitive."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from ..config.method import Partition
from .project import Study
from .steps import Step


@dataclass(frozen=True)
class Plan:
    real: list[Step]
    partitions: dict[Partition, list[Step]]
    """Only those with something to do."""
    final: list[Step]

    @classmethod
    def of(cls, study: Study, partitions: Iterable[Partition]) -> Self:
        stale = {
            partition: steps for partition in partitions if (steps := study.ledger.stale(study.of_partition(partition)))
        }
        return cls(
            study.ledger.stale(study.steps.of_real()),
            stale,
            study.ledger.stale(study.final_steps(assuming_finished=stale)),
        )

    @property
    def steps(self) -> list[Step]:
        return [*self.real, *(step for steps in self.partitions.values() for step in steps), *self.final]

    def reasons(self, study: Study) -> list[dict[str, Any]]:
        """The steps that the store lacks, and why. Any others only need recording in Dagster's history."""
        return [
            step.to_dict() | {"why": study.ledger.why(step)}
            for step in self.steps
            if not study.store.verified(step.key)
        ]
