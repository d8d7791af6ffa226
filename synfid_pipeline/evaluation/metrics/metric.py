"""What a metric and a layer declare.

A metric turns a table into a *profile*, a short vector such as the shares of each weekday. The *gap* between two tables
is the distance between their profiles. A layer is a group of metrics that get one verdict.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...compiled import Floats
from ...engine.nodes import Node
from ...engine.rules import Rule
from ...tables.events import Events
from ..inference.split_half import Distance
from .distances import mean_difference, signed_exp, signed_log, slices
from .view import View


@dataclass(frozen=True)
class Metric:
    """One way in which two tables can differ. Smaller gaps are better for every metric, and 0 is the least."""

    name: str
    about: str
    """What it measures, as the subject of a sentence or, if `two_sample`, to follow "3% of"."""
    measure: Callable[..., Floats]
    """Takes a table's `View`, and gives its profile, (element,)."""
    distance: Distance = mean_difference
    needs: tuple[str, ...] = ()
    """The roles of the columns that it reads."""
    equal_size: bool = False
    """The profile changes with the table's size, so the larger side is thinned."""
    two_sample: bool = False
    """`measure` also takes the real table's view. It gives shares of rows, whose mean is the gap itself."""
    by_chance: bool = False
    """A two-sample share that grows with the real table's size, as chance matches do."""
    root_n: bool = True
    """False where noise does not fall with size, as for rare values and for meetings between entities."""
    by_population: bool = False
    """It depends on how many entities made the rows."""
    by_rows: bool = False
    """Each row counts, and an entity's rows are alike, so that a few large entities decide its noise."""
    estimated: Callable[[View], bool] | None = None
    """Whether the profile of this view rests on a sample."""
    natural: Callable[[Floats], Floats] | None = np.asarray
    """From the profile's scale to the `unit`; None where its figures would tell a reader nothing."""
    unit: str = ""
    sample: Callable[[View], Floats] | None = None
    """The independent values, one per entity, whose distribution the profile is, or whose mean varies as it does."""
    elements: Sequence[tuple[str, str]] = ()
    """A name and an `about` for each element of the profile, where each is judged by itself too."""
    narrowest_band: float = 0
    """Of each of the `elements` where there are any, or else of the whole."""


def over_entities(
    name: str, about: str, value: Callable[[View], Floats], *, logs: bool = True, **options: Any
) -> Metric:
    """A metric whose gap is the Wasserstein distance between the two tables' distributions of a value per entity.

    Args:
        value: Gives (entity,). An entity's value must not depend on the other entities.
        logs: Compare sign(x) ln(1 + |x|), as suits a value with a long tail.
        options: Further fields of `Metric`.
    """

    def scaled(view: View) -> Floats:
        return signed_log(value(view)) if logs else value(view)

    def sample(view: View) -> Floats:
        return view.per_entity(scaled)

    natural = signed_exp if logs else np.asarray
    return Metric(name, about, lambda view: slices(sample(view)), natural=natural, sample=sample, **options)


class NotApplicable(Exception):
    """The real table gives a layer nothing to measure. The message says why."""


class Setup(NamedTuple):
    """A layer's metrics for one real table."""

    metrics: Sequence[Metric]
    real: Events
    """The real entities and columns that synthetic tables are compared with. A layer may leave some out."""
    note: str = ""
    """Shown beside each metric."""
    cases: int | None = None
    """How many independent cases the metrics rest on, where that is fewer than the rows."""
    slow: bool = False
    """A profile takes long even on a small table, so there are few splits."""


@dataclass(frozen=True)
class Layer:
    """A group of metrics, before it has seen any table."""

    title: str
    build: Callable[[Events, Sequence[Rule]], Setup]
    """Fits whatever the metrics need on the real table, or raises `NotApplicable`."""
    by_entity: bool = True
    """False where ids play no part, so that the control is the real table itself."""
    shared_columns: bool = False
    """Leave out the columns that the synthetic table lacks, instead of reading them as null."""
    features: Callable[[Sequence[Rule], dict[str, str]], list[Node]] = lambda rules, roles: []
    """What it takes from the rules. It keeps their columns even if they are row keys, which layers do not compare."""
