"""The asset that writes a receiver's folder. No job, sensor or schedule selects it: a person decides to hand over."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import dagster as dg

from ..errors import InputError
from ..study.export import Refused
from ..study.steps.results import scorecard
from ..study.study import Study
from .graph import HANDOVER, Graph, partition_in


class HandoverConfig(dg.Config):
    to: str = "handover/{generator}_{seed}"
    """The folder, relative to the project's config."""
    dialect: Literal["duckdb", "postgres", "spark"] = "duckdb"


def handover_asset(graph: Graph) -> dg.AssetsDefinition:
    """The partitioned asset that writes one table, its rules and their alerts to a folder. `graph` names its keys."""
    site = graph.site
    spec = dg.AssetSpec(
        site.key(HANDOVER),
        deps=graph.keys(scorecard),
        group_name=site.name(HANDOVER),
        description="A folder for a receiver: one row per synthetic transaction, with the rules as SQL and the alerts.",
        partitions_def=graph.partitions,
        skippable=True,
    )

    @dg.multi_asset(name=site.name(HANDOVER), specs=[spec], required_resource_keys={site.resource})
    def handover(context: dg.AssetExecutionContext, config: HandoverConfig) -> Iterator[dg.MaterializeResult[None]]:
        from ..study.handover import hand_over  # SQLGlot is slow to import, and every run loads this module.

        study: Study = getattr(context.resources, site.resource)
        partition = partition_in(context.run.tags)
        assert partition, "this asset is partitioned"
        folder = config.to.replace("{generator}", partition.generator).replace("{seed}", str(partition.seed))
        try:
            study.on(partition)  # The config may have lost it since the definitions were loaded.
            manifest = hand_over(study, partition, study.project.path(folder), config.dialect)
        except InputError as error:
            # Under "Materialize all", a table that may not go is an answer, and no failure of the evaluation.
            if isinstance(error, Refused) and len(context.job_def.graph.node_defs) > 1:
                context.log.warning(f"Not handed over: {error}")
                return
            raise dg.Failure(str(error)) from None
        yield dg.MaterializeResult(
            asset_key=spec.key,
            metadata={
                "folder": Path(folder).name,
                "verdict": manifest.verdict,
                "dagster/row_count": manifest.rows,
                "rules": dg.MetadataValue.json(manifest.rules),
                "left out": dg.MetadataValue.json(manifest.left_out),
                "SHA-256": dg.MetadataValue.json(manifest.files),
            },
        )

    return handover
