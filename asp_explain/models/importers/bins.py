"""Trees that test whether a number lies in a bin, restated with thresholds alone."""

from dataclasses import replace

import numpy as np

from asp_explain.arrays import Bools, Floats, Nodes
from asp_explain.models.importers.structure import NODE_LIMIT, Opaque
from asp_explain.models.trees import Trees


def with_bin_tests(trees: Trees, nodes: Nodes, bins: Floats, inside_left: Bools) -> Trees:
    """Each of `nodes` is to send the numbers of its bin one way, and all others the other way.

    `bins` has the numbers above its first column, up to its second. A test becomes two, and the
    subtree of the numbers outside is repeated: once for those below, and once for those above.
    """
    inside = np.where(inside_left, trees.left[nodes], trees.right[nodes])
    outside = np.where(inside_left, trees.right[nodes], trees.left[nodes])
    missing_inside = trees.missing_left[nodes] == inside_left
    has_below, has_above = np.isfinite(bins).T
    uppers = len(trees.feature) + np.arange(len(nodes))
    graph = _of_nodes(trees, np.append(np.arange(len(trees.feature)), nodes))
    # The upper test, which a first bin needs alone.
    for tests in (uppers, nodes):
        graph.threshold[tests], graph.missing_left[tests] = bins[:, 1], missing_inside
        graph.left[tests], graph.right[tests] = inside, outside
    lowers = nodes[has_below]
    graph.threshold[lowers] = bins[has_below, 0]
    graph.missing_left[lowers] = ~missing_inside[has_below]
    graph.left[lowers] = outside[has_below]
    graph.right[lowers] = np.where(has_above, uppers, inside)[has_below]
    # The two copies of a subtree share its weight, so the chance to reach either stays the same.
    shares = np.ones((len(graph.feature), 2))
    both = has_below & has_above
    shares[nodes[both], 0] = shares[uppers[both], 1] = 0.5
    graph.cover[uppers] = trees.cover[inside] + trees.cover[outside] / 2
    return _unfolded(graph, shares)


def _unfolded(graph: Trees, shares: Floats) -> Trees:
    """A copy of each node for each way to it. `shares` scales the cover along each edge."""
    levels, owners, scales = (
        [graph.roots],
        [np.arange(len(graph.roots))],
        [np.ones(len(graph.roots))],
    )
    while (inner := graph.feature[levels[-1]] >= 0).any():
        tests = levels[-1][inner]
        levels.append(np.column_stack([graph.left[tests], graph.right[tests]]).ravel())
        owners.append(np.repeat(owners[-1][inner], 2))
        scales.append((scales[-1][inner, None] * shares[tests]).ravel())
        if sum(map(len, levels)) > NODE_LIMIT:
            raise Opaque("a model with so many tests on one-hot bins")
    originals = np.concatenate(levels)
    # Level by level, the k-th test has the k-th pair of nodes after the roots as its children.
    is_test = graph.feature[originals] >= 0
    first_child = np.where(is_test, len(graph.roots) + 2 * (np.cumsum(is_test) - 1), 0)
    by_tree = np.argsort(np.concatenate(owners), kind="stable")
    place = np.argsort(by_tree)
    copies = _of_nodes(graph, originals[by_tree])
    return replace(
        copies,
        roots=place[: len(graph.roots)],
        left=np.where(is_test, place[first_child], -1)[by_tree],
        right=np.where(is_test, place[first_child + is_test], -1)[by_tree],
        cover=copies.cover * np.concatenate(scales)[by_tree],
    )


def _of_nodes(trees: Trees, nodes: Nodes) -> Trees:
    """With the fields of some nodes in place of all; `left` and `right` are not renumbered."""
    by_node = "feature left right threshold subset missing_left absent_left cover value"
    return replace(trees, **{field: getattr(trees, field)[nodes] for field in by_node.split()})
