"""SHAP of a circuit over features that are 0 or 1."""

import numpy as np

from asp_explain.arrays import Array
from asp_explain.circuits.expectation import probability
from asp_explain.circuits.gates import Gates
from asp_explain.circuits.quadrature import banzhaf_rule
from asp_explain.circuits.shap import shap
from asp_explain.models.distributions import Marginal
from asp_explain.questions.shap.game import Attribution, ShapGame
from asp_explain.runtime.budget import Budget


class Boolean:
    """The background is a mixture of product distributions, each certain of one row."""

    batch = 128

    def __init__(self, game: ShapGame, gates: Gates) -> None:
        self.game, self.gates = game, gates
        if game.distribution.independent:
            marginals = game.distribution.marginals
            self.chances = np.array([[game.chances(m) @ m.values.astype(int) for m in marginals]])
            self.shares = game.numbers(np.ones(1))
        else:
            rows, counts = np.unique(game.distribution.rows, axis=0, return_counts=True)
            self.chances, self.shares = game.numbers(rows), game.chances(Marginal(rows, counts))

    def __call__(self, entities: Array, budget: Budget) -> Attribution:
        game, values, base = self.game, 0, 0
        weights = (
            banzhaf_rule(game.fractions) if game.weights.name == "banzhaf" else game.weights.own
        )
        for chances, share in zip(self.chances, self.shares, strict=True):
            values += share * shap(self.gates, entities.astype(np.int8), chances, budget, weights)
            base += share * probability(self.gates, chances)
        if game.target == 0:
            values, base = 0 - values, 1 - base
        return Attribution.exact(np.asarray(values), base)
