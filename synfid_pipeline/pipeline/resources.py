"""What every run gets: the project as it stands when the run starts.

A `Study` is the loaded project. A `Partition` is one generator with one seed, and its *ingredients* are hashes of what
its table is made from.
"""

import logging
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import dagster as dg

from ..config.method import Partition
from ..config.project import Project
from ..errors import InputError
from ..store.entries import Store, digest
from ..store.fetching import Fetches
from ..study.study import Study
from .graph import GENERATOR_INPUTS, REAL_FILE, Graph, partition_in, partition_key
from .ownership import BACKFILL, STUDY, in_one_process
from .site import Site

INVOCATION = "synfid/invocation"
"""Tags the runs of one batch, which read a database once between them."""
PUBLISHES = "synfid/publishes"
"""Tags a publication with its attempt's number, and the runs of `synfid run`, which publishes for itself, with 0."""
REGENERATE = "synfid/regenerate"
"""Tags a run that calls its generator's command whether or not anything changed."""


def invocation_of(run: dg.DagsterRun) -> str:
    """The run's batch. A run that was launched alone is a batch of its own."""
    return run.tags.get(INVOCATION) or run.tags.get(BACKFILL) or run.run_id


def real_version(study: Study) -> str:
    """The real table's data version: a hash of its content, and of how it is read."""
    return digest(study.files.real_ingredients())


def generator_version(study: Study, partition: Partition) -> str:
    """The data version of a partition's input: a hash of its command's ingredients, or else of its table's."""
    return digest(study.files.command_ingredients(partition) or study.files.synthetic_ingredients(partition))


def observations(site: Site, study: Study, partitions: Iterable[Partition]) -> list[dg.AssetObservation]:
    """The data versions of the real table and of these partitions' inputs. Only so does Dagster see a file change."""

    def observed(asset: str, key: str | None, version: str) -> dg.AssetObservation:
        return dg.AssetObservation(site.key(asset), partition=key, tags={"dagster/data_version": version})

    events = [observed(REAL_FILE, None, real_version(study))]
    for partition in partitions:
        events.append(observed(GENERATOR_INPUTS, partition_key(partition), generator_version(study, partition)))
    return events


def publishes_for_itself(run: dg.DagsterRun) -> bool:
    """Whether `synfid run` waits for it. A retry in the UI inherits the tag, with nobody waiting."""
    return run.tags.get(PUBLISHES) == "0" and not run.parent_run_id


def asked_for_alone(run: dg.DagsterRun) -> bool:
    """Whether a run is no part of a batch, in which each partition has a run of its own."""
    return not run.tags.keys() & {INVOCATION, PUBLISHES, "dagster/partition", BACKFILL}


class _ToRunLog(logging.Handler):
    def __init__(self, log: dg.DagsterLogManager) -> None:
        super().__init__(logging.WARNING)
        self.log = log

    def emit(self, record: logging.LogRecord) -> None:
        self.log.warning(record.getMessage())


@contextmanager
def _warnings_in(log: dg.DagsterLogManager) -> Iterator[None]:
    """Within the block, synfid's warnings also go to the run's log. Unlike the summary, it may quote cells."""
    logger, handler = logging.getLogger("synfid"), _ToRunLog(log)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def study_resource(graph: Graph) -> dg.ResourceDefinition:
    """The resource that loads the study for a run, holds the run's lock, and observes the inputs' versions."""

    @dg.resource(description="The config, the rules and the store.")
    @contextmanager
    def study_of_run(context: dg.InitResourceContext) -> Iterator[Study]:
        """Load the study for a run, hold its lock while the run lasts, and report the inputs that it sees."""
        run, instance, site = context.run, context.instance, graph.site
        assert run and instance and context.log
        if STUDY not in run.tags:
            instance.add_run_tags(run.run_id, {STUDY: site.job})
        try:
            if run.parent_run_id:  # A retry inherits its batch. Loading the study may already ask a database.
                Fetches(Store.of(Project.load(site.file)), invocation_of(run)).forget_errors()
            study = site.study(invocation_of(run))
        except InputError as error:
            raise dg.Failure(str(error)) from None
        study.files.log = context.log.info
        # The lock keeps `clean` away, and shows `reap` that the run is alive.
        lock = study.store.lock(digest(run.run_id) if in_one_process(graph, run) else uuid.uuid4().hex)
        with lock, _warnings_in(context.log):
            study.store.sign_in(run.run_id)
            partition = partition_in(run.tags)
            known = [partition] if partition and partition in study.config.partitions else []
            for event in observations(site, study, known):
                instance.report_runless_asset_event(event)
            yield study

    return study_of_run
