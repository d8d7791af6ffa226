"""A study as Dagster definitions: for a team's deployment, and for synfid's own.

A `Study` is a loaded project. Its `Site` is its config's path and the prefix of its names in a deployment.
"""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from ..errors import InputError
from ..report.tables import escaped
from ..study.study import Study
from .assets import assets_of
from .automation import automation_of
from .graph import Graph
from .handover import handover_asset
from .history import CONFIG_VARIABLE
from .ownership import STUDY
from .resources import study_resource
from .site import JOB, Site


def build(study: Study, site: Site | None = None) -> dg.Definitions:
    """The study's definitions, with their keys and names as `site` has them.

    They hold nothing that is shared by a code location, such as an executor or a logger, so they merge with any.
    """
    graph = Graph.of(study, site)
    site = graph.site
    # Checks per partition are a preview, and observed files a beta; the dependency's upper bound allows for that.
    with warnings.catch_warnings():
        _ignore_previews()
        assets = assets_of(graph)
        job = dg.define_asset_job(
            site.job,
            [asset for asset in assets if isinstance(asset, dg.AssetsDefinition)],
            description="Evaluates one generator and seed. Whatever the store has is reused.",
            executor_def=dg.in_process_executor,  # A process for each step would cost seconds each.
            run_tags={STUDY: site.job},
        )
        resources = {site.resource: study_resource(graph)}
        automation = automation_of(graph, study.config)
        return dg.Definitions(assets=[*assets, handover_asset(graph)], jobs=[job], resources=resources, **automation)


def _ignore_previews() -> None:
    for category in (dg.PreviewWarning, dg.BetaWarning):
        warnings.filterwarnings("ignore", category=category)


def _shared_site(config: str | os.PathLike[str], key_prefix: str | Sequence[str] | None) -> Site:
    """A study's place in a team's deployment. The prefix "a/b" is the same as ["a", "b"]."""
    parts = [key_prefix] if isinstance(key_prefix, str) else key_prefix or []
    prefix = tuple(name for name in "/".join(parts).split("/") if name)
    return Site(Path(config).absolute(), prefix, alone=False)


def build_definitions(
    config: str | os.PathLike[str], *, key_prefix: str | Sequence[str] | None = None
) -> dg.Definitions:
    """The assets, checks, job, sensors and schedule of the project whose synfid.yaml is at `config`.

    `key_prefix` goes before every asset key and every name, so that studies can share a code location.
    A bad config or rule raises `InputError`.
    """
    site = _shared_site(config, key_prefix)
    return build(site.study(), site)


class SynfidComponent(dg.Component, dg.Model, dg.Resolvable):
    """A synfid study: whether synthetic tables behave like the real one under your fraud rules."""

    config: str
    """The study's synfid.yaml, relative to this defs.yaml."""
    key_prefix: str | list[str] | None = None
    """Goes before every asset key and every name, so that studies can share a code location."""

    def site(self, folder: Path) -> Site:
        """The study's place in the deployment, for a defs.yaml in this folder."""
        return _shared_site(folder / self.config, self.key_prefix)

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        site = self.site(context.path)
        return build(site.study(), site)


class _Alone(SynfidComponent):
    """The same, in a deployment of its own."""

    def site(self, folder: Path) -> Site:
        return Site(Path(self.config).absolute())


def _mistake(error: InputError) -> dg.Definitions:
    """One asset that shows the error. Where definitions fail to load, Dagster's graph says only that it is empty."""
    text = "\n\n".join([*map(escaped, str(error).splitlines()), "The study's assets come back once this is corrected."])

    @dg.asset(description=text, group_name="inputs")
    def mistake_in_config_or_rules() -> None:
        raise dg.Failure(str(error))

    return dg.Definitions([mistake_in_config_or_rules], jobs=[dg.define_asset_job(JOB, description=text)])


@dg.definitions
def defs() -> dg.Definitions:
    """What `synfid ui` loads: the project that SYNFID_CONFIG names."""
    _ignore_previews()
    try:
        definitions = dg.build_defs_for_component(_Alone(config=os.environ.get(CONFIG_VARIABLE, "synfid.yaml")))
    except InputError as error:
        return _mistake(error)
    return dg.Definitions.merge(definitions, dg.Definitions(executor=dg.in_process_executor))


def job(file: str) -> dg.JobDefinition:
    """What a cluster's worker loads. It may have the project under another path than the launcher's `file`."""
    return build(Study.load(Path(os.environ.get(CONFIG_VARIABLE, file)))).resolve_job_def(JOB)
