"""SHAP of trees of any depth: one compiled walk around each tree gives the scores of all features.

The walk follows Linear TreeSHAP (Yu et al. 2022), for a block of entities at a time. On the way
down it multiplies the edges' factors; on the way up it sums the leaves below each edge.
"""

import numpy as np

from asp_explain.arrays import Bools, Entities, Numbers
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.trees.product import ProductTrees
from asp_explain.questions.shap.trees.tours import Tour, decide, tours
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_BLOCK = 256  # Entities in one walk: enough to vectorise, few enough for the cache.
_NODES, _EXACT_NODES = 2**14, 64  # In one tour, between two looks at the clock.
_STEPS_PER_POINT = 10  # What an edge costs at each point, apart from the entities.


class TreeWalk:
    def __init__(self, game: ShapGame, budget: Budget) -> None:
        self._product = product = ProductTrees(game)
        self._tours = tours(product.layout, _EXACT_NODES if product.exact else _NODES)
        self.batch = 4 if product.exact else _BLOCK

    def __call__(self, entities: Entities, budget: Budget) -> Attribution:
        product, rule = self._product, self._product.rule
        columns = np.ascontiguousarray(entities.T)
        totals = np.full((product.slots, len(entities)), product.value[0] * 0)
        points = rule.true, rule.false, rule.weights
        pair_stride = product.features if product.interactions else 0
        for tour in self._tours:
            budget.check("walking the trees")
            steps = len(tour.steps) * len(rule.true) * (len(entities) + _STEPS_PER_POINT)
            left = decide(product.layout.trees, tour, columns, 0 if product.exact else steps)
            walk = _walk.plain if product.exact else _walk.sized(steps)
            walk(tour, left, product.chance, product.value, points, pair_stride, totals)
        return product.attribution(totals)


@Kernel
def _walk(
    tour: Tour,
    goes_left: Bools,
    chance: Numbers,
    value: Numbers,
    points: tuple[Numbers, Numbers, Numbers],
    pair_stride: int,
    totals: Numbers,
) -> None:
    """`pair_stride` is the number of features if interactions are wanted, and else 0.

    At an edge, an entity passes, or fails its feature's tests first here, or has failed them
    above. The edge replaces the factor of the earlier edge on its feature, and that factor's slope.
    """
    steps, _, first_test, levels, (feature, left, right, parent, level, earlier) = tour
    kept, drawn, weights = points
    entities = totals.shape[1]
    # By level and point: the chance to reach the node, Σ value × chance of the leaves below it,
    # and what its edge adds to the derivative of the logarithm of its feature's factor.
    reach = np.ones((levels, len(kept), entities), dtype=value.dtype)
    below = np.zeros((levels, len(kept), entities), dtype=value.dtype)
    slope = np.zeros((levels, len(kept), entities if pair_stride else 0), dtype=value.dtype)
    gain = np.zeros(entities, dtype=value.dtype)
    tested_at = np.zeros(levels, dtype=np.int64)
    # −1 or 0, as wide as the floats that it selects, which saves a tenth of the time on AVX2.
    passes = np.full((levels, entities), -1)
    for step in steps:
        node = step if step >= 0 else ~step
        here, above, test = level[node], level[earlier[node]], parent[node]
        p, p_above, up, tested = chance[node], chance[earlier[node]], here - 1, feature[test]
        two_leaves = feature[left[test]] < 0 and feature[right[test]] < 0
        if two_leaves and node == right[test]:  # It went in one pass with its sibling.
            continue
        tested_at[here], own = tested, tested * pair_stride + tested
        if step >= 0:
            row, is_left = test - first_test, node == left[test]
            for e in range(entities):
                passes[here, e] = passes[above, e] & -np.int64(goes_left[row, e] == is_left)
        for q in range(len(kept)):
            t, u, w = kept[q], drawn[q], weights[q]
            undo = 1 / (t + u * p_above)
            if feature[node] < 0:
                # An entity that fails first here reaches the sibling, if that is a leaf too.
                v, v_sibling = value[node], value[right[test]] * two_leaves
                mean = v * p + v_sibling * chance[right[test]]
                if_passed, if_failed = (t * v + u * mean) * undo, (t * v_sibling + u * mean) * undo
                if_failed_above = mean / p_above if p_above else p_above
                gain_passed = w * undo * (v - mean - if_passed * (1 - p_above))
                gain_failed = w * undo * (v_sibling - mean - if_failed * (1 - p_above))
                for e in range(entities):
                    reached = reach[up, q, e]
                    factor = if_passed if passes[here, e] < 0 else if_failed
                    share = gain_passed if passes[here, e] < 0 else gain_failed
                    below[up, q, e] += reached * (
                        factor if passes[above, e] < 0 else if_failed_above
                    )
                    gain[e] = gained = reached * (share if passes[above, e] < 0 else 0)
                    totals[own, e] += gained
            else:
                slope_passed = (1 - p) / (t + u * p) - (1 - p_above) * undo
                slope_failed = -1 / u - (1 - p_above) * undo
                if step >= 0:
                    if_passed, if_failed = (t + u * p) * undo, u * p * undo
                    if_failed_above = p / p_above if p_above else p
                    for e in range(entities):
                        factor = if_passed if passes[here, e] < 0 else if_failed
                        factor = factor if passes[above, e] < 0 else if_failed_above
                        reach[here, q, e] = reach[up, q, e] * factor
                        below[here, q, e] = 0
                    for e in range(slope.shape[2]):
                        change = slope_passed if passes[here, e] < 0 else slope_failed
                        slope[here, q, e] = change if passes[above, e] < 0 else 0
                    continue
                gain_passed, gain_failed = w * slope_passed, w * slope_failed
                for e in range(entities):
                    total = below[here, q, e]
                    below[up, q, e] += total
                    share = gain_passed if passes[here, e] < 0 else gain_failed
                    gain[e] = gained = total * (share if passes[above, e] < 0 else 0)
                    totals[own, e] += gained
            for higher in range(1, here if pair_stride else 0):
                if tested_at[higher] != tested:
                    pair = tested * pair_stride + tested_at[higher]
                    for e in range(entities):
                        totals[pair, e] += gain[e] * slope[higher, q, e]
