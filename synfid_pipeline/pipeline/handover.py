"""The asset that writes a receiver's folder. It acts only when a person asks, and not under "Materialize all"."""

from collections.abc import Iterator
from typing import Literal

import dagster as dg

from ..config.method import Partition
from ..errors import InputError
from ..handover import hand_over
from ..handover.export import Refused
from ..study.steps.results import scorecard
from ..study.study import Study
from .graph import HANDOVER, Graph, partition_in
from .ownership import BACKFILL

_DEFAULT_FOLDER = "handover/{generator}_{seed}"
_NOT_ASKED = "Not asked for. To write the folder, materialize this asset alone, or set `to` in its config."


class HandoverConfig(dg.Config):
    to: str | None = None
    """The folder, relative to the project's config. By default handover/{generator}_{seed}."""
    dialect: Literal["duckdb", "postgres", "spark"] = "duckdb"
    format: Literal["parquet", "csv"] = "parquet"
    """With csv, the table is also written in the real file's format."""


def _is_selected_alone(context: dg.AssetExecutionContext) -> bool:
    """Whether the person launched this asset and no other. A backfill of many may still give it a run of its own."""
    backfill_id = context.run.tags.get(BACKFILL)
    backfill = context.instance.get_backfill(backfill_id) if backfill_id else None
    if backfill and len(backfill.asset_selection or []) > 1:
        return False
    return len(context.job_def.graph.node_defs) == 1


def _folder(pattern: str, partition: Partition) -> str:
    return pattern.replace("{generator}", partition.generator).replace("{seed}", str(partition.seed))


def _refuse_sharing_a_folder(pattern: str, partitions: list[Partition]) -> None:
    """Raise `InputError` if two partitions would get one folder, in which only the last table would stay."""
    if len({_folder(pattern, partition) for partition in partitions}) < len(partitions):
        raise InputError(
            f"in a backfill, `to: {pattern}` would give several tables one folder, and keep only the last. "
            "Put {generator} and {seed} in it."
        )


def handover_asset(graph: Graph) -> dg.AssetsDefinition:
    """The partitioned asset that writes one table, its rules and their alerts to a folder. `graph` names its keys."""
    site = graph.site
    spec = dg.AssetSpec(
        site.key(HANDOVER),
        deps=graph.keys(scorecard),
        group_name=site.name(HANDOVER),
        description=(
            "A folder for a receiver: one row per synthetic transaction, with the rules as SQL and the alerts. "
            "It is written only if this asset is materialized alone, or with `to` in its config."
        ),
        partitions_def=graph.partitions,
    )

    def nothing_written(why: str) -> dg.MaterializeResult[None]:
        # A partition that yields no result would mark its backfill as failed.
        return dg.MaterializeResult(asset_key=spec.key, metadata={"handed_over": False, "why": why})

    @dg.multi_asset(name=site.name(HANDOVER), specs=[spec], required_resource_keys={site.resource})
    def handover(context: dg.AssetExecutionContext, config: HandoverConfig) -> Iterator[dg.MaterializeResult[None]]:
        is_alone = _is_selected_alone(context)
        if not is_alone and not config.to:
            yield nothing_written(_NOT_ASKED)
            return
        study: Study = getattr(context.resources, site.resource)
        partition, pattern = partition_in(context.run.tags), config.to or _DEFAULT_FOLDER
        assert partition, "this asset is partitioned"
        folder = study.project.path(_folder(pattern, partition))
        try:
            study.on(partition)  # The config may have lost it since the definitions were loaded.
            if BACKFILL in context.run.tags:
                _refuse_sharing_a_folder(pattern, study.config.partitions)
            sent = hand_over(study, partition, folder, config.dialect, config.format)
        except InputError as error:
            # Among other assets, a table that may not go is an answer, and no failure of the evaluation.
            if not isinstance(error, Refused) or is_alone:
                raise dg.Failure(str(error)) from None
            context.log.warning(f"Not handed over: {error}")
            yield nothing_written("Refused. The run's log says why.")
            return
        manifest = sent.manifest
        yield dg.MaterializeResult(
            asset_key=spec.key,
            metadata={
                "handed_over": True,
                "folder": dg.MetadataValue.path(folder),
                "verdict": manifest.verdict,
                "privacy": sent.privacy,
                "dagster/row_count": manifest.rows,
                "rules": dg.MetadataValue.json(manifest.rules),
                "left out": dg.MetadataValue.json(manifest.left_out),
                "SHA-256": dg.MetadataValue.json(manifest.files),
            },
        )

    return handover
