"""Random numbers for the entity in hand, and the draw of a donor from a tree.

A *donor* is a real row that a drawn one follows. Each *question*, such as what the next gap is, has a tree of its own
in `Model`. `Memory` holds the features of the entity in hand.
"""

import numpy as np

from ...compiled import at, helper, mix
from .features import Memory
from .records import NONE, QUESTIONS_ABOUT_TIME, QUESTIONS_PER_PART, Model


@helper
def seed_entity(memory: Memory, seed: int, entity: int) -> None:
    """Each entity has a stream of its own, so the threads' number and order change nothing."""
    memory.progress[0].random = mix(mix(np.uint64(seed)) + np.uint64(entity))


@helper
def uniform(memory: Memory) -> float:
    """In [0, 1), by SplitMix64."""
    progress = memory.progress[0]
    progress.random += np.uint64(0x9E3779B97F4A7C15)
    return (mix(progress.random) >> np.uint64(11)) / 2.0**53


@helper
def between(memory: Memory, first: int, end: int) -> int:
    """A whole number from `first` up to `end`, which is left out."""
    return first + int(uniform(memory) * (end - first))


@helper
def question_about(part: int, question: int) -> int:
    """The position in `Model.roots` for one of a part's questions, such as `records.LATER_ROW`."""
    return QUESTIONS_ABOUT_TIME + QUESTIONS_PER_PART * part + question


@helper
def draw_donor(model: Model, memory: Memory, question: int) -> int:
    """A real row from the leaf that the features lead to, in the question's tree."""
    position = model.roots[question]
    while model.nodes[at(position)].feature != NONE:
        split = model.nodes[at(position)]
        position = split.left if memory.vector[at(split.feature)] <= split.threshold else split.right
    leaf = model.nodes[at(position)]
    return model.members[between(memory, leaf.left, leaf.right)]
