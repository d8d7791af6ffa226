"""What every run gets: the project as it stands when the run starts."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from ..config.method import Partition
from ..errors import InputError
from ..study.store import digest
from ..study.study import Study
from .graph import GENERATOR_INPUTS, REAL_FILE, partition_in, partition_key

INVOCATION = "synfid/invocation"
"""Tags the runs of one `synfid run`."""
REGENERATE = "synfid/regenerate"
"""Tags a run that calls its generator's command whether or not anything changed."""


def real_version(study: Study) -> str:
    return digest(study.files.real_ingredients())


def generator_version(study: Study, partition: Partition) -> str:
    return digest(study.files.command_ingredients(partition) or study.files.synthetic_ingredients(partition))


def observations(study: Study, partitions: Iterable[Partition]) -> list[dg.AssetObservation]:
    """Dagster notices a replaced file only through these."""
    versions: list[tuple[dg.AssetKey, str | None, str]] = [(REAL_FILE, None, real_version(study))]
    versions += [(GENERATOR_INPUTS, partition_key(own), generator_version(study, own)) for own in partitions]
    return [dg.AssetObservation(key, partition=own, tags={"dagster/data_version": v}) for key, own, v in versions]


def study_resource(file: Path) -> dg.ResourceDefinition:
    @dg.resource(description="The config, the rules and the store.")
    @contextmanager
    def study(context: dg.InitResourceContext) -> Iterator[Study]:
        run, instance = context.run, context.instance
        assert run and instance and context.log
        try:
            own = Study.load(file, run.tags.get(INVOCATION, run.run_id))
        except InputError as error:
            raise dg.Failure(str(error)) from None
        own.files.log = context.log.info
        with own.store.lock(digest(run.run_id)):  # Shows that the run is alive: see history.reap.
            for event in observations(own, [p for p in [partition_in(run.tags)] if p in own.config.partitions and p]):
                instance.report_runless_asset_event(event)
            yield own

    return study
