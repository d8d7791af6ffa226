"""The settings that decide the results, wherever the tables come from."""

from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from ..documents import Model
from ..errors import suggest
from .fields import Mode, Seed, as_list
from .reading import Reading

LayerName = Literal["P1", "P2", "P3", "time", "columns", "downstream", "copying"]
LAYER_NAMES: tuple[LayerName, ...] = get_args(LayerName)
GATES = ("b_vr", "dr", "dr_adjusted", "P4", *LAYER_NAMES)


class Baseline(Model):
    split: Literal["entity", "row"] = "entity"
    """What the real table is halved by."""
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 100
    """How many random halvings are averaged."""
    seed: Seed = 42


class Method(Reading):
    assignment: Mode = "consecutive"
    """How rows without ids get pseudo-entities."""
    baseline: Baseline = Baseline()
    layers: dict[LayerName, bool] = {}
    """Set a layer to false to turn it off."""
    gates: dict[str, Annotated[float, Field(ge=0)]] = {}
    """Upper limits on b_vr, dr, dr_adjusted, or a layer's adjusted ratio."""
    title: str = ""
    """What the report and the leaderboard call this data."""
    seeds: Annotated[
        list[Seed], BeforeValidator(as_list, json_schema_input_type=list[Seed] | Seed), Field(min_length=1)
    ] = [42]

    @property
    def active_layers(self) -> list[LayerName]:
        return [name for name in LAYER_NAMES if self.layers.get(name, True)]

    @field_validator("seeds")
    @classmethod
    def _distinct_seeds(cls, seeds: list[int]) -> list[int]:
        return sorted(set(seeds))

    @model_validator(mode="after")
    def _known_gates(self) -> Self:
        for gate in self.gates:
            if gate not in GATES:
                raise ValueError(f"gates: unknown key {gate!r}. {suggest(gate, GATES)}")
            if gate in LAYER_NAMES and gate not in self.active_layers:
                raise ValueError(f"gates: the layer {gate!r} is turned off")
        return self


class Partition(NamedTuple):
    generator: str
    seed: int

    def __str__(self) -> str:
        return f"{self.generator}, seed {self.seed}"
