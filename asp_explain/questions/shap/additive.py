"""SHAP of a sum of terms: each feature contributes its own term less that term's mean."""

import numpy as np

from asp_explain.arrays import Array
from asp_explain.models.kinds import AdditiveModel
from asp_explain.questions.shap.game import Attribution, ShapGame, paced
from asp_explain.runtime.budget import Budget

_AT_ONCE = 2**12


class Additive:
    batch = 4 * _AT_ONCE

    def __init__(self, game: ShapGame, model: AdditiveModel, budget: Budget) -> None:
        self.game, self.model = game, model
        marginals = game.distribution.marginals
        table = np.tile(model.space.typical, (max(len(m.values) for m in marginals), 1))
        for index, marginal in enumerate(marginals):
            table[: len(marginal.values), index] = marginal.values
        terms = self._terms(table, budget).T
        means = (
            t[: len(m.values)] @ game.chances(m) for t, m in zip(terms, marginals, strict=True)
        )
        self.means = np.fromiter(means, dtype=terms.dtype)
        self.base = game.numbers(model.base)[game.column] + self.means.sum()

    def __call__(self, entities: Array, budget: Budget) -> Attribution:
        gains = self._terms(entities, budget) - self.means
        return Attribution.exact(gains * self.game.weights.total(self.game.fractions), self.base)

    def _terms(self, entities: Array, budget: Budget) -> Array:
        parts = paced(entities, _AT_ONCE, budget)
        terms = np.concatenate([self.model.terms(part)[:, :, self.game.column] for part in parts])
        return self.game.numbers(terms)
