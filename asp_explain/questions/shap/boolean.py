"""SHAP of a circuit over features that are 0 or 1."""

import numpy as np

from asp_explain.arrays import Entities
from asp_explain.circuits.expectation import probability
from asp_explain.circuits.gates import Gates
from asp_explain.circuits.quadrature import banzhaf_rule
from asp_explain.circuits.shap import interactions, shap
from asp_explain.models.distributions import Marginal
from asp_explain.questions.shap.attribution import Attribution
from asp_explain.questions.shap.game import ShapGame
from asp_explain.runtime.budget import Budget


class BooleanCircuit:
    """A background is a mixture of product distributions, each certain of one row."""

    batch = 128

    def __init__(self, game: ShapGame, gates: Gates) -> None:
        self._game, self._gates = game, gates if game.target == 1 else gates.negated()
        if game.distribution.independent:
            ones = [game.chances(m) @ m.values.astype(int) for m in game.distribution.marginals]
            self._chances, self._shares = np.array([ones]), game.numbers(np.ones(1))
        else:
            rows, counts = np.unique(game.distribution.rows, axis=0, return_counts=True)
            self._chances, self._shares = game.numbers(rows), game.chances(Marginal(rows, counts))

    def __call__(self, entities: Entities, budget: Budget) -> Attribution:
        game, gates, bits = self._game, self._gates, entities.astype(np.int8)
        banzhaf = game.weights.name == "banzhaf"
        weights = banzhaf_rule(game.fractions) if banzhaf else game.weights.own
        values, base = game.zeros(*bits.shape), 0
        pairs = game.zeros(*bits.shape, bits.shape[1]) if game.interactions else None
        for chances, share in zip(self._chances, self._shares, strict=True):
            values += share * shap(gates, bits, chances, budget, weights)
            base += share * probability(gates, chances)
            if pairs is not None:
                pairs += share * interactions(gates, bits, chances, budget, weights)
        return Attribution.exact(values, base, pairs)
