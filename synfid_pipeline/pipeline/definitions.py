"""What Dagster loads: the definitions of the project that SYNFID_CONFIG names."""

import os
import warnings
from pathlib import Path

import dagster as dg

from ..study.study import Study
from .assets import assets_of
from .automation import JOB, automation_of
from .graph import Graph
from .history import CONFIG_VARIABLE
from .resources import study_resource

# Checks per partition are a preview, and observed files a beta; the dependency's upper bound allows for that.
warnings.filterwarnings("ignore", category=dg.PreviewWarning)
warnings.filterwarnings("ignore", category=dg.BetaWarning)


def build(study: Study) -> dg.Definitions:
    graph, file = Graph.of(study), study.project.file
    assets = assets_of(graph, file)
    job = dg.define_asset_job(
        JOB,
        [asset for asset in assets if isinstance(asset, dg.AssetsDefinition)],
        description="Evaluates one generator and seed. Whatever the store has is reused.",
    )
    return dg.Definitions(
        assets=assets,
        jobs=[job],
        resources={"study": study_resource(file)},
        # A step costs 0.2 s in process and 4 s in a process of its own. Runs go side by side instead.
        executor=dg.in_process_executor,
        **automation_of(graph, file, study.config),
    )


@dg.definitions
def defs() -> dg.Definitions:
    return build(Study.load(Path(os.environ.get(CONFIG_VARIABLE, "synfid.yaml"))))
