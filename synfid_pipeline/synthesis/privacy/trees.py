"""Trees for the sampler from histograms: one leaf for each class of the axes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...compiled import Floats
from ..codecs.numbers import NumberCodec
from ..model import features as feature
from ..model.columns import FRESH, SOURCES, ColumnsModel, Design, Treatment
from ..model.trees import NODE, NONE, Tree, first_positions
from .answers import Answer, Axis
from .codings import number_codec
from .estimates import chances
from .grids import place_in_block


class _Branch(NamedTuple):
    """A node of a tree that is still to be filled in."""

    node: int
    axis: int
    """The position of the axis that it asks about."""
    classes: range
    """Those of that axis which reach it."""
    line: int
    """Its class among those of all earlier axes together."""


class Table(NamedTuple):
    axes: Sequence[Axis]
    chances: np.ndarray
    """(classes of each axis..., outcomes)."""

    @classmethod
    def of(cls, answer: Answer, *, ordered: bool = False) -> "Table":
        return cls(answer.axes, chances(answer, ordered=ordered))

    @classmethod
    def certain(cls, outcome: int, outcomes: int) -> "Table":
        return cls([], np.eye(outcomes)[outcome])

    def spread(self, shares: np.ndarray) -> "Table":
        """With other outcomes, among which (outcomes, others) divides each one's chance."""
        return Table(self.axes, self.chances @ shares)

    def from_code(self, first: int, codes: int) -> "Table":
        """With so many outcomes, of which these are those from `first` on."""
        return self.spread(np.eye(self.chances.shape[-1], codes, first))

    def tree(self, position_of: Callable[[str], int]) -> Tree:
        """A tree that finds a row's class on one axis after another, each by halving its classes.

        `position_of` gives a feature's position from its name.
        """
        lines = self.chances.reshape(-1, self.chances.shape[-1])  # One for each leaf.
        nodes, used = np.zeros(2 * len(lines) - 1, NODE), 1
        classes = [len(axis.edges) + 1 for axis in self.axes] + [1]  # Past the last axis there is no choice.
        waiting = [_Branch(node=0, axis=0, classes=range(classes[0]), line=0)]
        while waiting:
            branch = waiting.pop()
            node = nodes[branch.node]
            if branch.axis == len(self.axes):  # A leaf. The tree's line 0 is of all rows.
                node["feature"], node["left"] = NONE, 1 + branch.line
            elif len(branch.classes) == 1:  # This axis is settled, so the same node asks about the next.
                line, next_axis = branch.line * classes[branch.axis] + branch.classes.start, branch.axis + 1
                waiting.append(_Branch(branch.node, next_axis, range(classes[next_axis]), line))
            else:
                axis, half = self.axes[branch.axis], len(branch.classes) // 2
                lower, upper = branch.classes[:half], branch.classes[half:]
                node["feature"], node["left"] = position_of(axis.feature), used
                node["threshold"] = axis.edges[lower[-1]]  # The upper end of the last class that goes left.
                waiting += [branch._replace(node=used, classes=lower), branch._replace(node=used + 1, classes=upper)]
                used += 2
        return Tree(nodes=nodes, chances=np.vstack([lines.mean(axis=0), lines]).astype(np.float32))


class Column(NamedTuple):
    """A design, with the chances of its source, its step and its code."""

    design: Design
    codes: Table
    sources: Table = Table.certain(FRESH, SOURCES)
    steps: Table = Table.certain(0, 1)

    @classmethod
    def of_bins(cls, name: str, codec: NumberCodec, table: Table, *, is_constant: bool = True) -> "Column":
        """A column of numbers that is never null, and whose bins are the table's outcomes."""
        design = Design(
            name=name, treatment=Treatment.NUMBER, codes=len(codec.bins), numbers=codec, is_constant=is_constant
        )
        return cls(design, table.from_code(1, design.codes))

    @classmethod
    def fixed(cls, name: str, value: float, *, is_constant: bool = True) -> "Column":
        return cls.of_bins(name, exact_codec(np.array([value])), Table.certain(0, 1), is_constant=is_constant)


def exact_codec(values: np.ndarray) -> NumberCodec:
    return number_codec(values, values, [0.0])


def whole_codec(edges: np.ndarray, shares: Floats | None = None) -> NumberCodec:
    """For a grid of whole numbers."""
    return number_codec(edges[:-1], edges[1:] - 1, [1.0], shares)


def columns_model(columns: Sequence[Column], context: Sequence[str], aliases: dict[str, str]) -> ColumnsModel:
    """The model of these columns, in their order.

    Args:
        context: The names of the frame's features.
        aliases: For each feature that is another column's value, that column's name.
    """
    designs = [column.design for column in columns]
    blocks = len(context) + feature.ROW_FEATURES + first_positions([feature.width_of(each) for each in designs])
    block_of = {design.name: int(block) for design, block in zip(designs, blocks, strict=True)}
    trees = []
    for column in columns:

        def position_of(name: str, design: Design = column.design) -> int:
            if name in aliases:
                return block_of[aliases[name]] + feature.CURRENT
            return context.index(name) if name in context else block_of[design.name] + place_in_block(name, design)

        trees += [table.tree(position_of) for table in (column.sources, column.steps, column.codes)]
    return ColumnsModel(designs=designs, trees=trees)
