"""What every run gets: the project as it stands when the run starts."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import dagster as dg

from ..config.method import Partition
from ..errors import InputError
from ..study.store import digest
from ..study.study import Study
from .graph import GENERATOR_INPUTS, REAL_FILE, Graph, partition_in, partition_key
from .ownership import STUDY, in_one_process
from .site import Site

INVOCATION = "synfid/invocation"
"""Tags the runs of one batch, which read a database once between them."""
REGENERATE = "synfid/regenerate"
"""Tags a run that calls its generator's command whether or not anything changed."""


def invocation_of(run: dg.DagsterRun) -> str:
    return run.tags.get(INVOCATION) or run.tags.get("dagster/backfill") or run.run_id


def real_version(study: Study) -> str:
    return digest(study.files.real_ingredients())


def generator_version(study: Study, partition: Partition) -> str:
    return digest(study.files.command_ingredients(partition) or study.files.synthetic_ingredients(partition))


def observations(site: Site, study: Study, partitions: Iterable[Partition]) -> list[dg.AssetObservation]:
    """Dagster notices a replaced file only through these."""
    versions: list[tuple[str, str | None, str]] = [(REAL_FILE, None, real_version(study))]
    versions += [(GENERATOR_INPUTS, partition_key(own), generator_version(study, own)) for own in partitions]
    return [
        dg.AssetObservation(site.key(name), partition=own, tags={"dagster/data_version": version})
        for name, own, version in versions
    ]


def study_resource(graph: Graph) -> dg.ResourceDefinition:
    @dg.resource(description="The config, the rules and the store.")
    @contextmanager
    def study(context: dg.InitResourceContext) -> Iterator[Study]:
        run, instance, site = context.run, context.instance, graph.site
        assert run and instance and context.log
        if STUDY not in run.tags:
            instance.add_run_tags(run.run_id, {STUDY: site.job})
        try:
            own = site.study(invocation_of(run))
        except InputError as error:
            raise dg.Failure(str(error)) from None
        own.files.log = context.log.info
        # The lock keeps `clean` away, and shows `reap` that the run is alive.
        with own.store.lock(digest(run.run_id) if in_one_process(graph, run) else uuid.uuid4().hex):
            partition = partition_in(run.tags)
            for event in observations(site, own, [p for p in own.config.partitions if p == partition]):
                instance.report_runless_asset_event(event)
            yield own

    return study
