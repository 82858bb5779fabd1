"""Variances and quantiles of conditional values, as nodes."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from asp_explain.arrays import Floats, Nodes
from asp_explain.formulas.formula import DIVIDE, NTH, POWER, SUM, TRUE, Groups
from asp_explain.formulas.rationals import decimal_places
from asp_explain.relational.provenance.algebra import Algebra, Number

FINEST_FRACTION = 10**6  # The largest denominator of a quantile's fraction.
_LARGEST_ROOT = 2**26  # Of a whole number whose square a float holds.


@dataclass(frozen=True)
class Observations:
    """Values in groups. Each counts where its gate holds."""

    algebra: Algebra
    groups: Groups
    gates: Nodes
    values: Floats

    def total(self, weights: Floats | float) -> Number:
        """The sum of a weight for each value that counts. It is 0, not NULL, if none does."""
        nodes = self.algebra.builder.grouped(SUM, self.groups, self.gates, weights)
        return Number(np.full(self.groups.count, TRUE), nodes)

    def some(self) -> Nodes:
        return self.algebra.builder.some_in(self.groups, self.gates)

    def distinct(self) -> "Observations":
        lines = np.column_stack([self.groups.of, self.values])
        pairs, which = np.unique(lines, axis=0, return_inverse=True)
        gates = self.algebra.builder.some_in(Groups(which.ravel(), len(pairs)), self.gates)
        groups = Groups(pairs[:, 0].astype(np.int64), self.groups.count)
        return Observations(self.algebra, groups, gates, pairs[:, 1])

    def moments(self) -> "Moments":
        """About one of each group's own values, or the squares would cancel.

        Short decimals are scaled to whole numbers, whose squares are exact.
        """
        centres = np.zeros(self.groups.count)
        centres[self.groups.of] = self.values
        offsets, unit = self.values - centres[self.groups.of], 1.0
        scale = 10 ** decimal_places(self.values).max(initial=0)
        if np.isfinite(scale) and scale * np.abs(offsets).max(initial=1) < _LARGEST_ROOT:
            offsets, unit = np.rint(offsets * scale), scale
        return Moments(self.total(1.0), self.total(offsets), self.total(offsets**2), unit)

    def discrete_quantile(self, fraction: Fraction) -> Number:
        """The first value at which the share of those up to it reaches the fraction."""
        place = self._line(self.total(1.0), float(fraction), -1 / FINEST_FRACTION)
        return replace(self._at(place), known=self.some())

    def continuous_quantile(self, fraction: Fraction) -> Number:
        """Between the two values around the place `fraction` × (n − 1)."""
        algebra, count = self.algebra, self.total(1.0)
        place = self._line(count, float(fraction), -float(fraction))
        if fraction == Fraction(1, 2):  # Without a product, comparisons of it stay linear.
            middles = self._at(place), self._at(self._line(count, 0.5, 0))
            return replace(algebra.apply(SUM, *middles, weights=0.5), known=self.some())
        past = algebra.plus(place, algebra.floor(place), -1)
        low = algebra.times(self._line(past, -1, 1), self._at(place))
        high = algebra.times(past, self._at(self._line(place, 1, 1)))
        return replace(algebra.plus(low, high), known=self.some())

    def _line(self, number: Number, slope: float, offset: float) -> Number:
        one = Number(number.known, np.full_like(number.value, TRUE))
        return self.algebra.apply(SUM, number, one, weights=[slope, offset])

    def _at(self, place: Number) -> Number:
        """The value at a place in each group's order, counted from 0 and rounded down."""
        order, count = np.argsort(self.values, kind="stable"), self.groups.count
        owners = Groups(np.append(np.arange(count), self.groups.of[order]), count)
        inputs = np.append(place.value, self.gates[order])
        weights = np.append(np.zeros(count), self.values[order])
        return Number(place.known, self.algebra.builder.grouped(NTH, owners, inputs, weights))


@dataclass(frozen=True)
class Moments:
    """How many values there are, their sum and that of their squares, all in 1/`unit`s."""

    count: Number
    total: Number
    squares: Number
    unit: float = 1.0

    def variance(self, algebra: Algebra, of_sample: bool) -> Number:
        """(n Σx² − (Σx)²) / n², or over n(n − 1). NULL for too few values."""
        count, lost = self.count, algebra.like(self.count, 1 if of_sample else 0)
        spread = algebra.plus(
            algebra.times(count, self.squares), algebra.times(self.total, self.total), -1
        )
        pairs = algebra.times(count, algebra.plus(count, lost, -1))
        divisor = algebra.apply(SUM, pairs, weights=self.unit**2)
        variance = algebra.apply(DIVIDE, spread, divisor)
        return Number(algebra.above(count, lost).true, variance.value)

    def deviation(self, algebra: Algebra, of_sample: bool) -> Number:
        return algebra.apply(
            POWER, self.variance(algebra, of_sample), algebra.like(self.count, 0.5)
        )
