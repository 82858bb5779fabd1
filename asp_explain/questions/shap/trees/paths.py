"""What each leaf of shallow trees adds to the scores, under each pattern of `Decisions`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from asp_explain.arrays import Bools, Floats, Ints, Nodes
from asp_explain.questions.shap.trees.product import ProductTrees

_CELLS = 2**16  # Levels times patterns times tests in one step, so that it stays in the cache.


@dataclass(frozen=True, eq=False)
class Paths:
    """The paths to some tests of one level, each with the leaves directly below it.

    Of a path's edges on one feature, the last stands for all. The two leaves differ only in the
    factor of the test's own feature, so they are scored together: that factor is t·`own` +
    (1−t)·`mean`, where `own` is the value that the entity reaches and `mean` that of a drawn one.
    """

    product: ProductTrees
    tests: Nodes
    lefts: Ints  # The decisions that lead to each test.
    features: Ints  # By (level, test). The last level is the test's own.
    masks: Ints  # The levels above the test that each level stands for, as bits.
    chance: Floats  # That a drawn value passes them, for all levels but the last.

    @classmethod
    def of(cls, product: ProductTrees, tests: Nodes, depth: int) -> Self:
        """`depth` is that of the leaves."""
        layout, trees = product.layout, product.layout.trees
        edges = np.empty((depth, len(tests)), dtype=np.intp)
        edges[-1] = trees.left[tests]
        for level in reversed(range(depth - 1)):
            edges[level] = trees.parent[edges[level + 1]]
        bits = np.append(1 << np.arange(depth - 1), 0)[:, None]
        masks, earlier = np.repeat(bits, len(tests), axis=1), layout.level[layout.earlier[edges]]
        for level in range(1, depth):
            repeats = np.flatnonzero(earlier[level])
            masks[level, repeats] |= masks[earlier[level, repeats] - 1, repeats]
            masks[earlier[level, repeats] - 1, repeats] = 0
        above, dtype = trees.parent[edges], np.min_scalar_type(2**layout.depth - 1)
        return cls(
            product=product,
            tests=tests,
            lefts=(bits * (trees.left[above] == edges)).sum(axis=0).astype(dtype),
            features=trees.feature[above],
            masks=masks.astype(dtype),
            chance=np.where(masks[:-1] > 0, product.chance[edges[:-1]], 1.0),
        )

    @cached_property
    def slots(self) -> Ints:
        """By (term, test)."""
        deeper, higher = self._terms
        return self.product.slot(self.features[deeper], self.features[higher])

    @cached_property
    def counts(self) -> Bools:
        """By (term, test): false where a later edge stands for a level, so that the term is 0."""
        (deeper, higher), stands = self._terms, self.masks > 0
        stands[-1] = True
        return np.asarray(stands[deeper] & stands[higher])

    @cached_property
    def _terms(self) -> tuple[Ints, Ints]:
        """The two levels of each term: each level with itself, then with interactions each pair."""
        levels = np.arange(len(self.features))
        if not self.product.interactions:
            return levels, levels
        deeper, higher = np.tril_indices(len(levels), -1)
        return np.append(levels, deeper), np.append(levels, higher)

    def scores(self) -> Floats:
        """By (term, pattern, test)."""
        rule, depth = self.product.rule, len(self.features)
        decisions = np.arange(2**depth, dtype=self.lefts.dtype)[:, None]
        passes = ((decisions ^ self.lefts) & self.masks[:, None] == 0).astype(float)
        (if_left, if_right, mean), (odds, if_passed) = self._leaves, self._by_point
        own = passes[-1] * np.where(decisions & (1 << (depth - 1)), if_left, if_right)
        passes, if_failed = passes[:-1], -1 / rule.false
        # By point: the weighted chance to reach the test, and the expected value from its leaves.
        reach = np.stack([np.prod(passes + one[:, None], axis=0) for one in odds])
        reach *= (rule.weights * rule.true ** (depth - 1))[:, None, None]
        expected = reach * (rule.true[:, None, None] * own + rule.false[:, None, None] * mean)

        def by_level(weights: Floats, levels: int) -> Floats:
            """Σ weights × the relative slope of each level's factor, over the points."""
            failed = np.einsum("q,qnl->nl", if_failed, weights)
            sums = np.einsum("qkl,qnl->knl", if_passed[:, :levels], weights)
            sums -= failed
            sums *= passes[:levels]
            sums += failed
            return np.asarray(sums)

        terms = [by_level(expected, depth - 1), (own - mean) * reach.sum(axis=0)[None]]
        if self.product.interactions:
            for level in range(1, depth - 1):
                gap = if_passed[:, level, None] - if_failed[:, None, None]
                slope = passes[level] * gap + if_failed[:, None, None]
                terms.append(by_level(expected * slope, level))
            terms.append(by_level(reach * (own - mean), depth - 1))
        return np.concatenate(terms)

    @property
    def _leaves(self) -> tuple[Floats, Floats, Floats]:
        """The values on the left and on the right, which are 0 for a test, and their mean."""
        value, chance, trees = self.product.value, self.product.chance, self.product.layout.trees
        left, right = trees.left[self.tests], trees.right[self.tests]
        return value[left], value[right], value[left] * chance[left] + value[right] * chance[right]

    @property
    def _by_point(self) -> tuple[Floats, Floats]:
        """A factor is t·(a + the first). The second is its slope relative to it, where a is 1."""
        rule, chance = self.product.rule, self.chance
        kept, drawn = rule.true[:, None, None], rule.false[:, None, None]
        return drawn / kept * chance, (1 - chance) / (kept + drawn * chance)


def paths_at(product: ProductTrees, depth: int) -> Iterator[Paths]:
    """For the leaves of one depth that add something, in parts that fit the cache."""
    trees = product.layout.trees
    siblings = trees.levels[depth].reshape(-1, 2)
    tests = trees.parent[siblings[product.value[siblings].any(axis=1), 0]]
    step = _CELLS // (depth * 2**depth)
    for start in range(0, len(tests), step):
        yield Paths.of(product, tests[start : start + step], depth)
