"""Trees as the kernels walk them. An edge is known by the node that it leads to."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from asp_explain.arrays import Array
from asp_explain.models.distributions import Marginal
from asp_explain.models.trees import Trees
from asp_explain.runtime.kernels import Kernel

#: What a node counts for in `Kernel.sized`. Ensembles of real size are compiled for at once.
NODE_STEPS = 200


class Grove(NamedTuple):
    """Some of the trees, for one call of a kernel."""

    tour: Array
    tests: Array  # Their inner nodes, ascending.
    offset: int  # The first of those.
    depth: int  # The number of levels.
    shape: tuple[Array, ...]  # Of all nodes: feature, left, right, parent, level and earlier.


@dataclass(frozen=True, eq=False)
class TreeLayout:
    trees: Trees
    parent: Array
    level: Array  # 0 at a root.
    earlier: Array  # The nearest edge above that tests the same feature; the root if none does.
    distinct: Array  # How many features the path to each node tests.
    tour: Array  # Depth first: n on the way down the edge to n; ~n on the way up, unless a leaf.
    tour_starts: Array  # Of each tree, and the end.

    @classmethod
    def of(cls, trees: Trees) -> Self:
        count = len(trees.feature)
        parent, level, earlier, distinct = np.zeros((4, count), dtype=np.int64)
        tour, starts = np.zeros(2 * count, np.int64), np.zeros(len(trees.roots) + 1, np.int64)
        shape = trees.roots, trees.feature, trees.left, trees.right
        _lay_out.sized(NODE_STEPS * count)(*shape, parent, level, earlier, distinct, tour, starts)
        return cls(trees, parent, level, earlier, distinct, tour[: starts[-1]], starts)

    def groves(self, nodes: int) -> list[Grove]:
        """Runs of whole trees with about so many nodes. Trees without a test are left out."""
        trees, starts = self.trees, self.tour_starts
        firsts = np.unique(trees.roots // nodes, return_index=True)[1]
        shape = trees.feature, trees.left, trees.right, self.parent, self.level, self.earlier
        groves = []
        for first, end in pairwise([*firsts, len(trees.roots)]):
            if len(tour := self.tour[starts[first] : starts[end]]):
                tests = np.sort(np.append(trees.roots[first:end], ~tour[tour < 0]))
                tests, depth = tests[trees.feature[tests] >= 0], self.level[tour[tour >= 0]].max()
                groves.append(Grove(tour, tests, int(tests[0]), int(depth) + 1, shape))
        return groves

    def route(self, grove: Grove, columns: Array) -> Array:
        """`Trees.goes_left` by (node, entity), for codes by (feature, entity)."""
        trees = self.trees
        left = np.empty((grove.tests[-1] + 1 - grove.offset, columns.shape[1]), dtype=bool)
        splits = trees.feature, trees.threshold, trees.subset, trees.missing_left, trees.absent_left
        _route.sized(left.size + NODE_STEPS * len(left))(
            grove.tests, splits, trees.subsets, trees.absent, columns, left
        )
        return left

    def covered(self, cover: Array) -> Array:
        """By the trees' own weights: the chance of each edge and those above it on its feature."""
        edges = self.tour[self.tour >= 0]
        parent = self.parent[edges]
        total = cover[self.trees.left[parent]] + cover[self.trees.right[parent]]
        chance: Array = cover * 0 + 1
        chance[edges] = np.where(total > 0, cover[edges], 1) / np.where(total > 0, total, 2)
        return self.along(np.multiply, chance, self.earlier)

    def reached(self, marginals: tuple[Marginal, ...], exact: bool) -> Array:
        """The chance that a feature's value passes each edge and those above it on that feature.

        Numbers pass within a range; the few other values are tried one by one.
        """
        trees, edges = self.trees, self.tour[self.tour >= 0]
        chance = np.ones(len(self.parent), dtype=object if exact else float)
        is_left = trees.left[self.parent] == np.arange(len(chance))
        threshold, inner = trees.threshold[self.parent], self.level > 0
        low = self.along(np.fmax, np.where(inner & ~is_left, threshold, np.nan), self.earlier)
        high = self.along(np.minimum, np.where(inner & is_left, threshold, np.inf), self.earlier)
        tested = trees.feature[self.parent[edges]]
        for feature in np.flatnonzero(np.bincount(tested)).tolist():
            own, values = edges[tested == feature], marginals[feature].values
            weights = marginals[feature].fractions if exact else marginals[feature].probabilities
            first, last = trees.absent[feature]
            listed = trees.subset[self.parent[own[0]]] >= 0
            apart = np.isnan(values) | (first <= values) & (values <= last) | listed
            numbers, below = values[~apart], np.concatenate([[0], weights[~apart].cumsum()])
            start = np.where(np.isnan(low[own]), 0, numbers.searchsorted(low[own], "right"))
            end = np.maximum(start, numbers.searchsorted(high[own], "right"))
            chance[own] = below[end] - below[start]
            if apart.any():
                chance[own] += self._passes(own, is_left[own], values[apart]) @ weights[apart]
        return chance

    def _passes(self, edges: Array, is_left: Array, values: Array) -> Array:
        """By (edge, value), for all the edges on one feature."""
        passes = self.trees.goes_left(self.parent[edges, None], values) == is_left[:, None]
        position = np.empty(len(self.parent), dtype=np.intp)
        position[edges] = np.arange(len(edges))
        link = position[np.where(self.level[self.earlier[edges]] > 0, self.earlier[edges], edges)]
        return self.along(np.logical_and, passes, link)

    def along(self, combine: np.ufunc, values: Array, link: Array) -> Array:
        """Combine each value with all that its links lead to. The last links to itself."""
        for _ in range(int(self.level.max()).bit_length()):  # Each round looks twice as far up.
            values, link = combine(values, values[link]), link[link]
        return values


