"""The settings that decide the results, wherever the tables come from."""

from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    field_serializer,
    field_validator,
    model_validator,
)

from ..documents import Model
from ..errors import MAX_RULES
from .declarations import ColumnForm, Period, Series
from .fields import OMITTED_IF_NONE, Mode, Seed, Texts, as_list
from .gates import Gates
from .reading import Reading

LayerName = Literal["P1", "P2", "P3", "time", "columns", "downstream", "copying"]
LAYER_NAMES: tuple[LayerName, ...] = get_args(LayerName)
ExecutorName = Literal["local", "spark"]


def _usable_memory(size: ByteSize) -> ByteSize:
    if size < 2**20:
        raise ValueError("give at least 1MiB, with its unit, such as 4GiB")
    return size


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
    tolerance: Annotated[float, Field(ge=0)] = 0.2
    """The relative difference in a rule's measures that the team can live with."""
    segments: Annotated[Texts, Field(max_length=5)] = []
    """Columns whose ten commonest values are each judged as a scope."""
    invariants: Annotated[Texts, Field(max_length=MAX_RULES, exclude_if=lambda texts: not texts)] = []
    """Conditions that every row must keep, in the rule language, beside those that are found."""
    not_invariants: Annotated[Texts, Field(exclude_if=lambda names: not names)] = []
    """The names of found invariants that the real rows keep only by accident."""
    period: Annotated[Period | None, OMITTED_IF_NONE] = None
    """For `epsilon`: the first and the last day, or two numbers in the time's unit. Other rows are not read."""
    forms: Annotated[dict[str, ColumnForm], Field(exclude_if=lambda forms: not forms)] = {}
    """For `epsilon`: how each identifier or category is written."""
    series: Annotated[list[Series], Field(max_length=8, exclude_if=lambda series: not series)] = []
    """For `epsilon`: the kinds of row that recur."""
    probes: bool = True
    """Also try about 200 ordinary rules on each table, to estimate how new rules will fare."""
    memory: Annotated[Annotated[ByteSize, AfterValidator(_usable_memory)] | None, OMITTED_IF_NONE] = None
    """Such as 4GiB. A table that needs more is worked on shard by shard. By default, half of the machine's."""
    executor: Annotated[ExecutorName, Field(exclude_if=lambda name: name == "local")] = "local"
    """Where the shards run. spark is the one that the environment configures."""
    gates: Gates = Gates()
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
        """Each seed once, in the order given: the first is the default of `export`, `handover` and `explain`."""
        return list(dict.fromkeys(seeds))

    @field_serializer("seeds")
    def _sorted_seeds(self, seeds: list[int]) -> list[int]:
        """The seeds as they are dumped: sorted, since their order changes no result, and so must change no key."""
        return sorted(seeds)

    @model_validator(mode="after")
    def _known_gates(self) -> Self:
        """Refuse a gate on a layer, or on the probes, where that is turned off."""
        for gate in self.gates.limits:
            if gate in LAYER_NAMES and gate not in self.active_layers:
                raise ValueError(f"gates: the layer {gate!r} is turned off")
        if self.gates.probes is not None and not self.probes:
            raise ValueError("gates: the probes are turned off")
        return self


class Partition(NamedTuple):
    """One generator with one seed, and so one synthetic table."""

    generator: str
    seed: int

    def __str__(self) -> str:
        return f"{self.generator}, seed {self.seed}"
