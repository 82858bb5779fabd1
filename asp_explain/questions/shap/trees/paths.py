"""SHAP of trees leaf by leaf, in numpy, for work that is too small to start a compiler for.

An entity matters to a leaf only by its decisions at the tests on the leaf's path. They are the
bits of an integer: bit k is 1 if it goes left at level k.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from asp_explain.arrays import Entities, Floats, Ints, Nodes
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.questions.shap.trees.layout import TreeLayout
from asp_explain.questions.shap.trees.product import ProductTrees
from asp_explain.runtime.budget import Budget

_CELLS = 2**16  # Levels times patterns times leaves in one step, so that it stays in the cache.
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
        if len(entities) < _MANY:
            left = trees.goes_left(tests[:, None], columns[trees.feature[tests]])
            return left.astype(self._dtype)
        left = np.empty((len(tests), len(entities)), dtype=bool)
        for feature, rows, distinct, copies in self._by_feature:
            left[rows] = trees.goes_left(distinct[:, None], columns[feature])[copies]
        return left.view(np.uint8).astype(self._dtype, copy=False)

    @cached_property
    def _by_feature(self) -> list[tuple[int, Ints, Nodes, Ints]]:
        """For each feature: the rows of its tests, the distinct tests, and which each row is."""
        trees, tests, found = self._trees, self._tests, []
        tested = trees.feature[tests]
        defaults = 4 * trees.subset + 2 * trees.missing_left + trees.absent_left
        kinds = np.where(trees.subset < 0, trees.threshold, 0).clip(-1e308, 1e308) + 1j * defaults
        for feature in np.flatnonzero(np.bincount(tested)).tolist():
            rows = np.flatnonzero(tested == feature)
            _, first, copies = np.unique(kinds[tests[rows]], return_index=True, return_inverse=True)
            found.append((feature, rows, tests[rows[first]], copies))
        return found


@dataclass(frozen=True, eq=False)
class Paths:
    """The paths to some leaves of one depth. Of the edges on a feature, the last stands for all."""

    product: ProductTrees
    leaves: Nodes
    lefts: Ints  # The decisions that lead to each leaf.
    features: Ints  # By (level, leaf).
    masks: Ints  # The levels that an edge stands for, as bits. It always passes if there are none.
    chance: Floats  # That a drawn value passes them.

    @classmethod
    def of(cls, product: ProductTrees, leaves: Nodes, depth: int) -> Self:
        layout, trees = product.layout, product.layout.trees
        edges = np.empty((depth, len(leaves)), dtype=np.intp)
        edges[-1] = leaves
        for level in reversed(range(depth - 1)):
            edges[level] = trees.parent[edges[level + 1]]
        tests, bits = trees.parent[edges], 1 << np.arange(depth)[:, None]
        masks, earlier = np.repeat(bits, len(leaves), axis=1), layout.level[layout.earlier[edges]]
        for level in range(1, depth):
            repeats = np.flatnonzero(earlier[level])
            masks[level, repeats] |= masks[earlier[level, repeats] - 1, repeats]
            masks[earlier[level, repeats] - 1, repeats] = 0
        dtype = np.min_scalar_type(2**layout.depth - 1)
        return cls(
            product=product,
            leaves=leaves,
            lefts=(bits * (trees.left[tests] == edges)).sum(axis=0).astype(dtype),
            features=trees.feature[tests],
            masks=masks.astype(dtype),
            chance=np.where(masks > 0, product.chance[edges], 1.0),
        )

    @cached_property
    def slots(self) -> Ints:
        """By (term, leaf). The terms are the levels, then with interactions each pair of them."""
        own = self.product.slot(self.features, self.features)
        if not self.product.interactions:
            return own
        deeper, higher = np.tril_indices(len(self.features), -1)
        return np.vstack([own, self.product.slot(self.features[deeper], self.features[higher])])

    def scores(self, decisions: Ints) -> Floats:
        """By (term, pattern, leaf), for decisions by (pattern, leaf)."""
        passes = ((decisions ^ self.lefts) & self.masks[:, None] == 0).astype(float)
        scale, odds, if_passed = self._by_point
        if_failed = -1 / self.product.rule.false  # Like `if_passed`, the derivative of a logarithm.
        reach = np.empty((len(scale), *passes.shape[1:]))
        for point, factors in enumerate(odds):
            np.prod(passes + factors[:, None], axis=0, out=reach[point])
        reach *= scale[:, None]
        failed = np.einsum("q,qnl->nl", if_failed, reach)
        singles = np.einsum("qkl,qnl->knl", if_passed, reach)
        singles -= failed
        singles *= passes
        singles += failed
        if not self.product.interactions:
            return np.asarray(singles)
        if_failed = if_failed[:, None, None, None]
        slopes = passes * (if_passed[:, :, None] - if_failed) + if_failed
        pairs = [
            np.einsum("qnl,qknl->knl", reach * slopes[:, level], slopes[:, :level])
            for level in range(1, len(passes))
        ]
        return np.concatenate([singles, *pairs])

    @cached_property
    def _by_point(self) -> tuple[Floats, Floats, Floats]:
        """A leaf adds `scale` · ∏ (a + `odds`). The last is a passed factor's relative slope."""
        rule, chance = self.product.rule, self.chance
        kept, drawn = rule.true[:, None, None], rule.false[:, None, None]
        scale = np.outer(rule.weights * rule.true ** len(chance), self.product.value[self.leaves])
        return scale, drawn / kept * chance, (1 - chance) / (kept + drawn * chance)


def paths_at(product: ProductTrees, depth: int, patterns: int) -> Iterator[Paths]:
    """The leaves of one depth that add something, in parts that suit so many patterns."""
    nodes = product.layout.trees.levels[depth]
    leaves = nodes[product.value[nodes] != 0]
    step = max(_CELLS // (depth * patterns), 16)
    for start in range(0, len(leaves), step):
        yield Paths.of(product, leaves[start : start + step], depth)


class LeafPaths:
    batch = 4

    def __init__(self, game: ShapGame, budget: Budget) -> None:
        self._product = product = ProductTrees(game)
        self._decisions = Decisions(product.layout)
        self._paths: list[Paths] = []
        for depth in range(1, product.layout.depth + 1):
            budget.check("listing the trees' paths")
            self._paths += paths_at(product, depth, self.batch)

    def __call__(self, entities: Entities, budget: Budget) -> Attribution:
        product, decisions = self._product, self._decisions(entities).T
        totals = np.zeros((len(entities), product.slots))
        for paths in self._paths:
            budget.check("following the trees' paths")
            last_tests = self._decisions.row[product.layout.trees.parent[paths.leaves]]
            scores = paths.scores(decisions.take(last_tests, axis=1))
            for entity, total in enumerate(totals):
                total += np.bincount(paths.slots.ravel(), scores[:, entity].ravel(), len(total))
        return product.attribution(totals.T)
