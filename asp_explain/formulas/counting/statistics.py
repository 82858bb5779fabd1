"""Statistics of the rows present whose mean over all coalitions of one size has a closed form.

Each gives its rows' scores in the game `factors[k]` × the statistic, where k rows are present.
`shares[k]` is the weight of all coalitions of k other rows together.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

import numpy as np

from asp_explain.arrays import Ints, Numbers
from asp_explain.formulas.binomials import binomials, log_binomials, log_factorials
from asp_explain.runtime.budget import Budget


class Statistic(Protocol):
    def scores(self, factors: Numbers, shares: Numbers, budget: Budget) -> Numbers: ...


@dataclass(frozen=True)
class One:
    """The constant 1, for a term that depends only on the number of rows."""

    def scores(self, factors: Numbers, shares: Numbers, budget: Budget) -> Numbers:
        return np.full(len(shares), shares @ np.diff(factors), dtype=shares.dtype)


@dataclass(frozen=True)
class Total:
    """A row that joins k others brings its own value, and changes the factor of theirs."""

    values: Numbers

    def scores(self, factors: Numbers, shares: Numbers, budget: Budget) -> Numbers:
        theirs = (shares * np.diff(factors)) @ _chances(shares, 1)
        own = shares @ factors[1:]
        return np.asarray(own * self.values + theirs * (self.values.sum() - self.values))


@dataclass(frozen=True)
class ProductOfTotals:
    """The terms of each row with itself make a total. The rest is a sum over pairs of rows."""

    one: Numbers
    other: Numbers

    def scores(self, factors: Numbers, shares: Numbers, budget: Budget) -> Numbers:
        squares = self.one * self.other
        rest, other_rest = self.one.sum() - self.one, self.other.sum() - self.other
        own_pairs = self.one * other_rest + self.other * rest
        their_pairs = rest * other_rest - (squares.sum() - squares)
        own = (shares * factors[1:]) @ _chances(shares, 1)
        theirs = (shares * np.diff(factors)) @ _chances(shares, 2)
        pairs = own * own_pairs + theirs * their_pairs
        return np.asarray(pairs + Total(squares).scores(factors, shares, budget))


@dataclass(frozen=True)
class OrderStatistic:
    """The value at `places[k]`, from 0, among k sorted rows. A further row adds 0 or 1 to that.

    It is the least value, plus each gap between two values that has at most so many rows below it.
    How many of those a coalition has follows the hypergeometric distribution.
    """

    values: Numbers
    places: Ints

    def scores(self, factors: Numbers, shares: Numbers, budget: Budget) -> Numbers:
        factors = np.where(self.places < np.arange(len(factors)), factors, 0)
        levels, level, counts = np.unique(self.values, return_inverse=True, return_counts=True)
        gap = _Gap(self.places, factors, shares)
        gains = np.zeros((2, len(levels)), dtype=shares.dtype)
        for upper, below in enumerate(np.cumsum(counts)[:-1].tolist(), 1):
            budget.check("scoring a quantile")
            gains[:, upper] = gap.gain(below - 1, True), gap.gain(below, False)
        if_below, if_above = np.cumsum(gains * np.diff(levels, prepend=levels[0]), axis=1)
        by_level = if_above + if_below[-1] - if_below
        return np.asarray(by_level[level] + levels[0] * One().scores(factors, shares, budget))


class _Gap:
    """The game "at most `places[k]` of the k rows present are below a gap", times `factors[k]`."""

    def __init__(self, places: Ints, factors: Numbers, shares: Numbers) -> None:
        self._others, self._exact = len(shares) - 1, shares.dtype == object
        self._next_places, self._steps = places[1:], np.diff(places)
        self._after, self._before = shares * factors[1:], shares * factors[:-1]
        self._factorials = log_factorials(self._others)
        self._coalitions = self._ways(self._others)

    def gain(self, below: int, is_below: bool) -> float | Fraction:
        """The score of a row, given how many of the others are below the gap."""
        sizes = np.arange(self._others + 1)
        at_limit = self._exactly(self._next_places, below)
        # Going to the next size, the limit may rise, and one more row may pass it.
        passing = at_limit[:-1] * (below - self._next_places[:-1]) / (self._others - sizes[:-1])
        holds = 1 + np.append(0, np.cumsum((self._steps * at_limit)[:-1] - passing))
        holds_with_row = holds + (self._steps - int(is_below)) * at_limit
        gain: float | Fraction = self._after @ holds_with_row - self._before @ holds
        return gain

    def _exactly(self, wanted: Ints, below: int) -> Numbers:
        """For each size, the chance that a coalition has just the wanted number of rows below."""
        rest = np.arange(self._others + 1) - wanted
        possible = np.flatnonzero((wanted <= below) & (rest >= 0) & (rest <= self._others - below))
        low = self._ways(below)[wanted[possible]]
        high = self._ways(self._others - below)[rest[possible]]
        if self._exact:
            chances = np.full(len(rest), Fraction(0))
            chances[possible] = low * high * Fraction(1) / self._coalitions[possible]
        else:
            chances = np.zeros(len(rest))
            chances[possible] = np.exp((low + high - self._coalitions[possible]).astype(float))
        return chances

    def _ways(self, whole: int) -> Numbers:
        return binomials(whole) if self._exact else log_binomials(whole, self._factorials)


def _chances(shares: Numbers, rows: int) -> Numbers:
    """For each size, how likely a coalition of other rows is to have so many given ones."""
    sizes, others = np.arange(len(shares)).astype(shares.dtype), len(shares) - 1
    chances = np.full(len(shares), Fraction(1), dtype=shares.dtype)
    for taken in range(rows):
        chances = chances * (sizes - taken) / max(others - taken, 1)
    return chances
