"""Which semivalue is asked for, in the two forms that the methods need."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Numbers
from asp_explain.circuits.quadrature import Rule, banzhaf_rule, shapley_rule
from asp_explain.circuits.semivalues import Semivalue
from asp_explain.errors import require_choice

_AMPLIFICATION = 1e5  # A rule may magnify rounding so much and still be good to 1e-9.


@dataclass(frozen=True)
class CoalitionWeights:
    name: str  # shapley, banzhaf or semivalue
    own: Semivalue | None = None

    @classmethod
    def of(cls, choice: Any, features: int) -> Self:
        if isinstance(choice, str):
            require_choice("weighting", choice, ("shapley", "banzhaf"))
            return cls(choice)
        return cls("semivalue", Semivalue.of(choice, features))

    @property
    def column(self) -> str:
        """What the score is called in frames and documents."""
        return "shap" if self.name == "shapley" else self.name

    def among(self, players: int) -> Semivalue:
        """For a game in which only so many features matter."""
        if self.own:
            return self.own.among(players)
        return Semivalue.shapley(players) if self.name == "shapley" else Semivalue.banzhaf(players)

    def by_size(self, players: int, exact: bool) -> Numbers:
        """The weight of each single coalition of 0 to `players` − 1 others."""
        weights = self.among(players).weights if players else ()
        return np.array(weights, dtype=object if exact else float)

    def total(self, exact: bool) -> Any:
        """What a feature scores whose every marginal contribution is 1."""
        return self.by_size(1, exact)[0]

    def rule(self, players: int, exact: bool) -> Rule:
        """With all points strictly between 0 and 1. In fractions also where floats would fail."""
        players = max(players, 1)
        if self.name == "banzhaf":
            return banzhaf_rule(exact)
        if self.name == "shapley" and not exact:
            return shapley_rule(players)
        semivalue = self.among(players)
        points, weights = _interpolatory(semivalue)
        by_size = enumerate(semivalue.weights)
        size = sum(abs(weight) * math.comb(players - 1, others) for others, weight in by_size)
        if not exact and abs(weights).sum() <= _AMPLIFICATION * size:
            points, weights = points.astype(float), weights.astype(float)
        return Rule(points, 1 - points, weights)


@lru_cache(maxsize=16)
def _interpolatory(semivalue: Semivalue) -> tuple[Numbers, Numbers]:
    """Rational points near Chebyshev's, each weighted by the score of its Lagrange polynomial."""
    count, rule = len(semivalue.weights), semivalue.rule()
    grid = 4 * count**2
    marks = np.ceil(grid * np.sin(np.pi * (np.arange(count) + 0.5) / count / 2) ** 2 - 0.5)
    marks = marks.astype(int).astype(object)
    weights = []
    for index, mark in enumerate(marks):
        others = np.delete(marks, index)
        values = np.prod(rule.true[:, None] * grid - others, axis=1)
        weights.append(rule.scale * Fraction(values @ rule.weights, math.prod(mark - others)))
    return marks * Fraction(1, grid), np.array(weights, dtype=object)