@Kernel
def _lay_out(
    roots: Array,
    feature: Array,
    left: Array,
    right: Array,
    parent: Array,
    level: Array,
    earlier: Array,
    distinct: Array,
    tour: Array,
    starts: Array,
) -> None:
    stack, steps = np.empty(len(feature) + 3, dtype=np.int64), 0
    for tree, root in enumerate(roots):
        stack[0], height, earlier[root] = root, 1, root
        while height:
            height -= 1
            node = stack[height]
            if node != root and node != ~root:
                tour[steps] = node
                steps += 1
            if node < 0 or feature[node] < 0:
                continue
            above = node
            while above != root and feature[parent[above]] != feature[node]:
                above = parent[above]
            stack[height], stack[height + 1], stack[height + 2] = ~node, right[node], left[node]
            height += 3
            for child in (left[node], right[node]):
                parent[child], level[child], earlier[child] = node, level[node] + 1, above
                distinct[child] = distinct[node] + (above == root)
        starts[tree + 1] = steps


@Kernel
def _route(
    tests: Array,
    splits: tuple[Array, ...],
    subsets: Array,
    absent: Array,
    columns: Array,
    left: Array,
) -> None:
    feature, threshold, subset, missing_left, absent_left = splits
    count = columns.shape[1]
    for node in tests:
        at, tested, bound = node - tests[0], feature[node], threshold[node]
        row, default = subset[node], missing_left[node]
        if row >= 0:
            for r in range(count):
                code = columns[tested, r]
                left[at, r] = subsets[row, int(code)] if code == code else default
        else:
            for r in range(count):
                code = columns[tested, r]
                left[at, r] = (code <= bound) | (code != code) & default
        if absent[tested, 0] <= absent[tested, 1]:
            for r in range(count):
                if absent[tested, 0] <= columns[tested, r] <= absent[tested, 1]:
                    left[at, r] = absent_left[node]
