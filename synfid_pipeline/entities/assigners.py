"""The ways to give entities to rows without ids, by their names in the config."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from ..assignment import SizeDistribution, assign
from ..config.fields import Mode
from ..tables.events import Events


class Assigner(Protocol):
    def assign(self, events: Events, seed: int) -> Events:
        """The same rows, in the same order, under new entities."""


@dataclass(frozen=True)
class Blocks:
    mode: Mode
    sizes: SizeDistribution

    def assign(self, events: Events, seed: int) -> Events:
        return assign(events, self.sizes, seed, self.mode)


ASSIGNERS: dict[str, Callable[[SizeDistribution], Assigner]] = {
    "consecutive": partial(Blocks, "consecutive"),
    "shuffled": partial(Blocks, "shuffled"),
}
