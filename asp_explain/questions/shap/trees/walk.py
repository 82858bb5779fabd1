"""SHAP of trees where features are independent, or follow the trees' own weights.

Keep each feature at the entity's value with probability t, and else draw it. A leaf is then
reached with probability ∏ (t·a + (1−t)·p) over the features of its path, where a says whether the
entity passes the path's tests of the feature, and p is the chance that a drawn value does. A
feature's score is the integral of the derivative by its own t. One walk of each tree gives those
of all features, as in Linear TreeSHAP (Yu et al. 2022), for a block of entities at a time.
"""

from typing import Any

import numpy as np

from asp_explain.arrays import Array
from asp_explain.models.distributions import as_fractions
from asp_explain.questions.shap.game import Attribution, ShapGame
from asp_explain.questions.shap.trees.layout import NODE_STEPS, Grove, TreeLayout
from asp_explain.runtime.budget import Budget
from asp_explain.runtime.kernels import Kernel

_BLOCK = 512  # Entities in one walk: enough to vectorise, few enough for the cache.
_FEW = 4  # Up to so many entities are quicker one at a time.
_NODES = 2**14


class ProductTrees:
    batch = _BLOCK

    def __init__(self, game: ShapGame, layout: TreeLayout, value: Array, base: Any) -> None:
        self.layout, self.fractions = layout, game.fractions
        self.rule = game.weights.rule(int(layout.distinct.max()), game.fractions)
        self.exact = exact = self.rule.true.dtype == object
        if game.distribution.name == "path":
            cover = layout.trees.cover
            self.chance = layout.covered(as_fractions(cover) if exact else cover)
        else:
            self.chance = layout.reached(game.distribution.marginals, exact)
        self.value = as_fractions(value) if exact else value
        self.groves = layout.groves(64 if exact else _NODES)
        self.base = game.numbers(np.array([base]))[0] + self._expected()

    def _expected(self) -> Any:
        layout = self.layout
        before = self.chance[layout.earlier]
        link = np.where(layout.level > 0, layout.parent, layout.earlier)
        reach = layout.along(np.multiply, self.chance / np.where(before > 0, before, 1), link)
        nodes = np.append(layout.trees.roots, layout.tour[layout.tour >= 0])
        return (reach[nodes] * self.value[nodes]).sum()

    def __call__(self, entities: Array, budget: Budget) -> Attribution:
        size = 1 if self.exact or len(entities) <= _FEW else _BLOCK
        blocks = (entities[start : start + size] for start in range(0, len(entities), size))
        values = np.concatenate([self._block(block, budget) for block in blocks])
        return Attribution.exact(values if self.fractions else values.astype(float), self.base)

    def _block(self, entities: Array, budget: Budget) -> Array:
        layout, rule = self.layout, self.rule
        columns = np.ascontiguousarray(entities.T)
        scores = np.full(columns.shape, self.value[0] * 0, dtype=self.value.dtype)
        points = rule.true, rule.false, rule.weights
        steps = len(layout.tour) * (len(rule.true) * len(entities) + NODE_STEPS)
        kernel = _walk_alone if len(entities) == 1 else _walk
        walk = kernel.plain if self.exact else kernel.sized(steps)
        for grove in self.groves:
            budget.check("walking the trees")
            walk(grove, layout.route(grove, columns), self.chance, self.value, points, scores)
        return scores.T


