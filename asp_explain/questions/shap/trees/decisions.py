"""An entity's decisions at the tests on a path, which are all that matters to the path's leaf.

They are the bits of an integer: bit k is 1 if the entity goes left at level k.
"""

from functools import cached_property

import numpy as np

from asp_explain.arrays import Entities, Ints, Nodes
from asp_explain.models.tree_layout import TreeLayout

_MANY = 32  # From so many entities on, the tests are quicker feature by feature.


class Decisions:
    """Finds the decisions from the root down to each test, that test's own included."""

    def __init__(self, layout: TreeLayout) -> None:
        self._trees, self._tests = trees, tests = layout.trees, layout.tests
        self._dtype = np.min_scalar_type(2**layout.depth - 1)
        self.row = np.zeros(len(trees.feature), dtype=np.intp)  # Of each test.
        self.row[tests] = np.arange(len(tests))
        self._level_starts = layout.level[tests].searchsorted(np.arange(layout.depth + 1))
        self._parent_rows = self.row[trees.parent[tests]]

    def __call__(self, entities: Entities) -> Ints:
        """By (row of a test, entity)."""
        decisions, starts = self._goes_left(entities), self._level_starts
        for level in range(1, len(starts) - 1):
            rows = slice(starts[level], starts[level + 1])
            decisions[rows] *= self._dtype.type(1 << level)
            decisions[rows] |= decisions[self._parent_rows[rows]]
        return decisions

    def _goes_left(self, entities: Entities) -> Ints:
        trees, tests, columns = self._trees, self._tests, np.ascontiguousarray(entities.T)
        if len(entities) < _MANY or not len(tests):
            left = trees.goes_left(tests[:, None], columns[trees.feature[tests]])
            return left.astype(self._dtype)
        by_feature, copies = self._distinct_tests
        parts = [trees.goes_left(own[:, None], columns[feature]) for feature, own in by_feature]
        return np.concatenate(parts).view(np.uint8)[copies].astype(self._dtype, copy=False)

    @cached_property
    def _distinct_tests(self) -> tuple[list[tuple[int, Nodes]], Ints]:
        """Each feature with its tests, without repeats, and which of all those each row has."""
        trees, tests = self._trees, self._tests
        fields = trees.absent_left, trees.missing_left, trees.subset, trees.threshold, trees.feature
        keys = np.stack([field[tests] for field in fields])
        order = np.lexsort(keys)
        is_new = np.append(True, (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0))
        distinct, copies = tests[order[is_new]], (np.cumsum(is_new) - 1)[np.argsort(order)]
        features, starts = np.unique(trees.feature[distinct], return_index=True)
        return list(zip(features.tolist(), np.split(distinct, starts[1:]), strict=True)), copies
