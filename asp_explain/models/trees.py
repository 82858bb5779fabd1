"""An ensemble of decision trees, in flat arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asp_explain.arrays import Bools, Entities, Floats, Ints, Nodes


@dataclass(frozen=True, eq=False)
class Trees:
    """The score of class k is `base[k]` plus `value[leaf, k]` of the leaf reached in each tree.

    Tree t has the nodes from `roots[t]` up to the next root. A regressor has one score.
    """

    roots: Nodes
    feature: Ints  # What each node tests; -1 at a leaf.
    left: Nodes
    right: Nodes
    threshold: Floats  # Numbers up to and including it go left.
    subset: Ints  # For a test on categories, its row of `subsets`; else -1.
    subsets: Bools  # Whether each code goes left.
    missing_left: Bools
    # Some boosters treat 0, or another marker, as absent. Then the numbers of feature f from
    # `absent[f, 0]` to `absent[f, 1]` (NaN if there are none) follow `absent_left`.
    absent: Floats
    absent_left: Bools
    cover: Floats  # The weight of the training rows that reached each node.
    value: Floats
    base: Floats
    single: bool = False  # Whether the library adds up the leaves in float32.

    @cached_property
    def levels(self) -> list[Nodes]:
        """The nodes at each depth: the roots, then each test's left and right child in turn."""
        levels = [self.roots]
        while len(tests := levels[-1][self.feature[levels[-1]] >= 0]):
            levels.append(np.column_stack([self.left[tests], self.right[tests]]).ravel())
        return levels

    @cached_property
    def parent(self) -> Nodes:
        """A root is its own parent."""
        parent = np.arange(len(self.feature))
        for nodes in self.levels:
            tests = nodes[self.feature[nodes] >= 0]
            parent[self.left[tests]] = parent[self.right[tests]] = tests
        return parent

    def goes_left(self, nodes: Nodes, codes: Floats) -> Bools:
        """Whether codes of the nodes' features go left. The two arrays broadcast."""
        left: Bools = codes <= self.threshold[nodes]
        if len(self.subsets) and (listed := self.subset[nodes] >= 0).any():
            last = self.subsets.shape[1] - 1
            columns = np.where((codes >= 0) & (codes < last), codes, last).astype(np.intp)
            left = np.where(listed, self.subsets[self.subset[nodes], columns], left)
        if not np.isnan(self.absent).all():
            low, high = np.moveaxis(self.absent[self.feature[nodes]], -1, 0)
            left = np.where((low <= codes) & (codes <= high), self.absent_left[nodes], left)
        if (missing := np.isnan(codes)).any():
            left = np.where(missing, self.missing_left[nodes], left)
        return left

    def leaves(self, entities: Entities) -> Nodes:
        """The leaf that each entity reaches in each tree, of shape (entities, trees)."""
        reached, codes = np.tile(self.roots, len(entities)), entities.ravel()
        starts = np.repeat(np.arange(len(entities)) * entities.shape[1], len(self.roots))
        children = np.column_stack([self.right, self.left]).ravel()
        moving = np.flatnonzero(self.feature[reached] >= 0)
        while len(moving):
            nodes = reached[moving]
            left = self.goes_left(nodes, codes[starts[moving] + self.feature[nodes]])
            reached[moving] = nodes = children[2 * nodes + left]
            moving = moving[self.feature[nodes] >= 0]
        return reached.reshape(len(entities), len(self.roots))

    def scores(self, entities: Entities) -> Floats:
        return np.asarray(self.base + self.value.take(self.leaves(entities).T, axis=0).sum(axis=0))