@Kernel
def _walk(
    grove: Grove,
    routes: Array,
    chance: Array,
    value: Array,
    points: tuple[Array, Array, Array],
    scores: Array,
) -> None:
    tour, _, offset, depth, (feature, left, right, parent, level, earlier) = grove
    kept, drawn, weights = points
    count = scores.shape[1]
    # By level and point: the chance to reach the node, and Σ value × chance of the leaves below.
    reach = np.ones((depth, len(kept), count), dtype=value.dtype)
    below = np.zeros((depth, len(kept), count), dtype=value.dtype)
    # −1 or 0, as wide as the floats that it selects, which saves a tenth of the time on AVX2.
    passes = np.full((depth, count), -1)
    for step in tour:
        node = step if step >= 0 else ~step
        here, above, test = level[node], level[earlier[node]], parent[node]
        p, p0, up, tested = chance[node], chance[earlier[node]], here - 1, feature[test]
        twins = feature[left[test]] < 0 and feature[right[test]] < 0  # Both leaves go in one pass.
        if twins and node == right[test]:
            continue
        if step >= 0:
            row, is_left = test - offset, node == left[test]
            for r in range(count):
                passes[here, r] = passes[above, r] & -np.int64(routes[row, r] == is_left)
        for q in range(len(kept)):
            # An entity passes this edge, or fails its feature's tests first here, or failed above.
            # The edge replaces the feature's factor, and its derivative, from the earlier edge.
            t, u, w = kept[q], drawn[q], weights[q]
            before = 1 / (t + u * p0)
            if feature[node] < 0:
                # A twin is passed where this leaf is failed first.
                v, v2 = value[node], value[right[test]] * twins
                mean = v * p + v2 * chance[right[test]]
                f_passes, f_fails = (t * v + u * mean) * before, (t * v2 + u * mean) * before
                f_failed = mean / p0 if p0 else p0
                d_passes = w * before * (v - mean - f_passes * (1 - p0))
                d_fails = w * before * (v2 - mean - f_fails * (1 - p0))
                for r in range(count):
                    reached, on, open_ = reach[up, q, r], passes[here, r] < 0, passes[above, r] < 0
                    factor, share = f_passes if on else f_fails, d_passes if on else d_fails
                    below[up, q, r] += reached * (factor if open_ else f_failed)
                    scores[tested, r] += reached * (share if open_ else 0)
            elif step >= 0:
                f_passes, f_fails = (t + u * p) * before, u * p * before
                f_failed = p / p0 if p0 else p
                for r in range(count):
                    factor = f_passes if passes[here, r] < 0 else f_fails
                    factor = factor if passes[above, r] < 0 else f_failed
                    reach[here, q, r] = reach[up, q, r] * factor
                    below[here, q, r] = 0
            else:
                d_passes = w * ((1 - p) / (t + u * p) - (1 - p0) * before)
                d_fails = w * (-1 / u - (1 - p0) * before)
                for r in range(count):
                    total = below[here, q, r]
                    below[up, q, r] += total
                    share = d_passes if passes[here, r] < 0 else d_fails
                    scores[tested, r] += total * (share if passes[above, r] < 0 else 0)


@Kernel
def _walk_alone(
    grove: Grove,
    routes: Array,
    chance: Array,
    value: Array,
    points: tuple[Array, Array, Array],
    scores: Array,
) -> None:
    """`_walk` for one entity, with the points in the inner loop. Unsigned indices are quicker."""
    tour, _, offset, depth, (feature, left, _, parent, level, earlier) = grove
    kept, drawn, weights = points
    count = np.uint64(len(kept))
    reach, below, inverse = np.ones((3, depth, len(kept)), dtype=value.dtype)
    slope = np.zeros((depth, len(kept)), dtype=value.dtype)
    passes = np.ones(depth, dtype=np.bool_)
    for q in range(count):  # numba takes two seconds to compile an assignment of a whole row.
        reach[0, q] = weights[q]
    for step in tour:
        node = np.uint64(step if step >= 0 else ~step)
        here, above, test = np.uint64(level[node]), np.uint64(level[earlier[node]]), parent[node]
        up, p, v = np.uint64(level[node] - 1), chance[node], value[node]
        follows = passes[above] & (routes[test - offset, 0] == (left[test] == step))
        a, total = int(follows), v * 0
        if step < 0:
            for q in range(count):
                below[up, q] += below[here, q]
                total += below[here, q] * (slope[here, q] - slope[above, q])
        elif feature[node] < 0:
            for q in range(count):
                factor, others = a * kept[q] + p * drawn[q], v * reach[up, q] * inverse[above, q]
                below[up, q] += others * factor
                total += others * (a - p - factor * slope[above, q])
        else:
            passes[here] = follows
            for q in range(count):
                factor = a * kept[q] + p * drawn[q]
                inverse[here, q] = divided = 1 / factor if factor else factor
                slope[here, q], below[here, q] = (a - p) * divided, 0
                reach[here, q] = reach[up, q] * factor * inverse[above, q]
        scores[feature[test], 0] += total
