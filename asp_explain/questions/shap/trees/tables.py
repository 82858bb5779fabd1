"""SHAP of shallow trees, looked up in tables that hold the scores for all patterns of decisions.

A table belongs to a bottom test, one with two leaves, and to a slot. A leaf higher up joins the
tables of a bottom test below its parent, whose path starts with all of the leaf's tests.
"""

from itertools import pairwise

import numpy as np

from asp_explain.arrays import Entities, Floats, Ints, Nodes
from asp_explain.models.tree_layout import TreeLayout
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.trees.decisions import Decisions
from asp_explain.questions.shap.trees.paths import Paths, paths_at
from asp_explain.questions.shap.trees.product import ProductTrees
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_LOOKUPS_PER_STEP = 100  # That numpy makes in the time of one of a kernel's steps in Python.
_CELLS = 2**16  # Tables times entities in one step of numpy, so that it stays in the cache.


class PathTables:
    batch = 1024

    def __init__(self, game: ShapGame, budget: Budget) -> None:
        self._product = product = ProductTrees(game)
        layout = product.layout
        self._decisions = Decisions(layout)
        bottom_rows = self._decisions.row[_bottom_tests(layout)]
        depths = range(1, layout.depth + 1)
        parts = [paths for depth in depths for paths in paths_at(product, depth)]
        count = max(len(layout.tests), 1)
        keys = [(paths.slots * count + bottom_rows[paths.tests])[paths.counts] for paths in parts]
        every = np.sort(np.concatenate([[-1], *keys]))
        distinct = every[1:][np.diff(every) > 0]  # Sorting is quicker than `unique`, which hashes.
        self._slots, self._rows = np.divmod(distinct, count)
        self._tables = np.zeros((len(distinct), 2**layout.depth))
        for paths, own in zip(parts, keys, strict=True):
            budget.check("tabulating the trees")
            self._add(paths, distinct.searchsorted(own))

    def __call__(self, entities: Entities, budget: Budget) -> Attribution:
        totals = np.zeros((self._product.slots, len(entities)))
        steps = len(self._tables) * len(entities) / _LOOKUPS_PER_STEP
        decisions = self._decisions(entities)
        _look_up.sized(steps)(self._tables, self._slots, self._rows, decisions, totals)
        return self._product.attribution(totals)

    def _add(self, paths: Paths, tables: Ints) -> None:
        """Add the scores of some leaves to their tables, one for each term that counts."""
        scores = paths.scores().transpose(0, 2, 1)[paths.counts]
        # The higher bits are the decisions further down, on which these leaves do not depend.
        self._tables.reshape(len(self._tables), -1, scores.shape[1])[tables] += scores[:, None]


def _bottom_tests(layout: TreeLayout) -> Nodes:
    """For each test, one with two leaves that is itself or lies below it."""
    trees = layout.trees
    bottom = np.arange(len(trees.feature))
    for edges in reversed(trees.levels[1:]):
        for side in (edges[::2], edges[1::2]):
            inner = side[trees.feature[side] >= 0]
            bottom[trees.parent[inner]] = bottom[inner]
    return bottom


@Kernel
def _look_up(tables: Floats, slots: Ints, rows: Ints, decisions: Ints, totals: Floats) -> None:
    """Two tables of one slot go in one pass, which halves the writes."""
    index = 0
    while index < len(tables):
        slot, row, second = slots[index], rows[index], index + 1
        if second < len(tables) and slots[second] == slot:
            second_row = rows[second]
            for e in range(totals.shape[1]):
                total = totals[slot, e] + tables[index, decisions[row, e]]
                totals[slot, e] = total + tables[second, decisions[second_row, e]]
            index += 2
        else:
            for e in range(totals.shape[1]):
                totals[slot, e] += tables[index, decisions[row, e]]
            index += 1


@_look_up.in_numpy
def _look_up_arrays(
    tables: Floats, slots: Ints, rows: Ints, decisions: Ints, totals: Floats
) -> None:
    """The tables are sorted by slot, and each slot's are added in the kernel's order."""
    offsets = np.arange(len(tables))[:, None] * tables.shape[1]
    if totals.shape[1] == 1:  # `sum` would add a single column in another order.
        found = tables.take(offsets + decisions[rows])
        totals[:, 0] = np.bincount(slots, found.ravel(), len(totals))
        return
    step = max(_CELLS // totals.shape[1], 1)
    starts = np.union1d(np.flatnonzero(np.diff(slots)) + 1, np.arange(0, len(tables), step))
    for start, end in pairwise([*starts.tolist(), len(tables)]):
        found = tables.take(offsets[start:end] + decisions[rows[start:end]])
        found[0] += totals[slots[start]]
        totals[slots[start]] = found.sum(axis=0)
