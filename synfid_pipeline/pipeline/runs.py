"""One Dagster run, executed in this process."""

from typing import NamedTuple

import dagster as dg

from ..config.method import Partition
from .graph import partition_key
from .resources import INVOCATION, PUBLISHES
from .site import JOB


class Request(NamedTuple):
    """A run that `synfid run` wants: these assets of one partition, or of none, within the batch `invocation`."""

    partition: Partition | None
    assets: list[dg.AssetKey]
    invocation: str

    @property
    def tags(self) -> dict[str, str]:
        return {INVOCATION: self.invocation, PUBLISHES: "0"}


Outcome = tuple[Request, str | None]
"""A request whose run has ended, with the error, if it has one."""


def execute(definitions: dg.Definitions, instance: dg.DagsterInstance, request: Request) -> str | None:
    """Execute a request in this process. Returns the root cause of its first error, or None if it succeeded."""
    result = definitions.resolve_job_def(JOB).execute_in_process(
        run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
        instance=instance,
        partition_key=request.partition and partition_key(request.partition),
        asset_selection=request.assets,
        tags=request.tags,
        raise_on_error=False,
    )
    for event in result.all_events:
        error = getattr(event.event_specific_data, "error", None)
        if error:
            while error.cause:
                error = error.cause
            if error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
                raise KeyboardInterrupt
            return str(error.message).strip().removeprefix("dagster._core.definitions.events.Failure: ")
    return None if result.success else "the run was cancelled"
