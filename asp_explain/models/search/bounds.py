"""The least and the most that each class can score anywhere in a box of the grid."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.models.kinds import AdditiveModel, Model, TreeModel
from asp_explain.models.search.neighbourhood import Grid
from asp_explain.models.splits import Splits
from asp_explain.runtime.kernels import Kernel

_STEP_SECONDS, _TERM_SECONDS = 5e-9, 5e-8  # Nominal times for a node of a tree, and for a term.


@dataclass(frozen=True, eq=False)
class Boxes:
    """Box b holds the points from `low[b]` up to, but without, `high[b]`.

    Of its `undecided` features, at most `spare[b]` differ from the entity.
    """

    low: Array
    high: Array
    undecided: Array
    spare: Array

    @classmethod
    def around(cls, points: Array) -> Self:
        return cls(points, points + 1, np.zeros(points.shape, bool), np.zeros(len(points), int))

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.low[rows], self.high[rows], self.undecided[rows], self.spare[rows])

    def along(self, feature: int, start: Any, stop: Any) -> Self:
        """The same boxes with another range for one feature."""
        low, high = self.low.copy(), self.high.copy()
        low[:, feature], high[:, feature] = start, stop
        return type(self)(low, high, self.undecided, self.spare)


class Bounds(ABC):
    """Scores are sums of terms, and are measured from the score of the entity's own class."""

    def __init__(self, base: Array, largest: Array, own: int) -> None:
        self._others, self._own = np.arange(len(base)) != own, own
        self.base = base
        #: How far the real model's sum can be from ours: boosters add in float32.
        self.tolerance = 1e-6 + 2**-22 * (len(largest) + 8) * (largest.sum() + abs(base).max())

    def _relative(self, scores: Array) -> Array:
        return np.ascontiguousarray(scores[..., self._others] - scores[..., [self._own]])

    def __call__(self, boxes: Boxes) -> tuple[Array, Array, float]:
        """Both bounds, of shape (boxes, classes), and the nominal seconds that they took."""
        sums, seconds = self._sums(boxes)
        bounds = np.zeros((2, len(boxes), len(self.base)))
        bounds[..., self._others] = sums + self._relative(self.base)
        return bounds[0], bounds[1], seconds

    @abstractmethod
    def _sums(self, boxes: Boxes) -> tuple[Array, float]: ...


class TreeBounds(Bounds):
    def __init__(self, model: TreeModel, grid: Grid, own: int) -> None:
        self.trees = trees = model.trees
        self.splits = splits = Splits.of(trees, model.space, [axis.codes for axis in grid.axes])
        leaves = np.where(trees.feature < 0, abs(trees.value).max(axis=1), 0)
        super().__init__(trees.base, np.maximum.reduceat(leaves, trees.roots), own)
        first, second = splits.first, splits.second
        columns = trees.feature, first, second, splits.starts[:-1], splits.starts[1:]
        #: For each node: its feature, its child at position 0, its other child, and its turns.
        self.nodes = np.column_stack(columns).astype(np.int32)
        self._values = self._relative(trees.value).astype(float)

    def _sums(self, boxes: Boxes) -> tuple[Array, float]:
        sums = np.zeros((2, len(boxes), self._values.shape[1]))
        walk = _walk.sized(len(boxes) * len(self.trees.roots) * 40)
        forest = self.trees.roots.astype(np.int32), self.nodes, self.splits.turns, self._values
        low, high = (np.ascontiguousarray(one, dtype=np.int32) for one in (boxes.low, boxes.high))
        return sums, _STEP_SECONDS * walk(*forest, low, high, sums)


@Kernel
def _walk(
    roots: Array, nodes: Array, turns: Array, values: Array, low: Array, high: Array, sums: Array
) -> int:
    """Add each tree's lowest and highest leaf within reach of each box; count the steps."""
    pending = np.empty(len(nodes), dtype=np.int32)
    least, most = np.empty(values.shape[1]), np.empty(values.shape[1])
    steps = 0
    for root in roots:
        for box in range(len(low)):
            pending[0], waiting, found = root, 1, False
            while waiting:
                waiting -= 1
                node = pending[waiting]
                while nodes[node, 0] >= 0:
                    start, stop = low[box, nodes[node, 0]], high[box, nodes[node, 0]]
                    side, both = 0, False
                    for at in range(nodes[node, 3], nodes[node, 4]):
                        side = 1 - side if turns[at] <= start else side
                        both = both or start < turns[at] < stop
                    if both:
                        pending[waiting] = nodes[node, 2 - side]
                        waiting += 1
                    node = nodes[node, 1 + side]
                    steps += 1
                for score in range(len(least)):
                    value = values[node, score]
                    least[score] = min(least[score], value) if found else value
                    most[score] = max(most[score], value) if found else value
                found = True
            for score in range(len(least)):
                sums[0, box, score] += least[score]
                sums[1, box, score] += most[score]
    return steps


class AdditiveBounds(Bounds):
    def __init__(self, base: Array, terms: list[Array], grid: Grid, own: int) -> None:
        super().__init__(base, np.array([abs(one).max() for one in terms]), own)
        self.terms, self._grid = terms, grid
        flat = self._relative(np.concatenate(terms))
        # Row k has the largest of the 2^k terms from each position on, negated and as they are.
        rows = [np.stack([-flat, flat], axis=1)]
        while (width := 2 ** (len(rows) - 1)) < grid.sizes.max():
            rows.append(np.maximum(rows[-1], np.roll(rows[-1], -width, axis=0)))
        self._maxima = np.array(rows)

    def _sums(self, boxes: Boxes) -> tuple[Array, float]:
        offsets, row = self._grid.offsets, np.log2(boxes.high - boxes.low).astype(int)
        ends = boxes.low + offsets, boxes.high + offsets - 2**row
        most = np.maximum(self._maxima[row, ends[0]], self._maxima[row, ends[1]])
        gains = (most - self._maxima[0, self._grid.own + offsets]) * boxes.undecided[
            ..., None, None
        ]
        sums = most.sum(axis=1)
        if boxes.undecided.any():  # Only the greatest gains can be had.
            forgone = np.arange(len(offsets)) < (len(offsets) - boxes.spare)[:, None]
            sums -= (np.sort(gains, axis=1) * forgone[..., None, None]).sum(axis=1)
        return np.stack([-sums[:, 0], sums[:, 1]]), _TERM_SECONDS * most.size


def bounds_of(model: Model, grid: Grid, entity: Array, label: Any) -> Bounds | None:
    """None for a model that is no finite sum."""
    if isinstance(model, TreeModel):
        return TreeBounds(model, grid, model.classes.index(label))
    if isinstance(model, AdditiveModel):
        terms = [model.term(at, axis.codes, entity) for at, axis in enumerate(grid.axes)]
        if all(np.isfinite(one).all() for one in (model.base, *terms)):
            return AdditiveBounds(model.base, terms, grid, model.classes.index(label))
    return None
