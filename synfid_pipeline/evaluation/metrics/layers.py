"""The layers beside P4, by their names in the config and the summary."""

from . import aggregates, columns, copying, downstream, relations, sequences, timing
from .metric import Layer

LAYERS: dict[str, Layer] = {
    "P1": aggregates.LAYER,
    "P2": sequences.LAYER,
    "P3": relations.LAYER,
    "time": timing.LAYER,
    "columns": columns.LAYER,
    "downstream": downstream.LAYER,
    "copying": copying.LAYER,
}
TITLES = {name: layer.title for name, layer in LAYERS.items()} | {"P4": "Velocity rules"}
