"""SHAP of a sum of terms: each feature contributes its own term less that term's mean."""

import numpy as np

from asp_explain.arrays import Entities, Numbers
from asp_explain.models.batches import paced
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.runtime.budget import Budget

_AT_ONCE = 2**12


class AdditiveTerms:
    batch = 4 * _AT_ONCE

    def __init__(self, game: ShapGame, budget: Budget) -> None:
        self._game = game
        constant, self._model_terms = game.model.feature_terms(game.target)
        marginals = game.distribution.marginals
        # Each column lists its feature's values, so that few entities show all the terms.
        listing = np.tile(game.model.space.typical, (max(len(m.values) for m in marginals), 1))
        for feature, marginal in enumerate(marginals):
            listing[: len(marginal.values), feature] = marginal.values
        terms, self._means = self._terms(listing, budget), game.zeros(len(marginals))
        for feature, marginal in enumerate(marginals):
            self._means[feature] = terms[: len(marginal.values), feature] @ game.chances(marginal)
        self._base = game.numbers(np.array([constant]))[0] + self._means.sum()

    def __call__(self, entities: Entities, budget: Budget) -> Attribution:
        game = self._game
        gains = self._terms(entities, budget) - self._means
        pairs = game.zeros(*gains.shape, gains.shape[1]) if game.interactions else None
        return Attribution.exact(gains * game.weights.total(game.fractions), self._base, pairs)

    def _terms(self, entities: Entities, budget: Budget) -> Numbers:
        parts = map(self._model_terms, paced(entities, _AT_ONCE, budget))
        return self._game.numbers(np.concatenate(list(parts)))
