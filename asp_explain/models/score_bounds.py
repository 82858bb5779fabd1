"""The least and the most that some weighted sums of a model's scores can be in a box of a grid."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Nodes
from asp_explain.models.splits import TreeCells, rounding
from asp_explain.runtime.kernels import Kernel
from asp_explain.runtime.methods import Declined

_STEP_SECONDS, _TERM_SECONDS = 5e-9, 5e-8  # Nominal times for a node of a tree, and for a term.
_FEW_POINTS = 64  # These are not worth a kernel.
_STEPS_PER_TREE = 40  # A guess, for one box.
_FEATURE, _FIRST_CHILD, _SECOND_CHILD, _FIRST_TURN, _END_OF_TURNS = range(5)  # `TreeCells.nodes`.


@dataclass(frozen=True, eq=False)
class Boxes:
    """Box b holds the points from `low[b]` up to, but without, `high[b]`.

    Of its `undecided` features, at most `spare[b]` differ from the entity.
    """

    low: Ints
    high: Ints
    undecided: Bools
    spare: Ints

    @classmethod
    def around(cls, points: Ints) -> Self:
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


class ScoreBounds(ABC):
    """Each column of the `weights`, which are by (score, sum), defines one sum."""

    constants: Floats  # What each sum is before any tree or term adds to it.
    tolerance: float  # How far the real model's rounding can take a sum from ours.

    @abstractmethod
    def __call__(self, boxes: Boxes) -> tuple[Floats, Floats, float]:
        """Both bounds, by (box, sum), and the nominal seconds that they took."""

    def unrounded(self, points: Ints) -> Bools:
        """Whether the real model is known to add up each point's scores without rounding."""
        return np.zeros(len(points), dtype=bool)


class TreeBounds(ScoreBounds):
    def __init__(self, cells: TreeCells, axes: Sequence[Floats], weights: Floats) -> None:
        self._cells, self._axes, self._weights = cells, axes, weights
        self.constants, self.tolerance = cells.trees.base @ weights, cells.tolerance
        sizes = np.array([len(codes) for codes in axes])
        self._offsets = np.cumsum(sizes) - sizes

    def __call__(self, boxes: Boxes) -> tuple[Floats, Floats, float]:
        trees, splits = self._cells.trees, self._cells.splits
        if len(boxes) <= _FEW_POINTS and (boxes.high - boxes.low == 1).all():
            scores = trees.value[self._leaves(boxes.low)].sum(axis=1)
            exact = self.constants + scores @ self._weights
            return exact, exact, 0.0
        low = self._cell[boxes.low + self._offsets]
        high = self._cell[boxes.high - 1 + self._offsets] + 1
        sums = np.zeros((2, len(boxes), len(self.constants)))
        walk = _walk.sized(len(boxes) * len(trees.roots) * _STEPS_PER_TREE)
        forest = trees.roots.astype(np.int32), self._cells.nodes, splits.turns, self._values
        steps = walk(*forest, np.ascontiguousarray(low), np.ascontiguousarray(high), sums)
        return sums[0] + self.constants, sums[1] + self.constants, _STEP_SECONDS * steps

    def unrounded(self, points: Ints) -> Bools:
        if len(points) > _FEW_POINTS:
            return super().unrounded(points)
        return np.asarray(self._cells.votes[self._leaves(points)].all(axis=1))

    def _leaves(self, points: Ints) -> Nodes:
        return self._cells.trees.leaves(self._codes[points + self._offsets])

    @cached_property
    def _codes(self) -> Floats:
        return np.concatenate(self._axes)

    @cached_property
    def _cell(self) -> Ints:
        cells = [self._cells.locate(feature, codes) for feature, codes in enumerate(self._axes)]
        return np.concatenate(cells).astype(np.int32)

    @cached_property
    def _values(self) -> Floats:
        return np.ascontiguousarray(self._cells.trees.value @ self._weights, dtype=float)


@Kernel
def _walk(
    roots: Nodes, nodes: Ints, turns: Ints, values: Floats, low: Ints, high: Ints, sums: Floats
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
                while nodes[node, _FEATURE] >= 0:  # numba cannot type a `:=` here.
                    feature = nodes[node, _FEATURE]
                    start, stop = low[box, feature], high[box, feature]
                    side, both = 0, False
                    for at in range(nodes[node, _FIRST_TURN], nodes[node, _END_OF_TURNS]):
                        side = 1 - side if turns[at] <= start else side
                        both = both or start < turns[at] < stop
                    if both:
                        pending[waiting] = nodes[node, _SECOND_CHILD - side]
                        waiting += 1
                    node = nodes[node, _FIRST_CHILD + side]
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


class AdditiveBounds(ScoreBounds):
    def __init__(self, base: Floats, terms: Sequence[Floats], own: Ints, weights: Floats) -> None:
        """`terms` has a table by (position, score) for each feature."""
        largest = abs(base).max() + sum(abs(table).max() for table in terms)
        if not np.isfinite(largest):
            raise Declined("some of the model's terms are infinite")
        self.constants, self.tolerance = base @ weights, rounding(len(terms), largest, single=True)
        self._sizes = np.array([len(table) for table in terms])
        self._offsets = np.cumsum(self._sizes) - self._sizes
        self._own, self._terms = own, np.concatenate(terms) @ weights

    def __call__(self, boxes: Boxes) -> tuple[Floats, Floats, float]:
        if (boxes.high - boxes.low == 1).all():
            exact = self.constants + self._terms[boxes.low + self._offsets].sum(axis=1)
            return exact, exact, _TERM_SECONDS * boxes.low.size
        # Two stretches of a length 2^k cover any range.
        k = np.log2(boxes.high - boxes.low).astype(int)
        first, second = boxes.low + self._offsets, boxes.high + self._offsets - 2**k
        most = np.maximum(self._maxima[k, first], self._maxima[k, second])
        sums = most.sum(axis=1)
        if boxes.undecided.any():  # Only the greatest gains can be had.
            gains = most - self._maxima[0, self._own + self._offsets]
            gains[~boxes.undecided] = 0
            forgone = np.arange(len(self._own)) < (len(self._own) - boxes.spare)[:, None]
            sums -= (np.sort(gains, axis=1) * forgone[..., None, None]).sum(axis=1)
        return self.constants - sums[:, 0], self.constants + sums[:, 1], _TERM_SECONDS * most.size

    @cached_property
    def _maxima(self) -> Floats:
        """Row k has the largest of the 2^k terms from each position on, negated and as they are."""
        rows = [np.stack([-self._terms, self._terms], axis=1)]
        while (width := 2 ** (len(rows) - 1)) < self._sizes.max():
            rows.append(np.maximum(rows[-1], np.roll(rows[-1], -width, axis=0)))
        return np.array(rows)
