"""Exact scores and smallest contingency sets of any game, from its value on every coalition."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from itertools import product
from typing import Any, Self

import numpy as np

from asp_explain.arrays import Bools, Ints, Numbers
from asp_explain.circuits.semivalues import Semivalue
from asp_explain.formulas.binomials import binomials, log_binomials
from asp_explain.runtime.budget import Budget

#: A game as a black box: its value, given which players are present.
Play = Callable[[Bools], Any]


def all_worlds(players: int) -> Bools:
    """A line for each subset, in the order of a flattened truth table."""
    bits = np.arange(2**players)[:, None] >> np.arange(players)[::-1]
    return np.asarray(bits % 2 == 1)


@dataclass(frozen=True)
class TruthTable:
    """`values` has an axis for each player: absent, then present.

    For `shapley` and `semivalues`, a longer axis stands for several interchangeable players, by
    how many of them are present. Scores are fractions if `values` is an object array.
    """

    values: Numbers

    @classmethod
    def of(cls, play: Play, players: int, budget: Budget, exact: bool = False) -> Self:
        values = []
        for present in product((False, True), repeat=players):
            budget.check("enumerating the coalitions")
            values.append(play(np.array(present, dtype=bool)))
        return cls(np.array(values, dtype=object if exact else float).reshape((2,) * players))

    @property
    def exact(self) -> bool:
        return bool(self.values.dtype == object)

    def shapley(self, budget: Budget) -> Numbers:
        """For each axis, the Shapley value of one of its players."""
        share = Fraction(1, max(self._players, 1))
        return self._by_size(np.full(self._players, share if self.exact else float(share)), budget)

    def semivalues(self, semivalue: Semivalue, budget: Budget) -> Numbers:
        """The semivalue may be one for more players, of which the others never matter."""
        weights = semivalue.among(self._players).weights if self._players else ()
        shares = [weight * math.comb(self._players - 1, k) for k, weight in enumerate(weights)]
        return self._by_size(np.array(shares, dtype=object if self.exact else float), budget)

    def effects(self, chances: Numbers, budget: Budget) -> Numbers:
        """Each player's mean marginal contribution, where the others are present by chance.

        This is the causal effect, and for chances of 1/2 the Banzhaf value.
        """
        effects = []
        for player in range(self.values.ndim):
            budget.check("enumerating the coalitions")
            gains = np.diff(self._around(self.values, player), axis=1)
            effects.append(_mean(gains.ravel(), np.delete(chances, player)))
        return np.array(effects, dtype=object if self.exact else float)

    def expectation(self, chances: Numbers) -> Any:
        """The mean value, where each player is present with its own chance."""
        return _mean(self.values.ravel(), chances)

    def removal(self) -> Ints | None:
        """The fewest players without which the value is 0; None if it never is."""
        return self._fewest_absent(self.values == 0)

    def contingency(self, player: int) -> Ints | None:
        """A smallest contingency set of a player; None if the player is no cause."""
        holds = self._around(self.values != 0, player)
        pivotal = np.zeros_like(holds)
        pivotal[:, 1] = holds[:, 1] & ~holds[:, 0]
        return self._fewest_absent(pivotal)

    @property
    def _players(self) -> int:
        return sum(self.values.shape) - self.values.ndim

    @cached_property
    def _sizes(self) -> Ints:
        """How many players each coalition has, in the order of the flattened table."""
        return _outer(np.add, [np.arange(length, dtype=np.int32) for length in self.values.shape])

    def _around(self, table: Numbers, axis: int) -> Numbers:
        """A table with three axes: all that come before this one, this one, and all after it."""
        return table.reshape(math.prod(self.values.shape[:axis]), self.values.shape[axis], -1)

    def _fewest_absent(self, wanted: Bools) -> Ints | None:
        if not wanted.any():
            return None
        largest = np.where(wanted.ravel(), self._sizes, -1).argmax()
        return np.flatnonzero(np.array(np.unravel_index(largest, self.values.shape)) == 0)

    def _by_size(self, shares: Numbers, budget: Budget) -> Numbers:
        """The semivalue in which all coalitions of k other players together weigh `shares[k]`."""
        weights, scores = self._coalition_weights(shares), []
        for axis, length in enumerate(self.values.shape):
            budget.check("enumerating the coalitions")
            gains = np.diff(self._around(self.values, axis), axis=1)
            by_count = (gains * self._around(weights, axis)[:, :-1]).sum(axis=(0, 2))
            # With k of an axis's c players present, a given one is absent in c − k of c cases.
            absent = np.arange(length - 1, 0, -1).astype(by_count.dtype)
            scores.append(by_count @ absent / (length - 1))
        return np.array(scores, dtype=object if self.exact else float)

    def _coalition_weights(self, shares: Numbers) -> Numbers:
        """For each cell, the weight of one coalition of its size, times how many it stands for."""
        counts, others = [length - 1 for length in self.values.shape], max(self._players - 1, 0)
        if not counts:
            return shares
        if self.exact:
            ways = _outer(np.multiply, [binomials(count) for count in counts])
            return np.asarray(np.append(shares / binomials(others), 0)[self._sizes] * ways)
        log_ways = _outer(np.add, [log_binomials(count) for count in counts])
        chances = np.exp(log_ways - np.append(log_binomials(others), 0)[self._sizes])
        return np.asarray(np.append(shares, 0)[self._sizes] * chances, dtype=float)


def _mean(table: Numbers, chances: Numbers) -> Any:
    for chance in chances:
        absent, present = table.reshape(2, -1)
        table = absent * (1 - chance) + present * chance
    return table[0]


def _outer(operation: np.ufunc, axes: list[Numbers]) -> Numbers:
    """The operation on each combination of one item from every axis, flattened."""
    start = np.array([operation.identity], dtype=np.int8)
    return reduce(lambda table, axis: operation.outer(table, axis).ravel(), axes, start)
