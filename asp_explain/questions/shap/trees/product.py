"""What the methods share where features are independent, or follow the trees' own weights.

Keep each feature at the entity's value with probability t, and else draw it. A leaf is then
reached with probability ∏ (t·a + (1−t)·p) over the features of its path, where a says whether the
entity passes the path's tests of the feature, and p is the chance that a drawn value does. A
feature's score is the integral of the derivative by its own t, and the interaction of two
features that of the derivative by both.
"""

from typing import Any

import numpy as np

from asp_explain.arrays import Ints, Numbers
from asp_explain.models.distributions import exact_numbers
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame


class ProductTrees:
    """The methods add up `totals` by (slot, entity).

    Each feature has a slot. With interactions, each ordered pair of features has one, and a
    feature's own is its pair with itself.
    """

    def __init__(self, game: ShapGame) -> None:
        self.layout = layout = game.layout
        self.features, self.interactions = len(game.model.space), game.interactions
        self.rule = game.weights.rule(layout.most_features, game.fractions)
        #: Some weights need fractions on the way even though floats are asked for.
        self.exact = exact = self.rule.true.dtype == object
        self._fractions = game.fractions
        trees = layout.trees
        if game.distribution.name == "path":
            cover = exact_numbers(trees.cover) if exact else trees.cover
            self.chance = layout.chances_by_cover(cover)
        else:
            self.chance = layout.chances_by_marginals(game.distribution.marginals, exact)
        value = np.ascontiguousarray(trees.value[:, 0])
        self.value = exact_numbers(value) if exact else value
        self._base = game.numbers(trees.base)[0] + self._expected()

    @property
    def slots(self) -> int:
        return self.features**2 if self.interactions else self.features

    def slot(self, feature: Ints, other: Ints) -> Ints:
        return feature * self.features + other if self.interactions else feature

    def attribution(self, totals: Numbers) -> Attribution:
        by_entity = np.ascontiguousarray(totals.T, None if self._fractions else float)
        if not self.interactions:
            return Attribution.exact(by_entity, self._base)
        pairs = by_entity.reshape(-1, self.features, self.features)
        values = np.diagonal(pairs, axis1=1, axis2=2).copy()
        return Attribution.exact(values, self._base, pairs + pairs.transpose(0, 2, 1))

    def _expected(self) -> Any:
        layout = self.layout
        before = self.chance[layout.earlier]
        given_above = self.chance / np.where(before > 0, before, self.value[0] * 0 + 1)
        reach = layout.downwards(np.multiply, given_above, layout.trees.parent)
        nodes = np.append(layout.trees.roots, layout.edges)
        return (reach[nodes] * self.value[nodes]).sum()
