"""SHAP of deep trees in numpy, for so few entities that starting a compiler would not repay.

These are the two passes of `walk.py`, for one entity and a whole level of all trees at a time.
Nodes are numbered level by level, and a root counts as an edge that every value passes.
"""

from itertools import pairwise

import numpy as np

from asp_explain.arrays import Entities, Floats, Ints
from asp_explain.formulas import ragged
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.trees.product import ProductTrees
from asp_explain.runtime.budget import Budget


class TreeLevels:
    batch = 4

    def __init__(self, game: ShapGame, budget: Budget) -> None:
        self._product = product = ProductTrees(game)
        layout, trees = product.layout, product.layout.trees
        nodes = np.concatenate(trees.levels)
        number = np.empty(len(trees.feature), dtype=np.intp)
        number[nodes] = np.arange(len(nodes))
        starts = ragged.starts_of(np.array([len(level) for level in trees.levels]))
        self._levels = [slice(start, end) for start, end in pairwise(starts[1:].tolist())]
        self._parent, self._earlier = number[trees.parent[nodes]], number[layout.earlier[nodes]]
        self._tested = np.maximum(trees.feature[trees.parent[nodes]], 0)
        self._factors, self._slopes = _by_outcome(product, nodes)

    def __call__(self, entities: Entities, budget: Budget) -> Attribution:
        totals = np.array([self._totals(entity, budget) for entity in entities])
        return self._product.attribution(totals.T)

    def _totals(self, entity: Floats, budget: Budget) -> Floats:
        product, parent, tested = self._product, self._parent, self._tested
        outcomes = self._outcomes(entity)
        below = self._factors.take(outcomes, axis=0)
        for level in self._levels:
            below[level] *= below.take(parent[level], axis=0)
        # By (node, point), each leaf now has its value times its chance. A test sums its leaves.
        gains = np.zeros(len(below))
        for level in reversed(self._levels):
            below[parent[level][::2]] = below[level][::2] + below[level][1::2]
            slopes = self._slopes.take(outcomes[level], axis=0)
            gains[level] = np.einsum("nq,nq->n", below[level], slopes)
        totals = np.zeros(product.slots)
        totals += np.bincount(product.slot(tested, tested), gains, product.slots)
        if product.interactions:
            slopes, higher = self._slopes[outcomes], parent
            for _ in self._levels[1:]:
                budget.check("following the trees' paths")
                gains = np.einsum("nq,nq,nq->n", below, slopes, slopes[higher])
                gains[tested == tested[higher]] = 0
                totals += np.bincount(product.slot(tested, tested[higher]), gains, product.slots)
                higher = parent[higher]
        return totals

    def _outcomes(self, entity: Floats) -> Ints:
        """The row of each edge in the tables of `_by_outcome`."""
        trees, tests = self._product.layout.trees, self._product.layout.tests
        left = trees.goes_left(tests, entity[trees.feature[tests]])
        fails = np.zeros(len(self._parent), dtype=bool)
        fails[len(trees.roots) :: 2], fails[len(trees.roots) + 1 :: 2] = ~left, left
        for level in self._levels:
            fails[level] |= fails[self._earlier[level]]
        return np.asarray(3 * np.arange(len(fails)) + fails + fails[self._earlier])


def _by_outcome(product: ProductTrees, nodes: Ints) -> tuple[Floats, Floats]:
    """By (row, point): what an edge multiplies the chance by, and adds to its logarithm's slope.

    An edge has three rows: the entity passes it, fails its feature's tests first there, or has
    failed them above. A root's factor also holds the point's weight, and a leaf's its value.
    """
    kept, drawn = product.rule.true, product.rule.false
    chance = product.chance[nodes, None]
    above = product.chance[product.layout.earlier[nodes], None]
    passed, passed_above = kept + drawn * chance, kept + drawn * above
    slope_above = (1 - above) / passed_above
    factors, slopes = np.zeros((2, len(nodes), 3, len(kept)))
    factors[:, 0], slopes[:, 0] = passed / passed_above, (1 - chance) / passed - slope_above
    factors[:, 1], slopes[:, 1] = drawn * chance / passed_above, -1 / drawn - slope_above
    factors[:, 2] = chance / np.where(above > 0, above, 1)
    trees = product.layout.trees
    factors[: len(trees.roots)] *= product.rule.weights
    factors *= np.where(trees.feature[nodes] < 0, product.value[nodes], 1)[:, None, None]
    return factors.reshape(-1, len(kept)), slopes.reshape(-1, len(kept))
