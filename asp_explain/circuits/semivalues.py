"""Semivalues: sums of a player's marginal contributions, weighted by the coalition's size."""

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from asp_explain.circuits.quadrature import Rule, exact_rule
from asp_explain.errors import InputError


@dataclass(frozen=True)
class Semivalue:
    """`weights[k]` is the weight of each single coalition of k other players."""

    weights: tuple[Fraction, ...]

    @classmethod
    def of(cls, weights: Iterable[Any], players: int) -> Self:
        """The user's weights, each taken as the number that it prints as."""
        if isinstance(weights, Mapping | Set):
            raise InputError("give the weights as a list, in the order of the coalitions' sizes.")
        try:
            exact = tuple(Fraction(str(weight)) for weight in weights)
        except (TypeError, ValueError, ZeroDivisionError):
            raise InputError("the weights must be finite numbers, one per size.") from None
        if len(exact) != players:
            raise InputError(
                f"{players:,} players need {players:,} weights, for coalitions of 0 to "
                f"{players - 1:,} others; {len(exact):,} were given."
            )
        return cls(exact)

    @classmethod
    def shapley(cls, players: int) -> Self:
        return cls(tuple(Fraction(1, players * math.comb(players - 1, k)) for k in range(players)))

    @classmethod
    def banzhaf(cls, players: int) -> Self:
        return cls((Fraction(2, 2**players),) * players)

    def among(self, players: int) -> Self:
        """The same semivalue on fewer players, where the rest never matter."""
        weights = np.array(self.weights, dtype=object)
        while len(weights) > players:
            weights = weights[:-1] + weights[1:]
        return type(self)(tuple(weights))

    def rule(self) -> Rule:
        """An exact rule. In floats, arbitrary weights would lose every digit to cancellation."""
        # t^k is the derivative in a game where k given others must be present.
        weights, moments = np.array(self.weights, dtype=object), []
        while len(weights):
            moments.append(weights[-1])
            weights = weights[:-1] + weights[1:]
        return exact_rule(moments[::-1])
