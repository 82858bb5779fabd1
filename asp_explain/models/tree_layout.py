"""Where each node lies in its tree. An edge is known by the node that it leads to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from asp_explain.arrays import Array, Bools, Floats, Ints, Nodes, Numbers
from asp_explain.models.distributions import Marginal
from asp_explain.models.trees import Trees


@dataclass(frozen=True, eq=False)
class TreeLayout:
    trees: Trees  # With a single score.
    level: Ints  # 0 at a root.
    earlier: Nodes  # The nearest edge above that tests the same feature; the root if none does.

    @classmethod
    def of(cls, trees: Trees) -> Self:
        """Trees that add nothing to the score, such as those of other classes, are left out."""
        adding = trees.roots[np.logical_or.reduceat(trees.value[:, 0] != 0, trees.roots)]
        trees = replace(trees, roots=adding if len(adding) else trees.roots[:1])
        level = np.zeros(len(trees.feature), dtype=np.int64)
        for depth, nodes in enumerate(trees.levels):
            level[nodes] = depth
        return cls(trees, level, _earlier_edges(trees))

    @property
    def depth(self) -> int:
        """The number of edges on the longest path."""
        return len(self.trees.levels) - 1

    @cached_property
    def edges(self) -> Nodes:
        """Level by level, each left edge just before its sibling."""
        return np.concatenate(self.trees.levels)[len(self.trees.roots) :]

    @cached_property
    def tests(self) -> Nodes:
        """The inner nodes, level by level."""
        return self.trees.parent[self.edges[::2]]

    @cached_property
    def path_edges(self) -> int:
        """The lengths of the paths to all leaves, added up."""
        return int(self.level[self.trees.feature < 0].sum())

    @cached_property
    def most_features(self) -> int:
        """The most features that one path tests."""
        distinct = np.zeros(len(self.level), dtype=np.int64)
        for edges in self.trees.levels[1:]:
            is_new = self.level[self.earlier[edges]] == 0
            distinct[edges] = distinct[self.trees.parent[edges]] + is_new
        return int(distinct.max())

    def chances_by_cover(self, cover: Numbers) -> Numbers:
        """By the trees' own weights: the chance of each edge and those above it on its feature."""
        own = cover[self.edges]
        both = np.repeat(own[::2] + own[1::2], 2)
        chance = cover * 0 + 1
        unvisited = both == 0  # Such a test sends half each way.
        own = np.where(unvisited, chance[self.edges], own)
        chance[self.edges] = own / np.where(unvisited, 2, both)
        return self.downwards(np.multiply, chance, self.earlier)

    def chances_by_marginals(self, marginals: tuple[Marginal, ...], exact: bool) -> Numbers:
        """The chance that a feature's value passes each edge and those above it on that feature.

        Numbers pass within a range; the few other values are tried one by one.
        """
        trees, (low, high) = self.trees, self._ranges()
        chance = np.ones(len(self.level), dtype=object if exact else float)
        tested = trees.feature[trees.parent[self.edges]]
        for feature in np.flatnonzero(np.bincount(tested)).tolist():
            edges, values = self.edges[tested == feature], marginals[feature].values
            weights = marginals[feature].fractions if exact else marginals[feature].probabilities
            first_absent, last_absent = trees.absent[feature]
            categorical = trees.subset[trees.parent[edges[0]]] >= 0
            absent = (first_absent <= values) & (values <= last_absent)
            others = np.isnan(values) | absent | categorical
            numbers, below = values[~others], np.concatenate([[0], weights[~others].cumsum()])
            start = np.where(np.isnan(low[edges]), 0, numbers.searchsorted(low[edges], "right"))
            end = np.maximum(start, numbers.searchsorted(high[edges], "right"))
            chance[edges] = below[end] - below[start]
            if others.any():
                chance[edges] += self._passes(edges, values[others]) @ weights[others]
        return chance

    def downwards(self, combine: np.ufunc, values: Array, link: Nodes) -> Array:
        """Combine, in place, each edge's value with all that its links lead to further up."""
        for edges in self.trees.levels[1:]:
            values[edges] = combine(values[edges], values[link[edges]])
        return values

    def _ranges(self) -> tuple[Floats, Floats]:
        """The numbers that pass an edge lie above the first, if it is not NaN, up to the second."""
        low, high = np.full(len(self.level), np.nan), np.full(len(self.level), np.inf)
        high[self.edges[::2]] = low[self.edges[1::2]] = self.trees.threshold[self.tests]
        return (
            self.downwards(np.fmax, low, self.earlier),
            self.downwards(np.minimum, high, self.earlier),
        )

    def _passes(self, edges: Nodes, values: Floats) -> Bools:
        """By (edge, value), for all the edges on one feature, level by level."""
        tests = self.trees.parent[edges, None]
        passes = self.trees.goes_left(tests, values) == (self.trees.left[tests] == edges[:, None])
        row = np.empty(len(self.level), dtype=np.intp)
        row[edges] = np.arange(len(edges))
        repeats = edges[self.level[self.earlier[edges]] > 0]
        for same_level in np.split(repeats, np.flatnonzero(np.diff(self.level[repeats])) + 1):
            passes[row[same_level]] &= passes[row[self.earlier[same_level]]]
        return np.asarray(passes)


def _earlier_edges(trees: Trees) -> Nodes:
    """All tests climb at once, each until it meets its own feature or the root."""
    nodes = np.concatenate(trees.levels)
    tests = nodes[trees.feature[nodes] >= 0]
    wanted, found, climbing = trees.feature[tests], tests.copy(), np.arange(len(tests))
    while len(climbing):
        above = trees.parent[found[climbing]]
        goes_on = (above != found[climbing]) & (trees.feature[above] != wanted[climbing])
        climbing = climbing[goes_on]
        found[climbing] = above[goes_on]
    earlier = np.arange(len(trees.feature))
    earlier[trees.left[tests]] = earlier[trees.right[tests]] = found
    return earlier
