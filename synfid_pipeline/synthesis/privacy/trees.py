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
        """`position_of` gives a feature's position from its name."""
        lines = self.chances.reshape(-1, self.chances.shape[-1])
        nodes = np.zeros(2 * len(lines) - 1, NODE)
        # Each waiting node has an axis, a range of its classes, and its class among those of the earlier axes.
        sizes = [len(axis.edges) + 1 for axis in self.axes] + [1]
        waiting, used = [(0, 0, 0, sizes[0], 0)], 1
        while waiting:
            node, depth, first, end, line = waiting.pop()
            if depth == len(self.axes):
                nodes[node] = NONE, 0, False, 1 + line
            elif end - first == 1:
                waiting.append((node, depth + 1, 0, sizes[depth + 1], line * sizes[depth] + first))
            else:
                middle, axis = (first + end) // 2, self.axes[depth]
                nodes[node] = position_of(axis.feature), axis.edges[middle - 1], False, used
                waiting += [(used, depth, first, middle, line), (used + 1, depth, middle, end, line)]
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
