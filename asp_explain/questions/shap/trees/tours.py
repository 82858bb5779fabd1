"""Trees in the form that the kernels go through: depth first, with every test decided before."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from asp_explain.arrays import Array, Bools, Floats, Nodes
from asp_explain.models.tree_layout import TreeLayout
from asp_explain.models.trees import Trees
from asp_explain.runtime.kernels import Kernel


class Tour(NamedTuple):
    """A walk around some consecutive trees, for one call of a kernel."""

    steps: Nodes  # n on the way down the edge to n, and ~n on the way up, unless n is a leaf.
    tests: Nodes  # The inner nodes, ascending.
    first_test: int
    levels: int
    shape: tuple[Array, ...]  # Of all nodes: feature, left, right, parent, level and earlier.


def tours(layout: TreeLayout, nodes: int) -> list[Tour]:
    """Runs of whole trees with about so many nodes. Trees without a test are left out."""
    trees = layout.trees
    steps, starts = _depth_first(trees)
    shape = trees.feature, trees.left, trees.right, trees.parent, layout.level, layout.earlier
    firsts = np.unique(trees.roots // nodes, return_index=True)[1]
    found = []
    for first, end in pairwise([*firsts, len(trees.roots)]):
        if len(own := steps[starts[first] : starts[end]]):
            tests = np.sort(np.append(trees.roots[first:end], ~own[own < 0]))
            tests = tests[trees.feature[tests] >= 0]
            levels = int(layout.level[own[own >= 0]].max()) + 1
            found.append(Tour(own, tests, int(tests[0]), levels, shape))
    return found


def decide(trees: Trees, tour: Tour, columns: Floats, steps: float) -> Bools:
    """`Trees.goes_left` by (node − first test, entity), for codes by (feature, entity).

    `steps` is the size of the whole work that this is a part of.
    """
    left = np.empty((tour.tests[-1] + 1 - tour.first_test, columns.shape[1]), dtype=bool)
    splits = trees.feature, trees.threshold, trees.subset, trees.missing_left, trees.absent_left
    _decide.sized(steps)(tour.tests, splits, trees.subsets, trees.absent, columns, left)
    return left


def _depth_first(trees: Trees) -> tuple[Nodes, Nodes]:
    """The steps around all trees, and where each tree's steps start, with the end."""
    length = np.ones(len(trees.feature), dtype=np.int64)  # Down to a node, around it, and back.
    tests = [nodes[trees.feature[nodes] >= 0] for nodes in trees.levels]
    for inner in reversed(tests):
        length[inner] = 2 + length[trees.left[inner]] + length[trees.right[inner]]
    starts = np.append(0, np.cumsum(np.maximum(length[trees.roots] - 2, 0)))
    down = np.zeros(len(trees.feature), dtype=np.int64)
    down[trees.roots] = starts[:-1] - 1
    steps = np.empty(starts[-1], dtype=np.int64)
    for inner, children in zip(tests, trees.levels[1:], strict=False):
        down[trees.left[inner]] = down[inner] + 1
        down[trees.right[inner]] = down[inner] + 1 + length[trees.left[inner]]
        steps[down[children] + length[children] - 1] = ~children
        steps[down[children]] = children  # A leaf has only this step.
    return steps, starts


@Kernel
def _decide(
    tests: Nodes,
    splits: tuple[Array, ...],
    subsets: Bools,
    absent: Floats,
    columns: Floats,
    left: Bools,
) -> None:
    feature, threshold, subset, missing_left, absent_left = splits
    entities = columns.shape[1]
    for node in tests:
        row, tested, bound = node - tests[0], feature[node], threshold[node]
        listed, default = subset[node], missing_left[node]
        if listed >= 0:
            for e in range(entities):
                code = columns[tested, e]
                left[row, e] = subsets[listed, int(code)] if code == code else default
        else:
            for e in range(entities):
                code = columns[tested, e]
                left[row, e] = (code <= bound) | (code != code) & default
        if absent[tested, 0] <= absent[tested, 1]:
            for e in range(entities):
                if absent[tested, 0] <= columns[tested, e] <= absent[tested, 1]:
                    left[row, e] = absent_left[node]
