"""synfid in a team's own Dagster. Importing this imports Dagster."""

from .pipeline.definitions import SynfidComponent, build_definitions

__all__ = ["SynfidComponent", "build_definitions"]
